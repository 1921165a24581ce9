/*
 * moved_keys.c
 *	  Keys that go from one slice to another.
 *
 * A unique index on a partitioned table must include the time, so it cannot keep a key from being
 * in two batches.  Moving a row in the transaction that finds it gone, or finds it twice, has every
 * reader see it exactly once.
 */
#include "postgres.h"

#include "relation/target.h"
#include "relation/test_requirements.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/key_probe.h"
#include "write/method/moved_keys.h"
#include "write/method/recount.h"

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
