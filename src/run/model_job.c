/*
 * model_job.c
 *	  One model's part in a request: what comes before its run, and the run.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/batch_state.h"
#include "project/sandbox.h"
#include "run/model_job.h"
#include "run/private_errors.h"
#include "run/readiness.h"
#include "run/result.h"
#include "run/step.h"

#define NOT_READY "its ready_when is not true yet"

typedef struct PrepareContext
{
	const ModelJob *job;
	const RunMode *mode;
	bool ready;
	CascadeRange cascade;
} PrepareContext;

typedef struct ModelJobContext
{
	const ModelJob *job;
	const RunMode *mode;
	ModelJobResult result;
} ModelJobContext;

RunRequest
model_job_request(const ModelJob *job, const RunRequest *request)
{
	RunRequest own = *request;

	own.threads = job->threads;
	own.full_refresh = job->full_refresh;
	if (job->downstream)
	{
		own.command = COMMAND_RUN;
		own.start[0] = own.end[0] = '\0';
	}
	return own;
}

/*
 * Widen the cascade's range to the model's batches.  A model that tracks all it reads finds by
 * itself what its parents changed; in any other, the range is invalidated.
 */
static void
extend_cascade(PrepareContext *prepared, const Model *model, const MacroValues *macro_values)
{
	const char *zone = model->options.timezone;
	const CompiledModel *compiled = model_compile(model, macro_values);
	RunSpec spec = request_spec(prepared->mode->request, model);
	TimeRange range;

	if (prepared->job->downstream)
	{
		spec.start = zoned_time_of_instant(prepared->cascade.start, zone);
		spec.end = zoned_time_of_instant(prepared->cascade.end, zone);
	}
	range = calendar_widen(compiled->calendar, run_spec_range(&spec, compiled->calendar));
	if (range.start >= range.end)
		return;
	prepared->cascade = (CascadeRange){point_to_instant(range.start, compiled->calendar, zone),
									   point_to_instant(range.end, compiled->calendar, zone)};
	if (prepared->job->downstream && tracking_assess(compiled)->untracked != NIL)
		batch_state_invalidate(model->model_id, range);
}

static void
prepare(void *arg)
{
	PrepareContext *prepared = arg;
	const ModelJob *job = prepared->job;
	const Model *model = model_by_id(job->model_id, VERSION_LIVE);
	MacroValues macro_values;
	SavedContext scope;

	if (model != NULL && job->in_sandbox)
		model = sandbox_rebind(model);
	/* The run says that it is gone. */
	if (model == NULL)
		return;
	/* A sandbox model tracks no changes, so all of its batches have to be compared. */
	if (job->in_sandbox && !job->cascades && prepared->mode->request->command == COMMAND_RUN &&
		model->strategy->planner == PLANNER_BATCHES)
		batch_state_invalidate(model->model_id, RANGE_ALL);

	macro_values = request_macro_values(prepared->mode->request, model);
	scope = model_enter(model);
	if (job->cascades && model->strategy->planner == PLANNER_BATCHES)
		extend_cascade(prepared, model, &macro_values);
	if (job->gated && job->skip_reason[0] == '\0')
		prepared->ready = readiness_test(model, &macro_values);
	scope_leave(scope);
}

static void
log_failure(void *arg)
{
	const RunState *run = arg;
	const RunRequest *request = run->mode->request;
	RunResult *result = &run->counters->result;
	const Model *model = model_by_id(result->model_id, VERSION_LIVE);

	if (model == NULL)
		return;
	result->run_id = run_log_open(
		model->model_id, request->command == COMMAND_BACKFILL ? "backfill" : "run",
		NameStr(request->called_by), request_spec(request, model).as_of.instant, request->vars);
	run_log_update(result);
	if (lock_run(model, false, false))
		run_log_prune(model->model_id, result->run_id);
}

static RunResult
fail(const ModelJob *job, const RunMode *mode, const ErrorData *error)
{
	RunCounters counters = {.result = {.model_id = job->model_id, .status = RUN_ERROR}};
	RunState run = {.mode = mode, .counters = &counters};

	SpinLockInit(&counters.mutex);
	result_stop(&run, error);
	step_require(mode, log_failure, &run);
	return counters.result;
}

static void
hold_group_lock(void *arg)
{
	const ModelJob *job = arg;

	lock_group(job->owner, NameStr(job->group), true);
}

/* After an error, the lock goes with the worker, or with the caller's transaction. */
static RunResult
run_with_group_lock(const ModelJob *job, const RunMode *mode)
{
	const char *group = NameStr(job->group);
	RunResult result;

	if (group[0] != '\0' && mode->commits)
		step_require(mode, hold_group_lock, unconstify(ModelJob *, job));
	else if (group[0] != '\0')
		lock_group(job->owner, group, false);
	result = run_model(mode, job->model_id, NULL);
	if (group[0] != '\0')
		lock_release_group(job->owner, group, mode->commits);
	return result;
}

static void
run_job(void *arg)
{
	ModelJobContext *context = arg;
	const ModelJob *job = context->job;
	const RunMode *mode = context->mode;
	RunRequest request = model_job_request(job, mode->request);
	RunMode own = {&request, mode->commits, mode->progress, mode->is_small_run};
	PrepareContext prepared = {job, &own, true, job->cascade};
	ErrorData *error = job->gated || job->cascades || job->in_sandbox
						   ? step_attempt(&own, prepare, &prepared)
						   : NULL;
	const char *skip_reason = job->skip_reason[0] != '\0' ? job->skip_reason
							  : !prepared.ready			  ? NOT_READY
														  : NULL;
	RunResult result = skip_reason != NULL ? run_model(&own, job->model_id, skip_reason)
					   : error != NULL	   ? fail(job, &own, error)
										   : run_with_group_lock(job, &own);

	context->result = (ModelJobResult){result, skip_reason != NULL || result.status == RUN_ERROR,
									   prepared.cascade};
}

ModelJobResult
model_job_run(const ModelJob *job, const RunMode *mode)
{
	ModelJobContext context = {job, mode};
	RunResult *result = &context.result.run;

	private_errors_call(job->for_owner, NameStr(job->name), run_job, &context);
	if (job->for_owner)
		return context.result;

	/* A history's remarks quote the rows that it did not take. */
	if (job->is_history && result->status != RUN_SKIPPED)
		result->message[0] = '\0';
	private_errors_hide_errors(result, NameStr(job->name));
	return context.result;
}
