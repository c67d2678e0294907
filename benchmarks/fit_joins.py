"""Fits the coherent mode's weights to model-labelled joins.

    python -m benchmarks.fit_joins CHAT_DIRECTORY

join_grades.csv holds no text: a row names a tuning channel, the message and word at which each
source is cut, and a blind grade from 0 (broken) to 3 (natural).
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from benchmarks.channels import build_corpus, load_texts
from bot.markov.coherent.joins import build_joins
from bot.markov.coherent.sample import TokenSample
from bot.markov.coherent.scoring import FeatureExtractor
from bot.markov.coherent.search import UNSEEDED_LIMITS
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.tokens import WORDS

GRADES = Path(__file__).with_name("join_grades.csv")
WEIGHTS = Path(__file__).parents[1] / "bot/data/join_weights.json"
_JOINS_PER_SAMPLE = 200
_TARGETS = np.array([0, 0.2, 0.75, 1], "f4")
_PENALTY = 0.015


def read_labels(path):
    """Return the integer rows of the CSV file at `path`, grouped by their first column."""
    by_channel = defaultdict(list)
    with path.open(newline="") as file:
        for channel, *numbers in list(csv.reader(file))[1:]:
            by_channel[channel].append(list(map(int, numbers)))
    return {channel: np.array(rows) for channel, rows in by_channel.items()}


def is_valid_join(messages, row):
    """Whether both cuts of `row` are still on a shared word after changes to cleaning."""
    head, tail = (WORDS.split(messages[row[n]])[row[n + 1] :] for n in (0, 2))
    return min(len(head), len(tail)) > 1 and WORDS.fold(head[0]) == WORDS.fold(tail[0])


def extract_features(chain, rows, rng):
    """Return both stages' features for `rows`, in a token sample of the size a search uses."""
    ranks = chain.get_message_ids(chain.find_positions((BOUNDARY_ID,))).searchsorted(
        rows[:, [0, 2]]
    )
    size = min(len(chain), UNSEEDED_LIMITS.sample_token_count * len(chain) // chain.token_count)
    sample = TokenSample(chain, np.union1d(ranks, rng.choice(len(chain), size, replace=False)))
    cuts = sample.positions.searchsorted(
        chain.find_positions((BOUNDARY_ID,))[ranks] + 1 + rows[:, [1, 3]]
    )
    joins = build_joins(sample, cuts[:, 0], cuts[:, 1])
    extractor = FeatureExtractor(sample)
    return extractor.extract_coarse_features(joins), extractor.extract_fine_features(joins)


def load_dataset(directory):
    """Return each stage's feature names and values, then each join's grade and channel."""
    rng = np.random.default_rng(0)
    feature_batches, grades, channels = [], [], []
    for channel, rows in read_labels(GRADES).items():
        messages = load_texts(directory, channel)
        chain = build_corpus(messages).get_chain()
        rows = np.array([row for row in rows if is_valid_join(messages, row)])
        for start in range(0, len(rows), _JOINS_PER_SAMPLE):
            feature_batches.append(
                extract_features(chain, rows[start : start + _JOINS_PER_SAMPLE], rng)
            )
        grades += rows[:, 4].tolist()
        channels += [channel] * len(rows)
    stages = [
        (list(parts[0]), np.hstack([np.array(list(p.values()), float) for p in parts]).T)
        for parts in zip(*feature_batches, strict=True)
    ]
    return *stages, np.array(grades), np.array(channels)


def fit_weights(values, targets, penalty=_PENALTY):
    """Fit a logistic regression to `targets` in [0, 1]. Return weights for unscaled values."""
    mean, scale = values.mean(0), values.std(0) + 1e-6
    inputs = np.vstack([(values - mean) / scale] * 2)
    model = LogisticRegression(C=1 / (penalty * len(values)), max_iter=500)
    model.fit(inputs, np.repeat([1, 0], len(values)), np.append(targets, 1 - targets))
    weights = model.coef_[0] / scale
    return weights, model.intercept_[0] - mean @ weights


def compute_unseen_channel_scores(values, targets, channels, penalty=_PENALTY):
    """Return each row's score under weights that were fitted without its channel."""
    scores = np.zeros(len(targets))
    for train, test in GroupKFold(5).split(values, groups=channels):
        weights, bias = fit_weights(values[train], targets[train], penalty)
        scores[test] = values[test] @ weights + bias
    return scores


def main(directory):
    coarse, fine, grades, channels = load_dataset(directory)
    targets, weights_by_stage = _TARGETS[grades], {}
    for stage, (names, values) in {"fine": fine, "coarse": coarse}.items():
        scores = compute_unseen_channel_scores(values, _TARGETS[grades], channels)
        auc = roc_auc_score(grades >= 2, scores)
        print(f"{stage}: {len(names)} features, {len(grades)} lines, unseen-channel AUC {auc:.3f}")
        weights, bias = fit_weights(values, targets)
        weights_by_stage[stage] = dict(zip(names, weights.round(3).tolist(), strict=True))
        # The first stage is a prefilter, so it is fitted to the second stage's predictions.
        targets = 1 / (1 + np.exp(-(values @ weights + bias)))
    WEIGHTS.write_text(json.dumps(weights_by_stage, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
