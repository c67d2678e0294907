import asyncio
import re

import pytest

from bot.importers.records import ParsedFile, Record
from bot.models import ChannelRef
from cogs.common import responses
from tests.discord.helpers import (
    CHAT,
    click_button,
    create_thread,
    get_suggestions,
    is_error_response,
    make_chat,
    run_command,
    store_messages,
)

LONG_SEED = "a|b: " + "ü" * 44 + " " + "x" * 46 + " tea"


@pytest.fixture
async def stored_messages(env, channel, member):
    return await store_messages(env, channel, member, CHAT)


async def test_untrained_channel_error_suggests_train(channel, member):
    assert is_error_response(await run_command(member, channel, "generate"), "/train")


@pytest.mark.parametrize("mode", ["coherent", "classic", "letters"])
async def test_every_mode_generates_new_sentences_containing_the_seed(
    stored_messages, channel, member, mode
):
    response = await run_command(member, channel, "generate", seed="TEA!", mode=mode, count=5)
    lines = response.content.split("\n")
    assert len(lines) == 5
    assert all("tea" in line.lower() and line not in CHAT for line in lines)
    assert not response.ephemeral
    assert response.flags.suppress_embeds


async def test_unknown_seed_error_is_ephemeral_and_lists_close_matches(
    stored_messages, channel, member
):
    response = await run_command(member, channel, "generate", seed="breed")
    assert is_error_response(response, "not seen here")
    assert "bread" in response.content


async def test_random_seed_is_reproducible_and_again_ignores_it(stored_messages, channel, member):
    first, second = [
        await run_command(member, channel, "generate", random_seed=7, count=5) for _ in range(2)
    ]
    assert first.content == second.content
    assert (await click_button(member, first, "Again")).content != first.content


async def test_again_keeps_every_option_across_a_restart(
    env, stored_messages, channel, member, restart_bot, monkeypatch
):
    options = {
        "mode": "classic",
        "order": 2,
        "length": "medium",
        "count": 3,
        "position": "anywhere",
    }
    response = await run_command(
        member, channel, "generate", seed="tea", user=member, private=True, **options
    )
    await restart_bot()
    requests, generate_sentences = [], env.bot.services.sentences.generate_sentences

    def record_request(ref, request, max_length):
        requests.append(request)
        return generate_sentences(ref, request, max_length)

    monkeypatch.setattr(env.bot.services.sentences, "generate_sentences", record_request)
    repeated_response = await click_button(member, response, "Again")
    assert vars(requests[0]) == {
        "position": "anywhere",
        "seed": "tea",
        "user_id": member.id,
        "random_seed": None,
        **options,
    }
    assert repeated_response.ephemeral
    assert repeated_response.content.count("tea") >= 3


async def test_longest_seed_is_encoded_in_the_buttons_and_never_stored(
    stored_messages, channel, member, restart_bot, settings
):
    assert len(LONG_SEED) == 100
    response = await run_command(member, channel, "generate", seed=LONG_SEED)
    await restart_bot()
    assert (
        "ü" * 44 + " " + "x" * 46 + " tea"
        in (await click_button(member, response, "Again")).content
    )
    database_bytes = b"".join(file.read_bytes() for file in settings.database_path.parent.iterdir())
    assert b"x" * 46 not in database_bytes


async def test_five_long_sentences_and_their_label_fit_in_one_message(env, channel, member):
    await store_messages(
        env,
        channel,
        member,
        make_chat(*(letter * size for letter, size in zip("abc", (300, 335, 350), strict=True))),
    )
    response = await run_command(member, channel, "generate", count=5, user=member)
    assert len(response.content.split("\n")) == 6
    assert 1500 < len(response.content) <= 2000


async def test_imitation_is_labelled_and_uses_only_that_members_words(
    env, stored_messages, channel, member, moderator
):
    await store_messages(env, channel, moderator, make_chat("marmot", "quokka"))
    response = await run_command(member, channel, "generate", user=moderator, count=5)
    label, *lines = response.content.split("\n")
    assert "imitation" in label
    assert moderator.mention in label
    assert not re.search("tea|soup|bread", " ".join(lines))
    unknown_seed_response = await run_command(
        member, channel, "generate", user=moderator, seed="I stole the marmot"
    )
    assert is_error_response(unknown_seed_response, "that member")
    assert await get_suggestions(member, channel, "mar", user=moderator) == ["marmot"]
    assert await get_suggestions(member, channel, "mar", user=member) == []


async def test_sources_are_ephemeral_links_that_survive_a_restart(
    env, guild, channel, member, moderator, restart_bot
):
    thread = create_thread(env, channel, member)
    stored_messages = await store_messages(env, thread, member, CHAT)
    response = await run_command(member, channel, "generate")
    await restart_bot()
    sources = await click_button(moderator, response, "Sources")
    linked_ids = re.findall(
        rf"https://discord.com/channels/{guild.id}/{thread.id}/(\d+)", sources.content
    )
    words = {
        word
        for message in stored_messages
        if str(message.id) in linked_ids
        for word in message.text.split()
    }
    assert sources.ephemeral
    assert set(re.findall("[a-z]+", response.content.lower())) <= words


async def test_sources_of_five_letters_mode_sentences_fit_in_one_message(
    stored_messages, channel, member
):
    response = await run_command(member, channel, "generate", mode="letters", order=3, count=5)
    assert (await click_button(member, response, "Sources")).content.count(
        "came from https://"
    ) == 5


async def test_sources_report_messages_imported_from_a_file(services, guild, channel, member):
    records = [Record(text) for text in CHAT]
    await services.file_import.import_file(
        ParsedFile("text", iter(records)), ChannelRef(guild.id, channel.id)
    )
    sources = await click_button(member, await run_command(member, channel, "generate"), "Sources")
    assert "in a file" in sources.content
    assert "https" not in sources.content


@pytest.mark.parametrize("last_word", ["tea", "zeppelin"])
async def test_stored_or_echoed_mentions_notify_nobody(
    env, stored_messages, channel, member, last_word
):
    mention_text = f"@everyone wake <@111> and <@&222> for the {last_word}"
    await store_messages(env, channel, member, ["@everyone wake <@111> and <@&222> for the soup"])
    for command, options in [
        ("generate", {"seed": mention_text}),
        ("generate", {"seed": "wake"}),
        ("chain", {"seed": mention_text}),
        ("name", {"theme": mention_text}),
    ]:
        response = await run_command(member, channel, command, **options)
        assert not re.search(r"@everyone|<@[&\d]", response.content)
    request_bodies = [
        request.json.get("data", request.json)
        for request in env.http_requests
        if isinstance(request.json, dict)
    ]
    mentions = [body["allowed_mentions"] for body in request_bodies if body.get("content")]
    assert mentions == [{"parse": []}] * 4


async def test_cooldown_applies_to_each_member_separately(channel, member, moderator):
    results = [await run_command(member, channel, "generate") for _ in range(31)]
    assert ["too quickly" in response.content for response in results] == [False] * 30 + [True]
    assert is_error_response(await run_command(moderator, channel, "generate"), "/train")


async def test_autocomplete_times_out_while_a_chain_is_loading(
    services, stored_messages, channel, member, monkeypatch
):
    assert await get_suggestions(member, channel, "so") == ["soup", "sold"]
    monkeypatch.setattr(responses, "AUTOCOMPLETE_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(
        services.corpus_cache, "run_with_corpus", lambda *_: asyncio.sleep(60, ["late"])
    )
    assert await get_suggestions(member, channel, "so") == []


async def test_chain_chart_shows_exact_counts(env, channel, member):
    await store_messages(env, channel, member, ["go left"] * 8 + ["go *right*now", "go"])
    title, *bars = (await run_command(member, channel, "chain", seed="Go")).content.split("\n")
    assert "10 times" in title
    assert bars == [
        "`████████████  80.0%` left × 8",
        "`██░░░░░░░░░░  10.0%` *(end of message)* × 1",
        "`██░░░░░░░░░░  10.0%` right\\*now × 1",
    ]
    letters_response = await run_command(member, channel, "chain", seed="go", mode="letters")
    assert "90.0%` *(space)* × 9" in letters_response.content


async def test_position_places_the_seed_also_after_again(stored_messages, channel, member):
    response = await run_command(member, channel, "generate", seed="days", position="end")
    assert response.content.endswith("days")
    assert (await click_button(member, response, "Again")).content.endswith("days")


async def test_chart_of_many_long_words_fits_in_one_message(env, channel, member):
    await store_messages(
        env, channel, member, [f"go {'b' * index}{'_a' * 200}" for index in range(1, 41)]
    )
    chart = (await run_command(member, channel, "chain", seed="go")).content
    assert f"Others × {40 - chart.count('%')}:" in chart
