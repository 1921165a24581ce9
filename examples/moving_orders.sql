-- An orders fact, partitioned by delivery date, whose rows move when a delivery is put off.

CREATE TABLE orders (order_id int PRIMARY KEY, delivery_on date, amount numeric, updated_at timestamp);
INSERT INTO orders
SELECT n, date '2025-06-01' + n % 3, 10 * n, timestamp '2025-05-20' + n * interval '1 hour'
FROM generate_series(1, 9) AS n;

SELECT incr.create_model('fct_orders', 'SELECT * FROM orders',
    unique_key => 'order_id', watermark => 'updated_at',
    config => '{"partition_by": {"field": "delivery_on", "granularity": "day"}}');
SELECT status, inserted FROM incr.run_model('fct_orders');

-- Each order is updated, not doubled: it leaves its old day.
UPDATE orders SET delivery_on = '2025-06-04', updated_at = '2025-05-31' WHERE order_id IN (3, 4);
SELECT status, inserted, updated FROM incr.run_model('fct_orders');

SELECT tableoid::regclass AS partition, array_agg(order_id ORDER BY order_id) AS orders
FROM fct_orders GROUP BY tableoid ORDER BY min(delivery_on);
