-- What the script from generate.pl calls.  Load test/lib/setup.sql first.

CREATE TABLE public.cases (
    schema name DEFAULT current_schema, model text, query text, config jsonb,
    provable boolean, failed boolean DEFAULT false, changed_rows bigint DEFAULT 0,
    by_keys boolean DEFAULT false);

CREATE PROCEDURE public.add_case(model text, query text, config jsonb, provable boolean)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model(model, query, config => config);
    INSERT INTO public.cases (model, query, config, provable)
    VALUES (model, query, config, provable);
END $$;

-- Raises an error unless the batch state counts the rows of each batch.  Wall-clock bounds may be
-- ambiguous.
CREATE PROCEDURE public.check_ledger(model text)
LANGUAGE plpgsql AS $$
DECLARE
    miscounted boolean;
BEGIN
    EXECUTE format($q$
        SELECT coalesce(sum(row_count), 0) <> (SELECT count(*) FROM %1$I)
               OR bool_or(pg_typeof((NULL::%1$I).ts) <> 'timestamp'::regtype AND batch_start IS NOT NULL
                          AND row_count <> (SELECT count(*) FROM %1$I WHERE ts >= batch_start
                                            AND ts < batch_end AND ts >= '0001-01-01 00:00+00'
                                            AND ts < '10000-01-01 00:00+00'))
        FROM incr.batches WHERE model = %1$L $q$, model)
    INTO miscounted;
    IF miscounted THEN
        RAISE 'the batch state miscounts its rows';
    END IF;
END $$;

-- A change makes the batches around it stale too, which would hide a margin that is too narrow.
CREATE PROCEDURE public.check_batches_alone(model text, query text)
LANGUAGE plpgsql AS $$
DECLARE
    times  timestamptz[];
    moment timestamptz;
BEGIN
    EXECUTE format($q$ SELECT ARRAY(SELECT DISTINCT ts::timestamptz FROM %I
                                    WHERE ts BETWEEN '2000-01-01' AND '2100-01-01') $q$, model)
    INTO times;
    FOREACH moment IN ARRAY times LOOP
        PERFORM incr.backfill(model, moment, moment + interval '1 second');
    END LOOP;
    IF public.oracle(model::regclass, query) <> 0 THEN
        RAISE 'a batch that is built alone differs from the query';
    END IF;
END $$;

-- Runs a mirror, and raises an error if it is wrong afterwards or took the long way without need.
CREATE FUNCTION public.run_mirror(c public.cases, round integer, as_of timestamptz)
RETURNS incr.run_result LANGUAGE plpgsql AS $$
DECLARE
    result incr.run_result := incr.run_model(c.model, as_of => as_of);
    query  text := replace(c.query, 'incr.run_started_at()', format('(%L::timestamptz)', as_of));
BEGIN
    -- Batches promise nothing of a query that is not tracked.
    IF c.config @> '{"track_changes": "auto"}' AND c.config ? 'event_time'
       AND (SELECT untracked <> '{}' FROM incr.status WHERE model = c.model) THEN
        RETURN result;
    END IF;
    IF c.provable AND round > 0 AND result.message ~ 'recomputed everything'
       OR result.message ~ 'keys failed' THEN
        RAISE 'it %', result.message;
    END IF;
    IF public.oracle(c.model::regclass, query) <> 0 THEN
        RAISE 'the table differs from its query';
    END IF;
    IF c.config ?& '{event_time, unique_key}' AND result.status <> 'noop' THEN
        CALL public.check_ledger(c.model);
    END IF;
    IF round = 0 AND c.config ? 'event_time' AND c.query ~ 'RANGE|BETWEEN' AND query = c.query THEN
        CALL public.check_batches_alone(c.model, query);
    END IF;
    RETURN result;
END $$;

-- Runs a history.  It must gain only rows of its query, and then have all those from its old
-- high-water mark on, unless it is a merge that has a later row of the same key.
CREATE FUNCTION public.run_history(c public.cases) RETURNS incr.run_result
LANGUAGE plpgsql AS $$
DECLARE
    mark    text := (SELECT high_mark FROM incr.watermarks WHERE model = c.model);
    ordering text := c.config ->> 'watermark';
    is_due  text := CASE WHEN mark IS NULL THEN 'true' ELSE format('(q.%s < %L) IS NOT TRUE', ordering, mark) END;
    before  text[];
    result  incr.run_result;
    made_up bigint;
    missing bigint;
BEGIN
    IF c.config ? 'unique_key' AND NOT c.config ? 'strategy' THEN
        SELECT is_due || format(' AND NOT EXISTS (SELECT FROM %I t WHERE %s AND (t.%s > q.%3$s'
                                ' OR t.%3$s IS NOT NULL AND q.%3$s IS NULL))', c.model,
                                string_agg(format('t.%s IS NOT DISTINCT FROM q.%1$s', name), ' AND '), ordering)
        INTO is_due FROM jsonb_array_elements_text(c.config -> 'unique_key') name;
    END IF;
    EXECUTE format('SELECT array_agg(t::text) FROM %I t', c.model) INTO before;
    result := incr.run_model(c.model);
    EXECUTE format($q$
        WITH wanted AS MATERIALIZED (SELECT ROW(q.*)::text AS row, %s AS due FROM (%s) q),
             stored AS MATERIALIZED (SELECT t::text FROM %I t)
        SELECT (SELECT count(*) FROM (TABLE stored EXCEPT ALL
                                      (SELECT unnest($1) EXCEPT ALL SELECT row FROM wanted)
                                      EXCEPT ALL SELECT row FROM wanted) d),
               (SELECT count(*) FROM (SELECT row FROM wanted WHERE due EXCEPT ALL TABLE stored) d)
        $q$, is_due, c.query, c.model)
    INTO made_up, missing USING before;
    IF made_up + missing > 0 THEN
        RAISE 'the table gained % rows that its query lacks, and lacks % from the mark % on',
              made_up, missing, mark;
    END IF;
    RETURN result;
END $$;

-- One line for each case that fails in this round.
CREATE FUNCTION public.run_cases(round integer, as_of timestamptz) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    c       public.cases;
    result  incr.run_result;
    detail  text;
BEGIN
    FOR c IN SELECT * FROM public.cases WHERE schema = current_schema AND NOT failed LOOP
        BEGIN
            result := CASE WHEN c.config ? 'watermark' THEN public.run_history(c)
                           ELSE public.run_mirror(c, round, as_of) END;
            UPDATE public.cases
            SET changed_rows = changed_rows + result.inserted + result.updated + result.deleted,
                by_keys = by_keys OR (result.message ~ 'keys? in ') IS TRUE
            WHERE schema = c.schema AND model = c.model AND round > 0;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            UPDATE public.cases SET failed = true WHERE schema = c.schema AND model = c.model;
            RETURN NEXT format('FAIL %s.%s, round %s: %s %s: %s %s',
                               c.schema, c.model, round, SQLERRM, detail, c.config, c.query);
        END;
    END LOOP;
END $$;

-- Drops the models, and counts those that passed: all, the provable ones, those that changed, and
-- those that recomputed keys inside a batch.
CREATE FUNCTION public.end_cases() RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    counts text;
BEGIN
    SELECT format('passed %s %s %s %s', count(*), count(*) FILTER (WHERE provable),
                  count(*) FILTER (WHERE changed_rows > 0), count(*) FILTER (WHERE by_keys))
    INTO counts FROM public.cases WHERE schema = current_schema AND NOT failed;

    PERFORM incr.drop_model(model) FROM public.cases WHERE schema = current_schema;
    DELETE FROM public.cases WHERE schema = current_schema;
    RETURN counts;
END $$;
