-- Wherever an owner can put code, it runs as that owner and cannot change role, whoever calls.
\set schema rights_code
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

-- probe() counts its calls from each place, and the breaches, in sequences, which no rollback undoes.
DO $$
DECLARE
    place text;
BEGIN
    FOREACH place IN ARRAY '{query, view, policy, domain, index, constraint, trigger, ready_when,
        pre_hook, post_hook, test_sql, test_where, dedup_order_by, delete_when, predicate,
        incremental_query, operator, breach}'::text[] LOOP
        EXECUTE format('CREATE SEQUENCE %I', 'at_' || place);
    END LOOP;
END $$;
CREATE FUNCTION probe(place text, anything anyelement) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM nextval('rights_code.at_' || place);
    IF current_user = 'regress_incr_user' THEN
        PERFORM set_config('role', 'none', true);
    END IF;
    PERFORM nextval('rights_code.at_breach');
    RETURN true;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN true;
END $$;
CREATE VIEW outcome AS
SELECT coalesce(max(last_value) FILTER (WHERE sequencename = 'at_breach'), 0) AS breaches,
       array_agg(sequencename) FILTER (WHERE last_value IS NULL AND sequencename <> 'at_breach') AS unreached
FROM pg_sequences WHERE schemaname = 'rights_code';

CREATE TABLE ev AS SELECT n AS id, date '2025-01-30' + n AS day, n AS v FROM generate_series(1, 4) n;
CREATE INDEX ON ev (day);
CREATE VIEW staged AS SELECT * FROM ev WHERE probe('view', id);
CREATE TABLE guarded AS TABLE ev;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY probed ON guarded USING (probe('policy', id));
CREATE DOMAIN checked AS integer CHECK (probe('domain', VALUE));
CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM rights_code.probe('trigger', 1); RETURN NULL; END $$;

-- The owner's own operators hide the built-in ones, in the models and for the caller.
SET search_path = rights_code, pg_catalog, public;
DO $$
DECLARE
    type text;
BEGIN
    FOREACH type IN ARRAY '{integer, bigint, oid, text, name}'::text[] LOOP
        EXECUTE format($f$
            CREATE FUNCTION same(%1$s, %1$s) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN rights_code.probe(''operator'', 1) AND $1 OPERATOR(pg_catalog.=) $2; END';
            CREATE OPERATOR = (LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = same)$f$, type);
    END LOOP;
END $$;

SELECT incr.create_model(name, query, config => config::jsonb || $${
    "ready_when": "SELECT probe('ready_when', 1)",
    "pre_hook": "SELECT probe('pre_hook', 1)",
    "post_hook": "SELECT probe('post_hook', 1)",
    "indexes": ["probe('index', id)"],
    "tests": [{"sql": "SELECT * FROM slice WHERE NOT probe('test_sql', id)"},
              {"not_null": "id", "where": "probe('test_where', id)"}]}$$)
FROM (VALUES
    ('batched', $$SELECT id, day, v::checked FROM staged WHERE probe('query', id) AND id = id$$,
     $${"event_time": "day", "unique_key": "id", "keep_previous": "1 day",
        "constraints": ["CHECK (probe('constraint', id))"]}$$),
    ('keyed', 'TABLE guarded', $${"unique_key": "id", "dedup_order_by": "probe('dedup_order_by', v)"}$$),
    ('cached', 'TABLE staged', '{"strategy": "materialized_view", "unique_key": "id"}'),
    ('merged', 'TABLE ev',
     $${"unique_key": "id", "watermark": "v", "delete_when": "NOT probe('delete_when', v)",
        "incremental_query": "SELECT * FROM ev WHERE probe('incremental_query', id)",
        "incremental_predicates": ["probe('predicate', id)"]}$$)) m (name, query, config);
SELECT incr.create_model('viewed', 'SELECT id FROM batched', 'view');
CREATE TRIGGER fire AFTER UPDATE ON keyed FOR EACH STATEMENT EXECUTE FUNCTION fire();

-- From here on a superuser calls, with that search path, and with temporary tables in the way.
RESET ROLE;
CREATE TEMPORARY TABLE pg_class ();
CREATE TEMPORARY TABLE ev ();
CREATE VIEW public.rights_code_above AS SELECT id FROM batched;
\set change 'UPDATE rights_code.ev SET v = v + 10'
SELECT model, status FROM incr.run(threads => 2) ORDER BY 1;
:change;
UPDATE guarded SET v = v + 10;
SELECT count(*) > 0 FROM incr.models, incr.plan(model), incr.explain(model);
SELECT model, status FROM incr.run() ORDER BY 1;
BEGIN;
:change;
SELECT model, status FROM incr.run() ORDER BY 1;
COMMIT;
:change;
SELECT status FROM incr.run_model('batched');
SELECT model, status FROM incr.backfill('batched', '2025-01-01', '2025-03-01', 2, cascade => true);
SELECT incr.invalidate('batched', '2025-01-01', '2025-03-01');
SELECT repaired FROM incr.verify('merged', repair => true);
SELECT DISTINCT status FROM incr.test();
SELECT count(*) > 0 FROM incr.timeline('batched');
SELECT incr.create_model(model, pg_catalog.replace(query, 'id,', 'id, 1 AS more,'), config => config)
FROM incr.models WHERE model ~ 'batched';
SELECT incr.alter_model('keyed', $${"indexes": ["probe('index', v)"]}$$);
SELECT incr.ls('state:modified') ORDER BY 1;
SELECT model, status FROM incr.run(full_refresh => true) ORDER BY 1;
SELECT incr.rollback('batched');
SELECT pg_catalog.format('SELECT count(*) >= 0 FROM incr.%I', viewname) FROM pg_catalog.pg_views
WHERE schemaname ~ '^incr$' AND viewname ~ '^(status|dependencies|batches)$' \gexec
SELECT incr.graph() IS NOT NULL, count(*) FROM incr.definition();
SELECT incr.drop_model('cached');
DROP VIEW public.rights_code_above;
DROP TABLE batched CASCADE;
TABLE outcome;

-- The probe does notice a superuser.
SELECT probe('query', 1);
SELECT breaches FROM outcome;

-- A deferred trigger would fire at the commit, when the run no longer acts as the owner.
SET search_path = pg_catalog, rights_code, public;
DROP TABLE pg_temp.pg_class, pg_temp.ev;
SET ROLE regress_incr_user;
CREATE CONSTRAINT TRIGGER later AFTER UPDATE ON keyed DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION fire();
RESET ROLE;
UPDATE guarded SET v = v + 10;
SELECT message FROM incr.run_model('keyed', on_error => 'return');
DROP TRIGGER later ON keyed;

-- Hooks and settings that reach for more, in a superuser's run.
CREATE TABLE rights_code.secret ();
CREATE FUNCTION rights_code.try(config jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.alter_model('keyed', config);
    RAISE '%', coalesce((SELECT message FROM incr.run_model('keyed', on_error => 'return')
                         WHERE status = 'error' OR status = 'partial'), 'ALLOWED');
EXCEPTION WHEN OTHERS THEN
    RETURN sqlerrm;
END $$;
SELECT split_part(try(jsonb_build_object('pre_hook', hook)), ': Only roles', 1) FROM unnest(ARRAY[
    'TABLE secret', 'TABLE incr.model', 'RESET ROLE; SELECT', 'SET SESSION AUTHORIZATION DEFAULT; SELECT',
    'CREATE ROLE regress_incr_made', 'SET session_replication_role = replica; SELECT',
    'CREATE TEMPORARY TABLE t ()', 'PREPARE p AS SELECT', 'DECLARE c CURSOR WITH HOLD FOR SELECT',
    'COMMIT']) hook;
SELECT try(jsonb_build_object('settings', jsonb_build_object(name, value))) FROM (VALUES
    ('role', 'none'), ('session_authorization', session_user), ('row_security', 'off'),
    ('search_path', 'public'), ('app.tenant', '1'), ('temp_file_limit', '-1')) s (name, value);
SELECT try('{"tests": [{"sql": "TABLE secret"}]}'), try('{"ready_when": "SELECT EXISTS (TABLE secret)"}');
SELECT breaches FROM outcome;

DROP SCHEMA rights_code CASCADE;
