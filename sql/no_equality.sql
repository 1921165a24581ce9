-- T28: columns that have no equality operator, under the strategies that faults_writing.sql leaves out.
\set schema no_equality
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE odd (id integer, seq integer, j json, x xml, p point);
INSERT INTO odd SELECT n, 1, '{"a": 1}', '<a/>', point(n, n) FROM generate_series(1, 3) n;
SELECT DISTINCT incr.create_model(name, 'TABLE odd', config => config)
FROM (VALUES ('by_key', jsonb '{"unique_key": "id"}'), ('by_group', '{"slice_by": "id"}'),
             ('cached', '{"strategy": "materialized_view", "unique_key": "id"}'),
             ('merged', '{"unique_key": "id", "watermark": "seq"}'), ('appended', '{"watermark": "seq"}'),
             ('replaced', '{"strategy": "delete+insert", "unique_key": "id"}'),
             ('overwritten', '{"strategy": "insert_overwrite", "partition_by": "id"}'),
             ('versions', '{"strategy": "snapshot", "unique_key": "id"}')) m (name, config);
SELECT DISTINCT status, inserted FROM incr.run();

-- One row is written, and then none.
UPDATE odd SET j = '{"a":  1}' WHERE id = 2;
SELECT model, inserted, updated, deleted FROM incr.run() ORDER BY 1;
SELECT count(incr.invalidate(name)) FROM incr.ls() name;
SELECT DISTINCT status, inserted + updated + deleted FROM incr.run();
SELECT DISTINCT oracle(name::regclass) FROM incr.ls('*', 'appended versions') name;

DROP SCHEMA no_equality CASCADE;
