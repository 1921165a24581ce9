-- How late rows arrive, pruning the log, and the rows that each batch holds.
\set schema monitor_history
\i sql/include/begin.sql

CREATE VIEW lateness AS
SELECT model, grace, runs, late_runs, median, p95, worst,
       (SELECT as_of FROM incr.runs WHERE run_id = worst_run_id) AS worst_run
FROM incr.lateness ORDER BY 1;
CREATE FUNCTION run_at(as_of timestamptz) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM incr.run(as_of => $1) $$;

CREATE TABLE events (id integer, at timestamptz, n integer DEFAULT 1);
CREATE INDEX ON events (at);
INSERT INTO events VALUES (10, '2025-01-01 10:00'), (20, '2025-01-02 10:00');
SELECT incr.create_model('facts', 'SELECT * FROM events', event_time => 'at');
SELECT incr.create_model('by_id', 'SELECT * FROM events', event_time => 'at', unique_key => 'id');
SELECT incr.create_model('by_time', 'SELECT * FROM events', watermark => 'at', grace => '1 hour');
SELECT incr.create_model('by_number', 'SELECT * FROM events', watermark => 'id');
SELECT incr.create_model('latest', 'SELECT n, max(at) AS at FROM events GROUP BY 1',
                         watermark => 'at', unique_key => 'n');

-- A first build measures nothing, and a row for the batch that was open is on time.
SELECT run_at('2025-01-02 12:00');
TABLE lateness;
INSERT INTO events VALUES (30, '2025-01-02 23:00');
SELECT run_at('2025-01-03 06:00');
TABLE lateness;

-- This row came at least 6 hours after its batch ended, and lies 30 minutes and 3 below the
-- high-water marks.
INSERT INTO events VALUES (27, '2025-01-02 22:30', 2);
SELECT run_at('2025-01-03 09:00');
TABLE lateness;

-- A model that tracks nothing catches that row with the grace shown, and not with less.
CREATE FUNCTION misses(grace text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE missed bigint;
BEGIN
    CREATE TABLE ticks AS SELECT timestamptz '2025-01-02 10:00' AS at;
    PERFORM incr.create_model('blind', 'TABLE ticks', event_time => 'at', grace => grace,
                              lookback => 0, config => '{"track_changes": false}');
    PERFORM incr.run_model('blind', as_of => '2025-01-03 06:00');
    INSERT INTO ticks VALUES ('2025-01-02 22:30');
    PERFORM incr.run_model('blind', as_of => '2025-01-03 09:00');
    missed := oracle('blind');
    DROP TABLE blind, ticks;
    RETURN missed;
END $$;
SELECT misses('6 hours 1 second') AS with_more, misses('5 hours 59 minutes') AS with_less;

-- The earliest row of a run counts.  Deleting rows, an invalidation and a backfill do not.
INSERT INTO events VALUES (5, '2025-01-01 08:00', 3), (40, '2025-01-03 09:30', 1);
SELECT run_at('2025-01-03 10:00');
DELETE FROM events WHERE id = 10;
SELECT run_at('2025-02-01');
SELECT incr.invalidate('facts');
SELECT run_at('2025-03-01');
SELECT status FROM incr.backfill('facts', '2025-01-01', '2025-01-02');
TABLE lateness;

-- A key that moves is counted in the batch that it goes to, though only one of the two is run.
UPDATE events SET at = '2025-01-03 12:00' WHERE id = 20;
SELECT inserted + updated > 0 AS wrote FROM incr.backfill('by_id', '2025-01-03', '2025-01-04');
SELECT batch_start, row_count,
       (SELECT count(*) FROM by_id WHERE at >= batch_start AND at < batch_end) AS stored
FROM incr.batches WHERE model = 'by_id' AND batches = 1 ORDER BY 1;
SELECT count(incr.drop_model(m)) FROM incr.ls() m;

-- Only a superuser sets the retention, and it needs a unit.
SET incr.history_retention = '1 day';
RESET ROLE;
SET incr.history_retention = 30;
SET incr.history_retention = '6m';
SET incr.history_retention = '-2 days';
SET incr.history_retention = 'always';
SET incr.history_retention = '99999999 years';
SET incr.history_retention = '30d';
SET incr.history_retention = 'OFF';
CREATE PROCEDURE backdate(by interval) LANGUAGE sql SECURITY DEFINER AS $$
    UPDATE incr.run_log SET started_at = started_at - by;
    UPDATE incr.test_result SET tested_at = tested_at - by $$;
SET ROLE regress_incr_user;

CREATE VIEW log AS
SELECT string_agg(command || ' ' || status, ', ' ORDER BY run_id) AS runs,
       (SELECT count(*) FROM incr.test_results) > 0 AS test_results
FROM incr.runs;
SELECT incr.create_model('m', 'SELECT at, 1 / n AS share FROM events', event_time => 'at',
                         config => '{"tests": [{"not_null": "share"}]}');
SELECT run_at('2025-01-04') FROM generate_series(1, 2);
INSERT INTO events VALUES (50, '2025-01-02', 0);
SELECT count(*) FROM incr.run(as_of => '2025-01-04', on_error => 'return');
SELECT count(*) FROM incr.retry(on_error => 'return');

-- With no limit all is kept, and otherwise what is young, and what the status is read from.
CALL backdate('40 days');
BEGIN;
SELECT count(*) FROM incr.retry(on_error => 'return');
COMMIT;
TABLE log;
CREATE TABLE before AS SELECT state, last_success, failed, last_error, reason FROM incr.status;
RESET ROLE;
SET incr.history_retention = '1 month';
SET ROLE regress_incr_user;
BEGIN;
SELECT count(*) FROM incr.retry(on_error => 'return');
COMMIT;
TABLE log;
SELECT state, last_success, failed, last_error, reason FROM incr.status EXCEPT TABLE before;

-- A success makes those needless.
DELETE FROM events WHERE n = 0;
CALL backdate('40 days');
SELECT run_at('2025-01-04');
TABLE log;

-- A post_hook that is owed keeps the runs whose rows it is yet to count.
CREATE TABLE knob AS SELECT 0 AS n;
SELECT incr.alter_model('m', '{"post_hook": "SELECT 1 / n FROM knob"}');
INSERT INTO events VALUES (60, '2025-01-02');
BEGIN;
SELECT count(*) FROM incr.run(as_of => '2025-01-04', on_error => 'return');
SELECT count(*) FROM incr.run(as_of => '2025-01-04', on_error => 'return');
CALL backdate('40 days');
SELECT count(*) FROM incr.run(as_of => '2025-01-04', on_error => 'return');
COMMIT;
SELECT count(*) AS runs, sum(rows_written) FILTER (WHERE status <> 'success') AS owed FROM incr.runs;

RESET ROLE;
RESET incr.history_retention;
SET ROLE regress_incr_user;

-- By default, old runs go, and so do all but the last of many noops in a row.
SELECT incr.drop_model('m');
SELECT incr.create_model('m', 'SELECT at, n FROM events', event_time => 'at', config =>
    '{"tests": [{"not_null": "n"}], "ready_when": "SELECT 1 / (n + 1) = 1 FROM knob"}');
CREATE VIEW tally AS SELECT status, count(*) FROM incr.runs GROUP BY 1 ORDER BY 1;
SELECT sum(run_at('2025-01-04')) FROM generate_series(1, 50);
TABLE tally;
INSERT INTO events VALUES (70, '2025-01-03 12:00');
SELECT sum(run_at('2025-01-05')) FROM generate_series(1, 50);
TABLE tally;

-- Skipped runs count as noops, and do not push the last success out.
CREATE TABLE success AS SELECT last_success FROM incr.status;
UPDATE knob SET n = 1;
SELECT sum(run_at('2025-01-05')) FROM generate_series(1, 50);
TABLE tally;
CALL backdate('31 days');
SELECT run_at('2025-01-05');
TABLE tally;
SELECT state, last_success = (TABLE success) AS same_success, (SELECT count(*) FROM incr.test_results)
FROM incr.status;

-- A run that fails before it starts prunes too.
UPDATE knob SET n = -1;
CALL backdate('31 days');
SELECT status FROM incr.run(on_error => 'return');
TABLE tally;

RESET ROLE;
DROP SCHEMA monitor_history CASCADE;
