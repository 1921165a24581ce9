-- What the script from generate.pl calls.  Load test/lib/setup.sql first.

CREATE TABLE public.cases (
    schema name DEFAULT current_schema, model text, query text, config jsonb,
    provable boolean, failed boolean DEFAULT false, changed_rows bigint DEFAULT 0);

CREATE PROCEDURE public.add_case(model text, query text, config jsonb, provable boolean)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model(model, query,
                              config => config || '{"track_changes": true, "max_delete": 1}');
    INSERT INTO public.cases (model, query, config, provable)
    VALUES (model, query, config, provable);
END $$;

-- Runs a model, and raises an error if it is wrong afterwards or took the long way without need.
CREATE FUNCTION public.run_case(c public.cases, round integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    result incr.run_result := incr.run_model(c.model);
BEGIN
    IF c.provable AND round > 0 AND result.message ~ 'recomputed everything' THEN
        RAISE 'it %', result.message;
    END IF;
    IF public.oracle(c.model::regclass, c.query) <> 0 THEN
        RAISE 'the table differs from its query';
    END IF;
    RETURN result.inserted + result.updated + result.deleted;
END $$;

-- One line for each case that fails in this round.
CREATE FUNCTION public.run_cases(round integer) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    c       public.cases;
    changed bigint;
    detail  text;
BEGIN
    FOR c IN SELECT * FROM public.cases WHERE schema = current_schema AND NOT failed LOOP
        BEGIN
            changed := public.run_case(c, round);
            UPDATE public.cases SET changed_rows = changed_rows + changed
            WHERE schema = c.schema AND model = c.model AND round > 0;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            UPDATE public.cases SET failed = true WHERE schema = c.schema AND model = c.model;
            RETURN NEXT format('FAIL %s.%s, round %s: %s %s: %s %s',
                               c.schema, c.model, round, SQLERRM, detail, c.config, c.query);
        END;
    END LOOP;
END $$;

-- Drops the models, and counts those that passed: all, the provable ones, and those that changed.
CREATE FUNCTION public.end_cases() RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    counts text;
BEGIN
    SELECT format('passed %s %s %s', count(*), count(*) FILTER (WHERE provable),
                  count(*) FILTER (WHERE changed_rows > 0))
    INTO counts FROM public.cases WHERE schema = current_schema AND NOT failed;

    PERFORM incr.drop_model(model) FROM public.cases WHERE schema = current_schema;
    DELETE FROM public.cases WHERE schema = current_schema;
    RETURN counts;
END $$;
