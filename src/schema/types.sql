\echo Use "CREATE EXTENSION incrmodel" to load this file. \quit

-- Made here, and not by the control file, so that a schema someone else prepared is never used.
CREATE SCHEMA incr;
GRANT USAGE ON SCHEMA incr TO PUBLIC;
COMMENT ON SCHEMA incr IS 'incremental models';

CREATE TYPE incr.format_1_1 AS ();
COMMENT ON TYPE incr.format_1_1 IS 'internal: tells the library which tables to expect';

-- A regclass that reads as 0 where the relation is missing, so that a dump which leaves out one
-- model's table does not lose the definitions of all.
CREATE TYPE incr.relation_ref;
CREATE FUNCTION incr.relation_ref_in(cstring) RETURNS incr.relation_ref
STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'incr_relation_ref_in';
CREATE FUNCTION incr.relation_ref_out(incr.relation_ref) RETURNS cstring
STABLE STRICT LANGUAGE internal AS 'regclassout';
CREATE TYPE incr.relation_ref
    (INPUT = incr.relation_ref_in, OUTPUT = incr.relation_ref_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (incr.relation_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS incr.relation_ref) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION incr.relation_ref_in IS 'internal: reads the name of a model''s relation';
COMMENT ON FUNCTION incr.relation_ref_out IS 'internal: writes the name of a model''s relation';

-- What the functions that run models return.
CREATE TYPE incr.run_result AS (
    model text, run_id bigint, status text, batches bigint, failed bigint,
    inserted bigint, updated bigint, deleted bigint, duration interval, message text);
COMMENT ON TYPE incr.run_result IS 'what one run did to one model';
