/*
 * scan.c
 *	  Going through a catalog table by an index, with no SQL to parse and plan.
 *
 * Rows are written by the executor's routines for single rows, as logical replication applies them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/scan.h"
#include "util/compat.h"

CatalogScan *
catalog_scan_open(const char *table, int columns, LOCKMODE mode)
{
	CatalogScan *cursor = palloc0(sizeof(CatalogScan));

	cursor->table = direct_open(table, mode);
	columns = Max(columns, RelationGetNumberOfAttributes(cursor->table));
	cursor->values = palloc0(columns * sizeof(Datum));
	cursor->nulls = memset(palloc(columns * sizeof(bool)), true, columns * sizeof(bool));
	cursor->stored = table_slot_create(cursor->table, NULL);
	return cursor;
}

static void
end_scan(CatalogScan *cursor)
{
	if (cursor->scan == NULL)
		return;
	systable_endscan_ordered(cursor->scan);
	index_close(cursor->index, NoLock);
	UnregisterSnapshot(cursor->snapshot);
}

void
catalog_scan_close(CatalogScan *cursor)
{
	end_scan(cursor);
	ExecDropSingleTupleTableSlot(cursor->stored);
	if (cursor->target != NULL)
	{
		ExecDropSingleTupleTableSlot(cursor->written);
		ExecCloseIndices(cursor->target);
		FreeExecutorState(cursor->estate);
		CommandCounterIncrement();
	}
	table_close(cursor->table, NoLock);
	pfree(cursor->values);
	pfree(cursor->nulls);
	pfree(cursor);
}

/* The lock on the table keeps REINDEX CONCURRENTLY from dropping the index that has the name. */
void
catalog_scan_seek(CatalogScan *cursor, const char *index, ScanDirection direction, int key_count,
				  ScanKey keys)
{
	end_scan(cursor);
	CommandCounterIncrement();
	cursor->index = index_open(catalog_relation(index), AccessShareLock);
	cursor->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	cursor->direction = direction;
	cursor->scan =
		systable_beginscan_ordered(cursor->table, cursor->index, cursor->snapshot, key_count, keys);
}

void
catalog_scan_seek_int(CatalogScan *cursor, const char *index, ScanDirection direction, int32 value)
{
	Relation opened = index_open(catalog_relation(index), AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, opened->rd_index->indkey.values[0], BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(value));
	index_close(opened, NoLock);
	catalog_scan_seek(cursor, index, direction, 1, &key);
}

static void
unpack(CatalogScan *cursor, TupleTableSlot *row)
{
	slot_getallattrs(row);
	memcpy(cursor->values, row->tts_values, row->tts_nvalid * sizeof(Datum));
	memcpy(cursor->nulls, row->tts_isnull, row->tts_nvalid * sizeof(bool));
}

bool
catalog_scan_next(CatalogScan *cursor)
{
	CHECK_FOR_INTERRUPTS();
	if (systable_getnext_ordered(cursor->scan, cursor->direction) == NULL)
		return false;
	unpack(cursor, cursor->scan->slot);
	return true;
}

bool
catalog_scan_lock(CatalogScan *cursor)
{
	ItemPointerData place = cursor->scan->slot->tts_tid;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(
		cursor->table, &place, cursor->snapshot, cursor->stored, GetCurrentCommandId(true),
		LockTupleExclusive, LockWaitBlock,
		IsolationUsesXactSnapshot() ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result == TM_Ok)
		unpack(cursor, cursor->stored);
	else if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent update")));
	return result == TM_Ok;
}

void
catalog_scan_set(CatalogScan *cursor, int column, SqlArg value)
{
	catalog_scan_set_if(cursor, column, value, true);
}

void
catalog_scan_set_if(CatalogScan *cursor, int column, SqlArg value, bool known)
{
	cursor->values[column] = value.value;
	cursor->nulls[column] = value.isnull || !known;
}

bool
catalog_scan_text_is(const CatalogScan *cursor, int column, const char *text)
{
	const struct varlena *value = PG_DETOAST_DATUM_PACKED(cursor->values[column]);

	return VARSIZE_ANY_EXHDR(value) == strlen(text) &&
		   memcmp(VARDATA_ANY(value), text, strlen(text)) == 0;
}

static void
begin_writing(CatalogScan *cursor)
{
	if (cursor->target != NULL)
		return;
	cursor->estate = CreateExecutorState();
	cursor->written = MakeSingleTupleTableSlot(RelationGetDescr(cursor->table), &TTSOpsVirtual);
	cursor->target = makeNode(ResultRelInfo);
	InitResultRelInfo(cursor->target, cursor->table, 0, NULL, 0);
	cursor->target->ri_TrigDesc = NULL;
	ExecOpenIndices(cursor->target, false);
}

static TupleTableSlot *
pack(CatalogScan *cursor)
{
	int columns = RelationGetNumberOfAttributes(cursor->table);

	begin_writing(cursor);
	ResetPerTupleExprContext(cursor->estate);
	ExecClearTuple(cursor->written);
	memcpy(cursor->written->tts_values, cursor->values, columns * sizeof(Datum));
	memcpy(cursor->written->tts_isnull, cursor->nulls, columns * sizeof(bool));
	return ExecStoreVirtualTuple(cursor->written);
}

void
catalog_scan_insert(CatalogScan *cursor)
{
	TupleTableSlot *row = pack(cursor);

	ExecSimpleRelationInsert(cursor->target, cursor->estate, row);
}

void
catalog_scan_update(CatalogScan *cursor)
{
	TupleTableSlot *row = pack(cursor);

	ExecSimpleRelationUpdate(cursor->target, cursor->estate, NULL, cursor->stored, row);
}

void
catalog_scan_delete(CatalogScan *cursor)
{
	begin_writing(cursor);
	ExecSimpleRelationDelete(cursor->target, cursor->estate, NULL, cursor->stored);
}
