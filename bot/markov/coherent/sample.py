"""A sample of a chain's messages, as per-token arrays for evaluating many joins at once."""

import re

import numpy as np

from bot.markov.arrays import BoolArray, FloatArray, IntArray
from bot.markov.chain import Chain
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.markup import LINE_BREAK, REMOVED_MARKER
from bot.text.tokens import find_letter_runs, is_unspaced, strip_punctuation


class TokenFlag:
    """Language-independent properties of a spelling. Plain ints, since NumPy arrays store them."""

    COMPUTED = 1 << 0  # Always set, because `Vocabulary.map_spellings` reserves 0.
    NON_WORD = 1 << 1  # An emoji, or standalone punctuation.
    UNSPACED = 1 << 2  # In a script that is written without spaces.
    SENTENCE_END = 1 << 3
    PAUSE = 1 << 4  # Ends a clause, as with a comma.
    QUESTION = 1 << 5
    PRECEDES_REMOVED = 1 << 6  # Cleaning removed content after this token.
    CODE_LIKE = 1 << 7  # A number, path or code fragment.
    BRACKET = 1 << 8  # Contains a bracket, quotation mark or emphasis marker.
    CAPITALIZED = 1 << 9
    CONTRACTION = 1 << 10
    COLON = 1 << 11


_FLAG_PATTERNS = {
    TokenFlag.SENTENCE_END: re.compile(
        r"(?<!\.)(?<!\.\w)\.[\"”’')]*\s*$|[!?。！？؟।]\W*$|" + LINE_BREAK
    ),
    TokenFlag.PAUSE: re.compile(r"(?:[,;:、，；：،…]|\.\.)\W*$|^[-–—]+$"),
    TokenFlag.QUESTION: re.compile(r"[?？؟]"),
    TokenFlag.PRECEDES_REMOVED: re.compile(REMOVED_MARKER),
    TokenFlag.BRACKET: re.compile(r"(?<![:;-])[()]|[\[\]{}\"“”«»*「」『』（）]|^['‘_]|_$"),
    TokenFlag.CONTRACTION: re.compile(r"\w['’]\w"),
    TokenFlag.COLON: re.compile(r"[:：]\s*$"),
}
# What a sentence that was cut from a longer one must not end with.
DANGLING_PUNCTUATION = " \t\n,;-–—"
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)?")

# The rows of `TokenSample.word_stats`, which approximate a word's part of speech.
WORD_STAT_NAMES = (
    "rarity",
    "sentence_start_rate",  # The fraction of the word's occurrences that start a sentence.
    "clause_end_rate",
    "after_pause_rate",
    "previous_clause_end_rate",  # The mean clause_end_rate of the preceding word, and so on.
    "previous_sentence_start_rate",
    "next_sentence_start_rate",
    "next_clause_end_rate",
)
RARITY = WORD_STAT_NAMES.index("rarity")
SENTENCE_START_RATE = WORD_STAT_NAMES.index("sentence_start_rate")
CLAUSE_END_RATE = WORD_STAT_NAMES.index("clause_end_rate")
AFTER_PAUSE_RATE = WORD_STAT_NAMES.index("after_pause_rate")
PREVIOUS_CLAUSE_END_RATE = WORD_STAT_NAMES.index("previous_clause_end_rate")
NEXT_SENTENCE_START_RATE = WORD_STAT_NAMES.index("next_sentence_start_rate")

# A word is common if it makes up more than this fraction of the chain's tokens.
_COMMON_WORD_FREQUENCY = 1 / 800
# Each rate is smoothed towards the sample's mean, with the weight of this many occurrences.
_PRIOR_COUNT = 3


def compute_token_flags(spelling: str) -> int:
    """Return the bitwise OR of the TokenFlag values that apply to `spelling`."""
    word = spelling
    flags = TokenFlag.COMPUTED
    if not spelling.isalpha():
        word = strip_punctuation(spelling)
        for flag, pattern in _FLAG_PATTERNS.items():
            if pattern.search(spelling):
                flags |= flag
        if not find_letter_runs(spelling):
            return flags | TokenFlag.NON_WORD
    if is_unspaced(word):
        return flags | TokenFlag.UNSPACED
    if word.isascii() and not _PLAIN_WORD.fullmatch(word):
        flags |= TokenFlag.CODE_LIKE
    if word[0].isupper():
        flags |= TokenFlag.CAPITALIZED
    return flags


class TokenSample:
    """Parallel arrays with one element per sampled token or message boundary.

    An *index* refers to these arrays, and a *position* to the chain. `message_ranks` and
    `message_ids` have one element per message; `word_frequencies`, `is_common` and the rows of
    `word_stats` have one per word id.

    Scoring takes all its language statistics from here. They therefore reflect added and removed
    messages without counters of their own, and their cost is independent of the channel's size.
    """

    def __init__(self, chain: Chain, message_ranks: IntArray) -> None:
        """Sample the messages of `chain` with `message_ranks`, where rank 0 is the oldest."""
        self.chain = chain
        self.message_ranks = message_ranks
        starts, ends = chain.get_message_spans(
            chain.find_positions((BOUNDARY_ID,)).take(message_ranks)
        )
        sizes = ends - starts + 1
        offsets = np.cumsum(sizes) - sizes
        self.size = int(sizes.sum()) + 1
        self.indexes = np.arange(self.size)
        # Each message includes the boundary before it, and one more boundary ends the sample.
        self.positions = self.indexes.copy()
        self.positions[:-1] += np.repeat(starts - 1 - offsets, sizes)
        self.positions[-1] = ends[-1]
        self.message_ids = chain.get_message_ids(starts)
        self.message_indexes = np.append(np.repeat(np.arange(len(sizes)), sizes), 0)
        tokens = chain.tokens.take(self.positions)
        keys = chain.vocabulary.keys.take(tokens)
        self.flags = chain.vocabulary.map_spellings(compute_token_flags, tokens, by_shape=True)
        self.is_boundary = keys == BOUNDARY_ID
        self._assign_word_ids(keys)
        self._split_sentences()
        self._compute_word_stats()

    def has_flag(self, flag: int, indexes: IntArray | None = None) -> BoolArray:
        """Return whether each token at `indexes` (default: every token) has `flag`."""
        return ((self.flags if indexes is None else self.flags.take(indexes)) & flag).astype(bool)

    def compute_cumulative_sums(self, values: BoolArray | FloatArray) -> FloatArray:
        """Return `sums` such that `sums[end] - sums[start]` is the sum of `values[start:end]`."""
        # Integers are summed several times faster than floats.
        sums = np.zeros(self.size + 1, np.int32 if values.dtype == bool else np.float32)
        sums[1:] = values
        return np.cumsum(sums, dtype=sums.dtype).astype(np.float32, copy=False)

    def compute_question_rates(self) -> FloatArray:
        """Return, for each word, the fraction of the sentences it starts that are questions."""
        first_words, size = self.word_ids[self.is_sentence_start], len(self.word_frequencies)
        is_question = self.has_flag(TokenFlag.QUESTION, np.flatnonzero(self.is_sentence_end))
        question_counts = np.bincount(first_words, is_question, size)
        return (question_counts / (np.bincount(first_words, minlength=size) + 1)).astype(np.float32)

    def set_sentence_ends(self, is_end: BoolArray) -> None:
        self.is_sentence_end = is_end
        self.is_sentence_start = np.append(True, is_end[:-1])
        starts = np.flatnonzero(self.is_sentence_start)
        sentence_indexes = np.cumsum(self.is_sentence_start) - 1
        # The start and the exclusive end of the sentence that contains each token.
        self.sentence_starts = starts.take(sentence_indexes)
        self.sentence_ends = np.append(starts[1:], self.size).take(sentence_indexes)

    def _assign_word_ids(self, keys: IntArray) -> None:
        """Number the words by last occurrence, because `keys` depend on insertion order."""
        last_index_by_key = np.empty(len(self.chain.vocabulary), np.int32)
        last_index_by_key[keys] = self.indexes
        last_indexes = last_index_by_key.take(keys)
        is_last = last_indexes == self.indexes
        self.word_ids = (np.cumsum(is_last) - 1).take(last_indexes)
        self.word_frequencies = np.bincount(self.word_ids)
        self._chain_frequencies = self.chain.counts.take(keys[is_last])

    def _find_abbreviations(self) -> BoolArray:
        """Mark words like "Mr.", which nearly always have a full stop within a message."""
        indexes = np.flatnonzero(self.has_flag(TokenFlag.SENTENCE_END))
        word_ids = self.word_ids.take(indexes[~self.is_boundary.take(indexes + 1)])
        counts = np.bincount(word_ids, minlength=len(self.word_frequencies))
        rates = counts / (self.word_frequencies + 1)
        return np.asarray(rates.take(self.word_ids) >= 0.75, bool)

    def _split_sentences(self) -> None:
        has_end_mark = self.has_flag(TokenFlag.SENTENCE_END)
        is_end = (has_end_mark & ~self._find_abbreviations()) | self.is_boundary
        is_non_word = self.has_flag(TokenFlag.NON_WORD) & ~self.is_boundary
        # An emoji after the end of a sentence belongs to that sentence.
        is_end[:-1] &= ~is_non_word[1:] | self.is_boundary[:-1]
        is_end[1:] |= is_non_word[1:] & has_end_mark[:-1]
        is_end[:-1] |= self.is_boundary[1:]
        self.set_sentence_ends(is_end)
        word_weights = np.where(
            self.has_flag(TokenFlag.UNSPACED), np.float32(0.5), ~self.has_flag(TokenFlag.NON_WORD)
        )
        self.words_before = self.compute_cumulative_sums(word_weights)
        self.is_pause = self.has_flag(TokenFlag.PAUSE) | is_non_word

    def _compute_word_stats(self) -> None:
        def compute_rate(values: BoolArray | FloatArray) -> FloatArray:
            """Return each word's smoothed mean of the per-token `values`."""
            prior = values.mean() * _PRIOR_COUNT
            totals = np.bincount(self.word_ids, values) + prior
            return np.asarray(totals / (self.word_frequencies + _PRIOR_COUNT), np.float32)

        def compute_neighbour_rate(rates: FloatArray, offset: int) -> FloatArray:
            """Return each word's mean of the `rates` of the words at `offset` from it."""
            shifted = np.roll(rates.take(self.word_ids), -offset)
            # A neighbour in another sentence counts as 0, since its absence is informative too.
            lacks_neighbour = self.is_sentence_start if offset < 0 else self.is_sentence_end
            return compute_rate(shifted * ~lacks_neighbour)

        frequencies = self._chain_frequencies / self.chain.token_count
        self.is_common = frequencies > _COMMON_WORD_FREQUENCY
        rarity = np.minimum(np.log(_COMMON_WORD_FREQUENCY / frequencies), 4).astype(np.float32) / 4
        start_rates = compute_rate(self.is_sentence_start)
        end_rates = compute_rate(self.is_sentence_end | self.is_pause)
        self.word_stats = np.stack(
            [
                rarity,
                start_rates,
                end_rates,
                compute_rate(np.roll(self.is_pause, 1) & ~self.is_sentence_start),
                compute_neighbour_rate(end_rates, -1),
                compute_neighbour_rate(start_rates, -1),
                compute_neighbour_rate(start_rates, 1),
                compute_neighbour_rate(end_rates, 1),
            ]
        )
