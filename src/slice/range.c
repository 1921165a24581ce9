/*
 * range.c
 *	  The time axis of a model, and sets of ranges on it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "slice/range.h"

bool
axis_accepts_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

TimePoint
axis_from_datum(Datum value, bool isnull, Oid type)
{
	TimePoint point;

	if (isnull)
		return AXIS_END;
	if (type == DATEOID)
	{
		DateADT day = DatumGetDateADT(value);

		if (day < AXIS_START / USECS_PER_DAY || day >= AXIS_END / USECS_PER_DAY)
			return AXIS_END;
		return day * USECS_PER_DAY;
	}
	point = DatumGetTimestamp(value);
	return point < AXIS_START ? AXIS_END : Min(point, AXIS_END);
}

Datum
axis_to_datum(TimePoint point, Oid type)
{
	if (type != DATEOID)
		return TimestampGetDatum(point);
	if (TIMESTAMP_NOT_FINITE(point))
		return DateADTGetDatum(point < 0 ? DATEVAL_NOBEGIN : DATEVAL_NOEND);
	return DateADTGetDatum((DateADT) (point / USECS_PER_DAY + (point % USECS_PER_DAY > 0)));
}

RangeSet *
rangeset_create(void)
{
	RangeSet *set = palloc0(sizeof(RangeSet));

	set->capacity = 4;
	set->ranges = palloc(set->capacity * sizeof(TimeRange));
	return set;
}

RangeSet *
rangeset_of(TimeRange range)
{
	RangeSet *set = rangeset_create();

	rangeset_add(set, range);
	return set;
}

RangeSet *
rangeset_copy(const RangeSet *set)
{
	return rangeset_within(set, (TimeRange){DT_NOBEGIN, DT_NOEND});
}

/* The position of the first range that ends after the point. */
static int
first_ending_after(const RangeSet *set, TimePoint point)
{
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (set->ranges[middle].end > point)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Put count ranges in place of those at the positions from first up to last. */
static void
replace_ranges(RangeSet *set, int first, int last, const TimeRange *ranges, int count)
{
	int total = set->count - (last - first) + count;

	if (total > set->capacity)
	{
		set->capacity = total * 2;
		set->ranges = repalloc(set->ranges, set->capacity * sizeof(TimeRange));
	}
	if (last - first != count)
		memmove(&set->ranges[first + count], &set->ranges[last],
				(set->count - last) * sizeof(TimeRange));
	memcpy(&set->ranges[first], ranges, count * sizeof(TimeRange));
	set->count = total;
}

void
rangeset_add(RangeSet *set, TimeRange range)
{
	int first;
	int last;

	if (range.start >= range.end)
		return;
	first = first_ending_after(set, range.start);
	if (first > 0 && set->ranges[first - 1].end == range.start)
		first--;
	for (last = first; last < set->count && set->ranges[last].start <= range.end; last++)
	{
		range.start = Min(range.start, set->ranges[last].start);
		range.end = Max(range.end, set->ranges[last].end);
	}
	replace_ranges(set, first, last, &range, 1);
}

void
rangeset_add_all(RangeSet *set, const RangeSet *other)
{
	for (int i = 0; i < other->count; i++)
		rangeset_add(set, other->ranges[i]);
}

void
rangeset_remove(RangeSet *set, TimeRange range)
{
	TimeRange kept[2];
	int count = 0;
	int first = first_ending_after(set, range.start);
	int last = first;

	while (last < set->count && set->ranges[last].start < range.end)
		last++;
	if (first == last || range.start >= range.end)
		return;
	if (set->ranges[first].start < range.start)
		kept[count++] = (TimeRange){set->ranges[first].start, range.start};
	if (set->ranges[last - 1].end > range.end)
		kept[count++] = (TimeRange){range.end, set->ranges[last - 1].end};
	replace_ranges(set, first, last, kept, count);
}

void
rangeset_remove_all(RangeSet *set, const RangeSet *other)
{
	for (int i = 0; i < other->count; i++)
		rangeset_remove(set, other->ranges[i]);
}

RangeSet *
rangeset_within(const RangeSet *set, TimeRange range)
{
	RangeSet *result = rangeset_create();

	for (int i = first_ending_after(set, range.start);
		 i < set->count && set->ranges[i].start < range.end; i++)
		rangeset_add(result, (TimeRange){Max(range.start, set->ranges[i].start),
										 Min(range.end, set->ranges[i].end)});
	return result;
}

bool
rangeset_contains(const RangeSet *set, TimePoint point)
{
	int i = first_ending_after(set, point);

	return i < set->count && set->ranges[i].start <= point;
}

bool
rangeset_overlaps(const RangeSet *set, TimeRange range)
{
	int i = first_ending_after(set, range.start);

	return i < set->count && set->ranges[i].start < range.end && range.start < range.end;
}

TimePoint
rangeset_next(const RangeSet *set, TimePoint point)
{
	int i = first_ending_after(set, point);

	return i < set->count ? Max(point, set->ranges[i].start) : DT_NOEND;
}

static int
compare_widest_first(const void *a, const void *b)
{
	const TimeRange *left = a;
	const TimeRange *right = b;
	int64 left_width = left->end - left->start;
	int64 right_width = right->end - right->start;

	return (left_width < right_width) - (left_width > right_width);
}

RangeSet *
rangeset_coarsen(const RangeSet *set, int limit)
{
	TimeRange *gaps;
	RangeSet *result;

	if (set->count <= limit)
		return rangeset_copy(set);

	gaps = palloc((set->count - 1) * sizeof(TimeRange));
	for (int i = 1; i < set->count; i++)
		gaps[i - 1] = (TimeRange){set->ranges[i - 1].end, set->ranges[i].start};
	qsort(gaps, set->count - 1, sizeof(TimeRange), compare_widest_first);

	result = rangeset_of((TimeRange){set->ranges[0].start, set->ranges[set->count - 1].end});
	for (int i = 0; i < limit - 1; i++)
		rangeset_remove(result, gaps[i]);
	pfree(gaps);
	return result;
}
