-- How many source rows a cold batch had, by which a backfill tells a purge from a correction.
CREATE TABLE incr.source_count (
    model_id    integer NOT NULL,
    range_start timestamptz NOT NULL,
    run_id      bigint NOT NULL,            -- it holds while the batch is as this run built it
    sources     text NOT NULL,              -- and while the query reads these tables
    source_rows bigint NOT NULL,            -- -1 if they were purged before they could be counted
    PRIMARY KEY (model_id, range_start)
);

-- The versions that a rollback left.  They may hold rows that the live one has yet to read.
CREATE TABLE incr.rolled_back (version_id integer PRIMARY KEY);

INSERT INTO incr.rolled_back
SELECT previous.version_id
FROM incr.model previous JOIN incr.built_definition USING (version_id) JOIN incr.model live USING (model_id)
WHERE previous.version_state = 'previous' AND live.version_state = 'live' AND previous.version_id > live.version_id;

