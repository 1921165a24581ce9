/*
 * unit.h
 *	  One unit of a run.
 */
#ifndef INCR_RUN_UNIT_UNIT_H
#define INCR_RUN_UNIT_UNIT_H

#include "run/run.h"
#include "write/routine.h"

/* Supplies the rows of a batch; or NULL, to have them computed. */
typedef Rows *(*RowSupplier)(const Unit *unit, void *arg);

/* Outside a step.  fetch may be NULL.  A failure goes to the run's result. */
extern void unit_run(RunState *run, const Unit *unit, RowSupplier fetch, void *arg);

/* Outside a step: stop the run if all other units would fail too, and say whether it did. */
extern bool unit_failure_stops_run(RunState *run, const ErrorData *error);

/* In a step: test and write rows.  unit is NULL for a history, and for a part of a unit. */
extern RowCounts unit_write(RunState *run, const Unit *unit, const CompiledModel *compiled,
							WriteContext *context);

/* Compute, test and write one of the slices of a step, and add to the counts of those before it. */
extern void unit_write_part(RunState *run, const CompiledModel *compiled, Slice slice,
							RowCounts *counts);

/*
 * Record, in the step that wrote them: a range of batches, a set of keys, and the run's progress.
 */
extern void unit_record(const RunState *run, const CompiledModel *compiled, BatchState entry);
extern void unit_record_keys(const RunState *run, const Unit *unit, RowCounts counts);
extern void unit_log(RunState *run, int64 batches, RowCounts rows);

#endif
