/*
 * rebuild.c
 *	  Building a model's next version beside the live one, and switching to it.
 *
 * The next version is a model in its own right, with its own batch state and triggers.  So it is
 * built in batches, catches up with changes, and is taken up again by whichever run comes next.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/cold.h"
#include "relation/config/reconcile.h"
#include "relation/copy_properties.h"
#include "relation/older_snapshots.h"
#include "relation/rewrite.h"
#include "relation/version/create.h"
#include "relation/version/repartition.h"
#include "relation/version/switch.h"
#include "run/maintenance/analyze_cluster.h"
#include "run/maintenance/cold_storage.h"
#include "run/rebuild/alter.h"
#include "run/rebuild/rebuild.h"
#include "run/rebuild/rollback.h"
#include "run/result.h"
#include "run/step.h"
#include "run/version.h"
#include "util/scope.h"
#include "write/max_delete.h"
#include "write/switch_rows.h"

#define CATCH_UP_ROUNDS 3
#define SNAPSHOT_PATIENCE_MS 1000
#define DRY_RUN_LOCK_TIMEOUT "1s"

typedef struct RebuildState
{
	ChangeMethod method;
	Model *live;
	Model *next;
	char *why;
	SwitchMethod switch_method;
	bool has_older_snapshots;
	bool can_catch_up;
} RebuildState;

/* A version of the run's model, in the run's memory; NULL if there is none. */
static Model *
keep_version(const RunState *run, VersionState version_state)
{
	MemoryContext context = MemoryContextSwitchTo(run->context);
	Model *model = model_load_for_run(run->model->model_id, version_state, NULL);

	if (model != NULL)
		model->max_delete = run->model->max_delete;
	MemoryContextSwitchTo(context);
	return model;
}

static SwitchMethod
exchange_method(const RebuildState *rebuild, const Model *next)
{
	return next->options.keep_previous.text == NULL && switch_can_keep_table(rebuild->live, next)
			   ? SWITCH_PARTITIONS
			   : SWITCH_RELATIONS;
}

static void
dry_run_switch(void *arg)
{
	RebuildState *rebuild = arg;
	Model live = *rebuild->live;
	Model next = *rebuild->next;

	(void) scope_enter_settings();
	scope_set("lock_timeout", DRY_RUN_LOCK_TIMEOUT);
	scope_set("client_min_messages", "error");
	switch_versions(&live, &next, exchange_method(rebuild, &next));
}

/* Switch to the empty version and undo that, to know at once what cannot be carried over. */
static void
check_switch(RebuildState *rebuild)
{
	ErrorData *error = dry_run_in_subxact(dry_run_switch, rebuild);

	/* A long reader is no reason not to start. */
	if (error != NULL && !failure_is_contention(error))
		ReThrowError(error);
}

/* The version that an earlier run began, if it is still the one that is wanted; otherwise NULL. */
static Model *
resume(RunState *run, RebuildState *rebuild)
{
	Model *next = model_by_id(rebuild->live->model_id, VERSION_NEXT);

	if (next == NULL)
		return NULL;

	/* A history is built in one step, and permission to discard one is for a single call. */
	if (next->owner == rebuild->live->owner && !next->strategy->keeps_rows &&
		(rebuild->method == METHOD_REBUILD ||
		 (rebuild->method < METHOD_RECREATE && !change_holds_history(rebuild->live))))
	{
		model_take_definition(next, rebuild->live);
		if (old_versions_still_wanted(next, &run->macro_values))
		{
			model_update(next);
			return next;
		}
	}
	old_versions_drop(next);
	return NULL;
}

static void
begin_version(RunState *run, void *arg)
{
	RebuildState *rebuild = arg;
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	Model *next = resume(run, rebuild);
	CompiledModel *next_compiled;

	analyze_cluster_begin(run);
	rebuild->why =
		MemoryContextStrdup(run->context, rebuild->method >= METHOD_RECREATE
											  ? change_summary(change_assess(compiled, run->spec))
											  : "an earlier run began it");
	rebuild->can_catch_up =
		!run->model->strategy->keeps_rows && tracking_assess(compiled)->untracked == NIL;
	if (next == NULL && (rebuild->method == METHOD_RECREATE || rebuild->method == METHOD_REBUILD))
	{
		/* The new version will honour these anyway, and the switch brings later ones over. */
		if (batch_state_take_invalidations(run->model->version_id)->count > 0)
			batch_state_set_status(run->model->version_id, NULL, RANGE_ALL, BATCH_INVALIDATED);
		rebuild->next = next = version_create(compiled, NIL);
		next_compiled = model_compile(next, &run->macro_values);
		change_record(next_compiled, change_assess(next_compiled, NULL), run->spec, NIL);
		if (rebuild->method == METHOD_REBUILD)
			check_switch(rebuild);
	}
	rebuild->next = next != NULL ? keep_version(run, VERSION_NEXT) : NULL;
}

static int64
warm_rows(const Model *version)
{
	return batch_state_summarize(version->version_id)->row_count -
		   cold_row_count(version->version_id, cold_read(version->version_id, COLD_CLOSED));
}

/* Everything slow that the switch needs, while nobody waits. */
static void
prepare_switch(RunState *run, void *arg)
{
	RebuildState *rebuild = arg;
	const Model *next = rebuild->next;
	DeleteLimit limit = {warm_rows(rebuild->live), 0};

	step_hold_version(next);
	if (strategy_is_mirror_table(next->strategy) && rebuild->method != METHOD_RECREATE)
		max_delete_check(next, limit, limit.table_rows - warm_rows(next));
	copy_indexes_and_constraints(model_compile(rebuild->live, &run->macro_values), next->relid);

	if (rebuild->has_older_snapshots && switch_rows_possible(rebuild->live, next))
	{
		rebuild->switch_method = SWITCH_ROWS;
		return;
	}

	/* Inline, any snapshot may be taken between now and the commit. */
	if (rebuild->method != METHOD_RECREATE && (rebuild->has_older_snapshots || !run->mode->commits))
	{
		freeze_table(next->relid);
		version_guard(next);
	}
	rebuild->switch_method = exchange_method(rebuild, next);
	if (rebuild->switch_method == SWITCH_PARTITIONS)
		switch_prepare_partitions(next);
}

static void
switch_over(RunState *run, void *arg)
{
	const RebuildState *rebuild = arg;
	Model *live = model_by_version(rebuild->live->version_id);
	Model next = *rebuild->next;

	if (rebuild->switch_method == SWITCH_ROWS)
		switch_rows_write(model_compile(rebuild->live, &run->macro_values),
						  model_compile(rebuild->next, &run->macro_values));

	/* As it was declared, whatever on_configuration_change held back. */
	model_take_definition(&next, live);
	switch_versions(live, &next, rebuild->switch_method);
	model_take_definition(&next, rebuild->next);
	configuration_carry_over(live, model_compile(&next, &run->macro_values));
	built_definition_touch(&next);
}

/*
 * The high-water mark and the change log are the model's own, so it keeps its id; only the tables
 * trade places.
 */
static void
repartition(RunState *run, void *arg)
{
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	const DefinitionChange *change = change_assess(compiled, NULL);
	Model *live = model_by_version(run->model->version_id);
	Model *next;
	int32 own_id = live->version_id;

	next = repartition_copy(compiled, change->columns);
	freeze_table(next->relid);
	model_take_definition(next, live);
	switch_versions(live, next, SWITCH_RELATIONS);

	live->version_id = next->version_id;
	next->version_id = own_id;
	model_update(live);
	model_update(next);
	model_take_definition(next, run->model);
	compiled = model_compile(next, &run->macro_values);
	(void) configuration_apply(compiled, NULL);
	change = change_assess(compiled, NULL);
	alter_rows(compiled, change);
	change_record(compiled, change, run->spec, NIL);
}

static void
reload_live(void *arg)
{
	RunState *run = arg;
	Model *live = keep_version(run, VERSION_LIVE);

	if (live != NULL)
		run->model = live;
}

static bool
has_failed(RunState *run)
{
	return result_read(run->counters).sqlerrcode != 0;
}

static bool
take_step(RunState *run, StepFunction function, RebuildState *rebuild)
{
	ErrorData *error = step_retry(run, function, rebuild, sizeof(*rebuild));

	if (error != NULL)
		result_stop(run, error);
	return error == NULL;
}

/* A new version gets all rows, also if the request that met the change was for a range. */
static RunSpec
spec_for_next_version(const RunSpec *asked, bool full_refresh)
{
	return (RunSpec){.catches_up = true,
					 .full_refresh = full_refresh,
					 .consumes_changes = true,
					 .moves_watermark = true,
					 .may_remove_rows = asked->may_remove_rows,
					 .as_of = asked->as_of,
					 .start = asked->start,
					 .end = asked->end,
					 .typed_start = "",
					 .typed_end = ""};
}

/* Returns whether it is complete. */
static bool
fill_version(RunState *run, const RebuildState *rebuild)
{
	const RunSpec *asked = run->spec;
	RunSpec first = spec_for_next_version(
		asked, asked->full_refresh && rebuild->next->strategy->planner == PLANNER_BATCHES);
	RunSpec later = spec_for_next_version(asked, false);

	run->model = rebuild->next;
	for (int round = 0; round <= CATCH_UP_ROUNDS; round++)
	{
		VersionRun version = {.is_fresh = true};

		run->spec = round == 0 ? &first : &later;
		version_run(run, &version);
		if (version.plan == NULL && !has_failed(run))
			result_stop(run,
						&(ErrorData){.sqlerrcode = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
									 .message = "the query's columns changed during the rebuild",
									 .hint = "Run the model again."});
		if (version.plan == NULL || has_failed(run) || run->deferred > 0 ||
			version.plan->count == 0 || !rebuild->can_catch_up)
			break;
	}
	run->model = rebuild->live;
	run->spec = asked;
	return !has_failed(run) && run->deferred == 0;
}

static void
look_for_snapshots(void *are_left)
{
	*(bool *) are_left = !older_snapshots_end(SNAPSHOT_PATIENCE_MS);
}

static bool
build_and_switch(RunState *run, RebuildState *rebuild)
{
	if (!cold_storage_step_fill_version(run, rebuild->next))
		return false;
	if (rebuild->method != METHOD_RECREATE)
	{
		if (!fill_version(run, rebuild))
			return false;
		step_require(run->mode, look_for_snapshots, &rebuild->has_older_snapshots);
	}
	return take_step(run, prepare_switch, rebuild) && take_step(run, switch_over, rebuild);
}

void
rebuild_run(RunState *run, ChangeMethod method)
{
	RebuildState rebuild = {.method = method, .live = run->model};
	bool switched;

	Assert(lock_run_is_held(run->model->model_id));

	/* A new version starts from nothing, whatever the live one's high-water mark is. */
	if (method == METHOD_RECREATE || method == METHOD_REBUILD)
		run->macro_values = (MacroValues){.run_started_at = run->macro_values.run_started_at,
										  .vars = run->macro_values.vars,
										  .now = run->macro_values.now};
	if (!take_step(run, begin_version, &rebuild))
		return;
	if (method == METHOD_REPARTITION)
		switched = take_step(run, repartition, &rebuild);
	else
		switched = rebuild.next != NULL && build_and_switch(run, &rebuild);
	if (!switched)
		return;

	step_require(run->mode, reload_live, run);
	if (method == METHOD_RECREATE || method == METHOD_REPARTITION)
		version_run(run, &(VersionRun){.is_fresh = true});
	if (method != METHOD_RECREATE)
		run->summary = psprintf("rebuilt: %s", rebuild.why);
}
