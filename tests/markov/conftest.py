from itertools import count
from random import Random

import pytest

from bot.markov import generation, reply_generator


@pytest.fixture(autouse=True)
def seed_default_randomness(monkeypatch):
    """Make requests without a `random_seed` repeatable, while they still share a history."""
    default_seeds = count()

    def create_random(seed=None):
        return Random(next(default_seeds) if seed is None else seed)

    for module in (generation, reply_generator):
        monkeypatch.setattr(module, "Random", create_random)
