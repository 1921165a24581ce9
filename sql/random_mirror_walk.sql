-- Seeded walks over what users do to a mirror and its child: bad rows, failing tests, capped runs,
-- redefinitions, rollbacks, backfills, retries, vars and expiry.  A run that says that it is through
-- must leave the query's rows, and once the data is good again, one must be.
\set schema mirror_walk
\i sql/include/begin.sql
SET client_min_messages = error;

CREATE TABLE steps (seed integer, step serial, action text, outcome text, fault text);

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS $$
    SELECT choices[1 + floor(random() * cardinality(choices))]
$$;
CREATE FUNCTION upto(n integer) RETURNS integer LANGUAGE sql AS $$ SELECT 1 + floor(random() * n) $$;
CREATE FUNCTION day() RETURNS text LANGUAGE sql AS $$
    SELECT quote_literal(timestamp '2025-01-27' + upto(8) * interval '20 hours')
$$;

-- A v of 0 makes the query fail, and a k of 4 its test.
CREATE FUNCTION any_query() RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT %s AS id, %s AS ts, e.k, %s AS v%s FROM events e%s',
                  pick('e.id', 'e.id', 'e.id', 'e.id::numeric'),
                  pick('e.ts', 'e.ts', 'e.ts', 'e.ts::date', $t$e.ts + interval '1 day'$t$),
                  pick('100 / e.v', '200 / e.v', $v$incr.var('x', 1) * 100 / e.v$v$,
                       'min(100 / e.v) OVER (PARTITION BY e.k)'),
                  pick('', '', '', ', e.ts AS seen', ', (SELECT w FROM kinds WHERE k = e.k) AS w'),
                  pick('', '', ' WHERE e.id % 4 > 0', ' JOIN kinds d ON d.k = e.k AND d.w < 3'))
$$;
-- Under a materialized view, the parent's columns could not change their types.
CREATE FUNCTION any_layout(name text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT pick('{"event_time": "ts"}', '{"event_time": "ts", "unique_key": "id"}',
                '{"event_time": "ts", "unique_key": "id", "partition_size": "day"}',
                '{"event_time": "ts", "unique_key": "id", "partition_size": "none"}',
                '{"event_time": "ts", "unique_key": "id", "batch_size": "week"}',
                '{"unique_key": "id"}', '{"unique_key": "id", "slice_by": "k"}', '{"slice_by": "k"}',
                '{"unique_key": "id", "partition_by": "k"}', '{}',
                CASE name WHEN 'parent' THEN '{"strategy": "materialized_view"}' ELSE '{}' END)::jsonb
$$;
CREATE FUNCTION any_option() RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object(name, pick(VARIADIC choices)::jsonb)
    FROM (VALUES ('max_batches', ARRAY['1', '2', 'null']),
                 ('begin', ARRAY['"2025-01-29"', '"2025-02-01"', 'null']),
                 ('begin', ARRAY['"2025-01-28"', '"2025-01-31"']),
                 ('newest_first', ARRAY['true', 'null']),
                 ('timezone', ARRAY['"Asia/Tokyo"', '"UTC"']),
                 ('keep_previous', ARRAY['"1 day"', '"1 day"', 'null']),
                 ('vars', ARRAY['{"x": 2}', 'null']),
                 ('expires_after', ARRAY['"1 ms"', 'null']),
                 ('on_schema_change', ARRAY['"sync_all_columns"', 'null']),
                 ('tests', ARRAY['[{"accepted_values": "k", "values": [1, 2, 3]}]', 'null'])) o (name, choices)
    ORDER BY random() LIMIT 1
$$;

CREATE FUNCTION any_change() RETURNS text LANGUAGE sql AS $$
    SELECT pick(format('UPDATE events SET ts = %s WHERE id = %s', day(), upto(40)),
                format('UPDATE events SET ts = %s, k = %s WHERE id %% 9 = %s', day(), upto(3), upto(8)),
                format('UPDATE events SET ts = NULL WHERE id = %s', upto(40)),
                format('UPDATE events SET v = %s WHERE id = %s', upto(9), upto(40)),
                format('UPDATE events SET %s WHERE id = %s', pick('v = 0', 'k = 4'), upto(40)),
                format('INSERT INTO events VALUES (%s, %s, %s, 1)', upto(60), day(), upto(3)),
                format('DELETE FROM events WHERE id = %s', upto(40)),
                format('DELETE FROM events WHERE ts = %s', day()),
                format('UPDATE kinds SET w = %s WHERE k = %s', upto(3), upto(3)),
                'CREATE TABLE copy AS TABLE events; TRUNCATE events;'
                ' INSERT INTO events SELECT * FROM copy WHERE id % 17 > 0; DROP TABLE copy',
                'CALL heal()', 'CALL heal()')
$$;
CREATE PROCEDURE heal() LANGUAGE plpgsql AS $$
BEGIN
    UPDATE events SET v = greatest(v, 1), k = least(k, 3) WHERE v = 0 OR k = 4;
    DELETE FROM events a USING events b WHERE a.id = b.id AND a.ctid < b.ctid;
END $$;

CREATE FUNCTION run_by(command text, name text, arguments text DEFAULT '') RETURNS text LANGUAGE sql AS $$
    SELECT format($r$SELECT format('%%s: %%s', status, message) FROM incr.%s(%L, %s on_error => 'return')$r$,
                  command, name, arguments)
$$;
CREATE FUNCTION any_command(name text) RETURNS text LANGUAGE sql AS $$
    SELECT pick(
        format('SELECT incr.alter_model(%L, %L)', name, any_option()),
        format('SELECT incr.alter_model(%L, %L)', name, any_option()),
        format('SELECT incr.create_model(%L, %L, config => %L)', name,
               CASE name WHEN 'parent' THEN any_query() ELSE query END, config),
        format('SELECT incr.create_model(%L, %L, config => %L)', name, query,
               any_layout(name) || jsonb_build_object('keep_previous', config -> 'keep_previous')),
        format('SELECT incr.rollback(%L)', name),
        format('SELECT incr.invalidate(%L)', name),
        run_by('retry', name), run_by('run', name),
        run_by('run_model', name, pick('full_refresh => true,', $v$vars => '{"x": 3}',$v$)),
        run_by('backfill', name, CASE strategy WHEN 'microbatch' THEN
            pick(format('%s, NULL,', day()), format('NULL, %s,', day())) END))
    FROM incr.models WHERE model = name
$$;

-- What is wrong with a model that should be up to date; or NULL.
CREATE FUNCTION fault_of(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    m      incr.models := (SELECT m FROM incr.models m WHERE model = name);
    query  text := replace(m.query, $v$incr.var('x', 1)$v$, coalesce(m.config #>> '{vars,x}', '1'));
    stored bigint;
BEGIN
    -- A materialized view cannot be tracked, so only its recent batches are followed.
    IF (name, m.strategy) = ('child', 'microbatch')
       AND (SELECT relkind FROM pg_class WHERE oid = 'parent'::regclass) = 'm' THEN
        RETURN NULL;
    END IF;
    IF m.config ? 'begin' THEN
        query := format('SELECT * FROM (%s) q WHERE ts IS NULL OR ts >= date_trunc(%L, %L::timestamptz)', query,
                        CASE WHEN m.config ->> 'batch_size' ~ 'week|7' THEN 'week' ELSE 'day' END,
                        m.config ->> 'begin');
    END IF;
    -- Under sync_all_columns, the table may have another order and wider types.
    query := (SELECT format('SELECT %s FROM (%s) q', string_agg(
                         format('%I::%s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum), query)
              FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped);
    EXECUTE format('SELECT count(*) FROM %I', name) INTO stored;
    RETURN CASE WHEN oracle(name::regclass, query) > 0 THEN 'differs from its query'
                WHEN stored <> (SELECT sum(row_count) FROM incr.batches WHERE model = name) THEN 'is miscounted' END;
END $$;

-- Returns whether it was an ordinary run that got through.
CREATE FUNCTION take(seed integer, action text, checked text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
    fault   text;
    through boolean;
BEGIN
    BEGIN
        IF action ~ '^SELECT' THEN EXECUTE action INTO outcome; ELSE EXECUTE action; END IF;
    EXCEPTION WHEN OTHERS THEN
        outcome := 'refused: ' || SQLERRM;
        fault := CASE WHEN SQLSTATE = 'XX000' THEN 'an internal error' END;
    END;
    through := checked IS NOT NULL AND outcome ~ '^(success|noop): (?!max_batches)';
    INSERT INTO steps (seed, action, outcome, fault)
    VALUES (seed, action, outcome, CASE WHEN through THEN fault_of(checked) ELSE fault END);
    RETURN through;
END $$;

CREATE PROCEDURE walk(seed integer, length integer) LANGUAGE plpgsql AS $$
DECLARE
    name    text;
    through boolean;
BEGIN
    PERFORM setseed(1.0 / seed);
    PERFORM take(seed, $s$
        CREATE TABLE kinds AS SELECT k, 1 AS w FROM generate_series(1, 4) k;
        CREATE TABLE events AS
            SELECT id, timestamptz '2025-01-27' + id * interval '4 hours' AS ts, id % 3 + 1 AS k, 1 AS v
            FROM generate_series(1, 40) id $s$);
    IF random() < 0.5 THEN
        PERFORM take(seed, 'CREATE INDEX ON events (ts)');
    END IF;
    PERFORM take(seed, format('SELECT incr.create_model(''parent'', %L, config => %L)',
                              any_query(), any_layout('parent')));
    PERFORM take(seed, format('SELECT incr.create_model(''child'', %L, config => %L)',
                              'SELECT id, ts, k, v FROM parent', any_layout('child')));
    FOR i IN 1..6 LOOP
        PERFORM take(seed, format('SELECT incr.alter_model(%L, %L)', pick('parent', 'parent', 'child'), any_option()));
    END LOOP;
    -- A published table is changed in place, or not at all.
    IF random() < 0.25 THEN
        PERFORM take(seed, $p$CREATE PUBLICATION mirror_walk FOR TABLE parent WITH (publish = 'insert')$p$);
    END IF;
    FOR i IN 1..length LOOP
        COMMIT;
        name := pick('parent', 'parent', 'parent', 'child');
        CASE upto(3)
            WHEN 1 THEN PERFORM take(seed, any_change());
            WHEN 2 THEN PERFORM take(seed, any_command(name));
            ELSE PERFORM take(seed, run_by('run_model', name), name);
        END CASE;
    END LOOP;

    PERFORM take(seed, 'CALL heal(); DROP PUBLICATION IF EXISTS mirror_walk');
    FOREACH name IN ARRAY '{parent, child}'::text[] LOOP
        FOR i IN 1..20 LOOP
            COMMIT;
            through := take(seed, run_by('run_model', name), name);
            EXIT WHEN through;
        END LOOP;
        UPDATE steps SET fault = 'never gets through' WHERE NOT through AND step = (SELECT max(step) FROM steps);
    END LOOP;
    COMMIT;
    PERFORM take(seed, $s$SELECT incr.drop_model('parent', cascade => true)$s$);
    PERFORM take(seed, 'DROP TABLE events, kinds');
END $$;

SELECT format('CALL walk(%s, 60)', seed) FROM generate_series(1, 8) seed \gexec

-- To look into a fault, take the actions of its seed from this table.
SELECT seed, step, fault, outcome FROM steps WHERE fault IS NOT NULL ORDER BY step;

SELECT kind, EXISTS (SELECT FROM steps WHERE outcome ~ kind) AS was_met
FROM unnest('{^noop, ^partial, ^error, max_batches leaves, rebuilt, recomputed \\d+ key}'::text[]) kind;

DROP SCHEMA mirror_walk CASCADE;
