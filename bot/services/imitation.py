"""Imitations that involve several members: fused voices and dialogues."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

from bot.errors import BadInputError, NoResultError
from bot.markov import fusion
from bot.markov.request import Sentence, SentenceRequest
from bot.models import ChannelRef
from bot.services.sentences import SentenceService
from bot.storage import authors
from bot.storage.database import Database
from bot.text.tokens import WORDS

_MAX_TURN_ATTEMPTS = 5
_PHRASE_LENGTH = 3
_MAX_ACTIVE_AUTHOR_COUNT = 10
_MIN_AUTHOR_MESSAGE_COUNT = 10


class ImitationService:
    """Callers must check that the user may read the channel."""

    def __init__(self, database: Database, sentences: SentenceService) -> None:
        self._database = database
        self._sentences = sentences
        self._rng = Random()

    async def generate_fused_sentences(
        self, ref: ChannelRef, request: SentenceRequest, second_user_id: int, max_length: int
    ) -> list[Sentence]:
        _require_two_members(request.user_id, second_user_id)
        return await self._sentences.run_with_history(
            ref,
            lambda corpus, is_blocked: fusion.generate_fused_sentences(
                corpus, request, second_user_id, is_blocked, max_length
            ),
        )

    async def generate_dialogue(
        self,
        ref: ChannelRef,
        member_ids: tuple[int | None, int | None],
        seed: str,
        turn_count: int,
        max_length: int,
    ) -> list[tuple[int, str]]:
        """Return (speaker id, text) for each turn. A member id of None is a random regular."""
        active_ids = (
            []
            if all(member_ids)
            else await self.sample_active_authors(ref, _MAX_ACTIVE_AUTHOR_COUNT)
        )
        unused_ids = [each for each in active_ids if each not in member_ids]
        first_ids = [member_ids[0]] if member_ids[0] else unused_ids
        first_id, sentence = await self.imitate_any_member(
            ref, first_ids, SentenceRequest(seed), max_length
        )
        speaker_ids = (
            first_id,
            member_ids[1] or next(each for each in unused_ids if each != first_id),
        )
        _require_two_members(*speaker_ids)
        lines = [(first_id, sentence.text)]
        for turn in range(1, turn_count):
            speaker_id = speaker_ids[turn % 2]
            if text := await self._generate_turn(ref, speaker_id, lines, max_length):
                lines.append((speaker_id, text))
            else:
                break
        return lines

    async def imitate_any_member(
        self, ref: ChannelRef, member_ids: Sequence[int], request: SentenceRequest, max_length: int
    ) -> tuple[int, Sentence]:
        """Return the first of `member_ids` whose messages can serve `request`, and the sentence."""

        async def imitate_member(member_id: int) -> tuple[int, Sentence]:
            member_request = replace(request, user_id=member_id)
            sentences = await self._sentences.generate_sentences(ref, member_request, max_length)
            return member_id, sentences[0]

        for member_id in member_ids[:-1]:
            with suppress(NoResultError):
                return await imitate_member(member_id)
        return await imitate_member(member_ids[-1])

    async def _generate_turn(
        self, ref: ChannelRef, speaker_id: int, lines: list[tuple[int, str]], max_length: int
    ) -> str | None:
        """Return a reply to the last of `lines`, preferring one that repeats no phrase of them."""
        used_phrases = {*_list_phrases(text) for _, text in lines}
        fallback = None
        for _ in range(_MAX_TURN_ATTEMPTS):
            reply = await self._sentences.generate_reply(ref, 0, lines[-1][1], None, speaker_id)
            if len(reply.text) <= max_length:
                if used_phrases.isdisjoint(_list_phrases(reply.text)):
                    return reply.text
                fallback = reply.text
        return fallback

    async def sample_active_authors(self, ref: ChannelRef, max_count: int) -> list[int]:
        """Return from 2 to `max_count` of the channel's most active members, in random order."""
        member_ids = await authors.list_active_authors(
            self._database.bulk_reader,
            ref.chain_id,
            _MIN_AUTHOR_MESSAGE_COUNT,
            _MAX_ACTIVE_AUTHOR_COUNT,
        )
        if len(member_ids) < 2:
            raise NoResultError(
                f"That needs two members with {_MIN_AUTHOR_MESSAGE_COUNT} learned messages each in"
                " this channel. Try again when more is learned."
            )
        return self._rng.sample(member_ids, min(max_count, len(member_ids)))


def _list_phrases(text: str) -> list[tuple[str, ...]]:
    words = list(map(WORDS.fold, WORDS.split(text)))
    return list(zip(*(words[offset:] for offset in range(_PHRASE_LENGTH)), strict=False))


def _require_two_members(user_id: int | None, second_user_id: int) -> None:
    if user_id in (None, second_user_id):
        raise BadInputError("Give user as well as second_user, as two different members.")
