"""Generates a reply in the voice that a channel's settings select."""

import discord

from bot.markov.request import Mode
from bot.models import ChannelState
from bot.services.container import Services
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.common.addressing import remove_bot_name
from cogs.common.audience import check_member_access
from cogs.common.converters import Channel
from cogs.common.sentences import MAX_LABELS_LENGTH, format_sentences
from cogs.common.voice import list_public_refs, run_in_scope

_MAX_REPLY_LENGTH = MAX_MESSAGE_LENGTH - MAX_LABELS_LENGTH


async def generate_reply(
    services: Services,
    message: discord.Message,
    channel: Channel,
    requester: discord.Member,
    state: ChannelState,
) -> str:
    """Return the content of a reply to `message`. `state` is that of `channel`."""
    prompt = remove_bot_name(message.content, channel.guild)
    mode = Mode(state.mode) if state.mode else None

    async def generate_from_channel() -> str:
        access = await check_member_access(requester, channel, None)
        sentence = await services.sentences.generate_reply(
            access.ref, message.id, prompt, mode, max_length=_MAX_REPLY_LENGTH
        )
        return sentence.text

    async def generate_from_guild() -> str:
        refs = await list_public_refs(services, requester, channel)
        ref, sentences = await services.server_voice.generate_reply(
            refs, message.id, prompt, mode, _MAX_REPLY_LENGTH
        )
        return format_sentences(sentences, source_chain_id=ref.chain_id, is_server_voice=True)

    return await run_in_scope(state.scope, generate_from_channel, generate_from_guild)
