"""The /settings subcommands for learning, replies, voice, GIFs and retention."""

import re
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.ext import commands

from bot.errors import BadInputError
from bot.markov.request import Mode
from bot.models import Scope
from bot.services.container import Services
from bot.services.settings import MAX_RETENTION_DAYS
from bot.text.plurals import format_count
from cogs.common.checks import require_moderator, require_scope_permission
from cogs.common.components import build_view
from cogs.common.confirmation import CancelButton, EraseButton, require_caller
from cogs.common.converters import (
    Interaction,
    ModeOption,
    ScopeOption,
    get_current_ref,
    get_guild_id,
)
from cogs.common.formatting import (
    format_channel_overview,
    format_learning,
    format_replies,
    format_retention,
    format_settings,
    format_voice,
)
from cogs.common.responses import Responder, open_responder

SettingGroup = Literal["replies", "voice", "retention"]

_OWN_RETENTION_HINT = (
    "This channel has its own retention. To follow the server's,"
    " run /settings reset setting:retention."
)
_SCOPE_HELP = "server sets the default of every channel, and needs Manage Server"


class BehaviorCommands(commands.Cog):
    """A base class of SettingsCog."""

    services: Services

    @app_commands.command()
    @app_commands.describe(scope="server shows the defaults and each channel. Needs Manage Server")
    async def show(self, interaction: Interaction, scope: ScopeOption = "channel") -> None:
        """Show this channel's or this server's settings."""
        async with open_responder(interaction, private=True) as responder:
            require_scope_permission(interaction, Scope(scope))
            guild_id = get_guild_id(interaction)
            defaults = await self.services.settings.get_guild_settings(guild_id)
            blocked_count = len(await self.services.moderation.get_blocked_words(guild_id))
            ignored_ids = await self.services.moderation.list_ignored_users(guild_id)
            if scope == "server":
                lines = [
                    "Defaults for this server",
                    format_replies(defaults),
                    format_retention(defaults),
                ]
                lines += await format_channel_overview(interaction)
            else:
                state = await self.services.channels.register_if_imported(
                    get_current_ref(interaction)
                )
                lines = [f"Settings for <#{state.id}>", *format_settings(state)]
            lines += [
                f"Blocked in this server: {format_count(blocked_count, 'word')}.",
                f"Slur filter: {'on' if defaults.filters_slurs else 'off'}.",
                *(f"Ignored: <@{user_id}>" for user_id in ignored_ids),
            ]
            await responder.send_lines(lines)

    @app_commands.command()
    @app_commands.describe(enabled="False pauses learning, and True resumes it")
    async def learning(self, interaction: Interaction, enabled: bool) -> None:
        """Pause or resume learning in a trained channel."""
        # The response is public, as for /train, so that members know their messages are stored.
        async with open_responder(interaction) as responder:
            require_moderator(interaction)
            ref = get_current_ref(interaction)
            await self.services.channels.set_learning(ref, enabled, interaction.id)
            await responder.send_message(
                f"Learning is on in <#{ref.chain_id}>. To be left out, run /privacy optout."
                if enabled
                else f"Learning is paused in <#{ref.chain_id}>."
                " What is said during the pause will never be read."
            )

    @app_commands.command()
    @app_commands.describe(
        enabled="False silences the bot, except for commands",
        chance="The percentage of messages that it answers unasked, such as 0.5. 0 by default",
        scope=_SCOPE_HELP,
    )
    async def replies(
        self,
        interaction: Interaction,
        enabled: bool | None = None,
        chance: Range[float, 0.0, 100.0] | None = None,
        scope: ScopeOption = "channel",
    ) -> None:
        """Choose whether the bot answers mentions, and how often it joins in unasked."""
        async with open_responder(interaction, private=True) as responder:
            require_scope_permission(interaction, Scope(scope))
            ref = get_current_ref(interaction)
            await self.services.settings.set_replies(ref, enabled, chance, Scope(scope))
            if scope == "server":
                defaults = await self.services.settings.get_guild_settings(ref.guild_id)
                lines = [format_replies(defaults), "A channel's own setting takes precedence."]
            else:
                state = await self.services.channels.get_state(ref.chain_id)
                lines = [format_replies(state), format_learning(state)]
            await responder.send_lines(lines)

    @app_commands.command()
    @app_commands.describe(
        mode="The default mode of /generate and of replies",
        scope="Whether /generate and replies draw on this channel or the whole server by default",
    )
    async def voice(
        self,
        interaction: Interaction,
        mode: ModeOption | None = None,
        scope: ScopeOption | None = None,
    ) -> None:
        """Choose how the bot speaks in this channel."""
        async with open_responder(interaction, private=True) as responder:
            require_moderator(interaction)
            ref = get_current_ref(interaction)
            await self.services.settings.set_voice(
                ref, Mode(mode) if mode else None, Scope(scope) if scope else None
            )
            await responder.send_message(
                format_voice(await self.services.channels.get_state(ref.chain_id))
            )

    @app_commands.command()
    @app_commands.describe(
        enabled="False also erases the GIF links learned here, after you confirm"
    )
    async def gifs(self, interaction: Interaction, enabled: bool) -> None:
        """Learn this channel's GIFs, and now and then reply with one."""
        async with open_responder(interaction, private=True) as responder:
            require_moderator(interaction)
            ref = get_current_ref(interaction)
            if enabled:
                await self.services.gifs.enable_gifs(ref)
                await responder.send_message(
                    "GIFs are on. I need Embed Links to post one,"
                    " and /train reads the earlier ones."
                )
            elif link_count := await self.services.gifs.count_links(ref.chain_id):
                await responder.send_message(
                    f"Turning GIFs off erases {format_count(link_count, 'link')} from"
                    f" <#{ref.chain_id}>. This cannot be undone, even by /train.",
                    view=_build_confirmation_view(interaction, DisableGifsButton, "gifs:off"),
                )
            else:
                await responder.send_message(await _disable_gifs(interaction))

    @app_commands.command()
    @app_commands.describe(
        setting="The one setting to reset. Replies and voice if you leave it out"
    )
    async def reset(self, interaction: Interaction, setting: SettingGroup | None = None) -> None:
        """Return this channel's replies, voice or retention to the server's defaults."""
        async with open_responder(interaction, private=True) as responder:
            require_moderator(interaction)
            ref, settings = get_current_ref(interaction), self.services.settings
            if setting == "retention":
                await _request_retention(interaction, responder, None, Scope.CHANNEL)
                return
            if setting != "voice":
                await settings.reset_replies(ref)
            if setting != "replies":
                await settings.reset_voice(ref)
            lines = format_settings(await self.services.channels.get_state(ref.chain_id))
            if await settings.has_own_retention(ref):
                lines.append(_OWN_RETENTION_HINT)
            await responder.send_lines(lines)

    @app_commands.command()
    @app_commands.describe(
        days="Older messages are erased, after you confirm. 0 keeps them until erased",
        scope=_SCOPE_HELP,
    )
    async def retention(
        self,
        interaction: Interaction,
        days: Range[int, 0, MAX_RETENTION_DAYS],
        scope: ScopeOption = "channel",
    ) -> None:
        """Erase messages when they reach an age."""
        async with open_responder(interaction, private=True) as responder:
            require_scope_permission(interaction, Scope(scope))
            await _request_retention(interaction, responder, days, Scope(scope))


class DisableGifsButton(EraseButton, template=r"gifs:off:(?P<caller>[0-9a-f]+)"):
    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_caller(interaction, fields)
        require_moderator(interaction)
        await responder.edit_message(await _disable_gifs(interaction))


class RetentionButton(
    EraseButton,
    template=r"retention:(?P<scope>channel|server):(?P<reset>reset:)?(?P<days>\d+)"
    r":(?P<caller>[0-9a-f]+)",
):
    """With `reset`, `days` is the guild's default that the prompt showed."""

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_caller(interaction, fields)
        scope, days = Scope(fields["scope"]), int(fields["days"])
        require_scope_permission(interaction, scope)
        if fields["reset"] and days != await _get_default_retention(interaction):
            raise BadInputError(
                "The server's retention has changed, so nothing was erased."
                " Run /settings reset setting:retention again."
            )
        await responder.edit_message(
            await _apply_retention(interaction, None if fields["reset"] else days, scope)
        )


def _build_confirmation_view(
    interaction: Interaction, button_type: type[EraseButton], custom_id_prefix: str
) -> discord.ui.View:
    caller = f"{interaction.user.id:x}"
    return build_view(button_type(f"{custom_id_prefix}:{caller}"), CancelButton(f"keep:{caller}"))


async def _disable_gifs(interaction: Interaction) -> str:
    """Turn GIFs off, and return the confirmation text."""
    services = interaction.client.services
    deleted_count = await services.gifs.disable_gifs(get_current_ref(interaction))
    return "GIFs are off." + (
        f" I erased {format_count(deleted_count, 'link')}.{services.deletion.format_notice()}"
        if deleted_count
        else ""
    )


async def _get_default_retention(interaction: Interaction) -> int:
    settings = interaction.client.services.settings
    return (await settings.get_guild_settings(interaction.guild_id)).retention_days


async def _request_retention(
    interaction: Interaction, responder: Responder, days: int | None, scope: Scope
) -> None:
    """Apply `days`, or ask first if that would erase messages. None is the guild's default."""
    effective_days = await _get_default_retention(interaction) if days is None else days
    expiring_count = await interaction.client.services.settings.count_expiring_messages(
        get_current_ref(interaction), effective_days, interaction.id, scope
    )
    if not expiring_count:
        await responder.send_message(await _apply_retention(interaction, days, scope))
        return
    subject, reset_mark = ("The server's", "reset:") if days is None else ("A", "")
    await responder.send_message(
        f"{subject} retention of {format_count(effective_days, 'day')} erases"
        f" {format_count(expiring_count, 'older message')} from this {scope} now."
        " This cannot be undone.",
        view=_build_confirmation_view(
            interaction, RetentionButton, f"retention:{scope}:{reset_mark}{effective_days}"
        ),
    )


async def _apply_retention(interaction: Interaction, days: int | None, scope: Scope) -> str:
    """Set the retention, and return the confirmation text."""
    services, ref = interaction.client.services, get_current_ref(interaction)
    deleted_count = await services.settings.set_retention(ref, days, scope)
    settings = await (
        services.settings.get_guild_settings(ref.guild_id)
        if scope is Scope.SERVER
        else services.channels.get_state(ref.chain_id)
    )
    return (
        f"{format_retention(settings)} I erased {format_count(deleted_count, 'older message')}."
        + (services.deletion.format_notice() if deleted_count else "")
        + (f"\n{_OWN_RETENTION_HINT}" if await services.settings.has_own_retention(ref) else "")
    )
