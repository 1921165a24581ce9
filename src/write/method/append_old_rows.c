/*
 * append_old_rows.c
 *	  Recognizing a row that an append with no key stored under an earlier definition.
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
greatest_watermark(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;
	Oid relid = compiled->model->relid;
	const SqlResult *last;

	if (get_attnum(relid, watermark->name) == InvalidAttrNumber ||
		bms_is_member(watermark->column, columns_added_late(compiled)))
		return "";
	last = target_run(compiled,
					  psprintf("SELECT %s::%s FROM %s ORDER BY 1 DESC NULLS LAST LIMIT 1",
							   quote_identifier(watermark->name),
							   format_type_be_qualified(watermark->type), sql_relation_name(relid)),
					  NULL, NULL);
	if (last->count == 0 || sql_is_null(last, 0, 1))
		return "";
	return watermark_to_text(watermark_constant(watermark->type, sql_datum(last, 0, 1)));
}

void
old_rows_note_recomputed(const CompiledModel *compiled, const List *names)
{
	ManagedObject record = {MANAGED_RECOMPUTED_COLUMN, .value = greatest_watermark(compiled),
							.name = compiled->history->watermark->name};
	const ListCell *cell;

	foreach (cell, names)
	{
		record.item = strVal(lfirst(cell));
		managed_object_store(compiled->model->version_id, &record);
	}
}

static void
read_recomputed(const CompiledModel *compiled, OldRowsState *state)
{
	const Watermark *watermark = state->watermark = compiled->history->watermark;
	bool is_bounded = true;
	ListCell *cell;

	foreach (cell, managed_object_list(compiled->model->version_id))
	{
		const ManagedObject *record = lfirst(cell);
		Form_pg_attribute column = column_find(compiled->query->columns, record->item);
		const Const *last;

		if (record->kind != MANAGED_RECOMPUTED_COLUMN || column == NULL)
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
old_rows_recomputed(const CompiledModel *compiled)
{
	OldRowsState state = {NULL};

	read_recomputed(compiled, &state);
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

/* The rows that match no stored one, if some columns are not compared. */
static Rows *
subtract(const CompiledModel *compiled, const Rows *rows, const Rows *stored,
		 const Bitmapset *ignored)
{
	CompareSpec spec = {compiled->key, bms_union(compiled->unchecked, ignored)};
	Diff *diff = diff_rows(compiled, spec, stored, rows);
	Rows *rest = rows_create(rows->desc);

	rows_put_all(rest, diff->inserts);
	diff_free(diff);
	return rest;
}

Rows *
old_rows_subtract(const CompiledModel *compiled, const Diff *diff)
{
	OldRowsState state = {NULL};
	Rows *unmatched;
	Rows *missing;

	if (rows_count(diff->inserts) == 0 || rows_count(diff->deletes) == 0)
		return NULL;
	state.late = columns_added_late(compiled);
	read_recomputed(compiled, &state);
	if (state.late == NULL && state.recomputed == NULL)
		return NULL;

	state.outdated = rows_create(diff->deletes->desc);
	state.unfilled = rows_create(diff->deletes->desc);
	foreach_row_with_reset (row, diff->deletes)
	{
		if (may_be_outdated(&state, row))
			rows_add(row, state.outdated);
		else if (is_unfilled(&state, row))
			rows_add(row, state.unfilled);
	}
	unmatched = subtract(compiled, diff->inserts, state.unfilled, state.late);
	missing =
		subtract(compiled, unmatched, state.outdated, bms_union(state.late, state.recomputed));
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
old_rows_fill_watermarks(const CompiledModel *compiled)
{
	const char *table = sql_relation_name(compiled->model->relid);
	const char *name = quote_identifier(compiled->history->watermark->name);
	const Bitmapset *late = bms_union(columns_added_late(compiled), old_rows_recomputed(compiled));
	Rows *rows = compiled_compute(compiled, (Slice){0});
	List *compared = NIL;
	const char *image;
	const char *without;
	const char *unstored;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		if (!bms_is_member(column, late) && !bms_is_member(column, compiled->unchecked))
			compared = lappend_int(compared, column);
	}
	image = psprintf("ROW(%s)::pg_catalog.text COLLATE pg_catalog.\"C\" AS image",
					 compared != NIL ? sql_column_names(compiled->query->columns, compared) : "");
	without = psprintf("SELECT tableoid AS relation, ctid AS tid, %s FROM %s WHERE %s IS NULL",
					   image, table, name);
	unstored = psprintf("SELECT %s AS mark, %s FROM incr_rows EXCEPT ALL SELECT %s, %s FROM %s",
						name, image, name, image, table);
	partition_provide_rows(compiled, rows);
	(void) target_run(compiled,
					  psprintf("UPDATE %s t SET %s = s.mark FROM %s o JOIN %s s USING (image, n)"
							   " WHERE t.ctid OPERATOR(pg_catalog.=) o.tid"
							   " AND t.tableoid OPERATOR(pg_catalog.=) o.relation",
							   table, name, numbered(without, "tid"), numbered(unstored, "mark")),
					  NULL, SQL_TABLES({"incr_rows", rows}));
	rows_free(rows);
}
