/*
 * batch_keys.h
 *	  Choosing the changed batches in which only some keys need be recomputed.
 */
#ifndef INCR_PLAN_BATCH_KEYS_H
#define INCR_PLAN_BATCH_KEYS_H

#include "plan/plan.h"

/*
 * Of the batches that are stale only by changes that name their keys, those that are worth it.
 * Sets the plan's keys.
 */
extern RangeSet *batch_keys_batches(const Planning *planning, const RangeSet *batches);

/* A copy in the current memory context; NULL gives NULL. */
extern InnerKeys *batch_keys_copy_keys(const InnerKeys *keys);

#endif
