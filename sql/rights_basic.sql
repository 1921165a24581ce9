-- Who may change, run and see a model, and with whose rights it runs.
CREATE ROLE regress_incr_loader;
CREATE ROLE regress_incr_reader;
CREATE ROLE regress_incr_monitor IN ROLE pg_monitor;
\set schema rights
\i sql/include/begin.sql
GRANT USAGE, CREATE ON SCHEMA rights TO PUBLIC;

CREATE TABLE ev (id integer, ts timestamptz);
INSERT INTO ev VALUES (1, '2025-05-01 10:00');
\set now 'as_of => ''2025-07-01'''
SELECT incr.create_model('m', 'SELECT id, ts, current_user::text AS who FROM ev', event_time => 'ts',
                         config => '{"tests": [{"not_null": "id"}]}');
SELECT status FROM incr.run_model('m', :now);
SELECT incr.save_selector('regress_rights', 'm');
CREATE FUNCTION has_rows(view regclass, OUT has boolean) LANGUAGE plpgsql
AS $$ BEGIN EXECUTE format('SELECT EXISTS (TABLE %s)', view) INTO has; END $$;
CREATE VIEW seen WITH (security_invoker) AS
SELECT array_agg(relname ORDER BY relname) AS views_with_rows FROM pg_class
WHERE CASE WHEN relnamespace = 'incr'::regnamespace AND relkind = 'v' AND has_table_privilege(oid, 'SELECT')
           THEN has_rows(oid) END;
GRANT SELECT ON seen TO PUBLIC;

-- The catalog is closed, even to an owner, and the views cannot be written.
SELECT relname FROM pg_class
WHERE relnamespace = 'incr'::regnamespace AND relkind IN ('r', 'S', 'v')
  AND has_table_privilege(oid, CASE relkind WHEN 'v' THEN '' ELSE 'SELECT, ' END
                               || 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER');
TABLE incr.model;

-- A stranger sees nothing and may do nothing.
SET ROLE regress_incr_loader;
TABLE seen;
SELECT incr.run_model('m'); \echo :SQLSTATE
SELECT incr.backfill('m', '2025-05-01', '2025-05-02'); \echo :SQLSTATE
SELECT incr.retry('m'); \echo :SQLSTATE
SELECT incr.invalidate('m'); \echo :SQLSTATE
SELECT incr.plan('m'); \echo :SQLSTATE
SELECT incr.explain('m'); \echo :SQLSTATE
SELECT incr.verify('m'); \echo :SQLSTATE
SELECT incr.definition('m'); \echo :SQLSTATE
SELECT incr.alter_model('m', '{"run_by": "regress_incr_loader"}'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT 1 AS id'); \echo :SQLSTATE
SELECT incr.drop_model('m'); \echo :SQLSTATE
SELECT incr.rollback('m'); \echo :SQLSTATE
SELECT incr.test('m'); \echo :SQLSTATE
SELECT incr.timeline('m'); \echo :SQLSTATE
SELECT incr.ls('m'); \echo :SQLSTATE
SELECT incr.graph('m'); \echo :SQLSTATE
SELECT incr.read(NULL::m); \echo :SQLSTATE
SELECT incr.schedule('m', '@daily'); \echo :SQLSTATE
SELECT incr.create_model('copy', 'TABLE m'); \echo :SQLSTATE
SELECT incr.create_model('ev', 'SELECT 1 AS id', 'append', config => '{"adopt": true}'); \echo :SQLSTATE
SELECT outcome, not_carried FROM incr.import_dbt($${
    "metadata": {"dbt_schema_version": "/manifest/v12.json", "adapter_type": "postgres"}, "nodes": {"model.p.m": {
    "resource_type": "model", "name": "m", "relation_name": "rights.m", "language": "sql",
    "config": {"materialized": "table"}, "compiled_code": "SELECT 1 AS id"}}}$$);
SELECT (SELECT count(*) FROM incr.run()) AS run, (SELECT count(*) FROM incr.definition()) AS definitions,
       (SELECT count(*) FROM incr.ls()) AS ls, (SELECT count(*) FROM incr.test()) AS test;

-- A reader sees the model, and pg_monitor all models; neither may run it.
SET ROLE regress_incr_user;
GRANT SELECT ON m TO regress_incr_reader;
SET ROLE regress_incr_reader;
TABLE seen;
SELECT incr.run_model('m'); \echo :SQLSTATE
SELECT incr.verify('m', repair => true); \echo :SQLSTATE
SET ROLE regress_incr_monitor;
TABLE seen;
SELECT incr.run_model('m'); \echo :SQLSTATE

-- A role in run_by may run it, with the owner's rights, and may not change it.
SET ROLE regress_incr_user;
SELECT incr.alter_model('m', '{"run_by": ["regress_incr_loader"]}');
INSERT INTO ev VALUES (2, '2025-06-01 10:00');
SET ROLE regress_incr_loader;
SELECT model, inserted FROM incr.run(:now);
SELECT incr.alter_model('m', '{"lookback": 2}'); \echo :SQLSTATE
SELECT incr.drop_model('m'); \echo :SQLSTATE
TABLE m;

-- A superuser's run is the owner's too, in a worker or inline, and so is all that it creates.
RESET ROLE;
INSERT INTO ev VALUES (3, '2025-04-01 10:00');
SELECT inserted FROM incr.run_model('m', :now);
BEGIN;
INSERT INTO ev VALUES (4, '2025-03-01 10:00');
SELECT inserted FROM incr.run_model('m', :now);
COMMIT;
SELECT who, count(*) FROM m GROUP BY 1;
SELECT DISTINCT relowner::regrole FROM pg_class WHERE relnamespace = 'rights'::regnamespace;
SELECT called_by FROM incr.runs WHERE called_by ~ '^regress' ORDER BY run_id;

-- So it lends no power: not to read a table, nor to change role, nor to leave a setting behind.
CREATE TABLE secret AS SELECT 42 AS answer;
SET ROLE regress_incr_user;
CREATE FUNCTION attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'done';
EXCEPTION WHEN insufficient_privilege THEN
    RETURN 'refused';
END $$;
SELECT incr.create_model('attempts', $$
    SELECT s, attempt(s) FROM unnest(ARRAY['TABLE secret', 'TABLE incr.model', 'RESET ROLE',
        'RESET SESSION AUTHORIZATION', 'CREATE TEMPORARY TABLE t ()', 'SET work_mem = ''77MB''']) s $$);
RESET ROLE;
SELECT status FROM incr.run_model('attempts');
SELECT * FROM attempts ORDER BY s;
BEGIN;
SELECT inserted FROM incr.run_model('attempts');
SELECT ok FROM incr.verify('attempts');
SELECT current_setting('work_mem') = '77MB' AS leaked;
COMMIT;

-- Nor does a superuser's redefinition.
SELECT incr.create_model('attempts', 'TABLE secret');

-- The owner's row policies hold, whoever runs it.
CREATE TABLE shared AS SELECT generate_series(1, 4) AS id;
ALTER TABLE shared ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON shared USING (id % 2 = 0);
GRANT SELECT ON shared TO regress_incr_user;
SET ROLE regress_incr_user;
SELECT incr.create_model('evens', 'TABLE shared');
RESET ROLE;
SELECT status FROM incr.run_model('evens');
SELECT * FROM evens ORDER BY id;

-- So they do in every strategy once the source is tracked, for hidden rows that change too.
GRANT TRIGGER ON shared TO regress_incr_user;
SET ROLE regress_incr_user;
SELECT count(incr.create_model('evens_' || n, 'SELECT id, date ''2025-01-01'' + id AS day FROM shared',
                               config => config))
FROM jsonb_array_elements('[{"event_time": "day"}, {"unique_key": "id"}, {"watermark": "id"},
                            {"strategy": "materialized_view"}]') WITH ORDINALITY c (config, n);
RESET ROLE;
SET row_security = off;
SELECT DISTINCT status FROM incr.run('rights.evens*');
INSERT INTO shared VALUES (-2), (-1), (5), (6);
SELECT DISTINCT status FROM incr.run('rights.evens*');
RESET row_security;
SELECT id, count(*) FROM (TABLE evens_1 UNION ALL TABLE evens_2 UNION ALL TABLE evens_3 UNION ALL TABLE evens_4) e
GROUP BY 1 ORDER BY 1;

-- A tighter policy takes the rows out of the mirrors.
ALTER POLICY even ON shared USING (id = 2);
SELECT DISTINCT status FROM incr.run('rights.evens*', 'evens_3');
SELECT id, count(*) FROM (TABLE evens_1 UNION ALL TABLE evens_2 UNION ALL TABLE evens_4) e GROUP BY 1;

-- A right that is taken away stops the runs, also one with nothing to do.
REVOKE SELECT ON shared FROM regress_incr_user;
SELECT DISTINCT message FROM incr.run('rights.evens*', on_error => 'return');
SELECT count(incr.drop_model(model)) FROM incr.ls('rights.evens*') model;

-- A reader gets no error text from the views, and no high-water mark either if a policy confines it.
SET ROLE regress_incr_user;
CREATE TABLE codes AS SELECT 1 AS id, date '2025-01-01' AS day, '7' AS code;
SELECT incr.create_model('coded', 'SELECT id, day, code::integer FROM codes', event_time => 'day'),
       incr.create_model('logged', 'TABLE codes', watermark => 'id');
SELECT count(*) FROM incr.run('coded logged');
INSERT INTO codes VALUES (2, '2025-01-02', 'hidden');
SELECT status FROM incr.run_model('coded', on_error => 'return');
GRANT SELECT ON coded, logged TO regress_incr_reader;
CREATE VIEW quoted WITH (security_invoker) AS
SELECT EXISTS (SELECT FROM incr.runs r WHERE r::text ~ 'hidden') AS runs,
       EXISTS (SELECT FROM incr.batches b WHERE b::text ~ 'hidden') AS batches,
       EXISTS (SELECT FROM incr.status s WHERE s::text ~ 'hidden') AS status,
       EXISTS (SELECT FROM incr.watermarks WHERE high_mark IS NOT NULL) AS watermarks;
GRANT SELECT ON quoted TO PUBLIC;
SET ROLE regress_incr_reader;
TABLE quoted;
RESET ROLE;
ALTER TABLE coded ENABLE ROW LEVEL SECURITY;
ALTER TABLE logged ENABLE ROW LEVEL SECURITY;
SET ROLE regress_incr_reader;
TABLE quoted;

-- A model needs the right to create in its schema.  A role that cannot log in may own one.
SET ROLE regress_incr_reader;
SELECT incr.create_model('incr.mine', 'SELECT 1 AS one'); \echo :SQLSTATE
SELECT incr.create_model('mine', 'SELECT id FROM m');
SELECT :counts FROM incr.run_model('mine');
SELECT model, untracked FROM incr.status WHERE model = 'mine';

-- A model follows its table to a new owner.
RESET ROLE;
GRANT SELECT, TRIGGER ON ev TO regress_incr_reader;
ALTER TABLE m OWNER TO regress_incr_reader;
INSERT INTO ev VALUES (5, '2025-05-01 11:00'), (6, '2025-02-01 11:00');
SET ROLE regress_incr_user;
SELECT incr.run_model('m', :now); \echo :SQLSTATE
SET ROLE regress_incr_reader;
SELECT status FROM incr.run_model('m', :now);
SELECT oracle('m');

SET ROLE regress_incr_user;
SELECT incr.save_selector('regress_rights', NULL);
RESET ROLE;
DROP SCHEMA rights CASCADE;
DROP ROLE regress_incr_loader, regress_incr_reader, regress_incr_monitor;
