-- A keyed model recomputes the keys that a change touched, and writes the rows that differ.
\set schema keyed_basic
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

-- 2,000 customers.  Each has two orders, of 10 and of 20.
CREATE TABLE customers (id integer PRIMARY KEY, name text, region integer);
CREATE TABLE orders (id integer PRIMARY KEY, customer integer, amount integer);
CREATE INDEX ON orders (customer);
INSERT INTO customers SELECT i, 'c' || i, i % 100 FROM generate_series(1, 2000) i;
INSERT INTO orders SELECT i, (i + 1) / 2, 20 - 10 * (i % 2) FROM generate_series(1, 4000) i;
ANALYZE customers, orders;

-- What a run did, and how many rows then differ from the query.
CREATE FUNCTION run(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := (SELECT format('%s +%s ~%s -%s', status, inserted, updated, deleted)
                           || coalesce(' (' || message || ')', '')
                    FROM incr.run_model(name, on_error => 'return'));
BEGIN
    RETURN format('%s, %s wrong', result, oracle(name::regclass));
END $$;

-- A unique_key and no event time choose the strategy.  The key gets a unique index.
SELECT incr.create_model('spend', $$
    SELECT c.id, c.name, count(o.id) AS orders, sum(o.amount) AS total
    FROM customers c LEFT JOIN orders o ON o.customer = c.id GROUP BY 1, 2 $$, unique_key => 'id');
SELECT strategy FROM incr.models;
SELECT run('spend');
SELECT indisunique, pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indrelid = 'spend'::regclass;
SELECT run('spend');

-- A change of either source recomputes its key, from all of the key's rows.
INSERT INTO orders VALUES (5000, 1, 5);
UPDATE customers SET name = 'renamed' WHERE id = 2;
SELECT run('spend');
SELECT * FROM spend WHERE id <= 3 ORDER BY id;

-- An order that goes to another customer changes both.  Few of the other orders are read.
UPDATE orders SET customer = 3 WHERE id = 5000;
SELECT seq_scans, tuples < 50 AS few_rows FROM reads('orders', $$SELECT incr.run_model('spend')$$);
SELECT * FROM spend WHERE id <= 3 ORDER BY id;

-- A key comes, a key goes, and a row gets another key.
INSERT INTO customers VALUES (3000, 'new', 0);
DELETE FROM customers WHERE id = 4;
UPDATE customers SET id = 3001 WHERE id = 5;
SELECT run('spend');

-- A key that is recomputed to the same row is not written.
UPDATE orders SET amount = 30 - amount WHERE customer = 6;
SELECT run('spend');

-- When most keys have changed, everything is recomputed, and still only what differs is written.
UPDATE orders SET amount = amount + 1 WHERE customer > 500;
SELECT run('spend');

-- So it is when a change can reach any key, as under a rank.
SELECT incr.create_model('ranked', 'SELECT id, rank() OVER (ORDER BY id DESC) FROM customers WHERE id <= 10',
                         unique_key => 'id');
SELECT run('ranked');
DELETE FROM customers WHERE id = 3;
SELECT run('ranked');

-- slice_by recomputes whole groups, which need not be unique.
SELECT incr.create_model('places', $$
    SELECT region, id, row_number() OVER (PARTITION BY region ORDER BY id) AS place FROM customers $$,
    config => '{"slice_by": "region"}');
SELECT run('places');
DELETE FROM customers WHERE id = 1707;
SELECT run('places');

-- NULL is a key like any other.
SELECT incr.create_model('totals', 'SELECT customer, sum(amount) FROM orders GROUP BY 1',
                         unique_key => 'customer');
SELECT run('totals');
INSERT INTO orders VALUES (5001, NULL, 1);
SELECT run('totals');
INSERT INTO orders VALUES (5002, NULL, 1);
SELECT run('totals');
DELETE FROM orders WHERE customer IS NULL;
SELECT run('totals');

-- A key that fails keeps its old row, and the others are written.  A retry takes it again.
SELECT incr.create_model('shares', 'SELECT id, 100 / amount AS share FROM orders', unique_key => 'id');
SELECT run('shares');
UPDATE orders SET amount = CASE id WHEN 2 THEN 0 ELSE 50 END WHERE id <= 3;
SELECT status, failed, updated FROM incr.run_model('shares', on_error => 'return');
SELECT * FROM shares WHERE id <= 3 ORDER BY id;
SELECT failed, last_error ~ 'division by zero' FROM incr.status WHERE model = 'shares';
UPDATE orders SET amount = 100 WHERE id = 2;
SELECT status, failed, updated FROM incr.retry('shares');
SELECT oracle('shares'), failed FROM incr.status WHERE model = 'shares';

-- A key that the query gives twice fails, and keeps its old row.
SELECT incr.create_model('named', 'SELECT name, id FROM customers', unique_key => 'name');
SELECT run('named');
INSERT INTO customers VALUES (3002, 'c1', 0);
SELECT status, failed, message FROM incr.run_model('named', on_error => 'return');
SELECT * FROM named WHERE name = 'c1';

DROP SCHEMA keyed_basic CASCADE;
