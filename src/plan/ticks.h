/*
 * ticks.h
 *	  Claiming what the clock has changed since the last run.
 */
#ifndef INCR_PLAN_TICKS_H
#define INCR_PLAN_TICKS_H

#include "plan/invalidation.h"

/*
 * A Changes for each set of rows that count as changed; one with no source stands for everything.
 * Unless it only peeks it records the time, so the caller must mark them in the same transaction.
 */
extern List *clock_changes_consume(const CompiledModel *compiled, const Tracking *tracking,
								   bool peek);

/* What the clock has changed in a mirror, tracked or not, as a phrase; or NULL.  It spoils the
 * recipe. */
extern char *clock_changes_why_stale(const CompiledModel *compiled);

#endif
