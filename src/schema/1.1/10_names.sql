-- New names for tables, columns, indexes and constraints.

ALTER TABLE incr.applied RENAME TO managed_object;
ALTER TABLE incr.build RENAME TO built_definition;
ALTER TABLE incr.ledger RENAME TO batch_state;
ALTER TABLE incr.mark RENAME TO watermark_state;
ALTER TABLE incr.stamp RENAME TO source_state;
ALTER TABLE incr.trial RENAME TO sandbox_model;

-- An index has column names of its own.  The change log comes last, since writers wait for its lock.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE %s RENAME %I TO %I', c.oid::regclass, attname, new_name)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        JOIN (VALUES (1, 'model_id', 'version_id'), (2, 'identity', 'model_id'),
                     (3, 'standing', 'version_state'), (4, 'twin_schema', 'production_schema'))
            n (step, old_name, new_name) ON attname = old_name
        WHERE relnamespace = 'incr'::regnamespace AND relkind IN ('r', 'i')
          AND relname NOT IN ('queue', 'queue_index')
        ORDER BY step
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

ALTER SEQUENCE incr.model_model_id_seq RENAME TO model_version_id_seq;
ALTER TABLE incr.model RENAME CONSTRAINT model_standing_check TO model_version_state_check;
ALTER TABLE incr.batch_state RENAME CONSTRAINT ledger_status_check TO batch_state_status_check;
ALTER INDEX incr.applied_by_model RENAME TO managed_object_version_id_idx;
ALTER INDEX incr.invalidation_model_id_idx RENAME TO invalidation_version_id_idx;
ALTER INDEX incr.invalidation_identity_idx RENAME TO invalidation_model_id_idx;
ALTER INDEX incr.ledger_pkey RENAME TO batch_state_pkey;
ALTER INDEX incr.mark_pkey RENAME TO watermark_state_pkey;
ALTER INDEX incr.run_log_identity_idx RENAME TO run_log_model_id_idx;
ALTER INDEX incr.run_log_identity_run_id_idx RENAME TO run_log_model_id_run_id_idx;
ALTER INDEX incr.schedule_identity_idx RENAME TO schedule_model_id_idx;
ALTER INDEX incr.stamp_index RENAME TO source_state_index;
ALTER INDEX incr.trial_pkey RENAME TO sandbox_model_pkey;

