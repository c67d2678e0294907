"""The layouts of chat logs that have a prefix on each message. A new layout is a new row."""

import re
from collections.abc import Callable
from typing import NamedTuple

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
DATE = (
    rf"{_WEEKDAY}(?:\d{{1,4}}[-/.] ?(?:\d\d?|{_MONTH})[-/.] ?\d{{1,4}}\.?"
    rf"|{_MONTH} +\d\d?(?:,? \d{{4}})?|\d\d? {_MONTH}(?: \d{{4}})?)"
)
_MERIDIEM = r"(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?"
TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?{_MERIDIEM}(?:Z| ?[-+]\d\d:?\d\d| UTC| GMT)?"
_TIMESTAMP = rf"(?:(?P<date>{DATE})(?:,? +|T| at ))?(?P<time>{TIME})"
_BRACKETED_TIMESTAMP = rf"[\[(]?{_TIMESTAMP}[\])]?"
# WhatsApp follows the phone's locale: a word for the part of the day may precede or follow.
_WHATSAPP_TIMESTAMP = (
    r"(?P<date>\d{1,4}[-/.]\u200f? ?\d\d?\u200f?[-/.] ?\d{1,4})\.?[,،]? "
    r"(?P<time>[^\d\n\]-]{0,12}\d\d?[:.]\d\d(?:[:.]\d\d)?[^\d\n\]:-]{0,16})"
)
_NICK = r"[ ~&@%+!]?(?P<author>[^\s<>@#:/][^\s<>:]{0,39})"
_IRC_MESSAGE = rf"<{_NICK}>(?:[ \t]|$)(?P<text>.*)"
# Up to three words. Sentence punctuation marks a system line that contains a colon.
_NAME = (
    r"(?P<author>[^\s:<>*\[\](){}\"“,!?=|-][^\s:<>\"“,]{0,39}(?: [^\s:<>\"“,()\[\]]{1,30}){0,2})"
)
_NAMED_MESSAGE = rf"{_NAME}(?::(?:[ \t]|$)|：)(?P<text>.*)"

_IRC_FORMATTING = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?")
_IRC_ADDRESSEE = re.compile(r"([^\s:,]+)[:,] +")
_WHATSAPP_PLACEHOLDER = re.compile(
    r"\u200e|<[^<>]+>$|null$|(?:live )?location(?::| shared)|Missed \w+ call$"
    r"|(?:This message was deleted|You deleted this message|Waiting for this message"
    r"|Se eliminó este mensaje|Eliminaste este mensaje|Diese Nachricht wurde gelöscht"
    r"|Du hast diese Nachricht gelöscht|Ce message a été supprimé|Vous avez supprimé ce message"
    r"|Mensagem apagada|Você apagou esta mensagem|Questo messaggio è stato eliminato"
    r"|Dit bericht is verwijderd|Данное сообщение удалено)\.?$"
    r"|(?:image|video|audio|sticker|GIF|document|Contact card) omitted$"
    r"|.{1,200}\.\w{3,4} •.*\u200e|POLL:\n"
)
# The note on an edited message, in any language, and a mention by name or by phone number.
_WHATSAPP_MARKUP = re.compile(
    r" \u200e?<[^\W\d][^<>]{0,30} [^<>]{1,60}>$|(@\u2068[^\u2069]{0,80}\u2069|@\d{7,})"
)


# The first line of a message with a file. A caption may follow.
_WHATSAPP_ATTACHMENT = re.compile(
    r"\u200e?.{1,200}\.[a-z][a-z\d]{2,3} \([^()\n]+\)(?:\n|$)|<[^<>\n]+>\n"
)


def _clean_whatsapp_text(text: str, authors: set[str]) -> str:
    if match := _WHATSAPP_ATTACHMENT.match(text):
        text = text[match.end() :]
    if _WHATSAPP_PLACEHOLDER.match(text):
        return ""
    if "@" in text or text.endswith(">"):
        return _WHATSAPP_MARKUP.sub(lambda match: "<@0>" if match[1] else "", text)
    return text


def _clean_irc_text(text: str, authors: set[str]) -> str:
    """Remove colour codes, and the `nick: ` that opens a reply to one of `authors`."""
    if "\x03" in text:
        text = _IRC_FORMATTING.sub("", text)
    match = _IRC_ADDRESSEE.match(text)
    return text[match.end() :] if match and match[1] in authors else text


class LogLayout(NamedTuple):
    name: str
    prefix: re.Pattern[str]
    """Matches a line that starts an entry. A system line leaves `author` and `text` unmatched."""
    is_multiline: bool
    """Whether a line without the prefix continues a message. If not, it is a system line."""
    clean_text: Callable[[str, set[str]], str] | None
    """Takes a message's text and the authors so far. Returns "" for a placeholder."""


def _define_layout(
    name: str,
    prefix: str,
    *,
    is_multiline: bool = False,
    clean_text: Callable[[str, set[str]], str] | None = None,
) -> LogLayout:
    """Return a layout whose pattern has the groups `date`, `time`, `author` and `text`."""
    missing_groups = [group for group in ("date", "time") if f"<{group}>" not in prefix]
    pattern = prefix + "".join(f"(?P<{group}>)" for group in missing_groups)
    return LogLayout(name, re.compile(pattern), is_multiline, clean_text)


# A system line that dates the lines after it, in a log whose prefix has only the time.
DATE_LINE = re.compile(
    r"(?:--- (?:Log opened|Day changed)|# Start logging at|Session (?:Start|Time):"
    r"|\*{4} BEGIN LOGGING AT) (.+)"
)

_WHATSAPP_MESSAGE = r"(?:(?:~\s)?(?P<author>[^:\"“„«]{1,60}):(?: |$)(?P<text>.*))?"

TRANSCRIPT_LAYOUT = _define_layout("transcript", _NAMED_MESSAGE, is_multiline=True)

# If several layouts find equally many messages in a file, the first is used.
LOG_LAYOUTS = (
    _define_layout(
        "WhatsApp log",
        rf"[\u200e\u200f]?{_WHATSAPP_TIMESTAMP} [-–] {_WHATSAPP_MESSAGE}",
        is_multiline=True,
        clean_text=_clean_whatsapp_text,
    ),
    _define_layout(
        "IRC log",
        rf"{_BRACKETED_TIMESTAMP}[ \t]+(?:{_IRC_MESSAGE})?",
        clean_text=_clean_irc_text,
    ),
    _define_layout(
        "WhatsApp log",
        rf"[\u200e\u200f]?\[{_WHATSAPP_TIMESTAMP}\] {_WHATSAPP_MESSAGE}",
        is_multiline=True,
        clean_text=_clean_whatsapp_text,
    ),
    _define_layout(
        "WeeChat log",
        rf"{_BRACKETED_TIMESTAMP}\t(?:(?![-*=]|\s){_NICK}\t(?P<text>[^\t]*)$)?",
        clean_text=_clean_irc_text,
    ),
    _define_layout(
        "Minecraft log",
        rf"\[(?P<time>{TIME})\] \[[^\]]+/[A-Z]+\]: (?:(?:\[[\w ]+\] ){{0,2}}{_IRC_MESSAGE})?",
    ),
    _define_layout(
        "Zoom log",
        rf"{_TIMESTAMP}\s+From  ?(?:(?P<author>[^:]{{1,60}}?)  ?[Tt]o  ?Everyone ?:(?P<text>.*))?",
        is_multiline=True,
    ),
    _define_layout(
        "Twitch log",
        r"\[(?P<time>\d\d:\d\d:\d\d)\] +"
        r"(?:(?:[^\s\x00-\x7f]+ )?(?P<author>[a-z\d_]+): (?P<text>.*))?",
    ),
    _define_layout(
        "chat log",
        rf"{_BRACKETED_TIMESTAMP}(?:[ \t]+[-–—|]|:)?[ \t]+(?:{_NAMED_MESSAGE})?",
        is_multiline=True,
    ),
    _define_layout(
        "chat log",
        rf"{_NAME} [\[(]{_TIMESTAMP}[\])]:? (?P<text>.+)",
        is_multiline=True,
    ),
    _define_layout("IRC log", _IRC_MESSAGE, clean_text=_clean_irc_text),
    TRANSCRIPT_LAYOUT,
)
