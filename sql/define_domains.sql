-- A domain over a time serves wherever the time does, though no edge of a batch is one of its values.
\set schema domains
\i sql/include/begin.sql

CREATE DOMAIN daytime AS timestamptz(0) CHECK (extract(hour FROM VALUE AT TIME ZONE 'UTC') > 6);
CREATE DOMAIN lately AS daytime CHECK (VALUE > '2026-01-01');
CREATE DOMAIN workday AS date NOT NULL CHECK (extract(isodow FROM VALUE) BETWEEN 2 AND 5);
CREATE DOMAIN label AS text;
CREATE TABLE events (id integer, "At" lately, day workday, label label);
CREATE INDEX ON events ("At");
INSERT INTO events VALUES (1, '2026-01-06 12:00', '2026-01-06'), (2, '2026-01-07 12:00', '2026-01-07'),
                          (3, '2026-02-10 12:00', '2026-02-10'), (4, NULL, '2026-02-10');

SELECT incr.create_model('by_time', 'SELECT * FROM events;', event_time => '"At"', unique_key => 'id'),
       incr.create_model('by_day', 'SELECT day, count(*) FROM events GROUP BY 1', event_time => 'day',
                         batch_size => 'week'),
       incr.create_model('trusted', $$SELECT id, to_date(day::text, 'YYYY-MM-DD') AS day FROM events$$,
                         event_time => 'day', config => '{"filter_sources": {"events": {"event_time": "day"}}}'),
       incr.create_model('merged', 'SELECT * FROM events', watermark => '"At"', unique_key => 'id',
                         grace => '1 year');
\set run 'SELECT model, status, inserted, updated, deleted FROM incr.run(''by_time by_day trusted merged'') ORDER BY 1'
\set wrong 'SELECT oracle(''by_time''), oracle(''by_day''), oracle(''trusted''), oracle(''merged'')'
:run;
:wrong;

-- Only the event time loses its domain.
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = 'by_time'::regclass AND attnum > 0 ORDER BY attnum;

-- A change is followed to its batches.
UPDATE events SET "At" = '2026-01-08 12:00', day = '2026-01-08' WHERE id = 1;
INSERT INTO events VALUES (5, '2026-01-07 20:00', '2026-01-07');
:run;
:wrong;
SELECT batch_start, batch_end FROM last_batches('by_time');
SELECT batch_start, batch_end FROM last_batches('trusted');
:run;

SELECT incr.create_model('bad', 'SELECT * FROM events', event_time => 'label');

DROP SCHEMA domains CASCADE;
