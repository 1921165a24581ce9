/*
 * report.c
 *	  Reporting the outcomes of a run's tests: in the log, as a warning, or as the slice's error.
 *
 * That error rolls the step back, so its outcomes are kept in memory, and logged by a later step.
 * No message shows a row, since the log of runs is open to roles that may not read the model.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "utils/memutils.h"

#include "run/datatest/new_rows.h"
#include "run/step.h"
#include "util/scope.h"
#include "util/strings.h"

struct PendingTestResults
{
	MemoryContext context; /* of the next two */
	List *results;		   /* of TestResult: about the slice that failed last, and its parts */
	List *unsaved;		   /* those of them that are not in the log yet */
	List *warned;		   /* of String: the tests that have had their warning */
};

static PendingTestResults *
pending_of(RunState *run)
{
	if (run->test_results == NULL)
	{
		run->test_results = MemoryContextAllocZero(run->context, sizeof(PendingTestResults));
		run->test_results->context =
			AllocSetContextCreate(run->context, "incrmodel test results", ALLOCSET_SMALL_SIZES);
	}
	return run->test_results;
}

static TestResult *
find_result(const PendingTestResults *pending, const char *test)
{
	ListCell *cell;

	foreach (cell, pending != NULL ? pending->results : NIL)
	{
		if (strcmp(((TestResult *) lfirst(cell))->test, test) == 0)
			return lfirst(cell);
	}
	return NULL;
}

int64
test_results_allowance(const RunState *run, const DataTest *test)
{
	const TestResult *result = find_result(run->test_results, test->name);

	if (result == NULL)
		return -1;
	return result->status == TEST_PASSED ? result->failures : 0;
}

static void
keep(PendingTestResults *pending, const TestResult *result)
{
	MemoryContext context = MemoryContextSwitchTo(pending->context);
	TestResult *copy = palloc(sizeof(TestResult));

	*copy = *result;
	copy->test = pstrdup(result->test);
	copy->slice = pstrdup(result->slice);
	copy->sample = result->sample != NULL ? pstrdup(result->sample) : NULL;
	pending->results = lappend(pending->results, copy);
	pending->unsaved = lappend(pending->unsaved, copy);
	MemoryContextSwitchTo(context);
}

/* A slice's result stands for its parts too, unless a part fails a test that the slice passed. */
static bool
needs_logging(const PendingTestResults *pending, const TestResult *result)
{
	const TestResult *known = find_result(pending, result->test);

	return known == NULL || (result->status == TEST_FAILED && known->status != TEST_FAILED &&
							 result->failures > known->failures);
}

static void
warn_once(RunState *run, const TestOutcome *outcome, const char *slice)
{
	PendingTestResults *pending = pending_of(run);
	MemoryContext context;

	if (list_member(pending->warned, makeString(outcome->test->name)))
		return;
	ereport(WARNING, (errcode(ERRCODE_CHECK_VIOLATION),
					  errmsg("a data test of model \"%s\" warns of %s", run->model->name, slice),
					  errdetail_internal("%s", evaluate_explain(outcome)),
					  errhint("The view incr.test_results has a sample, and all that it found.")));
	context = MemoryContextSwitchTo(run->context);
	pending->warned = lappend(pending->warned, makeString(pstrdup(outcome->test->name)));
	MemoryContextSwitchTo(context);
}

void
test_results_pass(RunState *run, const List *outcomes, const char *slice, bool stops_run)
{
	List *causes = NIL;
	const ListCell *cell;

	foreach (cell, outcomes)
	{
		if (evaluate_result(lfirst(cell), slice).status == TEST_FAILED)
			causes = lappend(causes, evaluate_explain(lfirst(cell)));
	}
	foreach (cell, outcomes)
	{
		TestResult result = evaluate_result(lfirst(cell), slice);

		if (result.status == TEST_WARNED && causes == NIL)
			warn_once(run, lfirst(cell), slice);
		if (!needs_logging(run->test_results, &result))
			continue;
		if (causes != NIL)
			keep(pending_of(run), &result);
		else
			test_log_add(run->model->model_id, run->counters->result.run_id, &result);
	}
	if (causes != NIL)
		ereport(ERROR, (errcode(stops_run ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE
										  : ERRCODE_CHECK_VIOLATION),
						errmsg("a data test of model \"%s\" failed", run->model->name),
						errdetail_internal("%s", text_join(causes, " ")),
						errhint("The old rows stay. The view incr.test_results has a sample of the "
								"bad ones.")));
}

static void
save(void *arg)
{
	const RunState *run = arg;
	ListCell *cell;

	foreach (cell, run->test_results->unsaved)
		test_log_add(run->model->model_id, run->counters->result.run_id, lfirst(cell));
}

void
test_results_save(RunState *run)
{
	const ErrorData *error;

	if (run->test_results == NULL || run->test_results->unsaved == NIL)
		return;
	error = step_attempt(run->mode, save, run);
	run->test_results->unsaved = NIL;
	if (error != NULL)
		ereport(WARNING,
				(errmsg("could not log what the tests of model \"%s\" found", run->model->name),
				 errdetail_internal("%s", failure_text(error))));
}

void
test_results_forget(RunState *run)
{
	if (run->test_results == NULL)
		return;
	MemoryContextReset(run->test_results->context);
	run->test_results->results = run->test_results->unsaved = NIL;
}
