/*
 * moves.c
 *	  Keys that go from one slice to another.
 *
 * A unique index on a partitioned table must include the time, so it cannot keep a key from being
 * in two batches.  Moving a row in the transaction that finds it gone, or finds it twice, has every
 * reader see it exactly once.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/typcache.h"

#include "slice/keys.h"
#include "write/apply.h"
#include "write/moves.h"
#include "write/recount.h"
#include "write/screen.h"
#include "write/target.h"

typedef struct Moves
{
	const Recipe *recipe;
	Sorter *keys;
	RangeSet *batches; /* where those keys are stored or wanted */
	RowCounts *counts;
} Moves;

/* The least and the greatest value of the first key column, in rows that are in key order. */
typedef struct Extent
{
	MemoryContext context;
	AttrNumber column;
	int64 left;
	bool started;
	bool has_null;
	Datum least;
	Datum greatest;
} Extent;

typedef struct RowFilter
{
	const Recipe *recipe;
	Rows *kept;
} RowFilter;

static void
widen_extent(TupleTableSlot *row, void *arg)
{
	Extent *extent = arg;
	Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, extent->column - 1);
	MemoryContext context;
	bool isnull;
	Datum value;

	if (--extent->left > 0 && extent->started)
		return;
	value = slot_getattr(row, extent->column, &isnull);
	extent->has_null = extent->has_null || isnull;
	context = MemoryContextSwitchTo(extent->context);
	extent->greatest = isnull ? (Datum) 0 : datumCopy(value, column->attbyval, column->attlen);
	MemoryContextSwitchTo(context);
	if (!extent->started)
		extent->least = extent->greatest;
	extent->started = true;
}

/*
 * Whether any stored key lies among the new ones.  Keys mostly grow with time, and then one probe
 * of each partition's index spares a probe for each key.
 */
static bool
keys_interleave(const Recipe *recipe, const Rows *inserts)
{
	Extent extent = {CurrentMemoryContext, (AttrNumber) linitial_int(recipe->key),
					 rows_count(inserts)};
	Oid type = TupleDescAttr(recipe->query->columns, extent.column - 1)->atttypid;
	TypeCacheEntry *operators = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	const char *column = sql_column_names(recipe->query->columns, list_make1_int(extent.column));
	StringInfoData sql;
	Scope scope;
	uint64 found;

	rows_scan(inserts, widen_extent, &extent);
	if (extent.has_null)
		return true;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT FROM %s WHERE NOT (", sql_relation_name(recipe->model->relid));
	generate_operator_clause(&sql, column, type, operators->lt_opr, "$1", type);
	appendStringInfoString(&sql, ") AND NOT (");
	generate_operator_clause(&sql, column, type, operators->gt_opr, "$2", type);
	appendStringInfoString(&sql, ") LIMIT 1");

	scope = scope_enter_settings();
	scope_set("enable_seqscan", "off");
	found = target_run(recipe, sql.data,
					   SQL_ARGS(ARG(type, extent.least), ARG(type, extent.greatest)), NULL)
				->count;
	scope_leave(scope);
	return found > 0;
}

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
	int64 settled;

	/* A key that lineage cannot follow would read everything, and its new slice is stale too. */
	if (!recipe_slice_is_inferred(recipe))
		keys_add_from(moves.keys, diff->deletes, recipe->key);
	rangeset_add_all(moves.batches, diff->leaving);
	if (rows_count(diff->inserts) > 0 && keys_interleave(recipe, diff->inserts))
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
