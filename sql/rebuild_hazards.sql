-- Rebuilds and runs that meet what users do by hand.
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_hazard_other;
SET ROLE regress_incr_user;
CREATE SCHEMA hazards;
GRANT USAGE, CREATE ON SCHEMA hazards TO regress_hazard_other;
SET search_path = hazards, public;

CREATE TABLE ev (id int, ts date, v int);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT i, '2025-05-01'::date + i, i FROM generate_series(0, 5) i;

-- Changed keys, and the rows of a diff, may outgrow work_mem.
CREATE TABLE wide AS SELECT i AS id, '2025-05-01'::date + i % 3 AS ts, 0 AS v
FROM generate_series(1, 40000) i;
SELECT incr.create_model('by_key', 'TABLE wide', unique_key => 'id');
SELECT incr.create_model('by_time', 'TABLE wide', event_time => 'ts', unique_key => 'id');
SELECT model, inserted FROM incr.run() ORDER BY 1;
UPDATE wide SET v = 1 WHERE id <= 8000;
SET work_mem = '64kB';
SELECT model, updated, message FROM incr.run() ORDER BY 1;
RESET work_mem;
SELECT oracle('by_key'), oracle('by_time');
SELECT incr.drop_model('by_key'), incr.drop_model('by_time');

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
CREATE SCHEMA hazards_archive;
SELECT incr.create_model('kept', 'TABLE ev', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('kept');
SELECT status FROM incr.run_model('kept', full_refresh => true);
SELECT previous FROM incr.status WHERE model = 'kept' \gset
ALTER TABLE :previous SET SCHEMA hazards_archive;
SELECT status FROM incr.run_model('kept', full_refresh => true);
DELETE FROM hazards_archive.kept WHERE id = 0;
SELECT count(*) FROM hazards_archive.kept;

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

-- Nothing discards a history but a full refresh that names it, in that very call.
CREATE TABLE feed (id int, v int);
INSERT INTO feed VALUES (1, 1), (2, 1);
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
                         config => '{"keep_previous": "1 day"}');
SELECT inserted FROM incr.run_model('log');
DELETE FROM feed WHERE id = 1;
INSERT INTO feed VALUES (3, 0);
SELECT status FROM incr.run_model('log', full_refresh => true, on_error => 'return');
UPDATE feed SET v = 1;
SELECT inserted FROM incr.run_model('log');
SELECT count(*) FROM log;
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed');
SELECT status, message FROM incr.run('log*', full_refresh => true, on_error => 'return');
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
                         config => '{"full_refresh": false}');
SELECT status FROM incr.run_model('log');
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed');
SELECT status FROM incr.run_model('log', full_refresh => true, on_error => 'return');
SELECT count(*) FROM log;

-- A history keeps its rows through a new layout, and those that a rollback leaves behind stay.
SELECT incr.create_model('log', 'SELECT id, 1 / v AS v FROM feed', watermark => 'id',
    config => '{"partition_by": {"field": "id", "interval": 2}, "keep_previous": "1 day"}');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT status, message FROM incr.run_model('log', on_error => 'return');
COMMIT;
SELECT status, message FROM incr.run_model('log');
INSERT INTO feed VALUES (4, 1);
SELECT inserted FROM incr.run_model('log');
SELECT count(*), count(DISTINCT tableoid) FROM log;
DELETE FROM feed;
SET client_min_messages = error;
SELECT incr.rollback('log', discard_rows => true);
SELECT status FROM incr.run_model('log');
RESET client_min_messages;
SELECT previous FROM incr.status WHERE model = 'log' \gset
SELECT (SELECT count(*) FROM log), count(*) FROM :previous;

-- A history that is rebuilt starts from nothing, not from the old version's mark.
INSERT INTO feed VALUES (1, 1), (2, 1);
SELECT incr.create_model('fresh', 'SELECT id, v FROM feed WHERE id > incr.watermark(0)',
                         watermark => 'id', config => '{"on_definition_change": "rebuild"}');
SELECT inserted FROM incr.run_model('fresh');
SELECT incr.create_model('fresh', 'SELECT id, -v AS v FROM feed WHERE id > incr.watermark(0)',
                         watermark => 'id', config => '{"on_definition_change": "rebuild"}');
SELECT inserted, message FROM incr.run_model('fresh');
SELECT inserted FROM incr.run_model('fresh');
SELECT * FROM fresh ORDER BY 1;

-- Default privileges open a partition no wider than its table.
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_hazard_other;
SELECT incr.create_model('open', 'TABLE ev', event_time => 'ts');
SELECT incr.create_model('closed', 'TABLE ev', event_time => 'ts');
REVOKE ALL ON closed FROM regress_hazard_other;
SELECT status FROM incr.run_model('open');
SELECT status FROM incr.run_model('closed');
SELECT has_table_privilege('regress_hazard_other', 'open_p20250501', 'SELECT'),
       has_table_privilege('regress_hazard_other', 'closed_p20250501', 'SELECT');
ALTER TABLE open ENABLE ROW LEVEL SECURITY;
SELECT status FROM incr.run_model('open', full_refresh => true);
SELECT has_table_privilege('regress_hazard_other', 'open_p20250501', 'SELECT');
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_hazard_other;

-- A view that was handed over, and then dropped by a cascade, stays its new owner's.
RESET ROLE;
CREATE TABLE beneath (a int);
ALTER TABLE beneath OWNER TO regress_hazard_other;
SELECT incr.create_model('handed', 'TABLE beneath', 'view');
ALTER VIEW handed OWNER TO regress_hazard_other;
SET ROLE regress_hazard_other;
DROP TABLE beneath CASCADE;
SELECT owner FROM incr.models WHERE model = 'handed';

-- A materialized view that a restore could not find is refused.
SET ROLE regress_incr_user;
ALTER TABLE ev ADD PRIMARY KEY (id);
SELECT incr.create_model('implied', 'SELECT id, v FROM ev GROUP BY id', 'materialized_view');

RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA hazards, hazards_archive CASCADE;
DROP ROLE regress_hazard_other;
SELECT count(*) FROM pg_namespace WHERE nspname ~ '^incr_(next|previous)';
