/*
 * unique.c
 *	  Finding the stored rows that share a unique test's values, by the index on its columns.
 */
#include "postgres.h"

#include "catalog/state/batch_state.h"
#include "relation/target.h"
#include "run/datatest/unique.h"
#include "slice/keys.h"
#include "write/key_probe.h"
#include "write/method/history.h"

typedef struct Search
{
	const CompiledModel *compiled;
	List *columns;
	Slice replaced; /* its stored rows do not count */
	bool cold_only; /* writing keeps the values unique among the other rows */
	Rows *found;
} Search;

/* Keeps the rows whose time is not in a set, and notes the batches of the others. */
typedef struct TimeFilter
{
	const CompiledModel *compiled;
	const RangeSet *ranges;
	Rows *kept;
	RangeSet *batches;
} TimeFilter;

/* Rows and keys in one table, whose last column is NULL but for a key. */
typedef struct Mixture
{
	Rows *rows;
	const List *key_columns;
} Mixture;

/* Not even unique_key keeps a value from being in a cold row and in a new one. */
static bool
may_be_cold(const CompiledModel *compiled, const DataTest *test)
{
	return compiled->cold->count > 0 &&
		   !list_member_int(test_before_write_columns(compiled, test), compiled->time.column);
}

bool
unique_possible(const CompiledModel *compiled, Slice slice, const DataTest *test)
{
	return (test_before_write_needs_look_up(compiled, test) || may_be_cold(compiled, test)) &&
		   (compiled->history != NULL || slice.ranges != NULL || slice.keys != NULL);
}

/* A stored row has more columns, at its end. */
static void
add_row(TupleTableSlot *row, void *arg)
{
	Rows *rows = arg;

	slot_getallattrs(row);
	tuplestore_putvalues(rows->store, rows->desc, row->tts_values, row->tts_isnull);
}

static void
filter_by_time(TupleTableSlot *row, void *arg)
{
	const TimeFilter *filter = arg;
	TimePoint time = compiled_time_of(filter->compiled, row);

	if (!rangeset_contains(filter->ranges, time))
		add_row(row, filter->kept);
	else if (filter->batches != NULL)
		rangeset_add(filter->batches, calendar_batch(filter->compiled->calendar, time));
}

static void
add_marked_key(TupleTableSlot *key, void *arg)
{
	const Mixture *mixture = arg;
	int width = mixture->rows->desc->natts;
	Datum *values = palloc0(width * sizeof(Datum));
	bool *nulls = memset(palloc(width * sizeof(bool)), true, width * sizeof(bool));

	for (int i = 0; i < list_length(mixture->key_columns); i++)
	{
		int place = list_nth_int(mixture->key_columns, i) - 1;

		values[place] = slot_getattr(key, i + 1, &nulls[place]);
	}
	nulls[width - 1] = false;
	tuplestore_putvalues(mixture->rows->store, mixture->rows->desc, values, nulls);
}

static void
add_unmarked_row(TupleTableSlot *row, void *arg)
{
	Rows *rows = arg;
	int width = rows->desc->natts;
	Datum *values = palloc0(width * sizeof(Datum));
	bool *nulls = palloc(width * sizeof(bool));

	for (int i = 0; i < width - 1; i++)
		values[i] = slot_getattr(row, i + 1, &nulls[i]);
	nulls[width - 1] = true;
	tuplestore_putvalues(rows->store, rows->desc, values, nulls);
}

/* Grouping compares as a slice does: by each type's own equality, and NULL with NULL. */
static Rows *
outside_keys(const Rows *rows, TupleDesc columns, Slice slice)
{
	TupleDesc desc = CreateTemplateTupleDesc(columns->natts + 1);
	Rows *mixed;
	Rows *kept;

	for (int i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(desc, (AttrNumber) i, columns, (AttrNumber) i);
	TupleDescInitEntry(desc, (AttrNumber) desc->natts, "incr key", BOOLOID, -1, 0);
	mixed = rows_create(desc);
	rows_scan(rows, add_unmarked_row, mixed);
	rows_scan(slice.keys, add_marked_key, &(Mixture){mixed, slice.key_columns});
	kept = target_collect(
		psprintf("SELECT %s FROM (SELECT *, pg_catalog.count(\"incr key\") OVER (PARTITION BY %s)"
				 " AS \"incr keys\" FROM incr_rows) r WHERE \"incr keys\" OPERATOR(pg_catalog.=) 0",
				 sql_column_names(columns, NIL), sql_column_names(columns, slice.key_columns)),
		mixed);
	rows_free(mixed);
	return kept;
}

Rows *
unique_outside(const CompiledModel *compiled, const Rows *rows, Slice slice)
{
	Rows *kept;

	if (slice.ranges == NULL)
		return outside_keys(rows, compiled->query->columns, slice);
	kept = rows_create(compiled->query->columns);
	rows_scan(rows, filter_by_time, &(TimeFilter){compiled, slice.ranges, kept});
	return kept;
}

/* Add the stored rows of a slice that have these values. */
static void
look_up(const Search *search, Slice slice, const Rows *keys, Rows *rows)
{
	const CompiledModel *compiled = search->compiled;
	SavedContext scope = scope_enter_settings();

	/* Small partitions would each be read whole, and so the table. */
	scope_set("enable_seqscan", "off");
	scope_set("jit", "off");
	slice.stored = write_is_current(compiled);
	if (slice.ranges == NULL ||
		key_probe_has_stored(compiled, slice, (AttrNumber) linitial_int(search->columns), keys, 1))
	{
		slice.keys = keys;
		slice.key_columns = search->columns;
		sql_scan_tree(target_restrict(compiled, slice), NULL, add_row, rows);
	}
	scope_leave(scope);
}

/*
 * A row in a stale batch may be the very one that is arriving here, so there the query is asked.
 * Otherwise two batches that trade rows would each wait for the other.
 */
static void
add_unless_leaving(const Search *search, const Rows *stored, const Rows *keys)
{
	const CompiledModel *compiled = search->compiled;
	const BatchSummary *batch_state = batch_state_summarize(compiled->model->id);
	RangeSet *stale = rangeset_copy(batch_state->known);
	TimeFilter filter = {compiled, stale, search->found, rangeset_create()};

	rangeset_remove_all(stale, batch_state->ranges[BATCH_BUILT]);
	rows_scan(stored, filter_by_time, &filter);
	for (TimeRange batch = {AXIS_START, AXIS_START};
		 calendar_next_batch(compiled->calendar, filter.batches, &batch);)
		sql_scan_tree(
			compiled_restrict(compiled, (Slice){rangeset_of(batch), keys, search->columns}), NULL,
			add_row, search->found);
}

static void
search_warm(const Search *search, const Rows *keys)
{
	Rows *stored = rows_create(search->compiled->query->columns);
	RangeSet *others = NULL;

	if (search->replaced.ranges != NULL)
	{
		others = rangeset_of(RANGE_ALL);
		rangeset_remove_all(others, search->replaced.ranges);
	}
	look_up(search, (Slice){.ranges = others}, keys, stored);
	if (search->replaced.keys != NULL && rows_count(stored) > 0)
	{
		Rows *staying = unique_outside(search->compiled, stored, search->replaced);

		rows_free(stored);
		stored = staying;
	}
	if (rows_count(stored) > 0 && search->compiled->calendar != NULL &&
		(search->replaced.ranges != NULL || search->replaced.keys != NULL))
		add_unless_leaving(search, stored, keys);
	else
		rows_scan(stored, add_row, search->found);
	rows_free(stored);
}

/* No slice replaces a cold row, so each one counts. */
static void
search_set(const Rows *keys, void *arg)
{
	const Search *search = arg;

	if (!search->cold_only)
		search_warm(search, keys);
	if (search->compiled->cold->count > 0)
		look_up(search, (Slice){.ranges = search->compiled->cold, .with_cold = true}, keys,
				search->found);
}

Sorter *
unique_create_sorter(const CompiledModel *compiled, const DataTest *test)
{
	return keys_create_sorter(
		keys_describe(compiled->query->columns, test_before_write_columns(compiled, test)));
}

static Rows *
find_rivals(const CompiledModel *compiled, const DataTest *test, Sorter *pile, Slice replaced,
			bool cold_only)
{
	Search search = {compiled, test_before_write_columns(compiled, test), replaced, cold_only,
					 rows_create(compiled->query->columns)};

	(void) keys_split_into_sets(pile, search_set, &search);
	sorter_free(pile);
	return search.found;
}

void
unique_test_slice(const TestInput *subject, TestOutcome *finding)
{
	Sorter *pile = unique_create_sorter(subject->compiled, finding->test);
	TestInput with_rivals = *subject;
	Rows *rows;

	evaluate_values(subject, finding->test, keys_add, pile);
	rows = find_rivals(subject->compiled, finding->test, pile, subject->slice,
					   !test_before_write_needs_look_up(subject->compiled, finding->test));
	if (rows_count(rows) > 0)
	{
		rows_scan(subject->rows, add_row, rows);
		with_rivals.rows = rows;
	}
	finding->rows += evaluate_count(subject, finding->test);
	evaluate_failing_rows(&with_rivals, finding);
	rows_free(rows);
}

void
unique_test_stored(const CompiledModel *compiled, Sorter *pile, TestOutcome *finding)
{
	Rows *rows = find_rivals(compiled, finding->test, pile, (Slice){0}, false);

	evaluate_failing_rows(&(TestInput){compiled, rows}, finding);
	rows_free(rows);
}
