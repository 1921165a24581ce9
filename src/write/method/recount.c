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
	const CompiledModel *compiled;
	HTAB *changes; /* of BatchRows */
	int step;	   /* what a row adds */
} Recount;

static void
count_row(TupleTableSlot *row, void *arg)
{
	const Recount *recount = arg;
	TimeRange batch =
		calendar_batch(recount->compiled->calendar, compiled_time_of(recount->compiled, row));
	bool found;
	BatchRows *change = hash_search(recount->changes, &batch, HASH_ENTER, &found);

	change->rows = (found ? change->rows : 0) + recount->step;
}

/* Whether the diff has only updates, none of which can take a row to another batch. */
static bool
keeps_counts(const CompiledModel *compiled, const Diff *diff)
{
	const RangeSet *left = diff->leaving;
	const RangeSet *entered = diff->arriving;
	TimePoint start;
	TimePoint end;

	if (rows_count(diff->inserts) > 0 || rows_count(diff->deletes) > 0)
		return false;
	if (rows_count(diff->updates) == 0 || !compiled_rows_move(compiled))
		return true;
	start = Min(left->ranges[0].start, entered->ranges[0].start);
	end = Max(left->ranges[left->count - 1].end, entered->ranges[entered->count - 1].end);
	return calendar_batch(compiled->calendar, start).end >= end;
}

void
recount_batches(const CompiledModel *compiled, Slice slice, const Rows *rows, const Diff *diff)
{
	HASHCTL control = {
		.keysize = sizeof(TimeRange), .entrysize = sizeof(BatchRows), .hcxt = CurrentMemoryContext};
	Recount recount = {compiled, NULL, 1};
	HASH_SEQ_STATUS status;
	const BatchRows *change;
	Query *stored;

	if (compiled->calendar == NULL || slice.keys == NULL || keeps_counts(compiled, diff))
		return;
	recount.changes =
		hash_create("incrmodel recount", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	rows_scan(rows, count_row, &recount);
	recount.step = -1;
	stored = target_restrict(compiled, slice);
	if (stored != NULL)
		sql_scan_tree(stored, NULL, count_row, &recount);

	lock_write(compiled->model->id);
	hash_seq_init(&status, recount.changes);
	while ((change = hash_seq_search(&status)) != NULL)
		batch_state_adjust_batch(compiled->model->id, compiled->calendar, change->batch.start,
								 change->rows);
	hash_destroy(recount.changes);
}
