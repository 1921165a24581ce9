-- An update of PostgreSQL is no change of definition, though it may print a query differently.
\set schema change_server
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE s AS SELECT i AS id, i AS n FROM generate_series(1, 3) i;
CREATE FUNCTION doubled(integer) RETURNS integer IMMUTABLE RETURN $1 * 2;
CREATE VIEW v AS SELECT id, doubled(n) AS n FROM s;
SELECT incr.create_model('strict', 'TABLE v', unique_key => 'id', config => '{"on_definition_change": "fail"}'),
       incr.create_model('history', 'TABLE v', watermark => 'id', config => '{"on_definition_change": "rebuild"}'),
       incr.create_model('cached', 'TABLE v', 'materialized_view'), incr.create_model('viewed', 'TABLE v', 'view');
\set run 'SELECT model, status, inserted, updated, deleted, message FROM incr.run(''change_server.*'', on_error => ''return'') ORDER BY 1'
\set modified 'SELECT * FROM incr.ls(''state:modified,change_server.*'') ORDER BY 1'
:run;
DELETE FROM s WHERE id = 1;
:run;

-- Leaves the hashes as a release with another deparser would have.  A major one stores trees
-- differently too.
RESET ROLE;
CREATE PROCEDURE built_by_other_release(major boolean) LANGUAGE sql SECURITY DEFINER AS $$
    UPDATE incr.built_definition
    SET server = server - 1,
        hashes = hashes || '{"query": "x", "rows": "x", "objects": "x", "columns": {"id": "x", "n": "x"}}'
                 || CASE WHEN major THEN '{"stored": "x"}' ELSE '{}' END::jsonb
    WHERE search_path LIKE 'change_server%' $$;
SET ROLE regress_incr_user;

CALL built_by_other_release(major => false);
:modified;
SELECT * FROM incr.ls('state:stale,change_server.*');
:run;

-- After a major update a mirror is compared with its query once.
CALL built_by_other_release(major => true);
:modified;
:run;
:run;

-- A function or a view that changes at the same time still reaches the mirrors.
CALL built_by_other_release(major => false);
CREATE OR REPLACE FUNCTION doubled(integer) RETURNS integer IMMUTABLE RETURN $1 * 3;
:run;
SELECT oracle('strict'), oracle('cached'), (SELECT count(*) FROM history);
CALL built_by_other_release(major => false);
CREATE OR REPLACE VIEW v AS SELECT id, -n AS n FROM s;
:run;
SELECT oracle('strict'), oracle('cached'), (SELECT count(*) FROM history);

-- A new text is judged as ever: a comment is no change, nor is a new column one of logic.
CALL built_by_other_release(major => false);
SELECT incr.create_model('strict', 'SELECT id, n + 1 AS n FROM v', unique_key => 'id', config => '{"on_definition_change": "fail"}'),
       incr.create_model('history', 'SELECT *, 1 AS one FROM v', watermark => 'id', config => '{"on_definition_change": "rebuild"}'),
       incr.create_model('cached', 'TABLE v -- all of it', 'materialized_view');
:modified;
:run;
SELECT count(*) FROM history;

DROP SCHEMA change_server CASCADE;
