/*
 * delete_insert.c
 *	  The strategy delete+insert: the new rows of a key replace all its stored rows.
 *
 * A stored row that is among the new ones stays as it is.
 */
#include "postgres.h"

#include "write/apply.h"
#include "write/method/history.h"
#include "write/method/replace.h"

static RowCounts
replace_rows(const CompiledModel *compiled, const Diff *diff)
{
	int64 deleted = apply_deletes(compiled, diff->deletes, compiled->history->predicate);

	return (RowCounts){.inserted = portion_insert(compiled, diff->inserts).inserted,
					   .deleted = deleted};
}

/* With dedup_order_by a key has one row, and the later one stays, as in a merge. */
static RowCounts
replace_single_rows(const CompiledModel *compiled, WriteRequest request)
{
	HistoryInfo history = *compiled->history;
	CompiledModel merge = *compiled;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		history.updated = lappend_int(history.updated, column);
		if (history_checks_by_default(compiled, column))
			history.checked = lappend_int(history.checked, column);
	}
	merge.history = &history;
	return merge_write(&merge, request);
}

RowCounts
delete_insert_write(const CompiledModel *compiled, WriteRequest request)
{
	RowCounts counts;

	if (compiled->key != NIL)
		return replace_single_rows(compiled, request);
	counts = portion_write(compiled, request.rows, compiled->history->key, replace_rows);
	replace_check_removal(compiled->model, (RemovalLimit){request.table_rows},
						  counts.deleted - counts.inserted);
	return counts;
}
