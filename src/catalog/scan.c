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
catalog_scan_open(const char *table, LOCKMODE mode)
{
	CatalogScan *scan = palloc0(sizeof(CatalogScan));
	int columns;

	format_require_current();
	scan->table = direct_open(table, mode);
	columns = RelationGetNumberOfAttributes(scan->table);
	scan->values = palloc0(columns * sizeof(Datum));
	scan->nulls = memset(palloc(columns * sizeof(bool)), true, columns * sizeof(bool));
	scan->stored = table_slot_create(scan->table, NULL);
	return scan;
}

static void
end_scan(CatalogScan *scan)
{
	if (scan->index_scan == NULL)
		return;
	systable_endscan_ordered(scan->index_scan);
	index_close(scan->index, NoLock);
	UnregisterSnapshot(scan->snapshot);
}

void
catalog_scan_close(CatalogScan *scan)
{
	end_scan(scan);
	ExecDropSingleTupleTableSlot(scan->stored);
	if (scan->target != NULL)
	{
		ExecDropSingleTupleTableSlot(scan->written);
		ExecCloseIndices(scan->target);
		FreeExecutorState(scan->estate);
		CommandCounterIncrement();
	}
	table_close(scan->table, NoLock);
	pfree(scan->values);
	pfree(scan->nulls);
	pfree(scan);
}

/* The lock on the table keeps REINDEX CONCURRENTLY from dropping the index that has the name. */
void
catalog_scan_seek(CatalogScan *scan, const char *index, ScanDirection direction, int key_count,
				  ScanKey keys)
{
	end_scan(scan);
	CommandCounterIncrement();
	scan->index = index_open(catalog_relation(index), AccessShareLock);
	scan->snapshot = RegisterSnapshot(GetTransactionSnapshot());
	scan->direction = direction;
	scan->index_scan =
		systable_beginscan_ordered(scan->table, scan->index, scan->snapshot, key_count, keys);
}

void
catalog_scan_seek_int(CatalogScan *scan, const char *index, ScanDirection direction, int32 value)
{
	Relation opened = index_open(catalog_relation(index), AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, opened->rd_index->indkey.values[0], BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(value));
	index_close(opened, NoLock);
	catalog_scan_seek(scan, index, direction, 1, &key);
}

static void
unpack(CatalogScan *scan, TupleTableSlot *row)
{
	slot_getallattrs(row);
	memcpy(scan->values, row->tts_values, row->tts_nvalid * sizeof(Datum));
	memcpy(scan->nulls, row->tts_isnull, row->tts_nvalid * sizeof(bool));
}

bool
catalog_scan_next(CatalogScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	if (systable_getnext_ordered(scan->index_scan, scan->direction) == NULL)
		return false;
	unpack(scan, scan->index_scan->slot);
	return true;
}

bool
catalog_scan_lock(CatalogScan *scan)
{
	ItemPointerData place = scan->index_scan->slot->tts_tid;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(
		scan->table, &place, scan->snapshot, scan->stored, GetCurrentCommandId(true),
		LockTupleExclusive, LockWaitBlock,
		IsolationUsesXactSnapshot() ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result == TM_Ok)
		unpack(scan, scan->stored);
	else if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent update")));
	return result == TM_Ok;
}

void
catalog_scan_set(CatalogScan *scan, int column, SqlArg value)
{
	catalog_scan_set_if(scan, column, value, true);
}

void
catalog_scan_set_if(CatalogScan *scan, int column, SqlArg value, bool known)
{
	scan->values[column] = value.value;
	scan->nulls[column] = value.isnull || !known;
}

bool
catalog_scan_text_is(const CatalogScan *scan, int column, const char *text)
{
	const struct varlena *value = PG_DETOAST_DATUM_PACKED(scan->values[column]);

	return VARSIZE_ANY_EXHDR(value) == strlen(text) &&
		   memcmp(VARDATA_ANY(value), text, strlen(text)) == 0;
}

static void
begin_writing(CatalogScan *scan)
{
	if (scan->target != NULL)
		return;
	scan->estate = CreateExecutorState();
	scan->written = MakeSingleTupleTableSlot(RelationGetDescr(scan->table), &TTSOpsVirtual);
	scan->target = makeNode(ResultRelInfo);
	InitResultRelInfo(scan->target, scan->table, 0, NULL, 0);
	scan->target->ri_TrigDesc = NULL;
	ExecOpenIndices(scan->target, false);
}

static TupleTableSlot *
pack(CatalogScan *scan)
{
	int columns = RelationGetNumberOfAttributes(scan->table);

	begin_writing(scan);
	ResetPerTupleExprContext(scan->estate);
	ExecClearTuple(scan->written);
	memcpy(scan->written->tts_values, scan->values, columns * sizeof(Datum));
	memcpy(scan->written->tts_isnull, scan->nulls, columns * sizeof(bool));
	return ExecStoreVirtualTuple(scan->written);
}

void
catalog_scan_insert(CatalogScan *scan)
{
	TupleTableSlot *row = pack(scan);

	ExecSimpleRelationInsert(scan->target, scan->estate, row);
}

void
catalog_scan_update(CatalogScan *scan)
{
	TupleTableSlot *row = pack(scan);

	ExecSimpleRelationUpdate(scan->target, scan->estate, NULL, scan->stored, row);
}

void
catalog_scan_delete(CatalogScan *scan)
{
	begin_writing(scan);
	ExecSimpleRelationDelete(scan->target, scan->estate, NULL, scan->stored);
}
