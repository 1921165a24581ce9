/*
 * failing_rows.h
 *	  The query that finds the rows which fail a data test.  For evaluate.c only.
 */
#ifndef INCR_RUN_DATATEST_FAILING_ROWS_H
#define INCR_RUN_DATATEST_FAILING_ROWS_H

#include "run/datatest/evaluate.h"

/* SQL on "slice": the rows that fail, and the values that a unique test compares. */
extern const char *failing_rows_select(const TestInput *input, const DataTest *test);
extern const char *failing_rows_select_values(const CompiledModel *compiled, const DataTest *test);

/* Such SQL, with the input's rows as "slice".  Rows that are not stored are read as incr_rows. */
extern Query *failing_rows_analyze(const TestInput *input, const DataTest *test,
								   const char *select);

#endif
