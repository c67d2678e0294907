"""Finds the words for the speaker and the listener, which can stand in for a thing.

A wrong word would spoil every line of its kind, so a doubtful role is left empty.
"""

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.lexicon import COMMON_WORDS, Lexicon, normalize_sum
from bot.markov.playful.sample import MISSING_WORD, FloatArray
from bot.markov.vocabulary import BOUNDARY_ID

_CANDIDATE_WORDS = 40
_MIN_SIMILARITY = 0.3


class Persons:
    """Each role is a word or MISSING_WORD. The English words in comments are examples."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._sample = lexicon, lexicon.sample
        sample = lexicon.sample
        self._common_words = np.arange(min(3 * COMMON_WORDS, len(sample.keys)))
        self.speaker = lexicon.first_person  # "I"
        # By word: how often it follows the speaker, and the pronoun where that is a subject.
        self.after_speaker = sample.count_right_neighbours(self.speaker)
        opens_clause = (sample.left == BOUNDARY_ID) | lexicon.is_connective[sample.left]
        self.after_subject = sample.sum_by_word(
            (sample.left == lexicon.pronoun) & np.roll(opens_clause, 1)
        )
        self.after_subject[BOUNDARY_ID] = 0
        self._speaker_rates = self.after_speaker / sample.counts
        self._before_verb_rates = sample.average_by_word(self._speaker_rates[sample.right])
        self.follows_speaker = self._find_speaker_verbs()
        self.copula = _find_best(  # "is"
            self.after_subject
            * lexicon.after_head_rate
            * (self._speaker_rates < 0.03)
            * sample.counts
            * (np.arange(len(sample.keys)) < _CANDIDATE_WORDS)
        )
        speaker_forms = self._find_contractions(self.speaker)
        self.speaker_copula = self._select_copula(speaker_forms)  # "I'm"
        self.thing_copulas = self._find_thing_copulas()  # "it's", "that's"
        self.listener = self._find_listener()  # "you"
        self.speaker_object = self._find_speaker_object()  # "me"
        self.reflexive = self._find_reflexive()  # "myself"
        self.comparison_adverb, self.comparator = self._find_comparison()  # "just like"
        self.is_speaker_subject = self.mark_words([self.speaker, *speaker_forms])
        self.is_speaker = self.is_speaker_subject | self.mark_words(
            [lexicon.possessive, self.speaker_object, self.reflexive]
        )
        self.is_listener = self.mark_words([self.listener, *self._find_contractions(self.listener)])
        self.is_subject = self.is_speaker_subject | self.is_listener
        self.is_subject |= self.mark_words([lexicon.pronoun, *self.thing_copulas])

    def mark_words(self, words: list[int]) -> BoolArray:
        return np.isin(np.arange(len(self._sample.keys)), words)

    def _find_speaker_verbs(self) -> BoolArray:
        """Mark the words seen after the speaker, and those with an ending that often is ("ed")."""
        lexicon, morphology = self._lexicon, self._lexicon.morphology
        suffixes = morphology.short_suffixes
        suffix_rates = np.bincount(suffixes, self.after_speaker > 0) / (np.bincount(suffixes) + 20)
        is_uncommon = ~lexicon.is_function_word & ~morphology.has_apostrophe
        is_verb: BoolArray = is_uncommon & (suffix_rates[suffixes] > 0.1)
        is_verb |= self._speaker_rates > 0.01
        return is_verb

    def _find_extensions(self, word: int, separator: str = "") -> IntArray:
        """Return the words that start with `word` and then `separator`, commonest first."""
        prefix = self._sample.spellings[word] + separator
        is_match = np.strings.startswith(self._lexicon.morphology.spellings, prefix)
        return np.flatnonzero(is_match & (word != MISSING_WORD))

    def _find_contractions(self, word: int) -> IntArray:
        return self._find_extensions(word, "'")

    def _compare_right_contexts(self, words: IntArray, other_word: int) -> FloatArray:
        """The Bhattacharyya coefficient of each word's right neighbours and `other_word`'s."""
        neighbours = self._common_words[1:]
        counts = self._sample.count_bigrams(words[:, None], neighbours)
        other = normalize_sum(self._sample.count_bigrams(np.array(other_word), neighbours))
        similarities: FloatArray = np.sqrt(counts / counts.sum(1)[:, None].clip(1) * other).sum(1)
        return similarities

    def _select_copula(self, words: IntArray) -> int:
        """Return the one of `words` that precedes what the copula does, and not verbs ("I'll")."""
        similarities = self._compare_right_contexts(words, self.copula)
        is_candidate = (similarities > _MIN_SIMILARITY) & (self._before_verb_rates[words] < 0.06)
        best = _find_best(similarities**4 * np.sqrt(self._sample.counts[words]) * is_candidate)
        return MISSING_WORD if best == MISSING_WORD else int(words[best])

    def _find_thing_copulas(self) -> IntArray:
        """The pronoun's contraction with the copula, and common statement openers like it."""
        lexicon, spellings = self._lexicon, self._sample.spellings
        first = self._select_copula(self._find_contractions(lexicon.pronoun))
        if first == MISSING_WORD:
            return np.zeros(0, np.intp)
        suffix = spellings[first].removeprefix(spellings[lexicon.pronoun])
        words = self._common_words
        words = words[np.strings.endswith(lexicon.morphology.spellings[words], suffix)]
        is_similar = self._compare_right_contexts(words, first) > _MIN_SIMILARITY
        return words[is_similar & (lexicon.question_rate[words] < 0.2)]

    def _find_listener(self) -> int:
        """The commonest other word before the speaker's verbs."""
        lexicon, sample, words = self._lexicon, self._sample, self._common_words[:_CANDIDATE_WORDS]
        counts, similarities = (
            sample.counts[words],
            self._compare_right_contexts(words, self.speaker),
        )
        # Unlike "to", it opens sentences. Unlike "we", it is an object too, and so ends clauses.
        is_candidate = (lexicon.statement_rate > 0.03) & (self._speaker_rates < 0.02)
        is_candidate &= sample.count_left_neighbours(BOUNDARY_ID) > 0.03 * sample.counts + 0.5
        # Unlike "that", it does not take the copula.
        is_candidate &= sample.count_left_neighbours(self.copula) < 0.025 * sample.counts
        is_candidate &= ~self.mark_words([self.speaker, lexicon.pronoun])
        return _find_best(similarities**4 * counts * (is_candidate[words] & (similarities > 0.4)))

    def _find_speaker_object(self) -> int:
        """It has the possessive's initial, as in many languages, and the pronoun's contexts."""
        lexicon, sample, words = self._lexicon, self._sample, self._common_words
        initial = sample.spellings[lexicon.possessive][:1]
        words = words[np.strings.startswith(lexicon.morphology.spellings[words], initial)]
        scores = np.zeros(len(sample.keys))
        scores[words] = [
            lexicon.compare_left_contexts(each, lexicon.pronoun) for each in words.tolist()
        ]
        scores *= lexicon.is_function_word & ~lexicon.is_determiner
        scores *= sample.counts * (lexicon.phrase_end_rate / lexicon.morphology.length.clip(1)) ** 2
        word = _find_best(scores)
        # Unlike "out", it does not follow the pronoun, and unlike "more" not the copula.
        excluded_count = sample.count_bigrams(
            np.array([lexicon.pronoun, self.copula]), np.array(word)
        ).sum()
        is_object = (
            word != self.listener
            and sample.counts[word] >= 5
            and excluded_count <= 0.04 * sample.counts[word] + 1
            and lexicon.closing_rate[word] > 0.1
            and lexicon.after_determiner_rate[word] < 0.03
        )
        return word if is_object else MISSING_WORD

    def _find_reflexive(self) -> int:
        """It is the possessive with a suffix ("self") that another pronoun takes too."""
        lexicon, spellings = self._lexicon, self._sample.spellings
        others = np.append(
            self._find_extensions(lexicon.pronoun), self._find_extensions(self.listener)
        )
        words = self._find_extensions(lexicon.possessive)
        for word in words[~np.isin(words, others) & (self.speaker_object != MISSING_WORD)].tolist():
            suffix = spellings[word].removeprefix(spellings[lexicon.possessive])
            if len(suffix) > 3 and any(spellings[other].endswith(suffix) for other in others):
                return int(word)
        return MISSING_WORD

    def _find_comparison(self) -> tuple[int, int]:
        """Return the words for "just like". Both follow the speaker as well as the copula."""
        lexicon, sample, words = self._lexicon, self._sample, self._common_words[:COMMON_WORDS]
        counts, after_speaker = sample.counts[words], self.after_speaker[words]
        object_rates = lexicon.before_determiner_rate[words]
        copulas = np.array([self.copula, *self.thing_copulas])
        after_copula = sample.count_bigrams(copulas[:, None], words).sum(0)
        is_candidate = (after_speaker > 0.015 * counts + 1) & (after_copula > 0)
        # The second takes an object, and is bound to inflected words before it ("looks").
        is_bound = sample.bigram_counts > (0.2 * sample.counts + 1)[sample.words]
        is_bound &= lexicon.morphology.is_inflected[sample.words]
        bound_counts = np.bincount(sample.right[is_bound], minlength=len(sample.keys))[words]
        comparator = _find_best(
            bound_counts * is_candidate * (object_rates > 0.08) * (bound_counts > 0.05 * counts)
        )
        # The first also precedes the speaker's verbs.
        scores = after_speaker * after_copula * self._before_verb_rates[words] * object_rates
        return _find_best(scores * is_candidate * (words != comparator)), comparator


def _find_best(scores: FloatArray | IntArray) -> int:
    """Return the index of the highest positive score, or MISSING_WORD."""
    return int(scores.argmax()) if scores.max(initial=0) > 0 else MISSING_WORD
