
CREATE OR REPLACE FUNCTION incr.timeline(
    name text, event_time_start "any" DEFAULT NULL::text, event_time_end "any" DEFAULT NULL::text)
RETURNS TABLE (period text, batches text, row_count bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_timeline';
COMMENT ON FUNCTION incr.timeline IS 'a calendar of a model''s batches';

-- A mirror's change came after the last complete run began, so that is the least it was late by.
CREATE OR REPLACE VIEW incr.lateness WITH (security_barrier) AS
SELECT m.model, m.config ->> 'grace' AS grace, s.runs, s.late_runs,
       t.amounts[1] AS median, t.amounts[2] AS p95, t.amounts[3] AS worst, s.worst_run_id
FROM incr.visible_model m LEFT JOIN incr.watermark_state k USING (version_id),
LATERAL (
    SELECT count(*) AS runs, count(*) FILTER (WHERE late_by > 0) AS late_runs,
           percentile_disc('{0.5, 0.95, 1}'::float8[]) WITHIN GROUP (ORDER BY late_by) AS amounts,
           (array_agg(run_id ORDER BY late_by DESC, run_id DESC)
            FILTER (WHERE late_by > 0))[1] AS worst_run_id
    FROM (SELECT run_id,
                 CASE WHEN m.strategy <> 'microbatch' THEN late_by
                      WHEN late_batch IS NOT NULL
                      THEN extract(epoch FROM max(least(as_of, started_at))
                               FILTER (WHERE command = 'run' AND complete AND status <> 'skipped')
                               OVER earlier)
                           - extract(epoch FROM late_batch) END AS late_by
          FROM incr.run_log WHERE model_id = m.model_id
          WINDOW earlier AS (ORDER BY run_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) r
    WHERE late_by IS NOT NULL) s,
LATERAL (
    SELECT array_agg(CASE WHEN k.column_type NOT IN ('date'::regtype, 'timestamp', 'timestamptz')
                          THEN amount::numeric::text
                          ELSE justify_hours(make_interval(secs => ceil(least(greatest(amount, 0), 1e12))))::text
                     END ORDER BY place) AS amounts
    FROM unnest(s.amounts) WITH ORDINALITY a (amount, place)) t
WHERE s.runs > 0;
COMMENT ON VIEW incr.lateness IS 'the grace that each model''s late rows would have needed';

GRANT SELECT ON incr.lateness TO PUBLIC;
