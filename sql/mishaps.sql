-- A microbatch model that meets awkward queries, and hands on its table.
\set schema mishaps
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT n, timestamptz '2025-05-25' + n * interval '1 day', 1 FROM generate_series(1, 12) n;

CREATE FUNCTION run(name text, OUT status text, OUT differing bigint) LANGUAGE sql AS $$
    SELECT incr.run_model(name, as_of => '2025-07-01');
    SELECT status, oracle(to_regclass(name)) FROM incr.runs ORDER BY run_id DESC LIMIT 1
$$;

-- The output filter is right where no filter may reach the source.
SELECT count(incr.create_model(name, query, event_time => 'ts')) FROM (VALUES
    ('rounded', $$ SELECT id, (ts - interval '0.2 s')::timestamptz(0) AS ts FROM ev $$),
    ('latest', 'SELECT id % 3 AS k, max(ts) AS ts FROM ev GROUP BY 1'),
    ('running', 'SELECT ts, sum(v) OVER (ORDER BY ts) FROM ev'),
    ('limited', 'SELECT id, ts FROM ev ORDER BY ts DESC LIMIT 3'),
    ('totalled', 'SELECT ts, sum(v) FROM ev GROUP BY ROLLUP (ts)')) q (name, query);
SELECT model, r.* FROM (SELECT model FROM incr.models ORDER BY 1) m, run(model) r;
INSERT INTO ev VALUES (13, '2025-06-20', 1), (14, '2025-05-01', 1);
SELECT model, r.* FROM (SELECT model FROM incr.models ORDER BY 1) m, run(model) r;
SELECT count(incr.drop_model(model)) FROM incr.models;

-- An error in WHERE or HAVING fails its own batch only.
UPDATE ev SET v = 0 WHERE id = 3;
SELECT incr.create_model('in_where', 'SELECT ts FROM ev WHERE 1 / v > 0', event_time => 'ts');
SELECT incr.create_model('in_having', 'SELECT ts FROM ev GROUP BY 1 HAVING 1 / sum(v) > 0',
                         event_time => 'ts');
SELECT model, failed, inserted, message FROM incr.run(as_of => '2025-07-01', on_error => 'return');
UPDATE ev SET v = 1;

-- A NULL key matches a NULL key, also when its row moves to or from a NULL time.
CREATE TABLE nulls (id integer, ts timestamptz);
INSERT INTO nulls VALUES (NULL, '2025-05-01'), (1, NULL);
SELECT incr.create_model('keyed', 'TABLE nulls', event_time => 'ts', unique_key => 'id');
SELECT * FROM run('keyed');
UPDATE nulls SET ts = CASE id WHEN 1 THEN timestamptz '2025-06-01' END;
SELECT inserted, updated, deleted FROM incr.run_model('keyed', as_of => '2025-07-01');
INSERT INTO nulls VALUES (NULL, '2025-04-01');
SELECT message FROM incr.run_model('keyed', as_of => '2025-07-01', on_error => 'return');
SELECT * FROM keyed ORDER BY id;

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

-- A stranger's table has the name that a partition would get.
CREATE TABLE m_p20250501 (id integer, ts timestamptz, v integer);
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts');
SELECT * FROM run('m');
SELECT count(*) FROM m_p20250501;

-- The next run mends what was done to the table by hand.
SELECT name AS june FROM partitions('m') ORDER BY bounds DESC LIMIT 1 \gset
DROP TABLE :june;
SELECT * FROM run('m');
SELECT name AS june FROM partitions('m') ORDER BY bounds DESC LIMIT 1 \gset
ALTER TABLE m DETACH PARTITION :june;
SELECT * FROM run('m');
SELECT count(*) FROM :june;
ALTER TABLE m DROP COLUMN v;
SELECT * FROM run('m');
CREATE TABLE m_rest PARTITION OF m DEFAULT;
INSERT INTO ev VALUES (15, '2023-02-02', 1), (16, NULL, 1);
SELECT * FROM run('m');

-- A model cannot be run by its own query.
CREATE FUNCTION again() RETURNS text LANGUAGE sql AS $$ SELECT (incr.run_model('looped')).status $$;
SELECT incr.create_model('looped', 'SELECT again()', config => '{"track_changes": false}');
SELECT status, message FROM incr.run_model('looped', on_error => 'return');

-- A failed inline run says that all of it is undone.
SELECT incr.create_model('ratio', 'SELECT ts, 1 / (id - 3) AS r FROM ev', event_time => 'ts');
BEGIN;
SELECT incr.run_model('ratio');
ROLLBACK;
SELECT count(*) FROM ratio;

DROP SCHEMA mishaps CASCADE;
