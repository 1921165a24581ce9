/*
 * calendar.c
 *	  Cutting the time axis into batches.
 *
 * The server's date_trunc and interval arithmetic follow the client's zone and lose the repeated
 * hour, so this works from the zone's transitions.  The "grid" is the edges in wall-clock time.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "slice/calendar.h"

#define UNIX_EPOCH ((UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)

/* The offset from UTC at some instant, and its next change. */
typedef struct ZoneOffset
{
	int64 now;
	TimePoint until; /* DT_NOEND if it never changes */
	int64 then;
} ZoneOffset;

static ZoneOffset
offset_at(const Calendar *calendar, TimePoint instant)
{
	pg_time_t seconds = floor_div(instant - UNIX_EPOCH, USECS_PER_SEC);
	pg_time_t boundary;
	long before;
	long after;
	int is_dst;
	int found;

	if (calendar->zone == NULL)
		return (ZoneOffset){0, DT_NOEND, 0};

	found = pg_next_dst_boundary(&seconds, &before, &is_dst, &boundary, &after, &is_dst,
								 calendar->zone);
	if (found < 0)
		elog(ERROR, "could not find the offset of time zone \"%s\"",
			 pg_get_timezone_name(calendar->zone));
	if (found == 0)
		return (ZoneOffset){before * USECS_PER_SEC, DT_NOEND, 0};
	return (ZoneOffset){before * USECS_PER_SEC, boundary * USECS_PER_SEC + UNIX_EPOCH,
						after * USECS_PER_SEC};
}

TimePoint
calendar_wall_clock(const Calendar *calendar, TimePoint point)
{
	return point + offset_at(calendar, point).now;
}

int64
calendar_month(TimePoint wall, int64 *remainder)
{
	int64 days = floor_div(wall, USECS_PER_DAY);
	int year;
	int month;
	int day;

	j2date((int) (days + POSTGRES_EPOCH_JDATE), &year, &month, &day);
	*remainder = wall - (days - day + 1) * USECS_PER_DAY;
	return (int64) year * MONTHS_PER_YEAR + month - 1;
}

int
calendar_day_of_month(TimePoint wall)
{
	int64 remainder;

	(void) calendar_month(wall, &remainder);
	return (int) (remainder / USECS_PER_DAY) + 1;
}

TimePoint
calendar_month_start(int64 month)
{
	int64 year = floor_div(month, MONTHS_PER_YEAR);
	int day = date2j((int) year, (int) (month - year * MONTHS_PER_YEAR) + 1, 1);

	return (day - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
}

/* The number of the last grid point at or before a wall-clock time. */
static int64
grid_index(const Calendar *calendar, TimePoint wall)
{
	int64 origin_remainder;
	int64 remainder;
	int64 months;

	if (calendar->size.month == 0)
		return floor_div(wall - calendar->origin, calendar_span(&calendar->size));

	months = calendar_month(wall, &remainder) - calendar_month(calendar->origin, &origin_remainder);
	return floor_div(months - (remainder < origin_remainder), calendar->size.month);
}

static TimePoint
grid_point(const Calendar *calendar, int64 index)
{
	int64 remainder;
	int64 month;

	if (calendar->size.month == 0)
		return calendar->origin + index * calendar_span(&calendar->size);

	month = calendar_month(calendar->origin, &remainder) + index * calendar->size.month;
	return calendar_month_start(month) + remainder;
}

static TimePoint
grid_floor(const Calendar *calendar, TimePoint wall)
{
	return grid_point(calendar, grid_index(calendar, wall));
}

/* For whole days: the first instant at which the clock shows a grid point, or has passed it. */
static TimePoint
day_edge(const Calendar *calendar, int64 index)
{
	TimePoint wall = grid_point(calendar, index);
	ZoneOffset offset = offset_at(calendar, wall - USECS_PER_DAY);

	if (wall - offset.now < offset.until)
		return wall - offset.now;
	return Max(wall - offset.then, offset.until);
}

static int64
day_index(const Calendar *calendar, TimePoint point)
{
	int64 index = grid_index(calendar, calendar_wall_clock(calendar, point));

	/* The clock may have gone back over an edge. */
	while (day_edge(calendar, index + 1) <= point)
		index++;
	return index;
}

/* For shorter sizes: whether the clock lands on a grid point, or jumps one, when it is changed. */
static bool
change_is_edge(const Calendar *calendar, ZoneOffset offset)
{
	return grid_floor(calendar, offset.until + offset.then) >=
		   offset.until + Min(offset.now, offset.then);
}

static TimePoint
clock_edge_after(const Calendar *calendar, TimePoint point)
{
	for (;;)
	{
		ZoneOffset offset = offset_at(calendar, point);
		TimePoint edge =
			grid_floor(calendar, point + offset.now) + calendar->size.time - offset.now;

		if (edge < offset.until)
			return edge;
		if (change_is_edge(calendar, offset))
			return offset.until;
		point = offset.until;
	}
}

static TimeRange
clock_batch(const Calendar *calendar, TimePoint point)
{
	int64 reach = calendar->size.time;
	TimeRange batch;

	/* A batch that the clock went back in is longer than its size. */
	while ((batch.start = clock_edge_after(calendar, point - reach)) > point)
		reach *= 2;
	while ((batch.end = clock_edge_after(calendar, batch.start)) <= point)
		batch.start = batch.end;
	return batch;
}

TimeRange
calendar_batch(const Calendar *calendar, TimePoint point)
{
	TimeRange batch;

	if (point >= AXIS_END)
		return RANGE_UNDATED;
	point = Max(point, AXIS_START);

	if (calendar->size.time != 0)
		batch = clock_batch(calendar, point);
	else
	{
		int64 index = day_index(calendar, point);

		batch = (TimeRange){day_edge(calendar, index), day_edge(calendar, index + 1)};
	}
	return (TimeRange){Max(batch.start, AXIS_START), Min(batch.end, AXIS_END)};
}

TimePoint
calendar_floor(const Calendar *calendar, TimePoint point)
{
	return calendar_batch(calendar, point).start;
}

TimePoint
calendar_ceil(const Calendar *calendar, TimePoint point)
{
	return point <= AXIS_START ? AXIS_START : calendar_batch(calendar, point - 1).end;
}

TimeRange
calendar_widen(const Calendar *calendar, TimeRange range)
{
	return (TimeRange){calendar_floor(calendar, range.start), calendar_ceil(calendar, range.end)};
}

bool
calendar_next_batch(const Calendar *calendar, const RangeSet *set, TimeRange *batch)
{
	TimePoint next = rangeset_next(set, batch->end);

	if (next == DT_NOEND)
		return false;
	*batch = calendar_batch(calendar, next);
	return true;
}

int64
calendar_count(const Calendar *calendar, TimeRange range)
{
	TimePoint end = Min(range.end, AXIS_END);
	int64 count = 0;

	if (range.start >= end)
		return 0;
	if (calendar->size.time == 0)
		return day_index(calendar, end - 1) - day_index(calendar, range.start) + 1;

	/* Between two changes of the clock, the edges are evenly spaced. */
	for (TimePoint edge = range.start; edge < end;)
	{
		ZoneOffset offset = offset_at(calendar, edge);
		TimePoint last = Min(offset.until, end) - 1;

		count +=
			grid_index(calendar, last + offset.now) - grid_index(calendar, edge + offset.now) + 1;
		edge = clock_edge_after(calendar, last);
	}
	return count;
}

int64
calendar_span(const Interval *size)
{
	return ((int64) size->month * 28 + size->day) * USECS_PER_DAY + size->time;
}

bool
calendar_size_divides(const Interval *size, const Interval *multiple)
{
	if (size->month != 0)
		return multiple->month != 0 && multiple->month % size->month == 0;
	if (multiple->month != 0)
		return USECS_PER_DAY % calendar_span(size) == 0;
	return calendar_span(multiple) % calendar_span(size) == 0;
}
