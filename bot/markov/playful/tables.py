"""Selects the best candidates of an analysis, as compact record arrays sorted by score."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.coherent.linear_model import select_best_rows
from bot.markov.overlap import MAX_OVERLAP_RATIO
from bot.markov.playful.analysis import Analysis
from bot.markov.playful.frames import NOUN_KINDS, VERB_KINDS, Frames, Kind
from bot.markov.playful.sample import MISSING_WORD, FloatArray, SpellingFlag
from bot.markov.playful.scoring import Estimates

# A structured array. Its columns "start" and "last" are inclusive sample indexes, unless noted.
type Table = NDArray[np.void]
type _Columns = dict[str, NDArray[Any]]

_MAX_FRAMES_PER_KIND = 1000
_MAX_NOUN_FRAMES = 3000
_MAX_FILLERS = 3000
_MAX_VERBS = 1500
_MAX_LEAD_INS = 200
_MIN_COHERENCE = np.log(0.5)
# A seed or a reply has few candidates, so that even the best may be poor. Those must have this.
_MIN_RELIABLE_COHERENCE = np.log(0.7)
_MIN_LEAD_IN_COHERENCE = np.log(0.85)
_MISSING_WORD_PENALTY = 0.1
_MAX_QUESTION_RATE = 0.25
# A frame's score is adjusted by the mean score of this many of the best words that it can take,
# less the usual mean among the lines to which its weights were fitted.
_BEST_FILLER_COUNT, _USUAL_FILLER_SCORE = 10, -0.7
_BEST_VERB_COUNT, _USUAL_VERB_SCORE = 3, -1.8
_FILLER_WEIGHT, _VERB_WEIGHT = 0.6, 0.3
# The typical length of what a kind inserts, if it is not one word.
_INSERTED_WORD_COUNTS = {
    Kind.NOUN: 2,
    Kind.VERB: 2,
    Kind.VERB_AND_NOUN: 3,
    Kind.SIMILE: 3,
}


class Number(IntEnum):
    ANY = 0
    SINGULAR = 1
    PLURAL = 2


def _build_table(columns: _Columns, size: int) -> Table:
    """Return the `size` rows of `columns` with the highest "score", in the narrowest types."""
    rows = select_best_rows(columns["score"], size)
    table = np.empty(len(rows), [(name, _choose_dtype(values)) for name, values in columns.items()])
    for name, values in columns.items():
        table[name] = values[rows]
    return table


def _choose_dtype(values: NDArray[Any]) -> type[np.generic]:
    if values.dtype.itemsize <= 2:
        return values.dtype.type
    return np.float32 if values.dtype.kind == "f" else np.int32


def _select_rows(columns: _Columns, rows: NDArray[Any]) -> _Columns:
    return {name: values[rows] for name, values in columns.items()}


def _compute_numbers(analysis: Analysis, indexes: IntArray) -> IntArray:
    is_plural = analysis.lexicon.morphology.is_inflected[analysis.sample.words[indexes]]
    return np.where(is_plural, Number.PLURAL, Number.SINGULAR).astype(np.int8)


def build_filler_table(analysis: Analysis) -> Table:
    sample, lexicon, fillers = analysis.sample, analysis.lexicon, analysis.fillers
    heads, estimates = sample.words[fillers.heads], analysis.filler_estimates
    is_attested = sample.count_bigrams(
        lexicon.determiners[:, None], sample.words[fillers.starts + 1]
    )
    columns = {
        "start": fillers.starts + 1,
        "last": fillers.heads,
        "hash": sample.hashes[heads],
        "message": sample.messages[fillers.heads],
        "number": _compute_numbers(analysis, fillers.heads),
        # Bit n is set if the filler was seen after `lexicon.determiners[n]`.
        "determiner_bits": (1 << np.arange(len(lexicon.determiners))) @ (is_attested > 0),
        "is_possessed": sample.words[fillers.starts] == lexicon.possessive,
        "takes_possessive": lexicon.possessive_count[heads] > 0,
        "is_reliable": estimates.coherence > _MIN_RELIABLE_COHERENCE,
        "score": estimates.scores,
    }
    return _build_table(_select_rows(columns, estimates.coherence > _MIN_COHERENCE), _MAX_FILLERS)


def build_verb_table(analysis: Analysis) -> Table:
    """A verb can replace another of the same "group"."""
    sample, verbs = analysis.sample, analysis.verbs
    words = sample.words[verbs.occurrences]
    columns = {
        "start": verbs.occurrences,
        "hash": sample.hashes[words],
        "group": verbs.compute_groups(verbs.occurrences),
        "score": analysis.verb_estimates.scores[verbs.words.searchsorted(words)],
    }
    return _build_table(columns, _MAX_VERBS)


def build_lead_in_table(analysis: Analysis) -> Table:
    sample, spans = analysis.sample, analysis.lead_ins.spans
    lasts = spans.starts + spans.lengths - 1
    columns = {
        "start": spans.starts,
        "last": lasts,
        "hash": sample.hashes[sample.words[lasts]],
        "has_comma": sample.ends_clause[lasts],
        "score": analysis.lead_in_estimates.scores,
    }
    is_reliable = analysis.lead_in_estimates.coherence > _MIN_LEAD_IN_COHERENCE
    return _build_table(_select_rows(columns, is_reliable), _MAX_LEAD_INS)


def build_frame_table(analysis: Analysis, fillers: Table, verbs: Table, lead_ins: Table) -> Table:
    """One row for each slot and each kind that suits it, with the best cut of its sentence."""
    tables = []
    lengths = lead_ins["last"] + 1 - lead_ins["start"]
    max_lengths = lengths.max(initial=0), lengths[lead_ins["has_comma"]].max(initial=0)
    for kind in Kind:
        size = _MAX_NOUN_FRAMES if kind is Kind.NOUN else _MAX_FRAMES_PER_KIND
        estimates = analysis.frame_estimates[kind]
        is_usable = (analysis.inserted_words[kind] != MISSING_WORD) & (
            estimates.coherence > _MIN_COHERENCE
        )
        rows = np.flatnonzero(is_usable)
        rows = rows[select_best_rows(estimates.scores[rows], 2 * size)]
        columns = compute_frame_columns(analysis, kind, rows)
        max_words = np.where(columns["opens_with_subject"], *max_lengths) * columns["takes_lead_in"]
        if kind in NOUN_KINDS:
            columns["score"] += _FILLER_WEIGHT * _compute_noun_bonuses(columns, fillers)
        if kind in VERB_KINDS:
            columns["score"] += _VERB_WEIGHT * _compute_verb_bonuses(columns, verbs)
        is_usable = (columns["missing_words"] <= max_words) & np.isfinite(columns["score"])
        table = _build_table(_select_rows(columns, is_usable), 2 * size)
        slots = table["start"] + table["slot_start"]
        tables.append(table[np.sort(np.unique(slots, return_index=True)[1])[:size]])
    table = np.concatenate(tables)
    return table[select_best_rows(table["score"], len(table))]


def check_agreement(fillers: Table, number: int, determiner_bit: int) -> BoolArray:
    """Return whether each of `fillers` suits a frame with `number` and `determiner_bit`."""
    is_valid: BoolArray = fillers["determiner_bits"] & determiner_bit == determiner_bit
    return is_valid if number == Number.ANY else is_valid & (fillers["number"] == number)


def _compute_noun_bonuses(columns: _Columns, fillers: Table) -> FloatArray:
    """Return how much better than usual the best fillers are that each frame can take."""
    bonuses = np.full(len(columns["score"]), -np.inf)
    codes = columns["determiner_bit"].astype(np.intp) * len(Number) + columns["number"]
    for code in set(codes.tolist()):
        determiner_bit, number = divmod(code, len(Number))
        scores = fillers["score"][check_agreement(fillers, number, determiner_bit)]
        if len(scores):
            bonuses[codes == code] = scores[:_BEST_FILLER_COUNT].mean() - _USUAL_FILLER_SCORE
    return bonuses


def _compute_verb_bonuses(columns: _Columns, verbs: Table) -> FloatArray:
    """The same for verbs. A frame needs a choice, since the best verb may be its own."""
    order = np.argsort(verbs["group"], kind="stable")
    groups = np.append(verbs["group"][order], [np.iinfo(np.int32).max] * _BEST_VERB_COUNT)
    rows = groups.searchsorted(columns["verb_group"])[:, None] + np.arange(_BEST_VERB_COUNT)
    scores = np.append(verbs["score"][order], [-np.inf] * _BEST_VERB_COUNT)[rows]
    bonuses: FloatArray = np.where(groups[rows] == columns["verb_group"][:, None], scores, -np.inf)
    return bonuses.mean(1) - _USUAL_VERB_SCORE


def compute_frame_columns(analysis: Analysis, kind: Kind, rows: IntArray) -> _Columns:
    """`rows` are those of `analysis.frames` that suit `kind`."""
    sample, lexicon, persons = analysis.sample, analysis.lexicon, analysis.persons
    frames, words = analysis.frames.select_rows(rows), analysis.inserted_words[kind][rows]
    estimates = Estimates._make(each[rows] for each in analysis.frame_estimates[kind])
    first = sample.words[frames.starts]
    is_slot_first = frames.starts == frames.slot_starts
    is_question = sample.has_flag(SpellingFlag.QUESTION, frames.lasts) | (
        lexicon.question_rate[first] >= _MAX_QUESTION_RATE
    )
    missing_words = _count_missing_words(analysis, kind, frames)
    is_general = np.isin(words, [*lexicon.general_determiners, lexicon.pronoun]) | (
        kind is not Kind.NOUN
    )
    takes_any_number = sample.ends_clause[frames.slot_heads] & is_general | (kind is not Kind.NOUN)
    slot_starts = frames.slot_starts - (kind in VERB_KINDS)
    return {
        "kind": np.full(len(rows), kind, np.int8),
        "start": frames.starts,
        # These three are offsets from "start".
        "last": (frames.lasts - frames.starts).astype(np.int8),
        "slot_start": (slot_starts - frames.starts).astype(np.int8),
        "slot_last": (frames.slot_lasts - frames.starts).astype(np.int8),
        "word": words,
        # That of the slot's determiner, or 0 if any noun can follow it.
        "determiner_bit": ((1 << lexicon.determiners.searchsorted(words)) * ~is_general).astype(
            np.int16
        ),
        "verb_group": analysis.verbs.compute_groups(slot_starts),
        "number": _compute_numbers(analysis, frames.slot_heads) * ~takes_any_number,
        "message": sample.messages[frames.starts],
        # Of the message, which all of its frames share, and of the word that is replaced.
        "hash": sample.message_hashes[sample.messages[frames.starts]],
        "word_hash": sample.hashes[
            sample.words[slot_starts if kind in VERB_KINDS else frames.slot_heads]
        ],
        "missing_words": missing_words.astype(np.int8),
        "takes_lead_in": is_slot_first | ~lexicon.is_connective[first],
        "opens_with_subject": ~is_question & (is_slot_first | persons.is_subject[first]),
        "is_statement": ~is_question & sample.ends_sentence[frames.lasts],
        "is_reliable": estimates.coherence > _MIN_RELIABLE_COHERENCE,
        "keeps_capital": np.where(
            is_slot_first & (kind is not Kind.SIMILE),
            kind is Kind.SPEAKER_SUBJECT,
            (lexicon.capital_rate[first] > 0.3) | persons.is_speaker_subject[first],
        ),
        "score": estimates.scores - _MISSING_WORD_PENALTY * missing_words,
    }


def _count_missing_words(analysis: Analysis, kind: Kind, frames: Frames) -> IntArray:
    """Estimate how many words each line must gain to satisfy MAX_OVERLAP_RATIO."""
    sums = analysis.sample.word_sums
    before = sums[frames.slot_starts] - sums[frames.starts] - (kind in VERB_KINDS)
    after = sums[frames.lasts + 1] - sums[frames.slot_lasts + 1]
    if kind is Kind.SIMILE:
        before, after = sums[frames.lasts + 1] - sums[frames.starts], 0 * after
    total = before + after + _INSERTED_WORD_COUNTS.get(kind, 1)
    keeps_determiner = (frames.slot_starts < frames.slot_heads) & (kind is Kind.NOUN)
    required = np.ceil(np.maximum(before + keeps_determiner, after) / MAX_OVERLAP_RATIO - 1e-9)
    missing_words: IntArray = np.maximum(required.astype(np.intp) - total, 0)
    return missing_words
