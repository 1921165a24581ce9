/*
 * time_ranges.h
 *	  Carrying sets of times through time functions.
 *
 * The axis lumps all undated values into one point.  That cannot be carried through a function, so
 * here they keep their places: a range may start at DT_NOBEGIN or end at DT_NOEND, and then has no
 * bound on that side and includes the infinity.
 */
#ifndef INCR_LINEAGE_NODES_TIME_RANGES_H
#define INCR_LINEAGE_NODES_TIME_RANGES_H

#include "nodes/pg_list.h"
#include "pgtime.h"

#include "slice/range.h"

/* No step may move a time further than this. */
#define STEP_MAX_YEARS 1000
#define STEP_MAX_USECS (USECS_PER_DAY * 366 * STEP_MAX_YEARS)

typedef struct Span
{
	RangeSet *ranges;
	bool has_null;
} Span;

/* Every time function is a chain of these.  Each takes NULL, and only NULL, to NULL. */
typedef enum TimeStepKind
{
	STEP_SHIFT,		   /* add amount microseconds */
	STEP_SHIFT_MONTHS, /* add amount months */
	STEP_FLOOR,		   /* round down to origin plus a multiple of amount microseconds */
	STEP_FLOOR_MONTHS, /* round down to a multiple of amount months */
	STEP_ZONE,		   /* instant to wall clock, by an offset in force up to amount later */
	STEP_BAND,		   /* to any time whose images under earliest and latest enclose it */
	STEP_OPEN,		   /* to any time at all */
} TimeStepKind;

typedef struct TimeStep
{
	TimeStepKind kind;
	bool reversed; /* it leads from the result to the argument */
	int64 amount;
	TimePoint origin;
	pg_tz *zone;
	List *earliest;
	List *latest;
} TimeStep;

extern List *steps_reverse(const List *steps);
extern List *steps_shift(int64 amount);
extern List *steps_band(List *earliest, List *latest); /* NIL leaves that side open */

/* Whether a later argument may give an earlier result. */
extern bool steps_may_reorder(const List *steps);

/* Supersets of the results for some arguments, and of the arguments that give some results. */
extern TimeRange steps_image(const List *steps, TimeRange arguments);
extern Span steps_preimage(const List *steps, Span results);

/* Whether that preimage has no margin. */
extern bool steps_invert_tightly(const List *steps, Span results);

extern Span span_from_axis(const RangeSet *ranges);
extern TimeRange span_range_of(Datum value, Oid type); /* holds just this value, or little more */

#endif
