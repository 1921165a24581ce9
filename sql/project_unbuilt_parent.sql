-- A model does not succeed on the empty table of a parent that was never built.
\set schema project_unbuilt_parent
\i sql/include/begin.sql

CREATE TABLE s AS SELECT 0 AS id, date '2026-01-01' AS day;
SELECT incr.create_model('parent', 'SELECT 1 / id AS id, day FROM s', event_time => 'day');
CREATE VIEW plain AS TABLE parent;
SELECT incr.create_model('shown', 'TABLE parent', 'view');
SELECT incr.create_model('child', 'SELECT count(*) FROM shown');
SELECT incr.create_model('kept', 'TABLE plain', 'merge', 'id');
SELECT incr.run_model('child');
SELECT model, status FROM incr.run('shown child kept', on_error => 'return');

-- A first run that failed has built nothing.
SELECT status FROM incr.run('parent', on_error => 'return');
SELECT model, status FROM incr.run('child kept', on_error => 'return');

-- A parent that is rightly empty will do.
DELETE FROM s;
SELECT status FROM incr.run_model('parent');
SELECT model, status FROM incr.run('child kept');
TABLE child;

DROP SCHEMA project_unbuilt_parent CASCADE;
