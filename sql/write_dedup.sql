-- The option dedup_order_by.
\set schema write_dedup
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE ev (id integer, ts timestamptz, k integer, v integer);
INSERT INTO ev
SELECT i, timestamptz '2025-01-01' + i * interval '12 hours', i % 3, i FROM generate_series(0, 8) i;

-- dedup_order_by keeps the first row of each key, in every strategy that fills a table.
SELECT DISTINCT incr.create_model(name, 'TABLE ev', unique_key => 'k',
                                  config => config || '{"dedup_order_by": "v DESC"}')
FROM (VALUES ('d_batches', jsonb '{"event_time": "ts"}'), ('d_keyed', '{}'), ('d_table', '{"strategy": "table"}'),
             ('d_merge', '{"strategy": "merge"}'), ('d_append', '{"strategy": "append"}'),
             ('d_replace', '{"strategy": "delete+insert"}'), ('d_snapshot', '{"strategy": "snapshot"}'),
             ('d_overwrite', '{"strategy": "insert_overwrite", "partition_by": "k"}')) m (name, config);
\set firsts 'SELECT DISTINCT ON (k) * FROM ev ORDER BY k, v DESC'
SELECT DISTINCT status, inserted FROM incr.run('d_*');
CREATE TABLE at_first AS :firsts;
UPDATE ev SET v = 100 WHERE id = 0;
SELECT count(*) FROM incr.run('d_*');
SELECT model, oracle(model::regclass, :'firsts') FROM incr.ls('d_*', 'd_append d_snapshot') model ORDER BY 1;
SELECT oracle('d_append', 'TABLE at_first'),
       (SELECT array_agg(id ORDER BY id) FROM d_snapshot WHERE valid_to IS NULL);
SELECT count(incr.drop_model(model)) FROM incr.ls('d_*') model;

DROP SCHEMA write_dedup CASCADE;
