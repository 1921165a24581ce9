\echo Use "ALTER EXTENSION incrmodel UPDATE" to load this file. \quit

-- This folder turns the tables of 1.0 into those of tables.sql, and converts what they hold.
-- First it removes what depends on them.  interface/ makes all of that again.

DROP EVENT TRIGGER incrmodel_forget_dropped, incrmodel_note_owners, incrmodel_note_retirement,
    incrmodel_lock_sources;

-- Users may have views on the public views.  So those stay, with their columns and an empty query.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE OR REPLACE VIEW %s AS SELECT %s', c.oid::regclass,
                      string_agg(format('NULL::%s %s AS %I', format_type(atttypid, atttypmod),
                                        'COLLATE ' || nullif(attcollation, 0)::regcollation, attname),
                                 ', ' ORDER BY attnum))
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        JOIN pg_depend ON classid = c.tableoid AND objid = c.oid AND deptype = 'e'
        WHERE relnamespace = 'incr'::regnamespace AND relkind = 'v' GROUP BY c.oid
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

DROP FUNCTION incr.list_status, incr.has_notes, incr.unnoted_change, incr.models_below,
    incr.inherited_gaps;
DROP VIEW incr.status_rows, incr.own_status, incr.ledger_entry, incr.live_run, incr.visible_model;

-- These gain an argument.
DROP FUNCTION incr.run_model, incr.run, incr.backfill, incr.retry, incr.rollback;

