/*
 * append_old_rows.c
 *	  Knowing a row again that an append with no key stored under an earlier definition.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/state/managed_objects.h"
#include "relation/columns.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "write/method/append_old_rows.h"

/* Sorting the stored rows that no new one equals. */
typedef struct OldRowsState
{
	const Watermark *watermark;
	Bitmapset *late;
	Bitmapset *recomputed;
	const Const *last; /* the greatest watermark with an old value in one of those; NULL for any */
	Rows *outdated;	   /* rows that may have such a value */
	Rows *unfilled;	   /* others, with no value in a late column */
} OldRowsState;

/* As text; empty if the stored rows have none, or some are yet to get theirs. */
static char *
greatest_watermark(const Recipe *recipe)
{
	const Watermark *watermark = recipe->history->watermark;
	Oid relid = recipe->model->relid;
	const SqlResult *last;

	if (get_attnum(relid, watermark->name) == InvalidAttrNumber ||
		bms_is_member(watermark->column, columns_added_late(recipe)))
		return "";
	last = target_run(recipe,
					  psprintf("SELECT %s::%s FROM %s ORDER BY 1 DESC NULLS LAST LIMIT 1",
							   quote_identifier(watermark->name),
							   format_type_be_qualified(watermark->type), sql_relation_name(relid)),
					  NULL, NULL);
	if (last->count == 0 || sql_is_null(last, 0, 1))
		return "";
	return watermark_to_text(watermark_constant(watermark->type, sql_datum(last, 0, 1)));
}

void
old_rows_note_recomputed(const Recipe *recipe, const List *names)
{
	Applied record = {APPLIED_RECOMPUTED_COLUMN, .value = greatest_watermark(recipe),
					  .name = recipe->history->watermark->name};
	const ListCell *cell;

	foreach (cell, names)
	{
		record.item = strVal(lfirst(cell));
		applied_store(recipe->model->id, &record);
	}
}

static void
read_recomputed(const Recipe *recipe, OldRowsState *state)
{
	const Watermark *watermark = state->watermark = recipe->history->watermark;
	bool is_bounded = true;
	ListCell *cell;

	foreach (cell, applied_list(recipe->model->id))
	{
		const Applied *record = lfirst(cell);
		Form_pg_attribute column = column_find(recipe->query->columns, record->item);
		const Const *last;

		if (record->kind != APPLIED_RECOMPUTED_COLUMN || column == NULL)
			continue;
		state->recomputed = bms_add_member(state->recomputed, column->attnum);
		last = watermark != NULL && strcmp(record->name, watermark->name) == 0
				   ? watermark_from_text(watermark->type, record->value)
				   : NULL;
		if (last == NULL)
			is_bounded = false;
		else if (state->last == NULL ||
				 watermark_compare(watermark, last->constvalue, state->last->constvalue) > 0)
			state->last = last;
	}
	if (!is_bounded)
		state->last = NULL;
}

Bitmapset *
old_rows_recomputed(const Recipe *recipe)
{
	OldRowsState state = {NULL};

	read_recomputed(recipe, &state);
	return state.recomputed;
}

static bool
may_be_outdated(const OldRowsState *state, TupleTableSlot *row)
{
	bool isnull;
	Datum value;

	if (state->last == NULL)
		return state->recomputed != NULL;
	value = slot_getattr(row, state->watermark->column, &isnull);
	return isnull || watermark_compare(state->watermark, value, state->last->constvalue) <= 0;
}

static bool
is_unfilled(const OldRowsState *state, TupleTableSlot *row)
{
	for (int column = -1; (column = bms_next_member(state->late, column)) >= 0;)
	{
		if (slot_attisnull(row, column))
			return true;
	}
	return false;
}

static void
sort_row(TupleTableSlot *row, void *arg)
{
	const OldRowsState *state = arg;

	if (may_be_outdated(state, row))
		rows_add(row, state->outdated);
	else if (is_unfilled(state, row))
		rows_add(row, state->unfilled);
}

/* The rows that match no stored one, if some columns are not compared. */
static Rows *
subtract(const Recipe *recipe, const Rows *rows, const Rows *stored, const Bitmapset *ignored)
{
	Recipe lenient = *recipe;
	Rows *rest = rows_create(rows->desc);
	Diff *diff;

	lenient.unchecked = bms_union(recipe->unchecked, ignored);
	diff = diff_rows(&lenient, stored, rows);
	rows_scan(diff->inserts, rows_add, rest);
	diff_free(diff);
	return rest;
}

Rows *
old_rows_subtract(const Recipe *recipe, const Diff *diff)
{
	OldRowsState state = {NULL};
	Rows *unmatched;
	Rows *missing;

	if (rows_count(diff->inserts) == 0 || rows_count(diff->deletes) == 0)
		return NULL;
	state.late = columns_added_late(recipe);
	read_recomputed(recipe, &state);
	if (state.late == NULL && state.recomputed == NULL)
		return NULL;

	state.outdated = rows_create(diff->deletes->desc);
	state.unfilled = rows_create(diff->deletes->desc);
	rows_scan(diff->deletes, sort_row, &state);
	unmatched = subtract(recipe, diff->inserts, state.unfilled, state.late);
	missing = subtract(recipe, unmatched, state.outdated, bms_union(state.late, state.recomputed));
	rows_free(unmatched);
	rows_free(state.outdated);
	rows_free(state.unfilled);
	return missing;
}

/* Numbers the rows of a query among those that have their image. */
static char *
numbered(const char *query, const char *order)
{
	return psprintf("(SELECT *, pg_catalog.row_number() OVER (PARTITION BY image ORDER BY %s) AS n"
					" FROM (%s) q)",
					order, query);
}

void
old_rows_fill_watermarks(const Recipe *recipe)
{
	const char *table = sql_relation_name(recipe->model->relid);
	const char *name = quote_identifier(recipe->history->watermark->name);
	const Bitmapset *late = bms_union(columns_added_late(recipe), old_rows_recomputed(recipe));
	Rows *rows = recipe_compute(recipe, (Slice){0});
	List *compared = NIL;
	const char *image;
	const char *without;
	const char *unstored;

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
	(void) target_run(recipe,
					  psprintf("UPDATE %s t SET %s = s.mark FROM %s o JOIN %s s USING (image, n)"
							   " WHERE t.ctid OPERATOR(pg_catalog.=) o.tid"
							   " AND t.tableoid OPERATOR(pg_catalog.=) o.relation",
							   table, name, numbered(without, "tid"), numbered(unstored, "mark")),
					  NULL, SQL_TABLES({"incr_rows", rows}));
	rows_free(rows);
}
