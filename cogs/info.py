"""/stats and /help."""

import discord
from discord import app_commands
from discord.ext import commands

from bot.models import BackfillJob
from bot.runtime.client import Mynah
from bot.services.sentences import ChannelStats
from bot.text.plurals import format_count
from bot.text.sanitization import escape_text
from cogs.common.audience import list_visible_states
from cogs.common.checks import MemberCooldown, require_server_manager
from cogs.common.converters import Interaction, ScopeOption, get_current_ref
from cogs.common.formatting import format_settings
from cogs.common.responses import open_responder

_HELP_TEXT = """\
## Mynah
I learn a channel's voice and say new things in it. Mention me or say my name, and I answer.
### Try these
- `/generate` invents a sentence, and `/generate seed:pizza` one about pizza.
- `/generate user:` imitates a member: pick anyone, or yourself.
- `/dialogue` makes two members talk, and `/generate user: second_user:` fuses them.
- `/generate scope:server` draws on the whole server.
- `/name fantasy` invents names, and there are many more themes.
- `/quiz play` asks whether a line is real or mine.
- `/chain` shows what follows a word, and `/stats` what I have learned.
### For moderators
- `/train` turns learning on in a channel. Until then I store nothing from it.
- `/settings` pauses learning, sets replies, voice and retention, and blocks words.
- `/forget` erases a channel, a member or a phrase. `/theme` adds name themes.
### What I store
The text of people's messages in trained channels, with its time and the ids of the message, \
author and channel. Never DMs, attachments, links, mentions, secrets, spoilers or code. \
Editing or deleting a message changes my copy too.
### Your choices
`/privacy optout` erases your messages in this server and stops me learning from you. \
`/privacy optin` lets me start again, and `/privacy export` sends you what I have.
### To report a problem
Tell this server's moderators about something that I said. \
For faults and questions about your data, contact whoever runs this bot"""

_cooldown = MemberCooldown()


class InfoCog(commands.Cog):
    @app_commands.command()
    @app_commands.describe(scope="server lists each channel, privately. Needs Manage Server")
    async def stats(self, interaction: Interaction, scope: ScopeOption = "channel") -> None:
        """Show what has been learned in this channel or server."""
        async with open_responder(interaction, private=scope == "server") as responder:
            _cooldown.consume_token(interaction)
            if scope == "server":
                require_server_manager(interaction)
                await responder.send_lines(await _format_server_stats(interaction))
                return
            services, ref = interaction.client.services, get_current_ref(interaction)
            lines = _format_stats(ref.chain_id, await services.sentences.get_stats(ref))
            if job := await services.backfills.get_job(ref.chain_id):
                lines.append(_format_progress(job))
            lines += format_settings(await services.channels.register_if_imported(ref))
            await responder.send_message("\n".join(lines))

    @app_commands.command()
    async def help(self, interaction: Interaction) -> None:
        """Show how to use Mynah, what it stores and how to opt out."""
        async with open_responder(interaction, private=True) as responder:
            await responder.send_message(
                _HELP_TEXT + _format_operator(interaction.client.application)
            )


async def _format_server_stats(interaction: Interaction) -> list[str]:
    services = interaction.client.services
    await services.write_queue.wait_for_writes()
    counts = {
        state: await services.deletion.count_messages(state.id)
        for state in await list_visible_states(interaction)
    }
    total = format_count(sum(counts.values()), "message")
    return [
        f"Learned in the channels that you can read: **{total}**.",
        *(
            f"<#{state.id}>: {format_count(count, 'message')}, learning {state.learning}"
            for state, count in counts.items()
        ),
    ]


def _format_stats(chain_id: int, stats: ChannelStats) -> list[str]:
    stored, loaded = stats
    lines = [
        f"Learned in <#{chain_id}>: **{format_count(stored.message_count, 'message')}**"
        f" by {format_count(stored.author_count, 'known author')}"
        + (f", {stored.imported_count:,} of them from files." if stored.imported_count else "."),
        f"In use: {format_count(loaded.word_count, 'word')},"
        f" {loaded.vocabulary_size:,} of them different.",
    ]
    if loaded.is_partial:
        lines.append(
            f"Only the newest {format_count(loaded.message_count, 'message')} fit in memory."
            " Whoever runs this bot can raise `MEMORY_BUDGET_MB`."
        )
    return lines


def _format_progress(job: BackfillJob) -> str:
    return (
        f"/train is running: it has read {job.counts.total:,} of at most"
        f" {format_count(job.message_limit, 'message')} ({job.counts})."
    )


def _format_operator(application: discord.AppInfo | None) -> str:
    """Return the end of the help text: the owner and privacy policy from the Developer Portal."""
    if application is None:
        return "."
    policy_url = application.privacy_policy_url
    name = escape_text((application.team or application.owner).name)
    return f": {name}." + (f"\nPrivacy policy: <{policy_url}>" if policy_url else "")


async def setup(bot: Mynah) -> None:
    await bot.add_cog(InfoCog())
