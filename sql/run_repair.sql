-- A repair, or a backfill with no range, recomputes a tracked mirror that has no change record.
\set schema repair
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev AS SELECT i AS id, date '2025-01-01' + i AS day, i AS v FROM generate_series(1, 3) i;
CREATE TABLE rates AS SELECT 1 AS rate;
-- A function in C that says IMMUTABLE is trusted, so no run sees the table change that this one reads.
RESET ROLE;
CREATE FUNCTION read_xml(text, boolean, boolean, text) RETURNS xml IMMUTABLE LANGUAGE internal AS 'query_to_xml';
SET ROLE regress_incr_user;
CREATE FUNCTION rate() RETURNS integer IMMUTABLE LANGUAGE sql
AS $$SELECT substring(repair.read_xml('TABLE repair.rates', true, true, '')::text, '>(\d+)<')::integer$$;
CREATE TABLE mirrors (name text, config jsonb);
INSERT INTO mirrors VALUES
    ('by_day', '{"event_time": "day"}'), ('by_key', '{"unique_key": "id"}'),
    ('by_group', '{"slice_by": "day"}'), ('whole', '{}'), ('cached', '{"strategy": "materialized_view"}');
SELECT DISTINCT incr.create_model(name, 'SELECT id, day, v * rate() AS v FROM ev', config => config)
FROM mirrors;
SELECT DISTINCT status FROM incr.run();

UPDATE rates SET rate = 2;
SELECT name, ok, repaired FROM mirrors, incr.verify(name, repair => true);
SELECT name, oracle(name::regclass) FROM mirrors;

UPDATE rates SET rate = 3;
DISCARD PLANS;  -- From PostgreSQL 18 on, the session keeps the old rate in the plan of the function.
SELECT name, status FROM mirrors, incr.backfill(name);
SELECT name, oracle(name::regclass) FROM mirrors;

-- A backfill brings over the rows that "forward" left on the old definition.
SELECT incr.drop_model('cached');
DELETE FROM mirrors WHERE name = 'cached';
SELECT DISTINCT incr.create_model(name, 'SELECT id, day, -v AS v FROM ev',
                                  config => config || '{"on_definition_change": "forward"}')
FROM mirrors;
SELECT sum(inserted + updated + deleted) FROM incr.run();
SELECT DISTINCT old_definition IS NOT NULL FROM incr.status;
SELECT DISTINCT status FROM mirrors, incr.backfill(name);
SELECT model, oracle(model::regclass), old_definition FROM incr.status ORDER BY 1;

-- The children of a cascade still recompute only what changed.
SELECT incr.create_model('child', 'TABLE by_day', unique_key => 'id');
SELECT status FROM incr.run_model('child');
UPDATE ev SET v = 10 WHERE id = 1;
SELECT model, message FROM incr.backfill('by_day', cascade => true);

\i sql/include/clear.sql
CREATE TABLE orders (id integer, customer integer, note text);
INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');

-- A repair does not carry out a rebuild that would discard rows of a history.
CREATE FUNCTION define_kept(note text) RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('kept', format('SELECT id, %s AS note FROM orders', note), 'merge',
        unique_key => 'id', watermark => 'id', config => '{"on_definition_change": "rebuild"}')
$$;
SELECT define_kept('note');
SELECT :counts FROM incr.run_model('kept');
SELECT define_kept('upper(note)');
SELECT * FROM incr.verify('kept', repair => true);
DELETE FROM orders WHERE id = 1;
SELECT define_kept($$note || '!'$$);
SELECT * FROM incr.verify('kept', repair => true);
SELECT * FROM incr.verify('kept', 2, 3, repair => true);
SELECT * FROM kept ORDER BY id;

DROP SCHEMA repair CASCADE;
