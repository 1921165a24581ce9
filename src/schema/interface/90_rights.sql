
-- Closing the schema.  This comes last, and covers every table and view that was made before it.

CREATE OR REPLACE FUNCTION incr.protect_table() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_protect_table';
COMMENT ON FUNCTION incr.protect_table() IS 'internal: refuses a user''s write to the catalog';

CREATE FUNCTION incr.protect_catalog() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_protect_catalog';
SELECT incr.protect_catalog();
DROP FUNCTION incr.protect_catalog();

-- The one internal view that is open: incr.status reads it with the user's rights.
GRANT SELECT ON incr.status_rows TO PUBLIC;
