"""One more sentence from a channel that is already loaded."""

from contextlib import suppress
from statistics import mean, median

from benchmarks.speed.baselines import build_markovify_model, read_stored_texts
from benchmarks.speed.context import get_message_id, sample_seeds
from benchmarks.speed.measurement import (
    compute_p99,
    format_duration,
    format_ratio,
    print_table,
    time_call,
)
from bot.errors import NoResultError
from bot.markov.corpus import Corpus, MessageChange
from bot.markov.generation import generate_sentences
from bot.markov.request import DEFAULT_MODE, Mode, SentenceRequest

_CALL_COUNT = 200
_SEEDED_CALL_COUNT = 100


def report_timings(context):
    size = context.scale_size(400_000)
    database = context.get_database(size)
    words = sample_seeds(context.get_messages(size), _SEEDED_CALL_COUNT)
    mynah_calls = _time_mynah(read_stored_texts(database), words)
    plain, seeded = _time_markovify(database, words)
    rows = []
    for name, calls in mynah_calls.items():
        baseline_calls = seeded if "seeded" in name else plain
        ratios = [
            f(_get_durations(baseline_calls)) / f(_get_durations(calls)) for f in (median, mean)
        ]
        rows.append([name, *_format_summary(calls), *map(format_ratio, ratios)])
    rows.append(["markovify", *_format_summary(plain), "", ""])
    rows.append(["markovify, seeded", *_format_summary(seeded), "", ""])
    print_table(
        f"One more sentence, at {context.format_size(size)} messages",
        f"""{_CALL_COUNT} calls each, or {len(words)} with seeds, after one warm-up call. The copy
        check is included. Each seed is a different word met at random in the text. markovify runs
        `make_sentence()`, or `make_sentence_with_start(seed, strict=False)`. Means stand beside
        medians because one search can serve several calls.""",
        ["Sentence", "Median", "Mean", "p99", "Answered", "Faster, by median", "By mean"],
        rows,
    )


def _time_mynah(texts, words):
    def load_corpus(mode):
        corpus = Corpus.from_messages([(None, text) for text in texts])
        generate_sentences(corpus, SentenceRequest(mode=mode))
        return corpus

    def generate(corpus, mode, seed=""):
        corpus.apply_changes()
        with suppress(NoResultError):
            return generate_sentences(corpus, SentenceRequest(seed, mode))

    def learn_and_generate(corpus, index):
        corpus.pending_changes.append(
            MessageChange(get_message_id(index), texts[index % len(texts)])
        )
        return generate(corpus, DEFAULT_MODE)

    results = {}
    for mode in (Mode.CLASSIC, Mode.COHERENT, Mode.PLAYFUL):
        corpus = load_corpus(mode)  # Afresh, so that no seed has been used before.
        results[f"`{mode}`, seeded"] = [time_call(generate, corpus, mode, word) for word in words]
        results[f"`{mode}`"] = [time_call(generate, corpus, mode) for _ in range(_CALL_COUNT)]
    results[f"`{DEFAULT_MODE}`, a message learned before each"] = [
        time_call(learn_and_generate, corpus, index) for index in range(_CALL_COUNT)
    ]
    return dict(sorted(results.items()))


def _time_markovify(database, words):
    from markovify.text import ParamError

    model = build_markovify_model(database)

    def generate(seed):
        with suppress(ParamError):
            return model.make_sentence_with_start(seed, strict=False)

    model.make_sentence()
    return [time_call(model.make_sentence) for _ in range(_CALL_COUNT)], [
        time_call(generate, w) for w in words
    ]


def _format_summary(calls):
    success_rate = sum(bool(result) for _, result in calls) / len(calls)
    return *(
        format_duration(f(_get_durations(calls))) for f in (median, mean, compute_p99)
    ), f"{success_rate:.0%}"


def _get_durations(calls):
    return [seconds for seconds, _ in calls]
