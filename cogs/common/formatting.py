"""Formats settings for /settings and /stats."""

from bot.markov.request import DEFAULT_MODE
from bot.models import ChannelState, GuildSettings, LearningState, Scope
from bot.text.plurals import format_count
from cogs.common.audience import list_visible_states
from cogs.common.converters import Interaction

# Rate limits for each chain, as (reply count, period in seconds).
DIRECT_REPLY_LIMIT = (5, 15)
RANDOM_REPLY_LIMIT = (1, 30)

_LEARNING_LABELS = {
    LearningState.OFF: "off. A moderator turns it on with /train",
    LearningState.ON: "on",
    LearningState.PAUSED: "paused",
}


def format_learning(state: ChannelState) -> str:
    return f"Learning: {_LEARNING_LABELS[state.learning]}."


def format_replies(settings: ChannelState | GuildSettings) -> str:
    if not settings.replies_enabled:
        return "Replies: off."
    if not settings.reply_chance:
        return "Replies: to mentions, replies and my name only."
    return (
        f"Replies: to mentions, replies and my name, and unasked to {settings.reply_chance:g}% of"
        f" messages in trained channels, at most once in {RANDOM_REPLY_LIMIT[1]} s in each."
    )


def format_retention(settings: ChannelState | GuildSettings) -> str:
    return f"Retention: {_format_days(settings.retention_days)}."


def _format_days(retention_days: int) -> str:
    return format_count(retention_days, "day") if retention_days else "until erased"


def format_voice(state: ChannelState) -> str:
    gifs = ", with GIFs" if state.gifs_enabled else ""
    return f"Voice: {state.mode or DEFAULT_MODE}, from this {state.scope or Scope.CHANNEL}{gifs}."


def format_settings(state: ChannelState) -> list[str]:
    return [
        format_learning(state),
        format_replies(state),
        format_retention(state),
        format_voice(state),
    ]


async def format_channel_overview(interaction: Interaction) -> list[str]:
    """Return a line of settings for each stored channel that the caller can see."""
    return [
        f"<#{state.id}>: learning {state.learning}"
        f", replies {f'{state.reply_chance:g}% unasked' if state.replies_enabled else 'off'}"
        f", kept {_format_days(state.retention_days)}"
        for state in await list_visible_states(interaction)
    ]
