-- Bad input gets a clear error with a SQLSTATE, and changes nothing.
\set schema bad_input
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, note text, j json);
INSERT INTO ev VALUES (1, '2025-05-01 10:00', 'a'), (2, '2025-05-02 10:00', 'b');
CREATE TEMPORARY TABLE scratch (id integer);
SELECT incr.create_model('good', 'SELECT id, ts FROM ev', event_time => 'ts');
SELECT incr.create_model('whole', 'SELECT id FROM ev');
SELECT model, status FROM incr.run('*', as_of => '2025-05-03');

CREATE VIEW everything AS
SELECT m::text FROM incr.models m
UNION ALL SELECT b::text FROM incr.batches b
UNION ALL SELECT r::text FROM incr.runs r
UNION ALL SELECT state FROM incr.status
UNION ALL SELECT e::text FROM ev e
UNION ALL SELECT g::text FROM good g
UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'bad_input'::regnamespace;
CREATE TABLE before (line text);
INSERT INTO before TABLE everything;

-- Not one read-only SELECT.
SELECT incr.create_model('m', 'DELETE FROM ev RETURNING *'); \echo :SQLSTATE
SELECT incr.create_model('m', 'WITH d AS (DELETE FROM ev RETURNING *) TABLE d'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT 1 AS a; DELETE FROM ev'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT * INTO other FROM ev'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT * FROM ev FOR UPDATE'); \echo :SQLSTATE
SELECT incr.create_model('m', 'EXPLAIN TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model('m', ' -- nothing'); \echo :SQLSTATE
SELECT incr.create_model('m', NULL); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELEC 1'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT $1 AS a'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT id, id FROM ev'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT ROW(id, ts) AS r FROM ev'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE scratch'); \echo :SQLSTATE
SELECT incr.create_model('good', 'SELECT id, ts FROM good', event_time => 'ts'); \echo :SQLSTATE
SELECT incr.create_model('m', 'SELECT id FROM ev WHERE incr.is_incremental()'); \echo :SQLSTATE
SELECT incr.create_model('good', 'TABLE good_p20250501', event_time => 'ts'); \echo :SQLSTATE

-- A missing column, or one of the wrong type.
SELECT incr.create_model('m', 'SELECT idd FROM ev'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE ev', event_time => 'tss'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE ev', event_time => 'note'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts', unique_key => 'id, nope'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts', unique_key => 'j'); \echo :SQLSTATE
SELECT incr.create_model('good', 'SELECT id FROM ev', event_time => 'ts'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"event_time": "id"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"indexes": [{"columns": ["nope"]}]}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"filter_sources": {"ev": {"event_time": "nope"}}}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"filter_sources": {"ev": {"event_time": "id"}}}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"filter_sources": {"before": {"event_time": "ts"}}}'); \echo :SQLSTATE

-- An unknown option, a bad value, or options that do not go together.
SELECT incr.alter_model('good', '{"lookbak": 2}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '["lookback"]'); \echo :SQLSTATE
\set VERBOSITY terse
SELECT incr.alter_model('good', '{"strategy": "microbach"}'); \echo :SQLSTATE
\set VERBOSITY default
SELECT incr.alter_model('good', '{"batch_size": "fortnight"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"batch_size": 15}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"batch_size": "0 days"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"batch_size": "-1 hour"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"batch_size": "1 month 1 day"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"lookback": -1}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"lookback": "3 days"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"lookback": 1e30}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"grace": "-1 hour"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"begin": "2025-02-30"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"begin": "infinity"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"timezone": "America/New_Yrok"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"max_batches": 0}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"max_delete": 50}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"partition_size": "hour"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"batch_size": "week", "partition_size": "month"}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"indexes": [{"colums": ["id"]}]}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"indexes": [{"columns": ["id"], "type": "btre"}]}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"indexes": [{"columns": ["id"], "where": "true; DELETE FROM ev"}]}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"indexes": [{"columns": ["id"], "unique": true}]}'); \echo :SQLSTATE
SELECT incr.alter_model('good', '{"run_by": ["regress_nobody"]}'); \echo :SQLSTATE
SELECT incr.alter_model('whole', '{"lookback": 2}'); \echo :SQLSTATE
SELECT incr.alter_model('whole', '{"strategy": "microbatch"}'); \echo :SQLSTATE
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts', lookback => 1,
                         config => '{"lookback": 2}'); \echo :SQLSTATE

-- A name that is taken, or is no name.
SELECT incr.create_model('before', 'TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model('everything', 'TABLE ev', 'view'); \echo :SQLSTATE
SELECT incr.create_model('', 'TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model(NULL, 'TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model('two words', 'TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model('nowhere.m', 'TABLE ev'); \echo :SQLSTATE
SELECT incr.create_model('pg_temp.m', 'TABLE ev'); \echo :SQLSTATE
SELECT incr.run_model('goood'); \echo :SQLSTATE
SELECT incr.run_model('ev'); \echo :SQLSTATE
SELECT incr.run('goood'); \echo :SQLSTATE
SELECT incr.drop_model('ev'); \echo :SQLSTATE
SELECT incr.run_model(NULL); \echo :SQLSTATE

-- Bad arguments of a run.
SELECT incr.run_model('good', false, '2025-05-02', '2025-05-01'); \echo :SQLSTATE
SELECT incr.invalidate('good', '2025-05-02', '2025-05-01'); \echo :SQLSTATE
SELECT incr.verify('good', '2025-05-02', '2025-05-01'); \echo :SQLSTATE
SELECT incr.plan('good', false, '2025-05-02', '2025-05-01'); \echo :SQLSTATE
SELECT incr.backfill('good', '2025-05-02 12:00', '2025-05-02 11:00'); \echo :SQLSTATE
SELECT incr.backfill('good', 'last week', '2025-05-01'); \echo :SQLSTATE
SELECT incr.backfill('good', 5, 6); \echo :SQLSTATE
SELECT incr.backfill('good', interval '1 day'); \echo :SQLSTATE
SELECT incr.backfill('whole', '2025-05-01', '2025-05-02'); \echo :SQLSTATE
SELECT incr.run_model('good', as_of => 'infinity'); \echo :SQLSTATE
SELECT incr.run_model('good', threads => 0); \echo :SQLSTATE
SELECT incr.run_model('good', threads => 1000); \echo :SQLSTATE
SELECT incr.run_model('good', on_error => 'ignore'); \echo :SQLSTATE
SELECT incr.run_model('good', vars => '[1]'); \echo :SQLSTATE
SET default_transaction_read_only = on;
SELECT incr.run_model('good'); \echo :SQLSTATE
RESET default_transaction_read_only;

-- A write by hand to a mirror.
DELETE FROM good; \echo :SQLSTATE

SELECT oracle('before', 'TABLE everything');

-- More than 100,000 batches that hold rows, with an index to find them by and without.
CREATE TABLE dense AS
SELECT timestamptz '2025-01-01' + n * interval '1 minute' AS ts FROM generate_series(0, 100000) n;
SELECT incr.create_model('many', 'TABLE dense', event_time => 'ts', batch_size => '1 minute');
SELECT incr.run_model('many'); \echo :SQLSTATE
CREATE INDEX ON dense (ts);
SELECT incr.run_model('many'); \echo :SQLSTATE
SELECT (SELECT count(*) FROM many) AS rows, (SELECT count(*) FROM partitions('many')) AS partitions,
       (SELECT count(*) FROM incr.batches WHERE model = 'many') AS batches;

DROP SCHEMA bad_input CASCADE;
