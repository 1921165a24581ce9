-- The format may be today's already, which gives a notice.
SET client_min_messages = warning;
ALTER EXTENSION incrmodel UPDATE;
RESET client_min_messages;
SET timezone = 'UTC';

-- Every public function and column of the older release is there.  New arguments come last.
SELECT count(*) > 100 AS many FROM old_contents WHERE is_public;
SELECT line FROM old_contents WHERE is_public EXCEPT
SELECT unnest(ARRAY[line, regexp_replace(line, ', (max_delete|discard_rows) \S+ DEFAULT \S+\) returns', ') returns')])
FROM extension_contents;

-- The views show what they showed.
SET ROLE regress_incr_user;
CREATE FUNCTION lost_rows(seen regclass, view regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    lost bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %s s WHERE NOT EXISTS'
                   ' (SELECT FROM %s v WHERE to_jsonb(v) @> to_jsonb(s))', seen, view) INTO lost;
    RETURN lost;
END $$;
SELECT lost_rows('seen_models', 'incr.models') AS models, lost_rows('seen_runs', 'incr.runs') AS runs,
       lost_rows('seen_batches', 'incr.batches') AS batches,
       lost_rows('seen_watermarks', 'incr.watermarks') AS watermarks;
SELECT * FROM users_own_view ORDER BY 1;
SELECT incr.ls('selector:nightly');
SELECT incr.ls('state:modified');

-- One run brings in all that waited, and writes nothing else.
UPDATE divisors SET d = 3 WHERE d = 0;
SELECT model, status, inserted, updated, deleted FROM incr.run(as_of => '2025-05-06') ORDER BY 1;
SELECT model, oracle(model::regclass) FROM incr.models
WHERE strategy IN ('microbatch', 'keyed', 'table', 'materialized_view', 'view') ORDER BY 1;
SELECT oracle('appended', $$SELECT id, ts FROM ev UNION ALL SELECT 3, '2025-05-01 03:00+00'$$) AS appended,
       oracle('merged', 'SELECT k, max(ts) FROM ev GROUP BY 1') AS merged,
       oracle('replaced') AS replaced, oracle('overwritten') AS overwritten;
SELECT k, name, valid_to IS NULL AS is_open FROM versions WHERE k = 7 ORDER BY valid_from, valid_to;
SELECT one FROM relabelled;
SELECT incr.rollback('totals');
SELECT status FROM incr.run_model('totals');
SELECT oracle('totals', 'SELECT k, name, sum(v) FROM dim LEFT JOIN ev USING (k) GROUP BY 1, 2');

-- Tracking goes on, and new ids follow the old.
UPDATE ev SET v = -2 WHERE id = 50;
SELECT status, updated FROM incr.run_model('fact', as_of => '2025-05-06');
SELECT oracle('fact');
SELECT incr.create_model('another', 'SELECT 1 AS one');
SELECT status, run_id > (SELECT max(run_id) FROM seen_runs) AS is_new FROM incr.run_model('another');

-- It is what a new installation would be.
RESET ROLE;
CREATE TABLE updated_contents AS TABLE extension_contents;
SET client_min_messages = warning;
DROP VIEW extension_contents;
DROP EXTENSION incrmodel CASCADE;
CREATE EXTENSION incrmodel;
\set ECHO none
\i test/update/contents.sql
\set ECHO all
(TABLE updated_contents EXCEPT ALL TABLE extension_contents)
UNION ALL (TABLE extension_contents EXCEPT ALL TABLE updated_contents);
