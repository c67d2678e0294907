"""Converts an export's `@Display Name` back to a mention, so that cleaning removes all of it."""

import re
from collections.abc import Iterable

PLACEHOLDER_MENTION = "<@0>"
_MAX_NAME_LENGTH = 100  # Discord's limit for a role name. The limit for a member name is 32.
# URLs and email addresses are matched whole, so that an @ inside one is skipped.
_AT_SIGN = re.compile(r"https?://\S+|(?<=\w)@[\w-]+\.[a-z]{2,}|@", re.ASCII)
_WORD_CONTINUATION = re.compile(r"\w|\.[a-z\d]", re.ASCII)
# A voice channel's name can contain spaces, so only its suffix shows where it ends.
_FLATTENED_CHANNEL = re.compile(r"#deleted-channel\b|#[^#\n]{1,100}? \[voice\]")


def replace_channel_placeholders(text: str) -> str:
    """Replace the exporter's own words for a channel mention, whose id the export omits."""
    return _FLATTENED_CHANNEL.sub(PLACEHOLDER_MENTION, text) if "#" in text else text


class MentionResolver:
    """A set of user or role names that can follow an @."""

    def __init__(self, names: Iterable[object] = ()) -> None:
        self._names: set[str] = set()
        self._name_lengths: set[int] = set()
        for name in ("Deleted User", *names):
            self.add_name(name)

    def add_name(self, name: object) -> None:
        """Add `name`, unless it is not a string of a valid length."""
        if isinstance(name, str) and 0 < len(name) <= _MAX_NAME_LENGTH:
            self._names.add(name)
            self._name_lengths.add(len(name))

    def replace_mentions(self, text: str, *other_resolvers: MentionResolver) -> str:
        """Replace each @ in `text` and the longest name after it, from any of the resolvers."""
        resolvers = (self, *other_resolvers)
        pieces = []
        offset = 0
        for match in _AT_SIGN.finditer(text):
            if match[0] != "@" or match.start() < offset:
                continue
            if length := max(resolver._measure_name(text, match.end()) for resolver in resolvers):
                pieces += [text[offset : match.start()], PLACEHOLDER_MENTION]
                offset = match.end() + length
        return "".join(pieces) + text[offset:]

    def _measure_name(self, text: str, start: int) -> int:
        """Return the length of the longest name at index `start` of `text`, or 0 if none."""
        matching_lengths = (
            length
            for length in self._name_lengths
            if start + length <= len(text)
            and text[start : start + length] in self._names
            and not _WORD_CONTINUATION.match(text, start + length)
        )
        return max(matching_lengths, default=0)
