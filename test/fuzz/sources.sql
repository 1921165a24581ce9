-- The tables that sqlsmith's queries read.  Values are few, so that joins find partners.
CREATE SCHEMA smith;
SET search_path = smith;

CREATE FUNCTION some_number() RETURNS integer LANGUAGE sql RETURN nullif(floor(random() * 6), 5);
CREATE FUNCTION some_time() RETURNS timestamptz LANGUAGE sql
RETURN timestamptz '2026-01-30 00:00+00' + some_number() * interval '18 hours';
SELECT FROM setseed(0);

-- Some rows are stored in unusual ways: compressed, without a later column, or in another order.
CREATE TABLE orders (customer integer DEFAULT some_number(), at timestamptz DEFAULT some_time(),
                     status text DEFAULT 's' || replace(some_number()::text, '4', repeat('4', 2100)));
CREATE INDEX ON orders (at);
CREATE TABLE customers (id integer DEFAULT some_number(), since date DEFAULT some_time());
INSERT INTO customers VALUES (DEFAULT), (DEFAULT);
ALTER TABLE customers ADD active boolean DEFAULT true;
ALTER TABLE customers ALTER active SET DEFAULT some_number() > 1;
CREATE TABLE visits (customer integer DEFAULT some_number(), at timestamptz DEFAULT some_time(),
                     pages integer DEFAULT some_number()) PARTITION BY RANGE (at);
CREATE TABLE visits_old PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2026-02-01 00:00+00');
CREATE TABLE visits_new (gone text, pages integer, at timestamptz, customer integer);
ALTER TABLE visits_new DROP gone;
ALTER TABLE visits ATTACH PARTITION visits_new DEFAULT;

-- sqlsmith writes no GROUP BY, set operation or full join of its own.
CREATE VIEW daily AS
SELECT date_trunc('day', at) AS day, customer, sum(pages)::integer AS pages FROM visits GROUP BY 1, 2;
CREATE VIEW events AS SELECT customer, at FROM orders UNION ALL SELECT customer, at FROM visits;
CREATE VIEW latest AS SELECT DISTINCT ON (customer) * FROM orders ORDER BY customer, at DESC, status;
CREATE VIEW totals AS
SELECT customer, at, count(*)::integer AS n FROM orders GROUP BY ROLLUP (customer, at);
CREATE VIEW paired AS SELECT * FROM orders FULL JOIN visits USING (customer, at);

CREATE PROCEDURE add_rows(n integer) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO orders (at) SELECT some_time() FROM generate_series(1, n);
    INSERT INTO customers (id) SELECT some_number() FROM generate_series(1, n);
    INSERT INTO visits (at) SELECT some_time() FROM generate_series(1, n);
END;
CALL add_rows(7);
ANALYZE orders, customers, visits;

-- One kind of change to one table, so that a model which misses it has nothing else to save it.
CREATE PROCEDURE change_rows() LANGUAGE plpgsql AS $$
DECLARE
    source text := ('{orders, customers, visits}'::text[])[1 + floor(random() * 3)];
    field  name := (SELECT attname FROM pg_attribute
                    WHERE attrelid = source::regclass AND attnum = (SELECT 1 + floor(random() * 3)));
BEGIN
    EXECUTE format((ARRAY['INSERT INTO %1$I (%2$I) VALUES (DEFAULT), (DEFAULT)',
                          'UPDATE %I SET %I = DEFAULT WHERE random() < 0.3',
                          'DELETE FROM %I WHERE random() < 0.2'])[1 + floor(random() * 3)],
                   source, field);
END $$;
