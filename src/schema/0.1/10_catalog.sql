-- The catalog.  It is closed to users, who read it through the views.

-- A regclass that reads as 0 where the relation is missing, so that a dump which leaves out one
-- model's table does not lose the definitions of all.
CREATE TYPE incr.relation_ref;
CREATE FUNCTION incr.relation_ref_in(cstring) RETURNS incr.relation_ref
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'incr_relation_ref_in';
CREATE FUNCTION incr.relation_ref_out(incr.relation_ref) RETURNS cstring
STABLE STRICT LANGUAGE internal AS 'regclassout';
CREATE TYPE incr.relation_ref
    (INPUT = incr.relation_ref_in, OUTPUT = incr.relation_ref_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (incr.relation_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS incr.relation_ref) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION incr.relation_ref_in IS 'internal: reads the name of a model''s relation';
COMMENT ON FUNCTION incr.relation_ref_out IS 'internal: writes the name of a model''s relation';

-- One row for each version of a model: the live one, one being built, one kept for rollback, and
-- those that wait to be dropped.
CREATE TABLE incr.model (
    model_id    serial PRIMARY KEY,
    identity    integer NOT NULL,           -- the same in all its versions
    standing    text NOT NULL CHECK (standing IN ('live', 'next', 'previous', 'retired')),
    relation    incr.relation_ref NOT NULL, -- its owner is the model's owner
    last_owner  name NOT NULL,              -- for a view that a cascade drops
    strategy    text NOT NULL,              -- as given, or as the options imply
    query       text NOT NULL,
    search_path text NOT NULL,              -- resolved when the model was defined
    date_style  text NOT NULL,              -- how the query's literals are read
    config      jsonb NOT NULL,             -- canonical keys and values
    created_at  timestamptz NOT NULL,
    changed_at  timestamptz NOT NULL
);
CREATE INDEX ON incr.model (identity);
CREATE INDEX ON incr.model (relation oid_ops);

-- What the stored rows were computed from.  Only a run writes it.
CREATE TABLE incr.build (
    model_id    integer PRIMARY KEY,
    checked_at  timestamptz NOT NULL,       -- when a run last read the definition
    strategy    text NOT NULL,              -- this and the next four as in incr.model
    query       text NOT NULL,
    search_path text NOT NULL,
    date_style  text NOT NULL,
    config      jsonb NOT NULL,
    fingerprint text NOT NULL,              -- of the query and the options that shape its result
    digests     jsonb NOT NULL,             -- of the query's parts, to tell what has changed
    server      integer NOT NULL,           -- the major version that made those two
    wall_clock  boolean NOT NULL,           -- the ledger's bounds are local times, written as UTC
    untracked   text[] NOT NULL,            -- "source: reason" for each source not tracked
    outdated_at timestamptz                 -- rows written before this are of an older definition
);

-- One row for each batch that holds rows or failed, and one for each stretch of empty batches.
-- The rows of a model never overlap.  A model without batches has one row, over all time.
CREATE TABLE incr.ledger (
    model_id    integer NOT NULL,
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL,       -- 'infinity' for the rows that fit no batch
    status      text NOT NULL CHECK (status IN ('built', 'failed', 'changed', 'invalidated')),
    batches     bigint NOT NULL,
    row_count   bigint NOT NULL,
    run_id      bigint NOT NULL,
    as_of       timestamptz NOT NULL,       -- on the same scale as the bounds
    finished_at timestamptz NOT NULL,
    duration    interval NOT NULL,
    error       text,
    PRIMARY KEY (model_id, range_end)
);

-- Calls of invalidate() that no run has claimed.  Kept apart so that they never wait for a run.
CREATE TABLE incr.invalidation (
    model_id    integer NOT NULL,
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL
);
CREATE INDEX ON incr.invalidation (model_id);
ALTER TABLE incr.invalidation REPLICA IDENTITY FULL;

-- Keys that a run has claimed and not yet recomputed.  Not dumped: a restore makes all keys stale.
CREATE TABLE incr.stale_keys (
    model_id    integer NOT NULL,
    set_id      bigserial,
    key_count   integer NOT NULL,
    keys        bytea NOT NULL,
    error       text,                       -- set if computing them failed
    PRIMARY KEY (model_id, set_id)
);
ALTER TABLE incr.stale_keys ALTER keys SET STORAGE EXTERNAL;

CREATE TABLE incr.run_log (
    run_id      bigserial PRIMARY KEY,
    identity    integer NOT NULL,
    command     text NOT NULL,
    called_by   name NOT NULL,
    as_of       timestamptz NOT NULL,
    vars        jsonb,                      -- as given to the call, for a retry
    started_at  timestamptz NOT NULL,
    finished_at timestamptz,
    status      text NOT NULL,
    complete    boolean NOT NULL DEFAULT false, -- it tried every unit that it planned
    planned     bigint NOT NULL DEFAULT 0,
    batches     bigint NOT NULL DEFAULT 0,
    failed      bigint NOT NULL DEFAULT 0,
    inserted    bigint NOT NULL DEFAULT 0,
    updated     bigint NOT NULL DEFAULT 0,
    deleted     bigint NOT NULL DEFAULT 0,
    message     text
);
CREATE INDEX ON incr.run_log (identity, run_id);
CREATE INDEX ON incr.run_log (identity) WHERE status = 'running';

SELECT pg_extension_config_dump('incr.model',
    'WHERE relation::oid IN (SELECT oid FROM pg_catalog.pg_class)');
SELECT pg_extension_config_dump('incr.model_model_id_seq', '');
SELECT pg_extension_config_dump('incr.build', '');
SELECT pg_extension_config_dump('incr.ledger', '');
SELECT pg_extension_config_dump('incr.invalidation', '');
SELECT pg_extension_config_dump('incr.run_log', '');
SELECT pg_extension_config_dump('incr.run_log_run_id_seq', '');

CREATE FUNCTION incr.forget_dropped() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_forget_dropped';
COMMENT ON FUNCTION incr.forget_dropped() IS 'internal: forgets a model whose relation was dropped';

CREATE EVENT TRIGGER incrmodel_forget_dropped ON sql_drop EXECUTE FUNCTION incr.forget_dropped();
ALTER EVENT TRIGGER incrmodel_forget_dropped ENABLE ALWAYS;

CREATE FUNCTION incr.note_owners() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_owners';
COMMENT ON FUNCTION incr.note_owners() IS 'internal: remembers who owns the models that are views';

CREATE EVENT TRIGGER incrmodel_note_owners ON ddl_command_end
WHEN TAG IN ('ALTER VIEW', 'ALTER MATERIALIZED VIEW') EXECUTE FUNCTION incr.note_owners();

