/*
 * new_rows.h
 *	  The data tests of a run.  For a model that has none, each of these just returns.
 */
#ifndef INCR_RUN_DATATEST_NEW_ROWS_H
#define INCR_RUN_DATATEST_NEW_ROWS_H

#include "run/datatest/evaluate.h"
#include "run/run.h"
#include "write/routine.h"

typedef struct TestRun TestRun;

/*
 * Call these before and after a write.  The first sets the context's test callback.  All three
 * raise an error if a test of severity error fails.  With no unit, a mirror's slice is a part of
 * one: some keys of batches, or of the set that failed last.
 */
extern TestRun *datatest_begin(RunState *run, const Unit *unit, const CompiledModel *compiled,
							   WriteContext *context);
extern void datatest_end(TestRun *tests, RowCounts counts);

/* report.c */

/* Log a list of TestOutcome, or raise their error and leave them for test_results_save. */
extern void test_results_pass(RunState *run, const List *outcomes, const char *slice,
							  bool stops_run);
extern void test_results_save(RunState *run); /* outside a step */

/* Forget the results of the slice that failed last. */
extern void test_results_forget(RunState *run);

/* Of that slice: how many failures a test has left to allow a part; -1 if it was not tested. */
extern int64 test_results_allowance(const RunState *run, const DataTest *test);

/* stored_rows.c */

/* Once a run has its plan: note which tests the stored rows have, or will have, been through. */
extern void datatest_note_plan(const CompiledModel *compiled, const BuiltDefinition *last,
							   const RunPlan *plan);
extern bool datatest_is_established(const CompiledModel *compiled, const DataTest *test);

/* At the end of a run, outside a step: freshness, and the tests that are new. */
extern void datatest_finish_run(RunState *run);

/* As the owner: log what all tests find in the run's range, and return a list of TestResult. */
extern List *datatest_stored(const CompiledModel *compiled, const RunSpec *spec);

#endif
