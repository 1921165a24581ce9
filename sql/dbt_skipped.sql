-- What an import skips, since it could not stay true.  dbt-core wrote the manifests, from test/dbt/skipped.
\set schema dbt_skipped
\i sql/include/begin.sql
\set ECHO none
\i test/dbt/skipped/sources.sql
\set manifest `cat test/dbt/skipped/manifest.json`
\set incremental `cat test/dbt/skipped/incremental_manifest.json`
CREATE TABLE given AS SELECT :'manifest'::jsonb AS manifest, :'incremental'::jsonb AS incremental;
\set ECHO all
\pset format unaligned

-- With one manifest, the filter of an incremental model is missing, also where a macro has it.
BEGIN;
SELECT outcome, not_carried FROM given, incr.import_dbt(manifest) WHERE node ~ 'kept_incremental';
ROLLBACK;

SELECT split_part(node, '.', 3) AS node, outcome, regexp_replace(n, ' \([A-Z][a-z].*', '') AS not_carried
FROM given, incr.import_dbt(manifest, incremental) LEFT JOIN unnest(not_carried) n ON true;

-- dbt counts the values that break unique and accepted_values.  It warns of two here, and goes on.
SELECT t ->> 'name' AS test, t ->> 'severity' AS severity, t -> 'tolerate' AS tolerate, t ? 'sql' AS is_sql
FROM incr.models, jsonb_array_elements(config -> 'tests') t WHERE model = 'kept_tested' ORDER BY 1;
SELECT model, status, inserted FROM incr.run('dbt_skipped.*');
UPDATE dbt_input.events SET kind = 'c' WHERE id = 6;
SELECT status, message FROM incr.run_model('kept_tested', on_error => 'return');
SELECT status, inserted FROM incr.run_model('kept_incremental');

-- Once a skipped model is defined by hand, its children follow.
SELECT incr.create_model('asks_query', 'TABLE dbt_input.events');
SELECT node, outcome, not_carried[2] FROM given, incr.import_dbt(manifest, incremental) WHERE node ~ 'asks_query|child';

-- A macro that looked for columns before they were there wrote NULL for them.
BEGIN;
ALTER TABLE dbt_input.events ADD later int;
SELECT outcome, not_carried FROM given, incr.import_dbt(manifest, incremental) WHERE node ~ 'kept_columns';
ROLLBACK;

-- A manifest of one model, m, with the source events.
CREATE FUNCTION manifest(config jsonb, raw text = '', compiled text = 'select * from dbt_input.events')
RETURNS jsonb LANGUAGE sql AS $$
    SELECT (manifest - 'nodes') || jsonb_build_object('nodes', jsonb_build_object('model.skipped.m', jsonb_build_object(
        'resource_type', 'model', 'relation_name', 'dbt_skipped.m', 'raw_code', raw, 'compiled_code', compiled,
        'depends_on', '{"nodes": ["source.skipped.input.events"]}'::jsonb,
        'config', '{"materialized": "table"}' || config)))
    FROM given
$$;

-- Imports it, runs it, and undoes that.
CREATE FUNCTION try(manifest jsonb, second jsonb = NULL, OUT outcome text, OUT options jsonb, OUT rows bigint,
                    OUT not_carried text) LANGUAGE plpgsql AS $$
BEGIN
    SELECT i.outcome, regexp_replace(array_to_string(i.not_carried, '; '), ' \([A-Z][a-z].*', '')
    INTO outcome, not_carried FROM incr.import_dbt(manifest, second) i;
    IF outcome <> 'skipped' THEN
        SELECT jsonb_object_agg(key, value) INTO options FROM incr.models, jsonb_each(config)
        WHERE model = 'm' AND key IN ('pre_hook', 'post_hook', 'settings', 'grace');
        rows := (incr.run_model('m')).inserted;
    END IF;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
END $$;

-- A hook is carried, or changes neither rows nor rights, or the model is skipped.
SELECT t.* FROM unnest(ARRAY[
    '{"grants": {"select": ["public"]}, "post-hook": [{"sql": "alter table {{ this }} enable row level security"}]}',
    '{"materialized": "incremental", "post-hook": [{"sql": "create policy own on {{ this }} using (kind = user)"}]}',
    '{"post-hook": [{"sql": "do $$ begin alter table {{ this }} enable ROW LEVEL SECURITY; end $$"}]}',
    '{"materialized": "view", "post-hook": [{"sql": "alter view {{ this }} set (security_invoker)"}]}',
    '{"post-hook": [{"sql": "analyze {{ this }}; delete from {{ this }} where id = 1"}]}',
    '{"post_hook": "update {{ this.schema }}.{{ this.name }} set kind = null"}',
    '{"post-hook": [{"sql": "with gone as (delete from {{ this }} returning id) insert into log table gone"}]}',
    '{"post-hook": [{"sql": "do $$ begin DELETE  FROM {{ this }} where id = 1; end $$"}]}',
    '{"post-hook": [{"sql": "do $$ begin perform from {{ this }}; end $$"}]}',
    '{"post-hook": [{"sql": "alter table {{ this }} set schema public"}]}',
    '{"post-hook": [{"sql": "alter policy own on {{ this }} using (false)"}]}',
    '{"post-hook": [{"sql": "security label for anon on column {{ this }}.kind is ''MASKED WITH VALUE NULL''"}]}',
    '{"pre-hook": [{"sql": "do $$ begin set local timezone = ''Asia/Tokyo''; end $$"}]}',
    '{"post-hook": [{"sql": "{{ mask(this) }}"}]}',
    '{"pre-hook": [{"sql": "{% if is_incremental() %} delete from {{ this }} {% endif %}"}]}',
    '{"pre-hook": [{"sql": "set timezone = ''Asia/Tokyo''"}]}',
    '{"pre-hook": [{"sql": "select set_config(''search_path'', ''other'', true)"}]}',
    '{"post-hook": [{"sql": "copy {{ this }} to stdout"}]}',
    '{"sql_header": "set timezone = ''Asia/Tokyo'';"}',
    '{"pre-hook": [{"sql": "set work_mem = ''8MB''; analyze {{ source(''input'', ''events'') }} {# why #}"}]}',
    '{"post-hook": [{"sql": "select 1", "transaction": false}, {"sql": "select 2; alter table {{ this }} add unique (id)"},
                    {"sql": "vacuum {{ this }}", "transaction": false}, {"sql": " "}]}']::jsonb[]) c,
    try(manifest(c)) t;

-- A variable of the run is found however it is spelled.  The last is the template's own.
SELECT raw, t.outcome, t.not_carried FROM unnest(ARRAY[
    $${{ flags['WHICH'] }}$$,
    $${% set f = flags %}{{ f . WHICH }}$$,
    $${{ model["batch"].id }}$$,
    $${{ builtins.run_started_at }}$$,
    $${% set ask = run_query %}{{ ask('select 1') }}$$,
    $${{ context['run_query']('select 1') }}$$,
    $${% set clock = modules.datetime.datetime.now %}{{ clock() }}$$,
    $${% set flags = {'paid': 1} %}{{ flags['paid'] }}{{ flags['$$]) raw,
    try(manifest('{}', raw)) t;

-- Manifests that were written the wrong way: with --empty, without the Jinja, and with other vars.
SELECT * FROM try(manifest('{}', '', 'select * from (select * from dbt_input.events where false limit 0) _dbt_limit_subq_events'));
SELECT * FROM try(manifest('{}', '--placeholder--'));
SELECT * FROM try(manifest('{}'), manifest('{}', '', 'select * from dbt_input.events where id > 1'));

-- Newer versions of dbt leave defaults null, and add options.
\set batches '{"materialized": "incremental", "incremental_strategy": "microbatch", "unique_key": "id", "event_time": "at", "batch_size": "day", "begin": "2020-01-05", "lookback": null}'
SELECT * FROM try(manifest(:'batches'));
SELECT * FROM try(manifest('{"latest_version_pointer": {"enabled": null, "alias": null}, "static_analysis": "on", "sql_header": " "}'));
SELECT * FROM try(manifest('{"latest_version_pointer": {"enabled": true, "alias": null}}'));
SELECT * FROM try(manifest('{"enabled": false}'));
SELECT * FROM try(manifest('{"materialized": "snapshot", "strategy": "check", "unique_key": "id", "updated_at": "at"}'));

-- With render(), each batch merges all rows, also those before begin.
SELECT t.* FROM unnest(ARRAY[
    $${{ source('input', 'events').render() }}$$,
    $${{ source("input", "events").render() }} union {{ source("input", "events") }}$$,
    $${% set events = source('input', 'events') %}{{ events.render() }}$$]) raw,
    try(manifest(:'batches', raw)) t;

-- What sees one batch in dbt must not see them all.
SELECT t.* FROM unnest(ARRAY[
    'select id, at, count(*) over () from dbt_input.events',
    'select distinct on (kind) id, at from dbt_input.events',
    'select kind as id, max(at) as at, count(*) from dbt_input.events group by 1',
    'select min(id) as id, at::date as at, count(*) from dbt_input.events group by 2']) query,
    try(manifest(:'batches', '', query)) t;

-- dbt does not use the key of a table.  What is set by hand stays through an import, and the rest is replaced.
SELECT outcome, strategy, not_carried FROM incr.import_dbt(manifest('{"unique_key": "id", "meta": {"a": "b"}}'));
SELECT incr.alter_model('m', '{"strategy": "keyed", "unique_key": "id", "max_delete": 0.1}');
SELECT outcome, strategy, not_carried FROM incr.import_dbt(manifest('{"unique_key": "id", "meta": {"a": "b"}}'));
SELECT outcome, strategy, not_carried FROM incr.import_dbt(manifest('{}'));
SELECT config - 'timezone' AS config FROM incr.models WHERE model = 'm';
SELECT outcome, not_carried FROM incr.import_dbt(manifest('{}', '{{ run_started_at }}'));

-- An import does not remove an option that protects rows.
\set appended '"materialized": "incremental", "incremental_strategy": "merge", "unique_key": "id"'
SELECT incr.drop_model('m');
SELECT outcome FROM incr.import_dbt(manifest(format('{%s, "full_refresh": false}', :'appended')::jsonb));
SELECT incr.alter_model('m', '{"on_definition_change": "rebuild"}');
SELECT status FROM incr.run_model('m');
SELECT outcome, not_carried[1] FROM incr.import_dbt(manifest(format('{%s}', :'appended')::jsonb));

DROP SCHEMA dbt_skipped, dbt_input CASCADE;
