import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import BadInputError
from bot.importers.input_file import MAX_JSON_DEPTH
from bot.importers.json_stream import DepthTracker
from bot.importers.records import Record
from tests.importers import writers
from tests.importers.helpers import CHAT, get_rejection_message, read_records, read_texts
from tests.importers.writers import WRITERS, Message, to_bytes

deterministic = settings(derandomize=True, deadline=None, database=None, max_examples=50)
for_every_format = pytest.mark.parametrize("format_name", WRITERS)

words = st.text("abcé語🌱\"',;\\[]{}<>:=1", min_size=1, max_size=8)
# Each line has a space after its first delimiters. Without one, it could be detected as a table.
lines = st.lists(words, max_size=6).map(lambda line_words: " ".join(["so, so; so", *line_words]))
ids = st.integers(10**17, 2**62).map(lambda number: number | 1)
minutes = st.integers(24_000_000, 29_800_000).map(lambda minute: minute * 60)
messages = st.builds(
    Message,
    st.lists(lines, min_size=1, max_size=3).map("\n".join),
    ids,
    ids,
    minutes,
    st.just("member"),
)


@for_every_format
@deterministic
@given(st.lists(messages, min_size=1, max_size=6))
def test_conversation_round_trips(format_name, chat):
    for record, message in zip(read_records(WRITERS[format_name](chat)), chat, strict=True):
        is_single_line = format_name in {"plain_text", "irssi", "weechat", "chatterino"}
        assert record.text == (message.text.replace("\n", " ") if is_single_line else message.text)
        if format_name in {"markov_discord", "plain_text"}:
            assert record == Record(record.text)
            continue
        has_ids = format_name in {"exporter_json", "json_lines", "discord_api"}
        has_author_ids = has_ids or format_name in {"exporter_csv", "exporter_semicolon_csv"}
        expected_author = message.author if has_author_ids else message.name
        assert (record.author or record.author_name) == expected_author
        assert (record.id == message.id) == has_ids
        assert record.sent_at == (None if format_name == "json_lines" else message.sent_at)


@deterministic
@given(st.lists(st.lists(st.text("abcé語🌱',", min_size=1), min_size=1).map(" ".join), min_size=1))
def test_subtitles_round_trip(texts):
    assert read_texts(writers.write_subtitles(map(Message, texts))) == texts


# Use seeded text, not Hypothesis: a few very short paragraphs are not detectable as prose.
@pytest.mark.parametrize("width", range(55, 81))
def test_wrapped_prose_round_trips_as_sentences(width):
    rng = random.Random(width)
    vocabulary = ["an", "old", "mole", "dug", "slowly", "under", "every", "café", "garden"]

    def make_sentence():
        text = " ".join(rng.choices(vocabulary, k=rng.randint(4, 30)))
        return text.capitalize() + rng.choice(".?!")

    paragraphs = [[make_sentence() for _ in range(rng.randint(2, 7))] for _ in range(5)]
    expected = [sentence for paragraph in paragraphs for sentence in paragraph]
    assert read_texts(writers.write_prose(paragraphs, width=width)) == expected


RESAVE_TRANSFORMS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
    "no final newline": str.rstrip,
}


@for_every_format
@pytest.mark.parametrize("transform", RESAVE_TRANSFORMS)
def test_resaved_file_gives_the_same_messages(format_name, transform):
    original = "".join(WRITERS[format_name](CHAT))
    assert read_records(RESAVE_TRANSFORMS[transform](original)) == read_records(original)
    assert read_texts(original) == [message.text for message in CHAT]


@for_every_format
def test_no_text_is_lost_at_chunk_boundaries(format_name):
    chat = [Message(f'né {number} "語" \\ [') for number in range(7000)]
    saved = to_bytes(WRITERS[format_name](chat)).replace(b"\n", b"\r\n")
    assert read_texts(saved) == [message.text for message in chat]


@for_every_format
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_other_encodings_are_rejected(format_name, encoding):
    text = "".join(WRITERS[format_name](CHAT[:1])).replace("\\u00e9", "é")
    assert "not UTF-8" in get_rejection_message(text.encode(encoding, "replace"))


@pytest.mark.parametrize(
    ("format_name", "min_size", "footer_size"),
    [("exporter_json", 1, 0), ("markov_discord", 1, 1), ("exporter_txt", 70, 64)],
)
def test_truncated_document_is_rejected(format_name, min_size, footer_size):
    data = to_bytes(WRITERS[format_name](CHAT))
    for size in range(min_size, len(data) - footer_size):
        assert get_rejection_message(data[:size])


@pytest.mark.parametrize("format_name", ["exporter_csv", "exporter_semicolon_csv", "json_lines"])
def test_truncated_file_is_rejected_or_gives_complete_rows(format_name):
    data = to_bytes(WRITERS[format_name](CHAT))
    expected = read_records(data)
    for size in range(data.index(b"\n"), len(data)):
        try:
            actual = read_records(data[:size])
        except BadInputError:
            continue
        assert actual == expected[: len(actual)]


@for_every_format
@settings(deterministic, max_examples=150)
@given(st.data())
def test_corrupted_file_is_rejected_or_gives_valid_utf8(format_name, data):
    content = to_bytes(WRITERS[format_name](CHAT))
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(st.binary(max_size=4) | words.map(str.encode))
    corrupted = content[:start] + patch + content[start + data.draw(st.integers(0, 30)) :]
    try:
        actual = read_texts(corrupted)
    except BadInputError:
        return
    assert all(text.encode().decode() == text for text in actual)


@deterministic
@given(words, st.integers(1, 9), st.integers(MAX_JSON_DEPTH - 1, MAX_JSON_DEPTH + 1))
def test_depth_is_exact_for_any_chunk_size(word, chunk_size, depth):
    data = (f"[{json.dumps(word)}," * depth + "0" + "]" * depth).encode()
    tracker = DepthTracker()
    depths = [
        tracker.scan_chunk(data[offset : offset + chunk_size])
        for offset in range(0, len(data), chunk_size)
    ]
    assert max(depths) == depth
