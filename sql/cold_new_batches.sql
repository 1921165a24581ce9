-- Old rows in a run that changes the edges of the batches.
\set schema cold_recut
\i sql/include/begin.sql

CREATE TABLE events AS
SELECT date '2026-01-01' + i / 2 AS day, date '2025-12-28' + i / 2 AS ordered, i AS amount
FROM generate_series(0, 39) i;
CREATE TABLE copied AS TABLE events;
\set now 'as_of => ''2026-01-25'''
\set daily '''SELECT day, sum(amount) FROM events GROUP BY 1'''
\set weekly '''SELECT date_trunc(''''week'''', day::timestamp) AS day, sum(amount) FROM events GROUP BY 1'''
SELECT incr.create_model(name, :daily, event_time => 'day') FROM unnest('{kept,purged,corrected,rehomed,late}'::text[]) name;
SELECT incr.create_model('windowed', $$
    SELECT incr.window_start()::date AS day, sum(amount) FROM events
    WHERE day >= incr.window_start() AND day < incr.window_end() HAVING count(*) > 0 $$,
                         event_time => 'day', begin => '2026-01-01');
SELECT incr.create_model('broken', 'SELECT day, sum(amount) FROM copied GROUP BY 1', event_time => 'day');
SELECT model, status FROM incr.run('kept purged corrected broken rehomed late windowed', :now) ORDER BY 1;

-- With the source whole, cold_storage may come together with other batches.
UPDATE events SET amount = -amount WHERE day = '2026-01-20';
SELECT incr.create_model('kept', :weekly, event_time => 'day', batch_size => 'week',
                         config => '{"cold_storage": "10 days"}');
SELECT status FROM incr.run_model('kept', :now);
SELECT oracle('kept');

-- Not if old rows differ, as a sum does after a purge of some of its rows, or the old query fails.
UPDATE events SET amount = 100 WHERE amount = 8;
ALTER TABLE copied RENAME TO archive;
SELECT count(incr.create_model(name, :weekly, event_time => 'day', batch_size => 'week',
                               config => '{"cold_storage": "10 days"}'))
FROM unnest('{corrected,broken}'::text[]) name;
SELECT model, status, substring(message FROM 'Its old.*') FROM incr.run('corrected broken', :now, on_error => 'return')
ORDER BY 1;
SELECT (SELECT count(*) FROM corrected) AS corrected, (SELECT count(*) FROM broken) AS broken;

-- After a purge, it goes on only if the rows lie before begin.  Another source may lack them too.
UPDATE events SET amount = 8 WHERE amount = 100;
DELETE FROM events WHERE day = '2026-01-02';
SELECT incr.create_model('rehomed', replace(:weekly, 'events', 'archive'), event_time => 'day',
                         batch_size => 'week', config => '{"cold_storage": "10 days"}'),
       incr.create_model('late', :weekly, event_time => 'day', batch_size => 'week', begin => '2026-01-05',
                         config => '{"cold_storage": "10 days"}');
SELECT model, status FROM incr.run('rehomed late', :now, on_error => 'return') ORDER BY 1;
SELECT count(*) FROM rehomed;

-- The plan foretells the refusal.
SELECT incr.create_model('purged', :weekly, event_time => 'day', batch_size => 'week',
                         config => '{"cold_storage": "10 days"}');
SELECT incr.alter_model('windowed', '{"batch_size": "week", "cold_storage": "10 days"}');
SELECT method FROM incr.plan('purged', :now);
SELECT incr.run_model('purged', :now);
SELECT status FROM incr.run_model('windowed', :now, on_error => 'return');

-- The two ways out that the hint names.
SELECT incr.create_model('purged', :daily, event_time => 'day', config => '{"cold_storage": "10 days"}');
SELECT status FROM incr.run_model('purged', :now);
SELECT * FROM purged WHERE day = '2026-01-02';
SELECT incr.alter_model('windowed', '{"cold_storage": null}');
SELECT status FROM incr.run_model('windowed', :now);

-- Under another event time, rows that now lie before begin go.  That holds where the table is
-- recomputed in place, as under a foreign key, if begin moves too, or if a backfill comes first.
SELECT incr.create_model(name, 'TABLE events', event_time => 'day', begin => '2026-01-01',
                         unique_key => 'amount', config => '{"partition_size": "none"}')
FROM unnest('{moved,backfilled}'::text[]) name;
SELECT count(*) FROM incr.run('moved backfilled', :now);
CREATE TABLE child (a int REFERENCES moved (amount), b int REFERENCES backfilled (amount));
SELECT incr.alter_model('moved', '{"event_time": "ordered", "begin": "2026-01-03"}');
SELECT incr.alter_model('backfilled', '{"event_time": "ordered"}');
SELECT status FROM incr.backfill('backfilled', '2026-01-05', '2026-01-06');
SELECT count(*) FROM incr.run('moved backfilled', :now);
SELECT oracle('moved', $$ SELECT * FROM events WHERE ordered >= '2026-01-03' $$) AS moved,
       oracle('backfilled', $$ SELECT * FROM events WHERE ordered >= '2026-01-01' $$) AS backfilled;

-- A model that had no batches is held to the same.  Changes of younger rows are no obstacle.
CREATE TABLE recent AS TABLE archive;
SELECT count(incr.create_model(name, 'TABLE recent', unique_key => 'amount')) FROM unnest('{whole,cut}'::text[]) name;
SELECT count(*) FROM incr.run('whole cut', :now);
DELETE FROM recent WHERE amount = 39;
SELECT incr.alter_model('whole', '{"event_time": "day", "cold_storage": "10 days"}');
SELECT status FROM incr.run_model('whole', :now);
SELECT oracle('whole');
DELETE FROM recent WHERE amount = 0;
SELECT incr.alter_model('cut', '{"event_time": "day", "cold_storage": "10 days"}');
SELECT status FROM incr.run_model('cut', :now, on_error => 'return');
SELECT count(*) FROM cut;

-- Cold times that hold no row are no obstacle, with or without begin.
SELECT incr.create_model('young', 'TABLE recent', event_time => 'day', config => '{"cold_storage": "1 year"}'),
       incr.create_model('early', 'TABLE recent', event_time => 'day', begin => '2024-06-01',
                         config => '{"cold_storage": "1 year"}');
SELECT model, status FROM incr.run('young early', :now) ORDER BY 1;
SELECT incr.alter_model('young', '{"cold_storage": null, "event_time": null}'),
       incr.alter_model('early', '{"batch_size": "week"}');
INSERT INTO recent VALUES ('2024-07-01', NULL, 100);
SELECT model, status FROM incr.run('young early', :now) ORDER BY 1;
SELECT oracle('young'), oracle('early');

DROP SCHEMA cold_recut CASCADE;
