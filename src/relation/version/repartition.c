/*
 * repartition.c
 *	  Copying a history into a table that is laid out differently.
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

static void
provide_partitions(const Recipe *next, const char *old_table, const List *changes)
{
	List *names = NIL;
	Scope scope = scope_bypass_own_policies();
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
	const Mark *mark = mark_read(from);
	ListCell *cell;

	if (mark == NULL)
		return;
	mark_write(to, mark);
	ledger_record(to, NULL,
				  &(LedgerEntry){.range = RANGE_ALL,
								 .batches = 1,
								 .row_count = ledger_row_count(from, RANGE_ALL),
								 .as_of = GetCurrentTimestamp()});
	ledger_mark(to, NULL, RANGE_ALL, LEDGER_CHANGED);
	foreach (cell, applied_list(from))
	{
		AppliedKind kind = ((const Applied *) lfirst(cell))->kind;

		if (kind == APPLIED_LATE_COLUMN || kind == APPLIED_RECOMPUTED_COLUMN)
			applied_store(to, lfirst(cell));
	}
}

Model *
relayout_copy(const Recipe *live, const List *changes)
{
	const char *old_table = sql_relation_name(live->model->relid);
	List *columns;
	List *names = NIL;
	Model *next;
	Recipe *recipe;
	ListCell *cell;

	columns_require_all_rows(live->model);

	/* A writer that names a partition takes no lock on the table that would stop it. */
	scope_lock_all(find_all_inheritors(live->model->relid, NoLock, NULL), ExclusiveLock);
	columns_check_values(live->model, changes);
	columns_note_late(live->model, changes);
	columns = columns_after(live->model, changes);
	next = version_create(live, columns);

	/* The old table gets this id at the switch. */
	copy_progress(live->model->id, next->id);
	recipe = recipe_make(next, live->bindings);
	if (partition_wanted(recipe))
		provide_partitions(recipe, old_table, changes);

	foreach (cell, columns)
		names = lappend(names, lfirst_node(ColumnDef, cell)->colname);
	target_run(recipe,
			   psprintf("INSERT INTO %s SELECT %s FROM %s", sql_relation_name(next->relid),
						columns_select_list(names, changes), old_table),
			   NULL, NULL);
	return next;
}
