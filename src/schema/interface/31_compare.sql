CREATE OR REPLACE FUNCTION incr.values_differ(a anyelement, b anyelement, by_number boolean)
RETURNS boolean IMMUTABLE PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'incr_values_differ';
COMMENT ON FUNCTION incr.values_differ IS 'internal: compares a stored value with a new one';
GRANT EXECUTE ON FUNCTION incr.values_differ TO PUBLIC;

