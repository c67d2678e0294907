"""Sentence generation and other queries on a channel's chain."""

import asyncio
import secrets
from collections.abc import Callable
from typing import NamedTuple

from bot import snowflakes
from bot.markov import generation, queries
from bot.markov.corpus import ALL_WORDS_KEY, ChainKey, Corpus
from bot.markov.output_hashes import MAX_HASH_COUNT
from bot.markov.privacy import contains_private_token
from bot.markov.queries import CorpusStats, TransitionTable
from bot.markov.request import DEFAULT_MODE, Mode, Sentence, SentenceRequest
from bot.models import ChannelRef, MessageTotals, ResponseSources, StoredMessage
from bot.services.channels import ChannelService
from bot.services.corpus_cache import CorpusCache
from bot.services.moderation import ModerationService
from bot.services.write_queue import WriteQueue
from bot.storage import messages, output_hashes, response_sources
from bot.storage.database import Database
from bot.text.sanitization import MAX_MESSAGE_LENGTH
from bot.text.tokens import LETTERS, WORDS


class ChannelStats(NamedTuple):
    stored: MessageTotals
    loaded: CorpusStats


class SentenceService:
    """Excludes blocked words. Callers must check that the user may read the channel."""

    def __init__(
        self,
        database: Database,
        corpus_cache: CorpusCache,
        write_queue: WriteQueue,
        channels: ChannelService,
        moderation: ModerationService,
    ) -> None:
        self._database = database
        self._corpus_cache = corpus_cache
        self._write_queue = write_queue
        self._channels = channels
        self._moderation = moderation

    async def run_with_corpus[T](
        self,
        ref: ChannelRef,
        operation: Callable[[Corpus, Callable[[str], bool]], T],
        chain_key: ChainKey = ALL_WORDS_KEY,
    ) -> T:
        """Call `operation(corpus, is_blocked)` in a worker thread.

        First waits for the queued writes, unless the queue is stalled, and registers an imported
        chain so that its guild's opt-outs apply before it is used.
        """
        await self._write_queue.wait_for_writes()
        state = await self._channels.register_if_imported(ref)
        guild_id = state.guild_id or ref.guild_id
        has_blocked_word = await self._moderation.get_blocked_word_matcher(guild_id)

        def run_operation(corpus: Corpus) -> T:
            def is_blocked(text: str) -> bool:
                return has_blocked_word(text) or contains_private_token(corpus.get_chain(), text)

            # Only requests from Discord have a guild id. The operator can read every token anyway.
            return operation(corpus, has_blocked_word if ref.guild_id is None else is_blocked)

        return await self._corpus_cache.run_with_corpus(ref.chain_id, run_operation, chain_key)

    async def run_with_history[T](
        self,
        ref: ChannelRef,
        operation: Callable[[Corpus, Callable[[str], bool]], T],
        chain_key: ChainKey = ALL_WORDS_KEY,
    ) -> T:
        """Like `run_with_corpus`, for an `operation` that uses `corpus.output_history`.

        Loads the stored hashes of the channel's recent sentences, and stores the new ones.
        """
        loop = asyncio.get_running_loop()

        def run_operation(corpus: Corpus, is_blocked: Callable[[str], bool]) -> tuple[T, list[int]]:
            hashes = corpus.output_history.hashes
            if not hashes.is_loaded:
                query = output_hashes.fetch_hashes(self._database.reader, ref.chain_id)
                hashes.load_hashes(asyncio.run_coroutine_threadsafe(query, loop).result())
            return operation(corpus, is_blocked), hashes.pop_unsaved_hashes()

        result, new_hashes = await self.run_with_corpus(ref, run_operation, chain_key)
        if new_hashes:
            self._write_queue.try_enqueue_write(self._write_hashes, (ref.chain_id, new_hashes))
        return result

    async def generate_sentences(
        self, ref: ChannelRef, request: SentenceRequest, max_length: int = MAX_MESSAGE_LENGTH
    ) -> list[Sentence]:
        """Generate `request.count` sentences of at most `max_length` characters each."""
        return await self.run_with_history(
            ref,
            lambda corpus, is_blocked: generation.generate_sentences(
                corpus, request, is_blocked, max_length
            ),
            _get_chain_key(request.effective_mode, request.user_id),
        )

    async def generate_reply(
        self,
        ref: ChannelRef,
        message_id: int,
        raw_text: str,
        mode: Mode | None = None,
        user_id: int | None = None,
        max_length: int = MAX_MESSAGE_LENGTH,
    ) -> Sentence:
        """Generate a reply to `raw_text`. With `user_id`, it uses only that member's words."""
        return await self.run_with_history(
            ref,
            lambda corpus, is_blocked: generation.generate_reply(
                corpus, message_id, raw_text, is_blocked, mode, user_id, max_length
            ),
            _get_chain_key(mode or DEFAULT_MODE, user_id),
        )

    async def get_transitions(
        self, ref: ChannelRef, history: str, mode: Mode, limit: int | None = None
    ) -> TransitionTable:
        return await self.run_with_corpus(
            ref,
            lambda corpus, is_blocked: queries.get_transitions(
                corpus, history, mode, is_blocked, limit
            ),
            _get_chain_key(mode, None),
        )

    async def complete_seed(
        self, ref: ChannelRef, prefix: str, user_id: int | None = None
    ) -> list[str]:
        """Return up to 25 seeds that continue `prefix`."""
        return await self.run_with_corpus(
            ref,
            lambda corpus, is_blocked: queries.complete_seed(corpus, prefix, user_id, is_blocked),
            (WORDS, user_id),
        )

    async def get_stats(self, ref: ChannelRef) -> ChannelStats:
        loaded = await self.run_with_corpus(ref, lambda corpus, _: queries.get_corpus_stats(corpus))
        stored = await messages.get_totals(self._database.bulk_reader, ref.chain_id)
        return ChannelStats(stored, loaded)

    def record_sources(self, chain_id: int, sentences: list[Sentence]) -> int:
        """Enqueue a record of the source ids of `sentences`. Returns its id, for `get_sources`."""
        response_id = snowflakes.from_current_time() + secrets.randbits(22)
        source_ids = [sentence.source_ids for sentence in sentences]
        self._write_queue.try_enqueue_write(
            self._write_sources, ResponseSources(response_id, chain_id, source_ids)
        )
        return response_id

    async def get_sources(self, chain_id: int, response_id: int) -> list[list[StoredMessage]]:
        """Return each sentence's source messages that still exist, or [] for an unknown id."""
        await self._write_queue.wait_for_writes()
        db = self._database.reader
        ids_by_sentence = await response_sources.get_source_ids(db, response_id, chain_id)
        sources = await messages.fetch_by_ids(db, chain_id, {*ids for ids in ids_by_sentence})
        sources_by_id = {message.id: message for message in sources}
        return [
            [sources_by_id[source_id] for source_id in source_ids if source_id in sources_by_id]
            for source_ids in ids_by_sentence
        ]

    async def _write_sources(self, records: list[ResponseSources]) -> None:
        async with self._database.transaction() as db:
            await response_sources.insert_sources(db, records)

    async def _write_hashes(self, batches: list[tuple[int, list[int]]]) -> None:
        async with self._database.transaction() as db:
            for chain_id, hashes in batches:
                await output_hashes.append_hashes(db, chain_id, hashes, MAX_HASH_COUNT)


def _get_chain_key(mode: Mode, user_id: int | None) -> ChainKey:
    return LETTERS if mode is Mode.LETTERS else WORDS, user_id
