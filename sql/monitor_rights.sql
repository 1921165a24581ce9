-- A condition of the user's own sees no row of a model that the views hide.
\set schema monitor_rights
\i sql/include/begin.sql

CREATE TABLE events AS SELECT 1 AS id, date '2026-01-01' AS day;
SELECT incr.create_model('daily', 'TABLE events', event_time => 'day'),
       incr.create_model('kept', 'TABLE events', config => '{"watermark": "day"}');
SELECT count(*) FROM incr.run('daily kept');
CREATE FUNCTION refuse(anyelement) RETURNS boolean LANGUAGE plpgsql COST 0.0001
AS $$ BEGIN RAISE 'saw %', $1; END $$;
GRANT USAGE ON SCHEMA monitor_rights TO PUBLIC;

RESET ROLE;
CREATE ROLE regress_monitor_outsider;
SET ROLE regress_monitor_outsider;
SET enable_nestloop = off;
SELECT count(*) FROM incr.runs WHERE refuse(inserted);
SELECT count(*) FROM incr.batches WHERE refuse(row_count);
SELECT count(*) FROM incr.status_rows WHERE refuse(untracked);
SELECT count(*) FROM incr.watermarks WHERE refuse(watermark);

-- Every view that is open to all and reads a table itself is a barrier.
RESET ROLE;
SELECT DISTINCT v.relname FROM pg_class v
JOIN pg_rewrite r ON r.ev_class = v.oid
JOIN pg_depend d ON d.objid = r.oid AND d.classid = r.tableoid
JOIN pg_class t ON t.oid = d.refobjid AND d.refclassid = t.tableoid AND t.relkind = 'r'
WHERE v.relnamespace = 'incr'::regnamespace AND has_table_privilege('public', v.oid, 'SELECT')
  AND v.reloptions IS DISTINCT FROM '{security_barrier=true}';

DROP SCHEMA monitor_rights CASCADE;
DROP ROLE regress_monitor_outsider;
