/*
 * range.h
 *	  The time axis of a model, and sets of ranges on it.
 *
 * A point is a count of microseconds, as in Timestamp.  For a timestamptz column it is an instant;
 * for a timestamp or a date it is the wall-clock value itself.  The axis covers the years 1 to
 * 9999, so that arithmetic near it never overflows.  Every other value (NULL, infinite, or outside
 * those years) is "undated" and maps to the one point AXIS_END.  A range that ends past AXIS_END
 * therefore includes the undated rows.
 */
#ifndef INCR_SLICE_RANGE_H
#define INCR_SLICE_RANGE_H

#include "datatype/timestamp.h"

typedef int64 TimePoint;

#define AXIS_START (INT64CONST(-730119) * USECS_PER_DAY) /* 0001-01-01 */
#define AXIS_END (INT64CONST(2921940) * USECS_PER_DAY)	 /* 10000-01-01 */

/* Half-open. */
typedef struct TimeRange
{
	TimePoint start;
	TimePoint end;
} TimeRange;

#define RANGE_DATED ((TimeRange){AXIS_START, AXIS_END})
#define RANGE_UNDATED ((TimeRange){AXIS_END, DT_NOEND})
#define RANGE_ALL ((TimeRange){AXIS_START, DT_NOEND})

/* Ranges in order, none empty, and no two touching. */
typedef struct RangeSet
{
	int count;
	int capacity;
	TimeRange *ranges;
} RangeSet;

extern bool axis_accepts_type(Oid type); /* date, timestamp or timestamptz */
extern TimePoint axis_from_datum(Datum value, bool isnull, Oid type);
extern Datum axis_to_datum(TimePoint point, Oid type); /* a date is rounded up */

extern RangeSet *rangeset_create(void);
extern RangeSet *rangeset_of(TimeRange range);
extern RangeSet *rangeset_copy(const RangeSet *set);
extern void rangeset_add(RangeSet *set, TimeRange range);
extern void rangeset_add_all(RangeSet *set, const RangeSet *other);
extern void rangeset_remove(RangeSet *set, TimeRange range);
extern void rangeset_remove_all(RangeSet *set, const RangeSet *other);
extern RangeSet *rangeset_within(const RangeSet *set, TimeRange range);
extern bool rangeset_contains(const RangeSet *set, TimePoint point);
extern bool rangeset_overlaps(const RangeSet *set, TimeRange range);

/* The first point of the set from this one on; DT_NOEND if there is none. */
extern TimePoint rangeset_next(const RangeSet *set, TimePoint point);

/* A superset of at most limit ranges, made by closing the narrowest gaps. */
extern RangeSet *rangeset_coarsen(const RangeSet *set, int limit);

#endif
