-- Random changes to two sources.  After each round, every history must equal a table that plain SQL
-- has kept by the rules of its strategy.  Deletes and updates are taken as they come here;
-- random_history_walk.sql has them as purges.
SET ROLE regress_incr_user;
CREATE SCHEMA chance;
SET search_path = chance, public;
\i test/lib/history.sql
SET client_min_messages = error;

-- A log of versions, and a table of current rows.  n and ts say the same, as a number and a time.
CREATE TABLE log (a int, b text, n int, ts timestamptz, v int, gone boolean,
                  UNIQUE NULLS NOT DISTINCT (a, b, n));
CREATE TABLE cur (a int, b text, v int, UNIQUE NULLS NOT DISTINCT (a, b));
CREATE TABLE arrived (n int);
CREATE TABLE seen (LIKE log);
CREATE VIEW latest AS SELECT DISTINCT ON (a, b) * FROM log ORDER BY a, b, n DESC;
CREATE VIEW latest_seen AS SELECT DISTINCT ON (a, b) * FROM seen ORDER BY a, b, n DESC;

-- In a reference, @ is its table, and seen has the rows that the run is to read.
CREATE TABLE kind (name text, query text, config jsonb, reference text);
INSERT INTO kind VALUES
('merge', 'TABLE log', '{"unique_key": "a, b", "partition_by": {"field": "v", "interval": 4}}', $$
    DELETE FROM @ t USING latest_seen s WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b) AND s.n >= t.n;
    INSERT INTO @ SELECT * FROM latest_seen s
    WHERE NOT EXISTS (SELECT FROM @ t WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b)) $$),
('tombstones', 'TABLE log', '{"unique_key": "a, b", "delete_when": "gone"}', $$
    DELETE FROM @ t USING latest s JOIN seen k ON (k.a, k.b) IS NOT DISTINCT FROM (s.a, s.b)
    WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b) AND s.n >= t.n;
    INSERT INTO @ SELECT * FROM latest s
    WHERE EXISTS (SELECT FROM seen k WHERE (k.a, k.b) IS NOT DISTINCT FROM (s.a, s.b))
    AND NOT EXISTS (SELECT FROM @ t WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b)) $$),
('append', 'SELECT n, ts, v % 2 AS odd FROM log', '{"on_source_update": "append"}',
    'INSERT INTO @ SELECT n, ts, v % 2 FROM seen EXCEPT ALL TABLE @'),
('append_keyed', 'TABLE log', '{"strategy": "append", "unique_key": "a, b"}', $$
    INSERT INTO @ SELECT * FROM latest_seen s
    WHERE NOT EXISTS (SELECT FROM @ t WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b)) $$),
('replace', 'TABLE log', '{"strategy": "delete+insert", "unique_key": "a", "on_source_delete": "replace"}', $$
    DELETE FROM @ t WHERE EXISTS (SELECT FROM seen s WHERE s.a IS NOT DISTINCT FROM t.a);
    INSERT INTO @ SELECT * FROM log l WHERE EXISTS (SELECT FROM seen s WHERE s.a IS NOT DISTINCT FROM l.a) $$),
('overwrite', 'TABLE log', '{"strategy": "insert_overwrite", "on_source_delete": "replace",
                            "partition_by": {"field": "v", "interval": 4}}', $$
    DELETE FROM @ WHERE v / 4 IN (SELECT v / 4 FROM seen);
    INSERT INTO @ SELECT * FROM log WHERE v / 4 IN (SELECT v / 4 FROM seen) $$);

CREATE TABLE subject AS
SELECT format('%s_%s_%s', name, watermark, tracked) AS name, query, tracked, reference,
       config || jsonb_build_object('watermark', watermark, 'track_changes', tracked, 'grace',
                                    CASE watermark WHEN 'n' THEN '2' ELSE '2 hours' END) AS config
FROM kind, unnest('{n,ts}'::text[]) watermark, unnest('{t,f}'::boolean[]) tracked;

INSERT INTO subject (name, query, config, reference) VALUES
('mirrored', 'TABLE log', '{"unique_key": "a, b", "dedup_order_by": "n DESC"}',
    'DELETE FROM @; INSERT INTO @ TABLE latest'),
('hard', 'TABLE cur', '{"strategy": "merge", "unique_key": "a, b", "hard_deletes": "delete"}',
    'DELETE FROM @; INSERT INTO @ TABLE cur'),
('kept', 'TABLE cur', '{"strategy": "snapshot", "unique_key": "a, b"}', $$
    UPDATE @ t SET valid_to = $1 FROM cur s
    WHERE valid_to IS NULL AND (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b) AND t.v IS DISTINCT FROM s.v;
    INSERT INTO @ SELECT *, $1 FROM (TABLE cur EXCEPT SELECT a, b, v FROM @ WHERE valid_to IS NULL) s $$),
('closed', 'TABLE cur', '{"strategy": "snapshot", "unique_key": "a, b", "hard_deletes": "invalidate"}', $$
    UPDATE @ t SET valid_to = $1 WHERE valid_to IS NULL AND NOT EXISTS
        (SELECT FROM cur s WHERE (t.a, t.b, t.v) IS NOT DISTINCT FROM (s.a, s.b, s.v));
    INSERT INTO @ SELECT *, $1 FROM (TABLE cur EXCEPT SELECT a, b, v FROM @ WHERE valid_to IS NULL) s $$),
('recorded', 'TABLE cur', '{"strategy": "snapshot", "unique_key": "a, b", "hard_deletes": "new_record"}', $$
    WITH ended AS (
        UPDATE @ t SET valid_to = $1 WHERE valid_to IS NULL AND NOT is_deleted AND NOT EXISTS
            (SELECT FROM cur s WHERE (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b)) RETURNING a, b, v)
    INSERT INTO @ SELECT *, $1, NULL, true FROM ended;
    UPDATE @ t SET valid_to = $1 FROM cur s WHERE valid_to IS NULL
    AND (t.a, t.b) IS NOT DISTINCT FROM (s.a, s.b) AND (is_deleted OR t.v IS DISTINCT FROM s.v);
    INSERT INTO @ SELECT *, $1, NULL, false
    FROM (TABLE cur EXCEPT SELECT a, b, v FROM @ WHERE valid_to IS NULL) s $$);

CREATE FUNCTION pick(count int) RETURNS int LANGUAGE sql RETURN floor(random() * count);

-- Rows come in order, tied, a little late and very late; they change, are purged, or all go.
CREATE PROCEDURE change_sources(clock int) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM log WHERE pick(8) = 0;
    DELETE FROM cur WHERE pick(5) = 0;
    IF pick(8) = 0 THEN
        TRUNCATE log, cur;
    END IF;
    WITH changed AS (UPDATE log SET v = (v + 1 + pick(5)) % 12 WHERE pick(15) = 0 RETURNING n)
    INSERT INTO arrived TABLE changed;
    WITH added AS (
        INSERT INTO log
        SELECT nullif(pick(6), 0), nullif(chr(97 + pick(4)), 'a'), n,
               timestamptz '2025-03-01' + n * interval '1 hour', pick(12), pick(5) = 0
        FROM (SELECT clock - pick(CASE pick(3) WHEN 0 THEN 30 ELSE 4 END) AS n
              FROM generate_series(1, pick(10))) s
        ON CONFLICT DO NOTHING RETURNING n)
    INSERT INTO arrived TABLE added;
    INSERT INTO cur SELECT DISTINCT ON (1, 2) nullif(pick(4), 0), nullif(chr(97 + pick(3)), 'a'),
                                              nullif(pick(3), 0)
    FROM generate_series(1, pick(6))
    ON CONFLICT (a, b) DO UPDATE SET v = excluded.v;
END $$;

CREATE FUNCTION play(seed float8, rounds int, OUT compared int, OUT wrote int, OUT wrong text[])
LANGUAGE plpgsql AS $$
DECLARE
    t subject;
    result incr.run_result;
    high int;
    as_of timestamptz;
BEGIN
    PERFORM setseed(seed);
    compared := 0;
    wrote := 0;
    FOR round IN 1..rounds LOOP
        CALL change_sources(round * 2);
        as_of := timestamptz '2025-01-01' + round * interval '1 day';
        FOR t IN TABLE subject LOOP
            DELETE FROM seen;
            INSERT INTO seen SELECT * FROM log
            WHERE high IS NULL OR n >= high - 2 OR t.tracked AND n IN (TABLE arrived);
            EXECUTE replace(replace(t.reference, '@', 'ref_' || t.name), '$1',
                            format('%L::timestamptz', as_of));
            result := incr.run_model(t.name, as_of => as_of);
            compared := compared + 1;
            wrote := wrote + (result.inserted + result.updated + result.deleted > 0)::int;
            IF oracle(t.name, 'SELECT * FROM ref_' || t.name
                              || CASE WHEN t.config ? 'delete_when' THEN ' WHERE NOT gone' ELSE '' END) > 0 THEN
                wrong := wrong || format('%s differs in round %s', t.name, round);
            END IF;
            IF round % 4 = 0 THEN
                result := incr.run_model(t.name, as_of => as_of);
                IF result.inserted + result.updated + result.deleted > 0 THEN
                    wrong := wrong || format('%s wrote twice in round %s', t.name, round);
                END IF;
            END IF;
        END LOOP;
        EXIT WHEN wrong IS NOT NULL;
        high := greatest(high, (SELECT max(n) FROM log));
        DELETE FROM arrived;
    END LOOP;
END $$;

SELECT count(incr.create_model(name, query, config => config)) FROM subject;
DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT subject.name FROM subject LOOP
        EXECUTE format('CREATE TABLE ref_%s (LIKE %s)', name, name);
    END LOOP;
END $$;

-- HISTORY_SEED, from -1 to 1, gives other changes.
\set seed 0.25
\getenv seed HISTORY_SEED
SELECT compared, wrote > compared / 2 AS most_runs_wrote, wrong FROM play(:seed, 24);

DROP SCHEMA chance CASCADE;
