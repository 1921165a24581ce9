/*
 * diff.c
 *	  Comparing the rows of a slice with those that are stored.
 *
 * Both sides are sorted, by the key or else by a hash of each row's image, and then merged.  That
 * needs no equality operator, counts duplicates, and spills to disk past work_mem.  Two
 * rows with one hash can at worst be rewritten without need.  Rows with no key that fit in memory
 * are matched by that hash, and not sorted.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"

#include "relation/target.h"
#include "slice/keys.h"
#include "write/diff.h"
#include "write/diff_hash.h"

#define SORTED_HASH(n) ((n) + 3)

/* Relative; sums of floats differ by this much with the order of their terms. */
#define FLOAT8_TOLERANCE 1e-9
#define FLOAT4_TOLERANCE 1e-4

typedef struct DiffState
{
	const CompiledModel *compiled;
	CompareSpec spec;
	DiffMode mode;
	ImageRule rule;
	int width; /* the number of the query's columns */
	TupleDesc desc;
	const Query *stored; /* gives the old rows; NULL if there are none, or they are given */
	const Rows *old_rows;
	Sorter *old;
	Sorter *new;
	DiffHash *hash_table;
	Diff *diff;
} DiffState;

static bool
is_tolerated(const DiffState *state, int i)
{
	Oid type = TupleDescAttr(state->desc, i)->atttypid;

	return state->mode == DIFF_TOLERANT && (type == FLOAT4OID || type == FLOAT8OID);
}

ImageRule
diff_image_rule(const CompiledModel *compiled)
{
	return compiled->model->strategy->keeps_versions ? IMAGE_BY_NUMBER : IMAGE_AS_PRINTED;
}

static uint64
hash_row(TupleTableSlot *row, void *arg)
{
	const DiffState *state = arg;
	uint64 hash = 1;

	for (int i = 0; i < state->width; i++)
	{
		if (row->tts_isnull[i] || is_tolerated(state, i) ||
			bms_is_member(i + 1, state->spec.ignored))
			hash = hash_combine64(hash, i);
		else
			hash = image_hash(row->tts_values[i], TupleDescAttr(state->desc, i), state->rule, hash);
	}
	return hash;
}

static void
put_row(DiffState *state, Sorter *sorter, TupleTableSlot *row)
{
	sorter_fill(sorter, row, NIL);
	if (state->spec.key == NIL)
	{
		sorter->input->tts_values[SORTED_HASH(state->width) - 1] =
			Int64GetDatum((int64) hash_row(row, state));
		sorter->input->tts_isnull[SORTED_HASH(state->width) - 1] = false;
	}
	sorter_put(sorter);
}

static void
put_old_row(TupleTableSlot *row, void *arg)
{
	put_row(arg, ((DiffState *) arg)->old, row);
}

static bool
floats_are_close(Datum a, Datum b, Oid type)
{
	double left = type == FLOAT4OID ? DatumGetFloat4(a) : DatumGetFloat8(a);
	double right = type == FLOAT4OID ? DatumGetFloat4(b) : DatumGetFloat8(b);
	double tolerance = type == FLOAT4OID ? FLOAT4_TOLERANCE : FLOAT8_TOLERANCE;

	if (!isfinite(left) || !isfinite(right))
		return left == right || (isnan(left) && isnan(right));
	return fabs(left - right) <= tolerance * Max(fabs(left), fabs(right));
}

static bool
rows_are_same(const DiffState *state, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < state->width; i++)
	{
		Form_pg_attribute column = TupleDescAttr(state->desc, i);

		/* A mirror's audit column may be missing: in a new column, or by an outer join. */
		if (bms_is_member(i + 1, state->spec.ignored) &&
			(!state->compiled->reads_clock || old->tts_isnull[i] == new->tts_isnull[i]))
			continue;
		if (old->tts_isnull[i] != new->tts_isnull[i])
			return false;
		if (old->tts_isnull[i])
			continue;
		if (is_tolerated(state, i)
				? !floats_are_close(old->tts_values[i], new->tts_values[i], column->atttypid)
				: !image_equal(old->tts_values[i], new->tts_values[i], column, state->rule))
			return false;
	}
	return true;
}

static void
add_batch_of(const CompiledModel *compiled, RangeSet *batches, TupleTableSlot *row)
{
	TimePoint time;

	if (compiled->calendar == NULL)
		return;
	time = compiled_time_of(compiled, row);
	if (!rangeset_contains(batches, time))
		rangeset_add(batches, calendar_batch(compiled->calendar, time));
}

/* Either row may be NULL. */
static void
emit(DiffState *state, TupleTableSlot *old, TupleTableSlot *new)
{
	Diff *diff = state->diff;
	int width = state->width;

	if (old != NULL)
		add_batch_of(state->compiled, diff->leaving, old);
	if (new != NULL)
		add_batch_of(state->compiled, state->diff->arriving, new);

	if (old != NULL && new != NULL)
	{
		TupleTableSlot *update = state->new->input;

		sorter_fill(state->new, new, NIL);
		for (int i = STORED_RELATION(width) - 1; i < STORED_TID(width); i++)
		{
			update->tts_values[i] = old->tts_values[i];
			update->tts_isnull[i] = false;
		}
		tuplestore_puttupleslot(diff->updates->store, update);
	}
	else if (old != NULL)
		tuplestore_puttupleslot(diff->deletes->store, old);
	else
		tuplestore_puttupleslot(diff->own_inserts->store, new);
}

static TupleTableSlot *
next_new_row(const DiffState *state)
{
	const CompiledModel *compiled = state->compiled;
	TupleTableSlot *row = sorter_next(state->new);

	if (row != NULL && state->spec.key != NIL && state->mode == DIFF_EXACT &&
		sorter_repeats(state->new))
		ereport(ERROR,
				(errcode(ERRCODE_UNIQUE_VIOLATION),
				 errmsg("key %s occurs more than once in the result of model \"%s\"",
						keys_show(compiled->query->columns, row, state->spec.key),
						compiled->model->name),
				 errhint("Remove the duplicate in the source or the query, or add columns to "
						 "unique_key.")));
	return row;
}

static void
merge(DiffState *state)
{
	bool keyed = state->spec.key != NIL;
	TupleTableSlot *old = sorter_next(state->old);
	TupleTableSlot *new = next_new_row(state);

	while (old != NULL || new != NULL)
	{
		int order = old == NULL ? 1 : new == NULL ? -1 : sorter_compare(state->new, old, new);

		if (old != NULL && new != NULL && (order == 0 || state->mode == DIFF_TOLERANT) &&
			rows_are_same(state, old, new))
			order = 0;
		else if (order == 0 && keyed)
			emit(state, old, new);
		else if (order > 0)
			emit(state, NULL, new);
		else
		{
			emit(state, old, NULL);
			order = -1;
		}

		if (order <= 0)
			old = sorter_next(state->old);
		if (order >= 0)
			new = next_new_row(state);
	}
}

static bool
hashed_rows_match(TupleTableSlot *old, TupleTableSlot *new, void *state)
{
	return rows_are_same(state, old, new);
}

static void
match_old_row(TupleTableSlot *row, void *arg)
{
	DiffState *state = arg;

	if (diff_hash_remove(state->hash_table, row))
		return;
	sorter_fill(state->old, row, NIL);
	emit(state, state->old->input, NULL);
}

static void
emit_new_row(TupleTableSlot *row, void *arg)
{
	DiffState *state = arg;

	sorter_fill(state->new, row, NIL);
	emit(state, NULL, state->new->input);
}

static void
scan_old_rows(DiffState *state, RowCallback callback)
{
	if (state->old_rows != NULL)
	{
		foreach_row_with_reset (row, state->old_rows)
			callback(row, state);
	}
	else if (state->stored != NULL)
		sql_scan_tree(state->stored, NULL, callback, state);
}

static void
compare(DiffState *state, const Rows *rows)
{
	const CompiledModel *compiled = state->compiled;

	if (state->stored != NULL && state->spec.key == NIL && state->mode == DIFF_EXACT &&
		(state->hash_table = diff_hash_create(rows, hash_row, hashed_rows_match, state)) != NULL)
	{
		scan_old_rows(state, match_old_row);
		diff_hash_finish(state->hash_table, emit_new_row, state);
		return;
	}

	scan_old_rows(state, put_old_row);
	if (state->old->count == 0 &&
		(state->spec.key == NIL || (compiled->calendar != NULL && keys_ascend(rows, state->new))))
	{
		/* Nothing to compare, so the rows keep the order that the query gave them. */
		state->diff->inserts = rows;
		if (compiled->calendar != NULL)
		{
			foreach_row_with_reset (row, rows)
				add_batch_of(compiled, state->diff->arriving, row);
		}
		return;
	}
	foreach_row_with_reset (row, rows)
		put_row(state, state->new, row);
	merge(state);
}

static TupleDesc
describe_sorted_rows(TupleDesc columns)
{
	int width = columns->natts;
	TupleDesc desc = CreateTemplateTupleDesc(SORTED_HASH(width));

	for (int i = 1; i <= width; i++)
	{
		TupleDescCopyEntry(desc, (AttrNumber) i, columns, (AttrNumber) i);
		namestrcpy(&TupleDescAttr(desc, i - 1)->attname, psprintf("c%d", i));
	}
	TupleDescInitEntry(desc, (AttrNumber) STORED_RELATION(width), "relation", OIDOID, -1, 0);
	TupleDescInitEntry(desc, (AttrNumber) STORED_TID(width), "tid", TIDOID, -1, 0);
	TupleDescInitEntry(desc, (AttrNumber) SORTED_HASH(width), "hash", INT8OID, -1, 0);
	return desc;
}

static List *
sort_columns(const DiffState *state)
{
	List *columns;

	if (state->spec.key != NIL)
		return state->spec.key;
	columns = list_make1_int(SORTED_HASH(state->width));
	for (int i = 0; i < state->width; i++)
	{
		if (is_tolerated(state, i))
			columns = lappend_int(columns, i + 1);
	}
	return columns;
}

static Diff *
make_diff(DiffState state, const Rows *rows)
{
	const CompiledModel *compiled = state.compiled;
	Diff *diff = state.diff = palloc0(sizeof(Diff));

	state.rule = diff_image_rule(compiled);
	state.width = compiled->query->columns->natts;
	state.desc = describe_sorted_rows(compiled->query->columns);
	target_check_types(compiled, rows->desc);
	diff->inserts = diff->own_inserts = rows_create(state.desc);
	diff->updates = rows_create(state.desc);
	diff->deletes = rows_create(state.desc);
	diff->arriving = rangeset_create();
	diff->leaving = rangeset_create();

	state.old = sorter_create(state.desc, sort_columns(&state));
	state.new = sorter_create(state.desc, sort_columns(&state));
	compare(&state, rows);
	sorter_free(state.old);
	sorter_free(state.new);
	return diff;
}

Diff *
diff_slice_by(const CompiledModel *compiled, CompareSpec spec, Slice slice, const Rows *rows,
			  DiffMode mode)
{
	return make_diff((DiffState){compiled, spec, mode, .stored = target_restrict(compiled, slice)},
					 rows);
}

Diff *
diff_slice(const CompiledModel *compiled, Slice slice, const Rows *rows, DiffMode mode)
{
	return diff_slice_by(compiled, compiled_compare_spec(compiled), slice, rows, mode);
}

Diff *
diff_rows(const CompiledModel *compiled, CompareSpec spec, const Rows *stored, const Rows *rows)
{
	return make_diff((DiffState){compiled, spec, DIFF_EXACT, .old_rows = stored}, rows);
}

RowCounts
diff_counts(const Diff *diff)
{
	return (RowCounts){rows_count(diff->inserts), rows_count(diff->updates),
					   rows_count(diff->deletes)};
}

void
diff_free(Diff *diff)
{
	rows_free(diff->own_inserts);
	rows_free(diff->updates);
	rows_free(diff->deletes);
	pfree(diff);
}
