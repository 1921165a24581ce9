-- A var that nothing reads, or whose value could mean two things, is refused.
\set schema define_vars
\i sql/include/begin.sql
\pset format unaligned

CREATE TABLE s (id int, day date);
INSERT INTO s VALUES (1, '2026-01-05'), (2, '2026-01-12');
\set query 'SELECT * FROM s WHERE day >= incr.var(''since'', date ''2000-01-01'')'

-- In a definition, in a change of it, and in a call.
SELECT incr.create_model('m', :'query', config => '{"vars": {"since": "11/01/2026"}}');
SELECT incr.create_model('m', :'query', config => '{"vars": {"sinec": "2026-01-11"}}');
SELECT incr.create_model('m', :'query', config => '{"vars": {"since": "2026-01-11"}}');
\set VERBOSITY terse
SELECT incr.alter_model('m', '{"vars": {"Since": "2026-01-11"}}');
SELECT incr.create_model('m', replace(:'query', 'since', 'from'), config => '{"vars": {"since": "2026-01-11"}}');
SELECT status FROM incr.run_model('m', vars => '{"since": "26-01-11"}');
SELECT status FROM incr.run_model('m', vars => '{"sinse": "2026-01-01"}');
SELECT reason FROM incr.plan('m', vars => '{"sinse": "2026-01-01"}');
SELECT status FROM incr.run_model('m');
SELECT id FROM m;

-- The type that it is read as decides.
CREATE DOMAIN day AS date;
CREATE FUNCTION try(expr text, value jsonb, OUT result text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('typed', format('SELECT %s AS x FROM s', expr),
                              config => jsonb_build_object('vars', jsonb_build_object('x', value)));
    PERFORM incr.run_model('typed');
    EXECUTE 'SELECT x::text FROM typed' INTO result;
    RAISE no_data_found;
EXCEPTION
    WHEN no_data_found THEN
    WHEN OTHERS THEN result := SQLERRM;
END $$;
SELECT expr, try(expr, value)
FROM (VALUES ($$incr.var('x')::date$$, '"11/01/2026"'::jsonb),
             ($$incr.var('x', NULL::day)$$, '"11/01/2026"'),
             ($$incr.var(fallback => now(), name => 'x')$$, '"11/01/2026 10:00"'),
             ($$incr.var('x', s.day)$$, '"11/01/2026"'),
             ($$incr.var('x', NULL::date[])$$, '["2026-01-01", "11/01/2026"]'),
             ($$incr.var('x', NULL::date[])$$, '"{2026-01-01,11/01/2026}"'),
             ($$incr.var('x', NULL::daterange)$$, '"[11/01/2026,)"'),
             ($$incr.var('x', interval '1 day')$$, '"6M"'),
             ($$incr.var('x', interval '1 day')$$, '7'),
             ($$incr.var('x', interval '1 day')$$, '"6 months"'),
             ($$incr.var('x')::date$$, '"Jan 11, 2026"'),
             ($$incr.var('x')$$, '"1.2.3"'),
             ($$incr.var('x', s.id)$$, '260111'),
             ($$to_date(incr.var('x'), 'DD/MM/YYYY')$$, '"11/01/2026"')) t (expr, value);

-- So does a conversion further on, unless the query gives the format or the unit.
SELECT expr, try(expr, value)
FROM (VALUES ($$date(incr.var('x'))$$, '"11/01/2026"'::jsonb),
             ($$incr.var('x')::varchar::day$$, '"11/01/2026"'),
             ($$(incr.var('x') || ' 00:00')::timestamp$$, '"26-01-11"'),
             ($$coalesce(nullif(incr.var('x'), ''), '2000-01-01')::date$$, '"11/01/2026"'),
             ($$(WITH p AS (SELECT incr.var('x') AS d), q AS (SELECT d AS e FROM p) SELECT e::date FROM q)$$, '"11/01/2026"'),
             ($$trim(incr.var('x'))::interval$$, '"6M"'),
             ($$(incr.var('x') || ' days')::interval$$, '"6"'),
             ($$date(incr.var('x'))$$, '"2026-01-11"'),
             ($$to_timestamp(incr.var('x'), 'DD/MM/YYYY')::date$$, '"11/01/2026"'),
             ($$s.day::date || incr.var('x')$$, '"11/01/2026"')) t (expr, value);
CREATE VIEW trimmed AS SELECT trim(incr.var('x', '2000-01-01'))::date AS since;
SELECT try('(TABLE trimmed)', '"11/01/2026"');

-- Wherever a model reads one, it counts.
CREATE VIEW inner_view AS SELECT * FROM s WHERE day >= incr.var('in_view', '2000-01-01')::date;
CREATE VIEW outer_view AS TABLE inner_view;
CREATE TABLE guarded AS TABLE s;
CREATE POLICY least ON guarded USING (id >= incr.var('in_policy', 0));
CREATE PROCEDURE nothing(int) LANGUAGE sql AS 'SELECT 1';
SELECT incr.create_model('inlined', $$SELECT * FROM outer_view WHERE id >= incr.var('in_ephemeral', 0)$$, 'ephemeral');
SELECT incr.create_model('everywhere', 'SELECT i.* FROM inlined i JOIN guarded USING (id)', 'merge', 'id', config => $${
    "incremental_query": "SELECT * FROM s WHERE id > incr.var('in_incremental', 0)",
    "ready_when": "SELECT incr.var('in_ready', true)",
    "pre_hook": "CREATE TABLE made AS SELECT incr.var('in_create', 0) AS n; UPDATE made SET n = incr.var('in_update', 0)",
    "post_hook": "CALL nothing(incr.var('in_call', 0)); DROP TABLE made",
    "tests": [{"sql": "SELECT FROM slice WHERE id > incr.var('in_test', 0)"},
              {"not_null": "id", "where": "id > incr.var('in_where', 0) -- comment"}],
    "vars": {"in_view": "2026-01-11", "in_policy": 1, "in_ephemeral": 1, "in_incremental": 1, "in_ready": true,
             "in_create": 1, "in_update": 1, "in_call": 1, "in_test": 9, "in_where": 1}}$$);
SELECT model, status, inserted FROM incr.run('+everywhere');
SELECT status FROM incr.run_model('everywhere', vars => '{"in_view": "11/01/2026"}');

-- In a selection, one reader is enough.  A view that is run alone is given none.
SELECT model, status FROM incr.run('m everywhere', vars => '{"since": "2026-01-01", "in_test": 8}');
SELECT model, status FROM incr.run('m everywhere', vars => '{"since": "2026-01-01", "in_tests": 8}');
SELECT model, status FROM incr.run('inlined', vars => '{"in_ephemeral": 2}');

-- A parent that is yet to be defined may read it, unless it looks like a slip.
SELECT incr.create_model('early', $$SELECT *, incr.var('factor', 1) FROM later$$, config => '{"vars": {"factr": 2}}');
SELECT incr.create_model('early', $$SELECT *, incr.var('factor', 1) FROM later$$, config => '{"vars": {"region": 2}}');

DROP SCHEMA define_vars CASCADE;
