/*
 * source_count.h
 *	  How many source rows each cold batch had.
 *
 * A count holds for all versions of a model, until a run builds its batch again.  Writers hold the
 * model's run lock.
 */
#ifndef INCR_CATALOG_STATE_SOURCE_COUNT_H
#define INCR_CATALOG_STATE_SOURCE_COUNT_H

#include "catalog/model.h"
#include "slice/range.h"

#define COUNT_UNKNOWN (-1)

typedef struct StoredBatch
{
	TimeRange range;
	int64 rows;
	int64 source_rows; /* or COUNT_UNKNOWN */
	bool is_counted;   /* a count was tried */
} StoredBatch;

/* The dated batches that hold rows, in order.  A count holds only for the same text of sources. */
extern List *source_count_batches(const Model *model, const char *sources);

extern void source_count_store(const Model *model, const char *sources, const StoredBatch *batch);

#endif
