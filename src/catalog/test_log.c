/*
 * test_log.c
 *	  What data tests have found, and which of them a model's stored rows have been through.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "catalog/access.h"
#include "catalog/test_log.h"

const char *
test_status_name(TestStatus status)
{
	static const char *const names[] = {
		[TEST_PASSED] = "pass", [TEST_WARNED] = "warn", [TEST_FAILED] = "fail"};

	return names[status];
}

void
test_log_add(int32 model_id, int64 run_id, const TestResult *result)
{
	catalog_run("INSERT INTO incr.test_result (model_id, run_id, tested_at, test, severity, status,"
				" slice, row_count, failures, sample)"
				" VALUES ($1, nullif($2, 0), clock_timestamp(), $3, $4, $5, $6, $7, $8, $9::jsonb)",
				SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(run_id), ARG_TEXT(result->test),
						 ARG_TEXT(result->severity), ARG_TEXT(test_status_name(result->status)),
						 ARG_TEXT(result->slice),
						 {INT8OID, Int64GetDatum(result->rows), result->rows == ROWS_UNCOUNTED},
						 ARG_BIGINT(result->failures), ARG_TEXT(result->sample)));
}

List *
test_log_tested(const Model *model)
{
	SqlResult *result =
		catalog_run("SELECT unnest(tested) FROM incr.built_definition WHERE version_id = $1",
					SQL_ARGS(ARG_INT(model->version_id)));
	List *tests = NIL;

	for (uint64 row = 0; row < result->count; row++)
		tests = lappend(tests, makeString(sql_text(result, row, 1)));
	return tests;
}

void
test_log_set_tested(const Model *model, const List *tests)
{
	List *texts = NIL;
	const ListCell *cell;

	foreach (cell, tests)
		texts = lappend(texts, strVal(lfirst(cell)));
	catalog_run(
		"UPDATE incr.built_definition SET tested = $2 WHERE version_id = $1 AND tested <> $2",
		SQL_ARGS(ARG_INT(model->version_id), sql_texts_arg(texts)));
}
