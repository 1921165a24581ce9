-- Changes that alter a query's result and fire no row trigger.
\set schema silent
\i sql/include/begin.sql

-- Builds a model, makes a change, and tells how many rows were then wrong, what a run did, how many
-- are wrong after it, and what the next run did.
CREATE FUNCTION try(query text, change text, strategy text DEFAULT 'table') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    report text;
BEGIN
    PERFORM incr.create_model('m', query, strategy);
    PERFORM incr.run_model('m');
    EXECUTE change;
    report := oracle('m') || ' ';
    report := report || (incr.run_model('m')).status || ' ';
    report := report || oracle('m') || ' ';
    report := report || (incr.run_model('m')).status;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN report;
END $$;

CREATE TABLE t (id int, x int, y int, word text);
INSERT INTO t VALUES (1, 10, 20, 'low'), (2, 30, 40, 'high');
CREATE TABLE u AS SELECT id, x * 2 AS x FROM t;
CREATE TABLE w AS SELECT id, x * 5 AS x FROM t;
CREATE VIEW v AS SELECT id, x AS a, y AS b FROM t;
CREATE VIEW over_v AS SELECT id, to_jsonb(v) AS doc FROM v;
\set swap 'ALTER VIEW v RENAME a TO c; ALTER VIEW v RENAME b TO a; ALTER VIEW v RENAME c TO b'
\pset tuples_only on
\pset format unaligned

-- The names of a view's columns.
SELECT try('SELECT id, a, b FROM v', :'swap');
SELECT try('SELECT id, a, b FROM v', :'swap', 'materialized_view');
SELECT try('SELECT id, a, b FROM v', :'swap', 'view');
SELECT try('SELECT id, a - b AS d FROM v', :'swap');
SELECT try('SELECT to_jsonb(v) FROM v', 'ALTER VIEW v RENAME a TO c');
SELECT try('TABLE over_v', 'ALTER VIEW v RENAME a TO c');
SELECT try('TABLE over_v', 'ALTER VIEW v RENAME a TO c', 'materialized_view');
SELECT try('SELECT id, b FROM v', 'ALTER VIEW v RENAME a TO c');

-- Two sources trade names.
\set swap 'ALTER TABLE u RENAME TO z; ALTER TABLE w RENAME TO u; ALTER TABLE z RENAME TO w'
SELECT try('SELECT id, u.x - w.x AS d FROM u JOIN w USING (id)', :'swap');
SELECT try('SELECT id, u.x - w.x AS d FROM u JOIN w USING (id)', :'swap', 'view');
SELECT try('SELECT id, u.x - w.x AS d FROM u JOIN w USING (id)', :'swap', 'materialized_view');
\set swap 'ALTER TABLE t RENAME x TO z; ALTER TABLE t RENAME y TO x; ALTER TABLE t RENAME z TO y'
SELECT try('SELECT x - y AS d FROM t', :'swap', 'view');
SELECT try('SELECT x - y AS d FROM t', :'swap', 'materialized_view');

-- Types of values that the query makes.
CREATE TYPE pair AS (x int, other int);
CREATE TYPE level AS ENUM ('low', 'high');
CREATE DOMAIN amount AS numeric(8, 2);
SELECT try('SELECT to_jsonb((x, y)::pair) FROM t', 'ALTER TYPE pair RENAME ATTRIBUTE x TO z');
SELECT try('SELECT jsonb_populate_record(NULL::pair, to_jsonb(t))::text AS p FROM t',
           'ALTER TYPE pair ADD ATTRIBUTE y int');
SELECT try('SELECT max(word::level)::text FROM t',
           $$DROP TYPE level; CREATE TYPE level AS ENUM ('high', 'low')$$);
SELECT try($$SELECT r.word::text, rank() OVER (ORDER BY r.word)
             FROM t, jsonb_to_record(to_jsonb(t)) r (word level)$$,
           $$DROP TYPE level; CREATE TYPE level AS ENUM ('high', 'low')$$);
SELECT try('SELECT (x / 7.0)::amount::text FROM t',
           'DROP DOMAIN amount; CREATE DOMAIN amount AS numeric(8, 1)');
CREATE TABLE leveled AS SELECT id, word::level FROM t;
SELECT try($$SELECT * FROM leveled WHERE word = 'low' OR word = ANY ('{high}')$$,
           $$ALTER TYPE level ADD VALUE 'top'$$);
DROP TABLE leveled;

-- Functions that only another function calls.
CREATE FUNCTION taxed(n int) RETURNS int IMMUTABLE RETURN n * 2;
CREATE FUNCTION "Odd One"(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT TAXED (n)';
CREATE FUNCTION priced(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN n > 100 THEN priced(n - 100) ELSE silent."Odd One"(n) END;
END $$;
CREATE FUNCTION scaled(n int, factor int DEFAULT taxed(1)) RETURNS int IMMUTABLE RETURN n * factor;
\set dearer 'CREATE OR REPLACE FUNCTION taxed(n int) RETURNS int IMMUTABLE RETURN n * 3'
SELECT try('SELECT "Odd One"(x) FROM t', :'dearer');
SELECT try('SELECT priced(x) FROM t', :'dearer');
SELECT try('SELECT scaled(x) FROM t', :'dearer');
SELECT try('SELECT priced(x) FROM t', 'CREATE OR REPLACE FUNCTION taxed(n int) RETURNS int IMMUTABLE RETURN n * 2');

-- Only a function that the body can reach counts: by its schema's name, or on a search path.
RESET ROLE;
CREATE SCHEMA silent_other AUTHORIZATION regress_incr_user;
SET ROLE regress_incr_user;
CREATE FUNCTION silent_other.taxed(n int) RETURNS int IMMUTABLE RETURN n * 4;
CREATE FUNCTION by_name(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT "silent_other" . taxed(n)';
CREATE FUNCTION by_path(n int) RETURNS int IMMUTABLE LANGUAGE sql SET search_path = silent_other
    AS 'SELECT taxed(n)';
\set elsewhere 'CREATE OR REPLACE FUNCTION silent_other.taxed(n int) RETURNS int IMMUTABLE RETURN n * 5'
SELECT try('SELECT priced(x) FROM t', :'elsewhere');
SELECT try('SELECT priced(x) FROM t', 'CREATE FUNCTION pg_temp.taxed(n int) RETURNS int RETURN 0');
SELECT try('SELECT by_name(x) FROM t', :'dearer');
SELECT try('SELECT by_name(x) FROM t', :'elsewhere');
SELECT try('SELECT by_path(x) FROM t', :'elsewhere');
DROP SCHEMA silent_other CASCADE;

-- A stored body has its views unexpanded, so a subquery over one is not that view.
CREATE FUNCTION widest() RETURNS int IMMUTABLE
    RETURN (SELECT max(s) FROM (SELECT id, a, b, a + b AS s FROM v) q);
SELECT try('SELECT id, widest() FROM t', 'ANALYZE t');

-- Objects that are made again as they were, as by a restore, have other OIDs and change nothing.
SELECT try('SELECT (x / 7.0)::amount::text FROM t',
           'DROP DOMAIN amount; CREATE DOMAIN amount AS numeric(8, 2)');
ALTER TYPE level ADD VALUE 'middle' BEFORE 'high';
CREATE TYPE graded AS (gone int, grade level);
ALTER TYPE graded DROP ATTRIBUTE gone;
SELECT try('SELECT ROW(word)::graded::text FROM t',
           $$DROP TYPE graded, level; CREATE TYPE level AS ENUM ('low', 'middle', 'high');
             CREATE TYPE graded AS (grade level)$$);
DROP TYPE graded;

-- A mirror over a renamed column and a function that calls another.
CREATE VIEW renamed AS SELECT id, x AS old_name FROM t;
ALTER VIEW renamed RENAME old_name TO x;
SELECT incr.create_model('older', 'SELECT id, priced(x) FROM renamed');
SELECT status FROM incr.run_model('older');
SELECT status FROM incr.run_model('older');

-- Such a change is not one of logic, so a history goes on, but it does read its query again.
SELECT incr.create_model('kept', 'SELECT id, priced(x) FROM t', 'merge', 'id',
                         config => '{"on_definition_change": "fail"}');
SELECT :counts FROM incr.run_model('kept');
:dearer;
SELECT :counts FROM incr.run_model('kept');
SELECT status FROM incr.run_model('older');
SELECT oracle('kept'), oracle('older');

-- Operators, aggregates, casts, collations and text search.
CREATE OPERATOR ### (leftarg = int, rightarg = int, function = int4pl);
SELECT try('SELECT x ### y AS z FROM t',
           'DROP OPERATOR ### (int, int); CREATE OPERATOR ### (leftarg = int, rightarg = int, function = int4mi)');
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, initcond = 0);
SELECT try('SELECT total(x) FROM t',
           'CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4mi, stype = int, initcond = 0)');
CREATE FUNCTION weight(level) RETURNS int IMMUTABLE RETURN 1;
CREATE FUNCTION heavier(level) RETURNS int IMMUTABLE RETURN 2;
CREATE CAST (level AS int) WITH FUNCTION weight;
SELECT try('SELECT word::level::int FROM t',
           'DROP CAST (level AS int); CREATE CAST (level AS int) WITH FUNCTION heavier');
-- Which locales there are varies, so this collation stays as it was, and the run only compares.
CREATE COLLATION ours FROM "C";
SELECT try('SELECT id, word < ''M'' COLLATE ours AS early FROM t',
           'DROP COLLATION ours; CREATE COLLATION ours FROM "POSIX"');
SELECT try('SELECT id, word < ''M'' COLLATE ours AS early FROM t',
           $$DROP COLLATION ours; CREATE COLLATION ours (locale = 'C')$$);
CREATE TEXT SEARCH DICTIONARY plain (template = simple);
CREATE TEXT SEARCH CONFIGURATION words (copy = simple);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH plain;
SELECT try($$SELECT to_tsvector('words', 'the ' || word) FROM t$$,
           'ALTER TEXT SEARCH CONFIGURATION words DROP MAPPING FOR asciiword');
SELECT try($$SELECT to_tsvector('words', 'the ' || word) FROM t$$,
           'ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)');
SELECT try($$SELECT id, ts_lexize('plain', 'the') FROM t$$,
           'ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)');
SELECT try($$SELECT id, ts_lexize('plain', 'the') FROM t$$,
           $$DROP TEXT SEARCH CONFIGURATION words; DROP TEXT SEARCH DICTIONARY plain;
             CREATE TEXT SEARCH DICTIONARY plain (template = simple)$$);

-- Objects that the query does not name.
CREATE TABLE texts AS SELECT 'words'::regconfig AS config, 'the cats' AS body;
SELECT try('SELECT to_tsvector(config, body) FROM texts', 'ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)');
CREATE FUNCTION indexed(text) RETURNS tsvector IMMUTABLE LANGUAGE sql AS $$SELECT to_tsvector('words', $1)$$;
SELECT try('SELECT indexed(body) FROM texts', 'ALTER TEXT SEARCH DICTIONARY plain (stopwords = english)');
CREATE FUNCTION paired(int) RETURNS jsonb IMMUTABLE LANGUAGE sql AS 'SELECT to_jsonb(($1, 0)::silent."pair")';
SELECT try('SELECT paired(x) FROM t', 'ALTER TYPE pair RENAME ATTRIBUTE x TO z');
CREATE FUNCTION combined(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 ### 1';
SELECT try('SELECT combined(x) FROM t',
           'DROP OPERATOR ### (int, int); CREATE OPERATOR ### (leftarg = int, rightarg = int, function = int4mi)');
CREATE FUNCTION rounded(int) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT round($1)';
SELECT try('SELECT rounded(x) FROM t', 'CREATE FUNCTION round(int) RETURNS float8 IMMUTABLE RETURN 0');
CREATE TABLE levels AS SELECT word::level FROM t;
CREATE FUNCTION as_json(level) RETURNS json IMMUTABLE RETURN json '1';
SELECT try('SELECT to_jsonb(levels) FROM levels', 'CREATE CAST (level AS json) WITH FUNCTION as_json');
CREATE OR REPLACE FUNCTION as_json(level) RETURNS json IMMUTABLE RETURN (SELECT to_json(sum(x)) FROM t);
CREATE CAST (level AS json) WITH FUNCTION as_json;
SELECT try('SELECT jsonb_agg(l ORDER BY word) FROM (TABLE levels) l', 'UPDATE t SET x = 0');
SELECT try('TABLE levels', 'UPDATE t SET x = 0');
DROP FUNCTION as_json CASCADE;
RESET ROLE;
SELECT try($$SELECT to_tsvector('english', body) FROM texts$$,
           'ALTER TEXT SEARCH CONFIGURATION english ALTER MAPPING FOR asciiword WITH simple');
SELECT try($$SELECT to_tsvector('english', body) FROM texts$$,
           'ALTER TEXT SEARCH DICTIONARY english_stem (stopwords)');
CREATE FUNCTION backwards(a pair, b pair) RETURNS int IMMUTABLE RETURN btint4cmp(b.x, a.x);
CREATE FUNCTION precedes(a pair, b pair) RETURNS bool IMMUTABLE RETURN backwards(a, b) < 0;
CREATE FUNCTION ties(a pair, b pair) RETURNS bool IMMUTABLE RETURN backwards(a, b) = 0;
CREATE OPERATOR <<< (leftarg = pair, rightarg = pair, function = precedes);
CREATE OPERATOR === (leftarg = pair, rightarg = pair, function = ties);
CREATE TABLE pairs AS SELECT id, (x, y)::pair AS p FROM t;
SELECT try('SELECT id, rank() OVER (ORDER BY p) FROM pairs',
           'CREATE OPERATOR CLASS backwards DEFAULT FOR TYPE pair USING btree AS
            OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 backwards(pair, pair)');
SET ROLE regress_incr_user;

-- What the deparsed query or the source state shows.
SELECT try('TABLE over_v', 'CREATE OR REPLACE VIEW v AS SELECT id, y AS a, x AS b FROM t');
SELECT try('SELECT to_jsonb(u) FROM u', 'ALTER TABLE u ADD note int DEFAULT 7');
SELECT try('SELECT id, x FROM u', 'ALTER TABLE u DROP x, ADD x int GENERATED ALWAYS AS (id + 1) STORED');
SELECT try('TABLE u', 'ALTER TABLE w INHERIT u');
SELECT try('TABLE u', 'ALTER TABLE u SET UNLOGGED; ALTER TABLE u ALTER x TYPE int USING 0; ALTER TABLE u SET LOGGED');
SELECT try('SELECT scaled(x) FROM t',
           'CREATE OR REPLACE FUNCTION scaled(n int, factor int DEFAULT 9) RETURNS int IMMUTABLE RETURN n * factor');
SELECT try('SELECT round(x) FROM t', 'CREATE FUNCTION round(int) RETURNS float8 IMMUTABLE RETURN 0');
CREATE POLICY first ON t USING (id = 1);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT try('TABLE v', 'ALTER TABLE t FORCE ROW LEVEL SECURITY');
ALTER TABLE t DISABLE ROW LEVEL SECURITY;
\pset tuples_only off
\pset format aligned

-- Under "forward" the stored rows stay, as they do when the query's own function is replaced.
CREATE FUNCTION tariff() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2';
CREATE FUNCTION charged(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * tariff()';
CREATE TABLE sold AS SELECT 1 AS id, 10 AS n;
SELECT incr.create_model('prices', 'SELECT id, charged(n) FROM sold', unique_key => 'id',
                         config => '{"on_definition_change": "forward"}');
SELECT :counts FROM incr.run_model('prices');
CREATE OR REPLACE FUNCTION tariff() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 3';
INSERT INTO sold VALUES (2, 10);
SELECT :counts FROM incr.run_model('prices');
TABLE prices ORDER BY id;
SELECT old_definition IS NOT NULL AS has_old_rows FROM incr.status WHERE model = 'prices';

-- An adopted table keeps the columns that its query lacks, though it is empty.
CREATE TABLE adopted (note text DEFAULT 'mine', x bigint, id int);
SELECT 'adopted'::regclass::oid AS before \gset
SELECT incr.create_model('adopted', 'SELECT id, x FROM t WHERE NOT incr.is_incremental()',
                         watermark => 'id', config => '{"adopt": true}');
SELECT :counts, message FROM incr.run_model('adopted');
SELECT *, tableoid = :before AS same_table FROM adopted ORDER BY id;

-- One that the model made for itself follows the query until it is built.
SELECT incr.create_model('own', 'SELECT id, x FROM t', watermark => 'id', config => '{"adopt": true}');
SELECT incr.create_model('own', 'SELECT id, y FROM t', watermark => 'id', config => '{"adopt": true}');
SELECT :counts FROM incr.run_model('own');
TABLE own ORDER BY id;

DROP SCHEMA silent CASCADE;
