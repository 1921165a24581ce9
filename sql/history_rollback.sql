-- Neither a rollback, nor the end of the version that it left, loses a row.
\set schema history_rollback
\i sql/include/begin.sql
\i test/lib/history.sql

-- Messages name the schema of the previous version, which has the model's number in it.
CREATE FUNCTION roll_back(model text, discard_rows boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM incr.rollback(model, discard_rows);
    RETURN 'done';
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    GET STACKED DIAGNOSTICS detail = pg_exception_detail;
    RETURN SQLERRM || ': ' || detail;
END $$;

CREATE TABLE feed AS SELECT 1 AS id, 1 AS seq, 10 AS v;
CREATE FUNCTION deploy(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT incr.create_model('appended', query, watermark => 'seq', config => '{"keep_previous": "1 day"}'),
           incr.create_model('merged', query, watermark => 'seq', unique_key => 'id',
                             config => '{"keep_previous": "1 day"}');
    SELECT DISTINCT status FROM incr.ls() name, incr.run_model(name, full_refresh => true);
$$;
SELECT deploy('TABLE feed');
SELECT deploy('SELECT id, seq, -v AS v, 1 AS more FROM feed');

-- Rows that the source still has are no obstacle, whatever the new query made of them.
INSERT INTO feed VALUES (2, 2, 20);
SELECT run('appended'), run('merged');
BEGIN;
SELECT roll_back('appended'), roll_back('merged');
SELECT run('appended'), run('merged'), oracle('appended', 'TABLE feed'), oracle('merged', 'TABLE feed');
ROLLBACK;

-- Those that it has lost are.  A merge knows that the previous version has its own form of row 1.
DELETE FROM feed;
SELECT roll_back('appended');
SELECT roll_back('merged');
SELECT count(*) FROM appended;
SELECT roll_back('appended', discard_rows => true);
SELECT oracle('appended', 'VALUES (1, 1, 10)');
SELECT previous FROM incr.status WHERE model = 'merged' \gset
INSERT INTO :previous VALUES (2, 2, 20);
SELECT roll_back('merged');
SELECT oracle('merged', 'VALUES (1, 1, 10), (2, 2, 20)');

-- What was discarded, or copied, goes with its version.
SELECT DISTINCT incr.alter_model(name, '{"keep_previous": "1 millisecond"}') FROM incr.ls() name, pg_sleep(0.01);
SELECT DISTINCT status FROM pg_sleep(0.01), incr.run();
SELECT count(previous), to_regclass('merged_2'), to_regclass('appended_2') FROM incr.status WHERE model IN ('merged', 'appended');

-- A row leaves the source between the rollback and the next run, when keep_previous has run out.
SELECT incr.drop_model('merged');
INSERT INTO feed VALUES (1, 1, 10);
SELECT incr.create_model('appended', 'SELECT *, 1 AS more FROM feed', watermark => 'seq',
                         config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('appended', full_refresh => true);
INSERT INTO feed VALUES (3, 3, 30);
SELECT run('appended');
SELECT roll_back('appended');
DELETE FROM feed;
SELECT inserted FROM pg_sleep(0.01), incr.run_model('appended');
SELECT * FROM appended_2 ORDER BY id;
SELECT previous IS NULL FROM incr.status WHERE model = 'appended';

-- Rows that are due for cold storage count as cold, and the option outlasts the rollback.
CREATE TABLE events AS SELECT i AS id, current_date - i AS day FROM generate_series(1, 50) i;
SELECT incr.create_model('daily', 'SELECT * FROM events WHERE id > 0', event_time => 'day',
                         config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('daily');
SELECT incr.create_model('daily', 'SELECT *, 1 AS more FROM events', event_time => 'day',
                         config => '{"keep_previous": "1 day"}');
INSERT INTO events VALUES (100, current_date - 45);
SELECT status FROM incr.run_model('daily');
SELECT incr.alter_model('daily', '{"cold_storage": "30 days"}');
DELETE FROM events WHERE id > 40;
SELECT roll_back('daily');
SELECT status FROM incr.run_model('daily');
SELECT count(*) FROM daily;
SELECT config -> 'cold_storage' FROM incr.models WHERE model = 'daily';

-- A backfill adds a row to a batch that is cold in both versions.
INSERT INTO events VALUES (101, current_date - 35);
SELECT inserted FROM incr.backfill('daily', current_date - 35, current_date - 34);
DELETE FROM events WHERE id > 33;
SELECT roll_back('daily');
SELECT status FROM incr.run_model('daily');
SELECT count(*) FROM daily;

-- Batches became old enough, and were purged, while the model did not run.
CREATE TABLE visits AS SELECT 1 AS id, date '2025-01-01' AS day;
SELECT incr.create_model('paused', 'TABLE visits', event_time => 'day',
                         config => '{"keep_previous": "1 day", "cold_storage": "30 days"}');
SELECT status FROM incr.run_model('paused', as_of => '2025-01-02');
SELECT status FROM incr.run_model('paused', full_refresh => true, as_of => '2025-01-02');
INSERT INTO visits VALUES (2, '2025-01-05');
SELECT inserted FROM incr.run_model('paused', as_of => '2025-01-06');
DELETE FROM visits;
SELECT roll_back('paused');
SELECT deleted FROM incr.run_model('paused');
SELECT oracle('paused', $$VALUES (1, '2025-01-01'), (2, '2025-01-05')$$);

DROP SCHEMA history_rollback CASCADE;
