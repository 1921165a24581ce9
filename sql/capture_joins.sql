-- Changes to the sources of joins and aggregates.
SET ROLE regress_incr_user;
CREATE SCHEMA capture_joins;
SET search_path = capture_joins, public;
SET timezone = 'UTC';
SET client_min_messages = warning;
\set ECHO none
\i test/lib/capture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev AS SELECT * FROM sample();
CREATE TABLE dim AS SELECT k, 'name ' || k AS name FROM generate_series(0, 199) k;
CREATE FUNCTION planned(name text) RETURNS text LANGUAGE sql AS
$$ SELECT string_agg(coalesce(keys || ' keys', 'everything'), ', ') FROM incr.plan(name) $$;

-- Two left joins to aggregates, and rows added to a group that exists.
SELECT incr.create_model('totals', $$
    WITH counts AS (SELECT k, count(*) AS n FROM ev GROUP BY k),
         tops AS (SELECT k, max(v) AS top FROM ev GROUP BY k)
    SELECT k, name, n, top FROM dim LEFT JOIN counts USING (k) LEFT JOIN tops USING (k)
    $$, unique_key => 'k');
SELECT step('totals');
INSERT INTO ev VALUES (10, '2025-01-01', 2, 500);
SELECT planned('totals');
SELECT step('totals');
INSERT INTO ev VALUES (11, '2025-01-01', 2, 1);
SELECT planned('totals');
SELECT step('totals');

-- The key is widened with change records pending.
INSERT INTO ev VALUES (12, '2025-01-01', 3, 1);
ALTER TABLE ev ALTER k TYPE bigint;
INSERT INTO ev VALUES (13, '2025-01-01', 4, 1);
SELECT step('totals');

-- A group passes HAVING, and then does not.
SELECT incr.create_model('busy', 'SELECT k, count(*) FROM ev GROUP BY k HAVING count(*) > 2',
                         unique_key => 'k');
SELECT step('busy');
INSERT INTO ev VALUES (14, '2025-01-01', 1, 1);
SELECT step('busy');
SELECT count FROM busy WHERE k = 1;
DELETE FROM ev WHERE id = 14;
SELECT step('busy');
SELECT count FROM busy WHERE k = 1;

-- A set-returning function multiplies the source's key.
CREATE TABLE post (id int PRIMARY KEY, tags text[]);
INSERT INTO post VALUES (7, '{a,a,b}');
SELECT incr.create_model('tags', 'SELECT id, unnest(tags) FROM post');
SELECT step('tags');
SELECT count(*) FROM tags;
SELECT incr.create_model('keyed_tags', 'SELECT id, unnest(tags) FROM post', unique_key => 'id');
SELECT status, message LIKE '%(id)=(7)%' FROM incr.run_model('keyed_tags', on_error => 'return');

-- A model that was built when tiny, and then rebuilt for a large load, goes back to single keys.
CREATE TABLE grown (id int PRIMARY KEY, v int);
INSERT INTO grown VALUES (0, 0);
SELECT incr.create_model('copy', 'SELECT id, v FROM grown', unique_key => 'id');
SELECT step('copy');
INSERT INTO grown SELECT i, 0 FROM generate_series(1, 50000) i;
SELECT step('copy');
DO $$
BEGIN
    FOR i IN 1..10 LOOP
        UPDATE grown SET v = 1 WHERE id = i;
        ASSERT planned('copy') = '1 keys', planned('copy');
        ASSERT (SELECT updated FROM incr.run_model('copy')) = 1;
        COMMIT;
    END LOOP;
END $$;
SELECT oracle('copy');

DROP SCHEMA capture_joins CASCADE;
