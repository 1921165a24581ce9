/*
 * watermark.h
 *	  The one unit of a history's run.  For this folder only.
 */
#ifndef INCR_RUN_UNIT_WATERMARK_H
#define INCR_RUN_UNIT_WATERMARK_H

#include "plan/history/watermark.h"
#include "run/run.h"

typedef struct WatermarkUnitResult
{
	RowCounts counts;
	bool idle;	   /* it found nothing to do */
	char *message; /* in the run's memory; or NULL */
} WatermarkUnitResult;

/* Read the new rows, write them, and record that, in the caller's step. */
extern WatermarkUnitResult watermark_unit_run(RunState *run);

/* The state of that, which late_rows.c shares. */
typedef struct HistoryUnit
{
	RunState *run;
	const CompiledModel *compiled;
	const CompiledModel *unfiltered; /* NULL if late rows cannot be looked for */
	HistoryState state;
	const Const *mark;	/* as the last run left it, even if this one reads everything; or NULL */
	const Const *start; /* the rows below it are not read unless there is a reason; or NULL */
	LateKeys late_keys;
	Held *held;
	int64 table_rows; /* that the runs have left in it, this one too */
	RowCounts counts;
	NewRows *new_rows;
} HistoryUnit;

/* Write some rows.  groups is NULL, or from watermark_unit_groups. */
extern void watermark_unit_write(HistoryUnit *unit, const CompiledModel *compiled,
								 const NewRows *new_rows, Groups *groups);
extern Groups *watermark_unit_groups(const HistoryUnit *unit);

/* Whether the late rows that tracking saw are read with the new ones, by the same query. */
static inline bool
watermark_unit_reads_changed_rows(const HistoryUnit *unit)
{
	return unit->unfiltered != NULL && !unit->unfiltered->history->stands_for_filter;
}

/* late_rows.c: find and write the rows below the mark that reading from there did not give. */
extern void watermark_unit_late_rows(HistoryUnit *unit);

#endif
