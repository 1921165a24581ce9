-- The views show the models that the user may read, and all of them to pg_monitor.

CREATE OR REPLACE VIEW incr.visible_model WITH (security_barrier) AS
SELECT m.*, m.relation::oid::regclass::text AS model, c.relowner::regrole AS owner
FROM incr.model m JOIN pg_class c ON c.oid = m.relation
WHERE m.standing = 'live'
  AND (has_table_privilege(c.oid, 'SELECT') OR pg_has_role(c.relowner, 'USAGE')
       OR pg_has_role('pg_monitor', 'USAGE'));
COMMENT ON VIEW incr.visible_model IS 'internal: the models that the user may see';

-- A run holds an advisory lock on its id, so one that was killed never shows as running.
CREATE OR REPLACE VIEW incr.live_run AS
SELECT (classid::bigint << 32) | objid::bigint AS run_id, pid
FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 26990 AND granted
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
COMMENT ON VIEW incr.live_run IS 'internal: the runs whose process is alive';

CREATE OR REPLACE VIEW incr.models AS
SELECT model, strategy, owner, query, config, search_path,
       config ->> 'timezone' AS timezone, created_at, changed_at
FROM incr.visible_model;
COMMENT ON VIEW incr.models IS 'the definition of each model';

CREATE OR REPLACE VIEW incr.runs AS
SELECT r.run_id, m.model, r.command,
       CASE WHEN k.killed THEN 'error' ELSE r.status END AS status,
       r.called_by, r.as_of, r.started_at, r.finished_at, r.finished_at - r.started_at AS duration,
       r.batches, r.failed, r.inserted, r.updated, r.deleted,
       CASE WHEN k.killed THEN 'the run was interrupted' ELSE r.message END AS message,
       r.reason, r.rows_read, r.inserted + r.updated + r.deleted AS rows_written,
       r.min_event_time, r.max_event_time, r.buffers_hit, r.buffers_read, r.wal_bytes,
       r.partitions_scanned, r.partitions
FROM incr.run_log r JOIN incr.visible_model m USING (identity),
     LATERAL (SELECT r.status = 'running'
                     AND r.run_id NOT IN (SELECT run_id FROM incr.live_run) AS killed) k;
COMMENT ON VIEW incr.runs IS 'one row for each run of a model';

-- Of a wall-clock time that is repeated, a bound is the earlier.
CREATE OR REPLACE VIEW incr.batches AS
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
                 WHERE (i.model_id = l.model_id OR i.identity = m.identity)
                   AND i.range_start < l.range_end AND i.range_end > l.range_start)
            THEN 'invalidated' ELSE l.status END AS status,
       l.row_count, l.run_id, l.finished_at, l.duration, l.error,
       l.reason, l.rows_read, l.rows_written, l.min_event_time, l.max_event_time,
       l.buffers_hit, l.buffers_read, l.wal_bytes, l.partitions_scanned, l.partitions
FROM incr.ledger l JOIN incr.visible_model m USING (model_id) JOIN incr.build b USING (model_id),
     LATERAL (SELECT b.config ->> 'timezone' AS name, interval '1 microsecond' AS tick) z
WHERE b.strategy = 'microbatch'
  AND (l.batches > 0 OR l.row_count > 0 OR l.status = 'failed');
COMMENT ON VIEW incr.batches IS 'one row for each batch, or stretch of empty batches, last built';

CREATE OR REPLACE VIEW incr.progress AS
SELECT r.run_id, m.model, r.command, p.pid, r.started_at,
       clock_timestamp() - r.started_at AS elapsed,
       r.batches AS batches_done, r.planned AS batches_total, r.failed
FROM incr.run_log r JOIN incr.live_run p USING (run_id) JOIN incr.visible_model m USING (identity)
WHERE r.status = 'running';
COMMENT ON VIEW incr.progress IS 'one row for each run under way';

CREATE OR REPLACE VIEW incr.status AS
SELECT m.model, m.strategy,
       CASE WHEN r.status = 'running' AND r.live THEN 'running'
            WHEN l.failed + k.failed > 0
                 OR r.status IN ('running', 'error', 'partial') AND NOT r.complete THEN 'failed'
            WHEN f.expired THEN 'expired'
            WHEN s.as_of IS NULL
                 AND NOT EXISTS (SELECT FROM incr.ledger WHERE model_id = m.model_id) THEN 'new'
            WHEN w.pending OR r.status = 'skipped' OR m.changed_at > b.checked_at THEN 'stale'
            ELSE 'ok' END AS state,
       s.finished_at AS last_success, now() - s.as_of AS lag,
       l.pending AS pending_batches, k.pending AS pending_keys, w.noted AS pending_changes,
       l.failed + k.failed AS failed, coalesce(b.untracked, '{}') AS untracked,
       CASE WHEN r.status = 'running' AND NOT r.live THEN 'the run was interrupted'
            WHEN r.status IN ('error', 'partial', 'skipped') THEN r.message
            ELSE coalesce(l.error, k.error) END AS last_error,
       CASE WHEN b.outdated_at IS NULL THEN NULL
            WHEN b.strategy = 'microbatch' THEN nullif(o.batches, 0) || ' batches'
            WHEN b.strategy NOT IN ('table', 'keyed') OR o.batches > 0
            THEN 'rows written before ' || b.outdated_at END AS old_definition,
       n.model_id IS NOT NULL AS rebuilding,
       (SELECT p.relation::oid::regclass::text FROM incr.model p
        WHERE p.identity = m.identity AND p.standing = 'previous') AS previous,
       CASE WHEN m.config ? 'max_staleness' THEN
            (f.version = m.model_id
             AND f.refreshed_at >= clock_timestamp() - (m.config ->> 'max_staleness')::interval)
            IS NOT TRUE END AS too_stale,
       coalesce(g.gaps, '{}') AS inherited_gaps
FROM incr.visible_model m
LEFT JOIN incr.build b USING (model_id)
LEFT JOIN incr.freshness f ON f.identity = m.identity
LEFT JOIN incr.model n ON n.identity = m.identity AND n.standing = 'next'
LEFT JOIN (SELECT identity, array_agg(DISTINCT gap) AS gaps FROM incr.inherited_gaps() GROUP BY 1) g
    ON g.identity = m.identity
LEFT JOIN LATERAL (
    SELECT status, complete, message, run_id IN (SELECT run_id FROM incr.live_run) AS live
    FROM incr.run_log WHERE identity = m.identity ORDER BY run_id DESC LIMIT 1) r ON true
LEFT JOIN LATERAL (
    SELECT finished_at, as_of FROM incr.run_log
    WHERE identity = m.identity AND status IN ('success', 'noop') AND command <> 'backfill'
    ORDER BY run_id DESC LIMIT 1) s ON true,
LATERAL (
    SELECT coalesce(sum(greatest(batches, 1)), 0)::bigint AS pending,
           count(*) FILTER (WHERE status = 'failed') AS failed, min(error) AS error
    FROM incr.ledger WHERE model_id IN (m.model_id, n.model_id) AND status <> 'built') l,
LATERAL (
    SELECT count(*) AS batches FROM incr.ledger
    WHERE model_id = m.model_id AND finished_at < b.outdated_at AND row_count > 0) o,
LATERAL (
    SELECT coalesce(sum(key_count), 0) AS pending,
           coalesce(sum(key_count) FILTER (WHERE error IS NOT NULL), 0) AS failed,
           min(error) AS error
    FROM incr.stale_keys WHERE model_id = m.model_id) k,
LATERAL (
    SELECT noted, noted OR l.pending + k.pending > 0 OR n.model_id IS NOT NULL
           OR (SELECT complete FROM incr.run_log WHERE identity = m.identity AND command = 'run'
               AND status <> 'skipped' ORDER BY run_id DESC LIMIT 1) IS NOT TRUE
           OR EXISTS (SELECT FROM incr.invalidation WHERE model_id = m.model_id OR identity = m.identity) AS pending
    FROM (SELECT incr.has_notes(m.model_id) AS noted) q) w;
COMMENT ON VIEW incr.status IS 'one row a model: is it stale or broken, and why';

GRANT SELECT ON incr.models, incr.runs, incr.batches, incr.progress, incr.status TO PUBLIC;
