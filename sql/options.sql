-- Options and arguments in the forms and combinations that the tests of their subjects leave out.
\set schema options
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev (id integer, ts timestamptz, k integer, v integer);
INSERT INTO ev
SELECT i, timestamptz '2025-01-01' + i * interval '12 hours', i % 3, i FROM generate_series(0, 8) i;

-- A model that is defined in the clean form is unchanged by the typed one.
CREATE FUNCTION redefine(base jsonb, clean jsonb, typed jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    PERFORM incr.create_model('m', 'TABLE ev', config => base || clean);
    outcome := incr.create_model('m', 'TABLE ev', config => base || typed);
    PERFORM incr.drop_model('m');
    RETURN outcome;
END $$;
\set batched '{"event_time": "ts"}'
\set merged '{"watermark": "ts", "unique_key": "id"}'
SELECT redefine(base::jsonb, clean::jsonb, typed::jsonb), count(*) FROM (VALUES
    ('{}', '{"strategy": "view"}', '{"Materialized": "VIEW"}'),
    ('{}', '{"track_changes": true, "enabled": false}', '{"track_changes": "True", "enabled": "No"}'),
    ('{}', '{}', '{"track_changes": "AUTO", "keep_previous": 0, "tags": []}'),
    ('{}', '{"max_delete": 0.25}', '{"max_delete": "25%"}'),
    ('{}', '{"timezone": "America/New_York"}', '{"TimeZone": "america/new_york"}'),
    ('{}', '{"tags": ["a", "b"], "concurrency_group": "g"}', '{"tags": "A, b", "concurrency_group": "G"}'),
    ('{}', '{"grants": {"select": ["public"]}}', '{"grants": {"SELECT": "PUBLIC"}}'),
    ('{}', '{"columns": {"v": "Net"}}', '{"columns": {"V": {"description": "Net"}}}'),
    ('{}', '{"settings": {"jit": "false"}}', '{"settings": {"JIT": false}}'),
    ('{}', '{"pre_hook": [{"sql": "SELECT 1"}]}', '{"pre-hook": "SELECT 1"}'),
    ('{}', '{"post_hook": [{"sql": "SELECT 1", "min_rows": 5}]}',
           '{"post-hook": {"SQL": "SELECT 1", "min_rows": "5"}}'),
    ('{}', '{"tests": [{"not_null": ["id", "k"], "severity": "warn"}]}',
           '{"data_tests": {"Not_Null": "id, K", "severity": "WARN"}}'),
    ('{}', '{"indexes": [{"columns": ["k"]}]}', '{"indexes": {"Columns": "k", "type": "BTREE", "unique": "no"}}'),
    ('{}', '{"storage_parameters": {"fillfactor": 90}}', '{"storage_parameters": {"FillFactor": "90"}}'),
    ('{}', '{"partition_by": {"field": "k"}}', '{"partition_by": "K"}'),
    ('{}', '{"partition_by": {"field": "ts", "granularity": "month"}}',
           '{"partition_by": {"Field": "TS", "granularity": "Monthly"}}'),
    ('{}', '{"on_schema_change": "fail", "on_definition_change": "fail", "on_configuration_change": "continue"}',
           '{"on_schema_change": "Fail", "on_definition_change": "FAIL", "on_configuration_change": "skip"}'),
    ('{}', '{"refresh_interval": "1 hour 30 minutes"}', '{"refresh_interval_minutes": 90}'),
    ('{}', '{"max_staleness": "1 hour", "expires_after": "7 days"}',
           '{"max_staleness": "PT1H", "expires_after": "Weekly"}'),
    (:'batched', '{"batch_size": "hour", "partition_size": "quarter"}',
                 '{"batch_size": "60 minutes", "partition_size": "3 Months"}'),
    (:'batched', '{"batch_size": "year", "partition_size": "none"}',
                 '{"batch_size": "Yearly", "partition_size": "NONE"}'),
    (:'batched', '{"begin": "2025-01-03"}', '{"begin": "Jan 3 2025"}'),
    (:'batched', '{"begin": "2025-01-03"}', '{"begin": 20250103}'),
    (:'batched', '{"newest_first": true, "max_batches": 2}', '{"newest_first": "yes", "max_batches": "2"}'),
    (:'batched', '{"filter_sources": {"ev": {"event_time": "ts"}}}', '{"filter_sources": {"ev": "TS"}}'),
    (:'batched', '{"cold_storage": {"after": "90 days", "action": "freeze"}}', '{"cold_storage": "90d"}'),
    (:'merged', '{"merge_update_columns": ["v", "ts"], "hard_deletes": "delete", "full_refresh": false}',
                '{"merge_update_columns": "V, ts", "hard_deletes": "Delete", "full_refresh": "False"}'),
    (:'merged', '{"incremental_predicates": ["v > 0"]}', '{"predicates": "v > 0"}'),
    (:'merged', '{"dedup_order_by": "ts DESC, v"}', '{"dedup_order_by": ["ts DESC", "v"]}'),
    ('{"unique_key": "id"}', '{"strategy": "snapshot", "check_cols": ["k", "v"], "valid_to_current": "9999-12-31"}',
                             '{"strategy": "Check", "check_cols": "k, V", "dbt_valid_to_current": "9999-12-31"}')
) forms (base, clean, typed) GROUP BY 1;
SELECT redefine('{}', '{"max_delete": 0.25}', '{"max_delete": "26%"}');

-- dedup_order_by keeps the first row of each key, in every strategy that fills a table.
SELECT DISTINCT incr.create_model(name, 'TABLE ev', unique_key => 'k',
                                  config => config || '{"dedup_order_by": "v DESC"}')
FROM (VALUES ('d_batches', jsonb '{"event_time": "ts"}'), ('d_keyed', '{}'), ('d_table', '{"strategy": "table"}'),
             ('d_merge', '{"strategy": "merge"}'), ('d_append', '{"strategy": "append"}'),
             ('d_replace', '{"strategy": "delete+insert"}'), ('d_snapshot', '{"strategy": "snapshot"}'),
             ('d_overwrite', '{"strategy": "insert_overwrite", "partition_by": "k"}')) m (name, config);
\set firsts 'SELECT DISTINCT ON (k) * FROM ev ORDER BY k, v DESC'
SELECT DISTINCT status, inserted FROM incr.run('d_*');
CREATE TABLE at_first AS :firsts;
UPDATE ev SET v = 100 WHERE id = 0;
SELECT count(*) FROM incr.run('d_*');
SELECT model, oracle(model::regclass, :'firsts') FROM incr.ls('d_*', 'd_append d_snapshot') model ORDER BY 1;
SELECT oracle('d_append', 'TABLE at_first'),
       (SELECT array_agg(id ORDER BY id) FROM d_snapshot WHERE valid_to IS NULL);
SELECT count(incr.drop_model(model)) FROM incr.ls('d_*') model;

-- A notice if the client's zone is not the model's, and the query depends on it.
SET client_min_messages = notice;
SET timezone = 'Asia/Tokyo';
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v) * incr.var('f', 1) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', config => '{"timezone": "UTC"}');
SELECT incr.create_model('total', 'SELECT sum(v) AS v FROM daily');
SELECT incr.create_model('local', 'SELECT ts::date AS day FROM ev', config => '{"timezone": "Asia/Tokyo"}');
SET timezone = 'UTC';
SET client_min_messages = warning;

-- The vars of run reach each model, and plan takes them too.
SELECT model, status FROM incr.run('+total', vars => '{"f": 2}', as_of => date '2025-01-06', on_error => 'Return');
SELECT v = (SELECT 2 * sum(v) FROM ev) FROM total;
SELECT count(*) FROM incr.plan('daily', vars => '{"f": 2}', as_of => '2025-01-06');
SELECT sum(batches) FROM incr.plan('daily', vars => '{"f": 3}', as_of => '2025-01-06');
SELECT DISTINCT status FROM incr.run('+total', as_of => '2025-01-06');

-- A bound may be a number, or have any type of text; either may be left out.
SELECT batches FROM incr.backfill('daily', 20250102, 20250104, threads => 2);
SELECT batches FROM incr.backfill('daily', '2025-01-02T00:00:00Z'::varchar, timestamp '2025-01-02 00:00:01');
SELECT batches FROM incr.run_model('daily', event_time_end => '2025-01-03');
SELECT batches, row_count FROM incr.timeline('daily', '2025-01-01', '2025-01-02') WHERE period <> '';
SELECT incr.graph('+total', exclude => 'total') ~ 'total', incr.graph('+total') ~ 'total';

-- A table that is kept goes on serving the models below it, so cascade has none to drop.
SELECT incr.drop_model('daily', keep_table => true, cascade => true);
DELETE FROM daily WHERE day > '2025-01-01';
SELECT status FROM incr.run_model('total');
TABLE total;

DROP SCHEMA options CASCADE;
