-- A rebuild ends, and keeps what users did to the table by hand.
\set schema rebuild_properties
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
RESET client_min_messages;

CREATE TABLE ev (id int, ts date, v int);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT i, '2025-05-01'::date + i, i FROM generate_series(0, 5) i;

-- A rebuild that is spread over runs ends, also after an invalidation.
SELECT incr.create_model('m', 'TABLE ev', event_time => 'ts');
SELECT status FROM incr.run_model('m');
SELECT incr.invalidate('m');
SELECT incr.create_model('m', 'SELECT id, ts, -v AS v FROM ev', event_time => 'ts',
                         config => '{"max_batches": 4}');
SELECT inserted FROM incr.run_model('m');
SELECT inserted FROM incr.run_model('m');
SELECT oracle('m'), rebuilding FROM incr.status WHERE model = 'm';

-- A statement that changes nothing of a model, and runs it, does not wait for itself.
SELECT incr.alter_model('m', '{"max_batches": null}'), (SELECT status FROM incr.run_model('m'));
SELECT incr.alter_model('m', '{"max_batches": null}'), (SELECT status FROM incr.run_model('m'));

-- A partition that was detached and kept leaves the new one another name.
ALTER TABLE m DETACH PARTITION m_p20250501;
SELECT status FROM incr.run_model('m');
SELECT status FROM incr.run_model('m', full_refresh => true);
SELECT oracle('m'), (SELECT count(*) FROM m_p20250501);
SELECT relid FROM pg_partition_tree('m') WHERE isleaf;

-- Without keep_previous there is nothing to go back to.
SELECT incr.rollback('m');

-- NOT NULL goes over to a new relation.
ALTER TABLE m ALTER v SET NOT NULL;
SELECT incr.create_model('m', 'SELECT id, ts, v, 1 AS one FROM ev', event_time => 'ts');
SELECT status FROM incr.run_model('m');
SELECT attname FROM pg_attribute WHERE attrelid = 'm'::regclass AND attnum > 0 AND attnotnull;

-- A previous version that the user moved away is left alone, and so is its schema.
CREATE SCHEMA rebuild_properties_archive;
SELECT incr.create_model('kept', 'TABLE ev', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('kept');
SELECT status FROM incr.run_model('kept', full_refresh => true);
SELECT previous FROM incr.status WHERE model = 'kept' \gset
ALTER TABLE :previous SET SCHEMA rebuild_properties_archive;
SELECT status FROM incr.run_model('kept', full_refresh => true);
DELETE FROM rebuild_properties_archive.kept WHERE id = 0;
SELECT count(*) FROM rebuild_properties_archive.kept;

-- A view keeps its security options, and does not become a table while it checks its reader.
SELECT incr.create_model('invoker', 'SELECT id, v FROM ev', 'view');
ALTER VIEW invoker SET (security_invoker = true);
SELECT incr.create_model('invoker', 'SELECT id FROM ev', 'view');
SELECT status FROM incr.run_model('invoker');
SELECT reloptions FROM pg_class WHERE oid = 'invoker'::regclass;
SELECT incr.create_model('invoker', 'SELECT id FROM ev', 'table');
SELECT status, message ~ 'the view''s options' FROM incr.run_model('invoker', on_error => 'return');

-- A view that names the columns by position still gets the right ones when they trade places.
SELECT incr.create_model('pair', 'SELECT 1 AS id, 10 AS x, 20 AS y');
SELECT status FROM incr.run_model('pair');
CREATE VIEW renamed AS SELECT a, b FROM pair p(i, a, b);
CREATE VIEW joined AS
SELECT p.x, p.y FROM ((SELECT 1 AS id) l FULL JOIN (SELECT 1 AS id) r USING (id)), pair p;
SELECT incr.create_model('pair', 'SELECT 1 AS id, 0 AS more, 20 AS y, 10 AS x');
SELECT status FROM incr.run_model('pair');
SELECT * FROM renamed, joined;

-- Under another event time, a row that now lies before begin goes, also when diffed in place.
CREATE TABLE two (id int, a date, b date);
INSERT INTO two VALUES (1, '2025-05-01', '2025-05-01'), (2, '2025-05-01', '2024-05-01');
SELECT incr.create_model('timed', 'TABLE two', unique_key => 'id', event_time => 'a',
                         begin => '2025-01-01', config => '{"partition_size": "none"}');
SELECT status FROM incr.run_model('timed');
CREATE TABLE pointing (id int REFERENCES timed (id));
SELECT incr.alter_model('timed', '{"event_time": "b"}');
SELECT deleted FROM incr.run_model('timed');
SELECT id FROM timed;

SET client_min_messages = warning;
DROP SCHEMA rebuild_properties, rebuild_properties_archive CASCADE;
SELECT count(*) FROM pg_namespace WHERE nspname ~ '^incr_(next|previous)';
