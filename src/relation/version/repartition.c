/*
 * repartition.c
 *	  Copying a history into a table that has other partitions or keys.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"

#include "catalog/state/batch_state.h"
#include "catalog/state/managed_objects.h"
#include "catalog/state/watermark.h"
#include "relation/columns.h"
#include "relation/partition/partition.h"
#include "relation/target.h"
#include "relation/version/create.h"
#include "relation/version/repartition.h"
#include "util/locks.h"

static void
provide_partitions(const CompiledModel *next, const char *old_table, const List *changes)
{
	List *names = NIL;
	SavedContext scope = scope_bypass_own_policies();
	Rows *rows;

	for (int i = 0; i < next->query->columns->natts; i++)
		names = lappend(names, NameStr(TupleDescAttr(next->query->columns, i)->attname));
	rows = sql_collect_tree(
		query_analyze(psprintf("SELECT %s FROM %s", columns_select_list(names, changes), old_table),
					  NULL)
			->tree,
		NULL);
	scope_leave(scope);
	partition_provide_rows(next, rows);
	rows_free(rows);
}

/* After a rollback to the old table, reading the whole query again would rewrite its rows. */
static void
copy_progress(int32 from, int32 to)
{
	const HighWaterMark *mark = high_water_mark_read(from);
	ListCell *cell;

	if (mark == NULL)
		return;
	high_water_mark_write(to, mark);
	batch_state_record(to, NULL,
					   &(BatchState){.range = RANGE_ALL,
									 .batches = 1,
									 .row_count = batch_state_row_count(from, RANGE_ALL),
									 .as_of = GetCurrentTimestamp()});
	batch_state_set_status(to, NULL, RANGE_ALL, BATCH_CHANGED);
	foreach (cell, managed_object_list(from))
	{
		ManagedObjectKind kind = ((const ManagedObject *) lfirst(cell))->kind;

		if (kind == MANAGED_LATE_COLUMN || kind == MANAGED_RECOMPUTED_COLUMN)
			managed_object_store(to, lfirst(cell));
	}
}

Model *
repartition_copy(const CompiledModel *live, const List *changes)
{
	const char *old_table = sql_relation_name(live->model->relid);
	List *columns;
	List *names = NIL;
	Model *next;
	CompiledModel *compiled;
	ListCell *cell;

	columns_require_all_rows(live->model);

	/* A writer that names a partition takes no lock on the table that would stop it. */
	lock_relations(find_all_inheritors(live->model->relid, NoLock, NULL), ExclusiveLock);
	columns_check_values(live->model, changes);
	columns_record_late(live->model, changes);
	columns = columns_after(live->model, changes);
	next = version_create(live, columns);

	/* The old table gets this id at the switch. */
	copy_progress(live->model->version_id, next->version_id);
	compiled = model_compile(next, live->macro_values);
	if (partition_wanted(compiled))
		provide_partitions(compiled, old_table, changes);

	foreach (cell, columns)
		names = lappend(names, lfirst_node(ColumnDef, cell)->colname);
	target_run(compiled,
			   psprintf("INSERT INTO %s SELECT %s FROM %s", sql_relation_name(next->relid),
						columns_select_list(names, changes), old_table),
			   NULL, NULL);
	return next;
}
