-- Over an untracked source, a microbatch model of 1.0 looked one batch back unless told otherwise.
-- Comparing everything would remove the rows that its source has purged, so it goes on as it did.
WITH untracked AS (
    SELECT m.identity FROM incr.model m JOIN incr.build b USING (model_id)
    WHERE b.strategy = 'microbatch' AND b.untracked <> '{}'),
     built AS (
    UPDATE incr.build b SET config = b.config || '{"lookback": 1}' FROM incr.model m
    WHERE m.model_id = b.model_id AND m.identity IN (TABLE untracked) AND b.strategy = 'microbatch'
      AND NOT b.config ?| '{lookback,grace}' AND NOT b.config @> '{"track_changes": false}')
UPDATE incr.model SET config = config || '{"lookback": 1}'
WHERE identity IN (TABLE untracked) AND strategy = 'microbatch'
  AND NOT config ?| '{lookback,grace}' AND NOT config @> '{"track_changes": false}';
