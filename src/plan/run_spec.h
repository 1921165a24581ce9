/*
 * run_spec.h
 *	  What one run of one model is asked to achieve.
 */
#ifndef INCR_PLAN_RUN_SPEC_H
#define INCR_PLAN_RUN_SPEC_H

#include "analyze/query.h"
#include "slice/timestamp.h"

/* A request, resolved for one model.  Nothing changes it; a rebuild makes another. */
typedef struct RunSpec
{
	/* What to recompute.  One of these is true. */
	bool catches_up;	   /* all that is stale, as incr.run does */
	bool recomputes_range; /* the range below, stale or not, as incr.backfill does */
	bool only_failures;	   /* as incr.retry does */

	bool full_refresh;
	bool consumes_changes; /* of a mirror's sources */
	bool moves_watermark;  /* and consumes the changes of a history's sources */
	bool may_remove_rows;  /* from a history, or from cold storage */

	ZonedTime as_of;
	ZonedTime start; /* of the range; infinite where it is open */
	ZonedTime end;

	/* The same as text, since a history reads them as watermarks; empty where it is open. */
	const char *typed_start;
	const char *typed_end;
} RunSpec;

static inline bool
run_spec_has_range(const RunSpec *spec)
{
	return spec->typed_start[0] != '\0' || spec->typed_end[0] != '\0';
}

/* The range of a backfill on an axis.  With neither end given, it has the undated rows too. */
static inline TimeRange
run_spec_range(const RunSpec *spec, const Calendar *calendar)
{
	if (spec->start.instant == DT_NOBEGIN && spec->end.instant == DT_NOEND)
		return RANGE_ALL;
	return (TimeRange){zoned_time_to_point(spec->start, calendar),
					   zoned_time_to_point(spec->end, calendar)};
}

#endif
