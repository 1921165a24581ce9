/*
 * step.c
 *	  The steps of a run, each of which succeeds or fails as a whole.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/wait_event.h"

#include "instrument/instrument.h"
#include "run/datatest/new_rows.h"
#include "run/result.h"
#include "run/step.h"
#include "util/citus.h"
#include "util/scope.h"

/* For a step that loses a deadlock, or gives up on a lock. */
#define TRIES 3
#define PAUSE_MS 100L

typedef struct OwnerStepContext
{
	RunState *run;
	StepFunction function;
	void *arg;
	ErrorData *error;
} OwnerStepContext;

static ErrorData *
attempt_transaction(void (*function)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		/*
		 * A crash may lose the last steps, but only whole ones, and before the caller hears.  Not
		 * so with Citus, whose data nodes would have committed their part.
		 */
		if (!citus_is_installed())
			set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
							  GUC_ACTION_LOCAL, true, 0, false);
		/* This snapshot keeps vacuum from the toasted values of rows that the step holds on to. */
		PushActiveSnapshot(GetTransactionSnapshot());
		function(arg);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	pgstat_report_stat(false);

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

static ErrorData *
copy_error(const ErrorData *error)
{
	ErrorData *copy = palloc0(sizeof(ErrorData));

	copy->elevel = ERROR;
	copy->sqlerrcode = error->sqlerrcode;
	copy->message = pstrdup(error->message);
	copy->detail = error->detail != NULL ? pstrdup(error->detail) : NULL;
	copy->hint = error->hint != NULL ? pstrdup(error->hint) : NULL;
	return copy;
}

ErrorData *
step_attempt(const RunMode *mode, void (*function)(void *arg), void *arg)
{
	MemoryContext step_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(step_context);
	ErrorData *error =
		mode->commits ? attempt_transaction(function, arg) : try_in_subxact(function, arg);

	MemoryContextSwitchTo(context);
	if (error != NULL)
		error = copy_error(error);
	MemoryContextDelete(step_context);
	if (error != NULL && mode->is_small_run)
		ThrowErrorData(error);
	return error;
}

void
step_require(const RunMode *mode, void (*function)(void *arg), void *arg)
{
	ErrorData *error = step_attempt(mode, function, arg);

	if (error != NULL)
		ThrowErrorData(error);
}

void
step_hold_version(const Model *model)
{
	LockRelationOid(model->relid, AccessShareLock);
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(model->relid)))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("model \"%s\" was dropped during its run", model->name)));
}

static void
call_as_owner(void *arg)
{
	const OwnerStepContext *step = arg;
	const Model *model = step->run->model;
	bool was_forbidden = query_macro_calls_forbidden();
	SavedContext scope;

	step_hold_version(model);
	scope = model_enter(model);
	query_forbid_macro_calls(true);
	step->function(step->run, step->arg);
	query_forbid_macro_calls(was_forbidden);
	scope_leave(scope);
}

static void
attempt_as_owner(void *arg)
{
	OwnerStepContext *step = arg;

	step->error = step_attempt(step->run->mode, call_as_owner, step);
}

ErrorData *
step_as_owner(RunState *run, StepFunction function, void *arg)
{
	OwnerStepContext step = {run, function, arg, NULL};
	ResourceUsage usage = instrument_measure(run->model, attempt_as_owner, &step);

	result_step(run, usage, step.error != NULL);
	test_results_save(run);
	return step.error;
}

/* The other transaction needs a moment to take the lock that the step has let go of. */
static void
pause_before_retry(const RunState *run, const ErrorData *error, int tries)
{
	ereport(NOTICE, (errmsg("model \"%s\" tries again: %s", run->model->name, error->message)));
	(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, tries * PAUSE_MS,
					 PG_WAIT_EXTENSION);
	CHECK_FOR_INTERRUPTS();
}

ErrorData *
step_retry(RunState *run, StepFunction function, void *arg, Size arg_size)
{
	RunState run_before = *run;
	void *arg_before = arg_size > 0 ? memcpy(palloc(arg_size), arg, arg_size) : NULL;
	ErrorData *error = step_as_owner(run, function, arg);

	for (int tries = 1; tries < TRIES && error != NULL && failure_is_contention(error); tries++)
	{
		*run = run_before;
		if (arg_before != NULL)
			memcpy(arg, arg_before, arg_size);
		pause_before_retry(run, error, tries);
		error = step_as_owner(run, function, arg);
	}
	if (arg_before != NULL)
		pfree(arg_before);
	return error;
}
