-- Data tests on the batches of a microbatch model, and on the rows that are stored already.
\set schema data_tests
\i sql/include/begin.sql
\set run 'SELECT status, batches, failed, inserted, updated, deleted, message FROM incr.run_model'
\i sql/include/findings.sql

CREATE TABLE customers (id int PRIMARY KEY);
INSERT INTO customers SELECT generate_series(1, 10);
CREATE TABLE orders (id int, customer int, status text, amount numeric, at date);
CREATE INDEX ON orders (at);
INSERT INTO orders SELECT i, 1 + i % 10, 'paid', i, date '2025-01-01' + (i - 1) / 1000
FROM generate_series(1, 3000) i;

SELECT incr.create_model('fct', 'SELECT * FROM orders', event_time => 'at', config => '{
    "partition_size": "day",
    "tests": [
        {"not_null": "amount"},
        {"unique": "id"},
        {"accepted_values": "status", "values": ["paid", "it''s open"], "tolerate": "1%"},
        {"relationships": "customer", "to": "customers", "field": "id", "severity": "warn"},
        {"row_count": {"min": 5, "max": 1100}},
        {"name": "positive", "sql": "SELECT id FROM slice WHERE amount < 0; -- refunds aside",
         "where": "status <> ''it''''s open''"}]}');
SELECT status, inserted FROM incr.run_model('fct');
SELECT slice, count(*) AS tests, sum(failures) AS failures, min(row_count), max(status)
FROM incr.test_results WHERE model = 'fct' GROUP BY 1 ORDER BY 1;

-- A bad row keeps its day's old rows, and the other days go through.  The record outlives the
-- slice's rollback.
CREATE TABLE before AS TABLE orders;
UPDATE orders SET amount = NULL WHERE id = 1500;
UPDATE orders SET amount = 7 WHERE id IN (1, 1501);
:run('fct', on_error => 'return');
SELECT * FROM findings('fct');
UPDATE before SET amount = 7 WHERE id = 1;
SELECT oracle('fct', 'TABLE before');
SELECT state, failed FROM incr.status WHERE model = 'fct';
SELECT incr.run_model('fct');
UPDATE orders SET amount = 1 WHERE id = 1500;
:run('fct');
SELECT oracle('fct');

-- Ten new rows, of which one repeats an old id: found by the index, without reading the table.
INSERT INTO orders SELECT CASE i WHEN 3010 THEN 17 ELSE i END, 1, 'paid', 1, '2026-01-01'
FROM generate_series(3001, 3010) i;
SELECT seq_scans, tuples < 50 AS few_tuples
FROM reads('fct', $$SELECT incr.run_model('fct', on_error => 'return')$$);
SELECT * FROM findings('fct');
SELECT count(*) FROM fct WHERE at = '2026-01-01';
UPDATE orders SET id = 3010 WHERE id = 17 AND at = '2026-01-01';
:run('fct');

-- Two days that trade rows repeat nothing.
UPDATE orders SET at = CASE id WHEN 5 THEN date '2025-01-03' ELSE '2025-01-01' END
WHERE id IN (5, 2005);
:run('fct');
SELECT oracle('fct');

-- Failures are rows, not values, and a share is of the slice: 4 in 1,000 pass, and 11 do not.
UPDATE orders SET status = 'lost' WHERE id BETWEEN 1001 AND 1004;
:run('fct');
SELECT test, status, row_count, failures FROM findings('fct');
UPDATE orders SET status = 'lost' WHERE id BETWEEN 1001 AND 1010;
:run('fct');
UPDATE orders SET status = 'lost' WHERE id = 1011;
:run('fct', on_error => 'return');
SELECT failures, jsonb_array_length(sample) AS sampled FROM findings('fct');
UPDATE orders SET status = 'paid' WHERE status = 'lost';

-- A warning is written, and given once a run.  "where" leaves rows out.
UPDATE orders SET customer = 99 WHERE id IN (2, 2002);
UPDATE orders SET amount = -1, status = 'it''s open' WHERE id = 3;
:run('fct');
SELECT * FROM findings('fct');
SELECT oracle('fct');
UPDATE orders SET status = 'paid' WHERE id = 3;
:run('fct', on_error => 'return');
UPDATE orders SET amount = 3 WHERE id = 3;
INSERT INTO customers VALUES (99);

-- row_count is of each batch, also of one that was emptied; but a batch under way may be short.
CREATE TABLE saved AS SELECT * FROM orders WHERE at = '2026-01-01';
DELETE FROM orders WHERE at = '2026-01-01';
INSERT INTO orders VALUES (4000, 1, 'paid', 1, '2026-02-01');
:run('fct', on_error => 'return', as_of => '2026-02-01 12:00');
SELECT * FROM findings('fct');
INSERT INTO orders TABLE saved;
:run('fct', as_of => '2026-02-01 12:00');

-- On demand: all stored rows, or a range, which is still unique against the rest.
SELECT * FROM incr.test('fct');
DELETE FROM orders WHERE id = 4000;
SELECT incr.alter_model('fct', '{"tests": null}');
INSERT INTO orders VALUES (1, 1, 'paid', 1, '2025-01-03');
:run('fct');

-- A new test is a change, and the next run puts the stored rows to it, until they pass.
SELECT incr.alter_model('fct', '{"tests": [{"unique": "id"}, {"not_null": "id"}]}');
SELECT * FROM incr.ls('fct,state:modified');
SELECT test, status, row_count, failures FROM incr.test('fct', '2025-01-02', '2025-01-03');
SELECT test, status, row_count, failures FROM incr.test('fct', event_time_start => '2025-01-03');
SELECT incr.run_model('fct');
SELECT * FROM findings('fct');
SELECT state FROM incr.status WHERE model = 'fct';
SELECT status FROM incr.retry('fct', on_error => 'return');
DELETE FROM orders WHERE id = 1 AND at = '2025-01-03';
:run('fct');
SELECT tuples FROM reads('fct', $$SELECT incr.run_model('fct')$$);
SELECT * FROM incr.ls('fct,state:modified');

-- Freshness is of the table, at the end of each run, even of one that writes nothing.
SELECT incr.alter_model('fct', '{"tests": {"freshness": "2 days"}}');
:run('fct', as_of => '2026-01-03');
:run('fct', as_of => '2026-01-04', on_error => 'return');
SELECT * FROM findings('fct');

-- A sample is for those who may read the rows.  No message shows one.
RESET ROLE;
CREATE ROLE regress_tests_reader;
CREATE ROLE regress_tests_monitor IN ROLE pg_monitor;
CREATE ROLE regress_tests_stranger;
SET ROLE regress_incr_user;
GRANT USAGE ON SCHEMA data_tests TO PUBLIC;
CREATE FUNCTION first_customer() RETURNS int LANGUAGE sql AS 'SELECT min(id) FROM customers';
SELECT incr.create_model('secret', 'SELECT 1 AS a, NULL::int AS b', config => '{
    "grants": {"select": ["regress_tests_reader"]}, "run_by": ["regress_tests_monitor"],
    "tests": [{"not_null": "b"}, {"sql": "SELECT first_customer()"}]}');
:run('secret', on_error => 'return');
\set seen 'SELECT test, failures, sample FROM incr.test_results WHERE model = ''secret'' ORDER BY 1'
:seen;
SET ROLE regress_tests_reader;
:seen;
SELECT * FROM incr.test('secret');
SET ROLE regress_tests_stranger;
:seen;
SET ROLE regress_incr_user;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tests_reader;
:seen;
SET ROLE regress_tests_monitor;
:seen;
SELECT test, status, sample FROM incr.test('secret');

-- The results go with their model.
RESET ROLE;
SELECT model_id AS secret FROM incr.model WHERE relation = 'secret'::regclass \gset
DROP SCHEMA data_tests CASCADE;
SELECT count(*) FROM incr.test_result WHERE model_id = :secret;
DROP ROLE regress_tests_reader, regress_tests_monitor, regress_tests_stranger;
