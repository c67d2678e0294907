"""Patterns such as "{given} {male}sson": binds a request's affixes, and fills the placeholders."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bot.names.definition import PLACEHOLDER
from bot.names.normalization import capitalize_name

# A space inside a placeholder, as in "{male surname}", does not end a word.
_find_pattern_words = re.compile(r"(?:\{[^{}]*\}|\S)+").findall


class Slot(NamedTuple):
    """A placeholder, and the letters that its value must start and end with."""

    section: str
    prefix: str = ""
    suffix: str = ""


class BoundPattern(NamedTuple):
    literals: list[str]
    """The text before each slot, and then the text after the last."""
    slots: list[Slot]

    def fill_slots(self, values: Sequence[str]) -> str | None:
        """Return the name, or None if a value ends with the letter that directly follows it."""
        parts = [self.literals[0]]
        for index, (value, literal) in enumerate(zip(values, self.literals[1:], strict=True)):
            is_compound = index > 0 and not self.literals[index]
            parts += [value.lower() if is_compound else value, literal]
        if any(left[-1] == right[0] for left, right in pairwise(filter(None, parts))):
            return None
        name = "".join(parts)
        return name[0].title() + name[1:]


def bind_affixes(pattern: str, prefix: str, suffix: str) -> BoundPattern | None:
    """Return `pattern` restricted to names with `prefix` and `suffix`, or None if it has none.

    Whole words of an affix replace words of the pattern, so that " Smith" gives one family. If that
    would replace every placeholder, they are added around the pattern instead.
    """
    *leading_words, prefix = prefix.split(" ")
    suffix, *trailing_words = suffix.split(" ")
    words = _find_pattern_words(pattern)
    remainder = " ".join(words[len(leading_words) : max(len(words) - len(trailing_words), 0)])
    parts = PLACEHOLDER.split(remainder if "{" in remainder else pattern)
    literals, slots = parts[::2], list(map(Slot, parts[1::2]))
    first, last = literals[0].lower(), literals[-1].lower()
    if first[: len(prefix)] != prefix[: len(first)]:
        return None
    if not (last.endswith(suffix) or suffix.endswith(last)):
        return None
    slots[0] = slots[0]._replace(prefix=prefix[len(first) :])
    slots[-1] = slots[-1]._replace(suffix=suffix[: max(len(suffix) - len(last), 0)])
    literals[0] = " ".join([*map(capitalize_name, leading_words), literals[0]])
    literals[-1] = " ".join([literals[-1], *map(capitalize_name, trailing_words)])
    return BoundPattern(literals, slots)
