-- Rows that reach a history from below its high-water mark: through a joined table, past a filter
-- of the user's own, from a source that is not tracked, and during a gap in tracking.
SET ROLE regress_incr_user;
CREATE SCHEMA late_rows;
SET search_path = late_rows, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE customers (customer_id int PRIMARY KEY, name text, gone boolean DEFAULT false);
CREATE TABLE orders (order_id int PRIMARY KEY, customer_id int);
CREATE TABLE cancelled (order_id int);
CREATE TABLE settings (least_id int);
INSERT INTO customers VALUES (1, 'Ada');
INSERT INTO orders VALUES (1, 1), (2, 2), (3, 1), (4, 1);
INSERT INTO cancelled VALUES (3);
INSERT INTO settings VALUES (2);

\set joined 'SELECT order_id, name FROM orders JOIN customers USING (customer_id) WHERE NOT gone'
CREATE TABLE cases (name text, query text, config jsonb);
INSERT INTO cases VALUES
('merged', :'joined', '{"unique_key": "order_id"}'),
('appended', :'joined', '{}'),
('replaced', :'joined', '{"strategy": "delete+insert", "unique_key": "order_id"}'),
('overwritten', :'joined', '{"strategy": "insert_overwrite", "partition_by": {"field": "order_id", "interval": 2}}'),
('deleting', :'joined', '{"unique_key": "order_id", "hard_deletes": "delete"}'),
('absent', 'SELECT order_id FROM orders o WHERE NOT EXISTS (SELECT FROM cancelled c WHERE c.order_id = o.order_id)', '{}'),
('unbounded', 'SELECT order_id FROM orders WHERE order_id >= (SELECT least_id FROM settings)', '{}');
SELECT count(incr.create_model(name, query, watermark => 'order_id', config => config)), count(run(name)) FROM cases;
\set run_all 'SELECT name, outcome(name), oracle(name::regclass) FROM cases'

-- An insert, a delete and an update of a joined table each let an old row in.
INSERT INTO customers VALUES (2, 'Grace');
DELETE FROM cancelled;
UPDATE settings SET least_id = 1;
:run_all;

-- A stored row keeps the values that it was read with.  One that hard_deletes removed comes back.
UPDATE customers SET name = 'Hopper', gone = true WHERE customer_id = 2;
SELECT name, outcome(name) FROM cases;
UPDATE customers SET gone = false;
SELECT name, outcome(name) FROM cases;
SELECT merged.name, deleting.name FROM merged JOIN deleting USING (order_id) WHERE order_id = 2;

-- A joined table that cannot be followed is listed, and each run searches instead.
CREATE MATERIALIZED VIEW known AS SELECT customer_id FROM customers WHERE customer_id = 1;
SELECT incr.create_model('listed', 'SELECT order_id FROM orders JOIN known USING (customer_id)', watermark => 'order_id'),
       run('listed');
SELECT untracked FROM incr.status WHERE model = 'listed';
DROP MATERIALIZED VIEW known;
CREATE MATERIALIZED VIEW known AS SELECT customer_id FROM customers;
SELECT outcome('listed'), oracle('listed');

-- So does a function that reads a table.
CREATE FUNCTION is_cancelled(int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 IN (TABLE cancelled)';
INSERT INTO cancelled VALUES (1);
SELECT incr.create_model('hidden', 'SELECT order_id FROM orders WHERE NOT is_cancelled(order_id)', watermark => 'order_id'),
       run('hidden');
DELETE FROM cancelled;
SELECT outcome('hidden'), oracle('hidden');

-- Totals gain the rows that a joined table lets in.  They do not count a row that it moves twice.
CREATE TABLE sales (day date, customer_id int);
INSERT INTO sales VALUES ('2025-01-01', 1), ('2025-01-01', 2), ('2025-01-01', 3), ('2025-01-09', 1);
SELECT incr.create_model('by_name', 'SELECT day, name, count(*) FROM sales JOIN customers USING (customer_id) GROUP BY 1, 2',
                         unique_key => 'day, name', watermark => 'day'), run('by_name');
INSERT INTO customers VALUES (3, 'Ada');
SELECT outcome('by_name'), oracle('by_name');
UPDATE customers SET name = 'Grace' WHERE customer_id = 2;
SELECT outcome('by_name'), (SELECT sum(count) FROM by_name);

-- A late commit is found past the user's own filter, even at the high-water mark, and in an
-- untracked source.
SELECT count(incr.drop_model(name)) FROM cases;
TRUNCATE cases;
CREATE TABLE ev (id int, at int);
INSERT INTO ev VALUES (1, 10), (2, 30);
INSERT INTO cases VALUES
('filtered', 'SELECT * FROM ev WHERE at > incr.watermark(0)', '{}'),
('guarded', 'SELECT * FROM ev WHERE NOT incr.is_incremental() OR at > incr.watermark(NULL::int)', '{"unique_key": "id"}'),
('two_queries', 'TABLE ev', '{"incremental_query": "SELECT * FROM ev WHERE at > (SELECT max(at) FROM two_queries)"}'),
('untracked', 'TABLE ev', '{"track_changes": false}'),
('untracked_filter', 'SELECT * FROM ev WHERE at > incr.watermark(0)', '{"track_changes": false, "unique_key": "id"}'),
('with_grace', 'TABLE ev', '{"track_changes": false, "grace": 5}');
SELECT count(incr.create_model(name, query, watermark => 'at', config => config)), count(run(name)) FROM cases;
INSERT INTO ev VALUES (3, 20), (4, 30), (5, 40);
SELECT name, outcome(name), oracle(name::regclass, 'TABLE ev') FROM cases;
SELECT name, outcome(name) FROM cases;

-- Each gap in tracking leads to a search.
SELECT count(incr.drop_model(name)) FROM cases;
SELECT incr.create_model('m', 'TABLE ev', unique_key => 'id', watermark => 'at'), run('m');
CREATE TABLE loaded AS TABLE ev UNION ALL VALUES (6, 1);
DROP TABLE ev;
ALTER TABLE loaded RENAME TO ev;
SELECT outcome('m'), oracle('m');
ALTER TABLE ev DISABLE TRIGGER USER;
INSERT INTO ev VALUES (7, 2);
UPDATE ev SET at = 3 WHERE id = 6;
ALTER TABLE ev ENABLE TRIGGER USER;
SELECT outcome('m'), oracle('m');

RESET ROLE;
SET incr.max_queue_size = 8;
SET ROLE regress_incr_user;
INSERT INTO ev SELECT i, -i FROM generate_series(100, 20000) i;
INSERT INTO ev VALUES (8, 4);
SELECT outcome('m'), oracle('m');

SELECT incr.create_model('parent', 'SELECT id, at FROM ev WHERE id < 100', unique_key => 'id'),
       incr.create_model('child', 'TABLE parent', unique_key => 'id', watermark => 'at');
SELECT count(*) FROM incr.run('parent+');
INSERT INTO ev VALUES (9, 5);
SELECT incr.create_model('parent', 'SELECT id, at, 1 AS more FROM ev WHERE id < 100', unique_key => 'id');
SELECT count(*) FROM incr.run('parent+');
SELECT state, (SELECT count(*) FROM parent) = (SELECT count(*) FROM child) FROM incr.status WHERE model = 'child';

-- A row that was deleted by hand does not come back.  After dismiss_held, late rows are taken again.
SELECT incr.create_model('by_hand', 'SELECT * FROM ev WHERE id < 100', watermark => 'at', config => '{"track_changes": false}'),
       run('by_hand');
DELETE FROM by_hand WHERE at <= 5;
SELECT outcome('by_hand');
SELECT incr.dismiss_held('by_hand');
INSERT INTO ev VALUES (10, 6);
SELECT outcome('by_hand'), oracle('by_hand', 'SELECT * FROM ev WHERE at > 5');

-- A row whose watermark was set back cannot replace the stored one, so it is not repaired.
UPDATE ev SET at = 0 WHERE id = 2;
SELECT outcome('m');
SELECT ok, differing, repaired FROM incr.verify('m', repair => true);

DROP SCHEMA late_rows CASCADE;
