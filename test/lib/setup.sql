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
-- compared as text, so that 1.0 is not 1.00, under the model's time zone and search path.
CREATE FUNCTION public.oracle(relation regclass, query text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    caller_zone text := current_setting('timezone');
    caller_path text := current_setting('search_path');
    model       incr.models;
    differing   bigint;
BEGIN
    SELECT * INTO model FROM incr.models m WHERE m.model = relation::text;
    IF NOT FOUND AND query IS NULL THEN
        RAISE '% is not a model that % may see', relation, current_user;
    END IF;

    PERFORM set_config('timezone', coalesce(model.timezone, caller_zone), true),
            set_config('search_path', coalesce(model.search_path, caller_path), true);
    EXECUTE format(
        $compare$
        WITH wanted AS MATERIALIZED (SELECT ROW(q.*)::text FROM (%s
                                     ) q),
             stored AS MATERIALIZED (SELECT ROW(t.*)::text FROM %s t)
        SELECT count(*) FROM ((TABLE wanted EXCEPT ALL TABLE stored)
                              UNION ALL (TABLE stored EXCEPT ALL TABLE wanted)) d
        $compare$,
        rtrim(coalesce(query, model.query), E'; \t\r\n'), relation)
    INTO differing;
    PERFORM set_config('timezone', caller_zone, true),
            set_config('search_path', caller_path, true);
    RETURN differing;
END $$;
