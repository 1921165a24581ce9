-- How keys reach the sources, and changes reach keys.  Each case must have no wrong rows.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_keys;
SET search_path = lineage_keys, public;
\set ECHO none
\i test/lib/lineage.sql
\set ECHO all
\set by_k '{"slice_by": "k"}'
\set edit 'UPDATE orders SET amount = -1, customer_id = 8 WHERE id = 500'

-- Customers with an aggregate of their orders, after a change on either side.
\set customers 'SELECT c.id AS k, c.name, o.n, o.total FROM customers c LEFT JOIN (SELECT customer_id, count(DISTINCT ts) AS n, sum(amount) AS total FROM orders GROUP BY 1) o ON o.customer_id = c.id'
SELECT * FROM try('{"unique_key": "k"}', :'customers', :'edit');
SELECT wrong, run, read_widely FROM try('{"unique_key": "k"}', :'customers', $$
    UPDATE customers SET name = 'renamed' WHERE id = 995;
    DELETE FROM customers WHERE id = 3;
    INSERT INTO customers VALUES (5000000000, 1, 'too wide for orders.customer_id') $$);

-- A column that a view selects but the model does not read is not tracked.
CREATE VIEW all_customers AS SELECT * FROM customers;
SELECT wrong, run, read_widely FROM try(:'by_k', 'SELECT id AS k, name FROM all_customers',
    $$ UPDATE customers SET note = 'unread' $$);

-- Shapes that the key gets through.
SELECT shape, wrong, run, read_widely, filters
FROM (VALUES
    ('HAVING', $$ SELECT customer_id AS k, count(*) FROM orders GROUP BY 1 HAVING count(*) > 2 $$),
    ('DISTINCT ON', $$ SELECT DISTINCT ON (customer_id) customer_id AS k, id FROM orders
                       ORDER BY customer_id, amount, id $$),
    ('window', $$ SELECT customer_id AS k, rank() OVER (PARTITION BY customer_id ORDER BY amount)
                  FROM orders $$),
    ('EXCEPT', $$ SELECT id AS k FROM customers
                  EXCEPT SELECT customer_id FROM orders WHERE amount < 0 $$),
    ('full join', $$ SELECT * FROM (SELECT id AS k, name FROM customers) c
                     FULL JOIN (SELECT customer_id AS k, amount FROM orders) o USING (k) $$),
    ('right join', $$ SELECT c.id AS k, o.amount
                      FROM orders o RIGHT JOIN customers c ON c.id = o.customer_id $$),
    ('self-join', $$ SELECT a.id AS k, b.amount FROM orders a JOIN orders b USING (customer_id) $$),
    ('EXISTS', $$ SELECT id AS k FROM customers c
                  WHERE EXISTS (SELECT FROM orders WHERE customer_id = c.id AND amount < 0) $$),
    ('IN', $$ SELECT id AS k FROM customers
              WHERE id IN (SELECT customer_id FROM orders WHERE amount < 0) $$),
    ('scalar', $$ SELECT id AS k, (SELECT sum(amount) FROM orders WHERE customer_id = c.id)
                  FROM customers c $$),
    ('LATERAL', $$ SELECT c.id AS k, o.id FROM customers c, LATERAL (
                   SELECT id FROM orders WHERE customer_id = c.id ORDER BY amount, id LIMIT 1) o $$),
    ('EXISTS on groups', $$ SELECT id AS k FROM customers c WHERE NOT EXISTS (
                  SELECT FROM (SELECT customer_id, min(amount) FROM orders GROUP BY 1) o
                  WHERE o.customer_id = c.id AND o.min < 0) $$),
    ('nested', $$ SELECT c.id AS k, o.n FROM customers c, LATERAL (
                  SELECT amount AS n FROM orders WHERE customer_id = c.id UNION SELECT c.id) o $$)
    ) cases (shape, query), try(:'by_k', query, :'edit');

-- A chain of semi-joins, with a change at its far end, and with all its rows deleted at once.
\set chain 'SELECT r.name AS k, sum(p.paid) FROM regions r JOIN customers c ON c.region_id = r.id JOIN orders o ON o.customer_id = c.id JOIN (SELECT order_id, sum(amount) AS paid FROM payments GROUP BY 1) p ON p.order_id = o.id GROUP BY 1'
CREATE INDEX ON regions (name);
SELECT * FROM try(:'by_k', :'chain', 'UPDATE payments SET amount = 1000 WHERE order_id = 70');
SELECT wrong, run, read_widely FROM try(:'by_k', :'chain', $$
    DELETE FROM payments WHERE order_id = 70;
    DELETE FROM orders WHERE id = 70;
    DELETE FROM customers WHERE id = 71 $$);

-- A key with parts from two tables is sliced by one part, so deleting both rows is seen.
SELECT * FROM try('{"unique_key": "id, name"}', $$
    SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id $$,
    'DELETE FROM orders WHERE id = 70; DELETE FROM customers WHERE id = 71');

-- Composite keys, with NULL in them and with a constant.
SELECT * FROM try('{"unique_key": "customer_id, amount"}',
    'SELECT customer_id, amount, count(*) FROM orders GROUP BY 1, 2',
    'UPDATE orders SET amount = NULL WHERE id = 70; UPDATE orders SET customer_id = NULL WHERE id = 9');
SELECT * FROM try('{"unique_key": "kind, id"}', $$
    SELECT 'order' AS kind, id, amount FROM orders
    UNION ALL SELECT 'customer', id, region_id FROM customers $$, :'edit');

-- Many keys of types that cannot be hashed, or put in an array.
SELECT expr, wrong, run
FROM unnest(ARRAY['id::money', 'ARRAY[id, 1]', 'id::bit(16)', 'ARRAY[id::money]']) expr,
    try('{"unique_key": "k"}', format('SELECT %s AS k, amount FROM orders', expr),
        'UPDATE orders SET amount = -1 WHERE id % 20 = 0');

-- An expression as the key.
CREATE INDEX ON customers (upper(name));
SELECT * FROM try(:'by_k', $$
    SELECT upper(c.name) AS k, sum(o.amount)
    FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1 $$, :'edit');

-- One that fails on rows that the query leaves out is not computed for them.
CREATE TABLE codes (code text, valid boolean);
INSERT INTO codes VALUES ('1', true), ('2', true), ('n/a', false);
CREATE FUNCTION is_valid(valid boolean) RETURNS boolean
IMMUTABLE COST 1000 LANGUAGE plpgsql AS 'BEGIN RETURN valid; END';
SELECT wrong, run, read_widely, filters
FROM unnest(ARRAY[$$ INSERT INTO codes VALUES ('3', true) $$,
                  $$ INSERT INTO codes VALUES ('3', true), ('?', false) $$]) change,
    try(:'by_k', 'SELECT code::integer AS k FROM codes WHERE is_valid(valid)', change);

-- Not only conditions leave rows out.
CREATE TABLE readings (meter integer, code text, parts integer[], day text);
INSERT INTO readings VALUES (1, '1', '{1}', '2025-01-01'), (1, '', '{}', ''), (2, '2', '{1}', '2025-01-05');
INSERT INTO readings SELECT i, i, '{1}', '2025-01-09' FROM generate_series(10, 300) i;
SELECT step, wrong, run FROM (VALUES
    ('except', :'by_k', $$ SELECT code::integer AS k
                           FROM (SELECT code FROM readings EXCEPT SELECT '') r $$),
    ('intersect', :'by_k', $$ SELECT code::integer AS k FROM (SELECT code FROM readings
                              INTERSECT SELECT meter::text FROM readings) r $$),
    ('empty set', :'by_k', $$ SELECT code::integer AS k, part
                              FROM (SELECT code, unnest(parts) AS part FROM readings) r $$),
    ('max', :'by_k', 'SELECT max(code)::integer AS k, meter FROM readings GROUP BY meter'),
    ('max of a time', '{"event_time": "t"}',
     'SELECT max(day)::date AS t, meter FROM readings GROUP BY meter'),
    ('subquery', '{"event_time": "t"}', $$
        SELECT (SELECT timestamp '2025-01-01' FROM readings o WHERE o.meter = r.meter) AS t
        FROM (SELECT meter FROM readings OFFSET 0) r JOIN regions ON regions.id = r.meter - 1 $$))
    cases (step, config, query),
    try(config::jsonb, query, $$ INSERT INTO readings VALUES (3, '3', '{1}', '2025-01-07') $$);

-- Rows that gain or lose their match leave or enter the NULL slice; so do subtotals.
SELECT wrong, run FROM unnest(ARRAY[
        'DELETE FROM customers WHERE id = 7', 'INSERT INTO orders VALUES (-1, -1, NULL, 5)']) change,
    try(:'by_k', $$ SELECT c.region_id AS k, sum(o.amount) FROM orders o
                    LEFT JOIN customers c ON c.id = o.customer_id GROUP BY 1 $$, change);
SELECT wrong, run FROM try(:'by_k',
    'SELECT customer_id AS k, sum(amount) FROM orders GROUP BY ROLLUP (1)', :'edit');

-- Equal values that can be told apart: the group's text comes from one row, its sum from all.
CREATE TABLE prices (price numeric, n integer);
INSERT INTO prices VALUES (1.0, 1), (1.00, 2);
SELECT wrong, run, read_widely, filters FROM try(:'by_k',
    'SELECT price::text AS k, sum(n) FROM prices GROUP BY price',
    'UPDATE prices SET n = 5 WHERE n = 2');

-- Counter-examples: each would be wrong if orders were filtered by the key.
SELECT wrong, run, read_widely, filters
FROM unnest(ARRAY[
    $$ SELECT id AS k, rank() OVER (ORDER BY amount) FROM orders $$,
    $$ SELECT id AS k FROM orders ORDER BY amount, id LIMIT 10 $$,
    $$ SELECT id AS k FROM customers
       WHERE id NOT IN (SELECT nullif(customer_id, 8) FROM orders WHERE amount < 0) $$,
    $$ SELECT id AS k, (SELECT min(amount) FROM orders) FROM regions $$,
    $$ SELECT r.id AS k, count(*) FROM regions r JOIN orders o ON o.amount < r.id GROUP BY 1 $$,
    $$ WITH RECURSIVE walk AS (SELECT 500 AS k UNION
                               SELECT customer_id FROM orders, walk WHERE id = k)
       TABLE walk $$]) query,
    try(:'by_k', query, :'edit');

-- The default of a missing row comes from no table, so it cannot be looked up.
SELECT wrong, run, read_widely, filters FROM try(:'by_k', $$
    SELECT c.id AS k, r.name FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
    JOIN regions r ON r.id = coalesce(o.amount, 150) $$,
    $$ UPDATE regions SET name = 'none' WHERE id = 150 $$);

-- A semi-join obeys row policies, and a table that a policy reads is a source.
CREATE TABLE visible (region_id integer);
INSERT INTO visible SELECT generate_series(1, 100);
ALTER TABLE customers ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY by_region ON customers
USING (EXISTS (SELECT FROM visible v WHERE v.region_id = customers.region_id));
SELECT wrong, run, filters
FROM unnest(ARRAY[:'edit', 'DELETE FROM visible WHERE region_id = 8']) change,
    try(:'by_k', $$ SELECT c.region_id AS k, sum(o.total) FROM customers c
                    JOIN (SELECT customer_id, sum(amount) AS total FROM orders GROUP BY 1) o
                    ON o.customer_id = c.id GROUP BY 1 $$, change);
ALTER TABLE customers DISABLE ROW LEVEL SECURITY;

-- A function of the key never sees the rows that a security barrier hides.
CREATE VIEW some_regions WITH (security_barrier) AS SELECT * FROM regions WHERE id < 100;
CREATE FUNCTION nosy(name text) RETURNS text IMMUTABLE COST 1 LANGUAGE plpgsql AS $$
BEGIN
    ASSERT name <> 'region 150', 'a hidden row was seen';
    RETURN name;
END $$;
SELECT wrong, run, read_widely, filters FROM try(:'by_k', 'SELECT nosy(name) AS k FROM some_regions',
    $$ UPDATE regions SET name = 'renamed' WHERE id = 5 $$);

-- A virtual generated column, where the server has them, is followed to the columns beneath it.
SELECT CASE WHEN current_setting('server_version_num')::integer < 180000 THEN 'STORED' ELSE 'VIRTUAL'
       END AS kind \gset
CREATE TABLE generated (a integer, v integer, k integer GENERATED ALWAYS AS (a % 5) :kind,
                        doubled integer GENERATED ALWAYS AS (v * 2) :kind);
INSERT INTO generated SELECT i, i FROM generate_series(1, 20) i;
SELECT wrong, run FROM unnest(ARRAY['v', 'a']) col,
    try(:'by_k', 'SELECT k, sum(doubled) FROM generated GROUP BY 1',
        format('UPDATE generated SET %s = 0 WHERE a = 7', col));

-- Keys of other types, alone and as part of a key, through a join and a GROUP BY.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (a integer, b text);
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE TABLE typed AS
SELECT i AS v, (enum_range(NULL::mood))[i % 3] AS enum, i::positive AS domain,
       ROW(i % 20, nullif(i % 3, 0))::pair AS composite, md5(i::text)::uuid AS uuid,
       i::char(3) AS padded, int4range(i, i + 2) AS range, i * interval '12 hours' AS span
FROM generate_series(1, 90) i;
SELECT col, array_agg(wrong) AS wrong, array_agg(run) AS run
FROM unnest('{enum, domain, composite, uuid, padded, range, span}'::text[]) col,
    unnest(ARRAY['{"slice_by": "k"}', '{"slice_by": "k, v"}']::jsonb[]) config,
    try(config, format('SELECT t.%1$s AS k, t.v, s.sum FROM typed t
                        LEFT JOIN (SELECT %1$s, sum(v) FROM typed GROUP BY 1) s USING (%1$s)', col),
        'UPDATE typed SET v = v + 1 WHERE v % 2 = 0')
GROUP BY 1 ORDER BY 1;

-- A long chain of joins stays within the limit on restrictions.
SELECT wrong, run FROM try(:'by_k', (
    SELECT 'SELECT r0.id AS k, r30.name FROM regions r0'
        || string_agg(format(' LEFT JOIN regions r%s ON r%1$s.id = r%s.id', i, i - 1), '')
    FROM generate_series(1, 30) i), $$ UPDATE regions SET name = 'renamed' WHERE id = 5 $$);

-- WITH queries that each read the one before twice would need 2^20 copies.
SELECT wrong, run FROM try(:'by_k', (
    SELECT 'WITH w0 AS (SELECT id AS k, name FROM regions)'
        || string_agg(format(', w%s AS (TABLE w%s UNION TABLE w%2$s)', i, i - 1), '')
        || ' TABLE w20'
    FROM generate_series(1, 20) i), $$ UPDATE regions SET name = 'renamed' WHERE id = 5 $$);

DROP SCHEMA lineage_keys CASCADE;
