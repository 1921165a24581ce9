-- Triggers on sources and on models.

CREATE OR REPLACE FUNCTION incr.note_change() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_note_change';
COMMENT ON FUNCTION incr.note_change() IS 'internal: records a changed row of a source';

CREATE OR REPLACE FUNCTION incr.refuse_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_refuse_write';
COMMENT ON FUNCTION incr.refuse_write() IS 'internal: refuses a write by hand to a model';

CREATE OR REPLACE FUNCTION incr.has_notes(version_id integer) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'incr_has_notes';
COMMENT ON FUNCTION incr.has_notes IS 'internal: whether changes wait for a run of a model';

-- Whoever adds a partition or reads the status needs these, whatever the default privileges are.
GRANT EXECUTE ON FUNCTION incr.note_change(), incr.refuse_write(), incr.has_notes TO PUBLIC;

