/*
 * diff.c
 *	  Comparing the rows of a slice with those that are stored.
 *
 * Both sides are sorted, by the key or else by a hash of each row's image, and then merged.  That
 * needs no equality operator, counts duplicates rightly, and spills to disk past work_mem.  Two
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

typedef struct Comparison
{
	const CompiledModel *compiled;
	DiffMode mode;
	ImageRule rule;
	int width; /* the number of the query's columns */
	TupleDesc desc;
	const Query *stored; /* gives the old rows; NULL if there are none, or they are given */
	const Rows *old_rows;
	Sorter *old;
	Sorter *new;
	DiffHash *sieve;
	Diff *diff;
} Comparison;

static bool
is_tolerated(const Comparison *comparison, int i)
{
	Oid type = TupleDescAttr(comparison->desc, i)->atttypid;

	return comparison->mode == DIFF_TOLERANT && (type == FLOAT4OID || type == FLOAT8OID);
}

ImageRule
diff_image_rule(const CompiledModel *compiled)
{
	return compiled->model->strategy->keeps_versions ? IMAGE_BY_NUMBER : IMAGE_AS_PRINTED;
}

static uint64
hash_row(TupleTableSlot *row, void *arg)
{
	const Comparison *comparison = arg;
	uint64 hash = 1;

	for (int i = 0; i < comparison->width; i++)
	{
		if (row->tts_isnull[i] || is_tolerated(comparison, i) ||
			bms_is_member(i + 1, comparison->compiled->unchecked))
			hash = hash_combine64(hash, i);
		else
			hash = image_hash(row->tts_values[i], TupleDescAttr(comparison->desc, i),
							  comparison->rule, hash);
	}
	return hash;
}

static void
put_row(Comparison *comparison, Sorter *sorter, TupleTableSlot *row)
{
	sorter_fill(sorter, row, NIL);
	if (comparison->compiled->key == NIL)
	{
		sorter->input->tts_values[SORTED_HASH(comparison->width) - 1] =
			Int64GetDatum((int64) hash_row(row, comparison));
		sorter->input->tts_isnull[SORTED_HASH(comparison->width) - 1] = false;
	}
	sorter_put(sorter);
}

static void
put_old_row(TupleTableSlot *row, void *arg)
{
	put_row(arg, ((Comparison *) arg)->old, row);
}

static void
put_new_row(TupleTableSlot *row, void *arg)
{
	put_row(arg, ((Comparison *) arg)->new, row);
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
rows_are_same(const Comparison *comparison, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = 0; i < comparison->width; i++)
	{
		Form_pg_attribute column = TupleDescAttr(comparison->desc, i);

		/* A mirror's write stamp may be missing: in a new column, or by an outer join. */
		if (bms_is_member(i + 1, comparison->compiled->unchecked) &&
			(!comparison->compiled->reads_clock || old->tts_isnull[i] == new->tts_isnull[i]))
			continue;
		if (old->tts_isnull[i] != new->tts_isnull[i])
			return false;
		if (old->tts_isnull[i])
			continue;
		if (is_tolerated(comparison, i)
				? !floats_are_close(old->tts_values[i], new->tts_values[i], column->atttypid)
				: !image_equal(old->tts_values[i], new->tts_values[i], column, comparison->rule))
			return false;
	}
	return true;
}

static void
note_batch(const CompiledModel *compiled, RangeSet *batches, TupleTableSlot *row)
{
	TimePoint time;

	if (compiled->calendar == NULL)
		return;
	time = compiled_time_of(compiled, row);
	if (!rangeset_contains(batches, time))
		rangeset_add(batches, calendar_batch(compiled->calendar, time));
}

static void
note_arrival(TupleTableSlot *row, void *arg)
{
	const Comparison *comparison = arg;

	note_batch(comparison->compiled, comparison->diff->arriving, row);
}

/* Either row may be NULL. */
static void
emit(Comparison *comparison, TupleTableSlot *old, TupleTableSlot *new)
{
	Diff *diff = comparison->diff;
	int width = comparison->width;

	if (old != NULL)
		note_batch(comparison->compiled, diff->leaving, old);
	if (new != NULL)
		note_arrival(new, comparison);

	if (old != NULL && new != NULL)
	{
		TupleTableSlot *update = comparison->new->input;

		sorter_fill(comparison->new, new, NIL);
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
next_new_row(const Comparison *comparison)
{
	const CompiledModel *compiled = comparison->compiled;
	TupleTableSlot *row = sorter_next(comparison->new);

	if (row != NULL && compiled->key != NIL && comparison->mode == DIFF_EXACT &&
		sorter_repeats(comparison->new))
		ereport(
			ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("key %s occurs more than once in the result of model \"%s\"",
					keys_show(compiled->query->columns, row, compiled->key), compiled->model->name),
			 errhint("Remove the duplicate in the source or the query, or add columns to "
					 "unique_key.")));
	return row;
}

static void
merge(Comparison *comparison)
{
	bool keyed = comparison->compiled->key != NIL;
	TupleTableSlot *old = sorter_next(comparison->old);
	TupleTableSlot *new = next_new_row(comparison);

	while (old != NULL || new != NULL)
	{
		int order = old == NULL ? 1 : new == NULL ? -1 : sorter_compare(comparison->new, old, new);

		if (old != NULL && new != NULL && (order == 0 || comparison->mode == DIFF_TOLERANT) &&
			rows_are_same(comparison, old, new))
			order = 0;
		else if (order == 0 && keyed)
			emit(comparison, old, new);
		else if (order > 0)
			emit(comparison, NULL, new);
		else
		{
			emit(comparison, old, NULL);
			order = -1;
		}

		if (order <= 0)
			old = sorter_next(comparison->old);
		if (order >= 0)
			new = next_new_row(comparison);
	}
}

static bool
sieve_match(TupleTableSlot *old, TupleTableSlot *new, void *comparison)
{
	return rows_are_same(comparison, old, new);
}

static void
sift_old_row(TupleTableSlot *row, void *arg)
{
	Comparison *comparison = arg;

	if (diff_hash_remove(comparison->sieve, row))
		return;
	sorter_fill(comparison->old, row, NIL);
	emit(comparison, comparison->old->input, NULL);
}

static void
emit_new_row(TupleTableSlot *row, void *arg)
{
	Comparison *comparison = arg;

	sorter_fill(comparison->new, row, NIL);
	emit(comparison, NULL, comparison->new->input);
}

static void
scan_old_rows(Comparison *comparison, RowCallback callback)
{
	if (comparison->old_rows != NULL)
		rows_scan(comparison->old_rows, callback, comparison);
	else if (comparison->stored != NULL)
		sql_scan_tree(comparison->stored, NULL, callback, comparison);
}

static void
compare(Comparison *comparison, const Rows *rows)
{
	const CompiledModel *compiled = comparison->compiled;

	if (comparison->stored != NULL && compiled->key == NIL && comparison->mode == DIFF_EXACT &&
		(comparison->sieve = diff_hash_create(rows, hash_row, sieve_match, comparison)) != NULL)
	{
		scan_old_rows(comparison, sift_old_row);
		diff_hash_finish(comparison->sieve, emit_new_row, comparison);
		return;
	}

	scan_old_rows(comparison, put_old_row);
	if (comparison->old->count == 0 &&
		(compiled->key == NIL ||
		 (compiled->calendar != NULL && keys_ascend(rows, comparison->new))))
	{
		/* Nothing to compare, so the rows keep the order that the query gave them. */
		comparison->diff->inserts = rows;
		if (compiled->calendar != NULL)
			rows_scan(rows, note_arrival, comparison);
		return;
	}
	rows_scan(rows, put_new_row, comparison);
	merge(comparison);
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
sort_columns(const Comparison *comparison)
{
	List *columns;

	if (comparison->compiled->key != NIL)
		return comparison->compiled->key;
	columns = list_make1_int(SORTED_HASH(comparison->width));
	for (int i = 0; i < comparison->width; i++)
	{
		if (is_tolerated(comparison, i))
			columns = lappend_int(columns, i + 1);
	}
	return columns;
}

static Diff *
make_diff(Comparison comparison, const Rows *rows)
{
	const CompiledModel *compiled = comparison.compiled;
	Diff *diff = comparison.diff = palloc0(sizeof(Diff));

	comparison.rule = diff_image_rule(compiled);
	comparison.width = compiled->query->columns->natts;
	comparison.desc = describe_sorted_rows(compiled->query->columns);
	target_check_types(compiled, rows->desc);
	diff->inserts = diff->own_inserts = rows_create(comparison.desc);
	diff->updates = rows_create(comparison.desc);
	diff->deletes = rows_create(comparison.desc);
	diff->arriving = rangeset_create();
	diff->leaving = rangeset_create();

	comparison.old = sorter_create(comparison.desc, sort_columns(&comparison));
	comparison.new = sorter_create(comparison.desc, sort_columns(&comparison));
	compare(&comparison, rows);
	sorter_free(comparison.old);
	sorter_free(comparison.new);
	return diff;
}

Diff *
diff_slice(const CompiledModel *compiled, Slice slice, const Rows *rows, DiffMode mode)
{
	return make_diff((Comparison){compiled, mode, .stored = target_restrict(compiled, slice)},
					 rows);
}

Diff *
diff_rows(const CompiledModel *compiled, const Rows *stored, const Rows *rows)
{
	return make_diff((Comparison){compiled, DIFF_EXACT, .old_rows = stored}, rows);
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
