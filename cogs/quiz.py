"""/quiz, with its vote and Next round buttons."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import discord
from discord import app_commands
from discord.ext import commands

from bot import snowflakes
from bot.concurrency import TaskSet
from bot.errors import NoResultError, StorageError
from bot.models import QuizGame, QuizRound
from bot.runtime.client import Mynah
from bot.services.quiz import REAL_CHOICE, ROUND_SECONDS, Question, RoundResult, get_deadline
from cogs.common.audience import check_channel_access
from cogs.common.checks import MemberCooldown
from cogs.common.components import PersistentButton, build_view
from cogs.common.converters import Interaction, get_cog, get_guild_id
from cogs.common.errors import REQUEST_ERRORS, format_log_error, log_unexpected_error
from cogs.common.responses import Responder, open_responder
from cogs.common.sentences import format_source_links

log = logging.getLogger(__name__)

_LETTERS = "ABCD"
_PROMPT_PREFIX = "-# Vote below."
_MAX_LISTED_WINNERS = 25
_MAX_LISTED_SCORES = 15
_MAX_SOURCE_LINKS = 4
_RETRY_DELAY_SECONDS = 10

_cooldown = MemberCooldown()


class _Post(NamedTuple):
    """The message that shows a question."""

    content: str
    edit: Callable[..., Awaitable[object]]


class QuizCog(commands.GroupCog, group_name="quiz"):
    """Play guessing games with this channel's voice."""

    def __init__(self, bot: Mynah) -> None:
        self._bot = bot
        self._quiz = bot.services.quiz
        self._tasks = TaskSet(on_error=log_unexpected_error)
        self._scheduled_round_ids: set[int] = set()

    async def cog_unload(self) -> None:
        await self._tasks.cancel_tasks()

    @app_commands.command()
    @app_commands.describe(game="real: is the line real or Mynah's? who: whom does it imitate?")
    async def play(self, interaction: Interaction, game: Literal["real", "who"] = "real") -> None:
        """Start a 30-second round that anyone here can vote in."""
        async with open_responder(interaction) as responder:
            await self.start_round(interaction, responder, QuizGame(game))

    @app_commands.command()
    async def scores(self, interaction: Interaction) -> None:
        """Show this server's quiz leaderboard."""
        async with open_responder(interaction) as responder:
            _cooldown.consume_token(interaction)
            if not (scores := await self._quiz.list_scores(get_guild_id(interaction))):
                raise NoResultError("Nobody has a score yet. Start a round with /quiz play.")
            lines = [
                f"{rank}\\. <@{score.user_id}>: **{score.correct_count:,}** of {score.vote_count:,}"
                for rank, score in enumerate(scores, 1)
                if rank <= _MAX_LISTED_SCORES or score.user_id == interaction.user.id
            ]
            await responder.send_lines(["**Right answers in this server**", *lines])

    @commands.Cog.listener()
    async def on_guild_connect(self, guild: discord.Guild) -> None:
        """Resume the rounds that a restart interrupted."""
        for quiz_round in await self._quiz.list_open_rounds(guild.id):
            if quiz_round.id not in self._scheduled_round_ids:
                self._scheduled_round_ids.add(quiz_round.id)
                self._tasks.start_task(self._resume_round(quiz_round))

    async def start_round(
        self, interaction: Interaction, responder: Responder, game: QuizGame
    ) -> None:
        _cooldown.consume_token(interaction)
        access = await check_channel_access(interaction)
        question = await self._quiz.start_round(access.ref, game, interaction.id)
        quiz_round, content, post = question.quiz_round, _format_question(question), None
        self._scheduled_round_ids.add(quiz_round.id)
        try:
            await responder.send_message(content, view=_build_vote_view(question))
            post = _Post(content, interaction.edit_original_response)
        finally:
            self._tasks.start_task(self._finish_round(quiz_round, post))
        with suppress(*REQUEST_ERRORS):  # The id is needed only to finish after a restart.
            message = await interaction.original_response()
            await self._quiz.set_message_id(quiz_round.id, message.id)

    async def _resume_round(self, quiz_round: QuizRound) -> None:
        post = None
        try:
            if quiz_round.message_id is not None:
                channel = self._bot.get_partial_messageable(quiz_round.message_channel_id)
                message = await channel.fetch_message(quiz_round.message_id)
                post = _Post(message.content, message.edit)
        except REQUEST_ERRORS as error:
            log.debug("A quiz round's message is unavailable: %s", format_log_error(error))
        await self._finish_round(quiz_round, post)

    async def _finish_round(self, quiz_round: QuizRound, post: _Post | None) -> None:
        """Wait for the deadline, score the round, and reveal the answer in `post`."""
        now = snowflakes.to_unix_time(snowflakes.from_current_time())
        remaining_seconds = snowflakes.to_unix_time(get_deadline(quiz_round.id)) - now
        await asyncio.sleep(min(remaining_seconds, ROUND_SECONDS) if post else 0)
        while True:
            try:
                result = await self._quiz.finish_round(quiz_round.id)
                break
            except StorageError:  # An open round would block the channel's next one.
                await asyncio.sleep(_RETRY_DELAY_SECONDS)
        self._scheduled_round_ids.discard(quiz_round.id)
        if post is None:
            return
        question = post.content.rpartition(f"\n{_PROMPT_PREFIX}")[0]
        content = f"{question}\n{_format_result(result)}" if result else "This round was cancelled."
        try:
            await post.edit(
                content=content, view=build_view(NextRoundButton(f"quiz:next:{quiz_round.game}"))
            )
        except REQUEST_ERRORS as error:
            log.debug("A quiz answer could not be shown: %s", format_log_error(error))


class VoteButton(PersistentButton, template=r"quiz:vote:(?P<round>\d+):(?P<choice>\d)"):
    label = "Vote"
    style = discord.ButtonStyle.primary

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        responder.private = True
        await interaction.client.services.quiz.cast_vote(
            int(fields["round"]), interaction.user.id, int(fields["choice"]), interaction.id
        )
        await responder.send_message("Your vote is in.")


class NextRoundButton(PersistentButton, template=r"quiz:next:(?P<game>real|who)"):
    label = "Next round"
    style = discord.ButtonStyle.primary

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        cog = get_cog(interaction, QuizCog)
        await cog.start_round(interaction, responder, QuizGame(fields["game"]))


def _format_question(question: Question) -> str:
    is_real_game = question.quiz_round.game is QuizGame.REAL
    deadline = discord.utils.snowflake_time(get_deadline(question.quiz_round.id))
    return "\n".join(
        [
            "**Real or Mynah?**" if is_real_game else "**Who is this imitating?**",
            f"> {question.text}",
            *(f"{_LETTERS[index]}: <@{each}>" for index, each in enumerate(question.member_ids)),
            f"{_PROMPT_PREFIX} The answer comes {discord.utils.format_dt(deadline, 'R')}.",
        ]
    )


def _build_vote_view(question: Question) -> discord.ui.View:
    labels = _LETTERS[: len(question.member_ids)] or ("Real", "Mynah")
    buttons = [VoteButton(f"quiz:vote:{question.quiz_round.id}:{i}") for i in range(len(labels))]
    for button, label in zip(buttons, labels, strict=True):
        button.item.label = label
    return build_view(*buttons)


def _format_result(result: RoundResult) -> str:
    quiz_round = result.quiz_round
    links = format_source_links(quiz_round.guild_id, result.sources, _MAX_SOURCE_LINKS)
    if quiz_round.game is QuizGame.WHO:
        answer = (
            f"It imitates <@{quiz_round.imitated_id}>, and is not their own words. It came from"
        )
    elif quiz_round.answer == REAL_CHOICE:
        answer = "It is **real**:"
    else:
        answer = "It is **Mynah's**, made from"
    winners = [f"<@{user_id}>" for user_id in result.winner_ids[:_MAX_LISTED_WINNERS]]
    outcome = f"{len(result.winner_ids)} of {result.vote_count} got it right. {', '.join(winners)}"
    return f"{answer} {links}\n{outcome.strip() if result.vote_count else 'Nobody voted.'}"


async def setup(bot: Mynah) -> None:
    bot.add_dynamic_items(VoteButton, NextRoundButton)
    await bot.add_cog(QuizCog(bot))
