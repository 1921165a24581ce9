-- Policies and foreign keys that refer to the model's own table follow it through a rebuild.
\set schema rebuild_references
\i sql/include/begin.sql

CREATE TABLE orders (id integer, customer integer, note text);
INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');

-- A policy that reads its own table reads the new one after a rebuild, and after a rollback.
SELECT incr.create_model('guarded', 'TABLE orders', config => '{"keep_previous": "1 day"}');
SELECT :counts FROM incr.run_model('guarded');
CREATE POLICY peers ON guarded FOR UPDATE
    USING (id IN (SELECT g.id FROM guarded g WHERE g.customer = 1))
    WITH CHECK (EXISTS (WITH guarded AS (TABLE rebuild_references.guarded) TABLE guarded));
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

DROP SCHEMA rebuild_references CASCADE;
