-- What every test starts from: the extension, an ordinary role and the oracle.

CREATE EXTENSION incrmodel;

DO $$
BEGIN
    IF to_regrole('regress_incr_user') IS NULL THEN
        CREATE ROLE regress_incr_user LOGIN;
    END IF;
    EXECUTE format('GRANT CREATE ON DATABASE %I TO regress_incr_user', current_database());
END $$;
GRANT CREATE ON SCHEMA public TO regress_incr_user;

-- How many rows are in only one of a model's table and its query (or the given query).  Rows are
-- compared as text, so that 1.0 is not 1.00, under the model's time zone and search path.  Of an
-- audit column, such as "now() AS loaded_at", it counts only whether it is NULL.
CREATE FUNCTION public.oracle(relation regclass, query text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    caller_zone text := current_setting('timezone');
    caller_path text := current_setting('search_path');
    model       incr.models;
    columns     text;
    differing   bigint;
BEGIN
    SELECT * INTO model FROM incr.models m WHERE m.model = relation::text;
    IF NOT FOUND AND query IS NULL THEN
        RAISE '% is not a model that % may see', relation, current_user;
    END IF;

    query := rtrim(coalesce(query, model.query), E'; \t\r\n');
    SELECT CASE WHEN bool_or(is_audit) THEN
               string_agg(format('r.%I', attname) || CASE WHEN is_audit THEN ' IS NULL' ELSE '' END,
                          ', ' ORDER BY attnum)
           ELSE 'r.*' END
    INTO columns
    FROM pg_attribute,
         LATERAL (SELECT CASE WHEN attname ~ '^\w+$' THEN query ~* format(
             '(SELECT|,)\s+(now\(\)|(clock_|current_|local)timestamp(\(\d?\))?) AS %s\M', attname) END) s (is_audit)
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped;

    PERFORM set_config('timezone', coalesce(model.timezone, caller_zone), true),
            set_config('search_path', coalesce(model.search_path, caller_path), true);
    EXECUTE format(
        $compare$
        WITH wanted AS MATERIALIZED (SELECT ROW(%3$s)::text FROM (%1$s
                                     ) r),
             stored AS MATERIALIZED (SELECT ROW(%3$s)::text FROM %2$s r)
        SELECT count(*) FROM ((TABLE wanted EXCEPT ALL TABLE stored)
                              UNION ALL (TABLE stored EXCEPT ALL TABLE wanted)) d
        $compare$,
        query, relation, columns)
    INTO differing;
    PERFORM set_config('timezone', caller_zone, true),
            set_config('search_path', caller_path, true);
    RETURN differing;
END $$;
