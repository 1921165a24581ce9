-- When a rebuild keeps the rows of a history, and when it starts from nothing.
\set schema history_rebuild
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
RESET client_min_messages;

-- Nothing discards a history but a full refresh that names it, in that very call.
CREATE TABLE feed (id int, v int);
INSERT INTO feed VALUES (1, 1), (2, 1);
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
                         config => '{"keep_previous": "1 day"}');
SELECT inserted FROM incr.run_model('log');
DELETE FROM feed WHERE id = 1;
INSERT INTO feed VALUES (3, 0);
SELECT status FROM incr.run_model('log', full_refresh => true, on_error => 'return');
UPDATE feed SET v = 1;
SELECT inserted FROM incr.run_model('log');
SELECT count(*) FROM log;
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed');
SELECT status, message FROM incr.run('log*', full_refresh => true, on_error => 'return');
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
                         config => '{"full_refresh": false}');
SELECT status FROM incr.run_model('log');
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed');
SELECT status FROM incr.run_model('log', full_refresh => true, on_error => 'return');
SELECT count(*) FROM log;

-- A history keeps its rows through a repartition, and those that a rollback leaves behind stay.
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
    config => '{"partition_by": {"field": "id", "interval": 2}, "keep_previous": "1 day"}');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT status, message FROM incr.run_model('log', on_error => 'return');
COMMIT;
SELECT status, message FROM incr.run_model('log');
INSERT INTO feed VALUES (4, 1);
SELECT inserted FROM incr.run_model('log');
SELECT count(*), count(DISTINCT tableoid) FROM log;
DELETE FROM feed;
SET client_min_messages = error;
SELECT incr.rollback('log', discard_rows => true);
SELECT status FROM incr.run_model('log');
RESET client_min_messages;
SELECT previous FROM incr.status WHERE model = 'log' \gset
SELECT (SELECT count(*) FROM log), count(*) FROM :previous;

-- A history that is rebuilt starts from nothing, not from the old version's high-water mark.
INSERT INTO feed VALUES (1, 1), (2, 1);
SELECT incr.create_model('fresh', 'SELECT id, v FROM feed WHERE id > incr.watermark(0)',
                         watermark => 'id', config => '{"on_definition_change": "rebuild"}');
SELECT inserted FROM incr.run_model('fresh');
SELECT incr.create_model('fresh', 'SELECT id, -v AS v FROM feed WHERE id > incr.watermark(0)',
                         watermark => 'id', config => '{"on_definition_change": "rebuild"}');
SELECT inserted, message FROM incr.run_model('fresh');
SELECT inserted FROM incr.run_model('fresh');
SELECT * FROM fresh ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA history_rebuild CASCADE;
SELECT count(*) FROM pg_namespace WHERE nspname ~ '^incr_(next|previous)';
