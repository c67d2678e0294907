"""Replies with a GIF that has followed similar messages in the channel."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence

from bot.models import ChannelRef
from bot.services.channels import ChannelService
from bot.services.deletion import DeletionService
from bot.services.moderation import ModerationService
from bot.services.write_queue import WriteQueue
from bot.storage import gifs, settings
from bot.storage.database import Database
from bot.text.cleaning import clean_text
from bot.text.tokens import WORDS

# The fraction of replies that look for a GIF.
GIF_REPLY_RATE = 0.2

_MIN_SIMILARITY = 0.3


class GifService:
    def __init__(
        self,
        database: Database,
        write_queue: WriteQueue,
        channels: ChannelService,
        moderation: ModerationService,
        deletion: DeletionService,
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._channels = channels
        self._moderation = moderation
        self._deletion = deletion

    async def count_links(self, chain_id: int) -> int:
        return len(await self._list_gif_ids(chain_id))

    async def enable_gifs(self, ref: ChannelRef) -> None:
        await self._set_enabled(ref, True)

    async def disable_gifs(self, ref: ChannelRef) -> int:
        """Turn GIFs off and erase the stored links. Returns their number."""
        await self._set_enabled(ref, False)
        gif_ids = await self._list_gif_ids(ref.chain_id)
        return await self._deletion.forget_messages(ref.chain_id, gif_ids)

    async def choose_reply(self, ref: ChannelRef, raw_text: str) -> str | None:
        """With probability GIF_REPLY_RATE, look for a GIF link to answer `raw_text` with."""
        if random.random() >= GIF_REPLY_RATE:
            return None
        await self._write_queue.wait_for_writes()
        candidates = await gifs.list_gifs_with_context(self._database.bulk_reader, ref.chain_id)
        is_blocked = await self._moderation.get_blocked_word_matcher(ref.guild_id)
        return await asyncio.to_thread(_choose_gif, candidates, raw_text, is_blocked)

    async def _set_enabled(self, ref: ChannelRef, enabled: bool) -> None:
        await self._channels.register_channel(ref)
        async with self._database.transaction() as db:
            await settings.update_chain_settings(db, ref.chain_id, {"gifs": enabled})

    async def _list_gif_ids(self, chain_id: int) -> list[int]:
        await self._write_queue.wait_for_writes()
        return await gifs.list_gif_ids(self._database.bulk_reader, chain_id)


def _choose_gif(
    candidates: Sequence[tuple[str, str]], raw_text: str, is_blocked: Callable[[str], bool]
) -> str | None:
    """Draw among the links whose context resembles `raw_text`, by TF-IDF cosine similarity."""
    prompt = _to_word_set(clean_text(raw_text))
    contexts = [_to_word_set(context) for _, context in candidates]
    frequencies = Counter(word for context in contexts for word in context)

    def sum_weights(words: set[str]) -> float:
        return sum(math.log(1 + len(contexts) / max(frequencies[word], 1)) ** 2 for word in words)

    similarities: dict[str, float] = {}
    for (link, _), context in zip(candidates, contexts, strict=True):
        if shared := prompt & context:
            similarity = sum_weights(shared) / math.sqrt(sum_weights(prompt) * sum_weights(context))
            if similarity >= _MIN_SIMILARITY and not is_blocked(link):
                similarities[link] = max(similarity, similarities.get(link, 0))
    return (
        random.choices(list(similarities), list(similarities.values()))[0] if similarities else None
    )


def _to_word_set(text: str) -> set[str]:
    return set(map(WORDS.fold, WORDS.split(text)))
