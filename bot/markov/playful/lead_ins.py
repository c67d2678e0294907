"""Message openings ("Honestly,", "I think") that can precede any statement, and their features.

A line needs one when it would otherwise copy too long a run of its frame.
"""

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.persons import Persons
from bot.markov.playful.sample import FloatArray, Spans, SpellingFlag, find_next_boundaries
from bot.markov.playful.scoring import Features

_MAX_WORDS = 3


class LeadIns:
    """Distinct sentence openings that recur, and that were followed by a subject."""

    def __init__(self, lexicon: Lexicon, persons: Persons) -> None:
        self._lexicon, self._persons = lexicon, persons
        sample = lexicon.sample
        is_word = sample.has_flag(SpellingFlag.PLAIN) & ~sample.has_flag(
            SpellingFlag.PRECEDES_REMOVED
        )
        starts = np.flatnonzero(np.roll(sample.ends_sentence, 1))
        found = []
        for length in range(1, _MAX_WORDS + 1):
            starts = starts[is_word[starts + length - 1]]
            found.append(Spans(starts, np.full(len(starts), length)))
            starts = starts[~sample.ends_sentence[starts + length - 1]]
        # Every occurrence of every opening, and the group of those with the same words.
        self._occurrences = occurrences = Spans._make(map(np.concatenate, zip(*found, strict=True)))
        self._ends = ends = occurrences.starts + occurrences.lengths
        hashes = sample.hash_sums[ends] - sample.hash_sums[occurrences.starts]
        self._groups = np.unique(hashes, return_inverse=True)[1]
        self._counts = np.bincount(self._groups)
        self._precedes_subject = (
            persons.is_subject[sample.words[ends]] & ~sample.ends_sentence[ends - 1]
        )
        rows = np.flatnonzero(self._precedes_subject & (self._counts[self._groups] >= 2))
        self._kept_groups, firsts = np.unique(self._groups[rows], return_index=True)
        self.spans = occurrences.select_rows(rows[firsts])

    def compute_features(self) -> Features:
        lexicon, sample = self._lexicon, self._lexicon.sample
        ends = self._ends
        following = np.where(sample.ends_sentence[ends - 1], 0, sample.words[ends])
        sentence_lasts = find_next_boundaries(sample.ends_sentence, ends - 1)
        first = sample.words[self.spans.starts]
        lasts = self.spans.starts + self.spans.lengths - 1
        last = sample.words[lasts]
        return {
            "is_one_word": self.spans.lengths == 1,
            "length": self.spans.lengths,
            "has_comma": sample.ends_clause[lasts],
            "comma_rate": self._compute_means(sample.has_flag(SpellingFlag.ENDS_CLAUSE, ends - 1)),
            "alone_rate": self._compute_means(sample.ends_sentence[ends - 1]),
            "subject_rate": self._compute_means(self._precedes_subject),
            "pronoun_rate": self._compute_means(following == lexicon.pronoun),
            "listener_rate": self._compute_means(following == self._persons.listener),
            "contraction_rate": self._compute_means(
                self._precedes_subject & sample.has_flag(SpellingFlag.APOSTROPHE, ends)
            ),
            "question_rate": self._compute_means(
                sample.has_flag(SpellingFlag.QUESTION, sentence_lasts)
            ),
            "opens_message_rate": self._compute_means(
                sample.is_boundary[self._occurrences.starts - 1]
            ),
            "log_remaining_length": self._compute_means(np.log1p(sentence_lasts + 1 - ends)),
            "last_is_subject": self._persons.is_subject[last],
            "first_length": lexicon.morphology.length[first],
            **{
                f"{name}_{feature}": getattr(lexicon, feature)[words]
                for name, words in [("first", first), ("last", last)]
                for feature in (
                    "log_frequency",
                    "statement_rate",
                    "closing_rate",
                    "capital_rate",
                    "subordinate_rate",
                    "question_rate",
                    "before_statement_rate",
                    "before_determiner_rate",
                )
            },
        }

    def _compute_means(self, values: BoolArray | FloatArray | IntArray) -> FloatArray:
        """Each lead-in's mean of `values`, which has one element per occurrence."""
        totals = np.bincount(self._groups, values, len(self._counts))
        return (totals / (self._counts + 1))[self._kept_groups]
