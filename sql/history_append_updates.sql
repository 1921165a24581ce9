-- An append with no key does not store a row twice because it was updated or regrouped.
SET ROLE regress_incr_user;
CREATE SCHEMA append_updates;
SET search_path = append_updates, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE keyed (id int PRIMARY KEY, at int, v text);
CREATE TABLE keyless (id int, at int, v text);
CREATE TABLE names (v text PRIMARY KEY, name text);
INSERT INTO keyed VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
INSERT INTO keyless TABLE keyed;
INSERT INTO names SELECT v, upper(v) FROM unnest('{a,b,c,x,y}'::text[]) v;

CREATE TABLE cases (name text, query text, config jsonb);
INSERT INTO cases VALUES
('by_key', 'TABLE keyed', '{"watermark": "at"}'),
('untracked', 'TABLE keyed', '{"watermark": "at", "track_changes": false}'),
('joined', 'SELECT id, at, name FROM keyed JOIN names USING (v)', '{"watermark": "at"}'),
('whole', 'TABLE keyed', '{"strategy": "append"}'),
('no_key', 'TABLE keyless', '{"watermark": "at"}'),
('versions', 'TABLE keyed', '{"watermark": "at", "on_source_update": "append"}');
SELECT count(incr.create_model(name, query, config => config)), count(run(name)) FROM cases;
\set run_all 'SELECT name, outcome(name), oracle(name::regclass) FROM cases'

-- An old row gets a new watermark, the row at the high-water mark new values, and a new row comes.
UPDATE keyed SET at = 4, v = 'x' WHERE id = 1;
UPDATE keyed SET v = 'y' WHERE id = 3;
INSERT INTO keyed VALUES (4, 5, 'a');
UPDATE keyless SET at = 4, v = 'x' WHERE id = 1;
UPDATE keyless SET v = 'y' WHERE id = 3;
INSERT INTO keyless VALUES (4, 5, 'a');
:run_all;

-- A joined table changes what the row at the high-water mark would be.  The stored row stays, alone.
UPDATE names SET name = 'renamed' WHERE v = 'a';
SELECT outcome('joined'), outcome('joined'), (SELECT string_agg(name, ' ') FROM joined WHERE id = 4);

-- With no primary key, an update beside a purge or an insert under one watermark is not decided.
INSERT INTO keyless VALUES (5, 5, 'b');
SELECT run('no_key');
DELETE FROM keyless WHERE id = 5;
UPDATE keyless SET v = 'z' WHERE id = 4;
SELECT incr.run_model('no_key');
SELECT incr.alter_model('no_key', '{"unique_key": "id"}');
SELECT outcome('no_key');
SELECT string_agg(id || v, ' ' ORDER BY id) FROM no_key;

-- A staging table that is emptied and loaded again gives new rows, also under old keys.
TRUNCATE keyed;
INSERT INTO keyed VALUES (4, 5, 'b'), (1, 6, 'b');
SELECT outcome('by_key'), (SELECT count(*) FROM by_key);

-- Unless tracking saw that, nothing says so.
SELECT outcome('untracked'), (SELECT count(*) FROM untracked);

-- Groups need a key.  Measurements do not: each has the time that it was taken.
SELECT incr.create_model('totals', 'SELECT at, count(*) FROM keyless GROUP BY 1', watermark => 'at');
SELECT incr.create_model('totals', 'SELECT * FROM (SELECT v, count(*) FROM keyless GROUP BY 1) g', 'append');
SELECT incr.create_model('sizes', 'SELECT clock_timestamp() AS at, count(*) FROM keyless', 'append');
SELECT run('sizes'), run('sizes');

-- A redeploy does not start to replace versions.
DELETE FROM keyed;
SELECT incr.create_model('versions', 'TABLE keyed', watermark => 'at');

DROP SCHEMA append_updates CASCADE;
