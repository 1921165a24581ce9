/*
 * purged_batches.c
 *	  Finding the batches whose source has lost rows since they were built.
 *
 * A purge shows as fewer rows in the result.  But a sum over half of a day's rows is still one row,
 * so the source rows of a batch are counted too, when it goes cold.  Where there is no such count,
 * a purge is taken to reach into the batch after the last one that it emptied.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "analyze/history/aggregation.h"
#include "catalog/state/cold.h"
#include "plan/batch_scan.h"
#include "plan/purged_batches.h"
#include "util/scope.h"
#include "util/strings.h"
#include "write/diff.h"

/* In the planner's units: what one run spends on counting batches one by one; about ten seconds. */
#define COUNTING_BUDGET 1e6

/* A batch as it is stored, and what there is for it now. */
typedef struct BatchCount
{
	StoredBatch stored;
	bool is_asked; /* otherwise it only comes before one that is */
	int64 rows;
	int64 source_rows;
	bool has_failed;
	bool is_emptied; /* its sources had rows, and have none */
} BatchCount;

typedef struct RecountContext
{
	const CompiledModel *compiled;
	List *tables;
	const char *sources; /* the same, as one text */
	bool by_batch;		 /* see needs_own_queries */
	BatchCount *batches; /* in order */
	int count;

	/* Of the scan that is under way. */
	int first;
	int end;
	bool of_sources;
} RecountContext;

/* The names of the relations with rows that the query reads. */
static List *
source_tables(const CompiledModel *compiled)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, compiled->query->relations)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
			names = lappend(names, sql_relation_name(lfirst_oid(cell)));
	}
	return names;
}

/*
 * The times of a source do not say which rows a window reads, nor which are joined to a calendar.
 * There, the rows that the query groups are counted instead, for one batch at a time.
 */
static bool
needs_own_queries(const CompiledModel *compiled)
{
	return compiled->query->uses_window || grouping_is_outer_joined(compiled->query->tree);
}

static int
compare_time_with_batch(const void *time, const void *batch)
{
	TimeRange range = ((const BatchCount *) batch)->stored.range;

	return *(const TimePoint *) time < range.start ? -1 : *(const TimePoint *) time >= range.end;
}

static void
count_time(TupleTableSlot *row, void *arg)
{
	const RecountContext *recount = arg;
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, recount->compiled->time_type);
	BatchCount *batch =
		bsearch(&time, recount->batches + recount->first, recount->end - recount->first,
				sizeof(BatchCount), compare_time_with_batch);

	if (batch != NULL && recount->of_sources)
		batch->source_rows++;
	else if (batch != NULL)
		batch->rows++;
}

static void
add_last_column(TupleTableSlot *row, void *sum)
{
	bool isnull;

	*(int64 *) sum += DatumGetInt64(slot_getattr(row, row->tts_tupleDescriptor->natts, &isnull));
}

static void
scan_times(void *arg)
{
	RecountContext *recount = arg;
	RangeSet *ranges = rangeset_create();
	List *inputs = NIL;
	ListCell *cell;

	for (int i = recount->first; i < recount->end; i++)
	{
		rangeset_add(ranges, recount->batches[i].stored.range);
		recount->batches[i].rows = recount->batches[i].source_rows = 0;
	}
	ranges = rangeset_coarsen(ranges, RANGES_IN_A_QUERY);
	recount->of_sources = false;
	sql_scan_tree(batch_scan_query(recount->compiled, ranges, true), NULL, count_time, recount);
	recount->of_sources = true;

	if (recount->by_batch)
		inputs = grouping_input_counts(
			compiled_restrict(recount->compiled, (Slice){.ranges = ranges, .with_cold = true}));
	foreach (cell, inputs)
		sql_scan_tree(lfirst(cell), NULL, add_last_column,
					  &recount->batches[recount->first].source_rows);
	if (inputs == NIL)
		sql_scan_tree(batch_scan_query(recount->compiled, ranges, false), NULL, count_time,
					  recount);
}

/* An aggregate gives a row for no rows too.  If that is the stored one, there never were any. */
static void
compare_empty_batch(void *arg)
{
	RecountContext *recount = arg;
	BatchCount *batch = &recount->batches[recount->first];
	const CompiledModel *compiled = recount->compiled;
	Slice slice = {.ranges = rangeset_of(batch->stored.range), .with_cold = true};
	Rows *rows = compiled_compute(compiled, slice);
	Diff *diff = diff_slice(compiled, slice, rows, DIFF_TOLERANT);

	batch->is_emptied = row_counts_total(diff_counts(diff)) > 0;
	diff_free(diff);
	rows_free(rows);
}

static void
find_emptied(RecountContext *recount)
{
	for (recount->first = 0; recount->first < recount->count; recount->first++)
	{
		BatchCount *batch = &recount->batches[recount->first];

		batch->is_emptied =
			!batch->has_failed &&
			(batch->rows == 0 || (batch->source_rows == 0 && batch->stored.source_rows != 0));
		if (batch->is_emptied && batch->rows > 0)
			(void) try_in_subxact(compare_empty_batch, recount);
	}
}

/* In one query if that works, and otherwise by halves. */
static void
count_batches(RecountContext *recount, int first, int end)
{
	if (first == end)
		return;
	if (end - first == 1 || !recount->by_batch)
	{
		ErrorData *error;

		recount->first = first;
		recount->end = end;
		error = try_in_subxact(scan_times, recount);
		if (error == NULL)
			return;
		if (failure_is_general(error))
			ReThrowError(error);
		FreeErrorData(error);
	}
	if (end - first == 1)
	{
		recount->batches[first].has_failed = true;
		return;
	}
	count_batches(recount, first, first + (end - first) / 2);
	count_batches(recount, first + (end - first) / 2, end);
}

/* The latest of the cold batches with no count, as many as one run can afford. */
static RangeSet *
find_uncounted(const CompiledModel *compiled)
{
	List *stored = source_count_batches(compiled->model, text_join(source_tables(compiled), ", "));
	RangeSet *uncounted = rangeset_create();
	Cost budget = COUNTING_BUDGET;

	for (int i = list_length(stored) - 1; i >= 0 && budget > 0; i--)
	{
		const StoredBatch *batch = list_nth(stored, i);

		if (batch->is_counted || !rangeset_contains(compiled->cold, batch->range.start))
			continue;
		rangeset_add(uncounted, batch->range);
		if (needs_own_queries(compiled))
			budget -= sql_tree_cost(batch_scan_query(compiled, rangeset_of(batch->range), true));
	}
	return uncounted;
}

static RecountContext
recount_batches_in(const CompiledModel *compiled, const RangeSet *ranges)
{
	List *tables = source_tables(compiled);
	RecountContext recount = {compiled, tables, text_join(tables, ", "),
							  needs_own_queries(compiled)};
	List *stored = source_count_batches(compiled->model, recount.sources);
	const StoredBatch *passed_over = NULL;
	ListCell *cell;

	recount.batches = palloc(list_length(stored) * sizeof(BatchCount));
	foreach (cell, stored)
	{
		const StoredBatch *batch = lfirst(cell);

		if (!rangeset_contains(ranges, batch->range.start))
		{
			passed_over = batch;
			continue;
		}
		if (passed_over != NULL)
			recount.batches[recount.count++] = (BatchCount){*passed_over};
		recount.batches[recount.count++] = (BatchCount){*batch, .is_asked = true};
		passed_over = NULL;
	}
	count_batches(&recount, 0, recount.count);
	find_emptied(&recount);
	return recount;
}

/* Whether a purge may have taken some of a batch's source rows, and none of its own. */
static bool
may_be_half_purged(const RecountContext *recount, int index)
{
	const BatchCount *before = index > 0 ? &recount->batches[index - 1] : NULL;

	return before != NULL && before->is_emptied &&
		   (list_length(recount->tables) > 1 ||
			grouping_combines_rows(recount->compiled->query->tree));
}

/* Nothing is lost of a batch that fails, since it keeps its rows. */
static bool
has_lost_rows(const RecountContext *recount, int index)
{
	const BatchCount *batch = &recount->batches[index];
	const StoredBatch *stored = &batch->stored;

	if (batch->has_failed)
		return false;
	if (batch->is_emptied && batch->source_rows == 0)
		return true;

	/* Where the source's times cannot be read, its count is only that of the result. */
	if ((stored->source_rows == COUNT_UNKNOWN || stored->source_rows == stored->rows) &&
		may_be_half_purged(recount, index))
		return true;
	if (stored->source_rows == COUNT_UNKNOWN)
		return batch->rows < stored->rows;

	/* If the one source has all its rows, it is the query or a correction that leaves some out. */
	if (batch->source_rows == stored->source_rows && list_length(recount->tables) == 1 &&
		!recount->by_batch)
		return false;
	return batch->rows < stored->rows || batch->source_rows < stored->source_rows;
}

/* Whether what some batches have lost is just what the others have gained. */
static bool
rows_only_moved(const RecountContext *recount)
{
	int64 rows = 0;
	int64 source_rows = 0;

	for (int i = 0; i < recount->count; i++)
	{
		const BatchCount *batch = &recount->batches[i];

		if (!batch->is_asked)
			continue;
		if (batch->has_failed || batch->stored.source_rows == COUNT_UNKNOWN || batch->is_emptied)
			return false;
		rows += batch->rows - batch->stored.rows;
		source_rows += batch->source_rows - batch->stored.source_rows;
	}
	return rows == 0 && source_rows == 0;
}

RangeSet *
purge_find(const CompiledModel *compiled, const RangeSet *ranges)
{
	RecountContext recount = recount_batches_in(compiled, ranges);
	RangeSet *purged = rangeset_create();

	if (rows_only_moved(&recount))
		return purged;
	for (int i = 0; i < recount.count; i++)
	{
		if (recount.batches[i].is_asked && has_lost_rows(&recount, i))
			rangeset_add(purged, recount.batches[i].stored.range);
	}
	return purged;
}

void
purge_count_sources(const CompiledModel *compiled)
{
	const RangeSet *uncounted = find_uncounted(compiled);
	RecountContext recount;

	if (uncounted->count == 0)
		return;
	recount = recount_batches_in(compiled, uncounted);
	for (int i = 0; i < recount.count; i++)
	{
		const BatchCount *batch = &recount.batches[i];
		StoredBatch counted = batch->stored;

		if (!batch->is_asked)
			continue;
		if (!batch->has_failed && !has_lost_rows(&recount, i))
			counted.source_rows = batch->source_rows;
		source_count_store(compiled->model, recount.sources, &counted);
	}
}
