-- The views show the models that the user may read, and all of them to pg_monitor.  From a user
-- whom a row policy confines, they screen what may quote a stored value: messages and event times.
-- What may quote a source is for the owner alone: errors, and the remarks of a history's run.

CREATE OR REPLACE VIEW incr.visible_model WITH (security_barrier) AS
SELECT m.*, m.relation::oid::regclass::text AS model, c.relowner::regrole AS owner,
       row_security_active(c.oid) AND NOT pg_has_role(c.relowner, 'USAGE')
       AND NOT pg_has_role('pg_monitor', 'USAGE') AS screened
FROM incr.model m JOIN pg_class c ON c.oid = m.relation
WHERE m.version_state = 'live'
  AND (has_table_privilege(c.oid, 'SELECT') OR pg_has_role(c.relowner, 'USAGE')
       OR pg_has_role('pg_monitor', 'USAGE'));
COMMENT ON VIEW incr.visible_model IS 'internal: the models that the user may see';

CREATE OR REPLACE FUNCTION incr.was_interrupted(run_id bigint) RETURNS boolean
STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_was_interrupted';
COMMENT ON FUNCTION incr.was_interrupted IS 'internal: whether a run died before it logged its end';
GRANT EXECUTE ON FUNCTION incr.was_interrupted TO PUBLIC;

-- A run in a worker holds an advisory lock on its id.  A standby does not have those locks, and
-- takes the log's word.
CREATE OR REPLACE VIEW incr.live_run AS
SELECT (classid::bigint << 32) | objid::bigint AS run_id, pid
FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 26990 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
UNION ALL
SELECT run_id, NULL FROM incr.run_log WHERE status = 'running' AND pg_is_in_recovery();
COMMENT ON VIEW incr.live_run IS 'internal: the runs whose process is alive';

CREATE OR REPLACE VIEW incr.models AS
SELECT model, strategy, owner, query, config, search_path,
       config ->> 'timezone' AS timezone, created_at, changed_at
FROM incr.visible_model;
COMMENT ON VIEW incr.models IS 'the definition of each model';

CREATE OR REPLACE VIEW incr.runs WITH (security_barrier) AS
SELECT r.run_id, m.model, r.command,
       CASE WHEN k.killed THEN 'error' ELSE r.status END AS status,
       r.called_by, r.as_of, r.started_at, r.finished_at, r.finished_at - r.started_at AS duration,
       r.batches, r.failed, r.inserted, r.updated, r.deleted,
       CASE WHEN k.killed OR r.status = 'error' AND r.finished_at IS NULL
            THEN 'the run was interrupted'
            WHEN pg_has_role(m.owner, 'USAGE') OR r.status = 'skipped' THEN r.message
            WHEN r.status IN ('success', 'noop') AND NOT m.screened
                 AND m.strategy IN ('microbatch', 'keyed', 'table', 'materialized_view', 'view')
            THEN r.message END AS message,
       CASE WHEN NOT m.screened THEN r.reason END AS reason,
       r.rows_read, r.inserted + r.updated + r.deleted AS rows_written,
       CASE WHEN NOT m.screened THEN r.min_event_time END AS min_event_time,
       CASE WHEN NOT m.screened THEN r.max_event_time END AS max_event_time,
       r.buffers_hit, r.buffers_read, r.wal_bytes, r.partitions_scanned, r.partitions
FROM incr.run_log r JOIN incr.visible_model m USING (model_id),
     LATERAL (SELECT r.status = 'running' AND incr.was_interrupted(r.run_id) AS killed) k;
COMMENT ON VIEW incr.runs IS 'one row for each run of a model';

CREATE OR REPLACE VIEW incr.batch_entry AS
SELECT EXISTS (SELECT FROM incr.cold c WHERE c.version_id = l.version_id AND c.kind = 'c'
                  AND c.range_start < l.range_end AND c.range_end > l.range_start) AS cold,
       EXISTS (SELECT FROM incr.cold c WHERE c.version_id = l.version_id AND c.kind = 'm'
                  AND c.range_start < l.range_end AND c.range_end > l.range_start) AS cold_changed,
       l.*
FROM incr.batch_state l;
COMMENT ON VIEW incr.batch_entry IS 'internal: the ledger, with what is in cold storage';

-- Of a wall-clock time that is repeated, a bound is the earlier.
CREATE OR REPLACE VIEW incr.batches WITH (security_barrier) AS
SELECT m.model,
       CASE WHEN l.range_end = 'infinity' THEN NULL
            WHEN l.range_start = '0001-01-01 00:00+00' THEN '-infinity'
            WHEN b.wall_clock THEN least(
                l.range_start AT TIME ZONE 'UTC' AT TIME ZONE z.name,
                (l.range_start - z.tick) AT TIME ZONE 'UTC' AT TIME ZONE z.name + z.tick)
            ELSE l.range_start END AS batch_start,
       CASE WHEN l.range_end = 'infinity' THEN NULL
            WHEN l.range_end = '10000-01-01 00:00+00' THEN 'infinity'
            WHEN b.wall_clock THEN least(
                l.range_end AT TIME ZONE 'UTC' AT TIME ZONE z.name,
                (l.range_end - z.tick) AT TIME ZONE 'UTC' AT TIME ZONE z.name + z.tick)
            ELSE l.range_end END AS batch_end,
       l.batches,
       CASE WHEN l.status = 'built' AND EXISTS (
                 SELECT FROM incr.invalidation i
                 WHERE (i.version_id = l.version_id OR i.model_id = m.model_id)
                   AND i.range_start < l.range_end AND i.range_end > l.range_start)
            THEN 'invalidated' ELSE l.status END AS status,
       l.row_count, l.run_id, l.finished_at, l.duration,
       CASE WHEN pg_has_role(m.owner, 'USAGE') THEN l.error END AS error,
       l.reason, l.rows_read, l.rows_written,
       CASE WHEN NOT m.screened THEN l.min_event_time END AS min_event_time,
       CASE WHEN NOT m.screened THEN l.max_event_time END AS max_event_time,
       l.buffers_hit, l.buffers_read, l.wal_bytes, l.partitions_scanned, l.partitions,
       l.cold, l.cold_changed
FROM incr.batch_entry l JOIN incr.visible_model m USING (version_id) JOIN incr.built_definition b USING (version_id),
     LATERAL (SELECT b.config ->> 'timezone' AS name, interval '1 microsecond' AS tick) z
WHERE b.strategy = 'microbatch'
  AND (l.batches > 0 OR l.row_count > 0 OR l.status = 'failed' OR l.cold_changed);
COMMENT ON VIEW incr.batches IS 'one row for each batch, or stretch of empty batches, last built';

CREATE OR REPLACE VIEW incr.progress WITH (security_barrier) AS
SELECT r.run_id, m.model, r.command, p.pid, r.started_at,
       clock_timestamp() - r.started_at AS elapsed,
       r.batches AS batches_done, r.planned AS batches_total, r.failed
FROM incr.run_log r JOIN incr.live_run p USING (run_id) JOIN incr.visible_model m USING (model_id)
WHERE r.status = 'running';
COMMENT ON VIEW incr.progress IS 'one row for each run under way';

GRANT SELECT ON incr.models, incr.runs, incr.batches, incr.progress TO PUBLIC;
