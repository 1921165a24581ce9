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
#include "slice/keys.h"
#include "write/apply.h"
#include "write/key_probe.h"
#include "write/method/moved_keys.h"

typedef struct MovedKeysState
{
	const CompiledModel *compiled;
	WriteContext *context;
	Sorter *keys;
	RangeSet *batches; /* where those keys are stored or wanted */
	RowCounts *counts;
} MovedKeysState;

typedef struct KeptRowsContext
{
	const CompiledModel *compiled;
	Rows *kept;
} KeptRowsContext;

static void
note_stored_key(TupleTableSlot *row, void *arg)
{
	MovedKeysState *state = arg;
	const CompiledModel *compiled = state->compiled;

	sorter_fill(state->keys, row, compiled->key);
	sorter_put(state->keys);
	if (compiled->query->uses_window)
		rangeset_add(state->batches,
					 calendar_batch(compiled->calendar, compiled_time_of(compiled, row)));
}

static void
find_stored_keys(const Rows *keys, void *arg)
{
	MovedKeysState *state = arg;
	Slice slice = {.keys = keys, .key_columns = state->compiled->key};

	sql_scan_tree(target_restrict(state->compiled, slice), NULL, note_stored_key, state);
}

static void
keep_from_first_batch(TupleTableSlot *row, void *arg)
{
	const KeptRowsContext *filter = arg;

	if (filter->compiled->calendar == NULL ||
		compiled_time_of(filter->compiled, row) >= filter->compiled->first)
		tuplestore_puttupleslot(filter->kept->store, row);
}

/* A query with a window has an answer only for one batch at a time. */
static Rows *
compute_keys(const MovedKeysState *state, Slice slice)
{
	const CompiledModel *compiled = state->compiled;
	KeptRowsContext filter = {compiled, rows_create(compiled->query->columns)};

	if (!compiled->query->uses_window)
		sql_scan_tree(compiled_restrict(compiled, slice), NULL, keep_from_first_batch, &filter);
	else
	{
		for (TimeRange batch = {AXIS_START, AXIS_START};
			 calendar_next_batch(compiled->calendar, state->batches, &batch);)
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
	MovedKeysState *state = arg;
	Slice slice = {.keys = keys, .key_columns = state->compiled->key};
	Rows *rows = compute_keys(state, slice);
	Diff *diff = diff_slice_by(state->compiled, write_compare_spec(state->compiled, state->context),
							   slice, rows, DIFF_EXACT);

	write_test_rows(state->context, slice, rows);
	moved_keys_count(state->compiled, state->context, slice, rows, diff);
	row_counts_add(state->counts, apply_diff(state->compiled, diff));
	diff_free(diff);
	rows_free(rows);
}

bool
moved_keys_settle(const CompiledModel *compiled, WriteContext *context, const Diff *diff,
				  RowCounts *counts)
{
	TupleDesc key = keys_describe(compiled->query->columns, compiled->key);
	MovedKeysState state = {compiled, context, keys_create_sorter(key),
							rangeset_copy(diff->arriving), counts};
	AttrNumber first = (AttrNumber) linitial_int(compiled->key);
	int64 settled;

	/* A key that lineage cannot follow would read everything, and its new slice is stale too. */
	if (!compiled_slice_is_inferred(compiled))
		keys_add_from(state.keys, diff->deletes, compiled->key);
	rangeset_add_all(state.batches, diff->leaving);
	if (rows_count(diff->inserts) > 0 &&
		key_probe_has_stored(compiled, (Slice){0}, first, diff->inserts, first))
	{
		Sorter *inserted = keys_create_sorter(key);

		keys_add_from(inserted, diff->inserts, compiled->key);
		keys_split_into_sets(inserted, find_stored_keys, &state);
		sorter_free(inserted);
	}
	settled = keys_split_into_sets(state.keys, rewrite_keys, &state);
	sorter_free(state.keys);
	return settled > 0;
}

typedef struct CountContext
{
	const CompiledModel *compiled;
	WriteContext *context;
} CountContext;

static void
subtract_stored_row(TupleTableSlot *row, void *arg)
{
	const CountContext *count = arg;

	write_count_in_batch(count->compiled, count->context, compiled_time_of(count->compiled, row),
						 -1);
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
moved_keys_count(const CompiledModel *compiled, WriteContext *context, Slice slice,
				 const Rows *rows, const Diff *diff)
{
	Query *stored;

	if (compiled->calendar == NULL || slice.keys == NULL || keeps_counts(compiled, diff))
		return;
	foreach_row_with_reset (row, rows)
		write_count_in_batch(compiled, context, compiled_time_of(compiled, row), 1);
	stored = target_restrict(compiled, slice);
	if (stored != NULL)
		sql_scan_tree(stored, NULL, subtract_stored_row, &(CountContext){compiled, context});
}
