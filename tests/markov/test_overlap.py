import random

import pytest

from bot.markov.chain import Chain
from bot.markov.overlap import Novelty, classify_novelty
from bot.markov.validation import Candidate, SentenceValidator
from bot.text.tokens import WORDS

LONG_MESSAGE = " ".join(f"w{n}" for n in range(30))
MESSAGES = [
    "well I don't 🙂 run apt-get daily, ever",
    "今日はとても良い天気ですね",
    LONG_MESSAGE,
    "it is 1,000 km away",
]


@pytest.mark.parametrize("repeat_count", [1, 40])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't run", Novelty.NEW),
        ("I DONT run apt-get!", Novelty.COPY),
        ("don’t run 🎉 apt get daily", Novelty.COPY),
        ("it is 1000 km", Novelty.COPY),
        ("run apt-get daily now", Novelty.NEAR_COPY),
        ("run apt-get daily now please", Novelty.NEW),
        ("とても良い天気で", Novelty.COPY),
        ("明日もきっと良い天気ですね", Novelty.NEW),
        (" ".join(LONG_MESSAGE.split()[:15]) + " x" * 20, Novelty.NEW),
        (" ".join(LONG_MESSAGE.split()[:16]) + " x" * 20, Novelty.COPY),
    ],
)
def test_copy_detection_ignores_case_punctuation_and_emoji(text, expected, repeat_count):
    assert classify_novelty(Chain.from_texts(WORDS, MESSAGES * repeat_count), text) is expected


def test_novelty_matches_a_naive_search():
    rng = random.Random(1)

    def generate_text():
        return " ".join(rng.choices("abcdef", [9, 5, 3, 2, 1, 1], k=rng.randint(4, 10)))

    messages = [generate_text() for _ in range(150)]
    chain, joined = Chain.from_texts(WORDS, messages), "|".join(messages)
    for words in (generate_text().split() for _ in range(400)):
        word_count = len(words)
        ngrams = (words[i:j] for i in range(word_count) for j in range(i + 1, word_count + 1))
        overlap = max(len(ngram) for ngram in ngrams if " ".join(ngram) in joined)
        expected = (
            Novelty.COPY if overlap == word_count else Novelty(1 + (10 * overlap <= 7 * word_count))
        )
        assert classify_novelty(chain, " ".join(words)) is expected


@pytest.mark.parametrize(
    ("message", "candidate_text"),
    [
        ("set it to $(ls -a now) please", "set it to $(ls -a"),
        ("they appear n*2 times in all", "they appear n*2 times"),
        ("then call main(){puts(x); return 0;} once", "then call main(){puts(x); return"),
    ],
)
def test_copy_is_rejected_even_if_sanitizing_changes_its_words(message, candidate_text):
    chain = Chain.from_texts(WORDS, [message])
    validator = SentenceValidator([chain], None, (0, 100), 2000, lambda text: False)
    assert validator.validate_candidate(chain, Candidate(candidate_text, [])) is None
