-- The indexes, constraints and triggers of a model's table neither stop a write nor make it go wrong.
\set schema write_constraints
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

-- A mirror's trigger cannot keep a row out unnoticed.
CREATE TABLE item (id int, price int);
INSERT INTO item VALUES (1, 10), (2, 20);
INSERT INTO item VALUES (3, 30);
SELECT incr.create_model('filtered', 'TABLE item');
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON filtered FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION skip();
SELECT status FROM incr.run_model('filtered');

DROP SCHEMA write_constraints CASCADE;
