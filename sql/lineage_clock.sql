-- Queries that read the clock.  incr.run_started_at() follows as_of, so it can be moved by hand.
\set schema clock
\i sql/include/begin.sql
SET enable_seqscan = off;
\set outcome 'status, batches, inserted, updated, deleted, message'

-- An event an hour for 100 days.  Each visitor has ten in a row.
CREATE TABLE events (id integer PRIMARY KEY, visitor integer, ts timestamptz, n integer);
INSERT INTO events
SELECT i, i / 10, timestamptz '2021-01-01' + i * interval '1 hour', 1 FROM generate_series(0, 2399) i;
CREATE INDEX ON events (ts);
CREATE INDEX ON events (visitor);
ANALYZE events;

CREATE FUNCTION wrong_at(name text, as_of timestamptz) RETURNS bigint LANGUAGE sql
RETURN (SELECT oracle(name, replace(query, 'incr.run_started_at()', format('%L::timestamptz', as_of)))
        FROM incr.models WHERE model = name);

-- An audit column says when its row was last written, and makes nothing stale.
SELECT incr.create_model('audited', $$
    WITH final AS (SELECT visitor, sum(n) AS n, now() AS loaded_at FROM events GROUP BY 1)
    SELECT * FROM final $$, unique_key => 'visitor', config => '{"track_changes": true}');
SELECT :outcome FROM incr.run_model('audited');
SELECT :outcome FROM incr.run_model('audited');
UPDATE events SET n = 2 WHERE id = 5;
SELECT incr.invalidate('audited');
SELECT :outcome FROM incr.run_model('audited');
SELECT count(*) FROM audited GROUP BY loaded_at ORDER BY loaded_at;
SELECT ok, oracle('audited') FROM incr.verify('audited');
SELECT state, untracked FROM incr.status WHERE model = 'audited';
SELECT updated FROM incr.run_model('audited', full_refresh => true);

-- That an audit column is NULL does count.
CREATE TABLE flags (visitor integer);
SELECT incr.create_model('flagged', $$
    SELECT e.id, e.ts, f.flagged_at FROM events e
    LEFT JOIN (SELECT visitor, localtimestamp(0) AS flagged_at FROM flags) f USING (visitor) $$,
    event_time => 'ts', batch_size => 'month', config => '{"track_changes": true}');
SELECT inserted FROM incr.run_model('flagged');
INSERT INTO flags VALUES (7);
SELECT :outcome FROM incr.run_model('flagged');
SELECT count(flagged_at), oracle('flagged') FROM flagged;

-- Which uses are followed.
CREATE FUNCTION follows(query text, config jsonb DEFAULT '{}') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('tried', query, config => config || '{"track_changes": true}');
    PERFORM incr.drop_model('tried');
    RETURN 'yes';
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN 'no';
END $$;
SELECT follows(query), query FROM unnest(ARRAY[
    $$SELECT id, clock_timestamp() AT TIME ZONE 'UTC' AS t FROM events$$,
    $$SELECT DISTINCT visitor, current_timestamp AS t FROM events$$,
    $$SELECT id, now() AS t FROM events UNION ALL SELECT visitor, now() FROM flags$$,
    $$SELECT id, current_date - ts::date AS age FROM events$$,
    $$SELECT id, date_trunc('month', now()) - ts AS age FROM events$$,
    $$SELECT id FROM events WHERE now() - ts < '1 day'$$,
    $$SELECT id, now() - ts AS age FROM events$$,
    $$SELECT id, now() - interval '1 day' AS t FROM events$$,
    $$SELECT id, now() AS t FROM events UNION ALL SELECT id, ts FROM events$$,
    $$SELECT * FROM (SELECT ts, now() AS t FROM events) e WHERE ts > t$$,
    $$SELECT visitor FROM events GROUP BY 1 HAVING max(ts) > now()$$,
    $$SELECT id FROM events LEFT JOIN flags f USING (visitor) WHERE ts + f.visitor * interval '1s' > now()$$,
    $$SELECT id FROM events WHERE ts > clock_timestamp()$$]) query;

-- The clock may hide in a function's default, or in a word that is read as a time when the query runs.
CREATE FUNCTION is_past(ts timestamptz, at timestamptz DEFAULT now(), strictly boolean DEFAULT true)
RETURNS boolean IMMUTABLE LANGUAGE sql RETURN ts < at OR (ts = at AND NOT strictly);
SELECT follows('SELECT id FROM events WHERE ' || test), test FROM unnest(ARRAY[
    $$is_past(ts)$$,
    $$is_past(ts, strictly => false)$$,
    $$is_past(at => '2021-02-01', ts => ts)$$,
    $$ts > 'now'::text::date - 7$$,
    $$ts > coalesce(n::text, 'Yesterday 06:00')::timestamp$$,
    $$ts > nullif(n::text, 'unknown')::date$$]) test;
SELECT follows('SELECT id, now() AS t FROM events', '{"unique_key": "id, t"}') AS in_the_key,
       follows('SELECT id, current_date AS t FROM events', '{"event_time": "t"}') AS as_event_time;

-- A date is fresh until the model's midnight, which is at 15:00 UTC.
SELECT incr.create_model('ages', $$
    SELECT visitor, incr.run_started_at()::date - max(ts)::date AS days FROM events GROUP BY 1 $$,
    unique_key => 'visitor', config => '{"timezone": "Asia/Tokyo"}');
SELECT inserted FROM incr.run_model('ages', as_of => '2021-05-01 01:00+00');
SELECT :outcome FROM incr.run_model('ages', as_of => '2021-05-01 14:59+00');
UPDATE events SET ts = ts + interval '1 day' WHERE id = 9;
SELECT :outcome FROM incr.run_model('ages', as_of => '2021-05-01 14:59+00');
SELECT DISTINCT reason FROM incr.plan('ages', as_of => '2021-05-01 15:00+00');
SELECT :outcome FROM incr.run_model('ages', as_of => '2021-05-01 15:00+00');
SELECT wrong_at('ages', '2021-05-01 15:00+00');

-- The real date, within one transaction.
BEGIN;
SELECT incr.create_model('today', 'SELECT current_date AS day, count(*) FROM events');
SELECT status FROM incr.run_model('today');
SELECT status, oracle('today') FROM incr.run_model('today');
ROLLBACK;

-- A sliding window recomputes the keys, or the batches, of the rows that enter and leave.
SELECT incr.create_model('recent', $$
    SELECT visitor, sum(100 / n) AS n FROM events
    WHERE ts > incr.run_started_at() - interval '30 days' AND ts <= incr.run_started_at()
    GROUP BY 1 $$, unique_key => 'visitor');
SELECT incr.create_model('recent_days', $$
    SELECT ts::date AS day, count(*) FILTER (WHERE incr.run_started_at() - ts < '30 days') AS young
    FROM events GROUP BY 1 $$, event_time => 'day', config => '{"partition_size": "none"}');
SELECT model, inserted FROM incr.run('recent recent_days', as_of => '2021-03-01') ORDER BY 1;
SELECT model, :outcome FROM incr.run('recent recent_days', as_of => '2021-03-01 00:30') ORDER BY 1;
SELECT model, :outcome FROM incr.run('recent recent_days', as_of => '2021-03-02 12:00') ORDER BY 1;
SELECT wrong_at('recent', '2021-03-02 12:00'), wrong_at('recent_days', '2021-03-02 12:00');
SELECT tuples < 100 AS few
FROM reads('events', $$ SELECT incr.run_model('recent', as_of => '2021-03-02 15:00') $$);

-- The clock may go back.
SELECT :outcome FROM incr.run_model('recent', as_of => '2021-02-28');
SELECT wrong_at('recent', '2021-02-28');

-- A retry moves the window too, since it computes at its own time.
UPDATE events SET n = 0 WHERE id = 1000;
SELECT status, failed FROM incr.run_model('recent', as_of => '2021-02-28', on_error => 'return');
UPDATE events SET n = 1 WHERE id = 1000;
SELECT status FROM incr.retry('recent');
SELECT count(*) FROM recent;
SELECT status FROM incr.run_model('recent', as_of => '2021-02-28');
SELECT wrong_at('recent', '2021-02-28');

-- Where the clock decides the key, a row's old key cannot be found.
SELECT incr.create_model('split', $$
    SELECT ts > incr.run_started_at() AS ahead, count(*) FROM events GROUP BY 1 $$,
    unique_key => 'ahead');
SELECT inserted FROM incr.run_model('split', as_of => '2021-03-01');
SELECT :outcome FROM incr.run_model('split', as_of => '2021-03-02');
SELECT wrong_at('split', '2021-03-02');

-- Nor can a row that a policy has come to hide.
CREATE TABLE notices AS SELECT id, ts FROM events WHERE id < 48;
ALTER TABLE notices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY live ON notices USING (ts > now());
SELECT follows('TABLE notices');

-- The real clock passes a row.
CREATE TABLE offers AS SELECT i AS id, timestamptz 'infinity' AS ends FROM generate_series(1, 5) i;
SELECT incr.create_model('open_offers', 'SELECT id FROM offers WHERE ends > now()', unique_key => 'id');
BEGIN;
UPDATE offers SET ends = now() + interval '1 microsecond' WHERE id = 3;
SELECT inserted FROM incr.run_model('open_offers');
COMMIT;
SELECT :outcome FROM incr.run_model('open_offers');
SELECT :outcome, oracle('open_offers') FROM incr.run_model('open_offers');

SELECT count(incr.drop_model(model)) FROM incr.models WHERE search_path ~ 'clock';
DROP SCHEMA clock CASCADE;
