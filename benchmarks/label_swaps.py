"""Writes sheets of the playful mode's unlabelled candidates, and stores a rater's answers.

python -m benchmarks.label_swaps sheets CHAT_DIRECTORY SHEET_DIRECTORY KEY_FILE STAGE COUNT
python -m benchmarks.label_swaps add SHEET_DIRECTORY KEY_FILE

STAGE is filler, verb, lead_in or frame. COUNT is per channel, and for frames per kind.
A rater writes NAME.answers beside each NAME.txt.
"""

import json
import sys
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.channels import LABELLED
from benchmarks.sheets import read_answers, write_sheets
from benchmarks.swap_candidates import append_labels, build_lexicon, list_positions, read_labels
from bot.markov.playful import tables
from bot.markov.playful.analysis import Analysis
from bot.markov.playful.frames import Kind
from bot.markov.playful.model import SwapModel
from bot.markov.playful.rendering import build_candidate
from bot.markov.playful.sample import MISSING_WORD
from bot.markov.playful.search import Search
from bot.markov.playful.usage import Usage
from bot.text.tokens import WORDS

# The values of a label's `coherent` and `funny`, by the rater's letter.
_VALUES = {"n": (0, 0), "c": (1, 0), "m": (1, 0.25), "f": (1, 1)}
_LINE_INSTRUCTIONS = """\
Each numbered line is in the style of online chat. Ask two questions of each.
Coherent: could one person have written this as one coherent chat message? Absurd meaning is fine;
derailed grammar, a wrong pronoun case or agreement, or an unfinished thought is not. Unexplained
references, jargon, user names, typos and missing punctuation are no fault.
Funny: if the server's joke bot posted this, would a member laugh, react or screenshot it? Plausible
remarks and word salad do not count.
The letters: n = not coherent; c = coherent but not funny; m = coherent and mildly amusing;
f = coherent and funny.
"""
_INSTRUCTIONS = {
    "filler": """\
Each numbered item may be a noun phrase. A joke bot will put it into sentences such as "I had to
reboot X twice". The letters: n = not a complete noun phrase; c = one, but abstract or jargon;
m = a mildly amusing one; f = one that would make such sentences funny, as a relative, body part,
animal, food or garment does. A misspelled word is c at best.
""",
    "verb": """\
Each numbered word may be a verb in any form. A joke bot will use it in sentences such as "I had to
X my wife" and "I just X myself". The letters: n = not a verb that takes a plain direct object;
c = one, but ordinary or vague there; m = mildly amusing; f = funny there, as a technical or
physical action meant for things is ("reformat", "solder", "uninstalled").
""",
    "lead_in": """\
Each numbered item is the opening of a chat message. A joke bot will put it before statements such
as "I'm not waterproof" and "the router went to bed early".
The letters: n = the result would not be one complete, grammatical message (as after "if", "can",
"when" or a user name); c = it would be; m = it would be, and reads naturally in any conversation;
f = it would be, and adds to the joke (as "unfortunately", "turns out" and "to be fair" do).
""",
    "frame": _LINE_INSTRUCTIONS,
}
_SHEET_LINES = 1000
# Candidates are drawn by their current score plus noise, so that some poor ones are labelled too.
_NOISE_SCALE = 0.5
# A frame is shown with one of the best few fillers, so that its label says little about those.
_FILLER_COUNT = 20


def iter_line_candidates(analysis, kind, rng):
    """Yield (row, score, a function that renders the line)."""
    model = SwapModel(analysis.lexicon)
    if not (swaps := model.swaps):
        return
    rows = np.flatnonzero(analysis.inserted_words[kind] != MISSING_WORD)
    columns = tables.compute_frame_columns(analysis, kind, rows)
    swaps.spellings |= {word: analysis.lexicon.get_usual_spelling(word) for word in columns["word"]}
    search = Search(analysis.sample.chain, model, swaps, Usage(), rng)
    for index, row in enumerate(rows):

        def render_line(index=index):
            frame = {name: values[index] for name, values in columns.items()}
            tokens = search.fill_frame(frame, swaps.fillers[:_FILLER_COUNT])
            return tokens and build_candidate(tokens).text

        yield row, columns["score"][index], render_line


def iter_word_candidates(analysis, stage):
    lead_ins, verbs = analysis.lead_ins.spans, analysis.verbs.first_indexes
    spans = {
        "verb": (verbs, verbs),
        "lead_in": (lead_ins.starts, lead_ins.starts + lead_ins.lengths - 1),
    }.get(stage, analysis.fillers)
    scores = getattr(analysis, f"{stage}_estimates").scores
    for row, (start, last) in enumerate(zip(*spans, strict=True)):
        text = WORDS.join(map(analysis.sample.get_spelling, range(start, last + 1)))
        yield row, scores[row], lambda text=text: text


def iter_items(chat_directory, stage, count, rng):
    """Yield ((stage, the first three fields of a label), the text to rate)."""
    known_keys = {label[:3] for label in read_labels(stage)}
    variants = list(Kind) if stage == "frame" else [0]
    for channel in LABELLED:
        analysis = Analysis(build_lexicon(chat_directory, channel))
        positions = list_positions(analysis, stage)
        for variant in variants:
            candidates = list(
                iter_line_candidates(analysis, variant, rng)
                if stage == "frame"
                else iter_word_candidates(analysis, stage)
            )
            candidates.sort(key=lambda each: np.log(rng.expovariate()) * _NOISE_SCALE - each[1])
            items = (
                ((stage, *key), text)
                for row, _, render_text in candidates
                if (key := (channel, positions[row], variant)) not in known_keys
                and (text := render_text())
            )
            yield from (item for _, item in zip(range(count), items, strict=False))


def write_label_sheets(chat_directory, sheet_directory, key_file, stage, count):
    rng = Random()
    items = list(iter_items(chat_directory, stage, int(count), rng))
    keys = write_sheets(sheet_directory, stage, _INSTRUCTIONS[stage], items, _SHEET_LINES, rng)
    Path(key_file).write_text(json.dumps(keys))


def add_labels(sheet_directory, key_file):
    for _, (stage, *key), letter in read_answers(sheet_directory, key_file):
        append_labels(stage, [(*key, *_VALUES[letter])])


if __name__ == "__main__":
    {"sheets": write_label_sheets, "add": add_labels}[sys.argv[1]](*sys.argv[2:])
