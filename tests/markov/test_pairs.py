from importlib.resources import files

import numpy as np
import pytest

from bot.markov.coherent.clauses import ClauseFinder, Clauses
from bot.markov.coherent.pairs import Bodies, Partners, build_clause, iter_pairs
from bot.markov.coherent.reactions import ReactionFinder, combine_reactions
from bot.markov.coherent.sample import TokenSample
from bot.markov.corpus import Corpus, MessageChange
from bot.markov.generation import generate_reply, generate_sentences
from bot.markov.request import SCORED_MODES, Length, Mode, SeedPosition, SentenceRequest
from bot.text.cleaning import clean_message

SAMPLE = files("bot").joinpath("data/sample_chat.txt").read_text("utf-8").splitlines()
OPENERS = ["Oh", "Oh nice", "Ah", "Ah right", "That makes sense"]
RARE_TEXT = "I was late today. my neighbour keeps a quokka in his shed"


def build_messages(*extra_texts):
    """Return the sample chat with reactions, by three authors, then `extra_texts` by others."""
    texts = [
        text if number % 4 else f"{OPENERS[number % len(OPENERS)]}, {text}"
        for number, text in enumerate(SAMPLE)
    ]
    messages = [(1 + number % 3, clean_message(text)) for number, text in enumerate(texts)]
    return messages + [(10 + number, text) for number, text in enumerate(extra_texts)]


def build_finder(messages):
    chain = Corpus.from_messages(messages).get_chain()
    return ClauseFinder(TokenSample(chain, np.arange(len(chain))))


def find_word(sample, word):
    keys = sample.chain.get_keys_at(sample.positions)
    return np.flatnonzero(keys == sample.chain.find_key(word))


def render_clauses(sample, clauses):
    return [build_clause(sample, start, end).text for start, end in zip(*clauses, strict=True)]


def generate_texts(corpus, **options):
    request = SentenceRequest(mode=Mode.COHERENT, random_seed=1, **options)
    return [sentence.text for sentence in generate_sentences(corpus, request)]


def test_whole_sentence_is_the_best_clause_around_a_word():
    finder = build_finder(build_messages(RARE_TEXT))
    starts = find_word(finder.sample, "quokka")
    clauses = finder.find_enclosing_clauses(Clauses(starts, starts + 1))
    texts = render_clauses(finder.sample, clauses)
    scores = dict(zip(texts, finder.score_clauses(clauses), strict=True))
    assert max(scores, key=scores.get) == "my neighbour keeps a quokka in his shed"
    assert scores["my neighbour keeps a quokka"] > scores["my neighbour keeps a quokka in his"]


@pytest.mark.parametrize(
    ("text", "is_allowed"), [("we fed the quokka", True), ("we fed the quokka twice", False)]
)
def test_clause_is_a_whole_message_only_up_to_four_words(text, is_allowed):
    finder = build_finder(build_messages(text))
    starts = find_word(finder.sample, "quokka")
    clauses = finder.find_enclosing_clauses(Clauses(starts, starts + 1))
    assert (text in render_clauses(finder.sample, clauses)) is is_allowed


def test_best_reactions_are_the_recurring_openers():
    finder = build_finder(build_messages())
    reactions, scores = ReactionFinder(finder).find_reactions()
    best = render_clauses(finder.sample, reactions.select_rows(np.argsort(-scores)[:6]))
    assert set(OPENERS) <= set(best)


def test_second_of_two_reactions_does_not_start_with_an_interjection():
    finder = build_finder(build_messages())
    partners = combine_reactions(finder.sample, *ReactionFinder(finder).find_reactions())
    seconds = Clauses(partners.starts[:, 1], partners.ends[:, 1])
    texts = render_clauses(finder.sample, seconds.select_rows(seconds.ends > 0))
    assert "That makes sense" in texts
    assert not {"Oh nice", "Ah right"} & set(texts)


@pytest.mark.parametrize(
    ("partner", "body", "expected"),
    [
        ("Oh nice", "The kettle works", ["Oh nice, the kettle works"]),
        ("Oh nice", "Priya fixed it", ["Oh nice, Priya fixed it"]),
        ("Oh nice!", "the kettle works", ["Oh nice! The kettle works"]),
        ("That makes sense,", "The kettle works", ["That makes sense. The kettle works"]),
        ("なるほど、", "公園に行きます、", ["なるほど、公園に行きます"]),
        ("Oh nice", "nice work everyone", []),
        ("Oh", "the kettle works", []),
    ],
)
def test_pair_is_punctuated_and_avoids_a_repeated_word_or_long_overlap(partner, body, expected):
    sample = build_finder([(1, partner), (2, body), (3, "in the end")]).sample
    boundaries = np.flatnonzero(sample.is_boundary)
    clauses, scores = Clauses(boundaries[:-1] + 1, boundaries[1:]), np.zeros(1, np.float32)
    partners = Partners.from_clauses(clauses.select_rows([0]), scores)
    bodies = Bodies.from_clauses(sample, clauses.select_rows([1]), scores)
    assert [pair.text for pair in iter_pairs(sample, bodies, scores, partners, (0, 20))] == expected


def test_rare_seed_keeps_its_sentence_after_a_reaction():
    [text] = generate_texts(Corpus.from_messages(build_messages(RARE_TEXT)), seed="quokka")
    assert text.startswith(tuple(OPENERS))
    assert text.lower().endswith("my neighbour keeps a quokka in his shed")


@pytest.mark.parametrize(("position", "index"), [(SeedPosition.START, 0), (SeedPosition.END, -1)])
def test_rare_seed_is_at_the_requested_position_and_length(position, index):
    corpus = Corpus.from_messages(build_messages(RARE_TEXT))
    texts = generate_texts(corpus, seed="quokka", position=position, length=Length.SHORT, count=3)
    assert len(set(texts)) == 3
    assert all(text.lower().split()[index].strip(".,") == "quokka" for text in texts)
    assert all(len(text.split()) <= 7 for text in texts)


def test_rare_seed_output_is_independent_of_learning_order():
    messages = build_messages(RARE_TEXT)
    updated = Corpus.from_messages([(1, "")] * 200 + messages[200:])
    updated.get_chain()
    updated.pending_changes += [
        MessageChange(number, text, author_id)
        for number, (author_id, text) in enumerate(messages[:200])
    ]
    updated.apply_changes()
    expected = generate_texts(Corpus.from_messages(messages), seed="quokka", count=5)
    assert generate_texts(updated, seed="quokka", count=5) == expected


def test_reply_is_a_reaction_and_a_statement_about_the_subject():
    corpus = Corpus.from_messages(build_messages("Is a quokka a pet? I hope so", RARE_TEXT))
    reply = generate_reply(corpus, -1, "has anyone met a quokka?", lambda _: False, Mode.COHERENT)
    assert reply.text.startswith(tuple(OPENERS))
    assert "keeps a quokka" in reply.text


def test_reply_does_not_use_the_learned_prompt_as_a_source():
    messages = build_messages(RARE_TEXT)
    prompt_id = len(messages) - 1
    reply = generate_reply(
        Corpus.from_messages(messages), prompt_id, RARE_TEXT, lambda _: False, Mode.COHERENT
    )
    assert prompt_id not in reply.source_ids


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_short_prompt_gets_its_conventional_response(mode):
    corpus = Corpus.from_messages(build_messages(*["cheers", "No bother"] * 8))
    assert generate_reply(corpus, -1, "cheers!", lambda _: False, mode).text == "No bother"
