-- Slices that cut through the partitions of a window, DISTINCT ON, or groups.  No row may be wrong.
SET ROLE regress_incr_user;
CREATE SCHEMA lineage_groups;
SET search_path = lineage_groups, public;
\set ECHO none
\i test/lib/lineage.sql
\set ECHO all
\set daily '{"event_time": "t"}'
\set by_k '{"unique_key": "k"}'
\set edit 'UPDATE orders SET amount = -1, ts = ts + interval ''120 days'' WHERE id = 500'

-- Some orders have no customer, and some no time.  A dropped column lies between the others.
ALTER TABLE orders ADD gone integer, ADD shop integer;
ALTER TABLE orders DROP gone;
UPDATE orders SET shop = nullif(id % 2, 0);
UPDATE orders SET customer_id = NULL WHERE id IN (100, 700, 1300);
UPDATE orders SET ts = NULL WHERE id = 1600;
CREATE INDEX ON orders ((id / 2));
CREATE INDEX ON orders ((id / 10));
ANALYZE orders;

CREATE TABLE changes (name text, change text);
INSERT INTO changes VALUES
    ('first goes', 'DELETE FROM orders WHERE id = 400'),
    ('last goes', 'DELETE FROM orders WHERE id = 1410'),
    ('overtakes', :'edit'),
    ('changes group', 'UPDATE orders SET customer_id = 9 WHERE id = 1420'),
    ('joins NULL', 'UPDATE orders SET customer_id = NULL WHERE id = 1430'),
    ('leaves NULL', 'UPDATE orders SET customer_id = 9 WHERE id IN (100, 1430)'),
    ('loses time', 'UPDATE orders SET ts = NULL WHERE id = 450'),
    ('gains time', $$UPDATE orders SET ts = '2025-01-02' WHERE id = 1600$$),
    ('group goes', 'DELETE FROM orders WHERE customer_id = 461');

-- The same as try, with one model for those changes in turn.  Names those that read orders widely.
CREATE FUNCTION try_all(config jsonb, query text, OUT wrong bigint, OUT everything bigint,
                        OUT read_widely text, OUT filters text)
LANGUAGE plpgsql AS $$
DECLARE
    one changes;
    before bigint;
    widely text;
BEGIN
    IF config ? 'event_time' THEN
        config := '{"partition_size": "none"}' || config;
    END IF;
    PERFORM incr.create_model('tried', query, config => config);
    PERFORM incr.run_model('tried');
    SELECT 0, 0, string_agg(e.filter, '; ' ORDER BY e.source COLLATE "C")
    INTO wrong, everything, filters FROM incr.explain('tried') e;
    FOR one IN TABLE changes LOOP
        EXECUTE one.change;
        SELECT count INTO before FROM rows_read WHERE relname = 'orders';
        SELECT everything + count(*) INTO everything FROM incr.run_model('tried')
        WHERE message ~ 'recomputed everything';
        SELECT concat_ws(', ', read_widely, one.name) INTO widely FROM rows_read
        WHERE relname = 'orders' AND count - before > size / 4;
        read_widely := coalesce(widely, read_widely);
        wrong := wrong + public.oracle('tried', query);
    END LOOP;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN;
END $$;

-- The latest row for each id, written in three ways.
SELECT t.* FROM unnest(ARRAY[
    $$ SELECT DISTINCT ON (customer_id) ts AS t, id FROM orders ORDER BY customer_id, ts DESC, id $$,
    $$ SELECT ts AS t, id FROM (
           SELECT *, row_number() OVER (PARTITION BY customer_id, shop ORDER BY ts DESC, id) AS n
           FROM orders) o WHERE n = 1 $$,
    $$ SELECT max(ts)::date AS t, customer_id, sum(amount) FROM orders GROUP BY 2 $$]) query,
    try_all(:'daily', query) t;

-- Windows that partition by different columns, and stacked ones over a join.
SELECT t.* FROM unnest(ARRAY[
    $$ SELECT ts AS t, sum(amount) OVER (PARTITION BY customer_id) AS a,
              count(*) OVER (PARTITION BY id / 2) AS b FROM orders $$,
    $$ SELECT ts AS t, name, max(gap) OVER (PARTITION BY customer_id) FROM (
           SELECT o.*, c.name, ts - lag(ts) OVER (PARTITION BY customer_id ORDER BY ts, o.id) AS gap
           FROM orders o LEFT JOIN customers c ON c.id = o.customer_id) gaps $$]) query,
    try_all(:'daily', query) t;

-- A key within a partition, which is not in the result.
SELECT * FROM try_all(:'by_k',
    'SELECT id AS k, rank() OVER (PARTITION BY customer_id ORDER BY ts) FROM orders');
SELECT * FROM try_all('{"unique_key": "k, rank"}',
    'SELECT id AS k, rank() OVER (PARTITION BY customer_id ORDER BY ts) FROM orders');

-- If it is, the model is sliced by it; and by what a key is made from, if that is in the result.
SELECT t.* FROM unnest(ARRAY[
    $$ SELECT id AS k, customer_id, rank() OVER (PARTITION BY customer_id ORDER BY ts) FROM orders $$,
    $$ SELECT md5(concat(customer_id, '-', day)) AS k, * FROM (
           SELECT customer_id, ts::date AS day, sum(amount) FROM orders GROUP BY 1, 2) o $$,
    $$ SELECT concat(customer_id, '-', n) AS k, customer_id, amount FROM (
           SELECT *, row_number() OVER (PARTITION BY customer_id ORDER BY ts, id) AS n
           FROM orders) o $$]) query,
    try_all(:'by_k', query) t;

-- A part of what a key is made from would make the slices larger, and bound nothing more.
SELECT wrong, filters
FROM try(:'by_k', $$ SELECT shop || '-' || id AS k, shop FROM orders WHERE shop = 1 $$, :'edit');

-- Two slices that make the same key are caught, and one can take a key over from the other.
CREATE TABLE parts (a text, b text);
INSERT INTO parts VALUES ('ab', 'c'), ('x', 'y');
SELECT incr.create_model('joined', 'SELECT a || b AS k, a, b FROM parts', unique_key => 'k');
SELECT status FROM incr.run_model('joined');
INSERT INTO parts VALUES ('a', 'bc');
SELECT status, message FROM incr.run_model('joined', on_error => 'return');
DELETE FROM parts WHERE a = 'ab';
SELECT status FROM incr.run_model('joined');
SELECT * FROM joined ORDER BY k;

-- A table that is joined to the latest rows by something else than their id.
SELECT * FROM try_all(:'by_k', $$
    SELECT r.id AS k, count(l.id) FROM regions r
    LEFT JOIN (SELECT DISTINCT ON (customer_id) id FROM orders ORDER BY customer_id, ts DESC, id) l
    ON l.id / 10 = r.id GROUP BY 1 $$);

-- A watermark, of a time and of an integer, reads only the ids that have a row past it.
SELECT wrong, read_widely FROM unnest(ARRAY['ts', 'id']) ordering,
    try(jsonb_build_object('unique_key', 'customer_id', 'watermark', ordering),
        $$ SELECT DISTINCT ON (customer_id) * FROM orders WHERE customer_id > 0 AND ts IS NOT NULL
           ORDER BY customer_id, ts DESC $$,
        $$ INSERT INTO orders VALUES (3000, 7, '2025-08-01', 1) $$);

-- Counter-examples: a partition that an outer join makes, and a min that may be NULL by its FILTER.
SELECT wrong, run, filters FROM unnest(ARRAY[
    $$ SELECT ts AS t, count(*) OVER (PARTITION BY c.region_id)
       FROM orders o LEFT JOIN customers c ON c.id = o.customer_id $$,
    $$ SELECT min(ts) FILTER (WHERE amount >= 0) AS t, customer_id FROM orders GROUP BY 2 $$]) query,
    try(:'daily', query, :'edit');

-- A month's subtotal has no day, so it shares a partition, or a place in the order, with all others.
SELECT wrong FROM unnest(ARRAY[
    $$ SELECT date_trunc('month', ts) AS t, sum(sum(amount)) OVER (PARTITION BY ts::date)
       FROM orders GROUP BY ROLLUP (1, ts::date) $$,
    $$ SELECT date_trunc('month', ts) AS t, sum(sum(amount)) OVER (ORDER BY ts::date)
       FROM orders GROUP BY ROLLUP (1, ts::date) $$,
    $$ SELECT DISTINCT ON (ts::date) date_trunc('month', ts) AS t, sum(amount)
       FROM orders GROUP BY 1, ROLLUP (ts::date) ORDER BY ts::date, 2 DESC, 1 $$]) query,
    try('{"event_time": "t", "batch_size": "month"}', query,
        'UPDATE orders SET amount = -1 WHERE id = 1000');
SELECT wrong FROM try('{"unique_key": "k, customer_id", "slice_by": "k"}', $$
    SELECT customer_id / 100 AS k, customer_id, sum(sum(amount)) OVER (PARTITION BY customer_id)
    FROM orders WHERE customer_id > 0 GROUP BY 1, ROLLUP (2) $$,
    'UPDATE orders SET amount = -1 WHERE id = 1000');

-- A query that reads whole rows is routed all the same.
SELECT * FROM try(:'by_k',
    'SELECT id AS k, o::text, rank() OVER (PARTITION BY customer_id ORDER BY ts) FROM orders o',
    :'edit');

DROP SCHEMA lineage_groups CASCADE;
