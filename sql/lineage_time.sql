-- How a range of time reaches the sources.  Each case must have no wrong rows.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_time;
SET search_path = lineage_time, public;
\set ECHO none
\i test/lib/lineage.sql
\set ECHO all
\set daily '{"event_time": "t"}'
\set edit 'UPDATE orders SET amount = -1, ts = ts + interval ''3 days'' WHERE id = 500'

-- Each time function becomes a bare range on the column.
SELECT expr, wrong, run, read_widely, filters
FROM unnest(ARRAY[
    $$ts$$,
    $$date_trunc('day', ts)$$,
    $$date_trunc('WEEK', ts, 'Europe/Paris')$$,
    $$date_bin('6 hours', ts, '2020-01-01 01:00')$$,
    $$ts::date$$,
    $$date(ts) - 7$$,
    $$ts::timestamp(0)$$,
    $$ts AT TIME ZONE 'America/New_York'$$,
    $$ts AT TIME ZONE 'EST' AT TIME ZONE interval '5:30'$$,
    $$interval '1 month 2 days' + ts$$,
    $$date_trunc('day', (ts - interval '6 hours')::date)$$]) expr,
    try(:'daily', format('SELECT %s AS t, sum(amount) FROM orders GROUP BY 1', expr), :'edit');

-- One day of date_trunc reads only that day's ten rows, at most twice, on the eve of summer time too.
SELECT incr.create_model('by_day',
    $$ SELECT date_trunc('day', ts) AS t, count(*) FROM orders GROUP BY 1 $$,
    event_time => 't', config => '{"timezone": "Europe/Paris", "partition_size": "none"}');
SELECT status FROM incr.run_model('by_day');
BEGIN;
SELECT count AS before FROM rows_read WHERE relname = 'orders' \gset
SELECT status FROM incr.backfill('by_day', '2025-03-29', '2025-03-30');
SELECT count - :before <= 22 AS read_one_day FROM rows_read WHERE relname = 'orders';
COMMIT;
SELECT incr.drop_model('by_day');

-- Through a view on a grouped view, a WITH query that is read twice, UNION and a window.
CREATE VIEW hourly AS
SELECT date_trunc('hour', ts) AS hour, sum(amount) AS amount FROM orders GROUP BY 1;
CREATE VIEW renamed AS SELECT hour AS at, amount FROM hourly;
SELECT * FROM try(:'daily', $$ SELECT at::date AS t, sum(amount) FROM renamed GROUP BY 1 $$, :'edit');
SELECT * FROM try(:'daily', $$
    WITH days AS (SELECT ts::date AS day, sum(amount) AS amount FROM orders GROUP BY 1)
    SELECT a.day AS t, a.amount - b.amount AS growth
    FROM days a LEFT JOIN days b ON b.day + 7 = a.day $$, :'edit');
SELECT * FROM try(:'daily', $$
    SELECT ts AS t, amount FROM orders UNION SELECT paid_at, amount FROM payments $$, :'edit');
SELECT * FROM try(:'daily', $$
    SELECT ts AS t, rank() OVER (PARTITION BY ts::date ORDER BY amount) FROM orders $$, :'edit');

-- Across an equality: of two types, of a function of the time, and of a full join.
SELECT * FROM try(:'daily', $$
    SELECT d.t, d.n * r.rate AS n
    FROM (SELECT date_trunc('day', ts) AS t, sum(amount) AS n FROM orders GROUP BY 1) d
    JOIN rates r ON r.day = d.t $$, 'UPDATE rates SET rate = 0 WHERE rate = 50');
SELECT * FROM try(:'daily', $$
    SELECT o.ts AS t, r.rate FROM orders o LEFT JOIN rates r ON r.day = o.ts::date $$,
    'DELETE FROM rates WHERE rate = 50');
SELECT * FROM try(:'daily', $$
    SELECT * FROM (SELECT ts::date AS t, sum(amount) AS due FROM orders GROUP BY 1) o
    FULL JOIN (SELECT paid_at::date AS t, sum(amount) AS paid FROM payments GROUP BY 1) p
    USING (t) $$, :'edit');

-- A source with no time of its own is looked up, also beneath its GROUP BY.
SELECT * FROM try(:'daily', $$
    SELECT o.ts AS t, c.name FROM orders o JOIN customers c ON c.id = o.customer_id $$,
    $$ UPDATE customers SET name = 'renamed' WHERE id = 7 $$);
SELECT * FROM try(:'daily', $$
    SELECT o.ts AS t, p.paid FROM orders o
    LEFT JOIN (SELECT order_id, sum(amount) AS paid FROM payments GROUP BY 1) p
    ON p.order_id = o.id $$, $$ INSERT INTO payments VALUES (70, '2026-01-01', 5) $$);

-- Also by a function that is never NULL, of a table that is always there.
SELECT wrong, run, filters FROM try(:'daily', $$
    SELECT o.ts AS t, p.paid FROM orders o
    LEFT JOIN (SELECT order_id, sum(amount) AS paid FROM payments GROUP BY 1) p
    ON p.order_id = coalesce(o.id, 0) $$, $$ INSERT INTO payments VALUES (70, '2026-01-01', 5) $$);

-- Days of a calendar outside the batch are not computed, since they would meet no orders.
SELECT * FROM try(:'daily', $$
    SELECT day::date AS t, 1000 / count(o.id) AS share
    FROM generate_series(timestamptz '2025-01-01', '2025-06-30', '1 day') day
    LEFT JOIN orders o ON o.ts::date = day::date GROUP BY 1 $$, :'edit');

-- Any other expression of one row routes changes, though no index serves it.
SELECT wrong, run, read_widely FROM try(:'daily',
    'SELECT to_timestamp(id * 3600) AS t, amount FROM orders', :'edit');

-- Undated rows are found by index too.
SELECT * FROM try(:'daily', $$ SELECT date_trunc('day', ts) AS t, count(*) FROM orders GROUP BY 1 $$,
    $$ INSERT INTO orders VALUES (-1, 1, NULL), (-2, 1, 'infinity'), (-3, 1, '0044-03-15 BC') $$);

-- An order that loses its payment moves to the NULL slice.
SELECT wrong, run FROM try(:'daily', $$
    SELECT p.paid_at AS t, o.id FROM orders o LEFT JOIN payments p ON p.order_id = o.id $$,
    'DELETE FROM payments WHERE order_id = 70');

-- filter_sources on a table and on a view: a day's total takes in the two days before it.
CREATE VIEW plain_orders AS SELECT amount, ts AS at FROM orders;
SELECT * FROM try(
    '{"event_time": "t", "filter_sources": {"orders": {"event_time": "ts", "before": "2 days"}}}', $$
    SELECT day AS t, sum(sum(amount)) OVER (ORDER BY day RANGE interval '2 days' PRECEDING)
    FROM (SELECT ts::date AS day, amount FROM orders) o GROUP BY day $$, :'edit');
SELECT * FROM try(
    '{"event_time": "t", "filter_sources": {"plain_orders": {"event_time": "at", "after": "1 day"}}}',
    $$ SELECT at AS t, sum(amount) OVER (ORDER BY at RANGE BETWEEN CURRENT ROW AND '1 day' FOLLOWING)
       FROM plain_orders $$, :'edit');

-- Counter-examples: each would be wrong if its source were filtered.
SELECT wrong, run, read_widely, filters
FROM unnest(ARRAY[
    $$ SELECT (array_agg(ts ORDER BY id))[1] AS t, sum(amount) FROM orders GROUP BY customer_id $$,
    $$ SELECT ts AS t, sum(amount) OVER (ORDER BY amount) FROM orders $$,
    $$ SELECT ts AS t, id FROM orders ORDER BY amount, id LIMIT 100 $$]) query,
    try(:'daily', query, :'edit');

-- Where a function is not monotonic, no row is lost at the edge of a batch.  Each batch is built
-- alone, from rows 15 minutes apart around changes of the clocks and the ends of months.
CREATE TABLE ticks (ts timestamptz, n integer DEFAULT 0);
CREATE FUNCTION batch_by_batch(zone text, around timestamptz, size text, expr text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT %s AS t, count(*), sum(n) FROM ticks GROUP BY 1', expr);
    wrong bigint := 0;
    tick  timestamptz;
BEGIN
    INSERT INTO ticks SELECT around + i * interval '15 minutes' FROM generate_series(-9, 9) i;
    INSERT INTO ticks SELECT around + i * interval '11 hours' FROM generate_series(-7, 7) i;
    PERFORM incr.create_model('tried', query, event_time => 't', batch_size => size,
        config => jsonb_build_object('timezone', zone, 'partition_size', 'none'));
    PERFORM incr.run_model('tried');
    FOR tick IN SELECT DISTINCT ts FROM ticks LOOP
        UPDATE ticks SET n = n + 1 WHERE ts = tick;
        PERFORM incr.run_model('tried');
        wrong := wrong + public.oracle('tried', query);
    END LOOP;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN wrong;
END $$;
SELECT zone, expr, batch_by_batch(zone, around::timestamptz, size, expr) AS wrong
FROM (VALUES
    ('Europe/Berlin', '2025-10-26 01:00', '15 minutes', $$ts::timestamp$$),
    ('Europe/Berlin', '2025-03-29 01:00', '15 minutes', $$ts + interval '1 day'$$),
    ('UTC', '2025-03-30 02:00', '15 minutes', $$ts::timestamp AT TIME ZONE 'Europe/Berlin'$$),
    ('UTC', '2024-10-05 15:30', '15 minutes', $$date_trunc('hour', ts, 'Australia/Lord_Howe')$$),
    ('America/St_Johns', '2010-11-07 02:30', 'day', $$ts::date$$),
    ('America/Havana', '2024-11-03 05:00', 'hour', $$date_trunc('day', ts)$$),
    ('UTC', '2025-01-30 00:00', 'hour', $$ts + interval '1 month'$$),
    ('UTC', '2025-03-30 00:00', 'day', $$ts - interval '1 month'$$)) cases (zone, around, size, expr);

DROP SCHEMA lineage_time CASCADE;
