import random

import pytest

from bot.markov import budget
from bot.markov.budget import WorkLimitError, spend_steps, take_within_limit
from bot.markov.corpus import Corpus, MessageChange
from bot.markov.generation import generate_sentences
from bot.markov.request import Mode, SentenceRequest
from bot.text.tokens import LETTERS, WORDS


def iter_results(step_counts):
    for step_count in step_counts:
        spend_steps(step_count)
        yield step_count


def test_results_found_before_the_limit_are_returned():
    assert take_within_limit(iter_results([1, 2, 10**9, 3]), 4) == [1, 2]


def test_reaching_the_limit_without_a_result_raises():
    with pytest.raises(WorkLimitError, match="work limit"):
        take_within_limit(iter_results([10**9]), 1)


@pytest.mark.parametrize("mode", Mode)
def test_repeated_words_end_at_the_work_limit(mode, monkeypatch):
    monkeypatch.setattr(budget, "get_step_limit", lambda _: 50_000)
    corpus = Corpus.from_messages([(1, " ".join(["lol"] * 490))] * 30)
    with pytest.raises(WorkLimitError):
        generate_sentences(
            corpus, SentenceRequest(mode=mode, count=5, random_seed=1, seed="lol lol lol lol")
        )


@pytest.mark.parametrize("mode", Mode)
def test_step_count_depends_on_neither_caches_nor_insertion_order(mode, monkeypatch):
    budgets, create_budget = [], budget.WorkBudget
    monkeypatch.setattr(
        budget, "WorkBudget", lambda limit: budgets.append(create_budget(limit)) or budgets[-1]
    )
    rng = random.Random(1)
    words = ["we", "saw", "don't", "dont", "it", *(f"thing{letter}" for letter in "abcdefghij")]
    texts = [" ".join(rng.choices(words, k=rng.randint(3, 12))) for _ in range(1500)]
    loaded, updated = Corpus.from_messages([(1, text) for text in texts]), Corpus.from_messages([])
    updated.get_chain(WORDS), updated.get_chain(LETTERS)
    for message_id in rng.sample(range(len(texts)), len(texts)):
        updated.pending_changes.append(MessageChange(message_id, texts[message_id], 1))
        updated.apply_changes()
    for corpus in (loaded, loaded, updated):
        generate_sentences(corpus, SentenceRequest(mode=mode, count=5, random_seed=1))
    assert budgets[0].spent_steps > 0
    assert budgets == [budgets[0]] * 3
