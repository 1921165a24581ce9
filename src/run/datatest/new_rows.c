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
#include "relation/test_requirements.h"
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
	List *findings;
	List *piles; /* for each of those: a history's values for a unique test, or NULL */
	MemoryContext context;
	bool reads_table; /* a test names the model itself */
	bool saw_rows;
	List *inward; /* the findings of relationships to the model itself, if stored rows count */
	Rows *tested; /* for those: the rows that have been tested */

	TestInput subject; /* the rows that were computed for a mirror */
	bool all_new;	   /* a history will hold only rows that this write gives it */
	RowCounts counts;  /* of the write, once it is done */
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
adjust_tolerance(const TestRun *audit, DataTest *test)
{
	const Unit *unit = audit->unit;
	int64 allowance = unit == NULL ? test_results_allowance(audit->run, test) : -1;

	if (unit != NULL && unit->kind == UNIT_KEYS && unit->reason == REASON_FAILED &&
		test->kind != TEST_ROW_COUNT && !test->warns &&
		datatest_is_established(audit->compiled, test))
		allowance = 0;
	if (allowance < 0 || test->kind == TEST_ROW_COUNT)
		return;
	test->tolerated_rows = allowance;
	test->tolerated_share = 0;
}

static void
choose_tests(TestRun *audit)
{
	const CompiledModel *compiled = audit->compiled;
	ListCell *cell;

	audit->context = CurrentMemoryContext;
	foreach (cell, sandbox_tests(compiled->model, PREFER_BUILT))
	{
		DataTest *test = lfirst(cell);
		TestOutcome *finding;
		bool names_own_model;

		if (test->kind == TEST_FRESHNESS || references_look_downstream(compiled->model, test))
			continue;
		if (compiled->model->strategy->planner == PLANNER_KEYS)
			adjust_tolerance(audit, test);
		names_own_model = references_own_model(compiled->model, test);
		audit->reads_table |= names_own_model;
		finding = palloc0(sizeof(TestOutcome));
		finding->test = test;
		if (names_own_model && test->kind == TEST_RELATIONSHIPS && !audit->subject.are_all)
			audit->inward = lappend(audit->inward, finding);
		audit->findings = lappend(audit->findings, finding);
		audit->piles =
			lappend(audit->piles, compiled->history != NULL && test->kind == TEST_UNIQUE &&
										  unique_possible(compiled, (Slice){0}, test)
									  ? unique_create_sorter(compiled, test)
									  : NULL);
	}
	if (audit->inward != NIL)
		audit->tested = rows_create(compiled->query->columns);
}

static void
test_rows(TestRun *audit, const TestInput *subject)
{
	MemoryContext context = MemoryContextSwitchTo(audit->context);
	const CompiledModel *compiled = audit->compiled;

	audit->saw_rows = true;
	if (audit->tested != NULL)
		rows_scan(subject->rows, rows_add, audit->tested);

	/* Two workers that had both read the table could neither add a partition to it. */
	if (audit->reads_table)
		lock_write(compiled->model->id);
	for (int i = 0; i < list_length(audit->findings); i++)
	{
		TestOutcome *finding = list_nth(audit->findings, i);
		const DataTest *test = finding->test;

		if (list_nth(audit->piles, i) != NULL)
		{
			finding->rows += evaluate_count(subject, test);
			evaluate_values(subject, test, keys_add, list_nth(audit->piles, i));
		}
		else if (test->kind == TEST_UNIQUE && unique_possible(compiled, subject->slice, test))
		{
			/* Two workers would each take a value for new. */
			lock_write(compiled->model->id);
			unique_test_slice(subject, finding);
		}
		else if (test->kind != TEST_ROW_COUNT)
			evaluate_run(subject, finding);
	}
	MemoryContextSwitchTo(context);
}

static List *
findings_of(const TestRun *audit, bool row_counts)
{
	List *findings = NIL;
	ListCell *cell;

	foreach (cell, audit->findings)
	{
		if ((((TestOutcome *) lfirst(cell))->test->kind == TEST_ROW_COUNT) == row_counts)
			findings = lappend(findings, lfirst(cell));
	}
	return findings;
}

/* Raise the error now if there is to be one, and log nothing otherwise. */
static void
stop_if_failed(const TestRun *audit)
{
	List *findings = findings_of(audit, false);
	ListCell *cell;

	foreach (cell, findings)
	{
		if (evaluate_result(lfirst(cell), NULL).status != TEST_FAILED)
			continue;
		/* Their batches are then computed whole, and that is the failure to log. */
		if (audit->unit == NULL && audit->compiled->calendar != NULL)
			ereport(ERROR, (errcode(ERRCODE_CHECK_VIOLATION), errmsg("a data test failed")));
		test_results_pass(audit->run, findings, audit->label, false);
	}
}

/* The write may have deleted or changed a stored row that one of the tested rows refers to. */
static void
test_inward_again(const TestRun *audit)
{
	TestInput subject = {audit->compiled, audit->tested, .slice = audit->subject.slice,
						 .are_written = true};
	bool took_rows = audit->counts.updated + audit->counts.deleted > 0;
	ListCell *cell;

	if (audit->tested == NULL)
		return;
	foreach (cell, took_rows && audit->saw_rows ? audit->inward : NIL)
	{
		TestOutcome *finding = lfirst(cell);

		*finding = (TestOutcome){finding->test, finding->rows};
		evaluate_failing_rows(&subject, finding);
	}
	rows_free(audit->tested);
}

static void
test_row_counts(const TestRun *audit, const TestInput *subject, bool stops_run)
{
	List *findings = findings_of(audit, true);
	ListCell *cell;

	foreach (cell, findings)
		evaluate_run(subject, lfirst(cell));
	test_results_pass(audit->run, findings, subject->rows != NULL ? audit->label : "all rows",
					  stops_run);
}

/* The slice again, if it had to be computed anew; or keys that move, which count with it. */
static void
screen_mirror(Slice slice, const Rows *rows, void *arg)
{
	TestRun *audit = arg;
	TestInput subject = {audit->compiled, rows, .slice = slice};
	Slice own = audit->subject.slice;
	Rows *outside = NULL;

	if (slice.keys == own.keys && slice.ranges == own.ranges)
	{
		ListCell *cell;

		foreach (cell, audit->findings)
			*(TestOutcome *) lfirst(cell) = (TestOutcome){((TestOutcome *) lfirst(cell))->test};
		if (audit->tested != NULL)
			tuplestore_clear(audit->tested->store);
	}
	else if (own.ranges == NULL || own.keys == NULL)
		subject.rows = outside = unique_outside(audit->compiled, rows, own);
	if (rows_count(subject.rows) > 0)
		test_rows(audit, &subject);
	if (outside != NULL)
		rows_free(outside);
	stop_if_failed(audit);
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
is_countable_batch(const TestRun *audit)
{
	const Unit *unit = audit->unit;

	return audit->compiled->calendar != NULL && unit != NULL && unit->kind != UNIT_EXPIRED &&
		   unit->range.start < AXIS_END && findings_of(audit, true) != NIL &&
		   (rows_count(audit->subject.rows) > 0 ||
			batch_state_row_count(audit->compiled->model->id, unit->range) > 0);
}

/* A table that is filled set by set is too small at first, which is no set's fault. */
static void
count_after_keys(const TestRun *audit)
{
	int64 growth = audit->counts.inserted - audit->counts.deleted;
	ListCell *cell;

	if (growth == 0)
		return;
	foreach (cell, growth > 0 ? audit->findings : NIL)
		unconstify(DataTest *, ((TestOutcome *) lfirst(cell))->test)->min = 0;
	foreach (cell, growth < 0 ? audit->findings : NIL)
		unconstify(DataTest *, ((TestOutcome *) lfirst(cell))->test)->max = -1;
	lock_write(audit->compiled->model->id);
	test_row_counts(audit, &(TestInput){audit->compiled}, true);
}

static void
begin_mirror(TestRun *audit, const WriteContext *context)
{
	Slice slice = context->slice;
	bool is_whole = slice.ranges == NULL && slice.keys == NULL;

	audit->subject =
		(TestInput){audit->compiled, context->rows, .slice = slice, .are_all = is_whole};
	audit->label = label_of(audit->compiled, slice);
	choose_tests(audit);
	if (is_whole || rows_count(context->rows) > 0)
		test_rows(audit, &audit->subject);
	stop_if_failed(audit);
	if (is_countable_batch(audit))
		test_row_counts(audit, &audit->subject, false);
}

static void
end_mirror(TestRun *audit)
{
	const CompiledModel *compiled = audit->compiled;

	test_inward_again(audit);
	stop_if_failed(audit);

	/* No key is to blame for the size of the table, so there is none to look for. */
	if (audit->subject.are_all)
		test_row_counts(audit, &(TestInput){compiled},
						compiled->model->strategy->planner == PLANNER_KEYS);
	else if (compiled->calendar == NULL)
		count_after_keys(audit);
}

/* A tombstone often has only its key. */
static void
screen_history(Slice slice, const Rows *rows, void *arg)
{
	TestRun *audit = arg;
	const CompiledModel *compiled = audit->compiled;
	Rows *alive =
		compiled->history->delete_when != NULL ? merge_split(compiled, rows, false) : NULL;

	if (rows_count(alive != NULL ? alive : rows) > 0)
		test_rows(audit, &(TestInput){compiled, alive != NULL ? alive : rows});
	if (alive != NULL)
		rows_free(alive);

	/* Partitions come one by one, and a share is of them all. */
	if (!compiled->model->strategy->replaces_partitions)
		stop_if_failed(audit);
}

/* If all its rows are new, one pass over the table is cheaper than looking each up. */
static void
test_stored_values(const TestRun *audit)
{
	for (int i = 0; i < list_length(audit->piles); i++)
	{
		Sorter *pile = list_nth(audit->piles, i);
		TestOutcome *finding = list_nth(audit->findings, i);

		if (pile != NULL && audit->all_new)
		{
			sorter_free(pile);
			evaluate_failing_rows(&(TestInput){audit->compiled}, finding);
		}
		else if (pile != NULL)
			unique_test_stored(audit->compiled, pile, finding);
	}
}

static void
end_history(TestRun *audit)
{
	test_stored_values(audit);
	test_inward_again(audit);
	if (row_counts_total(audit->counts) > 0 || !audit->compiled->macro_values->is_incremental)
	{
		stop_if_failed(audit);
		test_row_counts(audit, &(TestInput){audit->compiled}, false);
	}
}

/* The rows of a materialized view can be read only once it is refreshed. */
static void
test_refreshed(TestRun *audit)
{
	ListCell *cell;

	audit->subject.are_all = true;
	choose_tests(audit);
	foreach (cell, audit->findings)
		evaluate_run(&(TestInput){audit->compiled}, lfirst(cell));
	test_results_pass(audit->run, audit->findings, "all rows", false);
}

TestRun *
datatest_begin(RunState *run, const Unit *unit, const CompiledModel *compiled,
			   WriteContext *context)
{
	TestRun *audit;

	if (!has_tests(compiled->model) || !compiled->model->strategy->stored)
		return NULL;
	context->test_arg = audit = palloc(sizeof(TestRun));
	*audit = (TestRun){run, unit, compiled};
	if (compiled->history != NULL)
	{
		context->test = screen_history;
		audit->label = "new rows";
		audit->all_new = context->limit.table_rows == 0 || context->full_refresh;
		choose_tests(audit);
	}
	else if (context->rows != NULL)
	{
		context->test = screen_mirror;
		begin_mirror(audit, context);
	}
	return audit;
}

void
datatest_end(TestRun *audit, RowCounts counts)
{
	if (audit == NULL)
		return;
	audit->counts = counts;
	if (audit->compiled->history != NULL)
		end_history(audit);
	else if (audit->subject.rows != NULL)
		end_mirror(audit);
	else
		test_refreshed(audit);
	if (audit->saw_rows)
		test_results_pass(audit->run, findings_of(audit, false), audit->label, false);
}
