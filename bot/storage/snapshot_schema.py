"""The migration script for `bot.storage.snapshots`. Never change it once it is released."""

_DELETE_SEGMENT = """
    DELETE FROM token_segments WHERE min_id <= {row}.id AND id = (
        SELECT id FROM token_segments WHERE chain_id = {row}.chain_id AND max_id >= {row}.id
        ORDER BY max_id LIMIT 1
    );
"""

SNAPSHOT_SCHEMA = f"""
CREATE TABLE token_segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- Never reused, so that it identifies a reservation.
    chain_id INTEGER NOT NULL,
    min_id INTEGER NOT NULL,
    max_id INTEGER NOT NULL,
    -- The remaining columns are NULL in a reservation.
    version INTEGER,  -- Identifies the code that produced `data`.
    message_count INTEGER,
    data BLOB
);
CREATE INDEX token_segments_by_chain ON token_segments (chain_id, max_id);

CREATE TRIGGER delete_segment_on_insert AFTER INSERT ON messages
BEGIN {_DELETE_SEGMENT.format(row="new")} END;
CREATE TRIGGER delete_segment_on_delete AFTER DELETE ON messages
BEGIN {_DELETE_SEGMENT.format(row="old")} END;
CREATE TRIGGER delete_segment_on_update AFTER UPDATE OF edited_at, author_id, origin, import_id
ON messages BEGIN {_DELETE_SEGMENT.format(row="new")} END;
"""
