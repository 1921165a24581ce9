-- The arguments of run, plan, backfill and the functions around them.
\set schema run_arguments
\i sql/include/begin.sql

-- No function gives an internal error when all its arguments are NULL.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN CASE WHEN SQLSTATE LIKE 'XX%' THEN statement || ': ' || SQLERRM ELSE 'refused' END;
END $$;
SELECT DISTINCT outcome(format('SELECT incr.%I(%s)', proname, (
           SELECT string_agg('NULL::' || regexp_replace(t::regtype::text, '.*any.*', 'text'), ', ')
           FROM unnest(proargtypes) t)))
FROM pg_proc WHERE pronamespace = 'incr'::regnamespace ORDER BY 1;

\pset format unaligned
\pset tuples_only on
CREATE TABLE ev (id integer, ts timestamptz, k integer, v integer);
INSERT INTO ev
SELECT i, timestamptz '2025-01-01' + i * interval '12 hours', i % 3, i FROM generate_series(0, 8) i;
UPDATE ev SET v = 100 WHERE id = 0;

-- A notice if the client's zone is not the model's, and the query depends on it.
SET client_min_messages = notice;
SET timezone = 'Asia/Tokyo';
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v) * incr.var('f', 1) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', config => '{"timezone": "UTC"}');
SELECT incr.create_model('total', 'SELECT sum(v) AS v FROM daily');
SELECT incr.create_model('local', 'SELECT ts::date AS day FROM ev', config => '{"timezone": "Asia/Tokyo"}');
SET timezone = 'UTC';
SET client_min_messages = warning;

-- The vars of run reach each model, and plan takes them too.
SELECT model, status FROM incr.run('+total', vars => '{"f": 2}', as_of => date '2025-01-06', on_error => 'Return');
SELECT v = (SELECT 2 * sum(v) FROM ev) FROM total;
SELECT count(*) FROM incr.plan('daily', vars => '{"f": 2}', as_of => '2025-01-06');
SELECT sum(batches) FROM incr.plan('daily', vars => '{"f": 3}', as_of => '2025-01-06');
SELECT DISTINCT status FROM incr.run('+total', as_of => '2025-01-06');

-- A bound may be a number, or have any type of text; either may be left out.
SELECT batches FROM incr.backfill('daily', 20250102, 20250104, threads => 2);
SELECT batches FROM incr.backfill('daily', '2025-01-02T00:00:00Z'::varchar, timestamp '2025-01-02 00:00:01');
SELECT batches FROM incr.run_model('daily', event_time_end => '2025-01-03');
SELECT batches, row_count FROM incr.timeline('daily', '2025-01-01', '2025-01-02') WHERE period <> '';
SELECT incr.graph('+total', exclude => 'total') ~ 'total', incr.graph('+total') ~ 'total';

-- A table that is kept goes on serving the models below it, so cascade has none to drop.
SELECT incr.drop_model('daily', keep_table => true, cascade => true);
DELETE FROM daily WHERE day > '2025-01-01';
SELECT status FROM incr.run_model('total');
TABLE total;

DROP SCHEMA run_arguments CASCADE;
