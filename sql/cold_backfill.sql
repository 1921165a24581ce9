-- A backfill corrects the cold batches whose source is whole, and keeps those whose source is purged.
\set schema cold_backfill
\i sql/include/begin.sql
\i test/lib/history.sql

CREATE TABLE events AS
SELECT i AS id, date '2025-01-01' + i / 4 AS day, 1 AS v FROM generate_series(0, 39) i;
CREATE TABLE wanted AS TABLE events;
SELECT incr.create_model('facts', 'TABLE events', event_time => 'day', config => '{"cold_storage": "30 days"}'),
       incr.create_model('totals', 'SELECT day, sum(v) FROM events GROUP BY 1', event_time => 'day',
                         config => '{"cold_storage": "30 days"}');
SELECT DISTINCT status FROM incr.run();
CREATE VIEW wrong AS
SELECT oracle('facts', 'TABLE wanted') AS facts,
       oracle('totals', 'SELECT day, sum(v) FROM wanted GROUP BY 1') AS totals;
CREATE FUNCTION backfill(start date, max_delete int DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s %s +%s ~%s -%s', model, status, inserted, updated, deleted)
    FROM incr.ls() name, incr.backfill(name, start, '2025-02-01', max_delete => max_delete)
$$;

-- A value is corrected, and a row moves to another day.
UPDATE events SET v = 5, day = day + 1 WHERE id = 30;
UPDATE wanted SET v = 5, day = day + 1 WHERE id = 30;
SELECT backfill('2025-01-01');
TABLE wrong;

-- The purge takes two days and half of the third, and one row of the sixth.
DELETE FROM events WHERE id < 10 OR id = 21;
UPDATE events SET v = 7 WHERE id = 13;
UPDATE wanted SET v = 7 WHERE id = 13;
SELECT min(batch_start) FROM incr.plan('totals', event_time_start => '2025-01-01', event_time_end => '2025-02-01');
SELECT backfill('2025-01-01');
TABLE wrong;

-- Nothing else reaches those rows either.
SELECT count(incr.invalidate(name)) FROM incr.ls() name;
SELECT DISTINCT deleted FROM incr.run();
SELECT DISTINCT deleted FROM incr.run(full_refresh => true, max_delete => 1);
SELECT DISTINCT repaired FROM incr.ls() name, incr.verify(name, '2025-01-01', '2025-02-01', repair => true);
SELECT backfill('2025-01-01');
TABLE wrong;

-- A new query may leave rows out where the source has them all.  Here the backfill rebuilds.
SELECT incr.create_model('facts', 'SELECT * FROM events WHERE id NOT IN (1, 38)', event_time => 'day',
                         config => '{"cold_storage": "30 days"}');
SELECT status FROM incr.backfill('facts', '2025-01-01', '2025-02-01');
SELECT oracle('facts', 'SELECT * FROM wanted WHERE id <> 38');

-- The argument lets the rows go.
SELECT backfill('2025-01-01', max_delete => 1);
SELECT oracle('facts'), oracle('totals');

-- A purge that came before the batches went cold is known by the batch that it emptied.
DROP VIEW wrong;
SELECT incr.drop_model('facts'), incr.drop_model('totals');
TRUNCATE events;
INSERT INTO events TABLE wanted;
SELECT incr.create_model('totals', 'SELECT day, sum(10 / v) FROM events GROUP BY 1', event_time => 'day');
SELECT status FROM incr.run();
SELECT incr.alter_model('totals', '{"cold_storage": "30 days"}');
DELETE FROM events WHERE id < 6;
SELECT status FROM incr.run();
SELECT backfill('2025-01-02');
SELECT oracle('totals', 'SELECT day, sum(10 / v) FROM wanted GROUP BY 1');

-- A purge between a backfill that failed and its retry.
UPDATE events SET v = 0 WHERE id = 12;
SELECT status FROM incr.backfill('totals', '2025-01-04', '2025-01-05', on_error => 'return');
DELETE FROM events WHERE id < 16;
SELECT deleted FROM incr.retry();
SELECT oracle('totals', 'SELECT day, sum(10 / v) FROM wanted GROUP BY 1');

-- A query with a window gives its one row whatever is left of the source.  January 11 never had any.
SELECT incr.drop_model('totals');
TRUNCATE events;
INSERT INTO events TABLE wanted;
SELECT incr.create_model('windowed', $$
    WITH e AS (SELECT * FROM events WHERE day >= incr.window_start() AND day < incr.window_end()),
         total AS (SELECT sum(v) FROM e)
    SELECT incr.window_start() AS day, sum FROM total$$,
    event_time => 'day', begin => '2025-01-01', config => '{"cold_storage": "1 day"}');
SELECT status FROM incr.run_model('windowed', as_of => '2025-01-14');
DELETE FROM events WHERE id < 6 OR id = 21;
INSERT INTO events VALUES (50, '2025-01-11', 3);
INSERT INTO wanted VALUES (50, '2025-01-11', 3);
SELECT inserted, deleted FROM incr.backfill('windowed', '2025-01-01', '2025-01-13');
SELECT day::date, sum FROM windowed WHERE sum IS NOT NULL EXCEPT SELECT day, sum(v) FROM wanted GROUP BY 1;
SELECT count(sum) FROM windowed;

-- So does a calendar that the source is joined to.  January 6 has one row.
SELECT incr.drop_model('windowed');
TRUNCATE events;
INSERT INTO events TABLE wanted;
DELETE FROM events WHERE id IN (20, 22, 23);
DELETE FROM wanted WHERE id IN (20, 22, 23);
CREATE TABLE days AS SELECT date '2025-01-01' + i AS day FROM generate_series(0, 11) i;
SELECT DISTINCT incr.create_model(name, query, event_time => 'day', config => '{"cold_storage": "30 days"}')
FROM (VALUES ('joined', 'SELECT day, sum(v) FROM days LEFT JOIN events USING (day) GROUP BY 1'),
             ('nested', 'SELECT day, sum FROM days LEFT JOIN (SELECT day, sum(v) FROM events GROUP BY 1) t USING (day)'))
     m (name, query);
SELECT DISTINCT status FROM incr.run();
DELETE FROM events WHERE id < 6 OR id = 21;
UPDATE events SET v = 9 WHERE id = 39;
UPDATE wanted SET v = 9 WHERE id = 39;
SELECT backfill('2025-01-01');
SELECT oracle(name::regclass, 'SELECT day, sum(v) FROM days LEFT JOIN wanted USING (day) GROUP BY 1') FROM incr.ls() name;

DROP SCHEMA cold_backfill CASCADE;
