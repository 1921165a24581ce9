-- Finding the batches that have rows: by skipping along an index, or else by reading every time.
\set schema microbatch_scan
\i sql/include/begin.sql
SET random_page_cost = 1.1;

-- Four busy days far apart, single rows on the edges of batches and of the axis, and undated rows.
CREATE TABLE ev AS
SELECT '2025-03-29'::timestamp + (i % 4) ^ 3 * interval '1 day' + i * interval '0.5 s' AS wall
FROM generate_series(1, 120000) i
UNION ALL VALUES ('2025-03-31'::timestamp), ('2025-04-01 23:59:59.999999'), ('0001-01-02'), ('9999-12-30 12:00'),
                 (NULL), ('infinity'), ('-infinity'), ('0044-03-15 BC')
ORDER BY 1;
ALTER TABLE ev ADD ts timestamptz, ADD day date;
UPDATE ev SET ts = wall AT TIME ZONE 'Europe/Berlin', day = wall;
CREATE INDEX ON ev (wall);
CREATE INDEX ON ev (ts);
CREATE INDEX ON ev (day);
VACUUM (FULL, ANALYZE) ev;

SELECT incr.create_model('by_' || c, format('SELECT %I FROM ev', c), event_time => c,
                         config => '{"timezone": "Europe/Berlin", "partition_size": "none"}')
FROM unnest('{wall, ts, day}'::text[]) c;
SELECT incr.create_model('by_shift', $$SELECT wall + interval '1 hour' AS wall FROM ev$$, event_time => 'wall',
                         config => '{"partition_size": "none"}');
SELECT model, status, inserted FROM incr.run('by_*', as_of => '2025-05-01') ORDER BY 1;

-- With skipping, a row is read once, to be stored.  No index is in the order of a shifted time.
SELECT model, oracle(model), round(rows_read / 120000.0) AS passes FROM incr.runs WHERE model ~ '^by_' ORDER BY 1;

-- Too many batches to skip over: the rest is read.
SELECT incr.create_model('fine', 'SELECT wall FROM ev', event_time => 'wall', batch_size => '30 minutes',
                         begin => '2025-03-29', config => '{"partition_size": "none"}');
SELECT status, inserted FROM incr.run_model('fine', as_of => '2025-05-01');
SELECT count(*) FROM ev WHERE wall >= '2025-03-29' OR wall IS NULL OR wall < '0001-01-01';
SELECT * FROM incr.verify('fine');

DROP SCHEMA microbatch_scan CASCADE;
