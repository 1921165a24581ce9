/*
 * calendar.h
 *	  Cutting the time axis into batches.
 */
#ifndef INCR_SLICE_CALENDAR_H
#define INCR_SLICE_CALENDAR_H

#include "pgtime.h"

#include "slice/range.h"

#define CALENDAR_ORIGIN (366 * USECS_PER_DAY) /* 2001-01-01: a Monday, and a first of January */

/*
 * The edges are where the wall clock shows the origin plus a multiple of the size, or jumps over
 * such a time.  When the clock goes back, an edge is repeated only if the size is not whole days.
 * Both ends of the axis are edges too, and the undated rows count as one batch after it.
 */
typedef struct Calendar
{
	Interval size;	  /* just one of its months, days and time is set */
	TimePoint origin; /* a wall-clock time; for months, no later than the 28th */
	pg_tz *zone;	  /* NULL if the axis itself is wall-clock time */
} Calendar;

extern TimeRange calendar_batch(const Calendar *calendar, TimePoint point); /* the one it is in */
extern TimePoint calendar_floor(const Calendar *calendar, TimePoint point);
extern TimePoint calendar_ceil(const Calendar *calendar, TimePoint point);
extern TimeRange calendar_widen(const Calendar *calendar, TimeRange range);

/* Step to the set's next batch, starting from an empty range at AXIS_START.  False at the end. */
extern bool calendar_next_batch(const Calendar *calendar, const RangeSet *set, TimeRange *batch);

/* The number of batches in a range that starts on an edge.  The undated rows are none. */
extern int64 calendar_count(const Calendar *calendar, TimeRange range);

/* A size in microseconds, with the shortest month for a month. */
extern int64 calendar_span(const Interval *size);
extern bool calendar_size_divides(const Interval *size, const Interval *multiple);

extern TimePoint calendar_wall_clock(const Calendar *calendar, TimePoint point);
extern int calendar_day_of_month(TimePoint wall);

/* Split a wall-clock time into the number of its month and the time since that began; and back. */
extern int64 calendar_month(TimePoint wall, int64 *remainder);
extern TimePoint calendar_month_start(int64 month);

static inline int64
floor_div(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

#endif
