/*
 * diff_hash.c
 *	  Finding rows by a hash, among rows that fit in memory.
 *
 * Any number of rows may be equal, and those that are left must come out in their order.  So the
 * entries are an array with chains; simplehash.h has one entry for a key, in no order.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "write/diff_hash.h"

#define MAX_ROWS (16 * 1024 * 1024)

/* Entries are numbered from 1, so that 0 ends a chain. */
typedef struct DiffHashEntry
{
	MinimalTuple row; /* the tuplestore's own; NULL once it is removed */
	uint32 check;	  /* the part of the hash that does not pick the bucket */
	uint32 next;
} DiffHashEntry;

struct DiffHash
{
	RowHash hash;
	RowMatch match;
	void *arg;
	TupleTableSlot *slot;
	DiffHashEntry *entries;
	uint32 count;
	uint32 *buckets;
	uint32 mask;
};

static void
enter_row(DiffHash *table, TupleTableSlot *row)
{
	uint64 hash;
	uint32 *bucket;

	slot_getallattrs(row);
	hash = table->hash(row, table->arg);
	bucket = &table->buckets[hash & table->mask];
	table->entries[++table->count] =
		(DiffHashEntry){((MinimalTupleTableSlot *) row)->mintuple, (uint32) (hash >> 32), *bucket};
	*bucket = table->count;
}

DiffHash *
diff_hash_create(const Rows *rows, RowHash hash, RowMatch match, void *arg)
{
	int64 count = rows_count(rows);
	DiffHash *table;

	if (!tuplestore_in_memory(rows->store) || count > MAX_ROWS)
		return NULL;
	table = palloc(sizeof(DiffHash));
	*table = (DiffHash){.hash = hash, .match = match, .arg = arg};
	table->slot = MakeSingleTupleTableSlot(rows->desc, &TTSOpsMinimalTuple);
	table->entries = palloc((count + 1) * sizeof(DiffHashEntry));
	table->mask = pg_nextpower2_32((uint32) count + 1) - 1;
	table->buckets = palloc0((table->mask + (Size) 1) * sizeof(uint32));
	foreach_row_with_reset (row, rows)
		enter_row(table, row);
	return table;
}

static TupleTableSlot *
fetch_row(const DiffHash *table, const DiffHashEntry *entry)
{
	ExecStoreMinimalTuple(entry->row, table->slot, false);
	slot_getallattrs(table->slot);
	return table->slot;
}

bool
diff_hash_remove(DiffHash *table, TupleTableSlot *row)
{
	uint64 hash;

	slot_getallattrs(row);
	hash = table->hash(row, table->arg);
	for (uint32 *link = &table->buckets[hash & table->mask]; *link != 0;
		 link = &table->entries[*link].next)
	{
		DiffHashEntry *entry = &table->entries[*link];

		if (entry->check != (uint32) (hash >> 32) ||
			!table->match(row, fetch_row(table, entry), table->arg))
			continue;
		entry->row = NULL;
		*link = entry->next;
		return true;
	}
	return false;
}

void
diff_hash_finish(DiffHash *table, RowCallback callback, void *arg)
{
	for (uint32 i = 1; i <= table->count; i++)
	{
		if (table->entries[i].row != NULL)
			callback(fetch_row(table, &table->entries[i]), arg);
	}
	ExecDropSingleTupleTableSlot(table->slot);
	pfree(table->entries);
	pfree(table->buckets);
	pfree(table);
}
