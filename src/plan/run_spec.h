/*
 * run_spec.h
 *	  What one run of one model is asked to achieve.
 */
#ifndef INCR_PLAN_RUN_SPEC_H
#define INCR_PLAN_RUN_SPEC_H

#include "analyze/query.h"
#include "slice/timestamp.h"

typedef enum Command
{
	COMMAND_RUN,
	COMMAND_BACKFILL, /* also run_model with a range */
	COMMAND_RETRY,
} Command;

typedef struct RunSpec
{
	Command command;
	bool full_refresh;
	ZonedTime as_of;
	ZonedTime start; /* of a backfill; infinite where it is open */
	ZonedTime end;

	/* Of a history, whose watermark's type says how to read them; empty where it is open. */
	const char *typed_start;
	const char *typed_end;
	bool repair; /* a backfill that removes no row from a history */
} RunSpec;

static inline bool
goal_has_range(const RunSpec *spec)
{
	return spec->typed_start[0] != '\0' || spec->typed_end[0] != '\0';
}

/* The range of a backfill on an axis.  With neither end given, it has the undated rows too. */
static inline TimeRange
goal_range(const RunSpec *spec, const Calendar *calendar)
{
	if (spec->start.instant == DT_NOBEGIN && spec->end.instant == DT_NOEND)
		return RANGE_ALL;
	return (TimeRange){zoned_time_to_point(spec->start, calendar),
					   zoned_time_to_point(spec->end, calendar)};
}

#endif
