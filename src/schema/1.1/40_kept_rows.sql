-- How many source rows a cold batch had, by which a backfill tells a purge from a correction.
CREATE TABLE incr.source_count (
    identity    integer NOT NULL,
    range_start timestamptz NOT NULL,
    run_id      bigint NOT NULL,            -- it holds while the batch is as this run built it
    sources     text NOT NULL,              -- and while the query reads these tables
    source_rows bigint NOT NULL,            -- -1 if they were purged before they could be counted
    PRIMARY KEY (identity, range_start)
);
SELECT pg_extension_config_dump('incr.source_count', '');

-- The versions that a rollback left.  They may hold rows that the live one has yet to read.
CREATE TABLE incr.rolled_back (model_id integer PRIMARY KEY);
SELECT pg_extension_config_dump('incr.rolled_back', '');

INSERT INTO incr.rolled_back
SELECT previous.model_id
FROM incr.model previous JOIN incr.build USING (model_id) JOIN incr.model live USING (identity)
WHERE previous.standing = 'previous' AND live.standing = 'live' AND previous.model_id > live.model_id;

-- These gain an argument.
DO $$
DECLARE
    function regprocedure;
BEGIN
    FOR function IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'incr'::regnamespace
          AND proname IN ('run_model', 'run', 'backfill', 'retry', 'rollback')
    LOOP
        EXECUTE format('DROP FUNCTION %s', function);
    END LOOP;
END $$;
