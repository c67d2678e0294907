"""Name generation from bundled themes, a guild's own themes and a channel's vocabulary."""

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse

from bot.errors import BadInputError
from bot.markov.corpus import Corpus
from bot.models import ChannelRef
from bot.names.chat_vocabulary import WordPredicate, extract_chat_vocabulary
from bot.names.definition import ThemeDefinition
from bot.names.generator import generate_names, generate_other_names
from bot.names.model import ModelCache, ThemeModel
from bot.names.request import NameRequest
from bot.names.theme_file import read_theme_file
from bot.names.themes import (
    find_theme,
    list_bundled_themes,
    load_bundled_lines,
    match_theme,
    normalize_theme_name,
)
from bot.services.moderation import ModerationService
from bot.services.sentences import SentenceService
from bot.services.worker_pool import JobKind, WorkerPool
from bot.storage import guilds
from bot.storage.database import Connection, Database

CHANNEL_THEME = "channel"  # The theme whose examples are the words of the current channel.
MAX_THEMES = 25
MAX_THEME_NAME_LENGTH = 50

_TOO_FEW_WORDS_HINT = "Ask a moderator to run /train, or pick another theme."
_is_valid_theme_name = re.compile(rf"[^\W_][\w '-]{{0,{MAX_THEME_NAME_LENGTH - 1}}}").fullmatch


class ThemeService:
    def __init__(
        self, database: Database, moderation: ModerationService, model_cache: ModelCache
    ) -> None:
        self._database = database
        self._moderation = moderation
        self._model_cache = model_cache
        self._bundled_themes = list_bundled_themes()

    async def list_guild_themes(self, guild_id: int | None) -> list[str]:
        return await guilds.list_theme_names(self._database.reader, guild_id)

    async def list_available_themes(self, guild_id: int | None) -> list[str]:
        """A guild's theme hides a theme of the same name that was bundled after it was added."""
        themes = [*await self.list_guild_themes(guild_id), CHANNEL_THEME, *self._bundled_themes]
        return list(dict.fromkeys(themes))

    async def suggest_themes(
        self, guild_id: int | None, query: str, candidates: Sequence[str]
    ) -> list[str]:
        """Return the unblocked `candidates` that contain or mean `query`, best first."""
        is_blocked = await self._moderation.get_blocked_word_matcher(guild_id)
        query = normalize_theme_name(query)
        synonym_match = find_theme(query, candidates)
        matches = [theme for theme in candidates if query in theme or theme == synonym_match]
        matches = await asyncio.to_thread(list, filterfalse(is_blocked, matches))
        return sorted(matches, key=lambda theme: not theme.startswith(query))

    async def get_model(self, guild_id: int | None, theme: str) -> ThemeModel:
        """Return the model of a guild theme or a bundled theme, but not of CHANNEL_THEME."""
        get_or_build = self._model_cache.get_or_build
        if lines := await guilds.get_theme_examples(self._database.reader, guild_id, theme):
            return await asyncio.to_thread(get_or_build, (guild_id, theme), lines)
        return await asyncio.to_thread(lambda: get_or_build(theme, load_bundled_lines(theme)))

    async def add_theme(
        self, guild_id: int, name: str, data: bytes, filename: str
    ) -> ThemeDefinition:
        """Store the theme file `data` as the theme `name`."""
        name = normalize_theme_name(name)
        if not _is_valid_theme_name(name):
            raise BadInputError(
                f"A theme's name is up to {MAX_THEME_NAME_LENGTH} letters, digits, spaces, hyphens"
                " and apostrophes. Choose another."
            )
        is_blocked = await self._moderation.get_blocked_word_matcher(guild_id)
        if await asyncio.to_thread(is_blocked, name):
            raise BadInputError("That name holds a word that is blocked here. Choose another.")

        def read_validated_theme() -> ThemeDefinition:
            definition = read_theme_file(data, filename)
            model = ThemeModel(definition.to_lines())
            for kind in definition.kinds:
                # This raises if the theme cannot produce a new name of `kind`.
                generate_names([model], NameRequest(count=1, random_seed=0, kind=kind))
            return definition

        await self._check_can_add(self._database.reader, guild_id, name)
        definition = await asyncio.to_thread(read_validated_theme)
        async with self._database.transaction() as db:
            await self._check_can_add(db, guild_id, name)
            await guilds.add_theme(db, guild_id, name, definition.to_lines())
        return definition

    async def remove_theme(self, guild_id: int, name: str) -> None:
        name = normalize_theme_name(name)
        async with self._database.transaction() as db:
            guild_themes = await guilds.list_theme_names(db, guild_id)
            if not guild_themes or (name in self._bundled_themes and name not in guild_themes):
                raise BadInputError(
                    "This server added no such theme. Only those from /theme add can be removed."
                )
            # match_theme equates "strasse" with "straße", which is too loose for a deletion.
            if (theme := match_theme(name, guild_themes)) != name:
                raise BadInputError(f'There is no theme called "{name}". Did you mean {theme}?')
            await guilds.remove_theme(db, guild_id, name)
        self._model_cache.evict_model((guild_id, name))

    async def _check_can_add(self, db: Connection, guild_id: int, name: str) -> None:
        """Raise BadInputError if `name` is in use or the guild already has MAX_THEMES themes."""
        guild_themes = await guilds.list_theme_names(db, guild_id)
        if name == CHANNEL_THEME or name in self._bundled_themes:
            raise BadInputError(f'"{name}" is a built-in theme. Choose another name.')
        if name in guild_themes:
            raise BadInputError(
                f'This server has a theme "{name}" already. Choose another name,'
                " or use /theme remove first."
            )
        if len(guild_themes) >= MAX_THEMES:
            raise BadInputError(f"A server can have {MAX_THEMES} themes. Use /theme remove first.")


class NameService:
    """Excludes blocked words. Callers must check that the user may read the channel."""

    def __init__(
        self,
        themes: ThemeService,
        moderation: ModerationService,
        sentences: SentenceService,
        model_cache: ModelCache,
        pool: WorkerPool,
    ) -> None:
        self._pool = pool
        self._themes = themes
        self._moderation = moderation
        self._sentences = sentences
        self._model_cache = model_cache
        # The chain id of each running request whose chain has not changed since it started.
        self._unchanged_chain_ids: dict[object, int] = {}

    def evict_channel_model(self, chain_id: int) -> None:
        """Drop the cached words of `chain_id`, including those of a model that is being built."""
        for token, request_chain_id in list(self._unchanged_chain_ids.items()):
            if request_chain_id == chain_id:
                del self._unchanged_chain_ids[token]
        self._model_cache.evict_model(chain_id)

    async def generate_names(
        self, ref: ChannelRef, theme_names: Sequence[str], request: NameRequest
    ) -> list[str]:
        """Generate names from one theme or a blend of two.

        `theme_names` must be spelled as `ThemeService.list_available_themes` returns them.
        """
        return await self._run_with_models(
            ref,
            theme_names,
            lambda models, exclude: generate_names(models, request, exclude=exclude),
        )

    async def generate_other_names(
        self,
        ref: ChannelRef,
        theme_names: Sequence[str],
        request: NameRequest,
        shown_names: Collection[str],
    ) -> tuple[list[str], int]:
        """Return names other than the `shown_names` that `request` gave, and their random seed."""
        return await self._run_with_models(
            ref,
            theme_names,
            lambda models, exclude: generate_other_names(
                models, request, shown_names, exclude=exclude
            ),
        )

    async def _run_with_models[T](
        self,
        ref: ChannelRef,
        theme_names: Sequence[str],
        operation: Callable[[list[ThemeModel], Sequence[WordPredicate]], T],
    ) -> T:
        """Call `operation(models, exclude)` in a worker thread."""
        models_by_theme = {
            theme: await self._themes.get_model(ref.guild_id, theme)
            for theme in theme_names
            if theme != CHANNEL_THEME
        }

        def generate_excluding(*predicates: WordPredicate) -> T:
            models = [models_by_theme[theme] for theme in dict.fromkeys(theme_names)]
            return operation(models, predicates)

        def generate_from_corpus(corpus: Corpus, is_blocked: WordPredicate) -> T:
            vocabulary = extract_chat_vocabulary(
                corpus.get_chain(), _TOO_FEW_WORDS_HINT, is_blocked
            )
            model = self._model_cache.get_or_build(ref.chain_id, vocabulary.examples)
            if token not in self._unchanged_chain_ids:
                self._model_cache.evict_model(ref.chain_id)
            models_by_theme[CHANNEL_THEME] = model
            return generate_excluding(vocabulary.contains, is_blocked)

        if CHANNEL_THEME in theme_names:
            token = object()
            self._unchanged_chain_ids[token] = ref.chain_id
            try:
                return await self._sentences.run_with_corpus(ref, generate_from_corpus)
            finally:
                self._unchanged_chain_ids.pop(token, None)
        is_blocked = await self._moderation.get_blocked_word_matcher(ref.guild_id)
        return await self._pool.run_job(
            JobKind.QUERY, ref.guild_id, lambda: generate_excluding(is_blocked)
        )
