-- When a partition is swapped, and when the diff is written in its place.
SET ROLE regress_incr_user;
CREATE SCHEMA swaps;
SET search_path = swaps, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE src AS
SELECT id, date '2026-01-01' + id % 2 AS day, 0 AS amount, NULL::text AS note FROM generate_series(1, 6000) id;
UPDATE src SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) WHERE id = 2;
SELECT incr.create_model('fact', 'TABLE src', event_time => 'day', unique_key => 'id', config =>
    '{"partition_size": "day", "indexes": ["amount"],
      "storage_parameters": {"fillfactor": 90, "autovacuum_enabled": false},
      "constraints": ["PRIMARY KEY (id, day)", "CHECK (amount >= 0)"]}');
SELECT status FROM incr.run_model('fact');

-- :run runs the model and says how it wrote the first day.  :try first changes all of that day.
\set run '\\i sql/include/swap_run.sql'
\set try 'UPDATE src SET amount = amount + 1 WHERE day = ''2026-01-01''; ' :run
\pset format unaligned
\pset footer off

-- A swap reports the diff's counts, and leaves a partition like the old one.
DELETE FROM src WHERE id IN (4, 6);
INSERT INTO src VALUES (7000, '2026-01-01', 0);
:try
SELECT reloptions, reltuples, relallvisible > 0 AS all_visible,
       (SELECT count(*) FROM pg_index WHERE indrelid = c.oid) =
       (SELECT count(*) FROM pg_index WHERE indrelid = 'fact'::regclass) AS same_indexes,
       (SELECT count(*) FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'p')) AS constraints,
       (SELECT count(*) FROM pg_stats WHERE schemaname = 'swaps' AND tablename = relname) AS statistics
FROM pg_class c WHERE oid = 'fact_p20260101'::regclass;
DELETE FROM fact_p20260101;
SELECT status FROM incr.run_model('fact');

-- A few rows are not worth it.
UPDATE src SET amount = amount + 1 WHERE id % 100 = 0;
:run

-- The table's constraints hold for the new rows.
UPDATE src SET amount = -1 WHERE day = '2026-01-01';
SELECT status, message LIKE '%violates check constraint%' AS says_why FROM incr.run_model('fact', on_error => 'return');
SELECT count(*) FROM fact WHERE amount < 0;
:try

-- With undated rows, there is a default partition to lock as well.
SELECT incr.alter_model('fact', '{"constraints": null}');
INSERT INTO src VALUES (7001, NULL, 0);
SELECT status FROM incr.run_model('fact');
:try

-- Inside the caller's transaction, the lock would be kept too long.
BEGIN;
:try
COMMIT;

-- Each of these needs the row changes, or would be lost with the old partition.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER audit AFTER UPDATE ON fact EXECUTE FUNCTION nothing();
:try
DROP TRIGGER audit ON fact;
CREATE TRIGGER audit AFTER UPDATE ON fact_p20260101 FOR EACH ROW EXECUTE FUNCTION nothing();
:try
DROP TRIGGER audit ON fact_p20260101;
CREATE TABLE refers (id int, day date, FOREIGN KEY (id, day) REFERENCES fact (id, day));
:try
DROP TABLE refers;
CREATE VIEW first_day AS TABLE fact_p20260101;
:try
DROP VIEW first_day;
CREATE FUNCTION of_row(fact_p20260101) RETURNS int LANGUAGE sql AS 'SELECT 1';
:try
DROP FUNCTION of_row;
CREATE POLICY own ON fact_p20260101 USING (true);
:try
DROP POLICY own ON fact_p20260101;
CREATE INDEX own ON fact_p20260101 (id, amount);
:try
DROP INDEX own;
COMMENT ON TABLE fact_p20260101 IS 'New Year';
:try
COMMENT ON TABLE fact_p20260101 IS NULL;
SET client_min_messages = error;
CREATE PUBLICATION regress_swaps FOR TABLE fact;
:try
ALTER PUBLICATION regress_swaps SET TABLE fact_p20260101;
:try
DROP PUBLICATION regress_swaps;
RESET client_min_messages;

-- A tracked child needs them too, and its totals follow a late load.
SELECT incr.create_model('monthly', 'SELECT date_trunc(''month'', day::timestamp) AS month, sum(amount) FROM fact GROUP BY 1',
    event_time => 'month', batch_size => 'month');
SELECT status FROM incr.run_model('monthly');
:try
SELECT status, batches FROM incr.run_model('monthly');
SELECT oracle('monthly');

-- A child that starts to track after a swap sees its rows, and so does one that does not track.
SELECT incr.alter_model('monthly', '{"track_changes": false, "lookback": 1200}');
SELECT status FROM incr.run_model('monthly');
:try
SELECT status FROM incr.run_model('monthly');
SELECT oracle('monthly');
:try
SELECT incr.alter_model('monthly', '{"track_changes": null, "lookback": null}');
SELECT status FROM incr.run_model('monthly');
SELECT oracle('monthly');
SELECT FROM incr.drop_model('monthly');

-- Row-level security that a partition has from its table is no obstacle, and the new one has it too.
ALTER TABLE fact ENABLE ROW LEVEL SECURITY;
:try
SELECT relrowsecurity FROM pg_class WHERE oid = 'fact_p20260101'::regclass;
ALTER TABLE fact DISABLE ROW LEVEL SECURITY;

-- What rests on the whole table is no obstacle, but a grant on the partition is.
CREATE VIEW whole AS TABLE fact;
GRANT SELECT ON fact TO PUBLIC;
:try
GRANT SELECT ON fact_p20260101 TO PUBLIC;
:try

-- No table was left behind.
SELECT relname FROM pg_class WHERE relnamespace = 'swaps'::regnamespace AND relkind = 'r' ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA swaps CASCADE;
