"""/name with its Again button, and /theme, which manages a guild's custom name themes."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal
from zlib import crc32

import discord
from discord import app_commands
from discord.app_commands import Choice, Range
from discord.ext import commands

from bot.errors import BadInputError
from bot.models import ChannelRef
from bot.names.examples import MAX_LIST_BYTES, MIN_EXAMPLES
from bot.names.normalization import MAX_NAME_LENGTH
from bot.names.request import MIN_NAME_LENGTH, Gender, Kind, NameRequest, choose_random_seed
from bot.names.themes import match_theme
from bot.runtime.client import Mynah
from bot.services.names import CHANNEL_THEME, MAX_THEME_NAME_LENGTH
from bot.text.plurals import format_count
from bot.text.sanitization import escape_text
from cogs.common.audience import check_channel_access
from cogs.common.checks import MemberCooldown, require_server_manager
from cogs.common.components import PersistentButton, build_view
from cogs.common.converters import Interaction, get_current_ref, get_guild_id
from cogs.common.responses import Responder, build_choices, open_responder

MAX_NAME_COUNT = 20
MAX_AFFIX_LENGTH = 30  # `seed` and `ends_with` must both fit in the Again button's custom_id.

_MAX_FILE_SIZE_LABEL = f"{MAX_LIST_BYTES // 1_000_000} MB"

_SUPPLIER_LABEL = "-# The underlined letters were typed by "
_find_supplier = re.compile(rf"(?m)^{_SUPPLIER_LABEL}(<@\d+>)$").search

_SEED_LABEL = "-# random_seed:"
_find_random_seed = re.compile(rf"(?m)^{_SEED_LABEL}(-?\d+)").search
# A custom_id holds indexes into these.
_KINDS = (None, Kind.GIVEN, Kind.FULL, Kind.SURNAME, Kind.PLACE)
_GENDERS = (Gender.ANY, Gender.FEMALE, Gender.MALE)

_cooldown = MemberCooldown()


class NameCog(commands.Cog):
    @app_commands.command()
    @app_commands.describe(
        theme="A style of name, such as fantasy, or channel for words like this chat's",
        kind="Given names (the default), full names, surnames or places",
        gender="Whose names: any (the default), female or male",
        seed="The opening letters",
        ends_with="The closing letters",
        count="How many names",
        min_length="The fewest letters",
        max_length="The most letters",
        blend="A second theme to mix in",
        random_seed="The same number gives the same result",
        private="Show the answer only to you",
    )
    async def name(
        self,
        interaction: Interaction,
        theme: str,
        kind: Literal["given", "full", "surname", "place"] | None = None,
        gender: Literal["any", "female", "male"] = "any",
        seed: Range[str, 1, MAX_AFFIX_LENGTH] | None = None,
        ends_with: Range[str, 1, MAX_AFFIX_LENGTH] | None = None,
        count: Range[int, 1, MAX_NAME_COUNT] = 5,
        min_length: Range[int, MIN_NAME_LENGTH, MAX_NAME_LENGTH] | None = None,
        max_length: Range[int, MIN_NAME_LENGTH, MAX_NAME_LENGTH] | None = None,
        blend: str | None = None,
        random_seed: int | None = None,
        private: bool = False,
    ) -> None:
        """Invent names for characters, places, pets and ships."""
        async with open_responder(interaction, private=private) as responder:
            themes = await interaction.client.services.themes.list_available_themes(
                interaction.guild_id
            )
            selected_themes = [
                match_theme(query, themes) for query in (theme, blend) if query is not None
            ]
            request = NameRequest(
                seed or "",
                ends_with or "",
                count,
                min_length,
                max_length,
                choose_random_seed() if random_seed is None else random_seed,
                Kind(kind) if kind else None,
                Gender(gender),
            )
            ref = await _authorize_request(interaction, selected_themes)
            names = await interaction.client.services.names.generate_names(
                ref, selected_themes, request
            )
            await _send_names(responder, selected_themes, request, names, interaction.user.mention)

    @name.autocomplete("theme")
    @name.autocomplete("blend")
    async def suggest_themes(self, interaction: Interaction, query: str) -> list[Choice[str]]:
        list_themes = interaction.client.services.themes.list_available_themes
        return await build_choices(_find_themes(interaction, query, list_themes))


class AgainButton(
    PersistentButton,
    template=r"names:(?P<themes>[0-9a-f+]+):(?P<count>\d+):(?P<min>\d+):(?P<max>\d+)"
    r":(?P<seed>[^:]*):(?P<ending>[^:]*):(?:(?P<kind>[0-4])(?P<gender>[0-2]))?",
):
    label = "Again"
    style = discord.ButtonStyle.primary

    async def handle_click(
        self, interaction: Interaction, responder: Responder, fields: re.Match[str]
    ) -> None:
        themes = await interaction.client.services.themes.list_available_themes(
            interaction.guild_id
        )
        themes_by_hash = {_hash_theme(theme): theme for theme in themes}
        theme_hashes = fields["themes"].split("+")
        if not all(theme_hash in themes_by_hash for theme_hash in theme_hashes):
            raise BadInputError("That theme has been removed. Pick another with /name.")
        selected_themes = [themes_by_hash[theme_hash] for theme_hash in theme_hashes]
        # The custom_id is full, so the message's text supplies the seed, the supplier and the
        # names. A response of an earlier version has only the names.
        assert interaction.message is not None
        content = interaction.message.content
        seed_match, supplier_match = _find_random_seed(content), _find_supplier(content)
        request = NameRequest(
            seed=fields["seed"],
            ends_with=fields["ending"],
            count=int(fields["count"]),
            min_length=int(fields["min"]) or None,
            max_length=int(fields["max"]) or None,
            random_seed=int(seed_match[1]) if seed_match else None,
            kind=_KINDS[int(fields["kind"] or 0)],
            gender=_GENDERS[int(fields["gender"] or 0)],
        )
        ref = await _authorize_request(interaction, selected_themes)
        names, random_seed = await interaction.client.services.names.generate_other_names(
            ref, selected_themes, request, content.replace("__", "").split("\n")
        )
        await _send_names(
            responder,
            selected_themes,
            replace(request, random_seed=random_seed),
            names,
            supplier_match[1] if supplier_match else "a member",
        )


async def _authorize_request(interaction: Interaction, themes: list[str]) -> ChannelRef:
    """Apply the cooldown and, for CHANNEL_THEME, the audience rule. Return the channel."""
    _cooldown.consume_token(interaction)
    if CHANNEL_THEME in themes:
        return (await check_channel_access(interaction)).ref
    return get_current_ref(interaction)


async def _send_names(
    responder: Responder, themes: list[str], request: NameRequest, names: list[str], supplier: str
) -> None:
    """`supplier` identifies the member who typed `request.seed` and `request.ends_with`."""
    lines = [_underline_affixes(name, request) for name in names]
    if request.prefix or request.suffix:
        lines.append(_SUPPLIER_LABEL + supplier)
    if len(names) < request.count:
        lines.append("-# That is all I could find. Loosen an option to get more.")
    lines.append(f"{_SEED_LABEL}{request.random_seed} with the same options gives these again")
    button = AgainButton(
        f"names:{'+'.join(map(_hash_theme, themes))}:{request.count}:{request.min_length or 0}"
        f":{request.max_length or 0}:{request.seed}:{request.ends_with}:"
        f"{_KINDS.index(request.kind)}{_GENDERS.index(request.gender)}"
    )
    await responder.send_message("\n".join(lines), view=build_view(button))


def _underline_affixes(name: str, request: NameRequest) -> str:
    start, end = len(request.prefix.strip()), len(name) - len(request.suffix.strip())
    if not name[start:end].strip():
        return f"__{name}__"
    prefix, suffix = (f"__{affix}__" if affix else "" for affix in (name[:start], name[end:]))
    return prefix + name[start:end] + suffix


def _hash_theme(theme: str) -> str:
    """Return a short hash of `theme`, because two full theme names do not fit in a custom_id."""
    return f"{crc32(theme.encode()):x}"


@app_commands.default_permissions(manage_guild=True)
class ThemeCog(commands.GroupCog, group_name="theme"):
    """Manage this server's own name themes."""

    @app_commands.command()
    @app_commands.describe(
        name="What to call the theme",
        file=f"A list of {MIN_EXAMPLES} or more names, with optional sections such as [female],"
        f" up to {_MAX_FILE_SIZE_LABEL}",
    )
    async def add(
        self,
        interaction: Interaction,
        name: Range[str, 1, MAX_THEME_NAME_LENGTH],
        file: discord.Attachment,
    ) -> None:
        """Add a theme for /name from a list of examples."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            definition = await interaction.client.services.themes.add_theme(
                get_guild_id(interaction), name, await _download_attachment(file), file.filename
            )
            examples = format_count(sum(1 for _ in definition.iter_examples()), "example")
            await responder.send_message(
                f"Added “{escape_text(name)}” with {examples}. Pick it as the theme of /name."
                f" Its kinds: {', '.join(definition.kinds)}."
            )

    @app_commands.command()
    @app_commands.describe(name="The theme to remove")
    async def remove(
        self, interaction: Interaction, name: Range[str, 1, MAX_THEME_NAME_LENGTH]
    ) -> None:
        """Remove a theme that this server added."""
        async with open_responder(interaction, private=True) as responder:
            require_server_manager(interaction)
            await interaction.client.services.themes.remove_theme(get_guild_id(interaction), name)
            await responder.send_message("Removed that theme and its examples.")

    @remove.autocomplete("name")
    async def suggest_guild_themes(self, interaction: Interaction, query: str) -> list[Choice[str]]:
        list_themes = interaction.client.services.themes.list_guild_themes
        return await build_choices(_find_themes(interaction, query, list_themes))


async def _find_themes(
    interaction: Interaction,
    query: str,
    list_themes: Callable[[int | None], Awaitable[list[str]]],
) -> list[str]:
    guild_id = interaction.guild_id
    candidates = await list_themes(guild_id)
    return await interaction.client.services.themes.suggest_themes(guild_id, query, candidates)


async def _download_attachment(file: discord.Attachment) -> bytes:
    if file.size > MAX_LIST_BYTES:
        raise BadInputError(
            f"file must be at most {_MAX_FILE_SIZE_LABEL}, got {file.size:,} bytes."
            " A few hundred examples are plenty."
        )
    try:
        return await file.read()
    except discord.HTTPException:
        raise BadInputError("Discord would not give me that file. Upload it again.") from None


async def setup(bot: Mynah) -> None:
    bot.add_dynamic_items(AgainButton)
    await bot.add_cog(NameCog())
    await bot.add_cog(ThemeCog())
