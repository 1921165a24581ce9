-- What holds for a run as a whole, however it is divided among keys, workers and steps.
\set schema test_run_parts
\i sql/include/begin.sql

-- max_delete counts all the parts of a set of keys that is split to find a bad one.
CREATE TABLE items AS SELECT i AS id, 1 AS divisor FROM generate_series(1, 12000) i;
SELECT incr.create_model('shares', 'SELECT id, 1 / divisor AS share FROM items', unique_key => 'id');
SELECT status FROM incr.run_model('shares');
DELETE FROM items WHERE id <= 8000;
UPDATE items SET divisor = 0 WHERE id = 12000;
SELECT status, deleted, message LIKE '%more than its max_delete%' AS stopped
FROM incr.run_model('shares', on_error => 'return');
SELECT count(*) FROM shares;

-- A changed definition renews the audit columns, whichever worker writes the batch.  The foreign
-- key has the table changed in place.
CREATE TABLE events AS SELECT i AS id, date '2025-01-01' + i AS day FROM generate_series(0, 3) i;
SELECT incr.create_model('audited', $$ SELECT id, day, timestamptz '2000-01-01' AS loaded FROM events $$,
                         event_time => 'day', config => '{"constraints": ["UNIQUE (id, day)"]}');
SELECT status FROM incr.run_model('audited', as_of => '2025-01-05');
CREATE TABLE notes (id int, day date, FOREIGN KEY (id, day) REFERENCES audited (id, day));
SELECT incr.create_model('audited', 'SELECT id, day, now() AS loaded FROM events',
                         event_time => 'day', config => '{"constraints": ["UNIQUE (id, day)"]}');
SELECT status, message FROM incr.run_model('audited', as_of => '2025-01-05', threads => 2);
SELECT count(*) FILTER (WHERE loaded > '2000-01-01') AS renewed FROM audited;

-- The error of a later step is not mixed up with a history's remarks.
SELECT incr.create_model('log', 'SELECT nullif(id, 0) AS id FROM events', watermark => 'id',
                         config => '{"post_hook": "SELECT 1 / 0"}');
\set VERBOSITY terse
SELECT status FROM incr.run_model('log');

-- One range of times serves a whole selection: a history whose watermark is a number is tested whole.
SELECT incr.alter_model('log', '{"post_hook": null, "tests": {"not_null": "id"}}'),
       incr.alter_model('audited', '{"tests": {"not_null": "id"}}');
SELECT model, row_count, failures FROM incr.test('log audited', '2025-01-02', '2025-01-04');
SELECT model, row_count, failures FROM incr.test('log', event_time_end => date '2025-01-04');
SELECT model, row_count, failures FROM incr.test('log', 2, 4);
SELECT model, row_count, failures FROM incr.test('log', 'soon');

DROP SCHEMA test_run_parts CASCADE;
