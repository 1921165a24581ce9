-- What the pages of the manual take for granted: a shop's tables, and two models that are built.
CREATE SCHEMA raw;
CREATE TABLE raw.customers (customer_id int PRIMARY KEY, name text, updated_at timestamptz);
CREATE TABLE raw.orders (order_id int PRIMARY KEY, customer_id int, ordered_at timestamptz,
                         status text, amount numeric, is_test boolean DEFAULT false);
CREATE TABLE raw.events (id bigint PRIMARY KEY, at timestamptz, kind text);
CREATE TABLE raw.sales (sale_id int PRIMARY KEY, sold_on date, amount numeric);

INSERT INTO raw.customers VALUES (1, 'Ada', '2026-01-01'), (2, 'Grace', '2026-01-02');
INSERT INTO raw.orders
SELECT n, 1 + n % 2, timestamptz '2026-01-10' + n * interval '6 hours', 'paid', n
FROM generate_series(1, 20) n;
INSERT INTO raw.events SELECT order_id, ordered_at, 'click' FROM raw.orders;
INSERT INTO raw.sales SELECT order_id, ordered_at, amount FROM raw.orders;

\i models.sql
SELECT incr.run();
