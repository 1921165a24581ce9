-- A model that is defined before its source is stored with few checks, so its run must make them.
\set schema late_checks
\i sql/include/begin.sql

CREATE TABLE ev (id integer, seq integer, day date);
INSERT INTO ev VALUES (1, 1, '2025-05-01'), (1, 2, '2025-05-01'), (2, 1, '2025-05-02');

CREATE FUNCTION run_early(config jsonb, OUT status text, OUT message text) LANGUAGE plpgsql
SET client_min_messages = error AS $$
BEGIN
    PERFORM incr.create_model('m', 'TABLE later', config => config);
    CREATE VIEW later AS TABLE ev;
    SELECT r.status, r.message INTO status, message FROM incr.run_model('m', on_error => 'return') r;
    PERFORM incr.drop_model('m');
    DROP VIEW later;
END $$;

-- The "where" of a test stays one condition, and the source keeps its rows.
SELECT condition, r.*
FROM unnest(ARRAY['id > 0 -- )',
                  'true) OR (true',
                  'true)) DELETE FROM ev; WITH w AS (SELECT (true',
                  'true)) SELECT 1 INTO other; WITH w AS (SELECT (true']) condition,
     run_early(jsonb_build_object('tests', jsonb_build_object('not_null', 'id', 'where', condition))) r;
SELECT count(*) FROM ev;

SELECT * FROM run_early('{"indexes": {"columns": "id", "type": "heap"}}');

-- What a definition is refused for, its first run is too.
SELECT r.* FROM unnest(ARRAY[
    '{"event_time": "day", "cold_storage": "1 day", "expires_after": "1 day"}',
    '{"event_time": "day", "partition_size": "none", "cold_storage": {"after": "1 day", "action": "drop"}}',
    '{"tests": {"not_null": "missing"}}']::jsonb[]) config, run_early(config) r;

DROP SCHEMA late_checks CASCADE;
