"""Estimates coherence and humor from count features, with weights fitted to model-labelled rows."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.markov.coherent.linear_model import to_log_probability
from bot.markov.playful.sample import FloatArray

# Feature values by name. The arrays have one element per candidate.
type Features = dict[str, NDArray[Any]]

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
_COHERENCE_WEIGHT = 2.0


class Estimates(NamedTuple):
    """Natural logarithms of P(coherent), and of P(funny | coherent)."""

    coherence: FloatArray
    humor: FloatArray

    @property
    def scores(self) -> FloatArray:
        return self.humor + _COHERENCE_WEIGHT * self.coherence


@cache
def load_weights() -> dict[str, Any]:
    """By stage: the weights of each feature for each output, and the outputs' biases."""
    weights: dict[str, Any] = json.loads(WEIGHTS_PATH.read_text("utf-8"))
    return weights


def compute_estimates(stage: str, feature_groups: Iterable[Features]) -> list[Estimates]:
    """Return the estimates for each variant of `stage`. A frame has one for each kind."""
    weights = load_weights()[stage]
    logits = np.array(weights["bias"], np.float32)[:, None]
    no_weights = [0] * len(logits)  # Those of a feature that has yet to be fitted.
    for features in feature_groups:
        matrix = np.array([weights.get(name, no_weights) for name in features], np.float32)
        logits = logits + matrix.T @ np.array(list(features.values()), np.float32)
    log_probabilities = to_log_probability(logits)
    return list(map(Estimates, log_probabilities[::2], log_probabilities[1::2], strict=True))
