-- max_staleness with incr.read, and expires_after.  A run with an old as_of leaves old rows.
CREATE ROLE regress_incr_reader;
SET ROLE regress_incr_user;
CREATE SCHEMA freshness;
GRANT USAGE ON SCHEMA freshness TO regress_incr_reader;
SET search_path = freshness, public;
SET timezone = 'UTC';
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE VIEW health AS SELECT model, state, too_stale FROM incr.status ORDER BY model;
CREATE TABLE src (id int, who name, ts timestamp);
INSERT INTO src VALUES (1, 'regress_incr_reader', '2020-01-01'), (2, 'other', '2020-01-02');
SELECT incr.create_model('m', 'SELECT id, who FROM src', unique_key => 'id',
    config => '{"max_staleness": "1 hour", "grants": {"select": "regress_incr_reader"}}');

-- Never built: the query's rows.  Fresh: the stored ones.  Too old: the query's again.
SELECT (SELECT count(*) FROM m), (SELECT count(*) FROM incr.read(NULL::m));
SELECT status FROM incr.run_model('m');
INSERT INTO src VALUES (3, 'other', '2020-01-03');
SELECT id FROM incr.read(NULL::m) ORDER BY 1;
SELECT * FROM health WHERE model = 'm';
SELECT status FROM incr.run_model('m', as_of => now() - interval '61 minutes');
INSERT INTO src VALUES (4, 'regress_incr_reader', '2020-01-04');
SELECT id FROM incr.read(NULL::m) ORDER BY 1;
SELECT * FROM health WHERE model = 'm';
SELECT incr.alter_model('m', '{"max_staleness": "62 minutes"}');
SELECT count(*) FROM incr.read(NULL::m);
SELECT incr.alter_model('m', '{"max_staleness": "1 hour"}');
BEGIN READ ONLY;
SELECT count(*) FROM incr.read(NULL::m);
COMMIT;

-- A run that fails, or takes only a range, makes nothing fresh.  The query's rows start at begin.
SELECT incr.create_model('b', 'SELECT ts, 12 / (5 - id) AS n FROM src', event_time => 'ts',
                         begin => '2020-01-02', config => '{"max_staleness": "1 hour"}');
SELECT status FROM incr.run_model('b', event_time_start => '2020-01-02', event_time_end => '2020-01-03');
SELECT (SELECT count(*) FROM b), array_agg(n ORDER BY n) FROM incr.read(NULL::b);
INSERT INTO src VALUES (5, 'other', '2020-01-05');
SELECT status FROM incr.run_model('b', on_error => 'return');
SELECT * FROM health WHERE model = 'b';
DELETE FROM src WHERE id = 5;
SELECT incr.drop_model('b');

-- A query with a window is computed batch by batch.
SELECT incr.create_model('w', $$SELECT incr.window_start() AT TIME ZONE 'UTC' AS ts, count(*) AS n FROM src
    WHERE ts >= incr.window_start() AND ts < incr.window_end() HAVING count(*) > 0$$,
    event_time => 'ts', batch_size => 'year', begin => '2019-01-01');
SELECT ts::date::text, n FROM incr.read(NULL::w);
SELECT incr.drop_model('w');

-- The live query needs the reader's own rights, and is under the reader's row policies.
SET ROLE regress_incr_reader;
SELECT id FROM incr.read(NULL::m);
SET ROLE regress_incr_user;
GRANT SELECT ON src TO regress_incr_reader;
ALTER TABLE src ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON src USING (who = current_user);
SET ROLE regress_incr_reader;
SELECT id FROM incr.read(NULL::m) ORDER BY 1;
SET ROLE regress_incr_user;
ALTER TABLE src DISABLE ROW LEVEL SECURITY;

-- The model's own policies hold for its stored rows, and the live ones do not get round them.
ALTER TABLE m ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON m USING (who = current_user);
SET ROLE regress_incr_reader;
SELECT id FROM incr.read(NULL::m);
SET ROLE regress_incr_user;
SELECT status FROM incr.run_model('m');
REVOKE SELECT ON src FROM regress_incr_reader;
SET ROLE regress_incr_reader;
SELECT id FROM incr.read(NULL::m) ORDER BY 1;
SET ROLE regress_incr_user;
REVOKE SELECT ON m FROM regress_incr_reader;
SET ROLE regress_incr_reader;
SELECT id FROM incr.read(NULL::m);
SET ROLE regress_incr_user;

-- Its names mean what they mean in a run, and it leaves the reader's settings as they were.
CREATE SCHEMA freshness_hidden;
CREATE TABLE freshness_hidden.src AS SELECT 100 AS id;
GRANT SELECT ON freshness_hidden.src, src TO regress_incr_reader;
SET search_path = freshness_hidden, freshness;
SET client_min_messages = error;
SELECT incr.create_model('freshness.named', $$SELECT id, current_user AS who,
    set_config('work_mem', '99MB', false) FROM src$$,
    config => '{"grants": {"select": "regress_incr_reader"}}');
RESET client_min_messages;
SET search_path = freshness, public;
SET ROLE regress_incr_reader;
SELECT id, who FROM incr.read(NULL::named);
SELECT current_setting('work_mem') <> '99MB', current_setting('search_path'), current_user;
SET ROLE regress_incr_user;
SELECT incr.drop_model('named');

-- A table with a dropped column; what is no model; a query with other columns.
SELECT incr.create_model('d', 'SELECT who, id, ts FROM src', unique_key => 'id',
    config => '{"on_schema_change": "sync_all_columns", "max_staleness": "1 hour"}');
SELECT status FROM incr.run_model('d');
SELECT incr.create_model('d', 'SELECT id, ts FROM src', unique_key => 'id',
    config => '{"on_schema_change": "sync_all_columns", "max_staleness": "1 hour"}');
SELECT status FROM incr.run_model('d');
SELECT oracle('src', 'SELECT id, who, r.ts FROM incr.read(NULL::d) r JOIN src USING (id)');
SELECT status FROM incr.run_model('d', as_of => '2021-01-01');
SELECT oracle('d', 'SELECT * FROM incr.read(NULL::d)');
SELECT incr.create_model('d', 'SELECT id, ts, 1 AS one FROM src', unique_key => 'id',
    config => '{"max_staleness": "1 hour"}');
SELECT * FROM incr.read(NULL::d);
SELECT incr.drop_model('d');
SELECT * FROM incr.read(NULL::src);
SELECT * FROM incr.read(1);
SELECT incr.create_model('v', 'SELECT id FROM src', 'view', config => '{"max_staleness": "1 hour"}');

-- A selection's run empties the caller's other models that are due, and takes their triggers away.
CREATE TABLE events AS SELECT id, ts FROM src;
SELECT incr.create_model('parent', 'SELECT * FROM events', event_time => 'ts',
                         config => '{"expires_after": "1 day", "partition_size": "day"}');
SELECT incr.create_model('mv', 'SELECT * FROM events', 'materialized_view',
                         config => '{"expires_after": "1 day"}');
CREATE VIEW between_them AS SELECT * FROM parent;
SELECT incr.create_model('child', 'SELECT count(*) AS n FROM between_them');
SELECT model, status FROM incr.run('parent mv child') ORDER BY 1;
SELECT model, status FROM incr.run('m');
SELECT incr.alter_model(name, '{"expires_after": "1 microsecond"}') FROM unnest('{parent,mv}'::text[]) name;
SELECT status FROM incr.run_model('m');
SELECT count(*) FROM parent;
SELECT model, status FROM incr.run('m');
SELECT count(*), (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'events'::regclass) FROM parent;
SELECT count(*) FROM mv;
SELECT * FROM health WHERE model IN ('parent', 'mv');
SELECT count(*) FROM incr.read(NULL::parent);
DELETE FROM parent;

-- A child does not take it for empty, until all of it is back.
SELECT status, message FROM incr.run_model('child', on_error => 'return');
SELECT status FROM incr.backfill('parent', '2020-01-01', '2020-01-02');
SELECT status FROM incr.run_model('child', on_error => 'return');
TABLE child;
INSERT INTO events VALUES (9, '2020-01-02');
SELECT model, status FROM incr.run('+child mv') ORDER BY 1;
SELECT oracle('parent'), oracle('mv'), oracle('child'), (TABLE child);
SELECT * FROM health WHERE model IN ('parent', 'mv');

-- A history that is about to become a mirror keeps its rows; so does another owner's model.
SELECT incr.alter_model('mv', '{"expires_after": null}');
SELECT incr.alter_model('parent', '{"expires_after": null}');
SELECT incr.create_model('kept', 'SELECT * FROM events', 'append', watermark => 'id');
SELECT status FROM incr.run_model('kept');
SELECT incr.create_model('kept', 'SELECT * FROM events', config => '{"expires_after": "1 microsecond"}');
SELECT status FROM incr.run('m');
SELECT incr.alter_model('parent', '{"expires_after": "1 microsecond"}');
SELECT incr.alter_model('m', '{"run_by": "regress_incr_reader"}');
SET ROLE regress_incr_reader;
SELECT status FROM incr.run('m');
SET ROLE regress_incr_user;
SELECT (SELECT count(*) FROM kept), (SELECT count(*) FROM parent);

SET client_min_messages = warning;
DROP SCHEMA freshness, freshness_hidden CASCADE;
RESET ROLE;
SELECT count(*) FROM incr.freshness WHERE model_id NOT IN (SELECT model_id FROM incr.model);
DROP ROLE regress_incr_reader;
