-- Only incr.built_definition says which definition a model's rows came from.

-- A history that has not read its query since that changed is stale.
UPDATE incr.batch_state l SET status = 'changed' FROM incr.watermark_state k JOIN incr.built_definition b USING (version_id)
WHERE l.version_id = k.version_id AND l.status = 'built' AND k.fingerprint <> b.fingerprint;

-- Whether the table was adopted, and no run has read new rows since.
ALTER TABLE incr.watermark_state ALTER fingerprint TYPE boolean USING fingerprint = '';
ALTER TABLE incr.watermark_state RENAME fingerprint TO adopted;

-- The fingerprint was "QUERY-OPTIONS~OBJECTS".  Options are compared as they are stored.  The
-- fingerprint was taken under the vars of the last run, and the digests under the model's own.  Which
-- minor release made them is known only if it is still running.
UPDATE incr.built_definition b
SET digests = digests
        || jsonb_build_object('query', split_part(fingerprint, '-', 1),
                              'objects', coalesce(substring(fingerprint FROM '~(.*)'), '0'))
        || coalesce((SELECT jsonb_build_object('query', '', 'vars', split_part(fingerprint, '-', 1))
                     FROM (SELECT vars FROM incr.run_log r JOIN incr.model m USING (model_id)
                           WHERE m.version_id = b.version_id AND r.status <> 'skipped'
                           ORDER BY run_id DESC LIMIT 1) r
                     WHERE NOT coalesce(b.config -> 'vars', '{}') @> r.vars
                       -- The query may read a var itself, or through a view, policy or model.
                       AND (b.query ~* '\mvar\M'
                            OR EXISTS (SELECT FROM incr.built_definition
                                       WHERE strategy = 'ephemeral' AND query ~* '\mvar\M')
                            OR EXISTS (SELECT FROM pg_depend d JOIN pg_proc p ON p.oid = d.refobjid
                                       WHERE d.refclassid = p.tableoid AND p.proname = 'var'
                                         AND p.pronamespace = 'incr'::regnamespace))), '{}'),
    server = CASE WHEN checked_at > pg_postmaster_start_time()
                       AND server = current_setting('server_version_num')::integer / 10000
                  THEN current_setting('server_version_num')::integer ELSE server * 10000 END,
    tested = ARRAY(SELECT regexp_replace(test, '^([0-9a-f]{32})-[0-9a-f]+ ', '\1 ')
                   FROM unnest(tested) test);

-- hashes has those of the query's parts, and server the release of PostgreSQL that made them.
ALTER TABLE incr.built_definition DROP fingerprint;
ALTER TABLE incr.built_definition RENAME digests TO hashes;

-- A history stores new columns by default.  One that is leaving some out goes on doing so.
WITH ignoring AS (
    UPDATE incr.built_definition b SET config = b.config || '{"on_schema_change": "ignore"}'
    FROM incr.model m
    WHERE m.version_id = b.version_id AND NOT b.config ? 'on_schema_change'
      AND b.strategy IN ('append', 'merge', 'delete+insert', 'insert_overwrite', 'snapshot')
      AND EXISTS (SELECT jsonb_object_keys(b.hashes -> 'columns') COLLATE "C"
                  EXCEPT SELECT attname::text FROM pg_attribute WHERE attrelid = m.relation::oid)
    RETURNING b.version_id)
UPDATE incr.model SET config = config || '{"on_schema_change": "ignore"}'
WHERE version_id IN (TABLE ignoring) AND NOT config ? 'on_schema_change'
  AND strategy IN ('append', 'merge', 'delete+insert', 'insert_overwrite', 'snapshot');
