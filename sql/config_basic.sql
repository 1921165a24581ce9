-- Indexes, constraints, storage, grants and comments follow the options, and cause no recompute.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_incr_space OWNER regress_incr_user LOCATION '';
CREATE ROLE regress_incr_bi;
CREATE ROLE "regress_incr Guest";
CREATE ROLE regress_incr_gone;
SET ROLE regress_incr_user;
CREATE SCHEMA configuration;
SET search_path = configuration, public;
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION step(model text) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s, %s batches, +%s ~%s -%s', status, batches, inserted, updated, deleted)
    FROM incr.run_model(model) $$;
CREATE FUNCTION change(model text, config jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT incr.alter_model(model, config); SELECT step(model) $$;
CREATE FUNCTION indexes(t regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(pg_get_indexdef(indexrelid), 'CREATE |[0-9a-f]{8}| ON .* USING', '', 'g')
           || CASE WHEN indisclustered THEN ' CLUSTER' ELSE '' END
    FROM pg_index WHERE indrelid = t ORDER BY 1 $$;
CREATE FUNCTION index_named(pattern text) RETURNS regclass LANGUAGE sql AS $$
    SELECT oid FROM pg_class WHERE relname LIKE pattern AND relkind IN ('i', 'I')
       AND relnamespace = 'configuration'::regnamespace $$;
CREATE FUNCTION constraints(t regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = t AND contype <> 'n' ORDER BY 1 $$;
CREATE FUNCTION grants(t regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT grantee::regrole || ' ' || privilege_type FROM pg_class, aclexplode(relacl)
    WHERE oid = t AND grantee <> relowner ORDER BY 1 $$;
CREATE FUNCTION storage(t text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', c.relname, c.reloptions, 'toast:' || o.reloptions::text, s.spcname,
                     (SELECT 'clustered' FROM pg_index WHERE indrelid = c.oid AND indisclustered))
    FROM pg_class c LEFT JOIN pg_tablespace s ON s.oid = c.reltablespace
         LEFT JOIN pg_class o ON o.oid = c.reltoastrelid
    WHERE c.relname ~ ('^' || t || '(_p\d+)?$') AND c.relnamespace = 'configuration'::regnamespace
    ORDER BY c.relname $$;

CREATE TABLE src (id int, a int, b text, ts timestamp);
INSERT INTO src SELECT g, g * 10, 'b' || g, '2020-01-01'::timestamp + g * interval '12 hours'
FROM generate_series(0, 3) g;
SELECT incr.create_model('m', 'SELECT * FROM src', unique_key => 'id',
                         config => '{"indexes": [{"columns": ["a", "b"]}]}');
SELECT step('m');

-- An index on the same columns in another order is another index; no row is rewritten.
CREATE TABLE places AS SELECT id, ctid AS place, xmin AS writer FROM m;
SELECT index_named('m\_a\_incr%')::oid AS first_index \gset
SELECT change('m', '{"indexes": [{"columns": ["a", "b"]}, {"columns": "b, a"}]}');
SELECT indexes('m');
SELECT index_named('m\_a\_incr%')::oid = :first_index AS kept,
       (SELECT count(*) FROM m JOIN places p USING (id) WHERE m.ctid = place AND m.xmin = writer);

-- The run that changes an index also refreshes.  The user's own index stays.
CREATE INDEX mine ON m (ts);
INSERT INTO src VALUES (4, 40, 'b4', '2020-01-02');
SELECT change('m', '{"indexes": [{"columns": "lower(b)", "where": "a > 0", "unique": true,
                                  "include": "id"}, {"columns": "a", "type": "Hash"}]}');
SELECT indexes('m');
SELECT oracle('m');

-- By hand: dropped, replaced under our name, left invalid.  REINDEX and a rename are no change.
SELECT index_named('m\_a\_incr%') AS on_a, index_named('m\_incr%') AS on_b,
       index_named('m\_key\_incr%') AS on_key \gset
DROP INDEX :on_a, :on_b, :on_key;
CREATE INDEX :on_a ON m (ts, a);
RESET ROLE;
CREATE UNIQUE INDEX :on_key ON m (id) NULLS NOT DISTINCT;
UPDATE pg_index SET indisvalid = false WHERE indexrelid = :'on_key'::regclass;
SET ROLE regress_incr_user;
SELECT change('m', '{"on_configuration_change": "fail"}');
SELECT change('m', '{"on_configuration_change": "apply"}');
SELECT indexes('m');
SELECT bool_and(indisvalid) FROM pg_index WHERE indrelid = 'm'::regclass;
SELECT incr.alter_model('m', '{"on_configuration_change": "fail"}');
REINDEX TABLE CONCURRENTLY m;
ALTER TABLE m RENAME TO renamed;
SELECT step('renamed');
ALTER TABLE renamed RENAME TO m;

-- continue warns, keeps the old configuration and refreshes; the key's index comes back anyway.
DROP INDEX :on_key;
UPDATE src SET a = 41 WHERE id = 4;
SELECT change('m', '{"on_configuration_change": "Skip", "indexes": null, "description": "New",
                     "storage_parameters": {"fillfactor": 50}}');
SELECT indexes('m');
SELECT obj_description('m'::regclass) IS NULL, storage('m'), oracle('m');
SELECT change('m', '{"on_configuration_change": null, "description": null,
                     "storage_parameters": null}');
SELECT indexes('m');

-- Constraints.  Ours come and go; the user's stays.
ALTER TABLE m ADD CONSTRAINT theirs CHECK (id < 1000);
SELECT change('m', '{"constraints": ["CONSTRAINT m_pk PRIMARY KEY (id)", "check (a >= 0) -- why",
                                     "UNIQUE (a, b)"]}');
SELECT constraints('m');
ALTER TABLE m DROP CONSTRAINT m_pk, DROP CONSTRAINT m_a_check, ADD CONSTRAINT m_a_check CHECK (true);
SELECT step('m');
SELECT constraints('m');
SELECT change('m', '{"constraints": ["CONSTRAINT m_pk PRIMARY KEY (a)"]}');
SELECT constraints('m');
SELECT attname FROM pg_attribute WHERE attrelid = 'm'::regclass AND attnum > 0 AND attnotnull;
SELECT change('m', '{"constraints": null}');
SELECT constraints('m');
SELECT count(*) FROM pg_attribute WHERE attrelid = 'm'::regclass AND attnum > 0 AND attnotnull;

-- One that the stored rows break is tried again once the run has written.
UPDATE src SET a = -1, b = 'b0' WHERE id = 4;
SELECT step('m');
SELECT change('m', '{"indexes": [{"columns": "b", "unique": true}]}');
SELECT change('m', '{"constraints": "CHECK (a >= 0)"}');
UPDATE src SET a = 40, b = 'b4' WHERE id = 4;
SELECT change('m', '{"constraints": "CHECK (a >= 0)", "indexes": {"columns": "b", "unique": true}}');
SELECT constraints('m');
SELECT indexes('m');

-- Grants and comments.
GRANT REFERENCES ON m TO regress_incr_bi;
COMMENT ON COLUMN m.id IS 'by hand';
CREATE VIEW comments AS
SELECT objsubid, description FROM pg_description WHERE objoid = 'm'::regclass ORDER BY 1;
SELECT change('m', $${"grants": {"SELECT": "regress_incr_bi, \"regress_incr Guest\", PUBLIC",
                                 "trigger": ["regress_incr_bi", "regress_incr_user"]},
                      "description": "It's a \\ table'; --", "labels": {"team": "bi", "tier": 1},
                      "columns": {"A": "Tens", "b": {"description": "Text"}}}$$);
SELECT grants('m');
TABLE comments;
SELECT config -> 'labels' FROM incr.models WHERE model = 'm';
REVOKE SELECT ON m FROM regress_incr_bi;
COMMENT ON COLUMN m.a IS 'scribbled';
SELECT change('m', '{"on_configuration_change": "fail"}');
SELECT step('m');
SELECT has_table_privilege('regress_incr_bi', 'm', 'TRIGGER'), col_description('m'::regclass, 2);
COMMENT ON COLUMN m.b IS 'taken over';
SELECT change('m', '{"grants": {"select": "regress_incr_bi, regress_incr_gone"},
                     "description": null, "columns": null}');
SELECT grants('m');
TABLE comments;
SELECT has_table_privilege('m', 'TRIGGER');
RESET ROLE;
DROP OWNED BY regress_incr_gone;
DROP ROLE regress_incr_gone;
SET ROLE regress_incr_user;
SELECT step('m');
SELECT change('m', '{"grants": null}');

-- A view has grants and comments too.
SELECT incr.create_model('v', 'SELECT * FROM src', 'view', config => '{"description": "A view",
                         "grants": {"select": "regress_incr_bi"}, "columns": {"id": "The key"}}');
SELECT step('v');
SELECT grants('v'), obj_description('v'::regclass), col_description('v'::regclass, 1);

-- One that a loader's cascade took away gets them back, whatever the policy.
CREATE TABLE loaded (id int);
SELECT incr.create_model('w', 'SELECT * FROM loaded', 'view', config => '{"description": "Back",
    "grants": {"select": "regress_incr_bi"}, "on_configuration_change": "fail"}');
SELECT step('w');
DROP TABLE loaded CASCADE;
CREATE TABLE loaded (id int);
SELECT step('w') IS NOT NULL;
SELECT oracle('w'), grants('w'), obj_description('w'::regclass);

-- Storage.  A move is not taken for tampering, and does not hide any.
ALTER TABLE m SET (parallel_workers = 2);
SELECT change('m', '{"storage_parameters": {"FillFactor": 70, "toast.autovacuum_enabled": false},
                     "tablespace": "regress_incr_space", "cluster_by": "id"}');
SELECT storage('m');
SELECT indexes('m');
SELECT step('m');
ALTER TABLE m DISABLE TRIGGER USER;
DELETE FROM m WHERE id = 1;
ALTER TABLE m ENABLE ALWAYS TRIGGER incr_guard;
SELECT change('m', '{"storage_parameters": null, "tablespace": null, "cluster_by": null}');
SELECT storage('m'), oracle('m');

-- A partitioned table: the partitions that are there, and those that come.
SELECT incr.create_model('p', 'SELECT * FROM src', event_time => 'ts',
                         config => '{"partition_size": "day"}');
SELECT step('p') ~ '^success';
SELECT change('p', '{"storage_parameters": {"fillfactor": 70}, "tablespace": "regress_incr_space",
                     "cluster_by": "a", "constraints": ["PRIMARY KEY (id, ts)", "CHECK (a >= 0)"]}');
INSERT INTO src VALUES (5, 50, 'b5', '2020-01-03');
SELECT change('p', '{"on_configuration_change": "fail"}');
SELECT step('p');
SELECT storage('p');
SELECT constraints('p_p20200103');
ALTER TABLE p_p20200102 RESET (fillfactor), SET WITHOUT CLUSTER;
SELECT step('p');
INSERT INTO src VALUES (6, 60, 'b6', '2020-01-04');
SELECT change('p', '{"on_configuration_change": "continue", "storage_parameters": {"fillfactor": 60}}');
SELECT storage('p');
SELECT change('p', '{"on_configuration_change": null, "storage_parameters": null,
                     "tablespace": null, "cluster_by": null, "constraints": null}');
SELECT storage('p');
SELECT count(*), oracle('p') FROM constraints('p_p20200103');

-- Each rebuild has the declared names, and each index once.  What the user added comes along, and a
-- grant or comment that is no longer declared does not.
SELECT incr.create_model('sales', 'SELECT * FROM src', unique_key => 'id', config => '{
    "keep_previous": "1 day", "indexes": "a", "cluster_by": "a", "description": "Old",
    "constraints": ["CONSTRAINT sales_pk PRIMARY KEY (id)", "UNIQUE (b)"],
    "storage_parameters": {"fillfactor": 80}, "grants": {"select": "regress_incr_bi"}}');
SELECT step('sales');
CREATE INDEX by_hand ON sales (ts);
ALTER TABLE sales ADD CONSTRAINT small CHECK (id < 1000);
GRANT REFERENCES ON sales TO regress_incr_bi;
SELECT 'sales'::regclass::oid AS first_version \gset
SELECT status FROM incr.run_model('sales', full_refresh => true);
SELECT incr.alter_model('sales', '{"grants": null, "description": null}');
SELECT status FROM incr.run_model('sales', full_refresh => true);
SELECT 'sales'::regclass::oid <> :first_version, obj_description('sales'::regclass) IS NULL;
SELECT indexes('sales');
SELECT constraints('sales');
SELECT grants('sales'), storage('sales');
SELECT change('sales', '{"on_configuration_change": "fail"}');
SELECT incr.drop_model('sales');

-- A history takes the same options, also on the columns that its strategy adds.
SELECT incr.create_model('h', 'SELECT id, a FROM src', 'snapshot', unique_key => 'id');
SELECT step('h') ~ '^success';
UPDATE src SET a = 61 WHERE id = 6;
SELECT change('h', '{"indexes": "valid_from", "constraints": "CHECK (valid_to >= valid_from)",
                     "columns": {"valid_to": "Open if null"}, "tablespace": "regress_incr_space"}')
       ~ '^success';
SELECT count(*), storage('h'), index_named('h\_valid\_from\_incr%') IS NOT NULL FROM h;
SELECT constraints('h');

-- A materialized view.
SELECT incr.create_model('mv', 'SELECT * FROM src', 'materialized_view', unique_key => 'id');
SELECT step('mv') ~ '^success';
SELECT change('mv', '{"indexes": "a", "cluster_by": "a", "tablespace": "regress_incr_space",
                      "storage_parameters": {"fillfactor": 80}, "description": "Kept",
                      "grants": {"select": "regress_incr_bi"}}');
SELECT indexes('mv');
SELECT storage('mv'), grants('mv'), obj_description('mv'::regclass);
INSERT INTO src VALUES (7, 70, 'b7', '2020-01-04');
SELECT change('mv', '{"on_configuration_change": "fail"}') ~ '^success', oracle('mv');
SELECT step('mv');

-- Bad input is refused when it is given, and text stays text.
SELECT incr.alter_model('m', '{"constraints": ["CHECK (a > 0); DROP TABLE src"]}');
SELECT incr.alter_model('m', '{"constraints": ["CHECK (a > 0), DROP COLUMN b"]}');
SELECT incr.alter_model('m', '{"constraints": ["extra integer"]}');
SELECT incr.alter_model('m', '{"constraints": ["CHECK (aa > 0)"]}');
SELECT incr.alter_model('m', '{"constraints": ["PRIMARY KEY (a)", "PRIMARY KEY (b)"]}');
SELECT incr.alter_model('m', '{"constraints": ["UNIQUE (a) DEFERRABLE INITIALLY DEFERRED"]}');
SELECT incr.alter_model('p', '{"constraints": ["PRIMARY KEY (id)"]}');
SELECT incr.alter_model('p', '{"indexes": [{"columns": "id", "unique": true}]}');
SELECT incr.alter_model('m', '{"indexes": [{"columns": "lower(bb)"}]}');
SELECT incr.alter_model('m', '{"cluster_by": "idd"}');
SELECT incr.alter_model('m', '{"storage_parameters": {"fillfactor": 5}}');
SELECT incr.alter_model('m', '{"storage_parameters": {"fillfactor) --": 50}}');
SELECT incr.alter_model('m', '{"storage_parameters": {"fillfactor": 50, "FILLFACTOR": 60}}');
SELECT incr.alter_model('m', '{"storage_parameters": "fillfactor=50"}');
SELECT incr.alter_model('m', '{"tablespace": "nowhere"}');
SELECT incr.alter_model('m', '{"grants": {"read": "regress_incr_bi"}}');
SELECT incr.alter_model('m', '{"grants": {"select": "regress_nobody"}}');
SELECT incr.alter_model('m', '{"columns": {"idd": "The key"}}');
SELECT incr.alter_model('m', '{"labels": {"team": ["bi"]}}');
SELECT incr.alter_model('m', '{"on_configuration_change": "ignore"}');
SELECT change('m', '{"indexes": [{"columns": "nosuch(b)"}]}');

SET client_min_messages = warning;
DROP SCHEMA configuration CASCADE;
RESET ROLE;
SELECT count(*) FROM incr.managed_object WHERE version_id NOT IN (SELECT version_id FROM incr.model);
DROP TABLESPACE regress_incr_space;
DROP ROLE regress_incr_bi, "regress_incr Guest";
