-- What a run or a drop should have removed, or released.  For a superuser, with the zoo at rest.
CREATE VIEW public.leftovers AS
WITH kept AS (SELECT model_id, identity, standing, relation::oid FROM incr.model)
SELECT format('%s version of model %s', standing, identity) AS leftover
FROM kept WHERE standing IN ('next', 'retired')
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
      SELECT model_id FROM kept WHERE standing = 'live' OR tgname = 'incr_guard')
UNION ALL
SELECT format('advisory lock %s/%s/%s', classid, objid, objsubid) FROM pg_locks
WHERE locktype = 'advisory' AND objsubid > 2
UNION ALL
SELECT format('run %s is logged as running', run_id) FROM incr.run_log WHERE status = 'running'
UNION ALL
SELECT DISTINCT format('rows of version %s in %s', model_id, place)
FROM (SELECT model_id, 'build' FROM incr.build UNION ALL SELECT model_id, 'ledger' FROM incr.ledger
      UNION ALL SELECT model_id, 'stale_keys' FROM incr.stale_keys
      UNION ALL SELECT model_id, 'mark' FROM incr.mark UNION ALL SELECT model_id, 'stamp' FROM incr.stamp
      UNION ALL SELECT model_id, 'applied' FROM incr.applied
      UNION ALL SELECT model_id, 'queue' FROM incr.queue) r (model_id, place)
WHERE model_id NOT IN (SELECT model_id FROM kept)
UNION ALL
SELECT 'temporary file ' || name FROM pg_ls_tmpdir();
