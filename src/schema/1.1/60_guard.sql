-- A parent or a subscription writes to a model's table without firing its guard.
CREATE FUNCTION incr.note_exposure() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_exposure';
COMMENT ON FUNCTION incr.note_exposure() IS
    'internal: has a model compared once its table has had a parent or a subscription';

CREATE EVENT TRIGGER incrmodel_note_exposure ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION')
EXECUTE FUNCTION incr.note_exposure();
ALTER EVENT TRIGGER incrmodel_note_exposure ENABLE ALWAYS;
