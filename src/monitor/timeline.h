/*
 * timeline.h
 *	  A calendar of a model's batches, as lines of text.
 */
#ifndef INCR_MONITOR_TIMELINE_H
#define INCR_MONITOR_TIMELINE_H

#include "catalog/model.h"
#include "slice/timestamp.h"

typedef struct TimelineRow
{
	const char *period; /* NULL for the ruler, which comes first, and the legend, which is last */
	const char *batches;
	int64 row_count;
} TimelineRow;

/* The periods from the one of start up to end, which may be infinite.  It locks no user's table. */
extern List *timeline_make(const Model *model, ZonedTime start, ZonedTime end);

#endif
