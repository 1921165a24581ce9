
-- From here on the library reads the tables.
ALTER TYPE incr.format_1_0 RENAME TO format_1_1;

-- Close the partitions, versions and copies that 1.0 left more open than their model.
CREATE FUNCTION incr.restrict_followers() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_restrict_followers';
SELECT incr.restrict_followers();
DROP FUNCTION incr.restrict_followers();

ALTER TABLE incr.queue RENAME model_id TO version_id;
ALTER TABLE incr.queue_index RENAME model_id TO version_id;
