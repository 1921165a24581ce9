-- Keys inside a batch: a few changed keys are recomputed, and not their batches.
\set schema batch_keys
\i sql/include/begin.sql
SET enable_seqscan = off;
\set outcome 'batches, inserted, updated, deleted, message'

-- 400 orders a day for ten days.  Each customer has one order a day.
CREATE TABLE customers (id integer PRIMARY KEY, name text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, at timestamptz, amount integer);
INSERT INTO customers SELECT i, 'customer ' || i FROM generate_series(0, 399) i;
INSERT INTO orders
SELECT i, i % 400, timestamptz '2026-01-01' + i * interval '216 seconds', 1
FROM generate_series(0, 3999) i;
CREATE INDEX ON orders (at);
CREATE INDEX ON orders (customer_id);
ANALYZE customers, orders;

-- Rows that differ from the query, and batches whose stored state is stale or miscounted.
CREATE FUNCTION faults(name text, OUT wrong bigint, OUT ledger bigint) LANGUAGE plpgsql AS $$
BEGIN
    wrong := oracle(name);
    EXECUTE format($q$
        SELECT count(*) FROM incr.batches b WHERE model = %L AND (status <> 'built' OR row_count <>
            (SELECT count(*) FROM %1$I WHERE at >= batch_start AND at < batch_end
                                          OR at IS NULL AND batch_start IS NULL))$q$, name)
    INTO ledger;
END $$;

SELECT incr.create_model('fact', $$
    SELECT o.id, o.at, 100 / o.amount AS share, c.name
    FROM orders o LEFT JOIN customers c ON c.id = o.customer_id $$,
    event_time => 'at', unique_key => 'id', config => '{"partition_size": "day"}');
SELECT inserted FROM incr.run_model('fact');

-- Only the changed rows are read, and only their partition.
UPDATE orders SET amount = 2 WHERE id IN (401, 402, 403);
SELECT tuples < 20 AS few FROM reads('orders', $$ SELECT incr.run_model('fact') $$);
UPDATE orders SET amount = 4 WHERE id IN (401, 402, 403);
SELECT tuples < 20 AS few, leaves FROM reads('fact', $$ SELECT incr.run_model('fact') $$);
SELECT * FROM last_batches('fact');
SELECT * FROM faults('fact');

-- A change of a dimension.
UPDATE customers SET name = 'renamed' WHERE id = 7;
SELECT :outcome FROM incr.run_model('fact');
UPDATE customers SET name = 'again' WHERE id = 7;
SELECT tuples < 100 AS few FROM reads('orders', $$ SELECT incr.run_model('fact') $$);
SELECT * FROM faults('fact');

-- A late row, a deleted one, a new key, and moves: to a built day, a new day and no day.
INSERT INTO orders VALUES (5000, 1, '2026-01-03 12:00', 1);
DELETE FROM orders WHERE id = 1300;
UPDATE orders SET id = 5001 WHERE id = 1700;
UPDATE orders SET at = at + interval '1 day' WHERE id = 2100;
UPDATE orders SET at = '2025-12-20' WHERE id = 2900;
UPDATE orders SET at = NULL WHERE id = 2901;
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- A batch that is recomputed whole hands a row to one that is not, and then the other way.
UPDATE orders SET at = at + interval '1 day' WHERE id = 10;
SELECT incr.invalidate('fact', '2026-01-01', '2026-01-02');
SELECT :outcome FROM incr.run_model('fact');
UPDATE orders SET at = at - interval '1 day' WHERE id = 10;
SELECT incr.invalidate('fact', '2026-01-01', '2026-01-02');
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- A load is captured by its times, and a busy batch is recomputed whole.  Neither spoils the rest.
INSERT INTO orders SELECT i, 1, '2026-01-10 12:00', 1 FROM generate_series(6000, 6299) i;
UPDATE orders SET amount = 5 WHERE id BETWEEN 3200 AND 3500;
UPDATE orders SET amount = 5 WHERE id = 20;
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- Rows that were captured with their keys before a load in the same transaction are not lost.
BEGIN;
UPDATE orders SET amount = 10 WHERE id = 20;
INSERT INTO orders SELECT i, 1, '2026-01-10 13:00', 1 FROM generate_series(7000, 7299) i;
COMMIT;
SELECT :outcome FROM incr.run_model('fact');

-- A dimension that leads to most keys.
UPDATE customers SET name = upper(name) WHERE id < 200;
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- A key that fails, or occurs in two batches, fails its batch alone; the next run does it whole.
UPDATE orders SET amount = 0 WHERE id = 30;
UPDATE orders SET amount = 20 WHERE id = 430;
SELECT :counts FROM incr.run_model('fact', on_error => 'return');
UPDATE orders SET amount = 1 WHERE id = 30;
SELECT :outcome FROM incr.run_model('fact');
ALTER TABLE orders DROP CONSTRAINT orders_pkey, ALTER id DROP NOT NULL;
INSERT INTO orders VALUES (30, 1, '2026-01-05 12:00', 1);
SELECT status, failed, message FROM incr.run_model('fact', on_error => 'return');
DELETE FROM orders WHERE id = 30 AND at > '2026-01-05';
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- In a new batch too, whose rows come in the order of their keys.
INSERT INTO orders SELECT i / 2, 1, timestamptz '2026-02-01' + i * interval '1 second', 1
FROM generate_series(18001, 18003) i;
SELECT status, failed, message FROM incr.run_model('fact', on_error => 'return');
DELETE FROM orders WHERE at >= '2026-02-01';
SELECT status FROM incr.run_model('fact');

-- A NULL key.
INSERT INTO orders VALUES (NULL, 1, '2026-01-05 12:00', 1), (8000, 1, '2026-01-05 12:00', 1);
SELECT :outcome FROM incr.run_model('fact');

-- Keys are not kept: a batch that a run left for later is recomputed whole.
SELECT incr.alter_model('fact', '{"max_batches": 1}');
UPDATE orders SET amount = 25 WHERE id IN (40, 440);
SELECT :outcome FROM incr.run_model('fact');
UPDATE orders SET amount = 25 WHERE id = 441;
SELECT :outcome FROM incr.run_model('fact');
SELECT * FROM faults('fact');

-- So is a batch whose rows are of an older definition.
SELECT incr.create_model('fact', $$
    SELECT o.id, o.at, 1000 / o.amount AS share, c.name
    FROM orders o LEFT JOIN customers c ON c.id = o.customer_id $$,
    event_time => 'at', unique_key => 'id',
    config => '{"partition_size": "day", "on_definition_change": "forward"}');
SELECT status FROM incr.run_model('fact');
UPDATE orders SET amount = 50 WHERE id = 40;
SELECT :outcome FROM incr.run_model('fact');
UPDATE orders SET amount = 100 WHERE id = 40;
SELECT :outcome FROM incr.run_model('fact');
SELECT incr.drop_model('fact');

-- A rollup whose key includes its time.
SELECT incr.create_model('daily', $$
    SELECT date_trunc('day', at) AS at, customer_id, sum(amount) FROM orders GROUP BY 1, 2 $$,
    event_time => 'at', unique_key => 'at, customer_id');
SELECT status FROM incr.run_model('daily');
UPDATE orders SET customer_id = 51 WHERE id = 50;
SELECT :outcome FROM incr.run_model('daily');
SELECT * FROM faults('daily');

-- The item has the key, and its order the time.  With both gone, neither change record finds the
-- other half.
CREATE TABLE items AS SELECT id + 10000 AS id, id AS order_id FROM orders WHERE id < 1000;
SELECT incr.create_model('lines', $$
    SELECT i.id, o.at, o.amount FROM items i JOIN orders o ON o.id = i.order_id $$,
    event_time => 'at', unique_key => 'id');
SELECT status FROM incr.run_model('lines');
DELETE FROM orders WHERE id = 60;
DO $$
BEGIN
    DELETE FROM items WHERE order_id = 60;
    INSERT INTO items SELECT i, -1 FROM generate_series(20000, 20299) i;
END $$;
SELECT :outcome FROM incr.run_model('lines');
SELECT * FROM faults('lines');

SELECT incr.drop_model('daily'), incr.drop_model('lines');
DROP SCHEMA batch_keys CASCADE;
