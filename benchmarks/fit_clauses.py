"""Fits the weights for clauses and reactions to model-labelled examples.

    python -m benchmarks.fit_clauses CHAT_DIRECTORY

clause_labels/ has one file per model, and no text. A row names a tuning channel, a message, a range
of its tokens and a label. The label is 1 for a clause that is a complete utterance, or for a
reaction that could open a reply to most messages.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.channels import load_messages
from benchmarks.fit_joins import compute_unseen_channel_scores, fit_weights, read_labels
from bot.markov.coherent import linear_model
from bot.markov.coherent.clauses import ClauseFinder, Clauses
from bot.markov.coherent.reactions import ReactionFinder
from bot.markov.coherent.sample import TokenSample
from bot.markov.corpus import Corpus
from bot.markov.vocabulary import BOUNDARY_ID

LABELS = Path(__file__).with_name("clause_labels")
WEIGHTS = Path(__file__).parents[1] / "bot/data/clause_weights.json"
_SAMPLE_MESSAGE_COUNT = 2500
_PENALTY = 0.03


def load_clauses(chain, spans):
    """Return a ClauseFinder, and the clauses of `spans`: rows of (message id, start, end)."""
    boundaries = chain.find_positions((BOUNDARY_ID,))
    ranks = chain.get_message_ids(boundaries).searchsorted(spans[:, 0])
    other_ranks = np.random.default_rng(0).permutation(len(chain))[:_SAMPLE_MESSAGE_COUNT]
    sample = TokenSample(chain, np.union1d(ranks, other_ranks))
    starts = sample.positions.searchsorted(boundaries[ranks] + 1 + spans[:, 1])
    return ClauseFinder(sample), Clauses(starts, starts + spans[:, 2] - spans[:, 1])


def extract_features(model_name, messages, spans):
    finder, clauses = load_clauses(Corpus.from_messages(messages).get_chain(), spans)
    extractor = finder if model_name == "clause" else ReactionFinder(finder)
    return extractor.extract_features(clauses)


def fit_model(directory, model_name):
    batches, labels, channels = [], [], []
    for channel, rows in read_labels(LABELS / f"{model_name}.csv").items():
        batches.append(extract_features(model_name, load_messages(directory, channel), rows))
        labels += rows[:, -1].tolist()
        channels += [channel] * len(rows)
    values = np.hstack([np.array(list(batch.values()), float) for batch in batches]).T
    labels = np.array(labels)
    auc = roc_auc_score(labels, compute_unseen_channel_scores(values, labels, channels, _PENALTY))
    print(f"{model_name}: {len(labels)} labels, unseen-channel AUC {auc:.3f}")
    weights, bias = fit_weights(values, labels, _PENALTY)
    names = [linear_model.BIAS_NAME, *batches[0]]
    return dict(zip(names, np.append(bias, weights).round(3).tolist(), strict=True))


def main(directory):
    # The clause model comes first, because its score is a feature of the other.
    for model_name in ("clause", "reaction"):
        weights = json.loads(WEIGHTS.read_bytes())
        weights[model_name] = fit_model(directory, model_name)
        WEIGHTS.write_text(json.dumps(weights, indent=1) + "\n")
        linear_model.load_weights.cache_clear()


if __name__ == "__main__":
    main(sys.argv[1])
