/*
 * span.c
 *	  Sets of the values of a time expression.
 */
#include "postgres.h"

#include "analyze/span.h"

Span
span_from_axis(const RangeSet *ranges)
{
	Span span = {rangeset_within(ranges, RANGE_DATED), rangeset_overlaps(ranges, RANGE_UNDATED)};

	if (span.has_null)
	{
		rangeset_add(span.ranges, (TimeRange){DT_NOBEGIN, AXIS_START});
		rangeset_add(span.ranges, (TimeRange){AXIS_END, DT_NOEND});
	}
	return span;
}
