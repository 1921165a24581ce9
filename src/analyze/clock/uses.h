/*
 * uses.h
 *	  A mirror's query that reads the clock.
 *
 * One run has one time.  The clock is then like a source, which changes from one run to the next.
 */
#ifndef INCR_ANALYZE_CLOCK_USES_H
#define INCR_ANALYZE_CLOCK_USES_H

#include "analyze/compile.h"

/* What now() and incr.run_started_at() give. */
typedef struct ClockReading
{
	TimestampTz now;
	TimestampTz as_of;
} ClockReading;

typedef struct Clock
{
	ClockReading reading; /* of this run */
	char *unstable;		  /* why the query cannot be followed, as a phrase; or NULL */
	List *uses;			  /* of ClockUse; NIL if it has only audit columns */
} Clock;

/* Put the run's time in the query, and add its audit columns to compiled->unchecked. */
extern void clock_resolve(CompiledModel *compiled);

/* NULL if the query does not read the clock. */
extern Clock *clock_follow(const CompiledModel *compiled);

/* Whether any value that the query takes from the clock was different at another reading. */
extern bool clock_differs(const Clock *clock, ClockReading other);

/* The first midnight within a year at which a value such as current_date changes; or DT_NOEND. */
extern TimestampTz clock_next_change(const Clock *clock);

/* Gets the values of some columns, in rows of a source that count as changed. */
typedef void (*ChangedRowsCallback)(const Source *source, Rows *rows, void *arg);

/*
 * Find the rows for which a condition on the clock has changed since another reading, with their
 * detailed columns or else their captured ones.  Returns why that is not enough, as a phrase; or
 * NULL.
 */
extern char *clock_find_changed_rows(const Clock *clock, ClockReading other, const List *sources,
									 ChangedRowsCallback callback, void *arg);

#endif
