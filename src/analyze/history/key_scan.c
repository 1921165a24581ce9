/*
 * key_scan.c
 *	  Reading the rows of a query that have any of very many keys.
 *
 * One query for each set of keys is best if an index serves it.  If none does, each would read the
 * sources whole, so the query is run once, and its sorted rows are merged with the keys.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "analyze/history/key_scan.h"
#include "lineage/restrict.h"
#include "slice/keys.h"

/* What it costs to sort the whole result and merge it, in runs of the query. */
#define MERGE_COST 3

typedef struct KeySetsContext
{
	const Query *query;
	const List *columns;
	RowCallback callback;
	void *arg;
	int64 sets; /* at most */
	bool has_chosen;
	Sorter *postponed; /* the keys, if they are to be merged */
} KeySetsContext;

static void
take_set(const Rows *keys, void *arg)
{
	KeySetsContext *scan = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel key set", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	bool merges = scan->postponed != NULL;

	if (!merges)
	{
		const Query *restricted = restrict_to_keys(scan->query, scan->columns, keys);

		merges = !scan->has_chosen && scan->sets > MERGE_COST &&
				 sql_tree_cost(restricted) * (double) scan->sets >
					 sql_tree_cost(scan->query) * MERGE_COST;
		scan->has_chosen = true;
		if (!merges)
			sql_scan_tree(restricted, NULL, scan->callback, scan->arg);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);

	if (merges && scan->postponed == NULL)
		scan->postponed = keys_create_sorter(keys->desc);
	if (merges)
		keys_add_from(scan->postponed, keys, NIL);
}

static void
merge(const KeySetsContext *scan)
{
	Sorter *rows = sorter_create(ExecCleanTypeFromTL(scan->query->targetList), scan->columns);
	TupleTableSlot *key = sorter_next(scan->postponed);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *row;

	sql_scan_tree(scan->query, NULL, keys_add, rows);
	for (row = sorter_next(rows); row != NULL && key != NULL;)
	{
		int order = sorter_compare_current(rows, scan->postponed);

		if (order == 0)
			row_call_back(scan->callback, row, scan->arg, scratch);
		if (order <= 0)
			row = sorter_next(rows);
		else
			key = sorter_next(scan->postponed);
	}
	MemoryContextDelete(scratch);
	sorter_free(rows);
}

void
key_scan(const Query *query, const List *columns, Sorter *sorter, RowCallback callback, void *arg)
{
	KeySetsContext scan = {query, columns, callback, arg, sorter->count / KEYS_IN_A_SET + 1};

	(void) keys_split_into_sets(sorter, take_set, &scan);
	if (scan.postponed == NULL)
		return;
	merge(&scan);
	sorter_free(scan.postponed);
}
