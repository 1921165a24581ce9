-- Time batches over what cannot be tracked.
\set schema microbatch_untracked
\i sql/include/begin.sql

RESET ROLE;
CREATE TABLE s AS SELECT i AS id, date '2026-01-01' + i AS day, i AS v FROM generate_series(1, 5) i;
GRANT SELECT ON s TO regress_incr_user;
SET ROLE regress_incr_user;
CREATE UNLOGGED TABLE u AS TABLE s;
CREATE TABLE rates AS SELECT 1 AS rate;
CREATE FUNCTION rate() RETURNS int STABLE LANGUAGE sql AS 'SELECT rate FROM rates';

-- The warning says what a run will do.
SELECT incr.create_model('unlogged', 'TABLE u', event_time => 'day');
SELECT incr.create_model('with_lookback', 'TABLE u', event_time => 'day', lookback => 1);
SET client_min_messages = error;
SELECT count(incr.create_model(name, query, config => config::jsonb)) FROM (VALUES
    ('read_only', 'TABLE s', '{"event_time": "day", "unique_key": "id"}'),
    ('stored', 'TABLE s', '{"strategy": "materialized_view"}'),
    ('above_stored', 'TABLE stored', '{"event_time": "day"}'),
    ('priced', 'SELECT id, day, v * rate() AS v FROM s', '{"event_time": "day"}'),
    ('with_grace', 'TABLE u', '{"event_time": "day", "grace": "1 day"}'),
    ('not_tracking', 'TABLE u', '{"event_time": "day", "track_changes": false}')) m (name, query, config);
SELECT count(*) FROM incr.run('microbatch_untracked.*', as_of => '2026-02-01');

-- Old changes are found, unless the user has said how late a change can be.
RESET ROLE;
UPDATE s SET v = 0 WHERE id = 2;
DELETE FROM s WHERE id = 3;
SET ROLE regress_incr_user;
UPDATE u SET v = 0 WHERE id = 2;
UPDATE rates SET rate = 2;
SELECT model, oracle(model), message FROM incr.run('microbatch_untracked.*', as_of => '2026-02-01')
ORDER BY model COLLATE "C";

-- Only what differs is written.
SELECT inserted, updated, deleted FROM incr.run_model('read_only');

-- Under max_batches, the runs go round all batches.
SELECT incr.alter_model('unlogged', '{"max_batches": 2}');
UPDATE u SET v = v + 1;
SELECT inserted, oracle('unlogged') FROM incr.run_model('unlogged');
SELECT inserted, oracle('unlogged') FROM incr.run_model('unlogged');
SELECT inserted, oracle('unlogged') FROM incr.run_model('unlogged');
UPDATE u SET v = v + 1;
SELECT inserted, oracle('unlogged') FROM incr.run_model('unlogged');

RESET ROLE;
DROP SCHEMA microbatch_untracked CASCADE;
