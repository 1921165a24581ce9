-- max_delete guards every strategy that removes rows, however the source lost them.
\set schema max_delete
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

CREATE TABLE loaded AS
SELECT i AS id, i % 2 AS part, date '2025-01-01' + i % 2 AS day FROM generate_series(1, 10002) i;
CREATE TABLE ev AS TABLE loaded;
SELECT DISTINCT incr.create_model(name, 'TABLE ev', config => config)
FROM (VALUES ('by_day', jsonb '{"event_time": "day"}'), ('by_key', '{"unique_key": "id"}'),
             ('by_group', '{"slice_by": "part"}'), ('whole', '{}'),
             ('merged', '{"strategy": "merge", "unique_key": "id", "hard_deletes": "delete"}'),
             ('replaced', '{"strategy": "delete+insert", "unique_key": "part", "on_source_delete": "replace"}'),
             ('overwritten', '{"strategy": "insert_overwrite", "partition_by": "part", "on_source_delete": "replace"}')
     ) m (name, config);
SELECT DISTINCT status FROM incr.run();

-- What a run of each model comes to, and whether the table still has all its rows.
CREATE FUNCTION outcomes(full_refresh boolean DEFAULT false)
RETURNS TABLE (models text, status text, names_option boolean, intact boolean) LANGUAGE sql AS $$
    SELECT string_agg(name, ' ' ORDER BY name COLLATE "C"), status, message ~ 'max_delete',
           public.oracle(name::regclass, 'TABLE loaded') = 0
    FROM incr.ls() name, incr.run_model(name, $1, on_error => 'return') GROUP BY 2, 3, 4
$$;

DELETE FROM ev WHERE id > 4000;
SELECT * FROM outcomes();
SELECT * FROM outcomes(full_refresh => true);
TRUNCATE ev;
INSERT INTO ev SELECT * FROM loaded WHERE id <= 4000;
SELECT * FROM outcomes();

-- An argument takes the option's place for one call, and is stored nowhere.
SELECT incr.run_model('whole');
SELECT incr.run_model('whole', max_delete => '55%');
SELECT incr.run_model('whole', max_delete => 2);
BEGIN;
SELECT status FROM incr.backfill('by_day', max_delete => 1);
SELECT status FROM incr.retry('whole', max_delete => 1);
SELECT status FROM incr.run_model('by_key', full_refresh => true, max_delete => 0.7);
SELECT DISTINCT status FROM incr.run('by_group merged replaced overwritten', max_delete => '100%');
SELECT DISTINCT oracle(model::regclass), config ? 'max_delete' FROM incr.models WHERE model IN (SELECT incr.ls());
ROLLBACK;

-- It reaches workers, and the switch of a rebuild.
CREATE TABLE other AS TABLE loaded;
SELECT incr.create_model('rebuilt', 'TABLE other', event_time => 'day');
SELECT status FROM incr.run_model('rebuilt');
SELECT incr.create_model('rebuilt', 'SELECT *, 1 AS one FROM other WHERE id < 10', event_time => 'day');
SELECT status FROM incr.run_model('rebuilt', on_error => 'return');
SELECT status FROM incr.run_model('rebuilt', threads => 2, max_delete => 1);
SELECT oracle('rebuilt'), incr.drop_model('rebuilt');

SELECT DISTINCT incr.alter_model(name, '{"max_delete": "61%"}') FROM incr.ls() name;
SELECT * FROM outcomes();
SELECT DISTINCT oracle(name::regclass) FROM incr.ls() name;

\i sql/include/clear.sql
\set now 'as_of => ''2025-05-07'''

-- max_delete stops a run that would remove most of a big table, before it removes any.
CREATE TABLE big AS
SELECT n AS id, timestamptz '2025-05-01' + n % 4 * interval '1 day' AS ts FROM generate_series(1, 12000) n;
CREATE INDEX ON big (ts);
SELECT incr.create_model('guarded', 'TABLE big', event_time => 'ts');
SELECT incr.create_model('guarded_table', 'TABLE big');
SELECT model, inserted FROM incr.run(:now);
DELETE FROM big WHERE id > 3000;
SELECT incr.run_model('guarded', :now); \echo :SQLSTATE
SELECT incr.run_model('guarded_table'); \echo :SQLSTATE
SELECT status FROM incr.backfill('guarded', '2025-05-01', '2025-05-05', on_error => 'return');
SELECT (SELECT count(*) FROM guarded) AS guarded, (SELECT count(*) FROM guarded_table) AS guarded_table;
SELECT incr.alter_model(model, '{"max_delete": "80%"}') FROM incr.models;
SELECT model, status, deleted FROM incr.run(:now);
-- A small table may be emptied.
TRUNCATE big;
SELECT model, status, deleted FROM incr.run(:now);

DROP SCHEMA max_delete CASCADE;
