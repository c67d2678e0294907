import pytest

from bot.text.cleaning import clean_message, to_display_text
from bot.text.phrases import compile_phrase_matcher
from bot.text.tokens import LETTERS, WORDS, count_words


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ("it was ||the old butler|| again", "it was again"),
        ("it was ||the old\nbutler|| again", "it was again"),
        ("`a || b` then ||the butler|| left", "then left"),
        ("see ||https://a.example|| and ||the butler||", "see and"),
        ("run ```sh\nrm butler\n``` now", "run now"),
        ("look ```never closed", "look"),
        ("@everyone wake <@111> and <@&222>, @here", "wake and,"),
        ("<@111>, did it work?", "did it work?"),
        ("thanks @robin.ash", "thanks"),
        ("see <https://a.example/x>, www.a.example or discord.gg/abc ok", "see, or ok"),
        ("見てhttps://a.example/x", "見て"),
        ("read [the manual](https://a.example/x) first", "read the manual first"),
        ("write to some.one+tag@mail.example today", "write to today"),
        ("# Big\n> quoted\n- item", "Big\nquoted\nitem"),
        ("try </name fantasy:123>", "try /name fantasy"),
        ("hi<:wave_hand:123><a:spin:456>", "hi <:wave_hand:123> <a:spin:456>"),
        ("a\x00b\u202e\ud800\x1ec\u00a0d", "abc d"),
        ("https://a.example/x", ""),
        ("\x1b[32mall green\x1b[0m now", "all green now"),
        ("type |\u200b| for it: ||secret ending||", "type | | for it:"),
        ("これhttps://a.example/xを見てね", "これ を見てね"),
        ("[wiki](https://a.example/A_(b)) rocks", "wiki rocks"),
        ("see bücher.de, пример.рф/x, www.例え.jp or 10.0.0.1:80/admin", "see, or"),
        ("ask иван@почта.рф or <@1>'s cat", "ask or cat"),
        ("\u3164\u2800\u200d", ""),
        ("!8ball will it", ""),
        ("!играть песня", ""),
        ("!play song", ""),
        ("m!play song", ""),
        ("?help", ""),
    ],
)
def test_cleaning_removes_hidden_text_addresses_and_bot_commands(raw_text, expected):
    assert to_display_text(clean_message(raw_text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "nice one :)",
        'she said "go home"',
        "[afk] back soon",
        "...and then nothing",
        "$5 for snake_case in main.py",
        "meet @ 5 in <#123>",
        "!!! wow",
        "=D yay",
        ".NET is great",
        "ok!thanks",
        "meet @5pm, 3@5.00 each",
        "I use node.js/react",
        "¯\\_(ツ)_/¯",
    ],
)
def test_cleaning_preserves_ordinary_text(text):
    assert clean_message(text) == text


@pytest.mark.parametrize("tokenizer", [WORDS, LETTERS])
@pytest.mark.parametrize(
    "text", ["「今日は」GitHubを見た。 ね！", "ผมชอบแมว มาก", "ok👍🏽 👨‍👩‍👧🇳🇿 1️⃣ <:a_b:1>, café"]
)
def test_split_and_join_round_trip_without_splitting_emoji(tokenizer, text):
    tokens = tokenizer.split(text)
    assert tokenizer.join(tokens) == text
    assert all(
        emoji in "|".join(tokens) for emoji in ("👍🏽", "👨‍👩‍👧", "🇳🇿", "<:a_b:1>") if emoji in text
    )


def test_unspaced_character_counts_as_half_a_word_and_emoji_as_zero():
    assert count_words("猫が好き ok 🙂 :D <:cat:1> -") == 3


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("grobnar", "you utter GROBNAR!", True),
        ("grobnar", "_grobnar's_ hat", True),
        ("grobnar", "gro**b**nar", True),
        ("grobnar", "このgrobnarです", True),
        ("grobnar", "the grobnarium", False),
        ("old butler", "the Old,\n butler", True),
        ("old butler", "oldbutler", False),
        ("don't", "DON’T", True),
        ("can", "I can't go", False),
        ("100%", "100 times", False),
        ("馬鹿", "お馬鹿さん", True),
        ("💩", "well💩", True),
        ("a.*b", "a and b", False),
    ],
)
def test_phrases_match_whole_words_case_insensitively(phrase, text, expected):
    assert compile_phrase_matcher(phrase)(text) is expected
