
-- A schedule that a model's owner made for that model follows it to its next owner.
ALTER TABLE incr.schedule ADD by_owner boolean NOT NULL DEFAULT false;
UPDATE incr.schedule s SET by_owner = true
FROM incr.model m JOIN pg_class c ON c.oid = m.relation
WHERE m.identity = s.identity AND m.standing = 'live' AND c.relowner = s.role;

COMMENT ON FUNCTION incr.note_owners() IS 'internal: follows a model to its new owner';

DROP EVENT TRIGGER incrmodel_note_owners;
CREATE EVENT TRIGGER incrmodel_note_owners ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW')
EXECUTE FUNCTION incr.note_owners();

-- At its start, the role still has the rights that removing its jobs takes.
CREATE EVENT TRIGGER incrmodel_note_retirement ON ddl_command_start
WHEN TAG IN ('DROP OWNED') EXECUTE FUNCTION incr.note_owners();
