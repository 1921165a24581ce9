-- Defining models.  An "any" argument takes a literal, or a value of the type that suits it.

CREATE OR REPLACE FUNCTION incr.create_model(
    name text, query text, strategy text DEFAULT NULL, unique_key "any" DEFAULT NULL::text,
    event_time text DEFAULT NULL, batch_size "any" DEFAULT NULL::text,
    begin "any" DEFAULT NULL::text, lookback "any" DEFAULT NULL::text,
    grace "any" DEFAULT NULL::text, watermark text DEFAULT NULL, config jsonb DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_create_model';
COMMENT ON FUNCTION incr.create_model IS 'define or redefine a model';

CREATE OR REPLACE FUNCTION incr.alter_model(name text, config jsonb)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_alter_model';
COMMENT ON FUNCTION incr.alter_model IS 'change some options of a model; a JSON null resets one';

CREATE OR REPLACE FUNCTION incr.drop_model(
    name text, keep_table boolean DEFAULT false, cascade boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_drop_model';
COMMENT ON FUNCTION incr.drop_model IS 'remove a model';

CREATE OR REPLACE FUNCTION incr.definition(selector text DEFAULT '*')
RETURNS SETOF text LANGUAGE c AS 'MODULE_PATHNAME', 'incr_definition';
COMMENT ON FUNCTION incr.definition IS 'the create_model calls that recreate these models';

-- Running them.

CREATE OR REPLACE FUNCTION incr.run_model(
    name text, full_refresh boolean DEFAULT false, event_time_start "any" DEFAULT NULL::text,
    event_time_end "any" DEFAULT NULL::text, threads integer DEFAULT 1, vars jsonb DEFAULT NULL,
    as_of "any" DEFAULT NULL::text, on_error text DEFAULT 'raise',
    max_delete "any" DEFAULT NULL::text)
RETURNS incr.run_result LANGUAGE c AS 'MODULE_PATHNAME', 'incr_run_model';
COMMENT ON FUNCTION incr.run_model IS 'bring one model up to date';

CREATE OR REPLACE FUNCTION incr.backfill(
    name text, event_time_start "any" DEFAULT NULL::text, event_time_end "any" DEFAULT NULL::text,
    threads integer DEFAULT 1, cascade boolean DEFAULT false, on_error text DEFAULT 'raise',
    max_delete "any" DEFAULT NULL::text)
RETURNS SETOF incr.run_result LANGUAGE c AS 'MODULE_PATHNAME', 'incr_backfill';
COMMENT ON FUNCTION incr.backfill IS 'recompute a half-open range, widened to whole batches';

CREATE OR REPLACE FUNCTION incr.run(
    selector text DEFAULT '*', exclude text DEFAULT NULL, full_refresh boolean DEFAULT false,
    threads integer DEFAULT 1, vars jsonb DEFAULT NULL, as_of "any" DEFAULT NULL::text,
    on_error text DEFAULT 'raise',
    max_delete "any" DEFAULT NULL::text)
RETURNS SETOF incr.run_result LANGUAGE c AS 'MODULE_PATHNAME', 'incr_run';
COMMENT ON FUNCTION incr.run IS 'run a selection of models in dependency order';

CREATE OR REPLACE FUNCTION incr.retry(
    selector text DEFAULT '*', on_error text DEFAULT 'raise', max_delete "any" DEFAULT NULL::text)
RETURNS SETOF incr.run_result LANGUAGE c AS 'MODULE_PATHNAME', 'incr_retry';
COMMENT ON FUNCTION incr.retry IS 'run only what failed or was skipped';

CREATE OR REPLACE FUNCTION incr.invalidate(
    name text, event_time_start "any" DEFAULT NULL::text, event_time_end "any" DEFAULT NULL::text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_invalidate';
COMMENT ON FUNCTION incr.invalidate IS 'mark a range, or all of a model, for the next run';

CREATE OR REPLACE FUNCTION incr.rollback(name text, discard_rows boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'incr_rollback';
COMMENT ON FUNCTION incr.rollback IS 'switch back to the version that keep_previous held';

CREATE OR REPLACE FUNCTION incr.dismiss_held(name text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'incr_dismiss_held';
COMMENT ON FUNCTION incr.dismiss_held IS 'keep a history as it is, without the rows that it holds back';

CREATE OR REPLACE FUNCTION incr.unbuilt() RETURNS boolean
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'incr_unbuilt';
COMMENT ON FUNCTION incr.unbuilt IS 'internal: refuses to read a model that has no columns yet';

-- Looking at them.

CREATE OR REPLACE FUNCTION incr.plan(
    name text, full_refresh boolean DEFAULT false, event_time_start "any" DEFAULT NULL::text,
    event_time_end "any" DEFAULT NULL::text, threads integer DEFAULT 1, vars jsonb DEFAULT NULL,
    as_of "any" DEFAULT NULL::text, on_error text DEFAULT 'raise')
RETURNS TABLE (unit bigint, batch_start timestamptz, batch_end timestamptz, batches bigint,
               keys bigint, reason text, estimated_rows bigint, method text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_plan';
COMMENT ON FUNCTION incr.plan IS 'what run_model would do with the same arguments';

CREATE OR REPLACE FUNCTION incr.explain(name text)
RETURNS TABLE (source text, tracking text, filter text, partitions_scanned integer,
               partitions integer, advice text)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_explain';
COMMENT ON FUNCTION incr.explain IS 'how each source of a model is tracked and filtered';

CREATE OR REPLACE FUNCTION incr.verify(
    name text, event_time_start "any" DEFAULT NULL::text, event_time_end "any" DEFAULT NULL::text,
    repair boolean DEFAULT false,
    OUT ok boolean, OUT missing bigint, OUT extra bigint, OUT differing bigint,
    OUT repaired boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'incr_verify';
COMMENT ON FUNCTION incr.verify IS 'compare the table of a model with its query';
