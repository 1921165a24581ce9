-- The graph of models, and runs over it.
CREATE ROLE regress_incr_other;
SET ROLE regress_incr_user;
CREATE SCHEMA dag;
SET search_path = dag, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset tuples_only on
\pset format unaligned

CREATE TABLE events (at timestamptz, n int);
INSERT INTO events SELECT timestamptz '2026-01-01' + i * interval '1 day', 1 FROM generate_series(0, 9) i;

-- Children come first here, and WITH queries bear the names of models that they are not.
SELECT incr.create_model('total', $$
    WITH other AS (TABLE daily), total AS (TABLE other) SELECT sum(n) AS n FROM total $$);
SELECT incr.create_model('fact', 'SELECT at, 10 / n AS n FROM events', event_time => 'at');
CREATE VIEW inner_view AS TABLE fact;
CREATE VIEW outer_view AS TABLE inner_view;
SELECT incr.create_model('daily', $$
    SELECT date_trunc('day', at) AS day, sum(n) AS n FROM outer_view GROUP BY 1 $$, event_time => 'day');
SELECT incr.create_model('other', $$
    WITH RECURSIVE total AS (SELECT 1 AS i UNION SELECT i FROM total), events AS (TABLE dag.events)
    SELECT count(*) AS n FROM events, total $$);
SELECT incr.create_model('"a<b>""c"', 'WITH other AS (TABLE other) TABLE other', 'view');
SELECT * FROM incr.dependencies ORDER BY 1, 2;
SELECT model, status FROM incr.run(as_of => '2026-01-11');
SELECT sum(oracle(m)) FROM incr.ls() m;
INSERT INTO events VALUES ('2026-01-02 12:00', 2);
SELECT incr.graph();
SELECT incr.graph('daily+');

-- The order holds across a model that is left out.
SELECT model FROM incr.run('total fact', as_of => '2026-01-11');

-- A cycle is refused when it is run, if a view closes it.
CREATE OR REPLACE VIEW inner_view AS SELECT at, total.n::int FROM fact, total;
SELECT model, status FROM incr.run();
SELECT status FROM incr.run_model('daily');
SELECT * FROM incr.ls('+daily');
CREATE OR REPLACE VIEW inner_view AS TABLE fact;

-- The children of a partial model run.
UPDATE events SET n = 0 WHERE at = '2026-01-03';
UPDATE events SET n = 5 WHERE at = '2026-01-04';
SELECT model, status FROM incr.run('fact+', as_of => '2026-01-11', on_error => 'return');
SELECT oracle('daily'), oracle('total');
SELECT model, state, inherited_gaps FROM incr.status ORDER BY 1;
UPDATE events SET n = 1 WHERE n = 0;

-- What lies below an error is skipped, also across a model that is left out, and the rest runs.
ALTER TABLE events RENAME n TO m;
SELECT model, status, message FROM incr.run(exclude => 'daily', on_error => 'return');
SELECT model, status FROM incr.run();
ALTER TABLE events RENAME m TO n;
SELECT model, status FROM incr.retry();
SELECT sum(oracle(m)), (SELECT max(inherited_gaps) FROM incr.status) FROM incr.ls() m;

-- A model that is not enabled is passed over, unless it is run by name.
SELECT incr.alter_model('daily', '{"enabled": false}');
UPDATE events SET n = 2 WHERE at = '2026-01-05';
SELECT model, run_id IS NULL, status, message FROM incr.run('fact+');
SELECT status FROM incr.run('daily');
SELECT status FROM incr.run_model('daily');
SELECT incr.alter_model('daily', '{"enabled": null}');

-- ready_when holds back a model and those below it.
CREATE TABLE gate (open boolean);
SELECT incr.alter_model('daily', '{"ready_when": "SELECT open FROM gate"}');
SELECT model, status, message FROM incr.run('daily+');
INSERT INTO gate VALUES (NULL);
SELECT status FROM incr.run_model('daily');
UPDATE gate SET open = true;
SELECT model, status FROM incr.retry();
DROP TABLE gate;
SELECT model, status, message FROM incr.run('daily+', on_error => 'return');
SELECT state, last_error FROM incr.status WHERE model = 'daily';
SELECT incr.alter_model('daily', '{"ready_when": null}');
SELECT count(*) FROM incr.run();

-- A backfill cascades: to children that track, and over whole batches to those that do not.
SELECT incr.create_model('weekly', $$
    SELECT date_trunc('week', at) AS week, sum(n) AS n FROM fact GROUP BY 1 $$,
    event_time => 'week', batch_size => 'week', config => '{"track_changes": false}');
SELECT incr.create_model('weekly_copy', 'TABLE weekly', event_time => 'week',
    config => '{"track_changes": false}');
SELECT count(*) FROM incr.run('weekly+');
UPDATE events SET n = 5 WHERE at = '2026-01-07';
SELECT model, status, updated + inserted FROM incr.backfill('fact', '2026-01-07', '2026-01-08', cascade => true);
SELECT sum(oracle(m)) FROM incr.ls('fact+') m;

-- A full refresh discards the rows of a history only if it is named alone.
CREATE TABLE inbox AS SELECT generate_series(1, 3) AS id;
SELECT incr.create_model('archive', 'TABLE inbox', watermark => 'id', config => '{"tags": "kept"}');
SELECT status FROM incr.run('archive');
DELETE FROM inbox WHERE id < 3;
SELECT status FROM incr.run('tag:kept', full_refresh => true);
SELECT status FROM incr.run('archive+', full_refresh => true);
SELECT count(*) FROM archive;
SELECT status FROM incr.run('archive', full_refresh => true);
SELECT count(*) FROM archive;

-- Another owner's model is a source: it comes first, but is not selected and blocks nothing.
GRANT USAGE, CREATE ON SCHEMA dag TO regress_incr_other;
GRANT SELECT, TRIGGER ON fact TO regress_incr_other;
SET ROLE regress_incr_other;
SELECT incr.create_model('theirs', 'SELECT count(*) AS n FROM fact');
SELECT * FROM incr.dependencies WHERE model = 'theirs';
SELECT model, status FROM incr.run('+theirs');
RESET ROLE;
SELECT string_agg(m, ' ') FROM incr.ls('fact+') m;
SELECT * FROM incr.ls('source:fact+');
ALTER TABLE events RENAME n TO m;
SELECT model, status FROM incr.run('theirs fact', threads => 2, on_error => 'return');

SET client_min_messages = warning;
DROP SCHEMA dag CASCADE;
DROP ROLE regress_incr_other;
