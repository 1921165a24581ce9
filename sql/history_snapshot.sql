-- Snapshots.
SET ROLE regress_incr_user;
CREATE SCHEMA snaps;
SET search_path = snaps, public;
\i test/lib/history.sql

-- A history from old exports: each version is dated by its as_of.
CREATE TABLE product (id int, price numeric, loaded_at date);
INSERT INTO product VALUES (1, 10, '2025-01-31'), (2, 20, '2025-01-31'), (NULL, 0, '2025-01-31');
SELECT incr.create_model('closed', 'TABLE product', 'snapshot', 'id',
    config => '{"check_exclude": "loaded_at", "hard_deletes": "invalidate"}');
SELECT incr.create_model('recorded', 'TABLE product', 'snapshot', 'id', config => $${
    "check_cols": "price", "hard_deletes": "new_record",
    "dbt_valid_to_current": "to_date('9999-12-31')",
    "snapshot_meta_column_names": {"dbt_valid_from": "\"From\"", "valid_to": "to"}}$$);
SELECT incr.create_model('ignored', 'TABLE product', 'snapshot', 'id');
SELECT run(m, '2025-01-31') FROM unnest('{closed,recorded,ignored}'::text[]) m;
TRUNCATE product;
INSERT INTO product VALUES (1, 11, '2025-02-28'), (NULL, 0, '2025-02-28');
SELECT * FROM incr.verify('closed');
SELECT run(m, '2025-02-28') FROM unnest('{closed,recorded,ignored}'::text[]) m;
SELECT * FROM incr.verify('closed') UNION ALL SELECT * FROM incr.verify('ignored');

-- A column that is not checked makes no version, and a deletion is recorded once.
UPDATE product SET loaded_at = '2025-03-01';
SELECT run('closed', '2025-03-01'), run('recorded', '2025-03-01');

-- A key comes back.  An as_of that goes backward makes no overlap.
INSERT INTO product VALUES (2, 20, '2025-03-31');
SELECT run('closed', '2025-03-31'), run('recorded', '2025-03-31');
UPDATE product SET price = 12 WHERE id = 1;
SELECT run('closed', '2025-01-01'), run('recorded', '2025-04-30');
SELECT id, price, valid_from::date, valid_to::date FROM closed ORDER BY id, valid_from, price;
SELECT id, price, "From"::date, "to"::date, is_deleted FROM recorded ORDER BY id, "From";

-- Not even a write by hand opens a second version of a key.
\set VERBOSITY sqlstate
INSERT INTO closed (id) VALUES (NULL);
INSERT INTO recorded (id, "to") VALUES (1, '9999-12-31');
\set VERBOSITY default

-- A duplicate key is an error that shows it, and nothing is written.
INSERT INTO product VALUES (3, 1, NULL), (3, 2, NULL), (4, 1, NULL);
SELECT run('closed');
SELECT count(*) FROM closed WHERE id > 2;

-- By updated_at: only a later time makes a version, which starts at that time.
CREATE TABLE customer (id int, city text, updated_at timestamp);
INSERT INTO customer VALUES (1, 'Oslo', '2025-01-01'), (2, 'Rome', '2025-01-01 15:00');
SELECT incr.create_model('timed', 'TABLE customer', config => '{"materialized": "snapshot",
    "strategy": "timestamp", "unique_key": "id", "updated_at": "updated_at", "hard_deletes": "invalidate"}');
SELECT run('timed', '2025-01-01 12:00');
UPDATE customer SET city = 'Bergen' WHERE id = 1;
SELECT run('timed', '2025-01-01 12:10');
UPDATE customer SET updated_at = '2025-01-01 06:00' WHERE id = 1;

-- The source's clock is three hours ahead, and its row goes; later it is back with its old time.
DELETE FROM customer WHERE id = 2;
SELECT run('timed', '2025-01-01 12:20');
INSERT INTO customer VALUES (2, 'Rome', '2025-01-01 15:00');
SELECT run('timed', '2025-01-05');
SELECT id, city, valid_from, valid_to FROM timed ORDER BY id, valid_from;
SELECT incr.run_model('timed', full_refresh => true);

-- With a watermark, only new rows are read, and deletions are still found.
SELECT incr.create_model('newer', 'TABLE customer', 'snapshot', 'id', watermark => 'updated_at',
                         config => '{"hard_deletes": "invalidate"}');
SELECT run('newer', '2025-01-06');
UPDATE customer SET city = 'Pisa', updated_at = '2025-01-07' WHERE id = 2;
SELECT run('newer', '2025-01-07');
DELETE FROM customer WHERE id = 1;
SELECT run('newer', '2025-01-08');

-- A snapshot that dbt built goes on in dbt's columns.
CREATE TABLE by_dbt (id int, city text, updated_at timestamp, dbt_scd_id text NOT NULL UNIQUE,
    dbt_updated_at timestamp, dbt_valid_from timestamp, dbt_valid_to timestamp, dbt_is_deleted text);
INSERT INTO by_dbt VALUES (1, 'Oslo', '2024-01-01', 'a', '2024-01-01', '2024-01-01', NULL, 'False'),
    (2, 'Bari', '2023-01-01', 'b', '2023-01-01', '2023-01-01', '2024-01-01', 'False'),
    (2, 'Rome', '2024-01-01', 'c', '2024-01-01', '2024-01-01', NULL, 'False');
SELECT incr.create_model('by_dbt', 'TABLE customer', 'snapshot', 'id',
    config => '{"adopt": true, "updated_at": "updated_at", "hard_deletes": "new_record"}');
SELECT run('by_dbt', '2025-02-01');
SELECT id, city, length(dbt_scd_id), dbt_updated_at::date, dbt_valid_from::date, dbt_valid_to::date,
       dbt_is_deleted FROM by_dbt ORDER BY id, dbt_valid_from;

-- A new column: old versions hold NULL and are kept, and only a row that has a value changes.
CREATE TABLE member (id int, name text);
INSERT INTO member VALUES (1, 'a'), (2, 'b');
SELECT incr.create_model('members', 'TABLE member', 'snapshot', 'id',
                         config => '{"on_schema_change": "append_new_columns", "check_cols": "all"}');
SELECT run('members', '2025-01-01');
ALTER TABLE member ADD tier text;
UPDATE member SET tier = 'gold' WHERE id = 1;
SELECT run('members', '2025-02-01');
SELECT incr.invalidate('members');
SELECT run('members', '2025-03-01');
SELECT id, tier, valid_from::date, valid_to::date FROM members ORDER BY id, valid_from;

-- A failed load does not close a large snapshot.
CREATE TABLE big AS SELECT i FROM generate_series(1, 10001) i;
SELECT incr.create_model('bigs', 'TABLE big', 'snapshot', 'i', config => '{"hard_deletes": "invalidate"}');
SELECT run('bigs');
TRUNCATE big;
SELECT run('bigs');

-- Bad input.
SELECT incr.create_model('bad', 'TABLE product', 'snapshot', 'id', config => '{"check_cols": "prise"}');
SELECT incr.create_model('bad', 'TABLE product', 'snapshot', 'id', config => '{"updated_at": "price"}');
SELECT incr.create_model('bad', 'TABLE product', 'snapshot', 'id', config => '{"hard_deletes": "delete"}');
SELECT incr.create_model('bad', 'SELECT id, loaded_at AS valid_to FROM product', 'snapshot', 'id');

SET client_min_messages = warning;
DROP SCHEMA snaps CASCADE;
