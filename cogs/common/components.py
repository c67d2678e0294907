"""Persistent buttons, which encode all their state in `custom_id` and so survive a restart.

User input can be 100 characters long, which is also the limit of a `custom_id`. It is therefore
split across two buttons of the same message, which avoids storing it in the database.
"""

import re
from typing import Any, Self

import discord
from discord import ui

from cogs.common.converters import Interaction
from cogs.common.installation import check_installation
from cogs.common.responses import Responder, open_responder

# The closing delimiter preserves trailing whitespace.
TEXT_PART_PATTERN = r"\|(?P<text_part>(?s:.*))\|"

_TEXT_PART_LENGTH = 50


class PersistentButton(ui.DynamicItem[ui.Button[ui.View]], template=""):
    """A subclass passes a regex for its `custom_id` as `template`, and defines `handle_click`."""

    label: str
    style = discord.ButtonStyle.secondary
    in_place = False  # Whether a click edits the button's message instead of sending a new one.

    def __init__(self, custom_id: str) -> None:
        super().__init__(ui.Button(label=self.label, style=self.style, custom_id=custom_id))

    @classmethod
    async def from_custom_id(
        cls, interaction: discord.Interaction[Any], item: ui.Item[Any], match: re.Match[str], /
    ) -> Self:
        return cls(match.string)

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        return await check_installation(interaction)

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        fields = self.template.fullmatch(self.custom_id)
        assert fields is not None
        assert interaction.message is not None
        private = interaction.message.flags.ephemeral
        async with open_responder(
            interaction, private=private, in_place=self.in_place
        ) as responder:
            await self.handle_click(interaction, responder, fields)

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        """Respond to a click. `fields` is the match of `template` against the `custom_id`."""
        raise NotImplementedError


def build_view(*buttons: PersistentButton) -> ui.View:
    view = ui.View(timeout=None)
    for button in buttons:
        view.add_item(button)
    # discord.py retains every running view. Clicks are dispatched by template, so none is needed.
    view.stop()
    return view


def encode_text_parts(text: str) -> tuple[str, str]:
    """Split `text` into two `custom_id` suffixes that match TEXT_PART_PATTERN."""
    return f"|{text[:_TEXT_PART_LENGTH]}|", f"|{text[_TEXT_PART_LENGTH:]}|"


def decode_text_parts(interaction: Interaction) -> str:
    """Join the text that `encode_text_parts` split across the buttons of the clicked message."""
    assert interaction.message is not None
    return "".join(
        match["text_part"]
        for action_row in interaction.message.components
        if isinstance(action_row, discord.ActionRow)
        for button in action_row.children
        if (match := re.search(TEXT_PART_PATTERN, button.custom_id or ""))
    )
