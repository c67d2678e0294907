"""/forget: deletes stored messages by channel, user or phrase, after a moderator confirms."""

import re
from contextlib import suppress
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.ext import commands

from bot.errors import BadInputError, NoResultError
from bot.models import MessageFilter, Scope
from bot.runtime.client import Mynah
from bot.text.plurals import format_count
from cogs.common.audience import check_channel_access, list_visible_states
from cogs.common.checks import require_scope_permission
from cogs.common.components import (
    TEXT_PART_PATTERN,
    build_view,
    decode_text_parts,
    encode_text_parts,
)
from cogs.common.confirmation import CancelButton, EraseButton, require_caller
from cogs.common.converters import (
    Interaction,
    ScopeOption,
    get_current_channel,
    get_current_ref,
    get_guild_id,
    get_parent_ids,
)
from cogs.common.responses import Responder, open_responder

MAX_PHRASE_LENGTH = 100

_SCOPE_HELP = "server erases from every channel, and needs Manage Server"


@app_commands.default_permissions(manage_messages=True)
class ForgetCog(commands.GroupCog, group_name="forget"):
    """Erase what Mynah has learned here."""

    @app_commands.command()
    async def channel(self, interaction: Interaction) -> None:
        """Erase everything learned in this channel, and stop learning it."""
        async with open_responder(interaction, private=True) as responder:
            message_count = await _count_messages(interaction, Scope.CHANNEL, MessageFilter())
            await responder.send_message(
                f"Erase {_format_amount(interaction, Scope.CHANNEL, message_count)} and its public"
                " threads, and stop learning there? This cannot be undone.",
                view=_build_confirmation_view(interaction, "channel", Scope.CHANNEL),
            )

    @app_commands.command()
    @app_commands.describe(user="Whose messages to erase", scope=_SCOPE_HELP)
    async def user(
        self, interaction: Interaction, user: discord.User, scope: ScopeOption = "channel"
    ) -> None:
        """Erase one member's messages."""
        async with open_responder(interaction, private=True) as responder:
            message_filter = MessageFilter(author_id=user.id)
            message_count = await _count_messages(interaction, Scope(scope), message_filter)
            await responder.send_message(
                f"Erase {_format_amount(interaction, Scope(scope), message_count)}"
                f" by {user.mention}?"
                " Nothing that they have written here so far can be learned again.",
                view=_build_confirmation_view(interaction, "user", Scope(scope), user_id=user.id),
            )

    @app_commands.command()
    @app_commands.describe(phrase="A whole word or phrase, in any letter case", scope=_SCOPE_HELP)
    async def phrase(
        self,
        interaction: Interaction,
        phrase: Range[str, 1, MAX_PHRASE_LENGTH],
        scope: ScopeOption = "channel",
    ) -> None:
        """Erase the messages that contain a phrase."""
        async with open_responder(interaction, private=True) as responder:
            if not phrase.strip():
                raise BadInputError("The phrase is blank. Give at least one word.")
            # The count reveals whether the phrase occurs, so the caller needs read access.
            await check_channel_access(interaction)
            message_filter = MessageFilter(phrase=phrase)
            message_count = await _count_messages(interaction, Scope(scope), message_filter)
            if not message_count and scope == "channel":
                raise NoResultError(
                    "0 stored messages here contain that phrase. Check its spelling: only whole"
                    " words match."
                )
            await responder.send_message(
                f"Erase {_format_amount(interaction, Scope(scope), message_count)} with that"
                " phrase? This cannot be undone.",
                view=_build_confirmation_view(interaction, "phrase", Scope(scope), phrase=phrase),
            )


class ConfirmButton(
    EraseButton,
    template=r"forget:(?P<kind>channel|user|phrase)(?P<server>\*?):(?P<caller>[0-9a-f]+)"
    rf":(?P<user>[0-9a-f]+){TEXT_PART_PATTERN}",
):
    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_caller(interaction, fields)
        scope = Scope.SERVER if fields["server"] else Scope.CHANNEL
        visible_ids = await _prepare_deletion(interaction, scope)
        services, ref = interaction.client.services, get_current_ref(interaction)
        deletion, guild_id, suffix = services.deletion, get_guild_id(interaction), ""
        if fields["kind"] == "channel":
            deleted_count = await deletion.forget_channel(ref.chain_id)
            suffix = " Learning is off until a moderator runs /train."
        elif fields["kind"] == "phrase":
            phrase, deleted_count = decode_text_parts(interaction), 0
            for state in await services.channels.list_guild_states(guild_id):
                if scope is Scope.SERVER or state.id == ref.chain_id:
                    count = await deletion.forget_phrase(state.id, phrase)
                    deleted_count += count if state.id in visible_ids else 0
        elif scope is Scope.SERVER:
            user_id = int(fields["user"], 16)
            deleted_count = await _count_messages(
                interaction, scope, MessageFilter(author_id=user_id)
            )
            username = await _fetch_username(interaction, user_id)
            await deletion.forget_user_in_guild(guild_id, user_id, interaction.id, username)
        else:
            await services.channels.register_channel(ref)
            user_id = int(fields["user"], 16)
            username = await _fetch_username(interaction, user_id)
            deleted_count = await deletion.forget_user(
                ref.chain_id, user_id, interaction.id, username
            )
        await responder.edit_message(
            f"Erased {_format_amount(interaction, scope, deleted_count)}.{suffix}"
            + deletion.format_notice()
        )


async def _fetch_username(interaction: Interaction, user_id: int) -> str | None:
    """Return the name under which a file without ids has that user, or None if it is deleted."""
    with suppress(discord.NotFound):
        return (await interaction.client.fetch_user(user_id)).name
    return None


async def _prepare_deletion(interaction: Interaction, scope: Scope) -> list[int]:
    """Check permissions and wait for queued writes. Return the chains that the caller can see.

    Counts cover only those chains, because a count reveals whether a phrase occurs.
    """
    require_scope_permission(interaction, scope)
    services = interaction.client.services
    await services.write_queue.wait_for_writes()
    if scope is Scope.CHANNEL:
        return [(await services.channels.register_if_imported(get_current_ref(interaction))).id]
    guild = get_current_channel(interaction).guild
    await services.channels.register_imported_channels(guild.id, get_parent_ids(guild))
    return [state.id for state in await list_visible_states(interaction)]


async def _count_messages(
    interaction: Interaction, scope: Scope, message_filter: MessageFilter
) -> int:
    deletion = interaction.client.services.deletion
    chain_ids = await _prepare_deletion(interaction, scope)
    return sum([await deletion.count_messages(chain_id, message_filter) for chain_id in chain_ids])


def _format_amount(interaction: Interaction, scope: Scope, message_count: int) -> str:
    amount = format_count(message_count, "message")
    if scope is Scope.SERVER:
        return f"{amount} from this server (and any in channels that you cannot read)"
    return f"{amount} from <#{get_current_ref(interaction).chain_id}>"


def _build_confirmation_view(
    interaction: Interaction,
    kind: Literal["channel", "user", "phrase"],
    scope: Scope,
    *,
    user_id: int = 0,
    phrase: str = "",
) -> discord.ui.View:
    caller_id, scope_mark = interaction.user.id, "*" if scope is Scope.SERVER else ""
    first_part, second_part = encode_text_parts(phrase)
    return build_view(
        ConfirmButton(f"forget:{kind}{scope_mark}:{caller_id:x}:{user_id:x}{first_part}"),
        CancelButton(f"keep:{caller_id:x}{second_part}"),
    )


async def setup(bot: Mynah) -> None:
    bot.add_dynamic_items(ConfirmButton)
    await bot.add_cog(ForgetCog())
