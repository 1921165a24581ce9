-- Importing a dbt project.  dbt-core wrote the two manifests, from test/dbt/project.
\set schema dbt
\i sql/include/begin.sql
\set ECHO none
\i test/dbt/sources.sql
\set manifest `cat test/dbt/manifest.json`
\set incremental `cat test/dbt/incremental_manifest.json`
CREATE TABLE given AS SELECT :'manifest'::jsonb AS manifest, :'incremental'::jsonb AS incremental;
\set ECHO all
\pset format unaligned

CREATE TABLE report AS SELECT i.* FROM given, incr.import_dbt(manifest, incremental) i;
SELECT node, model, outcome, strategy FROM report;
SELECT model, array_to_string(carried, ', ') AS carried FROM report WHERE model IS NOT NULL;
SELECT split_part(node, '.', 3) AS node, unnest(not_carried) FROM report;

-- The database's name is gone from relations, and stays in strings.
SELECT config ->> 'incremental_query' AS incremental_query FROM incr.models WHERE model = 'order_log';
SELECT * FROM incr.ls('tag:Nightly,tag:"core team",config.labels.owner:bi');
SELECT model, t ->> 'name' AS test, t - 'name' AS options
FROM incr.models, jsonb_array_elements(config -> 'tests') t
WHERE model IN ('customers', 'orders') ORDER BY 1, 2;

SELECT model, status FROM incr.run('dbt.* dbt_marts.*');
SELECT obj_description('customers'::regclass), col_description('customers'::regclass, 4),
       has_table_privilege('pg_monitor', 'customers', 'select');

-- These are the rows that dbt leaves after the same changes.  Purged rows stay in what accumulates.
\set ECHO none
\i test/dbt/changes.sql
\set ECHO all
SELECT model, status FROM incr.run('dbt.* dbt_marts.*');
SELECT oracle('customers'), oracle('open_orders'), oracle('order_counts');
SELECT * FROM orders ORDER BY 1;
SELECT * FROM known_customers ORDER BY 1;
SELECT order_id, status FROM order_log ORDER BY 1, 2;
SELECT * FROM dbt_marts."Daily Sales" ORDER BY 1;
SELECT id, url FROM page_views ORDER BY 1;
SELECT id, country, since, dbt_valid_to FROM customer_versions ORDER BY 1, 3;
SELECT id, name, dbt_valid_to IS NULL AS open, dbt_is_deleted FROM customer_names ORDER BY 1, dbt_valid_from;
SELECT order_id, status, dbt_valid_to IS NULL AS open FROM order_states ORDER BY 1, dbt_valid_from;

-- An imported test stops bad rows.
UPDATE dbt_raw.orders SET status = 'lost', updated_at = '2026-02-01' WHERE id = 4;
SELECT status, message FROM incr.run_model('orders', on_error => 'return');
SELECT status FROM orders WHERE order_id = 4;

-- A second import changes nothing.
SELECT outcome, count(*) FROM given, incr.import_dbt(manifest, incremental) GROUP BY 1 ORDER BY 1;

-- dbt's table of an incremental model is taken over with its rows; any other relation is in the way.
CREATE TABLE order_archive AS SELECT 4 AS order_id, 99::numeric AS amount;
SELECT incr.drop_model('open_orders', keep_table => true);
SELECT node, outcome, not_carried FROM given, incr.import_dbt(manifest, incremental)
WHERE node ~ 'order_archive|open_orders';
SELECT status FROM incr.run_model('order_archive');
SELECT * FROM order_archive ORDER BY 1;

-- Imports one node of the project, with some members and options replaced, and undoes that.
CREATE FUNCTION try(name text, config jsonb = '{}', members jsonb = '{}', second jsonb = NULL,
                    macros jsonb = '{}', OUT outcome text, OUT strategy text, OUT not_carried text)
LANGUAGE plpgsql AS $$
DECLARE
    id text := 'model.shop.' || name;
    manifest jsonb := (SELECT manifest FROM given);
    changed jsonb := (manifest #> ARRAY['nodes', id]) || members;
BEGIN
    changed := jsonb_set(changed, '{config}', (changed -> 'config') || config);
    manifest := jsonb_set(manifest, ARRAY['nodes', id], changed) || jsonb_build_object('macros', macros);
    SELECT i.outcome, i.strategy, (SELECT string_agg(n, E'\n') FROM unnest(i.not_carried) n WHERE n !~ '^test')
    INTO outcome, strategy, not_carried
    FROM incr.import_dbt(manifest, second) i WHERE node = id;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
END $$;

-- Whatever accumulates is a history, or is skipped.
SELECT c, strategy, not_carried
FROM unnest(ARRAY[
         '{"unique_key": null}',
         '{"incremental_strategy": null}',
         '{"incremental_strategy": "delete+insert", "unique_key": []}',
         '{"incremental_strategy": "microbatch", "event_time": "id"}',
         '{"incremental_strategy": "insert_only_new"}',
         '{"materialized": "insert_by_period"}',
         '{"on_schema_change": "mistyped"}']::jsonb[]) c,
     try('known_customers', c);
SELECT * FROM try('known_customers', '{"materialized": "table"}',
                  '{"compiled_code": "select * from \"warehouse\".\"dbt\".\"known_customers\""}');

-- Manifests that were written the wrong way.
SELECT * FROM try('orders');
SELECT t.* FROM given, try('orders', second => manifest) t;
SELECT t.* FROM given, try('orders', members => incremental #> '{nodes, model.shop.orders}') t;
SELECT t.* FROM given, try('orders', members => '{"raw_code": "edited"}', second => incremental) t;
SELECT * FROM try('orders', members => '{"compiled_code": null}');
SELECT * FROM try('page_views', members => '{"compiled_code": "select * from (select 1) _dbt_et_filter_subq_x"}');

-- Jinja that changes with each run is found in the project's macros too.
SELECT * FROM try('known_customers', members => '{"depends_on": {"macros": ["macro.shop.a"]}}', macros => '{
    "macro.shop.a": {"macro_sql": "{{ b() }}", "depends_on": {"macros": ["macro.shop.b"]}},
    "macro.shop.b": {"macro_sql": "{{ run_query(q) }}", "depends_on": {"macros": ["macro.shop.a"]}}}');

-- And in the ephemeral models that were written into it, even if those form a cycle.
BEGIN;
UPDATE given SET manifest = jsonb_set(manifest, '{nodes, model.shop.inlined}', '{
    "resource_type": "model", "raw_code": "{{ invocation_id }}", "config": {"materialized": "ephemeral"},
    "depends_on": {"nodes": ["model.shop.inlined"]}}');
SELECT * FROM try('known_customers', '{"incremental_strategy": "microbatch", "event_time": "id"}',
                  '{"depends_on": {"nodes": ["model.shop.inlined"]}}');
ROLLBACK;

-- A broken node is skipped alone.
SELECT * FROM try('known_customers', members => '{"compiled_code": "select ''open"}');
SELECT * FROM try('known_customers', members => '{"relation_name": null}');
SELECT * FROM try('known_customers', members => '{"language": "python"}');
SELECT * FROM try('known_customers', '{"indexes": 7, "grants": {"select": ["regress_nobody"]}}',
                  '{"tags": [{}], "columns": {"a": 1}, "depends_on": {"nodes": [[], "model.shop.known_customers"]}}');

SELECT * FROM incr.import_dbt(NULL);
SELECT * FROM incr.import_dbt('[]');
SELECT i.* FROM given, incr.import_dbt(manifest, '{"metadata": {"dbt_schema_version": "dbt/run-results/v6.json"}}') i;
SELECT i.* FROM given, incr.import_dbt(jsonb_set(manifest, '{metadata, adapter_type}', '"snowflake"')) i;

-- In a sandbox the project is built beside production.
SET incr.sandbox = 'dbt_trial';
SELECT outcome, count(*) FROM given, incr.import_dbt(manifest, incremental) GROUP BY 1 ORDER BY 1;
SELECT model, status FROM incr.run('+customers');
RESET incr.sandbox;

DROP SCHEMA dbt, dbt_raw, dbt_marts, dbt_trial CASCADE;
