"""Writes blind rating sheets for the held-out channels, and scores the raters' answers.

python -m benchmarks.rating sheets CHAT_DIRECTORY SHEET_DIRECTORY KEY_FILE
python -m benchmarks.rating score SHEET_DIRECTORY KEY_FILE

A rater writes NAME.answers beside each NAME.txt.
"""

import json
import random
import statistics
import sys
from collections import Counter, defaultdict
from pathlib import Path

import markovify

from benchmarks.channels import LARGE, OTHER_LANGUAGES, SMALL, load_messages
from benchmarks.sheets import read_answers, write_sheets
from bot.errors import NoResultError
from bot.markov.corpus import Corpus
from bot.markov.generation import generate_reply, generate_sentences
from bot.markov.request import SCORED_MODES, SentenceRequest
from bot.text.markup import LINE_BREAK, REMOVED_MARKER
from bot.text.tokens import WORDS
from bot.text.word_filter import build_word_filter

_COHERENT = """\
Coherent: could one person have written this as one coherent chat message? Absurd meaning is fine;
derailed grammar is not. You lack the conversation around it, so unexplained references, jargon,
user names, typos and missing punctuation are no fault.
"""
INSTRUCTIONS = {
    "lines": f"""\
Each numbered line is in the style of online chat. Ask two questions of each.
{_COHERENT}\
Funny: if the server's joke bot posted this, would a member laugh, react or screenshot it? Plausible
remarks and word salad do not count.
The letters: n = not coherent; c = coherent but not funny; f = coherent and funny.
""",
    "languages": f"""\
Each numbered line is in the style of Russian or Japanese online chat.
{_COHERENT}\
The letters: n = not coherent; c = coherent.
""",
    "replies": """\
Each numbered item is a chat message, then "=>", then a reply to it. Does the reply read as an
answer or a response to that message? It may be wrong, unhelpful or absurd, but not a non sequitur
or word salad. Funny: if the server's joke bot replied so, would a member laugh, react or screenshot
it? Jargon, typos and missing punctuation are no fault.
The letters: n = does not read as an answer; c = reads as an answer; f = does so and is funny.
""",
}
_MAX_SHEET_LINES = 480
_RUN_LENGTH = 1000
_CELL_SIZE = 100
_PLAYFUL_CELL_SIZE = 300

is_blocked = build_word_filter((), include_slurs=True).matches


def generate_text(corpus, **options):
    try:
        return generate_sentences(corpus, SentenceRequest(**options), is_blocked)[0].text
    except NoResultError:
        return None


def sample_run(messages, mode, count, rng):
    """Return `count` lines drawn at random from consecutive requests."""
    corpus = Corpus.from_messages(messages)
    return rng.sample([generate_text(corpus, mode=mode) for _ in range(_RUN_LENGTH)], count)


def sample_markovify(texts, order, count):
    model = markovify.NewlineText("\n".join(texts), state_size=order, well_formed=False)
    lines = (model.make_sentence(max_words=25) for _ in range(200 * count))
    lines = (line for line in lines if line and not is_blocked(line))
    return [line for _, line in zip(range(count), lines, strict=False)]


def select_real_texts(messages, max_words):
    return [
        text
        for _, text in messages
        if REMOVED_MARKER not in text
        and LINE_BREAK not in text
        and 4 <= len(text.split()) <= max_words
        and not is_blocked(text)
    ]


def iter_line_groups(messages, channel_count, rng):
    """Yield (label, lines) for a channel that shares each cell with `channel_count` - 1 others."""
    count = _CELL_SIZE // channel_count
    playful, coherent = SCORED_MODES
    yield playful, sample_run(messages, playful, _PLAYFUL_CELL_SIZE // channel_count, rng)
    yield coherent, sample_run(messages, coherent, count, rng)
    texts = [WORDS.join(text.split(" ")) for _, text in messages if text]
    for order in (2, 3):
        yield f"markovify, order {order}", sample_markovify(texts, order, count)
    yield "real messages", rng.sample(select_real_texts(messages, 25), count)
    counts = Counter(WORDS.fold(token) for _, text in messages for token in WORDS.split(text))
    seeds = [word for word, total in counts.items() if total <= 2 and word.isalpha()]
    corpus = Corpus.from_messages(messages)
    lines = (generate_text(corpus, seed=seed) for seed in rng.sample(seeds, len(seeds)))
    pairs = zip(range(count), filter(None, lines), strict=False)
    yield "rare seed", [line for _, line in pairs]


def iter_reply_groups(messages, count, rng):
    """Learn the first 90% of `messages`, and reply to some of the rest, half of them questions."""
    split = len(messages) * 9 // 10
    corpus, texts = Corpus.from_messages(messages[:split]), select_real_texts(messages[split:], 20)
    questions = [text for text in texts if text.endswith("?")]
    prompts = rng.sample(questions, min(count // 2, len(questions)))
    prompts += rng.sample([text for text in texts if text not in questions], count - len(prompts))
    for mode in SCORED_MODES:
        replies = [generate_reply(corpus, -1, text, is_blocked, mode).text for text in prompts]
        yield f"reply, {mode}", list(map(" => ".join, zip(prompts, replies, strict=True)))


def iter_groups(chat_directory, rng):
    """Yield (kind of sheet, label, lines)."""
    for size, names in [("2,000", SMALL), ("20,000", LARGE)]:
        for name in names:
            messages = load_messages(chat_directory, name)
            for label, lines in iter_line_groups(messages, len(names), rng):
                yield "lines", f"{label}, {size}", lines
            for label, lines in iter_reply_groups(messages, _CELL_SIZE // len(names), rng):
                yield "replies", label, lines
    for name in OTHER_LANGUAGES:
        messages = load_messages(chat_directory, name)
        for mode in SCORED_MODES:
            yield "languages", f"{name}, {mode}", sample_run(messages, mode, _CELL_SIZE, rng)


def write_rating_sheets(chat_directory, sheet_directory, key_file):
    rng, items_by_kind, labels_by_sheet = random.Random(), defaultdict(list), {}
    for kind, label, lines in iter_groups(chat_directory, rng):
        items_by_kind[kind] += [(label, line) for line in lines]
    for kind, items in items_by_kind.items():
        labels_by_sheet |= write_sheets(
            sheet_directory, kind, INSTRUCTIONS[kind], items, _MAX_SHEET_LINES, rng
        )
    Path(key_file).write_text(json.dumps(labels_by_sheet))


def score_answers(sheet_directory, key_file):
    votes_by_label = defaultdict(list)
    for _, label, vote in read_answers(sheet_directory, key_file):
        votes_by_label[label].append(vote)
    for label, votes in sorted(votes_by_label.items()):
        accepted = statistics.mean(vote != "n" for vote in votes)
        funny = statistics.mean(vote == "f" for vote in votes)
        print(f"{label}: {accepted:.0%} accepted, {funny:.0%} also funny, of {len(votes)}")


if __name__ == "__main__":
    {"sheets": write_rating_sheets, "score": score_answers}[sys.argv[1]](*sys.argv[2:])
