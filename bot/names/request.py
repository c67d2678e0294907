"""The options of a name generation request, and their validation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from random import randrange

from bot.errors import BadInputError, NoResultError
from bot.names.normalization import MAX_NAME_LENGTH, WORD_SEPARATORS, is_name, normalize_name

MAX_COUNT = 10_000
MIN_NAME_LENGTH = 2

_RANDOM_SEED_COUNT = 1_000_000


class Kind(StrEnum):
    GIVEN = auto()
    FULL = auto()
    SURNAME = auto()
    PLACE = auto()


class Gender(StrEnum):
    ANY = auto()
    FEMALE = auto()
    MALE = auto()


def choose_random_seed() -> int:
    """Return a seed that is short enough to type."""
    return randrange(_RANDOM_SEED_COUNT)


@dataclass(frozen=True)
class NameRequest:
    """Validated on construction: options that no theme could satisfy raise an error."""

    seed: str = ""
    ends_with: str = ""
    count: int = 5
    min_length: int | None = None
    max_length: int | None = None
    random_seed: int | None = None
    kind: Kind | None = None
    """None selects given names, or else the first kind that the theme has."""
    gender: Gender = Gender.ANY
    format_option: Callable[[str], str] = field(default=str, repr=False, compare=False)
    """Converts a field name to the option name shown in errors, such as `--min-length`."""

    def __post_init__(self) -> None:
        self._validate_options()
        self._validate_max_length()

    @property
    def prefix(self) -> str:
        """The normalized `seed`. A trailing space makes it a whole word, as in "New Ashford"."""
        letters = normalize_name(self.seed)
        is_whole_word = self.seed[-1:].isspace() and letters[-1:] not in WORD_SEPARATORS
        return letters + " " * is_whole_word

    @property
    def suffix(self) -> str:
        """The normalized `ends_with`. A leading space makes it a whole word.

        A leading hyphen, as in "-iel", is only the notation for a suffix, so it is removed.
        """
        letters = normalize_name(self.ends_with)
        is_whole_word = self.ends_with[:1].isspace() and letters[:1] not in WORD_SEPARATORS
        return " " + letters if is_whole_word else letters.removeprefix("-")

    @property
    def whole_word_affixes(self) -> tuple[str, str]:
        """`prefix` and `suffix`, each replaced by "" unless it is a whole word."""
        prefix, suffix = self.prefix, self.suffix
        return prefix if prefix.endswith(" ") else "", suffix if suffix.startswith(" ") else ""

    def join_affixes(self) -> list[str]:
        """Return the names that consist of `prefix` and `suffix` only, by increasing overlap."""
        prefix, suffix = self.prefix, self.suffix
        overlaps = range(min(len(prefix), len(suffix)) + 1)
        return [prefix + suffix[size:] for size in overlaps if prefix.endswith(suffix[:size])]

    def _validate_options(self) -> None:
        if not 1 <= self.count <= MAX_COUNT:
            raise BadInputError(
                f"{self.format_option('count')} must be from 1 to {MAX_COUNT:,}, got {self.count}."
            )
        for option, length in (("min_length", self.min_length), ("max_length", self.max_length)):
            if length is not None and not MIN_NAME_LENGTH <= length <= MAX_NAME_LENGTH:
                raise BadInputError(
                    f"{self.format_option(option)} must be from {MIN_NAME_LENGTH} to "
                    f"{MAX_NAME_LENGTH}, got {length}."
                )
        # "a" is a placeholder for the rest of the name, so that "O'" is a valid prefix.
        for option, name in (("seed", self.prefix + "a"), ("ends_with", "a" + self.suffix)):
            if not is_name(name):
                raise BadInputError(
                    f"{self.format_option(option)} can hold only letters, joined by single spaces,"
                    " hyphens or apostrophes. Leave the other characters out."
                )
            if (affix_length := len(name) - 1) > MAX_NAME_LENGTH:
                raise BadInputError(
                    f"Names have at most {MAX_NAME_LENGTH} letters, got {affix_length}. "
                    f"Shorten {self.format_option(option)}."
                )

    def _validate_max_length(self) -> None:
        """Raise NoResultError if `min_length` or the affixes exceed `max_length`."""
        if self.max_length is None:
            return
        min_option, max_option = self.format_option("min_length"), self.format_option("max_length")
        if (self.min_length or 0) > self.max_length:
            raise NoResultError(
                f"{min_option} ({self.min_length}) is above {max_option} ({self.max_length}). "
                f"Lower {min_option} or raise {max_option}."
            )
        required_length = len(self.join_affixes()[-1])
        if required_length > self.max_length:
            affixes = {"seed": self.prefix, "ends_with": self.suffix}
            affix_options = " or ".join(
                self.format_option(option) for option, affix in affixes.items() if affix
            )
            raise NoResultError(
                f"The letters given need a length of {required_length}, but {max_option} is "
                f"{self.max_length}. Raise {max_option} or shorten {affix_options}."
            )
