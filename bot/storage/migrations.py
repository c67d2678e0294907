"""The schema, as a list of migration scripts.

Never change the statements of a released script. Append a new one, and test it on a populated
database. Declare each new table in `bot.storage.tables`.
"""

from bot.storage.snapshot_schema import SNAPSHOT_SCHEMA

# "Myna" in ASCII, stored as PRAGMA application_id.
FILE_SIGNATURE = 0x4D796E61

# Every timestamp is a snowflake (see bot.snowflakes).
_INITIAL_SCHEMA = """
-- Key-value metadata (see bot.storage.metadata).
CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

-- Guilds that the bot has joined. Only these are deleted when the bot is no longer a member.
CREATE TABLE guilds (id INTEGER PRIMARY KEY);

-- A channel with its public threads, or a private thread.
CREATE TABLE chains (
    id INTEGER PRIMARY KEY,
    guild_id INTEGER,  -- NULL after an import that specified no guild.
    parent_id INTEGER,  -- The parent channel of a private thread.
    seen INTEGER NOT NULL DEFAULT 0,  -- 0 if the channel is known only from an import.
    learning TEXT NOT NULL DEFAULT 'off',
    replies INTEGER NOT NULL DEFAULT 1,
    chance INTEGER NOT NULL DEFAULT 0,
    retention_days INTEGER NOT NULL DEFAULT 0,
    expired_before INTEGER,
    learning_since INTEGER,  -- When /train turned learning on.
    synced_to INTEGER,  -- No gateway event before this timestamp was missed.
    era INTEGER NOT NULL DEFAULT (random()),  -- Generation: changes on a pause or reset.
    revision INTEGER NOT NULL DEFAULT (random())  -- Changes when cached corpora become stale.
);
CREATE INDEX chains_by_guild ON chains (guild_id);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    chain_id INTEGER NOT NULL,
    seen INTEGER NOT NULL
);
CREATE INDEX threads_by_chain ON threads (chain_id);

CREATE TABLE messages (
    chain_id INTEGER NOT NULL,
    id INTEGER NOT NULL,  -- The Discord id, or a negative synthetic id if there is none.
    thread_id INTEGER,
    author_id INTEGER,
    origin INTEGER NOT NULL,  -- 0 Discord, 1 the operator's file, 2 an uploaded file.
    import_id INTEGER,
    fingerprint INTEGER,  -- A negative hash that deduplicates messages without a Discord id.
    sent_at INTEGER,  -- The timestamp of a message without a Discord id.
    edited_at INTEGER NOT NULL,
    text TEXT NOT NULL,  -- Empty after an edit that left no learnable text.
    PRIMARY KEY (chain_id, id)
) WITHOUT ROWID;
CREATE UNIQUE INDEX messages_by_fingerprint ON messages (chain_id, fingerprint)
    WHERE fingerprint IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (chain_id, thread_id) WHERE thread_id IS NOT NULL;

-- Unfinished imports. Deleting a row here makes its messages visible atomically.
CREATE TABLE imports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chain_id INTEGER NOT NULL,
    active_at INTEGER NOT NULL
);

CREATE VIEW usable_messages AS SELECT * FROM messages
    WHERE text != '' AND (import_id IS NULL OR import_id NOT IN (SELECT id FROM imports));

-- Ids and fingerprints of deleted messages, which a history read or an import could replay.
CREATE TABLE tombstones (
    chain_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    PRIMARY KEY (chain_id, id)
) WITHOUT ROWID;

-- An author's messages older than `before` are never stored. An opt-out sets it to the maximum id.
CREATE TABLE cutoffs (
    scope TEXT NOT NULL,  -- 'chain', 'guild' or 'all'. A channel id can equal its guild id.
    scope_id INTEGER NOT NULL,
    author_id INTEGER NOT NULL,
    before INTEGER NOT NULL,
    PRIMARY KEY (scope, scope_id, author_id)
) WITHOUT ROWID;

-- Intervals in which learning was paused. Messages sent in them are never stored.
CREATE TABLE pauses (
    chain_id INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL
);

-- Unfinished /train jobs. `before` is the checkpoint: every id from it upward has been read.
CREATE TABLE trainings (
    chain_id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    report_channel_id INTEGER NOT NULL,
    report_message_id INTEGER,
    message_limit INTEGER NOT NULL,
    before INTEGER NOT NULL,
    new INTEGER NOT NULL DEFAULT 0,
    known INTEGER NOT NULL DEFAULT 0,
    skipped INTEGER NOT NULL DEFAULT 0
);

-- For the Sources button: a JSON list of message ids for each sentence of a response.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    chain_id INTEGER NOT NULL,
    message_ids TEXT NOT NULL
);

CREATE TABLE blocked_words (
    guild_id INTEGER NOT NULL,
    word TEXT NOT NULL,
    PRIMARY KEY (guild_id, word)
) WITHOUT ROWID;

CREATE TABLE themes (
    guild_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    examples TEXT NOT NULL,  -- Newline-separated.
    PRIMARY KEY (guild_id, name)
);
"""

# SQLite's secure_delete zeroes a deleted row, but not the copies that B-tree rebalancing left in
# the unused space of other pages. Appending a row or overwriting it at the same size rebalances
# nothing, so text is kept in a table that allows only those two operations.
_TEXT_SCHEMA = """
DROP VIEW usable_messages;
DROP INDEX messages_by_fingerprint;
DROP INDEX messages_by_thread;
ALTER TABLE messages RENAME TO format_1_messages;  -- Emptied and dropped by bot.storage.migrator.
DELETE FROM facts WHERE name = 'scrub_owed';
INSERT INTO facts VALUES ('erased_bytes', 0);

-- Only the triggers below and bot.storage.reclamation write to this table.
CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

-- Insert through message_contents. To change a row's text, delete the row and insert it again.
CREATE TABLE messages (
    chain_id INTEGER NOT NULL,
    id INTEGER NOT NULL,  -- The Discord id, or a negative synthetic id if there is none.
    thread_id INTEGER,
    author_id INTEGER,  -- A negative hash of the author's name if a file gave no id.
    origin INTEGER NOT NULL,  -- 0 Discord, 1 the operator's file, 2 an uploaded file.
    import_id INTEGER,
    fingerprint INTEGER,  -- A negative hash that deduplicates messages without a Discord id.
    sent_at INTEGER,  -- The timestamp of a message without a Discord id.
    edited_at INTEGER NOT NULL,
    text_id INTEGER,  -- NULL after an edit that left no learnable text.
    text_size INTEGER NOT NULL,  -- In bytes.
    PRIMARY KEY (chain_id, id)
) WITHOUT ROWID;
CREATE UNIQUE INDEX messages_by_fingerprint ON messages (chain_id, fingerprint)
    WHERE fingerprint IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (chain_id, thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX messages_by_author ON messages (chain_id, author_id) WHERE author_id IS NOT NULL;

-- Running totals of `messages`, for the storage limits.
CREATE TABLE storage_usage (
    chain_id INTEGER PRIMARY KEY,
    row_count INTEGER NOT NULL,
    text_bytes INTEGER NOT NULL
);

-- The text is a subquery, not a join, so that a query which does not use it does not read it.
CREATE VIEW message_contents AS
    SELECT chain_id, id, thread_id, author_id, origin, import_id, fingerprint, sent_at, edited_at,
        coalesce((SELECT text FROM texts WHERE texts.id = text_id), '') AS text
    FROM messages;

CREATE VIEW usable_messages AS
    SELECT chain_id, id, thread_id, author_id, origin, import_id, fingerprint, sent_at, edited_at,
        (SELECT text FROM texts WHERE texts.id = text_id) AS text
    FROM messages
    WHERE text_id IS NOT NULL AND (import_id IS NULL OR import_id NOT IN (SELECT id FROM imports));

-- Ignores a message whose id or fingerprint is already stored.
CREATE TRIGGER insert_message INSTEAD OF INSERT ON message_contents BEGIN
    INSERT INTO messages VALUES (
        new.chain_id, new.id, new.thread_id, new.author_id, new.origin, new.import_id,
        new.fingerprint, new.sent_at, new.edited_at,
        iif(new.text = '', NULL, 1 + coalesce((SELECT max(id) FROM texts), 0)),
        octet_length(new.text)
    ) ON CONFLICT DO NOTHING;
    SELECT RAISE(IGNORE) WHERE changes() = 0;
    INSERT INTO texts (text) SELECT new.text WHERE new.text != '';
    INSERT INTO storage_usage VALUES (new.chain_id, 1, octet_length(new.text))
        ON CONFLICT DO UPDATE
        SET row_count = row_count + 1, text_bytes = text_bytes + excluded.text_bytes;
END;

CREATE TRIGGER erase_text AFTER DELETE ON messages BEGIN
    UPDATE texts SET text = zeroblob(old.text_size) WHERE id = old.text_id;
    UPDATE storage_usage SET row_count = row_count - 1, text_bytes = text_bytes - old.text_size
        WHERE chain_id = old.chain_id;
    UPDATE facts SET value = value + old.text_size WHERE name = 'erased_bytes';
END;

-- The entries of the erasure log that this database reflects (see bot.storage.erasure_log).
CREATE TABLE applied_erasures (id INTEGER PRIMARY KEY);

-- The padding moves `examples` to overflow pages, which rebalancing never copies.
ALTER TABLE themes RENAME TO format_1_themes;
CREATE TABLE themes (
    guild_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    padding BLOB AS (zeroblob(4096)) STORED,
    examples TEXT NOT NULL,  -- Newline-separated.
    PRIMARY KEY (guild_id, name)
);
INSERT INTO themes SELECT * FROM format_1_themes;
DROP TABLE format_1_themes;
"""

_SETTINGS_SCHEMA = """
-- In both settings tables, NULL means that the value is inherited.
CREATE TABLE guild_settings (
    guild_id INTEGER PRIMARY KEY,
    replies INTEGER,
    chance REAL,
    retention_days INTEGER,
    filter_slurs INTEGER
);

CREATE TABLE chain_settings (
    chain_id INTEGER PRIMARY KEY,
    replies INTEGER,
    chance REAL,
    retention_days INTEGER,
    mode TEXT,
    scope TEXT,
    gifs INTEGER
);
INSERT INTO chain_settings (chain_id, replies, chance, retention_days)
    SELECT id, nullif(replies, 1), nullif(chance, 0), nullif(retention_days, 0) FROM chains;
ALTER TABLE chains DROP COLUMN replies;
ALTER TABLE chains DROP COLUMN chance;
ALTER TABLE chains DROP COLUMN retention_days;

-- The comparison of a chain's stored messages with history (see bot.storage.audits).
ALTER TABLE chains ADD COLUMN audit_requested_from INTEGER;  -- NULL if no audit is requested.
ALTER TABLE chains ADD COLUMN audit_started_at INTEGER;  -- When the latest audit started.
ALTER TABLE chains ADD COLUMN audit_from INTEGER;  -- NULL if no audit is unfinished.
ALTER TABLE chains ADD COLUMN audit_before INTEGER;  -- The unfinished audit's checkpoint.

-- Periods in which a guild ignored an author. An open period lasts until the largest id.
CREATE TABLE ignored_authors (
    guild_id INTEGER NOT NULL,
    author_id INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (guild_id, author_id, since)
) WITHOUT ROWID;

-- Unfinished server-wide /train jobs. A channel being read has a row in `trainings` too.
CREATE TABLE server_trainings (
    guild_id INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    report_channel_id INTEGER NOT NULL,
    report_message_id INTEGER,
    message_limit INTEGER NOT NULL
);

-- Their channels. Those that stopped at the limit outlive the job, for its Read on button.
CREATE TABLE server_training_channels (
    chain_id INTEGER PRIMARY KEY,
    guild_id INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    status TEXT NOT NULL,
    error TEXT,
    before INTEGER NOT NULL,
    new INTEGER NOT NULL,
    known INTEGER NOT NULL,
    skipped INTEGER NOT NULL
);

-- Hashes of a chain's most recent generated sentences, so that none repeats after a restart.
CREATE TABLE output_hashes (
    chain_id INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    hash INTEGER NOT NULL,
    PRIMARY KEY (chain_id, sequence)
) WITHOUT ROWID;
"""

_QUIZ_SCHEMA = """
-- Open rounds. The question's text is only in the message that shows it.
CREATE TABLE quiz_rounds (
    id INTEGER PRIMARY KEY,
    guild_id INTEGER NOT NULL,
    chain_id INTEGER NOT NULL,
    message_channel_id INTEGER NOT NULL UNIQUE,
    game TEXT NOT NULL,
    answer INTEGER NOT NULL,
    source_ids TEXT NOT NULL,  -- A JSON list.
    imitated_id INTEGER,
    message_id INTEGER
);

CREATE TABLE quiz_votes (
    round_id INTEGER NOT NULL,
    user_id INTEGER NOT NULL,
    guild_id INTEGER NOT NULL,
    chain_id INTEGER NOT NULL,
    choice INTEGER NOT NULL,
    PRIMARY KEY (round_id, user_id)
) WITHOUT ROWID;
CREATE TRIGGER delete_quiz_votes AFTER DELETE ON quiz_rounds BEGIN
    DELETE FROM quiz_votes WHERE round_id = old.id;
END;

CREATE TABLE quiz_scores (
    guild_id INTEGER NOT NULL,
    user_id INTEGER NOT NULL,
    correct_count INTEGER NOT NULL,
    vote_count INTEGER NOT NULL,
    PRIMARY KEY (guild_id, user_id)
) WITHOUT ROWID;
"""

MIGRATIONS = [_INITIAL_SCHEMA, _TEXT_SCHEMA + _SETTINGS_SCHEMA + _QUIZ_SCHEMA + SNAPSHOT_SCHEMA]
