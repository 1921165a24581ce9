-- Defining, altering and dropping models, and reading their definitions back.
\set schema define
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, "Net Price" numeric(8, 2), tag varchar(5) COLLATE "POSIX");
INSERT INTO ev VALUES (1, '2025-05-01 10:00', 1, 'a'), (2, '2025-05-02 10:00', 2, 'b');

-- A new model has an empty relation with its query's columns.
SELECT incr.create_model('facts', 'SELECT * FROM ev', event_time => 'ts');
SELECT attname, format_type(atttypid, atttypmod), attcollation::regcollation
FROM pg_attribute WHERE attrelid = 'facts'::regclass AND attnum > 0 ORDER BY attnum;
SELECT count(*) FROM facts;
SELECT model, strategy, owner, query, config, search_path, timezone FROM incr.models \gx
SELECT state FROM incr.status;

-- The same definition again is unchanged, whether an option is an argument or a key of config.
SELECT :counts FROM incr.run_model('facts', as_of => '2025-05-03');
SELECT incr.create_model('facts', 'SELECT * FROM ev', event_time => 'ts');
SELECT incr.create_model('define.FACTS', 'SELECT * FROM ev', config => '{"event_time": "ts"}');
SELECT status FROM incr.run_model('facts', as_of => '2025-05-03');

-- A new query leaves the old rows until the next run, which applies it.
SELECT incr.create_model('facts', 'SELECT * FROM ev WHERE id > 1', event_time => 'ts', lookback => 3);
SELECT count(*), (SELECT state FROM incr.status) FROM facts;
SELECT status FROM incr.run_model('facts', as_of => '2025-05-03');
SELECT oracle('facts'), state FROM incr.status;

-- create_model replaces the whole definition, and alter_model a part.
SELECT incr.create_model('facts', 'SELECT * FROM ev', event_time => 'ts');
SELECT config FROM incr.models;
SELECT incr.alter_model('facts', '{"lookback": 5, "grace": "2 hours"}');
SELECT incr.alter_model('facts', '{"lookback": 5}');
SELECT incr.alter_model('facts', '{"grace": null}');
SELECT config FROM incr.models;

-- Each change of shape is applied by the next run.
CREATE FUNCTION altered(config jsonb, OUT status text, OUT differing bigint, OUT kind "char")
LANGUAGE sql AS $$
    SELECT incr.alter_model('facts', config);
    SELECT status FROM incr.run_model('facts', as_of => '2025-05-03');
    SELECT (SELECT status FROM incr.runs ORDER BY run_id DESC LIMIT 1), oracle(oid), relkind
    FROM pg_class WHERE oid = to_regclass('facts')
$$;
SELECT * FROM altered('{"batch_size": "hour"}');
SELECT * FROM altered('{"timezone": "Asia/Kolkata"}');
SELECT * FROM altered('{"partition_size": "day"}');
SELECT * FROM partitions('facts');
SELECT * FROM altered('{"partition_size": "none"}');
SELECT * FROM altered('{"partition_size": null, "unique_key": "id"}');
SELECT status, differing AS left_out FROM altered('{"begin": "2025-05-02"}');
SELECT * FROM altered('{"begin": null}');
SELECT * FROM altered('{"event_time": null, "batch_size": null, "lookback": null, "unique_key": null}');
SELECT * FROM altered('{"strategy": "view"}');
SELECT * FROM altered('{"strategy": "microbatch", "event_time": "ts"}');
SELECT incr.create_model('facts', 'SELECT ts, id::text, 1 AS one FROM ev', event_time => 'ts');
SELECT status FROM incr.run_model('facts', as_of => '2025-05-03');
SELECT * FROM facts ORDER BY ts;

-- A model follows a rename, and reads its sources by the search path that it was defined under.
ALTER TABLE facts RENAME TO "The Facts";
CREATE TEMPORARY TABLE ev (LIKE ev);
INSERT INTO define.ev VALUES (3, '2025-05-02 11:00');
SET search_path = public;
SELECT model, inserted FROM incr.run_model('define."The Facts"', as_of => '2025-05-03');
SET search_path = define, public;
DROP TABLE pg_temp.ev;

-- A loader may drop and recreate a source.
ALTER TABLE ev RENAME TO old_ev;
CREATE TABLE ev AS SELECT * FROM old_ev WHERE id <> 1;
DROP TABLE old_ev;
SELECT status FROM incr.run_model('"The Facts"', as_of => '2025-05-03');
SELECT oracle('"The Facts"');

-- keep_table leaves an ordinary table, and nothing on the source.
SELECT incr.drop_model('"The Facts"', keep_table => true);
DELETE FROM "The Facts" WHERE id = '2';
TABLE "The Facts";
SELECT count(*) AS triggers FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
WHERE relnamespace = 'define'::regnamespace;
DROP TABLE "The Facts";

-- A model that others read goes only with cascade.
SELECT incr.create_model('parent', 'TABLE ev', event_time => 'ts');
SELECT incr.create_model('child', 'SELECT count(*) FROM parent');
SELECT model, status FROM incr.run('*', as_of => '2025-05-03');
SELECT incr.drop_model('parent'); \echo :SQLSTATE
SELECT incr.drop_model('parent', cascade => true);
SELECT relname FROM pg_class WHERE relnamespace = 'define'::regnamespace;
SELECT count(*) FROM incr.models;

-- A model may be defined before its source, and so may its child.
SELECT incr.create_model('early', 'TABLE later');
SELECT incr.create_model('early_child', 'TABLE early');
CREATE TABLE later AS SELECT 1 AS one;
SELECT model, status FROM incr.run();
TABLE early_child;
SELECT incr.drop_model('early', cascade => true);

-- A definition that is rolled back leaves nothing.
BEGIN;
SELECT incr.create_model('undone', 'TABLE ev');
ROLLBACK;
SELECT to_regclass('undone'), count(*) FROM incr.models;

-- Options as people type them give the same definition as the clean form.
CREATE FUNCTION reading(config jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    stored jsonb;
BEGIN
    PERFORM incr.create_model('typed', 'TABLE ev', config => '{"event_time": "ts"}' || config);
    SELECT m.config INTO STRICT stored FROM incr.models m WHERE model = 'typed';
    PERFORM incr.drop_model('typed');
    RETURN stored;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN to_jsonb(format('%s: %s', config, SQLERRM));
END $$;
SELECT clean, typed, reading(typed) AS read_as
FROM (VALUES
    (jsonb '{"batch_size": "day"}', jsonb '[{"batch_size": "Daily"}, {"batch_size": "1 day"},
        {"BATCH_SIZE": " DAY "}, {"batch_size": "days"}, {"batch_size": "P1D"}]'),
    ('{"batch_size": "hour"}', '[{"batch_size": "hourly"}, {"batch_size": "60 minutes"},
        {"batch_size": "1h"}, {"batch_size": "01:00:00"}]'),
    ('{"batch_size": "week"}', '[{"batch_size": "weekly"}, {"batch_size": "7 days"}]'),
    ('{"batch_size": "quarter"}', '[{"batch_size": "quarterly"}, {"batch_size": "3 months"}]'),
    ('{"batch_size": "year"}', '[{"batch_size": "yearly"}, {"batch_size": "12 months"}]'),
    ('{"batch_size": "15 minutes"}', '[{"batch_size": "15 min"}, {"batch_size": "15m"}]'),
    ('{"event_time": "ts"}', '[{"event_time": "TS"}, {"event_time": " \"ts\" "}]'),
    ('{"unique_key": ["id", "\"Net Price\""]}', '[{"unique_key": "ID ,\"Net Price\""},
        {"unique_key": ["Id", " \"Net Price\""]}]'),
    ('{"strategy": "microbatch"}', '[{"strategy": "MicroBatch"}, {"incremental_strategy": "microbatch"}]'),
    ('{"lookback": 3}', '[{"lookback": "3"}, {"lookback": 3.0}]'),
    ('{"grace": "36 hours"}', '[{"grace": "36h"}, {"grace": "36:00"}]'),
    ('{"begin": "2025-05-01"}', '[{"begin": "2025-05-01 00:00"}, {"begin": "2025-05-01T00:00:00Z"},
        {"begin": "May 1, 2025"}, {"begin": "20250501"}, {"begin": 20250501}]'),
    ('{"timezone": "America/New_York"}', '[{"timezone": "america/new_york"}]'),
    ('{"track_changes": false}', '[{"track_changes": "False"}, {"track_changes": "off"}]'),
    ('{"newest_first": true}', '[{"newest_first": "yes"}, {"newest_first": "TRUE"}]'),
    ('{"max_delete": 0.25}', '[{"max_delete": "25%"}, {"max_delete": "0.25"}]'),
    ('{"partition_size": "none"}', '[{"partition_size": "None"}]')
) v (clean, forms), jsonb_array_elements(forms) typed
WHERE reading(typed) <> reading(clean);

-- So do arguments of other types than text.
SELECT incr.create_model('typed', 'TABLE ev', event_time => 'ts', unique_key => 'id, tag',
    batch_size => '15 minutes', begin => '2025-05-01', lookback => '2', grace => '1 hour');
SELECT incr.create_model('typed', 'TABLE ev', event_time => 'ts', unique_key => ARRAY['id', 'tag'],
    batch_size => interval '15 minutes', begin => date '2025-05-01', lookback => 2,
    grace => interval '60 minutes');
SET datestyle = 'SQL, MDY';
SET intervalstyle = sql_standard;
SET timezone = 'Asia/Tokyo';
SELECT incr.create_model('typed', 'TABLE ev', event_time => 'ts', unique_key => '{id,tag}'::name[],
    batch_size => interval '15 minutes', begin => timestamptz '2025-05-01 09:00', lookback => 2::bigint,
    grace => interval '1 hour');
SET datestyle = 'ISO, MDY';
SET intervalstyle = postgres;
SET timezone = 'UTC';
SELECT incr.drop_model('typed');

-- A model keeps the zone that incr.timezone had when it was defined.
SET incr.timezone = 'Europe/Paris';
SELECT incr.create_model('zoned', 'TABLE ev', event_time => 'ts');
RESET incr.timezone;
SELECT timezone FROM incr.models;
SELECT incr.drop_model('zoned');

-- definition() gives calls that recreate the models, parents first.  A second time changes nothing.
SELECT incr.create_model('"z; DROP TABLE ev --"', $q$
    SELECT id, ts, $$it's \ $query$ $$ AS "a""b" FROM ev WHERE incr.var('who') <> ''; -- the end $q$,
    event_time => 'ts', unique_key => 'id', batch_size => '6 hours', begin => '2025-05-01 06:00',
    config => '{"timezone": "Europe/Paris", "vars": {"who": "O''Neil"}, "max_delete": "10%",
                "indexes": [{"columns": ["lower(\"a\"\"b\")"], "where": "id > 0"}]}');
SELECT incr.create_model('a_view', 'TABLE "z; DROP TABLE ev --"', 'view');
SELECT incr.create_model('a_table', 'TABLE a_view');
CREATE TABLE saved AS SELECT * FROM incr.definition() WITH ORDINALITY d (call, n);
CREATE VIEW defined AS SELECT model, strategy, query, config, search_path FROM incr.models;
CREATE TABLE before AS TABLE defined;
\pset format unaligned
SELECT call FROM saved ORDER BY n;
SELECT incr.definition('a_table');
\pset format aligned
SELECT incr.drop_model('"z; DROP TABLE ev --"', cascade => true);
\set ECHO none
SELECT call FROM saved ORDER BY n \gexec
SELECT call FROM saved ORDER BY n \gexec
\set ECHO all
SELECT oracle('before', 'TABLE defined');
SELECT model, status FROM incr.run('*', as_of => '2025-05-03');
SELECT * FROM a_table ORDER BY id;

DROP SCHEMA define CASCADE;
SELECT count(*) FROM incr.models;
