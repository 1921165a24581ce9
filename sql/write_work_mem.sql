-- Writes that do not fit in memory.
\set schema write_work_mem
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
RESET client_min_messages;

-- Changed keys, and the rows of a diff, may outgrow work_mem.
CREATE TABLE wide AS SELECT i AS id, '2025-05-01'::date + i % 3 AS ts, 0 AS v
FROM generate_series(1, 40000) i;
SELECT incr.create_model('by_key', 'TABLE wide', unique_key => 'id');
SELECT incr.create_model('by_time', 'TABLE wide', event_time => 'ts', unique_key => 'id');
SELECT model, inserted FROM incr.run() ORDER BY 1;
UPDATE wide SET v = 1 WHERE id <= 8000;
SET work_mem = '64kB';
SELECT model, updated, message FROM incr.run() ORDER BY 1;
RESET work_mem;
SELECT oracle('by_key'), oracle('by_time');
SELECT incr.drop_model('by_key'), incr.drop_model('by_time');

SET client_min_messages = warning;
DROP SCHEMA write_work_mem CASCADE;
