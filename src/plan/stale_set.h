/*
 * stale_set.h
 *	  What is stale in a version of a model: finding it, and storing it.
 */
#ifndef INCR_PLAN_STALE_SET_H
#define INCR_PLAN_STALE_SET_H

#include "catalog/state/batch_state.h"
#include "plan/cold_storage.h"
#include "plan/invalidation.h"

typedef enum Reason
{
	REASON_NEVER_BUILT,
	REASON_FAILED,
	REASON_CHANGED,
	REASON_INVALIDATED,
	REASON_RECENT,
	REASON_BACKFILL,
	REASON_FULL_REFRESH,
	REASON_BEFORE_BEGIN,
	REASON_PAST_MARK,
	REASON_NEW_ROWS,
	REASON_EMPTIED,
	REASON_EVERYTHING, /* the plan has a phrase for it */
} Reason;

/* The stale keys of the batches that are recomputed by keys. */
typedef struct BatchKeys
{
	List *columns;
	List *sets; /* packed */
	int64 count;
} BatchKeys;

/* Everything, or ranges, or keys, or keys within ranges. */
typedef struct StaleSet
{
	const CompiledModel *compiled;
	const RunSpec *spec;
	const Tracking *tracking;
	const BatchSummary *stored; /* the batch state as earlier runs left it */
	int64 table_rows;			/* that are not cold */

	/* What the run is to recompute.  A model without batches has only RANGE_ALL. */
	char *everything; /* why all is, as a phrase; or NULL */
	RangeSet *due;
	Reason reason;		   /* for that, in a model without batches */
	RangeSet *by_keys;	   /* due batches in which these keys are enough: */
	BatchKeys *batch_keys; /* or NULL */
	List *key_sets;		   /* of StoredKeySet; new ones get their ids when they are stored */
	RangeSet *expired;	   /* times before begin that may hold rows */

	/* What stale_set_store writes. */
	RangeSet *changed;
	RangeSet *invalidated;
	RangeSet *doubted; /* times before begin that the batch state may be wrong about; or NULL */
	bool drops_keys;   /* those that are stored are replaced, or all is stale */
	Rows *new_keys;	   /* each of key_sets packed, if they are new; or NULL */
	ColdReopening *reopening; /* or NULL */
	Invalidation *found;	  /* what all this comes from; NULL for a history */
	int64 cold_changes;		  /* set by storing: stale batches that are cold, and so are left */
} StaleSet;

/* It writes nothing, and needs no lock but that on the model's relation. */
extern StaleSet *stale_set_find(const CompiledModel *compiled, const RunSpec *spec,
								const Tracking *tracking);

/*
 * Consume the changes that were found and store what they make stale, in one transaction, so that
 * the next run does what this one leaves.  The caller has held the run lock since before the find.
 */
extern void stale_set_store(StaleSet *stale);
extern void stale_set_store_keys(StaleSet *stale); /* one part of that */

#endif
