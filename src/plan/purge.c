/*
 * purge.c
 *	  Finding the batches whose source has lost rows since they were built.
 *
 * A purge shows as fewer rows in the result.  But a sum over half of a day's rows is still one row,
 * so the source rows of a batch are counted too, when it goes cold.  Where there is no such count,
 * a purge is taken to reach into the batch after the last one that it emptied.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "analyze/tree.h"
#include "catalog/source_count.h"
#include "plan/purge.h"
#include "plan/survey.h"
#include "util/failure.h"
#include "util/text.h"

/* A batch as it is stored, and what there is for it now. */
typedef struct BatchCount
{
	StoredBatch stored;
	bool is_asked; /* otherwise it only comes before one that is */
	int64 rows;
	int64 source_rows;
	bool has_failed;
} BatchCount;

typedef struct Recount
{
	const Recipe *recipe;
	List *tables;
	BatchCount *batches; /* in order */
	int count;

	/* Of the scan that is under way. */
	int first;
	int end;
	bool of_sources;
} Recount;

/* The names of the relations with rows that the query reads. */
static List *
source_tables(const Recipe *recipe)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, recipe->query->relations)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
			names = lappend(names, sql_relation_name(lfirst_oid(cell)));
	}
	return names;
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
	const Recount *recount = arg;
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimePoint time = axis_from_datum(value, isnull, recount->recipe->time_type);
	BatchCount *batch =
		bsearch(&time, recount->batches + recount->first, recount->end - recount->first,
				sizeof(BatchCount), compare_time_with_batch);

	if (batch != NULL && recount->of_sources)
		batch->source_rows++;
	else if (batch != NULL)
		batch->rows++;
}

static void
scan_times(void *arg)
{
	Recount *recount = arg;
	RangeSet *ranges = rangeset_create();

	for (int i = recount->first; i < recount->end; i++)
	{
		rangeset_add(ranges, recount->batches[i].stored.range);
		recount->batches[i].rows = recount->batches[i].source_rows = 0;
	}
	ranges = rangeset_coarsen(ranges, RANGES_IN_A_QUERY);
	recount->of_sources = false;
	sql_scan_tree(survey_query(recount->recipe, ranges, true), NULL, count_time, recount);
	recount->of_sources = true;
	sql_scan_tree(survey_query(recount->recipe, ranges, false), NULL, count_time, recount);
}

/* In one query if that works, and otherwise by halves.  A window takes one batch at a time. */
static void
count_batches(Recount *recount, int first, int end)
{
	if (first == end)
		return;
	if (end - first == 1 || !recount->recipe->query->uses_window)
	{
		ErrorData *error;

		recount->first = first;
		recount->end = end;
		error = scope_attempt(scan_times, recount);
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

static Recount
recount_batches_in(const Recipe *recipe, const RangeSet *ranges, bool only_uncounted)
{
	Recount recount = {recipe, source_tables(recipe)};
	List *stored = source_count_batches(recipe->model, text_join(recount.tables, ", "));
	const StoredBatch *passed_over = NULL;
	ListCell *cell;

	recount.batches = palloc(list_length(stored) * sizeof(BatchCount));
	foreach (cell, stored)
	{
		const StoredBatch *batch = lfirst(cell);

		if (!rangeset_contains(ranges, batch->range.start) || (only_uncounted && batch->is_counted))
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
	return recount;
}

static bool
combines_rows(Node *node, void *arg)
{
	const Query *query = IsA(node, Query) ? (const Query *) node : NULL;

	return query != NULL && (query->hasAggs || query->hasWindowFuncs || query->groupClause != NIL ||
							 query->distinctClause != NIL || query->setOperations != NULL);
}

/* Whether a purge may have taken some of a batch's source rows, and none of its own. */
static bool
may_be_half_purged(const Recount *recount, int index)
{
	const BatchCount *before = index > 0 ? &recount->batches[index - 1] : NULL;

	return before != NULL && !before->has_failed && before->rows == 0 &&
		   (list_length(recount->tables) > 1 ||
			tree_visit(recount->recipe->query->tree, combines_rows, NULL));
}

/* Nothing is lost of a batch that fails, since it keeps its rows. */
static bool
has_lost_rows(const Recount *recount, int index)
{
	const BatchCount *batch = &recount->batches[index];
	const StoredBatch *stored = &batch->stored;

	if (batch->has_failed)
		return false;
	if (stored->source_rows == COUNT_UNKNOWN)
		return batch->rows < stored->rows || may_be_half_purged(recount, index);

	/* If the one source has all its rows, it is the query or a correction that leaves some out. */
	if (batch->source_rows == stored->source_rows && list_length(recount->tables) == 1)
		return false;
	return batch->rows < stored->rows || batch->source_rows < stored->source_rows;
}

/* Whether what some batches have lost is just what the others have gained. */
static bool
rows_only_moved(const Recount *recount)
{
	int64 rows = 0;
	int64 source_rows = 0;

	for (int i = 0; i < recount->count; i++)
	{
		const BatchCount *batch = &recount->batches[i];

		if (!batch->is_asked)
			continue;
		if (batch->has_failed || batch->stored.source_rows == COUNT_UNKNOWN || batch->rows == 0)
			return false;
		rows += batch->rows - batch->stored.rows;
		source_rows += batch->source_rows - batch->stored.source_rows;
	}
	return rows == 0 && source_rows == 0;
}

RangeSet *
purge_find(const Recipe *recipe, const RangeSet *ranges)
{
	Recount recount = recount_batches_in(recipe, ranges, false);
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
purge_count_sources(const Recipe *recipe)
{
	Recount recount = recount_batches_in(recipe, recipe->cold, true);
	const char *sources = text_join(recount.tables, ", ");

	for (int i = 0; i < recount.count; i++)
	{
		const BatchCount *batch = &recount.batches[i];
		StoredBatch counted = batch->stored;

		if (!batch->is_asked)
			continue;
		if (!batch->has_failed && !has_lost_rows(&recount, i))
			counted.source_rows = batch->source_rows;
		source_count_store(recipe->model, sources, &counted);
	}
}
