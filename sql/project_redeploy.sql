-- A definition names the options that it removes, and stops where stored rows depend on one.
\set schema project_redeploy
\i sql/include/begin.sql
\i test/lib/history.sql

CREATE TABLE events AS SELECT i AS id, date '2025-01-01' + i % 5 AS day FROM generate_series(1, 10010) i;
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day');

-- With no rows, none is at stake.
SELECT incr.alter_model('daily', '{"cold_storage": "30 days", "tags": ["nightly"]}');
SET client_min_messages = notice;
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day');
SET client_min_messages = error;

SELECT status FROM incr.run_model('daily');
SELECT incr.alter_model('daily', '{"cold_storage": "30 days", "tags": ["nightly"]}');
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day');
SELECT config ? 'tags' FROM incr.models WHERE model = 'daily';

-- Both ways out work as the hint gives them.
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day',
                         config => '{"cold_storage": {"after": "30 days", "action": "freeze"}}');
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day', config => '{"cold_storage": null}');
SELECT incr.drop_model('daily');

-- Each model has its options from the file, and then one more.
CREATE FUNCTION unseen(int) RETURNS int STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN $1 + (SELECT 0 FROM pg_am LIMIT 1); END';
CREATE TABLE project (name text, query text, in_file jsonb, added jsonb);
INSERT INTO project VALUES
    ('looks_back', 'SELECT unseen(id), day FROM events WHERE id < 50', '{"event_time": "day"}', '{"lookback": 1}'),
    ('tracked', 'TABLE events', '{"event_time": "day"}', '{"lookback": 1}'),
    ('waits', 'SELECT unseen(id), day FROM events WHERE id < 50', '{"event_time": "day"}', '{"grace": "1 day"}'),
    ('untracked', 'TABLE events', '{"event_time": "day"}', '{"track_changes": false}'),
    ('disabled', 'TABLE events', '{"unique_key": "id"}', '{"enabled": false}'),
    ('guarded', 'TABLE events', '{}', '{"max_delete": 0.1}'),
    ('described', 'TABLE events', '{"strategy": "append"}', '{"description": "All events"}'),
    ('recent', 'TABLE events', '{"strategy": "merge", "unique_key": "id", "hard_deletes": "delete"}',
     '{"incremental_predicates": ["DBT_INTERNAL_DEST.day > ''2025-01-03''"]}'),
    ('filtered', 'SELECT * FROM events WHERE id < incr.var(''last'', 5)',
     '{"strategy": "merge", "unique_key": "id", "hard_deletes": "delete"}', '{"vars": {"last": 50}}'),
    ('permanent', 'TABLE events', '{"strategy": "append", "on_definition_change": "rebuild"}',
     '{"full_refresh": false}');
SELECT DISTINCT incr.create_model(name, query, config => in_file || added) FROM project;
SELECT DISTINCT status FROM project, incr.run_model(name);

CREATE FUNCTION redeploy(model project) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model(model.name, model.query, config => model.in_file);
    PERFORM incr.alter_model(model.name, model.added);
    RETURN 'goes through';
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN 'stops';
END $$;
CREATE VIEW outcomes AS SELECT redeploy(p), string_agg(name, ' ' ORDER BY name) FROM project p GROUP BY 1 ORDER BY 1;
TABLE outcomes;
DELETE FROM events WHERE day = '2025-01-01';
TABLE outcomes;

-- A previous version has the rows that a full refresh discarded.
SELECT incr.alter_model('described', '{"keep_previous": "7 days"}');
SELECT status FROM incr.run_model('described', full_refresh => true);
SELECT incr.create_model('described', 'TABLE events', 'append');

DROP SCHEMA project_redeploy CASCADE;
