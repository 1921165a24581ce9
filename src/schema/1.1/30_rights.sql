
-- Every sample is for the owner alone.  The view lets go of the column here, and interface/ gives
-- it its query, so that users' views on it can stay.
CREATE OR REPLACE VIEW incr.test_results WITH (security_barrier) AS
SELECT t.result_id, m.model, t.test, t.run_id, t.tested_at, t.slice, t.severity, t.status,
       t.row_count, t.failures, t.sample
FROM incr.test_result t, (SELECT NULL::text AS model) m;
ALTER TABLE incr.test_result DROP private;

-- pg_write_all_data may set a sequence back, and a new model must not get the identity of another.
CREATE UNIQUE INDEX model_live_identity ON incr.model (identity) WHERE standing = 'live';
