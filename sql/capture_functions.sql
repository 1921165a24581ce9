-- A function whose body reads a table counts as reading it, whatever it is declared as.
\set schema capture_functions
\i sql/include/begin.sql
SET client_min_messages = error;

CREATE TABLE s AS SELECT i AS id, date '2026-01-01' + i AS day FROM generate_series(1, 3) i;
CREATE TABLE rates AS SELECT 1 AS rate;
CREATE SCHEMA capture_functions_other;
CREATE FUNCTION capture_functions_other.far(int) RETURNS int IMMUTABLE LANGUAGE sql
    AS 'SELECT $1 * rate FROM capture_functions.rates';
CREATE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT rate FROM rates';
CREATE FUNCTION scaled(int, int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * $2 * rate();
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = scaled);
CREATE AGGREGATE scaled_product(int) (SFUNC = scaled, STYPE = int, INITCOND = 1);
CREATE FUNCTION defaulted(n int, r int DEFAULT rate()) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * r';
CREATE TYPE price AS (amount int);
CREATE FUNCTION worth(price) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.amount * rate()';
CREATE CAST (price AS int) WITH FUNCTION worth AS IMPLICIT;
CREATE FUNCTION priced(int) RETURNS price IMMUTABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION atomic(n int) RETURNS int IMMUTABLE BEGIN ATOMIC SELECT n * rate FROM rates; END;
CREATE FUNCTION own_path(int) RETURNS int IMMUTABLE LANGUAGE sql
    SET search_path = capture_functions_other AS 'SELECT far($1)';

CREATE TABLE bodies (name text, language text, body text);
INSERT INTO bodies VALUES
    ('r_from', 'sql', 'SELECT n * rate FROM rates'),
    ('r_comma', 'sql', 'SELECT n * rate FROM unnest(ARRAY[1]) u (x), ONLY "rates"'),
    ('r_join', 'sql', 'SELECT n * rate FROM (VALUES (1)) v JOIN capture_functions.rates ON true'),
    ('r_brackets', 'sql', 'SELECT n * rate FROM ((rates CROSS JOIN abs(1)))'),
    ('r_table', 'sql', 'SELECT n * (TABLE rates)'),
    ('r_distinct', 'sql', 'SELECT DISTINCT n * rate FROM rates'),
    ('r_cte', 'sql', 'WITH rates AS (SELECT rate FROM rates) SELECT n * rate FROM rates'),
    ('r_after_cte', 'sql', 'SELECT (WITH rates AS (SELECT 1 AS x) SELECT x FROM rates) * n * rate FROM rates'),
    ('r_nested', 'sql', 'SELECT n * rate()'),
    ('r_schema', 'sql', 'SELECT capture_functions_other.far(n)'),
    ('r_path', 'sql', 'SELECT own_path(n)'),
    ('r_atomic', 'sql', 'SELECT atomic(n)'),
    ('r_default', 'sql', 'SELECT defaulted(n)'),
    ('r_operator', 'sql', 'SELECT n ### 1'),
    ('r_aggregate', 'sql', 'SELECT scaled_product(x) FROM unnest(ARRAY[n]) x'),
    ('r_cast', 'sql', 'SELECT ROW(n)::price::int'),
    ('r_implicit', 'sql', 'SELECT int4abs(priced(n))'),
    ('r_field', 'sql', 'SELECT p.worth FROM priced(n) p'),
    ('r_xml', 'sql', $$SELECT n * substring(query_to_xml('TABLE rates', true, true, '')::text, '>(\d+)<')::int$$),
    ('r_into', 'plpgsql', 'DECLARE r int; BEGIN SELECT rate INTO r FROM rates; RETURN n * r; END'),
    ('r_bare', 'plpgsql', 'BEGIN RETURN n * rate FROM rates; END'),
    ('r_folded', 'plpgsql', 'BEGIN RETURN n * rate(); END'),
    ('r_dynamic', 'plpgsql', $$DECLARE r int; BEGIN EXECUTE 'TABLE ra' || 'tes' INTO r; RETURN n * r; END$$),
    ('r_found', 'plpgsql', 'BEGIN PERFORM rate FROM rates WHERE rate = 1; RETURN n + FOUND::int; END'),
    ('r_column', 'sql', 'SELECT CASE WHEN n > 0 THEN raise ELSE 0 END FROM rates r (raise)'),
    ('p_unused', 'plpgsql', $$BEGIN PERFORM pg_sleep(0); RAISE DEBUG '%', clock_timestamp(); RETURN n; END$$),
    ('p_plain', 'sql', 'SELECT n % 7 + 1 /* FROM rates */ -- rate()'),
    ('p_string', 'sql', $$SELECT n + length('FROM rates; EXECUTE')$$),
    ('p_from', 'sql', $$SELECT extract(day FROM d)::int + length(substring(t FROM n) || trim(BOTH FROM t))
                        FROM (SELECT date '2026-01-01' d, text 'abc' t) q WHERE d IS DISTINCT FROM NULL ORDER BY d, t$$),
    ('p_rows', 'sql', 'SELECT sum(a)::int FROM ROWS FROM (generate_series(1, n)) WITH ORDINALITY g (a, b), LATERAL abs(a)'),
    ('p_cte', 'sql', 'WITH RECURSIVE s (i) AS (SELECT 1 UNION SELECT i + 1 FROM s WHERE i < n), rates AS MATERIALIZED (TABLE s) SELECT max(i) FROM rates'),
    ('p_zone', 'sql', $$SELECT n + length(timezone('UTC', timestamp '2026-01-01')::text || pg_typeof(n))$$),
    ('p_loop', 'plpgsql', $$DECLARE rates int := 0; x int; y int; BEGIN
        FOR x, y IN SELECT g, g FROM generate_series(1, n) g LOOP rates := rates + x; RAISE DEBUG '% %', x, y; END LOOP;
        RETURN rates; END$$),
    ('p_recursive', 'plpgsql', 'BEGIN RETURN CASE WHEN n < 2 THEN 1 ELSE n * p_recursive(n - 1) END; END'),
    ('s_clock', 'sql', 'SELECT n + sign(extract(year FROM now()))::int'),
    ('s_keyword', 'plpgsql', $$BEGIN RETURN n + (current_date > '2000-01-01')::int; END$$),
    ('s_setting', 'sql', $$SELECT n + length(current_setting('block_size'))$$);
DO $$
DECLARE b bodies;
BEGIN
    FOR b IN TABLE bodies LOOP
        EXECUTE format('CREATE FUNCTION %I(n int) RETURNS int IMMUTABLE LANGUAGE %s AS %L', b.name, b.language, b.body);
        PERFORM incr.create_model(b.name, format('SELECT id, %I(id) AS v FROM s', b.name), unique_key => 'id');
    END LOOP;
END $$;

-- Inline, where the session also keeps the plans of PL/pgSQL.
BEGIN;
SELECT count(*) FROM incr.run('capture_functions.*');
COMMIT;
UPDATE rates SET rate = 2;
BEGIN;
CREATE TABLE results AS SELECT model, status, updated FROM incr.run('capture_functions.*');
COMMIT;
SELECT model, status, updated, oracle(model), untracked FROM results JOIN incr.status USING (model)
ORDER BY model COLLATE "C";

-- The query's own operators and casts; time batches; and a history.
SELECT incr.create_model('by_operator', 'SELECT id, day, id ### 1 AS v FROM s', event_time => 'day');
SELECT incr.create_model('by_cast', 'SELECT id, priced(id)::int AS v FROM s');
SELECT incr.create_model('kept', 'SELECT id, r_from(id) AS v FROM s', 'merge', 'id');
SELECT count(*) FROM incr.run('by_operator by_cast kept');
UPDATE rates SET rate = 3;
SELECT model, inserted + updated AS written, oracle(model) FROM incr.run('by_operator by_cast kept') ORDER BY 1;

DROP SCHEMA capture_functions, capture_functions_other CASCADE;
