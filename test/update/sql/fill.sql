-- Runs on the older release: a model of each strategy, and every kind of thing that waits for a run.
\set ECHO none
\i test/lib/setup.sql
\set ECHO all
SET ROLE regress_incr_user;
SET timezone = 'UTC';

CREATE TABLE ev (id int, ts timestamptz, k int, v int);
INSERT INTO ev SELECT i, '2025-05-01'::timestamptz + i * interval '1 hour', i % 10, i
FROM generate_series(0, 119) i;
CREATE TABLE dim AS SELECT k, 'name ' || k AS name FROM generate_series(0, 9) k;
CREATE TABLE divisors AS SELECT k, '2025-05-01'::timestamptz + k * interval '1 day' AS ts, k AS d
FROM generate_series(0, 2) k;

SELECT count(*) FROM (VALUES
    ('daily', $$SELECT date_trunc('day', ts) AS day, sum(v) FROM ev GROUP BY 1$$,
     '{"event_time": "day", "tags": ["nightly"]}'),
    ('fact', 'SELECT id, ts, name, v FROM ev JOIN dim USING (k)',
     '{"event_time": "ts", "unique_key": "id", "indexes": [{"columns": ["name"]}]}'),
    ('totals', 'SELECT k, name, sum(v) FROM dim LEFT JOIN ev USING (k) GROUP BY 1, 2',
     '{"unique_key": "k", "keep_previous": "30 days"}'),
    ('ranked', 'SELECT id, rank() OVER (PARTITION BY k ORDER BY v) FROM ev', '{"unique_key": "id"}'),
    ('whole', 'SELECT count(*), sum(v) FROM fact', '{}'),
    ('relabelled', 'SELECT 1 AS one', '{}'),
    ('materialized', 'SELECT k, max(v) FROM ev GROUP BY 1', '{"strategy": "materialized_view"}'),
    ('plain', 'SELECT k FROM dim', '{"strategy": "view"}'),
    ('inlined', 'SELECT k FROM dim WHERE k > 4', '{"strategy": "ephemeral"}'),
    ('appended', 'SELECT id, ts FROM ev', '{"watermark": "ts"}'),
    ('merged', 'SELECT k, ts FROM ev', '{"watermark": "ts", "unique_key": "k"}'),
    ('replaced', 'SELECT k, id FROM ev', '{"strategy": "delete+insert", "unique_key": "k"}'),
    ('overwritten', 'SELECT k, id FROM ev', '{"strategy": "insert_overwrite", "partition_by": "k"}'),
    ('versions', 'TABLE dim', '{"strategy": "snapshot", "unique_key": "k"}'),
    ('failing_batch', 'SELECT ts, 6 / d AS share FROM divisors', '{"event_time": "ts"}'),
    ('failing_key', 'SELECT k, 6 / d AS share FROM divisors', '{"unique_key": "k"}')
) m (name, query, config) WHERE incr.create_model(name, query, config => config::jsonb) = 'created';
SELECT model, status, inserted FROM incr.run(on_error => 'return', as_of => '2025-05-06') ORDER BY 1;

-- A previous version, a saved selector, rows that only a history holds, and work that waits.
SELECT incr.create_model('totals', 'SELECT k, name, sum(v), count(v) FROM dim LEFT JOIN ev USING (k) GROUP BY 1, 2',
    unique_key => 'k', config => '{"keep_previous": "30 days"}');
SELECT status FROM incr.run_model('totals');
SELECT incr.save_selector('nightly', 'tag:nightly');
DELETE FROM ev WHERE id = 3;
UPDATE ev SET v = -1 WHERE id = 30;
SELECT incr.invalidate('daily', '2025-05-05', '2025-05-06');

-- A column that was renamed by hand is no obstacle to the update.
ALTER TABLE relabelled RENAME one TO by_hand;

-- What a program could see.
CREATE TABLE seen_models AS TABLE incr.models;
CREATE TABLE seen_runs AS TABLE incr.runs;
CREATE TABLE seen_batches AS TABLE incr.batches;
CREATE TABLE seen_watermarks AS TABLE incr.watermarks;
CREATE VIEW users_own_view AS SELECT model, state FROM incr.status;
RESET ROLE;
\set ECHO none
\i test/update/contents.sql
\set ECHO all
CREATE TABLE old_contents AS TABLE extension_contents;
