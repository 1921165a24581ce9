\set ECHO none
-- Starts a regress file as the ordinary role, in a new schema that the variable "schema" names.

SET ROLE regress_incr_user;
CREATE SCHEMA :schema;
SET search_path = :schema, public;
SET timezone = 'UTC';
SET datestyle = 'ISO, MDY';
SET intervalstyle = postgres;
-- Progress notices come with the clock.
SET client_min_messages = warning;

-- The columns of a run's result that are the same each time.
\set counts 'status, batches, failed, inserted, updated, deleted'

-- What the latest run of a model built.
CREATE FUNCTION last_batches(name text)
RETURNS TABLE (batch_start timestamptz, batch_end timestamptz, batches bigint, status text,
               row_count bigint)
LANGUAGE sql AS $$
    SELECT batch_start, batch_end, batches, status, row_count FROM incr.batches
    WHERE model = $1 AND run_id = (SELECT max(run_id) FROM incr.runs WHERE model = $1)
    ORDER BY 1
$$;

CREATE FUNCTION partitions(parent regclass) RETURNS TABLE (name name, bounds text)
LANGUAGE sql AS $$
    SELECT c.relname, pg_get_expr(c.relpartbound, c.oid)
    FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhparent = parent ORDER BY 2
$$;

CREATE FUNCTION leaf_counters(relation regclass)
RETURNS TABLE (leaf oid, seq_scans bigint, scans bigint, tuples bigint)
LANGUAGE sql AS $$
    SELECT t.oid, pg_stat_get_xact_numscans(t.oid), sum(pg_stat_get_xact_numscans(o.oid))::bigint,
           sum(pg_stat_get_xact_tuples_returned(o.oid))::bigint
    FROM (SELECT relation::oid UNION SELECT relid FROM pg_partition_tree(relation)) t (oid),
         LATERAL (SELECT t.oid UNION SELECT indexrelid FROM pg_index WHERE indrelid = t.oid) o (oid)
    GROUP BY t.oid
$$;

-- Runs a statement inline, and tells how much of a table, or of its partitions, it read.
CREATE FUNCTION reads(relation regclass, statement text,
                      OUT seq_scans bigint, OUT scans bigint, OUT tuples bigint, OUT leaves bigint)
LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := (SELECT jsonb_object_agg(leaf, c) FROM leaf_counters(relation) c);
BEGIN
    EXECUTE statement;
    SELECT sum(a.seq_scans - b.seq_scans), sum(a.scans - b.scans), sum(a.tuples - b.tuples),
           count(*) FILTER (WHERE a.scans > b.scans)
    INTO seq_scans, scans, tuples, leaves
    FROM leaf_counters(relation) a,
         jsonb_to_record(before -> a.leaf::text) b (seq_scans bigint, scans bigint, tuples bigint);
END $$;
\set ECHO all
