/*
 * test_log.h
 *	  What data tests have found, and which of them a model's stored rows have been through.
 */
#ifndef INCR_CATALOG_TEST_LOG_H
#define INCR_CATALOG_TEST_LOG_H

#include "catalog/model.h"

typedef enum TestStatus
{
	TEST_PASSED,
	TEST_WARNED,
	TEST_FAILED,
} TestStatus;

#define ROWS_UNCOUNTED (-1)

typedef struct TestResult
{
	const char *test;
	const char *severity;
	const char *slice; /* in words, with no value of a row */
	TestStatus status;
	int64 rows;
	int64 failures;
	const char *sample; /* JSON, or NULL */
} TestResult;

extern const char *test_status_name(TestStatus status);
extern void test_log_add(int32 model_id, int64 run_id, const TestResult *result); /* run_id or 0 */

/* Lists of String, which stand for tests.  The model has a built definition. */
extern List *test_log_tested(const Model *model);
extern void test_log_set_tested(const Model *model, const List *tests);

#endif
