-- One project file, deployed to production and tried in a sandbox.
SET ROLE regress_incr_user;
CREATE SCHEMA prod;
CREATE SCHEMA prod_raw;
SET search_path = prod, public;
SET timezone = 'UTC';
\pset tuples_only on
\pset format unaligned

CREATE TABLE prod_raw.orders AS
SELECT i AS id, date '2026-01-01' + i AS day, 10 * i AS amount FROM generate_series(1, 4) i;
CREATE FUNCTION deploy(fact_columns text, total text) RETURNS text LANGUAGE sql AS $f$
    SELECT incr.begin_deploy();
    SELECT concat_ws(' ',
        incr.create_model('fact', format('SELECT %s FROM prod_raw.orders', fact_columns), event_time => 'day'),
        incr.create_model('prod.total', format('SELECT %s FROM prod . /* . */ fact', total)),
        incr.create_model('report', 'SELECT t.*, ''total'' AS label FROM"total" t', 'view'))
$f$;

SELECT incr.create_model('retired', 'SELECT 1 AS one');
SELECT count(*) FROM incr.ls('state:orphaned');
SELECT deploy('id, day, amount', 'sum(amount) AS amount');
SELECT incr.ls('state:orphaned');
SELECT incr.drop_model('retired');
SELECT incr.save_selector('daily', 'fact+');
SELECT model, status FROM incr.run();
CREATE VIEW production AS
SELECT (SELECT count(*) FROM pg_trigger WHERE tgrelid::regclass::text !~ '^dev\.') AS triggers,
       (SELECT max(run_id) FROM incr.runs WHERE model !~ '^dev\.') AS last_run,
       (SELECT max(changed_at) FROM incr.models WHERE model !~ '^dev\.') AS last_change,
       (SELECT string_agg(f::text, ' ' ORDER BY f::text) FROM prod.fact f) AS fact;
CREATE TABLE before AS TABLE production;

-- A cycle, and a ready_when that is no condition, are refused when they are defined.
SELECT incr.create_model('fact', 'SELECT o.* FROM prod_raw.orders o, report', event_time => 'day');
SELECT incr.alter_model('fact', '{"ready_when": "SELECT 1"}');
SELECT incr.alter_model('fact', '{"ready_when": " "}');
SELECT incr.alter_model('fact', '{"ready_when": "DELETE FROM prod_raw.orders"}');

SET incr.sandbox = 'Dev';
SELECT count(*) FROM incr.ls();
SELECT status FROM incr.run_model('fact');
SELECT deploy('id, day, amount', 'sum(amount) AS amount');
SELECT count(*) FROM incr.ls('state:modified state:new');
SELECT incr.schedule('fact+', '5 * * * *');
SELECT incr.unschedule('fact+');
SELECT incr.save_selector('daily', 'total');

-- A parent that is not built here is read from production.
SELECT deploy('id, day, amount', 'max(prod.fact.amount)::bigint AS amount');
SELECT incr.ls('state:modified');
SELECT model, status FROM incr.run('state:modified+');
SELECT model, query FROM incr.models WHERE model ~ '^dev' ORDER BY 1;
SELECT (SELECT amount FROM dev.report), (SELECT amount FROM prod.report);
SELECT deploy('id, day, amount', 'max(prod.fact.amount)::bigint AS amount');

-- Once it is, the child reads that one, with its new column.
SELECT deploy('id, day, amount, amount * 2 AS gross', 'sum(gross) AS amount');
SELECT incr.create_model('extra', 'SELECT count(*) FROM fact');
SELECT incr.ls('state:new');
SELECT * FROM incr.dependencies WHERE model ~ '^dev' ORDER BY 1;
SELECT model, status FROM incr.run('state:modified+');
SELECT amount, (SELECT sum(oracle(m)) FROM incr.ls('prod.*') m) FROM dev.report;

-- Though it tracks nothing, it finds an old change.
UPDATE prod_raw.orders SET amount = 0 WHERE id = 1;
SELECT model, status, updated + inserted FROM incr.run('+total');
SELECT amount, oracle('dev.fact') FROM dev.report;
SELECT incr.drop_model('extra');

-- A history reads its own table in the sandbox.
SELECT incr.create_model('seen', 'SELECT id FROM fact WHERE id = 1', 'append', config => $$
    {"incremental_query": "SELECT id FROM fact WHERE id > (SELECT max(id) FROM prod.seen)"} $$);
SELECT inserted FROM incr.run_model('seen');
SELECT inserted FROM incr.run_model('seen');
SELECT config ->> 'incremental_query' FROM incr.models WHERE model = 'dev.seen';

SELECT incr.create_model('prod_raw.fact', 'SELECT 1 AS one');
SELECT incr.create_model('dev.other', 'SELECT 1 AS one');
SET incr.sandbox = 'prod';
SELECT incr.create_model('public.fact', 'SELECT 1 AS one');
SELECT incr.drop_model('report');
SET incr.sandbox = 'two words';
SELECT incr.drop_model('report');

-- Production is as it was, and does not select what is in the sandbox.
RESET incr.sandbox;
SELECT p = ROW(b.*)::production FROM production p, before b;
SELECT string_agg(m, ' ') FROM incr.ls('* fact+ source:prod_raw+ state:orphaned') m;
SELECT string_agg(m, ' ') FROM incr.ls('selector:daily') m;
SELECT incr.create_model('dev.fact', 'SELECT 1 AS one');

SELECT incr.save_selector('daily', NULL);
SET incr.sandbox = 'dev';
SELECT incr.save_selector('daily', NULL);
SET client_min_messages = warning;
DROP SCHEMA dev, prod, prod_raw CASCADE;
RESET ROLE;
SELECT (SELECT count(*) FROM incr.sandbox_model), (SELECT count(*) FROM incr.awaited);
