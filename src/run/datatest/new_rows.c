/*
 * new_rows.c
 *	  Testing a slice in the transaction that writes it.
 *
 * Rows are tested before they are written, so a bad slice costs no writing and no reader waits for
 * a test.  What depends on the outcome of the writing is tested after it: the size of the table,
 * the uniqueness of a history, whose strategy decides which of the rows are stored, and whether the
 * stored rows that new ones refer to are still there.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "project/graph.h"
#include "project/sandbox.h"
#include "run/datatest/new_rows.h"
#include "run/datatest/unique.h"
#include "slice/keys.h"
#include "write/method/history.h"

struct TestRun
{
	RunState *run;
	const Unit *unit;
	const CompiledModel *compiled;
	const char *label;
	List *outcomes;
	List *sorters; /* for each of those: a history's values for a unique test, or NULL */
	MemoryContext context;
	bool reads_table; /* a test names the model itself */
	bool saw_rows;
	List *self_references; /* outcomes of relationships to the model's own stored rows */
	Rows *tested;		   /* for those: the rows that have been tested */

	TestInput input;  /* the rows that were computed for a mirror */
	bool all_new;	  /* a history will hold only rows that this write gives it */
	RowCounts counts; /* of the write, once it is done */
};

static bool
has_tests(const Model *model)
{
	return model->options.tests != NULL;
}

/*
 * Splitting a set of keys must neither multiply a tolerance nor shrink it.  So a part, and the keys
 * that were held back, get none for a test that the whole failed.
 */
static void
adjust_tolerance(const TestRun *tests, DataTest *test)
{
	const Unit *unit = tests->unit;
	int64 allowance = unit == NULL ? test_results_allowance(tests->run, test) : -1;

	if (unit != NULL && unit->kind == UNIT_KEYS && unit->reason == REASON_FAILED &&
		test->kind != TEST_ROW_COUNT && !test->warns &&
		datatest_is_established(tests->compiled, test))
		allowance = 0;
	if (allowance < 0 || test->kind == TEST_ROW_COUNT)
		return;
	test->tolerated_rows = allowance;
	test->tolerated_share = 0;
}

static void
choose_tests(TestRun *tests)
{
	const CompiledModel *compiled = tests->compiled;
	ListCell *cell;

	tests->context = CurrentMemoryContext;
	foreach (cell, sandbox_tests(compiled->model, PREFER_BUILT))
	{
		DataTest *test = lfirst(cell);
		TestOutcome *outcome;
		bool names_own_model;

		if (test->kind == TEST_FRESHNESS || test_refs_downstream(compiled->model, test))
			continue;
		if (compiled->model->strategy->planner == PLANNER_KEYS)
			adjust_tolerance(tests, test);
		names_own_model = test_refs_own_model(compiled->model, test);
		tests->reads_table |= names_own_model;
		outcome = palloc0(sizeof(TestOutcome));
		outcome->test = test;
		if (names_own_model && test->kind == TEST_RELATIONSHIPS && !tests->input.are_all)
			tests->self_references = lappend(tests->self_references, outcome);
		tests->outcomes = lappend(tests->outcomes, outcome);
		tests->sorters =
			lappend(tests->sorters, compiled->history != NULL && test->kind == TEST_UNIQUE &&
											unique_possible(compiled, (Slice){0}, test)
										? unique_create_sorter(compiled, test)
										: NULL);
	}
	if (tests->self_references != NIL)
		tests->tested = rows_create(compiled->query->columns);
}

static void
test_rows(TestRun *tests, const TestInput *input)
{
	MemoryContext context = MemoryContextSwitchTo(tests->context);
	const CompiledModel *compiled = tests->compiled;

	tests->saw_rows = true;
	if (tests->tested != NULL)
		rows_put_all(tests->tested, input->rows);

	/* If two workers had both read the table, neither could add a partition to it. */
	if (tests->reads_table)
		lock_write(compiled->model->version_id);
	for (int i = 0; i < list_length(tests->outcomes); i++)
	{
		TestOutcome *outcome = list_nth(tests->outcomes, i);
		const DataTest *test = outcome->test;

		if (list_nth(tests->sorters, i) != NULL)
		{
			outcome->rows += evaluate_count(input, test);
			evaluate_values(input, test, keys_add, list_nth(tests->sorters, i));
		}
		else if (test->kind == TEST_UNIQUE && unique_possible(compiled, input->slice, test))
		{
			/* Two workers would each find a value to be new. */
			lock_write(compiled->model->version_id);
			unique_test_slice(input, outcome);
		}
		else if (test->kind != TEST_ROW_COUNT)
			evaluate_run(input, outcome);
	}
	MemoryContextSwitchTo(context);
}

static List *
outcomes_of(const TestRun *tests, bool row_counts)
{
	List *outcomes = NIL;
	ListCell *cell;

	foreach (cell, tests->outcomes)
	{
		if ((((TestOutcome *) lfirst(cell))->test->kind == TEST_ROW_COUNT) == row_counts)
			outcomes = lappend(outcomes, lfirst(cell));
	}
	return outcomes;
}

/* Raise the error now if there is to be one, and log nothing otherwise. */
static void
stop_if_failed(const TestRun *tests)
{
	List *outcomes = outcomes_of(tests, false);
	ListCell *cell;

	foreach (cell, outcomes)
	{
		if (evaluate_result(lfirst(cell), NULL).status != TEST_FAILED)
			continue;
		/* Their batches are then computed whole, and that is the failure to log. */
		if (tests->unit == NULL && tests->compiled->calendar != NULL)
			ereport(ERROR, (errcode(ERRCODE_CHECK_VIOLATION), errmsg("a data test failed")));
		test_results_pass(tests->run, outcomes, tests->label, false);
	}
}

/* The write may have deleted or changed a stored row that one of the tested rows refers to. */
static void
retest_self_references(const TestRun *tests)
{
	TestInput input = {tests->compiled, tests->tested, .slice = tests->input.slice,
					   .are_written = true};
	bool took_rows = tests->counts.updated + tests->counts.deleted > 0;
	ListCell *cell;

	if (tests->tested == NULL)
		return;
	foreach (cell, took_rows && tests->saw_rows ? tests->self_references : NIL)
	{
		TestOutcome *outcome = lfirst(cell);

		*outcome = (TestOutcome){outcome->test, outcome->rows};
		evaluate_failing_rows(&input, outcome);
	}
	rows_free(tests->tested);
}

static void
test_row_counts(const TestRun *tests, const TestInput *input, bool stops_run)
{
	List *outcomes = outcomes_of(tests, true);
	ListCell *cell;

	foreach (cell, outcomes)
		evaluate_run(input, lfirst(cell));
	test_results_pass(tests->run, outcomes, input->rows != NULL ? tests->label : "all rows",
					  stops_run);
}

/* The rows are the slice itself, computed a second time, or keys that move and count with it. */
static void
test_mirror_rows(Slice slice, const Rows *rows, void *arg)
{
	TestRun *tests = arg;
	TestInput input = {tests->compiled, rows, .slice = slice};
	Slice own = tests->input.slice;
	Rows *outside = NULL;

	if (slice.keys == own.keys && slice.ranges == own.ranges)
	{
		ListCell *cell;

		foreach (cell, tests->outcomes)
			*(TestOutcome *) lfirst(cell) = (TestOutcome){((TestOutcome *) lfirst(cell))->test};
		if (tests->tested != NULL)
			tuplestore_clear(tests->tested->store);
	}
	else if (own.ranges == NULL || own.keys == NULL)
		input.rows = outside = unique_outside(tests->compiled, rows, own);
	if (rows_count(input.rows) > 0)
		test_rows(tests, &input);
	if (outside != NULL)
		rows_free(outside);
	stop_if_failed(tests);
}

static const char *
label_of(const CompiledModel *compiled, Slice slice)
{
	TimePoint start = slice.ranges != NULL ? slice.ranges->ranges[0].start : 0;

	if (slice.keys != NULL)
		return psprintf(INT64_FORMAT " %s", rows_count(slice.keys),
						rows_count(slice.keys) == 1 ? "key" : "keys");
	if (slice.ranges == NULL)
		return "all rows";
	return start == AXIS_END ? "undated rows"
							 : psprintf("batch %s", point_to_text(start, compiled->calendar));
}

/* A batch that has no rows, and had none, is not there to be counted. */
static bool
is_countable_batch(const TestRun *tests)
{
	const Unit *unit = tests->unit;

	return tests->compiled->calendar != NULL && unit != NULL && unit->kind != UNIT_EXPIRED &&
		   unit->range.start < AXIS_END && outcomes_of(tests, true) != NIL &&
		   (rows_count(tests->input.rows) > 0 ||
			batch_state_row_count(tests->compiled->model->version_id, unit->range) > 0);
}

/* A table that is filled one set of keys at a time is too small at first; that is no failure. */
static void
count_after_keys(const TestRun *tests)
{
	int64 growth = tests->counts.inserted - tests->counts.deleted;
	ListCell *cell;

	if (growth == 0)
		return;
	foreach (cell, growth > 0 ? tests->outcomes : NIL)
		unconstify(DataTest *, ((TestOutcome *) lfirst(cell))->test)->min = 0;
	foreach (cell, growth < 0 ? tests->outcomes : NIL)
		unconstify(DataTest *, ((TestOutcome *) lfirst(cell))->test)->max = -1;
	lock_write(tests->compiled->model->version_id);
	test_row_counts(tests, &(TestInput){tests->compiled}, true);
}

static void
begin_mirror(TestRun *tests, const WriteContext *context)
{
	Slice slice = context->slice;
	bool is_whole = slice.ranges == NULL && slice.keys == NULL;

	tests->input = (TestInput){tests->compiled, context->rows, .slice = slice, .are_all = is_whole};
	tests->label = label_of(tests->compiled, slice);
	choose_tests(tests);
	if (is_whole || rows_count(context->rows) > 0)
		test_rows(tests, &tests->input);
	stop_if_failed(tests);
	if (is_countable_batch(tests))
		test_row_counts(tests, &tests->input, false);
}

static void
end_mirror(TestRun *tests)
{
	const CompiledModel *compiled = tests->compiled;

	retest_self_references(tests);
	stop_if_failed(tests);

	/* No single key causes a wrong row count, so the run stops without searching for one. */
	if (tests->input.are_all)
		test_row_counts(tests, &(TestInput){compiled},
						compiled->model->strategy->planner == PLANNER_KEYS);
	else if (compiled->calendar == NULL)
		count_after_keys(tests);
}

/* A tombstone often has only its key. */
static void
test_history_rows(Slice slice, const Rows *rows, void *arg)
{
	TestRun *tests = arg;
	const CompiledModel *compiled = tests->compiled;
	Rows *alive =
		compiled->history->delete_when != NULL ? merge_split(compiled, rows, false) : NULL;

	if (rows_count(alive != NULL ? alive : rows) > 0)
		test_rows(tests, &(TestInput){compiled, alive != NULL ? alive : rows});
	if (alive != NULL)
		rows_free(alive);

	/* Partitions are written one by one, but a tolerated share applies to all of them. */
	if (!compiled->model->strategy->replaces_partitions)
		stop_if_failed(tests);
}

/* If all its rows are new, one pass over the table is cheaper than looking each up. */
static void
test_stored_values(const TestRun *tests)
{
	for (int i = 0; i < list_length(tests->sorters); i++)
	{
		Sorter *sorter = list_nth(tests->sorters, i);
		TestOutcome *outcome = list_nth(tests->outcomes, i);

		if (sorter != NULL && tests->all_new)
		{
			sorter_free(sorter);
			evaluate_failing_rows(&(TestInput){tests->compiled}, outcome);
		}
		else if (sorter != NULL)
			unique_test_stored(tests->compiled, sorter, outcome);
	}
}

static void
end_history(TestRun *tests)
{
	test_stored_values(tests);
	retest_self_references(tests);
	if (row_counts_total(tests->counts) > 0 || !tests->compiled->macro_values->is_incremental)
	{
		stop_if_failed(tests);
		test_row_counts(tests, &(TestInput){tests->compiled}, false);
	}
}

/* The rows of a materialized view can be read only once it is refreshed. */
static void
test_refreshed(TestRun *tests)
{
	ListCell *cell;

	tests->input.are_all = true;
	choose_tests(tests);
	foreach (cell, tests->outcomes)
		evaluate_run(&(TestInput){tests->compiled}, lfirst(cell));
	test_results_pass(tests->run, tests->outcomes, "all rows", false);
}

TestRun *
datatest_begin(RunState *run, const Unit *unit, const CompiledModel *compiled,
			   WriteContext *context)
{
	TestRun *tests;

	if (!has_tests(compiled->model) || !compiled->model->strategy->stored)
		return NULL;
	context->test_arg = tests = palloc(sizeof(TestRun));
	*tests = (TestRun){run, unit, compiled};
	if (compiled->history != NULL)
	{
		context->test = test_history_rows;
		tests->label = "new rows";
		tests->all_new = context->limit.table_rows == 0 || context->full_refresh;
		choose_tests(tests);
	}
	else if (context->rows != NULL)
	{
		context->test = test_mirror_rows;
		begin_mirror(tests, context);
	}
	return tests;
}

void
datatest_end(TestRun *tests, RowCounts counts)
{
	if (tests == NULL)
		return;
	tests->counts = counts;
	if (tests->compiled->history != NULL)
		end_history(tests);
	else if (tests->input.rows != NULL)
		end_mirror(tests);
	else
		test_refreshed(tests);
	if (tests->saw_rows)
		test_results_pass(tests->run, outcomes_of(tests, false), tests->label, false);
}
