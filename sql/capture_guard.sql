-- A write by hand to a mirror's table is refused, or repaired by the next run.
SET ROLE regress_incr_user;
CREATE SCHEMA capture_guard;
SET search_path = capture_guard, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev AS SELECT * FROM sample() WHERE id < 4;
SELECT incr.create_model('fact', 'SELECT * FROM ev', event_time => 'ts',
                         config => '{"partition_size": "1 day"}');
SELECT incr.create_model('whole', 'SELECT * FROM ev');
SELECT step('fact'), step('whole');
SELECT tableoid::regclass AS part FROM fact WHERE id = 2 \gset
SELECT pg_get_expr(relpartbound, oid) AS bounds FROM pg_class WHERE oid = :'part'::regclass \gset

INSERT INTO fact SELECT * FROM ev;
\set VERBOSITY sqlstate
UPDATE fact SET v = 0;
DELETE FROM whole;
TRUNCATE whole;
MERGE INTO whole USING ev ON whole.id = ev.id WHEN MATCHED THEN DELETE;
WITH gone AS (DELETE FROM whole RETURNING id) SELECT count(*) FROM gone;
DELETE FROM :part;
TRUNCATE :part;
RESET ROLE;
SET session_replication_role = replica;
DELETE FROM whole;
RESET session_replication_role;
SET ROLE regress_incr_user;

-- A run, good or failed, leaves the table closed for the rest of its transaction.
BEGIN;
UPDATE ev SET v = 1;
SELECT step('whole');
DELETE FROM whole;
ROLLBACK;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
BEGIN;
CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON whole FOR EACH ROW EXECUTE FUNCTION refuse();
UPDATE ev SET v = 1 WHERE id = 1;
SELECT status FROM incr.run_model('whole', on_error => 'return');
DELETE FROM whole;
ROLLBACK;
\set VERBOSITY default

-- VACUUM and the like are no writes.
VACUUM (FREEZE, ANALYZE) fact, whole;
CREATE INDEX ON fact (id);
GRANT SELECT ON fact TO PUBLIC;
SELECT step('fact'), step('whole');

-- What gets past the guard is repaired, and the guard is back.
ALTER TABLE whole DISABLE TRIGGER USER;
DELETE FROM whole WHERE id = 1;
ALTER TABLE whole ENABLE ALWAYS TRIGGER incr_guard;
SELECT step('whole');
ALTER TABLE whole ALTER v TYPE int USING 0;
SELECT step('whole');
DROP TRIGGER incr_guard ON :part;
UPDATE :part SET v = 0;
SELECT step('fact');
\set VERBOSITY sqlstate
UPDATE :part SET v = 0;
\set VERBOSITY default
SELECT step('fact'), step('whole');

-- A parent of the model's table is a way in, so no run trusts a table that has one.
CREATE TABLE door (id int);
ALTER TABLE whole INHERIT door;
SELECT step('whole');
DELETE FROM door;
SELECT step('whole');
DELETE FROM door;
ALTER TABLE whole NO INHERIT door;
SELECT step('whole');
SELECT step('whole');

-- A parent that is there only between two runs.
CREATE TABLE no_columns ();
ALTER TABLE whole INHERIT no_columns;
DELETE FROM no_columns;
ALTER TABLE whole NO INHERIT no_columns;
SELECT step('whole');
CREATE TABLE parent (LIKE fact) PARTITION BY RANGE (ts);
ALTER TABLE fact DETACH PARTITION :part;
ALTER TABLE parent ATTACH PARTITION :part DEFAULT;
DELETE FROM parent;
ALTER TABLE parent DETACH PARTITION :part;
ALTER TABLE fact ATTACH PARTITION :part :bounds;
SELECT step('fact');
SELECT step('fact'), step('whole');

-- A partition is replaced by hand, or dropped.  The one taken out is ordinary again.
CREATE TABLE own (LIKE fact);
INSERT INTO own VALUES (0, '2025-01-02', 0, 0);
ALTER TABLE fact DETACH PARTITION :part;
ALTER TABLE fact ATTACH PARTITION own :bounds;
SELECT step('fact');
DELETE FROM :part;
DROP TABLE :part;
SELECT tableoid::regclass AS part FROM fact WHERE id = 3 \gset
DROP TABLE :part;
SELECT step('fact');
SELECT step('fact');

-- So is a table that is kept when its model is dropped.
SELECT incr.drop_model('fact', keep_table => true);
SELECT count(*) FROM pg_trigger WHERE tgrelid IN (SELECT relid FROM pg_partition_tree('fact'));
DELETE FROM fact WHERE id = 1 RETURNING id;

DROP SCHEMA capture_guard CASCADE;
