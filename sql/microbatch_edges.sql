-- Where a batch starts and ends, and when it is final.
\set schema microbatch_edges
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

-- Days on which no run happened are built.
CALL start_over(:'daily', 'day', '{"track_changes": false}');
INSERT INTO ev (ts) SELECT generate_series(timestamptz '2025-04-01 08:00', '2025-04-10 08:00', '1 day');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-10 09:20');
INSERT INTO ev (ts) SELECT generate_series(timestamptz '2025-04-10 12:00', '2025-04-17', '12 hours');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-17 09:20');
SELECT oracle('m');

-- With no lookback, a batch that was built while open is finished.
CALL start_over(:'daily', 'day', '{"track_changes": false, "lookback": 0}');
INSERT INTO ev (ts) VALUES ('2025-04-09 08:00');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-09 09:20');
INSERT INTO ev (ts) VALUES ('2025-04-09 15:00');
SELECT :counts FROM incr.run_model('m', as_of => '2025-04-10 09:20');
TABLE m;

-- Weeks that start on Sunday, and days that start at 06:00.
CALL start_over(:'plain', 'ts', '{"batch_size": "week", "batch_origin": "sunday"}');
INSERT INTO ev (ts) VALUES ('2025-05-03 23:59'), ('2025-05-04'), ('2025-05-12');
SELECT :counts FROM incr.run_model('m', as_of => '2025-05-13');
SELECT to_char(batch_start, 'Dy') AS weekday, * FROM last_batches('m');
CALL start_over(:'plain', 'ts', '{"batch_origin": "06:00", "timezone": "America/New_York"}');
INSERT INTO ev (ts) VALUES ('2025-03-08 05:59-05'), ('2025-03-09 05:59-04'), ('2025-03-09 06:00-04');
SELECT :counts FROM incr.run_model('m', as_of => '2025-03-09 12:00');
SELECT * FROM last_batches('m');

-- A backfill of one day takes its first and last microsecond, and not the next midnight.
CALL start_over(:'plain', 'ts');
INSERT INTO ev (ts) VALUES ('2025-05-01 23:59:59.999999'), ('2025-05-02'), ('2025-05-02 12:00'),
                           ('2025-05-02 23:59:59.999999'), ('2025-05-03');
SELECT :counts FROM incr.backfill('m', '2025-05-02', '2025-05-03');
SELECT ts FROM m ORDER BY ts;

-- An open batch is never final, tracked or not.
\set monthly 'SELECT date_trunc(''month'', ts) AS month, count(*) FROM ev GROUP BY 1'
CALL start_over(:'monthly', 'month', '{"batch_size": "month"}');
SELECT incr.create_model('untracked', :'monthly', event_time => 'month', batch_size => 'month',
                         lookback => 0, config => '{"track_changes": false}');
INSERT INTO ev (ts) VALUES ('2025-05-09');
SELECT inserted FROM incr.run_model('m', as_of => '2025-05-10');
SELECT inserted FROM incr.run_model('untracked', as_of => '2025-05-10');
INSERT INTO ev (ts) VALUES ('2025-05-11');
SELECT batches FROM incr.run_model('m', as_of => '2025-05-12');
SELECT batches FROM incr.run_model('untracked', as_of => '2025-05-12');
TABLE m UNION ALL TABLE untracked;

DROP SCHEMA microbatch_edges CASCADE;
