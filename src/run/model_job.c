/*
 * model_job.c
 *	  One model's part in a request: what comes before its run, and the run.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "commands/deploy.h"
#include "run/model_job.h"
#include "run/private_errors.h"
#include "run/readiness.h"

#define NOT_READY "its ready_when is not true yet"

typedef struct Prelude
{
	const Job *job;
	const Host *host;
	bool ready;
	Reach reach;
} Prelude;

typedef struct JobContext
{
	const Job *job;
	const Host *host;
	JobResult result;
} JobContext;

Request
job_request(const Job *job, const Request *request)
{
	Request own = *request;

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
 * Widen the reach to the model's batches.  A model that tracks all it reads finds by itself what
 * its parents changed; any other is told.
 */
static void
carry_reach(Prelude *prelude, const Model *model, const Bindings *bindings)
{
	const char *zone = option_text(model, "timezone");
	const Recipe *recipe = recipe_make(model, bindings);
	Goal goal = request_goal(prelude->host->request, model);
	TimeRange range;

	if (prelude->job->downstream)
	{
		goal.start = moment_of_instant(prelude->reach.start, zone);
		goal.end = moment_of_instant(prelude->reach.end, zone);
	}
	range = calendar_widen(recipe->calendar, goal_range(&goal, recipe->calendar));
	if (range.start >= range.end)
		return;
	prelude->reach = (Reach){point_to_instant(range.start, recipe->calendar, zone),
							 point_to_instant(range.end, recipe->calendar, zone)};
	if (prelude->job->downstream && tracking_assess(recipe)->blind_spots != NIL)
		ledger_invalidate(model->identity, range);
}

static void
prepare(void *arg)
{
	Prelude *prelude = arg;
	const Job *job = prelude->job;
	const Model *model = model_by_identity(job->identity, STANDING_LIVE);
	Bindings bindings;
	Scope scope;

	if (model != NULL && job->is_trial)
		model = deploy_rebind(model);
	/* The run says that it is gone. */
	if (model == NULL)
		return;
	/* A trial tracks nothing, so only a look at all of it is sure to be right. */
	if (job->is_trial && !job->cascades && prelude->host->request->command == COMMAND_RUN &&
		model->strategy == STRATEGY_MICROBATCH)
		ledger_invalidate(model->identity, RANGE_ALL);

	bindings = request_bindings(prelude->host->request, model);
	scope = model_enter(model);
	if (job->cascades && model->strategy == STRATEGY_MICROBATCH)
		carry_reach(prelude, model, &bindings);
	if (job->gated && job->skip_reason[0] == '\0')
		prelude->ready = readiness_test(model, &bindings);
	scope_leave(scope);
}

static void
log_failure(void *arg)
{
	const Run *run = arg;
	const Request *request = run->host->request;
	RunResult *result = &run->tally->result;
	const Model *model = model_by_identity(result->identity, STANDING_LIVE);

	if (model == NULL)
		return;
	result->run_id = history_open(
		model->identity, request->command == COMMAND_BACKFILL ? "backfill" : "run",
		NameStr(request->called_by), request_goal(request, model).as_of.instant, request->vars);
	history_update(result);
	if (lock_run(model, false, false))
		history_prune(model->identity, result->run_id);
}

static RunResult
fail(const Job *job, const Host *host, const ErrorData *error)
{
	Tally tally = {.result = {.identity = job->identity, .status = RUN_ERROR}};
	Run run = {.host = host, .tally = &tally};

	SpinLockInit(&tally.mutex);
	tally_stop(&run, error);
	step_require(host, log_failure, &run);
	return tally.result;
}

static void
keep_turn(void *arg)
{
	const Job *job = arg;

	lock_group(job->owner, NameStr(job->group), true);
}

/* After an error, the lock goes with the worker, or with the caller's transaction. */
static RunResult
run_in_turn(const Job *job, const Host *host)
{
	const char *group = NameStr(job->group);
	RunResult result;

	if (group[0] != '\0' && host->commits)
		step_require(host, keep_turn, unconstify(Job *, job));
	else if (group[0] != '\0')
		lock_group(job->owner, group, false);
	result = run_model(host, job->identity, NULL);
	if (group[0] != '\0')
		lock_release_group(job->owner, group, host->commits);
	return result;
}

static void
carry_out(void *arg)
{
	JobContext *context = arg;
	const Job *job = context->job;
	const Host *host = context->host;
	Request request = job_request(job, host->request);
	Host own = {&request, host->commits, host->progress, host->is_shortcut};
	Prelude prelude = {job, &own, true, job->reach};
	ErrorData *error =
		job->gated || job->cascades || job->is_trial ? step_attempt(&own, prepare, &prelude) : NULL;
	const char *skip_reason = job->skip_reason[0] != '\0' ? job->skip_reason
							  : !prelude.ready			  ? NOT_READY
														  : NULL;
	RunResult result = skip_reason != NULL ? run_model(&own, job->identity, skip_reason)
					   : error != NULL	   ? fail(job, &own, error)
										   : run_in_turn(job, &own);

	context->result =
		(JobResult){result, skip_reason != NULL || result.status == RUN_ERROR, prelude.reach};
}

JobResult
job_run(const Job *job, const Host *host)
{
	JobContext context = {job, host};
	RunResult *result = &context.result.run;

	privacy_call(job->for_owner, NameStr(job->name), carry_out, &context);
	if (job->for_owner)
		return context.result;

	/* A history's remarks quote the rows that it did not take. */
	if (job->is_history && result->status != RUN_SKIPPED)
		result->message[0] = '\0';
	privacy_hide_errors(result, NameStr(job->name));
	return context.result;
}
