/*
 * batch_scan.c
 *	  Finding out which batches hold rows, and how best to read them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/state/batch_state.h"
#include "lineage/nodes/graft.h"
#include "plan/batch_scan.h"
#include "relation/distribute.h"
#include "util/citus.h"
#include "util/failure.h"
#include "write/method/join_clause.h"

/* So few batches are simply computed. */
#define FEW_BATCHES 4

/* In the planner's units; a waste of about ten seconds. */
#define NOTABLE_COST 1e6

/* The cost of planning a leap, for each table in it; the share of a scan that leaps may use. */
#define LEAP_COST 50
#define LEAP_SHARE 0.5

typedef struct Survey
{
	const Recipe *recipe;
	const RangeSet *ranges;
	bool exact;
	RangeSet *found;
	int64 count;
	int64 limit;
	TimeRange last; /* the batch of the last row */
} Survey;

static void
check_limit(const Survey *survey)
{
	if (survey->count > survey->limit)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("model \"%s\" has more than " INT64_FORMAT " batches to build",
						survey->recipe->model->name, survey->limit),
				 errdetail("That is the limit for one run. Empty batches do not count."),
				 errhint("Choose a larger batch_size or a later begin, or set max_batches to build "
						 "it over several runs.")));
}

static TimePoint
time_of(const Survey *survey, TupleTableSlot *row)
{
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);

	return axis_from_datum(value, isnull, survey->recipe->time_type);
}

static void
note_batch(Survey *survey, TimePoint time)
{
	TimeRange batch = calendar_batch(survey->recipe->calendar, time);

	survey->last = batch;
	if (rangeset_contains(survey->found, batch.start) || !rangeset_overlaps(survey->ranges, batch))
		return;
	rangeset_add(survey->found, batch);
	survey->count++;
	check_limit(survey);
}

static void
note_time(TupleTableSlot *row, void *arg)
{
	Survey *survey = arg;
	TimePoint time = time_of(survey, row);

	if ((time < survey->last.start || time >= survey->last.end) &&
		!rangeset_contains(survey->found, time) && rangeset_contains(survey->ranges, time))
		note_batch(survey, time);
}

static void
note_landing(TupleTableSlot *row, void *survey)
{
	note_batch(survey, time_of(survey, row));
}

Query *
survey_query(const Recipe *recipe, const RangeSet *ranges, bool exact)
{
	return restrict_survey(recipe_bind_window(recipe, ranges), &recipe->time, ranges, exact);
}

/* Times within one unit reach at most two batches, which the least and the greatest name. */
static Query *
thinned_on_nodes(const Recipe *recipe, Query *times)
{
	const Interval *size = &recipe->calendar->size;
	bool has_days = size->month != 0 || size->day != 0;

	if ((!has_days && size->time < USECS_PER_MINUTE) || !citus_manages_any(times))
		return times;
	return graft_thin_times(times, has_days ? "hour" : "minute");
}

/* Find the first batch of a range that has a row.  Returns how far that has looked. */
static TimePoint
leap(Survey *survey, const Query *times, TimeRange range, Cost *budget)
{
	const Query *first =
		graft_least_time(times, match_within("c1", survey->recipe->time_type, range));
	const PlannedStmt *plan = sql_plan_tree(first);

	*budget -= plan->planTree->total_cost + LEAP_COST * list_length(plan->rtable);
	if (*budget < 0)
		return range.start;
	return sql_scan_tree(first, NULL, note_landing, survey) > 0 ? survey->last.end : range.end;
}

/*
 * Along an index, leap from each batch that has a row to the next, for as long as that promises to
 * beat reading every time.  Leaves the ranges that are still to be read.
 */
static void
leap_over(Survey *survey, const Query *times, RangeSet *ranges)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel leap", ALLOCSET_DEFAULT_SIZES);
	Cost budget = sql_tree_cost(times) * LEAP_SHARE;

	while (ranges->count > 0 && ranges->ranges[0].end <= AXIS_END && budget > LEAP_COST)
	{
		MemoryContext context = MemoryContextSwitchTo(scratch);
		TimePoint reached = leap(survey, times, ranges->ranges[0], &budget);

		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);
		rangeset_remove(ranges, (TimeRange){DT_NOBEGIN, reached});
	}
	MemoryContextDelete(scratch);
}

static void
scan(void *arg)
{
	Survey *survey = arg;
	const Recipe *recipe = survey->recipe;
	RangeSet *ranges = rangeset_coarsen(survey->ranges, RANGES_IN_A_QUERY);
	Query *times = survey_query(recipe, ranges, survey->exact);

	if (!survey->exact && !recipe->query->uses_window && !citus_manages_any(times))
	{
		leap_over(survey, times, ranges);
		if (ranges->count == 0)
			return;
		times = survey_query(recipe, ranges, false);
	}
	sql_scan_tree(thinned_on_nodes(recipe, times), NULL, note_time, survey);
}

static int64
count_batches(const Calendar *calendar, const RangeSet *ranges)
{
	int64 count = 0;

	for (int i = 0; i < ranges->count; i++)
		count += calendar_count(calendar, ranges->ranges[i]);
	return count;
}

/* Survey by halves around the rows that make the survey fail.  Their batches will fail alone. */
static void
survey_ranges(Survey *survey, const RangeSet *ranges, bool is_first)
{
	const Calendar *calendar = survey->recipe->calendar;
	TimeRange hull;
	TimePoint middle;
	ErrorData *error;

	if (count_batches(calendar, ranges) <= FEW_BATCHES)
	{
		rangeset_add_all(survey->found, ranges);
		return;
	}
	survey->ranges = ranges;
	error = scope_attempt(scan, survey);
	if (error == NULL)
		return;
	if (failure_is_general(error) || survey->count > survey->limit ||
		(is_first && survey_general_failure(survey->recipe) != NULL))
		ReThrowError(error);
	survey->count++;
	if (survey->count > survey->limit)
		ReThrowError(error);
	FreeErrorData(error);

	hull = (TimeRange){ranges->ranges[0].start, ranges->ranges[ranges->count - 1].end};
	middle = calendar_floor(calendar, hull.start + (hull.end - hull.start) / 2);
	survey_ranges(survey, rangeset_within(ranges, (TimeRange){hull.start, middle}), false);
	survey_ranges(survey, rangeset_within(ranges, (TimeRange){middle, hull.end}), false);
}

static void
survey_all(void *arg)
{
	Survey *survey = arg;

	survey_ranges(survey, survey->ranges, true);
}

RangeSet *
survey_batches(const Recipe *recipe, const RangeSet *ranges, int64 limit)
{
	Survey rough = {recipe, ranges, false, rangeset_create(), 0, limit};
	Survey exact = {recipe, ranges, true, rangeset_create(), 0, limit};
	ErrorData *error = scope_attempt(survey_all, &rough);

	if (error == NULL)
		return rough.found;
	if (error->sqlerrcode != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		ReThrowError(error);

	/* The query may keep few of the source's rows. */
	survey_all(&exact);
	return exact.found;
}

TimeRange
survey_windows(const Recipe *recipe, Moment now)
{
	return (TimeRange){recipe->first != AXIS_START ? recipe->first
												   : ledger_summarize(recipe->model->id)->first,
					   calendar_ceil(recipe->calendar, moment_to_point(now, recipe->calendar))};
}

int64
survey_count(const Recipe *recipe, const RangeSet *ranges)
{
	return (int64) sql_scan_tree(survey_query(recipe, ranges, true), NULL, NULL, NULL);
}

static double
cost_of(const Recipe *recipe, const RangeSet *ranges)
{
	return sql_tree_cost(recipe_restrict(recipe, (Slice){.ranges = ranges}));
}

bool
survey_prefers_one_scan(const Recipe *recipe, const RangeSet *batches, int64 count)
{
	TimeAccess access;
	TimeRange sample;
	double apart;
	double together;

	if (count < 2 || recipe->query->uses_window || distribution_wanted(recipe->model))
		return false;
	access = restrict_time_access(recipe->query->tree, &recipe->time);
	if (access == TIME_ACCESS_WHOLE)
		return true;
	if (access == TIME_ACCESS_INDEXED && count <= FEW_BATCHES)
		return false;

	/* Partitions may be much wider than a batch, and a join may read another source whole. */
	sample = calendar_batch(recipe->calendar, batches->ranges[0].start);
	apart = (double) count * cost_of(recipe, rangeset_of(sample));
	together = cost_of(recipe, rangeset_coarsen(batches, RANGES_IN_A_QUERY));
	return apart > 2 * together &&
		   (access == TIME_ACCESS_PRUNED || apart - together > NOTABLE_COST);
}

static void
compute_first_batch(void *arg)
{
	const Recipe *recipe = arg;
	Slice slice = {.ranges = rangeset_of(calendar_batch(recipe->calendar, AXIS_START))};

	sql_scan_tree(recipe_restrict(recipe, slice), NULL, NULL, NULL);
}

ErrorData *
survey_general_failure(const Recipe *recipe)
{
	/* With sources cut down on the user's word, an aggregate of no rows may fail by itself. */
	if (recipe->query->uses_window || recipe->time.vouched != NIL)
		return NULL;
	return scope_attempt(compute_first_batch, unconstify(Recipe *, recipe));
}
