/*
 * tombstones.c
 *	  Remembering the keys that delete_when removed, for longer than the source does.
 *
 * A tombstone is stored as text, so that it outlasts a dump and a wider type.  Only its key and its
 * watermark are kept, unless dedup_order_by may need the other columns to order rows by.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/state/tombstone.h"
#include "relation/target.h"
#include "slice/key_hash.h"
#include "util/json.h"
#include "write/method/history.h"
#include "write/method/join_clause.h"
#include "write/method/tombstones.h"

#define ROWS_IN_A_STATEMENT 5000
#define IS_NEW "incr is new"

/* Some rows, as one statement on the catalog takes them. */
typedef struct TombstoneBatch
{
	const CompiledModel *compiled;
	int64 shape;
	KeyHasher *hasher;
	MemoryContext context; /* is reset after each statement */
	int count;
	int64 hashes[ROWS_IN_A_STATEMENT];
	List *values;
} TombstoneBatch;

static TombstoneBatch *
begin_batches(const CompiledModel *compiled)
{
	TombstoneBatch *batch = palloc(sizeof(TombstoneBatch));

	batch->compiled = compiled;
	batch->shape = key_hash_shape(compiled->query->columns, compiled->history->key);
	batch->hasher = key_hasher_create(compiled->query->columns, compiled->history->key);
	batch->context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel tombstones", ALLOCSET_DEFAULT_SIZES);
	batch->count = 0;
	batch->values = NIL;
	return batch;
}

static void
reset_batch(TombstoneBatch *batch)
{
	MemoryContextReset(batch->context);
	batch->count = 0;
	batch->values = NIL;
}

static bool
is_kept(const CompiledModel *compiled, int column)
{
	const HistoryInfo *history = compiled->history;

	return compiled->model->options.dedup_order_by != NULL ||
		   list_member_int(history->key, column) || column == history->watermark->column;
}

static char *
row_to_text(const CompiledModel *compiled, TupleTableSlot *row)
{
	List *pairs = NIL;

	for (int i = 0; i < compiled->query->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(compiled->query->columns, i);
		Const value = {.consttype = column->atttypid, .constvalue = row->tts_values[i]};

		if (!row->tts_isnull[i] && is_kept(compiled, i + 1))
			pairs = lappend(
				pairs, json_pair(NameStr(column->attname), json_string(watermark_to_text(&value))));
	}
	return json_source(json_object_of(pairs));
}

/* A column that was not kept is NULL, as is any further column of rows. */
static void
add_from_text(const CompiledModel *compiled, const List *tombstones, Rows *rows)
{
	Datum *values = palloc0(rows->desc->natts * sizeof(Datum));
	bool *nulls = memset(palloc(rows->desc->natts), true, rows->desc->natts);
	const ListCell *cell;

	foreach (cell, tombstones)
	{
		for (int i = 0; i < compiled->query->columns->natts; i++)
		{
			Form_pg_attribute column = TupleDescAttr(compiled->query->columns, i);
			char *text = json_scalar(json_get(json_root(lfirst(cell)), NameStr(column->attname)));
			Oid input;
			Oid parameter;

			nulls[i] = text == NULL;
			getTypeInputInfo(getBaseType(column->atttypid), &input, &parameter);
			if (text != NULL)
				values[i] = OidInputFunctionCall(input, text, parameter, -1);
		}
		tuplestore_putvalues(rows->store, rows->desc, values, nulls);
	}
}

static void
store_batch(TombstoneBatch *batch)
{
	MemoryContext context = MemoryContextSwitchTo(batch->context);

	if (batch->count > 0)
		tombstone_store(batch->compiled->model->version_id, batch->shape, batch->hashes,
						batch->values);
	MemoryContextSwitchTo(context);
	reset_batch(batch);
}

static void
store_rows(TombstoneBatch *batch, Rows *tombstones)
{
	foreach_row (row, tombstones)
	{
		MemoryContext context = MemoryContextSwitchTo(batch->context);

		batch->hashes[batch->count++] = key_hash(batch->hasher, row);
		batch->values = lappend(batch->values, row_to_text(batch->compiled, row));
		MemoryContextSwitchTo(context);
		if (batch->count == ROWS_IN_A_STATEMENT)
			store_batch(batch);
	}
	store_batch(batch);
	rows_free(tombstones);
}

/* With no order, no row is older than another. */
void
tombstones_store(const CompiledModel *compiled, const Rows *rows)
{
	if (compiled->history->order != NULL)
		store_rows(begin_batches(compiled), merge_split(compiled, rows, true));
}

/* A key that has another type or other columns than before has other hashes. */
void
tombstones_follow_key(const CompiledModel *compiled)
{
	TombstoneBatch *batch = begin_batches(compiled);

	for (bool has_more = true; has_more;)
	{
		Rows *rows = rows_create(compiled->query->columns);
		MemoryContext context = MemoryContextSwitchTo(batch->context);

		add_from_text(compiled,
					  tombstone_take_of_other_shape(compiled->model->version_id, batch->shape,
													ROWS_IN_A_STATEMENT),
					  rows);
		MemoryContextSwitchTo(context);
		has_more = rows_count(rows) > 0;
		store_rows(batch, rows);
	}
}

static void
find_batch(TombstoneBatch *batch, Rows *found)
{
	MemoryContext context = MemoryContextSwitchTo(batch->context);

	add_from_text(batch->compiled,
				  tombstone_find(batch->compiled->model->version_id, batch->shape, batch->hashes,
								 batch->count),
				  found);
	MemoryContextSwitchTo(context);
	reset_batch(batch);
}

/* The query's columns, and then one that is NULL in a stored tombstone. */
static Rows *
find_stored(const CompiledModel *compiled, const Rows *rows)
{
	TupleDesc columns = compiled->query->columns;
	TupleDesc desc = CreateTemplateTupleDesc(columns->natts + 1);
	TombstoneBatch *batch = begin_batches(compiled);
	Rows *found;

	for (int i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(desc, (AttrNumber) i, columns, (AttrNumber) i);
	TupleDescInitEntry(desc, (AttrNumber) desc->natts, IS_NEW, BOOLOID, -1, 0);
	found = rows_create(desc);

	foreach_row (row, rows)
	{
		batch->hashes[batch->count++] = key_hash(batch->hasher, row);
		if (batch->count == ROWS_IN_A_STATEMENT)
			find_batch(batch, found);
	}
	find_batch(batch, found);
	return found;
}

static void
add_as_new(Rows *both, const Rows *rows)
{
	int width = both->desc->natts - 1;
	Datum *values = palloc((width + 1) * sizeof(Datum));
	bool *nulls = palloc0(width + 1);

	values[width] = BoolGetDatum(true);
	foreach_row (row, rows)
	{
		memcpy(values, row->tts_values, width * sizeof(Datum));
		memcpy(nulls, row->tts_isnull, width);
		tuplestore_putvalues(both->store, both->desc, values, nulls);
	}
}

Rows *
tombstones_drop_older(const CompiledModel *compiled, const Rows *rows)
{
	Rows *newer = rows_create(compiled->query->columns);
	Rows *both = find_stored(compiled, rows);
	ListCell *cell;

	if (rows_count(both) == 0)
	{
		rows_put_all(newer, rows);
		rows_free(both);
		return newer;
	}
	add_as_new(both, rows);
	foreach (cell, join_clause_groups(compiled, rows))
	{
		const KeyGroup *group = lfirst(cell);
		Rows *some = target_collect(
			psprintf("SELECT * FROM incr_rows s WHERE s.\"" IS_NEW "\" AND %s AND NOT EXISTS"
					 " (SELECT FROM incr_rows t WHERE t.\"" IS_NEW "\" IS NULL AND %s"
					 "  AND %s IS NOT TRUE)",
					 group->filter, group->join, join_clause_is_not_older(compiled)),
			both);

		rows_put_all(newer, some);
		rows_free(some);
	}
	rows_free(both);
	return newer;
}
