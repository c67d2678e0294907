import pytest

from bot.importers.records import MAX_MESSAGE_CHARACTERS, Record, to_messages
from bot.text.gutenberg import strip_gutenberg
from tests.importers.helpers import parse_content, read_records, read_texts
from tests.importers.writers import write_prose

STORY = [
    "Mr. Mole dug under the north wall until the spade rang on something hard.",
    "“Is it treasure?” asked the wren, who had watched all morning from the fence.",
    "It was only a kettle, e.g. the kind that Dr. J. Toad had lost.",
    "Nobody was more pleased than I.",
    "They made tea in it anyway!",
]
BOOK = (
    "The Project Gutenberg eBook of The Kettle\n\nTitle: The Kettle\n\n"
    "*** START OF THE PROJECT GUTENBERG EBOOK THE\nKETTLE ***\n\n"
    f"Produced by volunteers\nand their friends\n\n{''.join(write_prose([STORY]))}"
    "End of Project Gutenberg's The Kettle\n\n"
    "*** END OF THE PROJECT GUTENBERG EBOOK THE KETTLE ***\n\nThe licence follows.\n"
)


@pytest.mark.parametrize(
    "first_line",
    [
        "[12:30] anyone up?",
        "[1] is the footnote",
        "[link](https://a.example)",
        "{shrug}",
        '{"a": 1} is what it returns',
        '{"text": "hi"} is the format',
        '["a", "b"] is a list',
        "<kit> hello",
        "<html> is the first tag",
        "<@123> look <:wave:456>",
        "yes,no,maybe",
        "BZh9 GIF89a",
        '"an open quote',
        "=" * 62,
    ],
)
def test_chat_resembling_another_format_is_plain_text(first_line):
    chat = [first_line, "well, maybe", "ok"]
    assert read_texts("\n".join(chat)) == chat


@pytest.mark.parametrize(
    "line",
    [
        "well, that makes {}, I think",
        "see you at 19:{:02} by the gate",
        "7:30 is too early for round {}",
        "the deadline moved to 2026-03-14 for plot {}",
        "this is message number {} and it is as long as all of the others are",
        "Message {} is here. It is exactly as long as all of the others are.",
        "Message {} is here. It is exactly as long as all of the others are",
    ],
)
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_regular_chat_is_neither_a_table_nor_prose(line, separator):
    chat = [line.format(number) for number in range(60)]
    assert read_texts(separator.join(chat)) == chat


def test_few_chat_lines_of_equal_length_are_not_prose():
    chat = [
        "has anyone seen the key to the shed, it was on the hook",
        "pretty sure it went home in a coat pocket on the weekend",
        "we could borrow the spare one from the plot next to ours",
        "they are away until the end of the month as far as I know",
        "then the mower stays where it is and the grass grows on",
        "Found it!",
    ]
    assert read_texts("\n".join(chat)) == chat


def test_repeated_lines_are_kept_and_blank_lines_are_skipped():
    assert read_texts("lol\n\n  \nlol\n") == ["lol", "lol"]


def test_wrapped_prose_is_split_at_sentences_not_abbreviations():
    assert parse_content(write_prose([STORY] * 3)).format_name == "prose"
    assert read_texts(write_prose([STORY] * 3)) == STORY * 3


def test_gutenberg_header_credit_and_licence_are_removed():
    assert read_texts(BOOK) == STORY
    assert read_texts(BOOK * 2) == STORY * 2


def test_unspaced_prose_gains_no_spaces():
    book = "*** START OF THE PROJECT GUTENBERG EBOOK 猫 ***\n\n猫が庭を\n歩いた。雨が降った。\n"
    assert read_texts(book) == ["猫が庭を歩いた。", "雨が降った。"]


def test_gutenberg_filter_leaves_other_text_unchanged():
    lines = ["Produced by hand", "", *map(str, range(1000))]
    assert list(strip_gutenberg(lines)) == lines


def test_lowercase_prose_is_split_into_sentences():
    story = [sentence.lower() for sentence in (STORY[0], STORY[1], STORY[4])] * 4
    assert read_texts(write_prose([story] * 2)) == story * 2
    assert read_texts(" ".join(story)) == story


def test_long_line_without_punctuation_is_split_at_spaces():
    line = " ".join(f"word{number}" for number in range(200))
    pieces = read_texts(line)
    assert " ".join(pieces) == line
    assert max(map(len, pieces)) <= 100


@pytest.mark.parametrize("delimiter", ["||", "`", "```"])
def test_splitting_a_long_line_exposes_no_spoiler_or_code(delimiter):
    line = f"{' '.join(STORY)} So {delimiter}Hidden one. Hidden two.{delimiter} ends it."
    messages = list(filter(None, to_messages(read_records(line))))
    assert len(messages) > len(STORY)
    assert not any("Hidden" in message.text for message in messages)


def test_message_over_the_length_limit_is_skipped():
    records = [Record("a" * MAX_MESSAGE_CHARACTERS), Record("a" * (MAX_MESSAGE_CHARACTERS + 1))]
    assert [message is not None for message in to_messages(records)] == [True, False]
