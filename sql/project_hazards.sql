-- What one step in a project must not do to the rest: to production, to policies, to the only rows.
\set schema project_hazards
\i sql/include/begin.sql

CREATE TABLE customers (id integer PRIMARY KEY);
CREATE TABLE orders (id integer, customer integer, note text);
INSERT INTO customers VALUES (1), (2);
INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');

-- A sandbox's model gets no foreign key, and keeps its other constraints.
SET incr.sandbox = 'project_hazards_dev';
SELECT incr.create_model('tried', 'TABLE orders', config => '{"constraints":
    ["CHECK (id > 0)", "CONSTRAINT known FOREIGN KEY (customer) REFERENCES customers"]}');
SELECT :counts FROM incr.run_model('tried');
SELECT conname FROM pg_constraint WHERE conrelid = 'project_hazards_dev.tried'::regclass;
SELECT incr.alter_model('tried', '{"constraints": "FOREIGN KEY (customer) REFERENCES customers"}');
SELECT status FROM incr.run_model('tried');
RESET incr.sandbox;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'customers'::regclass;
DELETE FROM customers WHERE id = 2;
DROP SCHEMA project_hazards_dev CASCADE;

-- A policy that reads its own table reads the new one after a rebuild, and after a rollback.
SELECT incr.create_model('guarded', 'TABLE orders', config => '{"keep_previous": "1 day"}');
SELECT :counts FROM incr.run_model('guarded');
CREATE POLICY peers ON guarded FOR UPDATE
    USING (id IN (SELECT g.id FROM guarded g WHERE g.customer = 1))
    WITH CHECK (EXISTS (WITH guarded AS (TABLE project_hazards.guarded) TABLE guarded));
\set read 'SELECT DISTINCT refobjid::regclass FROM pg_depend d JOIN pg_policy p ON (d.classid, d.objid) = (p.tableoid, p.oid) WHERE polrelid = \'guarded\'::regclass'
SELECT message FROM incr.run_model('guarded', full_refresh => true);
:read;
SELECT incr.rollback('guarded');
:read;

-- So does a foreign key to its own table, whether it is declared or was added by hand.
CREATE FUNCTION define_tree(id text) RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('tree', format('SELECT %s, customer AS up, 1 AS top FROM orders', id),
        config => '{"constraints": ["PRIMARY KEY (id)", "FOREIGN KEY (up) REFERENCES tree"]}')
$$;
SELECT define_tree('id');
SELECT :counts FROM incr.run_model('tree');
ALTER TABLE tree ADD CONSTRAINT by_hand FOREIGN KEY (top) REFERENCES tree;
SELECT define_tree('id::bigint');
SELECT message FROM incr.run_model('tree');
SELECT conname, confrelid::regclass FROM pg_constraint
WHERE conrelid = 'tree'::regclass AND contype = 'f' ORDER BY 1;
SELECT * FROM incr.ls('tree,state:modified');
SELECT incr.drop_model('tree');

-- A model that a test's "where" reads is built first, or the test would see no rows.
SET client_min_messages = error;
SELECT incr.create_model('checked', 'TABLE orders', config => '{"tests":
    {"accepted_values": "note", "values": ["a"], "where": "id IN (SELECT id FROM chosen)"}}');
SET client_min_messages = warning;
SELECT incr.create_model('chosen', 'TABLE orders');
SELECT model, status, inserted FROM incr.run('checked chosen', on_error => 'return');

-- A repair does not carry out a rebuild that would discard rows of a history.
CREATE FUNCTION define_kept(note text) RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('kept', format('SELECT id, %s AS note FROM orders', note), 'merge',
        unique_key => 'id', watermark => 'id', config => '{"on_definition_change": "rebuild"}')
$$;
SELECT define_kept('note');
SELECT :counts FROM incr.run_model('kept');
SELECT define_kept('upper(note)');
SELECT * FROM incr.verify('kept', repair => true);
DELETE FROM orders WHERE id = 1;
SELECT define_kept($$note || '!'$$);
SELECT * FROM incr.verify('kept', repair => true);
SELECT * FROM incr.verify('kept', 2, 3, repair => true);
SELECT * FROM kept ORDER BY id;

-- The options that a history's writer takes as text have no macros.
SELECT incr.create_model('by_var', 'TABLE orders', 'merge', unique_key => 'id', config => $${
    "delete_when": "note = incr.var('gone', 'D'::text)",
    "incremental_predicates": ["true", "incr.is_incremental() -- or not"],
    "dedup_order_by": "lower(note) DESC, id * incr.var('sign', 1)"}$$);
SELECT incr.create_model('by_var', 'TABLE orders', 'merge', unique_key => 'id',
    config => $${"delete_when": "lower(note) = 'incr.var(1)'"}$$);

-- Defined before their source, these get options that do not go together, and their first run says
-- so.  Built with them all the same, as 1.0 allowed, neither loses a row to a purge of the source.
SET client_min_messages = error;
SELECT incr.create_model('lasting', 'TABLE later', event_time => 'day', batch_size => 'day',
    begin => '2025-05-01', config => '{"cold_storage": "30 days", "expires_after": "1 microsecond"}');
SELECT incr.create_model('whole', 'TABLE later', event_time => 'day', batch_size => 'day',
    config => '{"cold_storage": {"after": "30 days", "action": "drop"}, "partition_size": "none"}');
SET client_min_messages = warning;
CREATE TABLE later AS SELECT date '2025-05-01' AS day;
SELECT model, status, message FROM incr.run('lasting whole', as_of => '2025-05-03', on_error => 'return');
SELECT incr.alter_model('lasting', '{"expires_after": null}'),
       incr.alter_model('whole', '{"cold_storage": "30 days"}');
SELECT model, status FROM incr.run('lasting whole', as_of => '2025-05-03');
RESET ROLE;
WITH changed AS (
    UPDATE incr.model SET config = config || CASE relation::oid
        WHEN 'whole'::regclass THEN '{"cold_storage": {"after": "30 days", "action": "drop"}}'
        ELSE '{"expires_after": "00:00:00.000001"}' END::jsonb
    WHERE relation::oid IN ('lasting'::regclass, 'whole'::regclass) RETURNING version_id, config)
UPDATE incr.built_definition b SET config = c.config FROM changed c WHERE c.version_id = b.version_id;
SET ROLE regress_incr_user;
DELETE FROM later;
SELECT model, status FROM incr.run('whole');
SELECT status FROM incr.run_model('lasting');
SELECT (SELECT count(*) FROM lasting) AS lasting, (SELECT count(*) FROM whole) AS whole;

DROP SCHEMA project_hazards CASCADE;
