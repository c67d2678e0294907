import io
import json
import re
import sys
from pathlib import Path

import pytest

from bot.names.themes import list_bundled_themes, load_bundled_examples, load_bundled_lines


def test_the_default_is_five_fantasy_names(run_cli):
    result = run_cli("name", "--random-seed", 1)
    assert (result.exit_code, len(set(result.lines)), result.stderr) == (0, 5, "")
    assert result == run_cli("name", "FANTASY", "--random-seed", 1)


def test_documented_example_matches_output(run_cli):
    guide = (Path(__file__).parents[2] / "docs" / "names.md").read_text(encoding="utf-8")
    command, expected_output = re.search(r"\$ mynah (.*)\n([^`]*)", guide).groups()
    assert run_cli(*command.split()).stdout == expected_output


def test_every_constraint_is_passed_to_generator(run_cli):
    constraints = ("--seed", "b", "--ends-with", "in", "--min-length", 6, "--max-length", 8)
    names = run_cli("name", "dwarf", *constraints, "--count", 4).lines
    assert len(names) == 4
    assert all(name[0] == "B" and name.endswith("in") and 6 <= len(name) <= 8 for name in names)


def test_a_blend_changes_the_names(run_cli):
    base_arguments = ("name", "elf", "--random-seed", 1)
    assert [] != run_cli(*base_arguments, "--blend", "orc").lines != run_cli(*base_arguments).lines


def test_example_file_gives_only_new_names_and_reports_shortfall(run_cli, write_file):
    examples = load_bundled_examples("dwarf")[:14]
    result = run_cli("name", "--from", write_file("list.txt", examples), "--count", 10_000)
    assert result.exit_code == 0
    assert 0 < len(result.lines) == len(set(result.lines) - set(examples)) < 10_000
    assert f"Only {len(result.lines):,} of 10,000" in result.stderr


def test_csv_name_column_gives_same_names_as_plain_list(run_cli, write_file):
    examples = load_bundled_examples("town")[:80]
    csv_filename = write_file(
        "table.csv",
        ["id,name,size", *(f"{index},{example},big" for index, example in enumerate(examples))],
    )
    options = ("name", "--random-seed", 1, "--from")
    assert (
        run_cli(*options, csv_filename).lines
        == run_cli(*options, write_file("list.txt", examples)).lines
        != []
    )


def test_only_message_text_is_read_from_export(run_cli, write_file):
    texts = load_bundled_examples("orc")
    anonymous_file = write_file("bare.jsonl", [{"text": text} for text in texts])
    authors = load_bundled_examples("elf") * 2
    authored_file = write_file(
        "signed.jsonl", [{"author": authors.pop(), "text": text} for text in texts]
    )
    options = ("name", "--random-seed", 1, "--from")
    assert run_cli(*options, anonymous_file).lines == run_cli(*options, authored_file).lines != []


def test_export_with_too_few_words_exits_1(run_cli, write_export):
    result = run_cli("name", "--from", write_export(1, ["thanks for that", "thank you"]))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "too few" in result.stderr


def test_unknown_theme_exits_2_with_suggestion(run_cli):
    result = run_cli("name", "dwarff")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Did you mean dwarf" in result.stderr


def test_unsatisfiable_request_exits_1(run_cli):
    result = run_cli("name", "--seed", "abcdefg", "--max-length", 4)
    assert (result.exit_code, result.stdout) == (1, "")


@pytest.mark.parametrize(
    ("options", "exit_code", "expected_error"),
    [
        ("--min-length 1", 2, "--min-length must be from 2 to 40, got 1."),
        ("--min-length 41", 2, "--min-length must be from 2 to 40, got 41."),
        ("--max-length 1", 2, "--max-length must be from 2 to 40, got 1."),
        ("--max-length 41", 2, "--max-length must be from 2 to 40, got 41."),
        ("--count 0", 2, "--count must be"),
        ("--ends-with 42", 2, "--ends-with can hold only letters"),
        ("--min-length 9 --max-length 4", 1, "Lower --min-length or raise --max-length."),
        ("--ends-with grim --max-length 3", 1, "Raise --max-length or shorten --ends-with."),
        ("--min-length 39", 1, "Please lower --min-length."),
        ("--seed Qxz", 1, "Please change --seed."),
    ],
)
def test_error_names_options_by_command_line_flag(run_cli, options, exit_code, expected_error):
    result = run_cli("name", "dwarf", *options.split())
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert expected_error in result.stderr


def test_reported_seed_reproduces_the_names(run_cli, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    arguments = ("name", "norse", "--kind", "surname", "--gender", "female")
    result = run_cli(*arguments)
    random_seed = int(re.match(r"--random-seed (\d+)", result.stderr)[1])
    assert all(name.endswith("dottir") for name in result.lines)
    assert run_cli(*arguments, "--random-seed", random_seed, "--json").json == {
        "names": result.lines,
        "random_seed": random_seed,
    }


def test_missing_kind_exits_2_with_the_available_kinds(run_cli):
    result = run_cli("name", "inn", "--kind", "surname")
    assert result.exit_code == 2
    assert "no --kind surname. It has: place." in result.stderr


def test_list_prints_the_themes(run_cli):
    assert run_cli("name", "--list").lines == list_bundled_themes()
    themes = run_cli("name", "--list", "--json").json["themes"]
    assert {"name": "town", "kinds": ["place"], "genders": []} in themes
    assert "got --count" in run_cli("name", "--list", "--count", 3).stderr


@pytest.mark.parametrize("words", ["mynah name dw", "mynah name --blend dw"])
def test_shell_completes_themes(run_cli, monkeypatch, words):
    monkeypatch.setenv("_MYNAH_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", words)
    monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
    assert run_cli().lines == ["plain,dwarf"]


def test_theme_file_gives_the_same_names_as_its_bundled_theme(run_cli, write_file):
    options = ("--kind", "full", "--random-seed", 1)
    result = run_cli("name", "--from", write_file("t.txt", load_bundled_lines("celtic")), *options)
    assert result.lines == run_cli("name", "celtic", *options).lines != []


def test_files_and_standard_input_are_merged(run_cli, write_file, monkeypatch):
    examples = load_bundled_examples("town")[:40]
    options = ("name", "--random-seed", 1, "--from")
    expected = run_cli(*options, write_file("all.txt", examples))
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(examples[20:]).encode()))
    )
    assert run_cli(*options, write_file("half.txt", examples[:20]), "--from", "-") == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_is_suggested_and_then_decodes_the_list(run_cli, encoding):
    examples = [f"É{name.lower()}" for name in load_bundled_examples("dwarf")[:40]]
    Path("list.txt").write_text("\n".join(examples), encoding=encoding)
    assert "--encoding" in run_cli("name", "--from", "list.txt").stderr
    assert run_cli("name", "--from", "list.txt", "--encoding", encoding).stdout[0] == "É"
    assert run_cli("name", "--encoding", encoding).exit_code == 2


@pytest.mark.parametrize(
    "format_list",
    [
        lambda names: [json.dumps({"description": "Towns", "firstNames": names}, indent=2)],
        lambda names: [json.dumps(names)],
        lambda names: ["name,count", *(f"{name},3" for name in names), "Total,120"],
        lambda names: [f"{name}: a town on the old north road" for name in names],
    ],
    ids=["json object", "json array", "total row", "descriptions"],
)
def test_list_formats_give_the_names_alone(run_cli, write_file, format_list):
    examples = load_bundled_examples("town")[:40]
    options = ("name", "--random-seed", 1, "--from")
    expected = run_cli(*options, write_file("plain.txt", examples))
    assert run_cli(*options, write_file("other.txt", format_list(examples))) == expected


def test_ignored_standard_input_is_reported(start_process):
    assert b"--from -" in start_process("name").communicate(b"Borin\n")[1]
