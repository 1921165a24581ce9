
-- The partitions that cold storage has detached, which still follow their model's rights.
CREATE TABLE incr.detached_partition (
    model_id    integer NOT NULL,
    relation    incr.relation_ref NOT NULL
);
CREATE INDEX ON incr.detached_partition (model_id);
ALTER TABLE incr.detached_partition REPLICA IDENTITY FULL;

-- 1.0 kept no record of them, so they are found by their owner, schema and name.
INSERT INTO incr.detached_partition
SELECT m.model_id, p.oid
FROM incr.model m JOIN pg_class c ON c.oid = m.relation
JOIN pg_class p ON p.relowner = c.relowner AND p.relkind = 'r' AND NOT p.relispartition
JOIN pg_namespace n ON n.oid = p.relnamespace,
LATERAL substring(p.relname FROM '^(.*)_p\d{8}(?:_\d{4,6})?b?(?:_\d+)?$') stem
WHERE m.version_state = 'live' AND m.config #>> '{cold_storage, action}' = 'detach'
  AND (n.oid = c.relnamespace OR m.config #> '{cold_storage, schema}' ? n.nspname)
  AND (stem = c.relname
       OR octet_length(c.relname) > 24 AND starts_with(c.relname, substring(stem FROM '^(.+)_\d+$')))
  AND p.oid NOT IN (SELECT relation::oid FROM incr.model);
