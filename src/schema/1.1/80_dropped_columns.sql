
ALTER TABLE incr.model DROP last_owner;
ALTER TABLE incr.test_result DROP private;

-- The library reads columns by position, and a dropped column keeps its place.  So a table that has
-- one is made again, by way of a copy.  Its indexes get their default names.
DO $$
DECLARE
    original text;
    sequence regclass;
    serial name;
BEGIN
    FOR original IN
        SELECT DISTINCT c.oid::regclass::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        JOIN pg_depend ON classid = c.tableoid AND objid = c.oid AND deptype = 'e'
        WHERE relnamespace = 'incr'::regnamespace AND attisdropped
    LOOP
        SELECT pg_get_serial_sequence(original, attname), attname INTO sequence, serial
        FROM pg_attribute WHERE attrelid = original::regclass AND attnum = 1;
        IF sequence IS NOT NULL THEN
            EXECUTE format('ALTER SEQUENCE %s OWNED BY NONE', sequence);
        END IF;
        EXECUTE format('CREATE TABLE incr.copy (LIKE %1$s INCLUDING ALL);
                        INSERT INTO incr.copy TABLE %1$s;
                        ALTER EXTENSION incrmodel DROP TABLE %1$s;
                        DROP TABLE %1$s;
                        CREATE TABLE %1$s (LIKE incr.copy INCLUDING ALL);
                        INSERT INTO %1$s TABLE incr.copy;
                        DROP TABLE incr.copy', original);
        IF sequence IS NOT NULL THEN
            EXECUTE format('ALTER TABLE %1$s OWNER TO %2$s; ALTER SEQUENCE %3$s OWNED BY %1$s.%4$I',
                           original, (SELECT relowner::regrole FROM pg_class WHERE oid = sequence),
                           sequence, serial);
        END IF;
    END LOOP;
END $$;

CREATE UNIQUE INDEX model_live_index ON incr.model (model_id) WHERE version_state = 'live';
