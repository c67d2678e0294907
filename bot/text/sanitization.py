"""Makes text safe to post: no mentions, no links and no unpaired delimiters."""

import re
from collections import Counter

from bot.text.cleaning import contains_address
from bot.text.markup import ATOM, LINE_MARKUP, LINK, SHRUG
from bot.text.secrets import contains_secret

MAX_MESSAGE_LENGTH = 2000

_CLOSERS = dict(zip("([{“«‹（［｛「『【〈《〔", ")]}”»›）］｝」』】〉》〕", strict=True)) | {
    "„": "“",
    "‘": "’",
}
_BRACKETS = re.escape("".join({*_CLOSERS, *_CLOSERS.values()} - {"‘", "’"}))
# The "literal" group matches text whose punctuation is not a delimiter, such as an emoticon.
_DELIMITER = re.compile(
    rf"(?P<literal>{ATOM}|{SHRUG}|\*\ufe0f?\u20e3"
    r"|[:;]['^-]?[()](?!\w)|(?<!\S)=[()](?!\w)|(?<=[^\W_])(?:['‘’]|_+)(?=[^\W_]))"
    rf"|[{_BRACKETS}\"'‘’`]|\*+|_+|~~+|\|\|+|\\+(?![\w\s])|\\+(?=_)"
)
_LEADING_PUNCTUATION = "([\"'*_~$#@/"
_MAX_BALANCING_PASSES = 8
_NEVER_PAIRED = "`|\\"
_LINE_MARKUP = re.compile(LINE_MARKUP)
_MARKDOWN_SYNTAX = re.compile(rf"({ATOM})|[\\*_~|`<\[\]]|^\s*[>#-]", re.M)


def sanitize_sentence(line: str) -> str | None:
    """Return `line` without unpaired delimiters, or None if it is empty or unsafe to post."""
    line = " ".join(_balance_delimiters(line).split())
    if markup := _LINE_MARKUP.match(line):
        line = line[markup.end() :]
    if not line or "||" in line or contains_address(line) or contains_secret(line):
        return None
    return line


def escape_text(text: str) -> str:
    """Escape `text` so that Discord displays it literally, with links and mentions disabled."""
    text = re.sub(LINK, lambda link: "(link)" if "/" in link[0] else link[0], text)
    text = _MARKDOWN_SYNTAX.sub(lambda match: match[1] or f"{match[0][:-1]}\\{match[0][-1]}", text)
    return text.replace("@", "@\u200b")


def _balance_delimiters(line: str) -> str:
    """Return `line` with its unpaired delimiters removed or escaped, or "" if that fails."""
    # Removing a delimiter can leave its neighbour beside a space, where it no longer pairs.
    for _ in range(_MAX_BALANCING_PASSES):
        edits = [(match, _replace_unpaired(match)) for match in _find_unpaired(line)]
        removals = [(match, replacement) for match, replacement in edits if not replacement.strip()]
        for match, replacement in removals or edits:
            line = line[: match.start()] + replacement + line[match.end() :]
        if not removals:
            return line
    return ""


def _find_unpaired(line: str) -> list[re.Match[str]]:
    """Return the unpaired delimiters of `line`, last first."""
    open_stack: list[re.Match[str]] = []
    unpaired: list[re.Match[str]] = []
    closer_counts: Counter[str] = Counter()  # Searching `open_stack` would take quadratic time.
    for delimiter in _DELIMITER.finditer(line):
        if delimiter["literal"]:
            continue
        if closer_counts[delimiter[0]] and _can_close(delimiter):
            while (closer := _get_closer(opener := open_stack.pop())) != delimiter[0]:
                closer_counts[closer] -= 1
                unpaired.append(opener)
            closer_counts[closer] -= 1
        elif _can_open(delimiter):
            open_stack.append(delimiter)
            closer_counts[_get_closer(delimiter)] += 1
        elif not _is_apostrophe(delimiter):
            unpaired.append(delimiter)
    return sorted(unpaired + open_stack, key=re.Match.start, reverse=True)


def _get_closer(opener: re.Match[str]) -> str:
    return _CLOSERS.get(opener[0], opener[0])


def _get_adjacent_characters(delimiter: re.Match[str]) -> tuple[str, str]:
    line = delimiter.string
    return line[delimiter.start() - 1 : delimiter.start()] or " ", line[
        delimiter.end() : delimiter.end() + 1
    ] or " "


def _can_close(delimiter: re.Match[str]) -> bool:
    return delimiter[0] in _CLOSERS.values() or _get_adjacent_characters(delimiter)[0] != " "


def _can_open(delimiter: re.Match[str]) -> bool:
    if delimiter[0] in _CLOSERS:
        return True
    before, after = _get_adjacent_characters(delimiter)
    if delimiter[0][0] in "*_" and not (
        after.isalnum() or after in _LEADING_PUNCTUATION or not after.isascii()
    ):
        return False
    if delimiter[0] in _CLOSERS.values() or delimiter[0][0] in _NEVER_PAIRED or after == " ":
        return False
    return delimiter[0] == "*" or not (before.isalnum() and before.isascii())


def _is_apostrophe(delimiter: re.Match[str]) -> bool:
    """Return whether `delimiter` is a trailing apostrophe, as in "dogs' bowls" and "goin'"."""
    return delimiter[0] in "'’" and _get_adjacent_characters(delimiter)[0] in "sn"


def _replace_unpaired(delimiter: re.Match[str]) -> str:
    """Return the replacement for an unpaired `delimiter`.

    It is escaped inside a word or an emoticon such as -_-, and removed elsewhere.
    """
    adjacent = "".join(_get_adjacent_characters(delimiter))
    is_alnum_before, is_alnum_after = map(str.isalnum, adjacent)
    if delimiter[0][0] in "*_" and is_alnum_before == is_alnum_after and adjacent.strip(" .,!?"):
        return "".join("\\" + character for character in delimiter[0])
    return " " if is_alnum_before and is_alnum_after and adjacent.isascii() else ""
