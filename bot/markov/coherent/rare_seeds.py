"""Generates pairs for a seed whose few occurrences seldom offer a good join on their own."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.random import Generator

from bot.markov.arrays import IntArray
from bot.markov.chain import Chain
from bot.markov.coherent.clauses import ClauseFinder, Clauses
from bot.markov.coherent.linear_model import select_best_rows, to_log_probability
from bot.markov.coherent.pairs import Bodies, Partners, iter_pairs
from bot.markov.coherent.reactions import ReactionFinder, combine_reactions
from bot.markov.coherent.search import (
    PAIR_LIMITS,
    count_source_uses,
    draw_sample,
    find_seed_starts,
    search_joins,
)
from bot.markov.request import SeedPosition
from bot.markov.seeds import Seed
from bot.markov.validation import Candidate

MAX_RARE_SEED_COUNT = 5  # A more frequent seed has enough joins.

_MAX_BODIES = 60
_MAX_NEIGHBOUR_DISTANCE = 2
# These are on the scale of a log-probability.
_NEIGHBOUR_PENALTY = 0.05
_REACTION_WEIGHT = 0.2
_REACTION_REUSE_PENALTY = 0.2
_NOISE_SCALE = 0.1


def iter_rare_seed_candidates(
    chain: Chain,
    rng: Generator,
    word_range: tuple[float, float],
    seed: Seed,
    source_counts: Mapping[int, int],
) -> Iterator[Candidate]:
    """Yield candidates with `seed`, best first. `source_counts` is as in `search_joins`."""
    sample = draw_sample(chain, rng, PAIR_LIMITS, seed)
    finder = ClauseFinder(sample)
    starts = np.flatnonzero(find_seed_starts(sample, seed))
    spans = Clauses(starts, starts + len(seed.state))
    clauses = finder.find_enclosing_clauses(spans)
    if seed.position is SeedPosition.START:
        clauses = clauses.select_rows(np.isin(clauses.starts, spans.starts))
    elif seed.position is SeedPosition.END:
        clauses = clauses.select_rows(np.isin(clauses.ends, spans.ends))
    bodies = Bodies.from_clauses(sample, clauses, finder.score_clauses(clauses))
    reactions, scores = ReactionFinder(finder).find_reactions()
    scores -= _REACTION_REUSE_PENALTY * count_source_uses(sample, source_counts)[reactions.starts]
    scores += rng.gumbel(0, _NOISE_SCALE, len(scores))
    partners = combine_reactions(sample, reactions, scores)
    partners.scores[:] *= _REACTION_WEIGHT
    partners = partners.append_rows(_find_neighbours(finder, starts[:1]))
    partners = partners.append_rows(Partners.build_empty(0))
    if seed.position is not SeedPosition.ANYWHERE:
        partners.is_after[:] = seed.position is SeedPosition.START
    # This comes last, because it cuts the sample's sentences at a seed with a position.
    _, joins, join_scores, _ = search_joins(sample, rng, PAIR_LIMITS, (0, word_range[1]), seed, {})
    bodies = bodies.append_rows(Bodies.from_joins(sample, joins, join_scores))
    bodies = bodies.select_rows(select_best_rows(bodies.scores, _MAX_BODIES))
    return iter_pairs(sample, bodies, to_log_probability(bodies.scores), partners, word_range)


def _find_neighbours(finder: ClauseFinder, indexes: IntArray) -> Partners:
    """Return the clauses of nearby messages by the author of the one token at `indexes`."""
    sample = finder.sample
    offsets = sample.message_ranks - sample.message_ranks[sample.message_indexes[indexes]]
    offsets = offsets[sample.message_indexes]
    is_near = abs(offsets) <= _MAX_NEIGHBOUR_DISTANCE
    clauses = finder.find_delimited_clauses(is_near & sample.is_sentence_start)
    authors = sample.chain.get_author_ids(sample.positions[np.append(indexes, clauses.starts)])
    clauses = clauses.select_rows(authors[1:] == authors[0])
    scores = to_log_probability(finder.score_clauses(clauses)) - _NEIGHBOUR_PENALTY
    return Partners.from_clauses(clauses, scores)._replace(is_after=offsets[clauses.starts] > 0)
