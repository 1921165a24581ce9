-- When an index shows that an expression is safe to compute for a source's rows.
\set schema lineage_indexes
\i sql/include/begin.sql

-- An index on an expression is evidence only for the rows of its own table.
CREATE TABLE codes (code text, v integer);
CREATE INDEX ON codes ((code::integer));
CREATE TABLE odd_codes (note text, v integer, code text);
ALTER TABLE odd_codes INHERIT codes;
INSERT INTO codes VALUES ('1', 1), ('2', 1);
INSERT INTO odd_codes (code, v) VALUES ('3', 1), ('none', 1);
CREATE FUNCTION is_number(code text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RETURN code ~ '^\d+$'; END $$;
SELECT incr.create_model('numbered', 'SELECT code::integer, v FROM codes WHERE is_number(code)',
                         unique_key => 'code');
SELECT :counts FROM incr.run_model('numbered');
UPDATE codes SET v = 2 WHERE code IN ('1', '3');
SELECT :counts, message FROM incr.run_model('numbered', on_error => 'return');
SELECT oracle('numbered');
SELECT filter FROM incr.explain('numbered');
DELETE FROM odd_codes WHERE code = 'none';
CREATE INDEX ON odd_codes ((code::integer));
SELECT filter FROM incr.explain('numbered');

DROP SCHEMA lineage_indexes CASCADE;
