-- Columns and keys of types that are hard to compare, under every strategy.
\set schema write_types
\i sql/include/begin.sql

-- Columns that have no equality operator.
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

-- A key may be of a domain over an enum.
CREATE TYPE colour AS ENUM ('red', 'green');
CREATE DOMAIN paint AS colour;
CREATE TABLE pot (paint paint, day date);
INSERT INTO pot VALUES ('red', '2026-01-01'), ('green', '2026-01-01');
SELECT incr.create_model('pot_' || strategy, 'TABLE pot', strategy, 'paint',
                         event_time => CASE strategy WHEN 'microbatch' THEN 'day' END)
FROM unnest('{merge,microbatch,snapshot}'::text[]) strategy;
SELECT sum(inserted) FROM incr.run('pot_merge pot_microbatch pot_snapshot', as_of => '2026-01-03');
UPDATE pot SET day = '2026-01-02' WHERE paint::text = 'red';
SELECT model, inserted, updated
FROM incr.run('pot_merge pot_microbatch pot_snapshot', as_of => '2026-01-03') ORDER BY 1;
SELECT oracle('pot_merge'), oracle('pot_microbatch');

\i sql/include/clear.sql
\pset format unaligned
\pset tuples_only on

-- The same columns that have no equality operator, under the other strategies.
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

DROP SCHEMA write_types CASCADE;
