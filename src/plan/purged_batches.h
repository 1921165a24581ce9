/*
 * purged_batches.h
 *	  Finding the batches whose source has lost rows since they were built.
 */
#ifndef INCR_PLAN_PURGED_BATCHES_H
#define INCR_PLAN_PURGED_BATCHES_H

#include "analyze/compile.h"

/* The batches among these ranges that would lose rows if they were computed again. */
extern RangeSet *purge_find(const CompiledModel *compiled, const RangeSet *ranges);

/* Count the source rows of the cold batches that have no count yet. */
extern void purge_count_sources(const CompiledModel *compiled);

#endif
