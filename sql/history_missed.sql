-- After a gap in tracking, as after a restore, a history searches for the rows that it missed.
SET ROLE regress_incr_user;
CREATE SCHEMA missed;
SET search_path = missed, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE ev (id int, day date, v int);
CREATE TABLE cases (name text, query text, config jsonb);

-- Builds each case untracked, makes some changes, and runs it tracked.
CREATE FUNCTION after_gap(changes text) RETURNS TABLE (model text, result text, wrong bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.drop_model(name) FROM cases WHERE to_regclass(name) IS NOT NULL;
    TRUNCATE ev;
    INSERT INTO ev VALUES (1, '2025-01-01', 1), (2, '2025-01-01', 2), (3, '2025-02-03', 3), (9, '2025-03-09', 9);
    PERFORM incr.create_model(name, query, watermark => 'day', config => config || '{"track_changes": false}')
    FROM cases;
    PERFORM run(name) FROM cases;
    EXECUTE changes;
    PERFORM incr.alter_model(name, '{"track_changes": true}') FROM cases;
    FOR model IN SELECT name FROM cases ORDER BY 1 LOOP
        result := outcome(model);
        wrong := CASE WHEN model <> 'versions' THEN oracle(model::regclass)
                      ELSE oracle('ev', 'SELECT id, day, v FROM versions WHERE valid_to IS NULL') END;
        RETURN NEXT;
    END LOOP;
END $$;

INSERT INTO cases VALUES
('appended', 'TABLE ev', '{}'),
('firsts', 'TABLE ev', '{"strategy": "append", "unique_key": "id"}'),
('merged', 'TABLE ev', '{"unique_key": "id"}'),
('overwritten', 'TABLE ev', '{"strategy": "insert_overwrite", "partition_by": {"field": "day", "granularity": "month"}}'),
('replaced', 'TABLE ev', '{"strategy": "delete+insert", "unique_key": "id"}'),
('versions', 'TABLE ev', '{"strategy": "snapshot", "unique_key": "id"}');

-- New rows arrive: beside old ones, before all of them, with a NULL key, and past the high-water mark.
SELECT * FROM after_gap($$ INSERT INTO ev VALUES (4, '2025-01-01', 4), (NULL, '2024-12-01', 5), (10, '2025-03-10', 10) $$);
SELECT run(name) FROM cases;

-- Each later gap leads to a search too.
ALTER TABLE ev RENAME TO old_ev;
CREATE TABLE ev AS TABLE old_ev UNION ALL VALUES (5, date '2025-01-05', 5);
DROP TABLE old_ev;
SELECT run('merged');

-- A later row of a stored key arrives where the latest row wins.
SELECT * FROM after_gap($$ UPDATE ev SET day = '2025-01-02', v = 20 WHERE id = 2 $$);

-- A row that changed under the same watermark looks like one that was corrected by hand, and stays.
SELECT * FROM after_gap($$ UPDATE ev SET v = 20 WHERE id = 2 $$);

-- What was purged from the source stays, so no late row is put in its partition.
SELECT * FROM after_gap($$ DELETE FROM ev WHERE id = 1; INSERT INTO ev VALUES (4, '2025-01-04', 4) $$);

-- What was purged from the history does not come back.
SELECT * FROM after_gap((SELECT string_agg(format('DELETE FROM %s WHERE id = 1', name), ';') FROM cases));

-- A key whose tombstone has left the source stays away.  Rows that a new definition gives are held.
-- A sum over a day that was partly purged stays, and another key for that day is held.
SELECT count(incr.drop_model(name)) FROM cases;
TRUNCATE cases;
INSERT INTO cases VALUES
('buried', 'TABLE ev', '{"unique_key": "id", "delete_when": "v = 0"}'),
('widened', 'SELECT * FROM ev WHERE v > 1', '{"unique_key": "id"}'),
('sums', 'SELECT day, id < 4 AS small, sum(v) FROM ev GROUP BY 1, 2', '{"unique_key": "day, small"}');
SELECT * FROM after_gap($$
    INSERT INTO ev VALUES (3, '2025-03-10', 0);
    SELECT run('buried');
    DELETE FROM ev WHERE v IN (0, 2);
    INSERT INTO ev VALUES (4, '2025-01-01', 4);
    SELECT incr.create_model('widened', 'TABLE ev', watermark => 'day', unique_key => 'id') $$);
SELECT * FROM sums ORDER BY 1, 2;

-- Rows that a joined table or a var brings into the result are taken too.  An audit column is no
-- hindrance, even in the key.  A row that the table refuses holds up no new one.
SELECT count(incr.drop_model(name)) FROM cases;
TRUNCATE cases;
CREATE TABLE wanted AS SELECT 9 AS id;
INSERT INTO cases VALUES
('chosen', 'SELECT ev.* FROM ev JOIN wanted USING (id)', '{"unique_key": "id"}'),
('dated', 'SELECT *, clock_timestamp() AS seen FROM ev', '{"strategy": "append", "unique_key": "id, seen"}'),
('guarded', 'TABLE ev', '{"unique_key": "id", "constraints": ["CHECK (v > 0)"]}'),
('loaded', 'SELECT *, now() AS loaded_at FROM ev', '{"unique_key": "id"}'),
('tenant', 'SELECT * FROM ev WHERE id >= incr.var(''least'', 9)', '{"unique_key": "id"}'),
('tested', 'TABLE ev', '{"tests": [{"sql": "SELECT * FROM slice WHERE v < 0"}]}');
SELECT model, result FROM after_gap($$
    INSERT INTO wanted VALUES (1);
    INSERT INTO ev VALUES (4, '2025-01-04', -4), (10, '2025-03-10', 10) $$) WHERE model <> 'tenant';
SELECT incr.alter_model('tenant', '{"track_changes": false}');
SELECT run('tenant');
SELECT incr.alter_model('tenant', '{"track_changes": true}');
SELECT inserted FROM incr.run_model('tenant', vars => '{"least": 1}');
DELETE FROM ev WHERE id IN (4, 10);

-- An old row on which the query fails holds up no new one.
SELECT count(incr.drop_model(name)) FROM cases;
SELECT incr.create_model('ratio', 'SELECT day, 1 / v AS r FROM ev', watermark => 'day',
                         config => '{"track_changes": false}');
SELECT run('ratio');
INSERT INTO ev VALUES (5, '2025-01-05', 0), (10, '2025-03-10', 1);
SELECT incr.alter_model('ratio', '{"track_changes": true}');
SELECT run('ratio');

-- Vars that differ from run to run hide no gap.
SELECT incr.create_model('by_load', $$ SELECT day, incr.var('load', 0) AS load FROM ev $$, watermark => 'day');
SELECT run('by_load');
ALTER TABLE ev DISABLE TRIGGER USER;
INSERT INTO ev VALUES (6, '2025-01-06', 6);
SELECT inserted, message FROM incr.run_model('by_load', vars => '{"load": 1}');

DROP SCHEMA missed CASCADE;
