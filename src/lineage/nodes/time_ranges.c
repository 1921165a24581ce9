/*
 * time_ranges.c
 *	  Carrying sets of times through time functions.
 *
 * The two bounds of a range are mapped apart: the new start holds for every value from the old
 * start on, however large, and likewise the end.  Where a step is monotonic the bounds are tight.
 * It is not within hours of a change of the clocks, or from the 28th on when adding months.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "lineage/nodes/time_ranges.h"
#include "slice/calendar.h"

/* Bounds are kept within these, far enough from the types' own limits for any one step. */
#define LOWEST_BOUND (AXIS_START - 2 * STEP_MAX_USECS)
#define HIGHEST_BOUND (AXIS_END + 2 * STEP_MAX_USECS)

/* More than any offset from UTC. */
#define ZONE_REACH (9 * USECS_PER_DAY)

/* Every month has these days, and no sum of months is cut back to one of them. */
#define PLAIN_DAYS (27 * USECS_PER_DAY)

typedef enum RangeSide
{
	SIDE_START,
	SIDE_END,
} RangeSide;

typedef struct ZoneOffsets
{
	int64 least;
	int64 greatest;
} ZoneOffsets;

static TimePoint map_bound(const List *steps, bool forward, RangeSide side, TimePoint bound);

static TimePoint
shift_months(int64 months, RangeSide side, TimePoint bound)
{
	TimePoint included = side == SIDE_START ? bound : bound - 1;
	int64 month = calendar_month(included, &(int64){0});

	if (included - calendar_month_start(month) < PLAIN_DAYS)
		return calendar_month_start(month + months) + bound - calendar_month_start(month);
	return side == SIDE_START ? calendar_month_start(month + months) + PLAIN_DAYS
							  : calendar_month_start(month + months + 1);
}

/* The start of the bucket that holds a point, or of one so many buckets later. */
static TimePoint
bucket_start(const TimeStep *step, TimePoint point, int later)
{
	if (step->kind == STEP_FLOOR_MONTHS)
		return calendar_month_start(
			(floor_div(calendar_month(point, &(int64){0}), step->amount) + later) * step->amount);
	return step->origin + (floor_div(point - step->origin, step->amount) + later) * step->amount;
}

static TimePoint
round_bound(const TimeStep *step, bool forward, RangeSide side, TimePoint bound)
{
	if (!forward)
		return bucket_start(step, bound - 1, 1);
	return side == SIDE_START ? bucket_start(step, bound, 0) : bucket_start(step, bound - 1, 0) + 1;
}

static pg_time_t
unix_time(TimePoint point)
{
	return floor_div(point, USECS_PER_SEC) +
		   (int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
}

/* The offsets from UTC that are in force between two instants, both included. */
static ZoneOffsets
zone_offsets(const pg_tz *zone, TimePoint from, TimePoint to)
{
	ZoneOffsets offsets = {PG_INT64_MAX, PG_INT64_MIN};
	pg_time_t time = unix_time(from);

	for (;;)
	{
		long before;
		long after;
		int is_dst;
		pg_time_t change;
		int found = pg_next_dst_boundary(&time, &before, &is_dst, &change, &after, &is_dst, zone);

		if (found < 0)
			elog(ERROR, "could not find the changes of a time zone");
		offsets.least = Min(offsets.least, before * USECS_PER_SEC);
		offsets.greatest = Max(offsets.greatest, before * USECS_PER_SEC);
		if (found == 0 || change > unix_time(to))
			return offsets;
		time = change;
	}
}

/*
 * Only instants within one jump of the bound can end up on the wrong side of it.  A wall-clock time
 * that was skipped is read with the offset of up to one more jump earlier.
 */
static TimePoint
change_zone(const TimeStep *step, bool to_wall_clock, RangeSide side, TimePoint bound)
{
	ZoneOffsets offsets = zone_offsets(step->zone, bound - ZONE_REACH, bound + ZONE_REACH);
	int64 jump = offsets.greatest - offsets.least;
	TimePoint first = side == SIDE_START ? bound : bound - jump;

	if (!to_wall_clock)
		first = bound - offsets.greatest;
	if (jump > 0)
		offsets = zone_offsets(step->zone, first - jump, first + jump + step->amount);

	if (to_wall_clock)
		return bound + (side == SIDE_START ? offsets.least : offsets.greatest);
	return bound - (side == SIDE_START ? offsets.greatest : offsets.least);
}

static TimePoint
widen_bound(const TimeStep *step, bool forward, RangeSide side, TimePoint bound)
{
	bool earliest = (side == SIDE_START) != forward;

	return map_bound(earliest ? step->earliest : step->latest, !forward, side, bound);
}

static TimePoint
apply_step(const TimeStep *step, bool forward, RangeSide side, TimePoint bound)
{
	switch (step->kind)
	{
		case STEP_SHIFT:
			return bound + (forward ? step->amount : -step->amount);
		case STEP_SHIFT_MONTHS:
			return shift_months(forward ? step->amount : -step->amount, side, bound);
		case STEP_FLOOR:
		case STEP_FLOOR_MONTHS:
			return round_bound(step, forward, side, bound);
		case STEP_ZONE:
			return change_zone(step, forward, side, bound);
		case STEP_BAND:
			return widen_bound(step, forward, side, bound);
		case STEP_OPEN:
			return side == SIDE_START ? DT_NOBEGIN : DT_NOEND;
	}
	pg_unreachable();
}

/* Move a bound outward until it is within the limits, or is none at all. */
static TimePoint
limit_bound(RangeSide side, TimePoint bound)
{
	if (side == SIDE_START)
		return bound < LOWEST_BOUND ? DT_NOBEGIN : Min(bound, HIGHEST_BOUND);
	return bound > HIGHEST_BOUND ? DT_NOEND : Max(bound, LOWEST_BOUND);
}

static TimePoint
map_bound(const List *steps, bool forward, RangeSide side, TimePoint bound)
{
	int count = list_length(steps);

	bound = limit_bound(side, bound);
	for (int i = 0; i < count && !TIMESTAMP_NOT_FINITE(bound); i++)
	{
		const TimeStep *step = list_nth(steps, forward ? i : count - 1 - i);

		bound = limit_bound(side, apply_step(step, forward != step->reversed, side, bound));
	}
	return bound;
}

static TimeRange
map_range(const List *steps, bool forward, TimeRange range)
{
	return (TimeRange){map_bound(steps, forward, SIDE_START, range.start),
					   map_bound(steps, forward, SIDE_END, range.end)};
}

List *
steps_reverse(const List *steps)
{
	List *reversed = NIL;
	ListCell *cell;

	foreach (cell, steps)
	{
		TimeStep *step = palloc(sizeof(TimeStep));

		*step = *(TimeStep *) lfirst(cell);
		step->reversed = !step->reversed;
		reversed = lcons(step, reversed);
	}
	return reversed;
}

static List *
only_step(TimeStep step)
{
	return list_make1(memcpy(palloc(sizeof(TimeStep)), &step, sizeof(TimeStep)));
}

List *
steps_shift(int64 amount)
{
	return only_step((TimeStep){.kind = STEP_SHIFT, .amount = amount});
}

List *
steps_band(List *earliest, List *latest)
{
	List *open = only_step((TimeStep){.kind = STEP_OPEN});

	return only_step((TimeStep){.kind = STEP_BAND,
								.earliest = earliest ? earliest : open,
								.latest = latest ? latest : open});
}

bool
steps_may_reorder(const List *steps)
{
	ListCell *cell;

	foreach (cell, steps)
	{
		if (((TimeStep *) lfirst(cell))->kind != STEP_SHIFT)
			return true;
	}
	return false;
}

TimeRange
steps_image(const List *steps, TimeRange arguments)
{
	return map_range(steps, true, arguments);
}

Span
steps_preimage(const List *steps, Span results)
{
	Span arguments = {rangeset_create(), results.has_null};

	for (int i = 0; i < results.ranges->count; i++)
		rangeset_add(arguments.ranges, map_range(steps, false, results.ranges->ranges[i]));
	return arguments;
}

bool
steps_invert_tightly(const List *steps, Span results)
{
	for (int i = 0; i < results.ranges->count; i++)
	{
		TimeRange range = results.ranges->ranges[i];
		TimeRange again = map_range(steps, true, map_range(steps, false, range));

		if (again.start < range.start || again.end > range.end)
			return false;
	}
	return true;
}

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

TimeRange
span_range_of(Datum value, Oid type)
{
	int64 unit = type == DATEOID ? USECS_PER_DAY : 1;
	int64 count = type == DATEOID ? DatumGetDateADT(value) : DatumGetTimestamp(value);

	if (count < LOWEST_BOUND / unit)
		return (TimeRange){DT_NOBEGIN, LOWEST_BOUND};
	if (count >= HIGHEST_BOUND / unit)
		return (TimeRange){HIGHEST_BOUND, DT_NOEND};
	return (TimeRange){count * unit, count * unit + 1};
}
