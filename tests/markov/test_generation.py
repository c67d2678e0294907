import random
import re
from collections import Counter
from contextlib import suppress
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import BadInputError, MynahError, NoResultError, NothingLearnedError
from bot.markov import queries
from bot.markov.coherent.output_history import OutputHistory
from bot.markov.corpus import Corpus, MessageChange
from bot.markov.generation import generate_reply, generate_sentences
from bot.markov.request import SCORED_MODES, Length, Mode, SeedPosition, Sentence, SentenceRequest
from bot.text.cleaning import clean_message
from bot.text.phrases import compile_phrase_matcher
from bot.text.tokens import LETTERS

SAMPLE = files("bot").joinpath("data/sample_chat.txt").read_text("utf-8").splitlines()
JAPANESE = [
    "今日は天気が良いので、公園を散歩しました。",
    "明日は仕事が早いので、もう寝ようと思います。",
    "昨日は友達と公園を走ってから、カレーを食べました。",
    "週末は家族とカレーを作ろうと思います。",
]
THAI = ["วันนี้อากาศดีมากเลยไปเดินเล่นที่สวน", "เมื่อวานกินข้าวอร่อยมากเลยอยากกินอีกครั้ง"]

parametrize_modes = pytest.mark.parametrize("mode", Mode)


def build_corpus(*texts):
    return Corpus.from_messages([(None, clean_message(text)) for text in texts])


def generate_texts(corpus, count=1, random_seed=1, **options):
    request = SentenceRequest(count=count, random_seed=random_seed, **options)
    return [sentence.text for sentence in generate_sentences(corpus, request)]


def split_words(text):
    return re.findall(r"\w+", re.sub("['’-]", "", text.lower()))


def test_letters_mode_at_order_three_yields_exactly_both_crossovers():
    corpus = build_corpus("I really like coding", "I really love chatting")
    sentences = generate_texts(corpus, 100, mode=Mode.LETTERS, order=3)
    assert set(sentences) == {"I really like chatting", "I really love coding"}


@pytest.mark.parametrize("mode", [Mode.CLASSIC, Mode.LETTERS])
def test_sampling_is_weighted_by_transition_counts(mode):
    sentences = Counter(
        generate_texts(build_corpus(*["go left"] * 9, "go right"), 4000, mode=mode, order=2)
    )
    assert sentences.keys() == {"go left", "go right"}
    assert sentences["go left"] / 4000 == pytest.approx(0.9, abs=0.015)


def test_only_transition_has_probability_one():
    table = queries.get_transitions(build_corpus("My name is Pablo"), "name", Mode.LETTERS)
    assert table.transitions == [(" ", 1, 1.0)]


@parametrize_modes
def test_sentence_is_never_a_substring_of_a_message(mode):
    texts = [*SAMPLE[:50], "my locker code is 4417 tell nobody"]
    corpus_text = " | ".join(" ".join(split_words(text)) for text in texts)
    for sentence in generate_texts(build_corpus(*texts), 200, mode=mode):
        assert (
            len(split_words(sentence)) < 4
            or f" {' '.join(split_words(sentence))} " not in f" {corpus_text} "
        )


@parametrize_modes
def test_error_is_raised_when_only_copies_are_possible(mode):
    with pytest.raises(NoResultError, match="Nothing new"):
        generate_texts(build_corpus("black dog runs home"), mode=mode)


@parametrize_modes
def test_unknown_seed_raises_error_with_close_matches(mode):
    with pytest.raises(NoResultError, match=r"not seen here.*warm"):
        generate_texts(build_corpus("cats like warm laps"), mode=mode, seed="warmm")


@parametrize_modes
@pytest.mark.parametrize(
    ("seed", "expected"), [("dragons", "Dragons"), ("WON’T!", "won't"), ("🐉", "🐉")]
)
def test_seed_matches_regardless_of_case_and_punctuation(mode, seed, expected):
    corpus = build_corpus("Dragons, frankly, hate the soup🐉 and won't eat it", *SAMPLE[:200])
    assert all(
        expected.lower() in sentence.lower()
        for sentence in generate_texts(corpus, 5, mode=mode, seed=seed)
    )


@parametrize_modes
def test_sentences_contain_the_seed_and_some_extend_left(mode):
    sentences = [
        split_words(sentence)
        for sentence in generate_texts(build_corpus(*SAMPLE), 60, mode=mode, seed="goose")
    ]
    assert all("goose" in sentence for sentence in sentences)
    assert any(sentence.index("goose") > 2 for sentence in sentences)


@parametrize_modes
def test_partially_matched_seed_is_stripped_of_emphasis_and_continued(mode):
    for sentence in generate_texts(
        build_corpus(*SAMPLE), 10, mode=mode, seed="**zeppelins** fear the goose"
    ):
        assert sentence.startswith("zeppelins fear the goose")
        assert len(split_words(sentence)) > 4


@pytest.mark.parametrize("prefix", ["@everyone", "<@111>", "`code`", "||hush||", "www.example.com"])
def test_seed_with_unlearnable_content_is_rejected(prefix):
    corpus, seed = build_corpus(*SAMPLE), f"{prefix} the goose"
    with pytest.raises(NoResultError, match="never learned"):
        generate_texts(corpus, seed=seed)
    with pytest.raises(NoResultError, match="never learned"):
        queries.get_transitions(corpus, seed, Mode.CLASSIC)


def test_unknown_history_suggests_its_known_last_word():
    with pytest.raises(NoResultError, match="Close matches: goose"):
        queries.get_transitions(build_corpus(*SAMPLE), "zeppelin goose", Mode.CLASSIC)


def test_rare_seed_in_large_corpus_yields_a_new_sentence():
    rng = random.Random(1)
    other_texts = [f"{rng.choice(SAMPLE)} {n}" for n in range(10_000)]
    [sentence] = generate_texts(
        build_corpus(*other_texts, "my neighbour keeps a quokka"), seed="quokka"
    )
    assert "quokka" in sentence
    assert sentence not in "my neighbour keeps a quokka"


def test_sentence_of_up_to_three_words_may_repeat_a_message():
    assert generate_texts(build_corpus("hello all", "lol"), seed="hello") == ["hello all"]


def test_ten_messages_are_enough_to_generate():
    assert all(
        len(split_words(sentence)) >= 4
        for sentence in generate_texts(build_corpus(*SAMPLE[:10]), 3)
    )


@parametrize_modes
def test_output_has_no_spoiler_or_unbalanced_bracket(mode):
    corpus = build_corpus(
        "it was ||the old butler|| again", "ask the old cook (twice or more)", *SAMPLE[:30]
    )
    for sentence in generate_texts(corpus, 100, mode=mode):
        assert not re.search(r"butler|\|", sentence)
        assert sentence.count("(") == sentence.replace(":)", "").count(")")


@parametrize_modes
@pytest.mark.parametrize(
    ("length", "min_words", "max_words"),
    [(Length.SHORT, 1, 7), (Length.MEDIUM, 8, 20), (Length.LONG, 21, 60)],
)
def test_word_count_is_within_the_requested_length(mode, length, min_words, max_words):
    sentences = generate_texts(build_corpus(*SAMPLE), 10, mode=mode, length=length)
    assert all(min_words <= len(sentence.split()) <= max_words for sentence in sentences)


@parametrize_modes
@pytest.mark.parametrize(("texts", "seed"), [(JAPANESE, "公園"), (THAI, "มาก")])
def test_unspaced_scripts_are_output_without_spaces(mode, texts, seed):
    for sentence in generate_texts(build_corpus(*texts), 10, mode=mode, seed=seed):
        assert seed in sentence
        assert sentence.isprintable()
        assert " " not in sentence


@parametrize_modes
@pytest.mark.parametrize("seed", ["", "goose", "starter"])
def test_output_for_a_random_seed_depends_only_on_current_messages(mode, seed):
    texts = [clean_message(text) for text in SAMPLE]
    updated_corpus = Corpus.from_messages([(None, text) for text in texts[:100]])
    generate_texts(updated_corpus, 3, None, mode=mode)
    additions = [MessageChange(n, texts[n]) for n in range(len(texts) - 1, 99, -1)]
    updated_corpus.pending_changes += [
        MessageChange(7, "a goose for a while"),
        MessageChange(999, "gone"),
        *additions,
    ]
    updated_corpus.pending_changes += [MessageChange(7, texts[7]), MessageChange(999)]
    updated_corpus.apply_changes()
    generate_texts(updated_corpus, 3, None, mode=mode)
    assert generate_texts(updated_corpus, 5, mode=mode, seed=seed) == generate_texts(
        build_corpus(*SAMPLE), 5, mode=mode, seed=seed
    )


def test_coherent_sentences_are_distinct_and_have_two_sources():
    corpus = build_corpus(*SAMPLE)
    sentences = [
        generate_sentences(corpus, SentenceRequest(mode=Mode.COHERENT))[0] for _ in range(100)
    ]
    assert len({sentence.text for sentence in sentences}) == 100
    for text, (first, second), _ in sentences:
        assert split_words(text)[0] in split_words(SAMPLE[first])
        assert split_words(text)[-1] in split_words(SAMPLE[second])


def test_prefix_is_overused_for_the_next_ten_sentences():
    history = OutputHistory()
    history.add_sentence(Sentence("Yes, that is me, thanks", ()))
    for number in range(10):
        assert history.is_prefix_overused("yes that is me again")
        history.add_sentence(Sentence(f"line {number}", ()))
    assert not history.is_prefix_overused("yes that is me again")


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_removed_message_is_not_used_as_a_source(mode):
    corpus = build_corpus(*SAMPLE)
    generate_sentences(corpus, SentenceRequest(mode=mode))
    corpus.pending_changes += map(MessageChange, range(300))
    corpus.apply_changes()
    assert all(
        min(sentence.source_ids) >= 300
        for sentence in generate_sentences(corpus, SentenceRequest(mode=mode, count=5))
    )


@parametrize_modes
def test_blocked_word_is_never_output(mode):
    sentences = generate_sentences(
        build_corpus(*SAMPLE),
        SentenceRequest(mode=mode, count=100),
        compile_phrase_matcher("goose"),
    )
    assert not any("goose" in split_words(sentence.text) for sentence in sentences)


def test_user_id_restricts_sources_and_seeds_to_that_author():
    corpus = Corpus.from_messages([(n % 2, clean_message(text)) for n, text in enumerate(SAMPLE)])
    sentences = generate_sentences(corpus, SentenceRequest(user_id=1, count=20))
    assert {source_id % 2 for sentence in sentences for source_id in sentence.source_ids} == {1}
    with pytest.raises(NoResultError, match="not seen here"):
        generate_texts(corpus, user_id=1, seed="I defrauded the goose")


def test_reply_contains_the_rarest_known_word_and_is_not_an_echo():
    message_text = "is the sourdough flibbering"
    sentence = generate_reply(
        build_corpus(*SAMPLE, message_text), len(SAMPLE), message_text, lambda text: False
    )
    assert "sourdough" in split_words(sentence.text)
    assert message_text not in sentence.text


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_question_gets_a_statement_with_the_opener_of_similar_responses(mode):
    messages = [(1, clean_message(text)) for text in SAMPLE]
    for subject in ("oven", "kettle", "fridge", "toaster", "printer", "boiler"):
        messages += [(1, f"does the {subject} work?"), (1, "anyone?"), (2, "Yep, mostly")]
    corpus = Corpus.from_messages(messages)
    replies = [
        generate_reply(corpus, -1, "does the goose bite?", lambda _: False, mode).text
        for _ in range(5)
    ]
    assert all("goose" in reply.lower() and "?" not in reply for reply in replies)
    assert any(reply.startswith("Yep, ") for reply in replies)
    assert len(set(replies)) == 5


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_replies_to_one_prompt_have_varied_endings_within_max_length(mode):
    corpus = build_corpus(*SAMPLE, "I had a long chat with my old Scottish quokka!")
    replies = [
        generate_reply(
            corpus, -1, "happy birthday quokka", lambda _: False, mode, max_length=60
        ).text
        for _ in range(10)
    ]
    assert sum("Scottish quokka" in reply for reply in replies) <= 3
    assert max(map(len, replies)) <= 60


def test_reply_for_a_user_id_has_only_that_authors_sources():
    corpus = Corpus.from_messages([(n % 2, clean_message(text)) for n, text in enumerate(SAMPLE)])
    reply = generate_reply(corpus, -1, "where is the goose?", lambda _: False, user_id=1)
    assert {source_id % 2 for source_id in reply.source_ids} == {1}


@parametrize_modes
@pytest.mark.parametrize(("position", "index"), [(SeedPosition.START, 0), (SeedPosition.END, -1)])
def test_seed_is_at_the_requested_position(mode, position, index):
    sentences = generate_texts(build_corpus(*SAMPLE), 5, mode=mode, seed="goose", position=position)
    assert {split_words(sentence)[index] for sentence in sentences} == {"goose"}
    assert any(len(split_words(sentence)) >= 4 for sentence in sentences)


def test_partially_matched_seed_cannot_be_at_the_end():
    with pytest.raises(NoResultError, match="position “end”"):
        generate_texts(build_corpus(*SAMPLE), seed="zeppelin goose", position=SeedPosition.END)


@pytest.mark.parametrize("mode", SCORED_MODES)
def test_repeated_seed_has_varied_endings(mode):
    corpus = build_corpus(*SAMPLE)
    sentences = [*generate_texts(corpus, 1, None, mode=mode, seed="goose") for _ in range(10)]
    assert len({tuple(split_words(sentence)[-2:]) for sentence in sentences}) >= 8


def test_seed_without_a_join_is_paired_with_a_neighbouring_sentence():
    corpus = build_corpus(*SAMPLE[:40], "Quokkas juggle marimbas.", "Zebras yodel loudly.")
    [sentence] = generate_texts(corpus, mode=Mode.COHERENT, seed="marimbas")
    assert sentence == "Quokkas juggle marimbas. Zebras yodel loudly."


def test_autocomplete_completes_words_and_phrases():
    corpus = build_corpus("warm tea", "warm tea", "warm toast", "cold tea", "warm grobnar", "Twigs")
    is_blocked = compile_phrase_matcher("grobnar")
    assert queries.complete_seed(corpus, "T", None, is_blocked) == ["tea", "toast", "twigs"]
    assert queries.complete_seed(corpus, "warm ", None, is_blocked) == ["warm tea"]
    assert queries.complete_seed(corpus, "warm to", None, is_blocked) == ["warm toast"]


@parametrize_modes
@pytest.mark.parametrize("seed", ["", "4417", "hey my"])
def test_output_never_contains_a_whole_message(mode, seed):
    secret = "my locker code is 4417 tell nobody"
    for sentence in generate_texts(build_corpus(*SAMPLE[:50], secret), 60, mode=mode, seed=seed):
        assert secret not in " ".join(split_words(sentence))


@pytest.mark.parametrize(
    ("seed", "spelling"),
    [(":kekw:", "<:kekw:123>"), ("👍", "👍🏽"), ("general", "#general"), ("istanbul", "İstanbul")],
)
def test_seed_resolves_to_the_spelling_in_the_corpus(seed, spelling):
    assert generate_texts(build_corpus(f"{spelling} again"), seed=seed) == [f"{spelling} again"]


def test_abbreviation_does_not_end_a_sentence():
    texts = [re.sub(r"\bthe (goose|cat)", r"Mr. \1", text) for text in SAMPLE]
    assert not any(
        sentence.endswith("Mr.") for sentence in generate_texts(build_corpus(*texts), 200)
    )


def test_seed_longer_than_the_length_raises_a_specific_error():
    with pytest.raises(NoResultError, match="seed alone is longer"):
        generate_texts(
            build_corpus(*SAMPLE),
            seed="one two three four five six seven goose",
            length=Length.SHORT,
        )


def test_autocomplete_of_thai_adds_no_space_and_no_unknown_text():
    corpus = build_corpus(*THAI, *THAI)
    assert queries.complete_seed(corpus, "กิ", None, lambda text: False) == ["กิน"]
    assert queries.complete_seed(corpus, "นนน", None, lambda text: False) == []


FRAGMENTS = [
    *" \n\t|`*_~()[]\"'@.:<#\\/!猫。「🙂\u200d\ufe0fกิ\u3000\x1f",
    "a",
    "cat",
    "<@1>",
    "<:a:1>",
]
edge_case_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(edge_case_texts, max_size=4), edge_case_texts, st.sampled_from(Mode))
def test_arbitrary_input_returns_a_result_or_raises_mynah_error(raw_texts, seed, mode):
    corpus = build_corpus(*raw_texts)
    assert (
        len(corpus.get_chain())
        == len(corpus.get_chain(LETTERS))
        == sum(map(bool, map(clean_message, raw_texts)))
    )
    with suppress(MynahError):
        assert all(sentence.strip() for sentence in generate_texts(corpus, seed=seed, mode=mode))
    with suppress(MynahError):
        assert queries.get_transitions(corpus, seed, mode).total
    with suppress(NothingLearnedError):
        assert all(queries.complete_seed(corpus, seed, None, lambda text: False))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"order": 12}, "order must be from 1 to 8, got 12"),
        ({"count": 0}, "count must be from 1 to 10,000, got 0"),
        ({"seed": "x" * 101}, "seed can have 100 characters at most, got 101"),
    ],
)
def test_invalid_request_error_names_the_option_and_value(options, expected):
    with pytest.raises(BadInputError, match=expected):
        SentenceRequest(**options)
