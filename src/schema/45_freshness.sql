-- How old a model's rows are.
CREATE TABLE incr.freshness (
    identity     integer PRIMARY KEY,
    version      integer NOT NULL,          -- the model_id that refreshed_at speaks of
    refreshed_at timestamptz,               -- the rows hold all that had committed by then
    expired      boolean NOT NULL           -- they were dropped, and are not all back yet
);
CREATE INDEX freshness_expired ON incr.freshness (expired) WHERE expired;

SELECT pg_extension_config_dump('incr.freshness', '');

CREATE FUNCTION incr.read(model anyelement)
RETURNS SETOF anyelement LANGUAGE c AS 'MODULE_PATHNAME', 'incr_read';
COMMENT ON FUNCTION incr.read IS
    'read(NULL::model): its stored rows if within max_staleness, else those of its query';

CREATE FUNCTION incr.ephemeral() RETURNS boolean
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'incr_ephemeral';
COMMENT ON FUNCTION incr.ephemeral IS 'internal: refuses to read an ephemeral model''s placeholder';

