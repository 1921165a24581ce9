-- The times of a model that are in cold storage, on the ledger's scale.  Ranges of one kind never
-- touch, and their edges are edges in the ledger too.
CREATE TABLE incr.cold (
    model_id    integer NOT NULL,
    kind        "char" NOT NULL,            -- c: cold; r: reopened by a backfill; m: missed a change
    range_start timestamptz NOT NULL,
    range_end   timestamptz NOT NULL,
    PRIMARY KEY (model_id, kind, range_end)
);
SELECT pg_extension_config_dump('incr.cold', '');
