/*
 * diff_hash.c
 *	  Finding rows by a hash, among rows that fit in memory.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "port/pg_bitutils.h"

#include "write/diff_hash.h"

#define MAX_ROWS (16 * 1024 * 1024)

/* Entries are numbered from 1, so that 0 ends a chain. */
typedef struct Entry
{
	MinimalTuple row; /* the tuplestore's own; NULL once it is struck out */
	uint32 check;	  /* the part of the hash that does not pick the bucket */
	uint32 next;
} Entry;

struct DiffHash
{
	RowHash hash;
	RowMatch match;
	void *arg;
	TupleTableSlot *slot;
	Entry *entries;
	uint32 count;
	uint32 *buckets;
	uint32 mask;
};

static void
enter_row(TupleTableSlot *row, void *arg)
{
	DiffHash *sieve = arg;
	uint64 hash;
	uint32 *bucket;

	slot_getallattrs(row);
	hash = sieve->hash(row, sieve->arg);
	bucket = &sieve->buckets[hash & sieve->mask];
	sieve->entries[++sieve->count] =
		(Entry){((MinimalTupleTableSlot *) row)->mintuple, (uint32) (hash >> 32), *bucket};
	*bucket = sieve->count;
}

DiffHash *
diff_hash_create(const Rows *rows, RowHash hash, RowMatch match, void *arg)
{
	int64 count = rows_count(rows);
	DiffHash *sieve;

	if (!tuplestore_in_memory(rows->store) || count > MAX_ROWS)
		return NULL;
	sieve = palloc(sizeof(DiffHash));
	*sieve = (DiffHash){.hash = hash, .match = match, .arg = arg};
	sieve->slot = MakeSingleTupleTableSlot(rows->desc, &TTSOpsMinimalTuple);
	sieve->entries = palloc((count + 1) * sizeof(Entry));
	sieve->mask = pg_nextpower2_32((uint32) count + 1) - 1;
	sieve->buckets = palloc0((sieve->mask + (Size) 1) * sizeof(uint32));
	rows_scan(rows, enter_row, sieve);
	return sieve;
}

static TupleTableSlot *
fetch_row(const DiffHash *sieve, const Entry *entry)
{
	ExecStoreMinimalTuple(entry->row, sieve->slot, false);
	slot_getallattrs(sieve->slot);
	return sieve->slot;
}

bool
diff_hash_remove(DiffHash *sieve, TupleTableSlot *row)
{
	uint64 hash;

	slot_getallattrs(row);
	hash = sieve->hash(row, sieve->arg);
	for (uint32 *link = &sieve->buckets[hash & sieve->mask]; *link != 0;
		 link = &sieve->entries[*link].next)
	{
		Entry *entry = &sieve->entries[*link];

		if (entry->check != (uint32) (hash >> 32) ||
			!sieve->match(row, fetch_row(sieve, entry), sieve->arg))
			continue;
		entry->row = NULL;
		*link = entry->next;
		return true;
	}
	return false;
}

void
diff_hash_finish(DiffHash *sieve, RowCallback callback, void *arg)
{
	for (uint32 i = 1; i <= sieve->count; i++)
	{
		if (sieve->entries[i].row != NULL)
			callback(fetch_row(sieve, &sieve->entries[i]), arg);
	}
	ExecDropSingleTupleTableSlot(sieve->slot);
	pfree(sieve->entries);
	pfree(sieve->buckets);
	pfree(sieve);
}
