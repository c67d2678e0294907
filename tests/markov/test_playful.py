import re
from collections import Counter
from random import Random

import pytest

from bot.markov.coherent import generator, rare_seeds, search
from bot.markov.corpus import Corpus, MessageChange
from bot.markov.generation import SentenceStream, generate_sentences
from bot.markov.playful import scoring
from bot.markov.playful.frames import FIXED_KINDS, Kind
from bot.markov.playful.lexicon import Lexicon
from bot.markov.playful.persons import Persons
from bot.markov.playful.rendering import TokenReader
from bot.markov.playful.sample import Sample
from bot.markov.playful.search import iter_lines
from bot.markov.playful.usage import Usage
from bot.markov.request import SCORED_MODES, Mode, SeedPosition, SentenceRequest
from bot.markov.vocabulary import hash_spelling
from bot.text.tokens import WORDS

TEMPLATES = [
    "I {verb} {first}",
    "I think I {verb} it with {first}",
    "I {verb} {first} and {second} is fine",
    "I saw it in {first} and I {verb} it",
    "so I {verb} {first} with {second}",
    "it is in {first}",
    "it is not in {first}",
    "you {verb} {first} with it",
    "you {verb} me",
    "you {verb} me in it",
    "you think it is for you",
    "you saw {first} with me",
    "I {verb} it and I {verb} it in {first}",
    "well, it {verb} {first}",
    "I {verb} myself and it {verb} itself",
    "well, I'm not in {first}",
    "it looks like {first}",
    "I just like {first}",
    "it is just {first}",
    "I like it and it is like {first}",
    "I just {verb} it",
    "I {verb} {first}s",
    "I think it's not in {first}",
]
EMOJI = "<:party:123456789>"
FUNCTION_WORDS = {"the", "a", "my", "and", "is", "i", "i'm", "me", "myself", "you", "just", "like"}


def build_texts():
    """Return 2,000 messages, of which a fifth are EMOJI."""
    rng = Random(0)
    syllables = [consonant + vowel for consonant in "bdklmnprt" for vowel in "aeiou"]
    words = ["".join(rng.choices(syllables, k=3)) for _ in range(600)]

    def build_text():
        determiners = rng.choices(["the", "a", "my"], [5, 3, 2], k=2)
        first, second = (f"{determiner} {rng.choice(words)}" for determiner in determiners)
        verb = rng.choice(words[:30]) + "ed"
        return rng.choice(TEMPLATES).format(verb=verb, first=first, second=second)

    return [build_text() if number % 5 else EMOJI for number in range(2000)]


TEXTS = build_texts()


@pytest.fixture
def corpus():
    return Corpus.from_messages([(number % 2, text) for number, text in enumerate(TEXTS)])


@pytest.fixture
def uniform_weights(monkeypatch):
    """Rate every candidate alike, since the fitted weights rate invented words as poor ones."""
    weights = {stage: {"bias": [3, 0]} for stage in ("filler", "verb", "lead_in")}
    weights["frame"] = {"bias": [3, 0] * len(Kind)}
    monkeypatch.setattr(scoring, "load_weights", lambda: weights)


def generate(corpus, count=1, **options):
    return generate_sentences(corpus, SentenceRequest(count=count, **options))


def apply_changes(corpus, changes):
    corpus.pending_changes += changes
    corpus.apply_changes()


def load_model(corpus):
    return corpus.models.load_model(corpus.get_chain(), None, allow_stale=True)


def draw_lines(corpus, count):
    chain, model = corpus.get_chain(), load_model(corpus)
    lines = iter_lines(chain, model, model.find_pools(chain, None), Usage(), Random(0))
    return [next(lines) for _ in range(count)]


def test_every_content_word_comes_from_a_source_message(corpus):
    sentences = generate(corpus, 100, random_seed=1)
    assert load_model(corpus).swaps
    for text, source_ids, _ in sentences:
        sources = " ".join(TEXTS[source_id] for source_id in source_ids)
        words, source_words = (set(map(WORDS.fold, each.split())) for each in (text, sources))
        assert words - FUNCTION_WORDS <= source_words


def test_output_is_independent_of_learning_order_and_erased_messages(corpus):
    updated = Corpus.from_messages([(1, "")] * 700 + [(1, text) for text in TEXTS[700:]])
    apply_changes(updated, [MessageChange(9999, "I sold my zeppelin")])
    generate(updated)
    apply_changes(updated, [MessageChange(n, text) for n, text in enumerate(TEXTS[:700])])
    generate(updated)
    apply_changes(updated, [MessageChange(9999)])
    assert generate(updated, 50, random_seed=1) == generate(corpus, 50, random_seed=1)


def test_rare_seed_output_is_independent_of_learning_order(monkeypatch):
    limits = search.SEEDED_LIMITS._replace(sample_token_count=3000)
    monkeypatch.setattr(search, "SEEDED_LIMITS", limits)
    monkeypatch.setattr(rare_seeds, "PAIR_LIMITS", limits)
    texts = [*TEXTS[:900], "zeppelin in the sky", *TEXTS[900:]]
    shuffled = Corpus.from_messages([])
    shuffled.get_chain()
    for message_id in Random(0).sample(range(len(texts)), len(texts)):
        apply_changes(shuffled, [MessageChange(message_id, texts[message_id], 1)])
    first, second = (
        generate(each, 5, mode=Mode.COHERENT, seed="zeppelin", random_seed=1)
        for each in (shuffled, Corpus.from_messages([(1, text) for text in texts]))
    )
    assert first == second


def test_join_word_history_is_independent_of_token_ids(corpus):
    generate(corpus, 5, mode=Mode.COHERENT)
    hashes = {hash_spelling(WORDS.fold(word)) for text in TEXTS for word in text.split()}
    assert set() < corpus.output_history.join_word_counts.keys() <= hashes


def test_person_words_are_found_by_counting(corpus):
    lexicon = Lexicon(Sample(corpus.get_chain()))
    persons = Persons(lexicon)
    expected = {
        "speaker": "I",
        "speaker_copula": "I'm",
        "speaker_object": "me",
        "reflexive": "myself",
        "listener": "you",
        "copula": "is",
        "comparator": "like",
        "comparison_adverb": "just",
    }
    found = {role: lexicon.get_usual_spelling(getattr(persons, role)) for role in expected}
    assert found == expected


def test_kinds_alternate(corpus, uniform_weights):
    kinds = [line.kind for line in draw_lines(corpus, 200)]
    assert set(kinds) == set(Kind)
    assert max(Counter(kinds).values()) < 100


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        (Kind.SPEAKER_OBJECT, r"\bI\b(?!.*\byou\b).* myself\b|\byou\b.* me\b|^(?!.*\bI\b).* me\b"),
        (Kind.SPEAKER_SUBJECT, r"\bI('m (not|in|fine|for|just|like)| \w+ed)\b"),
        (Kind.VERB, r"\b\w+ed (me|myself)\b"),
        (Kind.VERB_AND_NOUN, r"\b\w+ed (my|the) \w+"),
        (Kind.SIMILE, r", (just )?like (me|(my|the) \w+)"),
    ],
)
def test_inserted_words_agree_with_their_frame(corpus, uniform_weights, kind, pattern):
    lines = [line for line in draw_lines(corpus, 300) if line.kind is kind]
    texts = [line.core_text or line.candidate.text for line in lines]
    assert texts
    assert [text for text in texts if not re.search(pattern, text)] == []


def test_frame_with_one_line_is_not_reused_with_another_lead_in_after_a_restart(corpus):
    def find_core_texts(texts):
        return {core for core in core_texts if any(core.lower() in text.lower() for text in texts)}

    lines = draw_lines(corpus, 1000)
    core_texts = {line.core_text for line in lines if line.kind in FIXED_KINDS}
    core_texts = {text for text in core_texts if text.count(" ") >= 5}
    before = find_core_texts([each.text for each in generate(corpus, 200)])
    corpus.output_history.usage = Usage()
    after = find_core_texts([each.text for each in generate(corpus, 200)])
    assert before
    assert not before & after


def test_swapped_lines_contain_no_sensitive_word():
    texts = [re.sub(r"\b[bd]\w+ed\b", "killed", text) for text in TEXTS]
    assert sum("killed it" in text for text in texts) > 10
    lines = draw_lines(Corpus.from_messages([(1, text) for text in texts]), 300)
    assert not any("killed" in line.candidate.text for line in lines)


@pytest.mark.parametrize("position", SeedPosition)
def test_seed_is_swapped_at_its_position(corpus, position):
    seed = {SeedPosition.START: "so I", SeedPosition.END: "with it"}.get(position, "think")
    for text, source_ids, _ in generate(corpus, 5, seed=seed, position=position, random_seed=1):
        assert seed in text
        assert position is not SeedPosition.START or text.startswith(seed)
        assert position is not SeedPosition.END or text.endswith(seed)
        assert any(seed in TEXTS[source_id] for source_id in source_ids)


@pytest.mark.parametrize("new_text", ["", "I sold my zeppelin"])
def test_model_is_dropped_when_a_counted_message_is_deleted_or_edited(corpus, new_text):
    load_model(corpus)
    apply_changes(corpus, [MessageChange(1, new_text)])
    assert corpus.models.nbytes == 0


def test_model_is_kept_when_a_newer_message_is_added_and_deleted(corpus):
    model = load_model(corpus)
    apply_changes(corpus, [MessageChange(3000, "I sold my zeppelin")])
    apply_changes(corpus, [MessageChange(3000)])
    assert load_model(corpus) is model


def test_model_gives_the_same_lines_after_its_chain_is_reloaded(corpus):
    expected, model = generate(corpus, 50, random_seed=1), load_model(corpus)
    corpus.evict_chains()
    assert corpus.chain_bytes == 0
    assert generate(corpus, 50, random_seed=1) == expected
    assert load_model(corpus) is model


def test_model_reads_nothing_from_a_message_that_a_reloaded_chain_lacks(corpus):
    index = load_model(corpus).index
    assert [
        token.spelling for token in TokenReader(corpus.get_chain(), index).read_tokens(1, 1)
    ] == [EMOJI]
    for first_text in ["", "an edited message"]:
        chain = Corpus.from_messages([(1, text) for text in [first_text, *TEXTS[1:]]]).get_chain()
        assert TokenReader(chain, index).read_tokens(1, 1) == []


def test_model_is_rebuilt_after_many_changes(corpus):
    model = load_model(corpus)
    apply_changes(corpus, [MessageChange(3000 + n, "I sold my zeppelin") for n in range(600)])
    assert load_model(corpus) is not model


def test_member_model_is_counted_in_corpus_size_and_freed_with_its_chain(corpus):
    corpus.get_chain(WORDS, 1)
    size_bytes = corpus.nbytes
    generate(corpus, user_id=1, random_seed=1)
    assert 0 < corpus.models.nbytes <= corpus.nbytes - size_bytes
    corpus._max_bytes = 0
    corpus.trim_to_budget()
    assert corpus.models.nbytes == 0


def test_first_sentences_of_separate_runs_have_varied_frames(corpus):
    sentences = [generate(corpus, random_seed=number)[0] for number in range(40)]
    assert len({sentence.source_ids[0] for sentence in sentences}) > 20


def test_reactions_appear_at_about_the_channel_rate(corpus):
    texts = [generate(corpus)[0].text for _ in range(400)]
    assert 40 < sum(EMOJI in text for text in texts) < 120


def test_reactions_appear_in_a_channel_too_small_for_swaps():
    corpus = Corpus.from_messages(
        [*[(1, text), (2, "lmao")] for text in TEXTS[1:60] if text != EMOJI]
    )
    texts = [generate(corpus)[0].text for _ in range(60)]
    assert load_model(corpus).swaps is None
    assert 5 < texts.count("lmao") < 40


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_sentences_do_not_repeat_across_requests(corpus, mode):
    sentences = [*generate(corpus, 50, mode=mode) for _ in range(10)]
    texts = [sentence.text for sentence in sentences if len(sentence.text.split()) >= 4]
    assert len(set(texts)) == len(texts) > 350


def test_stream_with_a_random_seed_is_repeatable_and_distinct_across_batches(corpus):
    def read_stream():
        stream = SentenceStream(SentenceRequest(mode=Mode.COHERENT, count=130, random_seed=1))
        batches = []
        while stream.remaining_count:
            batches.append(stream.generate_batch(corpus))
        return batches

    first, second = batches = read_stream()
    assert len({sentence.text for sentence in first + second}) == 130
    assert read_stream() == batches


def test_search_widens_when_its_best_joins_were_all_output(corpus, monkeypatch):
    limits = search.UNSEEDED_LIMITS._replace(fine_join_count=20)
    monkeypatch.setattr(search, "UNSEEDED_LIMITS", limits)
    monkeypatch.setattr(generator, "iter_walk_sentences", lambda *_: iter(()))
    # The best joins are the same in every search once their sources cost nothing.
    monkeypatch.setattr(search, "SOURCE_REUSE_PENALTY", 0)
    assert (
        len({each.text for each in generate(corpus, 80, mode=Mode.COHERENT, random_seed=1)}) == 80
    )
