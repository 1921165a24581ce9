-- Changes to a source that fire no row trigger.
SET ROLE regress_incr_user;
CREATE SCHEMA capture_ddl;
SET search_path = capture_ddl, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev (id int, gone int, ts timestamptz, k int, spare int, v int, unused text);
ALTER TABLE ev DROP gone;
INSERT INTO ev (id, ts, k, v) SELECT * FROM sample();
SELECT create_daily('daily', 'ev');
SELECT step('daily');

-- VACUUM and the like change nothing.
VACUUM (FREEZE, ANALYZE) ev;
CREATE INDEX ON ev (ts);
REINDEX TABLE ev;
ALTER TABLE ev ALTER v SET STATISTICS 10, ALTER v SET DEFAULT 0;
GRANT SELECT ON ev TO PUBLIC;
SELECT step('daily');

-- Nor do columns that are not read, and the right one is captured afterwards.
ALTER TABLE ev DROP spare, ADD extra int DEFAULT 1;
ALTER TABLE ev RENAME unused TO still_unused;
SELECT step('daily');
UPDATE ev SET v = 1 WHERE id = 2;
SELECT step('daily');

-- A captured column has another name for a while.
ALTER TABLE ev RENAME ts TO at;
UPDATE ev SET v = 1 WHERE id = 3;
ALTER TABLE ev RENAME at TO ts;
SELECT step('daily');

-- Two columns that are read trade names.
ALTER TABLE ev RENAME k TO swap;
ALTER TABLE ev RENAME v TO k;
ALTER TABLE ev RENAME swap TO v;
SELECT step('daily');

-- Types change with change records pending, and in between two writes of one transaction.
UPDATE ev SET v = 8 WHERE id = 4;
ALTER TABLE ev ALTER v TYPE smallint;
UPDATE ev SET v = 8 WHERE id = 5;
SELECT step('daily');
BEGIN;
UPDATE ev SET v = 9 WHERE id = 4;
ALTER TABLE ev ALTER ts TYPE text;
UPDATE ev SET v = 9 WHERE id = 5;
ALTER TABLE ev ALTER ts TYPE timestamptz USING ts::timestamptz;
COMMIT;
SELECT step('daily');

-- A rewrite that changes values and not the type.
ALTER TABLE ev ALTER v TYPE smallint USING v + 1;
SELECT step('daily');

-- The trigger is dropped, disabled, or replaced by one that looks the same; each time it comes back.
SELECT tgname AS capture FROM pg_trigger WHERE tgrelid = 'ev'::regclass \gset
DROP TRIGGER :capture ON ev;
UPDATE ev SET v = 10 WHERE id = 1;
SELECT step('daily');
ALTER TABLE ev DISABLE TRIGGER USER;
UPDATE ev SET v = 11 WHERE id = 1;
ALTER TABLE ev ENABLE ALWAYS TRIGGER :capture;
SELECT step('daily');
ALTER TABLE ev DISABLE TRIGGER USER;
UPDATE ev SET v = 12 WHERE id = 1;
SELECT step('daily');
SELECT replace(replace(pg_get_triggerdef(oid), 'CREATE', 'CREATE OR REPLACE'),
               'EXECUTE', 'WHEN (false) EXECUTE') AS lookalike
FROM pg_trigger WHERE tgrelid = 'ev'::regclass \gset
:lookalike;
ALTER TABLE ev ENABLE ALWAYS TRIGGER :capture;
UPDATE ev SET v = 13 WHERE id = 1;
SELECT step('daily');
ALTER TRIGGER :capture ON ev RENAME TO mine;
SELECT step('daily');
SELECT tgname = :'capture', tgenabled FROM pg_trigger WHERE tgrelid = 'ev'::regclass;
UPDATE ev SET v = 14 WHERE id = 1;
SELECT step('daily');

-- Disabled twice in one transaction, with a run in between.
BEGIN;
ALTER TABLE ev DISABLE TRIGGER USER;
SELECT step('daily');
ALTER TABLE ev DISABLE TRIGGER USER;
UPDATE ev SET v = 15 WHERE id = 1;
ALTER TABLE ev ENABLE ALWAYS TRIGGER :capture;
COMMIT;
SELECT step('daily');

-- TRUNCATE; the second in a transaction keeps the file of the first.
TRUNCATE ev;
INSERT INTO ev (id, ts, k, v) SELECT * FROM sample() WHERE id < 4;
SELECT step('daily');
BEGIN;
TRUNCATE ev;
INSERT INTO ev (id, ts, k, v) SELECT * FROM sample() WHERE id > 6;
SELECT step('daily');
TRUNCATE ev;
INSERT INTO ev (id, ts, k, v) SELECT * FROM sample() WHERE id = 5;
COMMIT;
SELECT step('daily');
SELECT step('daily');

-- A loader drops its table and makes it again, or swaps a new one in.
DROP TABLE ev;
CREATE TABLE ev AS SELECT * FROM sample();
SELECT step('daily');
CREATE TABLE ev_new AS SELECT * FROM sample() WHERE id <> 5;
ALTER TABLE ev RENAME TO ev_old;
ALTER TABLE ev_new RENAME TO ev;
SELECT step('daily');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'ev_old'::regclass;
UPDATE ev SET v = 0 WHERE id = 6;
UPDATE ev_old SET v = 0 WHERE id = 7;
SELECT step('daily');

-- A new enum label changes no row; a renamed one does, also inside an array.
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE TABLE diary AS SELECT ts, ARRAY['good'::mood] AS moods FROM sample() WHERE id < 3;
SELECT incr.create_model('moods', 'SELECT ts, moods[1] IS NULL AS blank, moods FROM diary',
                         event_time => 'ts');
SELECT step('moods');
ALTER TYPE mood ADD VALUE 'calm';
SELECT step('moods');
ALTER TYPE mood RENAME VALUE 'good' TO 'fine';
SELECT step('moods');

-- A virtual generated column gets another expression.  Such columns came with PostgreSQL 18.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 180000 THEN
        EXECUTE 'CREATE TABLE doubled (ts timestamptz, k int, v int GENERATED ALWAYS AS (k * 2))';
        INSERT INTO doubled SELECT ts, k FROM sample() WHERE id < 3;
        PERFORM create_daily('virtual', 'doubled'), step('virtual');
        EXECUTE 'ALTER TABLE doubled ALTER v SET EXPRESSION AS (k * 3)';
        ASSERT step('virtual') = 'success days 1,2 wrote';
    END IF;
END $$;

DROP SCHEMA capture_ddl CASCADE;
