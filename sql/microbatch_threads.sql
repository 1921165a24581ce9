-- Batches that several workers build at once.
\set schema microbatch_threads
\i sql/include/begin.sql
\set now 'as_of => ''2025-05-07'''

-- Threads give the same table and the same counts, also when some batches fail.
CREATE TABLE hours AS
SELECT n AS id, timestamptz '2025-01-25' + n * interval '5 hours' AS ts, n % 100 AS v
FROM generate_series(1, 400) n;
CREATE INDEX ON hours (ts);
SELECT incr.create_model('threaded', 'SELECT id, ts, 1000 / v AS r FROM hours', event_time => 'ts',
                         unique_key => 'id', config => '{"indexes": [{"columns": ["r"]}]}');
SELECT status, batches, failed FROM incr.run_model('threaded', :now, threads => 4, on_error => 'return');
UPDATE hours SET v = v + 1;
SELECT status, failed FROM incr.run_model('threaded', :now, threads => 4);
SELECT oracle('threaded');
-- Every key moves to another batch at once.
UPDATE hours SET ts = timestamptz '2025-01-25' + (401 - id) * interval '5 hours';
SELECT status, failed FROM incr.run_model('threaded', :now, threads => 4);
SELECT oracle('threaded'), sum(row_count) FROM incr.batches WHERE model = 'threaded';

DROP SCHEMA microbatch_threads CASCADE;
