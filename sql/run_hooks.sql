-- The options pre_hook, post_hook and settings.
\set schema hooks
\i sql/include/begin.sql
\set run 'SELECT status, inserted, message FROM incr.run_model'

CREATE TABLE src (id serial, day date);
INSERT INTO src (day) SELECT date '2025-01-01' + i FROM generate_series(0, 9) i;
CREATE TABLE log (n serial, what text);
CREATE FUNCTION logged() RETURNS SETOF text LANGUAGE sql
AS 'WITH gone AS (DELETE FROM log RETURNING *) SELECT what FROM gone ORDER BY n';
CREATE PROCEDURE note(what text) LANGUAGE sql AS 'INSERT INTO log (what) VALUES ($1)';

-- Once for ten batches and two workers, as the owner, with macros; on a noop, only the pre_hook.
SELECT incr.create_model('daily', 'SELECT id, day, 1 / (id - 20) AS x FROM src', event_time => 'day',
    config => $${
    "pre_hook": "INSERT INTO log (what) SELECT 'pre ' || count(*) FROM daily",
    "post_hook": [
        "INSERT INTO log (what) SELECT 'post ' || count(*) FROM daily; CALL note(incr.var('tag', 'none'))",
        {"sql": "CALL note('large, by ' || current_user)", "min_rows": 3}]}$$);
:run('daily', threads => 2, vars => '{"tag": "first"}');
SELECT logged();
:run('daily');
SELECT logged();
INSERT INTO src (day) VALUES ('2025-01-01');
:run('daily');
SELECT logged();

-- A post_hook follows a run that failed in part.  After one that got nowhere, it is owed.
INSERT INTO src VALUES (20, '2025-01-01'), (21, '2025-01-02');
SELECT status FROM incr.run_model('daily', on_error => 'return');
SELECT logged();
SELECT status FROM incr.run_model('daily', on_error => 'return');
SELECT logged();
DELETE FROM src WHERE id = 20;
:run('daily');
SELECT logged();

-- A pre_hook that fails stops the run before it writes.
ALTER TABLE log RENAME TO away;
INSERT INTO src (day) VALUES ('2025-01-03'), ('2025-01-03');
SELECT incr.run_model('daily');
SELECT oracle('daily');

-- A post_hook that fails leaves the rows, undoes all its statements, and is tried until it works,
-- with the rows of all those runs for its min_rows.
ALTER TABLE away RENAME TO log;
ALTER TABLE log ADD CONSTRAINT refuse CHECK (what <> 'none');
:run('daily', on_error => 'return');
SELECT oracle('daily'), state FROM incr.status WHERE model = 'daily';
INSERT INTO src (day) VALUES ('2025-01-04');
SELECT status FROM incr.run_model('daily', on_error => 'return');
SELECT status FROM incr.run_model('daily', on_error => 'return');
SELECT logged();
ALTER TABLE log DROP CONSTRAINT refuse;
SELECT status, message FROM incr.retry('daily');
SELECT logged();
:run('daily');
SELECT logged();

-- Once for a rebuild too; a backfill is the window; a pre_hook's min_rows goes by the estimate.
SELECT incr.alter_model('daily', $${"batch_size": "month", "post_hook": null, "pre_hook": [
    "CALL note(incr.window_start() || ' ' || incr.window_end())",
    {"sql": "CALL note('some')", "min_rows": 1}, {"sql": "CALL note('many')", "min_rows": 1000000}]}$$);
SELECT status FROM incr.run_model('daily');
SELECT logged();
SELECT status FROM incr.backfill('daily', '2025-01-01', '2025-02-01');
SELECT logged();

-- A history that reads rows again within its grace, and finds them unchanged, is a noop.
SELECT incr.create_model('kept', 'SELECT * FROM src', unique_key => 'id', watermark => 'id',
    grace => 5, config => $${"pre_hook": "CALL note('pre ' || incr.watermark(0))",
                             "post_hook": "CALL note('post')"}$$);
:run('kept');
:run('kept');
INSERT INTO src VALUES (30, '2025-01-05');
:run('kept');
SELECT logged(), oracle('kept');

-- Views have hooks too.  A hook's SET does not outlast it, and it cannot change its role.
SELECT incr.create_model('mv', 'SELECT * FROM src', 'materialized_view', config => $${"post_hook":
    "SET work_mem = '77MB'; CREATE TABLE made AS SELECT current_setting('work_mem'), incr.run_started_at()"}$$);
BEGIN;
SELECT status FROM incr.run_model('mv', as_of => '2025-06-01');
SELECT *, current_setting('work_mem') = '77MB' AS leaked FROM made;
COMMIT;
SELECT incr.alter_model('mv', '{"post_hook": "RESET ROLE; SELECT 1"}');
SELECT status, message FROM incr.run_model('mv', full_refresh => true, on_error => 'return');

SELECT incr.alter_model('mv', '{"pre_hook": "SELEC 1"}');
SELECT incr.alter_model('mv', '{"pre_hook": "SELECT 1; COMMIT"}');
SELECT incr.alter_model('mv', '{"post_hook": "VACUUM mv"}');
SELECT incr.alter_model('mv', '{"post_hook": "CREATE INDEX CONCURRENTLY ON mv (id)"}');
SELECT incr.alter_model('mv', '{"post_hook": "COPY log FROM STDIN"}');
SELECT incr.alter_model('mv', '{"post_hook": {"sql": "SELECT 1", "min_rows": -1}}');
SELECT incr.alter_model('mv', '{"pre_hook": "SET work_mem = 100"}');

-- Settings hold in every worker, and inline only for the run.
SELECT incr.create_model('tuned',
    $$SELECT day, current_setting('work_mem') AS memory, current_setting('enable_sort') AS sort FROM src$$,
    event_time => 'day', config => '{"track_changes": false,
                                     "settings": {"Work_Mem": "13MB", "enable_sort": false}}');
SELECT status FROM incr.run_model('tuned', threads => 2);
SELECT DISTINCT memory, sort FROM tuned;
BEGIN;
SELECT incr.alter_model('tuned', '{"settings": {"work_mem": 2048}}');
SELECT status FROM incr.backfill('tuned');
SELECT DISTINCT memory, sort, current_setting('work_mem') = memory AS leaked FROM tuned;
COMMIT;

SELECT incr.alter_model('tuned', '{"settings": {"role": "none"}}');
\set VERBOSITY terse
SELECT incr.alter_model('tuned', '{"settings": {"search_path": "public"}}');
SELECT incr.alter_model('tuned', '{"settings": {"row_security": "off"}}');
SELECT incr.alter_model('tuned', '{"settings": {"app.tenant_cost": "7"}}');
SELECT incr.alter_model('tuned', '{"settings": {"enable_magic": "on"}}');
SELECT incr.alter_model('tuned', '{"settings": {"work_mem": "lots"}}');
SELECT incr.alter_model('tuned', '{"settings": {"temp_file_limit": "-1"}}');
SELECT incr.alter_model('tuned', '{"settings": {"lock_timeout": 0}}');
SELECT incr.alter_model('tuned', '{"settings": "work_mem=1GB"}');

-- A run that only removes rows dated in the future counts no batch, and has its pre_hook all the same.
CREATE TABLE bookings AS SELECT date '2026-01-01' + 10 * i AS day FROM generate_series(0, 8) i;
CREATE INDEX ON bookings (day);
CREATE TABLE before_writing (stored bigint);
SELECT incr.create_model('booked', 'TABLE bookings', event_time => 'day',
    config => '{"pre_hook": "INSERT INTO before_writing SELECT count(*) FROM booked"}');
SELECT inserted FROM incr.run_model('booked', as_of => '2026-01-02');
DELETE FROM bookings WHERE day > '2026-01-01';
SELECT batches, deleted FROM incr.run_model('booked', as_of => '2026-01-02');
TABLE before_writing;

DROP SCHEMA hooks CASCADE;
