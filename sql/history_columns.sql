-- A history whose query's columns change, or whose table is partitioned.
SET ROLE regress_incr_user;
CREATE SCHEMA shapes;
SET search_path = shapes, public;
\i test/lib/history.sql
CREATE FUNCTION columns_of(model regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = model AND attnum > 0 AND NOT attisdropped $$;

CREATE TABLE src (id int, amount numeric(6), code text, city varchar(10), tag varchar(2), note varchar(900));
INSERT INTO src VALUES (1, 123456, 'A7', 'Oslo', 'x', 'y');
SELECT incr.create_model('synced', 'TABLE src', unique_key => 'id', watermark => 'id',
                         config => '{"on_schema_change": "sync_all_columns"}');
SELECT incr.create_model('grown', 'SELECT * FROM src', watermark => 'id',
                         config => '{"on_schema_change": "append_new_columns"}');
SELECT incr.create_model('fixed', 'SELECT * FROM src', unique_key => 'id', watermark => 'id',
                         config => '{"on_schema_change": "ignore"}');
SELECT run('synced'), run('grown'), run('fixed');

-- Runs alone change no column.
CREATE TABLE before AS SELECT attnum, xmin::text AS was FROM pg_attribute WHERE attrelid = 'synced'::regclass;
SELECT run('synced'), run('synced');
SELECT count(*) FROM pg_attribute a JOIN before USING (attnum)
WHERE attrelid = 'synced'::regclass AND a.xmin::text <> was;

-- A narrower type leaves the column wide; a wider one widens it, under a view and an index.
CREATE VIEW cities AS SELECT city FROM synced;
CREATE INDEX by_city ON synced (city);
TRUNCATE src;
ALTER TABLE src ALTER amount TYPE numeric(3), ALTER city TYPE varchar(40);
INSERT INTO src VALUES (2, 999, '8', 'Llanfairpwllgwyngyll', 'x', 'y');
SELECT run('synced');
SELECT columns_of('synced');
SELECT *, to_regclass('by_city') FROM cities ORDER BY 1;

-- New columns keep their names, and only new rows have values in them.
TRUNCATE src;
ALTER TABLE src ADD "Net Price" int DEFAULT 5, ADD "order" int DEFAULT 0;
INSERT INTO src (id) VALUES (3);
SELECT run('grown');
SELECT id, "Net Price", "order" FROM grown ORDER BY id;
SELECT run('fixed');
SELECT columns_of('fixed');

-- A change that would lose a stored value is refused, and changes nothing.
ALTER TABLE src ALTER code TYPE bigint USING code::bigint;
SELECT run('synced');
SELECT id, code, pg_typeof(code) FROM synced ORDER BY id;

-- A changed query applies to the rows that are read from then on, late ones too.
CREATE TABLE sale (id int, day date, amount int, seq int);
INSERT INTO sale VALUES (1, '2025-01-10', 1, 1), (2, '2025-01-20', 2, 2), (3, '2025-02-10', 3, 3);
SELECT incr.create_model('priced', 'SELECT seq, amount FROM sale', unique_key => 'seq', watermark => 'seq');
SELECT run('priced');
INSERT INTO sale VALUES (0, NULL, 7, 0);
SELECT incr.create_model('priced', 'SELECT seq, amount * 10 + id - id AS amount FROM sale',
                         unique_key => 'seq', watermark => 'seq');
SELECT run('priced');
SELECT array_agg(amount ORDER BY seq) FROM priced;
SELECT updated FROM incr.backfill('priced', NULL, 3);
DELETE FROM sale WHERE id = 0;

-- insert_overwrite recomputes the partitions that new rows touch, and leaves the others alone.
SELECT incr.create_model('monthly', 'TABLE sale', 'insert_overwrite', watermark => 'seq',
    config => '{"partition_by": {"field": "day", "granularity": "month"}, "on_source_delete": "replace"}');
SELECT incr.create_model('moving', 'TABLE sale', unique_key => 'id', watermark => 'seq', config => $${
    "partition_by": {"field": "day", "granularity": "month"}, "incremental_predicates": "amount < 100",
    "dedup_order_by": "seq DESC"}$$);
SELECT run('monthly'), run('moving');
DELETE FROM sale WHERE id IN (1, 3);
INSERT INTO sale VALUES (4, '2025-01-30', 4, 4);
SELECT run('monthly');
SELECT array_agg(id ORDER BY id) FROM monthly;

-- A merged row moves to a partition that is not there yet.
UPDATE sale SET day = '2025-03-01', seq = 5 WHERE id = 2;
SELECT run('moving');
SELECT id, day, tableoid::regclass FROM moving ORDER BY id;

-- New partitioning keeps the rows and the high-water mark.
SELECT incr.alter_model('moving', '{"partition_by": null}');
SELECT status, inserted, deleted FROM incr.run_model('moving');
SELECT count(*), high_mark('moving') FROM moving;

SET client_min_messages = warning;
DROP SCHEMA shapes CASCADE;
