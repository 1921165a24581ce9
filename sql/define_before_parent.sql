-- A file of definitions deploys in any state: a child may count on what its parent is about to be.
\set schema pending_parent
\i sql/include/begin.sql

CREATE TABLE ev AS SELECT i AS id, i::text AS code FROM generate_series(1, 3) i;
CREATE TABLE children (name text, query text);
INSERT INTO children VALUES
    ('operator', 'SELECT code + 1 AS n FROM %I'),
    ('mismatch', 'SELECT coalesce(code, id) AS n FROM %I'),
    ('literal', $$SELECT count(*) AS n FROM %I WHERE flag = 'yes'$$),
    ('ambiguous', 'SELECT gone AS n FROM %I, (SELECT 1 AS gone) other'),
    ('unaffected', 'SELECT id AS n FROM %I');

SELECT count(incr.create_model(s, 'SELECT id, code, 1 AS flag, 1 AS gone FROM ev', s))
FROM unnest('{table, view, ephemeral}'::text[]) s;
SELECT count(*) FROM incr.run('table view ephemeral');

-- With nothing pending, such a query is wrong.
SELECT incr.create_model('early', 'SELECT code + 1 FROM "table"');

SELECT count(incr.create_model(s, 'SELECT id, code::int, id > 1 AS flag FROM ev', s))
FROM unnest('{table, view, ephemeral}'::text[]) s;
SET client_min_messages = error;
SELECT count(incr.create_model(name || '_of_' || s, format(query, s)))
FROM children, unnest('{table, view, ephemeral}'::text[]) s;
RESET client_min_messages;

SELECT status, count(*) FROM incr.run('table+ view+ ephemeral+') GROUP BY 1;
SELECT name, sum(oracle((name || '_of_' || s)::regclass, format(query, 'table'))) AS wrong
FROM children, unnest('{table, view, ephemeral}'::text[]) s GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA pending_parent CASCADE;
