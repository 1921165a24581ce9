/*
 * append.c
 *	  The strategy append: add the rows that are not there yet.
 */
#include "postgres.h"

#include "write/accumulate.h"
#include "write/columns.h"
#include "write/match.h"
#include "write/portion.h"
#include "write/target.h"

/* The stored rows that have no value in one of some columns. */
typedef struct Gaps
{
	Bitmapset *columns;
	Rows *rows;
} Gaps;

static void
keep_if_it_has_gap(TupleTableSlot *row, void *arg)
{
	const Gaps *gaps = arg;

	for (int column = -1; (column = bms_next_member(gaps->columns, column)) >= 0;)
	{
		if (slot_attisnull(row, column))
		{
			tuplestore_puttupleslot(gaps->rows->store, row);
			return;
		}
	}
}

/* A row that was stored before the table gained a column is no new one for having a value there. */
static RowCounts
insert_missing(const Recipe *recipe, const Diff *diff)
{
	Gaps gaps = {NULL};
	Recipe lenient = *recipe;
	RowCounts counts;
	Diff *rest;

	if (rows_count(diff->inserts) > 0 && rows_count(diff->deletes) > 0)
		gaps.columns = columns_added_late(recipe);
	if (gaps.columns == NULL)
		return portion_insert(recipe, diff->inserts);

	gaps.rows = rows_create(diff->deletes->desc);
	rows_scan(diff->deletes, keep_if_it_has_gap, &gaps);
	lenient.unchecked = bms_union(recipe->unchecked, gaps.columns);
	rest = diff_rows(&lenient, gaps.rows, diff->inserts);
	counts = portion_insert(recipe, rest->inserts);
	diff_free(rest);
	rows_free(gaps.rows);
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
