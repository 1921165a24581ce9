-- Tracking changes.  Both tables speak of OIDs, so neither is dumped, and neither has a replica
-- identity: they are written below the executor, in a way that logical replication does not carry.

-- Notes that writers of a source left for a model, and that no run has claimed.
CREATE TABLE incr.queue (
    model_id integer NOT NULL,
    source   oid NOT NULL,
    kind     "char" NOT NULL,
    since    timestamptz                    -- with a reason: any row from this time on
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
        vacuum_truncate = off);             -- truncating would make writers wait

-- Values of the noted columns, a reason, or a page.  Added in this way, it brings no TOAST table.
ALTER TABLE incr.queue ADD data bytea NOT NULL, ALTER data SET STORAGE PLAIN;

-- Notes of values are found through markers, which name their pages.
CREATE INDEX queue_index ON incr.queue (model_id, kind) WHERE kind <> 'v';

-- What a model's sources and its own table looked like to the last run.
CREATE TABLE incr.stamp (
    model_id    integer NOT NULL,
    kind        "char" NOT NULL,
    object      oid NOT NULL,
    source      oid NOT NULL,
    digest      bigint NOT NULL,
    link        bigint NOT NULL,
    claimed     boolean NOT NULL,
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL
);
CREATE INDEX stamp_index ON incr.stamp (model_id, kind, object);

CREATE FUNCTION incr.note_change() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_change';
COMMENT ON FUNCTION incr.note_change() IS 'internal: notes a changed row of a source';

CREATE FUNCTION incr.refuse_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_refuse_write';
COMMENT ON FUNCTION incr.refuse_write() IS 'internal: refuses a write by hand to a model';

CREATE FUNCTION incr.has_notes(model_id integer) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'incr_has_notes';
COMMENT ON FUNCTION incr.has_notes IS 'internal: whether changes wait for a run of a model';

-- Whoever adds a partition or reads the status needs these, whatever the default privileges are.
GRANT EXECUTE ON FUNCTION incr.note_change(), incr.refuse_write(), incr.has_notes TO PUBLIC;

CREATE FUNCTION incr.lock_sources() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_lock_sources';
COMMENT ON FUNCTION incr.lock_sources() IS 'internal: lets writers finish before DROP EXTENSION';

CREATE EVENT TRIGGER incrmodel_lock_sources ON ddl_command_start
WHEN TAG IN ('DROP EXTENSION') EXECUTE FUNCTION incr.lock_sources();

