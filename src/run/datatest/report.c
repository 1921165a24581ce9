/*
 * report.c
 *	  What follows from the findings of a run's tests: the log, a warning, or the slice's error.
 *
 * That error undoes the step, so its findings wait in the run's memory for a step of their own.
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
verdicts_of(RunState *run)
{
	if (run->verdicts == NULL)
	{
		run->verdicts = MemoryContextAllocZero(run->context, sizeof(PendingTestResults));
		run->verdicts->context =
			AllocSetContextCreate(run->context, "incrmodel verdicts", ALLOCSET_SMALL_SIZES);
	}
	return run->verdicts;
}

static TestResult *
find_result(const PendingTestResults *verdicts, const char *test)
{
	ListCell *cell;

	foreach (cell, verdicts != NULL ? verdicts->results : NIL)
	{
		if (strcmp(((TestResult *) lfirst(cell))->test, test) == 0)
			return lfirst(cell);
	}
	return NULL;
}

int64
test_results_allowance(const RunState *run, const DataTest *test)
{
	const TestResult *result = find_result(run->verdicts, test->name);

	if (result == NULL)
		return -1;
	return result->status == TEST_PASSED ? result->failures : 0;
}

static void
keep(PendingTestResults *verdicts, const TestResult *result)
{
	MemoryContext context = MemoryContextSwitchTo(verdicts->context);
	TestResult *copy = palloc(sizeof(TestResult));

	*copy = *result;
	copy->test = pstrdup(result->test);
	copy->slice = pstrdup(result->slice);
	copy->sample = result->sample != NULL ? pstrdup(result->sample) : NULL;
	verdicts->results = lappend(verdicts->results, copy);
	verdicts->unsaved = lappend(verdicts->unsaved, copy);
	MemoryContextSwitchTo(context);
}

/* What a slice's own test found covers its parts, unless they fail where it passed. */
static bool
is_news(const PendingTestResults *verdicts, const TestResult *result)
{
	const TestResult *known = find_result(verdicts, result->test);

	return known == NULL || (result->status == TEST_FAILED && known->status != TEST_FAILED &&
							 result->failures > known->failures);
}

static void
warn_once(RunState *run, const TestOutcome *finding, const char *slice)
{
	PendingTestResults *verdicts = verdicts_of(run);
	MemoryContext context;

	if (list_member(verdicts->warned, makeString(finding->test->name)))
		return;
	ereport(WARNING, (errcode(ERRCODE_CHECK_VIOLATION),
					  errmsg("a data test of model \"%s\" warns of %s", run->model->name, slice),
					  errdetail_internal("%s", evaluate_explain(finding)),
					  errhint("The view incr.test_results has a sample, and all that it found.")));
	context = MemoryContextSwitchTo(run->context);
	verdicts->warned = lappend(verdicts->warned, makeString(pstrdup(finding->test->name)));
	MemoryContextSwitchTo(context);
}

void
test_results_pass(RunState *run, const List *findings, const char *slice, bool stops_run)
{
	List *causes = NIL;
	const ListCell *cell;

	foreach (cell, findings)
	{
		if (evaluate_result(lfirst(cell), slice).status == TEST_FAILED)
			causes = lappend(causes, evaluate_explain(lfirst(cell)));
	}
	foreach (cell, findings)
	{
		TestResult result = evaluate_result(lfirst(cell), slice);

		if (result.status == TEST_WARNED && causes == NIL)
			warn_once(run, lfirst(cell), slice);
		if (!is_news(run->verdicts, &result))
			continue;
		if (causes != NIL)
			keep(verdicts_of(run), &result);
		else
			test_log_add(run->model->identity, run->counters->result.run_id, &result);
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

	foreach (cell, run->verdicts->unsaved)
		test_log_add(run->model->identity, run->counters->result.run_id, lfirst(cell));
}

void
test_results_save(RunState *run)
{
	const ErrorData *error;

	if (run->verdicts == NULL || run->verdicts->unsaved == NIL)
		return;
	error = step_attempt(run->host, save, run);
	run->verdicts->unsaved = NIL;
	if (error != NULL)
		ereport(WARNING,
				(errmsg("could not log what the tests of model \"%s\" found", run->model->name),
				 errdetail_internal("%s", failure_text(error))));
}

void
test_results_forget(RunState *run)
{
	if (run->verdicts == NULL)
		return;
	MemoryContextReset(run->verdicts->context);
	run->verdicts->results = run->verdicts->unsaved = NIL;
}
