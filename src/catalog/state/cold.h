/*
 * cold.h
 *	  Cold storage: its times, its detached partitions, and the source rows that its batches had.
 *
 * Writers hold the model's run lock.
 */
#ifndef INCR_CATALOG_STATE_COLD_H
#define INCR_CATALOG_STATE_COLD_H

#include "nodes/pg_list.h"

#include "catalog/model.h"
#include "slice/range.h"

typedef enum ColdKind
{
	COLD_CLOSED = 'c',	 /* no run reads or writes their rows */
	COLD_REOPENED = 'r', /* they are closed again once a backfill is done with them */
	COLD_MISSED = 'm',	 /* a run would have recomputed them, had they not been closed */
} ColdKind;

extern RangeSet *cold_read(int32 version_id, ColdKind kind);
extern void cold_add(int32 version_id, ColdKind kind, const RangeSet *ranges);
extern void cold_remove(int32 version_id, ColdKind kind, const RangeSet *ranges);

/*
 * Turn the stale batches in closed times into built ones, and record their times as missed.
 * Returns the number of such batches.
 */
extern int64 cold_absorb_stale(int32 version_id);

extern int64 cold_row_count(int32 version_id, const RangeSet *ranges);
extern List *cold_entries(int32 version_id, TimeRange range); /* of BatchState, in order */
extern void cold_record_removal(int32 version_id,
								TimeRange range); /* its rows have left the table */

/* The partitions that cold storage has detached from a model, which still follow its rights. */
extern void cold_record_detached(int32 model_id, Oid partition);
extern List *cold_detached_partitions(int32 model_id);
extern void cold_forget_detached(void); /* those that are dropped, or whose model is */

#define COUNT_UNKNOWN (-1)

/* A count of source rows holds for all versions of a model, until a run builds its batch again. */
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
