"""Tells commands for other bots from chat that starts with punctuation."""

import re

# A prefix of several letters has no vowel, so that "ok!thanks" is chat.
_match_prefixed_word = re.compile(
    r"\s*(?:!\w|(?P<prefix>[!$;>]{2}|[a-z]!|[b-df-hj-np-tv-xz]{2,3}[!;]|[?$%&+=./;~,>-])"
    r"(?P<name>[a-z][\w-]*)(?:\s+(?P<arguments>.*)|$))",
    re.S,
).match

# Prefixes that also start ordinary chat: ".net", "~two hours", "-ish", a quote or a stray comma.
_AMBIGUOUS_PREFIXES = frozenset(".~-+=,>")
_SINGLE_LETTER_PREFIXES = frozenset("$.")
_QUOTE_PREFIXES = frozenset(",>")
_MAX_UNKNOWN_COMMAND_ARGUMENTS = 3
# Model-written lists.
_COMMON_COMMANDS = frozenset(
    """avatar bal balance ban clear daily fm help kick leaderboard level loop lyrics mute np pause
    play poll profile purge q queue rank remind remindme resume roll say search shuffle skip stop
    tag translate unban volume warn weather""".split()  # noqa: SIM905
)
_PROSE_WORDS = frozenset(
    """and are can does file files has is isn't or was will would a half one two three four five six
    seven eight nine ten twenty thirty hundred""".split()  # noqa: SIM905
)


def is_bot_command(raw_text: str) -> bool:
    match = _match_prefixed_word(raw_text)
    if match is None:
        return False
    prefix, name = match["prefix"], match["name"]
    if prefix is None or name in _COMMON_COMMANDS:
        return True
    arguments = (match["arguments"] or "").split(maxsplit=_MAX_UNKNOWN_COMMAND_ARGUMENTS)
    is_short = len(arguments) <= _MAX_UNKNOWN_COMMAND_ARGUMENTS
    if len(name) == 1:  # Other prefixes make an emoticon such as ";p", or an option such as "-f".
        return is_short and prefix in _SINGLE_LETTER_PREFIXES
    if prefix in _QUOTE_PREFIXES:
        return not arguments
    if prefix in _AMBIGUOUS_PREFIXES:
        return is_short and _PROSE_WORDS.isdisjoint([name, *arguments[:1]])
    return True
