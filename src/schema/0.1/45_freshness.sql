-- How old a model's rows are.
CREATE TABLE incr.freshness (
    identity     integer PRIMARY KEY,
    version      integer NOT NULL,          -- the model_id that refreshed_at speaks of
    refreshed_at timestamptz,               -- the rows hold all that had committed by then
    expired      boolean NOT NULL           -- they were dropped, and are not all back yet
);
CREATE INDEX freshness_expired ON incr.freshness (expired) WHERE expired;

SELECT pg_extension_config_dump('incr.freshness', '');
