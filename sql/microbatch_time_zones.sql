-- Batches and partitions in time zones, and across changes of the clock.
\set schema microbatch_time_zones
\i sql/include/begin.sql

CREATE TABLE ev (id serial, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);
\set daily 'SELECT date_trunc(''day'', ts) AS day, sum(v) AS total FROM ev GROUP BY 1'
\set plain 'SELECT ts, v FROM ev'

CREATE PROCEDURE start_over(query text, event_time text, config jsonb DEFAULT '{}')
LANGUAGE sql AS $$
    SELECT incr.drop_model(model) FROM incr.models WHERE model = 'm';
    DELETE FROM ev;
    SELECT incr.create_model('m', query, event_time => event_time, config => config);
$$;

-- The client's zone neither moves a row nor doubles it.
CALL start_over(:'plain', 'ts');
INSERT INTO ev (ts) VALUES ('2025-05-02 02:00+00');
SET timezone = 'America/Denver';
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-03');
SET timezone = 'UTC';
SELECT :counts FROM incr.backfill('m', '2025-05-01', '2025-05-03');
TABLE m;
SELECT batch_start, row_count FROM incr.batches WHERE model = 'm' AND row_count > 0;

-- Quarters of an hour while the clock goes back, with a run at each 02:30.
CALL start_over(:'plain', 'ts',
    '{"batch_size": "15 minutes", "timezone": "Europe/Berlin", "track_changes": false}');
CREATE PROCEDURE add_minutes(until timestamptz) LANGUAGE sql AS $$
    INSERT INTO ev (ts)
    SELECT generate_series(coalesce(max(ts) + '1 minute', '2025-10-26 00:00+02'),
                           until - interval '1 minute', '1 minute') FROM ev
$$;
CALL add_minutes('2025-10-26 02:30+02');
SELECT :counts FROM incr.run_model('m', as_of => '2025-10-26 02:30+02');
CALL add_minutes('2025-10-26 02:30+01');
SELECT :counts FROM incr.run_model('m', as_of => '2025-10-26 02:30+01');
CALL add_minutes('2025-10-27 00:00+01');
SELECT :counts FROM incr.run_model('m', as_of => '2025-10-27');
SELECT count(*), batch_end - batch_start AS length, row_count, oracle('m')
FROM incr.batches WHERE model = 'm' GROUP BY 2, 3;

-- A change on each local midnight, over three partitions of the source.
CREATE TABLE parts (ts timestamptz PRIMARY KEY, v integer) PARTITION BY RANGE (ts);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (MINVALUE) TO ('2025-03-25');
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM ('2025-03-25') TO ('2025-04-01');
CREATE TABLE parts_3 PARTITION OF parts FOR VALUES FROM ('2025-04-01') TO (MAXVALUE);
CREATE VIEW midnights AS
SELECT (timestamp '2025-03-20' + n * interval '1 day') AT TIME ZONE 'Europe/Prague' AS ts
FROM generate_series(0, 19) n;
INSERT INTO parts VALUES ('2025-03-01 12:00', 1);
CALL start_over(replace(:'daily', 'ev', 'parts'), 'day', '{"timezone": "Europe/Prague"}');
SELECT status, inserted FROM incr.run_model('m', as_of => '2025-05-01');
INSERT INTO parts SELECT ts, 1 FROM midnights;
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-01');
INSERT INTO parts SELECT ts, 2 FROM midnights ON CONFLICT (ts) DO UPDATE SET v = excluded.v;
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-01');
SELECT oracle('m');

-- Hours in a zone that is 5:45 ahead.
CALL start_over('SELECT date_trunc(''hour'', ts) AS hour, sum(v) FROM ev GROUP BY 1', 'hour',
                '{"batch_size": "hour", "timezone": "Asia/Kathmandu"}');
INSERT INTO ev (ts) SELECT generate_series(timestamptz '2025-05-01', '2025-05-01 06:00', '1 hour');
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-01 07:00+00');
INSERT INTO ev (ts) VALUES ('2025-05-01 02:14:59');
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-01 07:00+00');
SELECT *, oracle('m') FROM last_batches('m');

-- An empty source, a zone and no begin.
CALL start_over(:'daily', 'day', '{"timezone": "Asia/Tokyo"}');
SELECT batches, failed FROM incr.run_model('m', as_of => '2025-05-01 12:00');
INSERT INTO ev (ts) VALUES ('2025-05-01 01:00+09');
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-01 12:00');
SELECT *, oracle('m') FROM last_batches('m');

-- A plain timestamp from a clock that is ahead of the model's zone, tracked and not.
CALL start_over('SELECT ts FROM ev', 'ts');
CREATE TABLE wall (ts timestamp);
SELECT incr.create_model('wall_' || tracked, 'TABLE wall', event_time => 'ts', batch_size => 'hour',
                         config => jsonb_build_object('track_changes', tracked))
FROM (VALUES (true), (false)) t (tracked);
SET timezone = 'Europe/Istanbul';
INSERT INTO wall VALUES (localtimestamp);
SELECT model, inserted FROM incr.run('*');
INSERT INTO wall VALUES (localtimestamp);
SELECT model, inserted FROM incr.run('*');
SELECT oracle('wall_true'), oracle('wall_false');
SET timezone = 'UTC';

-- Each of the two hours that have one name gets a partition.
CALL start_over(:'plain', 'ts',
                '{"batch_size": "hour", "partition_size": "hour", "timezone": "Europe/Madrid"}');
INSERT INTO ev (ts) VALUES ('2025-10-26 00:30'), ('2025-10-26 01:30');
SELECT :counts FROM incr.run_model('m', as_of => '2025-10-26 02:00+00');
SELECT * FROM partitions('m');
SELECT oracle('m');

-- Partitions have the model's bounds, whoever builds them.
CALL start_over(:'plain', 'ts', '{"partition_size": "day", "timezone": "Europe/Paris"}');
INSERT INTO ev (ts) VALUES ('2025-05-01 21:59');
SET timezone = 'Australia/Perth';
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-02');
SET timezone = 'UTC';
INSERT INTO ev (ts) VALUES ('2025-05-01 22:00');
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-03');
SELECT * FROM partitions('m');

DROP SCHEMA microbatch_time_zones CASCADE;
