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
insert_missing(const Recipe *recipe, const Diff *diff)
{
	Rows *missing = old_rows_subtract(recipe, diff);
	RowCounts counts = portion_insert(recipe, missing != NULL ? missing : diff->inserts);

	if (missing != NULL)
		rows_free(missing);
	return counts;
}

static RowCounts
insert_new_keys(const Recipe *recipe, const Rows *rows, const KeyGroup *group)
{
	Rows *missing = target_collect(
		psprintf("SELECT * FROM incr_rows s WHERE %s AND NOT EXISTS (SELECT FROM %s t WHERE %s)",
				 group->filter, sql_relation_name(recipe->model->relid), group->join),
		rows);
	RowCounts counts = portion_insert(recipe, missing);

	rows_free(missing);
	return counts;
}

/* With no key, a row that is read n times is added until it is stored n times. */
RowCounts
append_write(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts = {0};
	ListCell *cell;

	if (recipe->key == NIL || target_is_empty(recipe->model))
		return portion_write(recipe, delivery.rows, recipe->slice, insert_missing);
	foreach (cell, match_groups(recipe, delivery.rows))
		row_counts_add(&counts, insert_new_keys(recipe, delivery.rows, lfirst(cell)));
	return counts;
}
