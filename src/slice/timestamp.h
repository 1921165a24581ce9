/*
 * timestamp.h
 *	  Times as people type and read them.
 */
#ifndef INCR_SLICE_TIMESTAMP_H
#define INCR_SLICE_TIMESTAMP_H

#include "utils/timestamp.h"

#include "slice/calendar.h"

/* One time, on both kinds of axis.  It may be infinite. */
typedef struct ZonedTime
{
	TimestampTz instant;
	Timestamp wall;
} ZonedTime;

/* Text with no offset is in the zone.  what names the argument or option, for errors. */
extern ZonedTime zoned_time_parse(const char *text, const char *zone, const char *what);
extern ZonedTime zoned_time_of_instant(TimestampTz instant, const char *zone);

/* Raise the error that zoned_time_parse would for an ambiguous time.  Any other text passes. */
extern void zoned_time_refuse_ambiguous(const char *text, const char *what);

/* Text that zoned_time_parse reads back, with an offset only if it needs one. */
extern char *zoned_time_to_text(ZonedTime time, const char *zone);

/* Between times and a calendar's axis. A time beyond the axis gives its nearest end. */
extern TimePoint zoned_time_to_point(ZonedTime time, const Calendar *calendar);
extern TimestampTz point_to_instant(TimePoint point, const Calendar *calendar, const char *zone);

/* For messages: a point in wall-clock time, with no more digits than it needs. */
extern char *point_to_text(TimePoint point, const Calendar *calendar);

#endif
