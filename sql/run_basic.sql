-- The table and view strategies, running a selection, inline runs, and the views that tell of runs.
\set schema runs
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v numeric);
CREATE INDEX ON ev (ts);
INSERT INTO ev VALUES (1, '2025-05-01 10:00', 1), (2, '2025-05-02 10:00', 2), (3, '2025-05-02 11:00', 2);

-- A table keeps repeated rows, writes only what differs, and tells 1 from 1.0.
SELECT incr.create_model('c_table', 'SELECT v FROM ev');
SELECT :counts FROM incr.run_model('c_table');
SELECT :counts FROM incr.run_model('c_table');
INSERT INTO ev VALUES (4, '2025-05-03 10:00', 2);
SELECT :counts FROM incr.run_model('c_table');
UPDATE ev SET v = 1.0 WHERE id = 1;
SELECT :counts FROM incr.run_model('c_table');
SELECT v FROM c_table ORDER BY v;

-- Untracked, it is compared at each run.
SELECT incr.alter_model('c_table', '{"track_changes": false}');
DELETE FROM ev WHERE id = 4;
SELECT :counts FROM incr.run_model('c_table');
SELECT :counts FROM incr.run_model('c_table');
SELECT incr.alter_model('c_table', '{"track_changes": null}');

-- A user's view on it outlives a full refresh.
CREATE VIEW mine AS SELECT sum(v) FROM c_table;
SELECT status FROM incr.run_model('c_table', full_refresh => true);
TABLE mine;
DROP VIEW mine;

-- A view needs no run to be right.
SELECT incr.create_model('d_batches', 'TABLE ev', event_time => 'ts');
SELECT incr.create_model('b_view', 'SELECT id, v FROM d_batches', 'view');
SELECT incr.create_model('a_total', 'SELECT sum(10 / v)::integer FROM b_view');
SELECT model, strategy, relkind, state FROM incr.status JOIN pg_class ON oid = model::regclass ORDER BY 1;

-- All models run, parents first, with one as_of.
SELECT model, :counts FROM incr.run('*', as_of => '2025-05-03');
TABLE a_total;
SELECT model, :counts FROM incr.run(as_of => '2025-05-03');
SELECT model FROM incr.run('a_total');
SELECT model FROM incr.run('*', exclude => 'd_batches');
SELECT min(run_id) AS first FROM incr.run() \gset
SELECT count(*), count(DISTINCT as_of) AS as_ofs FROM incr.runs WHERE run_id >= :first;

-- A failed model stops its children and no other; retry runs just those.
SELECT incr.create_model('e_last', 'TABLE a_total');
UPDATE ev SET v = 0 WHERE id = 1;
SELECT model, status, message FROM incr.run(on_error => 'return');
SELECT model, state, last_error FROM incr.status ORDER BY 1;
TABLE a_total;
SELECT incr.run(); \echo :SQLSTATE
UPDATE ev SET v = 5 WHERE id = 1;
SELECT status FROM incr.run_model('d_batches');
SELECT model, status FROM incr.retry();
TABLE e_last;
SELECT count(*) FROM incr.run();
UPDATE ev SET v = v + 1;
SELECT model, state, pending_changes, last_success IS NOT NULL AS succeeded, lag < '1 hour' AS fresh
FROM incr.status ORDER BY 1;
SELECT count(*) FROM incr.run();

-- incr.runs holds what the call returned.
INSERT INTO ev VALUES (5, '2025-05-01 12:00', 1);
CREATE TABLE returned AS SELECT * FROM incr.run_model('d_batches', as_of => '2025-05-03');
SELECT command, called_by, as_of, :counts, started_at <= finished_at AS timed
FROM incr.runs JOIN returned USING (run_id, model, status, batches, failed, inserted, updated, deleted);
SELECT count(*) FROM incr.progress;

-- In a transaction block a run sees the caller's rows, and is undone with it.
BEGIN;
INSERT INTO ev VALUES (6, '2025-05-02 12:00', 1);
SELECT inserted FROM incr.run_model('d_batches', as_of => '2025-05-03', threads => 4);
SELECT oracle('d_batches');
ROLLBACK;
SELECT :counts FROM incr.run_model('d_batches', as_of => '2025-05-03');
SELECT oracle('d_batches');

-- It leaves the caller's role and settings as they were, whether it fails or not.
SELECT incr.create_model('ratio', 'SELECT ts, 1 / v AS r FROM ev', event_time => 'ts',
                         config => '{"timezone": "Asia/Tokyo"}');
BEGIN;
INSERT INTO ev VALUES (6, '2025-05-02 12:00', 0);
SELECT :counts FROM incr.run_model('ratio', as_of => '2025-05-03', on_error => 'return');
SELECT current_user, current_setting('timezone') AS zone, current_setting('search_path') AS path;
ROLLBACK;
SELECT incr.drop_model('ratio');

-- A stricter isolation level gives the same table.
BEGIN ISOLATION LEVEL REPEATABLE READ;
INSERT INTO ev VALUES (6, '2025-05-02 12:00', 1);
SELECT inserted FROM incr.run_model('d_batches', as_of => '2025-05-03');
COMMIT;
SET default_transaction_isolation = serializable;
INSERT INTO ev VALUES (7, '2025-05-02 12:00', 1);
SELECT inserted FROM incr.run_model('d_batches', as_of => '2025-05-03');
RESET default_transaction_isolation;
SELECT oracle('d_batches');

-- From EXECUTE, from a block that catches errors, and from a trigger on the source.
PREPARE refresh AS SELECT inserted FROM incr.run_model('d_batches', as_of => '2025-05-09');
INSERT INTO ev VALUES (8, '2025-05-04', 1);
EXECUTE refresh;
DO $$
BEGIN
    INSERT INTO ev VALUES (9, '2025-05-05', 1);
    EXECUTE 'SELECT incr.run_model(''d_batches'', as_of => ''2025-05-09'')';
    BEGIN
        INSERT INTO ev VALUES (10, '2025-06-06', 1);
        PERFORM incr.run_model('d_batches', as_of => '2025-06-09');
        ASSERT EXISTS (SELECT FROM d_batches WHERE id = 10);
        RAISE 'undo';
    EXCEPTION WHEN raise_exception THEN
        ASSERT oracle('d_batches') = 0;
    END;
END $$;
SELECT max(id), oracle('d_batches') FROM d_batches;

CREATE FUNCTION refresh() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.run_model('d_batches', as_of => '2025-07-09');
    RETURN NULL;
END $$;
CREATE TRIGGER refresh AFTER INSERT OR UPDATE OR DELETE ON ev EXECUTE FUNCTION refresh();
INSERT INTO ev VALUES (11, '2025-07-01', 1);
SELECT max(id), oracle('d_batches') FROM d_batches;
BEGIN;
UPDATE ev SET v = 7 WHERE id = 11;
UPDATE ev SET v = 8 WHERE id = 11;
SELECT v FROM d_batches WHERE id = 11;
DELETE FROM ev WHERE id = 11;
SELECT oracle('d_batches');
ROLLBACK;
SELECT oracle('d_batches');
DROP TRIGGER refresh ON ev;

-- A statement that itself reads the model's table, or calls for several runs, does not hang.
INSERT INTO ev VALUES (12, '2025-08-01', 1);
SET statement_timeout = '60s';
SELECT (incr.run_model('d_batches', as_of => max(ts) + '2 months')).inserted FROM d_batches;
SELECT model, (incr.run_model(model, full_refresh => true)).status
FROM (SELECT model FROM incr.status WHERE model < 'd' ORDER BY 1) s;

\i sql/include/clear.sql

-- A model cannot be run by its own query.
CREATE FUNCTION again() RETURNS text LANGUAGE sql AS $$ SELECT (incr.run_model('looped')).status $$;
SELECT incr.create_model('looped', 'SELECT again()', config => '{"track_changes": false}');
SELECT status, message FROM incr.run_model('looped', on_error => 'return');

DROP SCHEMA runs CASCADE;
