-- Cold partitions are moved, detached or dropped, and the models that read them stay right.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_incr_cold OWNER regress_incr_user LOCATION '';
\set schema cold_partitions
\i sql/include/begin.sql
CREATE SCHEMA cold_archive;

CREATE TABLE events AS
SELECT i AS id, date '2026-01-04' + i AS day, i % 3 AS kind FROM generate_series(1, 35) i;
SELECT incr.create_model('fact', 'TABLE events', unique_key => 'id', event_time => 'day',
    begin => '2026-01-06', config => '{"partition_size": "week", "tablespace": "pg_default",
    "cold_storage": {"after": "16 days", "action": "move", "tablespace": "regress_incr_cold"}}');
SELECT incr.create_model('daily', 'SELECT day, count(*) FROM fact GROUP BY 1', event_time => 'day');
SELECT incr.create_model('kinds', 'SELECT kind, count(*) FROM fact GROUP BY 1', unique_key => 'kind');
SELECT incr.create_model('kept', 'SELECT day, count(*) FROM fact GROUP BY 1', event_time => 'day',
    config => '{"cold_storage": "7 days"}');
CREATE VIEW places AS
SELECT c.oid::regclass AS name, c.relispartition AS attached, c.reltablespace <> 0 AS moved,
       (SELECT bool_and(x.reltablespace <> 0) FROM pg_index JOIN pg_class x ON x.oid = indexrelid
        WHERE indrelid = c.oid) AS indexes_moved
FROM pg_class c
WHERE c.relname ~ '^fact_p' AND c.relkind = 'r' AND c.relnamespace::regnamespace::text ~ '^cold_'
ORDER BY c.relname, c.oid;
\set run 'SELECT model, status, batches, deleted, message FROM incr.run(''fact+'', as_of => :''now'') ORDER BY 1'
\set check 'SELECT oracle(''daily'') AS daily, oracle(''kinds'') AS kinds, (SELECT count(*) FROM kept) AS kept'

-- Only a partition that is cold as a whole is moved.
\set now 2026-02-01
SELECT count(*) FROM incr.run('fact+', as_of => :'now');
TABLE places;

-- A move is no change, for the model or its children; nor does the option tablespace undo it.
\set now 2026-02-05
:run;
:run;
TABLE places;

-- Detaching leaves an ordinary table.  A longer "after" holds also for what is cold already.
SELECT incr.alter_model('fact', '{"cold_storage": {"after": "20 days", "action": "detach", "schema": "cold_archive"}}');
:run;
TABLE places;
:check;
DELETE FROM cold_archive.fact_p20260105 WHERE id = 2 RETURNING *;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'cold_archive.fact_p20260105'::regclass;
:run;

-- A partition that something needs stays, without failing the run or holding up the others.
CREATE VIEW needs AS TABLE fact_p20260112;
SELECT incr.alter_model('fact', '{"cold_storage": {"after": "10 days", "action": "drop"}}');
\set VERBOSITY terse
:run;
DROP VIEW needs;
:run;
TABLE places;
:check;
SELECT sum(row_count) = (SELECT count(*) FROM fact) AS counted FROM incr.batches WHERE model = 'fact';

-- What is dropped does not come back, unless a backfill asks for it and "after" lets it stay.
UPDATE events SET kind = 9 WHERE id = 10;
SELECT inserted, message FROM incr.run_model('fact', as_of => :'now');
SELECT inserted FROM incr.run_model('fact', as_of => :'now', full_refresh => true);
SELECT oracle('fact', $$SELECT * FROM events WHERE day >= '2026-01-26'$$), (SELECT ok FROM incr.verify('fact'));
SELECT incr.alter_model('fact', '{"cold_storage": {"after": "100 years", "action": "drop"}}');
SELECT model, inserted FROM incr.backfill('fact', '2026-01-01', cascade => true) ORDER BY 1;
SELECT oracle('fact', $$SELECT * FROM events WHERE day >= '2026-01-06'$$);
:check;

DROP SCHEMA cold_partitions, cold_archive CASCADE;
RESET ROLE;
DROP TABLESPACE regress_incr_cold;
