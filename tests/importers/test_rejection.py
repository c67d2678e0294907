import bz2
import gzip
import lzma
import zipfile
from io import BytesIO

import pytest

from bot.importers.input_file import MAX_JSON_DEPTH, MAX_JSON_ENTRY_BYTES, MAX_LINE_BYTES
from tests.importers.helpers import CHAT, get_rejection_message, read_texts
from tests.importers.writers import (
    WRITERS,
    Message,
    make_json_entry,
    to_bytes,
    write_exporter_csv,
    write_exporter_json,
    write_exporter_txt,
)


def make_zip(member):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "hello")
    return buffer.getvalue()


INVALID_FILES = [
    (b"", "empty"),
    ("\ufeff \r\n\n", "empty"),
    ("[]", "empty"),
    (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "picture"),
    (b"\xff\xd8\xff\xe0\0\x10JFIF", "picture"),
    (b"GIF89a\x01\0\x01\0", "picture"),
    (b"SQLite format 3\0", "binary"),
    (gzip.compress(b"hello"), "archive"),
    (lzma.compress(b"hello"), "archive"),
    (bz2.compress(b"hello"), "archive"),
    (make_zip("chat.txt"), "ZIP archive"),
    (make_zip("[Content_Types].xml"), "office document"),
    ("%PDF-1.7\n1 0 obj\n", "PDF"),
    ("{\\rtf1\\ansi hello}", "RTF"),
    ('<!DOCTYPE html>\n<html lang="en">\nhello', "HTML"),
    ("<div>\n<p>hello</p>\n</div>\n", "HTML"),
    (make_zip("messages/c123/messages.json"), "data package"),
    ('[{"ID": 1, "Timestamp": "2024", "Contents": "hi", "Attachments": ""}]', "data package"),
    ("ID,Timestamp,Contents,Attachments\n1,2020,hi,\n", "data package"),
    (to_bytes(write_exporter_json(CHAT, channel_type="DirectTextChat")), "direct messages"),
    (to_bytes(write_exporter_json(CHAT, channel_type="DirectGroupTextChat")), "direct messages"),
    (to_bytes(write_exporter_txt(CHAT, guild="Direct Messages")), "direct messages"),
    ('{"name": "group", "messages": [{"text": "hi"}]}', "neither"),
    ('["hello", "there"]', "not an object"),
    ('{"name": "Kit", "type": "personal_chat", "id": 1, "messages": []}', "direct messages"),
    ('{"about": "", "chats": {"list": []}}', "whole Telegram account"),
    ('[{"id": "1", "type": 3, "content": "", "author": {}, "channel_id": "2"}]', "direct messages"),
    ('{"text": "[19:02] <kit> hi"}\n' * 5, "carry a timestamp"),
    ("user,text\nkit,hello, there\n", "line 2: the row has 3 cells"),
    ("user_id,text\n1.23457E+17,hello\n", "lost digits"),
    ("user,text\n", "empty"),
    ('```json\n[{"message": "hi"}]\n```\n', "code fence"),
    ('// notes\n{"text": "a"}\n{"text": "b"}\n', "a comment"),
    ('[{"id": "1", "type": null, "content": "", "author": {}, "channel_id": "2"}]', "not a number"),
    ('// notes\n{\n  "a": 1,\n  "b": 2\n}', "line 1: the JSON is malformed"),
    ('[{"message": "a"}, {"message": 5}]', "entry 2"),
    ('{"body": "a"}\n{"body": "b"}\n', 'line 1: there is no "text"'),
    ("{'text': 'a'}\n{'text': 'b'}\n", "line 1: the JSON is malformed"),
    ('{"text": "a"}\n\nhello\n', "line 3"),
    ('{"text": "a", "author": 1.0e17}\n', "lost digits"),
    ('{"text": "a", "author": [1]}\n', '"author" is neither'),
    ("user,body\nkit,hello\n", "CSV table"),
    ("Prices\nitem;cost;stock\n" + "spade;12;3\n" * 9, "CSV table"),
    ("kit\thello there\n" * 20, "CSV table"),
    ('Author,Date,Content\n"a","2026-01-31","one\ntwo"\n"a","2026-01-31","thr', "line 4"),
    ("Author,Date,Content\na,2026-01-31,one,two\n", "line 2"),
    (b"one\ntwo\ncaf\xe9\n", "line 3: the text is not UTF-8"),
]


@pytest.mark.parametrize(
    ("content", "cause"), INVALID_FILES, ids=[cause for _, cause in INVALID_FILES]
)
def test_invalid_file_is_rejected_with_its_cause(content, cause):
    assert cause in get_rejection_message(content)


@pytest.mark.parametrize("name", ["Direct Messages - kit [1].csv", "Direct_Messages_-_kit_1.csv"])
def test_csv_with_direct_messages_filename_is_rejected(name):
    assert "direct messages" in get_rejection_message(write_exporter_csv(CHAT), name)


@pytest.mark.parametrize("directory", ["D0AAAAAA1", "mpdm-kit--wren-1"])
def test_slack_direct_messages_directory_is_rejected(directory):
    name = f"export/{directory}/2026-03-14.json"
    assert "direct messages" in get_rejection_message(WRITERS["slack"](CHAT), name)


def test_json_error_in_a_later_chunk_reports_its_line_number():
    lines = "".join(write_exporter_json(CHAT * 100)).split("\n")
    lines[7000] = "oops"
    assert "line 7001: the JSON is malformed" in get_rejection_message("\n".join(lines))


@pytest.mark.parametrize(
    "invalid_fields", [{"id": 1.4e18}, {"timestamp": "soon"}, {"author": None}]
)
def test_invalid_json_message_reports_its_number(invalid_fields):
    assert "message 2" in get_rejection_message(
        write_exporter_json([CHAT[0], make_json_entry(CHAT[1], **invalid_fields)])
    )


def test_the_line_limit_is_exact():
    assert read_texts("hi\r\n" + "a" * MAX_LINE_BYTES + "\r\n") == ["hi", "a" * MAX_LINE_BYTES]
    assert "line 2: the line is longer" in get_rejection_message(
        "hi\n" + "a" * (MAX_LINE_BYTES + 1) + "\nhi"
    )


@pytest.mark.parametrize("prefix", ["", '[{"message": "a", "x": ', '{"text": "a"}\n{"x": '])
def test_deeply_nested_json_is_rejected(prefix):
    assert f"limit of {MAX_JSON_DEPTH}" in get_rejection_message(prefix + "[" * 50_000)


def test_brackets_in_a_message_are_not_nesting():
    assert read_texts(write_exporter_json([Message("[{" * 500)])) == ["[{" * 500]


def test_oversized_json_entry_is_rejected():
    oversized = b'[{"message": "a"},' + b" " * (MAX_JSON_ENTRY_BYTES + 200_000)
    assert "larger than the limit" in get_rejection_message(oversized)
