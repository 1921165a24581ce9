-- Models that are materialized views or views.
\pset format unaligned
\pset tuples_only on
SET ROLE regress_incr_user;
CREATE SCHEMA matview;
SET search_path = matview, public;

CREATE TABLE ev (id int, k int, v int);
INSERT INTO ev SELECT i, i % 3, i FROM generate_series(1, 9) i;

-- It is a real one, filled by the first run, and not refreshed while no source changes.
SELECT incr.create_model('sums', 'SELECT k, sum(v) FROM ev GROUP BY k', 'materialized_view');
SELECT relkind, relispopulated FROM pg_class WHERE oid = 'sums'::regclass;
SELECT status, inserted, deleted FROM incr.run_model('sums');
SELECT status FROM incr.run_model('sums');
UPDATE ev SET v = 0 WHERE id = 1;
SELECT status, inserted, deleted FROM incr.run_model('sums');
SELECT oracle('sums');

-- With a key it is refreshed concurrently, which leaves the file and the other rows alone.
SELECT pg_relation_filenode('sums') AS file \gset
SELECT incr.alter_model('sums', '{"unique_key": "k"}');
UPDATE ev SET v = 1 WHERE id = 1;
SELECT status, inserted, deleted FROM incr.run_model('sums');
UPDATE ev SET v = 2 WHERE id = 1;
BEGIN;
SELECT status, inserted, deleted FROM incr.run_model('sums');
COMMIT;
SELECT oracle('sums'), pg_relation_filenode('sums') = :file;

-- Emptied by hand, it is filled again.
REFRESH MATERIALIZED VIEW sums WITH NO DATA;
SELECT status, message FROM incr.run_model('sums');
SELECT oracle('sums');

-- A failed refresh keeps the old rows, and the next run tries again.
SELECT incr.create_model('shares', 'SELECT id, 100 / v AS share FROM ev', 'materialized_view');
SELECT status FROM incr.run_model('shares');
UPDATE ev SET v = 0 WHERE id = 2;
SELECT status, message FROM incr.run_model('shares', on_error => 'return');
SELECT count(*), (SELECT state FROM incr.status WHERE model = 'shares') FROM shares;
UPDATE ev SET v = 4 WHERE id = 2;
SELECT status FROM incr.retry('shares');
SELECT oracle('shares');
SELECT incr.drop_model('shares');

-- A new query is not ignored, before the first run either.
SELECT incr.create_model('sums', 'SELECT k, sum(v), count(*) FROM ev WHERE k > 0 GROUP BY k',
                         'materialized_view', 'k');
SELECT status, message FROM incr.run_model('sums');
SELECT * FROM sums ORDER BY k;
SELECT incr.create_model('early', 'SELECT id FROM ev', 'materialized_view');
SELECT incr.create_model('early', 'SELECT id FROM ev WHERE k = 0', 'materialized_view');
SELECT status FROM incr.run_model('early');
SELECT oracle('early'), incr.drop_model('early');

-- A loader swaps the table beneath by renaming.
SELECT incr.create_model('recent', 'SELECT id, v FROM ev', 'view');
ALTER VIEW recent SET (security_barrier);
SELECT status FROM incr.run_model('recent');
CREATE TABLE loaded AS SELECT id, k, v + 100 AS v FROM ev;
ALTER TABLE ev RENAME TO old_ev;
ALTER TABLE loaded RENAME TO ev;
SELECT model, status FROM incr.run() ORDER BY 1;
DROP TABLE old_ev;
SELECT oracle('sums'), oracle('recent'), reloptions FROM pg_class WHERE oid = 'recent'::regclass;

-- A loader drops it, and the models with it.  They cannot be read until a run has made them again.
SELECT incr.create_model('newest', 'SELECT max(id) FROM recent', 'view');
DROP TABLE ev CASCADE;
TABLE recent;
SELECT model, status, message FROM incr.run(on_error => 'return') ORDER BY 1;
CREATE TABLE ev AS SELECT i AS id, i AS k, i AS v FROM generate_series(1, 4) i;
SELECT model, status FROM incr.run() ORDER BY 1;
SELECT oracle('sums'), oracle('recent'), oracle('newest');
SELECT relkind FROM pg_class WHERE oid = 'sums'::regclass;

-- Dropping the relation itself drops the model.
DROP MATERIALIZED VIEW sums;
SELECT model FROM incr.models ORDER BY 1;

-- A materialized view that a restore could not find is refused.
ALTER TABLE ev ADD PRIMARY KEY (id);
SELECT incr.create_model('implied', 'SELECT id, v FROM ev GROUP BY id', 'materialized_view');

SET client_min_messages = warning;
DROP SCHEMA matview CASCADE;
SELECT count(*) FROM incr.models;
