/*
 * inspect.c
 *	  The functions that look at a model without changing it: plan, explain, verify and test.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "api/arguments.h"
#include "api/results.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "monitor/explain.h"
#include "plan/definition/change.h"
#include "plan/history/watermark.h"
#include "plan/plan.h"
#include "project/selector.h"
#include "project/vars.h"
#include "relation/config/reconcile.h"
#include "relation/partition/partition.h"
#include "relation/relation.h"
#include "run/datatest/new_rows.h"
#include "run/private_errors.h"
#include "run/verify.h"
#include "util/json.h"

PG_FUNCTION_INFO_V1(incr_plan);
PG_FUNCTION_INFO_V1(incr_explain);
PG_FUNCTION_INFO_V1(incr_verify);
PG_FUNCTION_INFO_V1(incr_test);

/* As a run does, this locks the model's relation before its sources. */
static Model *
argument_inspected(FunctionCallInfo fcinfo, bool waits_for_runs)
{
	Model *model = argument_model(fcinfo, 0);

	model_check_runner(model);
	if (waits_for_runs && model->strategy->stored)
		model = lock_out_runs(model);
	return model_lock_for_inspection(model);
}

/* Check the request, and act as the model's owner until scope_leave. */
static CompiledModel *
begin_inspection(RunRequest *request, Model *model, SavedContext *scope)
{
	MacroValues *macro_values = palloc(sizeof(MacroValues));
	CompiledModel *compiled;

	request->now = GetCurrentTimestamp();
	request_check(request, model);
	vars_check(request->vars, list_make1(model));
	*macro_values = request_macro_values(request, model);
	*scope = model_enter(model);
	compiled = model_compile(model, macro_values);
	query_check_privileges(compiled->query);
	return compiled;
}

static SqlArg
bound_column(const CompiledModel *compiled, const Unit *unit, TimePoint point)
{
	if (compiled->calendar == NULL || unit->range.start == AXIS_END)
		return ARG_NULL;
	return ARG_TIME(point_to_instant(point, compiled->calendar, compiled->model->options.timezone));
}

static SqlArg
watermark_column(const CompiledModel *compiled, const Const *value)
{
	if (value == NULL || !compiled->history->watermark->is_time)
		return ARG_NULL;
	return ARG_TIME(
		zoned_time_parse(watermark_to_text(value), compiled->model->options.timezone, "watermark")
			.instant);
}

static void
add_new_rows(FunctionCallInfo fcinfo, const CompiledModel *compiled, const RunSpec *spec,
			 const RunPlan *plan)
{
	const Unit *unit = plan->units;
	bool reads_all = unit->reason == REASON_INVALIDATED;
	ReadWindow window = reads_all ? (ReadWindow){0} : new_rows_window(compiled, spec);
	const Query *query = reads_all ? compiled->query->tree : new_rows_restrict(compiled, spec);
	const char *reason = plan_reason(plan, unit);
	int64 keys = unit->reason == REASON_PAST_MARK ? late_keys_count(compiled) : 0;

	if (unit->reason == REASON_PAST_MARK)
		reason = psprintf("%s: %s", reason, watermark_to_text(window.start));
	results_add(fcinfo, SQL_ARGS(ARG_BIGINT(1), watermark_column(compiled, window.start),
								 watermark_column(compiled, window.end), ARG_BIGINT(unit->batches),
								 keys > 0 ? ARG_BIGINT(keys) : ARG_NULL, ARG_TEXT(reason),
								 ARG_BIGINT(sql_tree_rows(query)),
								 ARG_TEXT(spec->full_refresh ? "full diff"
															 : compiled->model->strategy->name)));
}

/* gaps are the times that have no partition yet.  This removes those that the unit would fill. */
static const char *
method_of(const CompiledModel *compiled, const Unit *unit, int64 rows, RangeSet *gaps)
{
	if (!compiled->model->strategy->stored)
		return "define the view";
	if (unit->kind == UNIT_EMPTY || unit->kind == UNIT_EXPIRED)
		return "empty";
	if (unit->kind == UNIT_WHOLE)
		return "full diff";
	if (unit->kind == UNIT_KEYS || unit->range.start == AXIS_END ||
		!rangeset_overlaps(gaps, unit->range))
		return "diff";
	rangeset_remove(gaps, partition_forecast(compiled, unit->range.start, rows));
	return "new partition";
}

static int64
estimated_rows(const CompiledModel *compiled, const Unit *unit, int64 keys)
{
	if (keys > 0)
		return keys;
	if (unit->kind == UNIT_EMPTY || unit->kind == UNIT_EXPIRED)
		return 0;
	return sql_tree_rows(compiled_restrict(compiled, plan_slice(compiled, unit)));
}

/* Unit 0 is what happens to the relation before any rows are computed. */
static void
add_preparation(FunctionCallInfo fcinfo, const char *reason, const char *method)
{
	results_add(fcinfo, SQL_ARGS(ARG_BIGINT(0), ARG_NULL, ARG_NULL, ARG_BIGINT(0), ARG_NULL,
								 ARG_TEXT(reason), ARG_NULL, ARG_TEXT(method)));
}

static void
add_preparations(FunctionCallInfo fcinfo, const CompiledModel *compiled,
				 const DefinitionChange *change)
{
	ListCell *cell;

	if (change->built == NULL)
		return;
	if (change->differences != NIL && change->method != METHOD_NONE)
		add_preparation(fcinfo, change_summary(change), change_method_name(change->method));
	foreach (cell, model_relation_fits(compiled) ? configuration_differences(compiled) : NIL)
		add_preparation(fcinfo, lfirst(cell),
						json_scalar(options_lookup(compiled->model, "on_configuration_change")));
}

static void
add_units(FunctionCallInfo fcinfo, const CompiledModel *compiled, const RunSpec *spec,
		  const RunPlan *plan)
{
	RangeSet *gaps = model_relation_fits(compiled)
						 ? partition_gaps(compiled)
						 : rangeset_of(partition_wanted(compiled) ? RANGE_ALL : (TimeRange){0});
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel plan row", ALLOCSET_DEFAULT_SIZES);
	int64 number = 0;

	for (const Unit *unit = plan->units; unit < plan->units + plan->count; unit++)
	{
		MemoryContext context;
		int64 keys = unit->by_keys ? plan->keys->count : unit->keys;
		int64 rows;

		if (unit->kind == UNIT_NEW_ROWS)
		{
			add_new_rows(fcinfo, compiled, spec, plan);
			continue;
		}

		/* Not shown: the times before the first event and after as_of, and rows in no batch. */
		if (unit->batches == 0 && unit->kind != UNIT_EXPIRED &&
			(unit->kind == UNIT_EMPTY || unit->reason != REASON_CHANGED) &&
			unit->reason != REASON_FAILED)
			continue;
		context = MemoryContextSwitchTo(row_context);
		rows = estimated_rows(compiled, unit, keys);
		results_add(fcinfo,
					SQL_ARGS(ARG_BIGINT(++number), bound_column(compiled, unit, unit->range.start),
							 bound_column(compiled, unit, unit->range.end),
							 ARG_BIGINT(unit->batches), keys > 0 ? ARG_BIGINT(keys) : ARG_NULL,
							 ARG_TEXT(plan_reason(plan, unit)), ARG_BIGINT(rows),
							 ARG_TEXT(method_of(compiled, unit, rows, gaps))));
		MemoryContextSwitchTo(context);
		MemoryContextReset(row_context);
	}
}

static Datum
plan_model(PG_FUNCTION_ARGS)
{
	Model *model = argument_inspected(fcinfo, false);
	RunRequest *request = argument_run_request(fcinfo);
	SavedContext scope;
	CompiledModel *compiled = begin_inspection(request, model, &scope);
	RunSpec spec = request_spec(request, model);
	const DefinitionChange *change = change_plan(compiled, &spec);
	Tracking *tracking = tracking_assess(compiled);

	tracking->change = change;
	results_begin(fcinfo);
	add_preparations(fcinfo, compiled, change);
	if (change->method != METHOD_FAIL && change->method != METHOD_REPARTITION)
		add_units(fcinfo, compiled, &spec, plan_preview(compiled, &spec, tracking));
	scope_leave(scope);
	return (Datum) 0;
}

Datum
incr_plan(PG_FUNCTION_ARGS)
{
	return private_errors_call_sql(argument_model(fcinfo, 0), plan_model, fcinfo);
}

static Datum
explain_model(PG_FUNCTION_ARGS)
{
	Model *model = argument_inspected(fcinfo, false);
	SavedContext scope;
	List *sources = explain_sources(begin_inspection(&(RunRequest){.threads = 1}, model, &scope));
	ListCell *cell;

	scope_leave(scope);
	results_begin(fcinfo);
	foreach (cell, sources)
	{
		const SourceReport *source = lfirst(cell);
		bool partitioned = source->partitions > 0;

		results_add(
			fcinfo,
			SQL_ARGS(ARG_TEXT(OidIsValid(source->relid) ? results_name(source->relid) : "(query)"),
					 ARG_TEXT(source->tracking), ARG_TEXT(source->filter),
					 partitioned ? ARG_INT(source->partitions_scanned) : ARG_NULL,
					 partitioned ? ARG_INT(source->partitions) : ARG_NULL,
					 ARG_TEXT(source->advice)));
	}
	return (Datum) 0;
}

Datum
incr_explain(PG_FUNCTION_ARGS)
{
	return private_errors_call_sql(argument_model(fcinfo, 0), explain_model, fcinfo);
}

static void
check_repair(const Model *model)
{
	if (model->strategy->replaces_groups || model->strategy->replaces_partitions)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot repair model \"%s\"", model->name),
						errdetail("A repair removes no row from a history, and %s writes by "
								  "replacing rows.",
								  model->strategy->name),
						errhint("If they may be replaced, call incr.backfill().")));
}

/*
 * A repair is a run, so it would carry out a pending rebuild.  Refuse one that could then discard
 * rows: those that verify found extra, or any outside its range.
 */
static void
check_repair_keeps_rows(const CompiledModel *compiled, const RunSpec *spec, VerifyResult verdict)
{
	const DefinitionChange *change;

	if (compiled->history == NULL || (verdict.counts.deleted == 0 && !run_spec_has_range(spec)))
		return;
	change = change_assess(compiled, spec);
	if (change->discards_history)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot repair model \"%s\", because it is due for a rebuild",
							   compiled->model->name),
						errdetail("A repair removes no row from a history. What differs: %s.",
								  change_summary(change)),
						errhint("Run the model to discard its rows, or undo the change.")));
}

/* Verify again.  A repair removes no row from a history, so differences may remain. */
static bool
is_repaired(const Model *repaired, RunRequest *request)
{
	Model *model = model_load_for_run(repaired->model_id, VERSION_LIVE, NULL);
	SavedContext scope;
	const CompiledModel *compiled = begin_inspection(request, model, &scope);
	RunSpec spec = request_spec(request, model);
	bool ok = verify_model(compiled, &spec).ok;

	scope_leave(scope);
	return ok;
}

static Datum
verify_and_repair(PG_FUNCTION_ARGS)
{
	Model *model = argument_inspected(fcinfo, true);
	RunRequest request = {
		.command = COMMAND_BACKFILL, .threads = 1, .stay_inline = true, .repair = true};
	VerifyResult verdict;
	CompiledModel *compiled;
	SavedContext scope;
	RunSpec spec;
	bool repair;

	if (argument_flag(fcinfo, 3))
		check_repair(model);
	argument_range(fcinfo, 1, &request);
	compiled = begin_inspection(&request, model, &scope);
	spec = request_spec(&request, model);
	verdict = verify_model(compiled, &spec);
	repair = !verdict.ok && argument_flag(fcinfo, 3) &&
			 (compiled->history == NULL || verdict.counts.inserted + verdict.counts.updated > 0);
	if (repair)
		check_repair_keeps_rows(compiled, &spec, verdict);
	scope_leave(scope);

	if (repair)
		(void) request_execute(&request, list_make1(model));
	return results_row(fcinfo, SQL_ARGS(ARG_BOOL(verdict.ok), ARG_BIGINT(verdict.counts.inserted),
										ARG_BIGINT(verdict.counts.deleted),
										ARG_BIGINT(verdict.counts.updated),
										ARG_BOOL(repair && is_repaired(model, &request))));
}

Datum
incr_verify(PG_FUNCTION_ARGS)
{
	return private_errors_call_sql(argument_model(fcinfo, 0), verify_and_repair, fcinfo);
}

typedef struct TestContext
{
	const RunRequest *request;
	Model *model;
	List *results; /* of TestResult */
} TestContext;

static void
test_model(void *arg)
{
	TestContext *context = arg;
	const RunRequest *request = context->request;
	Model *model = context->model;
	bool was_forbidden = query_macro_calls_forbidden();
	MacroValues macro_values;
	SavedContext scope;
	RunSpec spec;

	if (model->strategy->planner == PLANNER_BATCHES)
		request_check(request, model);
	spec = request_spec(request, model);
	macro_values = request_macro_values(request, model);
	scope = model_enter(model);
	query_forbid_macro_calls(true);
	context->results = datatest_stored(model_compile(model, &macro_values), &spec);
	query_forbid_macro_calls(was_forbidden);
	scope_leave(scope);
}

/* Only the model's owner sees the sample of failing rows. */
static void
add_result(FunctionCallInfo fcinfo, const Model *model, const TestResult *result)
{
	bool shows_sample = result->sample != NULL && has_privs_of_role(GetUserId(), model->owner);

	results_add(fcinfo,
				SQL_ARGS(ARG_TEXT(results_name(model->relid)), ARG_TEXT(result->test),
						 ARG_TEXT(result->severity), ARG_TEXT(test_status_name(result->status)),
						 result->rows != ROWS_UNCOUNTED ? ARG_BIGINT(result->rows) : ARG_NULL,
						 ARG_BIGINT(result->failures),
						 shows_sample ? ARG(JSONBOID, JsonbPGetDatum(json_parse(result->sample)))
									  : ARG_NULL));
}

Datum
incr_test(PG_FUNCTION_ARGS)
{
	const char *selector = argument_required(fcinfo, 0, "the selector");
	List *models = selector_resolve(selector, NULL, model_may_run);
	RunRequest request = {.command = COMMAND_BACKFILL, .threads = 1, .now = GetCurrentTimestamp()};
	bool by_name = selector_is_name(selector);
	ListCell *cell;

	argument_range(fcinfo, 1, &request);
	results_begin(fcinfo);
	foreach (cell, models)
	{
		Model *model = lfirst(cell);
		TestContext context = {&request};
		ListCell *result;

		if (model->options.tests == NULL || (!by_name && !model->options.enabled))
			continue;
		context.model = model = model_lock_for_inspection(model);
		private_errors_call(has_privs_of_role(GetUserId(), model->owner), model->name, test_model,
							&context);
		foreach (result, context.results)
			add_result(fcinfo, model, lfirst(result));
	}
	return (Datum) 0;
}
