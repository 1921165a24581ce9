/*
 * delete_insert.c
 *	  The strategy delete+insert: the new rows of a key replace all its stored rows.
 *
 * A stored row that is among the new ones stays as it is.
 */
#include "postgres.h"

#include "write/apply.h"
#include "write/method/history.h"

static RowCounts
replace_rows(const CompiledModel *compiled, const Diff *diff)
{
	int64 deleted = apply_deletes(compiled, diff->deletes, compiled->history->predicate);

	return (RowCounts){.inserted = history_insert(compiled, diff->inserts).inserted,
					   .deleted = deleted};
}

/* With dedup_order_by a key has one row, and the later one stays, as in a merge. */
static RowCounts
replace_single_rows(const CompiledModel *compiled, WriteContext context)
{
	List *updated = NIL;
	List *checked = NIL;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		updated = lappend_int(updated, column);
		if (history_checks_by_default(compiled, column))
			checked = lappend_int(checked, column);
	}
	return merge_columns(compiled, context, updated, checked);
}

static RowCounts
delete_insert_write(const CompiledModel *compiled, WriteContext context)
{
	RowCounts counts;

	if (compiled->key != NIL)
		return replace_single_rows(compiled, context);
	counts = history_write_in_sets(compiled, context.rows, compiled->history->key, replace_rows);
	max_delete_check(compiled->model, context.limit, counts.deleted - counts.inserted);
	return counts;
}

const WriteRoutine delete_insert_routine = {history_write, .write_latest = delete_insert_write};
