-- Renaming, moving and dropping what a model rests on either works, or fails with a clear error.
CREATE ROLE regress_incr_first;
CREATE ROLE regress_incr_second;
\set schema renames
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE TABLE ev AS SELECT n AS id, date '2025-01-30' + n AS day, n AS v FROM generate_series(1, 3) n;
SELECT incr.create_model('batched', 'TABLE ev', event_time => 'day'),
       incr.create_model('keyed', 'TABLE ev', unique_key => 'id'),
       incr.create_model('merged', 'TABLE ev', unique_key => 'id', watermark => 'v',
                         config => '{"on_schema_change": "ignore"}'),
       incr.create_model('cached', 'TABLE ev', 'materialized_view'),
       incr.create_model('viewed', 'TABLE ev', 'view');

-- Changes one row of a table, runs all models, and says what came of each.
CREATE FUNCTION public.renames_try(source regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    results incr.run_result[];
BEGIN
    EXECUTE format('UPDATE %s SET v = v + 10 WHERE id = 1', source);
    results := ARRAY(SELECT r FROM incr.run(on_error => 'return') r);
    RETURN QUERY SELECT format('%s: %s', model, CASE WHEN status IN ('success', 'noop')
                                                THEN oracle(model::regclass) || ' wrong' ELSE message END)
                 FROM unnest(results) ORDER BY model;
END $$;
\set try 'SELECT public.renames_try'
:try('ev');

-- A model follows its relation to another name and schema.  New partitions are made there.
CREATE SCHEMA renames_elsewhere;
ALTER TABLE batched RENAME TO batched2;
ALTER TABLE batched2 SET SCHEMA renames_elsewhere;
ALTER TABLE keyed RENAME TO keyed2;
ALTER TABLE merged SET SCHEMA renames_elsewhere;
ALTER MATERIALIZED VIEW cached RENAME TO cached2;
ALTER VIEW viewed SET SCHEMA renames_elsewhere;
INSERT INTO ev VALUES (4, '2026-06-01', 100);
:try('ev');
SELECT incr.run_model('keyed');
SELECT status FROM incr.run_model('renames_elsewhere.batched2', full_refresh => true);
SELECT DISTINCT relnamespace::regnamespace FROM pg_partition_tree('renames_elsewhere.batched2')
JOIN pg_class ON oid = relid;

-- So it does when its schema is renamed.
ALTER SCHEMA renames_elsewhere RENAME TO renames_away;
:try('ev');

-- A query is text, and does not follow its source.  What changed meanwhile is not lost.
ALTER TABLE ev RENAME TO events;
:try('events');
ALTER TABLE events RENAME TO ev;
:try('ev');
ALTER TABLE ev RENAME day TO date;
:try('ev');
ALTER TABLE ev RENAME date TO day;
:try('ev');

-- Nor does its search path follow a schema.  Defining the model again gives it the new one.
ALTER SCHEMA renames RENAME TO renames_new;
SET search_path = renames_new, public;
:try('ev');
SELECT incr.create_model(model, query, config => config) FROM incr.models;
:try('ev');

-- Columns go by name.  A mirror is made again; a history names the key that it misses.
ALTER TABLE keyed2 RENAME v TO value;
ALTER TABLE renames_away.batched2 RENAME day TO date;
ALTER TABLE renames_away.merged RENAME id TO key;
ALTER VIEW renames_away.viewed RENAME v TO value;
ALTER MATERIALIZED VIEW cached2 RENAME v TO value;
:try('ev');
ALTER TABLE renames_away.merged RENAME key TO id;
:try('ev');

-- The source is dropped.  The tables keep their rows, and all goes on once it is back.
CREATE TABLE spare AS TABLE ev;
DROP TABLE ev CASCADE;
:try('spare');
SELECT count(*) FROM keyed2;
ALTER TABLE spare RENAME TO ev;
:try('ev');

-- A view outlives the model beneath it, also one that takes a previous version with it.
SELECT incr.create_model('beneath', 'TABLE ev', config => '{"keep_previous": "1 day"}'),
       incr.create_model('above', 'TABLE beneath', 'view');
SELECT status FROM incr.run('beneath+');
SELECT status FROM incr.run_model('beneath', full_refresh => true);
DROP TABLE beneath CASCADE;
SELECT incr.ls('above');
SELECT incr.drop_model('above');

-- Models go with their schema, and their triggers with them.
DROP SCHEMA renames_away CASCADE;
:try('ev');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'ev'::regclass;

-- One owner is renamed, and another is retired.  Each model follows, or fails alone.
RESET ROLE;
GRANT ALL ON SCHEMA renames_new TO regress_incr_first, regress_incr_second;
GRANT ALL ON ev TO regress_incr_first, regress_incr_second;
CREATE TABLE private AS SELECT 1 AS one;
GRANT ALL ON private TO regress_incr_second;
SET ROLE regress_incr_first;
SELECT incr.create_model('firsts', 'TABLE ev', event_time => 'day', config => '{"run_by": "regress_incr_second"}');
SET ROLE regress_incr_second;
SELECT incr.create_model('seconds', 'TABLE ev', event_time => 'day', config => '{"keep_previous": "1 day"}'),
       incr.create_model('secrets', 'TABLE private');
SELECT status FROM incr.run_model('seconds');
SELECT status FROM incr.run_model('seconds', full_refresh => true);
RESET ROLE;
\set VERBOSITY terse
DROP ROLE regress_incr_second;
ALTER ROLE regress_incr_first RENAME TO regress_incr_renamed;
REASSIGN OWNED BY regress_incr_second TO regress_incr_user;
DROP OWNED BY regress_incr_second;
DROP ROLE regress_incr_second;
:try('ev');
SELECT model, owner FROM incr.models ORDER BY 1;
SET ROLE regress_incr_user;
SELECT incr.rollback('seconds');
SELECT status FROM incr.run_model('seconds');

-- DROP OWNED takes a role's models.
RESET ROLE;
DROP OWNED BY regress_incr_renamed;
DROP ROLE regress_incr_renamed;
SELECT model FROM incr.models ORDER BY 1;

-- One model changes hands with its partitions, but without its previous version.
CREATE ROLE regress_incr_first;
GRANT ALL ON SCHEMA renames_new TO regress_incr_first;
GRANT ALL ON ev TO regress_incr_first;
ALTER TABLE seconds OWNER TO regress_incr_first;
SET ROLE regress_incr_first;
:try('ev');
SELECT incr.rollback('seconds');
SELECT owner FROM incr.models;
SELECT status FROM incr.run_model('seconds', full_refresh => true);
SELECT incr.drop_model('seconds');

RESET ROLE;
DROP SCHEMA renames_new CASCADE;
DROP FUNCTION public.renames_try;
DROP ROLE regress_incr_first;
SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'incr\_%';
