-- Faults that users of other tools met in how batches are written, and how failures are told.
\set schema faults_writing
\i sql/include/begin.sql

-- T2: one changed row writes one partition, and a query of a month scans one.
CREATE TABLE inbox (id integer, ts timestamptz, subject text);
INSERT INTO inbox SELECT n, timestamptz '2022-01-01' + n * interval '10 days', 'hello'
FROM generate_series(0, 109) n;
SELECT incr.create_model('mails', 'TABLE inbox', event_time => 'ts', batch_size => 'month',
                         config => '{"partition_size": "month"}');
SELECT :counts FROM incr.run_model('mails', as_of => '2025-01-01');
SELECT count(*) FROM partitions('mails');
CREATE TABLE places AS SELECT tableoid AS leaf, ctid AS place, xmin::text AS writer FROM mails;
UPDATE inbox SET subject = 'changed' WHERE ts = '2023-03-07';
SELECT :counts FROM incr.run_model('mails', as_of => '2025-01-01');
SELECT tableoid::regclass, * FROM mails WHERE (tableoid, ctid, xmin::text) NOT IN (TABLE places);
SELECT leaves FROM reads('mails', $$
    SELECT count(*) FROM mails WHERE ts >= '2023-03-01' AND ts < '2023-04-01' $$);

-- T6: a batch that became empty is emptied.
CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);
INSERT INTO ev VALUES (1, '2025-05-02 10:00'), (2, '2025-05-02 11:00'), (3, '2025-05-03 11:00');
SELECT incr.create_model('emptied', 'TABLE ev', event_time => 'ts', config => '{"track_changes": false}');
SELECT :counts FROM incr.run_model('emptied', as_of => '2025-05-04');
DELETE FROM ev WHERE id IN (1, 2);
SELECT :counts FROM incr.backfill('emptied', '2025-05-02', '2025-05-03');
TABLE emptied;

-- T9: a key whose time moved exists once, though only its new batch is built.
TRUNCATE ev;
INSERT INTO ev VALUES (8, '2025-05-31 22:59'), (9, '2025-06-01 00:30');
SELECT incr.create_model('keyed', 'TABLE ev', unique_key => 'id', event_time => 'ts',
                         batch_size => 'hour', config => '{"track_changes": false}');
SELECT :counts FROM incr.run_model('keyed', as_of => '2025-06-01 01:00');
UPDATE ev SET ts = '2025-05-31 23:01' WHERE id = 8;
SELECT :counts FROM incr.backfill('keyed', '2025-05-31 23:00', '2025-06-01');
SELECT * FROM keyed ORDER BY id;
-- Two rows trade batches, and partitions, one batch at a time.
UPDATE ev SET ts = CASE id WHEN 8 THEN timestamptz '2025-06-01 00:30' ELSE '2025-05-31 23:01' END;
SELECT status FROM incr.backfill('keyed', '2025-05-31 23:00', '2025-06-01');
SELECT id FROM keyed GROUP BY id HAVING count(*) > 1;
SELECT status FROM incr.backfill('keyed', '2025-06-01', '2025-06-01 01:00');
SELECT * FROM keyed ORDER BY id;
-- A key that the query gives twice fails, within a batch or across two.
INSERT INTO ev VALUES (8, '2025-06-01 00:31');
SELECT status FROM incr.backfill('keyed', '2025-06-01', '2025-06-01 01:00');
UPDATE ev SET ts = '2025-05-31 22:00' WHERE ts = '2025-06-01 00:31';
SELECT status FROM incr.backfill('keyed', '2025-05-31 22:00', '2025-06-01 01:00');
SELECT id FROM keyed GROUP BY id HAVING count(*) > 1;
SELECT incr.drop_model('keyed');

-- T10: a failed batch is an ERROR, and the other batches are committed.
TRUNCATE ev;
INSERT INTO ev VALUES (1, '2025-05-02 10:00', 1), (2, '2025-05-03 10:00', 0), (3, '2025-05-04 10:00', 1);
SELECT incr.create_model('ratio', 'SELECT id, ts, 1 / v AS r FROM ev', event_time => 'ts');
SELECT incr.run_model('ratio', as_of => '2025-05-05'); \echo :SQLSTATE
SELECT * FROM ratio ORDER BY id;
SELECT batch_start, status, row_count, error FROM incr.batches WHERE model = 'ratio' ORDER BY 1;
SELECT state, pending_batches, failed, last_error FROM incr.status WHERE model = 'ratio' \gx
SELECT incr.backfill('ratio', '2025-05-03', '2025-05-04'); \echo :SQLSTATE
SELECT command, :counts FROM incr.runs WHERE model = 'ratio' ORDER BY run_id;

-- T11: each retry runs the failed batch alone, however much later.
SELECT :counts FROM incr.retry('ratio', on_error => 'return');
SELECT * FROM last_batches('ratio');
UPDATE ev SET v = 1 WHERE id = 2;
SELECT :counts FROM incr.retry('ratio');
SELECT *, oracle('ratio') FROM last_batches('ratio');
SELECT :counts FROM incr.retry('ratio');
SELECT failed, last_error FROM incr.status WHERE model = 'ratio';

-- A failed batch keeps its old rows; so too where the source has no index.
CREATE TABLE heap AS TABLE ev;
SELECT incr.create_model('scanned', 'SELECT id, ts, 10 / v AS r FROM heap', event_time => 'ts');
SELECT :counts FROM incr.run_model('scanned', as_of => '2025-05-05');
UPDATE heap SET v = CASE id WHEN 2 THEN 0 ELSE 5 END;
SELECT :counts FROM incr.run_model('scanned', as_of => '2025-05-05', on_error => 'return');
SELECT * FROM scanned ORDER BY id;

-- T12: a query that cannot run at all fails once, not once for each of 200 batches.
CREATE TABLE shut AS SELECT generate_series(timestamptz '2024-01-01', '2024-07-18', '1 day') AS ts;
CREATE INDEX ON shut (ts);
SELECT incr.create_model('denied', 'TABLE shut', event_time => 'ts');
REVOKE SELECT ON shut FROM regress_incr_user;
SELECT incr.run_model('denied', as_of => '2024-07-19'); \echo :SQLSTATE
SELECT status, failed <= 1 AS once FROM incr.runs WHERE model = 'denied';
GRANT SELECT ON shut TO regress_incr_user;
SELECT :counts FROM incr.run_model('denied', as_of => '2024-07-19');

-- T28: columns that have no equality operator.
CREATE TABLE odd (id integer, ts timestamptz, j json, x xml, p point);
INSERT INTO odd SELECT n, '2025-05-01', '{"a": 1}', '<a/>', point(n, n) FROM generate_series(1, 3) n;
SELECT incr.create_model('odd_' || name, 'TABLE odd', config => config)
FROM (VALUES ('batches', jsonb '{"event_time": "ts"}'), ('table', '{}'),
             ('keys', '{"event_time": "ts", "unique_key": "id"}')) v (name, config);
CREATE VIEW run_odd AS
SELECT model, :counts FROM unnest(ARRAY['odd_batches', 'odd_keys', 'odd_table']) name,
                           incr.run_model(name, as_of => '2025-05-02');
TABLE run_odd;
UPDATE odd SET j = '{"a":  1}' WHERE id = 2;
TABLE run_odd;
SELECT incr.invalidate(model) FROM incr.models WHERE model ~ '^odd_';
TABLE run_odd;
SELECT oracle('odd_batches'), oracle('odd_keys'), oracle('odd_table');

-- T37: a connection that never loaded the library drops the table, and a stranger takes its name.
\connect
SET ROLE regress_incr_user;
SET search_path = faults_writing, public;
SET client_min_messages = warning;
DROP TABLE ratio;
CREATE TABLE ratio (id integer, ts timestamptz, r integer);
SELECT incr.run_model('ratio'); \echo :SQLSTATE
SELECT (SELECT count(*) FROM ratio) AS written,
       (SELECT count(*) FROM incr.models WHERE model = 'ratio') AS models;

-- T38: names of 63 bytes that differ in the last, also where the cut falls inside a character.
CREATE TABLE long_names AS
SELECT stem || suffix AS name
FROM unnest(ARRAY[repeat('m', 62), repeat('é', 31)]) stem, unnest(ARRAY['a', 'b']) suffix;
SELECT incr.create_model(name, 'TABLE ev', event_time => 'ts', unique_key => 'id', config =>
    '{"partition_size": "day", "indexes": [{"columns": ["v"]}, {"columns": ["v", "id"]}]}')
FROM long_names;
SELECT octet_length(name), :counts FROM long_names, incr.run_model(name, as_of => '2025-05-05');
SELECT (SELECT count(*) FROM partitions(name::regclass)) AS partitions, oracle(name::regclass),
       (SELECT bool_and(indisvalid) FROM pg_index WHERE indrelid = name::regclass) AS indexed
FROM long_names;

DROP SCHEMA faults_writing CASCADE;
