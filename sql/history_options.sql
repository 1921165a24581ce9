-- A history keeps its rows whole when its options change, or meet each other.
\set schema history_options
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION run(name text) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', name, status, inserted, updated, deleted, message)
    FROM incr.run_model(name, on_error => 'return')
$$;

-- A key that stored rows share is refused before a new row overwrites them all.
CREATE TABLE stock (id integer, region text, n integer, seq integer);
INSERT INTO stock VALUES (1, 'eu', 10, 1), (1, 'us', 20, 2);
SELECT incr.create_model('merged', 'TABLE stock', 'merge', 'id, region', watermark => 'seq'),
       incr.create_model('parted', 'TABLE stock', 'merge', 'id, region', watermark => 'seq',
                         config => '{"partition_by": "seq"}'),
       incr.create_model('logged', 'TABLE stock', watermark => 'seq'),
       incr.create_model('versions', 'TABLE stock', 'snapshot', 'id, region', watermark => 'seq');
\set all 'unnest(''{merged, parted, logged, versions}''::text[]) m'
SELECT run(m) FROM :all;
CREATE TABLE old_stock AS TABLE stock;
INSERT INTO stock VALUES (1, 'us', 30, 3);
SELECT incr.alter_model(m, '{"unique_key": "id"}') FROM :all;
SELECT incr.alter_model('logged', '{"strategy": "merge"}');
SELECT run(m) FROM :all;
SELECT oracle(m, 'TABLE old_stock') FROM :all WHERE m <> 'versions';
SELECT region, n, valid_to IS NULL FROM versions ORDER BY seq;
-- The ways out.  Closed versions may share a key.
DELETE FROM parted WHERE region = 'eu';
UPDATE versions SET valid_to = valid_from WHERE region = 'eu';
SELECT run('parted'), run('versions');
SELECT status FROM incr.run_model('merged', full_refresh => true);
SELECT * FROM merged, parted;

-- A key column that the stored rows lack is worth a warning.
SELECT incr.create_model('merged', 'SELECT *, 1 AS shop FROM stock', 'merge', 'id, shop',
                         watermark => 'seq');
SELECT status FROM incr.run_model('merged');

-- Other names for a snapshot's columns do not open its closed versions, or drop their dates.
SELECT incr.alter_model('versions', '{"on_schema_change": "sync_all_columns",
                                      "snapshot_meta_column_names": {"valid_to": "until"}}');
SELECT run('versions');
ALTER TABLE versions RENAME valid_to TO until;
SELECT status FROM incr.run_model('versions');
SELECT region, n, until IS NULL FROM versions ORDER BY seq;

-- An append knows its old rows under a watermark that they were stored without.
CREATE TABLE clicks (id integer, page json, seq integer);
INSERT INTO clicks VALUES (0, '0', 5), (1, '1', 10), (2, '2', 20), (2, '2', 30);
SELECT incr.create_model('log', 'SELECT id, page FROM clicks', watermark => 'id'), run('log');
DELETE FROM clicks WHERE id = 0;
INSERT INTO clicks VALUES (2, '2', 40);
SELECT incr.create_model('log', 'TABLE clicks', watermark => 'seq'), run('log');
SELECT run('log');
SELECT inserted, updated FROM incr.backfill('log');
SELECT * FROM log ORDER BY id, seq;

-- So it does those that it stored while a column was out of its query.
SET client_min_messages = error;
INSERT INTO clicks VALUES (3, '3', 50);
SELECT incr.create_model('log', 'SELECT id, seq FROM clicks', watermark => 'seq'), run('log');
SELECT incr.create_model('log', 'TABLE clicks', watermark => 'seq'), run('log');
SET client_min_messages = warning;
SELECT * FROM log WHERE id = 3;

-- The watermark's filter on an incremental_query cuts no key and no partition.
CREATE TABLE lines (id integer, seq integer);
INSERT INTO lines VALUES (1, 1), (1, 2);
SELECT incr.create_model('by_key', 'TABLE lines', 'delete+insert', 'id', watermark => 'seq',
           config => '{"incremental_query": "SELECT * FROM lines WHERE id > 0"}'),
       incr.create_model('by_part', 'TABLE lines', 'insert_overwrite', watermark => 'seq',
           config => '{"incremental_query": "SELECT * FROM lines WHERE id > 0", "partition_by": "id"}');
SELECT run('by_key'), run('by_part');
INSERT INTO lines VALUES (1, 3), (2, 4);
SELECT run('by_key'), run('by_part');
SELECT oracle('by_key'), oracle('by_part');

-- After a rollback to its old partitioning a history goes on from its high-water mark, and spares a
-- purged key.
SELECT incr.create_model('kept', 'TABLE lines', 'delete+insert', 'id', watermark => 'seq',
                         config => '{"keep_previous": "1 day"}'), run('kept');
DELETE FROM lines WHERE seq = 1;
SELECT incr.alter_model('kept', '{"partition_by": "id"}'), run('kept');
INSERT INTO lines VALUES (3, 5);
SET client_min_messages = error;
SELECT incr.rollback('kept');
SELECT run('kept');
SET client_min_messages = warning;
SELECT * FROM kept ORDER BY seq;

-- A backfill that meets a change rebuilds all rows, not just its range, and holds up no worker.
SELECT incr.create_model('redone', 'TABLE lines', watermark => 'seq',
                         config => '{"on_definition_change": "rebuild"}'), run('redone');
SELECT incr.create_model('redone', 'SELECT -id AS id, seq FROM lines', watermark => 'seq',
                         config => '{"on_definition_change": "rebuild"}');
SELECT status, inserted FROM incr.backfill('redone', 5, 9);
SELECT oracle('redone');

-- Predicates keep a row from a hard delete, but not those that need a new row.
SELECT incr.create_model('recent', 'TABLE lines', 'merge', 'seq', config => '{"hard_deletes": "delete",
           "incremental_predicates": ["seq > 2", "id <> DBT_INTERNAL_SOURCE.id"]}'), run('recent');
DELETE FROM lines WHERE seq < 4;
SELECT run('recent');
SELECT * FROM recent ORDER BY seq;

-- A watermark that is no finite number gives way once the source is fixed.
CREATE TABLE readings (id integer, seq numeric);
INSERT INTO readings VALUES (1, 'NaN'), (2, 'Infinity'), (3, 1);
SELECT incr.create_model('latest', 'TABLE readings', 'merge', 'id', watermark => 'seq'), run('latest');
UPDATE readings SET seq = 2 WHERE id < 3;
SELECT run('latest'), oracle('latest');

-- Bad input.
CREATE TABLE numbered (id integer, seq numeric, valid_from integer, valid_to integer);
SELECT incr.create_model('numbered', 'TABLE readings', 'snapshot', 'id', config => '{"adopt": true}');
SELECT incr.alter_model('latest', '{"pre_hook": "DROP TABLE latest"}');
INSERT INTO readings VALUES (4, 3);
SELECT run('latest');
SELECT count(*) FROM latest;

\i sql/include/clear.sql

-- A snapshot's open versions follow a change of their end, and stay open.
CREATE TABLE item (id int, price int);
INSERT INTO item VALUES (1, 10), (2, 20);
SELECT incr.create_model('prices', 'TABLE item', 'snapshot', 'id',
    config => '{"valid_to_current": "2999-12-31"}');
SELECT inserted, updated FROM incr.run_model('prices', as_of => '2026-01-01');
SELECT incr.alter_model('prices', '{"valid_to_current": "2099-12-31"}');
UPDATE item SET price = 11 WHERE id = 1;
SELECT inserted, updated FROM incr.run_model('prices', as_of => '2026-01-02');
SELECT * FROM prices ORDER BY id, valid_from;
SELECT incr.alter_model('prices', '{"timezone": "Asia/Tokyo"}');
UPDATE item SET price = 12 WHERE id = 1;
SELECT inserted, updated FROM incr.run_model('prices', as_of => '2026-01-03 00:00+00');
SELECT incr.alter_model('prices', '{"valid_to_current": null}');
UPDATE item SET price = 13 WHERE id = 1;
SELECT inserted, updated FROM incr.run_model('prices', as_of => '2026-01-04 00:00+00');
SELECT * FROM prices ORDER BY id, valid_from;

-- The sequence of a serial column goes over to new partitioning, and back.
CREATE TABLE log ("No." serial, id int, price int);
INSERT INTO log (id) VALUES (0);
SELECT incr.create_model('log', 'TABLE item', watermark => 'id',
    config => '{"adopt": true, "on_schema_change": "append_new_columns", "keep_previous": "1 day"}');
SELECT inserted FROM incr.run_model('log');
SELECT incr.alter_model('log', '{"partition_by": {"field": "id", "interval": 2}}');
INSERT INTO item VALUES (3, 30);
SELECT inserted FROM incr.run_model('log');
SELECT pg_get_serial_sequence('log', 'No.');
SET client_min_messages = error;
SELECT incr.rollback('log');
SET client_min_messages = warning;
SELECT inserted FROM incr.run_model('log');
SELECT pg_get_serial_sequence('log', 'No.');
SELECT * FROM log ORDER BY id;
SELECT incr.drop_model('log');

-- An append with no key knows its old rows, though they lack a column that came later.
CREATE TABLE click (at int, page text);
INSERT INTO click VALUES (1, 'a'), (2, 'b'), (2, 'b');
SELECT incr.create_model('clicks', 'TABLE click', watermark => 'at',
    config => '{"on_schema_change": "append_new_columns"}');
SELECT incr.create_model('laid_out', 'TABLE click', watermark => 'at',
    config => '{"on_schema_change": "append_new_columns"}');
SELECT sum(inserted) FROM incr.run('clicks laid_out');
ALTER TABLE click ADD ms int DEFAULT 7;
INSERT INTO click VALUES (2, 'b', 7), (2, 'c', NULL);
SELECT incr.alter_model('laid_out', '{"partition_by": "at"}');
SELECT model, inserted FROM incr.run('clicks laid_out') ORDER BY 1;
INSERT INTO click VALUES (2, 'c', 8);
SELECT inserted FROM incr.backfill('clicks', 0, 9);
SELECT * FROM clicks ORDER BY 1, 2, 3;

DROP SCHEMA history_options CASCADE;
