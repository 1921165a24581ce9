/*
 * evaluate.h
 *	  Running one data test's query on some rows.
 */
#ifndef INCR_RUN_DATATEST_EVALUATE_H
#define INCR_RUN_DATATEST_EVALUATE_H

#include "analyze/compile.h"
#include "catalog/test_log.h"
#include "relation/test_requirements.h"

/* What a test reads as "slice". */
typedef struct TestInput
{
	const CompiledModel *compiled;
	const Rows *rows;	   /* if NULL, those that the model has now ... */
	const char *condition; /* ... and that meet this, if it is given */
	Slice slice;		   /* what the rows replace, if they are a mirror's */
	bool are_all;		   /* the model is to have no other rows */
	bool are_written;	   /* the table has taken them in by now */
} TestInput;

/* What a test has found so far.  Start from zeroes. */
typedef struct TestOutcome
{
	const DataTest *test;
	int64 rows;
	int64 failures;
	bool exceeded; /* it failed, whatever those two add up to */
	List *sample;  /* of JsonbValue */
	char *remark;  /* for a message, in place of the counts */
} TestOutcome;

/* Add to an outcome.  A unique test compares only the rows of the input. */
extern void evaluate_run(const TestInput *input, TestOutcome *outcome);

/* The two halves of evaluate_run. */
extern int64 evaluate_count(const TestInput *input, const DataTest *test);
extern void evaluate_failing_rows(const TestInput *input, TestOutcome *outcome);

/* Call back with the values that a unique test compares. */
extern void evaluate_values(const TestInput *input, const DataTest *test, RowCallback callback,
							void *arg);

/* Raise an error unless the test can run on the model's rows. */
extern void evaluate_check(const CompiledModel *compiled, const DataTest *test);

extern char *evaluate_literal(Oid type, Datum value); /* as SQL */

/* The result, and a sentence that says why it is not a pass.  The sentence shows no row. */
extern TestResult evaluate_result(const TestOutcome *outcome, const char *slice);
extern char *evaluate_explain(const TestOutcome *outcome);

#endif
