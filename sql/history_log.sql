-- Histories over a log of changes: a snapshot keeps each of them, and a deleted key stays deleted.
SET ROLE regress_incr_user;
CREATE SCHEMA change_log;
SET search_path = change_log, public;
\i test/lib/history.sql
SET client_min_messages = error;

CREATE TABLE log (id int, v text, changed date, seq serial);
INSERT INTO log VALUES (1, 'new', '2025-01-01'), (2, 'new', '2025-01-01'), (2, 'paid', '2025-01-02'), (NULL, 'new', '2025-01-02');
CREATE TABLE cases (name text, config jsonb);
INSERT INTO cases VALUES
('by_time', '{"watermark": "changed", "updated_at": "changed"}'),
('by_value', '{"watermark": "seq", "updated_at": "changed", "check_cols": "v"}'),
('untracked', '{"watermark": "changed", "updated_at": "changed", "track_changes": false}'),
('undated', '{"watermark": "seq", "check_cols": "v"}'),
('only_latest', '{"watermark": "changed", "updated_at": "changed", "dedup_order_by": "seq DESC"}');
SELECT count(incr.create_model(name, 'TABLE log', 'snapshot', 'id', config => config)) FROM cases;

-- Each version as its value, and the days of January on which it starts and ends.
CREATE FUNCTION versions(model text, key int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    list text;
BEGIN
    EXECUTE format($q$ SELECT string_agg(format('%%s %%s-%%s', v, to_char(valid_from, 'FMDD'), to_char(valid_to, 'FMDD')),
                                         ', ' ORDER BY valid_from, seq)
                       FROM %s WHERE id IS NOT DISTINCT FROM $1 $q$, model) INTO list USING key;
    RETURN list;
END $$;

SELECT name, run(name, '2025-01-20'), versions(name, 2) FROM cases;
INSERT INTO log VALUES (1, 'paid', '2025-01-03'), (1, 'paid', '2025-01-05'), (1, 'sent', '2025-01-07'),
                       (NULL, 'paid', '2025-01-06'), (NULL, 'sent', '2025-01-07');
SELECT name, run(name, '2025-01-21'), versions(name, 1), versions(name, NULL) FROM cases;
SELECT name, run(name, '2025-01-22') FROM cases;

-- A late change takes its place between two versions, also when the log has forgotten those.
SELECT incr.drop_model('undated'), incr.drop_model('by_value');
DELETE FROM cases WHERE name IN ('undated', 'by_value');
INSERT INTO log VALUES (1, 'held', '2025-01-04');
SELECT name, run(name, '2025-01-23'), versions(name, 1) FROM cases WHERE name <> 'only_latest';
DELETE FROM log WHERE id = 1;
INSERT INTO log VALUES (1, 'checked', '2025-01-02');
SELECT name, run(name, '2025-01-24'), versions(name, 1) FROM cases WHERE name <> 'only_latest';

-- A tombstone outlasts its purge, a wider key type and a repair.  A newer row brings the key back.
CREATE TABLE feed (id int, seq int, op text);
INSERT INTO feed VALUES (1, 1, 'I'), (1, 5, 'D'), (2, 6, 'I'), (3, 2, 'I');
\set feed_options '{"unique_key": "id", "watermark": "seq", "delete_when": "op = ''D''"}'
SELECT incr.create_model('m', 'TABLE feed', config => :'feed_options'), run('m');
INSERT INTO feed VALUES (3, 7, 'D'), (4, 8, 'I');
SELECT run('m');
DELETE FROM feed WHERE id IN (1, 3);
INSERT INTO feed VALUES (1, 3, 'U'), (3, 4, 'U');
SELECT outcome('m');
SELECT ok FROM incr.verify('m', repair => true);
SELECT incr.create_model('m', 'SELECT id::numeric, seq, op FROM feed', config => :'feed_options'), run('m');
SELECT inserted FROM incr.backfill('m');
INSERT INTO feed VALUES (3, 9, 'I');
SELECT run('m'), (SELECT string_agg(id::text, ' ' ORDER BY id) FROM m);

DROP SCHEMA change_log CASCADE;
RESET ROLE;
SELECT count(*) FROM incr.tombstone WHERE version_id NOT IN (SELECT version_id FROM incr.model);
