"""The buttons and the caller check that confirmation prompts share."""

import re

import discord

from bot.errors import PermissionDeniedError
from cogs.common.components import TEXT_PART_PATTERN, PersistentButton
from cogs.common.converters import Interaction
from cogs.common.responses import Responder

# By custom_id prefix: what the cancelled prompt would have done.
_OUTCOMES = {"keep": "erased", "train:server:cancel": "turned on"}


class CancelButton(
    PersistentButton,
    template=rf"(?P<prefix>{'|'.join(_OUTCOMES)}):(?P<caller>[0-9a-f]+)(?:{TEXT_PART_PATTERN})?",
):
    label = "Cancel"
    in_place = True

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        require_caller(interaction, fields)
        await responder.edit_message(f"Cancelled. Nothing was {_OUTCOMES[fields['prefix']]}.")


class EraseButton(PersistentButton, template=""):
    """The base class of the buttons that confirm an erasure."""

    label = "Erase"
    style = discord.ButtonStyle.danger
    in_place = True


def require_caller(interaction: Interaction, fields: re.Match[str]) -> None:
    """Raise unless the user of `interaction` is the `caller` in the button's custom_id."""
    if interaction.user.id != int(fields["caller"], 16):
        raise PermissionDeniedError(
            "Only the moderator who asked can answer this. Run the command yourself."
        )
