-- What a model's query may be, its macros, and when it counts as changed or as never fresh.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_query;
SET search_path = lineage_query, public;
CREATE TABLE t (id integer, v integer);
INSERT INTO t VALUES (1, 10), (2, 20);
CREATE TEMPORARY TABLE scratch (id integer);

-- Refused.
SELECT incr.create_model('m', ' -- nothing');
SELECT incr.create_model('m', 'SELECT 1 AS a; SELECT 2 AS a');
SELECT incr.create_model('m', 'DELETE FROM t RETURNING id');
SELECT incr.create_model('m', 'SELECT id INTO u FROM t UNION SELECT 1');
SELECT incr.create_model('m', 'WITH gone AS (DELETE FROM t RETURNING id) TABLE gone');
SELECT incr.create_model('m', 'SELECT * FROM (SELECT id FROM t FOR UPDATE) locked');
SELECT incr.create_model('m', 'SELECT id FROM t WHERE v = $1');
SELECT incr.create_model('m', 'SELECT id, v AS id FROM t');
SELECT incr.create_model('m', 'SELECT ctid FROM t');
SELECT incr.create_model('m', 'SELECT FROM t');
SELECT incr.create_model('m', 'SELECT ROW(id, v) AS pair FROM t');
SELECT incr.create_model('m', 'SELECT id FROM t WHERE id IN (TABLE scratch)');
SELECT incr.create_model('m', E'SELECT id\nFORM t');
SELECT incr.create_model('m', $$ SELECT incr.var('region') AS region $$);
SELECT incr.create_model('m', $$ SELECT incr.var(v::text, 1) AS n FROM t $$);
SELECT incr.create_model('m', $$ SELECT incr.var('n', 1) AS n $$, config => '{"vars": {"n": "x"}}');

-- A var takes the type of its fallback.
SELECT incr.create_model('vars', $$
    SELECT incr.var('n', 0) + 1 AS n, incr.var('tags', '{}'::text[]) AS tags,
           incr.var('name') AS name, incr.var(fallback => 1.5, name => 'unset') AS unset,
           incr.var('doc', '0'::jsonb) AS doc, incr.var('nothing', 1) AS nothing; -- the end $$,
    config => '{"vars": {"n": "41", "tags": ["a", null, "b c"], "name": "O''Hara", "doc": "x",
                         "nothing": null}}');
SELECT status FROM incr.run_model('vars');
TABLE vars;

-- By hand a macro gives its fallback.  Hidden in a function, it fails the run.
SELECT incr.is_incremental(), incr.window_start(), incr.window_end(), incr.watermark(5),
       incr.var('n', 7), incr.run_started_at() = now() AS now;
CREATE FUNCTION hidden() RETURNS integer
STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN incr.var('n', 7); END $$;
SELECT incr.create_model('hiding', 'SELECT hidden() AS n');
SELECT status, message ~ 'cannot call incr.var from inside a function' AS says_why
FROM incr.run_model('hiding', on_error => 'return');
SELECT hidden();

-- The status of a second run, after a statement.
CREATE FUNCTION second_run(query text, statement text DEFAULT 'SELECT') RETURNS text
LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
    status text;
BEGIN
    PERFORM incr.create_model('tried', query);
    PERFORM incr.run_model('tried');
    EXECUTE statement;
    status := (incr.run_model('tried')).status;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN status;
END $$;

-- Only a query that depends on nothing but its tables is ever fresh.
CREATE FUNCTION twice(n integer) RETURNS integer IMMUTABLE LANGUAGE sql RETURN n * 2;
CREATE FUNCTION four_times(n integer) RETURNS integer IMMUTABLE LANGUAGE sql RETURN twice(twice(n));
CREATE FUNCTION add_count(a bigint, b integer) RETURNS bigint
STABLE LANGUAGE sql RETURN a + b + (SELECT count(*) FROM t);
CREATE AGGREGATE odd_sum(integer) (sfunc = add_count, stype = bigint, initcond = '0');
SELECT expr, second_run(format('SELECT %s AS x FROM t', expr))
FROM unnest(ARRAY[
    'twice(v)', 'current_user', $$to_char(date '2025-01-01' + v, 'YYYY')$$,
    'now()', 'current_date', 'incr.run_started_at()', 'random()', $$current_setting('work_mem')$$,
    'add_count(0, v)', 'odd_sum(v)']) expr;

SELECT second_run('SELECT id FROM (SELECT id, now() AS loaded_at FROM t) unused');

-- What lies beneath a query is part of it; columns that it does not read are not.
CREATE VIEW big AS SELECT id, v FROM t WHERE v > 10;
SELECT statement, second_run('SELECT id, four_times(v) FROM big', statement)
FROM unnest(ARRAY[
    'CREATE OR REPLACE VIEW big AS SELECT id, v /* the same */ FROM t WHERE (v > 10)',
    'CREATE OR REPLACE VIEW big AS SELECT id, v FROM t WHERE v > 0',
    'CREATE OR REPLACE FUNCTION twice(n integer) RETURNS integer IMMUTABLE LANGUAGE sql RETURN n',
    'ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY']) statement;

CREATE VIEW tagged AS SELECT 'all' AS tag, v::bigint FROM t;
SELECT second_run('SELECT tag FROM tagged',
    $$ CREATE OR REPLACE VIEW tagged AS SELECT 'all' AS tag, count(*) AS v FROM t $$);

-- Nor are aliases, or what a subquery selects in vain.
SELECT second_run(
    $$ WITH RECURSIVE s AS (SELECT * FROM t), r AS (SELECT 1 AS id UNION SELECT id FROM r)
       SELECT a.id, sum(b.v) FROM s a JOIN (TABLE t) b USING (id) JOIN r USING (id) GROUP BY 1 $$,
    statement)
FROM unnest(ARRAY[
    $s$ ALTER TABLE t ADD COLUMN extra text $s$,
    $s$ SELECT incr.create_model('tried', $$
        WITH RECURSIVE x AS (SELECT id FROM t), y AS (SELECT 1 AS id UNION SELECT y.id FROM y)
        SELECT x.id, sum(v) FROM x JOIN (SELECT id, v FROM t z) q USING (id) JOIN y USING (id)
        GROUP BY x.id $$) $s$,
    $s$ SELECT incr.create_model('tried', $$
        WITH RECURSIVE s AS (SELECT * FROM t), r AS (SELECT 1 AS id UNION SELECT id FROM r)
        SELECT a.id, sum(a.v) FROM s a JOIN (TABLE t) b USING (id) JOIN r USING (id)
        GROUP BY 1 $$) $s$]) statement;

SET client_min_messages = error;
DROP SCHEMA lineage_query CASCADE;
