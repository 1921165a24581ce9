-- A view that a cascade drops stays a model of the role that owned it just then, also after changes
-- that fire no event trigger.
\set schema cascade_owner
\i sql/include/begin.sql

RESET ROLE;
CREATE ROLE regress_incr_a; CREATE ROLE regress_incr_b; CREATE ROLE regress_incr_c;
GRANT ALL ON SCHEMA cascade_owner TO PUBLIC;
CREATE TABLE src (id integer);
GRANT SELECT ON src TO PUBLIC;
SET ROLE regress_incr_a;
SELECT incr.create_model('renamed', 'TABLE src', 'view');
SET ROLE regress_incr_b;
SELECT incr.create_model('name_reused', 'TABLE src', 'materialized_view');
SET ROLE regress_incr_c;
SELECT incr.create_model('reassigned', 'TABLE src', 'view');
SET ROLE regress_incr_user;
SELECT incr.create_model('just_given', 'TABLE src', 'view');
RESET ROLE;

ALTER ROLE regress_incr_a RENAME TO regress_incr_was_a;
ALTER ROLE regress_incr_b RENAME TO regress_incr_was_b;
CREATE ROLE regress_incr_b;
REASSIGN OWNED BY regress_incr_c TO regress_incr_user;
BEGIN;
ALTER VIEW just_given OWNER TO regress_incr_c;
SAVEPOINT undone;
ALTER VIEW just_given OWNER TO regress_incr_b;
DROP TABLE src CASCADE;
ROLLBACK TO undone;
DROP TABLE src CASCADE;
COMMIT;
SELECT model, owner FROM incr.models ORDER BY 1;

CREATE TABLE src AS SELECT 1 AS id;
GRANT SELECT ON src TO PUBLIC;
SELECT model, status FROM incr.run() ORDER BY 1;
SELECT sum(oracle(model)) FROM incr.models;

DROP SCHEMA cascade_owner CASCADE;
DROP ROLE regress_incr_was_a, regress_incr_was_b, regress_incr_b, regress_incr_c;
