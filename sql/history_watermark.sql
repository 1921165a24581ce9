-- The high-water mark of a history: what a run reads, and what moves it.
SET ROLE regress_incr_user;
CREATE SCHEMA history_watermark;
SET search_path = history_watermark, public;
\i test/lib/history.sql

CREATE TABLE ev (id int, ts timestamptz, v text);
INSERT INTO ev VALUES (1, '2025-05-01', 'a'), (2, '2025-05-05', 'b'), (2, '2025-05-05', 'b');
SELECT incr.create_model('tracked', 'TABLE ev', watermark => 'ts');
SELECT incr.create_model('blind', 'TABLE ev', watermark => 'ts', grace => '1 day',
                         config => '{"track_changes": false}');
SELECT model, strategy FROM incr.models WHERE model IN ('tracked', 'blind') ORDER BY 1;
SELECT reason, method FROM incr.plan('tracked');
SELECT run('tracked'), run('blind'), high_mark('tracked');

-- A second run changes nothing.  A row that ties with the high-water mark is added, even a true
-- duplicate.
SELECT run('tracked'), run('blind');
INSERT INTO ev VALUES (2, '2025-05-05', 'b'), (3, '2025-05-05', 'c');
SELECT run('tracked'), run('blind'), oracle('tracked'), oracle('blind');

-- Tracking finds a late row however old; without it, grace is the limit, and a backfill the cure.
INSERT INTO ev VALUES (4, '2025-05-04', 'within grace'), (5, '2025-05-02', 'beyond it');
SELECT * FROM incr.plan('tracked');
SELECT * FROM incr.plan('blind');
SELECT run('tracked'), run('blind'), oracle('tracked');
SELECT * FROM incr.verify('blind');
SELECT * FROM incr.verify('blind', '2025-05-03');
INSERT INTO ev VALUES (6, '2025-05-09', 'new');
SELECT status, inserted FROM incr.backfill('blind', '2025-05-02', '2025-05-10');
SELECT high_mark('blind'), oracle('blind');
SELECT run('tracked'), run('blind'), high_mark('blind');

-- A row that leaves the source stays.  The high-water mark does not follow the source down.
DELETE FROM ev WHERE id IN (1, 6);
SELECT run('tracked'), high_mark('tracked');
SELECT * FROM incr.verify('tracked', repair => true);
SELECT incr.invalidate('tracked');
SELECT run('tracked'), high_mark('tracked'), count(*) FROM tracked;

-- A staging table that is emptied and loaded with older rows.
TRUNCATE ev;
SELECT run('tracked');
INSERT INTO ev VALUES (7, '2025-01-01', 'old'), (8, '2025-05-10', 'new');
SELECT run('tracked');

-- NULL and future rows are stored once and reported, and hide no later row.
INSERT INTO ev VALUES (9, NULL, 'undated'), (10, '2999-01-01', 'typo'), (11, 'infinity', 'never');
SELECT run('blind');
INSERT INTO ev VALUES (12, '2025-05-11', 'next');
SELECT run('blind');
SELECT high_mark('blind');
DELETE FROM ev WHERE id IN (9, 10, 11);

-- Writes that the trigger did not see are searched for.  A repair finds those beyond a grace.
SELECT run('tracked');
ALTER TABLE ev DISABLE TRIGGER USER;
INSERT INTO ev VALUES (13, '2025-02-01', 'unseen');
SELECT run('tracked');
SELECT ok, missing FROM incr.verify('tracked');
SELECT ok, missing, repaired FROM incr.verify('blind', repair => true);
SELECT ok, missing FROM incr.verify('blind');

-- A truncated history starts again.
TRUNCATE tracked;
SELECT reason FROM incr.plan('tracked');
SELECT run('tracked'), oracle('tracked');

-- A full refresh discards rows, so it applies only to a history that is named alone.
DELETE FROM ev WHERE id = 7;
SELECT model, deleted FROM incr.run('tracked+', full_refresh => true);
SELECT incr.alter_model('tracked', '{"full_refresh": false}');
SELECT incr.run_model('tracked', full_refresh => true);
SELECT incr.alter_model('tracked', '{"full_refresh": null}');
SELECT model, inserted, deleted FROM incr.run('tracked', full_refresh => true);
SELECT oracle('tracked');

-- A failed run keeps its high-water mark, and the late rows whose change records it had read.
CREATE TABLE seq (n bigint, d int);
INSERT INTO seq VALUES (10, 1), (20, 1);
SELECT incr.create_model('numbered', 'SELECT n, 1 / d AS q FROM seq', watermark => 'n', grace => 2);
SELECT run('numbered');
INSERT INTO seq VALUES (5, 1), (30, 0);
SELECT run('numbered'), high_mark('numbered');
SELECT state FROM incr.status WHERE model = 'numbered';
UPDATE seq SET d = 1 WHERE n = 30;
SELECT status, inserted FROM incr.retry('numbered');
SELECT high_mark('numbered'), oracle('numbered');
DELETE FROM numbered WHERE n < 30;
SELECT inserted FROM incr.backfill('numbered', 5, 20);

-- The bound reaches the source as a constant: the old partition's row would fail the query.
CREATE TABLE parted (ts timestamp, d int) PARTITION BY RANGE (ts);
CREATE TABLE parted_old PARTITION OF parted FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CREATE TABLE parted_new PARTITION OF parted FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
INSERT INTO parted VALUES ('2025-01-10 08:00', 1), ('2025-01-10 09:00', 1), ('2025-02-10', 1);
SELECT incr.create_model('daily', 'SELECT ts::date AS day, sum(1 / d) AS n FROM parted GROUP BY 1',
                         unique_key => 'day', watermark => 'day', config => '{"track_changes": false, "grace": "0 days"}');
SELECT run('daily');
INSERT INTO parted VALUES ('2025-01-11', 0), ('2025-02-10', 1);
SELECT run('daily');
DELETE FROM parted WHERE d = 0;

-- Purging part of an old day does not make a tracked history count that day again.
SELECT incr.alter_model('daily', '{"track_changes": true}');
SET client_min_messages = error;
SELECT status FROM incr.run_model('daily');
RESET client_min_messages;
DELETE FROM parted WHERE ts = '2025-01-10 08:00';
INSERT INTO parted VALUES ('2025-01-20', 1);
SELECT run('daily');
SELECT * FROM daily ORDER BY day;

-- Nor does a changed dimension, or a column that only says when a row was read, double a fact.
CREATE TABLE dim (id int PRIMARY KEY, name text);
CREATE TABLE fact (id int, n int);
INSERT INTO dim VALUES (1, 'old'), (2, 'other');
INSERT INTO fact VALUES (1, 1), (2, 2);
SELECT incr.create_model('joined',
    'SELECT n, name, clock_timestamp() AS loaded_at FROM fact JOIN dim USING (id)', watermark => 'n');
SELECT run('joined');
UPDATE dim SET name = 'new' WHERE id = 1;
SELECT run('joined');

-- A watermark that is an aggregate is tracked through the key.
SELECT incr.create_model('latest', 'SELECT id, max(n) AS n, count(*) FROM fact GROUP BY id',
                         unique_key => 'id', watermark => 'n');
SELECT run('latest');
INSERT INTO fact VALUES (1, 0);
SELECT run('latest'), oracle('latest');

-- Queries that find the new rows themselves.
SELECT incr.create_model('by_macro', $$
    SELECT n, incr.is_incremental() AS later, incr.var('by', 'nobody') AS by FROM seq
    WHERE n > incr.watermark(0) $$, watermark => 'n');
SELECT incr.create_model('by_query', 'SELECT n FROM seq', config => '{
    "materialized": "incremental",
    "incremental_query": "SELECT n FROM seq WHERE n > (SELECT max(n) FROM by_query)"}');
SELECT run('by_macro'), run('by_query');
INSERT INTO seq VALUES (1, 1), (40, 1);
SELECT run('by_macro'), run('by_query');
SELECT run('by_macro'), run('by_query');
SELECT * FROM by_macro WHERE n >= 30 ORDER BY n;
SELECT missing FROM incr.verify('by_query');

-- With no watermark, a run reads all of the query, unless no source has changed.
SELECT incr.create_model('whole', 'SELECT n FROM seq', strategy => 'append');
SELECT run('whole');
SELECT count(*) FROM incr.plan('whole');
INSERT INTO seq VALUES (1, 1);
SELECT run('whole'), oracle('whole');

-- Bad input.
SELECT incr.create_model('bad', 'TABLE ev', watermark => 'v');
SELECT incr.create_model('bad', 'TABLE ev', watermark => 'ts', event_time => 'ts');
SELECT incr.create_model('bad', 'TABLE ev', watermark => 'ts', grace => 3);
SELECT incr.create_model('bad', 'TABLE ev', watermark => 'id', grace => '3 days');
SELECT incr.create_model('bad', 'TABLE ev', event_time => 'ts', grace => 3);
SELECT incr.create_model('bad', 'TABLE ev', strategy => 'append', grace => '3 days');
SELECT incr.create_model('bad', 'TABLE ev', strategy => 'merge');
SELECT incr.create_model('bad', 'SELECT n FROM seq WHERE n > (SELECT max(n) FROM bad)', 'append');
SELECT incr.backfill('numbered', '2025-01-01', NULL);
SELECT incr.backfill('numbered', 20, 5);
SELECT incr.backfill('whole', 1, 2);
SELECT incr.invalidate('numbered', 1, 2);

SET client_min_messages = warning;
DROP SCHEMA history_watermark CASCADE;
RESET ROLE;
SELECT count(*) FROM incr.watermark_state WHERE version_id NOT IN (SELECT version_id FROM incr.model);
