
-- These call the library, so they come after all changes to the tables.

CREATE FUNCTION incr.follow_rights() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_follow_rights';
COMMENT ON FUNCTION incr.follow_rights() IS
    'internal: keeps the partitions, versions and copies of a model as closed as the model';

CREATE EVENT TRIGGER incrmodel_follow_rights ON ddl_command_end
WHEN TAG IN ('GRANT', 'REVOKE', 'ALTER TABLE', 'ALTER VIEW', 'CREATE VIEW')
EXECUTE FUNCTION incr.follow_rights();
ALTER EVENT TRIGGER incrmodel_follow_rights ENABLE ALWAYS;

-- Close those that 1.0 left open.
CREATE FUNCTION incr.restrict_followers() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_restrict_followers';
SELECT incr.restrict_followers();
DROP FUNCTION incr.restrict_followers();
