-- A seeded random life of a tracked model: changes, failures, ranges, caps and a moving as_of.
-- Whenever the status is "ok", the table equals its query and the batch state counts its rows.
\set schema random_batch_state
\i sql/include/begin.sql

CREATE TABLE ev (id serial, ts timestamptz, v integer);
CREATE TABLE steps (life integer, n serial, statement text, checked boolean, fault text);

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';

-- Around a month's end and a change of the clock.
CREATE FUNCTION some_time() RETURNS timestamptz LANGUAGE sql
AS $$ SELECT timestamptz '2025-10-22' + floor(random() * 14 * 48) * interval '30 minutes' $$;

CREATE FUNCTION event_time() RETURNS timestamptz LANGUAGE sql AS $$
    SELECT CASE WHEN random() < 0.85 THEN some_time()
                ELSE pick(NULL, 'infinity', '-infinity', '2024-01-01', '2090-01-01')::timestamptz END
$$;

CREATE FUNCTION some_range() RETURNS text LANGUAGE sql AS $$
    SELECT format('%L, %L', t, t + pick('1 hour', '2 days', '9 days')::interval) FROM some_time() t
$$;

CREATE FUNCTION some_shape() RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'batch_size', pick('day', 'day', 'week', 'month', '3 days'),
        'timezone', pick('UTC', 'Europe/Berlin', 'America/New_York'),
        'unique_key', pick(NULL, 'id'), 'newest_first', pick('true', 'false'),
        'max_batches', pick(NULL, NULL, '3'))
$$;

CREATE FUNCTION some_step() RETURNS text LANGUAGE sql AS $$
    SELECT pick(
        'INSERT INTO ev (ts, v) SELECT event_time(), 1 FROM generate_series(1, 3)',
        'UPDATE ev SET ts = event_time() WHERE random() < 0.2',
        'UPDATE ev SET v = 0 WHERE random() < 0.05',
        'UPDATE ev SET v = 1 + v % 5 WHERE v = 0 OR random() < 0.1',
        'UPDATE ev SET v = 1 WHERE v = 0',
        'DELETE FROM ev WHERE random() < 0.15',
        format('SELECT incr.run_model(''m'', as_of => %L, on_error => ''return'')', some_time()),
        'SELECT incr.run_model(''m'', as_of => ''2025-12-01'', on_error => ''return'')',
        'SELECT incr.run_model(''m'', as_of => ''2025-12-01'', on_error => ''return'')',
        format('SELECT incr.backfill(''m'', %s, on_error => ''return'')', some_range()),
        format('SELECT incr.invalidate(''m'', %s)', some_range()),
        'SELECT incr.retry(''m'', on_error => ''return'')',
        pick(format('SELECT incr.alter_model(''m'', %L)', some_shape()),
             format('SELECT incr.run_model(''m'', true, as_of => %L, on_error => ''return'')',
                    some_time())))
$$;

CREATE FUNCTION fault() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE
        WHEN oracle(to_regclass('m')) <> 0 THEN 'the rows are wrong'
        WHEN (SELECT count(*) FROM m) <> (SELECT coalesce(sum(row_count), 0) FROM incr.batches)
            THEN 'the batch state miscounts'
        WHEN EXISTS (SELECT FROM (SELECT batch_start < lag(batch_end) OVER (ORDER BY batch_start)
                                  FROM incr.batches) b (overlapping) WHERE overlapping)
            THEN 'batches overlap'
    END;
END $$;

CREATE PROCEDURE step(life integer, statement text) LANGUAGE plpgsql AS $$
DECLARE
    ok boolean;
BEGIN
    EXECUTE statement;
    COMMIT;
    ok := (SELECT state = 'ok' FROM incr.status);
    INSERT INTO steps VALUES (life, DEFAULT, statement, ok, CASE WHEN ok THEN fault() END);
END $$;

CREATE PROCEDURE live(lives integer) LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR life IN 1 .. lives LOOP
        INSERT INTO ev (ts, v) SELECT event_time(), 1 FROM generate_series(1, 12);
        EXECUTE pick('CREATE INDEX by_time ON ev (ts)', 'SELECT');
        statement := format('SELECT incr.create_model(''m'', %L, event_time => ''ts'', config => %L)',
            format('SELECT id, ts::%s, 60 / v AS r FROM ev', pick('timestamptz', 'timestamp', 'date')),
            some_shape() || jsonb_build_object('partition_size', pick(NULL, NULL, 'none')));
        FOR n IN 0 .. 25 LOOP
            CALL step(life, statement);
            statement := some_step();
        END LOOP;

        -- With the data fixed, runs come to an end.
        UPDATE ev SET v = 1 WHERE v = 0;
        FOR n IN 1 .. 20 LOOP
            CALL step(life, 'SELECT incr.run_model(''m'', as_of => ''2025-12-01'')');
            EXIT WHEN (SELECT state = 'ok' FROM incr.status);
            ASSERT n < 20, 'the model never became ok';
        END LOOP;
        PERFORM incr.drop_model('m');
        DROP INDEX IF EXISTS by_time;
        TRUNCATE ev;
    END LOOP;
END $$;

SELECT setseed(0.1026);
CALL live(25);
SELECT DISTINCT ON (life) life, n, statement, fault FROM steps WHERE fault IS NOT NULL ORDER BY life, n;
SELECT count(DISTINCT life) AS lives, count(*) FILTER (WHERE checked) >= 50 AS checked_often FROM steps;

DROP SCHEMA random_batch_state CASCADE;
