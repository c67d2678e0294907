"""Detects messages that address the bot: by a reply, a mention or its plain name."""

import re

import discord


def is_addressed_to_bot(message: discord.Message) -> bool:
    if (guild := message.guild) is None or guild.me is None:
        return False
    referenced = message.reference and message.reference.resolved
    if isinstance(referenced, discord.Message) and referenced.author.id == guild.me.id:
        return True
    # The bot's managed role has the same name as the bot, so users mention either one.
    if guild.me.id in message.raw_mentions or guild.self_role in message.role_mentions:
        return True
    return _compile_name_pattern(guild).search(message.content) is not None


def remove_bot_name(text: str, guild: discord.Guild) -> str:
    return _compile_name_pattern(guild).sub("", text)


def _compile_name_pattern(guild: discord.Guild) -> re.Pattern[str]:
    """Match the bot's name or nickname as a whole word, but not inside a link or an emoji."""
    names = "|".join(map(re.escape, sorted({guild.me.name, guild.me.display_name})))
    return re.compile(rf"(?<![\w/:.-])(?:{names})(?![\w/-]|[.:]\w)[,:]?", re.IGNORECASE)
