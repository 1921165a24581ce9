-- Runs on release 1.0: what it added, and the examples, whose queries use most rules of lineage.
\set ECHO none
\i test/lib/setup.sql
SET ROLE regress_incr_user;
\o /dev/null
\i test/lib/zoo.sql
CREATE SCHEMA shop;
SET search_path = shop;
\i examples/shop.sql
CREATE SCHEMA shapes;
SET search_path = shapes;
\i examples/attribution.sql
\i examples/cohorts.sql
\i examples/moving_average.sql
\i examples/recurring_revenue.sql
\i examples/running_total.sql
\i examples/sessions.sql
\o
\set ECHO all

CREATE TABLE ev AS
SELECT i AS id, date '2025-01-01' + i / 50 AS day, i % 7 AS k, i AS v FROM generate_series(0, 499) i;
CREATE TABLE hook_log (n serial);
SELECT count(*) FROM (VALUES
    ('frozen', 'TABLE ev', '{"event_time": "day", "cold_storage": "30 days"}'),
    ('clocked', $$SELECT k, sum(v), now() AS loaded_at FROM ev
                  WHERE day > current_date - 36500 GROUP BY 1$$, '{"unique_key": "k"}'),
    ('scaled', $$SELECT id, day, v * incr.var('factor', 1) AS v FROM ev$$,
     '{"event_time": "day", "unique_key": "id", "vars": {"factor": 2}, "cluster_by": "v",
       "constraints": ["CHECK (v >= 0)"], "storage_parameters": {"fillfactor": 90},
       "grants": {"select": "public"}, "description": "Doubled", "max_staleness": "1 day"}'),
    ('hooked', 'SELECT 1 AS one',
     '{"post_hook": "INSERT INTO hook_log VALUES (1 / (SELECT count(*) FROM hook_log))"}'),
    ('tested', 'SELECT id, nullif(v, 7) AS v FROM ev', '{"unique_key": "id", "tests": [{"not_null": "v"}]}')
) m (name, query, config) WHERE incr.create_model(name, query, config => config::jsonb) = 'created';
SELECT model, status FROM incr.run(on_error => 'return') WHERE status NOT IN ('success', 'noop') ORDER BY 1;

-- Change records of every form wait: times, keys, keys inside a batch, and semi-joins.
UPDATE ev SET v = 1000 WHERE id = 7;
UPDATE visits SET channel = 'print' WHERE visit_id = 11;
UPDATE purchases SET amount = 0 WHERE purchase_id = 11;
UPDATE sales SET amount = 1000 WHERE sale_id = 100;
UPDATE subscriptions SET monthly_amount = 1 WHERE subscription_id = 100;
UPDATE entries SET amount = 1000 WHERE entry_id = 4700;
DELETE FROM page_views WHERE view_id = 100;
UPDATE shop.order_lines SET quantity = 9 WHERE (order_id, line) = (1, 1);
UPDATE zoo.item SET v = 100, seq = nextval('zoo.seq') WHERE id = 1;

-- A failed key of an inferred slice, whose cause is repaired.
CREATE TABLE parts AS SELECT i AS id, i % 5 AS k, 1 AS d FROM generate_series(1, 20) i;
SELECT incr.create_model('inferred', 'SELECT id, k, sum(6 / d) OVER (PARTITION BY k) FROM parts', unique_key => 'id');
SELECT status FROM incr.run_model('inferred');
UPDATE parts SET d = 0 WHERE id = 1;
SELECT status FROM incr.run_model('inferred', on_error => 'return');
UPDATE parts SET d = 2 WHERE id = 1;

-- A reader gets round a policy through partitions, a previous version and a copy, and into the catalog.
RESET ROLE;
CREATE ROLE regress_incr_tenant;
GRANT ALL ON incr.model TO regress_incr_tenant;
SET ROLE regress_incr_user;
CREATE SCHEMA fenced;
CREATE SCHEMA fenced_dev;
CREATE SCHEMA fenced_old;
SET search_path = fenced;
CREATE TABLE shapes.days AS SELECT unnest(ARRAY[date '2020-01-01', current_date]) AS day;
SELECT incr.create_model('tiered', 'TABLE shapes.days', event_time => 'day', config => '{"partition_size": "month",
    "cold_storage": {"after": "1 year", "action": "detach", "schema": "fenced_old"}}');
SELECT incr.create_model('versioned', 'SELECT 1 AS a', config => '{"keep_previous": "1 day"}');
CREATE POLICY everyone ON versioned USING (true);
SELECT status FROM incr.run('tiered versioned');
SELECT incr.create_model('versioned', 'SELECT 1 AS b', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run('versioned');
DROP POLICY everyone ON versioned;
SET incr.sandbox = 'fenced_dev';
SELECT incr.create_model('versioned', 'SELECT 1 AS b');
SELECT status FROM incr.run('versioned');
RESET incr.sandbox;
ALTER TABLE tiered ENABLE ROW LEVEL SECURITY;
ALTER TABLE versioned ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON ALL TABLES IN SCHEMA fenced, fenced_dev, fenced_old TO regress_incr_tenant;
CREATE VIEW shapes.unfenced AS
SELECT count(*) FILTER (WHERE NOT relrowsecurity OR oid IN (SELECT polrelid FROM pg_policy)) AS unconfined,
       count(*) FILTER (WHERE has_table_privilege('regress_incr_tenant', oid, 'SELECT')) AS granted,
       has_table_privilege('regress_incr_tenant', 'incr.model', 'SELECT, UPDATE') AS catalog
FROM pg_class WHERE relname ~ '^(tiered|versioned)' AND relkind IN ('r', 'p');
TABLE shapes.unfenced;
RESET ROLE;
UPDATE incr.run_log SET started_at = started_at - interval '1 year' WHERE identity =
    (SELECT identity FROM incr.model WHERE relation = 'versioned'::regclass);

-- A project file, options that only alter_model set, and rows that the source has lost since.
SET ROLE regress_incr_user;
CREATE SCHEMA kept;
SET search_path = kept;
CREATE TABLE feed AS SELECT i AS id, date '2025-01-01' + i / 2 AS day FROM generate_series(0, 9) i;
CREATE PROCEDURE deploy(name text, config jsonb DEFAULT '{}') LANGUAGE sql AS $$
    SELECT incr.create_model(name, 'SELECT day, count(*) FROM feed GROUP BY 1', event_time => 'day', config => config)
$$;
CALL deploy('archive');
CALL deploy('tagged');
SELECT incr.alter_model('archive', '{"cold_storage": "30 days"}'), incr.alter_model('tagged', '{"tags": ["a"]}');
SELECT incr.create_model('undone', 'SELECT id FROM feed WHERE id < 0', watermark => 'id', config => '{"keep_previous": "1 day"}');
SELECT DISTINCT status FROM incr.run('kept.*');
SELECT incr.create_model('undone', 'SELECT id FROM feed', watermark => 'id', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('undone', full_refresh => true);
SET client_min_messages = error;
SELECT incr.rollback('undone');
DELETE FROM feed WHERE id < 3;
SELECT count(*) FROM incr.run('kept.*');

-- Input that is ambiguous, or that nothing reads.
SET search_path = shapes;
SELECT incr.create_model('typed', $$SELECT incr.var('since', current_date) AS since$$,
    config => '{"vars": {"since": "11/01/2026", "unread": 1}, "keep_previous": "6M"}');
SELECT incr.create_model('typed_snapshot', 'SELECT 1 AS id', 'timestamp', 'id');
SELECT status FROM incr.run('typed typed_snapshot');

-- Untracked time batches, whose source has purged its old rows.
CREATE UNLOGGED TABLE purged AS SELECT date '2025-01-01' + i AS day FROM generate_series(10, 14) i;
SELECT incr.create_model('outlives', 'TABLE purged', event_time => 'day'),
       incr.create_model('graced', 'TABLE purged', event_time => 'day', grace => '1 day');
SELECT status FROM incr.run('outlives graced');
DELETE FROM purged;

-- Definitions whose fingerprint is not that of their text, and changes that no run has applied.
CREATE SCHEMA defined;
SET search_path = defined;
CREATE TABLE s AS SELECT i AS id, i AS n FROM generate_series(1, 3) i;
CREATE VIEW v AS TABLE s;
SELECT count(incr.create_model(name, query, config => config::jsonb)) FROM (VALUES
    ('deduplicated', 'TABLE s', '{"unique_key": "id", "dedup_order_by": "n", "on_definition_change": "fail"}'),
    ('two_queries', 'TABLE s', '{"watermark": "id", "incremental_query": "TABLE s", "on_definition_change": "fail"}'),
    ('ignoring', 'SELECT id FROM s', '{"watermark": "id"}'),
    ('same_vars', 'TABLE s', '{}'),
    ('other_vars', $$SELECT id, incr.var('n', 0) AS n FROM s$$, '{}'),
    ('new_text', 'TABLE s', '{}'),
    ('new_option', 'TABLE s', '{"strategy": "merge", "unique_key": "id"}'),
    ('new_view', 'TABLE v', '{"on_definition_change": "rebuild", "watermark": "id"}'),
    ('new_view_forward', 'TABLE v', '{"watermark": "id"}')) m (name, query, config);
SELECT DISTINCT status FROM incr.run('defined.*', vars => '{"n": 1}');
SELECT incr.create_model('ignoring', 'TABLE s', watermark => 'id');
SELECT status FROM incr.run_model('ignoring');
SELECT incr.create_model('new_text', 'SELECT id, -n AS n FROM s'),
       incr.alter_model('new_option', '{"delete_when": "n = 1"}');
CREATE OR REPLACE VIEW v AS SELECT id, -n AS n FROM s;

-- Histories with a high-water mark: a log of versions with no key, a sum, and an adopted table that
-- lacks a row.
CREATE SCHEMA marked;
SET search_path = marked;
CREATE TABLE s (id int PRIMARY KEY, day date, v int);
INSERT INTO s SELECT i, date '2025-01-01' + i / 2, 1 FROM generate_series(0, 5) i;
CREATE TABLE adopted AS SELECT * FROM s WHERE id > 0;
SELECT count(incr.create_model(name, query, watermark => 'day', config => config::jsonb)) FROM (VALUES
    ('versions', 'TABLE s', '{}'),
    ('latest', 'TABLE s', '{"unique_key": "id"}'),
    ('totals', 'SELECT day, sum(v) FROM s GROUP BY 1', '{"unique_key": "day"}'),
    ('adopted', 'TABLE s', '{"unique_key": "id", "adopt": true}')) m (name, query, config);
SELECT count(*) FROM incr.run('marked.*');
