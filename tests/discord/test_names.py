import re
from itertools import product

import pytest

from bot.names.model import ModelCache
from bot.names.themes import load_bundled_examples, load_bundled_lines
from bot.services import names as names_module
from bot.storage import guilds
from tests.discord.helpers import (
    click_button,
    get_suggestions,
    is_error_response,
    run_command,
    run_forget,
    store_messages,
)

TOWNS = load_bundled_examples("town")
DWARVES = load_bundled_examples("dwarf")


def make_upload(examples):
    return ("list.txt", "\n".join(examples).encode())


def get_names(response):
    lines = response.content.split("\n")
    return [line.replace("__", "") for line in lines if not line.startswith("-#")]


async def run_name_command(member, channel, **options):
    response = await run_command(member, channel, "name", **options)
    assert response.components, response.content
    return get_names(response)


async def test_theme_is_case_insensitive_and_needs_no_training(channel, member):
    names = await run_name_command(member, channel, theme="FANTASY")
    assert len(set(names) - set(load_bundled_examples("fantasy"))) == 5


async def test_random_seed_is_reproducible_and_names_are_distinct(channel, member):
    first, second = [
        await run_name_command(member, channel, theme="elf", count=20, random_seed=3)
        for _ in range(2)
    ]
    assert first == second
    assert len(set(first)) == 20


async def test_again_keeps_the_options_across_a_restart(channel, member, restart_bot):
    options = {"seed": "Th", "ends_with": "n", "count": 3, "min_length": 6, "max_length": 9}
    response = await run_command(
        member, channel, "name", theme="dwarf", blend="elf", private=True, **options
    )
    await restart_bot()
    repeated_response = await click_button(member, response, "Again")
    names = get_names(repeated_response)
    assert repeated_response.ephemeral
    assert len(names) == 3
    assert all(
        name.startswith("Th") and name.endswith("n") and 6 <= len(name) <= 9 for name in names
    )


async def test_longest_options_fit_in_the_custom_id(services, channel, manager, monkeypatch):
    async def generate_names(ref, theme_names, request):
        return [f"{theme_names} {request.seed} {request.ends_with} {request.kind} {request.gender}"]

    async def generate_other_names(ref, theme_names, request, shown_names):
        return await generate_names(ref, theme_names, request), request.random_seed

    await run_command(manager, channel, "theme add", name="t" * 50, file=make_upload(TOWNS))
    monkeypatch.setattr(services.names, "generate_names", generate_names)
    monkeypatch.setattr(services.names, "generate_other_names", generate_other_names)
    options = {"seed": "a" * 30, "ends_with": "a" * 30, "min_length": 40, "max_length": 40}
    options |= {"kind": "surname", "gender": "male", "count": 20}
    response = await run_command(manager, channel, "name", theme="t" * 50, blend="elf", **options)
    assert (await click_button(manager, response, "Again")).content == response.content


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"theme": "dwarv"}, "Did you mean dwarf"),
        ({"theme": "elf", "blend": "nonsense"}, "no theme called"),
        ({"theme": "elf", "min_length": 9, "max_length": 4}, "raise max"),
        ({"theme": "elf", "seed": "a:1"}, "only letters"),
        ({"theme": "channel"}, "/train"),
    ],
)
async def test_invalid_request_error_states_its_cause(channel, member, options, expected_error):
    assert is_error_response(await run_command(member, channel, "name", **options), expected_error)


async def test_custom_theme_is_available_only_in_its_guild_until_removed(
    env, channel, manager, restart_bot
):
    add_response = await run_command(
        manager, channel, "theme add", name="Our  Towns", file=make_upload(TOWNS)
    )
    assert f"{len(TOWNS)} examples" in add_response.content
    await restart_bot()
    response = await run_command(manager, channel, "name", theme="our towns")
    assert len(set(get_names(response)) - set(TOWNS)) == 5
    assert await get_suggestions(manager, channel, "TOW", "name", "blend") == ["town", "our towns"]
    assert await get_suggestions(manager, channel, "", "theme remove", "name") == ["our towns"]

    other_guild = env.create_guild("other")
    other_member, other_channel = (
        other_guild.add_member(env.create_user("x")),
        other_guild.create_text_channel("a"),
    )
    assert is_error_response(
        await run_command(other_member, other_channel, "name", theme="our towns"), "no theme called"
    )

    await run_command(manager, channel, "theme remove", name="OUR TOWNS")
    assert is_error_response(
        await run_command(manager, channel, "name", theme="our towns"), "no theme called"
    )
    assert is_error_response(await click_button(manager, response, "Again"), "has been removed")


@pytest.mark.parametrize(
    ("name", "file", "expected_error"),
    [
        ("few", make_upload(TOWNS[:3]), "too few examples"),
        ("huge", ("list.txt", b"a" * 2_000_001), "2 MB"),
        ("picture", ("list.png", b"\x89PNG\0"), "not UTF-8"),
        ("Elf", make_upload(TOWNS), "built-in"),
        ("channel", make_upload(TOWNS), "built-in"),
        ("<@1>", make_upload(TOWNS), "letters, digits"),
        ("mine", make_upload(TOWNS), "/theme remove first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_invalid_theme_is_rejected_and_changes_nothing(
    channel, manager, name, file, expected_error
):
    await run_command(manager, channel, "theme add", name="mine", file=make_upload(DWARVES[:60]))
    before = await run_name_command(manager, channel, theme="mine", random_seed=1)
    assert is_error_response(
        await run_command(manager, channel, "theme add", name=name, file=file), expected_error
    )
    assert await get_suggestions(manager, channel, "", "theme remove", "name") == ["mine"]
    assert await run_name_command(manager, channel, theme="mine", random_seed=1) == before


async def test_theme_count_is_limited_per_guild(channel, manager, monkeypatch):
    monkeypatch.setattr(names_module, "MAX_THEMES", 1)
    await run_command(manager, channel, "theme add", name="one", file=make_upload(DWARVES[:60]))
    response = await run_command(
        manager, channel, "theme add", name="two", file=make_upload(DWARVES[:60])
    )
    assert is_error_response(response, "can have 1 themes")
    assert is_error_response(
        await run_command(manager, channel, "theme remove", name="elf"), "no such theme"
    )


async def test_channel_theme_reflects_stored_and_deleted_messages(env, channel, member, moderator):
    async def generate_channel_names():
        return await run_name_command(member, channel, theme="channel", count=20, random_seed=1)

    await store_messages(env, channel, member, DWARVES[:80])
    before = await generate_channel_names()
    await store_messages(env, channel, moderator, TOWNS[:80])
    assert await generate_channel_names() != before
    await run_forget(moderator, channel, "user", user=moderator)
    assert await generate_channel_names() == before


async def test_channel_theme_excludes_the_channels_words(env, channel, member):
    options = {"theme": "channel", "count": 20, "random_seed": 1}
    await store_messages(env, channel, member, DWARVES[:80])
    first = await run_name_command(member, channel, **options)
    # Possessives are not used as examples, so the same names are sampled and must be rejected.
    await store_messages(env, channel, member, [f"{name}'s" for name in first])
    assert not set(await run_name_command(member, channel, **options)) & {*first, *DWARVES[:80]}


async def test_japanese_channel_generates_new_katakana_words(env, channel, member):
    parts = product(
        ["カラ", "ミル", "トマ", "バナ", "サボ"], ["メル", "リン", "ビア", "チーズ", "ニア"]
    )
    words = [head + tail for head, tail in parts][::2]
    texts = [f"今日はお店で{word}、{word}を買いました。" for word in words]
    await store_messages(env, channel, member, texts + DWARVES[:20])
    names = await run_name_command(member, channel, theme="channel", count=3, random_seed=1)
    assert len(names) == 3
    assert all(re.fullmatch("[ァ-ー]{3,6}", name) and name not in words for name in names)


async def test_thai_channel_error_explains_the_lack_of_word_boundaries(env, channel, member):
    await store_messages(env, channel, member, [f"วันนี้อากาศดีมากเลย {name}" for name in DWARVES[:40]])
    assert is_error_response(
        await run_command(member, channel, "name", theme="channel"), "without spaces"
    )


async def test_channel_theme_accepts_combining_vowel_marks(env, channel, member):
    words = "रामदास रामलाल हरिदास हरिराम देवदास देवराज शिवराज शिवलाल सीताराम मोतीलाल"
    await store_messages(env, channel, member, words.split())
    [name] = await run_name_command(member, channel, theme="channel", count=1, random_seed=1)
    assert set(name) <= set(words)
    assert name not in words.split()


async def test_length_options_match_the_generator_range(env):
    options = {option.name: option for option in env.bot.tree.get_command("name").parameters}
    for name in ("min_length", "max_length"):
        assert (options[name].min_value, options[name].max_value) == (2, 40)


def test_models_are_cached_within_a_memory_budget():
    model_bytes = ModelCache(2**30).get_or_build("size", DWARVES[:40]).nbytes
    cache = ModelCache(int(model_bytes * 2.5))
    first = cache.get_or_build(0, DWARVES[:40])
    assert cache.get_or_build(0, DWARVES[:40]) is first
    for key in range(1, 5):
        cache.get_or_build(key, DWARVES[:40])
    assert cache.nbytes == 2 * model_bytes
    assert cache.get_or_build(0, DWARVES[:40]) is not first


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"seed": "th"}, r"__Th__\w+"),
        ({"ends_with": "-in"}, r"[A-Z][a-z]+__in__"),
        ({"seed": "Admin Says ", "ends_with": " Bay"}, r"__Admin Says__ \w+ __Bay__"),
        ({"seed": "Zumb", "ends_with": "mbek", "max_length": 6}, r"__Zumbek__"),
    ],
)
async def test_supplied_letters_are_underlined_and_attributed(channel, member, options, pattern):
    response = await run_command(member, channel, "name", theme="dwarf", count=1, **options)
    name, label, *_ = response.content.split("\n")
    assert re.fullmatch(pattern, name)
    assert label == f"-# The underlined letters were typed by <@{member.id}>"


async def test_again_by_another_member_names_the_original_supplier(channel, member, manager):
    response = await run_command(member, channel, "name", theme="dwarf", seed="Th")
    for _ in range(2):
        response = await click_button(manager, response, "Again")
        assert response.content.startswith("__Th__")
        assert re.findall(r"<@(\d+)>", response.content) == [str(member.id)]


async def test_only_the_named_theme_is_removed(channel, manager):
    for name in ("strasse", "straße"):
        await run_command(manager, channel, "theme add", name=name, file=make_upload(DWARVES[:60]))
    await run_command(manager, channel, "theme remove", name="strasse")
    response = await run_command(manager, channel, "theme remove", name="strasse")
    assert is_error_response(response, "Did you mean straße")
    assert await get_suggestions(manager, channel, "", "theme remove", "name") == ["straße"]


def get_random_seed(response):
    return int(re.search(r"(?m)^-# random_seed:(-?\d+)", response.content)[1])


async def test_every_response_shows_the_seed_that_reproduces_it(channel, member):
    options = {"theme": "Vikings", "kind": "surname", "gender": "female", "count": 20}
    first = await run_command(member, channel, "name", **options)
    second = await click_button(member, first, "Again")
    for response in (first, second):
        names = await run_name_command(
            member, channel, random_seed=get_random_seed(response), **options
        )
        assert names == get_names(response)
        assert [name[-6:] for name in names] == ["dottir"] * 20


async def test_again_omits_the_names_just_shown(channel, member):
    options = {"theme": "dwarf", "seed": "Thor", "max_length": 7, "count": 10}
    first = await run_command(member, channel, "name", **options)
    second = await click_button(member, first, "Again")
    assert second.components
    assert set(get_names(first)).isdisjoint(get_names(second))


async def test_uploaded_sections_survive_a_restart(channel, manager, restart_bot):
    file = make_upload(load_bundled_lines("roman"))
    response = await run_command(manager, channel, "theme add", name="empire", file=file)
    assert "given, full, surname, place" in response.content
    await restart_bot()
    options = {"kind": "full", "gender": "male", "random_seed": 1}
    names = await run_name_command(manager, channel, theme="empire", **options)
    assert names == await run_name_command(manager, channel, theme="roman", **options)


async def test_guild_theme_hides_a_theme_that_was_bundled_later(services, channel, manager):
    async with services.database.transaction() as db:
        await guilds.add_theme(db, channel.guild.id, "tavern", load_bundled_examples("goblin"))
    assert await get_suggestions(manager, channel, "tav", "name", "theme") == ["tavern"]
    response = await run_command(manager, channel, "name", theme="tavern")
    assert " " not in "".join(get_names(response))
    assert " " not in "".join(get_names(await click_button(manager, response, "Again")))
    await run_command(manager, channel, "theme remove", name="tavern")
    assert (await run_name_command(manager, channel, theme="tavern"))[0].startswith("The ")


async def test_autocomplete_suggests_the_theme_of_a_synonym(channel, member):
    assert await get_suggestions(member, channel, "inn", "name", "theme") == ["tavern"]
