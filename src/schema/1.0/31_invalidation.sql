
-- A call of invalidate() names the model, since its versions may have changed by the time it
-- commits.  The first version to claim it leaves a copy for each of the others, under model_id.
ALTER TABLE incr.invalidation ALTER model_id DROP NOT NULL, ADD identity integer;
CREATE INDEX ON incr.invalidation (identity);
