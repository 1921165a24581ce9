/*
 * batch_keys.h
 *	  Recomputing the changed keys of batches, in place of the whole batches.
 */
#ifndef INCR_RUN_UNIT_BATCH_KEYS_H
#define INCR_RUN_UNIT_BATCH_KEYS_H

#include "run/run.h"

/* Do the batches that need only some keys.  Returns the rest of the plan. */
extern RunPlan *batch_keys_run(RunState *run, const RunPlan *plan);

#endif
