import pytest

CHAT = [{"author": 5, "text": "go left"}, {"author": 6, "text": "go right now"}]


def test_channel_option_reports_only_that_channel(run_cli, write_file):
    for channel in (1, 2):
        run_cli("import", write_file("chat.jsonl", CHAT), "--channel", channel)
    expected = {"messages": 2, "authors": 2, "words": 5, "vocabulary": 4, "learning": "off"}
    assert run_cli("stats", "--channel", 1, "--json").json.items() >= expected.items()
    assert "words: 5" in run_cli("stats", "--channel", 1).lines


def test_the_totals_list_every_channel(run_cli, write_file):
    run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 1, "--guild", 8)
    run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 2)
    lines = run_cli("stats").lines
    assert lines[0] == "messages: 4"
    assert lines[-2:] == [
        "channel: 1, guild: 8, learning: off, messages: 2",
        "channel: 2, guild: unknown, learning: off, messages: 2",
    ]


def test_stats_does_not_register_unknown_channel(run_cli, write_file, count_stored_messages):
    run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 1)
    assert count_stored_messages(2) == 0
    assert len(run_cli("stats", "--json").json["by_channel"]) == 1


@pytest.mark.parametrize("options", [(), ("--channel", 1)])
def test_missing_and_empty_database_give_same_stats(run_cli, write_file, options):
    missing_database_stats = run_cli("stats", "--json", *options).json
    run_cli("import", write_file("chat.jsonl", CHAT), "--channel", 1, "--guild", 8)
    assert list(missing_database_stats) == list(run_cli("stats", "--json", *options).json)
    run_cli("forget", "--guild", 8)
    assert missing_database_stats == run_cli("stats", "--json", *options).json
