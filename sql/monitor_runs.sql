-- What runs and batches record of their reasons and costs.
\set schema monitor_runs
\i sql/include/begin.sql

CREATE VIEW last_runs AS
SELECT DISTINCT ON (model) model, status, reason, rows_read, rows_written, min_event_time,
       max_event_time, partitions_scanned AS scanned, partitions,
       buffers_hit + buffers_read > 0 AS buffers, wal_bytes > 0 AS wal
FROM incr.runs ORDER BY model, run_id DESC;
CREATE VIEW batches AS
SELECT model, batch_start::date AS day, status, reason, row_count, rows_read, rows_written,
       min_event_time, max_event_time, partitions_scanned AS scanned, partitions
FROM incr.batches WHERE row_count > 0 OR status = 'failed' ORDER BY 1, 2;

CREATE TABLE events (id integer, at timestamptz, n integer) PARTITION BY RANGE (at);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO ('2025-01-02');
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM ('2025-01-02') TO ('2025-01-03');
CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM ('2025-01-03') TO ('2025-01-05')
    PARTITION BY RANGE (at);
CREATE TABLE events_3a PARTITION OF events_3 FOR VALUES FROM ('2025-01-03') TO ('2025-01-04');
CREATE TABLE events_3b PARTITION OF events_3 FOR VALUES FROM ('2025-01-04') TO ('2025-01-05');
INSERT INTO events SELECT i, timestamptz '2025-01-01 01:00' + i * interval '6 hours', 1
FROM generate_series(0, 11) i;

-- A batch reads its one partition, and the rows that the filter drops count as read.
SELECT incr.create_model('facts', 'SELECT id, at, 10 / n AS share FROM events WHERE id <> 4',
                         event_time => 'at', unique_key => 'id, at');
SELECT status FROM incr.run_model('facts', as_of => '2025-01-04');
SELECT reason, rows_written, min_event_time, max_event_time FROM last_runs;
UPDATE events SET n = 2 WHERE id = 6;
SELECT status FROM incr.run_model('facts', as_of => '2025-01-04');
TABLE last_runs;
SELECT * FROM batches WHERE day = '2025-01-02';

-- A run with nothing to do has no reason, and a failed batch has no times.
SELECT status FROM incr.run_model('facts', as_of => '2025-01-04');
SELECT status, reason, rows_read, rows_written, min_event_time, scanned FROM last_runs;
UPDATE events SET n = 0 WHERE id = 9;
SELECT incr.invalidate('facts', '2025-01-01', '2025-01-02');
SELECT status FROM incr.run_model('facts', as_of => '2025-01-04', on_error => 'return');
SELECT status, reason, rows_written, min_event_time, max_event_time FROM last_runs;
SELECT day, status, reason, row_count, rows_read, rows_written FROM batches;
UPDATE events SET n = 1 WHERE id = 9;

-- Several workers add up, and a run costs at least what its batches do.
SELECT status FROM incr.backfill('facts', '2025-01-01', '2025-01-04', threads => 2);
SELECT reason, rows_written, min_event_time, max_event_time, scanned, partitions FROM last_runs;
SELECT sum(b.rows_read) AS read_by_batches, r.rows_read >= sum(b.rows_read) AS rows,
       r.buffers_hit >= sum(b.buffers_hit) AND min(b.buffers_hit) > 0 AS buffers,
       r.wal_bytes >= sum(b.wal_bytes) AS wal
FROM incr.batches b JOIN incr.runs r USING (run_id) WHERE r.command = 'backfill'
GROUP BY r.rows_read, r.buffers_hit, r.wal_bytes;
SELECT incr.drop_model('facts');

-- Every strategy, inline.  Parallel workers' rows are counted too.
SELECT count(incr.create_model(replace(s, '+', '_'), 'SELECT id, at, n FROM events', s,
       unique_key => CASE WHEN s IN ('keyed', 'merge', 'delete+insert', 'snapshot') THEN 'id' END,
       watermark => CASE WHEN s IN ('merge', 'append') THEN 'at' END))
FROM unnest('{keyed,materialized_view,view,merge,append,delete+insert,snapshot}'::text[]) s;
SELECT incr.create_model('whole', 'SELECT sum(n) FROM events');
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT count(*) FROM incr.run();
COMMIT;
TABLE last_runs;
INSERT INTO events VALUES (20, '2025-01-04 12:00', 1), (21, '2025-01-01 12:00', 1);
SELECT count(*) FROM incr.run();
SELECT model, reason, rows_written, min_event_time, max_event_time FROM last_runs;
SELECT status FROM incr.backfill('merge', '2025-01-02', '2025-01-03');
SELECT * FROM last_runs WHERE model = 'merge';
SELECT count(incr.drop_model(m)) FROM incr.ls() m;

-- Batches that share one scan have their own times.  A local time is shown as an instant.
CREATE TABLE visits AS
SELECT i AS id, timestamp '2025-01-01 10:00' + i * interval '12 hours' AS at
FROM generate_series(0, 19) i;
ANALYZE visits;
SELECT incr.create_model('local', 'SELECT * FROM visits', event_time => 'at', unique_key => 'id',
                         config => '{"timezone": "Asia/Tokyo"}');
SELECT status FROM incr.run_model('local', as_of => '2025-01-11');
SELECT min_event_time, max_event_time, rows_written, scanned FROM last_runs;
SELECT row_count, rows_written, min_event_time, max_event_time FROM batches LIMIT 2;

-- A rebuild gives what changed as its reason.
SELECT incr.create_model('local', 'SELECT *, 1 AS one FROM visits', event_time => 'at',
                         unique_key => 'id', config => '{"timezone": "Asia/Tokyo"}');
SELECT status FROM incr.run_model('local', as_of => '2025-01-11');
SELECT reason, rows_written FROM last_runs;

DROP SCHEMA monitor_runs CASCADE;
