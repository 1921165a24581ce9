-- What insert_overwrite writes, for each way of partitioning.  Nothing is tracked or searched,
-- so that only the watermark says which rows are new.
SET ROLE regress_incr_user;
CREATE SCHEMA overwrites;
SET search_path = overwrites, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE src (id int, day date, n bigint, tag text, amount int, loaded int);
INSERT INTO src VALUES
    (1, '2026-01-01', 1, 'a', 0, 1), (2, '2026-01-02', 2, 'a', 0, 2), (3, '2026-02-01', 10, 'b', 0, 3),
    (4, NULL, NULL, NULL, 0, 4), (5, '-infinity', -11, NULL, 0, 5),
    (6, 'infinity', 9223372036854775807, NULL, 0, 6), (7, '2026-05-01', 40, 'e', 0, 7);
CREATE TABLE models (name text, partition_by jsonb);
INSERT INTO models VALUES ('by_month', '{"field": "day", "granularity": "month"}'),
    ('by_n', '{"field": "n", "interval": 10, "start": -10}'), ('by_tag', '"tag"');
SELECT incr.create_model(name, 'TABLE src', 'insert_overwrite', watermark => 'loaded',
                         config => jsonb_build_object('partition_by', partition_by, 'track_changes', false, 'grace', 0))
FROM models;
CREATE VIEW run_all AS
SELECT name, status, inserted, updated, deleted FROM models, incr.run_model(name);
CREATE VIEW contents AS
SELECT (SELECT string_agg(id || ':' || amount, ' ' ORDER BY id) FROM by_month) AS by_month,
       (SELECT string_agg(id || ':' || amount, ' ' ORDER BY id) FROM by_n) AS by_n,
       (SELECT string_agg(id || ':' || amount, ' ' ORDER BY id) FROM by_tag) AS by_tag;
TABLE run_all;

-- A new row has its partition recomputed whole.  Row 3 is in another, and stays as it was.
UPDATE src SET amount = 1 WHERE id IN (1, 3);
DELETE FROM src WHERE id = 2;
INSERT INTO src VALUES (8, '2026-01-31', 9, 'a', 0, 8), (9, '2026-03-01', 20, 'c', 0, 9);
TABLE run_all;
TABLE contents;

-- The same for the partition of NULL and extreme values.
UPDATE src SET amount = 2 WHERE id IN (4, 5, 6);
DELETE FROM src WHERE id = 3;
INSERT INTO src VALUES (10, NULL, NULL, NULL, 0, 10);
TABLE run_all;
TABLE contents;
TABLE run_all;

-- More partitions than one query asks for, with untouched ones between them.
INSERT INTO src SELECT 100 + i, date '2030-01-01' + 62 * i, 1000 + 20 * i, 't' || i, 0, 100 + i
FROM generate_series(1, 20) i;
TABLE run_all;
SELECT name, oracle(name, 'TABLE src UNION ALL SELECT 3, ''2026-02-01'', 10, ''b'', 0, 3') FROM models;

-- With its own filter, a query's rows are all that their partitions hold.
CREATE TABLE feed AS SELECT id, tag FROM src WHERE id < 10;
SELECT incr.create_model('filtered', 'SELECT * FROM feed WHERE NOT incr.is_incremental() OR id >= 8',
    'insert_overwrite', config => '{"partition_by": "tag"}');
SELECT inserted, deleted FROM incr.run_model('filtered');
SELECT inserted, deleted FROM incr.run_model('filtered');
SELECT tag, array_agg(id ORDER BY id) FROM filtered GROUP BY 1 ORDER BY 1;

-- Only the source's partitions that matter are read, and big changes are swapped in.
CREATE TABLE sales (id int, day date, loaded int, amount int) PARTITION BY RANGE (id);
CREATE TABLE sales_low PARTITION OF sales FOR VALUES FROM (0) TO (2000);
CREATE TABLE sales_high PARTITION OF sales FOR VALUES FROM (2000) TO (6000);
INSERT INTO sales SELECT id, '2026-01-01', id, 1 FROM generate_series(0, 5999) id;
SELECT incr.create_model('big', 'SELECT id, loaded, 100 / amount AS share FROM sales', 'insert_overwrite',
    watermark => 'loaded', config => '{"partition_by": {"field": "id", "interval": 2000},
                                       "track_changes": false, "grace": 0, "storage_parameters": {"autovacuum_enabled": false}}');
SELECT inserted FROM incr.run_model('big');
CREATE TABLE old AS SELECT relname, oid AS relid FROM pg_class JOIN pg_inherits ON inhrelid = oid
WHERE inhparent = 'big'::regclass;
UPDATE sales_low SET amount = 0; -- computing any of these rows would fail
UPDATE sales_high SET amount = 2, loaded = loaded + 10000;
SELECT status, inserted, updated, deleted FROM incr.run_model('big');
SELECT relname, relname::text::regclass <> relid AS swapped FROM old ORDER BY 1;
SELECT share, count(*) FROM big GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA overwrites CASCADE;
