-- A cascade drops only what a run could compute again.
\set schema project_cascade
\i sql/include/begin.sql
\i test/lib/history.sql

CREATE TABLE source AS SELECT 1 AS id, current_date - 100 AS day, 'old' AS v;
SELECT DISTINCT incr.create_model(name, query, config => config)
FROM (VALUES ('staging', 'TABLE source', jsonb '{"strategy": "view"}'),
             ('middle', 'TABLE staging', '{}'),
             ('versions', 'TABLE middle', '{"strategy": "snapshot", "unique_key": "id"}'),
             ('report', 'SELECT count(*) FROM versions', '{}'),
             ('frozen', 'TABLE staging', '{"event_time": "day", "cold_storage": "30 days"}'),
             ('was_history', 'TABLE staging', '{"strategy": "append"}'),
             ('empty', 'SELECT * FROM staging WHERE id < 0', '{"strategy": "append"}')) m (name, query, config);
SELECT DISTINCT status FROM incr.run();
UPDATE source SET v = 'new';
SELECT count(*) FROM incr.run('+versions');
SELECT incr.alter_model('frozen', '{"cold_storage": null}'), incr.alter_model('was_history', '{"strategy": "table"}');

SELECT incr.drop_model('staging', cascade => true);
SELECT incr.ls() ORDER BY 1;
SELECT (SELECT string_agg(v, ' ' ORDER BY valid_from) FROM versions),
       (SELECT v FROM frozen), (SELECT v FROM was_history);

-- They go on when their source is back.
SELECT incr.create_model('middle', 'TABLE source');
UPDATE source SET v = 'newer';
SELECT DISTINCT status FROM incr.run('+versions');
SELECT string_agg(v, ' ' ORDER BY valid_from) FROM versions;

-- A column of the parent's row type would go with the parent.
SELECT incr.create_model('whole_rows', 'SELECT id, m FROM middle m', 'append');
SELECT run('whole_rows');
SELECT incr.drop_model('middle', cascade => true);

-- A history that is named is dropped.
SELECT incr.drop_model('versions', cascade => true);
SELECT to_regclass('versions') IS NULL, to_regclass('report') IS NULL;

DROP SCHEMA project_cascade CASCADE;
