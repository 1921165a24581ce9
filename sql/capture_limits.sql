-- Who may be tracked, what cannot be, and the bounds on the change log and on a writer's memory.
SET citus.version = 'stand-in';  -- for the stand-in below; a session looks only once
SET ROLE regress_incr_user;
CREATE SCHEMA capture_limits;
SET search_path = capture_limits, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

RESET ROLE;
CREATE ROLE regress_capture_loader;
CREATE ROLE regress_capture_writer;
GRANT USAGE, CREATE ON SCHEMA capture_limits TO regress_capture_loader, regress_capture_writer;
CREATE VIEW records AS
SELECT m.relation::text AS model, count(*) FILTER (WHERE q.kind <> 'm') AS records
FROM incr.model m LEFT JOIN incr.queue q USING (version_id) GROUP BY 1;
GRANT SELECT ON records TO PUBLIC;

SET ROLE regress_capture_loader;
CREATE TABLE ev (id int, ts timestamptz, k int, v int) PARTITION BY RANGE (ts);
CREATE TABLE ev_all PARTITION OF ev DEFAULT;
INSERT INTO ev SELECT * FROM sample();
GRANT SELECT ON ev TO regress_incr_user;
GRANT INSERT ON ev TO regress_capture_writer;

-- Without TRIGGER the model works, and says that it is not tracked.
SET ROLE regress_incr_user;
\set SHOW_CONTEXT never
SELECT create_daily('daily', 'ev');
SELECT step('daily');
SELECT untracked FROM incr.status WHERE model = 'daily';

-- TRIGGER on the parent is enough, and a writer needs no right to anything of the extension's.
SET ROLE regress_capture_loader;
GRANT TRIGGER ON ev TO regress_incr_user;
SET ROLE regress_incr_user;
SELECT step('daily');
SELECT untracked FROM incr.status WHERE model = 'daily';
RESET ROLE;
REVOKE USAGE ON SCHEMA incr FROM PUBLIC;
SET ROLE regress_capture_writer;
CREATE TABLE scratch ();
DROP TABLE scratch;
INSERT INTO ev VALUES (10, '2025-01-02', 1, 1);
RESET ROLE;
GRANT USAGE ON SCHEMA incr TO PUBLIC;
SET ROLE regress_incr_user;
SELECT state, pending_changes FROM incr.status WHERE model = 'daily';
SELECT step('daily');
SELECT state, pending_changes FROM incr.status WHERE model = 'daily';

-- The trigger function on a stranger's table, with the model's own arguments or with nonsense,
-- fails no write and disturbs no model.
SELECT replace(pg_get_triggerdef(oid), 'capture_limits.ev', 'other') AS copied,
       split_part(encode(tgargs, 'escape'), '\000', 1) AS version_id
FROM pg_trigger WHERE tgrelid = 'ev'::regclass \gset
SET ROLE regress_capture_writer;
CREATE TABLE other (id int, ts text, k int, v int);
SELECT 'other'::regclass::oid AS other \gset
:copied;
CREATE TRIGGER a AFTER INSERT ON other FOR EACH ROW EXECUTE FUNCTION incr.note_change();
CREATE TRIGGER b AFTER INSERT ON other FOR EACH ROW
EXECUTE FUNCTION incr.note_change('x', 'y', 'z', '', '');
CREATE TRIGGER c AFTER INSERT OR UPDATE ON other FOR EACH ROW
EXECUTE FUNCTION incr.note_change(:'version_id', :'other', '-1', '2 99999999999 x', '-5 700');
CREATE TRIGGER d AFTER INSERT ON other FOR EACH ROW
EXECUTE FUNCTION incr.note_change(:'version_id', :'other', '1', '2', '2');
INSERT INTO other VALUES (1, 'no time', 1, 1);
UPDATE other SET v = 2;
CREATE TRIGGER e BEFORE INSERT ON other FOR EACH ROW EXECUTE FUNCTION incr.note_change();
INSERT INTO other VALUES (1, 'no time', 1, 1);
DROP TABLE other;
SET ROLE regress_incr_user;
SELECT step('daily');
SELECT records FROM records WHERE model = 'daily';

-- On the source itself it can capture another column, whose bytes are then not taken for a time.
SELECT 'ev'::regclass::oid AS ev \gset
SET ROLE regress_capture_loader;
CREATE TRIGGER wrong AFTER UPDATE ON ev FOR EACH ROW
EXECUTE FUNCTION incr.note_change(:'version_id', :'ev', '0', '1', '1');
UPDATE ev SET id = 11 WHERE id = 10;
DROP TRIGGER wrong ON ev;
SET ROLE regress_incr_user;
SELECT step('daily');

-- Sources that cannot be tracked.
CREATE UNLOGGED TABLE loose AS SELECT * FROM sample();
CREATE MATERIALIZED VIEW frozen AS SELECT * FROM sample();
CREATE TABLE mixed (LIKE loose) PARTITION BY RANGE (ts);
CREATE UNLOGGED TABLE mixed_all PARTITION OF mixed DEFAULT;
RESET ROLE;
CREATE FOREIGN DATA WRAPPER capture_wrapper;
CREATE SERVER capture_server FOREIGN DATA WRAPPER capture_wrapper;
CREATE FOREIGN TABLE far (id int) SERVER capture_server;
GRANT ALL ON far TO regress_incr_user;
SET ROLE regress_incr_user;
SELECT incr.create_model('m', 'TABLE loose', config => '{"track_changes": true}');
SELECT incr.create_model('m', 'TABLE frozen', config => '{"track_changes": true}');
SELECT incr.create_model('m', 'TABLE mixed', config => '{"track_changes": true}');
SELECT incr.create_model('m', 'TABLE far', config => '{"track_changes": true}');
SELECT incr.create_model('m', 'SELECT amname FROM pg_am', config => '{"track_changes": true}');

-- Stand-ins for the catalogs of TimescaleDB and Citus, which name one table each.
BEGIN;
CREATE TABLE hyper (id int);
CREATE TABLE chunk () INHERITS (hyper);
CREATE TABLE spread (id int);
CREATE TABLE plain (id int);
RESET ROLE;
SET LOCAL allow_system_table_mods = on;
INSERT INTO pg_extension
VALUES (1, 'timescaledb', 10, 11, false, '0'), (2, 'citus', 10, 11, false, '0');
CREATE SCHEMA _timescaledb_catalog AUTHORIZATION regress_incr_user;
CREATE TABLE _timescaledb_catalog.hypertable AS
SELECT 1 AS id, name 'capture_limits' AS schema_name, name 'hyper' AS table_name;
CREATE TABLE _timescaledb_catalog.continuous_agg
    (mat_hypertable_id int, user_view_schema name, user_view_name name);
CREATE TABLE pg_catalog.pg_dist_partition AS SELECT regclass 'spread' AS logicalrelid;
CREATE FUNCTION pg_catalog.create_intermediate_result(text, text) RETURNS bigint RETURN 0;
GRANT SELECT ON _timescaledb_catalog.hypertable, _timescaledb_catalog.continuous_agg,
                pg_dist_partition TO PUBLIC;
SET ROLE regress_incr_user;
SET LOCAL client_min_messages = error;
SELECT incr.create_model('m', 'TABLE hyper UNION TABLE chunk UNION TABLE spread UNION TABLE plain');
SELECT step('m');
SELECT unnest(untracked) FROM incr.status WHERE model = 'm';
ROLLBACK;
SELECT incr.create_model('m', 'SELECT 1 AS id', config => '{"distribute_by": "id"}');

-- A transaction leaves one change record however many rows it writes on a day.
CREATE TABLE log AS SELECT * FROM sample();
SELECT create_daily('log_daily', 'log'), incr.create_model('log_top', 'SELECT max(v) FROM log');
SELECT step('log_daily'), step('log_top');
INSERT INTO log SELECT i, timestamptz '2025-01-04' + i * interval '1 s', 1, 1
FROM generate_series(1, 20000) i;
SELECT records FROM records WHERE model = 'log_daily';
SELECT step('log_daily');
DELETE FROM log WHERE v = 1;
SELECT step('log_daily');

-- When nobody runs the models, their change records stop growing.  New rows cost only the new days.
RESET ROLE;
SET incr.max_queue_size = '8kB';
SET ROLE regress_incr_user;
SET synchronous_commit = off;
CREATE PROCEDURE trickle(start timestamptz, gap interval) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..5000 LOOP
        INSERT INTO log VALUES (i, start + i * gap, 1, 100 + i);
        COMMIT;
    END LOOP;
END $$;
CALL trickle('2025-01-08', '1 second');
SELECT model, records BETWEEN 1 AND 2000 FROM records WHERE model LIKE 'log%' ORDER BY 1;
SELECT step('log_daily'), step('log_top');
SELECT step('log_daily'), step('log_top');

-- Ever older rows in the end cost everything.
CALL trickle('2025-01-06', '-1 second');
SELECT records BETWEEN 1 AND 2000 FROM records WHERE model = 'log_daily';
SELECT step('log_daily');
UPDATE log SET v = 0 WHERE v = 20;
SELECT step('log_daily');
RESET ROLE;
RESET incr.max_queue_size;
SET ROLE regress_incr_user;

-- Text values of any size are captured or give an overflow record, in a bounded memory.
CREATE TABLE word (w text, weight int);
INSERT INTO word VALUES ('short', 1), (repeat('packed ', 900), 1);
INSERT INTO word SELECT string_agg(md5(i::text), ''), 1 FROM generate_series(1, 150) i;
INSERT INTO word SELECT string_agg(md5(i::text), ''), 1 FROM generate_series(1, 5000) i;
CREATE TABLE said AS
SELECT timestamptz '2024-12-31' + row_number() OVER (ORDER BY length(w)) * interval '1 day' AS ts, w
FROM word;
SELECT incr.create_model('weights', 'SELECT ts, weight FROM said JOIN word USING (w)',
                         event_time => 'ts');
SELECT step('weights');
UPDATE word SET weight = 2 WHERE length(w) = 4800;
SELECT step('weights');
UPDATE word SET weight = 2 WHERE length(w) = 6300;
SELECT step('weights');
UPDATE word SET weight = 2 WHERE length(w) > 100000;
SELECT step('weights');

BEGIN;
UPDATE word SET weight = 3 WHERE w = 'short';
INSERT INTO word SELECT repeat(md5(i::text), 30), 1 FROM generate_series(1, 20000) i;
RESET ROLE;
SELECT total_bytes < 9 * 1024 * 1024 FROM pg_backend_memory_contexts WHERE name = 'incrmodel changes';
SET ROLE regress_incr_user;
COMMIT;
SELECT step('weights');

-- Change records that outgrew the memory inside a savepoint are not lost with it.
BEGIN;
UPDATE word SET weight = 4 WHERE w = 'short';
SAVEPOINT s;
DELETE FROM word WHERE length(w) = 960;
ROLLBACK TO s;
COMMIT;
SELECT step('weights');

-- A model that stops being tracked, or is dropped, leaves no trigger, change record or source state.
SELECT incr.alter_model('log_top', '{"track_changes": false}');
SELECT step('log_top');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass;
INSERT INTO log VALUES (1, '2025-01-01', 1, 1);
BEGIN;
INSERT INTO log VALUES (1, '2025-01-02', 1, 1);
SELECT incr.drop_model('log_daily');
INSERT INTO log VALUES (1, '2025-01-03', 1, 1);
COMMIT;
DROP TABLE daily;
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('log'::regclass, 'ev'::regclass);
RESET ROLE;
SELECT count(*) FROM (SELECT version_id FROM incr.queue UNION SELECT version_id FROM incr.source_state
                      EXCEPT SELECT version_id FROM incr.model) orphans;

DROP SCHEMA capture_limits CASCADE;
DROP FOREIGN DATA WRAPPER capture_wrapper CASCADE;
DROP ROLE regress_capture_loader, regress_capture_writer;
