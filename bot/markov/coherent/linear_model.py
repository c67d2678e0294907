"""Applies the logistic regressions whose fitted weights are in bot/data/."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from bot.markov.arrays import BoolArray, FloatArray, IntArray

# For each feature name, one value per candidate.
Features = dict[str, FloatArray | BoolArray]

BIAS_NAME = "bias"


@cache
def load_weights(file_stem: str) -> dict[str, dict[str, float]]:
    return dict(json.loads(files("bot").joinpath(f"data/{file_stem}.json").read_bytes()))


def compute_log_odds(file_stem: str, model_name: str, features: Features) -> FloatArray:
    """Return the weighted sum of `features`, by the model `model_name` in `file_stem`.json."""
    weights = load_weights(file_stem)[model_name]
    scores = np.full(len(next(iter(features.values()))), weights.get(BIAS_NAME, 0), np.float32)
    for name, weight in weights.items():
        if name != BIAS_NAME:
            scores += features[name] * np.float32(weight)
    return scores


def select_best_rows(scores: NDArray[np.floating], count: int) -> IntArray:
    """Return the indexes of the `count` highest `scores`, best first."""
    return np.argsort(-scores, kind="stable")[:count]


def to_log_probability(log_odds: FloatArray) -> FloatArray:
    return -np.logaddexp(0, -log_odds, dtype=np.float32)
