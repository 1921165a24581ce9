/*
 * new_rows.h
 *	  The data tests of a run.  For a model that has none, each of these only writes, or returns.
 */
#ifndef INCR_RUN_DATATEST_NEW_ROWS_H
#define INCR_RUN_DATATEST_NEW_ROWS_H

#include "run/datatest/evaluate.h"
#include "run/run.h"
#include "write/method/history.h"
#include "write/method/replace.h"

/*
 * audit.c.  These raise an error if a test of severity error fails.  With no unit, the slice is a
 * part of one: some keys of batches, or of the set that failed last.
 */
extern RowCounts audit_write_mirror(Run *run, const Unit *unit, const Recipe *recipe, Slice slice,
									const Rows *rows, RemovalLimit limit);
extern RowCounts audit_write_history(Run *run, const Recipe *recipe, Delivery delivery);
extern void audit_refreshed(Run *run, const Recipe *recipe); /* a materialized view */

/* verdict.c */

/* Log a list of Finding, or raise their error and leave them for verdict_save. */
extern void verdict_pass(Run *run, const List *findings, const char *slice, bool stops_run);
extern void verdict_save(Run *run);	  /* outside a step */
extern void verdict_forget(Run *run); /* all that is known of the slice that failed last */

/* Of that slice: how many failures a test has left to allow a part; -1 if it was not tested. */
extern int64 verdict_allowance(const Run *run, const DataTest *test);

/* audit_stored.c */

/* Once a run has its plan: note which tests the stored rows have, or will have, been through. */
extern void audit_note_plan(const Recipe *recipe, const Build *last, const RunPlan *plan);
extern bool audit_is_established(const Recipe *recipe, const DataTest *test);

/* At the end of a run, outside a step: freshness, and the tests that are new. */
extern void audit_finish_run(Run *run);

/* As the owner: log what all tests find in the goal's range, and return a list of TestResult. */
extern List *audit_stored(const Recipe *recipe, const Goal *goal);

#endif
