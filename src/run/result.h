/*
 * result.h
 *	  Adding up what the workers of a run have done, why, and at what cost.
 */
#ifndef INCR_RUN_RESULT_H
#define INCR_RUN_RESULT_H

#include "run/run.h"

extern RunResult result_read(RunCounters *counters);
extern void result_add(RunState *run, int64 batches, int64 keys, RowCounts rows);
extern void result_fail(RunState *run, const char *what, const ErrorData *error, int64 failed);
extern void result_stop(RunState *run, const ErrorData *error);
extern void result_step(RunState *run, ResourceUsage usage, bool failed);
extern void result_reason(RunState *run, const char *reason);
extern void result_plan(RunState *run, const RunPlan *plan);

/* compiled_compute, which also measures the event times of the rows. */
extern Rows *result_compute(const CompiledModel *compiled, Slice slice);

/* Add the reason and the cost of a unit to the state of its batch. */
extern BatchState result_batch(const CompiledModel *compiled, const Unit *unit, RowCounts counts,
							   BatchState entry);

extern void progress_update(const RunState *run);
extern void progress_report(Progress *progress, bool is_inline); /* at most every few seconds */

#endif
