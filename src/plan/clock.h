/*
 * clock.h
 *	  What the passing of time has changed in a mirror that reads the clock.
 */
#ifndef INCR_PLAN_CLOCK_H
#define INCR_PLAN_CLOCK_H

#include "plan/tracking.h"

/*
 * A SourceChanges for each set of rows that count as changed; one with no source stands for
 * everything.  It writes nothing; *moved says whether the stored reading is out of date.
 */
extern List *clock_find_changes(const CompiledModel *compiled, const Tracking *tracking,
								bool *moved);

/* The caller stores what those changes make stale in the same transaction. */
extern void clock_store_reading(const Model *model, const Tracking *tracking);

/* The same changes, tracked or not, as a phrase; or NULL.  compiled is of no use afterwards. */
extern char *clock_why_stale(const CompiledModel *compiled);

#endif
