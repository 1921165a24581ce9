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

static Cost
cost_of(const Query *query)
{
	return sql_plan_tree(query)->planTree->total_cost;
}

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
				 cost_of(restricted) * (double) lookup->sets > cost_of(lookup->query) * MERGE_COST;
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

static int
compare_with_key(const Sorter *rows, TupleTableSlot *row, TupleTableSlot *key)
{
	for (int i = 0; i < rows->key_count; i++)
	{
		int column = rows->keys[i].ssup_attno - 1;
		int order = ApplySortComparator(row->tts_values[column], row->tts_isnull[column],
										key->tts_values[i], key->tts_isnull[i], &rows->keys[i]);

		if (order != 0)
			return order;
	}
	return 0;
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
		int order = compare_with_key(rows, row, key);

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
