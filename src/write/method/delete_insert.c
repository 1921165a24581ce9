/*
 * delete_insert.c
 *	  The strategy delete+insert: the new rows of a key replace all its stored rows.
 *
 * A stored row that is among the new ones stays as it is.
 */
#include "postgres.h"

#include "write/apply.h"
#include "write/method/history.h"
#include "write/method/portion.h"
#include "write/method/replace.h"

static RowCounts
replace_rows(const Recipe *recipe, const Diff *diff)
{
	int64 deleted = apply_deletes(recipe, diff->deletes, recipe->history->predicate);

	return (RowCounts){.inserted = portion_insert(recipe, diff->inserts).inserted,
					   .deleted = deleted};
}

/* With dedup_order_by a key has one row, and the later one stays, as in a merge. */
static RowCounts
replace_single_rows(const Recipe *recipe, Delivery delivery)
{
	HistoryRecipe history = *recipe->history;
	Recipe merge = *recipe;

	for (int column = 1; column <= recipe->query->columns->natts; column++)
	{
		history.updated = lappend_int(history.updated, column);
		if (history_checks_by_default(recipe, column))
			history.checked = lappend_int(history.checked, column);
	}
	merge.history = &history;
	return merge_write(&merge, delivery);
}

RowCounts
delete_insert_write(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts;

	if (recipe->key != NIL)
		return replace_single_rows(recipe, delivery);
	counts = portion_write(recipe, delivery.rows, recipe->history->key, replace_rows);
	mirror_check_removal(recipe->model, (RemovalLimit){delivery.table_rows},
						 counts.deleted - counts.inserted);
	return counts;
}
