/*
 * append.c
 *	  The strategy append: add the rows that are not there yet.
 */
#include "postgres.h"

#include "relation/target.h"
#include "write/method/append_old_rows.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"
#include "write/method/portion.h"

static RowCounts
insert_missing(const CompiledModel *compiled, const Diff *diff)
{
	Rows *missing = old_rows_subtract(compiled, diff);
	RowCounts counts = portion_insert(compiled, missing != NULL ? missing : diff->inserts);

	if (missing != NULL)
		rows_free(missing);
	return counts;
}

static RowCounts
insert_new_keys(const CompiledModel *compiled, const Rows *rows, const KeyGroup *group)
{
	Rows *missing = target_collect(
		psprintf("SELECT * FROM incr_rows s WHERE %s AND NOT EXISTS (SELECT FROM %s t WHERE %s)",
				 group->filter, sql_relation_name(compiled->model->relid), group->join),
		rows);
	RowCounts counts = portion_insert(compiled, missing);

	rows_free(missing);
	return counts;
}

/* With no key, a row that is read n times is added until it is stored n times. */
RowCounts
append_write(const CompiledModel *compiled, WriteRequest request)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (compiled->key == NIL || target_is_empty(compiled->model))
		return portion_write(compiled, request.rows, compiled->slice, insert_missing);
	foreach (cell, join_clause_groups(compiled, request.rows))
		row_counts_add(&counts, insert_new_keys(compiled, request.rows, lfirst(cell)));
	return counts;
}
