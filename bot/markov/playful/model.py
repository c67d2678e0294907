"""The best frames and fillers of a chain. They refer to messages by id, and copy none of them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from bot.allocator import release_free_memory
from bot.markov.arrays import BoolArray, IntArray
from bot.markov.chain import Chain
from bot.markov.playful import tables
from bot.markov.playful.analysis import Analysis
from bot.markov.playful.culture import Culture
from bot.markov.playful.frames import NOUN_KINDS, Kind
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.message_index import MessageIndex
from bot.markov.playful.sample import MISSING_WORD, FloatArray, Sample
from bot.markov.playful.tables import Table
from bot.markov.request import SeedPosition
from bot.markov.seeds import Seed
from bot.markov.vocabulary import hash_spelling

_MIN_FRAMES = 150
_MIN_FILLERS = 25
# A request without a seed considers this many of the best rows.
_FRAME_POOL_SIZE = 4000
_FILLER_POOL_SIZE = 600
_MIN_REPLY_COVERAGES = 0.5, 0.85
_KEYWORD_WEIGHT = 3.0


class Pool(NamedTuple):
    """Frames, and the fillers with which they satisfy a request."""

    frames: Table
    fillers: Table

    def filter_lengths(self, min_words: float, max_words: float) -> Pool:
        """Keep the frames whose lines are likely to have from `min_words` to `max_words`."""
        lengths = self.frames["last"] + 1 + self.frames["missing_words"]
        return self._replace(frames=self.frames[(lengths >= min_words) & (lengths < max_words)])


class Swaps:
    """The tables, and the spellings of the function words that a line may gain."""

    def __init__(self, analysis: Analysis) -> None:
        lexicon, sample = analysis.lexicon, analysis.sample
        self.fillers = tables.build_filler_table(analysis)
        self.verbs = tables.build_verb_table(analysis)
        self.lead_ins = tables.build_lead_in_table(analysis)
        self.frames = tables.build_frame_table(analysis, self.fillers, self.verbs, self.lead_ins)
        self.article, self.possessive = lexicon.article, lexicon.possessive
        self.second_possessive, self.pronoun = lexicon.second_possessive, lexicon.pronoun
        persons = analysis.persons
        self.comparison_adverb, self.speaker_object = (
            persons.comparison_adverb,
            persons.speaker_object,
        )
        words = {*self.frames["word"].tolist(), *lexicon.general_determiners}
        words |= {self.comparison_adverb, self.speaker_object} - {MISSING_WORD}
        self.spellings = {word: lexicon.get_usual_spelling(word) for word in words}
        scores = 0.1 + lexicon.head_rate * 2 + lexicon.capital_rate / 2
        order = np.argsort(sample.hashes)
        self._word_hashes = sample.hashes[order].astype(np.int32)
        self._noun_scores = scores[order].astype(np.float16)

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

    def get_noun_score(self, folded_word: str) -> float | None:
        word_hash = hash_spelling(folded_word)
        row = min(int(self._word_hashes.searchsorted(word_hash)), len(self._word_hashes) - 1)
        return float(self._noun_scores[row]) if self._word_hashes[row] == word_hash else None


class SwapModel:
    """It stays valid for a reloaded chain, until one of the messages in `index` changes."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.index = MessageIndex(lexicon.sample)
        self.culture = Culture(lexicon)
        # None for a tiny channel, and for a language whose roles are not found reliably.
        self.swaps: Swaps | None = None
        if lexicon.has_reliable_roles:
            analysis = Analysis(lexicon)
            noun_frame_count = np.count_nonzero(analysis.inserted_words[Kind.NOUN] != MISSING_WORD)
            if noun_frame_count >= _MIN_FRAMES and len(analysis.fillers.starts) >= _MIN_FILLERS:
                self.swaps = Swaps(analysis)

    @classmethod
    def from_chain(cls, chain: Chain) -> Self:
        """`chain` must not be empty."""
        model = cls(Lexicon(Sample(chain)))
        release_free_memory()  # The temporary arrays are some 30 times the size of the model.
        return model

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.culture.nbytes + (self.swaps.nbytes if self.swaps else 0)

    def get_noun_score(self, chain: Chain, key: int) -> float:
        """Return a positive score of at most about 1 for how noun-like the word `key` is."""
        return (self.swaps and self.swaps.get_noun_score(chain.vocabulary.spellings[key])) or 0.5

    def find_pools(self, chain: Chain, seed: Seed | None) -> list[Pool]:
        """Return pools in which either the frames or the fillers contain `seed`."""
        if not (swaps := self.swaps) or (seed and not seed.is_full_match):
            return []
        best = Pool(swaps.frames[:_FRAME_POOL_SIZE], swaps.fillers[:_FILLER_POOL_SIZE])
        if not seed:
            return [best]
        seed_starts = self.index.find_indexes(chain, seed.state)

        def contains_seed(starts: IntArray, lasts: IntArray) -> BoolArray:
            last_starts = lasts + 1 - len(seed.state)
            low = last_starts if seed.position is SeedPosition.END else starts
            high = starts if seed.position is SeedPosition.START else last_starts
            return _contains_any(seed_starts, low, high) & (last_starts >= starts)

        frames, kinds = swaps.frames, best.frames["kind"]
        before, after = (contains_seed(*span) for span in _get_kept_spans(frames))
        takes_filler = np.isin(kinds, NOUN_KINDS)
        if seed.position is SeedPosition.START:
            in_frame = before & (frames["missing_words"] == 0)
            takes_filler[:] = False
        elif seed.position is SeedPosition.END:
            in_frame = after & (frames["kind"] != Kind.SIMILE)
            takes_filler &= best.frames["slot_last"] == best.frames["last"]
        else:
            in_frame = before | after
        fillers = swaps.fillers
        fillers = fillers[contains_seed(fillers["start"], fillers["last"]) & fillers["is_reliable"]]
        takes_filler &= len(fillers) > 0
        return [
            best._replace(frames=frames[in_frame & frames["is_reliable"]]),
            best._replace(frames=best.frames[takes_filler], fillers=fillers),
        ]

    def find_reply_pools(self, chain: Chain, keyword_weights: Mapping[int, float]) -> list[Pool]:
        """Return the statements that contain enough of the keys in `keyword_weights`."""
        if not (swaps := self.swaps):
            return []
        frames = swaps.frames
        coverage: FloatArray = np.zeros(len(frames))
        for key, weight in keyword_weights.items():
            indexes = self.index.find_indexes(chain, (key,))
            before, after = (_contains_any(indexes, *span) for span in _get_kept_spans(frames))
            coverage += weight * (before | after)
        # A simile keeps its whole frame, so it stays on the subject with fewer keywords.
        min_coverages = np.where(frames["kind"] == Kind.SIMILE, *_MIN_REPLY_COVERAGES)
        is_usable = coverage > min_coverages * sum(keyword_weights.values())
        is_usable &= frames["is_reliable"] & frames["is_statement"]
        frames = frames[is_usable]
        frames["score"] += _KEYWORD_WEIGHT * coverage[is_usable]
        return [Pool(frames, swaps.fillers[:_FILLER_POOL_SIZE])]


def _get_kept_spans(frames: Table) -> list[tuple[IntArray, IntArray]]:
    """Return the first and last sample indexes of the parts before and after each slot."""
    starts = frames["start"]
    lengths = np.where(frames["kind"] == Kind.SIMILE, frames["slot_last"] + 1, frames["slot_start"])
    return [
        (starts, starts + lengths - 1),
        (starts + frames["slot_last"] + 1, starts + frames["last"]),
    ]


def _contains_any(sorted_values: IntArray, lows: IntArray, highs: IntArray) -> BoolArray:
    """Return whether each inclusive range from `lows` to `highs` has one of `sorted_values`."""
    return sorted_values.searchsorted(highs, "right") > sorted_values.searchsorted(lows)
