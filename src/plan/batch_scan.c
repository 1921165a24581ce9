/*
 * batch_scan.c
 *	  Finding out which batches hold rows, and how best to read them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/state/batch_state.h"
#include "lineage/nodes/query_tree.h"
#include "plan/batch_scan.h"
#include "relation/distribute.h"
#include "util/citus.h"
#include "util/scope.h"
#include "write/method/join_clause.h"

/* So few batches are simply computed. */
#define FEW_BATCHES 4

/* In the planner's units; a waste of about ten seconds. */
#define NOTABLE_COST 1e6

/* The cost of planning a probe, for each table in it; the share of a scan that probes may use. */
#define PROBE_COST 50
#define PROBE_SHARE 0.5

typedef struct BatchScanState
{
	const CompiledModel *compiled;
	const RangeSet *ranges;
	bool exact;
	RangeSet *found;
	int64 count;
	int64 limit;
	TimeRange last; /* the batch of the last row */
} BatchScanState;

static void
check_limit(const BatchScanState *state)
{
	if (state->count > state->limit)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("model \"%s\" has more than " INT64_FORMAT " batches to build",
						state->compiled->model->name, state->limit),
				 errdetail("That is the limit for one run. Empty batches do not count."),
				 errhint("Choose a larger batch_size or a later begin, or set max_batches to build "
						 "it over several runs.")));
}

static TimePoint
time_of(const BatchScanState *state, TupleTableSlot *row)
{
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);

	return axis_from_datum(value, isnull, state->compiled->time_type);
}

static void
add_batch(BatchScanState *state, TimePoint time)
{
	TimeRange batch = calendar_batch(state->compiled->calendar, time);

	state->last = batch;
	if (rangeset_contains(state->found, batch.start) || !rangeset_overlaps(state->ranges, batch))
		return;
	rangeset_add(state->found, batch);
	state->count++;
	check_limit(state);
}

static void
add_time(TupleTableSlot *row, void *arg)
{
	BatchScanState *state = arg;
	TimePoint time = time_of(state, row);

	if ((time < state->last.start || time >= state->last.end) &&
		!rangeset_contains(state->found, time) && rangeset_contains(state->ranges, time))
		add_batch(state, time);
}

static void
add_first_time(TupleTableSlot *row, void *state)
{
	add_batch(state, time_of(state, row));
}

Query *
batch_scan_query(const CompiledModel *compiled, const RangeSet *ranges, bool exact)
{
	return restrict_select_times(compiled_bind_window(compiled, ranges), &compiled->time, ranges,
								 exact);
}

/* Times within one unit reach at most two batches, which the least and the greatest name. */
static Query *
thinned_on_nodes(const CompiledModel *compiled, Query *times)
{
	const Interval *size = &compiled->calendar->size;
	bool has_days = size->month != 0 || size->day != 0;

	if ((!has_days && size->time < USECS_PER_MINUTE) || !citus_manages_any(times))
		return times;
	return tree_thin_times(times, has_days ? "hour" : "minute");
}

/* Find the first batch of a range that has a row.  Returns how far that has looked. */
static TimePoint
probe_range(BatchScanState *state, const Query *times, TimeRange range, Cost *budget)
{
	const Query *first =
		tree_least_time(times, join_clause_within("c1", state->compiled->time_type, range));
	const PlannedStmt *plan = sql_plan_tree(first);

	*budget -= plan->planTree->total_cost + PROBE_COST * list_length(plan->rtable);
	if (*budget < 0)
		return range.start;
	return sql_scan_tree(first, NULL, add_first_time, state) > 0 ? state->last.end : range.end;
}

/*
 * Probe an index for the next batch that has a row, again and again, for as long as that promises
 * to beat reading every time.  Leaves the ranges that are still to be read.
 */
static void
probe_ranges(BatchScanState *state, const Query *times, RangeSet *ranges)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "incrmodel probe_range",
												  ALLOCSET_DEFAULT_SIZES);
	Cost budget = sql_tree_cost(times) * PROBE_SHARE;

	while (ranges->count > 0 && ranges->ranges[0].end <= AXIS_END && budget > PROBE_COST)
	{
		MemoryContext context = MemoryContextSwitchTo(scratch);
		TimePoint reached = probe_range(state, times, ranges->ranges[0], &budget);

		MemoryContextSwitchTo(context);
		MemoryContextReset(scratch);
		rangeset_remove(ranges, (TimeRange){DT_NOBEGIN, reached});
	}
	MemoryContextDelete(scratch);
}

static void
scan(void *arg)
{
	BatchScanState *state = arg;
	const CompiledModel *compiled = state->compiled;
	RangeSet *ranges = rangeset_coarsen(state->ranges, RANGES_IN_A_QUERY);
	Query *times = batch_scan_query(compiled, ranges, state->exact);

	if (!state->exact && !compiled->query->uses_window && !citus_manages_any(times))
	{
		probe_ranges(state, times, ranges);
		if (ranges->count == 0)
			return;
		times = batch_scan_query(compiled, ranges, false);
	}
	sql_scan_tree(thinned_on_nodes(compiled, times), NULL, add_time, state);
}

static int64
count_batches(const Calendar *calendar, const RangeSet *ranges)
{
	int64 count = 0;

	for (int i = 0; i < ranges->count; i++)
		count += calendar_count(calendar, ranges->ranges[i]);
	return count;
}

/* Scan by halves around the rows that make the scan fail.  Their batches will fail alone. */
static void
scan_ranges(BatchScanState *state, const RangeSet *ranges, bool is_first)
{
	const Calendar *calendar = state->compiled->calendar;
	TimeRange hull;
	TimePoint middle;
	ErrorData *error;

	if (count_batches(calendar, ranges) <= FEW_BATCHES)
	{
		rangeset_add_all(state->found, ranges);
		return;
	}
	state->ranges = ranges;
	error = try_in_subxact(scan, state);
	if (error == NULL)
		return;
	if (failure_is_general(error) || state->count > state->limit ||
		(is_first && batch_scan_general_failure(state->compiled) != NULL))
		ReThrowError(error);
	state->count++;
	if (state->count > state->limit)
		ReThrowError(error);
	FreeErrorData(error);

	hull = (TimeRange){ranges->ranges[0].start, ranges->ranges[ranges->count - 1].end};
	middle = calendar_floor(calendar, hull.start + (hull.end - hull.start) / 2);
	scan_ranges(state, rangeset_within(ranges, (TimeRange){hull.start, middle}), false);
	scan_ranges(state, rangeset_within(ranges, (TimeRange){middle, hull.end}), false);
}

static void
scan_all(void *arg)
{
	BatchScanState *state = arg;

	scan_ranges(state, state->ranges, true);
}

RangeSet *
batch_scan_batches(const CompiledModel *compiled, const RangeSet *ranges, int64 limit)
{
	BatchScanState rough = {compiled, ranges, false, rangeset_create(), 0, limit};
	BatchScanState exact = {compiled, ranges, true, rangeset_create(), 0, limit};
	ErrorData *error = try_in_subxact(scan_all, &rough);

	if (error == NULL)
		return rough.found;
	if (error->sqlerrcode != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		ReThrowError(error);

	/* The query may keep few of the source's rows. */
	scan_all(&exact);
	return exact.found;
}

TimeRange
batch_scan_windows(const CompiledModel *compiled, ZonedTime now)
{
	return (TimeRange){
		compiled->first != AXIS_START ? compiled->first
									  : batch_state_summarize(compiled->model->version_id)->first,
		calendar_ceil(compiled->calendar, zoned_time_to_point(now, compiled->calendar))};
}

int64
batch_scan_count(const CompiledModel *compiled, const RangeSet *ranges)
{
	return (int64) sql_scan_tree(batch_scan_query(compiled, ranges, true), NULL, NULL, NULL);
}

static double
cost_of(const CompiledModel *compiled, const RangeSet *ranges)
{
	return sql_tree_cost(compiled_restrict(compiled, (Slice){.ranges = ranges}));
}

bool
batch_scan_prefers_one_scan(const CompiledModel *compiled, const RangeSet *batches, int64 count)
{
	TimeAccess access;
	TimeRange sample;
	double apart;
	double together;

	if (count < 2 || compiled->query->uses_window || distribution_wanted(compiled->model))
		return false;
	access = restrict_time_access(compiled->query->tree, &compiled->time);
	if (access == TIME_ACCESS_WHOLE)
		return true;
	if (access == TIME_ACCESS_INDEXED && count <= FEW_BATCHES)
		return false;

	/* Partitions may be much wider than a batch, and a join may read another source whole. */
	sample = calendar_batch(compiled->calendar, batches->ranges[0].start);
	apart = (double) count * cost_of(compiled, rangeset_of(sample));
	together = cost_of(compiled, rangeset_coarsen(batches, RANGES_IN_A_QUERY));
	return apart > 2 * together &&
		   (access == TIME_ACCESS_PRUNED || apart - together > NOTABLE_COST);
}

static void
compute_first_batch(void *arg)
{
	const CompiledModel *compiled = arg;
	Slice slice = {.ranges = rangeset_of(calendar_batch(compiled->calendar, AXIS_START))};

	sql_scan_tree(compiled_restrict(compiled, slice), NULL, NULL, NULL);
}

ErrorData *
batch_scan_general_failure(const CompiledModel *compiled)
{
	/* With sources cut down on the user's word, an aggregate of no rows may fail by itself. */
	if (compiled->query->uses_window || compiled->time.source_filters != NIL)
		return NULL;
	return try_in_subxact(compute_first_batch, unconstify(CompiledModel *, compiled));
}
