-- Frozen batches keep their rows, whatever happens to the source, until a backfill reopens them.
\set schema cold_freeze
\i sql/include/begin.sql
\set VERBOSITY terse

CREATE TABLE orders (id integer, day date, amount integer) PARTITION BY RANGE (day);
CREATE TABLE orders_a PARTITION OF orders FOR VALUES FROM ('2026-01-01') TO ('2026-01-15');
CREATE TABLE orders_b PARTITION OF orders FOR VALUES FROM ('2026-01-15') TO ('2027-01-01');
INSERT INTO orders SELECT i, date '2026-01-04' + i, 1 FROM generate_series(1, 56) i;

-- A week is frozen only once all of it is 30 days old.  Dropping a source partition in the middle of
-- a frozen week leaves its total, and is counted.
SELECT incr.create_model('weekly', $$
    SELECT date_trunc('week', day::timestamp) AS week, sum(amount) AS total FROM orders GROUP BY 1 $$,
    event_time => 'week', batch_size => 'week',
    config => '{"cold_storage": {"after": "30 days", "action": "freeze"}}');
\set now 'as_of => ''2026-03-01'''
\set show 'SELECT batch_start::date, total, cold, cold_changed FROM incr.batches LEFT JOIN weekly ON week = batch_start WHERE model = ''weekly'' AND batch_start < ''2026-02-05'' ORDER BY 1'
\set result 'status, batches, inserted, updated, deleted, message'
SELECT :counts FROM incr.run_model('weekly', :now);
SELECT :result FROM incr.run_model('weekly', :now);
DROP TABLE orders_a;
UPDATE orders SET amount = 2 WHERE day = '2026-01-27';
SELECT batch_start::date, reason FROM incr.plan('weekly', :now);
SELECT :result FROM incr.run_model('weekly', :now);
:show;
SELECT state, cold_batches, cold_changes FROM incr.status WHERE model = 'weekly';
SELECT :result FROM incr.run_model('weekly', :now);

-- None of these reaches a frozen week.  A backfill runs as of today, so "after" is counted from that.
CREATE FUNCTION freeze_before(name text, edge date) RETURNS text LANGUAGE sql AS $$
    SELECT incr.alter_model(name, jsonb_build_object('cold_storage', current_date - edge || ' days'))
$$;
SELECT incr.invalidate('weekly');
SELECT :result FROM incr.run_model('weekly', :now);
SELECT freeze_before('weekly', '2026-01-28');
SELECT updated, deleted FROM incr.backfill('weekly');
SELECT updated, deleted FROM incr.backfill('weekly', event_time_end => '2026-03-01');
SELECT ok FROM incr.verify('weekly');
UPDATE orders SET amount = 3 WHERE day = '2026-02-28';
SELECT ok, repaired FROM incr.verify('weekly', '2026-01-05', repair => true);
SELECT array_agg(total ORDER BY week) FROM weekly;
DROP TABLE weekly;

-- A backfill with a start reopens its range, and closes it again.
CREATE TABLE events AS
SELECT i AS id, date '2025-12-31' + i AS day, i AS amount FROM generate_series(1, 10) i;
CREATE VIEW states AS
SELECT string_agg(CASE WHEN status = 'failed' THEN 'F' WHEN cold_changed THEN '!'
                       WHEN cold THEN '#' ELSE '.' END, '' ORDER BY d) AS days
FROM generate_series(timestamptz '2026-01-01', '2026-01-10', '1 day') d
JOIN incr.batches ON model = 'fact' AND d >= batch_start AND d < batch_end;
\set stored 'SELECT days, (SELECT string_agg(id || '':'' || amount, '' '' ORDER BY day, id) FROM fact) AS rows FROM states'
\set now 'as_of => ''2026-01-11'''
SELECT incr.create_model('fact', 'SELECT id, day, amount FROM events WHERE 1 / amount >= 0',
    unique_key => 'id', event_time => 'day', config => '{"cold_storage": "5 days"}');
SELECT config -> 'cold_storage' FROM incr.models WHERE model = 'fact';

-- A batch that has failed does not go cold before it is built, and does not hold up the others.
UPDATE events SET amount = 0 WHERE id = 2;
SELECT status FROM incr.run_model('fact', :now, on_error => 'return');
:stored;
UPDATE events SET amount = 2 WHERE id = 2;
SELECT status FROM incr.run_model('fact', :now);
UPDATE events SET amount = 10 * id WHERE id IN (1, 3, 4);
SELECT :result FROM incr.run_model('fact', :now);
:stored;

SELECT freeze_before('fact', '2026-01-06');
SELECT batch_start::date, reason FROM incr.plan('fact', event_time_start => '2026-01-03', event_time_end => '2026-01-04');
SELECT :result FROM incr.backfill('fact', '2026-01-03', '2026-01-04');
:stored;

-- What a backfill failed to do is open to a retry, and to no later run.  (A retry consumes no
-- change, so the next run still counts the one that fixed the fourth day.)
UPDATE events SET amount = 0 WHERE id = 4;
SELECT status FROM incr.backfill('fact', '2026-01-04', '2026-01-05', on_error => 'return');
:stored;
UPDATE events SET amount = 44 WHERE id = 4;
SELECT status, updated FROM incr.retry('fact');
UPDATE events SET amount = 0 WHERE id = 5;
SELECT status FROM incr.backfill('fact', '2026-01-05', '2026-01-06', on_error => 'return');
DELETE FROM events WHERE id = 5;
SELECT status, deleted FROM incr.run_model('fact', :now);
:stored;
SELECT incr.alter_model('fact', '{"cold_storage": "5 days"}');

-- A key that moves out of a cold batch stays there too; one that moves into it only leaves.
UPDATE events SET day = '2026-01-10' WHERE id = 2;
UPDATE events SET day = '2026-01-03' WHERE id = 7;
SELECT :result FROM incr.run_model('fact', :now);
:stored;
DELETE FROM events WHERE id = 2;
SELECT :result FROM incr.run_model('fact', :now);

-- incr.read takes the cold rows from the table, and the rest from the query.
SELECT incr.alter_model('fact', '{"max_staleness": "1 second"}');
INSERT INTO events VALUES (11, '2026-01-10', 11);
SELECT string_agg(id || ':' || amount, ' ' ORDER BY day, id) FROM incr.read(NULL::fact);

-- Batches that have become old enough since the last run are frozen before the purge is looked at.
-- Those that no run has seen whole are computed first.
INSERT INTO events VALUES (12, '2026-01-12', 12);
DELETE FROM events WHERE day < '2026-01-11';
SELECT :result FROM incr.run_model('fact', as_of => '2026-01-20');
:stored;

-- Neither a later begin, nor the end of the option, nor expiry lets the rows go.
SELECT incr.alter_model('fact', '{"expires_after": "1 day"}');
SELECT incr.alter_model('fact', '{"cold_storage": null, "begin": "2026-01-03", "expires_after": "1 microsecond"}');
TRUNCATE events;
SELECT deleted FROM incr.run_model('fact');
SELECT count(*) FROM incr.run('*', exclude => 'fact');
SELECT count(*) FROM fact;

-- Without the option, a backfill opens them for good.
SELECT deleted FROM incr.backfill('fact', '2026-01-08', '2026-01-10', max_delete => 1);
INSERT INTO events VALUES (13, '2026-01-08', 13);
SELECT inserted FROM incr.run_model('fact');
:stored;

-- A model that has had no row yet waits for its load.
CREATE TABLE loads (id integer, day date);
SELECT incr.create_model('loaded', 'TABLE loads', event_time => 'day', config => '{"cold_storage": "5 days"}');
SELECT inserted FROM incr.run_model('loaded', :now);
INSERT INTO loads SELECT i, CASE WHEN i <= 20000 THEN date '2026-01-01' ELSE '2026-01-10' END
FROM generate_series(1, 31000) i;
SELECT inserted FROM incr.run_model('loaded', :now);

-- max_delete is a share of the rows that could go.
TRUNCATE loads;
SELECT status FROM incr.run_model('loaded', :now);
SELECT status FROM incr.run_model('loaded', :now, full_refresh => true);

-- Where the key has a unique index, one that leaves a cold batch fails its new batch.
CREATE TABLE pair AS SELECT * FROM (VALUES (1, date '2026-01-01'), (2, '2026-01-10')) v (id, day);
SELECT incr.create_model('flat', 'TABLE pair', unique_key => 'id', event_time => 'day',
    config => '{"cold_storage": "5 days", "partition_size": "none"}');
SELECT status FROM incr.run_model('flat', :now);
UPDATE pair SET day = '2026-01-10';
SELECT status, failed, message ~ 'duplicate key' AS duplicate FROM incr.run_model('flat', :now, on_error => 'return');
SELECT * FROM flat ORDER BY id;

-- A cold key comes again while the table has no partition that is not cold.
CREATE TABLE single AS SELECT 1 AS id, date '2026-01-01' AS day;
SELECT incr.create_model('lone', 'TABLE single', unique_key => 'id', event_time => 'day',
    config => '{"cold_storage": "5 days", "partition_size": "day"}');
SELECT status FROM incr.run_model('lone', :now);
UPDATE single SET day = '2026-01-10';
SELECT status, inserted, deleted FROM incr.run_model('lone', :now);

-- A query with a window, over a source that is not tracked.
SELECT incr.create_model('windows', $$
    SELECT incr.window_start() AS at, count(*) FROM pair WHERE day < incr.window_end() $$,
    event_time => 'at', begin => '2026-01-08',
    config => '{"cold_storage": "1 day", "track_changes": false, "lookback": 9, "max_staleness": "1 second"}');
SELECT inserted FROM incr.run_model('windows', :now);
INSERT INTO pair VALUES (3, '2026-01-01');
SELECT inserted FROM incr.run_model('windows', :now);
SELECT array_agg(count ORDER BY at) FROM windows;
SELECT array_agg(count ORDER BY at) FROM incr.read(NULL::windows) WHERE at < '2026-01-13';

-- With no age at all, a batch goes cold once it is over.
SELECT incr.alter_model('lone', '{"cold_storage": "0 days"}');
SELECT status FROM incr.run_model('lone', as_of => '2026-01-11 06:00');
SELECT max(batch_end) FROM incr.batches WHERE model = 'lone' AND cold;

-- Bad input.
\set VERBOSITY default
SELECT incr.alter_model('loaded', '{"cold_storage": {"action": "drop"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": 90}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "action": "delete"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "action": "move"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "schema": "public"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "action": "Detach", "schema": "nowhere"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "action": "move", "tablespace": "nowhere"}}');
SELECT incr.alter_model('loaded', '{"cold_storage": {"after": "9 days", "action": "drop"}, "partition_size": "none"}');

DROP SCHEMA cold_freeze CASCADE;
