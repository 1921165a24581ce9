-- A run after the model's table or a partition was altered, dropped or replaced by hand.
\set schema change_by_hand
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT n, timestamptz '2025-05-25' + n * interval '1 day', 1 FROM generate_series(1, 12) n;
INSERT INTO ev VALUES (13, '2025-06-20', 1), (14, '2025-05-01', 1);

CREATE FUNCTION run(name text, OUT status text, OUT differing bigint) LANGUAGE sql AS $$
    SELECT incr.run_model(name, as_of => '2025-07-01');
    SELECT status, oracle(to_regclass(name)) FROM incr.runs ORDER BY run_id DESC LIMIT 1
$$;

-- A stranger's table has the name that a partition would get.
CREATE TABLE m_p20250501 (id integer, ts timestamptz, v integer);
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts');
SELECT * FROM run('m');
SELECT count(*) FROM m_p20250501;

-- The next run repairs what was done to the table by hand.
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

\i sql/include/clear.sql
CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);
INSERT INTO ev VALUES (1, '2025-05-02 10:00', 1), (2, '2025-05-03 10:00', 0), (3, '2025-05-04 10:00', 1);
SELECT incr.create_model('ratio', 'SELECT id, ts, 1 / v AS r FROM ev', event_time => 'ts');
SELECT incr.run_model('ratio', as_of => '2025-05-05'); \echo :SQLSTATE

-- A connection that never loaded the library drops the table, and a stranger takes its name.
\connect
SET ROLE regress_incr_user;
SET search_path = change_by_hand, public;
SET client_min_messages = warning;
DROP TABLE ratio;
CREATE TABLE ratio (id integer, ts timestamptz, r integer);
SELECT incr.run_model('ratio'); \echo :SQLSTATE
SELECT (SELECT count(*) FROM ratio) AS written,
       (SELECT count(*) FROM incr.models WHERE model = 'ratio') AS models;

DROP SCHEMA change_by_hand CASCADE;
