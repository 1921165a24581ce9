-- The shop of examples/shop.sql, through a few days of business.
\set schema shop
\i sql/include/begin.sql
\set ECHO none
\i examples/shop.sql
\set ECHO all

-- The feed is purged, so its history is compared with a copy of all that it ever had.
CREATE TABLE all_payments AS TABLE payment_feed;
CREATE VIEW open_prices AS SELECT product_id, price FROM price_history WHERE valid_to IS NULL;
CREATE VIEW wrong AS
SELECT count(*) AS models, array_agg(model ORDER BY model) FILTER (WHERE differing > 0) AS wrong
FROM (SELECT model, CASE model
          WHEN 'stg_payments' THEN oracle(model,
              'SELECT DISTINCT ON (payment_id) * FROM all_payments ORDER BY payment_id, seq DESC')
          WHEN 'price_history' THEN oracle('open_prices', 'SELECT product_id, price FROM products')
          ELSE oracle(model, replace(query, 'stg_products', 'products')) END AS differing
      FROM incr.models WHERE strategy <> 'ephemeral') m;
\set run 'SELECT model, status, inserted, updated, deleted FROM incr.run'
TABLE wrong;
SELECT status, count(*) FROM incr.run() GROUP BY 1;

-- New and late orders, a cancellation, an order that moves, a new product and a new price.
INSERT INTO customers VALUES (31, 'New@example.com', 'se', '2025-01-11');
INSERT INTO products VALUES (13, 'Product 13', 'books', 9.5);
INSERT INTO orders VALUES (201, 31, 'Placed', '2025-01-12 10:00+00'), (202, 3, 'Shipped', '2024-12-24 10:00+00');
INSERT INTO order_lines VALUES (201, 1, 13, 200, 9.5), (202, 1, 1, 1, 5);
UPDATE orders SET status = 'Cancelled' WHERE order_id = 7;
UPDATE orders SET ordered_at = ordered_at + '3 days', customer_id = 30 WHERE order_id = 11;
UPDATE products SET price = 6, category = 'toys' WHERE product_id = 1;
DELETE FROM order_lines WHERE order_id = 50 AND line = 2;
TRUNCATE payment_feed;
INSERT INTO payment_feed (payment_id, order_id, state, amount)
VALUES (201, 201, 'settled', 1000), (7, 7, 'refunded', 10);
INSERT INTO all_payments TABLE payment_feed;
TABLE wrong;
:run(threads => 2) ORDER BY model;
TABLE wrong;

-- A bad status is held back, with all that would follow from it, until it is fixed.
UPDATE orders SET status = 'Shiped', customer_id = 1 WHERE order_id = 100;
UPDATE orders SET status = 'Cancelled' WHERE order_id = 3;
:run(on_error => 'return') WHERE status <> 'noop' ORDER BY model;
SELECT model, test, slice, sample -> 0 ->> 'status' AS found FROM incr.test_results WHERE status <> 'pass';
TABLE wrong;
UPDATE orders SET status = 'Shipped' WHERE order_id = 100;
DELETE FROM customers WHERE customer_id = 2;
SET client_min_messages = error;
SELECT count(*) FROM incr.run();
TABLE wrong;
SELECT model, test, status, failures FROM incr.test() WHERE status <> 'pass';
SELECT * FROM incr.ls('tag:finance,tag:marts');

DROP SCHEMA shop CASCADE;
