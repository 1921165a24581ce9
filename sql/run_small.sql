-- A small run stays in the caller's session; all else is a worker's.
\set schema run_small
\i sql/include/begin.sql
SET incr.small_run_time = '1h';

CREATE TABLE ev AS SELECT i AS id, '2025-05-01'::timestamptz + i * interval '1 day' AS ts, 1 AS d
FROM generate_series(0, 4) i;
SELECT incr.create_model('daily', 'SELECT id, ts, 6 / d AS share FROM ev', event_time => 'ts');
CREATE TABLE writers (pid int);
CREATE FUNCTION log_writer() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO run_small.writers VALUES (pg_backend_pid()); RETURN NULL; END $$;
CREATE FUNCTION written_by() RETURNS text LANGUAGE sql AS $$
    WITH seen AS (DELETE FROM writers RETURNING pid)
    SELECT string_agg(DISTINCT CASE pid WHEN pg_backend_pid() THEN 'caller' ELSE 'worker' END, ', ') FROM seen
$$;
SELECT status FROM incr.run_model('daily');
CREATE TRIGGER log_writer AFTER INSERT ON daily FOR EACH ROW EXECUTE FUNCTION log_writer();

-- One batch, however the call is written.
UPDATE ev SET d = 2 WHERE id = 1;
SELECT :counts FROM incr.run_model('daily');
UPDATE ev SET d = 3 WHERE id = 1;
SELECT (incr.run_model('daily')).status;
UPDATE ev SET d = 6 WHERE id = 1;
SELECT :counts FROM incr.run('daily');
SELECT written_by(), oracle('daily');

-- Two batches.  The attempt leaves no row in the log.
UPDATE ev SET d = 2 WHERE id IN (2, 3);
SELECT :counts FROM incr.run_model('daily');
SELECT written_by(), oracle('daily'), (SELECT count(*) FROM incr.runs WHERE model = 'daily') AS runs;

-- A statement that could fail after the run does not take the run with it.
UPDATE ev SET d = 1 WHERE id = 1;
SELECT 1 / failed FROM incr.run_model('daily');
SELECT written_by(), oracle('daily');

-- A failure is recorded, though the call raises an error.
UPDATE ev SET d = 0 WHERE id = 1;
SELECT incr.run_model('daily');
SELECT state, last_error FROM incr.status WHERE model = 'daily';
UPDATE ev SET d = 2 WHERE id = 1;
SELECT status FROM incr.run_model('daily');
SELECT written_by(), oracle('daily');

-- It has no more of the caller's settings than a worker has.
CREATE TABLE notes AS SELECT 1 AS id, 'running' AS body;
SELECT incr.create_model('words', 'SELECT id, to_tsvector(body) FROM notes', unique_key => 'id');
SELECT status FROM incr.run_model('words');
CREATE TRIGGER log_writer AFTER INSERT ON words FOR EACH ROW EXECUTE FUNCTION log_writer();
INSERT INTO notes VALUES (2, 'running');
SET default_text_search_config = dutch;
SELECT status FROM incr.run_model('words');
SHOW default_text_search_config;
RESET default_text_search_config;
SELECT written_by(), oracle('words');

-- A rebuild that is taken up again is a worker's, though it has one batch left.
RESET ROLE;
CREATE FUNCTION process() RETURNS int LANGUAGE internal IMMUTABLE AS 'pg_backend_pid';
SET ROLE regress_incr_user;
SELECT incr.create_model('slow', 'SELECT process(), ts FROM ev', event_time => 'ts');
SELECT status FROM incr.run_model('slow');
SELECT incr.alter_model('slow', '{"max_batches": 4}');
SELECT message ~ 'max_batches' AS unfinished FROM incr.run_model('slow', full_refresh => true, as_of => '2025-05-06');
SELECT message FROM incr.run_model('slow', as_of => '2025-05-06');
SELECT count(*) FILTER (WHERE process = pg_backend_pid()) AS by_caller FROM slow;

-- A history that goes on from its high-water mark.  The caller's settings do not reach its rows.
SET run_small.caller = 'set';
CREATE TABLE log AS SELECT 1 AS id, 1 AS seq, 1 AS d;
SELECT incr.create_model('latest', 'SELECT id, seq, 6 / d AS share FROM log', unique_key => 'id', watermark => 'seq');
SELECT incr.create_model('tagged', $$SELECT seq, current_setting('run_small.caller', true) AS tag FROM log$$,
                         watermark => 'seq');
SELECT status FROM incr.run('latest tagged');
CREATE TRIGGER log_writer AFTER INSERT ON latest FOR EACH ROW EXECUTE FUNCTION log_writer();
INSERT INTO log VALUES (2, 2, 2), (3, 0, 3);
SELECT :counts FROM incr.run_model('latest');
SELECT written_by(), oracle('latest');
SELECT :counts FROM incr.run_model('tagged');
SELECT count(tag) AS by_caller FROM tagged;
INSERT INTO log VALUES (4, 4, 0);
SELECT incr.run_model('latest');
SELECT state, last_error FROM incr.status WHERE model = 'latest';
UPDATE log SET d = 1 WHERE id = 4;
SELECT :counts FROM incr.run_model('latest');
SELECT incr.invalidate('latest');
INSERT INTO log VALUES (5, 5, 1);
SELECT :counts FROM incr.run_model('latest');
SELECT written_by(), oracle('latest');

-- Nor if SQL in its options may.
SELECT incr.create_model('pruned', 'SELECT id, seq FROM log', unique_key => 'id', watermark => 'seq',
                         config => $${"delete_when": "current_setting('run_small.caller', true) <> ''"}$$);
SELECT :counts FROM incr.run_model('pruned');
INSERT INTO log VALUES (6, 6, 1);
SELECT :counts FROM incr.run_model('pruned');
SELECT oracle('pruned');

-- An attempt that a worker takes over has given no warning.
SELECT incr.create_model('narrow', 'SELECT seq FROM log', watermark => 'seq',
                         config => '{"track_changes": false, "on_schema_change": "ignore"}');
SELECT status FROM incr.run_model('narrow');
SELECT incr.create_model('narrow', 'SELECT seq, d FROM log', watermark => 'seq',
                         config => '{"track_changes": false, "on_schema_change": "ignore"}');
SELECT status FROM incr.run_model('narrow');
SELECT status FROM incr.run_model('narrow');

-- Under a snapshot that may be older than the change records, or when it is turned off.
UPDATE ev SET d = 3 WHERE id = 1;
SET default_transaction_isolation = 'repeatable read';
SELECT status FROM incr.run_model('daily');
RESET default_transaction_isolation;
UPDATE ev SET d = 6 WHERE id = 1;
SET incr.small_run_time = 0;
SELECT status FROM incr.run_model('daily');
SELECT written_by(), oracle('daily');

DROP SCHEMA run_small CASCADE;
