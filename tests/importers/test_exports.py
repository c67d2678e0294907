import json
from io import BytesIO

import pytest

from bot.importers.detection import parse_file
from bot.importers.records import Record
from tests.importers.helpers import (
    CHAT,
    get_rejection_message,
    parse_content,
    read_records,
    read_texts,
)
from tests.importers.writers import (
    CHANNEL_ID,
    DIVIDER,
    GUILD_ID,
    PARENT_ID,
    WRITERS,
    Message,
    make_json_entry,
    make_user,
    to_bytes,
    write_exporter_csv,
    write_exporter_json,
    write_exporter_txt,
)

HELLO = Message("hello there")
for_csv_and_txt = pytest.mark.parametrize("write", [write_exporter_csv, write_exporter_txt])


@pytest.mark.parametrize(
    ("channel_type", "parent_id", "is_private"),
    [
        ("GuildTextChat", None, False),
        ("GuildPublicThread", PARENT_ID, False),
        ("GuildNewsThread", PARENT_ID, False),
        ("GuildPrivateThread", PARENT_ID, True),
    ],
)
def test_json_header_gives_guild_channel_and_parent(channel_type, parent_id, is_private):
    parsed_file = parse_content(write_exporter_json(CHAT, channel_type=channel_type))
    assert (parsed_file.guild_id, parsed_file.channel_id) == (GUILD_ID, CHANNEL_ID)
    assert (parsed_file.parent_id, parsed_file.is_private) == (parent_id, is_private)


def test_json_reads_the_same_minified_and_reordered():
    original = "".join(write_exporter_json(CHAT))
    assert read_records(json.dumps(dict(reversed(json.loads(original).items())))) == read_records(
        original
    )


def test_json_skips_bot_system_and_forwarded_content():
    entries = [
        make_json_entry(HELLO, type="Reply", embeds=[{"title": "An embed"}]),
        make_json_entry(HELLO, type="19"),
        make_json_entry(HELLO, type="ChannelPinnedMessage"),
        make_json_entry(HELLO, type="21"),
        make_json_entry(HELLO, author=make_user(5, "helper", isBot=True)),
        make_json_entry(Message(""), forwardedMessage={"content": "not mine"}),
    ]
    assert read_texts(write_exporter_json(entries)) == ["hello there"] * 2 + [""] * 4


def test_json_gives_the_time_of_an_edit():
    entry = make_json_entry(HELLO, timestampEdited="2026-01-31T09:54:00.5000000+02:00")
    assert read_records(write_exporter_json([entry]))[0].edited_at == HELLO.sent_at + 60.5


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("@Bean Pole Two and @Bean Pole!", "<@0> and <@0>!"),
        ("ask@Bean Pole, or @Plot Wardens", "ask<@0>, or <@0>"),
        ("@Bean Poleさん", "<@0>さん"),
        ("@Deleted User left", "<@0> left"),
        ("@beanstalk me@bean.org https://a.example/@bean", None),
    ],
)
def test_flattened_mentions_become_mentions_again(content, expected):
    mentions = [
        make_user(7, "bean", nickname="Bean Pole", roles=[{"name": "Plot Wardens"}]),
        make_user(8, "bean2", nickname="Bean Pole Two"),
    ]
    entry = make_json_entry(Message(content), mentions=mentions)
    assert read_texts(write_exporter_json([entry])) == [expected or content]


@for_csv_and_txt
def test_csv_and_txt_resolve_mentions_of_any_author(write):
    chat = [Message("thanks @Bean Pole for it"), Message("welcome", name="Bean Pole#1234")]
    assert read_texts(write(chat)) == ["thanks <@0> for it", "welcome"]


@for_csv_and_txt
def test_csv_and_txt_skip_system_messages(write):
    contents = [
        "Pinned a message.",
        "Started a call that lasted 3 minutes.",
        "I Joined the server.",
    ]
    assert read_texts(write(map(Message, contents))) == ["", "", "I Joined the server."]


@for_csv_and_txt
def test_csv_and_txt_filename_gives_the_channel_id(write):
    name = f"Allotments - Talk - general [{CHANNEL_ID}] (after 2026-01-01) [part 2].txt"
    assert parse_content(write(CHAT), name).channel_id == CHANNEL_ID
    assert parse_content(write(CHAT), f"old [{CHANNEL_ID}]/notes [2026].txt").channel_id is None


@pytest.mark.parametrize(
    "date_format",
    [
        "%m/%d/%Y %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M\u202f%p",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d %H:%M",
    ],
)
def test_the_order_of_day_and_month_comes_from_the_whole_file(date_format):
    times = [HELLO.sent_at - 29 * 86400 + 43200, HELLO.sent_at]
    chat = [Message("hi", sent_at=time) for time in times]
    assert [
        r.sent_at for r in read_records(write_exporter_txt(chat, date_format=date_format))
    ] == times


def test_ambiguous_date_gives_no_timestamp():
    chat = [Message("hi", sent_at=HELLO.sent_at - 29 * 86400)]
    assert read_records(write_exporter_txt(chat, date_format="%m/%d/%Y %H:%M")) == [
        Record("hi", author_name="member")
    ]


def test_txt_omits_blocks_and_keeps_a_pasted_log_in_its_message():
    pasted = "```\n[31-Jan-26 07:00 AM] someone\n```\n\nsee?"
    chat = [
        Message("look\n\n{Embed}\nA title\n\nMore of it\n\n{Reactions}\nok", name="a (pinned)"),
        Message("\n\n{Forwarded Message}\nnot mine"),
        Message(pasted),
    ]
    assert read_texts(write_exporter_txt(chat)) == ["look", "", pasted]


def test_legacy_txt_without_footer_must_reach_its_message_count():
    legacy_header = (
        f"{DIVIDER}\nGuild: G\nChannel: c\nTopic: one\ntwo\nMessages: 2\nRange: \n{DIVIDER}\n\n"
    )
    message = "[05-Jun-19 07:33 AM] member#1234\nhello\n\n"
    assert read_texts(legacy_header + message * 2) == ["hello", "hello"]
    assert "cut short" in get_rejection_message(legacy_header + message)


def test_concatenated_or_headerless_txt_is_rejected():
    complete = "".join(write_exporter_txt(CHAT))
    assert "joined" in get_rejection_message(
        complete + "".join(write_exporter_txt(CHAT, guild="Direct Messages"))
    )
    assert "lost its header" in get_rejection_message(complete.split("\n\n", 1)[1])


@pytest.mark.parametrize(
    "content",
    [
        'Author;Date;Content;Attachments;\n"a#1234";"31-Jan-26 07:53 AM";"hi, you";"";\n',
        'Our chat,,\n\nauthor,DATE,Content\n,,\na,2026-01-31 07:53,"hi, you"\n',
        "Content\tAuthor\tDate\nhi, you\ta\t1/31/2026 7:53\n",
        "sep=;\nAuthor;Date;Content;Attachments\na;31.01.2026 07:53;hi, you\n",
    ],
)
def test_csv_from_any_version_or_spreadsheet_is_parsed(content):
    assert read_records(content) == [Record("hi, you", sent_at=HELLO.sent_at, author_name="a")]


@pytest.mark.parametrize("rounded", ["1.0E+17", '"1,23457E+17"', "123456789012346000"])
def test_ids_rounded_by_a_spreadsheet_are_rejected(rounded):
    message = get_rejection_message(f"AuthorID,Author,Date,Content\n{rounded},a,2026-01-31,hi\n")
    assert "line 2" in message
    assert "spreadsheet" in message


def test_quoted_id_ending_in_zeros_is_accepted():
    author = 123456789012346000
    assert read_records(write_exporter_csv([Message("hi", author)]))[0].author == author


def test_json_lines_keeps_authors_and_ids_as_given():
    content = (
        '{"channel": {"a": 1}, "text": "a", "author": "kit", "id": "7"}\n\n'
        '{"text": "b\\ud83d", "Author": 5.0}\n{"text": null, "id": 0, "author": NaN}\n'
    )
    assert read_records(content) == [Record("a", "kit", "7"), Record("b", 5), Record("", None, 0)]


@pytest.mark.parametrize("format_name", WRITERS)
def test_records_stream_and_the_position_shows_progress(format_name):
    data = to_bytes(WRITERS[format_name]([Message("many words " * 18)] * 3000))
    stream = BytesIO(data)
    parsed_file = parse_file(stream, "chat")
    next(parsed_file.records)
    assert 0 < stream.tell() < len(data) / 4
    assert sum(1 for _ in parsed_file.records) == 2999
    assert stream.tell() == len(data)


@pytest.mark.parametrize(
    "date", ["31 January 2026 07:53", "Jan 31, 2026 7:53 AM", "1769845980", "1769845980000"]
)
def test_any_csv_with_a_text_column_gives_text_author_and_date(date):
    content = f"Export\nUser Name;Created At;Message;Is Bot\nkit;{date};hi;\nb;{date};beep;TRUE\n"
    assert read_records(content) == [Record("hi", "kit", None, HELLO.sent_at), Record("")]
