-- What the tests of change tracking share.  It makes its objects in the current schema.

-- One row at noon on each of 1 to 9 January.  Only 2 and 7 January have k = 2.
CREATE FUNCTION sample(OUT id int, OUT ts timestamptz, OUT k int, OUT v int) RETURNS SETOF record
LANGUAGE sql AS $$
    SELECT i, timestamptz '2024-12-31 12:00+00' + i * interval '24 hours', i % 5, i * 10
    FROM generate_series(1, 9) i
$$;

-- A model that sums a table by day.
CREATE FUNCTION create_daily(model text, source text) RETURNS text
LANGUAGE sql AS $$
    SELECT incr.create_model(model, format(
        'SELECT date_trunc(''day'', ts) AS day, sum(v) AS v, max(k) AS k FROM %s GROUP BY 1', source),
        event_time => 'day')
$$;

-- What the last run of a model did: the days with rows that it computed, and whether it
-- wrote any.  It ends with WRONG unless the model equals its query.
CREATE FUNCTION last_run(name text) RETURNS text
LANGUAGE sql AS $$
    SELECT concat_ws(' ', r.status,
        (SELECT 'days ' || string_agg(to_char(b.batch_start AT TIME ZONE 'UTC', 'FMDDD'), ','
                                      ORDER BY b.batch_start)
         FROM incr.batches b WHERE b.run_id = r.run_id AND b.model = r.model AND b.row_count > 0),
        CASE WHEN r.inserted + r.updated + r.deleted > 0 THEN 'wrote' END,
        CASE WHEN public.oracle(name::regclass) <> 0 THEN 'WRONG' END)
    FROM incr.runs r WHERE r.model = name::regclass::text ORDER BY r.run_id DESC LIMIT 1
$$;

-- Run a model in this transaction, and say what it did.
CREATE FUNCTION step(name text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.run_model(name);
    RETURN last_run(name);
END $$;
