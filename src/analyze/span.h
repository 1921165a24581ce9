/*
 * span.h
 *	  Sets of the values of a time expression.  Private to this folder.
 *
 * The axis lumps all undated values into one point.  That cannot be carried through a function, so
 * here they keep their places: a range may start at DT_NOBEGIN or end at DT_NOEND, and then has no
 * bound on that side and includes the infinity.
 */
#ifndef INCR_SPAN_H
#define INCR_SPAN_H

#include "slice/range.h"

typedef struct Span
{
	RangeSet *ranges;
	bool has_null;
} Span;

extern Span span_from_axis(const RangeSet *ranges);

#endif
