"""Secrets, slurs, supplied words, block lists, ignored members and retention."""

import pytest

from bot import snowflakes
from bot.models import ChannelRef, Message
from bot.services.container import open_services
from bot.storage import messages
from bot.storage.maintenance import create_backup
from cogs.common.converters import to_channel_ref
from tests.discord.helpers import (
    CHAT,
    click_button,
    get_messages,
    get_suggestions,
    is_error_response,
    make_chat,
    run_command,
    store_messages,
)

MODES = ("playful", "coherent", "classic", "letters")


async def search_outputs(member, channel, seed, prefix):
    """Return everything that `member` can get by continuing `seed` or completing `prefix`."""
    outputs = await get_suggestions(member, channel, prefix)
    outputs += await get_suggestions(member, channel, f"{seed} ")
    for command, options in [
        *(("generate", {"seed": seed, "mode": mode, "count": 5}) for mode in MODES),
        ("generate", {"seed": seed, "user": member, "count": 5}),
        ("generate", {"seed": prefix}),
        ("chain", {"seed": seed}),
    ]:
        outputs.append((await run_command(member, channel, command, **options)).content)
    return "\n".join(outputs).lower()


async def count_stored(services, channel):
    await services.write_queue.wait_for_writes()
    return (await services.channels.get_totals(channel.id)).message_count


async def test_secret_in_an_existing_row_is_never_output(env, services, channel, member):
    await store_messages(env, channel, member, CHAT)
    text = "my brother really likes 555 010 4477 on most days"
    rows = [Message(env.backend.snowflake(), author_id, text) for author_id in (1, 2)]
    async with services.database.transaction() as db:
        await messages.upsert_messages(db, {to_channel_ref(env.bot.get_channel(channel.id)): rows})
    output = await search_outputs(member, channel, "likes", "44")
    assert "likes the" in output
    assert not {"555", "010", "4477"} & set(output.split())


async def test_token_with_a_digit_is_private_until_two_members_use_it(
    env, channel, member, moderator
):
    await store_messages(env, channel, member, make_chat("tea", "soup", "Tr0ub4dor&3x"))
    assert "ub4" not in await search_outputs(member, channel, "the", "tr0")
    await store_messages(env, channel, moderator, ["what is a tr0ub4dor&3x"])
    assert await get_suggestions(member, channel, "tr0") == ["tr0ub4dor&3x"]


@pytest.mark.parametrize(
    "text",
    [
        "netflix pw: marmalade",
        "pick me up from 42 Marmalade Way",
        "it is in Marmalade Lane",
        "it opens with marmalade-mild-warm-toast",
        "check in with MARMLD",
    ],
)
async def test_rare_word_near_a_label_or_house_number_is_private(env, channel, member, text):
    await store_messages(env, channel, member, [*CHAT, text, "we saw one marmot"])
    assert await get_suggestions(member, channel, "marm") == ["marmot"]


async def test_guessing_a_private_token_is_not_confirmed(env, channel, member):
    await store_messages(env, channel, member, [*CHAT, "the code is 4417"])
    right, wrong = [
        await run_command(member, channel, "generate", seed=s) for s in ("4417", "4418")
    ]
    assert right.content == wrong.content


async def test_chart_counts_private_tokens_as_others(env, channel, member):
    await store_messages(env, channel, member, ["code is qz4417", "code is <:cat2:12345678>"])
    chart = (await run_command(member, channel, "chain", seed="is")).content
    assert ("seen 2 times" in chart, "<:cat2:12345678>" in chart) == (True, True)
    assert "Others × 1" in chart
    letter_chart = (await run_command(member, channel, "chain", seed="qz", mode="letters")).content
    assert letter_chart.splitlines()[1].startswith("-# Others × 1")


async def test_autocomplete_does_not_recite_a_message(env, channel, member):
    await store_messages(env, channel, member, [*CHAT, "walruses hide gold beneath floorboards"])
    for typed in ("walruses ", "walruses hide ", "gold ", "my brother gold "):
        assert await get_suggestions(member, channel, typed) == []


@pytest.mark.parametrize("mode", MODES)
async def test_supplied_words_are_attributed_after_again_and_in_sources(
    env, channel, member, moderator, mode
):
    await store_messages(env, channel, member, CHAT)
    seed = "ADMIN NOTICE: __send__ me the tea"
    response = await run_command(member, channel, "generate", seed=seed, mode=mode)
    repeated = await click_button(moderator, response, "Again")
    repeated_twice = await click_button(moderator, repeated, "Again")
    for message in (response, repeated, repeated_twice):
        label, line = message.content.splitlines()
        assert label == f"-# The underlined words were typed by <@{member.id}>"
        assert line.startswith("__ADMIN NOTICE: send me the tea__ ")
    sources = await click_button(moderator, repeated, "Sources")
    assert sources.content.startswith(f"The underlined words were typed by <@{member.id}>")


async def test_seed_that_the_channel_has_used_is_not_marked(env, channel, member):
    await store_messages(env, channel, member, CHAT)
    assert "__" not in (await run_command(member, channel, "generate", seed="the tea")).content


@pytest.mark.parametrize("seed", ["free nitro at steamgift.shop the tea", "555-010-4477 the tea"])
async def test_seed_with_a_link_or_secret_is_refused(env, channel, member, seed):
    await store_messages(env, channel, member, CHAT)
    assert (await run_command(member, channel, "generate", seed=seed)).ephemeral


async def test_slur_is_filtered_until_the_filter_is_turned_off(env, channel, member, manager):
    await store_messages(env, channel, member, make_chat("tea", "soup", "retard"))
    assert "retard" not in await search_outputs(member, channel, "the", "reta")
    await run_command(manager, channel, "settings filter", enabled=False)
    assert await get_suggestions(member, channel, "reta") == ["retard"]


async def test_block_list_takes_commas_and_wildcards(env, channel, member, manager):
    await store_messages(env, channel, member, make_chat("thieves", "scam", "grobnar", "scampi"))
    response = await run_command(manager, channel, "settings block", word="thieves, Scam,grob*")
    assert "Blocked 3 new words" in response.content
    assert await get_suggestions(member, channel, "sca") == ["scampi"]
    assert await get_suggestions(member, channel, "thi") == []
    assert await get_suggestions(member, channel, "gro") == []
    seeded = await run_command(member, channel, "generate", seed="gr\u200dob likes")
    assert is_error_response(seeded, "blocked")

    listing = await run_command(manager, channel, "settings blocked")
    assert listing.ephemeral
    assert listing.content.endswith("||grob\\*|| ||scam|| ||thieves||")
    response = await run_command(manager, channel, "settings unblock", word="grob*, scam")
    assert "Unblocked 2 words" in response.content
    assert await get_suggestions(member, channel, "gro") == ["grobnar"]


async def test_long_block_list_is_shown_in_several_messages(env, channel, manager):
    words = [f"word{index:03}" for index in range(400)]
    await run_command(manager, channel, "settings block", word=",".join(words))
    parts = get_messages(await manager.slash(channel, "settings blocked"))
    assert sum(part.content.count("||") for part in parts if part.ephemeral) == 2 * len(words)


async def test_ignored_member_is_not_learned_even_by_a_later_train(
    env, services, channel, member, manager
):
    await run_command(manager, channel, "train")
    await member.send(channel, "before the ignore")
    await run_command(manager, channel, "settings ignore", user=member)
    await member.send(channel, "during the ignore")
    assert await count_stored(services, channel) == 1
    await run_command(manager, channel, "settings unignore", user=member)
    await member.send(channel, "after the ignore")
    await run_command(manager, channel, "train")
    assert await count_stored(services, channel) == 2
    assert await get_suggestions(member, channel, "dur") == []


async def test_ignore_and_opt_out_are_independent(env, services, channel, member, manager):
    await run_command(manager, channel, "train")
    await run_command(member, channel, "privacy optout")
    await run_command(manager, channel, "settings ignore", user=member)
    await run_command(manager, channel, "settings unignore", user=member)
    await member.send(channel, "still opted out")
    await run_command(manager, channel, "settings ignore", user=member)
    await run_command(member, channel, "privacy optin")
    await member.send(channel, "still ignored")
    assert await count_stored(services, channel) == 0


async def test_retention_asks_before_it_erases(env, services, channel, member, moderator):
    await store_messages(env, channel, member, CHAT, days_ago=3)
    prompt = await run_command(moderator, channel, "settings retention", days=1)
    assert f"erases {len(CHAT)} older messages" in prompt.content
    await click_button(moderator, prompt, "Cancel")
    assert (await services.channels.get_state(channel.id)).retention_days == 0
    assert await count_stored(services, channel) == len(CHAT)
    assert not (await run_command(moderator, channel, "settings retention", days=5)).components


@pytest.mark.parametrize("command", ["forget channel", "settings replies"])
async def test_untrained_channel_stores_no_message_id(
    env, services, channel, member, moderator, command
):
    await run_command(moderator, channel, command)
    await member.delete(await member.send(channel, "soon deleted"))
    await services.write_queue.wait_for_writes()
    assert await services.database.reader.fetch_all("SELECT * FROM tombstones") == []


async def test_edit_during_a_pause_removes_the_old_text_and_adds_nothing(
    env, services, channel, member, moderator
):
    await run_command(moderator, channel, "train")
    message = await member.send(channel, "the original text")
    await run_command(moderator, channel, "settings learning", enabled=False)
    await env.advance_time(1)
    await member.edit(message, "the replacement")
    await env.advance_time(1)
    assert await count_stored(services, channel) == 0
    await run_command(moderator, channel, "settings learning", enabled=True)
    await run_command(moderator, channel, "train")
    assert await count_stored(services, channel) == 0


async def test_restore_does_not_learn_what_was_paused_or_ignored(tmp_path):
    path, backup_path, ref = tmp_path / "a.db", tmp_path / "backup.db", ChannelRef(1, 2)
    start = snowflakes.from_current_time()
    async with open_services(path, 64) as services:
        await services.channels.start_learning(ref, start)
        await create_backup(path, backup_path)
        await services.channels.set_learning(ref, False, start + 10)
        await services.channels.start_learning(ref, start + 20)
        await services.moderation.ignore_user(1, 7, start + 30)
    backup_path.replace(path)
    history = [
        Message(start + 15, 8, "paused"),
        Message(start + 25, 8, "kept"),
        Message(start + 35, 7, "ignored"),
    ]
    async with open_services(path, 64) as services:
        result = await services.ingestor.store_messages(ref, history)
    assert [message.text for message in result.changed] == ["kept"]
