/*
 * batch_keys.h
 *	  Choosing the changed batches in which only some keys need be recomputed.
 */
#ifndef INCR_PLAN_BATCH_KEYS_H
#define INCR_PLAN_BATCH_KEYS_H

#include "plan/plan.h"

/* Set stale->by_keys to those of the batches that are worth it, and stale->batch_keys. */
extern void batch_keys_find(StaleSet *stale, const RangeSet *batches);

/* A copy in the current memory context; NULL gives NULL. */
extern BatchKeys *batch_keys_copy(const BatchKeys *keys);

#endif
