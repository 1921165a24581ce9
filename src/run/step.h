/*
 * step.h
 *	  The steps of a run, each of which succeeds or fails as a whole.
 *
 * A step is a transaction in a worker, and a subtransaction inline.  Its memory is freed when it
 * ends.  These functions return its error, or NULL; a cancel is not caught.
 */
#ifndef INCR_RUN_STEP_H
#define INCR_RUN_STEP_H

#include "run/run.h"

typedef void (*StepFunction)(RunState *run, void *arg);

extern ErrorData *step_attempt(const RunMode *mode, void (*function)(void *arg), void *arg);
extern ErrorData *step_as_owner(RunState *run, StepFunction function, void *arg);

/*
 * step_as_owner, tried a few times if it meets a deadlock or a lock timeout.  Before each new try,
 * *run and *arg are put back as they were.  Anything else that it changes must be safe to repeat.
 */
extern ErrorData *step_retry(RunState *run, StepFunction function, void *arg, Size arg_size);

/* step_attempt, but the error is raised. */
extern void step_require(const RunMode *mode, void (*function)(void *arg), void *arg);

/* Lock a version's relation, or raise an error if it has been dropped. */
extern void step_hold_version(const Model *model);

#endif
