-- Over an untracked source, a microbatch model of 1.0 looked one batch back unless told otherwise.
-- Comparing everything would remove the rows that its source has purged, so it goes on as it did.
WITH untracked AS (
    SELECT m.model_id FROM incr.model m JOIN incr.built_definition b USING (version_id)
    WHERE b.strategy = 'microbatch' AND b.untracked <> '{}'),
     built AS (
    UPDATE incr.built_definition b SET config = b.config || '{"lookback": 1}' FROM incr.model m
    WHERE m.version_id = b.version_id AND m.model_id IN (TABLE untracked) AND b.strategy = 'microbatch'
      AND NOT b.config ?| '{lookback,grace}' AND NOT b.config @> '{"track_changes": false}')
UPDATE incr.model SET config = config || '{"lookback": 1}'
WHERE model_id IN (TABLE untracked) AND strategy = 'microbatch'
  AND NOT config ?| '{lookback,grace}' AND NOT config @> '{"track_changes": false}';
