import math
import random
from collections import Counter

import numpy as np
import pytest

from bot.markov import chain as chain_module
from bot.markov.arrays import ArrayBuilder
from bot.markov.chain import Chain
from bot.markov.segment import Segment
from bot.markov.vocabulary import BOUNDARY_ID
from bot.text.tokens import LETTERS, WORDS
from tests.naive import count_transitions_naively, read_transition_counts


def count_transitions(chain, history):
    return chain.count_transitions(tuple(map(chain.find_key, chain.tokenizer.split(history))))


def test_states_ignore_case_and_attached_punctuation():
    chain = Chain.from_texts(
        WORDS, ["Dragons, frankly, hate soup", "dragons hate", "(DRAGONS) hate!"]
    )
    assert count_transitions(chain, "dragons") == {"frankly": 1, "hate": 2}
    assert count_transitions(chain, "hate") == {"soup": 1, None: 2}


def test_hash_sign_is_not_the_end_marker():
    assert count_transitions(Chain.from_texts(LETTERS, ["a#b", "a"]), "a") == {"#": 1, None: 1}


def test_text_shorter_than_the_order_is_counted():
    chain = Chain.from_texts(LETTERS, ["hi"])
    assert chain.count_transitions((BOUNDARY_ID, chain.find_key("h"), chain.find_key("i"))) == {
        None: 1
    }


def test_letter_states_include_spaces_and_commas():
    chain = Chain.from_texts(LETTERS, ["a, b", "a,c", "ab"])
    assert count_transitions(chain, "a,") == {" ": 1, "c": 1}
    assert count_transitions(chain, "a, ") == {"b": 1}


def test_overlapping_occurrences_are_counted():
    assert count_transitions(Chain.from_texts(LETTERS, ["aaaaaaa"]), "aa") == {"a": 5, None: 1}


def test_removed_word_has_no_key():
    chain = Chain.from_texts(WORDS, ["I collect marmots", "I collect stamps"])
    chain.remove_message(0)
    chain.remove_message(0)
    assert chain.find_key("marmots") is None
    assert len(chain) == 1
    assert count_transitions(chain, "collect") == {"stamps": 1}


def test_only_the_newest_pages_within_max_bytes_are_loaded():
    pages = [([n], [f"word{n} " * 50 + "end"], [1]) for n in range(100, 0, -1)]
    chain = Chain(WORDS, pages, max_bytes=10_000)
    assert chain.is_partial
    assert chain.find_key("word100")
    assert not chain.find_key("word1")


def test_segments_and_text_pages_load_in_order():
    texts = [f"Shared word{n % 7}, {'long' * 5}{n % 3} end{n}" for n in range(3000)]
    pages = [(range(n, n + 100), texts[n : n + 100], [1] * 100) for n in range(2900, -1, -100)]
    mixed = [Segment.from_page(WORDS, page) if i % 4 else page for i, page in enumerate(pages)]
    chain = Chain(WORDS, mixed)
    spellings = map(chain.get_spelling_at, range(1, len(chain.tokens) - 1))
    assert " ".join(spellings) == "  ".join(texts)
    assert read_transition_counts(chain) == count_transitions_naively(WORDS, texts)


@pytest.mark.parametrize("chunk_length", [0, 3, 100_000, 800_000])
def test_array_builder_keeps_the_order_of_chunks_as_it_grows(chunk_length):
    values, builder = np.arange(4 * chunk_length), ArrayBuilder(np.int32)
    for chunk in reversed(np.split(values, 4)):
        builder.prepend(chunk)
    assert np.array_equal(builder.build().values, values)


def test_scan_and_index_find_the_same_positions(monkeypatch):
    rng = random.Random(1)
    spellings = ["rare", "Few", "few,", *(f"many{'!' * n}" for n in range(20)), "last"]
    texts = [" ".join(rng.choices(spellings, k=9)) for _ in range(8000)]

    def find_all_positions(index_cost):
        monkeypatch.setattr(chain_module, "_INDEX_COST", index_cost)
        chain = Chain.from_texts(WORDS, texts)
        chain.update_messages({5: "", 3: "few rare new", 9000: "many new"})
        keys = [*map(chain.find_key, ["rare", "few", "many", "new"]), BOUNDARY_ID]
        return [chain.find_positions((key,)).tolist() for key in keys]

    assert find_all_positions(0) == find_all_positions(math.inf)


@pytest.mark.parametrize("index_cost", [0, 20, math.inf])
@pytest.mark.parametrize("tokenizer", [WORDS, LETTERS])
def test_random_updates_preserve_counts_and_position_order(tokenizer, index_cost, monkeypatch):
    monkeypatch.setattr(chain_module, "_INDEX_COST", index_cost)
    rng = random.Random(1)
    chain, texts = Chain(tokenizer), {}
    for step in range(1, 3001):
        message_id = rng.randrange(300)
        if rng.random() < 0.3:
            chain.remove_message(message_id)
            texts.pop(message_id, None)
        else:
            page = {
                page_id: " ".join(rng.choices(["a", "B", "b,", "c"], k=rng.randint(0, 7)))
                for page_id in [message_id, *rng.sample(range(300), rng.choice([0, 0, 5]))]
            }
            chain.update_messages(page)
            texts = {page_id: text for page_id, text in (texts | page).items() if text}
        if step % 150 == 0:
            assert read_transition_counts(chain, 3) == count_transitions_naively(
                tokenizer, texts.values(), 3
            )
            ids = chain.get_message_ids(chain.find_positions((chain.find_key("b"),))).tolist()
            assert ids == sorted(ids)
            assert Counter(ids) == +Counter({i: t.lower().count("b") for i, t in texts.items()})


@pytest.mark.parametrize("bigram_count", [10, 2000])
def test_frequent_bigram_is_sampled_in_proportion_to_counts(bigram_count):
    """Covers rejection sampling, and its fallback to all positions when no sample matches."""
    texts = (
        ["go on left"] * (bigram_count * 9 // 10)
        + ["go on right"] * (bigram_count // 10)
        + ["on go"] * 3000
    )
    chain, rng = Chain.from_texts(WORDS, texts), random.Random(1)
    state = chain.find_key("go"), chain.find_key("on")
    next_word_counts = Counter(
        chain.get_spelling_at(chain.sample_position(state, rng) + 2) for _ in range(4000)
    )
    assert next_word_counts.keys() == {"left", "right"}
    assert next_word_counts["left"] / 4000 == pytest.approx(0.9, abs=0.015)
