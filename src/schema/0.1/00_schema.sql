\echo Use "CREATE EXTENSION incrmodel" to load this file. \quit

-- Made here, and not by the control file, so that a schema someone else prepared is never used.
CREATE SCHEMA incr;
GRANT USAGE ON SCHEMA incr TO PUBLIC;
COMMENT ON SCHEMA incr IS 'incremental models';

