-- Which batches a run builds when changes are not tracked.
\set schema windows
\i sql/include/begin.sql

CREATE FUNCTION edges(VARIADIC timestamptz[]) RETURNS timestamptz[] LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION every(step interval, first timestamptz, last timestamptz) RETURNS timestamptz[]
LANGUAGE sql AS 'SELECT ARRAY(SELECT generate_series(first, last, step))';

-- "earlier" and "call" are the as_of of two runs; with "call_end", the call is a backfill.
-- They and "since", which is begin, are in the model's zone, and the edges in UTC.
CREATE TABLE cases (w integer, size text, since text, options jsonb, earlier text, call text,
                    call_end text, edges timestamptz[]);
INSERT INTO cases VALUES
-- A first run; one on an edge, with begin truncated; a leap day.
(1, 'day', '2025-04-07', '{}', NULL, '2025-04-10 09:20', NULL,
    every('1 day', '2025-04-07', '2025-04-11')),
(2, 'year', '2022-08-19', '{}', NULL, '2025-01-01 00:00', NULL,
    edges('2022-01-01', '2023-01-01', '2024-01-01', '2025-01-01')),
(3, 'day', '2024-02-27', '{}', NULL, '2024-03-01 08:00', NULL,
    edges('2024-02-27', '2024-02-28', '2024-02-29', '2024-03-01', '2024-03-02')),
-- A later run; with no lookback; on an edge; a microsecond past it; at a year's end; from a 31st.
(4, 'day', '2025-04-01', '{}', '2025-04-09 09:20', '2025-04-10 09:20', NULL,
    edges('2025-04-09', '2025-04-10', '2025-04-11')),
(5, 'day', '2025-04-01', '{"lookback": 0}', '2025-04-10 06:00', '2025-04-10 09:20', NULL,
    edges('2025-04-10', '2025-04-11')),
(6, 'day', '2025-04-01', '{}', '2025-04-09 09:20', '2025-04-10 00:00', NULL,
    edges('2025-04-08', '2025-04-09', '2025-04-10')),
(7, 'day', '2025-04-01', '{}', '2025-04-09 09:20', '2025-04-10 00:00:00.000001', NULL,
    edges('2025-04-09', '2025-04-10', '2025-04-11')),
(8, 'hour', '2024-12-31', '{"lookback": 2}', '2024-12-31 23:10', '2025-01-01 00:10', NULL,
    every('1 hour', '2024-12-31 22:00', '2025-01-01 01:00')),
(9, 'month', '2023-06-15', '{"lookback": 2}', '2024-02-29 12:00', '2024-03-31 12:00', NULL,
    edges('2024-01-01', '2024-02-01', '2024-03-01', '2024-04-01')),
-- A range ignores lookback and excludes its end; it is widened at both ends.
(10, 'day', '2025-04-01', '{"lookback": 3}', '2025-04-20 09:20', '2025-04-03', '2025-04-06',
    every('1 day', '2025-04-03', '2025-04-06')),
(11, 'day', '2025-04-01', '{}', '2025-04-20 09:20', '2025-04-03 22:00', '2025-04-06 00:00:01',
    every('1 day', '2025-04-03', '2025-04-07')),
-- A week without runs; a batch built while open; lookback stops at begin; begin is still ahead.
(12, 'day', '2025-04-01', '{}', '2025-04-10 09:20', '2025-04-17 09:20', NULL,
    every('1 day', '2025-04-10', '2025-04-18')),
(13, 'day', '2025-04-01', '{"lookback": 0}', '2025-04-09 09:20', '2025-04-10 09:20', NULL,
    edges('2025-04-09', '2025-04-10', '2025-04-11')),
(14, 'day', '2025-04-09', '{"lookback": 5}', '2025-04-09 09:20', '2025-04-10 09:20', NULL,
    edges('2025-04-09', '2025-04-10', '2025-04-11')),
(15, 'day', '2025-04-15', '{}', NULL, '2025-04-10 09:20', NULL, '{}'),
-- Grace reaches further than lookback; it ran out since the last run; exactly at the last run.
(16, 'day', '2025-04-01', '{"grace": "36 hours"}', '2025-04-10 06:00', '2025-04-10 09:20', NULL,
    every('1 day', '2025-04-08', '2025-04-11')),
(17, 'day', '2025-04-01', '{"lookback": 0, "grace": "36 hours"}',
    '2025-04-10 11:00', '2025-04-10 13:00', NULL, every('1 day', '2025-04-08', '2025-04-11')),
(18, 'day', '2025-04-01', '{"lookback": 0, "grace": "36 hours"}',
    '2025-04-10 12:00', '2025-04-10 13:00', NULL, every('1 day', '2025-04-09', '2025-04-11')),
-- Weeks, quarters and an interval.
(19, 'week', '2024-12-19', '{}', NULL, '2025-01-05 18:00', NULL,
    edges('2024-12-16', '2024-12-23', '2024-12-30', '2025-01-06')),
(20, 'quarter', '2023-01-01', '{}', '2024-12-20 10:00', '2025-02-14 10:00', NULL,
    edges('2024-10-01', '2025-01-01', '2025-04-01')),
(21, '15 minutes', '2025-06-30 20:00', '{"lookback": 2}', '2025-06-30 23:52', '2025-07-01 00:07',
    NULL, every('15 minutes', '2025-06-30 23:30', '2025-07-01 00:15')),
-- Days of 23 and 25 hours, whole and by the hour; as_of in the second 01:30.
(22, 'day', '2025-03-08', '{"timezone": "America/New_York"}', NULL, '2025-03-10 12:00', NULL,
    edges('2025-03-08 05:00', '2025-03-09 05:00', '2025-03-10 04:00', '2025-03-11 04:00')),
(23, 'day', '2025-10-25', '{"timezone": "America/New_York"}',
    '2025-11-01 23:30', '2025-11-02 23:30', NULL,
    edges('2025-11-01 04:00', '2025-11-02 04:00', '2025-11-03 05:00')),
(24, 'hour', '2025-03-08', '{"timezone": "America/New_York"}', '2025-03-11 12:00',
    '2025-03-09', '2025-03-10', every('1 hour', '2025-03-09 05:00', '2025-03-10 04:00')),
(25, 'hour', '2025-11-01', '{"timezone": "America/New_York"}', '2025-11-04 12:00',
    '2025-11-02', '2025-11-03', every('1 hour', '2025-11-02 04:00', '2025-11-03 05:00')),
(26, 'hour', '2025-11-01', '{"timezone": "America/New_York"}',
    '2025-11-02 01:30-04:00', '2025-11-02 01:30-05:00', NULL,
    edges('2025-11-02 05:00', '2025-11-02 06:00', '2025-11-02 07:00')),
-- An offset of half an hour; a local date ahead of UTC's; a day with no midnight.
(27, 'hour', '2025-05-20', '{"timezone": "Asia/Kolkata"}', '2025-05-20 09:10', '2025-05-20 10:10',
    NULL, edges('2025-05-20 03:30', '2025-05-20 04:30', '2025-05-20 05:30')),
(28, 'day', '2025-05-15', '{"timezone": "Asia/Kolkata"}',
    '2025-05-19 19:00+00:00', '2025-05-20 19:00+00:00', NULL,
    edges('2025-05-19 18:30', '2025-05-20 18:30', '2025-05-21 18:30')),
(29, 'day', '2018-11-03', '{"timezone": "America/Sao_Paulo"}', NULL, '2018-11-05 12:00', NULL,
    edges('2018-11-03 03:00', '2018-11-04 03:00', '2018-11-05 02:00', '2018-11-06 02:00'));

CREATE TABLE ev (ts timestamptz PRIMARY KEY);

-- Gives every batch from begin up to a time a row.
CREATE FUNCTION fill(c cases, until text) RETURNS void LANGUAGE sql SET timezone = 'UTC' AS $$
    SELECT set_config('timezone', coalesce(c.options ->> 'timezone', 'UTC'), true);
    INSERT INTO ev
    SELECT ts FROM generate_series(c.since::timestamptz, until::timestamptz - interval '1 us',
        CASE WHEN c.size IN ('hour', '15 minutes') THEN '15 minutes'
             WHEN c.size = 'day' THEN '1 hour' ELSE interval '24 hours' END) ts
    ON CONFLICT DO NOTHING
$$;

-- "ok", or what went wrong.  Of an empty source, only the count and the outer bounds show.
CREATE FUNCTION try_case(c cases, filled boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    n       integer := greatest(cardinality(c.edges) - 1, 0);
    result  incr.run_result;
    starts  timestamptz[];
    ends    timestamptz[];
    total   bigint;
    verdict text;
BEGIN
    PERFORM incr.create_model('m', 'SELECT ts FROM ev', event_time => 'ts', batch_size => c.size,
                              begin => c.since, config => c.options || '{"track_changes": false}');
    IF c.earlier IS NOT NULL THEN
        PERFORM fill(c, c.earlier) WHERE filled;
        PERFORM incr.run_model('m', as_of => c.earlier);
    END IF;
    IF c.call_end IS NULL THEN
        PERFORM fill(c, c.call) WHERE filled;
        result := incr.run_model('m', as_of => c.call);
    ELSE
        SELECT * INTO STRICT result FROM incr.backfill('m', c.call, c.call_end);
    END IF;

    SELECT coalesce(array_agg(batch_start ORDER BY batch_start), '{}'),
           coalesce(array_agg(batch_end ORDER BY batch_start), '{}'), coalesce(sum(batches), 0)
    INTO starts, ends, total FROM incr.batches WHERE model = 'm' AND run_id = result.run_id;
    verdict := CASE
        WHEN result.status <> CASE n WHEN 0 THEN 'noop' ELSE 'success' END THEN result.status
        WHEN result.batches <> n OR total <> n THEN format('%s and %s batches', result.batches, total)
        WHEN filled AND (starts, ends) <> (c.edges[1:n], c.edges[2:])
          OR (starts[1], ends[cardinality(ends)]) IS DISTINCT FROM (c.edges[1], c.edges[n + 1])
            THEN format('from %s to %s', starts, ends)
        WHEN oracle(to_regclass('m')) <> 0 THEN 'wrong rows'
        ELSE 'ok' END;
    PERFORM incr.drop_model('m');
    TRUNCATE ev;
    RETURN verdict;
END $$;

CREATE TABLE verdicts (w integer, batches integer, client text, filled text, empty text);
CREATE PROCEDURE try_cases() LANGUAGE plpgsql AS $$
DECLARE
    c cases;
BEGIN
    FOR c IN TABLE cases LOOP
        INSERT INTO verdicts VALUES (c.w, greatest(cardinality(c.edges) - 1, 0),
                                     current_setting('timezone'), try_case(c, true), try_case(c, false));
        COMMIT;
    END LOOP;
END $$;

-- The client's zone makes no difference.
CALL try_cases();
SET timezone = 'Asia/Tokyo';
SET incr.timezone = 'UTC';
CALL try_cases();
RESET incr.timezone;
SET timezone = 'UTC';
SELECT 'W' || w AS case, batches, u.filled, u.empty, t.filled AS tokyo_filled, t.empty AS tokyo_empty
FROM verdicts u JOIN verdicts t USING (w, batches)
WHERE u.client = 'UTC' AND t.client = 'Asia/Tokyo' ORDER BY w;

CREATE FUNCTION new_model(begin text, query text DEFAULT 'SELECT ts FROM ev') RETURNS void
LANGUAGE sql AS $$
    SELECT incr.drop_model(model) FROM incr.models WHERE model = 'm';
    SELECT incr.create_model('m', query, event_time => 'ts', begin => begin,
                             config => '{"track_changes": false}')
$$;

-- An empty or reversed range is an error, and changes nothing.
INSERT INTO ev SELECT generate_series(timestamptz '2025-04-01 08:00', '2025-04-10 08:00', '1 day');
SELECT new_model('2025-04-01');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-20 09:20');
SELECT incr.backfill('m', '2025-04-06', '2025-04-06'); \echo :SQLSTATE
SELECT incr.backfill('m', '2025-04-06', '2025-04-03'); \echo :SQLSTATE
SELECT count(*) AS runs, oracle('m') FROM incr.runs WHERE model = 'm';

-- The same in a worker, with bounds of each type.  Only a timestamptz is the client's to read.
SET timezone = 'Asia/Tokyo';
SELECT batches FROM incr.backfill('m', '2025-04-03', '2025-04-06');
SELECT batches FROM incr.backfill('m', date '2025-04-03', timestamp '2025-04-06');
SELECT batches FROM incr.backfill('m', timestamptz '2025-04-03', timestamptz '2025-04-06');
SET timezone = 'UTC';
SELECT * FROM last_batches('m');

-- A range with only an end starts at the first batch; one with only a start runs to the present.
SELECT batches FROM incr.backfill('m', event_time_end => '2025-04-03');
SELECT * FROM last_batches('m');
SELECT status FROM incr.backfill('m', '2025-04-09');
SELECT min(batch_start), max(batch_end) - max(r.as_of) BETWEEN '0' AND '1 day' AS to_the_present
FROM last_batches('m'), (SELECT max(as_of) AS as_of FROM incr.runs WHERE model = 'm') r;

-- A range is cut at begin, and one wholly before it is an error.
SELECT new_model('2025-04-05 12:00');
SELECT :counts FROM incr.backfill('m', '2025-04-02', '2025-04-07');
SELECT * FROM last_batches('m');
SELECT incr.backfill('m', '2025-04-02', '2025-04-05'); \echo :SQLSTATE
SELECT * FROM m ORDER BY ts;

-- A backfill comes first.
SELECT new_model('2025-04-07');
SELECT :counts FROM incr.backfill('m', '2025-04-08', '2025-04-09');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-10 09:20');
SELECT * FROM last_batches('m');

-- An old failure is built by the next run, and by retry alone.
CREATE TABLE poison (day date);
\set poisoned 'SELECT ts, 1 / (SELECT 1 - count(*) FROM poison WHERE day = ts::date) AS one FROM ev'
DELETE FROM ev WHERE ts >= '2025-04-10';
INSERT INTO poison VALUES ('2025-04-03');
SELECT new_model('2025-04-01', :'poisoned');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-09 09:20', on_error => 'return');
DELETE FROM poison;
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-10 09:20');
SELECT * FROM last_batches('m');

INSERT INTO poison VALUES ('2025-04-03');
SELECT new_model('2025-04-01', :'poisoned');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-09 09:20', on_error => 'return');
DELETE FROM poison;
SELECT :counts FROM incr.retry('m');
SELECT * FROM last_batches('m');
SELECT oracle('m');

-- With no begin, the first batch is that of the earliest event, and an earlier one extends it.
TRUNCATE ev;
INSERT INTO ev VALUES ('2025-04-07 17:45'), ('2025-04-10 09:00');
SELECT new_model(NULL);
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-10 09:20');
SELECT * FROM last_batches('m');
INSERT INTO ev VALUES ('2025-04-04 12:00');
SELECT status, inserted FROM incr.run_model('m', as_of => '2025-04-10 09:30');
SELECT oracle('m');

-- A date cannot be cut into batches of less than a day.
SELECT incr.create_model('dated', 'SELECT ts::date AS day FROM ev', event_time => 'day',
                         batch_size => 'hour'); \echo :SQLSTATE
SELECT incr.create_model('dated', 'SELECT ts::date AS day FROM ev', event_time => 'day',
                         batch_size => '36 hours'); \echo :SQLSTATE

-- On a timestamp column the hour that the clock repeats is one batch: 24 that day, not 25.
TRUNCATE ev;
INSERT INTO ev SELECT generate_series(timestamptz '2025-11-02 04:30', '2025-11-03 04:30', '1 hour');
SELECT incr.create_model('wall', 'SELECT ts::timestamp AS local FROM ev', event_time => 'local',
    batch_size => 'hour', config => '{"timezone": "America/New_York", "track_changes": false}');
SELECT :counts FROM incr.backfill('wall', '2025-11-02', '2025-11-03');
SELECT * FROM last_batches('wall') LIMIT 3;
SELECT oracle('wall');

DROP SCHEMA windows CASCADE;
