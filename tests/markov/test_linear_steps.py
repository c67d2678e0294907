"""Repetitive text must not take superlinear work. A step is one executed line of Python."""

import random
import sys
from contextlib import suppress

import pytest

from bot.markov.budget import WorkLimitError, limit_work
from bot.markov.chain import Chain
from bot.markov.overlap import classify_novelty
from bot.markov.privacy import contains_private_token
from bot.markov.random_walk import iter_walk_sentences
from bot.markov.segment import Segment
from bot.markov.validation import SentenceValidator
from bot.text.cleaning import clean_message
from bot.text.sanitization import escape_text, sanitize_sentence
from bot.text.tokens import LETTERS, WORDS, count_words
from bot.text.word_filter import build_word_filter

EMOJI = [
    "🙂",
    "🇫🇷",
    "🇫",
    "👍🏽",
    "👩\u200d👩\u200d👧",
    "\u200d",
    "1\ufe0f\u20e3",
    "<:wave:123>",
    ":)",
]
COMBINING_MARKS = ["\u0301", "e\u0301\u0323", "\u0e01\u0e49", "\u0915\u094d", "\ufe0f"]
WORD_UNITS = ["lol ", "a ", "ab", "猫", "don't ", "a-b ", "w0rd ", "12 ", "a.b", "a\n"]
DELIMITERS = ["(", "(a ", "a) ", "*a ", "「", '"', "_", "||"]
UNITS = EMOJI + COMBINING_MARKS + WORD_UNITS + DELIMITERS
REPEAT_COUNT = 40
GROWTH_FACTOR = 4

SMALL_CHAIN = Chain.from_texts(WORDS, ["".join(UNITS[:9]), "lol a 猫 w0rd"])
OPERATIONS = {
    "clean": clean_message,
    "load_words": lambda text: Chain.from_texts(WORDS, [clean_message(text)]),
    "load_letters": lambda text: Chain.from_texts(LETTERS, [clean_message(text)]),
    "segment": lambda text: Segment.from_page(WORDS, ([1], [text], [1])).to_bytes(),
    "count_words": count_words,
    "sanitize": sanitize_sentence,
    "escape": escape_text,
    "word_filter": lambda text: build_word_filter(("a b c",), include_slurs=True).matches(text),
    "private_token": lambda text: contains_private_token(SMALL_CHAIN, text),
    "copy_check": lambda text: classify_novelty(SMALL_CHAIN, text),
    "copy_check_of_itself": lambda text: classify_novelty(Chain.from_texts(WORDS, [text]), text),
}


def generate_patterns(random_seed, count):
    """Return every unit, and `count` random concatenations of units."""
    rng = random.Random(random_seed)
    return UNITS + ["".join(rng.choices(UNITS, k=rng.randint(2, 3))) for _ in range(count)]


def count_steps(function, *arguments):
    step_count = 0

    def trace(frame, event, argument):
        nonlocal step_count
        step_count += 1
        return trace

    previous_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(previous_trace)
    return step_count


@pytest.mark.parametrize("name", OPERATIONS)
def test_steps_grow_linearly_with_repetition(name):
    operation, superlinear_patterns = OPERATIONS[name], []
    for pattern in generate_patterns(name, 25):
        short_text = f"x {pattern * REPEAT_COUNT}x"
        long_text = f"x {pattern * REPEAT_COUNT * GROWTH_FACTOR}x"
        operation(short_text)  # Fills caches, whose misses would inflate the baseline.
        max_steps = 1.25 * GROWTH_FACTOR * count_steps(operation, short_text) + 500
        if count_steps(operation, long_text) > max_steps:
            superlinear_patterns.append(pattern)
    assert not superlinear_patterns


@pytest.mark.parametrize("tokenizer", [WORDS, LETTERS], ids=["words", "letters"])
def test_work_limit_bounds_the_steps_of_a_walk(tokenizer):
    max_steps = 10_000

    def generate_until_limit(chain, word_chain):
        validator = SentenceValidator([word_chain], None, (0, 1000), 2000, lambda text: False)
        with suppress(WorkLimitError), limit_work(max_steps):
            while True:
                list(iter_walk_sentences(chain, None, validator, random.Random(1), None))

    for pattern in generate_patterns(1, 10):
        texts = [f"x {pattern * repeat_count}x" for repeat_count in (3, 30, 300)] * 10
        chains = Chain.from_texts(tokenizer, texts), Chain.from_texts(WORDS, texts)
        assert count_steps(generate_until_limit, *chains) < 25 * max_steps, pattern
