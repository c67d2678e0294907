"""`restore_backups` keeps the settings and blocked words of the database that it replaces."""

import pytest

from bot.models import ChannelRef, GuildSettings, LearningState, Scope
from bot.services.container import open_services
from bot.storage import metadata
from bot.storage.maintenance import create_backup
from bot.storage.restore import restore_backups
from tests.services.helpers import CHANNEL_REF, GUILD_ID, has_word, make_message

KEY = "a" * 64


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mynah.db"


@pytest.fixture(autouse=True)
async def backup(path):
    """Back up a channel that has GIFs, a retention of 30 days and a message 9 days old."""
    async with open_services(path, 16, key=KEY) as services:
        await metadata.claim_database(services.database, 1)
        await services.channels.start_learning(CHANNEL_REF, 100)
        await services.ingestor.store_messages(CHANNEL_REF, [make_message("otters", days_ago=9)])
        await services.moderation.block_words(GUILD_ID, "grob")
        await services.settings.set_retention(CHANNEL_REF, 30)
        await services.gifs.enable_gifs(CHANNEL_REF)
    await create_backup(path, path.with_name("backup"), KEY)


async def restore_backup(path, **options):
    return await restore_backups(path, KEY, [path.with_name("backup")], **options)


def delete_database(path):
    for file in path.parent.glob("mynah.db*"):
        file.unlink()


async def test_later_restrictions_are_kept(path):
    new_ref = ChannelRef(GUILD_ID, 200)
    async with open_services(path, 16, key=KEY) as services:
        await services.moderation.block_words(GUILD_ID, "otters")
        await services.gifs.disable_gifs(CHANNEL_REF)
        await services.settings.set_retention(CHANNEL_REF, 20)
        await services.settings.set_retention(CHANNEL_REF, 25, Scope.SERVER)
        await services.settings.set_replies(new_ref, False, None)
    assert (await restore_backup(path)).has_current_settings
    async with open_services(path, 16, key=KEY) as services:
        assert await services.moderation.get_blocked_words(GUILD_ID) == ["grob", "otters"]
        state, new_state = await services.channels.list_guild_states(GUILD_ID)
        assert (state.gifs_enabled, state.retention_days) == (False, 20)
        assert (new_state.replies_enabled, new_state.retention_days) == (False, 25)
        assert new_state.learning is LearningState.OFF


@pytest.mark.parametrize(("days", "expected_days"), [(None, 25), (0, 0), (90, 90)])
async def test_reset_or_longer_retention_is_kept(path, days, expected_days):
    async with open_services(path, 16, key=KEY) as services:
        await services.settings.set_retention(CHANNEL_REF, 25, Scope.SERVER)
        await services.settings.set_retention(CHANNEL_REF, days)
    await restore_backup(path)
    async with open_services(path, 16, key=KEY) as services:
        state = await services.channels.get_state(CHANNEL_REF.chain_id)
        assert state.retention_days == expected_days


async def test_reset_is_kept_for_a_channel_first_trained_after_the_backup(path):
    ref = ChannelRef(GUILD_ID, CHANNEL_REF.chain_id + 1)
    async with open_services(path, 16, key=KEY) as services:
        await services.settings.set_retention(ref, 7)
    path.with_name("backup").unlink()
    await create_backup(path, path.with_name("backup"), KEY)
    async with open_services(path, 16, key=KEY) as services:
        await services.channels.start_learning(ref, 200)
        await services.settings.set_retention(ref, None)
    await restore_backup(path)
    async with open_services(path, 16, key=KEY) as services:
        assert not (await services.channels.get_state(ref.chain_id)).retention_days


async def test_database_that_started_empty_removes_no_setting(path):
    delete_database(path)
    async with open_services(path, 16, key=KEY) as services:
        await services.channels.start_learning(CHANNEL_REF, 200)
        await services.settings.set_replies(CHANNEL_REF, False, None)
    await restore_backup(path)
    async with open_services(path, 16, key=KEY) as services:
        assert await services.moderation.get_blocked_words(GUILD_ID) == ["grob"]
        state = await services.channels.get_state(CHANNEL_REF.chain_id)
        assert (state.retention_days, state.replies_enabled) == (30, False)


@pytest.mark.parametrize(("application_id", "synced_to"), [(1, 50), (2, 200)])
async def test_retention_of_an_outdated_or_foreign_database_erases_nothing(
    path, application_id, synced_to
):
    delete_database(path)
    async with open_services(path, 16, key=KEY) as services:
        await metadata.claim_database(services.database, application_id)
        await services.channels.start_learning(CHANNEL_REF, synced_to)
        await services.settings.set_retention(CHANNEL_REF, 1)
    await restore_backup(path)
    async with open_services(path, 16, key=KEY) as services:
        await services.maintenance.run_due_tasks()
        assert await has_word(services, "otters")


async def test_settings_of_other_shards_are_omitted(path):
    other_ref = ChannelRef(GUILD_ID + 1, 200)
    async with open_services(path, 16, key=KEY) as services:
        await services.moderation.block_words(other_ref.guild_id, "otters")
        for scope in Scope:
            await services.settings.set_retention(other_ref, 5, scope)
    await restore_backup(path, owns_guild=lambda guild_id: guild_id == GUILD_ID)
    async with open_services(path, 16, key=KEY) as services:
        assert await services.moderation.get_blocked_words(other_ref.guild_id) == []
        assert await services.settings.get_guild_settings(other_ref.guild_id) == GuildSettings()
        assert await services.channels.list_guild_states(other_ref.guild_id) == []
