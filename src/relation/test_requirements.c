/*
 * test_requirements.c
 *	  What a model's data tests require of its indexes, its plans and its writers.
 */
#include "postgres.h"

#include "relation/partition/partition.h"
#include "relation/test_requirements.h"

List *
test_before_write_columns(const CompiledModel *compiled, const DataTest *test)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, test->columns)
		columns = lappend_int(columns, compiled_column(compiled, "tested", lfirst(cell)));
	return columns;
}

/* Writing keeps a key unique, and so any columns that include it. */
static bool
has_key(const CompiledModel *compiled, const DataTest *test)
{
	return compiled->key != NIL &&
		   list_difference_int(compiled->key, test_before_write_columns(compiled, test)) == NIL;
}

bool
test_before_write_needs_look_up(const CompiledModel *compiled, const DataTest *test)
{
	List *columns;

	if (test->kind != TEST_UNIQUE || !strategy_has_table(compiled->model->strategy))
		return false;
	columns = test_before_write_columns(compiled, test);

	/* There, a key is unique only within each partition. */
	if (compiled->model->strategy->replaces_partitions)
		return !list_member_int(columns, partition_column(compiled));
	if (has_key(compiled, test))
		return false;
	if (compiled->calendar != NULL)
		return !list_member_int(columns, compiled->time.column);
	return compiled->history != NULL || list_difference_int(compiled->slice, columns) != NIL;
}

bool
test_before_write_reads_table_after(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, data_tests_of(compiled->model))
	{
		const DataTest *test = lfirst(cell);

		if (test->kind == TEST_ROW_COUNT || test_before_write_needs_look_up(compiled, test))
			return true;
	}
	return false;
}

bool
test_before_write_allows_parts(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, data_tests_of(compiled->model))
	{
		const DataTest *test = lfirst(cell);

		if (test->kind == TEST_ROW_COUNT || test->kind == TEST_SQL || test->tolerated_rows > 0 ||
			test->tolerated_share > 0 || (test->kind == TEST_UNIQUE && !has_key(compiled, test)))
			return false;
	}
	return true;
}
