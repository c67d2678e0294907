"""The request and result types of the sentence generators."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from bot.errors import BadInputError

MAX_ORDER = 8
MAX_COUNT = 10_000
MAX_SEED_LENGTH = 100


class Mode(StrEnum):
    PLAYFUL = "playful"  # Replaces a noun phrase of a sentence with one from another message.
    COHERENT = "coherent"  # Joins two sentences, and ranks the joins with fitted weights.
    CLASSIC = "classic"  # A random walk over words.
    LETTERS = "letters"  # A random walk over characters.


DEFAULT_MODE = Mode.PLAYFUL
# These rank candidates with fitted weights, so they have no order and no probabilities.
SCORED_MODES = (Mode.PLAYFUL, Mode.COHERENT)


class SeedPosition(StrEnum):
    ANYWHERE = "anywhere"
    START = "start"
    END = "end"


class Length(StrEnum):
    SHORT = "short"
    MEDIUM = "medium"
    LONG = "long"


_WORD_RANGES = {Length.SHORT: (0, 7), Length.MEDIUM: (8, 20), Length.LONG: (21, 60)}
LENGTH_HELP = "short is up to 7 words, medium 8 to 20, long 21 to 60"


@dataclass(frozen=True)
class SentenceRequest:
    seed: str = ""  # Text that every sentence must contain.
    mode: Mode | None = None
    order: int | None = None
    length: Length | None = None
    count: int = 1
    user_id: int | None = None  # Use only this author's messages.
    random_seed: int | None = None
    position: SeedPosition = SeedPosition.ANYWHERE  # Of `seed` in each sentence.

    def __post_init__(self) -> None:
        if self.order is not None and not 1 <= self.order <= MAX_ORDER:
            raise BadInputError(f"The order must be from 1 to {MAX_ORDER}, got {self.order}.")
        if not 1 <= self.count <= MAX_COUNT:
            raise BadInputError(f"The count must be from 1 to {MAX_COUNT:,}, got {self.count}.")
        if len(self.seed) > MAX_SEED_LENGTH:
            raise BadInputError(
                f"A seed can have {MAX_SEED_LENGTH} characters at most, got {len(self.seed)}."
                " Shorten it."
            )

    @property
    def effective_mode(self) -> Mode:
        """`mode` or its default: classic if `order` is set, since SCORED_MODES have no order."""
        return self.mode or (DEFAULT_MODE if self.order is None else Mode.CLASSIC)

    @property
    def word_range(self) -> tuple[float, float]:
        """The minimum and maximum word count, inclusive."""
        return _WORD_RANGES[self.length] if self.length else (0, math.inf)


class Sentence(NamedTuple):
    """A generated text that has passed validation."""

    text: str
    source_ids: tuple[int, ...]  # The ids of its source messages, in order of use.
    # The number of leading characters that are the requester's own words, not the channel's.
    supplied_length: int = 0
