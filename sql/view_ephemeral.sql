-- An ephemeral model is inlined into its children, and stands in no loader's way.
CREATE ROLE regress_incr_other;
SET ROLE regress_incr_user;
CREATE SCHEMA ephemeral;
CREATE SCHEMA ephemeral_raw;
GRANT USAGE, CREATE ON SCHEMA ephemeral TO regress_incr_other;
SET search_path = ephemeral, public;
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION step(model text) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s, %s batches, +%s ~%s -%s', status, batches, inserted, updated, deleted)
    FROM incr.run_model(model) $$;
CREATE TABLE ephemeral_raw.src (id int, name varchar(9) COLLATE "C", ts timestamp);
INSERT INTO ephemeral_raw.src
SELECT g, 'n' || g, '2020-01-01'::timestamp + g * interval '1 day' FROM generate_series(0, 4) g;

-- Its names are looked up on its own path, which the child does not have.
SET search_path = ephemeral, ephemeral_raw;
SELECT incr.create_model('stg', 'SELECT * FROM src WHERE id > 0 -- all but one', 'ephemeral');
SET search_path = ephemeral, public;
SELECT incr.create_model('mid', 'WITH s AS (TABLE stg) SELECT id, ts, id * 2 AS twice FROM s', 'ephemeral');
SELECT incr.create_model('fact', 'SELECT * FROM mid', event_time => 'ts');
SELECT incr.create_model('dim', 'SELECT id, name FROM stg WHERE id IN (SELECT id FROM mid)',
                         unique_key => 'id');
SELECT model, status FROM incr.run('+fact +dim');
SELECT count(*) FROM stg;
SELECT array_agg(twice ORDER BY id) FROM incr.read(NULL::mid);

-- Lineage and tracking see through it.
SELECT source, tracking, filter FROM incr.explain('fact');
UPDATE ephemeral_raw.src SET id = 7 WHERE id = 2;
SELECT step('fact'), step('dim');
SELECT step('fact'), step('dim');
\set fact 'SELECT id, ts, id * 2 FROM ephemeral_raw.src WHERE id > 0'
SELECT oracle('fact', :'fact'), oracle('dim', 'SELECT id, name FROM ephemeral_raw.src WHERE id > 0');
SELECT ok FROM incr.verify('fact');
SELECT ok FROM incr.verify('stg');

-- A loader replaces the source with no CASCADE.
CREATE TABLE ephemeral_raw.next (LIKE ephemeral_raw.src);
INSERT INTO ephemeral_raw.next SELECT * FROM ephemeral_raw.src WHERE id <> 3;
DROP TABLE ephemeral_raw.src;
SELECT status, message FROM incr.run_model('fact', on_error => 'return');
ALTER TABLE ephemeral_raw.next RENAME TO src;
SELECT model, status, deleted FROM incr.run('+fact');
SELECT oracle('fact', :'fact');

-- Its new logic is a change of the child; its new columns come with its own run.
SELECT incr.create_model('mid', 'SELECT id, ts, id * 3 AS twice FROM stg', 'ephemeral');
SELECT status FROM incr.run_model('fact');
SELECT oracle('fact', 'SELECT id, ts, id * 3 FROM ephemeral_raw.src WHERE id > 0');
SELECT incr.create_model('mid', 'SELECT ts, name, id::bigint FROM stg', 'ephemeral');
SELECT status, message FROM incr.run_model('fact', on_error => 'return');
SELECT model, status FROM incr.run('+fact');
SELECT oracle('fact', 'SELECT ts, name, id FROM ephemeral_raw.src WHERE id > 0');

-- A child needs a right to the model, and none to its sources.
SET ROLE regress_incr_other;
SELECT incr.create_model('theirs', 'SELECT id FROM stg', config => '{"track_changes": false}');
SET ROLE regress_incr_user;
GRANT SELECT ON stg TO regress_incr_other;
SET ROLE regress_incr_other;
SELECT incr.create_model('theirs', 'SELECT id FROM stg', config => '{"track_changes": false}');
SELECT step('theirs');
SET ROLE regress_incr_user;
ALTER TABLE ephemeral_raw.src ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY small ON ephemeral_raw.src TO regress_incr_user USING (id < 5);
SET ROLE regress_incr_other;
SELECT step('theirs');
SELECT id FROM theirs ORDER BY 1;
SELECT incr.drop_model('theirs');
SET ROLE regress_incr_user;
ALTER TABLE ephemeral_raw.src DISABLE ROW LEVEL SECURITY;

-- A real view cannot inline; a plain one works inside a model.
SELECT incr.create_model('v', 'SELECT * FROM mid', 'view');
CREATE VIEW plain AS SELECT id FROM stg;
SELECT incr.create_model('mv', 'SELECT * FROM plain', 'materialized_view');
SELECT incr.create_model('t', 'SELECT * FROM plain');
SELECT step('t');
SELECT incr.drop_model('t');
DROP VIEW plain;

-- It cannot read itself, nor be dropped from under a child.
SELECT incr.create_model('stg', 'SELECT id::int, name, ts FROM mid', 'ephemeral');
SELECT incr.drop_model('mid');

-- To a view and back.  Not back while a real view reads it.
SELECT incr.alter_model('mid', '{"strategy": "table"}');
SELECT incr.alter_model('stg', '{"strategy": "view"}');
SELECT model, status FROM incr.run('+fact');
SELECT count(*), (SELECT count(*) FROM mid) FROM stg;
CREATE VIEW report AS SELECT id FROM stg;
SELECT incr.alter_model('stg', '{"strategy": "ephemeral"}');
SELECT status, message FROM incr.run_model('stg', on_error => 'return');
SELECT count(*) FROM report;
DROP VIEW report;
SELECT incr.alter_model(name, '{"strategy": "ephemeral"}') FROM unnest('{stg,mid}'::text[]) name;
SELECT model, status FROM incr.run('+fact');
SELECT oracle('fact', 'SELECT ts, name, id FROM ephemeral_raw.src WHERE id > 0');
DROP TABLE ephemeral_raw.src;

SET client_min_messages = warning;
DROP SCHEMA ephemeral, ephemeral_raw CASCADE;
RESET ROLE;
DROP ROLE regress_incr_other;
