"""Run-time checks of permissions and rate limits.

A failed check raises PermissionDeniedError. Default command permissions are not sufficient,
because admins can override them and buttons have none.
"""

import math

from discord.ext import commands

from bot.errors import PermissionDeniedError
from bot.models import Scope
from cogs.common.converters import Interaction


def require_moderator(interaction: Interaction) -> None:
    permissions = interaction.permissions
    if not (permissions.manage_messages or permissions.administrator):
        raise PermissionDeniedError(
            "That needs the Manage Messages permission here. Ask a moderator."
        )


def require_server_manager(interaction: Interaction) -> None:
    permissions = interaction.permissions
    if not (permissions.manage_guild or permissions.administrator):
        raise PermissionDeniedError("That needs the Manage Server permission. Ask an admin.")


def require_scope_permission(interaction: Interaction, scope: Scope) -> None:
    """Require Manage Server for the whole guild, and Manage Messages for one channel."""
    (require_server_manager if scope is Scope.SERVER else require_moderator)(interaction)


class MemberCooldown:
    """A rate limit of `uses` requests per `seconds` for each member of each guild.

    The default of three a second is faster than a person can click Again.
    """

    def __init__(self, uses: int = 30, seconds: float = 10) -> None:
        self._buckets: commands.CooldownMapping[Interaction] = commands.CooldownMapping(
            commands.Cooldown(uses, seconds),
            lambda interaction: (interaction.guild_id, interaction.user.id),
        )

    def consume_token(self, interaction: Interaction) -> None:
        """Count one request by the user of `interaction`, and raise if it exceeds the limit."""
        if retry_after := self._buckets.update_rate_limit(interaction):
            raise PermissionDeniedError(
                f"You are asking too quickly. Try again in {math.ceil(retry_after)} s."
            )
