/*
 * portion.c
 *	  Comparing new rows with the stored rows that have the same values in some columns.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "analyze/history/key_scan.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/method/portion.h"

RowCounts
portion_insert(const CompiledModel *compiled, const Rows *rows)
{
	if (rows_count(rows) > 0 && !partition_take_rows(compiled, rows))
		target_insert(compiled, compiled->model->relid, rows);
	return (RowCounts){.inserted = rows_count(rows)};
}

Rows *
portion_stored(const CompiledModel *compiled, const List *columns, Sorter *pile,
			   const char *condition)
{
	const Query *stored = target_restrict(compiled, (Slice){.stored = condition});
	Rows *rows = rows_create(ExecCleanTypeFromTL(stored->targetList));

	key_scan(stored, columns, pile, rows_add, rows);
	sorter_free(pile);
	return rows;
}

static RowCounts
write_slice(const CompiledModel *compiled, Slice slice, const Rows *rows, DiffWriter writer)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel portion", ALLOCSET_DEFAULT_SIZES);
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
portion_write(const CompiledModel *compiled, const Rows *rows, const List *columns,
			  DiffWriter writer)
{
	Sorter *sorter;
	RowCounts counts;

	if (rows_count(rows) == 0 || target_is_empty(compiled->model))
		return portion_insert(compiled, rows);
	if (columns == NIL)
		return write_slice(compiled, (Slice){0}, rows, writer);

	sorter = sorter_create(rows->desc, columns);
	rows_scan(rows, keys_add, sorter);
	counts = write_sets(compiled, sorter, columns, writer);
	sorter_free(sorter);
	return counts;
}
