-- Makes models of a query of sqlsmith's, and runs them between changes.  Load sources.sql first.
SET search_path = smith;

-- The models that a query can give.  {time} and {key} stand for columns of the query.
CREATE TYPE shape AS (name text, query text, config jsonb, oracle text);
CREATE FUNCTION shapes() RETURNS SETOF shape LANGUAGE sql AS $$
    WITH part (whole, grouped, rolled_up) AS (VALUES (
        '{query}',
        'SELECT {key} AS k, count(*) AS n, max(q::text) AS last FROM ({query}) q GROUP BY 1',
        'SELECT date_trunc(''day'', {time}) AS day, {key} AS k, count(*) AS n FROM ({query}) q GROUP BY 1, 2'))
    SELECT name, query, config::jsonb, oracle FROM part, LATERAL (VALUES
        ('table', whole, '{"max_delete": 1}', 'equal'),
        ('materialized_view', whole, '{"strategy": "materialized_view"}', 'equal'),
        ('view', whole, '{"strategy": "view"}', 'child'),
        ('ephemeral', whole, '{"strategy": "ephemeral"}', 'child'),
        ('sliced', whole, '{"slice_by": "{key}"}', 'equal'),
        ('keyed', grouped, '{"unique_key": "k"}', 'equal'),
        ('batched', whole, '{"event_time": "{time}", "track_changes": true}', 'equal'),
        ('batched by key', rolled_up,
         '{"event_time": "day", "unique_key": "day, k", "track_changes": true, "partition_size": "day"}', 'equal'),
        ('append', whole, '{"watermark": "{time}", "grace": "1 day", "on_source_update": "append"}', 'from mark'),
        ('merge', rolled_up, '{"watermark": "day", "unique_key": "day, k", "on_source_delete": "replace"}', 'from mark'),
        ('merge that keeps purged rows', rolled_up, '{"watermark": "day", "unique_key": "day, k"}', 'keys from mark'),
        ('merge that deletes', grouped, '{"strategy": "merge", "unique_key": "k", "hard_deletes": "delete"}', 'equal'),
        ('delete+insert', whole, '{"strategy": "delete+insert", "unique_key": "{key}", "on_source_delete": "replace"}',
         'contains'),
        ('insert_overwrite', rolled_up,
         '{"strategy": "insert_overwrite", "partition_by": {"field": "day", "granularity": "day"},
           "on_source_delete": "replace"}', 'contains'),
        ('snapshot', grouped, '{"strategy": "snapshot", "unique_key": "k", "hard_deletes": "invalidate"}', 'open')
    ) s (name, query, config, oracle)
$$;

-- Whether the query works, at a bearable cost.  A steady one must also have rows, or it shows little.
CREATE FUNCTION is_usable(query text, steady boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
    size bigint;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    IF (plan #>> '{0, Plan, Total Cost}')::float8 > 2000 THEN
        RETURN false;
    END IF;
    EXECUTE format('SELECT count(q::text) FROM (%s) q', query) INTO size;
    RETURN size BETWEEN steady::integer AND 300;
EXCEPTION WHEN OTHERS THEN
    RETURN false;
END $$;

CREATE FUNCTION some_column(relation regclass, types regtype[]) RETURNS name LANGUAGE sql AS $$
    SELECT attname FROM pg_attribute
    WHERE attrelid = relation AND attnum > 0 AND (types IS NULL OR atttypid = ANY (types))
    ORDER BY random() LIMIT 1
$$;

-- Some shape that the query's columns allow, filled in.
CREATE FUNCTION some_shape(given text) RETURNS shape LANGUAGE plpgsql AS $$
DECLARE
    key   text;
    stamp text;
    s     shape;
BEGIN
    EXECUTE format('CREATE TABLE columns AS %s WITH NO DATA', given);
    key := some_column('columns', NULL);
    stamp := some_column('columns', '{timestamptz, date}');
    DROP TABLE columns;

    SELECT * INTO s FROM shapes() o WHERE stamp IS NOT NULL OR o::text !~ '{time}' ORDER BY random() LIMIT 1;
    stamp := coalesce(stamp, '');
    s.config := replace(replace(s.config::text, '{key}', key), '{time}', stamp);
    s.query := replace(replace(replace(s.query, '{key}', key), '{time}', stamp), '{query}', given);
    RETURN s;
END $$;

CREATE FUNCTION rows_lacking(query text, condition text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    lacking bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (SELECT q::text FROM (%s) q WHERE %s EXCEPT ALL SELECT m::text FROM m) d',
                   query, condition) INTO lacking;
    RETURN lacking;
END $$;

-- How many rows are wrong after a run that began with this high-water mark.
CREATE FUNCTION wrong_rows(s shape, mark text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    lacking bigint;
BEGIN
    CASE s.oracle
    WHEN 'equal' THEN
        RETURN public.oracle('m', s.query);
    WHEN 'child' THEN
        RETURN public.oracle('child', s.query);
    WHEN 'contains' THEN
        RETURN rows_lacking(s.query, 'true');
    WHEN 'from mark' THEN
        RETURN rows_lacking(s.query, format('(q.%I < %L) IS NOT TRUE', s.config ->> 'watermark', mark));
    WHEN 'keys from mark' THEN
        EXECUTE format('SELECT count(*) FROM (SELECT day, k FROM (%s) q WHERE (day <= %L) IS NOT TRUE AND day IS NOT NULL
                                              EXCEPT SELECT day, k FROM m) d', s.query, mark) INTO lacking;
        RETURN lacking;
    WHEN 'open' THEN
        CREATE OR REPLACE VIEW open_versions AS SELECT k, n, last FROM m WHERE valid_to IS NULL;
        RETURN public.oracle('open_versions', s.query);
    END CASE;
END $$;

-- Returns the number of rows that the runs after the first have written.
CREATE FUNCTION exercise(s shape, steady boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    written bigint := 0;
    mark    text;
    wrong   bigint;
BEGIN
    PERFORM incr.create_model('m', s.query, config => s.config);
    IF s.oracle = 'child' THEN
        PERFORM incr.create_model('child', 'TABLE m', config => '{"slice_by": "c0"}');
    END IF;
    FOR round IN 0..5 LOOP
        mark := (SELECT high_mark FROM incr.watermarks);
        SELECT written + sum(inserted + updated + deleted) * sign(round) INTO written FROM incr.run('m+');
        wrong := CASE WHEN steady THEN wrong_rows(s, mark) END;
        IF wrong > 0 THEN
            RAISE '% rows are wrong in round %', wrong, round;
        END IF;
        CALL change_rows();
    END LOOP;
    PERFORM FROM incr.explain('m');
    PERFORM FROM incr.plan('m');
    RETURN written;
END $$;

-- Prints "skipped", "refused", "passed ROWS SHAPE" or "FAIL ...", and leaves all as it was.  A steady
-- query depends only on its tables, so no model of it may be refused.  Of another, any error but an
-- internal one will do.
CREATE FUNCTION try_query(seed integer, query text, steady boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    s       shape;
    outcome text := 'skipped';
    detail  text;
BEGIN
    IF is_usable(query, steady) THEN
        PERFORM setseed(hashint4(seed) / 2147483648.0);
        s := some_shape(query);
        outcome := format('passed %s %s', exercise(s, steady), s.name);
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
WHEN SQLSTATE 'UNDO0' THEN
    RETURN outcome;
WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    IF NOT steady AND SQLSTATE NOT LIKE 'XX%' THEN
        RETURN 'refused';
    END IF;
    RETURN format('FAIL %s %s %s: try_query(%s, %L, %s), as %s %s', SQLSTATE, SQLERRM, detail,
                  seed, query, steady::text, s.name, s.config);
END $$;
