from collections import Counter
from random import Random

import pytest

_random = Random(7)
TEXTS = [
    " ".join(_random.choices(["the", "The", "then", "cat", "hat", "that"], k=_random.randint(1, 7)))
    for _ in range(300)
]


def count_transitions_naively(sequences, history):
    counts = Counter()
    for sequence in sequences:
        tokens = [*sequence, None]
        for offset in range(len(tokens) - len(history)):
            if tokens[offset : offset + len(history)] == history:
                counts[tokens[offset + len(history)]] += 1
    return counts


@pytest.mark.parametrize("source", ["--from", "--channel"])
@pytest.mark.parametrize(
    ("mode", "history"),
    [("classic", "the"), ("classic", "THE cat"), ("letters", "th"), ("letters", "at ")],
)
def test_transition_counts_equal_naive_counts(run_cli, write_file, source, mode, history):
    filename = write_file("chat.jsonl", [{"text": text} for text in TEXTS])
    run_cli("import", filename, "--channel", 1)
    tokenize = list if mode == "letters" else str.split
    expected = count_transitions_naively(
        [tokenize(text.lower()) for text in TEXTS], tokenize(history.lower())
    )

    source_value = filename if source == "--from" else 1
    table = run_cli("chain", history, source, source_value, "--mode", mode, "--json").json

    assert (table["history"], table["total"]) == (history, expected.total())
    assert {row["token"]: row["count"] for row in table["next"]} == expected
    assert [row["probability"] for row in table["next"]] == pytest.approx(
        [count / expected.total() for _, count in expected.most_common()], abs=0.001
    )


def test_chart_shows_space_and_end_tokens(run_cli, write_file):
    filename = write_file("chat.txt", ["go left", "go on", "go up", "go"])
    first, second = run_cli("chain", "go", "--from", filename, "--mode", "letters").lines
    assert first.endswith('75.0% 3 " "')
    assert second.endswith("25.0% 1 (end)")
    assert first.count("█") == 3 * second.count("█") > 0


def test_duplicate_message_id_is_counted_once(run_cli, write_file):
    filename = write_file("chat.jsonl", [{"id": 1, "text": "go on"}] * 2 + [{"text": "go up"}] * 2)
    assert run_cli("chain", "go", "--from", filename, "--json").json["total"] == 3


def test_unknown_history_exits_1(run_cli):
    result = run_cli("chain", "zeppelinesque", "--json")
    assert (result.exit_code, result.stdout) == (1, "")


@pytest.mark.parametrize(("filename", "signature"), [("a.png", b"\x89PNG"), ("a.DOT", b"digraph")])
def test_output_writes_a_graph(run_cli, tmp_path, filename, signature):
    run_cli("chain", "the", "--output", tmp_path / filename)
    assert (tmp_path / filename).read_bytes().startswith(signature)
