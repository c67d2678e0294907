"""The features by which frames are scored. They mean the same in any language."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import IntArray
from bot.markov.playful.fillers import compute_binding_features
from bot.markov.playful.frames import Frames
from bot.markov.playful.lexicon import COMMON_WORDS, Lexicon
from bot.markov.playful.persons import Persons
from bot.markov.playful.sample import FloatArray, Sample, SpellingFlag, compute_prefix_sums
from bot.markov.playful.scoring import Features
from bot.markov.vocabulary import BOUNDARY_ID


def iter_frame_features(
    lexicon: Lexicon, persons: Persons, frames: Frames, nouns: FloatArray, verbs: FloatArray
) -> Iterator[Features]:
    """Yield the features in groups, which together would take much memory.

    `nouns` is each word's probability of being a noun. `verbs` has two rows: its probability of
    being a transitive verb, and a funny one.
    """
    yield _compute_boundary_features(lexicon, frames)
    yield _compute_slot_features(lexicon, frames, nouns)
    yield _compute_left_features(lexicon, persons, frames, verbs)
    yield _compute_right_features(lexicon, persons, frames)
    yield _compute_content_features(lexicon, persons, frames, verbs[1])


def _compute_rates(sample: Sample, counts: FloatArray) -> FloatArray:
    """By word: the square root of `counts` as a share of its occurrences."""
    rates: FloatArray = np.sqrt(counts / (sample.counts + 2))
    return rates


def _look_up_words(words: IntArray, prefix: str, values_by_word: Features) -> Features:
    """Return each of `values_by_word` at `words`, and 0 where there is no word."""
    has_word = words != BOUNDARY_ID
    return {f"{prefix}_{name}": has_word * values[words] for name, values in values_by_word.items()}


def _compute_boundary_features(lexicon: Lexicon, frames: Frames) -> Features:
    sample = lexicon.sample
    first, last = sample.words[frames.starts], sample.words[frames.lasts]
    ends_after_slot = frames.lasts > frames.slot_lasts
    return {
        "cut_start": ~sample.ends_sentence[frames.starts - 1],
        "cut_start_at_connective": ~sample.ends_clause[frames.starts - 1],
        "cut_end_at_connective": ~sample.ends_clause[frames.lasts],
        "first_is_connective": lexicon.is_connective[first],
        "first_is_first_person": first == lexicon.first_person,
        "first_question_rate": lexicon.question_rate[first],
        "first_subordinate_rate": lexicon.subordinate_rate[first],
        "last_seldom_closes": ends_after_slot & (lexicon.closing_rate[last] < 0.08),
        "last_head_rate": ends_after_slot * lexicon.head_rate[last],
        "is_question": sample.has_flag(SpellingFlag.QUESTION, frames.lasts),
        "slot_is_first": frames.starts == frames.slot_starts,
        "words_after": frames.lasts - frames.slot_lasts,
        "one_word_after": frames.lasts == frames.slot_lasts + 1,
    }


def _compute_slot_features(lexicon: Lexicon, frames: Frames, nouns: FloatArray) -> Features:
    sample = lexicon.sample
    heads, right = sample.words[frames.slot_heads], frames.get_words_after(sample, 1)
    is_pronoun = frames.slot_starts == frames.slot_heads
    noun_features = compute_binding_features(lexicon, frames.phrases) | {
        "head_jargon": lexicon.jargon[heads],
        "head_is_noun": nouns[heads],
    }
    after_pronoun = lexicon.predicate_rate * sample.counts
    right_ratios = np.log((lexicon.after_head_rate * sample.counts + 0.5) / (after_pronoun + 0.5))
    return {name: values * ~is_pronoun for name, values in noun_features.items()} | {
        "is_pronoun": is_pronoun,
        "pronoun_is_last": is_pronoun & (right == BOUNDARY_ID),
        "pronoun_right_ratio": (is_pronoun & (right != BOUNDARY_ID)) * right_ratios[right],
        "slot_is_contraction": sample.has_flag(SpellingFlag.APOSTROPHE, frames.slot_heads),
        "slot_has_copula": frames.slot_lasts > frames.slot_heads,
    }


def _compute_left_features(
    lexicon: Lexicon, persons: Persons, frames: Frames, verbs: FloatArray
) -> Features:
    sample, suffixes = lexicon.sample, lexicon.morphology.short_suffixes
    before = {
        f"before_{name}": _compute_rates(sample, sample.count_left_neighbours(word))
        for name, word in [
            ("speaker", persons.speaker),
            ("object", persons.speaker_object),
            ("listener", persons.listener),
            ("pronoun", lexicon.pronoun),
        ]
    }
    suffix_totals = np.bincount(suffixes, persons.after_speaker / sample.counts)
    suffix_rates = np.sqrt(suffix_totals / (np.bincount(suffixes) + 10))
    nearest = {
        **before,
        "is_transitive": verbs[0],
        "verb_humor": verbs[1],
        "is_copula": persons.mark_words([persons.copula]),
        "head_rate": lexicon.head_rate,
        "opening_rate": lexicon.opening_rate,
        "question_rate": lexicon.question_rate,
        "after_head_rate": lexicon.after_head_rate,
        "after_subject": _compute_rates(sample, persons.after_subject),
        "suffix_after_speaker": suffix_rates[suffixes] * ~lexicon.is_function_word,
        "before_determiner_rate": lexicon.before_determiner_rate,
    }
    second = {
        "before_verb_rate": lexicon.before_verb_rate,
        "head_rate": lexicon.head_rate,
        "before_pronoun": before["before_pronoun"],
    }
    return {
        **_look_up_words(frames.get_words_before(sample, 1), "left", nearest),
        **_look_up_words(frames.get_words_before(sample, 2), "second_left", second),
    }


def _compute_right_features(lexicon: Lexicon, persons: Persons, frames: Frames) -> Features:
    sample = lexicon.sample
    second = {
        "is_inflected": lexicon.morphology.is_inflected,
        "is_determiner": lexicon.is_determiner,
        "after_subject": _compute_rates(sample, persons.after_subject),
    }
    nearest = {
        **second,
        **{
            f"after_{name}": _compute_rates(sample, sample.count_right_neighbours(word))
            for name, word in [
                ("speaker", persons.speaker),
                ("copula", persons.copula),
                ("speaker_copula", persons.speaker_copula),
                ("object", persons.speaker_object),
            ]
        },
        "before_speaker": _compute_rates(sample, sample.count_left_neighbours(persons.speaker)),
        "verb_score": lexicon.left_verb_score,
        "is_uncommon": np.arange(len(sample.keys)) > 2 * COMMON_WORDS,
        "opening_rate": lexicon.opening_rate,
        "closing_rate": lexicon.closing_rate,
        "after_head_rate": lexicon.after_head_rate,
        "complement_rate": lexicon.complement_rate,
    }
    return {
        **_look_up_words(frames.get_words_after(sample, 1), "right", nearest),
        **_look_up_words(frames.get_words_after(sample, 2), "second_right", second),
    }


def _compute_content_features(
    lexicon: Lexicon, persons: Persons, frames: Frames, verb_humor: FloatArray
) -> Features:
    sample = lexicon.sample
    length = frames.slot_starts - frames.starts + frames.lasts - frames.slot_lasts
    # The indexes of each frame's tokens outside its slot, one frame after another.
    firsts = compute_prefix_sums(length)[:-1]
    indexes = np.repeat(frames.starts - firsts, length) + np.arange(length.sum())
    slot_lengths = frames.slot_lasts + 1 - frames.slot_starts
    indexes += np.repeat(slot_lengths, length) * (indexes >= np.repeat(frames.slot_starts, length))
    words = sample.words[indexes]

    def sum_tokens(values: NDArray[Any]) -> FloatArray:
        return np.add.reduceat(values, firsts, dtype=np.float32)

    def sum_words(values: NDArray[Any]) -> FloatArray:
        return sum_tokens(values.astype(np.float32).take(words))

    ranks = np.arange(len(sample.keys))
    is_content = ranks > COMMON_WORDS
    content_words = sum_words(is_content)
    is_topical = is_content & (sample.counts > 2) & (lexicon.message_jargon > 1)
    return {
        "excess_length": np.maximum(length - 7, 0),
        "content_words": np.minimum(content_words, 3),
        "content_share": content_words / length,
        "once_seen_words": sum_words(sample.counts == 1),
        "non_plain_tokens": sum_tokens(~sample.has_flag(SpellingFlag.PLAIN, indexes)),
        "names": sum_words((lexicon.capital_rate > 0.5) & (ranks > 30)),
        "inner_clause_ends": sum_tokens(sample.ends_clause[indexes])
        - sample.ends_clause[frames.lasts] * (frames.lasts > frames.slot_lasts),
        "has_apostrophe": sum_words(lexicon.morphology.has_apostrophe) > 0,
        "speaker_words": np.minimum(sum_words(persons.is_speaker), 2),
        "verb_humor": np.minimum(sum_words(verb_humor), 1),
        "jargon": np.minimum(sum_words(lexicon.jargon), 2),
        "context_jargon": sum_words(lexicon.message_jargon) / length,
        "topical_words": np.minimum(sum_words(is_topical), 2),
        "long_words": np.minimum(sum_words(lexicon.morphology.length >= 7), 2),
        "recurrence_rate": np.minimum(sum_words(is_content * lexicon.recurrence_rate), 1),
        "rarity": sum_words(-lexicon.log_frequency) / length,
        "unique_bigrams": sum_tokens(sample.bigram_counts[indexes] == 1) / length,
    }
