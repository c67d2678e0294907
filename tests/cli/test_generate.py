from importlib import resources

import pytest

from bot.cli import console

SAMPLE_CHAT = resources.files("bot") / "data" / "sample_chat.txt"
HOBBIES = ["I really like coding", "I really love chatting"]
PETS = [
    {"author": author, "text": f"{prefix} {pet} {suffix}"}
    for author, pet in [("first", "cat"), (2, "dog")]
    for prefix, suffix in [("my old", "sleeps all day"), ("that new", "eats the post")]
]


def test_sample_chat_needs_no_token_and_creates_no_file(run_cli, working_directory):
    result = run_cli("generate", "--count", 7)
    assert (result.exit_code, len(result.lines)) == (0, 7)
    assert result.stderr.startswith("Using the sample chat.")
    assert not list(working_directory.iterdir())


def test_a_file_is_used_and_not_stored(run_cli, write_file, working_directory):
    filename = write_file("chat.txt", HOBBIES)
    result = run_cli(
        "generate", "--from", filename, "--mode", "letters", "--order", 3, "--count", 60
    )
    assert set(result.lines) == {"I really like chatting", "I really love coding"}
    assert [path.name for path in working_directory.iterdir()] == [filename]


def test_file_and_imported_channel_generate_same_sentences(run_cli, write_file):
    filename = write_file("chat.jsonl", PETS)
    run_cli("import", filename, "--channel", 1)
    options = ("generate", "--mode", "classic", "--count", 20, "--random-seed", 5)
    assert (
        run_cli(*options, "--from", filename).lines == run_cli(*options, "--channel", 1).lines != []
    )


def test_same_random_seed_gives_same_output(run_cli):
    first, repeated, other = (
        run_cli("generate", "--count", 5, "--random-seed", random_seed) for random_seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_seed_and_length_both_apply(run_cli):
    result = run_cli("generate", "--seed", "GOOSE", "--length", "medium", "--count", 10)
    assert len(result.lines) == 10
    assert all("goose" in line.lower() and 8 <= len(line.split()) <= 20 for line in result.lines)


@pytest.mark.parametrize(
    ("user", "expected_word", "excluded_word"), [("first", "cat", "dog"), (2, "dog", "cat")]
)
def test_user_option_selects_one_author_by_name_or_id(
    run_cli, write_file, user, expected_word, excluded_word
):
    result = run_cli(
        "generate", "--from", write_file("chat.jsonl", PETS), "--user", user, "--count", 20
    )
    assert expected_word in result.stdout
    assert excluded_word not in result.stdout


def test_unknown_seed_exits_1(run_cli):
    result = run_cli("generate", "--seed", "zeppelinesque")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "not seen here" in result.stderr


def test_empty_channel_exits_1_and_error_names_channel(run_cli, write_file):
    run_cli("import", write_file("chat.txt", HOBBIES), "--channel", 1)
    result = run_cli("generate", "--channel", 2)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "channel 2" in result.stderr


def test_file_without_usable_messages_exits_1(run_cli, write_file):
    result = run_cli(
        "generate", "--from", write_file("links.txt", ["https://example.com", "!play song"])
    )
    assert (result.exit_code, result.stdout) == (1, "")
    assert "links.txt" in result.stderr


def test_json_holds_the_same_sentences(run_cli):
    options = ("generate", "--count", 3, "--random-seed", 1)
    assert run_cli(*options, "--json").json["sentences"] == run_cli(*options).lines


def test_order_that_the_mode_ignores_is_reported(run_cli):
    assert "--order 3 is ignored" in run_cli("generate", "--mode", "coherent", "--order", 3).stderr
    assert "ignored" not in run_cli("generate", "--order", 2).stderr


@pytest.mark.parametrize(
    ("seed", "position", "word_index"), [("my", "start", 0), ("goose", "end", -1)]
)
def test_position_determines_where_the_seed_is(run_cli, seed, position, word_index):
    result = run_cli(
        "generate", "--seed", seed, "--position", position, "--count", 3, "--random-seed", 1
    )
    assert [line.lower().split()[word_index] for line in result.lines] == [seed] * 3


@pytest.mark.parametrize("source", [("--from", SAMPLE_CHAT), ("--channel", 1)])
@pytest.mark.parametrize(
    ("is_pipe_open", "expected_sizes"), [(True, [100, 100, 50]), (False, [100])]
)
def test_large_count_is_printed_in_batches_until_the_pipe_closes(
    run_cli, monkeypatch, source, is_pipe_open, expected_sizes
):
    run_cli("import", SAMPLE_CHAT, "--channel", 1)
    batch_sizes = []
    monkeypatch.setattr(
        console, "print_result", lambda *lines: batch_sizes.append(len(lines)) or is_pipe_open
    )
    assert run_cli("generate", *source, "--mode", "classic", "--count", 250).exit_code == 0
    assert batch_sizes == expected_sizes


def test_separate_runs_on_a_channel_repeat_no_sentence(run_cli):
    run_cli("import", SAMPLE_CHAT, "--channel", 1)
    lines = [*run_cli("generate", "--channel", 1, "--count", 20).lines for _ in range(3)]
    long_lines = [line for line in lines if len(line.split()) >= 4]
    assert len(set(long_lines)) == len(long_lines) > 50
