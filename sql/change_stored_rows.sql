-- A history knows its stored rows again after a change of its query or key, or the run is refused.
\set schema change_stored_rows
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

CREATE TABLE s (id integer, tenant integer, day date, at timestamptz, amount integer);
CREATE TABLE tenants AS SELECT 1 AS tenant, text 'one' AS name;
CREATE VIEW v AS SELECT id, day, amount FROM s;
CREATE FUNCTION gross(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT $1';

-- Builds m, makes a change, and runs it.  Then it backfills, which reads every row again.
CREATE FUNCTION after(query text, config jsonb, change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    INSERT INTO s VALUES (1, 1, '2026-01-01', '2026-01-01 20:00', 10),
                         (2, 1, '2026-01-02', '2026-01-02 20:00', 20),
                         (3, 1, '2026-01-02', '2026-01-02 21:00', 30);
    PERFORM incr.create_model('m', query, config => config);
    PERFORM incr.run_model('m');
    EXECUTE change;
    SELECT CASE WHEN status = 'error' THEN substring(message FROM 'because ([^:]*)') || ': ' ELSE '' END
    INTO result FROM incr.run_model('m', on_error => 'return');
    IF result = '' THEN
        PERFORM incr.backfill('m');
    END IF;
    EXECUTE 'SELECT $1 || string_agg(m::text, '' '' ORDER BY m::text) FROM m' INTO result USING result;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN result;
END $$;
CREATE FUNCTION requery(new_query text, options jsonb DEFAULT '{}') RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('m', new_query, config => config || options) FROM incr.models WHERE model = 'm' $$;
\set by_day '''{"watermark": "day"}'''
\set by_key '''{"watermark": "day", "unique_key": "id"}'''
\set arrive 'INSERT INTO s VALUES (4, 1, ''2026-01-02'', NULL, 40);'

-- An append with no key: stored rows keep their values, and only row 4 is new.  The expression may
-- be in the query, in a view, in a function, or come with another condition or join.
SELECT after('TABLE v', :by_day, :'arrive' || change) FROM unnest(ARRAY[
    $$ SELECT requery('SELECT id, day, -amount AS amount FROM v') $$,
    $$ CREATE OR REPLACE VIEW v AS SELECT id, day, -amount AS amount FROM s $$,
    $$ CREATE OR REPLACE VIEW v AS SELECT id, day, -amount AS amount FROM s JOIN tenants USING (tenant) $$,
    $$ SELECT requery('WITH w AS (SELECT id, day, -amount AS amount FROM s WHERE id > 0) TABLE w') $$,
    $$ SELECT requery('SELECT id, day, -amount AS amount, tenant FROM s') $$,
    $$ SELECT requery('SELECT id, day, amount + 1 AS amount FROM v'); SELECT incr.run_model('m');
       SELECT requery('SELECT id, day, -amount AS amount FROM v') $$,
    $$ SELECT requery('SELECT id, day, -amount AS amount, id AS seq FROM s', '{"watermark": "seq"}') $$,
    $$ SELECT requery('SELECT id, day, -amount AS amount FROM s', '{"partition_by": "id"}') $$,
    $$ ALTER TABLE s RENAME amount TO total; SELECT requery('SELECT id, day, -total AS amount FROM s') $$
]) change;
SELECT after('SELECT id, day, gross(amount) FROM s', :by_day, :'arrive' ||
    $$ CREATE OR REPLACE FUNCTION gross(integer) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT -$1' $$);
SELECT after('SELECT id, at::date FROM s', '{"watermark": "id"}',
             $$ SELECT incr.alter_model('m', '{"timezone": "Asia/Tokyo"}') $$);

-- A new row is not taken for one that has left the source, before the change or after it.
SELECT after('SELECT day, amount FROM s', :by_day, 'DELETE FROM s;' || :'arrive' ||
             $$ SELECT requery('SELECT day, -amount AS amount FROM s') $$);
SELECT after('TABLE v', :by_day, $$
    SELECT requery('SELECT id, day, -amount AS amount FROM s'); SELECT incr.run_model('m');
    INSERT INTO s VALUES (5, 1, '2026-01-03', NULL, 50); SELECT incr.run_model('m');
    DELETE FROM s; INSERT INTO s VALUES (5, 1, '2026-01-03', NULL, 51) $$);

-- It is refused where the other columns do not tell the rows apart, or there is no watermark.
SELECT after('SELECT day, amount FROM s', :by_day, $$ SELECT requery('SELECT day, -amount AS amount FROM s') $$);
SELECT after('TABLE v', :by_day, $$ SELECT requery('SELECT id, day + 1 AS day, amount FROM s') $$);
SELECT after('TABLE v', '{"strategy": "append"}', $$ SELECT requery('SELECT id, day, -amount AS amount FROM s') $$);

-- The ways out, and changes that give no stored row another value.
SELECT after('TABLE v', '{"strategy": "append"}', change) FROM unnest(ARRAY[
    $$ SELECT requery('SELECT id, day, -amount AS amount FROM s'); UPDATE m SET amount = -amount $$,
    $$ SELECT requery('SELECT id, day, -amount AS amount FROM s', '{"unique_key": "id"}') $$,
    $$ SELECT requery('SELECT id, day, -amount AS refund FROM s') $$,
    $$ SELECT requery('SELECT id, day, abs(amount) AS amount FROM s') $$,
    'DELETE FROM s;' || :'arrive' || 'CREATE OR REPLACE VIEW v AS SELECT id, day, amount FROM s WHERE id > 0'
]) change;

-- A key, or the column of a partition, that is computed differently; a watermark that falls.
SELECT after('TABLE v', :by_key, $$ SELECT requery('SELECT id + 100 AS id, day, amount FROM s') $$);
SELECT after('TABLE v', :by_key, 'CREATE OR REPLACE VIEW v AS SELECT id + 100 AS id, day, amount FROM s');
SELECT after('TABLE v', '{"strategy": "insert_overwrite", "partition_by": {"field": "day", "granularity": "day"}}',
             $$ SELECT requery('SELECT id, day + 7 AS day, amount FROM s') $$);
SELECT after('TABLE v', :by_key, $$ SELECT requery('SELECT id, day - 7 AS day, amount FROM s') $$);
SELECT after('TABLE v', :by_key, 'DELETE FROM s;' || :'arrive' ||
             $$ ALTER TABLE s RENAME id TO ident; SELECT requery('SELECT ident AS id, day, amount FROM s') $$);

-- A wider key needs its values in the stored rows: if the column is new, came earlier, or was added
-- by hand and not rightly filled.
\set widen 'SELECT requery(''SELECT id, day, tenant FROM s'', ''{"unique_key": "tenant, id"}'');'
SELECT after('SELECT id, day FROM s', :by_key, change) FROM unnest(ARRAY[
    :'widen',
    $$ SELECT requery('SELECT id, day, tenant FROM s'); SELECT incr.run_model('m'); $$ || :'widen',
    'ALTER TABLE m ADD tenant integer;' || :'widen',
    'ALTER TABLE m ADD tenant integer DEFAULT 0;' || :'widen',
    'ALTER TABLE m ADD tenant integer DEFAULT 1;' || :'widen',
    'UPDATE s SET tenant = NULL;' || :'widen'
]) change;
SELECT strategy, split_part(after('SELECT id, day FROM s', jsonb_build_object('strategy', strategy, 'unique_key', 'id'), :'widen'), ':', 1)
FROM unnest('{append,delete+insert,snapshot}'::text[]) strategy;

-- An expression is followed through every kind of step, and to any depth.
SELECT after(query, '{"watermark": "id"}', format('SELECT requery(%L)', replace(query, '+ 0', '+ 1'))) FROM unnest(ARRAY[
    'SELECT id, n FROM s, LATERAL (SELECT amount + 0) l (n)',
    'SELECT id, n FROM s, unnest(ARRAY[amount + 0]) n',
    'SELECT id, n FROM s, LATERAL (VALUES (amount + 0), (NULL)) l (n) WHERE n > 0',
    'SELECT id, (SELECT max(amount) + 0 FROM s i WHERE i.id = s.id) FROM s',
    'SELECT id, (SELECT n) FROM (SELECT id, amount + 0 AS n FROM s) q',
    'SELECT id, q::text FROM (SELECT id, amount + 0 AS n FROM s) q',
    'SELECT id, n FROM (SELECT id, amount + 0 AS n FROM s) a FULL JOIN (SELECT 1 WHERE false) b (n) USING (n)',
    'SELECT id, amount FROM s WHERE id = 1 UNION ALL SELECT id, amount + 0 FROM s WHERE id > 1',
    'SELECT id, sum(amount) OVER (ORDER BY id + 0 * id ROWS 0 + 0 PRECEDING) FROM s',
    'WITH RECURSIVE r AS (SELECT 1 AS id, 0 + 0 AS n UNION ALL SELECT id * 2, n FROM r WHERE id < 2) TABLE r',
    'WITH w0 AS (SELECT id, amount + 0 AS n FROM s)' ||
    (SELECT string_agg(format(', w%s AS MATERIALIZED (SELECT id, n + n - n AS n FROM w%s)', i, i - 1), '')
     FROM generate_series(1, 25) i) || ' TABLE w25'
]) query;

-- New columns are stored by default, and a snapshot sees them change.
INSERT INTO s (id, amount) VALUES (1, 10);
SELECT incr.create_model('log', 'SELECT id FROM s', watermark => 'id'),
       incr.create_model('snap', 'SELECT id FROM s', 'snapshot', 'id');
SELECT count(*) FROM incr.run('log snap');
SELECT incr.create_model('log', 'SELECT id, amount FROM s', watermark => 'id'),
       incr.create_model('snap', 'SELECT id, amount FROM s', 'snapshot', 'id');
INSERT INTO s (id, amount) VALUES (2, 20);
SELECT count(*) FROM incr.run('log snap');
UPDATE s SET amount = 21 WHERE id = 2;
SELECT status FROM incr.run_model('snap');
SELECT * FROM log ORDER BY id;
SELECT id, amount, valid_to IS NULL FROM snap ORDER BY id, valid_from;

DROP SCHEMA change_stored_rows CASCADE;
