"""Generation from several channels of a guild.

Each response comes from the chain of one channel, drawn in proportion to its message count. No
combined chain is built, so no text is held twice and access can change between two requests.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from random import Random

from bot.errors import NoResultError, NothingLearnedError
from bot.markov.queries import MAX_COMPLETIONS, SeedMatch, match_seed
from bot.markov.request import Mode, Sentence, SentenceRequest
from bot.models import ChannelRef, MessageFilter
from bot.services.corpus_cache import CorpusCache
from bot.services.sentences import SentenceService
from bot.services.write_queue import WriteQueue
from bot.storage import deletion, usage
from bot.storage.database import Database

# Bounds on the chains that one request loads and generates from.
_MAX_SEARCHED_CHANNELS = 50
_MAX_GENERATION_ATTEMPTS = 5
# While memory is full, a channel that is not loaded is drawn this much less often.
_DISPLACING_WEIGHT = 0.02

type _Generator = Callable[[ChannelRef], Awaitable[list[Sentence]]]
type VoiceResult = tuple[ChannelRef, list[Sentence]]


class ServerVoiceService:
    """Callers pass `refs`: the channels whose text may be posted at the destination."""

    def __init__(
        self,
        database: Database,
        write_queue: WriteQueue,
        corpus_cache: CorpusCache,
        sentences: SentenceService,
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._corpus_cache = corpus_cache
        self._sentences = sentences

    async def generate_sentences(
        self, refs: Sequence[ChannelRef], request: SentenceRequest, generate: _Generator
    ) -> VoiceResult:
        """Call `generate` on channels until one serves `request`. Return it and its sentences."""
        refs = await self._shuffle_by_size(refs, request.user_id, request.random_seed)
        return await _generate_from_first_channel(self._iter_candidates(refs, request), generate)

    async def generate_reply(
        self,
        refs: Sequence[ChannelRef],
        message_id: int,
        raw_text: str,
        mode: Mode | None,
        max_length: int,
    ) -> VoiceResult:
        async def generate_reply(ref: ChannelRef) -> list[Sentence]:
            sentence = await self._sentences.generate_reply(
                ref, message_id, raw_text, mode, max_length=max_length
            )
            return [sentence]

        refs = await self._shuffle_by_size(refs)
        return await _generate_from_first_channel(
            self._iter_candidates(refs, SentenceRequest()), generate_reply
        )

    async def complete_seed(
        self, refs: Sequence[ChannelRef], prefix: str, user_id: int | None
    ) -> list[str]:
        seeds: dict[str, None] = {}
        counts = await self._count_by_channel(refs, user_id)
        for ref in sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_SEARCHED_CHANNELS]:
            with suppress(NothingLearnedError):
                seeds |= dict.fromkeys(await self._sentences.complete_seed(ref, prefix, user_id))
            if len(seeds) >= MAX_COMPLETIONS:
                break
        return list(seeds)[:MAX_COMPLETIONS]

    async def _iter_candidates(
        self, refs: Sequence[ChannelRef], request: SentenceRequest
    ) -> AsyncIterator[ChannelRef]:
        """Yield the `refs` that have the whole seed, then those with its end, then the first."""
        partial_refs = []
        for ref in refs[:_MAX_SEARCHED_CHANNELS]:
            match = await self._sentences.run_with_corpus(
                ref, lambda corpus, _: match_seed(corpus, request.seed, request.user_id)
            )
            if match is SeedMatch.WHOLE:
                yield ref
            elif match is SeedMatch.SUFFIX:
                partial_refs.append(ref)
        for ref in partial_refs or refs[:1]:
            yield ref

    async def _shuffle_by_size(
        self, refs: Sequence[ChannelRef], user_id: int | None = None, random_seed: int | None = None
    ) -> list[ChannelRef]:
        rng, counts = Random(random_seed), await self._count_by_channel(refs, user_id)
        weights = {ref.chain_id: float(count) for ref, count in counts.items()}
        if random_seed is None:  # With one, the result must depend on the stored messages alone.
            for chain_id in self._corpus_cache.list_displacing_chains(weights):
                weights[chain_id] *= _DISPLACING_WEIGHT
        return sorted(counts, key=lambda ref: rng.expovariate(weights[ref.chain_id]))

    async def _count_by_channel(
        self, refs: Sequence[ChannelRef], user_id: int | None
    ) -> dict[ChannelRef, int]:
        """Return the message count of each of `refs` that has any messages by `user_id`."""
        await self._write_queue.wait_for_writes()
        db, counts = self._database.reader, {}
        for ref in refs:
            counts[ref] = await (
                usage.get_row_count(db, ref.chain_id)
                if user_id is None
                else deletion.count_messages(db, ref.chain_id, MessageFilter(author_id=user_id))
            )
        return {ref: count for ref, count in counts.items() if count}


async def _generate_from_first_channel(
    refs: AsyncIterator[ChannelRef], generate: _Generator
) -> VoiceResult:
    """Return the first result, or else raise the first error other than NothingLearnedError."""
    errors: list[NoResultError] = []
    async for ref in refs:
        try:
            return ref, await generate(ref)
        except NothingLearnedError:
            continue
        except NoResultError as error:
            errors.append(error)
        if len(errors) == _MAX_GENERATION_ATTEMPTS:
            break
    if errors:
        raise errors[0]
    raise NothingLearnedError(
        "Nothing is learned for that from any channel that everyone here can read."
        " A moderator starts learning with /train."
    )
