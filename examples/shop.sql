-- A shop's warehouse: twelve models in three layers.  incr.run() builds them and keeps them right.
-- The part from "Staging" on is the project: run it again after an edit, and only that changes.

-- What the shop's application writes.

CREATE TABLE customers (customer_id int PRIMARY KEY, email text, country text, signed_up date);
CREATE TABLE products (product_id int PRIMARY KEY, name text, category text, price numeric(8, 2));
CREATE TABLE orders (order_id int PRIMARY KEY, customer_id int, status text, ordered_at timestamptz);
CREATE TABLE order_lines (order_id int, line int, product_id int, quantity int,
                          unit_price numeric(8, 2), PRIMARY KEY (order_id, line));
-- A feed that keeps only its recent rows.
CREATE TABLE payment_feed (seq bigserial PRIMARY KEY, payment_id int, order_id int, state text,
                           amount numeric(8, 2));
CREATE INDEX ON orders (ordered_at);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON order_lines (product_id);

INSERT INTO customers
SELECT i, 'Customer' || i || '@example.com', (ARRAY['de', 'fr', 'no'])[1 + i % 3], date '2024-12-01' + i
FROM generate_series(1, 30) i;
INSERT INTO products
SELECT i, 'Product ' || i, (ARRAY['kitchen', 'garden', 'toys'])[1 + i % 3], 5 * i
FROM generate_series(1, 12) i;
INSERT INTO orders
SELECT i, 1 + i * 7 % 29, CASE WHEN i % 20 = 0 THEN 'Cancelled' ELSE 'Shipped' END,
       timestamptz '2025-01-01 00:00+00' + i * interval '70 minutes'
FROM generate_series(1, 200) i;
INSERT INTO order_lines
SELECT order_id, line, product_id, line, price
FROM orders, generate_series(1, 1 + order_id % 3) line, products
WHERE product_id = 1 + (order_id + 5 * line) % 12;
INSERT INTO payment_feed (payment_id, order_id, state, amount)
SELECT order_id, order_id, 'settled', sum(quantity * unit_price)
FROM order_lines GROUP BY order_id ORDER BY order_id;

-- Staging: one model for each source, cleaned.

SELECT incr.create_model('stg_customers', $$
    SELECT customer_id, lower(email) AS email, upper(country) AS country, signed_up FROM customers $$,
    'view', config => '{"tags": ["staging"], "tests": [{"not_null": "email"}]}');

SELECT incr.create_model('stg_products', 'SELECT * FROM products', 'ephemeral',
    config => '{"tags": ["staging"]}');

SELECT incr.create_model('stg_orders', $$
    SELECT order_id, customer_id, lower(status) AS status, ordered_at FROM orders $$,
    event_time => 'ordered_at', unique_key => 'order_id', config => '{
    "tags": ["staging"],
    "indexes": [{"columns": ["customer_id"]}],
    "tests": [
        {"not_null": "customer_id, ordered_at"},
        {"accepted_values": "status", "values": ["placed", "shipped", "returned", "cancelled"]},
        {"relationships": "customer_id", "to": "stg_customers", "severity": "warn"}]}');

SELECT incr.create_model('stg_payments', 'SELECT * FROM payment_feed',
    unique_key => 'payment_id', watermark => 'seq', config => '{
    "tags": ["staging", "finance"],
    "indexes": [{"columns": ["order_id"]}],
    "tests": [{"name": "positive", "sql": "SELECT * FROM slice WHERE amount <= 0"}]}');

-- Core: facts and dimensions.

SELECT incr.create_model('dim_products', $$
    SELECT product_id, name, category, price FROM stg_products $$,
    unique_key => 'product_id',
    config => '{"tags": ["core"], "tests": [{"unique": "name"}, {"row_count": {"min": 1}}]}');

SELECT incr.create_model('fct_sales', $$
    SELECT o.order_id, l.line, o.ordered_at, o.customer_id, l.product_id, l.quantity,
           l.quantity * l.unit_price AS revenue
    FROM stg_orders o JOIN order_lines l USING (order_id)
    WHERE o.status <> 'cancelled' $$,
    event_time => 'ordered_at', unique_key => 'order_id, line', config => '{
    "tags": ["core", "finance"],
    "indexes": [{"columns": ["customer_id"]}, {"columns": ["product_id"]}],
    "tests": [{"not_null": "revenue"}, {"relationships": "product_id", "to": "dim_products"}]}');

SELECT incr.create_model('dim_customers', $$
    SELECT c.customer_id, c.email, c.country, count(DISTINCT s.order_id) AS orders,
           coalesce(sum(s.revenue), 0) AS spend, max(s.ordered_at) AS last_order
    FROM stg_customers c LEFT JOIN fct_sales s USING (customer_id)
    GROUP BY 1, 2, 3 $$,
    unique_key => 'customer_id', config => '{
    "tags": ["core"],
    "tests": [{"unique": "email"}, {"not_null": "country", "tolerate": "5%"}]}');

SELECT incr.create_model('price_history', 'SELECT product_id, price FROM stg_products',
    'snapshot', unique_key => 'product_id',
    config => '{"tags": ["core"], "hard_deletes": "invalidate", "tests": [{"not_null": "price"}]}');

-- Marts: what people read.

SELECT incr.create_model('daily_revenue', $$
    SELECT s.ordered_at::date AS day, p.category, sum(s.quantity) AS units, sum(s.revenue) AS revenue
    FROM fct_sales s JOIN dim_products p USING (product_id)
    GROUP BY 1, 2 $$,
    event_time => 'day', config => '{
    "tags": ["marts", "finance"],
    "settings": {"work_mem": "32MB"},
    "post_hook": "NOTIFY revenue_changed",
    "tests": [{"unique": "day, category"}]}');

SELECT incr.create_model('order_balances', $$
    SELECT o.order_id,
           coalesce((SELECT sum(revenue) FROM fct_sales s WHERE s.order_id = o.order_id), 0)
           - coalesce((SELECT sum(amount) FROM stg_payments p
                       WHERE p.order_id = o.order_id AND p.state = 'settled'), 0) AS due
    FROM stg_orders o $$,
    unique_key => 'order_id', config => '{"tags": ["marts", "finance"]}');

SELECT incr.create_model('top_customers', $$
    SELECT rank() OVER (ORDER BY spend DESC, customer_id) AS place, customer_id, spend
    FROM dim_customers ORDER BY 1 LIMIT 5 $$,
    config => '{"tags": ["marts"], "tests": [{"row_count": {"min": 1, "max": 5}}]}');

SELECT incr.create_model('country_summary', $$
    SELECT country, count(*) AS customers, sum(spend) AS spend FROM dim_customers GROUP BY 1 $$,
    'materialized_view', unique_key => 'country', config => '{"tags": ["marts"]}');

SELECT model, status, inserted FROM incr.run();
SELECT * FROM top_customers ORDER BY place;
