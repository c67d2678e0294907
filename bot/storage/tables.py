"""The registry of tables: whose rows each one holds, and which event deletes them.

`bot.storage.deletion` deletes a chain's and a guild's rows by this registry, and a test compares
it with the schema, so a new table cannot escape erasure.
"""

from enum import Enum, auto
from typing import NamedTuple


class Event(Enum):
    """What deletes a table's rows. Each event also causes the ones above it."""

    CHAIN_RESET = auto()  # /forget channel.
    CHAIN_DELETION = auto()  # The channel is deleted.
    GUILD_DELETION = auto()  # The bot is removed from the guild.


class Table(NamedTuple):
    """Each `*_column` is an SQL expression for the id of a row's owner, or None if it has none."""

    name: str
    deleted_on: Event | None  # None if the rows belong to no chain or guild.
    guild_column: str | None = None
    chain_column: str | None = None
    user_column: str | None = None
    is_derived: bool = False  # Triggers or the bot rebuild the rows, so they need not be copied.
    outlives_guild: bool = False  # Rows are kept if the bot is removed from `guild_column`.
    deleted_on_opt_out: bool = False  # Also when the operator erases the user everywhere.


TABLES = (
    # An author's erasure deletes their messages. `cutoffs` and `ignored_authors` hold only the ids
    # that prevent learning from that user, so it keeps them.
    Table("messages", Event.CHAIN_RESET, chain_column="chain_id", user_column="author_id"),
    Table("texts", None, is_derived=True),  # A row is overwritten when its message is deleted.
    Table("storage_usage", Event.CHAIN_RESET, chain_column="chain_id", is_derived=True),
    Table("token_segments", Event.CHAIN_RESET, chain_column="chain_id", is_derived=True),
    Table("threads", Event.CHAIN_RESET, chain_column="chain_id"),
    Table("imports", Event.CHAIN_RESET, chain_column="chain_id"),
    Table("trainings", Event.CHAIN_RESET, chain_column="chain_id"),
    Table(
        "server_training_channels",
        Event.CHAIN_RESET,
        guild_column="guild_id",
        chain_column="chain_id",
    ),
    Table("answers", Event.CHAIN_RESET, chain_column="chain_id"),
    Table("output_hashes", Event.CHAIN_RESET, chain_column="chain_id"),
    Table("tombstones", Event.CHAIN_DELETION, chain_column="chain_id"),
    Table("pauses", Event.CHAIN_DELETION, chain_column="chain_id"),
    Table("chain_settings", Event.CHAIN_DELETION, chain_column="chain_id"),
    Table("chains", Event.CHAIN_DELETION, guild_column="guild_id", chain_column="id"),
    Table(
        "cutoffs",
        Event.CHAIN_DELETION,
        guild_column="iif(scope = 'guild', scope_id, NULL)",
        chain_column="iif(scope = 'chain', scope_id, NULL)",
        user_column="author_id",
        outlives_guild=True,  # Opt-outs must still apply if the bot is invited again.
    ),
    Table("server_trainings", Event.GUILD_DELETION, guild_column="guild_id"),
    Table("blocked_words", Event.GUILD_DELETION, guild_column="guild_id"),
    Table("themes", Event.GUILD_DELETION, guild_column="guild_id"),
    Table("guild_settings", Event.GUILD_DELETION, guild_column="guild_id"),
    Table(
        "ignored_authors", Event.GUILD_DELETION, guild_column="guild_id", user_column="author_id"
    ),
    Table(
        "quiz_rounds",
        Event.CHAIN_RESET,
        guild_column="guild_id",
        chain_column="chain_id",
        user_column="imitated_id",
        deleted_on_opt_out=True,
    ),
    Table(
        "quiz_votes",
        Event.CHAIN_RESET,
        guild_column="guild_id",
        chain_column="chain_id",
        user_column="user_id",
        deleted_on_opt_out=True,
    ),
    Table(
        "quiz_scores",
        Event.GUILD_DELETION,
        guild_column="guild_id",
        user_column="user_id",
        deleted_on_opt_out=True,
    ),
    Table("guilds", Event.GUILD_DELETION, guild_column="id"),
    Table("applied_erasures", None),
    Table("facts", None),
)
