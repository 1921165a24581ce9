/*
 * recount.c
 *	  Keeping the ledger's count of each batch true when only some keys are written.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "catalog/lock.h"
#include "catalog/state/batch_state.h"
#include "relation/target.h"
#include "write/method/recount.h"

typedef struct BatchRows
{
	TimeRange batch;
	int64 rows;
} BatchRows;

typedef struct Recount
{
	const Recipe *recipe;
	HTAB *changes; /* of BatchRows */
	int step;	   /* what a row adds */
} Recount;

static void
count_row(TupleTableSlot *row, void *arg)
{
	const Recount *recount = arg;
	TimeRange batch =
		calendar_batch(recount->recipe->calendar, recipe_time_of(recount->recipe, row));
	bool found;
	BatchRows *change = hash_search(recount->changes, &batch, HASH_ENTER, &found);

	change->rows = (found ? change->rows : 0) + recount->step;
}

/* Whether the diff has only updates, none of which can take a row to another batch. */
static bool
keeps_counts(const Recipe *recipe, const Diff *diff)
{
	const RangeSet *left = diff->leaving;
	const RangeSet *entered = diff->arriving;
	TimePoint start;
	TimePoint end;

	if (rows_count(diff->inserts) > 0 || rows_count(diff->deletes) > 0)
		return false;
	if (rows_count(diff->updates) == 0 || !recipe_rows_move(recipe))
		return true;
	start = Min(left->ranges[0].start, entered->ranges[0].start);
	end = Max(left->ranges[left->count - 1].end, entered->ranges[entered->count - 1].end);
	return calendar_batch(recipe->calendar, start).end >= end;
}

void
recount_batches(const Recipe *recipe, Slice slice, const Rows *rows, const Diff *diff)
{
	HASHCTL control = {
		.keysize = sizeof(TimeRange), .entrysize = sizeof(BatchRows), .hcxt = CurrentMemoryContext};
	Recount recount = {recipe, NULL, 1};
	HASH_SEQ_STATUS status;
	const BatchRows *change;
	Query *stored;

	if (recipe->calendar == NULL || slice.keys == NULL || keeps_counts(recipe, diff))
		return;
	recount.changes =
		hash_create("incrmodel recount", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	rows_scan(rows, count_row, &recount);
	recount.step = -1;
	stored = target_restrict(recipe, slice);
	if (stored != NULL)
		sql_scan_tree(stored, NULL, count_row, &recount);

	lock_write(recipe->model->id);
	hash_seq_init(&status, recount.changes);
	while ((change = hash_seq_search(&status)) != NULL)
		ledger_adjust_batch(recipe->model->id, recipe->calendar, change->batch.start, change->rows);
	hash_destroy(recount.changes);
}
