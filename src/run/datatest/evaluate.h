/*
 * evaluate.h
 *	  Putting one data test to some rows.  For this folder only.
 */
#ifndef INCR_RUN_DATATEST_EVALUATE_H
#define INCR_RUN_DATATEST_EVALUATE_H

#include "analyze/compile.h"
#include "catalog/test_log.h"
#include "relation/test_requirements.h"

/* What a test reads as "slice". */
typedef struct Subject
{
	const Recipe *recipe;
	const Rows *rows;	   /* if NULL, those that the model has now ... */
	const char *condition; /* ... and that meet this, if it is given */
	Slice slice;		   /* what the rows replace, if they are a mirror's */
	bool are_all;		   /* the model is to have no other rows */
	bool are_written;	   /* the table has taken them in by now */
} Subject;

/* What a test has found so far.  Start from zeroes. */
typedef struct Finding
{
	const DataTest *test;
	int64 rows;
	int64 failures;
	bool exceeded; /* it failed, whatever those two add up to */
	List *sample;  /* of JSON texts */
	char *remark;  /* for a message, in place of the counts */
} Finding;

/* Add to a finding.  A unique test looks only at the subject. */
extern void probe_run(const Subject *subject, Finding *finding);

/* Its two halves. */
extern int64 probe_count(const Subject *subject, const DataTest *test);
extern void probe_offenders(const Subject *subject, Finding *finding);

/* Call back with the values that a unique test compares. */
extern void probe_values(const Subject *subject, const DataTest *test, RowCallback callback,
						 void *arg);

/* Raise an error unless the test can run on the recipe's rows. */
extern void probe_check(const Recipe *recipe, const DataTest *test);

extern char *probe_literal(Oid type, Datum value); /* as SQL */

/* The verdict, and why it is not a pass, as a sentence that shows no row. */
extern TestResult probe_result(const Finding *finding, const char *slice);
extern char *probe_explain(const Finding *finding);

#endif
