-- The rows at the high-water mark are read by every run.  A column that differs each time must not
-- double them.
\set schema history_drift
\i sql/include/begin.sql

CREATE TABLE events (id integer, at timestamptz);
INSERT INTO events VALUES (1, '2020-01-01'), (2, '2020-01-02');

CREATE TABLE cases (name text, query text);
INSERT INTO cases VALUES
    ('with_query', 'WITH s AS (SELECT *, now() AS x FROM events) SELECT * FROM s'),
    ('with_volatile', 'WITH s AS (SELECT *, gen_random_uuid() AS x FROM events),
                            t AS (SELECT * FROM (TABLE s) u) TABLE t'),
    ('with_recursion', 'WITH RECURSIVE s AS (SELECT *, now() AS x FROM events
                                             UNION ALL SELECT * FROM s WHERE false) TABLE s'),
    ('operands', 'SELECT *, now() AS x FROM events WHERE id < 2
                  UNION ALL SELECT *, clock_timestamp() FROM events WHERE id >= 2'),
    ('grouped', 'SELECT id, at, now() AS x FROM events GROUP BY 1, 2, 3'),
    ('sideways', 'SELECT e.*, l.x FROM events e, LATERAL (SELECT now() AS x) l'),
    ('sublink', 'SELECT *, (SELECT now()) AS x FROM events'),
    ('age', 'SELECT *, now() - at AS x FROM events'),
    ('salted', 'SELECT *, md5(id::text || random()) AS x FROM events');

SELECT count(incr.create_model(name, query, watermark => 'at', config => '{"tags": "plain"}')) FROM cases;
\set run 'SELECT model, status, inserted, updated FROM incr.run(''tag:plain'') ORDER BY 1'
:run;
:run;

-- A late row at the high-water mark is added, and only that.
INSERT INTO events VALUES (3, '2020-01-02');
:run;
SELECT name FROM cases,
       query_to_xml(format('SELECT string_agg(id::text, '','' ORDER BY id) FROM %I', name), false, true, '') x
WHERE x::text !~ '>1,2,3<';

-- With a key, an audit column makes no update and no version, and an age does.
SELECT incr.create_model('merged', query, unique_key => 'id', watermark => 'at'),
       incr.create_model('versions', query, 'snapshot', unique_key => 'id', watermark => 'at')
FROM cases WHERE name = 'with_query';
SELECT incr.create_model('aged', query, unique_key => 'id', watermark => 'at') FROM cases WHERE name = 'age';
SELECT sum(inserted) FROM incr.run('merged versions aged');
SELECT model, status, inserted, updated FROM incr.run('merged versions aged') ORDER BY 1;

-- A column still tells rows apart if it is not immutable, but has neither the clock nor chance in it.
CREATE FUNCTION label(integer) RETURNS text LANGUAGE sql AS 'SELECT $1::text';
SELECT incr.create_model('labelled', 'SELECT at, label(id) FROM events', watermark => 'at');
SELECT inserted FROM incr.run_model('labelled');
WITH gone AS (DELETE FROM events WHERE id = 3 RETURNING at) INSERT INTO events SELECT 4, at FROM gone;
SELECT inserted FROM incr.run_model('labelled');
SELECT string_agg(label, ',' ORDER BY label) FROM labelled;

-- So does one that says which operand a row is from, or whether it has a match.
CREATE TABLE closed (id integer);
SELECT incr.create_model('sided', $$
           SELECT *, concat('open') AS x FROM events WHERE id NOT IN (TABLE closed)
           UNION ALL SELECT *, concat('closed') FROM events WHERE id IN (TABLE closed) $$,
           unique_key => 'id', watermark => 'at'),
       incr.create_model('matched', $$
           SELECT e.*, c.seen IS NOT NULL AS x
           FROM events e LEFT JOIN (SELECT id, now() AS seen FROM closed) c USING (id) $$,
           unique_key => 'id', watermark => 'at');
SELECT sum(inserted) FROM incr.run('sided matched');
INSERT INTO closed VALUES (2);
SELECT model, updated, oracle(model) FROM incr.run('sided matched') ORDER BY 1;

-- An audit column from behind an outer join makes a row differ only when the match comes or goes.
SELECT count(incr.create_model(strategy, $$
           SELECT e.*, c.seen, c.seen::timestamp AS wall
           FROM events e LEFT JOIN (SELECT id, now() AS seen FROM closed) c USING (id) $$,
           strategy, unique_key => 'id', watermark => 'at'))
FROM unnest('{merge,snapshot}'::text[]) strategy;
\set run 'SELECT model, status, inserted, updated FROM incr.run(''merge snapshot'') ORDER BY 1'
:run;
:run;
INSERT INTO closed VALUES (4);
:run;
:run;

-- A value with the clock in it may be all that tells rows apart.  It would double those at the
-- high-water mark, so it is refused, unless each reading is to be stored.
CREATE TABLE inbox AS SELECT 1 AS id, date '2020-01-01' AS day;
SELECT incr.create_model('packed', $$ SELECT day, jsonb_build_object('id', id, 'at', now()) AS body FROM inbox $$,
                         watermark => 'day');
SELECT incr.create_model('packed', $$ SELECT day, jsonb_build_object('id', id, 'at', now()) AS body FROM inbox $$,
                         watermark => 'day', config => '{"on_source_update": "append"}');
SELECT inserted FROM incr.run_model('packed');
DELETE FROM inbox;
INSERT INTO inbox VALUES (2, '2020-01-01');
SELECT inserted FROM incr.run_model('packed');
SELECT body -> 'id' AS id FROM packed ORDER BY 1;

DROP SCHEMA history_drift CASCADE;
