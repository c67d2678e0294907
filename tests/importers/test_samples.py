"""Model-written files in other programs' layouts. Most hold the same conversation."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from bot import snowflakes
from bot.importers.records import resolve_author_id, to_messages
from bot.text.cleaning import to_display_text
from tests.importers.helpers import parse_content, read_records

SAMPLES_DIRECTORY = Path(__file__).parent / "samples"
CONVERSATION = [
    "is anyone bringing the soup on friday",
    "I can bring the soup if someone has a big pot",
    "my big pot is holding a fern right now",
    "shopping list:",
    "leeks, barley and one lemon",
    "the fern can live in the sink for a day",
    "note: the café closes early on friday",
    "who is bringing bread & butter",
    "I can bring the bread if the oven behaves",
    'the oven said "no" last time',
    "we can eat in the garden if it stays dry",
    "it never stays dry on friday 🙂",
    "see you all in the garden then",
]


def read_sample(name):
    records = parse_content((SAMPLES_DIRECTORY / name).read_bytes(), name).records
    return list(filter(None, to_messages(records)))


def read_sample_lines(name):
    return "\n".join(to_display_text(message.text) for message in read_sample(name)).split("\n")


@pytest.mark.parametrize(
    ("name", "first_author", "extra_lines"),
    [
        ("whatsapp-android.txt", "wren", ["bring spoons too"]),
        ("whatsapp-ios_chat.txt", "wren", []),
        ("irc-irssi.log", "wren", []),
        ("irc-weechat.weechatlog", "wren", []),
        ("twitch-chatterino.log", "wren", ["save me some soup"]),
        ("generic-text-column.csv", "wren", []),
        ("telegram-result.json", "wren", []),
        ("slack-2026-03-14.json", "U0AAAAAA1", ["the recipe is on this page and in"]),
        ("discrub.json", 700000000000000101, []),
    ],
)
def test_log_gives_only_what_people_wrote_with_author_and_date(name, first_author, extra_lines):
    expected = CONVERSATION + extra_lines
    if name.startswith("telegram"):  # "a fern" is a spoiler there.
        expected[2] = "my big pot is holding right now"
    assert read_sample_lines(name) == expected
    first_message = read_sample(name)[0]
    assert first_message.author_id == resolve_author_id(first_author)
    sent_at = snowflakes.to_unix_time(first_message.sent_at or first_message.id)
    assert f"{datetime.fromtimestamp(sent_at, UTC):%F %R}" == "2026-03-14 19:02"


def test_subtitles_give_only_the_speech():
    assert " ".join(read_sample_lines("subtitles.srt")) == " ".join(CONVERSATION)


def test_txt_export_without_a_footer_is_read_with_its_authors():
    name = "export-2.16-no-footer.txt"
    assert read_sample_lines(name) == [*CONVERSATION[:3], CONVERSATION[5]]
    assert {message.author_id for message in read_sample(name)} == {resolve_author_id("cook")}


def test_flattened_custom_emoji_is_restored():
    expected = "the soup is ready <:ladle:900000000000000077> come and eat"
    assert read_sample_lines("export-emoji.json")[0] == expected


def test_mention_placeholders_are_not_words():
    assert read_sample_lines("export-placeholders.json") == [
        "the recipe is in if you need it",
        "we are waiting in right now",
        "ask or about the pot",
    ]


@pytest.mark.parametrize("name", ["export-thai.txt", "export-persian.txt"])
def test_date_in_another_calendar_counts_as_no_date(name):
    records = read_records((SAMPLES_DIRECTORY / name).read_bytes())
    assert [record.sent_at for record in records] == [None] * 6


def test_html_entities_are_decoded():
    assert read_sample_lines("entities.jsonl")[1] == "they want salt & vinegar on the chips <3"


def test_one_paragraph_is_split_into_sentences():
    sentences = read_sample_lines("one-paragraph.txt")
    assert (len(sentences), sentences[1]) == (8, "The dog slept on the cold step.")
