/*
 * rebuild.c
 *	  Building a model's next version beside the live one, and switching to it.
 *
 * The next version is a model in its own right, with its own ledger and triggers.  So it is built
 * in batches, catches up with changes, and is taken up again by whichever run comes next.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "catalog/state/cold.h"
#include "relation/config/reconcile.h"
#include "relation/copy_properties.h"
#include "relation/freeze.h"
#include "relation/older_snapshots.h"
#include "relation/version/create.h"
#include "relation/version/repartition.h"
#include "relation/version/switch.h"
#include "run/maintenance/analyze_cluster.h"
#include "run/maintenance/cold_storage.h"
#include "run/rebuild/alter.h"
#include "run/rebuild/rollback.h"
#include "run/worker/small_run.h"
#include "util/failure.h"
#include "write/method/replace.h"
#include "write/switch_rows.h"

#define CATCH_UP_ROUNDS 3
#define SNAPSHOT_PATIENCE_MS 1000
#define REHEARSAL_LOCK_TIMEOUT "1s"

typedef struct Rebuild
{
	Remedy remedy;
	Model *live;
	Model *next;
	char *why;
	SwitchMethod method;
	bool has_older_snapshots;
	bool can_catch_up;
} Rebuild;

/* A version of the run's model, in the run's memory; NULL if there is none. */
static Model *
keep_version(const Run *run, Standing standing)
{
	MemoryContext context = MemoryContextSwitchTo(run->context);
	Model *model = model_by_identity(run->model->identity, standing);

	if (model != NULL)
	{
		(void) change_keep_layout(model);
		model->max_delete = run->model->max_delete;
	}
	MemoryContextSwitchTo(context);
	return model;
}

static SwitchMethod
exchange_method(const Rebuild *rebuild, const Model *next)
{
	return option_value(next, "keep_previous") == NULL && switch_can_keep_table(rebuild->live, next)
			   ? SWITCH_PARTITIONS
			   : SWITCH_RELATIONS;
}

static void
rehearse_switch(void *arg)
{
	Rebuild *rebuild = arg;
	Model live = *rebuild->live;
	Model next = *rebuild->next;

	(void) scope_enter_settings();
	scope_set("lock_timeout", REHEARSAL_LOCK_TIMEOUT);
	scope_set("client_min_messages", "error");
	switch_versions(&live, &next, exchange_method(rebuild, &next));
}

/* Switch to the empty version and undo that, to know at once what cannot be carried over. */
static void
rehearse(Rebuild *rebuild)
{
	ErrorData *error = scope_rehearse(rehearse_switch, rebuild);

	/* A long reader is no reason not to start. */
	if (error != NULL && !failure_is_contention(error))
		ReThrowError(error);
}

/* The version that an earlier run began, if it is still the one that is wanted; otherwise NULL. */
static Model *
resume(Run *run, Rebuild *rebuild)
{
	Model *next = model_by_identity(rebuild->live->identity, STANDING_NEXT);

	if (next == NULL)
		return NULL;

	/* A history is built in one step, and leave to discard one is for a single call. */
	if (next->owner == rebuild->live->owner && !strategy_in(next->strategy, FOR_HISTORIES) &&
		(rebuild->remedy == REMEDY_REBUILD ||
		 (rebuild->remedy < REMEDY_REPLACE && !change_holds_history(rebuild->live))))
	{
		model_take_definition(next, rebuild->live);
		if (succession_still_wanted(next, &run->bindings))
		{
			model_update(next);
			return next;
		}
	}
	succession_drop(next);
	return NULL;
}

static void
begin_version(Run *run, void *arg)
{
	Rebuild *rebuild = arg;
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	Model *next = resume(run, rebuild);
	Recipe *next_recipe;

	upkeep_begin(run);
	rebuild->why =
		MemoryContextStrdup(run->context, rebuild->remedy >= REMEDY_REPLACE
											  ? change_summary(change_assess(recipe, &run->goal))
											  : "an earlier run began it");
	rebuild->can_catch_up = !strategy_in(run->model->strategy, FOR_HISTORIES) &&
							tracking_assess(recipe)->blind_spots == NIL;
	if (next == NULL && (rebuild->remedy == REMEDY_REPLACE || rebuild->remedy == REMEDY_REBUILD))
	{
		/* The new version will honour these anyway, and the switch brings later ones over. */
		if (ledger_take_invalidations(run->model->id, false)->count > 0)
			ledger_mark(run->model->id, NULL, RANGE_ALL, LEDGER_INVALIDATED);
		rebuild->next = next = version_create(recipe, NIL);
		next_recipe = recipe_make(next, &run->bindings);
		change_record(next_recipe, change_assess(next_recipe, NULL), &run->goal, NIL);
		if (rebuild->remedy == REMEDY_REBUILD)
			rehearse(rebuild);
	}
	rebuild->next = next != NULL ? keep_version(run, STANDING_NEXT) : NULL;
}

static int64
warm_rows(const Model *version)
{
	return ledger_summarize(version->id)->row_count -
		   cold_row_count(version->id, cold_read(version->id, COLD_CLOSED));
}

/* Everything slow that the switch needs, while nobody waits. */
static void
prepare_switch(Run *run, void *arg)
{
	Rebuild *rebuild = arg;
	const Model *next = rebuild->next;
	RemovalLimit limit = {warm_rows(rebuild->live), 0};

	step_hold_version(next);
	if (strategy_in(next->strategy, FOR_MIRROR_TABLES) && rebuild->remedy != REMEDY_REPLACE)
		mirror_check_removal(next, limit, limit.table_rows - warm_rows(next));
	heir_take_structure(recipe_make(rebuild->live, &run->bindings), next->relid);

	if (rebuild->has_older_snapshots && switch_rows_possible(rebuild->live, next))
	{
		rebuild->method = SWITCH_ROWS;
		return;
	}

	/* Inline, any snapshot may be taken between now and the commit. */
	if (rebuild->remedy != REMEDY_REPLACE && (rebuild->has_older_snapshots || !run->host->commits))
	{
		freeze_table(next->relid);
		version_guard(next);
	}
	rebuild->method = exchange_method(rebuild, next);
	if (rebuild->method == SWITCH_PARTITIONS)
		switch_prepare_partitions(next);
}

static void
switch_over(Run *run, void *arg)
{
	const Rebuild *rebuild = arg;
	Model *live = model_by_id(rebuild->live->id);
	Model next = *rebuild->next;

	if (rebuild->method == SWITCH_ROWS)
		switch_rows_write(recipe_make(rebuild->live, &run->bindings),
						  recipe_make(rebuild->next, &run->bindings));

	/* As it was declared, whatever on_configuration_change held back. */
	model_take_definition(&next, live);
	switch_versions(live, &next, rebuild->method);
	model_take_definition(&next, rebuild->next);
	configuration_carry_over(live, recipe_make(&next, &run->bindings));
	build_touch(&next);
}

/* The mark and the notes are the model's own, so it keeps its id; only the tables trade places. */
static void
relayout(Run *run, void *arg)
{
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	const Change *change = change_assess(recipe, NULL);
	Model *live = model_by_id(run->model->id);
	Model *next;
	int32 own_id = live->id;

	next = relayout_copy(recipe, change->columns);
	freeze_table(next->relid);
	model_take_definition(next, live);
	switch_versions(live, next, SWITCH_RELATIONS);

	live->id = next->id;
	next->id = own_id;
	model_update(live);
	model_update(next);
	model_take_definition(next, run->model);
	recipe = recipe_make(next, &run->bindings);
	(void) configuration_apply(recipe, NULL);
	change = change_assess(recipe, NULL);
	alter_rows(recipe, change);
	change_record(recipe, change, &run->goal, NIL);
}

static void
reload_live(void *arg)
{
	Run *run = arg;
	Model *live = keep_version(run, STANDING_LIVE);

	if (live != NULL)
		run->model = live;
}

static bool
has_failed(Run *run)
{
	return tally_read(run->tally).sqlerrcode != 0;
}

static bool
take_step(Run *run, StepFunction function, Rebuild *rebuild)
{
	ErrorData *error = step_persist(run, function, rebuild, sizeof(*rebuild));

	if (error != NULL)
		tally_stop(run, error);
	return error == NULL;
}

/* Returns whether it is complete. */
static bool
fill_version(Run *run, const Rebuild *rebuild)
{
	Goal asked = run->goal;

	run->model = rebuild->next;
	run->goal.command = COMMAND_RUN;

	/* The version replaces all rows, whatever range the backfill that met the change asked for. */
	run->goal.typed_start = run->goal.typed_end = "";
	run->goal.full_refresh = asked.full_refresh && run->model->strategy == STRATEGY_MICROBATCH;
	for (int round = 0; round <= CATCH_UP_ROUNDS; round++)
	{
		Pass pass = {.is_fresh = true};

		pass_run(run, &pass);
		run->goal.full_refresh = false;
		if (pass.plan == NULL && !has_failed(run))
			tally_stop(run,
					   &(ErrorData){.sqlerrcode = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
									.message = "the query's columns changed during the rebuild",
									.hint = "Run the model again."});
		if (pass.plan == NULL || has_failed(run) || run->deferred > 0 || pass.plan->count == 0 ||
			!rebuild->can_catch_up)
			break;
	}
	run->model = rebuild->live;
	run->goal = asked;
	return !has_failed(run) && run->deferred == 0;
}

static void
look_for_snapshots(void *are_left)
{
	*(bool *) are_left = !older_snapshots_end(SNAPSHOT_PATIENCE_MS);
}

static bool
build_and_switch(Run *run, Rebuild *rebuild)
{
	if (!retention_fill_version(run, rebuild->next))
		return false;
	if (rebuild->remedy != REMEDY_REPLACE)
	{
		if (!fill_version(run, rebuild))
			return false;
		step_require(run->host, look_for_snapshots, &rebuild->has_older_snapshots);
	}
	return take_step(run, prepare_switch, rebuild) && take_step(run, switch_over, rebuild);
}

void
rebuild_run(Run *run, Remedy remedy)
{
	Rebuild rebuild = {.remedy = remedy, .live = run->model};
	bool switched;

	shortcut_give_up(run);

	/* A new version starts from nothing, whatever the live one's mark is. */
	if (remedy == REMEDY_REPLACE || remedy == REMEDY_REBUILD)
		run->bindings = (Bindings){.run_started_at = run->bindings.run_started_at,
								   .vars = run->bindings.vars,
								   .now = run->bindings.now};
	if (!take_step(run, begin_version, &rebuild))
		return;
	if (remedy == REMEDY_RELAYOUT)
		switched = take_step(run, relayout, &rebuild);
	else
		switched = rebuild.next != NULL && build_and_switch(run, &rebuild);
	if (!switched)
		return;

	step_require(run->host, reload_live, run);
	if (remedy == REMEDY_REPLACE || remedy == REMEDY_RELAYOUT)
		pass_run(run, &(Pass){.is_fresh = true});
	if (remedy != REMEDY_REPLACE)
		run->summary = psprintf("rebuilt: %s", rebuild.why);
}
