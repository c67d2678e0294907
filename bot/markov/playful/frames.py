"""Finds frames: sentences or clauses with a replaceable noun phrase or pronoun (the slot)."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.overlap import MIN_PROTECTED_WORDS
from bot.markov.playful.fillers import Phrases
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.persons import Persons
from bot.markov.playful.sample import (
    MISSING_WORD,
    FloatArray,
    Sample,
    SpellingFlag,
    compute_prefix_sums,
    find_next_boundaries,
    find_previous_boundaries,
)

_MIN_CONTEXT_WORDS = 2
_MAX_CONTEXT_WORDS = 12
_MAX_FRAMES = 14_000


class Kind(IntEnum):
    """What replaces the slot."""

    NOUN = 0  # "I rebooted [the router]" becomes "I rebooted my trousers".
    SPEAKER_OBJECT = 1  # "I rebooted myself"
    LISTENER_OBJECT = 2  # "I rebooted you"
    SPEAKER_SUBJECT = 3  # "[It's] not waterproof" becomes "I'm not waterproof".
    VERB = 4  # "I [tried it] twice" becomes "I rebooted myself twice".
    VERB_AND_NOUN = 5  # "I rebooted my trousers twice"
    SIMILE = 6  # The slot stays: "[It's] not waterproof, just like me".


NOUN_KINDS = (Kind.NOUN, Kind.VERB_AND_NOUN)
VERB_KINDS = (Kind.VERB, Kind.VERB_AND_NOUN)
# These take nothing from another message, so each frame makes only one line.
FIXED_KINDS = (Kind.SPEAKER_OBJECT, Kind.LISTENER_OBJECT, Kind.SPEAKER_SUBJECT)


class Frames(NamedTuple):
    """Sample indexes of the first and last token of each frame and of its slot."""

    starts: IntArray
    lasts: IntArray
    slot_starts: IntArray
    slot_heads: IntArray
    slot_lasts: IntArray  # The head, or a copula after it that is replaced too.

    @property
    def phrases(self) -> Phrases:
        return Phrases(self.slot_starts, self.slot_heads)

    def select_rows(self, rows: IntArray) -> Frames:
        return Frames._make(column[rows] for column in self)

    def get_words_before(self, sample: Sample, distance: int) -> IntArray:
        """Return the word at `distance` before each slot in its clause and frame, or 0."""
        indexes = self.slot_starts - distance
        return np.where(indexes >= self.starts, sample.left[indexes + 1], 0)

    def get_words_after(self, sample: Sample, distance: int) -> IntArray:
        indexes = self.slot_lasts + distance
        return np.where(indexes <= self.lasts, sample.right[indexes - 1], 0)


def _find_slots(lexicon: Lexicon, persons: Persons, phrases: Phrases) -> list[IntArray]:
    """Return the first token, head and last token of each slot."""
    sample = lexicon.sample
    is_contraction = np.isin(sample.words, persons.thing_copulas) & ~sample.ends_clause
    is_pronoun = (sample.words == lexicon.pronoun) | is_contraction
    is_pronoun &= ~sample.has_flag(SpellingFlag.INNER_CAPITAL)  # "IT"
    pronouns = np.flatnonzero(is_pronoun & sample.has_flag(SpellingFlag.PLAIN))
    starts, heads = np.append(phrases.starts, pronouns), np.append(phrases.heads, pronouns)
    # Before the copula there is a second slot, which includes it.
    has_copula = sample.right[heads] == persons.copula
    return [
        np.append(starts, starts[has_copula]),
        np.append(heads, heads[has_copula]),
        np.append(heads, heads[has_copula] + 1),
    ]


def find_frames(lexicon: Lexicon, persons: Persons, phrases: Phrases) -> Frames:
    """Each slot within its sentence, and within its clause or its connectives."""
    sample = lexicon.sample
    slots = _find_slots(lexicon, persons, phrases)
    is_connective = lexicon.is_connective[sample.words]
    opens_clause = np.roll(sample.ends_clause, 1)
    opens_statement = (lexicon.opening_rate > 0.25)[sample.words] & ~is_connective
    start_levels = [
        np.roll(sample.ends_sentence, 1),
        opens_clause | np.roll(is_connective, 1) & opens_statement,
    ]
    end_levels = [sample.ends_sentence, sample.ends_clause | np.roll(is_connective, -1)]
    starts = [find_previous_boundaries(level, slots[0]) for level in start_levels]
    lasts = [find_next_boundaries(level, slots[2]) for level in end_levels]
    has_clause_start, has_clause_end = starts[0] != starts[1], lasts[0] != lasts[1]
    variants = [
        Frames(starts[0], lasts[0], *slots),
        Frames(starts[0], lasts[1], *slots).select_rows(np.flatnonzero(has_clause_end)),
        Frames(starts[1], lasts[0], *slots).select_rows(np.flatnonzero(has_clause_start)),
        Frames(starts[1], lasts[1], *slots).select_rows(
            np.flatnonzero(has_clause_start & has_clause_end)
        ),
    ]
    frames = Frames._make(map(np.concatenate, zip(*variants, strict=True)))
    context = frames.slot_starts - frames.starts + frames.lasts - frames.slot_lasts
    removals = compute_prefix_sums(
        sample.has_flag(SpellingFlag.PRECEDES_REMOVED | SpellingFlag.COLON)
    )
    is_usable = (context >= _MIN_CONTEXT_WORDS) & (context <= _MAX_CONTEXT_WORDS)
    is_usable &= removals[frames.lasts + 1] == removals[frames.starts]
    usable = np.flatnonzero(is_usable)
    shortest = np.argsort(context[usable], kind="stable")[:_MAX_FRAMES]
    return frames.select_rows(usable[shortest])


def find_inserted_words(
    lexicon: Lexicon, persons: Persons, frames: Frames, verb_probabilities: FloatArray
) -> dict[Kind, IntArray]:
    """Return the function word that each kind puts into each frame, or MISSING_WORD if it cannot.

    For NOUN that is the slot's own first word.
    """
    sample = lexicon.sample
    first, head = sample.words[frames.slot_starts], sample.words[frames.slot_heads]
    left, right = frames.get_words_before(sample, 1), frames.get_words_after(sample, 1)
    has_copula = (frames.slot_lasts > frames.slot_heads) | np.isin(head, persons.thing_copulas)
    is_object = ~has_copula & (left > 0) & ~lexicon.is_connective[left] & (right != persons.copula)
    # The speaker is reflexive after a clause's first-person subject.
    is_marker = (persons.is_subject & ~persons.mark_words([lexicon.pronoun]))[sample.words]
    subjects = find_previous_boundaries(is_marker | sample.is_boundary, frames.slot_starts - 1)
    is_reflexive = persons.is_speaker_subject[sample.words[subjects]] & (subjects >= frames.starts)
    objects = np.where(is_reflexive, persons.reflexive, persons.speaker_object)
    next_listeners = find_next_boundaries(
        persons.is_listener[sample.words] | sample.is_boundary, frames.starts
    )
    has_listener = next_listeners <= frames.lasts
    # After the conjunction, a verb must agree with an earlier one.
    has_free_verb = (verb_probabilities[left] > 0.7) & (frames.slot_starts - frames.starts >= 2)
    has_free_verb &= ~np.isin(sample.left[frames.slot_starts - 1], [0, lexicon.conjunction])
    is_predicated = right > 0
    is_predicated &= has_copula | (persons.after_subject[right] > 0) & (right != persons.copula)
    words_by_kind = {
        Kind.NOUN: (~has_copula, first),
        Kind.SPEAKER_OBJECT: (is_object, objects),
        Kind.LISTENER_OBJECT: (is_object & ~has_listener, np.array(persons.listener)),
        Kind.SPEAKER_SUBJECT: (
            (right > 0) & (has_copula | persons.follows_speaker[right]),
            np.where(has_copula, persons.speaker_copula, persons.speaker),
        ),
        Kind.VERB: (is_object & has_free_verb, objects),
        Kind.VERB_AND_NOUN: (is_object & has_free_verb, np.array(lexicon.possessive)),
        Kind.SIMILE: (is_predicated & _is_extendable(sample, frames), np.array(persons.comparator)),
    }
    return {
        kind: np.where(is_usable, words, MISSING_WORD)
        for kind, (is_usable, words) in words_by_kind.items()
    }


def _is_extendable(sample: Sample, frames: Frames) -> BoolArray:
    """Whether each frame is a statement that a line may quote in full, unlike a long message."""
    is_whole = sample.is_boundary[frames.starts - 1] & (
        sample.word_sums[frames.lasts + 1]
        == sample.word_sums[find_next_boundaries(sample.is_boundary, frames.lasts)]
    )
    is_protected = is_whole & (frames.lasts + 1 - frames.starts >= MIN_PROTECTED_WORDS)
    is_extendable: BoolArray = ~is_protected & ~sample.has_flag(SpellingFlag.QUESTION, frames.lasts)
    return is_extendable
