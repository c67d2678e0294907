"""The quiz: questions, votes and scores."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from bot import snowflakes
from bot.errors import NoResultError, PermissionDeniedError
from bot.markov.corpus import Corpus
from bot.markov.quiz import find_similar_message
from bot.markov.request import Mode, Sentence, SentenceRequest
from bot.models import ChannelRef, QuizGame, QuizRound, QuizScore, StoredMessage
from bot.services.imitation import ImitationService
from bot.services.sentences import SentenceService
from bot.services.write_queue import WriteQueue
from bot.storage import messages, quiz
from bot.storage.database import Database

ROUND_SECONDS = 30
MAX_CHOICE_COUNT = 4
REAL_CHOICE, GENERATED_CHOICE = range(2)

_REQUEST = SentenceRequest(mode=Mode.COHERENT)
_MAX_QUESTION_LENGTH = 400
_MAX_QUESTION_ATTEMPTS = 12
_ROUND_RUNNING_ERROR = "A round is running here. Vote, or wait for its end."


class Question(NamedTuple):
    quiz_round: QuizRound
    text: str
    member_ids: list[int]  # The choices of the game WHO, in order.


class RoundResult(NamedTuple):
    quiz_round: QuizRound
    sources: list[StoredMessage]
    winner_ids: list[int]
    vote_count: int


class QuizService:
    """Callers must check that the players may read the channel."""

    def __init__(
        self,
        database: Database,
        write_queue: WriteQueue,
        sentences: SentenceService,
        imitation: ImitationService,
    ) -> None:
        self._database = database
        self._write_queue = write_queue
        self._sentences = sentences
        self._imitation = imitation
        self._rng = Random()

    async def start_round(self, ref: ChannelRef, game: QuizGame, round_id: int) -> Question:
        """Store a round that starts at the timestamp `round_id`, and return its question."""
        assert ref.guild_id is not None
        open_rounds = await self.list_open_rounds(ref.guild_id)
        if any(each.message_channel_id == ref.channel_id for each in open_rounds):
            raise PermissionDeniedError(_ROUND_RUNNING_ERROR)
        member_ids, imitated_id = [], None
        if game is QuizGame.REAL:
            answer = self._rng.choice((REAL_CHOICE, GENERATED_CHOICE))
            sentence = (await self._generate_pair(ref))[answer]
        else:
            member_ids = await self._imitation.sample_active_authors(ref, MAX_CHOICE_COUNT)
            imitated_id, sentence = await self._imitation.imitate_any_member(
                ref, member_ids, _REQUEST, _MAX_QUESTION_LENGTH
            )
            self._rng.shuffle(member_ids)
            answer = member_ids.index(imitated_id)
        quiz_round = QuizRound(
            round_id,
            ref.guild_id,
            ref.chain_id,
            ref.channel_id,
            game,
            answer,
            sentence.source_ids,
            imitated_id,
        )
        async with self._database.transaction() as db:
            if not await quiz.insert_round(db, quiz_round):
                raise PermissionDeniedError(_ROUND_RUNNING_ERROR)
        return Question(quiz_round, sentence.text, member_ids)

    async def set_message_id(self, round_id: int, message_id: int) -> None:
        async with self._database.transaction() as db:
            await quiz.set_message_id(db, round_id, message_id)

    async def list_open_rounds(self, guild_id: int) -> list[QuizRound]:
        return await quiz.list_guild_rounds(self._database.reader, guild_id)

    async def cast_vote(self, round_id: int, user_id: int, choice: int, timestamp: int) -> None:
        async with self._database.transaction() as db:
            quiz_round = await quiz.get_round(db, round_id)
            if quiz_round is None or timestamp >= get_deadline(round_id):
                raise PermissionDeniedError("That round is over. Start another with /quiz play.")
            if not await quiz.insert_vote(db, quiz_round, user_id, choice):
                raise PermissionDeniedError("You have voted in this round. Wait for the answer.")

    async def finish_round(self, round_id: int) -> RoundResult | None:
        """Score and delete a round. Returns None if its question was erased meanwhile."""
        await self._write_queue.wait_for_writes()
        async with self._database.transaction() as db:
            quiz_round = await quiz.get_round(db, round_id)
            votes = await quiz.delete_round(db, round_id)
            if quiz_round is None:
                return None
            sources = await messages.fetch_by_ids(db, quiz_round.chain_id, quiz_round.source_ids)
            if len(sources) < len(quiz_round.source_ids):
                return None
            for user_id, choice in votes.items():
                is_correct = choice == quiz_round.answer
                await quiz.add_result(db, quiz_round.guild_id, user_id, is_correct=is_correct)
        winner_ids = [user_id for user_id, choice in votes.items() if choice == quiz_round.answer]
        return RoundResult(quiz_round, sources, winner_ids, len(votes))

    async def list_scores(self, guild_id: int) -> list[QuizScore]:
        return await quiz.list_scores(self._database.reader, guild_id)

    async def _generate_pair(self, ref: ChannelRef) -> tuple[Sentence, Sentence]:
        """Return a real message and a generated sentence that look alike.

        Both are made in every round, so that neither kind is selected differently from the other.
        """
        for _ in range(_MAX_QUESTION_ATTEMPTS):
            [generated] = await self._sentences.generate_sentences(
                ref, _REQUEST, _MAX_QUESTION_LENGTH
            )

            def find_message(
                corpus: Corpus, is_blocked: Callable[[str], bool], text: str = generated.text
            ) -> Sentence | None:
                return find_similar_message(corpus.get_chain(), text, self._rng, is_blocked)

            if real := await self._sentences.run_with_corpus(ref, find_message):
                return real, generated
        raise NoResultError("This channel has too few messages for a quiz. Try again later.")


def get_deadline(round_id: int) -> int:
    """Return the timestamp at which voting ends."""
    return round_id + ROUND_SECONDS * 1000 * snowflakes.MILLISECOND
