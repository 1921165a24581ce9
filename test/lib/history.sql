\set ECHO none
-- For the tests of histories: terse output, and a run as one line.
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION run(model text, as_of text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT format('%s +%s ~%s -%s', status, inserted, updated, deleted)
           || coalesce(': ' || message, '')
    FROM incr.run_model(model, as_of => as_of, on_error => 'return')
$$;

CREATE FUNCTION high_mark(name text) RETURNS text LANGUAGE sql AS $$
    SELECT high_mark FROM incr.watermarks WHERE model = name
$$;

-- The same with only the first words of why rows are held back, and then the model's state.
CREATE FUNCTION outcome(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := regexp_replace(run(name), 'rows are held back, because ((\S+ ?){4}).*', 'held (\1...)');
BEGIN
    RETURN result || ', ' || (SELECT state FROM incr.status WHERE model = name);
END $$;
\set ECHO all
