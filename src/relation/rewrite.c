/*
 * rewrite.c
 *	  Giving a model's table or partition a new file with the same rows, in nobody's way.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/cluster.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/inheritance.h"
#include "capture/write_guard.h"
#include "relation/rewrite.h"
#include "util/locks.h"

static void
run_statements(void *statements)
{
	SavedContext scope = scope_enter_settings();
	ListCell *cell;

	/* For any lock that the server takes besides ours, such as on an index. */
	scope_set("lock_timeout", "1ms");
	foreach (cell, (List *) statements)
		sql_run(lfirst(cell), NULL);
	scope_leave(scope);
}

void
rewrite_table(const Model *model, Oid relid, const List *statements)
{
	const InheritanceMember *before;
	bool was_intact;
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessExclusiveLock) || get_rel_name(relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the table is in use")));
	before = linitial(inheritance_members(relid, false));
	was_intact = model->strategy->guarded && write_guard_check(model) == NULL;

	yield_to_waiters(relid, run_statements, unconstify(List *, statements));
	if (was_intact)
		write_guard_protect(model, relid);
	foreach (cell, model_list())
		capture_follow_rewrite(lfirst(cell), before);
}

#define FROZEN_OPTIONS (TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN)

static void
copy_frozen(Relation from, Relation to)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(from, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(from, NULL);
	TupleTableSlot *copy = MakeSingleTupleTableSlot(RelationGetDescr(to), &TTSOpsVirtual);
	BulkInsertState bulk = GetBulkInsertState();

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		table_tuple_insert(to, ExecCopySlot(copy, row), GetCurrentCommandId(true), FROZEN_OPTIONS,
						   bulk);
	}
	FreeBulkInsertState(bulk);
	table_finish_bulk_insert(to, FROZEN_OPTIONS);
	ExecDropSingleTupleTableSlot(copy);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

static void
freeze_leaf(Oid relid)
{
	Relation table = table_open(relid, AccessExclusiveLock);
	char persistence = table->rd_rel->relpersistence;
	Oid copy_id = make_new_heap(relid, table->rd_rel->reltablespace, table->rd_rel->relam,
								persistence, AccessExclusiveLock);
	Relation copy = table_open(copy_id, AccessExclusiveLock);

	copy_frozen(table, copy);
	table_close(copy, NoLock);
	table_close(table, NoLock);
	finish_heap_swap(relid, copy_id, false, false, false, true, RecentXmin, ReadNextMultiXactId(),
					 persistence);
}

/*
 * After a switch, a REPEATABLE READ transaction finds the new table by its name, but sees only the
 * rows that were committed before it began.  Frozen rows are seen by every snapshot.
 */
void
freeze_table(Oid relid)
{
	ListCell *cell;

	CommandCounterIncrement();
	foreach (cell, find_all_inheritors(relid, AccessExclusiveLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			freeze_leaf(lfirst_oid(cell));
	}
	CommandCounterIncrement();
}
