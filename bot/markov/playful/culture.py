"""A channel's recurring short messages, which stand alone (reactions) or end a line (tags)."""

from random import Random

import numpy as np

from bot.markov.arrays import BoolArray, IntArray
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.sample import Sample, Spans, SpellingFlag

_MAX_REACTION_TOKENS = 3
# Sentences that are a reaction or have a tag are at most this fraction of all sentences.
_MAX_CULTURE_RATE = 1 / 3
# A reaction that can be a tag stands alone this often. Otherwise it ends a generated sentence.
_STANDALONE_TAG_RATE = 0.2


def _count_equal(values: IntArray) -> IntArray:
    """For each element, how many elements have its value."""
    _, rows, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[rows]


class Culture:
    """Each array lists occurrences, so that a uniform draw follows the channel's frequencies."""

    def __init__(self, lexicon: Lexicon) -> None:
        sample = lexicon.sample
        starts = np.flatnonzero(sample.is_boundary[:-1] & ~sample.is_boundary[1:]) + 1
        ends = np.flatnonzero(~sample.is_boundary[:-1] & sample.is_boundary[1:]) + 1
        messages = Spans(starts, ends - starts)
        self._find_reactions(sample, messages, _find_tags(lexicon, messages))

    @property
    def nbytes(self) -> int:
        return 3 * self._reaction_weights.nbytes + self._tags.nbytes

    def draw_reaction(self, rng: Random) -> range | None:
        """At the channel's own rate, return the sample indexes of a recurring short message."""
        if rng.random() >= self._reaction_rate:
            return None
        weights = self._reaction_weights
        return self._reactions.get_indexes(int(weights.searchsorted(rng.random() * weights[-1])))

    def draw_tag(self, rng: Random) -> int | None:
        """At the channel's own rate, return the sample index of a token that ends a line."""
        if rng.random() >= self._tag_rate:
            return None
        return int(self._tags.item(rng.randrange(len(self._tags))))

    def _find_reactions(self, sample: Sample, messages: Spans, appended_tags: IntArray) -> None:
        """Short messages that recur: catchphrases, "lmao" and lone emoji."""
        removals = np.flatnonzero(sample.has_flag(SpellingFlag.PRECEDES_REMOVED))
        is_intact: BoolArray = ~np.isin(sample.messages[messages.starts], sample.messages[removals])
        rows = np.flatnonzero(is_intact & (messages.lengths <= _MAX_REACTION_TOKENS))
        rows = rows[sample.has_flag(SpellingFlag.WORD | SpellingFlag.SYMBOL, messages.starts[rows])]
        starts, lengths = messages.starts[rows], messages.lengths[rows]
        counts = _count_equal(sample.hash_sums[starts + lengths] - sample.hash_sums[starts])
        is_recurring = counts >= max(3, len(messages.starts) // 2000)
        starts, lengths, counts = starts[is_recurring], lengths[is_recurring], counts[is_recurring]
        self._reactions = Spans(starts, lengths)
        words = sample.words[starts]
        is_tag = (lengths == 1) & (
            np.isin(words, sample.words[appended_tags])
            | sample.has_flag(SpellingFlag.SYMBOL, starts)
        )
        # A word that is mostly used inside sentences ("yes") is less of a catchphrase.
        alone_rates = np.where(lengths == 1, counts / sample.counts[words], 1)
        self._reaction_weights = np.where(is_tag, _STANDALONE_TAG_RATE, alone_rates).cumsum()
        self._tags: IntArray = np.concatenate([appended_tags, starts[is_tag]])
        reaction_count = self._reaction_weights.max(initial=0)
        tag_count = len(self._tags) - _STANDALONE_TAG_RATE * is_tag.sum()
        total = max(len(messages.starts), (reaction_count + tag_count) / _MAX_CULTURE_RATE)
        self._reaction_rate = float(reaction_count / total)
        self._tag_rate = float(tag_count / (total - reaction_count))


def _find_tags(lexicon: Lexicon, messages: Spans) -> IntArray:
    """Tokens that are appended to messages: emoji, and reactions such as "lol"."""
    sample = lexicon.sample
    lasts = messages.starts + messages.lengths - 1
    words = sample.words[lasts]
    size = len(sample.keys)
    alone_counts = np.bincount(words[messages.lengths == 1], minlength=size)
    final_counts = np.bincount(words, minlength=size)
    appended_counts = final_counts - alone_counts
    is_after_clause = sample.ends_clause[lasts - 1] & (messages.lengths > 1)
    after_clause_counts = np.bincount(words[is_after_clause], minlength=size)
    is_tag_word = (
        (alone_counts >= np.maximum(1, 0.05 * sample.counts))
        & (appended_counts >= np.maximum(3, 0.4 * (sample.counts - alone_counts)))
        & (lexicon.after_determiner_rate < 0.05)
        # Unlike an adverb or a name, a tag follows complete statements of any kind.
        & (after_clause_counts >= 0.15 * appended_counts)
        & (sample.counts >= len(lasts) / 500)
        & (sample.sum_by_word(sample.has_flag(SpellingFlag.QUESTION)) < 0.1 * sample.counts)
    )
    is_symbol = sample.has_flag(SpellingFlag.SYMBOL, lasts) & (final_counts[words] >= 2)
    is_symbol &= (messages.lengths > 1) & ~sample.has_flag(SpellingFlag.PRECEDES_REMOVED, lasts)
    is_word = (
        is_tag_word[words] & (messages.lengths > 1) & sample.has_flag(SpellingFlag.PLAIN, lasts)
    )
    tags: IntArray = lasts[is_word | is_symbol]
    return tags
