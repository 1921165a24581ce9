-- A history never replaces a stored group, key or partition by what a purge has left of it.
SET ROLE regress_incr_user;
CREATE SCHEMA purged;
SET search_path = purged, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE kinds (name text, query text, config jsonb);
INSERT INTO kinds VALUES
('totals', 'SELECT day, count(*) AS n, sum(v) FROM feed GROUP BY 1', '{"unique_key": "day"}'),
('versions', 'SELECT day, count(*) AS n, sum(v) FROM feed GROUP BY 1', '{"strategy": "snapshot", "unique_key": "day"}'),
('months', 'SELECT day, count(*) AS n, sum(v) FROM feed GROUP BY 1',
 '{"strategy": "insert_overwrite", "partition_by": {"field": "day", "granularity": "month"}}'),
('days', 'TABLE feed', '{"strategy": "insert_overwrite", "partition_by": "day"}'),
('keys', 'TABLE feed', '{"strategy": "delete+insert", "unique_key": "day"}');

-- Builds each kind over 100 rows of 1 January and one of 1 February.  Then it runs them after each
-- of some changes, and tells the last outcome, and how many source rows 1 January stands for.
CREATE FUNCTION after(changes text[], options jsonb DEFAULT '{}', feed text DEFAULT '(id int, day date, v int)')
RETURNS TABLE (model text, result text, january bigint) LANGUAGE plpgsql AS $$
DECLARE
    change text;
BEGIN
    PERFORM incr.drop_model(name) FROM kinds WHERE to_regclass(name) IS NOT NULL;
    EXECUTE 'DROP TABLE IF EXISTS feed; CREATE TABLE feed ' || feed;
    INSERT INTO feed SELECT i, date '2025-01-01' + i / 101 * 31, 1 FROM generate_series(1, 101) i;
    PERFORM incr.create_model(name, query, watermark => 'day', config => config || options), run(name) FROM kinds;
    FOREACH change IN ARRAY changes[:cardinality(changes) - 1] LOOP
        EXECUTE change;
        PERFORM run(name) FROM kinds;
    END LOOP;
    EXECUTE changes[cardinality(changes)];
    FOR model IN SELECT name FROM kinds LOOP
        result := outcome(model);
        EXECUTE format($q$ SELECT sum(coalesce((to_jsonb(m) -> 'n')::int, 1)) FROM %s m
                           WHERE day = '2025-01-01' AND to_jsonb(m) ->> 'valid_to' IS NULL $q$, model) INTO january;
        RETURN NEXT;
    END LOOP;
END $$;
\set purge 'DELETE FROM feed WHERE id <= 100'
\set straggler 'INSERT INTO feed VALUES (200, ''2025-01-01'', 1)'
\set untracked '{"track_changes": false}'

-- With nothing purged, late rows and updates are followed.
SELECT * FROM after(ARRAY[:'straggler', 'UPDATE feed SET v = 2 WHERE id = 1']);

-- A purge alone changes nothing, whole or in part, tracked or not.
SELECT * FROM after(ARRAY['DELETE FROM feed WHERE id <= 30']);
SELECT * FROM after(ARRAY['DELETE FROM feed WHERE id <= 30'], :'untracked');

-- A late row for a purged day is held back, and stays so.
SELECT * FROM after(ARRAY[:'purge', :'straggler', 'SELECT']);
SELECT watermark, held_from, held_to FROM incr.watermarks WHERE model = 'totals';
SELECT reason FROM incr.status WHERE model = 'totals';

-- New days go on meanwhile, also in its partition.  A backfill and an invalidation remove nothing.
INSERT INTO feed VALUES (201, '2025-02-02', 1);
SELECT name, outcome(name) FROM kinds;
SELECT name, inserted, updated, deleted FROM kinds, incr.backfill(name);
SELECT count(incr.invalidate(name)) FROM kinds;
SELECT name, outcome(name) FROM kinds;

-- The user can let it replace the day, or do without it.  Putting the purged rows back settles it too.
SELECT inserted, updated, deleted FROM incr.backfill('totals', '2025-01-01', '2025-01-02', max_delete => 1);
SELECT inserted, updated, deleted FROM incr.backfill('days', '2025-01-01', '2025-01-02', max_delete => 1);
SELECT incr.dismiss_held('keys'), incr.dismiss_held('keys');
SELECT model, state FROM incr.status WHERE model IN (SELECT name FROM kinds) ORDER BY 1;
SELECT outcome('keys'), oracle('totals'), oracle('days');
INSERT INTO feed SELECT i, '2025-01-01', 1 FROM generate_series(1, 100) i;
SELECT outcome('months'), oracle('months');

-- One row purged and one come, between the same two runs.  More late rows than were purged.
SELECT * FROM after(ARRAY['DELETE FROM feed WHERE id = 1;' || :'straggler']);
SELECT * FROM after(ARRAY[$$ TRUNCATE feed; INSERT INTO feed SELECT i, '2025-01-01', 1 FROM generate_series(200, 350) i $$]);
SELECT * FROM after(ARRAY[$$ DELETE FROM feed WHERE id = 1; INSERT INTO feed VALUES (200, '2025-01-01', 7) $$], :'untracked');

-- A grace protects no less.  But there, what looks like an update of an untracked source is one.
SELECT * FROM after(ARRAY['DELETE FROM feed WHERE id <= 3'], '{"grace": "60 days"}');
SELECT * FROM after(ARRAY['DELETE FROM feed WHERE id <= 3;' || :'straggler'], '{"grace": "60 days", "track_changes": false}');
SELECT * FROM after(ARRAY['UPDATE feed SET v = 2 WHERE id = 1'], '{"grace": "60 days", "track_changes": false}');

-- A purge has reached the day of the high-water mark if no older day is left.
\set at_mark 'DELETE FROM feed WHERE id = 101; SELECT incr.invalidate(name) FROM kinds'
SELECT * FROM after(ARRAY[:'at_mark', 'DELETE FROM feed WHERE id <= 3']);
SELECT * FROM after(ARRAY[:'at_mark', :'purge' || ';' || :'straggler']);

-- A source that is loaded again has lost nothing.  Nor has a day that another day's purge left alone.
SELECT * FROM after(ARRAY['CREATE TABLE copy AS TABLE feed; DROP TABLE feed; ALTER TABLE copy RENAME TO feed;' || :'straggler']);
SELECT * FROM after(ARRAY[$$ INSERT INTO feed VALUES (0, '2024-12-31', 1) $$, 'DELETE FROM feed WHERE id = 0',
                          'UPDATE feed SET v = 2 WHERE id = 1']);

-- A primary key tells a corrected row from one that has gone, though it was deleted and put back.
SELECT * FROM after(ARRAY[$$ DELETE FROM feed WHERE id = 1; INSERT INTO feed VALUES (1, '2025-01-01', 5) $$],
                    feed => '(id int PRIMARY KEY, day date, v int)');

-- With on_source_delete, a delete is always a correction.
SELECT * FROM after(ARRAY[:'purge', :'straggler'], '{"on_source_delete": "replace"}');

-- A monthly partition over a feed that keeps a few days gains the new ones.
SELECT count(incr.drop_model(name)) FROM kinds;
TRUNCATE feed;
INSERT INTO feed SELECT i, date '2025-03-01' + i, 1 FROM generate_series(0, 4) i;
SELECT incr.create_model('march', 'SELECT day, v FROM feed', 'insert_overwrite', watermark => 'day',
                         config => '{"partition_by": {"field": "day", "granularity": "month"}}'), run('march');
DELETE FROM feed WHERE id < 2;
INSERT INTO feed VALUES (5, '2025-03-06', 1), (6, '2025-03-04', 7);
SELECT outcome('march'), oracle('march', $$ SELECT day, v FROM feed UNION ALL
                                            VALUES (date '2025-03-01', 1), ('2025-03-02', 1) $$);

-- A group keeps its key and gets another watermark; its rows come from a table that is looked up.
CREATE TABLE orders (id int PRIMARY KEY, customer int, seq int);
CREATE TABLE lines (order_id int, amount int);
INSERT INTO orders VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3);
INSERT INTO lines VALUES (1, 10), (1, 20), (2, 5), (3, 1);
SELECT incr.create_model('spend', $$ SELECT customer, max(seq) AS seq, sum(amount) FROM orders
                                     JOIN lines ON order_id = id GROUP BY 1 $$,
                         unique_key => 'customer', watermark => 'seq'), run('spend');
DELETE FROM lines WHERE amount = 10;
INSERT INTO orders VALUES (4, 1, 4), (5, 2, 5);
INSERT INTO lines VALUES (4, 1), (5, 1);
SELECT outcome('spend');
SELECT * FROM spend ORDER BY 1;

-- With an older day left in the source, a delete at the high-water mark is a correction.
\set older 'INSERT INTO feed VALUES (300, ''2024-12-01'', 1)'
SELECT * FROM after(ARRAY[:'at_mark' || ';' || :'older', 'DELETE FROM feed WHERE id <= 3']);
SELECT * FROM after(ARRAY[:'at_mark', 'DELETE FROM feed WHERE id <= 3;' || :'straggler']);

-- A feed loses its oldest rows, and gains new ones in the same group, key or partition.
CREATE TABLE recent AS SELECT i AS id, 1 AS k, date '2025-01-01' + i AS day FROM generate_series(1, 20) i;
CREATE TABLE spans (name text, query text, config jsonb);
INSERT INTO spans VALUES
('by_month', $$SELECT date_trunc('month', day::timestamp) AS month, count(*) AS n FROM recent GROUP BY 1$$,
 '{"unique_key": "month", "watermark": "month"}'),
('by_latest', 'SELECT k, max(day) AS day, count(*) AS n FROM recent GROUP BY 1', '{"unique_key": "k", "watermark": "day"}'),
('by_key', 'SELECT *, 1 AS n FROM recent', '{"strategy": "delete+insert", "unique_key": "k", "watermark": "day"}'),
('by_list', 'SELECT *, 1 AS n FROM recent', '{"strategy": "insert_overwrite", "partition_by": "k", "watermark": "day"}');
SELECT count(run(name)) FROM spans, incr.create_model(name, query, config => config);
DELETE FROM recent WHERE id <= 3;
SELECT name, outcome(name) FROM spans;
INSERT INTO recent SELECT i, 1, date '2025-01-01' + i FROM generate_series(21, 24) i;
SELECT name, outcome(name) FROM spans;
SELECT (SELECT sum(n) FROM by_month), (SELECT sum(n) FROM by_latest), (SELECT sum(n) FROM by_key), (SELECT sum(n) FROM by_list);

-- A delete from what a condition counts lets rows in, though their group has only lost source rows.
CREATE TABLE posts AS SELECT i AS id, i % 2 AS author, i / 4 AS thread FROM generate_series(0, 11) i;
CREATE TABLE bans AS SELECT 1 AS author;
SELECT incr.create_model('shown', 'SELECT * FROM posts p WHERE (SELECT count(*) FROM bans WHERE author = p.author) = 0',
                         'delete+insert', 'thread', watermark => 'id'), run('shown');
DELETE FROM bans;
SELECT outcome('shown');
SELECT outcome('shown'), oracle('shown');

-- With no watermark, a group, a key or a partition keeps its rows, however few go at a time.
SELECT count(*) FROM kinds, incr.drop_model(name);
TRUNCATE feed;
INSERT INTO feed SELECT i, '2025-01-01', 1 FROM generate_series(1, 100) i;
SELECT incr.create_model(name, query, config => config || jsonb_build_object('strategy', coalesce(config ->> 'strategy', 'merge'))),
       run(name)
FROM kinds WHERE name <> 'versions';
DELETE FROM feed WHERE id <= 3;
SELECT name, outcome(name) FROM kinds WHERE name <> 'versions';
:purge;
:straggler;
SELECT name, outcome(name) FROM kinds WHERE name <> 'versions';
SELECT inserted, deleted FROM incr.run_model('days', max_delete => 1);

-- A row that goes from a later day is a correction, since a purge would have taken the earlier.
INSERT INTO feed VALUES (201, '2025-01-02', 1), (202, '2025-01-02', 1);
SELECT run('days');
DELETE FROM feed WHERE id = 201;
SELECT outcome('days');

-- A primary key shows a purge that as many new rows make up for, and tells it from an update.
CREATE TABLE sales (id int PRIMARY KEY, customer int, amount int);
INSERT INTO sales VALUES (1, 1, 10), (2, 1, 10);
SELECT incr.create_model('lifetime', 'SELECT customer, sum(amount) FROM sales GROUP BY 1', 'merge',
                         unique_key => 'customer'), run('lifetime');
UPDATE sales SET amount = 20 WHERE id = 2;
SELECT outcome('lifetime');
DELETE FROM sales WHERE id = 1;
INSERT INTO sales VALUES (3, 1, 1);
SELECT outcome('lifetime');
SELECT sum, (SELECT reason FROM incr.status WHERE model = 'lifetime') FROM lifetime;
SELECT incr.alter_model('lifetime', config => '{"on_source_delete": "replace"}');
SELECT outcome('lifetime');
SELECT oracle('lifetime');

-- A running total is made from all earlier rows, so a purge of any of them must not reach it.
CREATE TABLE visits AS SELECT i AS id, date '2025-01-01' + i / 20 AS day FROM generate_series(0, 59) i;
SELECT incr.create_model(name, 'SELECT day, sum(count(*)) OVER (ORDER BY day) AS total FROM visits GROUP BY 1',
                         'merge', unique_key => 'day', watermark => watermark), run(name)
FROM (VALUES ('running', 'day'), ('running_whole', NULL)) v (name, watermark);
INSERT INTO visits VALUES (60, '2025-01-03');
SELECT outcome('running'), outcome('running_whole');
DELETE FROM visits WHERE id < 15;
SELECT outcome('running'), outcome('running_whole');
INSERT INTO visits VALUES (61, '2025-01-03'), (62, '2025-01-04');
SELECT outcome('running'), outcome('running_whole');
SELECT day, r.total, w.total FROM running r FULL JOIN running_whole w USING (day) ORDER BY 1;

DROP SCHEMA purged CASCADE;
RESET ROLE;
SELECT (SELECT count(*) FROM incr.group_state WHERE version_id NOT IN (SELECT version_id FROM incr.model)),
       (SELECT count(*) FROM incr.history_state WHERE version_id NOT IN (SELECT version_id FROM incr.model));
