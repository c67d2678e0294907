"""/generate, with its Again and Sources buttons."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

import discord
from discord import ChannelType, app_commands
from discord.app_commands import Choice, Range, Transform
from discord.ext import commands

from bot.errors import BadInputError
from bot.markov.request import (
    LENGTH_HELP,
    MAX_ORDER,
    MAX_SEED_LENGTH,
    SCORED_MODES,
    Length,
    Mode,
    SeedPosition,
    Sentence,
    SentenceRequest,
)
from bot.models import ChannelRef, Scope
from bot.runtime.client import Mynah
from bot.services.server_voice import VoiceResult
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from cogs.common.audience import check_channel_access
from cogs.common.checks import MemberCooldown
from cogs.common.components import (
    TEXT_PART_PATTERN,
    PersistentButton,
    build_view,
    decode_text_parts,
    encode_text_parts,
)
from cogs.common.converters import (
    Interaction,
    ModeOption,
    ScopeOption,
    get_current_channel,
    get_current_ref,
    get_guild_id,
    get_member,
)
from cogs.common.responses import Responder, build_choices, open_responder
from cogs.common.sentences import (
    MAX_LABELS_LENGTH,
    find_second_member_id,
    find_supplier_label,
    format_sentences,
    format_sources,
)
from cogs.common.voice import list_public_refs, run_in_scope

MAX_SENTENCE_COUNT = 5

# The custom_id of a posted button stores indexes into these tuples, so only append to them.
_MODES = (None, Mode.COHERENT, Mode.CLASSIC, Mode.LETTERS, Mode.PLAYFUL)
_POSITIONS = (SeedPosition.ANYWHERE, SeedPosition.START, SeedPosition.END)
_LENGTHS = (None, Length.SHORT, Length.MEDIUM, Length.LONG)

_cooldown = MemberCooldown()


class _Generation(NamedTuple):
    """Everything that the Again button repeats."""

    request: SentenceRequest
    channel_id: int | None  # None is the current channel.
    scope: Scope | None
    requester_id: int  # The member who typed the seed.
    second_user_id: int | None = None


class ChannelIdTransformer(app_commands.Transformer[Mynah]):
    """Converts a channel option to its id, so that an uncached channel or thread is accepted."""

    @property
    def type(self) -> discord.AppCommandOptionType:
        return discord.AppCommandOptionType.channel

    @property
    def channel_types(self) -> list[ChannelType]:
        excluded_types = (ChannelType.category, ChannelType.private, ChannelType.group)
        return [channel_type for channel_type in ChannelType if channel_type not in excluded_types]

    async def transform(self, interaction: Interaction, value: discord.abc.Snowflake, /) -> int:
        return value.id


class GenerateCog(commands.Cog):
    @app_commands.command()
    @app_commands.describe(
        seed="A word or phrase that the sentence must contain",
        mode="playful is absurd and coherent is sober; classic and letters take one plain walk",
        position="Where in the sentence the seed stands",
        order="How many words or letters the plain modes remember",
        length=LENGTH_HELP,
        count="How many sentences",
        user="Imitate this member",
        second_user="Fuse the voice of user with this member's",
        channel="Use this channel's voice instead",
        scope="server draws on every channel that everyone here can read",
        random_seed="The same number gives the same result",
        private="Show the answer only to you",
    )
    async def generate(
        self,
        interaction: Interaction,
        seed: Range[str, 1, MAX_SEED_LENGTH] | None = None,
        mode: ModeOption | None = None,
        position: Literal["anywhere", "start", "end"] = "anywhere",
        order: Range[int, 1, MAX_ORDER] | None = None,
        length: Literal["short", "medium", "long"] | None = None,
        count: Range[int, 1, MAX_SENTENCE_COUNT] = 1,
        user: discord.User | None = None,
        second_user: discord.User | None = None,
        channel: Transform[int, ChannelIdTransformer] | None = None,
        scope: ScopeOption | None = None,
        random_seed: int | None = None,
        private: bool = False,
    ) -> None:
        """Invent a sentence in this channel's voice."""
        async with open_responder(interaction, private=private) as responder:
            if channel and scope == "server":
                raise BadInputError("channel cannot be combined with scope:server. Give only one.")
            request = SentenceRequest(
                seed=seed or "",
                mode=Mode(mode) if mode else None,
                order=order,
                length=Length(length) if length else None,
                count=count,
                user_id=user.id if user else None,
                random_seed=random_seed,
                position=SeedPosition(position),
            )
            selected_scope = await _select_scope(interaction, channel, scope)
            generation = _Generation(
                request,
                channel,
                selected_scope,
                interaction.user.id,
                second_user.id if second_user else None,
            )
            await _send_sentences(interaction, responder, generation)

    @generate.autocomplete("seed")
    async def suggest_seeds(self, interaction: Interaction, query: str) -> list[Choice[str]]:
        services, options = interaction.client.services, interaction.namespace
        channel_id, user_id = (
            options.channel and options.channel.id,
            options.user and options.user.id,
        )

        async def generate_from_channel() -> list[str]:
            access = await check_channel_access(interaction, channel_id)
            return await services.sentences.complete_seed(access.ref, query, user_id)

        async def generate_from_guild() -> list[str]:
            destination = get_current_channel(interaction)
            refs = await list_public_refs(services, get_member(interaction), destination)
            return await services.server_voice.complete_seed(refs, query, user_id)

        async def get_seeds() -> list[str]:
            scope = await _select_scope(interaction, channel_id, options.scope)
            return await run_in_scope(scope, generate_from_channel, generate_from_guild)

        return await build_choices(get_seeds())


class AgainButton(
    PersistentButton,
    # `member` is the imitated member or, after "r", the requester. A custom_id has no room for
    # both, and an imitation never contains the requester's words. A `chain` of 0 is the server.
    template=r"again:(?P<mode>\d)(?P<order>\d)(?P<length>\d)(?P<count>\d)(?P<position>\d?)"
    rf":(?P<role>r?)(?P<member>[0-9a-f]*):(?P<chain>[0-9a-f]+){TEXT_PART_PATTERN}",
):
    label = "Again"
    style = discord.ButtonStyle.primary

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        member_id, chain_id = int(fields["member"] or "0", 16), int(fields["chain"], 16)
        request = SentenceRequest(
            seed=decode_text_parts(interaction),
            mode=_MODES[int(fields["mode"])],
            order=int(fields["order"]) or None,
            length=_LENGTHS[int(fields["length"])],
            count=int(fields["count"]),
            user_id=None if fields["role"] else member_id or None,
            position=_POSITIONS[int(fields["position"] or 0)],
        )
        requester_id = member_id if fields["role"] else _get_invoker_id(interaction)
        scope = Scope.CHANNEL if chain_id else Scope.SERVER
        assert interaction.message is not None
        second_user_id = find_second_member_id(interaction.message.content)
        generation = _Generation(request, chain_id or None, scope, requester_id, second_user_id)
        await _send_sentences(interaction, responder, generation)


class SourcesButton(
    PersistentButton,
    template=rf"sources:(?P<chain>[0-9a-f]+):(?P<response>[0-9a-f]+){TEXT_PART_PATTERN}",
):
    label = "Sources"

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        responder.private = True
        _cooldown.consume_token(interaction)
        access = await check_channel_access(interaction, int(fields["chain"], 16))
        service = interaction.client.services.sentences
        sources = await service.get_sources(access.ref.chain_id, int(fields["response"], 16))
        assert interaction.message is not None
        supplier_label = find_supplier_label(interaction.message.content)
        await responder.send_message(
            format_sources(get_guild_id(interaction), sources, supplier_label)
        )


async def imitate_member(interaction: Interaction, user: discord.User) -> None:
    """The context menu "Imitate"."""
    async with open_responder(interaction) as responder:
        scope = await _select_scope(interaction, None, None)
        generation = _Generation(SentenceRequest(user_id=user.id), None, scope, interaction.user.id)
        await _send_sentences(interaction, responder, generation)


def _get_invoker_id(interaction: Interaction) -> int:
    """Return the user whose interaction created the clicked message, or else the clicking user."""
    metadata = interaction.message and interaction.message.interaction_metadata
    return (metadata.user if metadata else interaction.user).id


async def _select_scope(
    interaction: Interaction, channel_id: int | None, option: str | None
) -> Scope | None:
    """Return the scope that the options give, or else the current channel's setting."""
    if channel_id or option:
        return Scope.CHANNEL if channel_id else Scope(option or "")
    chain_id = get_current_ref(interaction).chain_id
    return (await interaction.client.services.channels.get_state(chain_id)).scope


async def _send_sentences(
    interaction: Interaction, responder: Responder, generation: _Generation
) -> None:
    _cooldown.consume_token(interaction)
    services, request = interaction.client.services, generation.request
    current_chain_id = get_current_ref(interaction).chain_id
    default_mode = (await services.channels.get_state(current_chain_id)).mode
    if default_mode and request.mode is None and request.order is None:
        request = replace(request, mode=Mode(default_mode))
    # Marking the seed can double its length, and adds four characters.
    max_length = (MAX_MESSAGE_LENGTH - MAX_LABELS_LENGTH) // request.count - len(request.seed) - 5
    is_server_voice = False

    async def generate_sentences(ref: ChannelRef) -> list[Sentence]:
        if (second_id := generation.second_user_id) is None:
            return await services.sentences.generate_sentences(ref, request, max_length)
        return await services.imitation.generate_fused_sentences(
            ref, request, second_id, max_length
        )

    async def generate_from_channel() -> VoiceResult:
        ref, is_public = await check_channel_access(interaction, generation.channel_id)
        responder.private |= not is_public
        return ref, await generate_sentences(ref)

    async def generate_from_guild() -> VoiceResult:
        nonlocal is_server_voice
        is_server_voice = True
        destination = get_current_channel(interaction)
        refs = await list_public_refs(services, get_member(interaction), destination)
        return await services.server_voice.generate_sentences(refs, request, generate_sentences)

    ref, sentences = await run_in_scope(
        generation.scope, generate_from_channel, generate_from_guild
    )
    if request.effective_mode in SCORED_MODES:  # These repeat a line only when none is left.
        sentences = list({sentence.text: sentence for sentence in sentences}.values())
    response_id = services.sentences.record_sources(ref.chain_id, sentences)
    content = format_sentences(
        sentences,
        source_chain_id=ref.chain_id
        if is_server_voice or ref.chain_id != current_chain_id
        else None,
        is_server_voice=is_server_voice,
        imitated_ids=list(filter(None, [request.user_id, generation.second_user_id])),
        requester_id=generation.requester_id,
    )
    if len(sentences) < request.count:
        content += "\n-# That is all I could make from this text."
    view = _build_response_view(generation, ref.chain_id, response_id, is_server_voice)
    await responder.send_message(content, view=view)


def _build_response_view(
    generation: _Generation, chain_id: int, response_id: int, is_server_voice: bool
) -> discord.ui.View:
    request = generation.request
    mode_index, length_index = _MODES.index(request.mode), _LENGTHS.index(request.length)
    member = f"r{generation.requester_id:x}" if request.user_id is None else f"{request.user_id:x}"
    first_part, second_part = encode_text_parts(request.seed)
    return build_view(
        AgainButton(
            f"again:{mode_index}{request.order or 0}{length_index}{request.count}"
            f"{_POSITIONS.index(request.position)}"
            f":{member}:{0 if is_server_voice else chain_id:x}{first_part}"
        ),
        SourcesButton(f"sources:{chain_id:x}:{response_id:x}{second_part}"),
    )


async def setup(bot: Mynah) -> None:
    bot.add_dynamic_items(AgainButton, SourcesButton)
    bot.tree.add_command(app_commands.ContextMenu(name="Imitate", callback=imitate_member))
    await bot.add_cog(GenerateCog())
