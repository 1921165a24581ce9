/*
 * direct.c
 *	  Reading and writing a catalog table below the executor.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/direct.h"
#include "catalog/format.h"

Relation
direct_open(const char *name, LOCKMODE mode)
{
	Relation table = try_table_open(catalog_relation(name), mode);

	if (table == NULL)
		format_refuse();
	return table;
}

static void
insert_into_index(Relation index, Relation table, HeapTuple row)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < index->rd_index->indnatts; i++)
		values[i] = heap_getattr(row, index->rd_index->indkey.values[i], RelationGetDescr(table),
								 &nulls[i]);
	index_insert(index, values, nulls, &row->t_self, table, UNIQUE_CHECK_NO, false, NULL);
}

static HeapTuple
insert_into_heap(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = heap_form_tuple(RelationGetDescr(table), values, nulls);

	heap_insert(table, row, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
	return row;
}

BlockNumber
direct_insert_unindexed(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = insert_into_heap(table, values, nulls);
	BlockNumber page = ItemPointerGetBlockNumber(&row->t_self);

	heap_freetuple(row);
	return page;
}

void
direct_insert(Relation table, Datum *values, bool *nulls)
{
	HeapTuple row = insert_into_heap(table, values, nulls);
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	/* There are two during REINDEX CONCURRENTLY. */
	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_index->indisready)
			insert_into_index(index, table, row);
		index_close(index, NoLock);
	}
	list_free(indexes);
	heap_freetuple(row);
}

bool
direct_is_seen(HeapTuple row)
{
	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);

	return !IsolationUsesXactSnapshot() || TransactionIdIsCurrentTransactionId(writer) ||
		   !XidInMVCCSnapshot(writer, GetTransactionSnapshot());
}
