-- A keyed model whose table has wider types than its query.
\set schema keyed_wider_key
\i sql/include/begin.sql

-- The keys that fail are found also where the table's key is wider than the query's.
CREATE TABLE items AS SELECT id, date '2025-01-01' + id AS day, 1 AS v FROM generate_series(1, 5) id;
SELECT incr.create_model('wide', 'SELECT id::numeric, day::timestamp, 10 / v AS r FROM items',
                         unique_key => 'id, day', config => '{"on_schema_change": "sync_all_columns"}');
SELECT :counts FROM incr.run_model('wide');
SELECT incr.create_model('wide', 'SELECT id, day, 10 / v AS r FROM items',
                         unique_key => 'id, day', config => '{"on_schema_change": "sync_all_columns"}');
SELECT :counts FROM incr.run_model('wide');
TRUNCATE items;
INSERT INTO items SELECT id, date '2025-01-01' + id, id - 3 FROM generate_series(2, 7) id;
SELECT :counts, message FROM incr.run_model('wide', on_error => 'return');
UPDATE items SET v = 2 WHERE v = 0;
SELECT :counts FROM incr.run_model('wide');
SELECT oracle('wide', 'SELECT id::numeric, day::timestamp, 10 / v AS r FROM items');

DROP SCHEMA keyed_wider_key CASCADE;
