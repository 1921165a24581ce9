-- Ranges that grow or branch on their way to a source.  No row may be wrong.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_bands;
SET search_path = lineage_bands, public;
\set ECHO none
\i test/lib/lineage.sql
\set ECHO all
\set daily '{"event_time": "t"}'
\set weekly '{"event_time": "t", "batch_size": "week"}'
\set edit 'UPDATE orders SET amount = -1, ts = ts + interval ''1 day'' WHERE id = 1900'

-- The first and last day that a change makes stale, and how many.
CREATE FUNCTION stale(query text, change text, OUT first date, OUT last date, OUT days bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('tried', query, event_time => 't',
                              config => '{"partition_size": "none"}');
    PERFORM incr.run_model('tried');
    EXECUTE change;
    SELECT min(p.batch_start::date), max(p.batch_start::date), count(*) INTO first, last, days
    FROM incr.plan('tried') p WHERE p.batch_start::date BETWEEN '2025-01-01' AND '2025-07-19';
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN;
END $$;

-- Frames.  The order that is edited goes from 9 to 10 July, and the last order is of 19 July.
CREATE VIEW days AS SELECT ts::date AS t, sum(amount) AS n FROM orders GROUP BY 1;
SELECT call, wrong, run, read_widely, filters, s.*
FROM unnest(ARRAY[
    $$avg(n) OVER (ORDER BY t RANGE '6 days' PRECEDING)$$,
    $$sum(n) OVER (ORDER BY t DESC RANGE BETWEEN '1 day' PRECEDING AND '3 days' FOLLOWING)$$,
    $$sum(n) OVER (ORDER BY t)$$,
    $$sum(n) OVER (ORDER BY t ROWS 2 PRECEDING)$$,
    $$lag(n, 2) OVER (ORDER BY t)$$,
    $$lead(n) OVER (ORDER BY t DESC)$$,
    $$lead(n) OVER (ORDER BY t NULLS FIRST)$$]) call,
    format('SELECT t, %s AS v FROM days', call) query,
    try(:'weekly', query, :'edit'), stale(query, :'edit') s;

-- Counter-examples: these see later rows and earlier ones, or the rows with no time.
SELECT call, wrong, run, filters
FROM unnest(ARRAY[
    $$lag(n, -1) OVER (ORDER BY t)$$,
    $$ntile(7) OVER (ORDER BY t)$$,
    $$sum(n) OVER (ORDER BY t ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)$$,
    $$sum(n) OVER (ORDER BY t NULLS FIRST)$$,
    $$sum(n) OVER (ORDER BY n, t)$$]) call,
    try(:'weekly', format('SELECT t, %s AS v FROM days', call),
        'UPDATE orders SET ts = NULL WHERE id = 1900');

-- The rows with no time come last in a running total, so each change reaches them.
INSERT INTO orders VALUES (-1, 1, NULL, 5);
SELECT wrong, run FROM try(:'weekly', 'SELECT t, sum(n) OVER (ORDER BY t) FROM days', :'edit');
DELETE FROM orders WHERE id = -1;

-- A frame that the margin cuts short raises no error: the first row that is read has no other in it.
SELECT wrong, run FROM try(:'daily', $$
    SELECT t, 10 / (count(*) OVER w - (t > '2025-01-01')::integer) AS v FROM days
    WINDOW w AS (ORDER BY t RANGE '2 days' PRECEDING) $$, :'edit');

-- A running total for each customer reaches just the later days of that customer.
SELECT wrong, run, read_widely, filters, s.*
FROM format('SELECT ts AS t, sum(amount) OVER (PARTITION BY customer_id ORDER BY ts) FROM orders') query,
    format('UPDATE orders SET amount = -1 WHERE id = 1000') change,
    try(:'daily', query, change), stale(query, change) s;

CREATE INDEX ON payments (amount);
CREATE INDEX ON rates (rate);

-- Range joins.  The payment that is edited is of 11 April.
SELECT condition, wrong, run, read_widely, filters, s.*
FROM unnest(ARRAY[
    $$p.paid_at BETWEEN r.day - 2 AND r.day + interval '1 hour'$$,
    $$r.day - p.paid_at::date <= 2 AND r.day >= p.paid_at::date$$,
    $$r.day - p.paid_at < '50 hours' AND p.paid_at - r.day < '0'$$,
    $$p.paid_at < r.day AND p.amount = r.rate$$]) condition,
    format('SELECT r.day AS t, sum(p.amount) FROM rates r LEFT JOIN payments p ON %s GROUP BY 1',
           condition) query,
    format('UPDATE payments SET amount = 150 WHERE order_id = 1005') change,
    try(:'daily', query, change), stale(query, change) s;

-- Periods against a calendar: a change reaches from the old and new start to the old and new end.
CREATE TABLE periods AS SELECT day AS starts, day + 3 AS ends, rate FROM rates;
SELECT wrong, run, filters, s.*
FROM unnest(ARRAY[
    $$ SELECT day::date AS t, sum(rate)
       FROM generate_series(timestamp '2025-01-01', '2025-07-19', '1 day') day
       JOIN periods ON day BETWEEN starts AND ends GROUP BY 1 $$,
    $$ SELECT day::date AS t, sum(rate)
       FROM periods, generate_series(starts, ends, '1 day') day GROUP BY 1 $$]) query,
    format('UPDATE periods SET ends = ends + 2 WHERE rate = 100') change,
    try(:'daily', query, change), stale(query, change) s;

-- Counter-example: an inequality under OR.
SELECT wrong, run FROM try(:'weekly', $$
    SELECT r.day AS t, sum(p.rate) FROM rates r JOIN periods p ON r.day >= p.starts OR p.rate = 0
    GROUP BY 1 $$, 'UPDATE periods SET rate = 0 WHERE rate = 150');

-- Where an offset is not monotonic, no row is lost at the edge of a joined range.  Each row is
-- changed in turn, and then its batch is built alone.
CREATE TABLE ticks (ts timestamptz, n integer DEFAULT 1);
CREATE FUNCTION tick_by_tick(around timestamptz, apart interval, reach interval, query text)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    wrong bigint := 0;
    tick  timestamptz;
BEGIN
    INSERT INTO ticks SELECT around + side * reach + i * apart
    FROM generate_series(-4, 4) i, generate_series(-1, 1) side;
    PERFORM incr.create_model('tried', query, event_time => 't', batch_size => '15 minutes',
        config => '{"timezone": "Europe/Berlin", "partition_size": "none"}');
    PERFORM incr.run_model('tried');
    FOR tick IN SELECT ts FROM ticks LOOP
        UPDATE ticks SET n = n + 1 WHERE ts = tick;
        PERFORM incr.run_model('tried');
        wrong := wrong + public.oracle('tried', query);
        PERFORM incr.backfill('tried', tick, tick + interval '1 second');
        wrong := wrong + public.oracle('tried', query);
    END LOOP;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN wrong;
END $$;
SELECT around, array_agg(tick_by_tick(around, apart, reach, format(query, reach))) AS wrong
FROM (VALUES (timestamptz '2025-03-29 01:00', interval '25 minutes', interval '1 day'),
             ('2025-10-26 01:00', '25 minutes', '1 day'),
             ('2025-01-30 12:00', '11 hours', '1 month')) cases (around, apart, reach),
    unnest(ARRAY[
        $$ SELECT ts AS t, sum(n) OVER (ORDER BY ts RANGE %L PRECEDING) FROM ticks $$,
        $$ SELECT ts AS t, sum(n) OVER (ORDER BY ts RANGE BETWEEN CURRENT ROW AND %L FOLLOWING)
           FROM ticks $$,
        $$ SELECT ts AS t, sum(n) OVER (ORDER BY ts RANGE BETWEEN %L FOLLOWING
                                                      AND '1000 hours' FOLLOWING) FROM ticks $$,
        $$ SELECT a.ts AS t, sum(b.n) FROM ticks a
           JOIN ticks b ON b.ts BETWEEN a.ts AND a.ts + interval %L GROUP BY 1 $$]) query
GROUP BY 1 ORDER BY 1;

-- A choice among the times of one table.
ALTER TABLE orders ADD shipped timestamptz;
UPDATE orders SET shipped = ts + interval '2 days' WHERE id % 3 = 0;
CREATE INDEX ON orders (shipped);
ANALYZE orders;
SELECT choice, sum(wrong) AS wrong, string_agg(DISTINCT run, ', ') AS runs,
       max(read_widely) AS read_widely, substring(min(filters) FROM '[a-z]+ or [a-z]+$') AS filter
FROM unnest(ARRAY[
    $$coalesce(shipped, ts)::date$$,
    $$CASE WHEN id % 6 = 0 THEN shipped - interval '9 days' ELSE ts END$$,
    $$greatest(shipped, ts, '2025-01-02')$$]) choice,
    unnest(ARRAY[:'edit', 'UPDATE orders SET shipped = ts + ''30 days'' WHERE id = 900']) change,
    try(:'daily', format('SELECT %s AS t, id, amount FROM orders', choice), change)
GROUP BY 1 ORDER BY choice COLLATE "C";

-- And among those of two.
SELECT choice, sum(wrong) AS wrong, string_agg(DISTINCT run, ', ') AS runs,
       max(read_widely) AS read_widely, min(filters) AS filters
FROM unnest(ARRAY[$$coalesce(p.paid_at, o.ts)$$, $$greatest(o.ts, p.paid_at)$$]) choice,
    unnest(ARRAY['DELETE FROM payments WHERE order_id = 1000',
                 $$INSERT INTO payments VALUES (1995, '2025-08-01', 1)$$,
                 'UPDATE orders SET ts = NULL WHERE id = 1995',
                 'UPDATE orders SET amount = -1 WHERE id = 1000']) change,
    try(:'daily', format('SELECT %s AS t, o.amount
                          FROM orders o LEFT JOIN payments p ON p.order_id = o.id', choice), change)
GROUP BY 1 ORDER BY choice COLLATE "C";

-- This frame of 1 March ends on 3 March, though it is said to end before.
SELECT wrong FROM try(:'daily', $$
    SELECT t, sum(n) OVER (ORDER BY t RANGE BETWEEN '1 week' PRECEDING AND '1 month -30 days' PRECEDING)
    FROM days WHERE t < '2025-04-01' $$, $$UPDATE orders SET amount = -1 WHERE ts = '2025-03-03'$$);

-- A range reaches a generated column, a partition key that is an expression, and a declared filter.
CREATE TABLE derived (ts timestamp, amount integer, day date GENERATED ALWAYS AS (ts::date) STORED);
CREATE INDEX ON derived (day);
CREATE TABLE by_month (ts timestamp, amount integer) PARTITION BY RANGE (date_trunc('month', ts));
CREATE TABLE by_load (ts timestamp, amount integer, loaded date) PARTITION BY RANGE (loaded);
DO $$
DECLARE
    month date;
BEGIN
    FOR month IN SELECT generate_series(date '2025-01-01', '2025-07-01', '1 month') LOOP
        EXECUTE format('CREATE TABLE month_%1$s PARTITION OF by_month FOR VALUES FROM (%2$L) TO (%3$L);
                        CREATE TABLE load_%1$s PARTITION OF by_load FOR VALUES FROM (%2$L) TO (%3$L)',
                       extract(month FROM month), month, (month + interval '1 month')::date);
    END LOOP;
END $$;
INSERT INTO derived SELECT paid_at, order_id FROM payments;
INSERT INTO by_month SELECT paid_at, order_id FROM payments;
INSERT INTO by_load SELECT paid_at, order_id, paid_at::date + order_id % 2 FROM payments;
ANALYZE derived, by_month, by_load;
SELECT t.* FROM (VALUES
    ('derived', '{}'::jsonb),
    ('by_month', '{}'),
    ('by_load', '{"filter_sources": {"by_load": {"event_time": "loaded", "after": "1 day"}}}'))
    v (source, config),
    try(:'daily' || config, format('SELECT ts AS t, amount FROM %s', source),
        format('UPDATE %s SET amount = -1 WHERE amount = 1005', source)) t;

-- A row with no time is found in whichever partition it lies.
SELECT wrong FROM try(
    '{"event_time": "t", "filter_sources": {"by_load": {"event_time": "loaded", "after": "1 day"}}}',
    'SELECT ts AS t, amount FROM by_load', 'UPDATE by_load SET ts = NULL WHERE amount = 1005');

DROP SCHEMA lineage_bands CASCADE;
