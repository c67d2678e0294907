"""Helpers for tests that store messages and then run the bot's commands."""

import itertools

import discord
from simcord.backend.models import Overwrite
from simcord.builders import ChannelHandle

from bot import snowflakes
from bot.models import Message
from cogs.common.converters import to_channel_ref


def make_chat(*nouns):
    """Return messages about `nouns` that share enough words to generate new sentences."""
    subjects = ("my brother", "the old cook", "our neighbour", "a tired pilot", "that small child")
    verbs = ("really likes", "never wanted", "quietly sold", "always brings")
    adverbials = ("on most days", "after the rain", "before every meeting", "during long winters")
    triples = itertools.product(nouns, subjects, verbs)
    return [
        f"{subject} {verb} the {noun} {adverbials[(index + index // 4) % 4]}"
        for index, (noun, subject, verb) in enumerate(triples)
        if index % 3
    ]


CHAT = make_chat("tea", "soup", "bread")


async def store_messages(env, channel, author, texts, *, days_ago=0):
    """Enable learning in `channel`, post `texts` without gateway events, and store them."""
    await env.settle()
    services, ref = env.bot.services, to_channel_ref(await env.bot.fetch_channel(channel.id))
    await services.channels.start_learning(ref, env.backend.snowflake())
    posted = [
        env.backend.create_message(channel.id, author.id, text, broadcast=False) for text in texts
    ]
    stored_messages = [
        Message(message.id - days_ago * snowflakes.DAY, author.id, message.content)
        for message in posted
    ]
    await services.ingestor.store_messages(ref, stored_messages)
    return stored_messages


def get_messages(result):
    return [message for message in (result.response, *result.followups) if message]


def get_only_message(result):
    """Return the message that the interaction `result` produced. Fail unless there is one."""
    [message] = get_messages(result)
    return message


async def run_command(member, channel, command, /, **options):
    return get_only_message(await member.slash(channel, command, **options))


async def click_button(member, message, label):
    return get_only_message(await member.click(message, label=label))


async def run_forget(moderator, channel, subcommand, /, **options):
    """Run /forget `subcommand`, click Erase and return the resulting message."""
    prompt = await run_command(moderator, channel, f"forget {subcommand}", **options)
    return await click_button(moderator, prompt, "Erase")


async def get_suggestions(member, channel, query, /, command="generate", option="seed", **options):
    choices = await member.autocomplete(channel, command, option, query, **options)
    return [choice["value"] for choice in choices]


def is_error_response(message, expected_error):
    """Return whether `message` is ephemeral, has no buttons and contains `expected_error`."""
    return message.ephemeral and not message.components and expected_error in message.content


def create_thread(env, parent, owner, *, private=False):
    thread_type = (
        discord.ChannelType.private_thread if private else discord.ChannelType.public_thread
    )
    thread = env.backend.create_thread(parent.id, "thread", owner.id, type=thread_type.value)
    env.backend.add_thread_member(thread.id, owner.id)
    return ChannelHandle(env, parent.guild, thread)


async def allow_all_commands(env, guild):
    """Override default permissions as an admin can, so that every member sees every command."""
    for command in await env.bot.tree.fetch_commands():
        guild.set_command_permissions(command.id, {guild.default_role: True})


async def set_overwrite(env, channel, target, **permissions):
    allow, deny = discord.PermissionOverwrite(**permissions).pair()
    is_member = target.id in env.backend.users
    env.backend.set_overwrite(
        channel.id, Overwrite(target.id, int(is_member), allow.value, deny.value)
    )
    await env.settle()
