/*
 * persist.c
 *	  Trying a step again when it lost a deadlock, or gave up on a lock.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "run/run.h"
#include "util/failure.h"

#define TRIES 3
#define PAUSE_MS 100L

/* The other transaction needs a moment to take the lock that the step has let go of. */
static void
stand_back(const RunState *run, const ErrorData *error, int tries)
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
		stand_back(run, error, tries);
		error = step_as_owner(run, function, arg);
	}
	if (arg_before != NULL)
		pfree(arg_before);
	return error;
}
