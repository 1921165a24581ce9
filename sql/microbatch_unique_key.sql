-- A microbatch model with a unique_key has each key once, also when its row changes batch.
\set schema microbatch_unique_key
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);

-- A key whose time moved exists once, though only its new batch is built.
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

CREATE FUNCTION run(name text, OUT status text, OUT differing bigint) LANGUAGE sql AS $$
    SELECT incr.run_model(name, as_of => '2025-07-01');
    SELECT status, oracle(to_regclass(name)) FROM incr.runs ORDER BY run_id DESC LIMIT 1
$$;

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

-- A key moves into a batch that was never built, and then begin passes over that batch.
CREATE TABLE visits (id, day) AS VALUES (1, date '2025-02-01'), (2, '2025-02-02');
SELECT incr.create_model('moved', 'TABLE visits', event_time => 'day', unique_key => 'id',
                         begin => '2025-02-01');
SELECT inserted FROM incr.run_model('moved');
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
UPDATE visits SET day = '2025-01-20' WHERE id = 1;
SELECT :counts FROM incr.backfill('moved', '2025-02-01', '2025-02-02');
SELECT incr.alter_model('moved', '{"begin": "2025-02-01"}');
SELECT status, deleted FROM incr.run_model('moved');
TABLE moved;

-- A key is taken from a batch before begin, and begin comes back before that batch is removed.
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
SELECT inserted FROM incr.run_model('moved');
SELECT incr.alter_model('moved', '{"begin": "2025-02-01"}');
INSERT INTO visits VALUES (1, '2025-02-03');
SELECT :counts FROM incr.backfill('moved', '2025-02-03', '2025-02-04');
DELETE FROM visits WHERE day = '2025-02-03';
SELECT :counts FROM incr.backfill('moved', '2025-02-03', '2025-02-04');
SELECT incr.alter_model('moved', '{"begin": "2025-01-01"}');
SELECT status, inserted FROM incr.run_model('moved');
SELECT oracle('moved');

DROP SCHEMA microbatch_unique_key CASCADE;
