-- Data tests under every strategy and way of writing.
\set schema test_strategies
\i sql/include/begin.sql
\set run 'SELECT status, failed, inserted, updated, deleted, message FROM incr.run_model'
\i sql/include/findings.sql

CREATE TABLE src (id int PRIMARY KEY, code text, amount int, day date, seq serial);
INSERT INTO src SELECT i, 'c' || i, i, date '2025-01-01' + i % 4 FROM generate_series(1, 40) i;

CREATE TABLE ways (name text, config jsonb);
INSERT INTO ways VALUES
    ('m_append', '{"watermark": "seq"}'),
    ('m_batches', '{"event_time": "day", "partition_size": "none"}'),
    ('m_delete_insert', '{"strategy": "delete+insert", "unique_key": "id", "watermark": "seq"}'),
    ('m_keyed', '{"unique_key": "id"}'),
    ('m_matview', '{"strategy": "materialized_view"}'),
    ('m_matview_keyed', '{"strategy": "materialized_view", "unique_key": "id"}'),
    ('m_merge', '{"unique_key": "id", "watermark": "seq"}'),
    ('m_overwrite', '{"strategy": "insert_overwrite", "watermark": "seq",
                      "partition_by": {"field": "day", "granularity": "day"}}'),
    ('m_partitions', '{"event_time": "day", "partition_size": "day", "unique_key": "id"}'),
    ('m_snapshot', '{"strategy": "snapshot", "unique_key": "id"}'),
    ('m_table', '{}');
SELECT count(incr.create_model(name, 'SELECT * FROM src', config => config ||
    '{"tests": [{"not_null": "amount"}, {"unique": "code"}, {"row_count": {"max": 45}}]}'))
FROM ways;

CREATE FUNCTION bad_rows(model text, OUT nulls bigint, OUT repeats bigint, OUT total bigint)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) - count(amount), count(code) - count(DISTINCT code), count(*)
                    FROM %s', model) INTO nulls, repeats, total;
END $$;
CREATE VIEW outcome AS
SELECT name, (SELECT status FROM incr.runs WHERE model = name ORDER BY run_id DESC LIMIT 1),
       (SELECT string_agg(DISTINCT test, ', ') FROM findings(name) WHERE status = 'fail') AS failed, b.*
FROM ways, bad_rows(name) b ORDER BY 1;
\set all 'SELECT count(*) FROM incr.run(''test_strategies.m_*'', on_error => ''return'')'

:all;
SELECT status, failed, nulls, repeats, total, count(*) FROM outcome GROUP BY 1, 2, 3, 4, 5;

-- A NULL, in a day that has no partition yet; and then a code that another day has.
INSERT INTO src VALUES (41, 'c41', NULL, '2025-01-09');
:all;
TABLE outcome;
UPDATE src SET amount = 1, code = 'c1' WHERE id = 41;
:all;
TABLE outcome;
UPDATE src SET code = 'c41' WHERE id = 41;
:all;
SELECT name, status, total, CASE WHEN name <> 'm_snapshot' THEN oracle(name) END AS oracle FROM outcome;

-- row_count is of the table, but in a microbatch model of each batch.
INSERT INTO src SELECT i, 'c' || i, i, '2025-01-09' FROM generate_series(42, 46) i;
:all;
SELECT name, status, failed, total FROM outcome;
DELETE FROM src WHERE id > 41;

-- A row that changes does not repeat its own old version.  (To append, it is a second row.)
SELECT incr.drop_model('m_append');
DELETE FROM ways WHERE name = 'm_append';
UPDATE src SET amount = 0, seq = DEFAULT WHERE id = 2;
:all;
SELECT name, status, failed FROM outcome WHERE status <> 'success';
SELECT model, bool_and(status = 'pass') FROM incr.test('test_strategies.m_*') GROUP BY 1 ORDER BY 1;

-- Most of a partition changes, which would swap it; and an old row that an overwrite reads again.
UPDATE src SET amount = CASE id WHEN 4 THEN NULL ELSE -amount END WHERE day = '2025-01-01';
UPDATE src SET seq = DEFAULT WHERE id = 8;
:run('m_partitions', on_error => 'return');
:run('m_overwrite', on_error => 'return');
SELECT min(amount) FROM m_partitions UNION ALL SELECT min(amount) FROM m_overwrite;

-- A full refresh of a history, and a rebuild beside the live version, leave the old table.
:run('m_merge', full_refresh => true, on_error => 'return');
SELECT incr.create_model('m_partitions', 'SELECT *, 1 AS one FROM src', config => config)
FROM incr.models WHERE model = 'm_partitions';
:run('m_partitions', on_error => 'return');
SELECT * FROM m_partitions WHERE id = 4;
SELECT test, slice, failures FROM findings('m_partitions');
UPDATE src SET amount = 4 WHERE id = 4;
SELECT status FROM incr.run_model('m_partitions');
SELECT oracle('m_partitions');
SELECT count(*) FROM incr.test_results WHERE model = 'm_partitions' AND slice = 'stored rows'
  AND run_id IS NOT NULL;

-- A key that moves is tested by whichever batch moves it, and stays where it was.
UPDATE src SET day = '2025-01-09', amount = NULL WHERE id = 4;
SELECT status FROM incr.run_model('m_partitions', on_error => 'return');
SELECT day, amount FROM m_partitions WHERE id = 4;
UPDATE src SET amount = 4 WHERE id = 4;
SELECT status, oracle('m_partitions') FROM incr.run_model('m_partitions');

-- Batches that one query computes (the source has no index on the time) are tested one by one, and
-- a test knows its batch and the run's vars.
SELECT incr.create_model('scanned', 'SELECT * FROM src', event_time => 'day', config => '{"tests":
    {"sql": "SELECT incr.window_start()::date AS day FROM slice HAVING count(*) < incr.var(''least'', 0)"}}');
SELECT status, failed, inserted FROM incr.run_model('scanned', vars => '{"least": 3}', on_error => 'return');
SELECT slice, sample FROM findings('scanned');

-- A test that is about the whole batch still sees all of it when one key of it changes.
CREATE TABLE wide (id int PRIMARY KEY, day date, amount int);
INSERT INTO wide SELECT i, '2025-01-01', i FROM generate_series(1, 5000) i;
SELECT incr.create_model('by_share', 'SELECT * FROM wide', unique_key => 'id', event_time => 'day',
                         config => '{"tests": {"not_null": "amount", "tolerate": 1}}'),
       incr.create_model('by_row', 'SELECT * FROM wide', unique_key => 'id', event_time => 'day',
                         config => '{"tests": [{"not_null": "amount"}, {"unique": "id"}]}');
SELECT count(*) FROM incr.run('by_share by_row');
UPDATE wide SET amount = NULL WHERE id = 1;
SELECT model, status FROM incr.run('by_share by_row', on_error => 'return');
UPDATE wide SET amount = NULL WHERE id = 2;
SELECT model, status FROM incr.run('by_share by_row', on_error => 'return');
SELECT count(*) - count(amount) FROM by_share UNION ALL SELECT count(*) - count(amount) FROM by_row;

-- Of a keyed model, the bad keys are held back and the others written.  Splitting the keys, in this
-- run or the next, does not multiply the tolerance; raising it lets them in.
SELECT incr.alter_model('m_keyed', '{"tests": {"not_null": "amount", "tolerate": 2}}');
SELECT status FROM incr.run_model('m_keyed');
UPDATE src SET amount = CASE WHEN id % 4 <> 0 THEN 100 END WHERE id <= 12;
SELECT status, failed, updated FROM incr.run_model('m_keyed', on_error => 'return');
SELECT slice, status, row_count, failures FROM findings('m_keyed');
SELECT status, failed, updated FROM incr.run_model('m_keyed', on_error => 'return');
SELECT incr.alter_model('m_keyed', '{"tests": {"not_null": "amount", "tolerate": 3}}');
SELECT status, updated, oracle('m_keyed') FROM incr.run_model('m_keyed');

-- Values are looked up by their type's own order and equality, in one column or several.
CREATE TYPE shade AS ENUM ('red', 'green', 'blue');
CREATE TABLE typed (day date, shade shade, tags text[], code char(3) COLLATE "POSIX", n numeric);
INSERT INTO typed VALUES ('2025-01-01', 'red', '{a}', 'ab', 1.0), ('2025-01-02', 'blue', '{"b''"}', 'ab', 2),
                         (NULL, NULL, NULL, 'ab', NULL), ('2025-01-03', NULL, NULL, 'ab', NULL);
SELECT incr.create_model('by_type', 'SELECT * FROM typed', event_time => 'day', config =>
    '{"tests": [{"unique": "shade"}, {"unique": "tags"}, {"unique": "code, n"}]}');
SELECT status, inserted FROM incr.run_model('by_type');
INSERT INTO typed VALUES (NULL, 'blue', '{"b''"}', 'ab ', 1.00);
SELECT status FROM incr.run_model('by_type', on_error => 'return');
SELECT test, slice, failures FROM findings('by_type');

-- Two keys of a keyed model may trade values.  A group's rows count against the other groups'.
UPDATE src SET amount = 1;
SELECT incr.create_model('groups', 'SELECT id, code, id % 10 AS team FROM src', unique_key => 'id',
                         config => '{"slice_by": "team", "tests": {"unique": "code"}}');
SELECT status FROM incr.run_model('groups');
UPDATE src SET code = 'c' || (3 - id) WHERE id IN (1, 2);
SELECT status, updated FROM incr.run_model('groups');
UPDATE src SET code = 'c15' WHERE id = 3;
SELECT status, failed FROM incr.run_model('groups', on_error => 'return');

-- A history is tested on what it would store: no tombstone, and no row that a later one outdoes.
CREATE TABLE log (seq int, op char, id int, name text);
INSERT INTO log VALUES (1, 'I', 1, NULL), (2, 'U', 1, 'a'), (3, 'I', 2, 'b'), (4, 'D', 2, NULL);
SELECT incr.create_model('latest', 'SELECT * FROM log', unique_key => 'id', watermark => 'seq',
    config => $${"delete_when": "op = 'D'", "tests": [{"not_null": "name"}, {"unique": "name"}]}$$);
:run('latest');
INSERT INTO log VALUES (5, 'U', 1, 'b'), (6, 'I', 3, 'a');
:run('latest');
SELECT incr.create_model('all_names', 'SELECT * FROM log', watermark => 'seq',
                         config => '{"tests": {"unique": "name"}}');
:run('all_names', on_error => 'return');
SELECT test, status, row_count FROM incr.test('latest', 6);

-- A view has no rows to hold back.  It is tested when it, its sources or its tests change.
SELECT incr.create_model('v', 'SELECT * FROM log WHERE seq > 4', 'view',
                         config => '{"tests": {"not_null": "name"}}'),
       incr.create_model('e', 'SELECT * FROM log', 'ephemeral',
                         config => '{"tests": {"unique": "seq"}}'),
       incr.create_model('below', 'SELECT * FROM v',
                         config => '{"tests": {"relationships": "seq", "to": "e"}}');
SELECT model, status FROM incr.run('v e below');
INSERT INTO log VALUES (7, 'I', 4, NULL);
SELECT model, status FROM incr.run('v+', on_error => 'return');
SELECT model, status, failures FROM incr.test('v e');
SELECT incr.create_model('v', 'SELECT * FROM log WHERE seq > 3', 'view',
                         config => '{"tests": {"not_null": "name"}}');
SELECT model, status FROM incr.run('v+', on_error => 'return');

-- The model that a test reads runs first.  One that lies downstream cannot, so only incr.test
-- runs that test.  A row may refer to another of its own model.
CREATE TABLE people (id int, boss int, team int);
INSERT INTO people VALUES (1, NULL, 1), (2, 1, 2);
SELECT incr.create_model('staff', 'SELECT * FROM people', unique_key => 'id', config => '{"tests": [
    {"relationships": "team", "to": "teams"}, {"relationships": "boss", "to": "staff", "field": "id"},
    {"relationships": "id", "to": "bosses"}]}');
SELECT incr.create_model('teams', 'SELECT DISTINCT team FROM people'),
       incr.create_model('bosses', 'SELECT boss AS id FROM staff');
SELECT model, status FROM incr.run('staff teams bosses');
INSERT INTO people VALUES (3, 2, 3), (4, 9, 3);
SELECT model, status, failed, inserted FROM incr.run('staff teams', on_error => 'return');
SELECT test, status, failures FROM incr.test('staff');

-- Overwriting keeps a key unique only within a partition, so a test of the key looks at the others.
-- It does that after writing, so no partition is swapped: readers would wait for the test.
CREATE TABLE parts AS SELECT i AS id, date '2025-01-01' AS day, 0 AS amount FROM generate_series(1, 3000) i;
SELECT incr.create_model('overwritten', 'TABLE parts', 'insert_overwrite', unique_key => 'id', config => '{
    "watermark": "day", "partition_by": {"field": "day", "granularity": "day"}, "tests": {"unique": "id"}}');
SELECT status FROM incr.run_model('overwritten');
SELECT tableoid AS home FROM overwritten LIMIT 1 \gset
UPDATE parts SET amount = 1;
SELECT status FROM incr.run_model('overwritten');
SELECT DISTINCT tableoid = :home AS in_place, amount FROM overwritten;
INSERT INTO parts VALUES (1, '2025-01-05', 0);
SELECT incr.alter_model('overwritten', '{"incremental_query": "SELECT * FROM parts WHERE amount = 0"}');
SELECT status, message FROM incr.run_model('overwritten', on_error => 'return');

-- In a sandbox, a test reads the models that its query would: those built there, or else production's.
CREATE TABLE crew AS SELECT 1 AS id, NULL::int AS boss;
CREATE FUNCTION deploy() RETURNS void LANGUAGE sql AS $$
    SELECT incr.create_model('badges', 'SELECT id FROM crew', config => '{"tests": [
        {"relationships": "id", "to": "members"}, {"sql": "TABLE slice EXCEPT SELECT id FROM members"}]}');
    SELECT incr.create_model('members', 'TABLE crew',
        config => '{"tests": {"relationships": "boss", "to": "members", "field": "id"}}');
$$;
SELECT deploy();
SELECT model, status FROM incr.run('badges members');
INSERT INTO crew VALUES (2, 1), (3, 2);
SET incr.sandbox = 'test_trial';
SELECT deploy();
SELECT model, status, message FROM incr.run('badges', on_error => 'return');
SELECT model, status FROM incr.run('badges members');
SELECT model, test, status FROM incr.test('badges members');
RESET incr.sandbox;
DROP SCHEMA test_trial CASCADE;

DROP SCHEMA test_strategies CASCADE;
