-- The option tests as people type it, and what is refused.
\set schema test_input
\i sql/include/begin.sql

CREATE TABLE src (id int, "Net Price" numeric, doc json, at timestamptz);
SELECT incr.create_model('m', 'SELECT * FROM src');
CREATE FUNCTION try(tests text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM incr.alter_model('m', jsonb_build_object('tests', tests::jsonb));
    RETURN (SELECT config ->> 'tests' FROM incr.models WHERE model = 'm');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''));
END $$;
\pset format unaligned
\pset tuples_only on

SELECT try('{"NOT_NULL": "ID, \"Net Price\"", "Severity": "Warning", "tolerate": " 0.5 % "}');
SELECT incr.alter_model('m', config) FROM incr.models WHERE model = 'm';
SELECT try('[{"unique": ["id", "at"], "severity": "error", "tolerate": "5"}]');
SELECT try('[{"accepted_values": "id", "values": [1, "2"], "tolerate": 0}]');
SELECT try('[{"freshness": "2h", "field": "at"}, {"row_count": {"min": "1"}}]');
SELECT try('[]');

-- Tests that would have one name are numbered.
SELECT try('[{"not_null": "id"}, {"not_null": "id", "where": "id > 0 -- a comment"},
             {"not_null": "at", "name": "not_null_id_2"}]') IS NOT NULL;
SELECT test FROM incr.test('m');

SELECT try('["not_null"]');
SELECT try('{"notnull": "id"}');
SELECT try('{"not_null": "id", "unique": "id"}');
SELECT try('{"not_null": "id", "values": [1]}');
SELECT try('{"not_null": "ids"}');
SELECT try('{"not_null": "id", "severity": "fatal"}');
SELECT try('{"not_null": "id", "tolerate": 0.01}');
SELECT try('{"not_null": "id", "tolerate": -1}');
SELECT try('{"not_null": "id", "tolerate": "101%"}');
SELECT try('{"not_null": "id", "where": "true) OR (false"}');
SELECT try('{"not_null": "id", "where": "id"}');
SELECT try('[{"not_null": "id", "name": "a"}, {"unique": "id", "name": "a"}]');
SELECT try('{"unique": "doc"}');
SELECT try('{"accepted_values": "id", "values": []}');
SELECT try('{"accepted_values": "id", "values": [null]}');
SELECT try('{"accepted_values": "id", "values": ["one"]}');
SELECT try('{"relationships": "id", "to": "src", "field": "id, at"}');
SELECT try('{"relationships": "id", "to": "src", "field": "nope"}');
SELECT try('{"relationships": "id", "to": "src", "field": "at"}');
SELECT try('{"relationships": "id", "to": "pg_authid", "field": "oid"}');
SELECT try('{"row_count": 5}');
SELECT try('{"row_count": {"min": 5, "max": 4}}');
SELECT try('{"freshness": "1 day"}');
SELECT try('{"freshness": "1 day", "field": "id"}');
SELECT try('{"sql": "DELETE FROM src"}');
SELECT try('{"sql": "SELECT 1; SELECT 2"}');
SELECT try('{"sql": "SELECT nope FROM slice"}');

-- A relation that is not there yet is accepted with a warning, and then fails the run.
SELECT try('{"relationships": "id", "to": "later"}');
SELECT status, message FROM incr.run_model('m', on_error => 'return');

-- A comma in a lone accepted value may part two of them.
SELECT try('{"accepted_values": "id", "values": "1, 2"}');

-- Nothing is logged where nothing may be written.
SELECT try('{"not_null": "id"}');
BEGIN READ ONLY;
SELECT test, status FROM incr.test('m');
COMMIT;
SELECT count(*) FROM incr.test_results WHERE model = 'm' AND run_id IS NULL;
SELECT * FROM incr.test('nope');

\i sql/include/clear.sql
CREATE TABLE ev (id integer, seq integer, day date);
INSERT INTO ev VALUES (1, 1, '2025-05-01'), (1, 3, '2025-05-01'), (1, 2, '2025-05-01');

-- A test without a name gets the first number that is free.
SELECT incr.create_model('tested', 'TABLE ev', config => '{"tests": [
    {"not_null": "id"}, {"not_null": "id", "where": "seq = 1"}, {"not_null": "seq"},
    {"not_null": "id", "where": "seq = 2"}, {"not_null": "day", "name": "not_null_id_2"}]}');
SELECT status FROM incr.run_model('tested');
SELECT test FROM incr.test('tested');

DROP SCHEMA test_input CASCADE;
