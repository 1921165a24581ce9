-- A random walk over what happens to histories: late rows, a late joined row, purges, swapped
-- sources, disabled triggers and changed options.  The reference is the query over a copy of the
-- source that is never purged.
SET ROLE regress_incr_user;
CREATE SCHEMA history_walk;
SET search_path = history_walk, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE feed (id int, day date, shop int, v int);
CREATE TABLE plain (LIKE feed);
ALTER TABLE feed ADD PRIMARY KEY (id);
CREATE TABLE shops (shop int PRIMARY KEY);
INSERT INTO shops VALUES (0);
CREATE TABLE everything (LIKE feed);
CREATE SEQUENCE ids;

-- The days that gained a row after they had lost one.  Only those may be held back, and, in the
-- run after a reload, what is left of a purged day.
CREATE TABLE purged (day date);
CREATE TABLE doubtful (day date, round int);

-- In a query, @ is the source that has a primary key, and # the same rows without one.
-- A model that "replaces" writes a whole day at a time.
CREATE TABLE kind (name text, query text, config jsonb, replaces boolean);
\set totals 'SELECT day, count(*) AS n, sum(v) AS v FROM # GROUP BY 1'
\set joined 'SELECT id, day, v FROM @ JOIN shops USING (shop)'
INSERT INTO kind VALUES
('appended', 'SELECT id, day, v FROM @', '{}', false),
('merged', 'SELECT id, day, v FROM @', '{"unique_key": "id"}', false),
('filtered', 'SELECT id, day, v FROM @ WHERE day > incr.watermark(date ''2000-01-01'')', '{}', false),
('joined', :'joined', '{"unique_key": "id"}', false),
('joined_append', :'joined', '{}', false),
('totals', :'totals', '{"unique_key": "day"}', true),
('monthly_totals', :'totals', '{"strategy": "insert_overwrite", "partition_by": {"field": "day", "granularity": "month"}}', true),
('keyed_totals', replace(:'totals', '#', '@'), '{"unique_key": "day"}', true),
('by_key', 'SELECT id, day, v FROM #', '{"strategy": "delete+insert", "unique_key": "day"}', true),
('by_day', 'SELECT id, day, v FROM @', '{"strategy": "insert_overwrite", "partition_by": "day"}', true);

CREATE FUNCTION pick(count int) RETURNS int LANGUAGE sql RETURN floor(random() * count);

-- Purges take settled rows, and only those that the joined table has let in.
CREATE FUNCTION change_source(round int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    today date := date '2025-01-20' + round;
    gap text := (ARRAY['swap', 'disable', 'reload', 'none', 'none', 'none'])[1 + pick(6)];
    arrived int := nextval('ids');
BEGIN
    IF gap = 'disable' THEN
        ALTER TABLE feed DISABLE TRIGGER USER;
        ALTER TABLE plain DISABLE TRIGGER USER;
    END IF;
    IF pick(3) = 0 THEN
        WITH gone AS (DELETE FROM feed WHERE day < today - 5 AND shop IN (TABLE shops)
                                         AND (day < today - 8 OR pick(4) = 0) RETURNING day)
        INSERT INTO purged TABLE gone;
    END IF;
    INSERT INTO feed
    SELECT nextval('ids'), today - CASE WHEN i > 1 THEN pick(CASE pick(4) WHEN 0 THEN 12 ELSE 3 END) ELSE 0 END,
           CASE WHEN i > 1 THEN pick((SELECT count(*)::int + 1 FROM shops)) ELSE 0 END, 1 + pick(100)
    FROM generate_series(1, 1 + pick(6)) i;
    IF pick(4) = 0 THEN
        INSERT INTO shops SELECT count(*) FROM shops;
    END IF;
    DELETE FROM plain WHERE id NOT IN (SELECT id FROM feed);
    INSERT INTO plain SELECT * FROM feed WHERE id > arrived;
    INSERT INTO everything SELECT * FROM feed WHERE id > arrived;
    INSERT INTO doubtful SELECT day, round FROM feed WHERE id > arrived AND day IN (TABLE purged);

    IF gap = 'disable' THEN
        ALTER TABLE feed ENABLE TRIGGER USER;
        ALTER TABLE plain ENABLE TRIGGER USER;
    ELSIF gap = 'swap' THEN
        DROP TABLE feed;
        CREATE TABLE feed AS TABLE plain;
        ALTER TABLE feed ADD PRIMARY KEY (id);
        DROP TABLE plain;
        CREATE TABLE plain AS TABLE feed;
    ELSIF gap = 'reload' THEN
        TRUNCATE feed;
        INSERT INTO feed TABLE plain;
        DELETE FROM plain;
        INSERT INTO plain TABLE feed;
    END IF;
    RETURN gap;
END $$;

-- A grace is given only with tracking: without, it is the user's limit on late rows.
CREATE FUNCTION other_options(k kind) RETURNS jsonb LANGUAGE sql RETURN
    CASE pick(6) WHEN 0 THEN '{"track_changes": false, "grace": null}'
                 WHEN 1 THEN jsonb_build_object('track_changes', 'auto', 'grace', 1 + pick(12) || ' days')
                 WHEN 2 THEN '{"track_changes": "auto", "grace": null}'
                 WHEN 3 THEN CASE WHEN k.config ? 'partition_by' THEN '{}'::jsonb
                                  ELSE jsonb_build_object('partition_by', CASE pick(2) WHEN 0 THEN 'day' END) END
                 WHEN 4 THEN CASE WHEN k.name IN ('appended', 'joined_append')
                                  THEN jsonb_build_object('unique_key', CASE pick(2) WHEN 0 THEN 'id' END)
                                  ELSE '{}' END
                 ELSE jsonb_build_object('on_schema_change', (ARRAY['ignore', 'sync_all_columns'])[1 + pick(2)]) END;

-- Whether one query has a row that another lacks, on the days that meet a condition.
CREATE FUNCTION exceeds(a text, b text, days text DEFAULT 'true') RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    found boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT a::text FROM (%s) a WHERE %s EXCEPT ALL SELECT b::text FROM (%s) b)', a, days, b)
    INTO found;
    RETURN found;
END $$;

CREATE FUNCTION find_fault(k kind, round int, gap text, result text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stored text := 'TABLE ' || k.name;
    wanted text := regexp_replace(k.query, '[@#]', 'everything');
    doubtful text := CASE WHEN k.replaces THEN 'day IN (SELECT day FROM doubtful)' ELSE 'false' END;
BEGIN
    RETURN CASE
        WHEN result LIKE 'error%' THEN 'failed'
        WHEN result LIKE '%stale' AND NOT (k.replaces AND (EXISTS (TABLE doubtful) OR gap = 'reload')) THEN 'is stale'
        WHEN exceeds(wanted, stored, 'NOT ' || doubtful) THEN 'lacks a row'
        WHEN exceeds(stored, wanted, 'NOT ' || doubtful) OR exceeds(stored, wanted || ' UNION ALL TABLE before')
        THEN 'has a wrong row'
        WHEN exceeds('TABLE before', stored, doubtful) THEN 'lost a row'
        WHEN result LIKE '%ok' AND exceeds(wanted, stored, format('day IN (SELECT day FROM doubtful WHERE round = %s)', round))
        THEN 'says nothing of a row that it lacks' END;
END $$;

CREATE FUNCTION walk(seed float8, rounds int, OUT compared int, OUT held int, OUT wrong text[])
LANGUAGE plpgsql AS $$
DECLARE
    k kind;
    gap text;
    result text;
    fault text;
BEGIN
    PERFORM setseed(seed);
    compared := 0;
    held := 0;
    FOR round IN 1..rounds LOOP
        gap := change_source(round);
        FOR k IN TABLE kind LOOP
            IF pick(4) = 0 THEN
                PERFORM incr.alter_model(k.name, other_options(k));
            END IF;
            EXECUTE format('CREATE TABLE before AS TABLE %s', k.name);
            result := outcome(k.name);
            fault := find_fault(k, round, gap, result);
            DROP TABLE before;
            compared := compared + 1;
            held := held + (result LIKE '%stale')::int;
            IF fault IS NOT NULL THEN
                wrong := wrong || format('%s %s in round %s, after %s: %s', k.name, fault, round, gap, result);
            END IF;
        END LOOP;
        EXIT WHEN wrong IS NOT NULL;
    END LOOP;
END $$;

SELECT count(incr.create_model(name, replace(replace(query, '@', 'feed'), '#', 'plain'),
                               watermark => 'day', config => config))
FROM kind;

-- HISTORY_SEED, from -1 to 1, gives another walk.
\set seed 0.5
\getenv seed HISTORY_SEED
SELECT compared, held > 0 AS some_were_held, wrong FROM walk(:seed, 22);

DROP SCHEMA history_walk CASCADE;
