
-- pg_dump saves every table and sequence but those that hold OIDs or captured values.  It leaves out
-- the rows of relations and roles that are gone.
DO $$
DECLARE
    saved record;
BEGIN
    FOR saved IN
        SELECT c.oid, relname FROM pg_class c
        JOIN pg_depend ON classid = c.tableoid AND objid = c.oid AND deptype = 'e'
        WHERE relnamespace = 'incr'::regnamespace AND relkind IN ('r', 'S')
          AND relname NOT IN ('queue', 'source_state', 'stale_keys', 'stale_keys_set_id_seq')
    LOOP
        PERFORM pg_extension_config_dump(saved.oid,
            CASE WHEN saved.relname IN ('model', 'detached_partition')
                 THEN 'WHERE relation::oid IN (SELECT oid FROM pg_catalog.pg_class)'
                 WHEN saved.relname IN ('schedule', 'selector')
                 THEN 'WHERE role::oid IN (SELECT oid FROM pg_catalog.pg_roles)'
                 ELSE '' END);
    END LOOP;
END $$;

