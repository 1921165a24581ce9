/*
 * run.c
 *	  One run of one model, from taking its lock to logging its result.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "catalog/lock.h"
#include "catalog/state/freshness.h"
#include "catalog/state/stale_keys.h"
#include "run/datatest/new_rows.h"
#include "run/hooks.h"
#include "run/maintenance/analyze_cluster.h"
#include "run/maintenance/cold_storage.h"
#include "run/rebuild/rebuild.h"
#include "run/rebuild/rollback.h"
#include "run/result.h"
#include "run/run.h"
#include "run/step.h"
#include "run/version.h"
#include "schedule/auto_refresh.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/strings.h"

/* The models that this process is running, innermost first. */
typedef struct ActiveRun
{
	int32 model_id;
	struct ActiveRun *outer;
} ActiveRun;

static ActiveRun *running;

static const RunSpec *
make_spec(const RunRequest *request, const Model *model)
{
	RunSpec *spec = palloc(sizeof(RunSpec));

	*spec = request_spec(request, model);
	return spec;
}

void
run_begin(RunState *run, const RunMode *mode, Model *model, RunCounters *counters)
{
	run->mode = mode;
	run->model = model;
	model->max_delete = mode->request->max_delete[0] != '\0' ? mode->request->max_delete : NULL;
	run->spec = make_spec(mode->request, model);
	run->macro_values = request_macro_values(mode->request, model);
	run->counters = counters;
	run->context = CurrentMemoryContext;
	run->may_create_temp = !InSecurityRestrictedOperation();
}

static bool
has_failures(int32 version_id)
{
	ListCell *cell;

	foreach (cell, stale_keys_list(version_id))
	{
		if (((StoredKeySet *) lfirst(cell))->failed)
			return true;
	}
	return batch_state_summarize(version_id)->ranges[BATCH_FAILED]->count > 0;
}

static void
log_start(RunState *run)
{
	const RunRequest *request = run->mode->request;
	const char *command = run->spec->catches_up		 ? "run"
						  : run->spec->only_failures ? "retry"
													 : "backfill";
	RunResult *result = &run->counters->result;

	if (run->locked)
		run_log_close_interrupted(run->model_id);
	result->run_id = run_log_open(run->model_id, command, NameStr(request->called_by),
								  run->spec->as_of.instant, run->vars);
	if (run->skip_reason != NULL)
	{
		result->status = RUN_SKIPPED;
		/* The run that holds the lock does its work. */
		result->complete = !run->locked;
		strlcpy(result->message, run->skip_reason, RESULT_MESSAGE_SIZE);
		run_log_update(result);
		if (run->locked)
			run_log_prune(run->model_id, result->run_id);
	}
	else if (run->mode->commits)
		lock_live_run(result->run_id);
}

static void
look_for_versions(RunState *run)
{
	const Model *next = model_by_id(run->model_id, VERSION_NEXT);

	run->has_next = next != NULL;
	run->has_previous = model_by_id(run->model_id, VERSION_PREVIOUS) != NULL ||
						model_by_id(run->model_id, VERSION_RETIRED) != NULL;

	/* A backfill repairs the live version, and the next one must not bring the old rows back. */
	if (next != NULL && run->spec->recomputes_range)
		batch_state_set_status(next->version_id, NULL, RANGE_ALL, BATCH_INVALIDATED);
}

/* A retry that finds a rebuild or a run unfinished has more than failures to make up for. */
static void
resolve_retry(RunState *run)
{
	RunRequest *request;
	MemoryContext context;

	if (!run->has_next && !run_log_was_cut_short(run->model_id))
	{
		run->has_work = has_failures(run->model->version_id);
		return;
	}
	context = MemoryContextSwitchTo(run->context);
	request = palloc(sizeof(RunRequest));
	*request = *run->mode->request;
	request->command = COMMAND_RUN;
	run->spec = make_spec(request, run->model);
	MemoryContextSwitchTo(context);
}

static void
open_run(void *arg)
{
	RunState *run = arg;
	const RunMode *mode = run->mode;
	Model *model = model_by_id(run->model_id, VERSION_LIVE);
	MemoryContext context;
	List *held_back;

	if (model != NULL)
		run->locked = lock_run(model, mode->commits, !mode->request->scheduled);

	/* Whoever held the lock may have changed it. */
	context = MemoryContextSwitchTo(run->context);
	model = model_load_for_run(run->model_id, VERSION_LIVE, &held_back);
	if (model == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("the model was dropped before its run began")));
	run_begin(run, mode, model, run->counters);
	run->vars = run->spec->only_failures ? run_log_last_vars(model->model_id) : mode->request->vars;
	if (run->spec->only_failures)
		run->macro_values.vars = json_merge(run->macro_values.vars, run->vars);
	MemoryContextSwitchTo(context);

	if (!run->locked)
		run->skip_reason = "the model is being run already";
	else
		look_for_versions(run);
	if (run->locked && held_back != NIL)
		ereport(WARNING, (errmsg("model \"%s\" keeps its old layout", model->name),
						  errdetail("What differs: %s.", text_join(held_back, "; ")),
						  errhint("Its option on_configuration_change is \"continue\".")));
	run->has_work = true;
	if (run->spec->only_failures)
		resolve_retry(run);
	if (run->has_work)
		log_start(run);
}

static void
retire_previous(RunState *run, void *arg)
{
	old_versions_retire(run->model);
}

static void
do_work(RunState *run)
{
	VersionRun version = {0};
	bool rebuilds;
	ErrorData *error;

	version_run(run, &version);
	rebuilds = version.method >= METHOD_RECREATE || (run->has_next && !run->spec->recomputes_range);
	if (rebuilds && !run->counters->stopped)
		rebuild_run(run, version.method);

	/* The next run tries again. */
	if ((rebuilds || run->has_previous) && (error = step_as_owner(run, retire_previous, NULL)))
		ereport(WARNING,
				(errmsg("could not remove the previous version of model \"%s\"", run->model->name),
				 errdetail("%s", failure_text(error))));
	cold_storage_step_run(run);
	analyze_cluster_run(run);
}

static void
set_final_status(RunState *run)
{
	const RunCounters *counters = run->counters;
	RunResult *result = &run->counters->result;
	bool wrote = row_counts_total(result->rows) > 0;
	bool by_keys = run->model->strategy->planner == PLANNER_KEYS;

	result->complete = !counters->stopped && run->deferred == 0;
	if (result->sqlerrcode != 0)
	{
		bool some_went_through = by_keys ? counters->keys > 0 : result->batches > result->failed;

		result->status = wrote || some_went_through ? RUN_PARTIAL : RUN_ERROR;
		return;
	}

	result->status = wrote || result->batches > 0 || run->summary != NULL ? RUN_SUCCESS : RUN_NOOP;
	if (run->summary == NULL && counters->keys > 0)
		run->summary = psprintf("recomputed " INT64_FORMAT " %s", counters->keys,
								counters->keys == 1 ? "key" : "keys");
	if (run->summary != NULL)
		strlcpy(result->message, text_clip(run->summary, RESULT_MESSAGE_SIZE - 1),
				RESULT_MESSAGE_SIZE);
}

/* Record how fresh a run that has ended leaves its model.  The caller holds the run lock. */
static void
record_freshness(const RunRequest *request, const RunSpec *spec, const RunResult *result)
{
	const Model *model = model_by_id(result->model_id, VERSION_LIVE);
	bool whole = spec->catches_up && result->complete && request->start[0] == '\0' &&
				 request->end[0] == '\0';

	if (model == NULL)
		return;
	auto_refresh_repair(model, request->scheduled);
	if (whole && (result->status == RUN_SUCCESS || result->status == RUN_NOOP))
		freshness_record(result->model_id, Min(request->now, spec->as_of.instant));
	else if (whole && result->status == RUN_PARTIAL)
		freshness_record(result->model_id, DT_NOBEGIN);
}

static void
close_run(void *arg)
{
	const RunState *run = arg;

	run_log_update(&run->counters->result);
	run_log_prune(run->model_id, run->counters->result.run_id);
	record_freshness(run->mode->request, run->spec, &run->counters->result);
}

static void
run_to_end(RunState *run)
{
	const RunMode *mode = run->mode;
	RunResult *result = &run->counters->result;
	ErrorData *error = step_attempt(mode, open_run, run);

	/* Inline, the caller's whole transaction may have to be tried again. */
	if (error != NULL && (!mode->commits || run->locked))
		ThrowErrorData(error);
	if (error != NULL)
	{
		result_stop(run, error);
		result->status = RUN_ERROR;
		return;
	}

	if (run->has_work && run->skip_reason == NULL)
	{
		if (mode->commits)
			pgstat_report_activity(STATE_RUNNING, psprintf("incrmodel: %s", run->model->name));
		do_work(run);
		hooks_finish_run(run);
		datatest_finish_run(run);
		set_final_status(run);
		step_require(mode, close_run, run);
		if (mode->commits)
			lock_release_live_run(result->run_id);
	}
	if (mode->commits && run->locked)
		lock_release_run(run->model_id);
}

RunResult
run_model(const RunMode *mode, int32 model_id, const char *skip_reason)
{
	MemoryContext run_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel run", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(run_context);
	TimestampTz started = GetCurrentTimestamp();
	RunCounters *counters = palloc0(sizeof(RunCounters));
	RunState *run = palloc(sizeof(RunState));
	ActiveRun self = {model_id, running};
	RunResult result;

	for (const ActiveRun *other = running; other != NULL; other = other->outer)
	{
		if (other->model_id == model_id)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_IN_USE),
					 errmsg("cannot run a model from inside its own run"),
					 errhint("A function in its query, or a trigger on its table, tries to.")));
	}

	*run = (RunState){
		.context = run_context,
		.counters = counters,
		.mode = mode,
		.model_id = model_id,
		.skip_reason = skip_reason,
	};
	counters->result.model_id = model_id;
	SpinLockInit(&counters->mutex);

	running = &self;
	PG_TRY();
	{
		run_to_end(run);
	}
	PG_FINALLY();
	{
		running = self.outer;
	}
	PG_END_TRY();

	result = counters->result;
	result.duration = GetCurrentTimestamp() - started;
	MemoryContextSwitchTo(context);
	MemoryContextDelete(run_context);
	return result;
}
