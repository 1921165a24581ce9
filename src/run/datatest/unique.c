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

typedef struct DuplicateSearchState
{
	const CompiledModel *compiled;
	List *columns;
	Slice replaced; /* its stored rows do not count */
	bool cold_only; /* writing keeps the values unique among the other rows */
	Rows *found;
} DuplicateSearchState;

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

/* Add to kept the rows whose time is outside the ranges, and to batches those of the other rows. */
static void
split_by_time(const CompiledModel *compiled, const Rows *rows, const RangeSet *ranges, Rows *kept,
			  RangeSet *batches)
{
	foreach_row (row, rows)
	{
		TimePoint time = compiled_time_of(compiled, row);

		if (!rangeset_contains(ranges, time))
			rows_put(kept, row);
		else if (batches != NULL)
			rangeset_add(batches, calendar_batch(compiled->calendar, time));
	}
}

/* Put rows and a slice's keys in one table, whose last column is NULL except in a key. */
static void
mix_rows_and_keys(Rows *mixed, const Rows *rows, Slice slice)
{
	int width = mixed->desc->natts;
	Datum *values = palloc0(width * sizeof(Datum));
	bool *nulls = palloc(width * sizeof(bool));

	nulls[width - 1] = true;
	foreach_row (row, rows)
	{
		memcpy(values, row->tts_values, (width - 1) * sizeof(Datum));
		memcpy(nulls, row->tts_isnull, (width - 1) * sizeof(bool));
		tuplestore_putvalues(mixed->store, mixed->desc, values, nulls);
	}

	memset(nulls, true, width * sizeof(bool));
	nulls[width - 1] = false;
	foreach_row (key, slice.keys)
	{
		for (int i = 0; i < list_length(slice.key_columns); i++)
		{
			int place = list_nth_int(slice.key_columns, i) - 1;

			values[place] = slot_getattr(key, i + 1, &nulls[place]);
		}
		tuplestore_putvalues(mixed->store, mixed->desc, values, nulls);
	}
	pfree(values);
	pfree(nulls);
}

/* A stored row has more columns, at its end. */
static void
add_row(TupleTableSlot *row, void *rows)
{
	rows_put(rows, row);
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
	mix_rows_and_keys(mixed, rows, slice);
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
	split_by_time(compiled, rows, slice.ranges, kept, NULL);
	return kept;
}

/* Add the stored rows of a slice that have these values. */
static void
look_up(const DuplicateSearchState *search, Slice slice, const Rows *keys, Rows *rows)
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
 * A row in a stale batch may be the one that is moving here, so the query is asked for that batch.
 * Otherwise two batches that trade rows would each wait for the other.
 */
static void
add_unless_leaving(const DuplicateSearchState *search, const Rows *stored, const Rows *keys)
{
	const CompiledModel *compiled = search->compiled;
	const BatchSummary *batch_state = batch_state_summarize(compiled->model->version_id);
	RangeSet *stale = rangeset_copy(batch_state->known);
	RangeSet *batches = rangeset_create();

	rangeset_remove_all(stale, batch_state->ranges[BATCH_BUILT]);
	split_by_time(compiled, stored, stale, search->found, batches);
	for (TimeRange batch = {AXIS_START, AXIS_START};
		 calendar_next_batch(compiled->calendar, batches, &batch);)
		sql_scan_tree(
			compiled_restrict(compiled, (Slice){rangeset_of(batch), keys, search->columns}), NULL,
			add_row, search->found);
}

static void
search_warm(const DuplicateSearchState *search, const Rows *keys)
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
		rows_put_all(search->found, stored);
	rows_free(stored);
}

/* No slice replaces a cold row, so each one counts. */
static void
search_set(const Rows *keys, void *arg)
{
	const DuplicateSearchState *search = arg;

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
find_duplicates(const CompiledModel *compiled, const DataTest *test, Sorter *sorter, Slice replaced,
				bool cold_only)
{
	DuplicateSearchState search = {compiled, test_before_write_columns(compiled, test), replaced,
								   cold_only, rows_create(compiled->query->columns)};

	(void) keys_split_into_sets(sorter, search_set, &search);
	sorter_free(sorter);
	return search.found;
}

void
unique_test_slice(const TestInput *input, TestOutcome *outcome)
{
	Sorter *sorter = unique_create_sorter(input->compiled, outcome->test);
	TestInput with_duplicates = *input;
	Rows *rows;

	evaluate_values(input, outcome->test, keys_add, sorter);
	rows = find_duplicates(input->compiled, outcome->test, sorter, input->slice,
						   !test_before_write_needs_look_up(input->compiled, outcome->test));
	if (rows_count(rows) > 0)
	{
		rows_put_all(rows, input->rows);
		with_duplicates.rows = rows;
	}
	outcome->rows += evaluate_count(input, outcome->test);
	evaluate_failing_rows(&with_duplicates, outcome);
	rows_free(rows);
}

void
unique_test_stored(const CompiledModel *compiled, Sorter *sorter, TestOutcome *outcome)
{
	Rows *rows = find_duplicates(compiled, outcome->test, sorter, (Slice){0}, false);

	evaluate_failing_rows(&(TestInput){compiled, rows}, outcome);
	rows_free(rows);
}
