/*
 * watermark.h
 *	  The one unit of a history's run.  For this folder only.
 */
#ifndef INCR_RUN_UNIT_WATERMARK_H
#define INCR_RUN_UNIT_WATERMARK_H

#include "plan/history/watermark.h"
#include "run/run.h"

typedef struct Advance
{
	RowCounts counts;
	bool idle;	   /* it found nothing to do */
	char *message; /* in the run's memory; or NULL */
} Advance;

/* Read the new rows, write them, and record that, in the caller's step. */
extern Advance advance_history(Run *run);

/* What advance.c and advance_late.c know during that. */
typedef struct HistoryUnit
{
	Run *run;
	const Recipe *recipe;
	const Recipe *unfiltered; /* NULL if late rows cannot be looked for */
	HistoryState state;
	const Const *mark;	/* as the last run left it, even if this one reads everything; or NULL */
	const Const *start; /* the rows below it are not read unless there is a reason; or NULL */
	Lateness lateness;
	Held *held;
	int64 table_rows; /* that the runs have left in it, this one too */
	RowCounts counts;
	Increment *increment; /* the new rows */
} HistoryUnit;

/* advance.c: write some rows of a recipe.  groups is NULL, or from advance_groups. */
extern void advance_write(HistoryUnit *unit, const Recipe *recipe, const Increment *increment,
						  Groups *groups);
extern Groups *advance_groups(const HistoryUnit *unit);

/* Whether the late rows that tracking saw are read with the new ones, by the same query. */
static inline bool
advance_reads_changed_rows(const HistoryUnit *unit)
{
	return unit->unfiltered != NULL && !unit->unfiltered->history->stands_for_filter;
}

/* advance_late.c: find and write the rows below the mark that reading from there did not give. */
extern void advance_late_rows(HistoryUnit *unit);

#endif
