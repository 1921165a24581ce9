
-- One row for each time that a data test looked at some rows.
CREATE TABLE incr.test_result (
    result_id   bigserial PRIMARY KEY,
    identity    integer NOT NULL,
    run_id      bigint,                     -- NULL for a call of test()
    tested_at   timestamptz NOT NULL,
    test        text NOT NULL,
    severity    text NOT NULL,
    status      text NOT NULL CHECK (status IN ('pass', 'warn', 'fail')),
    slice       text NOT NULL,
    row_count   bigint,
    failures    bigint NOT NULL,
    sample      jsonb,
    private     boolean NOT NULL            -- the sample may hold values of other relations
);
CREATE INDEX ON incr.test_result (identity, tested_at);

-- The data tests that the stored rows have been through.
ALTER TABLE incr.build ADD tested text[] NOT NULL DEFAULT '{}';

-- The models that have been worked on since their post_hook last ran.
CREATE TABLE incr.owed_hook (
    identity    integer PRIMARY KEY,
    since_run   bigint NOT NULL
);

SELECT pg_extension_config_dump('incr.test_result', '');
SELECT pg_extension_config_dump('incr.test_result_result_id_seq', '');
SELECT pg_extension_config_dump('incr.owed_hook', '');
