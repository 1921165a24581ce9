\set ECHO none
-- What the tests of a model's latest run found wrong.
CREATE FUNCTION findings(name text)
RETURNS TABLE (test text, slice text, status text, row_count bigint, failures bigint, sample jsonb)
LANGUAGE sql AS $$
    SELECT test, slice, status, row_count, failures, sample FROM incr.test_results
    WHERE model = $1 AND failures > 0
      AND run_id = (SELECT max(run_id) FROM incr.runs WHERE model = $1)
    ORDER BY result_id
$$;
\set ECHO all
