/*
 * invalidation.h
 *	  What has made a mirror stale since its last run.
 */
#ifndef INCR_PLAN_INVALIDATION_H
#define INCR_PLAN_INVALIDATION_H

#include "catalog/state/source_state.h"
#include "plan/tracking.h"
#include "util/sort.h"

typedef struct Invalidation
{
	char *everything;	   /* why all is stale, as a phrase; or NULL */
	RangeSet *changed;	   /* batches, by changes of sources or of the clock */
	RangeSet *invalidated; /* batches, by incr.invalidate */
	Sorter *keys;		   /* of a keyed model; or NULL */

	/* Of a microbatch model: the SourceChanges with details, and the batches that others touch. */
	List *detailed;
	RangeSet *changed_whole;

	/* For invalidation_consume. */
	const CapturedChanges *captured; /* NULL if the sources were left for the next run */
	bool guard_failed;
	bool clock_moved;
	SourceState *new_settings; /* or NULL */
} Invalidation;

/* It writes nothing.  Without reads_sources it looks only at the model itself, and the clock. */
extern Invalidation *invalidation_find(const CompiledModel *compiled, const Tracking *tracking,
									   bool reads_sources);
extern void invalidation_free(Invalidation *found); /* its keys and details */

/*
 * See to it that the same is not found again; the caller stores it in the same transaction. Returns
 * the batches that were invalidated, which may be more than were found.
 */
extern RangeSet *invalidation_consume(const CompiledModel *compiled, const Tracking *tracking,
									  const Invalidation *found);

#endif
