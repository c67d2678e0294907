"""Transitive verbs that can replace the verb before a slot, and their features."""

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.fillers import compute_word_features
from bot.markov.playful.lexicon import COMMON_WORDS, Lexicon
from bot.markov.playful.sample import FloatArray, SpellingFlag
from bot.markov.playful.scoring import Features

_MIN_SUFFIX_SHARE = 0.07


class Verbs:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        sample, indexes = lexicon.sample, _find_occurrences(lexicon)
        self.words, firsts = np.unique(sample.words[indexes], return_index=True)
        self.first_indexes = indexes[firsts]
        # A verb's form is its last two letters if those are common ("ed"), else its inflection.
        suffixes = lexicon.morphology.short_suffixes
        suffix_counts = np.bincount(suffixes[self.words], minlength=suffixes.max() + 1)
        self._is_marked = suffix_counts[suffixes] >= _MIN_SUFFIX_SHARE * len(self.words)
        self._forms = np.where(self._is_marked, suffixes + 2, lexicon.morphology.is_inflected)
        # After some words ("to", "can") nearly every verb has the base form.
        left, has_form = sample.left[indexes], self._forms[sample.words[indexes]] > 0
        counts = np.bincount(left, minlength=len(sample.keys))
        self._takes_base_form = np.bincount(left, has_form, len(counts)) + 0.5 < 0.15 * counts
        # One occurrence of each verb in each group.
        codes = self.compute_groups(indexes) * len(sample.keys) + sample.words[indexes]
        self.occurrences = indexes[np.unique(codes, return_index=True)[1]]

    def compute_groups(self, indexes: IntArray) -> IntArray:
        """Return equal values for tokens that can replace each other as verbs.

        They have the same form. If neither its ending nor the word before it shows the form, as
        with "got" and "get", they also have the same left neighbour.
        """
        sample = self._lexicon.sample
        words, left = sample.words[indexes], sample.left[indexes]
        is_clear = self._is_marked[words] | self._takes_base_form[left]
        groups: IntArray = (left * ~is_clear) << 16 ^ self._forms[words]
        return groups

    def compute_features(self) -> Features:
        return _compute_features(self._lexicon, self.words)


def _find_occurrences(lexicon: Lexicon) -> IntArray:
    """Sample indexes of uncommon words between a function word and a definite object."""
    sample = lexicon.sample
    takes_object = np.isin(sample.right, [lexicon.pronoun, lexicon.article, lexicon.possessive])
    return np.flatnonzero(
        takes_object
        & (sample.words > COMMON_WORDS // 2)
        & (sample.left > 0)
        & lexicon.is_function_word[sample.left]
        & ~lexicon.follows_determiner
        & sample.has_flag(SpellingFlag.PLAIN)
        & ~sample.has_flag(SpellingFlag.CAPITALIZED | SpellingFlag.APOSTROPHE)
    )


def _compute_features(lexicon: Lexicon, words: IntArray) -> Features:
    sample = lexicon.sample
    # Each word that has an object, which is a pronoun or a two-word phrase, and the word after it.
    is_before_determiner = lexicon.is_determiner[sample.right]
    indexes = np.flatnonzero(is_before_determiner | (sample.right == lexicon.pronoun))
    following = sample.right[indexes + 1 + is_before_determiner[indexes]]

    def sum_by_verb(values: BoolArray | FloatArray | None) -> FloatArray:
        return np.bincount(sample.words[indexes], values, len(sample.keys))[words].astype(float)

    object_counts = sum_by_verb(None)
    by_object = {
        "object_closes_clause": following == 0,
        "object_is_subject": lexicon.predicate_rate[following] * (following > 0),
        "object_precedes_particle": lexicon.closing_rate[following] * (following > 0),
    }
    return {
        **compute_word_features(lexicon, words),
        **{name: sum_by_verb(values) / (object_counts + 1) for name, values in by_object.items()},
        **{
            f"family_{name}": lexicon.morphology.average_by_family(values)[words]
            for name, values in [
                ("first_person_rate", lexicon.first_person_rate),
                ("pronoun_rate", sample.count_left_neighbours(lexicon.pronoun) / sample.counts),
                ("statement_rate", lexicon.before_statement_rate),
            ]
        },
        "object_rate": object_counts / (sample.counts[words] + 1),
    }
