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
	const Recipe *recipe;
	Sorter *keys;
	RangeSet *batches; /* where those keys are stored or wanted */
	RowCounts *counts;
} Moves;

typedef struct RowFilter
{
	const Recipe *recipe;
	Rows *kept;
} RowFilter;

static void
note_stored_key(TupleTableSlot *row, void *arg)
{
	Moves *moves = arg;
	const Recipe *recipe = moves->recipe;

	sorter_fill(moves->keys, row, recipe->key);
	sorter_put(moves->keys);
	if (recipe->query->uses_window)
		rangeset_add(moves->batches, calendar_batch(recipe->calendar, recipe_time_of(recipe, row)));
}

static void
find_stored_keys(const Rows *keys, void *arg)
{
	Moves *moves = arg;
	Slice slice = {.keys = keys, .key_columns = moves->recipe->key};

	sql_scan_tree(target_restrict(moves->recipe, slice), NULL, note_stored_key, moves);
}

static void
keep_from_first_batch(TupleTableSlot *row, void *arg)
{
	const RowFilter *filter = arg;

	if (filter->recipe->calendar == NULL ||
		recipe_time_of(filter->recipe, row) >= filter->recipe->first)
		tuplestore_puttupleslot(filter->kept->store, row);
}

/* A query with a window has an answer only for one batch at a time. */
static Rows *
compute_keys(const Moves *moves, Slice slice)
{
	const Recipe *recipe = moves->recipe;
	RowFilter filter = {recipe, rows_create(recipe->query->columns)};

	if (!recipe->query->uses_window)
		sql_scan_tree(recipe_restrict(recipe, slice), NULL, keep_from_first_batch, &filter);
	else
	{
		for (TimeRange batch = {AXIS_START, AXIS_START};
			 calendar_next_batch(recipe->calendar, moves->batches, &batch);)
		{
			slice.ranges = rangeset_of(batch);
			sql_scan_tree(recipe_restrict(recipe, slice), NULL, keep_from_first_batch, &filter);
		}
	}
	return filter.kept;
}

static void
rewrite_keys(const Rows *keys, void *arg)
{
	Moves *moves = arg;
	Slice slice = {.keys = keys, .key_columns = moves->recipe->key};
	Rows *rows = compute_keys(moves, slice);
	Diff *diff = diff_slice(moves->recipe, slice, rows, DIFF_EXACT);

	screen_rows(moves->recipe, slice, rows);
	recount_batches(moves->recipe, slice, rows, diff);
	row_counts_add(moves->counts, apply_diff(moves->recipe, diff));
	diff_free(diff);
	rows_free(rows);
}

bool
moves_settle(const Recipe *recipe, const Diff *diff, RowCounts *counts)
{
	TupleDesc key = keys_describe(recipe->query->columns, recipe->key);
	Moves moves = {recipe, keys_create_pile(key), rangeset_copy(diff->arriving), counts};
	AttrNumber first = (AttrNumber) linitial_int(recipe->key);
	int64 settled;

	/* A key that lineage cannot follow would read everything, and its new slice is stale too. */
	if (!recipe_slice_is_inferred(recipe))
		keys_add_from(moves.keys, diff->deletes, recipe->key);
	rangeset_add_all(moves.batches, diff->leaving);
	if (rows_count(diff->inserts) > 0 &&
		extent_has_stored(recipe, (Slice){0}, first, diff->inserts, first))
	{
		Sorter *inserted = keys_create_pile(key);

		keys_add_from(inserted, diff->inserts, recipe->key);
		keys_deal(inserted, find_stored_keys, &moves);
		sorter_free(inserted);
	}
	settled = keys_deal(moves.keys, rewrite_keys, &moves);
	sorter_free(moves.keys);
	return settled > 0;
}
