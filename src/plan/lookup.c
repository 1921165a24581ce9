/*
 * lookup.c
 *	  Reading the rows of a query that have any of very many keys.
 *
 * One query for each set of keys is best if an index serves it.  If none does, each would read the
 * sources whole, so the query is run once, and its sorted rows are merged with the keys.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "analyze/restrict.h"
#include "plan/lookup.h"
#include "slice/keys.h"

/* What it costs to sort the whole result and merge it, in runs of the query. */
#define MERGE_COST 3

typedef struct Lookup
{
	const Query *query;
	const List *columns;
	RowCallback callback;
	void *arg;
	int64 sets; /* at most */
	bool has_chosen;
	Sorter *postponed; /* the keys, if they are to be merged */
} Lookup;

static void
take_set(const Rows *keys, void *arg)
{
	Lookup *lookup = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel key set", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(scratch);
	bool merges = lookup->postponed != NULL;

	if (!merges)
	{
		const Query *restricted = restrict_to_keys(lookup->query, lookup->columns, keys);

		merges = !lookup->has_chosen && lookup->sets > MERGE_COST &&
				 sql_tree_cost(restricted) * (double) lookup->sets >
					 sql_tree_cost(lookup->query) * MERGE_COST;
		lookup->has_chosen = true;
		if (!merges)
			sql_scan_tree(restricted, NULL, lookup->callback, lookup->arg);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);

	if (merges && lookup->postponed == NULL)
		lookup->postponed = keys_create_pile(keys->desc);
	if (merges)
		rows_scan(keys, keys_add, lookup->postponed);
}

static void
merge(const Lookup *lookup)
{
	Sorter *rows = sorter_create(ExecCleanTypeFromTL(lookup->query->targetList), lookup->columns);
	TupleTableSlot *key = sorter_next(lookup->postponed);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel row", ALLOCSET_DEFAULT_SIZES);
	TupleTableSlot *row;

	sql_scan_tree(lookup->query, NULL, keys_add, rows);
	for (row = sorter_next(rows); row != NULL && key != NULL;)
	{
		int order = sorter_compare_current(rows, lookup->postponed);

		if (order == 0)
			row_call_back(lookup->callback, row, lookup->arg, scratch);
		if (order <= 0)
			row = sorter_next(rows);
		else
			key = sorter_next(lookup->postponed);
	}
	MemoryContextDelete(scratch);
	sorter_free(rows);
}

void
lookup_keys(const Query *query, const List *columns, Sorter *pile, RowCallback callback, void *arg)
{
	Lookup lookup = {query, columns, callback, arg, pile->count / KEYS_IN_A_SET + 1};

	(void) keys_deal(pile, take_set, &lookup);
	if (lookup.postponed == NULL)
		return;
	merge(&lookup);
	sorter_free(lookup.postponed);
}
