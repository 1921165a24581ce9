-- For each strategy and each option: what incr.plan and state:modified say once it is changed.
\set schema change_options
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

CREATE TABLE s (id integer, kind text, day date, at timestamptz, n integer);
INSERT INTO s VALUES (1, 'a', '2026-01-01', '2026-01-01', 1), (2, 'b', '2026-01-02', '2026-01-02', 2);

CREATE TABLE model (position serial, strategy text, config jsonb);
INSERT INTO model (strategy, config) VALUES
    ('microbatch', '{"event_time": "at"}'), ('keyed', '{"unique_key": "id"}'), ('table', '{}'),
    ('materialized_view', '{}'), ('view', '{}'), ('ephemeral', '{}'),
    ('merge', '{"unique_key": "id", "watermark": "at"}'), ('append', '{"watermark": "at"}'),
    ('delete+insert', '{"unique_key": "id"}'),
    ('insert_overwrite', '{"partition_by": {"field": "day", "granularity": "day"}}'),
    ('snapshot', '{"unique_key": "id"}');
SELECT count(incr.create_model('m' || position, 'TABLE s', strategy, config => config)) FROM model;
SELECT DISTINCT status FROM incr.run('change_options.*');

-- NULL where the strategy does not take the change.  The change is undone.
CREATE FUNCTION outcome(name text, change jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    BEGIN
        PERFORM incr.alter_model(name, change);
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN NULL;
    END;
    SELECT coalesce(string_agg(DISTINCT method, ' and '), 'nothing')
           || CASE WHEN EXISTS (SELECT FROM incr.ls('state:modified,change_options.' || name))
                   THEN ', modified' ELSE '' END
    INTO outcome FROM incr.plan(name) WHERE unit = 0;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN outcome;
END $$;

CREATE TABLE change (position serial, options jsonb);
INSERT INTO change (options) SELECT jsonb_array_elements($$[
    {"timezone": "Asia/Tokyo"}, {"strategy": "table"}, {"strategy": "append"},
    {"strategy": "snapshot"}, {"unique_key": "id, kind"}, {"slice_by": "kind"},
    {"event_time": "day"}, {"batch_size": "week"}, {"batch_origin": "06:00"},
    {"partition_by": "kind"}, {"partition_size": "year"},
    {"filter_sources": {"s": {"event_time": "at"}}}, {"dedup_order_by": "n"},
    {"incremental_query": "SELECT * FROM s WHERE n > 1"},
    {"watermark": "n"}, {"delete_when": "n < 0"}, {"hard_deletes": "delete"},
    {"hard_deletes": "invalidate"}, {"hard_deletes": "new_record"}, {"updated_at": "at"},
    {"check_cols": "n"}, {"check_exclude": "n"}, {"merge_update_columns": "n"},
    {"merge_exclude_columns": "n"}, {"incremental_predicates": "n > 0"},
    {"snapshot_meta_column_names": {"valid_to": "until"}}, {"valid_to_current": "9999-12-31"},
    {"indexes": [{"columns": ["n"]}]}, {"constraints": ["CHECK (n > 0)"]}, {"cluster_by": "n"},
    {"storage_parameters": {"fillfactor": 90}}, {"description": "Text"}, {"columns": {"n": "Text"}},
    {"grants": {"select": ["public"]}}, {"tests": [{"not_null": "n"}]},
    {"begin": "2026-01-02"}, {"lookback": 3}, {"grace": "1 day"}, {"newest_first": true},
    {"max_batches": 5}, {"cold_storage": "100 years"}, {"max_delete": 1},
    {"track_changes": false, "enabled": false, "ready_when": "SELECT true", "tags": "t",
     "concurrency_group": "g", "labels": {"a": "b"}, "settings": {"work_mem": "8MB"},
     "pre_hook": "SELECT 1", "post_hook": "SELECT 1", "on_configuration_change": "fail"},
    {"on_schema_change": "fail", "on_definition_change": "fail", "keep_previous": "1 day"},
    {"max_staleness": "1 day", "expires_after": "1 year"}, {"full_refresh": false, "adopt": true},
    {"unique_key": "id, kind", "on_configuration_change": "fail"},
    {"unique_key": "id, kind", "on_configuration_change": "continue"},
    {"dedup_order_by": "n", "on_definition_change": "fail"},
    {"dedup_order_by": "n", "on_definition_change": "rebuild"},
    {"delete_when": "n < 0", "on_definition_change": "rebuild"}
]$$);

WITH tried AS MATERIALIZED (
    SELECT c.position, options, m.position AS model, strategy,
           outcome('m' || m.position, options)
    FROM change c, model m),
     grouped AS (
    SELECT position, options, min(model) AS first,
           E'\n    ' || outcome || ': ' || string_agg(strategy, ' ' ORDER BY model) AS line
    FROM tried WHERE outcome IS NOT NULL GROUP BY position, options, outcome)
SELECT options::text || coalesce(string_agg(line, '' ORDER BY first), ' is always refused')
FROM change LEFT JOIN grouped USING (position, options) GROUP BY position, options ORDER BY position;

DROP SCHEMA change_options CASCADE;
