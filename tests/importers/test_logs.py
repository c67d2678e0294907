"""Chat logs in any layout are read without their prefixes, or rejected with that cause."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.importers.helpers import get_rejection_message, read_records, read_texts

TEXTS = [
    "is anyone bringing the soup on friday",
    "I can bring it if someone has a big pot",
    "my big pot is holding a fern right now",
    "note: the café closes at 19:30",
    "the fern can live in the sink for a day",
    "who is bringing bread",
    "the oven said no last time",
    "see you all in the garden then",
    "ok",
]
NAMES = ["Wren", "Odalys", "Tobiah"] * 3
START = datetime(2026, 3, 14, 19, 2, 5, tzinfo=UTC)


def write_log(template):
    """`template` is a strftime format with the fields `name`, `text` and `unix_time`."""
    for index, (name, text) in enumerate(zip(NAMES, TEXTS, strict=True)):
        time = START + timedelta(minutes=index)
        yield f"{time:{template}}\n".format(name=name, text=text, unix_time=int(time.timestamp()))


@pytest.mark.parametrize(
    "template",
    [
        "%d/%m/%Y, %H:%M - {name}: {text}",
        "%d/%m/%y, %I:%M p. m. - {name}: {text}",
        "%d/%m/%y %H.%M - {name}: {text}",
        "%Y/%m/%d 下午%I:%M - {name}: {text}",
        "[%m/%d/%y, %I:%M:%S\u202f%p] ~\u202f{name}: {text}",
        "[%H:%M] <{name}> {text}",
        "%b %d %H:%M:%S <{name}>\t{text}",
        "%Y-%m-%dT%H:%M:%SZ <+{name}> {text}",
        "%H:%M\t{name}\t{text}",
        "\x1b[32m%H:%M\x1b[0m\xa0<\xa0{name}>\xa0{text}",
        "(%I:%M:%S %p) {name}: {text}",
        "[%Y-%m-%d %H:%M] {name}: {text}",
        "[%d.%m.%Y %H:%M] {name}:\n{text}\n",
        "{name} (%H:%M): {text}",
        "[%H:%M:%S] [Server thread/INFO]: <{name}> {text}",
        "%Y-%m-%d %H:%M:%S From {name} to Everyone:\n\t{text}",
        "<{name}> {text}",
        "{name}: {text}",
    ],
)
def test_known_layout_is_read_without_prefixes(template):
    records = read_records(write_log(template))
    assert [record.text for record in records] == TEXTS
    assert [record.author for record in records] == NAMES


@pytest.mark.parametrize(
    "template",
    [
        "[%H:%M:%S] [#soup] {name}: {text}",
        "[{name}] [%I:%M %p] {text}",
        "{unix_time} {name} {text}",
        "%H:%M {name} {text}",
        "%H:%M\t{name} Lee\t{text}",
        "%Y-%m-%d {text}",
        "{text} (%H:%M)",
        "{name} — Today at %I:%M %p\n{text}",
        "{name}  %I:%M %p\n{text}\n",
        "{name}, [%d.%m.%Y %H:%M]\n{text}\n",
        "{name} %H:%M\n{text}",
        "%b %d, %Y %I:%M:%S %p\n{name}\n{text}\n",
        "{name}\n{text}\n%b %d, %Y %I:%M%p\n",
        "%H:%M\n{text}",
        "{name} • 3h ago\n{text}",
        "{name} at %H:%M: {text}",
        "%Y%m%d-%H%M%S {text}",
        "%d %B %Y\n{text}\n",
        "{name}:{text}",
        "From: {name}\nText: {text}\n",
        "{text} - {name}",
        "[{name}] {text}",
        "**{name}**: {text}",
        "{name} > {text}",
        "{name}\n{text}\n",
        "{name}\n{text}",
    ],
)
def test_other_layout_is_rejected_with_that_cause(template):
    assert "most messages carry" in get_rejection_message(write_log(template))


@pytest.mark.parametrize(
    "lines",
    [
        ["see you at 19:30", "make it 7:45 pm", "18:00 suits me", "or 20:15?", "fine, 17:00"],
        ["lol", "what now", "lol", "ok", "the shed fell over", "ok", "lol", "again", "yes"],
        ["note: bring soup", "ps: and bread", "will do", "edit: no bread"],
        ["look at my log", "[19:02] <kit> it broke", *TEXTS],
        ['"Soup?" said Wren.', 'Odalys said: "No."', '"Why not?"', 'Odalys said: "Ferns."'] * 3,
    ],
)
def test_chat_that_mentions_times_and_dialogue_are_unchanged(lines):
    assert read_texts("\n".join(lines)) == lines


def test_date_order_comes_from_a_later_message():
    log = "1/2/26, 07:00 - Wren: one\n13/2/26, 07:00 - Wren: two\n"
    assert read_records(log)[0].sent_at == datetime(2026, 2, 1, 7, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<Medien ausgeschlossen>", ""),
        ("IMG-20260314-WA0001.jpg (file attached)\nmy fern", "my fern"),
        ("POLL:\nSoup?\nOPTION: yes (1 vote)", ""),
        ("lecker <Diese Nachricht wurde bearbeitet>", "lecker"),
        ("ask @12025550143 or @\u2068Wren Lee\u2069", "ask <@0> or <@0>"),
        ("I <3 soup", "I <3 soup"),
    ],
)
def test_whatsapp_placeholders_and_mentions_are_removed(text, expected):
    assert read_texts(f"3/14/26, 7:02 PM - Wren: {text}\n") == [expected]


def test_irc_addressee_and_colours_are_removed():
    log = "19:02 <wren> soup?\n19:03 <kit> wren: \x0304,01yes\n19:04 <kit> note: hot\n"
    assert read_texts(log) == ["soup?", "yes", "note: hot"]


def test_log_with_recurring_short_messages_is_read():
    texts = [*(emote, text) for emote, text in zip(["LUL", "Pog"] * 4, TEXTS, strict=False)]
    assert read_texts(f"[19:02:05] kit: {text}\n" for text in texts) == texts


def test_irc_log_of_mostly_joins_is_read():
    log = "19:02 -!- kit [~kit@192.0.2.1] has joined #soup\n" * 30 + "19:03 <kit> hello\n"
    assert list(filter(None, read_texts(log))) == ["hello"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("00:00:01,000 --> 00:00:02,000\n- Soup?\n- WREN: Yes (sighs)\n", ["Soup?", "Yes"]),
        ("WEBVTT\n\nNOTE hi\n\n00:01.000 --> 00:02.000 line:0\n<v Wren>Soup\n", ["Soup"]),
        ("1\n0:00:01,0 --> 0:00:02,0\nOne\n2\n0:00:03,0 --> 0:00:04,0\nTwo\n", ["One", "Two"]),
    ],
)
def test_subtitle_cue_gives_each_speakers_words(content, expected):
    assert read_texts(content) == expected


def test_telegram_entities_follow_discords_rules():
    parts = ["it was ", {"type": "spoiler", "text": "Kit"}, " ", {"type": "bold", "text": "again"}]
    message = {"id": 1, "type": "message", "date": "2026-03-14T19:02:05", "text": parts}
    export = json.dumps({"type": "private_group", "messages": [message]})
    assert read_texts(export) == ["it was <@0> **again**"]


def test_slack_markup_is_converted():
    text = "*so* good :+1::skin-tone-2: :our-logo: &lt;3 <mailto:a@example.com|a@example.com>"
    export = json.dumps([{"type": "message", "ts": "1773514925.1", "text": text}])
    assert read_texts(export) == ["**so** good 👍  <3 <@0>"]
