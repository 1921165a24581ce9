-- A first build, late rows and a backfill, on data made here.  Run it with scripts/demo, or with
-- psql in an empty database.

\set ON_ERROR_STOP on
\pset footer off
SET timezone = 'UTC';
CREATE EXTENSION IF NOT EXISTS incrmodel;

CREATE TABLE orders (
    order_id   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ordered_at timestamptz NOT NULL,
    amount     numeric(10, 2) NOT NULL
);
INSERT INTO orders (ordered_at, amount)
SELECT timestamptz '2026-01-01' + n * interval '1 minute', 5 + n * 37 % 200
FROM generate_series(0, 30 * 24 * 60 - 1) AS n;
CREATE INDEX ON orders (ordered_at);
ANALYZE orders;

CREATE FUNCTION fee_rate(ordered_at timestamptz) RETURNS numeric IMMUTABLE RETURN 0.03;

\echo
\echo '== 1. A first build'
\echo
\echo 'A shop took an order a minute for thirty days, and pays a fee on each.  The model of its'
\echo 'daily sales is a plain query, with no filter on time.  Each day until today is a batch;'
\echo 'the empty ones cost one scan between them.'
\echo
\set ECHO queries
SELECT incr.create_model('daily_sales', $$
    SELECT ordered_at::date AS day, count(*) AS orders, sum(amount) AS revenue,
           round(sum(amount * fee_rate(ordered_at)), 2) AS fees
    FROM orders GROUP BY 1 $$,
    event_time => 'day', batch_size => 'day', unique_key => 'day');
SELECT status, batches, inserted, updated, deleted FROM incr.run_model('daily_sales');
SELECT * FROM daily_sales WHERE day BETWEEN '2026-01-09' AND '2026-01-13' ORDER BY day;
\set ECHO none

\echo '== 2. Late rows'
\echo
\echo 'Weeks later, a till that was offline sends three orders for the 9th and the 13th.  The next'
\echo 'run finds those two days by itself, and leaves the others alone.'
\echo
\set ECHO queries
INSERT INTO orders (ordered_at, amount)
VALUES ('2026-01-09 10:15', 1000), ('2026-01-09 16:40', 2000), ('2026-01-13 12:00', 500);
SELECT status, batches, inserted, updated, deleted FROM incr.run_model('daily_sales');
SELECT * FROM daily_sales WHERE day BETWEEN '2026-01-09' AND '2026-01-13' ORDER BY day;
\set ECHO none

\echo '== 3. A backfill'
\echo
\echo 'The bank turns out to have waived its fee from the 10th to the 12th.  No order changed, so'
\echo 'we correct the function.  That would rebuild the whole model, unless it is told to apply'
\echo 'changes forward.  Then we name the days to do again; the end of a range is left out.'
\echo
\set ECHO queries
SELECT incr.alter_model('daily_sales', '{"on_definition_change": "forward"}');
CREATE OR REPLACE FUNCTION fee_rate(ordered_at timestamptz) RETURNS numeric IMMUTABLE
RETURN CASE WHEN ordered_at >= '2026-01-10' AND ordered_at < '2026-01-13' THEN 0 ELSE 0.03 END;
SELECT status, batches, inserted, updated, deleted
FROM incr.backfill('daily_sales', '2026-01-10', '2026-01-13');
SELECT * FROM daily_sales WHERE day BETWEEN '2026-01-09' AND '2026-01-13' ORDER BY day;
\set ECHO none

\echo '== 4. Is it right?'
\echo
\echo 'verify runs the whole query again, and compares its rows with the table.'
\echo
\set ECHO queries
SELECT ok, missing, extra, differing FROM incr.verify('daily_sales');
\set ECHO none

DO $$
BEGIN
    ASSERT (SELECT ok FROM incr.verify('daily_sales')), 'daily_sales differs from its query';
    ASSERT (SELECT array_agg(batches ORDER BY run_id) FROM incr.runs WHERE inserted = 0) = '{2, 3}',
        'the late rows did not cost two days, or the backfill three';
END $$;
