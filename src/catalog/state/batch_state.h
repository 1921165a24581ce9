/*
 * batch_state.h
 *	  Which slices of a model are built.
 *
 * Writers hold the model's run lock and, while a run has several workers, its write lock too.
 */
#ifndef INCR_CATALOG_STATE_BATCH_STATE_H
#define INCR_CATALOG_STATE_BATCH_STATE_H

#include "nodes/pg_list.h"

#include "catalog/run_log.h"
#include "slice/calendar.h"
#include "util/sql.h"

typedef enum BatchStatus
{
	BATCH_BUILT,
	BATCH_FAILED,
	BATCH_CHANGED,
	BATCH_INVALIDATED,
} BatchStatus;

#define BATCH_STATUSES (BATCH_INVALIDATED + 1)

typedef struct BatchState
{
	TimeRange range;
	int64 batches;
	int64 row_count;
	int64 run_id;
	TimePoint as_of;
	int64 duration;
	const char *error;			/* if set, the range failed, and keeps the rows that it had */
	const char *reason;			/* or NULL */
	const ResourceUsage *usage; /* NULL if it was not measured; then neither is the next */
	int64 rows_written;
} BatchState;

typedef struct BatchSummary
{
	RangeSet *ranges[BATCH_STATUSES];
	RangeSet *known; /* all of those */
	TimePoint first; /* the start of the first batch; AXIS_END if there is none */
	int64 row_count;
} BatchSummary;

extern BatchSummary *batch_state_summarize(int32 version_id);

/* The times that were built at least grace after they had passed. */
extern RangeSet *batch_state_settled(int32 version_id, const Calendar *calendar, Interval grace);

/* The entries in order of time, with no more than their range, counts, status and age. */
typedef struct BatchStateLine
{
	TimeRange range;
	BatchStatus status;
	int64 batches;
	int64 row_count;
	TimestampTz finished_at;
} BatchStateLine;

extern List *batch_state_lines(int32 version_id);

extern int64 batch_state_row_count(int32 version_id, TimeRange range);
extern TimePoint
batch_state_latest_batch(int32 version_id); /* that holds rows; AXIS_END if none does */

/* A model without batches has no calendar, and uses only RANGE_ALL. */
extern void batch_state_record(int32 version_id, const Calendar *calendar, const BatchState *entry);
extern void batch_state_set_status(int32 version_id, const Calendar *calendar, TimeRange range,
								   BatchStatus status);
extern void batch_state_erase(int32 version_id, const Calendar *calendar, TimeRange range);
extern void batch_state_adjust_row_count(int32 version_id, int64 change);

/* The same for the batch of a time, when a unit for another batch moves rows in or out. */
extern void batch_state_adjust_batch(int32 version_id, const Calendar *calendar, TimePoint point,
									 int64 change);

/*
 * An invalidation is written in the user's transaction and must not wait for a run, so it takes no
 * lock and goes to a table of its own.  It names the model, whose versions may change before it
 * commits.  The first version to take it leaves a copy for each of the others.
 */
extern void batch_state_invalidate(int32 model_id, TimeRange range);
extern RangeSet *batch_state_read_invalidations(int32 version_id);
extern RangeSet *batch_state_take_invalidations(int32 version_id);

/* The range in the first two columns of a result's row. */
extern TimeRange batch_state_range_in_row(const SqlResult *result, uint64 row);

#endif
