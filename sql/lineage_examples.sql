-- The examples equal their queries, and one changed row makes a run read little of their sources.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_examples;
SET search_path = lineage_examples, public;
SET max_parallel_workers_per_gather = 0; -- their reads would not be counted
SET random_page_cost = 1.1; -- or the planner would sooner scan tables this small
\set ECHO none
\i examples/sessions.sql
\i examples/recurring_revenue.sql
\i examples/cohorts.sql
\i examples/attribution.sql
\i examples/moving_average.sql
\i examples/running_total.sql
\set ECHO all

-- Changes one row and runs the model.  Rows read are counted by the server, the change's own aside.
CREATE FUNCTION after_change(model text, change text, OUT wrong bigint, OUT written bigint,
                             OUT percent_read numeric)
LANGUAGE plpgsql AS $$
DECLARE
    sources regclass[] := ARRAY(SELECT source::regclass FROM incr.explain(model));
    reading text := 'SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))
                     FROM pg_stat_xact_user_tables WHERE relid = ANY ($1)';
    changed bigint;
    before numeric;
BEGIN
    EXECUTE change;
    GET DIAGNOSTICS changed = ROW_COUNT;
    ASSERT changed = 1;
    EXECUTE reading INTO before USING sources;
    SELECT inserted + updated + deleted INTO written FROM incr.run_model(model);
    EXECUTE reading INTO percent_read USING sources;
    SELECT 100 * (percent_read - before) / sum(reltuples::numeric) INTO percent_read
    FROM pg_class WHERE oid = ANY (sources);
    wrong := public.oracle(model);
END $$;

SELECT model, wrong, written, percent_read > 0 AND percent_read < 2 AS read_little
FROM (VALUES
    ('sessions', $$INSERT INTO page_views VALUES (-1, 700, '2025-03-10 19:30+00', '/late')$$),
    ('sessions', 'DELETE FROM page_views WHERE view_id = 7009'),
    ('sessions', 'UPDATE page_views SET visitor_id = 3 WHERE view_id = 9004'),
    ('customer_mrr', 'UPDATE subscriptions SET monthly_amount = 99 WHERE subscription_id = 3001'),
    ('customer_mrr', 'DELETE FROM subscriptions WHERE subscription_id = 3002'),
    ('retention', $$INSERT INTO purchases VALUES (-1, 700, '2025-06-01 00:00+00', 5)$$),
    ('retention', 'DELETE FROM users WHERE user_id = 2000'),
    ('channel_revenue', $$UPDATE visits SET channel = 'radio' WHERE visit_id = 5001$$),
    ('channel_revenue', 'UPDATE conversions SET revenue = 1 WHERE conversion_id = 2000'),
    ('smoothed_sales', 'UPDATE sales SET amount = 1000 WHERE sale_id = 9000')) v (model, change),
    after_change(model, change);

-- A running total rewrites the days from the change on, and reads its source about once for them all.
SELECT wrong, written, percent_read < 125 AS read_once
FROM after_change('balances', 'UPDATE entries SET amount = 1000 WHERE entry_id = 80 * 48');

SET client_min_messages = error;
DROP SCHEMA lineage_examples CASCADE;
