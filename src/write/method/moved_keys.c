/*
 * moved_keys.c
 *	  Keys that go from one slice to another.
 *
 * A unique index on a partitioned table must include the time, so it cannot keep a key from being
 * in two batches.  Moving a row in the transaction that finds it gone, or finds it twice, has every
 * reader see it exactly once.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "catalog/lock.h"
#include "catalog/state/batch_state.h"
#include "relation/target.h"
#include "relation/test_requirements.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/key_probe.h"
#include "write/method/moved_keys.h"

typedef struct Moves
{
	const CompiledModel *compiled;
	Sorter *keys;
	RangeSet *batches; /* where those keys are stored or wanted */
	RowCounts *counts;
} Moves;

typedef struct RowFilter
{
	const CompiledModel *compiled;
	Rows *kept;
} RowFilter;

static void
note_stored_key(TupleTableSlot *row, void *arg)
{
	Moves *moves = arg;
	const CompiledModel *compiled = moves->compiled;

	sorter_fill(moves->keys, row, compiled->key);
	sorter_put(moves->keys);
	if (compiled->query->uses_window)
		rangeset_add(moves->batches,
					 calendar_batch(compiled->calendar, compiled_time_of(compiled, row)));
}

static void
find_stored_keys(const Rows *keys, void *arg)
{
	Moves *moves = arg;
	Slice slice = {.keys = keys, .key_columns = moves->compiled->key};

	sql_scan_tree(target_restrict(moves->compiled, slice), NULL, note_stored_key, moves);
}

static void
keep_from_first_batch(TupleTableSlot *row, void *arg)
{
	const RowFilter *filter = arg;

	if (filter->compiled->calendar == NULL ||
		compiled_time_of(filter->compiled, row) >= filter->compiled->first)
		tuplestore_puttupleslot(filter->kept->store, row);
}

/* A query with a window has an answer only for one batch at a time. */
static Rows *
compute_keys(const Moves *moves, Slice slice)
{
	const CompiledModel *compiled = moves->compiled;
	RowFilter filter = {compiled, rows_create(compiled->query->columns)};

	if (!compiled->query->uses_window)
		sql_scan_tree(compiled_restrict(compiled, slice), NULL, keep_from_first_batch, &filter);
	else
	{
		for (TimeRange batch = {AXIS_START, AXIS_START};
			 calendar_next_batch(compiled->calendar, moves->batches, &batch);)
		{
			slice.ranges = rangeset_of(batch);
			sql_scan_tree(compiled_restrict(compiled, slice), NULL, keep_from_first_batch, &filter);
		}
	}
	return filter.kept;
}

static void
rewrite_keys(const Rows *keys, void *arg)
{
	Moves *moves = arg;
	Slice slice = {.keys = keys, .key_columns = moves->compiled->key};
	Rows *rows = compute_keys(moves, slice);
	Diff *diff = diff_slice(moves->compiled, slice, rows, DIFF_EXACT);

	test_before_write_rows(moves->compiled, slice, rows);
	recount_batches(moves->compiled, slice, rows, diff);
	row_counts_add(moves->counts, apply_diff(moves->compiled, diff));
	diff_free(diff);
	rows_free(rows);
}

bool
moved_keys_settle(const CompiledModel *compiled, const Diff *diff, RowCounts *counts)
{
	TupleDesc key = keys_describe(compiled->query->columns, compiled->key);
	Moves moves = {compiled, keys_create_sorter(key), rangeset_copy(diff->arriving), counts};
	AttrNumber first = (AttrNumber) linitial_int(compiled->key);
	int64 settled;

	/* A key that lineage cannot follow would read everything, and its new slice is stale too. */
	if (!compiled_slice_is_inferred(compiled))
		keys_add_from(moves.keys, diff->deletes, compiled->key);
	rangeset_add_all(moves.batches, diff->leaving);
	if (rows_count(diff->inserts) > 0 &&
		key_probe_has_stored(compiled, (Slice){0}, first, diff->inserts, first))
	{
		Sorter *inserted = keys_create_sorter(key);

		keys_add_from(inserted, diff->inserts, compiled->key);
		keys_split_into_sets(inserted, find_stored_keys, &moves);
		sorter_free(inserted);
	}
	settled = keys_split_into_sets(moves.keys, rewrite_keys, &moves);
	sorter_free(moves.keys);
	return settled > 0;
}

/* Keeping the ledger's count of each batch true when only some keys are written. */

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
