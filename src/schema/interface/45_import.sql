-- Coming from dbt.

CREATE OR REPLACE FUNCTION incr.import_dbt(manifest jsonb, incremental_manifest jsonb DEFAULT NULL)
RETURNS TABLE (node text, model text, outcome text, strategy text, carried text[], not_carried text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_import_dbt';
COMMENT ON FUNCTION incr.import_dbt IS 'define the models of a compiled dbt project, and tell what was carried over';
