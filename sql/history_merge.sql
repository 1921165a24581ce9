-- The strategies merge, append with a key, and delete+insert; dedup_order_by; adoption.
SET ROLE regress_incr_user;
CREATE SCHEMA merges;
SET search_path = merges, public;
\i test/lib/history.sql

-- NULL in a key matches NULL.
CREATE TABLE stock (shop int, sku text, qty int);
INSERT INTO stock VALUES (7, NULL, 2), (NULL, NULL, 1), (7, 'a', 1), (NULL, 'a', 1);
SELECT incr.create_model('m_stock', 'TABLE stock', 'merge', 'shop, sku');
SELECT incr.create_model('d_stock', 'TABLE stock', 'delete+insert', 'shop, sku');
SELECT incr.create_model('a_stock', 'TABLE stock', 'append', 'shop, sku');
SELECT run('m_stock'), run('d_stock'), run('a_stock');
UPDATE stock SET qty = 5 WHERE sku IS NULL;
SELECT run('m_stock'), run('d_stock'), run('a_stock');
SELECT run('m_stock'), run('d_stock'), run('a_stock');
SELECT oracle('m_stock'), oracle('d_stock'), (SELECT sum(qty) FROM a_stock);

-- A duplicate key with no order is an error that shows the key.
INSERT INTO stock VALUES (7, 'a', 9);
SELECT run('m_stock');
DELETE FROM stock WHERE qty = 9;

-- hard_deletes removes the keys that left, also those with NULL.
SELECT incr.alter_model('m_stock', '{"hard_deletes": "delete"}');
DELETE FROM stock WHERE shop IS NULL;
SELECT * FROM incr.verify('m_stock', repair => true);
SELECT run('m_stock'), oracle('m_stock');

-- The latest row of a key wins: in a first build, step by step, and in a full refresh.
CREATE TABLE log (id int, seq int, op text, doc json);
INSERT INTO log VALUES (4, 1, 'I', '{"v": 1}');
SELECT incr.create_model('steps', 'TABLE log', unique_key => 'id', watermark => 'seq', grace => 100,
                         config => '{"delete_when": "op = ''D''"}');
SELECT run('steps');
INSERT INTO log VALUES (4, 2, 'U', '{"v": 2}'), (4, 2, 'U', '{"v": 2}');
SELECT incr.create_model('at_once', 'TABLE log', unique_key => 'id', watermark => 'seq');
SELECT run('steps'), run('at_once');
SELECT status, updated FROM incr.run_model('at_once', full_refresh => true);
TABLE steps UNION ALL TABLE at_once;

-- An older row never overwrites a newer, even when the newer has left the source.
TRUNCATE log;
INSERT INTO log VALUES (4, 1, 'U', '{"late": true}'), (5, 2, 'I', NULL);
SELECT run('steps'), run('at_once');
SELECT doc FROM steps WHERE id = 4;

-- Two different rows with one key and one watermark need an order of their own.
INSERT INTO log VALUES (6, 3, 'I', NULL), (6, 3, 'U', NULL);
SELECT run('at_once');
SELECT incr.alter_model('at_once', '{"dedup_order_by": "seq DESC, op = ''U'' DESC -- updates win"}');
SELECT run('at_once');
DELETE FROM log WHERE id = 6 AND op = 'U';
SELECT run('at_once');
SELECT op FROM at_once WHERE id = 6;

-- Of 500 rows read again, only the one that differs is written, though json has no equality.
INSERT INTO log SELECT i, 10, 'I', '{"a": 1}' FROM generate_series(101, 600) i;
SELECT run('steps');
CREATE TABLE versions AS SELECT id, xmin::text AS was FROM steps;
UPDATE log SET doc = '{"a": 2}' WHERE id = 300;
SELECT run('steps');
SELECT id FROM steps s JOIN versions USING (id) WHERE s.xmin::text <> was;

-- Tombstones, for a stored key and for an unseen one.  A late row does not bring a key back.
INSERT INTO log VALUES (5, 500, 'D', NULL), (9, 500, 'D', NULL), (1, 900, 'I', NULL);
SELECT ok, missing FROM incr.verify('steps');
SELECT run('steps');
INSERT INTO log VALUES (5, 4, 'U', NULL);
SELECT run('steps');
SELECT inserted FROM incr.backfill('steps', 0, 100);
SELECT count(*) FROM steps WHERE id IN (5, 9);
SELECT inserted, deleted FROM incr.run_model('steps', full_refresh => true);

-- A row from the future gives way once the source is fixed.
CREATE TABLE orders (id int, day date, status text, created text, at timestamptz);
INSERT INTO orders VALUES (1, '2025-04-01', 'new', 'first', '2025-05-01'),
                          (2, '2025-05-02', 'new', 'first', '2099-05-01');
SELECT incr.create_model('m_orders', 'TABLE orders', unique_key => 'id', watermark => 'at',
                         config => '{"merge_exclude_columns": "created"}');
SELECT run('m_orders');
UPDATE orders SET at = '2025-05-02' WHERE id = 2;
SELECT run('m_orders');

-- Columns that are left out are neither written nor compared.
SELECT incr.create_model('m_status', 'TABLE orders', 'merge', 'id',
                         config => '{"merge_update_columns": ["status"]}');
SELECT run('m_status');
UPDATE orders SET created = 'second';
SELECT run('m_orders'), run('m_status');
UPDATE orders SET status = 'paid', at = '2025-05-03' WHERE id = 1;
SELECT run('m_orders'), run('m_status');
SELECT * FROM m_orders WHERE id = 1 UNION ALL SELECT * FROM m_status WHERE id = 1;
SELECT ok FROM incr.verify('m_orders') UNION ALL SELECT ok FROM incr.verify('m_status');

-- Predicates mean the stored row, bare or by dbt's alias.  A row outside them is never doubled.
SELECT incr.create_model('p_merge', 'TABLE orders', 'merge', 'id', config => $${"incremental_predicates":
    ["day >= '2025-05-01'", "DBT_INTERNAL_DEST.status <> DBT_INTERNAL_SOURCE.status"]}$$);
SELECT incr.create_model('p_bare', 'TABLE orders', 'delete+insert', 'id, day',
    config => $${"incremental_predicates": "day >= '2025-05-01'"}$$);
SELECT incr.create_model('p_alias', 'TABLE orders', 'delete+insert', 'id, day',
    config => $${"incremental_predicates": "DBT_INTERNAL_DEST.day >= '2025-05-01'"}$$);
SELECT run('p_merge'), run('p_bare'), run('p_alias');
UPDATE orders SET status = 'sent';
SELECT run('p_merge'), run('p_bare'), run('p_alias');
SELECT id, status FROM p_merge ORDER BY id;
SELECT id, status FROM p_bare ORDER BY id, status;

-- delete+insert replaces all rows of a key, also those below the high-water mark, and writes what
-- differs.
CREATE TABLE lines (order_id int, item text, seq int);
INSERT INTO lines VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 3), (2, 'b', 4);
SELECT incr.create_model('d_lines', 'TABLE lines', 'delete+insert', 'order_id', watermark => 'seq');
SELECT run('d_lines'), run('d_lines');
DELETE FROM lines WHERE item = 'a';
INSERT INTO lines VALUES (3, 'a', 5), (2, 'c', 5);
SELECT run('d_lines');
SELECT * FROM d_lines ORDER BY 1, 2;
SELECT incr.verify('d_lines', repair => true);

-- Many rows under one key, and more keys than go in one set.
CREATE TABLE usage AS SELECT 'pro' AS plan, 1 AS region, i FROM generate_series(1, 50000) i;
SELECT incr.create_model('one_key', 'TABLE usage', 'delete+insert', 'plan, region');
SELECT incr.create_model('many_keys', 'TABLE usage', 'delete+insert', 'i');
SELECT incr.create_model('m_usage', 'TABLE usage', 'merge', 'i', config => '{"hard_deletes": "delete"}');
SELECT run('one_key'), run('many_keys'), run('m_usage');
UPDATE usage SET i = i + 50000;
SELECT run('one_key'), oracle('one_key');

-- max_delete stops hard deletes.
SELECT run('m_usage');
INSERT INTO usage SELECT 'free', 1, i FROM generate_series(49001, 50000) i;
SELECT run('many_keys');
SELECT count(*), count(DISTINCT i) FROM many_keys;

-- dedup_order_by in mirrors, and in delete+insert.
SELECT incr.create_model('k_lines', 'TABLE lines', unique_key => 'order_id',
                         config => '{"dedup_order_by": "seq DESC"}');
SELECT incr.create_model('o_lines', 'TABLE lines', 'delete+insert', 'order_id',
                         config => '{"dedup_order_by": ["seq DESC", "item"]}');
SELECT run('k_lines'), run('o_lines');
INSERT INTO lines VALUES (1, 'z', 9), (1, 'y', 0);
SELECT run('k_lines'), run('o_lines');
SELECT oracle('o_lines', 'TABLE k_lines');
DELETE FROM lines WHERE seq = 9;
SELECT run('k_lines');
SELECT oracle('k_lines', 'SELECT DISTINCT ON (order_id) * FROM lines ORDER BY order_id, seq DESC');

-- dbt's spellings.
SELECT incr.create_model('dbt1', 'TABLE lines', config => '{"materialized": "incremental"}'),
       incr.create_model('dbt2', 'TABLE lines',
           config => '{"materialized": "incremental", "unique_key": ["order_id"]}'),
       incr.create_model('dbt3', 'TABLE lines',
           config => '{"materialized": "incremental", "incremental_strategy": "Merge", "unique_key": "seq"}');
SELECT model, strategy FROM incr.models WHERE model LIKE 'dbt_' ORDER BY 1;
SELECT incr.create_model('bad', 'TABLE lines',
                         config => '{"materialized": "incremental", "strategy": "view"}');

-- Adoption keeps the table and all its rows, and goes on from their greatest watermark.
CREATE TABLE legacy (note text, seq int, item text, order_id int);
INSERT INTO legacy VALUES ('kept', 0, 'gone', 8), ('kept', 4, 'b', 2);
SELECT 'legacy'::regclass::oid AS before \gset
SELECT incr.create_model('legacy', 'TABLE lines', unique_key => 'order_id', watermark => 'seq');
SELECT incr.create_model('legacy', 'TABLE lines', unique_key => 'order_id', watermark => 'seq',
                         config => '{"adopt": true, "on_schema_change": "append_new_columns"}');
SELECT high_mark('legacy');
SELECT run('legacy');
SELECT *, tableoid = :before FROM legacy ORDER BY order_id;
CREATE TABLE keyless (item text);
CREATE VIEW no_table AS TABLE lines;
SELECT incr.create_model('keyless', 'TABLE lines', 'merge', 'seq', config => '{"adopt": true}');
SELECT incr.create_model('no_table', 'TABLE lines', 'merge', 'seq', config => '{"adopt": true}');
SELECT incr.create_model('keyless', 'TABLE lines', 'table', config => '{"adopt": true}');
SELECT incr.create_model('pg_catalog.pg_class', 'TABLE lines', 'append', config => '{"adopt": true}');

-- Bad input.
\set VERBOSITY terse
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"delete_when": "opp = 1"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"delete_when": "seq"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"delete_when": "true) OR (true"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"delete_when": "true) UNION SELECT (true"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"delete_when": "true; SELECT 1"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"dedup_order_by": "seq LIMIT 1"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"dedup_order_by": "2 DESC"}');
SELECT incr.create_model('bad', 'TABLE log', config => '{"dedup_order_by": "seq"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"hard_deletes": "invalidate"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id',
                         config => '{"merge_update_columns": "op", "merge_exclude_columns": "doc"}');
SELECT incr.create_model('bad', 'TABLE log', 'merge', 'id', config => '{"full_refresh": true}');

SET client_min_messages = warning;
DROP SCHEMA merges CASCADE;
