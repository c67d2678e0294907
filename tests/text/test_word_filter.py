import pytest

from bot.text.word_filter import WordFilter, build_word_filter


@pytest.mark.parametrize(
    "text",
    [
        "a GROB!",
        "gr\u200dob",
        "ｇｒｏｂ",
        "gröb",
        "g**ro**b",
        "gr0b",
        "it is g r o b today",
        "a g.r.o.b",
        "grob's hat",
        "これはgrobです",
    ],
)
def test_disguised_word_matches(text):
    assert WordFilter(["grob"]).matches(text)


@pytest.mark.parametrize("text", ["grobnar", "agrob", "g r o w n", "leg rob", "grob't"])
def test_other_word_does_not_match(text):
    assert not WordFilter(["grob"]).matches(text)


@pytest.mark.parametrize(
    ("entry", "matching", "other"),
    [
        ("grob*", "Grobnar", "agrob"),
        ("*grob", "agrob", "grobnar"),
        ("*grob*", "agrobnar", "grab"),
        ("bad wolf", "Bad, wólf", "bad wolfram"),
        ("bad wolf*", "bad wolfram", "sinbad wolf"),
        ("café", "CAFE", "cafes"),
        ("ばか", "このばかもの", "はか"),
        ("🍆", "nice🍆", "nice"),
    ],
)
def test_entry_forms(entry, matching, other):
    word_filter = WordFilter([entry])
    assert word_filter.matches(matching)
    assert not word_filter.matches(other)


def test_slurs_are_filtered_only_when_enabled():
    assert build_word_filter((), include_slurs=True).matches("what a retard")
    assert not build_word_filter((), include_slurs=False).matches("what a retard")


@pytest.mark.parametrize(
    "text",
    ["oh shit, damn it", "fire retardant", "a raccoon in Japan", "spicy mustard", "they snigger"],
)
def test_swearing_and_innocent_words_are_not_slurs(text):
    assert not build_word_filter((), include_slurs=True).matches(text)
