-- What a table has besides its query's rows must not stop a write, or make it go wrong.
\set schema write_hazards
\i sql/include/begin.sql

-- Rows trade the values of a second unique index, or of an exclusion constraint.
CREATE TABLE player (id int, place int, team int);
INSERT INTO player SELECT i, i, 1 FROM generate_series(1, 5) i;
SELECT incr.create_model('ranked', 'TABLE player', unique_key => 'id',
    config => '{"indexes": [{"columns": "place", "unique": true}]}');
SELECT incr.create_model('excluding', 'TABLE player', 'table', 'id',
    config => '{"constraints": ["EXCLUDE (place WITH =)"]}');
SELECT incr.create_model('by_team', 'TABLE player', unique_key => 'id',
    config => '{"partition_by": "team", "constraints": ["UNIQUE (team, place)"]}');
SELECT sum(inserted) FROM incr.run('ranked excluding by_team');
UPDATE player SET place = place % 5 + 1;
SELECT model, :counts FROM incr.run('ranked excluding by_team') ORDER BY 1;
SELECT oracle('ranked'), oracle('excluding'), oracle('by_team');

-- A true duplicate is still refused, and the old rows stay.
UPDATE player SET place = 9 WHERE id <= 2;
SELECT status FROM incr.run_model('excluding', on_error => 'return');
SELECT array_agg(place ORDER BY id) FROM excluding;
UPDATE player SET place = id % 5 + 1;

-- The rows are not deleted on the way if that would cascade.
CREATE TABLE fan (player int REFERENCES excluding (id) ON DELETE CASCADE);
INSERT INTO fan VALUES (1);
UPDATE player SET place = id;
SELECT status FROM incr.run_model('excluding', on_error => 'return');
TABLE fan;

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

-- The sequence of a serial column goes over to a new layout, and back.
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

-- A mirror's trigger cannot keep a row out unnoticed.
SELECT incr.create_model('filtered', 'TABLE item');
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON filtered FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION skip();
SELECT status FROM incr.run_model('filtered');

-- A key may be of a domain over an enum.
CREATE TYPE colour AS ENUM ('red', 'green');
CREATE DOMAIN paint AS colour;
CREATE TABLE pot (paint paint, day date);
INSERT INTO pot VALUES ('red', '2026-01-01'), ('green', '2026-01-01');
SELECT incr.create_model('pot_' || strategy, 'TABLE pot', strategy, 'paint',
                         event_time => CASE strategy WHEN 'microbatch' THEN 'day' END)
FROM unnest('{merge,microbatch,snapshot}'::text[]) strategy;
SELECT sum(inserted) FROM incr.run('pot_merge pot_microbatch pot_snapshot', as_of => '2026-01-03');
UPDATE pot SET day = '2026-01-02' WHERE paint::text = 'red';
SELECT model, inserted, updated
FROM incr.run('pot_merge pot_microbatch pot_snapshot', as_of => '2026-01-03') ORDER BY 1;
SELECT oracle('pot_merge'), oracle('pot_microbatch');

DROP SCHEMA write_hazards CASCADE;
