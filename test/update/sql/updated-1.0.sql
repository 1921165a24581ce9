-- No unchanged model of release 1.0 counts as changed, and its change records cost only what they name.
SET client_min_messages = error;
ALTER EXTENSION incrmodel UPDATE;
SET ROLE regress_incr_user;
SET search_path = shapes, public;

-- Only the two models themselves are still granted, and old runs are left for a run to prune.
TABLE unfenced;
SELECT count(*) FROM incr.runs WHERE model = 'fenced.versioned';

SELECT incr.ls('state:modified');
INSERT INTO hook_log DEFAULT VALUES;
SELECT model, inserted, updated, deleted, message FROM incr.run()
WHERE inserted + updated + deleted > 0 OR message IS NOT NULL ORDER BY model COLLATE "C";
SELECT count(*) - 1 AS owed_hooks FROM hook_log;

SELECT model FROM incr.models, incr.verify(model)
WHERE strategy NOT IN ('view', 'ephemeral') AND NOT ok ORDER BY 1;
SELECT zoo.wrong_models();
SELECT oracle('frozen', 'SELECT id, day, k, id FROM ev');
SELECT model, reason FROM incr.status WHERE state <> 'ok';

-- The unchanged project file stops where rows depend on an option, and so does a backfill.
SET search_path = kept;
\set SHOW_CONTEXT never
CALL deploy('tagged');
CALL deploy('archive');
CALL deploy('archive', '{"cold_storage": "30 days"}');
SELECT deleted FROM incr.backfill('archive', '2025-01-01', '2025-02-01');
SELECT sum(count) FROM archive;

-- The version that a rollback left has the only copy of three rows.
SELECT incr.alter_model('undone', '{"keep_previous": "1 millisecond"}');
SELECT status FROM incr.run_model('undone');
SELECT count(*) FROM undone_2;

-- What was stored from ambiguous input runs as it did.
SET search_path = shapes;
SELECT status FROM incr.run_model('typed', full_refresh => true);
SELECT to_char(since, 'YYYY-MM-DD') FROM typed;
SELECT status FROM incr.run_model('typed_snapshot');

-- Only untracked time batches that said nothing of lateness get a lookback, and they keep their rows.
SELECT model, config -> 'lookback' AS lookback FROM incr.models WHERE model IN ('outlives', 'graced', 'scaled')
ORDER BY 1;
SELECT count(*) FROM outlives;
\set VERBOSITY terse
SELECT incr.create_model('outlives', 'TABLE purged', event_time => 'day');

-- Changes that waited were applied, and a history that left a column out still does.
SET search_path = defined, public;
SELECT oracle('new_text'), oracle('new_view'), oracle('other_vars'), oracle('new_view_forward', 'TABLE s'),
       oracle('new_option', 'SELECT * FROM s WHERE n > 1'), oracle('ignoring', 'SELECT id FROM s');
SELECT model, config ->> 'on_schema_change' FROM incr.models WHERE config ? 'on_schema_change';

-- Only an append with no key is told to store each version of a row.
SET search_path = marked, public;
SELECT model, config ->> 'on_source_update' AS on_source_update FROM incr.models
WHERE model IN ('versions', 'latest', 'totals', 'adopted') ORDER BY 1;
UPDATE s SET v = 2 WHERE id = 5;
SELECT model, inserted, updated, deleted FROM incr.run('versions latest totals') ORDER BY 1;

-- A search stores what a history of 1.0 has missed, but not in an adopted table, nor over a purged sum.
ALTER TABLE s DISABLE TRIGGER USER;
DELETE FROM s WHERE id = 2;
INSERT INTO s VALUES (6, '2025-01-02', 10);
ALTER TABLE s ENABLE TRIGGER USER;
SELECT model, inserted, updated, deleted FROM incr.run('latest totals adopted') ORDER BY 1;
SELECT model, state FROM incr.status WHERE model IN ('latest', 'totals', 'adopted') ORDER BY 1;
