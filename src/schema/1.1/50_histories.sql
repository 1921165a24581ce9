-- What a history must remember so that it neither loses nor doubles a row.

-- The values are those of the watermark, as text.
CREATE TABLE incr.history_state (
    version_id     integer PRIMARY KEY,
    complete_at  timestamptz,               -- when its table was last known to lack no row
    column_name  text,                      -- the watermark that the next four are of
    purged_to    text,                      -- source rows up to here may have been deleted
    dismissed_to text,                      -- rows up to here are missing on purpose
    held_from    text,
    held_to      text,
    held         text                       -- why rows are held back, and what to do; or NULL
);

INSERT INTO incr.history_state (version_id, complete_at)
SELECT version_id, timestamptz '-infinity' FROM incr.watermark_state JOIN incr.model USING (version_id)
WHERE NOT config @> '{"adopt": true}';

-- The source rows that each stored group of a history was made from.
CREATE TABLE incr.group_state (
    version_id   integer NOT NULL,
    group_hash bigint NOT NULL,
    shape      bigint NOT NULL,             -- of the columns that the next hashes are of
    row_count  bigint NOT NULL,
    digest     bigint NOT NULL,             -- of their values
    sample     bytea NOT NULL,              -- the least hashes of their identities, in order
    loss       smallint NOT NULL,           -- since then: 0 none left, 1 some may have, 2 some did
    PRIMARY KEY (version_id, group_hash)
);
ALTER TABLE incr.group_state ALTER sample SET STORAGE EXTERNAL;

-- The rows by which delete_when removed a key, so that no older row brings the key back.
CREATE TABLE incr.tombstone (
    version_id   integer NOT NULL,
    key_shape  bigint NOT NULL,
    key_hash   bigint NOT NULL,
    row_values jsonb NOT NULL,              -- the text of the key and of what orders its rows
    PRIMARY KEY (version_id, key_shape, key_hash)
);

-- An append with no key has stored each version of an updated row, and must not now replace one.
UPDATE incr.model SET config = config || '{"on_source_update": "append"}'
WHERE strategy = 'append' AND NOT config ? 'unique_key';
UPDATE incr.built_definition SET config = config || '{"on_source_update": "append"}'
WHERE strategy = 'append' AND NOT config ? 'unique_key';
