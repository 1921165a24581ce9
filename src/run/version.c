/*
 * version.c
 *	  Bringing one version of a model up to date: prepare it, plan, and do the units.
 */
#include "postgres.h"

#include "utils/plancache.h"

#include "capture/source_status.h"
#include "plan/batch_keys.h"
#include "plan/cold_storage.h"
#include "relation/config/reconcile.h"
#include "relation/distribute.h"
#include "run/datatest/new_rows.h"
#include "run/hooks.h"
#include "run/maintenance/analyze_cluster.h"
#include "run/maintenance/expire.h"
#include "run/readiness.h"
#include "run/rebuild/alter.h"
#include "run/result.h"
#include "run/step.h"
#include "run/unit/batch_keys.h"
#include "run/validate.h"
#include "run/version.h"
#include "run/worker/small_run.h"
#include "run/worker/unit_workers.h"

static char *
summarize(const RunPlan *plan)
{
	if (plan->deferred > 0)
		return psprintf("max_batches leaves " INT64_FORMAT " batches for later runs",
						plan->deferred);
	for (int i = 0; i < plan->count; i++)
	{
		if (plan->units[i].kind == UNIT_WHOLE || plan->units[i].reason == REASON_EVERYTHING)
			return psprintf("recomputed everything: %s", plan_reason(plan, &plan->units[i]));
	}
	return NULL;
}

static void
keep_plan(RunState *run, VersionRun *version, const RunPlan *plan)
{
	MemoryContext context = MemoryContextSwitchTo(run->context);
	char *summary = summarize(plan);

	version->plan = palloc(sizeof(RunPlan));
	*version->plan = *plan;
	version->plan->everything = NULL;
	version->plan->keys = batch_keys_copy(plan->keys);
	version->plan->capacity = plan->count;
	version->plan->units = plan->count > 0 ? memcpy(palloc(plan->count * sizeof(Unit)), plan->units,
													plan->count * sizeof(Unit))
										   : NULL;
	MemoryContextSwitchTo(context);

	if (summary != NULL && (run->summary == NULL || plan->deferred > 0))
		run->summary = summary;
	result_plan(run, plan);
	run->deferred = plan->deferred;
	run->cold_changes = Max(run->cold_changes, plan->cold_changes);
	run->counters->table_rows = plan->table_rows;
	run->counters->result.planned += plan_batches(plan);
	if (plan->count > 0)
	{
		run_log_update(&run->counters->result);
		analyze_cluster_begin(run);
	}
}

static List *
describe_untracked_inputs(const Tracking *tracking)
{
	List *phrases = NIL;
	const ListCell *cell;

	foreach (cell, tracking->untracked)
		phrases = lappend(phrases, tracking_describe(lfirst(cell)));
	return phrases;
}

/* Returns whether the step has to be repeated. */
static bool
prepare_relation(RunState *run, const CompiledModel *compiled, const DefinitionChange *change)
{
	model_relation_follow_owner(run->model);
	if (change->actions & ACTION_ALTER_COLUMNS)
		run->summary =
			MemoryContextStrdup(run->context, psprintf("altered: %s", change_summary(change)));
	return alter_relation(compiled, change);
}

/*
 * The plans that the caller's session keeps for PL/pgSQL hold what immutable functions gave.  That
 * is out of date if one was replaced, or reads a table.
 */
static void
forget_cached_plans(const RunState *run, const Tracking *tracking)
{
	if (!run->mode->commits &&
		(tracking->untracked != NIL || tracking->change->aspects != 0 || run->spec->full_refresh))
		ResetPlanCache();
}

/*
 * A part that changes the relation or the triggers ends the step, which is then repeated: its locks
 * block readers or writers, and a trigger must commit before the first read.
 */
static void
prepare_and_plan(RunState *run, void *arg)
{
	VersionRun *version = arg;
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	const RunSpec *spec = version->is_fresh ? NULL : run->spec;
	const DefinitionChange *change;
	Tracking *tracking;
	RunPlan *plan;

	query_check_privileges(compiled->query);
	expire_check_sources(compiled);
	distribution_check(compiled);
	if (version->stage == STAGE_RELATION)
	{
		readiness_check_inputs(compiled);
		cold_storage_begin_run(compiled, run->spec);
	}
	change = version->stage == STAGE_RELATION ? change_plan(compiled, spec)
											  : change_assess(compiled, spec);
	small_run_check_change(run, change);
	if (version->stage == STAGE_RELATION &&
		(change->built == NULL || !model_same_definition(run->model, &change->built->model)))
		(void) validate_model(compiled);
	if (version->stage == STAGE_RELATION || change->method == METHOD_FAIL)
		change_announce(run->model, change);
	if (version->stage == STAGE_RELATION)
	{
		version->stage = STAGE_CONFIGURATION;
		if (prepare_relation(run, compiled, change))
			return;
	}
	version->method = change->method;
	if (change->method >= METHOD_RECREATE)
	{
		result_reason(run, change_summary(change));
		version->stage = STAGE_DONE;
		return;
	}

	tracking = tracking_assess(compiled);
	tracking->change = change;
	small_run_check_sources(run, compiled, tracking);
	if (version->stage == STAGE_CONFIGURATION)
	{
		bool changed = configuration_reconcile(compiled, &version->has_postponed);

		version->stage = STAGE_PLAN;
		if (tracking_install(compiled, tracking) || changed)
			return;
	}

	alter_rows(compiled, change);
	plan = plan_make(compiled, run->spec, tracking);
	small_run_check_plan(run, plan);
	forget_cached_plans(run, tracking);
	change_record(compiled, change, run->spec, describe_untracked_inputs(tracking));
	source_status_record(run->model, compiled->query->relations, tracking->sources);
	datatest_note_plan(compiled, change->built, plan);
	plan_check_removal(compiled, plan);
	tracking_record_state(compiled);
	run->all_or_nothing = (change->built != NULL && change->method == METHOD_RECOMPUTE) ||
						  (plan->count > 0 && plan->units[0].reason == REASON_FAILED);
	keep_plan(run, version, plan);
	version->stage = STAGE_DONE;
}

static void
finish_configuration(RunState *run, void *arg)
{
	(void) configuration_reconcile(model_compile(run->model, &run->macro_values), NULL);
}

static ErrorData *
do_units(RunState *run, const RunPlan *plan)
{
	ErrorData *error = hooks_before_units(run, plan);

	if (error != NULL)
		return error;

	/* A view is defined by now, and its unit recomputes nothing. */
	if (!run->model->strategy->stored && plan->count > 0)
		run->summary = NULL;
	unit_workers_run_plan(run, batch_keys_run(run, plan));
	return NULL;
}

void
version_run(RunState *run, VersionRun *version)
{
	ErrorData *error;

	progress_update(run);
	error = hooks_before_plan(run);
	while (error == NULL && version->stage != STAGE_DONE)
		error = step_retry(run, prepare_and_plan, version, sizeof(*version));
	if (error == NULL && version->plan != NULL)
	{
		progress_update(run);
		error = do_units(run, version->plan);
	}
	if (error == NULL && version->has_postponed && !run->counters->stopped)
		error = step_retry(run, finish_configuration, NULL, 0);
	if (error != NULL)
		result_stop(run, error);
}
