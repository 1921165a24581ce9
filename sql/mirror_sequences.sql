-- Mirrors in which one feature meets another.
\set schema mirror_sequences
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

-- A key moves into a batch that was never built, and then begin passes over that batch.
CREATE TABLE visits (id, day) AS VALUES (1, date '2025-02-01'), (2, '2025-02-02');
SELECT incr.create_model('moved', 'TABLE visits', event_time => 'day', unique_key => 'id',
                         begin => '2025-02-01');
SELECT inserted FROM incr.run_model('moved');
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
UPDATE visits SET day = '2025-01-20' WHERE id = 1;
SELECT :counts FROM incr.backfill('moved', '2025-02-01', '2025-02-02');
SELECT incr.alter_model('moved', '{"begin": "2025-02-01"}');
SELECT status, deleted FROM incr.run_model('moved');
TABLE moved;

-- A key is taken from a batch before begin, and begin comes back before that batch is removed.
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
SELECT inserted FROM incr.run_model('moved');
SELECT incr.alter_model('moved', '{"begin": "2025-02-01"}');
INSERT INTO visits VALUES (1, '2025-02-03');
SELECT :counts FROM incr.backfill('moved', '2025-02-03', '2025-02-04');
DELETE FROM visits WHERE day = '2025-02-03';
SELECT :counts FROM incr.backfill('moved', '2025-02-03', '2025-02-04');
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
SELECT status, inserted FROM incr.run_model('moved');
SELECT oracle('moved');

-- An index on an expression vouches only for the rows of its own table.
CREATE TABLE codes (code text, v integer);
CREATE INDEX ON codes ((code::integer));
CREATE TABLE odd_codes (note text, v integer, code text);
ALTER TABLE odd_codes INHERIT codes;
INSERT INTO codes VALUES ('1', 1), ('2', 1);
INSERT INTO odd_codes (code, v) VALUES ('3', 1), ('none', 1);
CREATE FUNCTION is_number(code text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN code ~ '^\d+$'; END $$;
SELECT incr.create_model('numbered', 'SELECT code::integer, v FROM codes WHERE is_number(code)',
                         unique_key => 'code');
SELECT :counts FROM incr.run_model('numbered');
UPDATE codes SET v = 2 WHERE code IN ('1', '3');
SELECT :counts, message FROM incr.run_model('numbered', on_error => 'return');
SELECT oracle('numbered');
SELECT filter FROM incr.explain('numbered');
DELETE FROM odd_codes WHERE code = 'none';
CREATE INDEX ON odd_codes ((code::integer));
SELECT filter FROM incr.explain('numbered');

DROP SCHEMA mirror_sequences CASCADE;
