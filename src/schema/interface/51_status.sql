
CREATE OR REPLACE FUNCTION incr.why_stale(version_id integer) RETURNS text
LANGUAGE c STRICT COST 1 AS 'MODULE_PATHNAME', 'incr_why_stale';
COMMENT ON FUNCTION incr.why_stale IS 'internal: why a model is stale, if it is';

CREATE OR REPLACE FUNCTION incr.models_below(model_ids integer[])
RETURNS TABLE (model_id integer, above integer)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'incr_models_below';
COMMENT ON FUNCTION incr.models_below IS 'internal: each model below one of these, and below which';

GRANT EXECUTE ON FUNCTION incr.why_stale, incr.models_below TO PUBLIC;

-- Each model by itself, whatever those above it are.  "waiting" says why a run has work, if it has.
CREATE OR REPLACE VIEW incr.own_status AS
SELECT m.model_id,
       CASE WHEN r.status = 'running' AND r.live THEN 'running'
            WHEN l.failed + k.failed > 0
                 OR r.status IN ('running', 'error', 'partial') AND NOT r.complete THEN 'failed'
            WHEN f.expired THEN 'expired'
            WHEN s.as_of IS NULL
                 AND NOT EXISTS (SELECT FROM incr.batch_state WHERE version_id = m.version_id) THEN 'new'
            WHEN w.waiting IS NOT NULL THEN 'stale'
            ELSE 'ok' END AS state,
       s.finished_at AS last_success, now() - s.as_of AS lag,
       l.pending AS pending_batches, k.pending AS pending_keys, w.noted AS pending_changes,
       l.failed + k.failed AS failed, coalesce(b.untracked, '{}') AS untracked,
       CASE WHEN r.status = 'running' AND NOT r.live THEN 'the run was interrupted'
            WHEN r.status = 'skipped' THEN r.message
            WHEN NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = m.relation), 'USAGE')
            THEN NULL
            WHEN r.status IN ('error', 'partial') THEN r.message
            ELSE coalesce(l.error, k.error) END AS last_error,
       CASE WHEN b.outdated_at IS NULL THEN NULL
            WHEN b.strategy = 'microbatch' THEN nullif(o.batches, 0) || ' batches'
            WHEN b.strategy NOT IN ('table', 'keyed') OR o.batches > 0
            THEN 'rows written before ' || b.outdated_at END AS old_definition,
       n.version_id IS NOT NULL AS rebuilding,
       (SELECT p.relation::oid::regclass::text FROM incr.model p
        WHERE p.model_id = m.model_id AND p.version_state = 'previous') AS previous,
       CASE WHEN m.config ? 'max_staleness' THEN
            (f.version = m.version_id
             AND f.refreshed_at >= clock_timestamp() - (m.config ->> 'max_staleness')::interval)
            IS NOT TRUE END AS too_stale,
       w.waiting, m.strategy NOT IN ('view', 'ephemeral') AS is_stored,
       CASE WHEN k.failed > 0 THEN k.failed || CASE k.failed WHEN 1 THEN ' key' ELSE ' keys' END
            WHEN l.failed > 0 AND m.strategy = 'microbatch'
            THEN l.failed || CASE l.failed WHEN 1 THEN ' batch' ELSE ' batches' END
            ELSE 'the last run' END AS what_failed,
       c.batches AS cold_batches, c.changes AS cold_changes
FROM incr.model m
LEFT JOIN incr.built_definition b USING (version_id)
LEFT JOIN incr.freshness f ON f.model_id = m.model_id
LEFT JOIN incr.model n ON n.model_id = m.model_id AND n.version_state = 'next'
LEFT JOIN LATERAL (
    SELECT status, complete, message,
           status = 'running' AND NOT incr.was_interrupted(run_id) AS live
    FROM incr.run_log WHERE model_id = m.model_id ORDER BY run_id DESC LIMIT 1) r ON true
LEFT JOIN LATERAL (
    SELECT finished_at, as_of FROM incr.run_log
    WHERE model_id = m.model_id AND status IN ('success', 'noop') AND command <> 'backfill'
    ORDER BY run_id DESC LIMIT 1) s ON true,
LATERAL (
    SELECT coalesce(sum(greatest(batches, 1)), 0)::bigint AS pending,
           count(*) FILTER (WHERE status = 'failed') AS failed, min(error) AS error
    FROM incr.batch_state WHERE version_id IN (m.version_id, n.version_id) AND status <> 'built') l,
LATERAL (
    SELECT count(*) AS batches FROM incr.batch_state
    WHERE version_id = m.version_id AND finished_at < b.outdated_at AND row_count > 0
      AND b.outdated_at IS NOT NULL) o,
LATERAL (
    SELECT coalesce(sum(e.batches) FILTER (WHERE c.kind = 'c'), 0)::bigint AS batches,
           coalesce(sum(greatest(e.batches, 1)) FILTER (WHERE c.kind = 'm'), 0)::bigint AS changes
    FROM incr.cold c JOIN incr.batch_state e
         ON e.version_id = c.version_id AND e.range_end > c.range_start AND e.range_start < c.range_end
    WHERE c.version_id = m.version_id) c,
LATERAL (
    SELECT coalesce(sum(key_count), 0) AS pending,
           coalesce(sum(key_count) FILTER (WHERE error IS NOT NULL), 0) AS failed,
           min(error) AS error
    FROM incr.stale_keys WHERE version_id = m.version_id) k,
LATERAL (
    SELECT incr.has_notes(m.version_id) AS noted, incr.why_stale(m.version_id) AS waiting
    OFFSET 0) w
WHERE m.version_state = 'live';
COMMENT ON VIEW incr.own_status IS 'internal: the status of each model, those above it aside';

-- The state says whether running the model does something, so a stale model above leaves it alone.
-- One whose failed slices are shown as gaps does not also count as stale.
CREATE OR REPLACE VIEW incr.status_rows WITH (security_barrier) AS
WITH own AS MATERIALIZED (TABLE incr.own_status),
     shown AS MATERIALIZED (SELECT model_id, model, strategy FROM incr.visible_model),
     below AS MATERIALIZED (
    SELECT d.model_id,
           'it depends on ' || coalesce(
               'model ' || v.model || ', which ' ||
               CASE a.state WHEN 'new' THEN 'has never been run' WHEN 'failed' THEN 'failed'
                            ELSE 'is ' || a.state END,
               'a model that you may not read, which is not up to date') AS reason
    FROM incr.models_below((
             SELECT array_agg(model_id) FROM own
             WHERE CASE state WHEN 'ok' THEN false WHEN 'new' THEN is_stored
                              WHEN 'failed' THEN failed = 0
                              WHEN 'running' THEN pending_changes OR pending_batches + pending_keys > 0
                              ELSE true END)) d
    JOIN own a ON a.model_id = d.above LEFT JOIN shown v ON v.model_id = d.above),
     gaps AS MATERIALIZED (
    SELECT model_id, array_agg(DISTINCT gap) AS gaps FROM incr.inherited_gaps() GROUP BY 1)
SELECT m.model, m.strategy, s.state,
       s.last_success, s.lag, s.pending_batches, s.pending_keys, s.pending_changes, s.failed,
       s.untracked, s.last_error, s.old_definition, s.rebuilding, s.previous, s.too_stale,
       coalesce(g.gaps, '{}') AS inherited_gaps,
       CASE s.state
            WHEN 'running' THEN 'a run is under way'
            WHEN 'failed' THEN concat_ws(': ', s.what_failed || ' failed',
                                         split_part(s.last_error, E'\n', 1))
            WHEN 'expired' THEN 'its rows were dropped, by its option expires_after'
            WHEN 'new' THEN CASE WHEN s.last_error IS NULL THEN 'it has never been run'
                                 ELSE 'it has never been built: ' || s.last_error END
            ELSE coalesce(
                s.waiting, d.reason,
                'it lacks what failed above it: ' || array_to_string(g.gaps, '; '),
                CASE WHEN s.too_stale THEN 'its last run is older than its max_staleness' END,
                'it may be stale, as not all is tracked: ' || s.untracked[1]) END AS reason,
       s.cold_batches, s.cold_changes, d.reason IS NOT NULL AS stale_upstream
FROM shown m JOIN own s USING (model_id) LEFT JOIN below d USING (model_id)
LEFT JOIN gaps g USING (model_id);
COMMENT ON VIEW incr.status_rows IS 'internal: the rows of incr.status';

-- With many models the server would compile that query, which takes longer than running it.
CREATE OR REPLACE FUNCTION incr.list_status() RETURNS SETOF incr.status_rows
LANGUAGE sql STABLE SET jit = off AS 'TABLE incr.status_rows';
COMMENT ON FUNCTION incr.list_status IS 'internal: the rows of incr.status';

CREATE OR REPLACE VIEW incr.status AS SELECT * FROM incr.list_status();
COMMENT ON VIEW incr.status IS 'one row a model: is it stale or broken, and why';

GRANT EXECUTE ON FUNCTION incr.list_status TO PUBLIC;
GRANT SELECT ON incr.status_rows, incr.status TO PUBLIC;
