"""Carries settings and blocked words from a database that is being replaced to the restored one.

The erasure log cannot hold blocked words, because it is not encrypted.

The replaced database usually continues the backup. It can also have started empty after a loss, or
hold an outdated copy of a guild, so a missing row never removes anything from the backup.
"""

from collections.abc import Callable
from typing import NamedTuple

from bot.models import ChannelRef, ChannelState
from bot.storage import chains, guilds, settings
from bot.storage.database import Connection, Row
from bot.storage.settings import SettingValues

_APPLICATION_SQL = "SELECT value FROM facts WHERE name = 'application'"


class CarriedSettings(NamedTuple):
    application_id: int | None
    joined_guild_ids: list[int]
    blocked_word_rows: list[Row]  # (guild id, word)
    chain_states: list[ChannelState]
    values_by_guild_id: dict[int, SettingValues]
    values_by_chain_id: dict[int, SettingValues]


async def read_settings(db: Connection) -> CarriedSettings:
    return CarriedSettings(
        await db.fetch_value(_APPLICATION_SQL),
        await guilds.list_guild_ids(db),
        await db.fetch_all("SELECT guild_id, word FROM blocked_words"),
        await chains.list_chains(db),
        await settings.list_stored_values(db, "guild"),
        await settings.list_stored_values(db, "chain"),
    )


async def apply_settings(
    db: Connection, carried: CarriedSettings, owns_guild: Callable[[int], bool]
) -> bool:
    """Write `carried` to the restored `db`. Return False if it belongs to another application."""
    if len({carried.application_id, await db.fetch_value(_APPLICATION_SQL)} - {None}) > 1:
        return False
    # The bot deletes the rows of a guild that it has left only if that guild is recorded.
    for guild_id in filter(owns_guild, carried.joined_guild_ids):
        await guilds.add_guild(db, guild_id)
    for guild_id, word in carried.blocked_word_rows:
        if owns_guild(guild_id):
            await guilds.add_blocked_word(db, guild_id, word)

    restored_states = {state.id: state for state in await chains.list_chains(db)}
    outdated_guild_ids = {
        state.guild_id
        for state in carried.chain_states
        if _is_outdated(state, restored_states.get(state.id))
    }

    def is_current(guild_id: int | None) -> bool:
        return guild_id is not None and owns_guild(guild_id) and guild_id not in outdated_guild_ids

    for guild_id, values in carried.values_by_guild_id.items():
        if is_current(guild_id):
            await settings.update_guild_settings(db, guild_id, settings.omit_none(values))
    for state in carried.chain_states:
        if is_current(state.guild_id) and state.id in carried.values_by_chain_id:
            await _apply_chain_values(
                db, state, restored_states.get(state.id), carried.values_by_chain_id[state.id]
            )
    return True


def _is_outdated(state: ChannelState, restored_state: ChannelState | None) -> bool:
    """Return whether the backup followed the channel's messages until later than `state` did."""
    if restored_state is None or restored_state.synced_to is None or state.synced_to is None:
        return False
    return state.synced_to < restored_state.synced_to


async def _apply_chain_values(
    db: Connection, state: ChannelState, restored_state: ChannelState | None, values: SettingValues
) -> None:
    # After a different /train, the replaced database started empty, so None is not a reset.
    if restored_state is None or restored_state.learning_since not in (None, state.learning_since):
        values = settings.omit_none(values)
    ref = ChannelRef(state.guild_id, state.id, parent_id=state.parent_id)
    await chains.upsert_channel(db, ref, is_seen=state.is_seen)
    await settings.update_chain_settings(db, state.id, values)
