-- delete+insert of more keys than a few queries can name, from a source with no index on the key.
\set schema history_large
\i sql/include/begin.sql

CREATE TABLE feed AS
SELECT nullif(i / 2, 7) AS id, i % 2 AS line, i % 2 AS version FROM generate_series(0, 339999) i;
ANALYZE feed;
SELECT incr.create_model('replaced', 'TABLE feed', 'delete+insert', 'id', watermark => 'version',
                         config => '{"track_changes": false, "grace": 0}');
UPDATE feed SET version = 2 WHERE id = 0;
SELECT :counts FROM incr.run_model('replaced');

-- One of a key's two rows is new; the other is below the high-water mark, and stays.  Ten keys have
-- no new row.
UPDATE feed SET version = 3 WHERE line = 1 AND (id IS NULL OR id % 17000 <> 5);
DELETE FROM feed WHERE id = 5;
-- One of the scans asks whether any row below the high-water mark is left, and stops at the first.
SET max_parallel_workers_per_gather = 0;
SELECT seq_scans FROM reads('feed', $$ SELECT incr.run_model('replaced') $$);
SELECT :counts FROM incr.runs WHERE model = 'replaced' ORDER BY run_id DESC LIMIT 1;
SELECT oracle('replaced', 'TABLE feed UNION ALL VALUES (5, 0, 0), (5, 1, 1)');

DROP SCHEMA history_large CASCADE;
