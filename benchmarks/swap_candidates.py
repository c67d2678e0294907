"""The playful mode's candidates in a tuning channel, by stage, and the stored labels of some."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.channels import build_corpus, load_texts
from bot.markov.playful.analysis import Analysis
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.sample import Sample

LABEL_DIRECTORY = Path(__file__).with_name("swap_labels")
# In the order of fitting, because a stage's estimates are features of later ones.
STAGES = ("filler", "verb", "lead_in", "frame")
# The sample size with which the candidates are listed for labelling.
_LABELLED_TOKENS = 250_000


class Label(NamedTuple):
    channel: str
    positions: str  # A message index and token offsets, so that no text is stored.
    variant: int  # A frame's kind, or 0.
    coherent: int
    funny: float


def read_labels(stage):
    with (LABEL_DIRECTORY / f"{stage}s.csv").open(newline="") as file:
        return [
            Label(channel, positions, int(variant), int(coherent), float(funny))
            for channel, positions, variant, coherent, funny in list(csv.reader(file))[1:]
        ]


def append_labels(stage, labels):
    with (LABEL_DIRECTORY / f"{stage}s.csv").open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(labels)


def build_lexicon(chat_directory, channel):
    chain = build_corpus(load_texts(chat_directory, channel)).get_chain()
    return Lexicon(Sample(chain, _LABELLED_TOKENS))


def list_positions(analysis: Analysis, stage):
    """Return the `positions` that a label of each candidate of `stage` would have."""
    frames, lead_ins = analysis.frames, analysis.lead_ins.spans
    columns = {
        "filler": analysis.fillers,
        "verb": (analysis.verbs.first_indexes,),
        "lead_in": (lead_ins.starts, lead_ins.starts + lead_ins.lengths - 1),
        "frame": frames,
    }[stage]
    chain, positions = analysis.sample.chain, analysis.sample.positions[np.column_stack(columns)]
    # Offsets within a message stay valid when the cleaning of other messages changes.
    offsets = positions - chain.get_message_spans(positions[:, :1])[0]
    rows = np.column_stack([chain.get_message_ids(positions[:, 0]), offsets])
    return [" ".join(map(str, row)) for row in rows.tolist()]
