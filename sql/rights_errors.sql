-- What a model's errors and notices quote from its sources reaches its owner alone.
CREATE ROLE regress_errors_runner;
CREATE ROLE regress_errors_reader;
CREATE ROLE regress_errors_monitor IN ROLE pg_monitor;
\set schema rights_errors
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
GRANT USAGE ON SCHEMA rights_errors TO PUBLIC;

CREATE TABLE people AS SELECT 1 AS id, date '2026-01-01' AS day, '7' AS code;
CREATE FUNCTION loud(code text) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING 'read %', code;
    RETURN 1;
END $$;
CREATE FUNCTION folded() RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT max(code)::int FROM people';
SELECT count(incr.create_model(name, query, config => config::jsonb ||
    '{"run_by": "regress_errors_runner", "grants": {"select": ["regress_errors_reader"]}}'))
FROM (VALUES
    ('whole', 'SELECT id, code::int % 2 AS odd FROM people', '{}'),
    ('by_key', 'SELECT id, code::int % 2 AS odd FROM people', '{"unique_key": "id"}'),
    ('by_day', 'SELECT day, code::int % 2 AS odd FROM people', '{"event_time": "day"}'),
    ('history', 'SELECT id, code::int % 2 AS odd FROM people', '{"watermark": "id"}'),
    ('hooked', 'SELECT id FROM people', '{"post_hook": "SELECT code::int FROM people"}'),
    ('gated', 'SELECT id FROM people', '{"ready_when": "SELECT sum(code::int) > 0 FROM people"}'),
    ('tested', 'SELECT id FROM people', '{"tests": [{"sql": "SELECT FROM people WHERE code::int < 0"}]}'),
    ('sampled', 'SELECT id, code FROM people', '{"tests": [{"accepted_values": "code", "values": ["7"]}]}'),
    ('planned', 'SELECT id FROM people WHERE id < folded()', '{}'),
    ('child', 'TABLE whole', '{}')) m (name, query, config);
SELECT DISTINCT status FROM incr.run();
INSERT INTO people VALUES (2, '2026-01-02', 'secret');

-- The caller of a run learns that it failed, and of what kind the error is.
SET ROLE regress_errors_runner;
SELECT model, status, message FROM incr.run(on_error => 'return') ORDER BY 1;
BEGIN;
SELECT count(*) FILTER (WHERE message ~ 'secret'), count(*) FROM incr.retry(on_error => 'return');
COMMIT;
SELECT incr.run_model('whole');
SELECT incr.run('by_day by_key', threads => 2);
SELECT incr.backfill('by_day', '2026-01-02', '2026-01-03');
SELECT incr.verify('whole'); \echo :SQLSTATE
SELECT incr.plan('planned');
SELECT incr.explain('planned');
SELECT incr.test('tested');

-- A mistake in the call itself is explained.
SELECT incr.verify('by_day', '2026-01-03', '2026-01-02');

-- The views that quote the value, for each role.
SET ROLE regress_incr_user;
CREATE FUNCTION quotes(view regclass, OUT quoted boolean) LANGUAGE plpgsql
AS $$ BEGIN EXECUTE format('SELECT bool_or(v::text ~ ''secret'') FROM %s v', view) INTO quoted; END $$;
CREATE VIEW quoting WITH (security_invoker) AS
SELECT array_agg(relname ORDER BY relname) FROM pg_class
WHERE CASE WHEN relnamespace = 'incr'::regnamespace AND relkind = 'v' AND has_table_privilege(oid, 'SELECT')
           THEN quotes(oid) END;
GRANT SELECT ON quoting TO PUBLIC;
TABLE quoting;
SET ROLE regress_errors_reader;
TABLE quoting;
SELECT model, state, reason FROM incr.status WHERE model IN ('by_day', 'whole') ORDER BY 1;
SET ROLE regress_errors_monitor;
TABLE quoting;

-- Notices are the owner's too, and the caller's own come through again afterwards.
SET ROLE regress_incr_user;
SELECT incr.create_model('noisy', 'SELECT loud(code) FROM people WHERE id = 2',
                         config => '{"run_by": "regress_errors_runner"}');
\set SHOW_CONTEXT never
SELECT status FROM incr.run_model('noisy');
SET ROLE regress_errors_runner;
SELECT status FROM incr.run_model('noisy', full_refresh => true);
BEGIN;
SELECT status FROM incr.run_model('noisy', full_refresh => true);
SELECT ok FROM incr.verify('noisy');
SELECT loud('mine');
COMMIT;

-- A row that a history holds back is not in the model, so its watermark is the owner's too.
SET ROLE regress_incr_user;
CREATE TABLE feed (id int, day date);
INSERT INTO feed VALUES (1, '2026-01-01'), (2, '2026-01-01'), (3, '2026-02-01');
SELECT incr.create_model('totals', 'SELECT day, count(*) FROM feed GROUP BY 1', unique_key => 'day',
                         watermark => 'day', config => '{"grants": {"select": ["regress_errors_reader"]}}');
SELECT status FROM incr.run_model('totals');
DELETE FROM feed WHERE id < 3;
INSERT INTO feed VALUES (4, '2026-01-01');
SELECT status FROM incr.run_model('totals');
\set held 'SELECT state, held_from, held_to FROM incr.watermarks JOIN incr.status USING (model) WHERE model = ''totals'''
:held;
SET ROLE regress_errors_reader;
:held;
SET ROLE regress_errors_monitor;
:held;

RESET ROLE;
DROP SCHEMA rights_errors CASCADE;
DROP ROLE regress_errors_runner, regress_errors_reader, regress_errors_monitor;
