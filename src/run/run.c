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
#include "run/rebuild/rollback.h"
#include "run/run.h"
#include "schedule/auto_refresh.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/strings.h"

typedef struct Course
{
	RunState run;
	RunCounters counters;
	const RunMode *host;
	int32 identity;
	const char *skip_reason;
	bool locked;
	bool has_work;
	Jsonb *vars;
	bool has_next;
	bool has_previous;
} Course;

/* The models that this process is running, innermost first. */
typedef struct Running
{
	int32 identity;
	struct Running *outer;
} Running;

static Running *running;

void
run_begin(RunState *run, const RunMode *host, Model *model, RunCounters *counters)
{
	run->host = host;
	run->model = model;
	model->max_delete = host->request->max_delete[0] != '\0' ? host->request->max_delete : NULL;
	run->spec = request_goal(host->request, model);
	run->macro_values = request_bindings(host->request, model);
	run->counters = counters;
	run->context = CurrentMemoryContext;
	run->may_create_temp = !InSecurityRestrictedOperation();
}

static bool
has_failures(int32 model_id)
{
	ListCell *cell;

	foreach (cell, stale_keys_list(model_id))
	{
		if (((StoredKeySet *) lfirst(cell))->failed)
			return true;
	}
	return batch_state_summarize(model_id)->ranges[BATCH_FAILED]->count > 0;
}

static void
log_start(Course *course)
{
	static const char *const commands[] = {
		[COMMAND_RUN] = "run", [COMMAND_BACKFILL] = "backfill", [COMMAND_RETRY] = "retry"};
	const RunRequest *request = course->host->request;
	RunResult *result = &course->counters.result;

	if (course->locked)
		run_log_close_interrupted(course->identity);
	result->run_id =
		run_log_open(course->identity, commands[course->run.spec.command],
					 NameStr(request->called_by), course->run.spec.as_of.instant, course->vars);
	if (course->skip_reason != NULL)
	{
		result->status = RUN_SKIPPED;
		/* The run that holds the lock does its work. */
		result->complete = !course->locked;
		strlcpy(result->message, course->skip_reason, RESULT_MESSAGE_SIZE);
		run_log_update(result);
		if (course->locked)
			run_log_prune(course->identity, result->run_id);
	}
	else if (course->host->commits)
		lock_live_run(result->run_id);
}

static void
look_for_versions(Course *course)
{
	const Model *next = model_by_identity(course->identity, STANDING_NEXT);

	course->has_next = next != NULL;
	course->has_previous = model_by_identity(course->identity, STANDING_PREVIOUS) != NULL ||
						   model_by_identity(course->identity, STANDING_RETIRED) != NULL;

	/* A backfill repairs the live version, and the next one must not bring the old rows back. */
	if (next != NULL && course->run.spec.command == COMMAND_BACKFILL)
		batch_state_set_status(next->id, NULL, RANGE_ALL, BATCH_INVALIDATED);
}

static void
open_run(void *arg)
{
	Course *course = arg;
	const RunMode *host = course->host;
	RunState *run = &course->run;
	Model *model = model_by_identity(course->identity, STANDING_LIVE);
	MemoryContext context;
	List *held_back;

	if (model != NULL)
		course->locked = lock_run(model, host->commits, !host->request->scheduled);

	/* Whoever held the lock may have changed it. */
	context = MemoryContextSwitchTo(run->context);
	model = model_by_identity(course->identity, STANDING_LIVE);
	if (model == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("the model was dropped before its run began")));
	held_back = change_keep_layout(model);
	run_begin(run, host, model, &course->counters);
	course->vars = run->spec.command == COMMAND_RETRY ? run_log_last_vars(model->identity)
													  : host->request->vars;
	if (run->spec.command == COMMAND_RETRY)
		run->macro_values.vars = json_merge(run->macro_values.vars, course->vars);
	MemoryContextSwitchTo(context);

	if (!course->locked)
		course->skip_reason = "the model is being run already";
	else
		look_for_versions(course);
	if (course->locked && held_back != NIL)
		ereport(WARNING, (errmsg("model \"%s\" keeps its old layout", model->name),
						  errdetail("What differs: %s.", text_join(held_back, "; ")),
						  errhint("Its option on_configuration_change is \"continue\".")));
	if (run->spec.command == COMMAND_RETRY &&
		(course->has_next || run_log_was_cut_short(model->identity)))
		run->spec.command = COMMAND_RUN;
	course->has_work = run->spec.command != COMMAND_RETRY || has_failures(model->id);
	if (course->has_work)
		log_start(course);
}

static void
retire_previous(RunState *run, void *arg)
{
	old_versions_retire(run->model);
}

static void
do_work(Course *course)
{
	RunState *run = &course->run;
	VersionRun pass = {0};
	bool rebuilds;
	ErrorData *error;

	version_run(run, &pass);
	rebuilds = pass.method >= METHOD_RECREATE ||
			   (course->has_next && run->spec.command != COMMAND_BACKFILL);
	if (rebuilds && !run->counters->stopped)
		rebuild_run(run, pass.method);

	/* The next run tries again. */
	if ((rebuilds || course->has_previous) && (error = step_as_owner(run, retire_previous, NULL)))
		ereport(WARNING,
				(errmsg("could not remove the previous version of model \"%s\"", run->model->name),
				 errdetail("%s", failure_text(error))));
	cold_storage_step_run(run);
	analyze_cluster_run(run);
}

static void
conclude(Course *course)
{
	const RunCounters *counters = &course->counters;
	RunResult *result = &course->counters.result;
	bool wrote = row_counts_total(result->rows) > 0;
	bool by_keys = course->run.model->strategy->planner == PLANNER_KEYS;

	result->complete = !counters->stopped && course->run.deferred == 0;
	if (result->sqlerrcode != 0)
	{
		bool some_went_through = by_keys ? counters->keys > 0 : result->batches > result->failed;

		result->status = wrote || some_went_through ? RUN_PARTIAL : RUN_ERROR;
		return;
	}

	result->status =
		wrote || result->batches > 0 || course->run.summary != NULL ? RUN_SUCCESS : RUN_NOOP;
	if (course->run.summary == NULL && counters->keys > 0)
		course->run.summary = psprintf("recomputed " INT64_FORMAT " %s", counters->keys,
									   counters->keys == 1 ? "key" : "keys");
	if (course->run.summary != NULL)
		strlcpy(result->message, text_clip(course->run.summary, RESULT_MESSAGE_SIZE - 1),
				RESULT_MESSAGE_SIZE);
}

/* Record how fresh a run that has ended leaves its model.  The caller holds the run lock. */
static void
record_freshness(const RunRequest *request, const RunSpec *spec, const RunResult *result)
{
	const Model *model = model_by_identity(result->identity, STANDING_LIVE);
	bool whole = spec->command == COMMAND_RUN && result->complete && request->start[0] == '\0' &&
				 request->end[0] == '\0';

	if (model == NULL)
		return;
	auto_refresh_repair(model, request->scheduled);
	if (whole && (result->status == RUN_SUCCESS || result->status == RUN_NOOP))
		freshness_record(result->identity, Min(request->now, spec->as_of.instant));
	else if (whole && result->status == RUN_PARTIAL)
		freshness_record(result->identity, DT_NOBEGIN);
}

static void
close_run(void *arg)
{
	const Course *course = arg;

	run_log_update(&course->counters.result);
	run_log_prune(course->identity, course->counters.result.run_id);
	record_freshness(course->host->request, &course->run.spec, &course->counters.result);
}

static void
follow_course(Course *course)
{
	const RunMode *host = course->host;
	RunResult *result = &course->counters.result;
	ErrorData *error = step_attempt(host, open_run, course);

	/* Inline, the caller's whole transaction may have to be tried again. */
	if (error != NULL && (!host->commits || course->locked))
		ThrowErrorData(error);
	if (error != NULL)
	{
		result_stop(&course->run, error);
		result->status = RUN_ERROR;
		return;
	}

	if (course->has_work && course->skip_reason == NULL)
	{
		if (host->commits)
			pgstat_report_activity(STATE_RUNNING,
								   psprintf("incrmodel: %s", course->run.model->name));
		do_work(course);
		hooks_finish_run(&course->run);
		datatest_finish_run(&course->run);
		conclude(course);
		step_require(host, close_run, course);
		if (host->commits)
			lock_release_live_run(result->run_id);
	}
	if (host->commits && course->locked)
		lock_release_run(course->identity);
}

/* A result whose status is RUN_RUNNING says that there was nothing to retry. */
RunResult
run_model(const RunMode *host, int32 identity, const char *skip_reason)
{
	MemoryContext run_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel run", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(run_context);
	TimestampTz started = GetCurrentTimestamp();
	Course *course = palloc0(sizeof(Course));
	Running self = {identity, running};
	RunResult result;

	for (const Running *other = running; other != NULL; other = other->outer)
	{
		if (other->identity == identity)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_IN_USE),
					 errmsg("cannot run a model from inside its own run"),
					 errhint("A function in its query, or a trigger on its table, tries to.")));
	}

	*course = (Course){
		.run = {.context = run_context, .counters = &course->counters},
		.counters.result.identity = identity,
		.host = host,
		.identity = identity,
		.skip_reason = skip_reason,
	};
	SpinLockInit(&course->counters.mutex);

	running = &self;
	PG_TRY();
	{
		follow_course(course);
	}
	PG_FINALLY();
	{
		running = self.outer;
	}
	PG_END_TRY();

	result = course->counters.result;
	result.duration = GetCurrentTimestamp() - started;
	MemoryContextSwitchTo(context);
	MemoryContextDelete(run_context);
	return result;
}
