-- Each value of on_schema_change and on_definition_change, for a history and where both apply.
\set schema history_changes
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

CREATE TABLE feed (id integer, a integer, b integer);

-- Builds a model of the row 1, which the feed then replaces with 2, and runs it under a new query.
CREATE FUNCTION after_change(config jsonb, query text, OUT status text, OUT rows text)
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO feed VALUES (1, 10, 100);
    PERFORM incr.create_model('m', 'SELECT id, a FROM feed', config => config);
    PERFORM incr.run_model('m');
    DELETE FROM feed;
    INSERT INTO feed VALUES (2, 20, 200);
    PERFORM incr.create_model('m', query, config => config);
    status := (incr.run_model('m', on_error => 'return')).status;
    EXECUTE $q$ SELECT string_agg((to_jsonb(m) - 'valid_from' - 'valid_to')::text, ' ' ORDER BY id) FROM m $q$
    INTO rows;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN;
END $$;

CREATE TABLE histories (config jsonb);
INSERT INTO histories VALUES
    ('{"watermark": "id"}'), ('{"watermark": "id", "unique_key": "id"}'),
    ('{"strategy": "delete+insert", "unique_key": "id"}'),
    ('{"strategy": "insert_overwrite", "partition_by": "id"}');
\set snapshot '{"strategy": "snapshot", "unique_key": "id"}'

-- b takes the place of a.  The four strategies agree.
SELECT policy, count(*), c.*
FROM unnest('{NULL, ignore, fail, append_new_columns, sync_all_columns, full_refresh}'::text[]) policy,
     histories, after_change(config || jsonb_build_object('on_schema_change', policy),
                             'SELECT id, b FROM feed') c
GROUP BY policy, status, rows ORDER BY 1;

-- The logic changes.
SELECT policy, count(*), c.*
FROM unnest('{NULL, forward, fail, rebuild}'::text[]) policy,
     histories, after_change(config || jsonb_build_object('on_definition_change', policy),
                             'SELECT id, -a AS a FROM feed') c
GROUP BY policy, status, rows ORDER BY 1;

-- A snapshot is never discarded.
SELECT policy, c.*
FROM unnest('{ignore, fail, append_new_columns, sync_all_columns, full_refresh}'::text[]) policy,
     after_change(:'snapshot' || jsonb_build_object('on_schema_change', policy), 'SELECT id, b FROM feed') c;
SELECT policy, c.*
FROM unnest('{forward, fail, rebuild}'::text[]) policy,
     after_change(:'snapshot' || jsonb_build_object('on_definition_change', policy),
                  'SELECT id, -a AS a FROM feed') c;

-- Both change: a fail wins, and then a rebuild.
SELECT columns, logic, c.*
FROM unnest('{append_new_columns, full_refresh, fail}'::text[]) columns,
     unnest('{forward, rebuild, fail}'::text[]) logic,
     after_change(jsonb_build_object('watermark', 'id', 'on_schema_change', columns,
                                     'on_definition_change', logic),
                  'SELECT id, -a AS a, b FROM feed') c
ORDER BY 1, 2;

DROP SCHEMA history_changes CASCADE;
