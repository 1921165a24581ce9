-- Steering a microbatch model: plan, invalidate, full refresh, order, caps, threads and verify.
\set schema operate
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

-- invalidate marks whole batches for the next run, also inside an empty stretch.
UPDATE ev SET v = 2;
INSERT INTO ev VALUES (20, '2025-05-04 01:00', 1);
SELECT incr.invalidate('m', '2025-05-01 10:00', '2025-05-01 11:00');
SELECT incr.invalidate('m', '2025-05-04', '2025-05-05');
SELECT state, (SELECT status FROM incr.batches WHERE batch_start = '2025-05-01') FROM incr.status;
SELECT :planned FROM incr.plan('m', :now);
SELECT :counts FROM incr.run_model('m', :now);
SELECT * FROM last_batches('m');

-- verify counts what an untracked model missed, and repair mends it, in a range or all over.
INSERT INTO ev VALUES (21, '2025-05-02 01:00', 1);
DELETE FROM ev WHERE id = 20;
SELECT * FROM incr.verify('m');
SELECT * FROM incr.verify('m', '2025-05-01', '2025-05-02');
SELECT * FROM incr.verify('m', '2025-05-04', '2025-05-05', repair => true);
SELECT * FROM incr.verify('m', repair => true);
SELECT *, oracle('m') FROM incr.verify('m');

-- With a key, a changed row is differing; floats may differ by rounding, and no more.
CREATE TABLE floats (id integer, ts timestamptz, x float8);
INSERT INTO floats VALUES (1, '2025-05-01', 0.3), (2, '2025-05-01', 1), (3, '2025-05-01', 'NaN');
SELECT incr.create_model('f', 'TABLE floats', event_time => 'ts', unique_key => 'id',
                         config => '{"track_changes": false}');
SELECT status FROM incr.run_model('f', :now);
UPDATE floats SET x = 0.1::float8 + 0.2 WHERE id = 1;
SELECT * FROM incr.verify('f');
UPDATE floats SET x = 1.001 WHERE id = 2;
SELECT * FROM incr.verify('f');
SELECT :counts FROM incr.backfill('f', '2025-05-01', '2025-05-02');
SELECT incr.drop_model('f');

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

-- max_batches caps a run, from either end, and the next goes on; with an index and without.
CREATE TABLE days AS SELECT generate_series(timestamptz '2025-05-01', '2025-05-05', '1 day') AS ts;
CREATE FUNCTION capped(config jsonb) RETURNS TABLE (batches bigint, state text, stored text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('c', 'TABLE days', event_time => 'ts', config => config);
    FOR run IN 1 .. 4 LOOP
        batches := (incr.run_model('c', as_of => '2025-05-06')).batches;
        state := (SELECT s.state FROM incr.status s WHERE model = 'c');
        stored := (SELECT string_agg(to_char(ts, 'DD'), ' ' ORDER BY ts) FROM c);
        RETURN NEXT;
    END LOOP;
    PERFORM incr.drop_model('c');
END $$;
SELECT * FROM capped('{"max_batches": 2}');
SELECT * FROM capped('{"max_batches": 2, "newest_first": true}');
CREATE INDEX ON days (ts);
SELECT * FROM capped('{"max_batches": 2}');
SELECT * FROM capped('{"max_batches": 2, "newest_first": true}');
-- The batches that lookback reopens must not use up the cap for ever.
SELECT * FROM capped('{"max_batches": 2, "newest_first": true, "track_changes": false}');

-- max_delete stops a run that would remove most of a big table, before it removes any.
CREATE TABLE big AS
SELECT n AS id, timestamptz '2025-05-01' + n % 4 * interval '1 day' AS ts FROM generate_series(1, 12000) n;
CREATE INDEX ON big (ts);
SELECT incr.create_model('guarded', 'TABLE big', event_time => 'ts');
SELECT incr.create_model('guarded_table', 'TABLE big');
SELECT model, inserted FROM incr.run(:now);
DELETE FROM big WHERE id > 3000;
SELECT incr.run_model('guarded', :now); \echo :SQLSTATE
SELECT incr.run_model('guarded_table'); \echo :SQLSTATE
SELECT status FROM incr.backfill('guarded', '2025-05-01', '2025-05-05', on_error => 'return');
SELECT (SELECT count(*) FROM guarded) AS guarded, (SELECT count(*) FROM guarded_table) AS guarded_table;
SELECT incr.alter_model(model, '{"max_delete": "80%"}') FROM incr.models;
SELECT model, status, deleted FROM incr.run(:now);
-- A small table may be emptied.
TRUNCATE big;
SELECT model, status, deleted FROM incr.run(:now);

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

DROP SCHEMA operate CASCADE;
