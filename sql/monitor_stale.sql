-- Changes that touch no row of a source: incr.status and state:stale notice them, and a run of what
-- is stale leaves every model equal to its query.
\set schema monitor_stale
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION catch_up() RETURNS TABLE (name text, why text, wrong bigint, afterwards text)
LANGUAGE plpgsql AS $$
DECLARE
    reasons jsonb := (SELECT jsonb_object_agg(model, reason) FROM incr.status WHERE state = 'stale');
BEGIN
    PERFORM incr.run('state:stale,monitor_stale.*');
    RETURN QUERY SELECT model, reasons ->> model, oracle(model::regclass), state
                 FROM incr.status JOIN incr.ls('monitor_stale.*') model USING (model) ORDER BY 1;
END $$;
CREATE PROCEDURE define(query text) LANGUAGE sql AS $$
    SELECT incr.create_model(name, query, strategy)
    FROM (VALUES ('t', 'table'), ('v', 'view'), ('mv', 'materialized_view')) m (name, strategy);
    SELECT incr.run('monitor_stale.*') $$;

-- Tables, columns, functions and types trade names.
CREATE TABLE live AS SELECT 1 AS a, 2 AS b;
CREATE TABLE staged AS SELECT 3 AS a, 4 AS b;
CREATE FUNCTION up(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 10';
CREATE FUNCTION down(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 - 10';
CREATE DOMAIN rough AS numeric(5, 0);
CREATE DOMAIN fine AS numeric(5, 2);
CALL define('SELECT live.a, live.b, up(staged.a), (staged.b / 3.0)::rough::text AS part FROM live, staged');
SELECT * FROM catch_up();
ALTER TABLE live RENAME TO swap; ALTER TABLE staged RENAME TO live; ALTER TABLE swap RENAME TO staged;
SELECT * FROM catch_up();
ALTER TABLE live RENAME a TO swap; ALTER TABLE live RENAME b TO a; ALTER TABLE live RENAME swap TO b;
SELECT * FROM catch_up();
ALTER FUNCTION up RENAME TO swap; ALTER FUNCTION down RENAME TO up; ALTER FUNCTION swap RENAME TO down;
SELECT * FROM catch_up();
ALTER DOMAIN rough RENAME TO swap; ALTER DOMAIN fine RENAME TO rough; ALTER DOMAIN swap RENAME TO fine;
SELECT * FROM catch_up();

-- A function is replaced: by itself, by another body, and beneath another function.
CREATE OR REPLACE FUNCTION down(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT monitor_stale.up($1) * 2';
CALL define('SELECT up(a), down(b) FROM live');
CREATE OR REPLACE FUNCTION up(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 - 10';
SELECT * FROM catch_up();
CREATE OR REPLACE FUNCTION up(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1';
SELECT * FROM catch_up();
CALL define('SELECT down(b) FROM live');
CREATE OR REPLACE FUNCTION up(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 2';
SELECT * FROM catch_up();

-- A row policy comes.
ALTER TABLE live ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT * FROM catch_up();
SELECT count(incr.drop_model(name)::text) FROM unnest('{t,v,mv}'::text[]) name;

-- A window slides past a row.  The models were last run as of a time at which it was inside.
CREATE TABLE events AS SELECT i AS id, now() - i * interval '1 day' AS at FROM generate_series(1, 3) i;
SELECT incr.create_model('passed', $$ SELECT * FROM events WHERE at > incr.run_started_at() - interval '47 hours' $$,
                         unique_key => 'id'),
       incr.create_model('not_passed', $$ SELECT * FROM events WHERE at > incr.run_started_at() - interval '36 hours' $$,
                         unique_key => 'id'),
       incr.create_model('by_now', $$ SELECT * FROM events WHERE at > now() - interval '36 hours' $$);
SELECT model, inserted FROM incr.run('monitor_stale.*', as_of => (now() - interval '2 hours')::text) ORDER BY 1;
SELECT * FROM catch_up();
SELECT count(incr.drop_model(name)::text) FROM unnest('{passed,not_passed,by_now}'::text[]) name;

-- Runs do not follow the clock for these.  Where the rows cannot tell, any change of it counts.
SET client_min_messages = error;
\set window 'SELECT * FROM events WHERE at > now() - interval ''47 hours'''
SELECT incr.create_model('cached', :'window', 'materialized_view'),
       incr.create_model('untracked', :'window', config => '{"track_changes": false}'),
       incr.create_model('grouped', $$ SELECT id FROM events GROUP BY id HAVING max(at) > now() - interval '47 hours' $$);
SELECT model, inserted FROM incr.run('monitor_stale.*') ORDER BY 1;
SELECT model, state FROM incr.status JOIN incr.ls('monitor_stale.*') model USING (model) ORDER BY 1;
RESET ROLE;
UPDATE incr.freshness SET refreshed_at = refreshed_at - interval '2 hours'
WHERE model_id IN (SELECT model_id FROM incr.model WHERE search_path LIKE 'monitor_stale%');
SET ROLE regress_incr_user;
SELECT model, reason FROM incr.status JOIN incr.ls('state:stale,monitor_stale.*') model USING (model) ORDER BY 1;

DROP SCHEMA monitor_stale CASCADE;
