/*
 * timeline.c
 *	  A calendar of a model's batches, as lines of text.
 *
 * A line is a period, such as a month, and has a mark for each batch that starts in it.  Periods
 * that lie within one row of batch state share a line, so a stray date does not fill the screen.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/state/batch_state.h"
#include "catalog/state/built_definition.h"
#include "catalog/state/cold.h"
#include "monitor/timeline.h"
#include "util/strings.h"

#define MAX_MARKS_IN_A_LINE 96
#define MAX_SPACED_MARKS 36
#define MIN_FOLDED_PERIODS 3

typedef enum BatchLook
{
	LOOK_BUILT,
	LOOK_EMPTY,
	LOOK_STALE,
	LOOK_FAILED,
	LOOK_UNBUILT,
	LOOK_COLD,
	LOOK_NONE, /* before the first batch, or after the last */
} BatchLook;

static const char marks[] = "#.~!?* ";
static const char *const look_names[] = {"built", "empty", "stale", "failed", "not built", "cold"};

typedef struct TimelineScale
{
	Interval period;
	const char *period_format; /* as for to_char, like the next */
	const char *ruler_format;
} TimelineScale;

static const TimelineScale scales[] = {
	{{.month = 10 * MONTHS_PER_YEAR}, "YYYY\"s\"", "+Y"},
	{{.month = MONTHS_PER_YEAR}, "YYYY", "Mon"},
	{{.month = 1}, "YYYY-MM", "FMDD"},
	{{.day = 1}, "YYYY-MM-DD Dy", "HH24"},
	{{.time = USECS_PER_HOUR}, "YYYY-MM-DD HH24:MI", ":MI"},
	{{.time = USECS_PER_MINUTE}, "YYYY-MM-DD HH24:MI", "SS"},
};

typedef struct Timeline
{
	Calendar batches;
	Calendar periods;
	const TimelineScale *scale;
	List *batch_state; /* of BatchStateLine */
	int next;		   /* the first of those that is not behind us */
	const RangeSet *invalidated;
	const RangeSet *cold;
	TimeRange extent; /* from the first batch to the last */
	bool spaced;
	bool seen[LOOK_NONE + 1];
	List *rows;
} Timeline;

static void
choose_calendars(Timeline *timeline, const BuiltDefinition *built)
{
	const Model *model = &built->model;
	Calendar *batches = &timeline->batches;
	const TimelineScale *scale = scales;

	batches->size = model->options.batch_size.value;
	batches->origin = zoned_time_parse(model->options.batch_origin, "UTC", "batch_origin").wall;
	batches->zone = built->wall_clock ? NULL : pg_tzset(model->options.timezone);

	while (scale < scales + lengthof(scales) - 1 &&
		   calendar_span(&scale->period) / calendar_span(&batches->size) > MAX_MARKS_IN_A_LINE)
		scale++;
	timeline->scale = scale;
	timeline->periods = (Calendar){scale->period, 0, batches->zone};
}

static char *
format_point(const Timeline *timeline, TimePoint point, const char *format)
{
	return TextDatumGetCString(DirectFunctionCall2(
		timestamp_to_char, TimestampGetDatum(calendar_wall_clock(&timeline->batches, point)),
		CStringGetTextDatum(format)));
}

static void
add_row(Timeline *timeline, const char *period, const char *batches, int64 row_count)
{
	TimelineRow *row = palloc(sizeof(TimelineRow));

	*row = (TimelineRow){period, batches, row_count};
	timeline->rows = lappend(timeline->rows, row);
}

static void
extend(Timeline *timeline, TimeRange range)
{
	timeline->extent.start = Min(timeline->extent.start, range.start);
	timeline->extent.end = Max(timeline->extent.end, range.end);
}

/* It has the batches that count, and those between two entries that are yet to be built. */
static void
find_extent(Timeline *timeline)
{
	TimePoint known_until = DT_NOEND;
	ListCell *cell;

	timeline->extent = (TimeRange){AXIS_END, AXIS_START};
	foreach (cell, timeline->batch_state)
	{
		const BatchStateLine *line = lfirst(cell);

		if (line->batches > 0)
			extend(timeline, line->range);
		if (known_until < line->range.start && line->range.start < AXIS_END)
			extend(timeline, (TimeRange){known_until, line->range.start});
		known_until = line->range.end;
	}
}

/* The entry that has a point, or one that stands for the gap it is in.  Points must not go back. */
static BatchStateLine
line_at(Timeline *timeline, TimePoint point, bool *is_gap)
{
	const BatchStateLine *line = NULL;

	while (timeline->next < list_length(timeline->batch_state) &&
		   (line = list_nth(timeline->batch_state, timeline->next))->range.end <= point)
		timeline->next++;
	*is_gap = timeline->next == list_length(timeline->batch_state) || line->range.start > point;
	if (!*is_gap)
		return *line;
	return (BatchStateLine){.range = {point, timeline->next < list_length(timeline->batch_state)
												 ? line->range.start
												 : DT_NOEND}};
}

static BatchLook
look_of(Timeline *timeline, TimeRange range, int64 *row_count)
{
	bool is_gap;
	BatchStateLine line = line_at(timeline, range.start, &is_gap);

	if (range.start == line.range.start)
		*row_count += line.row_count;
	if (rangeset_overlaps(timeline->cold, range))
		return LOOK_COLD;
	if (is_gap)
		return LOOK_UNBUILT;
	if (line.status == BATCH_FAILED)
		return LOOK_FAILED;
	if (line.status != BATCH_BUILT || rangeset_overlaps(timeline->invalidated, range))
		return LOOK_STALE;
	return line.row_count > 0 ? LOOK_BUILT : LOOK_EMPTY;
}

static TimeRange
first_batch_from(const Timeline *timeline, TimePoint point)
{
	return calendar_batch(&timeline->batches, calendar_ceil(&timeline->batches, point));
}

static void
add_period(Timeline *timeline, TimeRange period)
{
	StringInfo text = makeStringInfo();
	int64 row_count = 0;

	for (TimeRange batch = first_batch_from(timeline, period.start); batch.start < period.end;
		 batch = calendar_batch(&timeline->batches, batch.end))
	{
		BatchLook look =
			batch.start < timeline->extent.start ? LOOK_NONE : look_of(timeline, batch, &row_count);

		if (batch.start >= timeline->extent.end)
			break;
		if (timeline->spaced && text->len > 0)
			appendStringInfoChar(text, ' ');
		appendStringInfoChar(text, marks[look]);
		timeline->seen[look] = true;
	}
	add_row(timeline, format_point(timeline, period.start, timeline->scale->period_format),
			text->data, row_count);
}

/* Where a set first differs from what it is at a point. */
static TimePoint
next_edge(const RangeSet *set, TimePoint point)
{
	for (int i = 0; i < set->count; i++)
	{
		if (set->ranges[i].end > point)
			return set->ranges[i].start > point ? set->ranges[i].start : set->ranges[i].end;
	}
	return DT_NOEND;
}

/* One line for the periods from start on that all look the same.  Returns where they end. */
static TimePoint
fold_periods(Timeline *timeline, TimePoint start, TimePoint limit)
{
	const char *format = timeline->scale->period_format;
	TimePoint first = first_batch_from(timeline, start).start;
	bool is_gap;
	BatchStateLine line = line_at(timeline, first, &is_gap);
	TimePoint edge = Min(next_edge(timeline->invalidated, first), next_edge(timeline->cold, first));
	TimeRange alike = {start,
					   calendar_floor(&timeline->periods, Min(Min(line.range.end, edge), limit))};
	BatchLook look;

	if (first < timeline->extent.start || line.row_count > 0 || alike.end <= start ||
		calendar_count(&timeline->periods, alike) < MIN_FOLDED_PERIODS)
		return start;
	look = look_of(timeline, (TimeRange){first, alike.end}, &line.row_count);
	add_row(
		timeline, format_point(timeline, start, format),
		psprintf("all %s, up to and including %s", look_names[look],
				 format_point(timeline, calendar_floor(&timeline->periods, alike.end - 1), format)),
		0);
	return alike.end;
}

/* How many marks apart the labels stand, so that they fit and fall on round times. */
static int
label_step(const Timeline *timeline, int count)
{
	if (timeline->scale == &scales[0])
		return Max(2, count / 5);
	if (count <= MONTHS_PER_YEAR)
		return 3;
	if (count > MAX_SPACED_MARKS)
		return count / 4;
	return count % 6 == 0 ? 6 : 5;
}

/* Its labels are those of a period in which the clock does not change, and a month has 31 days. */
static void
add_ruler(Timeline *timeline)
{
	TimeRange period = calendar_batch(&timeline->periods, 0);
	TimeRange batch = first_batch_from(timeline, period.start);
	int count = (int) calendar_count(
		&timeline->batches,
		(TimeRange){batch.start, calendar_ceil(&timeline->batches, period.end)});
	int step = label_step(timeline, count);
	StringInfo text = makeStringInfo();

	timeline->spaced = count <= MAX_SPACED_MARKS;
	for (int i = 0; i < count; i++, batch = calendar_batch(&timeline->batches, batch.end))
	{
		if (i % step != 0 || (i > 0 && !timeline->spaced && i + step / 2 >= count))
			continue;
		appendStringInfoSpaces(text, Max(0, i * (timeline->spaced ? 2 : 1) - text->len));
		appendStringInfoString(text,
							   format_point(timeline, batch.start, timeline->scale->ruler_format));
	}
	add_row(timeline, NULL, text->data, 0);
}

static void
add_undated(Timeline *timeline)
{
	int64 row_count = 0;
	BatchLook look = look_of(timeline, RANGE_UNDATED, &row_count);

	if (row_count == 0 && look != LOOK_FAILED)
		return;
	timeline->seen[look] = true;
	add_row(timeline, "no time", psprintf("%c", marks[look]), row_count);
}

static void
add_legend(Timeline *timeline)
{
	List *parts = NIL;

	for (int look = 0; look < LOOK_NONE; look++)
	{
		if (timeline->seen[look])
			parts = lappend(parts, psprintf("%c %s", marks[look], look_names[look]));
	}
	if (parts != NIL)
		add_row(timeline, NULL, text_join(parts, "  "), 0);
}

static void
add_periods(Timeline *timeline, TimeRange shown)
{
	for (TimePoint start = calendar_floor(&timeline->periods, shown.start); start < shown.end;)
	{
		TimeRange period = calendar_batch(&timeline->periods, start);
		TimePoint folded = fold_periods(timeline, start, shown.end);

		CHECK_FOR_INTERRUPTS();
		if (folded == start)
			add_period(timeline, period);
		start = Max(folded, period.end);
	}
}

List *
timeline_make(const Model *model, ZonedTime start, ZonedTime end)
{
	const BuiltDefinition *built = built_definition_read(model);
	Strategy strategy = built != NULL ? built->model.strategy : model->strategy;
	Timeline timeline = {0};
	TimeRange shown;

	if (strategy->planner != PLANNER_BATCHES)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("model \"%s\" has no batches", model->name),
						errdetail("Its strategy is %s.", strategy->name),
						errhint("The view incr.runs shows what its runs did.")));
	if (built == NULL)
		return NIL;

	choose_calendars(&timeline, built);
	timeline.batch_state = batch_state_lines(model->version_id);
	timeline.invalidated = batch_state_read_invalidations(model->version_id);
	timeline.cold = cold_read(model->version_id, COLD_CLOSED);
	find_extent(&timeline);
	shown = (TimeRange){Max(timeline.extent.start, zoned_time_to_point(start, &timeline.batches)),
						Min(timeline.extent.end, zoned_time_to_point(end, &timeline.batches))};

	if (shown.start < shown.end)
	{
		add_ruler(&timeline);
		add_periods(&timeline, shown);
	}
	if (start.instant == DT_NOBEGIN && end.instant == DT_NOEND)
		add_undated(&timeline);
	add_legend(&timeline);
	return timeline.rows;
}
