-- Every way of changing a source's rows reaches the model, and reruns just the days it touched.
SET ROLE regress_incr_user;
CREATE SCHEMA capture_writes;
SET search_path = capture_writes, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE TABLE dim (k int PRIMARY KEY, name text);
INSERT INTO dim SELECT k, 'name ' || k FROM generate_series(0, 4) k;
CREATE TABLE ev (id int, ts timestamptz, k int REFERENCES dim ON DELETE CASCADE ON UPDATE CASCADE,
                 v int, remark text);
INSERT INTO ev SELECT * FROM sample();
SELECT create_daily('daily', 'ev');
SELECT step('daily');
SELECT step('daily');

INSERT INTO ev VALUES (10, '2025-01-02 01:00', 1, 5);
SELECT step('daily');
UPDATE ev SET v = v + 1 WHERE id = 3;
SELECT step('daily');
DELETE FROM ev WHERE id = 10;
SELECT step('daily');
COPY ev (id, ts, k, v) FROM stdin;
11	2025-01-04 00:00	1	1
12	2025-01-06 23:59:59.999999	1	1
\.
SELECT step('daily');

-- A row that moves touches the day it left and the day it came to, and none in between.
UPDATE ev SET ts = '2025-01-08 05:00' WHERE id = 11;
SELECT step('daily');

-- All three arms of a MERGE.
MERGE INTO ev USING (VALUES (1), (12), (13)) s (id) ON ev.id = s.id
WHEN MATCHED AND s.id = 1 THEN UPDATE SET v = 0
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED THEN INSERT VALUES (s.id, '2025-01-09', 1, 1);
SELECT step('daily');

-- Foreign keys that cascade.
UPDATE dim SET k = 22 WHERE k = 2;
SELECT step('daily');
INSERT INTO dim VALUES (5, 'brief');
INSERT INTO ev VALUES (14, '2025-01-05', 5, 1);
SELECT step('daily');
DELETE FROM dim WHERE k = 5;
SELECT step('daily');

-- An update of columns that are not read, or to the same values, is no change.
UPDATE ev SET remark = 'seen', id = id + 100;
UPDATE ev SET v = v, id = id - 100;
SELECT step('daily');

-- But a column that a BEFORE trigger sets is.
CREATE FUNCTION add_one() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN NEW.v := NEW.v + 1; RETURN NEW; END $$;
CREATE TRIGGER add_one BEFORE UPDATE ON ev FOR EACH ROW EXECUTE FUNCTION add_one();
UPDATE ev SET remark = 'again' WHERE id = 4;
DROP TRIGGER add_one ON ev;
SELECT step('daily');

-- Times that fit no batch.
INSERT INTO ev VALUES (20, NULL, 1, 1), (21, 'infinity', 1, 1), (22, '0044-03-15 BC', 1, 1);
SELECT step('daily');
DELETE FROM ev WHERE id >= 20;
SELECT step('daily');

-- A change in a joined table reruns the days that use it.
SELECT incr.create_model('named', $$
    SELECT date_trunc('day', ts) AS day, name, sum(v) AS v FROM ev JOIN dim USING (k) GROUP BY 1, 2
    $$, event_time => 'day');
SELECT step('named');
UPDATE dim SET name = 'renamed' WHERE k = 22;
SELECT step('named');
SELECT step('daily');

-- A source behind a view.
CREATE VIEW big AS SELECT ts, k, v FROM ev WHERE v > 50;
SELECT create_daily('big_daily', 'big');
SELECT step('big_daily');
UPDATE ev SET v = 99 WHERE id = 2;
SELECT step('big_daily');
SELECT step('daily');

-- What was rolled back is no change, and what came before the savepoint still is.
BEGIN;
UPDATE ev SET v = 1 WHERE id = 1;
ROLLBACK;
BEGIN;
SAVEPOINT s;
UPDATE ev SET v = 1 WHERE id = 1;
ROLLBACK TO s;
COMMIT;
SELECT step('daily');
BEGIN;
UPDATE ev SET v = 2 WHERE id = 2;
SAVEPOINT s;
UPDATE ev SET v = 3 WHERE id = 2;
ROLLBACK TO s;
SAVEPOINT t;
UPDATE ev SET v = 3 WHERE id = 3;
RELEASE t;
COMMIT;
SELECT step('daily');

-- A run sees its own transaction's changes, and the same value is captured again after it.
BEGIN;
UPDATE ev SET v = 4 WHERE id = 4;
SELECT batch_start::date = '2025-01-04' FROM incr.plan('daily');
SELECT step('daily');
UPDATE ev SET v = 5 WHERE id = 4;
COMMIT;
SELECT step('daily');

-- A run that is rolled back does not take earlier changes with it.
BEGIN;
UPDATE ev SET v = 6 WHERE id = 5;
SAVEPOINT s;
SELECT step('daily');
ROLLBACK TO s;
COMMIT;
SELECT step('daily');

-- A deferred trigger writes the source while the transaction commits.
CREATE TABLE inbox (ts timestamptz);
CREATE FUNCTION deliver() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN INSERT INTO ev VALUES (30, NEW.ts, 1, 1); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER deliver AFTER INSERT ON inbox INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION deliver();
INSERT INTO inbox VALUES ('2025-01-06');
SELECT step('daily');

-- Ten thousand transactions on one day rerun it once.
SET synchronous_commit = off;
DO $$
BEGIN
    FOR i IN 1..10000 LOOP
        INSERT INTO ev VALUES (40, timestamptz '2025-01-03' + i * interval '1 second', 1, 1);
        COMMIT;
    END LOOP;
END $$;
RESET synchronous_commit;
SELECT status, batches FROM incr.run_model('daily');
SELECT last_run('daily');

-- A backfill does its own range, and leaves the other changed days to the next run.
UPDATE ev SET v = v + 1 WHERE id IN (3, 5, 9);
SELECT status FROM incr.backfill('daily', '2025-01-04', '2025-01-07');
SELECT oracle('daily'), (SELECT v FROM daily WHERE day = '2025-01-05');
SELECT step('daily');

-- A session that turns ordinary triggers off.
RESET ROLE;
SET session_replication_role = replica;
UPDATE ev SET v = 7 WHERE id = 7;
RESET session_replication_role;
SET ROLE regress_incr_user;
SELECT step('daily');

DROP SCHEMA capture_writes CASCADE;
