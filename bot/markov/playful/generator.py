"""Generates the playful mode's sentences, and falls back to the coherent mode."""

import itertools
from collections.abc import Iterator
from random import Random

from bot.markov.chain import Chain
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.output_hashes import hash_sentence
from bot.markov.overlap import Novelty
from bot.markov.playful.model import SwapModel
from bot.markov.playful.rendering import TokenReader, build_candidate
from bot.markov.playful.search import iter_lines
from bot.markov.request import SeedPosition, Sentence
from bot.markov.validation import Candidate, SentenceValidator
lazy from bot.markov.coherent.generator import iter_coherent_sentences

_MAX_CONSECUTIVE_REJECTIONS = 40


def iter_playful_sentences(
    chain: Chain,
    model: SwapModel,
    validator: SentenceValidator,
    rng: Random,
    history: OutputHistory,
    count: int,
) -> Iterator[Sentence]:
    """Yield distinct sentences until none is left, avoiding those in `history` and adding to it.

    `model` is that of `chain`. `count` is the number that the caller will take.
    """
    yielded_texts: set[str] = set()
    # A seed that is the filler would otherwise end many sentences in a row.
    varies_endings = validator.seed and validator.seed.position is not SeedPosition.END

    def accept_candidate(candidate: Candidate, core_text: str | None = None) -> Sentence | None:
        if core_text and history.contains_text(core_text):
            return None
        result = validator.validate_candidate(chain, candidate)
        if not result or result.novelty is not Novelty.NEW:
            return None
        if result.sentence.text in yielded_texts or history.contains_text(result.sentence.text):
            return None
        if varies_endings and history.is_ending_overused(result.sentence.text):
            return None
        history.add_sentence(result.sentence)
        # The same joke with another lead-in is a repeat too.
        if core_text and not history.contains_text(core_text):
            history.hashes.add_hash(hash_sentence(core_text))
        return result.sentence

    def iter_new_sentences() -> Iterator[Sentence]:
        min_words, max_words = validator.word_range
        pools = model.find_pools(chain, validator.seed)
        if max_words < float("inf"):
            pools = [pool.filter_lengths(min_words, max_words) for pool in pools]
        lines = iter_lines(chain, model, pools, history.usage, rng)
        results = (accept_candidate(line.candidate, line.core_text) for line in lines)
        while sentence := next(
            filter(None, itertools.islice(results, _MAX_CONSECUTIVE_REJECTIONS)), None
        ):
            yield sentence
        joins = iter_coherent_sentences(chain, validator, rng, history, count)
        yield from (each for each in joins if each.text not in yielded_texts)

    def draw_reaction() -> Sentence | None:
        indexes = None if validator.seed else model.culture.draw_reaction(rng)
        tokens = indexes and TokenReader(chain, model.index).read_tokens(indexes[0], indexes[-1])
        return accept_candidate(build_candidate(tokens)) if tokens else None

    sentences = iter_new_sentences()
    while sentence := draw_reaction() or next(sentences, None):
        yielded_texts.add(sentence.text)
        yield sentence
