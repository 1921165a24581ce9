/*
 * append.c
 *	  The strategy append: add the rows that are not there yet.
 */
#include "postgres.h"

#include "write/accumulate.h"
#include "write/columns.h"
#include "write/match.h"
#include "write/partition.h"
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

/* Numbers the rows of a query among those that have their image. */
static char *
numbered(const char *query, const char *order)
{
	return psprintf("(SELECT *, pg_catalog.row_number() OVER (PARTITION BY image ORDER BY %s) AS n"
					" FROM (%s) q)",
					order, query);
}

/*
 * Stored rows are looked up by their watermark.  So those that were stored before the table had
 * that column get the values of their like among the new rows.  Returns how many did.
 */
static int64
fill_watermarks(const Recipe *recipe, const Rows *rows)
{
	const char *table = sql_relation_name(recipe->model->relid);
	const char *name = quote_identifier(recipe->history->watermark->name);
	const Bitmapset *late = columns_added_late(recipe);
	List *compared = NIL;
	const char *image;
	const char *without;
	const char *unstored;

	if (!bms_is_member(recipe->history->watermark->column, late))
		return 0;
	for (int column = 1; column <= recipe->query->columns->natts; column++)
	{
		if (!bms_is_member(column, late) && !bms_is_member(column, recipe->unchecked))
			compared = lappend_int(compared, column);
	}
	image = psprintf("ROW(%s)::pg_catalog.text COLLATE pg_catalog.\"C\" AS image",
					 compared != NIL ? sql_column_names(recipe->query->columns, compared) : "");
	without = psprintf("SELECT tableoid AS relation, ctid AS tid, %s FROM %s WHERE %s IS NULL",
					   image, table, name);
	unstored = psprintf("SELECT %s AS mark, %s FROM incr_rows EXCEPT ALL SELECT %s, %s FROM %s",
						name, image, name, image, table);
	partition_provide_rows(recipe, rows);
	return (int64) target_run(
			   recipe,
			   psprintf("UPDATE %s t SET %s = s.mark FROM %s o JOIN %s s USING (image, n)"
						" WHERE t.ctid OPERATOR(pg_catalog.=) o.tid"
						" AND t.tableoid OPERATOR(pg_catalog.=) o.relation",
						table, name, numbered(without, "tid"), numbered(unstored, "mark")),
			   NULL, SQL_TABLES({"incr_rows", rows}))
		->count;
}

/* With no key, a row that is read n times is added until it is stored n times. */
RowCounts
append_write(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts = {0};
	ListCell *cell;

	/* A new watermark has no mark yet. */
	if (recipe->slice != NIL && recipe->bindings->watermark == NULL)
		counts.updated = fill_watermarks(recipe, delivery.rows);
	if (recipe->key == NIL || target_is_empty(recipe->model))
	{
		row_counts_add(&counts,
					   portion_write(recipe, delivery.rows, recipe->slice, insert_missing));
		return counts;
	}
	foreach (cell, match_groups(recipe, delivery.rows))
		row_counts_add(&counts, insert_new_keys(recipe, delivery.rows, lfirst(cell)));
	return counts;
}
