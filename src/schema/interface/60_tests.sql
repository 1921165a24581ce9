-- Data tests.

CREATE OR REPLACE FUNCTION incr.test(
    selector text DEFAULT '*', event_time_start "any" DEFAULT NULL::text,
    event_time_end "any" DEFAULT NULL::text)
RETURNS TABLE (model text, test text, severity text, status text, row_count bigint,
               failures bigint, sample jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_test';
COMMENT ON FUNCTION incr.test IS 'run the data tests of a selection of models on their stored rows';

-- A sample has rows that a test kept out of the model, or that come from other tables.
CREATE OR REPLACE VIEW incr.test_results WITH (security_barrier) AS
SELECT t.result_id, m.model, t.test, t.run_id, t.tested_at, t.slice, t.severity, t.status,
       t.row_count, t.failures,
       CASE WHEN pg_has_role(m.owner, 'USAGE') THEN t.sample END AS sample
FROM incr.test_result t JOIN incr.visible_model m USING (model_id);
COMMENT ON VIEW incr.test_results IS 'one row for each time that a data test looked at a slice';
GRANT SELECT ON incr.test_results TO PUBLIC;
