"""Draws the best frames and fillers that were not used recently, and combines them into lines."""

from collections.abc import Iterator
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from bot.markov.arrays import IntArray
from bot.markov.budget import spend_steps
from bot.markov.chain import Chain
from bot.markov.playful import rendering
from bot.markov.playful.frames import FIXED_KINDS, Kind
from bot.markov.playful.model import Pool, SwapModel, Swaps
from bot.markov.playful.rendering import Token, TokenReader
from bot.markov.playful.sample import MISSING_WORD, FloatArray
from bot.markov.playful.tables import Table, check_agreement
from bot.markov.playful.usage import ReusePenalty, Usage, UsageTable
from bot.markov.validation import Candidate
from bot.text.tokens import WORDS
from bot.text.word_filter import WordFilter, load_word_list

_NOISE_SCALE = 0.08
# Until a usage table has a full window, up to this fraction of rows is penalized at random.
_INITIAL_SKIP_RATE = 0.9
_SKIP_PENALTY = 2.0
# For each use of a kind among the newest lines, and more for the very newest.
_KIND_PENALTY = 0.06
_LAST_KIND_PENALTY = 0.15
_MAX_CONSECUTIVE_FAILURES = 30
_SECOND_POSSESSIVE_RATE = 0.2
# Applies only to nouns that were never seen after the possessive.
_ARTICLE_RATE = 0.5
_SPEAKER_SIMILE_RATE = 0.5
_MIN_FRAME_INTERVAL = 20
_MIN_MESSAGE_DISTANCE = 10
_STEPS_PER_ATTEMPT = 500
# A channel with fewer messages has few good frames and fillers, so it reuses them sooner.
_SMALL_CHANNEL_MESSAGES = 6000
_SMALL_CHANNEL_PENALTIES = ReusePenalty(0.12, 80), ReusePenalty(0.03, 12)
_LARGE_CHANNEL_PENALTIES = ReusePenalty(0.2, 120), ReusePenalty(0.06, 18)
_VERB_PENALTY = ReusePenalty(0.08, 8)
_LEAD_IN_PENALTY = ReusePenalty(0.1, 10)


class Line(NamedTuple):
    candidate: Candidate
    # For a frame that makes only one line: its text without a lead-in or tag. Otherwise None.
    core_text: str | None
    kind: Kind


@cache
def _load_sensitive_filter() -> WordFilter:
    return WordFilter(load_word_list("sensitive_words"))


def iter_lines(
    chain: Chain, model: SwapModel, pools: list[Pool], usage: Usage, rng: Random
) -> Iterator[Line]:
    """Yield lines from `pools` until the search fails repeatedly, which may never happen."""
    pools = [pool for pool in pools if len(pool.frames)]
    if not (model.swaps and pools):
        return
    search, failure_count = Search(chain, model, model.swaps, usage, rng), 0
    while failure_count < _MAX_CONSECUTIVE_FAILURES:
        spend_steps(_STEPS_PER_ATTEMPT)
        line = search.draw_line(rng.choice(pools))
        failure_count = 0 if line else failure_count + 1
        if line:
            yield line


class Search:
    """The state of one request."""

    def __init__(
        self, chain: Chain, model: SwapModel, swaps: Swaps, usage: Usage, rng: Random
    ) -> None:
        self._reader = TokenReader(chain, model.index)
        self._culture = model.culture
        self._swaps = swaps
        self._usage = usage
        self._rng = rng
        self._noise = np.random.default_rng(rng.getrandbits(64))
        is_small = len(chain) < _SMALL_CHANNEL_MESSAGES
        self._frame_penalty, self._noun_penalty = (
            _SMALL_CHANNEL_PENALTIES if is_small else _LARGE_CHANNEL_PENALTIES
        )

    def draw_line(self, pool: Pool) -> Line | None:
        if (frame := self._draw_frame(pool.frames)) is None:
            return None
        kind = Kind(frame["kind"])
        if not (tokens := self.fill_frame(frame, pool.fillers)):
            return None
        if not (extended := self._extend_line(tokens, frame)):
            return None
        candidate = rendering.build_candidate(extended)
        if _load_sensitive_filter().matches(candidate.text):
            return None
        self._usage.kinds.append(kind)
        core_text = rendering.build_candidate(tokens).text if kind in FIXED_KINDS else None
        return Line(candidate, core_text, kind)

    def _draw_frame(self, frames: Table) -> np.void | None:
        usage = self._usage
        kind_penalties = _KIND_PENALTY * np.bincount(
            np.array(usage.kinds, int), minlength=len(Kind)
        )
        if usage.kinds:
            kind_penalties[usage.kinds[-1]] += _LAST_KIND_PENALTY
        scores = self._score_rows(frames, usage.messages, self._frame_penalty)
        scores -= kind_penalties.take(frames["kind"])
        line_hashes: IntArray = frames["hash"] ^ frames["word_hash"] ^ frames["kind"]
        # A seed may have only one frame. A join is then better than that frame again.
        is_excluded = usage.messages.is_recent(frames["hash"], _MIN_FRAME_INTERVAL)
        is_excluded |= usage.spent_frames.contains_hashes(line_hashes)
        if is_excluded.all():
            return None
        row = int(np.where(is_excluded, -np.inf, scores).argmax())
        frame: np.void = frames[row]
        # A frame that then fails is recorded too, so that it does not head every later search.
        usage.messages.record_use(int(frame["hash"]))
        if frame["kind"] in FIXED_KINDS:
            usage.spent_frames.add_hash(line_hashes.item(row))
        return frame

    def _score_rows(self, table: Table, usage: UsageTable, penalty: ReusePenalty) -> FloatArray:
        """Return the scores of `table` after noise and usage penalties."""
        scores: FloatArray = table["score"] - usage.compute_penalties(table["hash"], penalty)
        scores += self._noise.gumbel(0, _NOISE_SCALE, len(scores))
        # Without this, every process would begin with the same few best rows.
        if (skip_rate := _INITIAL_SKIP_RATE * (1 - usage.use_count / penalty.window)) > 0:
            scores -= _SKIP_PENALTY * (self._noise.random(len(scores)) < skip_rate)
        return scores

    def _draw_row(self, table: Table, usage: UsageTable, penalty: ReusePenalty) -> np.void | None:
        if not len(table):
            return None
        row: np.void = table[self._score_rows(table, usage, penalty).argmax()]
        usage.record_use(int(row["hash"]))
        return row

    def fill_frame(self, frame: np.void, fillers: Table) -> list[Token] | None:
        """Return the tokens of `frame` with its slot replaced, or None if nothing fits."""
        start = int(frame["start"])
        if not (tokens := self._reader.read_tokens(start, start + int(frame["last"]))):
            return None
        word = self._get_function_word(int(frame["word"]))
        match frame["kind"]:
            case Kind.SIMILE:
                phrase = self._draw_comparison(frame, fillers)
                return rendering.append_clause(tokens, phrase) if phrase else None
            case Kind.NOUN:
                phrase = self._draw_noun_phrase(frame, fillers)
            case Kind.VERB_AND_NOUN:
                verb = self._draw_verb(frame)
                noun = verb and self._draw_noun_phrase(frame, fillers)
                phrase = noun and [*verb, *noun]
            case Kind.VERB:
                verb = self._draw_verb(frame)
                phrase = verb and [*verb, word]
            case _:
                phrase = [word]
        first, last = int(frame["slot_start"]), int(frame["slot_last"])
        return rendering.replace_tokens(tokens, first, last, phrase) if phrase else None

    def _get_function_word(self, word: int) -> Token:
        return Token(self._swaps.spellings[word])

    def _draw_filler(self, frame: np.void, fillers: Table) -> np.void | None:
        """Draw one that agrees with the slot of `frame`, and comes from another conversation."""
        is_valid = (fillers["hash"] != frame["word_hash"]) & (
            abs(fillers["message"] - frame["message"]) >= _MIN_MESSAGE_DISTANCE
        )
        is_valid &= check_agreement(fillers, frame["number"], frame["determiner_bit"])
        return self._draw_row(fillers[is_valid], self._usage.nouns, self._noun_penalty)

    def _read_filler(self, filler: np.void, determiner: int) -> list[Token]:
        words = self._reader.read_words(filler["start"], filler["last"])
        return words and [self._get_function_word(determiner), *words]

    def _draw_noun_phrase(self, frame: np.void, fillers: Table) -> list[Token]:
        if (filler := self._draw_filler(frame, fillers)) is None:
            return []
        return self._read_filler(filler, self._choose_determiner(frame, filler))

    def _choose_determiner(self, frame: np.void, filler: np.void) -> int:
        """Return the slot's determiner, or a possessive, which makes the noun more personal."""
        swaps, own = self._swaps, int(frame["word"])
        if own not in (swaps.pronoun, swaps.possessive) and not (
            own == swaps.article and filler["is_possessed"]
        ):
            return own
        draw = self._rng.random()
        if draw < _SECOND_POSSESSIVE_RATE:
            return swaps.second_possessive
        if draw < _SECOND_POSSESSIVE_RATE + _ARTICLE_RATE and not filler["takes_possessive"]:
            return swaps.article
        return swaps.possessive

    def _draw_comparison(self, frame: np.void, fillers: Table) -> list[Token]:
        """Return the words for "just like me" or "like my trousers"."""
        swaps, words = self._swaps, [int(frame["word"])]
        is_speaker = (
            self._rng.random() < _SPEAKER_SIMILE_RATE and swaps.speaker_object != MISSING_WORD
        )
        if (is_speaker or self._rng.random() < 0.5) and swaps.comparison_adverb != MISSING_WORD:
            words.insert(0, swaps.comparison_adverb)
        if is_speaker:
            return list(map(self._get_function_word, [*words, swaps.speaker_object]))
        if (filler := self._draw_filler(frame, fillers)) is None:
            return []
        phrase = self._read_filler(
            filler, swaps.possessive if filler["is_possessed"] else swaps.article
        )
        return phrase and [*map(self._get_function_word, words), *phrase]

    def _draw_verb(self, frame: np.void) -> list[Token]:
        verbs = self._swaps.verbs
        is_valid = (verbs["group"] == frame["verb_group"]) & (verbs["hash"] != frame["word_hash"])
        verb = self._draw_row(verbs[is_valid], self._usage.verbs, _VERB_PENALTY)
        return [] if verb is None else self._reader.read_words(verb["start"], verb["start"])

    def _extend_line(self, tokens: list[Token], frame: np.void) -> list[Token] | None:
        """Add a tag at the channel's rate, and a lead-in if the line copies too long a run."""
        tag_index = self._culture.draw_tag(self._rng)
        if tag_index and (tag := self._reader.read_tokens(tag_index, tag_index)):
            tokens = rendering.append_tag(tokens, *tag)
        if not (missing_words := rendering.count_missing_words(tokens)):
            return tokens
        lead_ins = self._swaps.lead_ins
        is_valid = (lead_ins["last"] + 1 - lead_ins["start"] >= missing_words) & (
            lead_ins["has_comma"] | frame["opens_with_subject"]
        )
        is_valid &= frame["takes_lead_in"]
        lead_in = self._draw_row(lead_ins[is_valid], self._usage.lead_ins, _LEAD_IN_PENALTY)
        if lead_in is None or not (
            prefix := self._reader.read_tokens(lead_in["start"], lead_in["last"])
        ):
            return None
        if WORDS.fold(prefix[-1].spelling) == WORDS.fold(tokens[0].spelling):
            return None
        return rendering.prepend_lead_in(prefix, tokens, bool(frame["keeps_capital"]))
