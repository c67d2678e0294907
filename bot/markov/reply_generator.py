"""Generates the scored modes' replies: statements about the prompt's subject."""

from collections.abc import Iterator
from itertools import islice
from random import Random

import numpy as np

from bot.markov.chain import Chain
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.output_hashes import hash_sentence
from bot.markov.overlap import Novelty
from bot.markov.playful.model import SwapModel
from bot.markov.playful.search import iter_lines
from bot.markov.replies import Prompt
from bot.markov.reply_search import ReplySearch
from bot.markov.request import Sentence
from bot.markov.validation import Candidate, SentenceValidator

_MAX_SWAP_ATTEMPTS = 10
_MAX_PAIR_ATTEMPTS = 200


def iter_replies(
    chain: Chain,
    model: SwapModel | None,
    prompt: Prompt,
    validator: SentenceValidator,
    history: OutputHistory,
) -> Iterator[Sentence]:
    """Yield replies, best first, and add them to `history`. With `model`, swaps come first."""
    rng = Random()
    numpy_rng = np.random.default_rng(rng.getrandbits(64))
    search = ReplySearch(chain, numpy_rng, prompt, history.source_counts)

    def iter_swaps() -> Iterator[Candidate]:
        if model:
            pools = model.find_reply_pools(chain, prompt.keyword_weights)
            lines = iter_lines(chain, model, pools, history.usage, rng)
            yield from (line.candidate for line in islice(lines, _MAX_SWAP_ATTEMPTS))

    def validate_candidate(candidate: Candidate) -> Sentence | None:
        result = validator.validate_candidate(chain, candidate)
        if not result or result.novelty is not Novelty.NEW:
            return None
        return None if history.contains_text(result.sentence.text) else result.sentence

    def iter_valid(candidates: Iterator[Candidate]) -> Iterator[tuple[Candidate, Sentence]]:
        for candidate in candidates:
            is_overused = history.is_ending_overused(candidate.text)
            if not is_overused and (sentence := validate_candidate(candidate)):
                history.add_sentence(sentence)
                yield candidate, sentence

    for _, reply in iter_valid(search.iter_formulas()):
        yield reply
    for swap, sentence in iter_valid(iter_swaps()):
        opened = map(validate_candidate, search.iter_opened_forms(swap))
        reply = next(filter(None, opened), sentence)
        if reply is not sentence:
            history.hashes.add_hash(hash_sentence(reply.text))
        yield reply
    for _, reply in iter_valid(islice(search.iter_pairs(), _MAX_PAIR_ATTEMPTS)):
        yield reply
