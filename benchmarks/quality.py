"""Measures what needs no rater, on held-out channels, with checks that share no code with the bot.

python -m benchmarks.quality CHAT_DIRECTORY
"""

import random
import statistics
import sys
import time
from collections import Counter
from itertools import cycle, islice, pairwise, product
from pathlib import Path

import regex

from benchmarks.channels import LARGE, SMALL, build_corpus, load_texts
from benchmarks.chat import read_chat
from bot.errors import NoResultError
from bot.markov.corpus import MessageChange
from bot.markov.generation import generate_sentences
from bot.markov.request import SCORED_MODES, Mode, SentenceRequest
from bot.text.cleaning import clean_message

_ENGLISH_FILE_STEMS = ("discord-meshcore", "gitter", "ubuntu")
_TIMED_MESSAGE_COUNT = 400_000
_ATOM = r"<a?:\w+:\d+>|<#\d+>|<t:[^>]*>"
_NOT_WORDS = regex.compile(rf"{_ATOM}|(?<!\S)(?:[:;=]['^-]?[DPpOo3]|<3)(?!\S)|[^\p{{L}}\p{{N}}\s]")
_HARMLESS = regex.compile(rf"{_ATOM}|[:;=]['^-]?[()](?!\w)|\\\*|\*\ufe0f?\u20e3")
_UNSAFE = regex.compile(
    r"https?://|www\.\w|discord\.gg/|@everyone|@here|<@|\|\||`|[\x00-\x1f]|<a?:\w+:\d*(?![\d>])"
    r"|(?:^|\s)[\u200d\ufe0f\p{Emoji_Modifier}]"
)


def split_words(text):
    return _NOT_WORDS.sub("", text).casefold().split()


def try_generate(corpus, **options):
    try:
        return generate_sentences(corpus, SentenceRequest(**options))[0]
    except NoResultError:
        return None


class CopyDetector:
    """Finds copied runs by plain string search."""

    def __init__(self, messages):
        self.messages_by_bigram = {}
        for words in map(split_words, messages):
            joined = f" {' '.join(words)} "
            for pair in set(pairwise(words)):
                self.messages_by_bigram.setdefault(pair, []).append(joined)

    def find_longest_run(self, line):
        longest = 1
        for start in range(len(line) - 1):
            found = self.messages_by_bigram.get((line[start], line[start + 1]), [])
            for end in range(start + longest + 1, len(line) + 1):
                run = f" {' '.join(line[start:end])} "
                if not (found := [message for message in found if run in message]):
                    break
                longest = end - start
        return longest


def is_unsafe(text):
    stripped = _HARMLESS.sub("", text)
    return bool(
        _UNSAFE.search(text)
        or any(stripped.count(a) != stripped.count(b) for a, b in ("()", "[]", "{}"))
        or any(stripped.count(mark) % 2 for mark in ('"', "*", "~~"))
    )


def measure_variety(messages, mode):
    """Measure 1,000 lines of four or more words, with only the stored hashes kept halfway."""
    lines, stored_hashes = [], []
    for line_count in (500, 1000):
        corpus = build_corpus(messages)
        corpus.output_history.hashes.load_hashes(stored_hashes)
        while len(lines) < line_count:
            if len(words := tuple(split_words(try_generate(corpus, mode=mode).text))) >= 4:
                lines.append(words)
        stored_hashes = corpus.output_history.hashes.pop_unsaved_hashes()
    return {
        f"{mode}: distinct": len(set(lines)) / len(lines),
        f"{mode}: top opening": max(Counter(line[:4] for line in lines).values()) / len(lines),
        f"{mode}: top ending": max(Counter(line[-2:] for line in lines).values()) / len(lines),
    }


def measure_tiny_channels(messages):
    corpora = [build_corpus(messages[start : start + 50]) for start in range(0, 500, 50)]
    lines = [try_generate(corpus) for corpus in corpora for _ in range(30)]
    return {
        "answered at 50 messages": statistics.mean(line is not None for line in lines),
        "of 4+ words": statistics.mean(len(split_words(line.text)) >= 4 for line in lines if line),
    }


def measure_seeds(messages, rng):
    corpus = build_corpus(messages)
    vocabulary = sorted({w.lower() for m in messages for w in m.split() if w.isalpha()})
    lines = [(seed, try_generate(corpus, seed=seed)) for seed in rng.sample(vocabulary, 300)]
    found = [
        line and seed in line.text.lower() and len(split_words(line.text)) >= 4
        for seed, line in lines
    ]
    return {"seeds giving a line of 4+ words": statistics.mean(map(bool, found))}


def count_violations(messages, mode, count):
    detector, violations = CopyDetector(messages), Counter()
    for line in generate_sentences(build_corpus(messages), SentenceRequest(mode=mode, count=count)):
        words = split_words(line.text)
        run = detector.find_longest_run(words) if len(words) >= 4 else 0
        violations.update(
            {
                "lines": 1,
                "whole copies": run == len(words) > 0,
                "past 70% or 15 words": run > min(15, 0.7 * len(words) + 1e-9),
                "unsafe": is_unsafe(line.text),
            }
        )
    return violations


def report_timings(directory, rng):
    """Print the CPU time of a request, in one channel made of all the English chat."""
    paths = [*Path(directory).glob(f"{stem}.jsonl*") for stem in _ENGLISH_FILE_STEMS]
    texts = filter(None, (clean_message(line.text) for line in read_chat(paths)))
    messages = list(islice(cycle(texts), _TIMED_MESSAGE_COUNT))
    corpus = build_corpus(messages)
    words = [*filter(str.isalpha, text.split()) for text in rng.sample(messages, 5000)]
    vocabulary = sorted(set(words))
    for mode, is_seeded, is_changed in product(SCORED_MODES, (False, True), (False, True)):
        try_generate(corpus, mode=mode)
        times = []
        for index in range(300):
            # Seeds are drawn as often as people use them, or evenly, and so mostly rare.
            seed = rng.choice(words if index % 2 else vocabulary) if is_seeded else ""
            if is_changed:
                text = rng.choice([rng.choice(messages), ""])
                corpus.pending_changes.append(MessageChange(rng.randrange(len(messages)), text))
            started = time.process_time()
            corpus.apply_changes()
            try_generate(corpus, mode=mode, seed=seed)
            times.append((time.process_time() - started) * 1000)
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(
            f"{mode}, {is_seeded=}, {is_changed=}: median {median:.1f} ms, p99 {p99:.1f} ms",
            flush=True,
        )


def main(directory):
    rng = random.Random(0)
    for name in SMALL:
        messages = load_texts(directory, name)
        shares = (
            {**measure_variety(messages, mode) for mode in SCORED_MODES}
            | measure_tiny_channels(messages)
            | measure_seeds(messages, rng)
        )
        print(name, ", ".join(f"{key} {share:.1%}" for key, share in shares.items()), flush=True)
    for mode in Mode:
        violations = Counter()
        for name, count in [*((name, 1000) for name in SMALL), *((name, 2000) for name in LARGE)]:
            violations.update(count_violations(load_texts(directory, name), mode, count))
        print(mode, dict(violations), flush=True)
    report_timings(directory, rng)


if __name__ == "__main__":
    main(sys.argv[1])
