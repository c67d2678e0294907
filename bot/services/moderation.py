"""A guild's blocked words, slur filter and ignored members."""

import re
from collections.abc import Callable

from bot.errors import BadInputError
from bot.services.deletion import DeletionService
from bot.storage import filters, guilds, settings
from bot.storage.database import Database
from bot.text.phrases import normalize_phrase
from bot.text.word_filter import WILDCARD, build_word_filter, normalize_text

MAX_BLOCKED_WORDS = 1000
MAX_BLOCKED_WORD_LENGTH = 100

_split_entries = re.compile(r"[,;，、،\n]").split


class ModerationService:
    def __init__(self, database: Database, deletion: DeletionService) -> None:
        self._deletion = deletion
        self._database = database

    async def get_blocked_words(self, guild_id: int | None) -> list[str]:
        return await guilds.list_blocked_words(self._database.reader, guild_id)

    async def get_blocked_word_matcher(self, guild_id: int | None) -> Callable[[str], bool]:
        """Return a predicate that is true for text with a slur or a word blocked in `guild_id`.

        Its first call may build a large filter, so call it in a worker thread.
        """
        words = tuple(await self.get_blocked_words(guild_id))
        guild_settings = await settings.get_guild_settings(self._database.reader, guild_id)
        include_slurs = bool(guild_settings.filters_slurs)
        return lambda text: build_word_filter(words, include_slurs=include_slurs).matches(text)

    async def block_words(self, guild_id: int, word_list: str) -> int:
        """Block each comma-separated entry of `word_list`. Returns the number of new entries."""
        entries = _parse_entries(word_list)
        async with self._database.transaction() as db:
            total_count = len({*entries, *await guilds.list_blocked_words(db, guild_id)})
            if total_count > MAX_BLOCKED_WORDS:
                raise BadInputError(
                    f"A server can block {MAX_BLOCKED_WORDS:,} words, and this would make"
                    f" {total_count:,}. Unblock some first."
                )
            return sum([await guilds.add_blocked_word(db, guild_id, word) for word in entries])

    async def unblock_words(self, guild_id: int, word_list: str) -> int:
        """Unblock each entry of `word_list`. Returns the number of entries removed."""
        entries = _parse_entries(word_list)
        async with self._database.transaction() as db:
            stored_words = await guilds.list_blocked_words(db, guild_id)
            # An entry from format 1 can contain accents or commas.
            requested = {*entries, _normalize_entry(word_list)}
            words = [word for word in stored_words if _normalize_entry(word) in requested]
            return sum([await guilds.remove_blocked_word(db, guild_id, word) for word in words])

    async def set_slur_filter(self, guild_id: int, enabled: bool) -> None:
        async with self._database.transaction() as db:
            await settings.update_guild_settings(db, guild_id, {"filter_slurs": enabled})

    async def list_ignored_users(self, guild_id: int) -> list[int]:
        return await filters.list_ignored_authors(self._database.reader, guild_id)

    async def ignore_user(self, guild_id: int, user_id: int, timestamp: int) -> None:
        await self._deletion.set_ignored(guild_id, user_id, True, timestamp)

    async def unignore_user(self, guild_id: int, user_id: int, timestamp: int) -> bool:
        """Learn from `user_id` after `timestamp`. Returns False if they were not ignored."""
        if was_ignored := user_id in await self.list_ignored_users(guild_id):
            await self._deletion.set_ignored(guild_id, user_id, False, timestamp)
        return was_ignored


def _parse_entries(word_list: str) -> list[str]:
    parts = list(filter(str.strip, _split_entries(word_list)))
    entries = list(map(_normalize_entry, parts))
    if not parts or not all(entries) or max(map(len, entries)) > MAX_BLOCKED_WORD_LENGTH:
        raise BadInputError(
            f"word must be words or phrases of 1 to {MAX_BLOCKED_WORD_LENGTH} characters,"
            " separated by commas."
        )
    if any(WILDCARD in part.strip().strip(WILDCARD) for part in parts):
        raise BadInputError("A * can stand only at the start or end of an entry in word.")
    return list(dict.fromkeys(entries))


def _normalize_entry(entry: str) -> str:
    entry = entry.strip()
    stem = normalize_phrase(normalize_text(entry))
    return stem and WILDCARD * entry.startswith(WILDCARD) + stem + WILDCARD * entry.endswith(
        WILDCARD
    )
