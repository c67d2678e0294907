"""Fits the playful mode's weights to the model-labelled rows in swap_labels/.

python -m benchmarks.fit_swaps CHAT_DIRECTORY
"""

import json
import sys
from functools import cache, partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from benchmarks.swap_candidates import STAGES, build_lexicon, list_positions, read_labels
from bot.markov.playful.analysis import Analysis
from bot.markov.playful.scoring import WEIGHTS_PATH, load_weights

_REGULARIZATION = 60
# Variants share one set of weights. This scales the features of each one's deviation from it.
_DEVIATION_SCALE = 0.6
_BIAS_SCALE = 10
_FOLD_COUNT = 5


def load_rows(stage, load_lexicon):
    """Return the labels whose candidates still exist, the feature names and their values."""
    all_labels, labels, values = read_labels(stage), [], []
    for channel in dict.fromkeys(label.channel for label in all_labels):
        analysis = Analysis(load_lexicon(channel))
        rows = {positions: row for row, positions in enumerate(list_positions(analysis, stage))}
        features = {**group for group in analysis.compute_feature_groups(stage)}
        found = [each for each in all_labels if each.channel == channel and each.positions in rows]
        labels += found
        values.append(np.column_stack([*features.values()])[[rows[x.positions] for x in found]])
    return labels, list(features), np.vstack(values).astype(float)


def fit_logistic(values, variants, targets):
    """Return each variant's weights and then its bias, with `targets` from 0 to 1."""
    mean, scale = values.mean(0), values.std(0) + 1e-6
    scaled, indicators = (values - mean) / scale, np.eye(variants.max() + 1)[variants]
    deviations = (indicators[:, :, None] * scaled[:, None]).reshape(len(scaled), -1)
    design = np.hstack([scaled, _DEVIATION_SCALE * deviations, _BIAS_SCALE * indicators])
    model = LogisticRegression(alpha=_REGULARIZATION, max_iter=300).fit(
        np.vstack([design] * 2, dtype=np.float32),
        np.repeat([1, 0], len(design)),
        np.append(targets, 1 - targets),
    )
    shared, own, biases = np.split(model.coef_[0], [len(mean), -indicators.shape[1]])
    weights = (shared + _DEVIATION_SCALE * own.reshape(-1, len(mean))) / scale
    return np.column_stack([weights, model.intercept_ + _BIAS_SCALE * biases - weights @ mean])


def cross_validate(values, variants, targets, channels):
    """Return the mean AUC within a variant, on channels that are left out of the fit."""
    scores = np.zeros(len(values))
    for train, test in GroupKFold(_FOLD_COUNT).split(values, groups=channels):
        weights = fit_logistic(values[train], variants[train], targets[train])[variants[test]]
        scores[test] = (values[test] * weights[:, :-1]).sum(1) + weights[:, -1]
    masks = [variants == variant for variant in set(variants)]
    return np.mean([roc_auc_score(targets[mask] > 0.5, scores[mask]) for mask in masks])


def fit_stage(stage, load_lexicon):
    """Humor is conditional on coherence, so it is fitted to coherent rows only."""
    labels, names, values = load_rows(stage, load_lexicon)
    channels, _, variants, coherent, funny = map(np.array, zip(*labels, strict=True))
    outputs = []
    for name, targets, rows in [
        ("coherent", coherent, slice(None)),
        ("funny", funny, coherent > 0),
    ]:
        arguments = values[rows], variants[rows], targets[rows]
        area = cross_validate(*arguments, channels[rows])
        print(f"{stage}, {name}: {len(arguments[0])} rows, AUC {area:.3f}")
        outputs.append(fit_logistic(*arguments))
    columns = np.stack(outputs, 1).reshape(-1, len(names) + 1).T.round(4).tolist()
    load_weights()[stage] = dict(zip([*names, "bias"], columns, strict=True))


def write_weights():
    """Write one line for each feature."""
    stages = [
        f'"{stage}": {{\n'
        + ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in weights.items())
        + "\n}"
        for stage, weights in load_weights().items()
    ]
    WEIGHTS_PATH.write_text("{\n" + ",\n".join(stages) + "\n}\n")


def fit_weights(chat_directory):
    load_lexicon = cache(partial(build_lexicon, chat_directory))
    for stage in STAGES:
        fit_stage(stage, load_lexicon)
    write_weights()


if __name__ == "__main__":
    fit_weights(sys.argv[1])
