-- Bytes that are no part of a value make no difference, in any strategy.
\set schema history_equal_values
\i sql/include/begin.sql
\i test/lib/history.sql

CREATE TYPE address AS (city text, height float8);
CREATE DOMAIN place AS address;
CREATE DOMAIN reading AS float4;
CREATE TYPE span AS RANGE (subtype = float8);

-- Each column of "computed" prints as that of "typed" does, and has other bytes.
CREATE VIEW typed AS
SELECT '(Oslo,NaN)'::address AS composite, '{1,2}'::int[] AS slice, 'NaN'::float8 AS nan,
       'NaN'::reading AS in_domain, '{"(Oslo,NaN)",NULL}'::place[] AS nested, '[1,NaN)'::span AS range,
       '{[1,NaN)}'::span_multirange AS ranges, '(NaN,1)'::point AS point, '[(NaN,1),(2,2)]'::path AS path;
CREATE VIEW computed AS
SELECT ROW('Oslo', nan)::address AS composite, ('{1,2,NULL}'::int[])[1:2] AS slice, nan,
       nan::reading AS in_domain, ARRAY[ROW('Oslo', nan)::place, NULL] AS nested, span(1, nan) AS range,
       span_multirange(span(1, nan)) AS ranges, point(nan, 1) AS point,
       '[(-NaN,1),(2,2)]'::path AS path
FROM (SELECT -'NaN'::float8 AS nan) n;
SELECT t::text = c::text, record_image_eq(t, c) FROM typed t, computed c;

CREATE TABLE source AS SELECT 1 AS id, 1 AS seq, date '2026-01-01' AS day, * FROM typed;
SELECT DISTINCT incr.create_model(name, 'TABLE source', config => config)
FROM (VALUES ('whole', jsonb '{"strategy": "table"}'), ('by_key', '{"unique_key": "id"}'),
             ('by_day', '{"event_time": "day"}'), ('merged', '{"unique_key": "id", "watermark": "seq"}'),
             ('appended', '{"watermark": "seq"}'),
             ('replaced', '{"strategy": "delete+insert", "unique_key": "id"}'),
             ('overwritten', '{"strategy": "insert_overwrite", "partition_by": "id"}'),
             ('versions', '{"strategy": "snapshot", "unique_key": "id"}')) m (name, config);
SELECT DISTINCT status, inserted FROM incr.run();

-- The trigger records no change.
UPDATE source SET (composite, slice, nan, in_domain, nested, range, ranges, point, path) = (TABLE computed);
SELECT count(*) FROM incr.plan('by_key');
SELECT DISTINCT v.* FROM incr.ls() name, incr.verify(name) v;
SELECT count(incr.invalidate(name)) FROM incr.ls() name;
SELECT DISTINCT inserted + updated + deleted FROM incr.run();

-- Nor does the header of a composite count, which changes when its type does.
ALTER TYPE address ADD ATTRIBUTE zip int;
UPDATE source SET composite = ROW('Oslo', 'NaN', NULL);
SELECT count(incr.invalidate(name)) FROM incr.ls() name;
SELECT DISTINCT inserted + updated + deleted FROM incr.run();
SELECT DISTINCT oracle(name::regclass, 'TABLE source') FROM incr.ls('*', 'versions') name;

-- What does differ is still found, however deep it lies.
CREATE FUNCTION after(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'UPDATE source SET ' || change;
    RETURN concat_ws(', ', split_part(run('whole'), ':', 1), run('merged'), run('versions'));
END $$;
SELECT after(change) FROM unnest(ARRAY[
    'nested[1].zip = 1', $$slice = '[0:1]={1,2}'$$, $$slice = '{1,2,NULL}'$$, $$range = '(1,NaN)'$$,
    $$ranges = '{}'$$, $$path = '((NaN,1),(2,2))'$$, 'composite = ROW(NULL, NULL, NULL)',
    'composite = NULL']) change;

-- A row that a function returns still has its place in the table in its header.
CREATE TABLE people AS SELECT 1 AS id, 'Ann' AS name;
CREATE FUNCTION person(wanted int) RETURNS people STABLE LANGUAGE plpgsql
AS 'DECLARE r people; BEGIN SELECT * INTO r FROM people WHERE id = wanted; RETURN r; END';
SET client_min_messages = error;
SELECT incr.create_model('persons', 'SELECT id, person(id) FROM people', 'snapshot', unique_key => 'id');
SET client_min_messages = warning;
SELECT run('persons');
UPDATE people SET name = name;
SELECT inserted FROM incr.run_model('persons');

-- Other trailing zeros are no change to a snapshot.  They are one to a mirror, whose text differs.
CREATE TABLE prices (id numeric, amount numeric, amounts numeric[], doc jsonb, band numrange, delta float8);
INSERT INTO prices VALUES (1, 10.5, '{1}', '{"price": [3, "3"]}', '[1,2)', 0);
SELECT incr.create_model('price_versions', 'TABLE prices', 'snapshot', unique_key => 'id'),
       incr.create_model('price_copy', 'TABLE prices', unique_key => 'id');
SELECT run('price_versions'), run('price_copy');
TRUNCATE prices;
INSERT INTO prices VALUES (1.0, 10.50, '{1.0}', '{"price": [3.0, "3"]}', '[1.0,2.00)', '-0');
SELECT (incr.verify('price_versions')).ok, (incr.verify('price_copy')).ok;
SELECT run('price_versions'), run('price_copy'), oracle('price_copy');
UPDATE prices SET doc = '{"price": [3, "3.0"]}';
SELECT run('price_versions');
UPDATE prices SET amount = 105;
SELECT run('price_versions');

DROP SCHEMA history_equal_values CASCADE;
