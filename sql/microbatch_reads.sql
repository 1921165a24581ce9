-- How much of its sources a batch reads, and which rows it sees.
\set schema microbatch_reads
\i sql/include/begin.sql

-- 100 days of 96 rows.
CREATE TABLE hits (ts timestamptz, page integer, padding text) WITH (autovacuum_enabled = false);
INSERT INTO hits
SELECT timestamptz '2025-01-01' + n * interval '15 minutes', n % 4, repeat('x', 100)
FROM generate_series(0, 9599) n;
CREATE INDEX ON hits (ts);
CREATE TABLE visits AS SELECT ts, page FROM hits;
CREATE INDEX ON visits (ts);
ANALYZE hits, visits;

-- The filter gets through a view on a grouped view.
CREATE VIEW by_page AS SELECT date_trunc('day', ts) AS day, page, count(*) AS n FROM hits GROUP BY 1, 2;
CREATE VIEW busy AS SELECT * FROM by_page WHERE n > 1;
SELECT incr.create_model('through_views', 'TABLE busy', event_time => 'day');
\set one_day '''2025-02-01'', ''2025-02-02'''
SELECT seq_scans, tuples BETWEEN 96 AND 300 AS one_day
FROM reads('hits', format('SELECT incr.backfill(''through_views'', %s)', :'one_day'));
SELECT oracle('through_views', $$ SELECT * FROM busy WHERE day = '2025-02-01' $$);
SELECT * FROM incr.explain('through_views') \gx

-- So it does through a cast to date in a CTE, and over a join equality.
SELECT incr.create_model('through_cte', $$
    WITH d AS MATERIALIZED (SELECT ts::date AS day FROM hits) SELECT day, count(*) FROM d GROUP BY 1 $$,
    event_time => 'day');
SELECT seq_scans, tuples BETWEEN 96 AND 300 AS one_day
FROM reads('hits', format('SELECT incr.backfill(''through_cte'', %s)', :'one_day'));
TABLE through_cte;
SELECT incr.create_model('through_join', $$
    SELECT h.ts, v.page FROM hits h LEFT JOIN visits v ON v.ts = h.ts $$, event_time => 'ts');
SELECT seq_scans, tuples BETWEEN 96 AND 300 AS one_day
FROM reads('visits', format('SELECT incr.backfill(''through_join'', %s)', :'one_day'));
SELECT count(page) FROM through_join;

-- A source with no index on its time is not scanned once for each of 100 batches.
CREATE TABLE heap AS SELECT ts, page FROM hits;
ANALYZE heap;
SELECT incr.create_model('unindexed', 'TABLE heap', event_time => 'ts');
SELECT seq_scans BETWEEN 1 AND 3 AS few_scans
FROM reads('heap', $$ SELECT incr.run_model('unindexed', as_of => '2025-04-11') $$);
SELECT count(*), oracle('unindexed') FROM last_batches('unindexed');
SELECT * FROM incr.explain('unindexed') \gx

-- A source that cannot be filtered is read whole, and each row is still stored once.
CREATE TABLE ev (id integer, ts timestamptz);
INSERT INTO ev VALUES (1, '2025-05-01 10:00'), (2, '2025-05-02 10:00'), (3, '2025-05-03 10:00');
CREATE FUNCTION hidden() RETURNS SETOF ev STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN QUERY TABLE ev; END';
SELECT incr.create_model('opaque', 'SELECT * FROM hidden()', event_time => 'ts');
SELECT :counts FROM incr.run_model('opaque', as_of => '2025-05-04');
SELECT * FROM opaque ORDER BY id;
SELECT * FROM incr.explain('opaque') \gx

-- A joined row lies outside the batch, on either side.
CREATE TABLE orders (id integer, ts timestamptz);
CREATE TABLE payments (id integer, ts timestamptz);
INSERT INTO orders VALUES (1, '2025-05-01 23:50'), (2, '2025-05-01 00:05'), (3, '2025-05-01 12:00');
INSERT INTO payments VALUES (1, '2025-05-02 00:10'), (2, '2025-04-30 23:55');
\set paid 'SELECT o.id, o.ts, p.id IS NOT NULL AS paid FROM orders o LEFT JOIN payments p USING (id)'
SELECT incr.create_model('paid', :'paid', event_time => 'ts');
SELECT :counts FROM incr.backfill('paid', '2025-05-01', '2025-05-02');
SELECT id, paid FROM paid ORDER BY id;

-- filter_sources bounds what lineage cannot, and widens the batches that a change makes stale.
INSERT INTO payments SELECT -n, timestamptz '2024-01-01' + n * interval '1 hour'
FROM generate_series(1, 5000) n;
CREATE INDEX ON payments (ts);
ANALYZE payments;
SELECT incr.create_model('declared', :'paid', event_time => 'ts', config => '{"filter_sources":
    {"payments": {"event_time": "ts", "before": "1 hour", "after": "1 hour"}}}');
SELECT seq_scans, tuples < 50 AS few_rows
FROM reads('payments', $$ SELECT incr.backfill('declared', '2025-05-01', '2025-05-02') $$);
SELECT id, paid FROM declared ORDER BY id;
SELECT source, filter FROM incr.explain('declared') ORDER BY source;
SELECT status FROM incr.run_model('declared', as_of => '2025-05-10');
DELETE FROM payments WHERE id = 1;
SELECT :counts FROM incr.run_model('declared', as_of => '2025-05-10');
SELECT oracle('declared');

-- Five empty years of hours cost a few scans, and no partition.
SELECT incr.create_model('early', 'TABLE ev', event_time => 'ts', batch_size => 'hour',
                         begin => '2020-05-01');
CREATE INDEX ON ev (ts);
SELECT scans < 20 AS few_scans
FROM reads('ev', $$ SELECT incr.run_model('early', as_of => '2025-05-04') $$);
SELECT * FROM last_batches('early');
SELECT * FROM partitions('early');

-- A zone in the bucket expression still prunes a year of daily partitions.
CREATE TABLE wide (ts timestamptz) PARTITION BY RANGE (ts);
DO $$
BEGIN
    FOR n IN 0 .. 364 LOOP
        EXECUTE format('CREATE TABLE wide_%s PARTITION OF wide FOR VALUES FROM (%L) TO (%L)',
                       n, date '2025-01-01' + n, date '2025-01-02' + n);
    END LOOP;
END $$;
INSERT INTO wide SELECT generate_series(timestamptz '2025-06-01', '2025-06-20', '6 hours');
SELECT incr.create_model('paris', $$
    SELECT date_trunc('day', ts, 'Europe/Paris') AS day, count(*) FROM wide GROUP BY 1 $$,
    event_time => 'day', config => '{"timezone": "Europe/Paris"}');
SELECT status, inserted FROM incr.run_model('paris', as_of => '2026-01-01');
INSERT INTO wide VALUES ('2025-06-10 12:00');
SELECT leaves FROM reads('wide', $$ SELECT incr.run_model('paris', as_of => '2026-01-01') $$);
SELECT oracle('paris');
SELECT source, partitions_scanned, partitions FROM incr.explain('paris');
SELECT incr.drop_model('paris');
DROP TABLE wide;

\i sql/include/clear.sql
CREATE TABLE ev (id integer, ts timestamptz, v integer);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT n, timestamptz '2025-05-25' + n * interval '1 day', 1 FROM generate_series(1, 12) n;

CREATE FUNCTION run(name text, OUT status text, OUT differing bigint) LANGUAGE sql AS $$
    SELECT incr.run_model(name, as_of => '2025-07-01');
    SELECT status, oracle(to_regclass(name)) FROM incr.runs ORDER BY run_id DESC LIMIT 1
$$;

-- The output filter is right where no filter may reach the source.
SELECT count(incr.create_model(name, query, event_time => 'ts')) FROM (VALUES
    ('rounded', $$ SELECT id, (ts - interval '0.2 s')::timestamptz(0) AS ts FROM ev $$),
    ('latest', 'SELECT id % 3 AS k, max(ts) AS ts FROM ev GROUP BY 1'),
    ('running', 'SELECT ts, sum(v) OVER (ORDER BY ts) FROM ev'),
    ('limited', 'SELECT id, ts FROM ev ORDER BY ts DESC LIMIT 3'),
    ('totalled', 'SELECT ts, sum(v) FROM ev GROUP BY ROLLUP (ts)')) q (name, query);
SELECT model, r.* FROM (SELECT model FROM incr.models ORDER BY 1) m, run(model) r;
INSERT INTO ev VALUES (13, '2025-06-20', 1), (14, '2025-05-01', 1);
SELECT model, r.* FROM (SELECT model FROM incr.models ORDER BY 1) m, run(model) r;
SELECT count(incr.drop_model(model)) FROM incr.models;

DROP SCHEMA microbatch_reads CASCADE;
