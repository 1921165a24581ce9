-- Options as people type them.
\set schema define_options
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

\i sql/include/clear.sql
CREATE TABLE ev (id integer, seq integer, day date);
INSERT INTO ev VALUES (1, 1, '2025-05-01'), (1, 3, '2025-05-01'), (1, 2, '2025-05-01');

-- A comment ends with its item, and dashes in a string are no comment.
SELECT incr.create_model('latest', 'TABLE ev', unique_key => 'id', config => $$
    {"dedup_order_by": ["day DESC -- it's the day", "day::text = '--'", "seq DESC -- last"]}$$);
SELECT config -> 'dedup_order_by' AS ordering FROM incr.models WHERE model = 'latest';
SELECT status FROM incr.run_model('latest');
SELECT seq FROM latest;

-- An origin may have a weekday, a time of day, or both.  1 January 2001 was a Monday.
CREATE FUNCTION origin(typed text) RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('weekly', 'SELECT day::timestamp AS at FROM ev', event_time => 'at',
                             batch_size => 'week', config => jsonb_build_object('batch_origin', typed));
    SELECT config ->> 'batch_origin' FROM incr.models WHERE model = 'weekly'
$$;
SELECT typed, origin(typed)
FROM unnest('{Monday 00:00, sunday 06:00, Sun 6:00 pm, tue, 06:00, Sun Jan 4 2026}'::text[]) typed;
SELECT origin('sundays 06:00'); \echo :SQLSTATE

\i sql/include/clear.sql
CREATE TABLE ev (id integer, day date);
INSERT INTO ev VALUES (1, '2025-01-15'), (2, '2025-03-01');
INSERT INTO ev VALUES (3, '2025-03-02');
SELECT incr.create_model('t', 'TABLE ev'), incr.create_model('mv', 'TABLE ev', 'materialized_view');
SELECT model, status FROM incr.run('t mv');

-- A max_staleness of zero is the strictest bound, and not none.  It is no error on a history.
SELECT incr.alter_model('t', '{"max_staleness": 0}');
SELECT status FROM incr.run_model('t');
INSERT INTO ev VALUES (4, '2025-03-03');
SELECT (SELECT count(*) FROM t) AS stored, count(*) AS read FROM incr.read(NULL::t);
SELECT too_stale FROM incr.status WHERE model = 't';
SELECT incr.create_model('h', 'TABLE ev', watermark => 'id', config => '{"max_staleness": "0 seconds"}');

-- An option of another strategy is refused, with no hint to add an event_time.
SELECT incr.alter_model('h', '{"max_staleness": "1 hour"}');
SELECT incr.alter_model('mv', '{"max_delete": 0.1}');
SELECT incr.create_model('mv', 'TABLE ev', 'Materialized View');

\i sql/include/clear.sql
CREATE TABLE orders (id integer, customer integer, note text);

-- The options that a history's writer takes as text have no macros.
SELECT incr.create_model('by_var', 'TABLE orders', 'merge', unique_key => 'id', config => $${
    "delete_when": "note = incr.var('gone', 'D'::text)",
    "incremental_predicates": ["true", "incr.is_incremental() -- or not"],
    "dedup_order_by": "lower(note) DESC, id * incr.var('sign', 1)"}$$);
SELECT incr.create_model('by_var', 'TABLE orders', 'merge', unique_key => 'id',
    config => $${"delete_when": "lower(note) = 'incr.var(1)'"}$$);

DROP SCHEMA define_options CASCADE;
