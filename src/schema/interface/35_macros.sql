-- For use in a model's query, where a run replaces them by constants.

CREATE OR REPLACE FUNCTION incr.is_incremental() RETURNS boolean
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_is_incremental';
COMMENT ON FUNCTION incr.is_incremental IS 'whether a history is being added to, not first built';

CREATE OR REPLACE FUNCTION incr.window_start() RETURNS timestamptz
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_window_start';
COMMENT ON FUNCTION incr.window_start IS 'the start of the batch being computed';

CREATE OR REPLACE FUNCTION incr.window_end() RETURNS timestamptz
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_window_end';
COMMENT ON FUNCTION incr.window_end IS 'the end of the batch being computed, which it excludes';

CREATE OR REPLACE FUNCTION incr.run_started_at() RETURNS timestamptz
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_run_started_at';
COMMENT ON FUNCTION incr.run_started_at IS 'the as_of of the run';

CREATE OR REPLACE FUNCTION incr.watermark(fallback anycompatible) RETURNS anycompatible
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_watermark';
COMMENT ON FUNCTION incr.watermark IS 'the high mark of a history, or the fallback if it has none';

CREATE OR REPLACE FUNCTION incr.var(name text, fallback anycompatible DEFAULT NULL::text)
RETURNS anycompatible
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'incr_var';
COMMENT ON FUNCTION incr.var IS 'a variable of the run or the model, or the fallback';
