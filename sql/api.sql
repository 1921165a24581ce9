-- The functions together, and under the caller's settings.
\set schema api
\i sql/include/begin.sql

CREATE TABLE ev (id integer, day date);
INSERT INTO ev VALUES (1, '2025-01-15'), (2, '2025-03-01');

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

-- A run does not wait for the lock of a verify in its own statement.
SELECT incr.create_model('t', 'TABLE ev'), incr.create_model('mv', 'TABLE ev', 'materialized_view');
SELECT model, status FROM incr.run('t mv');
INSERT INTO ev VALUES (3, '2025-03-02');
SET statement_timeout = '2min';
SELECT (incr.run_model('t')).status FROM incr.verify('t') WHERE NOT ok;
SELECT (incr.run_model('mv')).status FROM incr.verify('mv') WHERE NOT ok;
RESET statement_timeout;
SELECT oracle('t'), oracle('mv');

-- A definition brings back the order in which its query's dates were read.
SELECT incr.create_model('month_first', $$SELECT id FROM ev WHERE day < '01/02/2025'$$);
SET datestyle = 'ISO, DMY';
SELECT incr.create_model('day_first', $$SELECT id FROM ev WHERE day < '01/02/2025'$$);
SELECT incr.definition('month_first') \gexec
SET datestyle = 'ISO, MDY';
SELECT incr.definition('*_first') \gexec
SELECT model, status, inserted FROM incr.run('*_first');

-- A max_staleness of zero is the strictest bound, and not none.  It is no error on a history.
SELECT incr.alter_model('t', '{"max_staleness": 0}');
SELECT status FROM incr.run_model('t');
INSERT INTO ev VALUES (4, '2025-03-03');
SELECT (SELECT count(*) FROM t) AS stored, count(*) AS read FROM incr.read(NULL::t);
SELECT too_stale FROM incr.status WHERE model = 't';
SELECT incr.create_model('h', 'TABLE ev', watermark => 'id', config => '{"max_staleness": "0 seconds"}');

-- event_time is no help where the strategy is settled.
SELECT incr.alter_model('h', '{"max_staleness": "1 hour"}');
SELECT incr.alter_model('mv', '{"max_delete": 0.1}');
SELECT incr.create_model('mv', 'TABLE ev', 'Materialized View');

-- An origin may have a weekday, a time of day, or both.  1 January 2001 was a Monday.
CREATE FUNCTION origin(typed text) RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('weekly', 'SELECT day::timestamp AS at FROM ev', event_time => 'at',
                             batch_size => 'week', config => jsonb_build_object('batch_origin', typed));
    SELECT config ->> 'batch_origin' FROM incr.models WHERE model = 'weekly'
$$;
SELECT typed, origin(typed)
FROM unnest('{Monday 00:00, sunday 06:00, Sun 6:00 pm, tue, 06:00, Sun Jan 4 2026}'::text[]) typed;
SELECT origin('sundays 06:00'); \echo :SQLSTATE

DROP SCHEMA api CASCADE;
