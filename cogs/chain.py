"""/chain: a bar chart or graph of the tokens that follow a seed."""

from io import BytesIO
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range
from discord.ext import commands

from bot.markov.queries import Transition, TransitionTable
from bot.markov.request import MAX_SEED_LENGTH, Mode
from bot.markov.visualization import build_state_tree
from bot.runtime.client import Mynah
from bot.services.graph_image import render_png_in_thread
from bot.text.plurals import format_count
from bot.text.sanitization import MAX_MESSAGE_LENGTH, escape_text
from cogs.common.audience import check_channel_access
from cogs.common.checks import MemberCooldown
from cogs.common.converters import Interaction
from cogs.common.responses import open_responder

MAX_BARS = 15

_BAR_WIDTH = 12
_MAX_TOKEN_LENGTH = 60  # Long enough for the markup of any custom emoji.
_FOOTER_LENGTH = 250  # Characters reserved for the notes below the bars.
_INVISIBLE_TOKEN_LABELS = {None: "*(end of message)*", " ": "*(space)*"}

_cooldown = MemberCooldown()
_graph_cooldown = MemberCooldown(uses=4)


class ChainCog(commands.Cog):
    @app_commands.command()
    @app_commands.describe(
        seed="The words or letters that came before",
        mode="classic counts the next word, and letters the next character",
        view="chart lists what comes next, and graph draws two steps as a picture",
    )
    async def chain(
        self,
        interaction: Interaction,
        seed: Range[str, 1, MAX_SEED_LENGTH],
        mode: Literal["classic", "letters"] = "classic",
        view: Literal["chart", "graph"] = "chart",
    ) -> None:
        """Show what follows some words or letters here, and how often."""
        async with open_responder(interaction) as responder:
            (_graph_cooldown if view == "graph" else _cooldown).consume_token(interaction)
            access = await check_channel_access(interaction)
            service = interaction.client.services.sentences
            table = await service.get_transitions(access.ref, seed, Mode(mode), MAX_BARS)
            content, file = _format_chart(table), None
            if view == "graph":
                tree = await service.run_with_corpus(
                    access.ref,
                    lambda corpus, is_blocked: build_state_tree(
                        corpus, seed, Mode(mode), is_blocked
                    ),
                )
                if image := await render_png_in_thread(tree):
                    content, file = (
                        _format_heading(table),
                        discord.File(BytesIO(image), "chain.png"),
                    )
                else:
                    content += "\n-# The picture's font lacks some of these characters."
            await responder.send_message(content, file=file)


def _format_heading(table: TransitionTable) -> str:
    return f"After “{escape_text(table.history)}”, seen {format_count(table.total, 'time')}:"


def _format_chart(table: TransitionTable) -> str:
    chart = _format_heading(table)
    other_count = table.total
    for transition in table.transitions:
        bar = _format_bar(transition, table.transitions[0].count)
        if len(chart) + len(bar) > MAX_MESSAGE_LENGTH - _FOOTER_LENGTH:
            break
        chart += f"\n{bar}"
        other_count -= transition.count
    if other_count:
        chart += f"\n-# Others × {other_count:,}: rarer, blocked or possibly private."
    if table.is_partial:
        chart += "\n-# Counted over the newest messages, since not all fit in memory."
    return chart


def _format_bar(transition: Transition, max_count: int) -> str:
    token = transition.token or ""
    truncated = token if len(token) <= _MAX_TOKEN_LENGTH else f"{token[:_MAX_TOKEN_LENGTH]}…"
    label = _INVISIBLE_TOKEN_LABELS.get(transition.token) or escape_text(truncated)
    filled = "█" * max(1, round(transition.count / max_count * _BAR_WIDTH))
    return f"`{filled:░<{_BAR_WIDTH}} {transition.probability:6.1%}` {label} × {transition.count:,}"


async def setup(bot: Mynah) -> None:
    await bot.add_cog(ChainCog())
