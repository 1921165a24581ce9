-- Steering a microbatch model that is not tracked: plan, invalidate, verify and full refresh.
\set schema microbatch_invalidate
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer) WITH (autovacuum_enabled = false);
INSERT INTO ev SELECT n, timestamptz '2025-05-01' + n * interval '12 hours', 1
FROM generate_series(0, 11) n WHERE n NOT BETWEEN 4 AND 7;
CREATE INDEX ON ev (ts);
ANALYZE ev;
SELECT incr.create_model('m', 'SELECT id, ts, 10 / v AS r FROM ev', event_time => 'ts',
                         lookback => 0, config => '{"track_changes": false}');
\set now 'as_of => ''2025-05-07'''
\set planned 'batch_start::date, batch_end::date, batches, reason, method'

-- plan tells what the run then does, and changes nothing.
SELECT :planned, estimated_rows > 0 AS has_rows FROM incr.plan('m', :now);
SELECT (SELECT count(*) FROM m) AS rows, (SELECT count(*) FROM incr.runs) AS runs, state FROM incr.status;
SELECT :counts FROM incr.run_model('m', :now);
SELECT * FROM last_batches('m');
SELECT :planned FROM incr.plan('m', :now);
SELECT :planned FROM incr.plan('m', event_time_start => '2025-05-01 12:00', event_time_end => '2025-05-02');
SELECT sum(batches) FROM incr.plan('m', full_refresh => true, :now);

-- invalidate makes whole batches stale, also inside an empty stretch.
UPDATE ev SET v = 2;
INSERT INTO ev VALUES (20, '2025-05-04 01:00', 1);
SELECT incr.invalidate('m', '2025-05-01 10:00', '2025-05-01 11:00');
SELECT incr.invalidate('m', '2025-05-04', '2025-05-05');
SELECT state, (SELECT status FROM incr.batches WHERE batch_start = '2025-05-01') FROM incr.status;
SELECT :planned FROM incr.plan('m', :now);
SELECT :counts FROM incr.run_model('m', :now);
SELECT * FROM last_batches('m');

-- verify counts what an untracked model missed, and repair fixes it, in a range or all over.
INSERT INTO ev VALUES (21, '2025-05-02 01:00', 1);
DELETE FROM ev WHERE id = 20;
SELECT * FROM incr.verify('m');
SELECT * FROM incr.verify('m', '2025-05-01', '2025-05-02');
SELECT * FROM incr.verify('m', '2025-05-04', '2025-05-05', repair => true);
SELECT * FROM incr.verify('m', repair => true);
SELECT *, oracle('m') FROM incr.verify('m');

-- Invalidating all, and a full refresh, each reach every batch.
UPDATE ev SET v = 5;
SELECT incr.invalidate('m');
SELECT status, batches FROM incr.run_model('m', :now);
SELECT oracle('m');
UPDATE ev SET v = 10;
DELETE FROM ev WHERE ts < '2025-05-02';
SELECT status FROM incr.run_model('m', full_refresh => true, :now);
SELECT oracle('m');

-- A full refresh that fails loses no row, and a retry finishes it.
UPDATE ev SET v = CASE id WHEN 2 THEN 0 ELSE 1 END;
SELECT failed FROM incr.run_model('m', full_refresh => true, :now, on_error => 'return');
SELECT count(*) FROM m;
UPDATE ev SET v = 1;
SELECT status FROM incr.retry('m');
SELECT oracle('m');
SELECT incr.drop_model('m');

DROP SCHEMA microbatch_invalidate CASCADE;
