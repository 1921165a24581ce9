-- Saved selectors, deploys and sandboxes.

CREATE TABLE incr.selector (
    role        regrole NOT NULL,
    name        text COLLATE "C" NOT NULL,
    sandbox     text COLLATE "C" NOT NULL,  -- empty for production
    selector    text NOT NULL,
    exclude     text,
    search_path text NOT NULL,              -- on which its names are found
    PRIMARY KEY (role, name, sandbox)
);

-- The models that a deploy began with, and has not defined since.
CREATE TABLE incr.awaited (identity integer PRIMARY KEY);

-- The models of sandboxes, with their queries as they were given.
CREATE TABLE incr.trial (
    identity          integer PRIMARY KEY,
    twin_schema       text NOT NULL,        -- where production has, or would have, the model
    query             text NOT NULL,
    incremental_query text
);

SELECT pg_extension_config_dump('incr.selector',
    'WHERE role::oid IN (SELECT oid FROM pg_catalog.pg_roles)');
SELECT pg_extension_config_dump('incr.awaited', '');
SELECT pg_extension_config_dump('incr.trial', '');
