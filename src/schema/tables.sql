
-- The extension's tables.  They are closed to users, who read them through the views.
--
-- A model_id stays the same through renames, dumps and rebuilds.  A version_id names one relation
-- of a model, and is the key of all that describes its stored rows.
--
-- src/catalog/ reads many of these tables by column position, and finds their indexes by name.

-- Definitions

-- One row for each version of a model: the live one, one being built, one kept for rollback, and
-- those that wait to be dropped.
CREATE TABLE incr.model (
    version_id    serial PRIMARY KEY,
    model_id      integer NOT NULL,           -- the version_id of its first version
    version_state text NOT NULL CHECK (version_state IN ('live', 'next', 'previous', 'retired')),
    relation      incr.relation_ref NOT NULL, -- its owner is the model's owner
    strategy      text NOT NULL,              -- as given, or as the options imply
    query         text NOT NULL,
    search_path   text NOT NULL,              -- resolved when the model was defined
    date_style    text NOT NULL,              -- how the query's literals are read
    config        jsonb NOT NULL,             -- canonical keys and values
    created_at    timestamptz NOT NULL,
    changed_at    timestamptz NOT NULL
);
CREATE INDEX ON incr.model (model_id);
CREATE INDEX ON incr.model (relation oid_ops);

-- pg_write_all_data may set a sequence back, and a new model must not get the id of another.
CREATE UNIQUE INDEX model_live_index ON incr.model (model_id) WHERE version_state = 'live';

-- The definition that a version's rows were computed from.  Only a run writes it.
CREATE TABLE incr.built_definition (
    version_id  integer PRIMARY KEY,
    checked_at  timestamptz NOT NULL,       -- when a run last read the definition
    strategy    text NOT NULL,              -- this and the next four as in incr.model
    query       text NOT NULL,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    config      jsonb NOT NULL,
    hashes      jsonb NOT NULL,             -- of the query's parts, to tell what has changed
    server      integer NOT NULL,           -- the release of PostgreSQL that made the hashes
    wall_clock  boolean NOT NULL,           -- the bounds of batches are local times, written as UTC
    untracked   text[] NOT NULL,            -- "source: reason" for each source not tracked
    outdated_at timestamptz,                -- rows written before this are of an older definition
    tested      text[] NOT NULL DEFAULT '{}' -- the data tests that the rows have been through
);

-- The indexes, grants and so on that runs have put on a relation, as opposed to the user's own.
CREATE TABLE incr.managed_object (
    version_id  integer NOT NULL,
    kind        text NOT NULL,
    item        text NOT NULL,              -- which index, constraint, parameter, grant or comment
    value       text NOT NULL,              -- of an index or constraint: as the server prints it
    name        text NOT NULL,              -- of an index or constraint; otherwise empty
    object      oid NOT NULL,               -- the OID of that; otherwise 0
    relation    oid NOT NULL                -- the model's at that time; a restore gives it another
);
CREATE INDEX ON incr.managed_object (version_id);
ALTER TABLE incr.managed_object REPLICA IDENTITY FULL;

-- The versions that a rollback left.  They may hold rows that the live one has yet to read.
CREATE TABLE incr.rolled_back (version_id integer PRIMARY KEY);

-- What is built, and what is stale

-- One row for each batch that holds rows or failed, and one for each stretch of empty batches.
-- The rows of a version never overlap.  A model without batches has one row, over all time.
CREATE TABLE incr.batch_state (
    version_id         integer NOT NULL,
    range_start        timestamptz NOT NULL,
    range_end          timestamptz NOT NULL, -- 'infinity' for the rows that fit no batch
    status             text NOT NULL CHECK (status IN ('built', 'failed', 'changed', 'invalidated')),
    batches            bigint NOT NULL,
    row_count          bigint NOT NULL,
    run_id             bigint NOT NULL,
    as_of              timestamptz NOT NULL, -- on the same scale as the bounds
    finished_at        timestamptz NOT NULL,
    duration           interval NOT NULL,
    error              text,
    reason             text,                 -- why it was computed; the rest say what that cost
    rows_written       bigint,
    rows_read          bigint,
    min_event_time     timestamptz,          -- an instant, whatever the scale of the bounds
    max_event_time     timestamptz,
    buffers_hit        bigint,
    buffers_read       bigint,
    wal_bytes          bigint,
    partitions_scanned integer,
    partitions         integer,
    PRIMARY KEY (version_id, range_end)
);

-- Calls of invalidate() that no run has consumed.  Kept apart so that they never wait for a run.
-- A call names the model, since its versions may have changed by the time it commits.  The first
-- version to consume it leaves a copy for each of the others.
CREATE TABLE incr.invalidation (
    version_id  integer,
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL,
    model_id    integer
);
CREATE INDEX ON incr.invalidation (version_id);
CREATE INDEX ON incr.invalidation (model_id);
ALTER TABLE incr.invalidation REPLICA IDENTITY FULL;

-- Keys that a run has yet to recompute.  Not dumped: a restore makes all keys stale.
CREATE TABLE incr.stale_keys (
    version_id  integer NOT NULL,
    set_id      bigserial,
    key_count   integer NOT NULL,
    keys        bytea NOT NULL,
    error       text,                       -- set if computing them failed
    PRIMARY KEY (version_id, set_id)
);
ALTER TABLE incr.stale_keys ALTER keys SET STORAGE EXTERNAL;

-- How old a model's rows are.
CREATE TABLE incr.freshness (
    model_id     integer PRIMARY KEY,
    version      integer NOT NULL,          -- the version_id that refreshed_at speaks of
    refreshed_at timestamptz,               -- the rows hold all that had committed by then
    expired      boolean NOT NULL           -- they were dropped, and are not all back yet
);
CREATE INDEX freshness_expired ON incr.freshness (expired) WHERE expired;

-- Capture.  Both tables hold OIDs, so neither is dumped.  Neither has a replica identity: they are
-- written below the executor, in a way that logical replication does not carry.

-- The change log: what writers of a source recorded for a model, and no run has consumed.  Its name
-- and columns must be the same in every format, since writers go on during an update, some with the
-- older library and some with the newer.
CREATE TABLE incr.queue (
    version_id integer NOT NULL,
    source     oid NOT NULL,
    kind       "char" NOT NULL,
    since      timestamptz                  -- of an overflow record: any row from this time on
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
        vacuum_truncate = off);             -- truncating would make writers wait

-- Values of the captured columns, a reason, or a page.  Added in this way, it brings no TOAST table.
ALTER TABLE incr.queue ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN;

-- Records of values are found through markers, which name their pages.
CREATE INDEX queue_index ON incr.queue (version_id, kind) WHERE kind <> 'v';

-- What a model's sources and its own table looked like to the last run.
CREATE TABLE incr.source_state (
    version_id  integer NOT NULL,
    kind        "char" NOT NULL,            -- src/catalog/state/source_state.h explains the rest
    object      oid NOT NULL,
    source      oid NOT NULL,
    digest      bigint NOT NULL,
    link        bigint NOT NULL,
    claimed     boolean NOT NULL,
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL
);
CREATE INDEX source_state_index ON incr.source_state (version_id, kind, object);

-- Histories

-- How far each history has read.  A row is written with the data, and says that it has been built.
CREATE TABLE incr.watermark_state (
    version_id  integer PRIMARY KEY,
    adopted     boolean NOT NULL,           -- the table was adopted, and no run has read rows since
    has_rows    boolean NOT NULL,           -- if so, an empty table was emptied by hand
    column_name text,                       -- these three are NULL if there is no high-water mark
    column_type regtype,
    high_mark   text
);

-- What a history knows of rows that it lacks.  The values are those of the watermark, as text.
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

-- Cold storage

-- The times of a model that are in cold storage, on the scale of its batches.  Ranges of one kind
-- never touch, and their bounds are bounds in incr.batch_state too.
CREATE TABLE incr.cold (
    version_id  integer NOT NULL,
    kind        "char" NOT NULL,            -- c: cold; r: reopened by a backfill; m: missed a change
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL,
    PRIMARY KEY (version_id, kind, range_end)
);

-- How many source rows a cold batch had, by which a backfill tells a purge from a correction.
CREATE TABLE incr.source_count (
    model_id    integer NOT NULL,
    range_start timestamptz NOT NULL,
    run_id      bigint NOT NULL,            -- it holds while the batch is as this run built it
    sources     text NOT NULL,              -- and while the query reads these tables
    source_rows bigint NOT NULL,            -- -1 if they were purged before they could be counted
    PRIMARY KEY (model_id, range_start)
);

-- The partitions that cold storage has detached, which still follow their model's rights.
CREATE TABLE incr.detached_partition (
    model_id    integer NOT NULL,
    relation    incr.relation_ref NOT NULL
);
CREATE INDEX ON incr.detached_partition (model_id);
ALTER TABLE incr.detached_partition REPLICA IDENTITY FULL;

-- Runs

-- One row for each run of a model.
CREATE TABLE incr.run_log (
    run_id             bigserial PRIMARY KEY,
    model_id           integer NOT NULL,
    command            text NOT NULL,
    called_by          name NOT NULL,
    as_of              timestamptz NOT NULL,
    vars               jsonb,               -- as given to the call, for a retry
    started_at         timestamptz NOT NULL,
    finished_at        timestamptz,
    status             text NOT NULL,
    complete           boolean NOT NULL DEFAULT false, -- it tried every unit that it planned
    planned            bigint NOT NULL DEFAULT 0,
    batches            bigint NOT NULL DEFAULT 0,
    failed             bigint NOT NULL DEFAULT 0,
    inserted           bigint NOT NULL DEFAULT 0,
    updated            bigint NOT NULL DEFAULT 0,
    deleted            bigint NOT NULL DEFAULT 0,
    message            text,
    reason             text,                -- why the work was done; the rest say what it cost
    rows_read          bigint,
    min_event_time     timestamptz,
    max_event_time     timestamptz,
    buffers_hit        bigint,
    buffers_read       bigint,
    wal_bytes          bigint,
    partitions_scanned integer,
    partitions         integer,
    late_batch         timestamptz,         -- the end of the earliest batch that a change reached
    late_by            double precision     -- how far below the high-water mark; for times, seconds
);
CREATE INDEX ON incr.run_log (model_id, run_id);
CREATE INDEX ON incr.run_log (model_id) WHERE status = 'running';

-- One row for each time that a data test looked at some rows.
CREATE TABLE incr.test_result (
    result_id   bigserial PRIMARY KEY,
    model_id    integer NOT NULL,
    run_id      bigint,                     -- NULL for a call of test()
    tested_at   timestamptz NOT NULL,
    test        text NOT NULL,
    severity    text NOT NULL,
    status      text NOT NULL CHECK (status IN ('pass', 'warn', 'fail')),
    slice       text NOT NULL,
    row_count   bigint,
    failures    bigint NOT NULL,
    sample      jsonb
);
CREATE INDEX ON incr.test_result (model_id, tested_at);

-- The models that have been worked on since their post_hook last ran.
CREATE TABLE incr.owed_hook (
    model_id    integer PRIMARY KEY,
    since_run   bigint NOT NULL
);

-- Projects

-- Schedules.  Each has a pg_cron job, which only names it, so no user's text becomes SQL there.
CREATE TABLE incr.schedule (
    role        regrole NOT NULL,           -- the job logs in as this role
    name        text COLLATE "C" NOT NULL,
    selector    text NOT NULL,
    model_id    integer,                    -- if the selector is one model's name
    search_path text NOT NULL,              -- on which the selector's names are found
    cron        text NOT NULL,
    options     jsonb NOT NULL,
    changed_at  timestamptz NOT NULL,
    by_owner    boolean NOT NULL DEFAULT false, -- if so, it follows the model to its next owner
    PRIMARY KEY (role, name)
);
CREATE INDEX ON incr.schedule (model_id);

-- Saved selectors.
CREATE TABLE incr.selector (
    role        regrole NOT NULL,
    name        text COLLATE "C" NOT NULL,
    sandbox     text COLLATE "C" NOT NULL,  -- empty for production
    selector    text NOT NULL,
    exclude     text,
    search_path text NOT NULL,              -- on which its names are found
    PRIMARY KEY (role, name, sandbox)
);

-- The models that a deploy began with, and has not defined since.
CREATE TABLE incr.awaited (model_id integer PRIMARY KEY);

-- The models of sandboxes, with their queries as they were given.
CREATE TABLE incr.sandbox_model (
    model_id          integer PRIMARY KEY,
    production_schema text NOT NULL,        -- where production has, or would have, the model
    query             text NOT NULL,
    incremental_query text
);

