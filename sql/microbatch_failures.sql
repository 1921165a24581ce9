-- A batch that fails: what is kept, what is reported, and incr.retry.
\set schema microbatch_failures
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);

-- A failed batch is an ERROR, and the other batches are committed.
INSERT INTO ev VALUES (1, '2025-05-02 10:00', 1), (2, '2025-05-03 10:00', 0), (3, '2025-05-04 10:00', 1);
SELECT incr.create_model('ratio', 'SELECT id, ts, 1 / v AS r FROM ev', event_time => 'ts');
SELECT incr.run_model('ratio', as_of => '2025-05-05'); \echo :SQLSTATE
SELECT * FROM ratio ORDER BY id;
SELECT batch_start, status, row_count, error FROM incr.batches WHERE model = 'ratio' ORDER BY 1;
SELECT state, pending_batches, failed, last_error FROM incr.status WHERE model = 'ratio' \gx
SELECT incr.backfill('ratio', '2025-05-03', '2025-05-04'); \echo :SQLSTATE
SELECT command, :counts FROM incr.runs WHERE model = 'ratio' ORDER BY run_id;

-- Each retry runs the failed batch alone, however much later.
SELECT :counts FROM incr.retry('ratio', on_error => 'return');
SELECT * FROM last_batches('ratio');
UPDATE ev SET v = 1 WHERE id = 2;
SELECT :counts FROM incr.retry('ratio');
SELECT *, oracle('ratio') FROM last_batches('ratio');
SELECT :counts FROM incr.retry('ratio');
SELECT failed, last_error FROM incr.status WHERE model = 'ratio';

-- A failed batch keeps its old rows; so too where the source has no index.
CREATE TABLE heap AS TABLE ev;
SELECT incr.create_model('scanned', 'SELECT id, ts, 10 / v AS r FROM heap', event_time => 'ts');
SELECT :counts FROM incr.run_model('scanned', as_of => '2025-05-05');
UPDATE heap SET v = CASE id WHEN 2 THEN 0 ELSE 5 END;
SELECT :counts FROM incr.run_model('scanned', as_of => '2025-05-05', on_error => 'return');
SELECT * FROM scanned ORDER BY id;

-- A query that cannot run at all fails once, not once for each of 200 batches.
CREATE TABLE shut AS SELECT generate_series(timestamptz '2024-01-01', '2024-07-18', '1 day') AS ts;
CREATE INDEX ON shut (ts);
SELECT incr.create_model('denied', 'TABLE shut', event_time => 'ts');
REVOKE SELECT ON shut FROM regress_incr_user;
SELECT incr.run_model('denied', as_of => '2024-07-19'); \echo :SQLSTATE
SELECT status, failed <= 1 AS once FROM incr.runs WHERE model = 'denied';
GRANT SELECT ON shut TO regress_incr_user;
SELECT :counts FROM incr.run_model('denied', as_of => '2024-07-19');

\i sql/include/clear.sql
CREATE TABLE ev (id integer, ts timestamptz, v integer);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT n, timestamptz '2025-05-25' + n * interval '1 day', 1 FROM generate_series(1, 12) n;
INSERT INTO ev VALUES (13, '2025-06-20', 1), (14, '2025-05-01', 1);

-- An error in WHERE or HAVING fails its own batch only.
UPDATE ev SET v = 0 WHERE id = 3;
SELECT incr.create_model('in_where', 'SELECT ts FROM ev WHERE 1 / v > 0', event_time => 'ts');
SELECT incr.create_model('in_having', 'SELECT ts FROM ev GROUP BY 1 HAVING 1 / sum(v) > 0',
                         event_time => 'ts');
SELECT model, failed, inserted, message FROM incr.run(as_of => '2025-07-01', on_error => 'return');
UPDATE ev SET v = 1;

-- A failed inline run says that all of it is undone.
SELECT incr.create_model('ratio', 'SELECT ts, 1 / (id - 3) AS r FROM ev', event_time => 'ts');
BEGIN;
SELECT incr.run_model('ratio');
ROLLBACK;
SELECT count(*) FROM ratio;

DROP SCHEMA microbatch_failures CASCADE;
