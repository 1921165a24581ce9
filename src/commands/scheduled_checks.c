/*
 * scheduled_checks.c
 *	  The scheduled commands test and verify.
 *
 * pg_cron shows a failure only if the command raises an error, which would undo the results and the
 * repairs.  So a worker checks each model in a transaction of its own, and the error is
 * raised after the last one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "catalog/lock.h"
#include "commands/scheduled_checks.h"
#include "run/dispatch.h"
#include "run/step.h"
#include "run/worker/pool.h"
#include "util/scope.h"
#include "util/strings.h"

#define FAILURES_LISTED 20

/* One check of one model. */
typedef struct CheckJob
{
	ScheduledCheck check;
	Oid role;
	int32 model_id;
} CheckJob;

typedef struct ScheduledCheckState
{
	const CheckJob *job;
	const RunRequest *request;
	MemoryContext context; /* of the next two */
	char *name;
	char *failure;
} ScheduledCheckState;

typedef struct CheckPoolState
{
	CheckJob job; /* the last one started */
	const List *models;
	int next;
	List *failures;
} CheckPoolState;

extern PGDLLEXPORT void incr_check_job(PoolWorker *worker, const void *job);

static const char *const failure_queries[] = {
	[SCHEDULED_CHECK_TEST] =
		"SELECT string_agg(format('test \"%s\" has %s failures', test, failures), ', ')"
		" FROM incr.test($1, $2, $3) WHERE status = 'fail'",
	[SCHEDULED_CHECK_VERIFY] =
		"SELECT CASE WHEN NOT ok AND NOT repaired THEN"
		" format('%s rows missing, %s extra, %s differing', missing, extra, differing)"
		" END FROM incr.verify($1, $2, $3, $4)",
};

static SqlArg
range_bound(const char *typed)
{
	return ARG_TEXT(typed[0] != '\0' ? typed : NULL);
}

static void
check_model(void *arg)
{
	ScheduledCheckState *state = arg;
	const CheckJob *job = state->job;
	const Model *model = model_by_id(job->model_id, VERSION_LIVE);
	const char *failure;
	SavedContext scope;

	if (model == NULL || !model->options.enabled)
		return;
	state->name = MemoryContextStrdup(state->context, model->name);
	if (job->check == SCHEDULED_CHECK_VERIFY && !lock_run(model, false, false))
	{
		ereport(NOTICE, (errmsg("model \"%s\" is being run, and is not verified", model->name)));
		return;
	}
	scope = scope_enter(job->role);
	failure = sql_text(
		sql_run(failure_queries[job->check],
				SQL_ARGS(ARG_TEXT(sql_relation_name(model->relid)),
						 range_bound(state->request->start), range_bound(state->request->end),
						 ARG_BOOL(state->request->repair))),
		0, 1);
	scope_leave(scope);
	if (failure != NULL)
		state->failure = MemoryContextStrdup(state->context, failure);
}

/* Says what is wrong with the model; or returns an empty string. */
static const char *
run_check(const CheckJob *job, const RunRequest *request, bool commits)
{
	ScheduledCheckState state = {job, request, CurrentMemoryContext, "?"};
	const ErrorData *error = step_attempt(&(RunMode){request, commits}, check_model, &state);

	if (error == NULL && state.failure == NULL)
		return "";
	return psprintf("\"%s\": %s", state.name, error != NULL ? failure_text(error) : state.failure);
}

void
incr_check_job(PoolWorker *worker, const void *job)
{
	appendStringInfoString(&worker->result, run_check(job, worker->request, true));
}

static bool
has_check(WorkerPool *pool)
{
	const CheckPoolState *state = pool->arg;

	return state->next < list_length(state->models);
}

static void
start_check(WorkerPool *pool, int worker, void *job)
{
	CheckPoolState *state = pool->arg;

	state->job.model_id = ((Model *) list_nth(state->models, state->next++))->model_id;
	*(CheckJob *) job = state->job;
}

static void
end_check(WorkerPool *pool, int worker, const char *failure)
{
	CheckPoolState *state = pool->arg;

	if (failure[0] != '\0')
		state->failures = lappend(state->failures, pstrdup(failure));
}

void
scheduled_checks_run(ScheduledCheck check, const RunRequest *request, const List *models)
{
	CheckPoolState state = {{check, GetUserId()}, models};
	WorkerPool pool = {.function = "incr_check_job",
					   .request = request,
					   .size = 1,
					   .job_size = sizeof(CheckJob),
					   .has_job = has_check,
					   .start_job = start_check,
					   .end_job = end_check,
					   .arg = &state};
	CheckJob job;
	int count;

	if (statement_stands_alone() && !XactReadOnly)
		(void) pool_run(&pool);

	/* If no worker has done them, they are done inline. */
	while (has_check(&pool))
	{
		start_check(&pool, 0, &job);
		end_check(&pool, 0, run_check(&job, request, false));
	}

	count = list_length(state.failures);
	if (count > 0)
		ereport(
			ERROR,
			(errcode(check == SCHEDULED_CHECK_TEST ? ERRCODE_CHECK_VIOLATION
												   : ERRCODE_DATA_EXCEPTION),
			 errmsg("%d %s %s", count, count == 1 ? "model" : "models",
					check == SCHEDULED_CHECK_TEST ? "failed a data test" : "failed verification"),
			 errdetail_internal("%s",
								text_join(list_truncate(state.failures, FAILURES_LISTED), "\n")),
			 check == SCHEDULED_CHECK_TEST
				 ? errhint("The view incr.test_results has a sample of the bad rows.")
				 : errhint("A model also differs while it is stale. Run it, or let the schedule "
						   "repair it.")));
}
