-- What a run or a drop should have removed, or released.  For a superuser, with the zoo at rest.
CREATE VIEW public.leftovers AS
WITH kept AS (SELECT version_id, model_id, version_state, relation::oid FROM incr.model)
SELECT format('%s version of model %s', version_state, model_id) AS leftover
FROM kept WHERE version_state IN ('next', 'retired')
UNION ALL
SELECT 'schema ' || nspname FROM pg_namespace n
WHERE nspname LIKE 'incr\_%'
  AND NOT EXISTS (SELECT FROM kept JOIN pg_class c ON c.oid = relation WHERE relnamespace = n.oid)
UNION ALL
SELECT 'relation ' || c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE (nspname = 'zoo' OR nspname LIKE 'incr\_%') AND relkind IN ('r', 'p', 'v', 'm')
  AND relname NOT IN ('ev', 'ev_early', 'ev_late', 'dim', 'item', 'log', 'species')
  AND coalesce(pg_partition_root(c.oid), c.oid) NOT IN (SELECT relation FROM kept)
UNION ALL
SELECT format('trigger %s on %s', tgname, tgrelid::regclass) FROM pg_trigger
WHERE tgname LIKE 'incr\_%'
  AND split_part(encode(tgargs, 'escape'), '\', 1)::integer NOT IN (
      SELECT version_id FROM kept WHERE version_state = 'live' OR tgname = 'incr_guard')
UNION ALL
SELECT format('advisory lock %s/%s/%s', classid, objid, objsubid) FROM pg_locks
WHERE locktype = 'advisory' AND objsubid > 2
UNION ALL
SELECT format('run %s is logged as running', run_id) FROM incr.run_log WHERE status = 'running'
UNION ALL
SELECT DISTINCT format('rows of version %s in %s', version_id, place)
FROM (SELECT version_id, 'built_definition' FROM incr.built_definition
      UNION ALL SELECT version_id, 'batch_state' FROM incr.batch_state
      UNION ALL SELECT version_id, 'stale_keys' FROM incr.stale_keys
      UNION ALL SELECT version_id, 'watermark_state' FROM incr.watermark_state
      UNION ALL SELECT version_id, 'source_state' FROM incr.source_state
      UNION ALL SELECT version_id, 'managed_object' FROM incr.managed_object
      UNION ALL SELECT version_id, 'queue' FROM incr.queue) r (version_id, place)
WHERE version_id NOT IN (SELECT version_id FROM kept)
UNION ALL
SELECT 'temporary file ' || name FROM pg_ls_tmpdir();
