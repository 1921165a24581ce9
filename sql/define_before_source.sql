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

\i sql/include/clear.sql

-- Defined before their source, these get options that do not go together, and their first run says
-- so.  Built with them all the same, as 1.0 allowed, neither loses a row to a purge of the source.
SET client_min_messages = error;
SELECT incr.create_model('lasting', 'TABLE later', event_time => 'day', batch_size => 'day',
    begin => '2025-05-01', config => '{"cold_storage": "30 days", "expires_after": "1 microsecond"}');
SELECT incr.create_model('whole', 'TABLE later', event_time => 'day', batch_size => 'day',
    config => '{"cold_storage": {"after": "30 days", "action": "drop"}, "partition_size": "none"}');
SET client_min_messages = warning;
CREATE TABLE later AS SELECT date '2025-05-01' AS day;
SELECT model, status, message FROM incr.run('lasting whole', as_of => '2025-05-03', on_error => 'return');
SELECT incr.alter_model('lasting', '{"expires_after": null}'),
       incr.alter_model('whole', '{"cold_storage": "30 days"}');
SELECT model, status FROM incr.run('lasting whole', as_of => '2025-05-03');
RESET ROLE;
WITH changed AS (
    UPDATE incr.model SET config = config || CASE relation::oid
        WHEN 'whole'::regclass THEN '{"cold_storage": {"after": "30 days", "action": "drop"}}'
        ELSE '{"expires_after": "00:00:00.000001"}' END::jsonb
    WHERE relation::oid IN ('lasting'::regclass, 'whole'::regclass) RETURNING version_id, config)
UPDATE incr.built_definition b SET config = c.config FROM changed c WHERE c.version_id = b.version_id;
SET ROLE regress_incr_user;
DELETE FROM later;
SELECT model, status FROM incr.run('whole');
SELECT status FROM incr.run_model('lasting');
SELECT (SELECT count(*) FROM lasting) AS lasting, (SELECT count(*) FROM whole) AS whole;

DROP SCHEMA late_checks CASCADE;
