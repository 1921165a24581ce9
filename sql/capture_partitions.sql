-- Sources with partitions or inheritance children, and models that read models.
SET ROLE regress_incr_user;
CREATE SCHEMA capture_partitions;
SET search_path = capture_partitions, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev (id int, ts timestamptz, k int, v int) PARTITION BY RANGE (ts);
CREATE TABLE ev_a PARTITION OF ev FOR VALUES FROM ('2025-01-01') TO ('2025-01-04');
CREATE TABLE ev_b PARTITION OF ev FOR VALUES FROM ('2025-01-04') TO ('2025-01-07');
CREATE TABLE ev_c PARTITION OF ev FOR VALUES FROM ('2025-01-07') TO ('2025-01-10')
    PARTITION BY HASH (k);
CREATE TABLE ev_c0 PARTITION OF ev_c FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE ev_c1 PARTITION OF ev_c FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO ev SELECT * FROM sample();
SELECT create_daily('daily', 'ev');
SELECT step('daily');

-- A write straight into a partition, and a row that moves between two.
INSERT INTO ev_a VALUES (10, '2025-01-02', 1, 1);
SELECT step('daily');
UPDATE ev SET ts = '2025-01-08' WHERE id = 10;
SELECT step('daily');

-- An empty partition is no change.
CREATE TABLE ev_d PARTITION OF ev FOR VALUES FROM ('2025-01-10') TO ('2025-01-20');
SELECT step('daily');

-- The rows of an attached one count as inserted, whatever the order of its columns.
CREATE TABLE ev_e (v int, gone text, k int, ts timestamptz, id int);
ALTER TABLE ev_e DROP gone;
INSERT INTO ev_e VALUES (1, 1, '2025-01-21', 21), (1, 1, '2025-01-25', 25);
ALTER TABLE ev ATTACH PARTITION ev_e FOR VALUES FROM ('2025-01-20') TO (MAXVALUE);
SELECT step('daily');
UPDATE ev SET id = id + 100 WHERE id = 21;
UPDATE ev SET v = 2 WHERE id = 25;
SELECT step('daily');

-- A partition that is truncated, untracked or written while detached reruns its own range.
TRUNCATE ev_a;
INSERT INTO ev SELECT * FROM sample() WHERE id = 1;
SELECT step('daily');
ALTER TABLE ev_c1 DISABLE TRIGGER USER;
UPDATE ev SET v = v + 1 WHERE tableoid = 'ev_c1'::regclass;
ALTER TABLE ev_c1 ENABLE TRIGGER USER;
SELECT step('daily');
SELECT step('daily');
ALTER TABLE ev DETACH PARTITION ev_b;
UPDATE ev_b SET v = 0 WHERE id = 5;
ALTER TABLE ev ATTACH PARTITION ev_b FOR VALUES FROM ('2025-01-04') TO ('2025-01-07');
SELECT step('daily');

-- So does one that goes; an open end includes the times that fit no batch.
ALTER TABLE ev DETACH PARTITION ev_b CONCURRENTLY;
SELECT step('daily');
INSERT INTO ev VALUES (99, 'infinity', 1, 1);
SELECT step('daily');
DROP TABLE ev_e;
SELECT step('daily');

-- A default partition has no range.
CREATE TABLE ev_rest PARTITION OF ev DEFAULT;
INSERT INTO ev VALUES (30, '2025-01-30', 1, 1), (31, NULL, 1, 1);
SELECT step('daily');
TRUNCATE ev_rest;
SELECT step('daily');

-- Nor has a partition by another column.
CREATE TABLE by_key (LIKE ev) PARTITION BY RANGE (k);
CREATE TABLE by_key_low PARTITION OF by_key FOR VALUES FROM (0) TO (2);
CREATE TABLE by_key_high PARTITION OF by_key FOR VALUES FROM (2) TO (5);
INSERT INTO by_key SELECT * FROM sample();
SELECT create_daily('by_key_daily', 'by_key');
SELECT step('by_key_daily');
DROP TABLE by_key_low;
SELECT step('by_key_daily');

-- With two columns in the key, a partition may hold a row at its upper bound.
CREATE TABLE pair (LIKE ev) PARTITION BY RANGE (ts, k);
CREATE TABLE pair_a PARTITION OF pair FOR VALUES FROM ('2025-01-01', 0) TO ('2025-01-02', 5);
CREATE TABLE pair_b PARTITION OF pair FOR VALUES FROM ('2025-01-02', 5) TO ('2025-01-09', 0);
INSERT INTO pair VALUES (1, '2025-01-02', 1, 1), (2, '2025-01-02', 7, 1), (3, '2025-01-05', 1, 1);
SELECT create_daily('pair_daily', 'pair');
SELECT step('pair_daily');
DROP TABLE pair_a;
SELECT step('pair_daily');

-- Inheritance: a child that comes, is written, leaves for a while, and goes.
CREATE TABLE parent AS SELECT * FROM sample() WHERE id < 3;
SELECT create_daily('family', 'parent'), create_daily('parent_only', 'ONLY parent');
SELECT step('family'), step('parent_only');
CREATE TABLE child (note text, v int, k int, ts timestamptz, id int);
INSERT INTO child VALUES ('', 1, 1, '2025-01-05', 5);
ALTER TABLE child INHERIT parent;
SELECT step('family');
INSERT INTO child VALUES ('', 1, 1, '2025-01-06', 6);
SELECT step('family'), step('parent_only');
ALTER TABLE child NO INHERIT parent;
DELETE FROM child WHERE id = 6;
ALTER TABLE child INHERIT parent;
SELECT step('family');
ALTER TABLE child NO INHERIT parent;
SELECT step('family');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'child'::regclass;

-- A change flows down a chain of models, each doing only its part.
CREATE TABLE raw AS SELECT * FROM sample();
SELECT incr.create_model('fact', 'SELECT * FROM raw', event_time => 'ts',
                         config => '{"partition_size": "1 day"}');
SELECT create_daily('rollup', 'fact');
SELECT incr.create_model('monthly', $$
    SELECT date_trunc('month', day) AS month, sum(v) AS v FROM rollup GROUP BY 1
    $$, event_time => 'month', batch_size => 'month');
SELECT step('fact'), step('rollup'), step('monthly');
INSERT INTO raw VALUES (40, '2025-02-09', 1, 1);
SELECT step('fact'), step('rollup'), step('monthly');
INSERT INTO raw SELECT i, '2025-01-03', 1, 1 FROM generate_series(100, 5000) i;
SELECT step('fact'), step('rollup'), step('monthly');
UPDATE raw SET id = -id WHERE id = 40;
SELECT step('fact'), step('rollup'), step('monthly');
DELETE FROM raw WHERE id = -40;
SELECT step('fact'), step('rollup'), step('monthly');
UPDATE raw SET v = 0 WHERE id = 1;
SELECT status FROM incr.run_model('fact', full_refresh => true);
SELECT step('rollup'), step('monthly');
SELECT (SELECT sum(v) FROM raw) = (SELECT sum(v) FROM monthly);

DROP SCHEMA capture_partitions CASCADE;
