-- What incr.verify counts as a difference, and a run in the same statement.
\set schema run_verify
\i sql/include/begin.sql
\set now 'as_of => ''2025-05-07'''

-- With a key, a changed row is differing; floats may differ by rounding, and no more.
CREATE TABLE floats (id integer, ts timestamptz, x float8);
INSERT INTO floats VALUES (1, '2025-05-01', 0.3), (2, '2025-05-01', 1), (3, '2025-05-01', 'NaN');
SELECT incr.create_model('f', 'TABLE floats', event_time => 'ts', unique_key => 'id',
                         config => '{"track_changes": false}');
SELECT status FROM incr.run_model('f', :now);
UPDATE floats SET x = 0.1::float8 + 0.2 WHERE id = 1;
SELECT * FROM incr.verify('f');
UPDATE floats SET x = 1.001 WHERE id = 2;
SELECT * FROM incr.verify('f');
SELECT :counts FROM incr.backfill('f', '2025-05-01', '2025-05-02');
SELECT incr.drop_model('f');

CREATE TABLE ev (id integer, day date);
INSERT INTO ev VALUES (1, '2025-01-15'), (2, '2025-03-01');

-- A run does not wait for the lock of a verify in its own statement.
SELECT incr.create_model('t', 'TABLE ev'), incr.create_model('mv', 'TABLE ev', 'materialized_view');
SELECT model, status FROM incr.run('t mv');
INSERT INTO ev VALUES (3, '2025-03-02');
SET statement_timeout = '2min';
SELECT (incr.run_model('t')).status FROM incr.verify('t') WHERE NOT ok;
SELECT (incr.run_model('mv')).status FROM incr.verify('mv') WHERE NOT ok;
RESET statement_timeout;
SELECT oracle('t'), oracle('mv');

DROP SCHEMA run_verify CASCADE;
