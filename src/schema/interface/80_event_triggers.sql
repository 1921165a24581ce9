
-- Event triggers.  An update script drops them first, so that none reads a table in mid-change.

CREATE OR REPLACE FUNCTION incr.forget_dropped() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_forget_dropped';
COMMENT ON FUNCTION incr.forget_dropped() IS 'internal: forgets a model whose relation was dropped';

CREATE EVENT TRIGGER incrmodel_forget_dropped ON sql_drop EXECUTE FUNCTION incr.forget_dropped();
ALTER EVENT TRIGGER incrmodel_forget_dropped ENABLE ALWAYS;

CREATE OR REPLACE FUNCTION incr.note_owners() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_owners';
COMMENT ON FUNCTION incr.note_owners() IS 'internal: follows a model to its new owner';

CREATE EVENT TRIGGER incrmodel_note_owners ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW')
EXECUTE FUNCTION incr.note_owners();

-- At its start, the role still has the rights that removing its jobs takes.
CREATE EVENT TRIGGER incrmodel_note_retirement ON ddl_command_start
WHEN TAG IN ('DROP OWNED') EXECUTE FUNCTION incr.note_owners();

CREATE OR REPLACE FUNCTION incr.lock_sources() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_lock_sources';
COMMENT ON FUNCTION incr.lock_sources() IS 'internal: lets writers finish before DROP EXTENSION';

CREATE EVENT TRIGGER incrmodel_lock_sources ON ddl_command_start
WHEN TAG IN ('DROP EXTENSION') EXECUTE FUNCTION incr.lock_sources();

-- A parent or a subscription writes to a model's table without firing its guard.
CREATE OR REPLACE FUNCTION incr.note_exposure() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_exposure';
COMMENT ON FUNCTION incr.note_exposure() IS
    'internal: has a model compared once its table has had a parent or a subscription';

CREATE EVENT TRIGGER incrmodel_note_exposure ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION')
EXECUTE FUNCTION incr.note_exposure();
ALTER EVENT TRIGGER incrmodel_note_exposure ENABLE ALWAYS;

CREATE OR REPLACE FUNCTION incr.follow_rights() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_follow_rights';
COMMENT ON FUNCTION incr.follow_rights() IS
    'internal: keeps the partitions, versions and copies of a model as closed as the model';

CREATE EVENT TRIGGER incrmodel_follow_rights ON ddl_command_end
WHEN TAG IN ('GRANT', 'REVOKE', 'ALTER TABLE', 'ALTER VIEW', 'CREATE VIEW')
EXECUTE FUNCTION incr.follow_rights();
ALTER EVENT TRIGGER incrmodel_follow_rights ENABLE ALWAYS;
