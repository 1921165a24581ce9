/*
 * batch_scan.h
 *	  Finding out which batches hold rows, and how best to read them.
 */
#ifndef INCR_PLAN_BATCH_SCAN_H
#define INCR_PLAN_BATCH_SCAN_H

#include "analyze/compile.h"
#include "slice/timestamp.h"

/*
 * The batches among these that may hold rows; the others do not.  Raises an error if more than
 * limit do.
 */
extern RangeSet *batch_scan_batches(const CompiledModel *compiled, const RangeSet *ranges,
									int64 limit);

/*
 * A query with a window has an answer only for one batch at a time.  These are the times that it
 * has one for: from begin, or the first batch that was built, to now.  With neither, from AXIS_END.
 */
extern TimeRange batch_scan_windows(const CompiledModel *compiled, ZonedTime now);

/* A query for the time of each row: of the result if exact, or else of a source. */
extern Query *batch_scan_query(const CompiledModel *compiled, const RangeSet *ranges, bool exact);

/* The number of the result's rows in these ranges. */
extern int64 batch_scan_count(const CompiledModel *compiled, const RangeSet *ranges);

/* Whether one query for all these batches, count of them, is much cheaper than one for each. */
extern bool batch_scan_prefers_one_scan(const CompiledModel *compiled, const RangeSet *batches,
										int64 count);

/* The error that the query raises even for a time with no rows, so for any batch; or NULL. */
extern ErrorData *batch_scan_general_failure(const CompiledModel *compiled);

#endif
