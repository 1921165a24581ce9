/*
 * history.c
 *	  What the write routines of histories share: dropping duplicates, and comparing in sets.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "analyze/history/key_scan.h"
#include "relation/bulk_load.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/method/history.h"
#include "write/method/tombstones.h"

/* Make the table hold just what a first build would, given the query's whole result. */
static RowCounts
replace_all(const CompiledModel *compiled, const WriteContext *context, const Rows *rows)
{
	Rows *alive = NULL;
	RowCounts counts;

	if (compiled->history->delete_when != NULL)
	{
		tombstones_store(compiled, rows);
		rows = alive = merge_split(compiled, rows, false);
	}
	write_test_rows(context, (Slice){0}, rows);
	counts = replace_routine.write(compiled,
								   &(WriteContext){.rows = rows,
												   .renews_audit_columns = true,
												   .limit = {target_count(compiled, (Slice){0})}});
	if (alive != NULL)
		rows_free(alive);
	return counts;
}

static RowCounts
add_rows(const CompiledModel *compiled, WriteContext context, const Rows *latest)
{
	const WriteRoutine *routine = write_routine(compiled->model);
	RowCounts counts = {0};

	target_check_types(compiled, context.rows->desc);

	/* A routine that replaces partitions computes more rows, and tests each partition's. */
	if (!compiled->model->strategy->replaces_partitions)
		write_test_rows(&context, (Slice){0}, latest);
	if (routine->write_earlier != NULL)
		counts = routine->write_earlier(compiled, context, latest);
	context.rows = latest;
	row_counts_add(&counts, routine->write_latest(compiled, context));

	/* The next run joins with the table, perhaps before autovacuum has seen it. */
	if (context.limit.table_rows == 0 && counts.inserted > 0)
		bulk_load_analyze(compiled->model->relid);
	return counts;
}

RowCounts
history_write(const CompiledModel *compiled, WriteContext *context)
{
	Rows *winners = history_dedup(compiled, context->rows);
	const Rows *latest = winners != NULL ? winners : context->rows;
	RowCounts counts = context->full_refresh ? replace_all(compiled, context, latest)
											 : add_rows(compiled, *context, latest);

	if (winners != NULL)
		rows_free(winners);
	return counts;
}

void
history_refuse_duplicate(const CompiledModel *compiled, const char *key)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("key %s occurs more than once in the result of model \"%s\"", key,
					compiled->model->name),
			 compiled->history != NULL && compiled->history->order != NULL
				 ? errdetail("Two of its rows differ, and neither is the later one.")
				 : 0,
			 errhint("Say which row wins with dedup_order_by, remove the duplicate in the source "
					 "or the query, or add columns to unique_key.")));
}

/* The first key that repeats, for a message; or NULL. */
static char *
find_repeat(const CompiledModel *compiled, const Rows *rows)
{
	TupleDesc desc = keys_describe(rows->desc, compiled->history->key);
	Sorter *keys = keys_create_sorter(desc);
	TupleTableSlot *key;
	char *shown = NULL;

	keys_add_from(keys, rows, compiled->history->key);
	while (shown == NULL && (key = sorter_next(keys)) != NULL)
	{
		if (sorter_repeats(keys))
			shown = keys_show(desc, key, NIL);
	}
	sorter_free(keys);
	return shown;
}

static bool
are_copies(const CompiledModel *compiled, TupleTableSlot *a, TupleTableSlot *b)
{
	for (int i = 0; i < a->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, i);

		if (bms_is_member(i + 1, compiled->unchecked))
			continue;
		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] &&
			 !image_equal(a->tts_values[i], b->tts_values[i], column, diff_image_rule(compiled))))
			return false;
	}
	return true;
}

Rows *
history_dedup(const CompiledModel *compiled, const Rows *rows)
{
	const HistoryInfo *history = compiled->history;
	const char *names = sql_column_names(rows->desc, NIL);
	const char *repeat;
	TupleTableSlot *row;
	Sorter *ranked_first;
	Rows *winners;

	if (history->key == NIL ||
		(compiled->model->strategy->replaces_groups && history->order == NULL) ||
		(repeat = find_repeat(compiled, rows)) == NULL)
		return NULL;
	if (history->order == NULL)
		history_refuse_duplicate(compiled, repeat);

	ranked_first = sorter_create(rows->desc, history->key);
	sql_scan_tree(
		target_analyze(psprintf("SELECT %s FROM (SELECT *, pg_catalog.rank() OVER"
								" (PARTITION BY %s ORDER BY %s) AS \"incr rank\""
								" FROM incr_rows) r"
								" WHERE \"incr rank\" OPERATOR(pg_catalog.=) 1",
								names, sql_column_names(rows->desc, history->key), history->order),
					   rows),
		SQL_TABLES({"incr_rows", rows}), keys_add, ranked_first);

	winners = rows_create(rows->desc);
	while ((row = sorter_next(ranked_first)) != NULL)
	{
		if (!sorter_repeats(ranked_first))
			tuplestore_puttupleslot(winners->store, row);
		else if (!are_copies(compiled, ranked_first->previous, row))
			history_refuse_duplicate(compiled, keys_show(rows->desc, row, history->key));
	}
	sorter_free(ranked_first);
	return winners;
}

RowCounts
history_insert(const CompiledModel *compiled, const Rows *rows)
{
	if (rows_count(rows) > 0 && !partition_take_rows(compiled, rows))
		target_insert(compiled, compiled->model->relid, rows);
	return (RowCounts){.inserted = rows_count(rows)};
}

Rows *
history_stored_rows(const CompiledModel *compiled, const List *columns, Sorter *keys,
					const char *condition)
{
	const Query *stored = target_restrict(compiled, (Slice){.stored = condition});
	Rows *rows = rows_create(ExecCleanTypeFromTL(stored->targetList));

	key_scan(stored, columns, keys, rows_add, rows);
	sorter_free(keys);
	return rows;
}

static RowCounts
write_slice(const CompiledModel *compiled, Slice slice, const Rows *rows, DiffWriter writer)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel key set", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	Diff *diff = diff_slice(compiled, slice, rows, DIFF_EXACT);
	RowCounts counts = writer(compiled, diff);

	diff_free(diff);
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);
	return counts;
}

static RowCounts
write_sets(const CompiledModel *compiled, Sorter *sorter, const List *columns, DiffWriter writer)
{
	TupleDesc desc = sorter->input->tts_tupleDescriptor;
	Rows *keys = rows_create(keys_describe(desc, columns));
	Rows *rows = rows_create(desc);
	RowCounts counts = {0};
	TupleTableSlot *row = sorter_next(sorter);

	while (row != NULL)
	{
		if (!sorter_repeats(sorter))
			keys_put(keys, row, columns);
		tuplestore_puttupleslot(rows->store, row);

		row = sorter_next(sorter);
		if (row != NULL && (rows_count(keys) < KEYS_IN_A_SET || sorter_repeats(sorter)))
			continue;
		row_counts_add(&counts, write_slice(compiled, (Slice){.keys = keys, .key_columns = columns},
											rows, writer));
		tuplestore_clear(keys->store);
		tuplestore_clear(rows->store);
	}
	rows_free(keys);
	rows_free(rows);
	return counts;
}

RowCounts
history_write_in_sets(const CompiledModel *compiled, const Rows *rows, const List *columns,
					  DiffWriter writer)
{
	Sorter *sorter;
	RowCounts counts;

	if (rows_count(rows) == 0 || target_is_empty(compiled->model))
		return history_insert(compiled, rows);
	if (columns == NIL)
		return write_slice(compiled, (Slice){0}, rows, writer);

	sorter = sorter_create(rows->desc, columns);
	keys_add_from(sorter, rows, NIL);
	counts = write_sets(compiled, sorter, columns, writer);
	sorter_free(sorter);
	return counts;
}
