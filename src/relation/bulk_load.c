/*
 * bulk_load.c
 *	  Filling a table that this transaction has made, and that has no index yet.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "capture/write_guard.h"
#include "relation/bulk_load.h"
#include "relation/config/cluster.h"
#include "relation/target.h"

#define ROWS_AT_ONCE 1000
#define BYTES_AT_ONCE 65536
#define FIRST_STATISTICS_TARGET "5"

typedef struct BulkLoadState
{
	Relation table;
	const int *sources; /* for each of its columns, the one of the rows that fills it, from 0 */
	bool same_columns;	/* the rows have just the table's columns, in its order */
	int options;
	BulkInsertState bulk;
	EState *state; /* for checking constraints */
	ResultRelInfo *target;
	TupleTableSlot *waiting[ROWS_AT_ONCE];
	int count;
	Size bytes;
	MemoryContext context;
} BulkLoadState;

static bool
has_users_triggers(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (!write_guard_is_own_trigger(triggers->triggers[i].tgfoid))
			return true;
	}
	return false;
}

bool
bulk_load_goes_unnoticed(Oid parent)
{
	Relation table = table_open(parent, AccessShareLock);
	bool unnoticed = !has_users_triggers(table) && GetRelationPublications(parent) == NIL &&
					 GetSchemaPublications(RelationGetNamespace(table)) == NIL &&
					 GetAllTablesPublications() == NIL;

	table_close(table, NoLock);
	return unnoticed;
}

static int
find_source(TupleDesc columns, Form_pg_attribute stored)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute given = TupleDescAttr(columns, i);

		if (strcmp(NameStr(stored->attname), NameStr(given->attname)) == 0 &&
			stored->atttypid == given->atttypid && stored->atttypmod == given->atttypmod)
			return i;
	}
	return -1;
}

/* Which of the query's columns fills each of the table's; NULL if some value must be computed. */
static int *
map_columns(const CompiledModel *compiled, Relation table)
{
	TupleDesc desc = RelationGetDescr(table);
	int *sources = palloc(desc->natts * sizeof(int));

	if (desc->natts != compiled->query->columns->natts || table->trigdesc != NULL ||
		table->rd_rel->relhasindex || table->rd_rel->relkind != RELKIND_RELATION ||
		table->rd_rel->relispartition)
		return NULL;
	for (int i = 0; i < desc->natts; i++)
	{
		sources[i] = find_source(compiled->query->columns, TupleDescAttr(desc, i));
		if (sources[i] < 0 || TupleDescAttr(desc, i)->attgenerated != '\0')
			return NULL;
	}
	return sources;
}

static void
flush(BulkLoadState *loader)
{
	table_multi_insert(loader->table, loader->waiting, loader->count, GetCurrentCommandId(true),
					   loader->options, loader->bulk);
	loader->count = 0;
	loader->bytes = 0;
}

/* Returns the size of the row. */
static Size
fill_slot(const BulkLoadState *loader, TupleTableSlot *slot, TupleTableSlot *row)
{
	TupleDesc desc = RelationGetDescr(loader->table);
	Size size;

	if (loader->same_columns)
	{
		ExecCopySlot(slot, row);
		return ExecFetchSlotMinimalTuple(row, NULL)->t_len;
	}
	slot_getallattrs(row);
	ExecClearTuple(slot);
	for (int i = 0; i < desc->natts; i++)
	{
		slot->tts_values[i] = row->tts_values[loader->sources[i]];
		slot->tts_isnull[i] = row->tts_isnull[loader->sources[i]];
	}
	ExecStoreVirtualTuple(slot);
	size = heap_compute_data_size(desc, slot->tts_values, slot->tts_isnull);
	ExecMaterializeSlot(slot);
	return size;
}

static void
load_row(BulkLoadState *loader, TupleTableSlot *row)
{
	TupleTableSlot *slot = loader->waiting[loader->count];

	if (slot == NULL)
	{
		MemoryContext row_context = MemoryContextSwitchTo(loader->context);

		slot = loader->waiting[loader->count] = table_slot_create(loader->table, NULL);
		MemoryContextSwitchTo(row_context);
	}
	loader->bytes += fill_slot(loader, slot, row);
	if (RelationGetDescr(loader->table)->constr != NULL)
	{
		ExecConstraints(loader->target, slot, loader->state);
		ResetPerTupleExprContext(loader->state);
	}
	if (++loader->count == ROWS_AT_ONCE || loader->bytes >= BYTES_AT_ONCE)
		flush(loader);
}

static void
load_in_bulk(Relation table, const int *sources, const Rows *rows, int options)
{
	BulkLoadState loader = {
		.table = table,
		.sources = sources,
		.same_columns = rows->desc->natts == RelationGetNumberOfAttributes(table),
		.options = options | TABLE_INSERT_SKIP_FSM,
		.bulk = GetBulkInsertState(),
		.state = CreateExecutorState(),
		.target = makeNode(ResultRelInfo),
		.context = CurrentMemoryContext,
	};

	for (int i = 0; loader.same_columns && i < rows->desc->natts; i++)
		loader.same_columns = sources[i] == i;
	InitResultRelInfo(loader.target, table, 0, NULL, 0);
	foreach_row_with_reset (row, rows)
		load_row(&loader, row);
	flush(&loader);
	for (int i = 0; i < ROWS_AT_ONCE && loader.waiting[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(loader.waiting[i]);
	FreeExecutorState(loader.state);
	FreeBulkInsertState(loader.bulk);
	table_finish_bulk_insert(table, loader.options);
	CommandCounterIncrement();
}

static bool
try_load(const CompiledModel *compiled, Oid relid, const Rows *rows, int options)
{
	Relation table = table_open(relid, RowExclusiveLock);
	const int *sources = map_columns(compiled, table);

	target_check_types(compiled, rows->desc);
	if (sources != NULL)
	{
		const Rows *sorted = cluster_sort(compiled, rows);

		load_in_bulk(table, sources, sorted, options);
		cluster_free_sorted(sorted, rows);
	}
	table_close(table, NoLock);
	return sources != NULL;
}

void
bulk_load_rows(const CompiledModel *compiled, Oid relid, const Rows *rows)
{
	if (!try_load(compiled, relid, rows, 0))
		target_insert(compiled, relid, rows);
}

bool
bulk_load_frozen(const CompiledModel *compiled, Oid relid, const Rows *rows)
{
	return try_load(compiled, relid, rows, TABLE_INSERT_FROZEN);
}

void
bulk_load_analyze(Oid relid)
{
	SavedContext scope = scope_enter_settings();

	scope_set("default_statistics_target", FIRST_STATISTICS_TARGET);
	sql_run(psprintf("ANALYZE %s", sql_relation_name(relid)), NULL);
	scope_leave(scope);
}
