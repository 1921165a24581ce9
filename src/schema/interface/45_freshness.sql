-- Reading a model that may be stale.

CREATE OR REPLACE FUNCTION incr.read(model anyelement)
RETURNS SETOF anyelement LANGUAGE c AS 'MODULE_PATHNAME', 'incr_read';
COMMENT ON FUNCTION incr.read IS
    'read(NULL::model): its stored rows if within max_staleness, else those of its query';

CREATE OR REPLACE FUNCTION incr.ephemeral() RETURNS boolean
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'incr_ephemeral';
COMMENT ON FUNCTION incr.ephemeral IS 'internal: refuses to read an ephemeral model''s placeholder';
