-- Which time zone a model gets, and that it keeps it.
\set schema define_time_zone
\i sql/include/begin.sql

CREATE TABLE s AS SELECT timestamptz '2026-01-11 02:00+00' AS at, 1 AS v;
CREATE VIEW zones AS SELECT model, timezone FROM incr.models ORDER BY 1;
\set daily '''SELECT at::date AS day, sum(v) FROM s GROUP BY 1'''

-- A new model gives the rows that its query gave in the session that defined it.
SET timezone = 'America/New_York';
SELECT incr.create_model('daily', :daily, event_time => 'day');
SELECT incr.create_model('since', $$SELECT v FROM s WHERE at >= '2026-01-11'$$);
SET timezone = 'Asia/Tokyo';
SELECT model, status, inserted FROM incr.run('daily since');
TABLE daily;

-- A redeploy keeps the zone, whatever the session has, and whether or not the query changes.
SELECT incr.create_model('daily', :daily, event_time => 'day');
SELECT incr.create_model('daily', :daily, event_time => 'day', config => '{"timezone": null}');
SET incr.timezone = 'Europe/Paris';
SELECT incr.create_model('since', $$SELECT v, at FROM s WHERE at >= '2026-01-11'$$);

-- For a new model, incr.timezone comes before the session's zone, and the option before both.
SELECT incr.create_model('by_setting', :daily);
SELECT incr.create_model('by_option', :daily, config => '{"timezone": "UTC"}');
RESET incr.timezone;
TABLE zones;

-- A model in a sandbox takes the zone of the one in production.
SET incr.sandbox = define_time_zone_dev;
SELECT incr.create_model('daily', :daily, event_time => 'day');
RESET incr.sandbox;
SELECT timezone FROM incr.models WHERE model = 'define_time_zone_dev.daily';
DROP SCHEMA define_time_zone_dev CASCADE;

-- Naming a zone changes it.
SELECT incr.create_model('daily', :daily, event_time => 'day', config => '{"timezone": "UTC"}');
SELECT status FROM incr.run_model('daily');
TABLE daily;

-- A session's bare offset is stored under a name that shows its direction, and can be read back.
SET timezone = 'UTC+5';
SELECT incr.create_model('posix', :daily);
SET TIME ZONE -5;
SELECT incr.create_model('hours', :daily);
SELECT count(*) FROM incr.run('posix hours');
SELECT (SELECT day FROM posix) AS posix, (SELECT day FROM hours) AS hours, at::date AS wanted FROM s;
SELECT * FROM zones WHERE model IN ('posix', 'hours');
SELECT * FROM incr.definition('posix') \gexec

DROP SCHEMA define_time_zone CASCADE;
