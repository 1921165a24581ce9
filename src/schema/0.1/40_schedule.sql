-- Schedules.  Each has a pg_cron job, which only names it, so no user's text becomes SQL there.

CREATE TABLE incr.schedule (
    role        regrole NOT NULL,           -- the job logs in as this role
    name        text COLLATE "C" NOT NULL,
    selector    text NOT NULL,
    identity    integer,                    -- if the selector is one model's name
    search_path text NOT NULL,              -- on which the selector's names are found
    cron        text NOT NULL,
    options     jsonb NOT NULL,
    changed_at  timestamptz NOT NULL,
    PRIMARY KEY (role, name)
);
CREATE INDEX ON incr.schedule (identity);

SELECT pg_extension_config_dump('incr.schedule',
    'WHERE role::oid IN (SELECT oid FROM pg_catalog.pg_roles)');
