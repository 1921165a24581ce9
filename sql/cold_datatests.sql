-- Where cold storage meets data tests, stopped runs and backfills that rebuild.
\set schema cold_tests
\i sql/include/begin.sql
\set VERBOSITY terse

CREATE TABLE events AS
SELECT i AS id, date '2025-12-31' + i AS day, i AS amount, 'c' || i AS code
FROM generate_series(1, 10) i;
\set now 'as_of => ''2026-01-11'', on_error => ''return'''
\set result 'status, inserted, updated, deleted, message'

-- A unique test sees the cold rows, also if it is on the key, and also for a key that moves.
SELECT incr.create_model('fact', 'TABLE events', unique_key => 'id', event_time => 'day',
    config => '{"cold_storage": "5 days", "tests": [{"unique": "id"}, {"unique": "code"}]}');
SELECT :result FROM incr.run_model('fact', :now);
INSERT INTO events VALUES (11, '2026-01-09', 11, 'c2');
SELECT :result FROM incr.run_model('fact', :now);
DELETE FROM events WHERE id = 11;
UPDATE events SET day = '2026-01-09' WHERE id = 2;
SELECT :result FROM incr.run_model('fact', :now);
UPDATE events SET day = '2026-01-02' WHERE id = 2;
UPDATE events SET day = '2026-01-10', code = 'c3' WHERE id = 8;
SELECT :result FROM incr.run_model('fact', :now);
UPDATE events SET code = 'c8' WHERE id = 8;
SELECT :result FROM incr.run_model('fact', :now);
SELECT test, status FROM incr.test('fact');
SELECT oracle('fact');

-- So it does where only some keys of a batch are recomputed.
CREATE TABLE many AS SELECT i AS id, date '2026-01-01' + i / 50 * 9 AS day FROM generate_series(1, 99) i;
SELECT incr.create_model('wide', 'TABLE many', unique_key => 'id', event_time => 'day',
    config => '{"cold_storage": "5 days"}');
SELECT :result FROM incr.run_model('wide', :now);
INSERT INTO many VALUES (1, '2026-01-10');
SELECT :result FROM incr.run_model('wide', :now);

-- A new test finds what got in before it, and so does a test of the range alone.
SELECT incr.alter_model('wide', '{"tests": [{"unique": "id"}]}');
SELECT :result FROM incr.run_model('wide', :now);
SELECT status, failures FROM incr.test('wide', '2026-01-10');
DELETE FROM many WHERE id = 1 AND day = '2026-01-10';
SELECT :result FROM incr.run_model('wide', :now);
INSERT INTO many VALUES (2, '2026-01-10');
SELECT reason FROM incr.plan('wide', as_of => '2026-01-11');
SELECT :result FROM incr.run_model('wide', :now);

-- A rebuild leaves a tolerance one for each batch, and no run fails on cold rows that it cannot fix.
UPDATE events SET day = '2026-01-08' WHERE id = 8;
SELECT incr.create_model('odd', 'SELECT day, nullif(id % 2, 0) AS odd FROM events', event_time => 'day',
    config => '{"cold_storage": "5 days", "tests": [{"not_null": "odd", "tolerate": 1}]}');
SELECT status FROM incr.run_model('odd', :now);
SELECT status FROM incr.run_model('odd', :now, full_refresh => true);
SELECT incr.create_model('odd', 'SELECT day, nullif(id % 2, 0) AS odd, code FROM events',
    event_time => 'day', config => '{"cold_storage": "5 days"}');
SELECT status FROM incr.run_model('odd', :now);
SELECT incr.alter_model('odd', '{"tests": [{"not_null": "code"}]}');
SELECT status FROM incr.run_model('odd', :now);
SELECT status, failures FROM incr.test('odd');
SELECT incr.alter_model('odd', '{"tests": [{"not_null": "odd"}]}');
SELECT :result FROM incr.run_model('odd', :now);

-- A backfill that finds a new definition applies it to the cold batches of its range, and no others.
SELECT incr.create_model('fact', 'SELECT id, day, amount * 10 AS amount, code FROM events',
    unique_key => 'id', event_time => 'day', config => '{"cold_storage": "5 days"}');
SELECT status FROM incr.backfill('fact', '2026-01-02', '2026-01-04');
SELECT array_agg(amount ORDER BY id) FROM fact;
DELETE FROM events WHERE id = 2;
SELECT :result FROM incr.run_model('fact');

-- Batches that a run left stale or failed go cold with their old rows, before the purge is seen.
CREATE TABLE loads AS SELECT i AS id, date '2025-12-31' + i AS day FROM generate_series(1, 10) i;
SELECT incr.create_model('kept', 'TABLE loads', event_time => 'day',
    config => '{"cold_storage": "8 days", "tests": [{"not_null": "id"}]}');
SELECT status FROM incr.run_model('kept', :now);
INSERT INTO loads VALUES (NULL, '2026-01-03');
SELECT status, failed FROM incr.run_model('kept', :now);
SELECT incr.alter_model('kept', '{"pre_hook": "SELECT 1 / 0"}');
SELECT incr.invalidate('kept');
SELECT status FROM incr.run_model('kept', :now);
SELECT incr.alter_model('kept', '{"pre_hook": null}');
DELETE FROM loads WHERE day < '2026-01-06';
SELECT :result FROM incr.run_model('kept', as_of => '2026-01-14');
SELECT array_agg(id ORDER BY id) FROM kept;
SELECT state, cold_batches, cold_changes FROM incr.status WHERE model = 'kept';

-- Without its time column, a table that is altered in place would lose them all.
SELECT incr.create_model('flat', 'TABLE kept', event_time => 'day',
    config => '{"cold_storage": "8 days", "partition_size": "none", "on_schema_change": "append_new_columns"}');
SELECT status FROM incr.run_model('flat', :now);
ALTER TABLE flat RENAME day TO date;
SELECT :result FROM incr.run_model('flat', :now);

DROP SCHEMA cold_tests CASCADE;
