-- A query's dates are read as when it was defined, whatever the caller's DateStyle.
\set schema define_datestyle
\i sql/include/begin.sql

CREATE TABLE ev (id integer, day date);
INSERT INTO ev VALUES (1, '2025-01-15'), (2, '2025-03-01');

-- A definition brings back the order in which its query's dates were read.
SELECT incr.create_model('month_first', $$SELECT id FROM ev WHERE day < '01/02/2025'$$);
SET datestyle = 'ISO, DMY';
SELECT incr.create_model('day_first', $$SELECT id FROM ev WHERE day < '01/02/2025'$$);
SELECT incr.definition('month_first') \gexec
SET datestyle = 'ISO, MDY';
SELECT incr.definition('*_first') \gexec
SELECT model, status, inserted FROM incr.run('*_first');

\i sql/include/clear.sql
CREATE TABLE ev (id integer, ts timestamptz, v integer);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT n, timestamptz '2025-05-25' + n * interval '1 day', 1 FROM generate_series(1, 12) n;

-- The query's literals are read as when it was defined, and the client's styles shape no value.
SET datestyle = 'ISO, DMY';
SELECT incr.create_model('styled', $$
    SELECT ts, date '01/02/2025' AS day, ts::text AS stamp, (0.1::float8 * 3)::text AS float,
           (ts - '2025-01-01')::text AS age FROM ev WHERE id = 1 $$, event_time => 'ts');
BEGIN;
SET LOCAL datestyle = 'SQL, MDY';
SET LOCAL intervalstyle = iso_8601;
SET LOCAL extra_float_digits = -3;
SELECT status FROM incr.run_model('styled');
COMMIT;
TABLE styled;
SELECT incr.backfill('styled', '02/06/2025', '03/06/2025'); \echo :SQLSTATE
SET datestyle = 'ISO, MDY';

DROP SCHEMA define_datestyle CASCADE;
