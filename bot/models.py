"""Immutable value types shared by storage, services, cogs and the CLI.

A chain is the unit of learning: a channel with its public threads, or one private thread. Its id
is the id of that channel or private thread. `bot.markov.chain.Chain` is the Markov model that is
built from a chain's messages. Every timestamp is a snowflake (see `bot.snowflakes`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Literal, NamedTuple

from bot import snowflakes

# Where an author's cutoff applies: in one chain, in one guild or in the whole database.
type CutoffScope = Literal["chain", "guild", "all"]


class ChannelRef(NamedTuple):
    """Identifies a channel or thread, and the chain that its messages belong to."""

    guild_id: int | None
    chain_id: int
    thread_id: int | None = None  # Set for a public thread, which uses its parent's chain.
    parent_id: int | None = None  # Set for a private thread, which has its own chain.

    @property
    def channel_id(self) -> int:
        return self.thread_id or self.chain_id


class LearningState(StrEnum):
    OFF = "off"
    ON = "on"
    PAUSED = "paused"


class Scope(StrEnum):
    """Whether a command applies to one channel or to its whole guild."""

    CHANNEL = "channel"
    SERVER = "server"


class GuildSettings(NamedTuple):
    """A guild's own settings, and the defaults of its channels."""

    replies_enabled: bool = True
    reply_chance: float = 0
    retention_days: int = 0
    filters_slurs: bool = True


class ChannelState(NamedTuple):
    """The synchronization state of one chain, and its settings with guild defaults applied."""

    id: int
    learning: LearningState = LearningState.OFF
    guild_id: int | None = None  # None after an import that specified no guild.
    parent_id: int | None = None  # The parent channel of a private thread.
    is_seen: bool = False  # False if the channel is known only from an import, not from Discord.
    replies_enabled: bool = True
    reply_chance: float = 0  # The percentage of messages that get an unprompted reply.
    retention_days: int = 0  # 0 keeps messages indefinitely.
    expired_before: int | None = None  # Older messages have expired and are not stored again.
    learning_since: int | None = None  # When /train enabled learning.
    synced_to: int | None = None  # No gateway event before this timestamp was missed.
    generation: int | None = None  # A random value that changes when learning is paused or reset.
    # A random value that changes when cached corpora become stale. None if the chain has no row.
    revision: int | None = None
    gifs_enabled: bool = False
    mode: str | None = None  # The channel's default generation mode, if one is set.
    scope: Scope | None = None  # The channel's default scope, if one is set.


class Origin(IntEnum):
    """Where a stored message came from."""

    DISCORD = 0
    FILE = 1  # Imported by the operator.
    UPLOAD = 2  # Uploaded to /train. Its author ids can be forged, so only deletion uses them.


class Message(NamedTuple):
    """A message to store. Its text is raw until the ingestor or an importer has cleaned it."""

    id: int  # The Discord id, or a negative fingerprint for an imported message without one.
    author_id: int | None
    text: str
    edited_at: int = 0
    sent_at: int | None = None  # Set only if `id` is a fingerprint, which encodes no time.


class StoredMessage(NamedTuple):
    chain_id: int
    id: int
    thread_id: int | None
    origin: Origin
    sent_at: int
    text: str

    @property
    def channel_id(self) -> int:
        return self.thread_id or self.chain_id


@dataclass(frozen=True)
class MessageCounts:
    """How many messages of a write were inserted, were already stored, or were skipped."""

    new: int = 0
    known: int = 0
    skipped: int = 0

    @property
    def total(self) -> int:
        return self.new + self.known + self.skipped

    def __add__(self, other: MessageCounts) -> MessageCounts:
        return MessageCounts(
            self.new + other.new, self.known + other.known, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        return f"{self.new:,} new, {self.known:,} already known, {self.skipped:,} skipped"


class MessageTotals(NamedTuple):
    """Aggregate counts over stored messages."""

    message_count: int
    author_count: int
    channel_count: int
    imported_count: int


@dataclass(frozen=True)
class MessageFilter:
    """Selects the messages of a chain that match every field that is not None."""

    thread_id: int | None = None
    message_ids: Sequence[int] | None = None  # Ids or fingerprints, whether stored or not.
    author_id: int | None = None
    phrase: str | None = None
    before: int | None = None
    import_id: int | None = None
    cutoff_guild_id: int | None = None  # Matches messages before their author's cutoff there.


class WriteResult(NamedTuple):
    counts: MessageCounts
    changed: Sequence[Message] = ()  # The messages that were inserted or updated.
    # Messages whose text differs from the stored text although their `edited_at` is not later.
    conflicting_ids: Sequence[int] = ()


class DeleteResult(NamedTuple):
    chain_id: int
    message_ids: list[int]  # The deleted messages that had text.
    old_revision: int | None
    new_revision: int | None


class ImportJob(NamedTuple):
    """A file import that has not been committed."""

    id: int
    ref: ChannelRef
    origin: Origin


class BackfillJob(NamedTuple):
    """An unfinished /train run, with the checkpoint that it resumes from."""

    chain_id: int
    started_at: int  # The interaction id, which also distinguishes jobs of the same chain.
    progress_channel_id: int
    message_limit: int
    progress_message_id: int | None = None
    before: int = snowflakes.MAX_ID  # Every message with this id or a higher one has been read.
    counts: MessageCounts = MessageCounts()


class ServerBackfillJob(NamedTuple):
    """An unfinished /train scope:server run."""

    guild_id: int
    started_at: int  # The interaction id, which the BackfillJob of each channel shares.
    progress_channel_id: int
    progress_message_id: int | None
    message_limit: int  # For each channel.


class BackfillStatus(StrEnum):
    PENDING = "pending"
    READING = "reading"  # Stored as PENDING, together with a BackfillJob.
    COMPLETE = "complete"
    LIMIT_REACHED = "limit_reached"
    SKIPPED = "skipped"
    FAILED = "failed"  # Learning is on, but access to the history was lost.


class ServerBackfillChannel(NamedTuple):
    """One channel of a ServerBackfillJob."""

    chain_id: int
    status: BackfillStatus = BackfillStatus.PENDING
    error: str | None = None  # Why it was skipped or failed, as text for the user.
    before: int = snowflakes.MAX_ID  # Reading starts, or would continue, below this id.
    counts: MessageCounts = MessageCounts()


class ResponseSources(NamedTuple):
    """The messages that a response was generated from, for its Sources button."""

    id: int
    chain_id: int
    source_ids: Sequence[Sequence[int]]  # One sequence of message ids for each sentence.


class QuizGame(StrEnum):
    REAL = "real"  # Is the line real or generated?
    WHO = "who"  # Whom does the line imitate?


class QuizRound(NamedTuple):
    id: int  # The interaction id, which is also the timestamp at which the round started.
    guild_id: int
    chain_id: int
    message_channel_id: int  # The channel or thread in which the round is played.
    game: QuizGame
    answer: int  # The index of the correct choice.
    source_ids: Sequence[int]
    imitated_id: int | None
    message_id: int | None = None  # The bot's message that shows the question.


class QuizScore(NamedTuple):
    user_id: int
    correct_count: int
    vote_count: int
