-- What a run of a microbatch model writes, and what it leaves alone.
\set schema microbatch_writes
\i sql/include/begin.sql

-- One changed row writes one partition, and a query of a month scans one.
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

-- A batch that became empty is emptied.
CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);
INSERT INTO ev VALUES (1, '2025-05-02 10:00'), (2, '2025-05-02 11:00'), (3, '2025-05-03 11:00');
SELECT incr.create_model('emptied', 'TABLE ev', event_time => 'ts', config => '{"track_changes": false}');
SELECT :counts FROM incr.run_model('emptied', as_of => '2025-05-04');
DELETE FROM ev WHERE id IN (1, 2);
SELECT :counts FROM incr.backfill('emptied', '2025-05-02', '2025-05-03');
TABLE emptied;

DROP SCHEMA microbatch_writes CASCADE;
