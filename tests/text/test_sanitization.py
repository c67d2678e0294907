import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.text.sanitization import escape_text, sanitize_sentence


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ask the old cook (twice", "ask the old cook twice"),
        ("twice) he said", "twice he said"),
        ('she said "go away', "she said go away"),
        ('home" and "then', "home and then"),
        ("“so it goes", "so it goes"),
        ("it was 'fine and good", "it was fine and good"),
        ("**bold (and** more)", "**bold and** more"),
        ("~~gone and _lost", "gone and lost"),
        ("2*3 is six", "2\\*3 is six"),
        ("-_- ugh ^_^", "-\\_- ugh ^\\_^"),
        ("「猫が好き", "猫が好き"),
        ("# big words", "big words"),
    ],
)
def test_unpaired_delimiters_are_removed(text, expected):
    assert sanitize_sentence(text) == expected


@pytest.mark.parametrize(
    "line",
    [
        "nice one :) don't (really :( ) worry",
        "the dogs' snake_case is **bold**, _slanted_ and 'quoted'",
        "*️⃣ key ¯\\_(ツ)_/¯",
        "<:a_b:1> and <:c_:2> at <t:5:R> <3",
        "「猫」が“好き” „ja“",
    ],
)
def test_balanced_line_is_unchanged(line):
    assert sanitize_sentence(line) == line


@pytest.mark.parametrize("line", ["", "(", "hi @everyone", "@(here", "<@1>", "go http://a.b"])
def test_empty_line_mention_or_link_is_rejected(line):
    assert sanitize_sentence(line) is None


@settings(max_examples=500, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*'()[]"“”`| a', "**", "~~", " ", "word"])).map("".join))
def test_output_delimiters_are_always_balanced(text):
    line = re.sub(r"\\\*", " ", sanitize_sentence(text) or "")
    assert [line.count(delimiter) for delimiter in "([“"] == [
        line.count(delimiter) for delimiter in ")]”"
    ]
    assert not any(line.count(delimiter) % 2 for delimiter in '"*~')
    assert "`" not in line
    assert "||" not in line


def test_escape_text_disables_markdown_mentions_and_links():
    escaped = escape_text("# **hi** @everyone <@1> ||x|| https://a.example <:a_b:1>")
    assert (
        escaped == "\\# \\*\\*hi\\*\\* @\u200beveryone \\<@\u200b1> \\|\\|x\\|\\| (link) <:a_b:1>"
    )
