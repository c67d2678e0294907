"""Per-word statistics and grammatical roles, all counted from a sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.coherent.linear_model import select_best_rows
from bot.markov.playful.morphology import Morphology
from bot.markov.playful.sample import FloatArray, Sample, SpellingFlag, compute_prefix_sums
from bot.markov.vocabulary import BOUNDARY_ID

COMMON_WORDS = 100
_DETERMINER_COUNT = 12
_MIN_DETERMINER_SIMILARITY = 0.4
_MIN_SECOND_POSSESSIVE_SCORE = 2
_MIN_FIRST_PERSON_SHARE = 0.017
_TOP_WORDS = 20
_MAX_STANDALONE_RATE = 0.14
_RECURRENCE_MESSAGES = 10


def normalize_sum(values: FloatArray | IntArray) -> FloatArray:
    return values / max(float(values.sum()), 1e-9)


def _average_by_group(groups: IntArray, values: FloatArray, weights: FloatArray) -> FloatArray:
    """For each element, the smoothed weighted mean of the other `values` in its group."""
    prior = 2 * float(values @ normalize_sum(weights))
    totals = np.bincount(groups, values * weights)[groups] - values * weights
    return (totals + prior) / (np.bincount(groups, weights)[groups] - weights + 2)


class Lexicon:
    """Arrays indexed by word. The English words in comments are examples, not inputs."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.log_count = np.log(sample.counts)
        self.is_plain: BoolArray = (
            sample.average_by_word(sample.has_flag(SpellingFlag.PLAIN), 0) > 0.5
        )
        self.morphology = Morphology(sample, self.is_plain)
        self.closing_rate = sample.average_by_word(sample.ends_clause)
        self.opening_rate = sample.average_by_word(sample.left == BOUNDARY_ID)
        self._find_determiners()
        self._count_contexts()
        self._score_nouns()
        self._find_possessive()
        self._find_pronoun()
        self._count_topics()
        self._count_collocations()
        self._count_phrase_roles()

    @property
    def has_reliable_roles(self) -> bool:
        """False for a language without articles or a first person, or with grammatical gender."""
        speaker_share = self.sample.counts[self.first_person] / len(self.sample.words)
        return bool(
            self.possessive > 0
            and not self.has_third_article
            and speaker_share >= _MIN_FIRST_PERSON_SHARE
        )

    def get_usual_spelling(self, word: int) -> str:
        """Return `word` in lower case, unless it is mostly capitalized ("I")."""
        spelling = self.sample.spellings[word]
        return spelling.capitalize() if self._is_mostly_capitalized[word] else spelling

    def _find_determiners(self) -> None:
        """Determiners are common, seldom close a clause, and precede uncommon words that do."""
        sample = self.sample
        is_before_uncommon = sample.right > COMMON_WORDS
        scores = (
            sample.average_by_word(is_before_uncommon * self.closing_rate[sample.right], 5)
            * (1 - self.closing_rate) ** 8
            * sample.average_by_word((sample.left > BOUNDARY_ID) & (sample.left <= COMMON_WORDS), 5)
            ** 0.5
            * sample.counts**0.15
            * self.is_plain
        )[: 2 * COMMON_WORDS]
        candidates = select_best_rows(scores, _DETERMINER_COUNT)
        self.article = int(candidates[:4].min())  # "the"
        similarities = [self.compare_left_contexts(word, self.article) for word in candidates]
        candidates = candidates[np.array(similarities) > _MIN_DETERMINER_SIMILARITY]
        # A determiner does not precede the article, whereas a preposition does.
        before_article = sample.count_bigrams(candidates, np.array(self.article))
        after_determiner = sample.count_bigrams(candidates[:3, None], candidates).sum(0)
        is_kept = before_article + after_determiner / 2 < 0.025 * sample.counts[candidates]
        self.determiners = np.sort(candidates[is_kept])
        self.is_determiner = np.isin(np.arange(len(sample.keys)), self.determiners)

    def compare_left_contexts(self, first_word: int, second_word: int) -> float:
        """The Bhattacharyya coefficient of two words' common left neighbours within a clause."""
        sample = self.sample
        neighbours = np.arange(1, min(4 * COMMON_WORDS, len(sample.keys)))
        first, second = (
            normalize_sum(sample.count_bigrams(neighbours, np.array(word)))
            for word in (first_word, second_word)
        )
        return float(np.sqrt(first * second).sum())

    def _count_contexts(self) -> None:
        sample = self.sample
        self.follows_determiner = self.is_determiner[sample.left]
        self.after_determiner_rate = sample.average_by_word(self.follows_determiner)
        self.before_determiner_rate = sample.average_by_word(self.is_determiner[sample.right])
        self.is_function_word = np.arange(len(sample.keys)) <= 2 * COMMON_WORDS
        self.is_function_word &= self.after_determiner_rate < 0.12
        # True where a noun phrase can end: at a clause end, or before a function word.
        self.ends_phrase = self.is_function_word[sample.right]
        self.phrase_end_rate = sample.average_by_word(self.ends_phrase)
        follows_comma = np.roll(sample.has_flag(SpellingFlag.ENDS_CLAUSE), 1)
        comma_rate = sample.average_by_word(follows_comma, 10)
        self.is_connective = (  # "but", "so"
            self.is_function_word
            & (comma_rate > 2.5 * follows_comma.mean())
            & (self.closing_rate < 0.2)
            & (sample.average_by_word(self.opening_rate[sample.right] * (sample.right > 0)) > 0.15)
        )
        is_inner = sample.left != BOUNDARY_ID
        capitals = sample.sum_by_word(sample.has_flag(SpellingFlag.CAPITALIZED) & is_inner)
        self.capital_rate = capitals / (sample.sum_by_word(is_inner) + 0.5)
        all_capitals = sample.sum_by_word(sample.has_flag(SpellingFlag.CAPITALIZED))
        self._is_mostly_capitalized = (all_capitals > 0.6 * sample.counts) | (
            self.capital_rate > 0.4
        )

    def _score_nouns(self) -> None:
        """Generalize from words that end a determiner's phrase to words in similar contexts."""
        sample = self.sample
        is_head = (
            (self.follows_determiner | np.roll(self.follows_determiner, 1) & (sample.left > 200))
            & self.ends_phrase
            & ~self.is_function_word[sample.words]
        )
        self.head_rate = sample.average_by_word(is_head)
        self.is_head = is_head
        head_rates = self.head_rate[sample.words]
        is_content = (~self.is_function_word[sample.words]).astype(float)
        self.right_noun_score = sample.average_by_word(
            _average_by_group(sample.right, head_rates, is_content)
        )
        weights = (self.is_plain & ~self.is_function_word).astype(float)
        self.suffix_noun_score = _average_by_group(
            self.morphology.long_suffixes, self.head_rate, weights
        )
        self.after_head_rate = sample.average_by_word(np.roll(is_head & ~sample.ends_clause, 1))

    def _find_possessive(self) -> None:
        sample = self.sample
        size = len(sample.keys)
        openers = sample.sum_by_word(np.roll(sample.ends_sentence, 1)) * self.is_plain
        # Unlike a bot's command prefix, the first person is common inside sentences too.
        openers = np.minimum(openers, 2 * (sample.counts - openers))
        self.first_person = int((openers * ~self.is_determiner).argmax())  # "I"
        first_person_counts = np.bincount(sample.messages, sample.words == self.first_person)
        self.first_person_rate = sample.average_by_word(first_person_counts[sample.messages] > 0, 3)
        candidates = self.determiners[2:5]  # The two commonest are articles.
        excess = self.first_person_rate[candidates] - self.first_person_rate[self.article]
        # Unlike "an", the possessive shares its nouns with both articles.
        is_shared = sample.count_bigrams(self.determiners[:2, None], np.arange(size)).all(0)
        shared_counts = sample.sum_by_word(is_shared[sample.right])[candidates]
        overlaps = [self.compare_left_contexts(word, self.article) for word in candidates]
        significance = (excess.clip(0) + 0.1) * np.sqrt(shared_counts) * np.square(overlaps)
        # Unlike "some", a possessive cannot stand without a noun, as in "some of".
        standalone_rate = sample.average_by_word(sample.right <= _TOP_WORDS)
        significance *= (1 - standalone_rate[candidates]) ** 10
        self.possessive = int(candidates[significance.argmax()]) if len(candidates) else -1  # "my"
        self.possessive_count = sample.count_right_neighbours(self.possessive)
        self.possessive_share = self.possessive_count / (sample.counts + 1)
        # The second possessive ("your") takes the same nouns, away from the first person.
        is_possessed = is_shared & (self.possessive_count > 0)
        is_possessed[BOUNDARY_ID] = False
        scores = sample.sum_by_word(is_possessed[sample.right]) * (1 - self.first_person_rate) ** 2
        others = self.determiners[2:][self.determiners[2:] != self.possessive]
        # A third article ("de", "een", "het") implies gender, with which fillers would disagree.
        article_count = sample.counts[self.determiners[:2]].min(initial=len(sample.words))
        self.has_third_article = bool((sample.counts[others] > 0.6 * article_count).any())
        # That article can pass for the possessive, but it also stands alone as a pronoun.
        self.has_third_article |= bool(standalone_rate[self.possessive] > _MAX_STANDALONE_RATE)
        others = others[scores[others] >= _MIN_SECOND_POSSESSIVE_SCORE]
        self.second_possessive = (
            int(others[scores[others].argmax()]) if len(others) else self.possessive
        )
        # These go with any noun, whatever its number or first letter.
        self.general_determiners = [self.article, self.possessive, self.second_possessive]

    def _find_pronoun(self) -> None:
        sample = self.sample
        size = len(sample.keys)
        # The pronoun ("it") has the left contexts of the article and the right contexts of nouns.
        left = normalize_sum(np.bincount(sample.left[sample.words == self.article], minlength=size))
        right = normalize_sum(np.bincount(sample.right[self.is_head], minlength=size))
        similarities = np.zeros(min(size, 25))
        for word in np.flatnonzero(
            (self.is_plain & self.is_function_word & ~self.is_determiner)[:25]
        ):
            indexes = np.flatnonzero(sample.words == word)
            own_left, own_right = (
                normalize_sum(np.bincount(side[indexes], minlength=size))
                for side in (sample.left, sample.right)
            )
            similarities[word] = (
                np.sqrt(own_left * left)[1:].sum() * np.sqrt(own_right * right).sum()
            )
        self.pronoun = int(similarities.argmax())

    def _count_topics(self) -> None:
        """Jargon is frequent and recurs within a conversation; other words inherit from context."""
        sample = self.sample
        size = len(sample.words)
        words, indexes = np.divmod(np.sort(sample.words * size + np.arange(size)), size)
        gaps = np.diff(sample.messages[indexes])
        recurs = (np.diff(words) == 0) & (gaps > 0) & (gaps <= _RECURRENCE_MESSAGES)
        recurrences = np.bincount(words[1:], recurs, len(sample.keys))
        self.recurrence_rate = recurrences / (sample.counts + 1)
        self.log_frequency = np.log(sample.counts / size + 2e-5)
        is_noun = (self.head_rate > 0.12) & ~self.is_function_word
        self.jargon = is_noun * np.log1p(sample.counts / size * 4000) * self.recurrence_rate**0.5
        self.jargon *= sample.counts > 3
        is_symbol = np.zeros(len(sample.keys), bool)
        is_symbol[sample.words[sample.has_flag(SpellingFlag.SYMBOL)]] = True
        self.message_jargon, self.message_possessives, self.message_symbols = (
            self._average_contexts([self.jargon, self.possessive_share, is_symbol], sample.messages)
        )
        self.log_message_length = sample.average_by_word(
            np.log1p(np.bincount(sample.messages))[sample.messages]
        )
        [self.conversation_rarity, self.conversation_word_length] = self._average_contexts(
            [(sample.counts <= 3) & self.is_plain, self.morphology.length], sample.messages // 8
        )

    def _count_collocations(self) -> None:
        sample = self.sample
        size = len(sample.keys)
        words = np.arange(size)
        self.statement_rate = sample.average_by_word(np.roll(sample.ends_sentence, 1), 3)
        # The fraction of the sentences that a word opens which end with a question mark.
        lasts = np.flatnonzero(sample.ends_sentence)
        first_words = sample.words[lasts[:-1] + 1]
        question_counts = np.bincount(
            first_words, sample.has_flag(SpellingFlag.QUESTION, lasts[1:]), size
        )
        self.question_rate = question_counts / (np.bincount(first_words, minlength=size) + 1)
        # The same for a second clause, which follows one that opens with "if" or "when".
        is_inner_end = sample.ends_clause & ~sample.ends_sentence
        end_sums = compute_prefix_sums(is_inner_end | (sample.words == self.first_person))
        has_second_clause = end_sums[lasts[1:]] > end_sums[np.minimum(lasts[:-1] + 4, lasts[1:])]
        self.subordinate_rate = (np.bincount(first_words, has_second_clause, size) + 0.5) / (
            np.bincount(first_words, minlength=size) + 2
        )
        is_opener = (self.statement_rate > 0.1) & ~self.is_determiner
        is_opener[BOUNDARY_ID] = False
        self.before_statement_rate = sample.average_by_word(np.roll(is_opener[sample.words], -1))
        pair_counts = sample.count_bigrams(self.determiners[:, None], words)
        self.determiner_variety = np.count_nonzero(pair_counts, axis=0)
        verb_cues = sample.average_by_word(
            self.before_determiner_rate[sample.right] * (sample.right > COMMON_WORDS), 5
        )
        self.before_verb_rate = verb_cues
        self.left_verb_score = sample.average_by_word(
            verb_cues[sample.left] * (sample.left > BOUNDARY_ID)
        )
        self.left_content_rate = sample.average_by_word(
            ~self.is_function_word[sample.left] & ~self.follows_determiner
        )

    def _count_phrase_roles(self) -> None:
        sample = self.sample
        words = np.arange(len(sample.keys))
        # How rare the other nouns are that follow the same word as a noun's determiner ("in").
        heads = np.flatnonzero(self.follows_determiner & self.is_head)
        rarities = -self.log_frequency[sample.words[heads]]
        averages = _average_by_group(sample.left[heads - 1], rarities, np.ones(len(heads)))
        prior = rarities.sum() / max(len(heads), 1)
        self.governor_rarity = (np.bincount(sample.words[heads], averages, len(words)) + prior) / (
            np.bincount(sample.words[heads], minlength=len(words)) + 1
        )
        # High for words that complete a noun ("of"): they follow nouns but never the pronoun.
        after_pronoun = sample.count_right_neighbours(self.pronoun)
        after_head = self.after_head_rate * sample.counts
        self.complement_rate = (
            self.after_head_rate * after_head / (after_head + 8 * after_pronoun + 2)
        )
        has_right = sample.right > BOUNDARY_ID
        self.before_complement_rate = sample.average_by_word(
            self.complement_rate[sample.right] * has_right
        )
        self.predicate_rate = after_pronoun / sample.counts
        # The conjunction ("and") joins both two noun phrases and two statements.
        joins_phrases = sample.sum_by_word(
            np.roll(self.is_head, 1) & self.is_determiner[sample.right]
        )
        joins_statements = sample.count_left_neighbours(self.first_person)
        joins_statements = joins_statements * (self.statement_rate < 0.25)
        self.conjunction = int(
            (np.sqrt(joins_phrases * joins_statements) * self.before_verb_rate)[
                :COMMON_WORDS
            ].argmax()
        )

    def _average_contexts(self, columns: list[NDArray[Any]], groups: IntArray) -> list[FloatArray]:
        """For each of `columns`: each word's mean of it over the other tokens in its groups.

        A mean of 1 is that of all tokens.
        """
        sample, results = self.sample, []
        groups = groups.astype(np.intp)
        inverse_sizes = 1 / (np.bincount(groups, ~sample.is_boundary) + 1)
        own_weights = sample.sum_by_word(inverse_sizes[groups])
        for column in columns:
            values = column * (np.arange(len(column)) != BOUNDARY_ID)
            mean = max(float(values @ sample.counts) / len(groups), 1e-9)
            totals = np.bincount(groups, values[sample.words]) + 2 * mean
            sums = sample.sum_by_word((totals * inverse_sizes)[groups]) - values * own_weights
            results.append((sums / mean + 1) / (sample.counts + 1))
        return results
