-- incr.timeline, and what incr.explain says of pruning.
\set schema monitor_timeline
\i sql/include/begin.sql

CREATE TABLE events (at timestamptz, n integer DEFAULT 1);
CREATE INDEX ON events (at);

-- Builds a model over rows at these times, with a run at the last of them, and draws it.
CREATE FUNCTION draw(size text, times timestamptz[], config jsonb DEFAULT '{}')
RETURNS TABLE (period text, batches text, row_count bigint) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS m;
    DELETE FROM events;
    INSERT INTO events SELECT unnest(times);
    PERFORM incr.create_model('m', 'SELECT at, 1 / n AS share FROM events', event_time => 'at',
                              batch_size => size, config => config);
    PERFORM incr.run_model('m', as_of => times[cardinality(times)]);
    RETURN QUERY SELECT * FROM incr.timeline('m');
END $$;

SELECT * FROM draw('5 minutes', '{2025-03-01 10:20, 2025-03-01 11:57}');
SELECT * FROM draw('15 minutes', '{2025-03-01 06:00, 2025-03-02 12:10}');
SELECT * FROM draw('hour', '{2025-03-08 11:00, 2025-03-10 03:30, 2025-03-10 16:30}',
                   '{"timezone": "America/New_York"}');
SELECT * FROM draw('week', '{2024-04-03, 2025-01-01, 2025-07-09}');
SELECT * FROM draw('month', '{2023-04-03, 2024-12-31, 2025-07-09}');
SELECT * FROM draw('3 months', '{2018-04-03, 2025-07-09}');
SELECT * FROM draw('year', '{2008-04-03, 2015-01-01, 2023-07-09}');

-- A stray date and undated rows; then a failed batch, an invalidated one, and a range.
SELECT * FROM draw('day', '{NULL, 1970-01-06, 2025-01-11, 2025-01-11, 2025-01-31, 2025-02-16 12:00}');
INSERT INTO events VALUES ('2025-01-21', 0);
SELECT status FROM incr.run_model('m', as_of => '2025-02-17', on_error => 'return');
SELECT incr.invalidate('m', '2025-02-06', '2025-02-09');
SELECT * FROM incr.timeline('m', date '2025-01-01');
SELECT * FROM incr.timeline('m', '2030-01-01');

-- What max_batches leaves.
SELECT * FROM draw('day', '{2025-01-02, 2025-01-03, 2025-01-04, 2025-01-05}', '{"max_batches": 2}');

SELECT * FROM incr.timeline('m', '2025-02-01', '2025-01-01');
SELECT * FROM incr.timeline('m', 'soon');
SELECT incr.create_model('unbuilt', 'SELECT * FROM events', event_time => 'at');
SELECT * FROM incr.timeline('unbuilt');
SELECT incr.create_model('whole', 'SELECT * FROM events');
SELECT * FROM incr.timeline('whole');

-- Pruning.
CREATE TABLE sales (shipped timestamptz, at timestamptz, n integer) PARTITION BY RANGE (at);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CREATE TABLE sales_2 PARTITION OF sales FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
CREATE TABLE sales_3 PARTITION OF sales FOR VALUES FROM ('2025-03-01') TO (MAXVALUE);
CREATE INDEX ON sales (shipped);
CREATE FUNCTION pruning(query text, event_time text DEFAULT NULL)
RETURNS TABLE (scanned integer, out_of integer, advice text) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS m;
    PERFORM incr.create_model('m', query, event_time => event_time);
    RETURN QUERY SELECT e.partitions_scanned, e.partitions, e.advice FROM incr.explain('m') e;
END $$;
\pset format unaligned
\pset tuples_only on
SELECT * FROM pruning($$ SELECT n FROM sales $$);
SELECT * FROM pruning($$ SELECT n FROM sales WHERE at >= '2025-03-01' $$);
SELECT * FROM pruning($$ SELECT n FROM sales WHERE at >= date '2025-02-01' $$);
SELECT * FROM pruning($$ SELECT n FROM sales WHERE at >= '2024-01-01' AND n < extract(day FROM at) $$);
SELECT * FROM pruning($$ SELECT n FROM sales WHERE at::date >= '2025-03-01' $$);
SELECT * FROM pruning($$ SELECT n FROM sales WHERE at >= '2025-03-01' OR n = 1 $$);
SELECT * FROM pruning($$ SELECT date_trunc('day', at) AS day, sum(n) FROM sales GROUP BY 1 $$, 'day');
SELECT scanned, advice LIKE '%the condition %to_char(at%cannot prune%'
FROM pruning($$ SELECT to_char(at, 'YYYY-MM-DD')::date AS day, n FROM sales $$, 'day');
SELECT * FROM pruning($$ SELECT * FROM sales $$, 'shipped');

DROP SCHEMA monitor_timeline CASCADE;
