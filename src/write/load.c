/*
 * load.c
 *	  Filling a table that this transaction has made, and that has no index yet.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "utils/rel.h"

#include "capture/guard.h"
#include "write/load.h"
#include "write/target.h"

#define ROWS_AT_ONCE 1000
#define BYTES_AT_ONCE 65536
#define FIRST_STATISTICS_TARGET "10"

typedef struct Loader
{
	Relation table;
	BulkInsertState bulk;
	TupleTableSlot *waiting[ROWS_AT_ONCE];
	int count;
	Size bytes;
	MemoryContext context;
} Loader;

static bool
has_users_triggers(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (!guard_is_own_trigger(triggers->triggers[i].tgfoid))
			return true;
	}
	return false;
}

bool
load_goes_unnoticed(Oid parent)
{
	Relation table = table_open(parent, AccessShareLock);
	bool unnoticed = !has_users_triggers(table) && GetRelationPublications(parent) == NIL &&
					 GetSchemaPublications(RelationGetNamespace(table)) == NIL &&
					 GetAllTablesPublications() == NIL;

	table_close(table, NoLock);
	return unnoticed;
}

/* Whether rows can go in as they are: the query's columns in its order, with nothing to check. */
static bool
takes_rows_as_they_are(const Recipe *recipe, Relation table)
{
	TupleDesc columns = recipe->query->columns;
	TupleDesc desc = RelationGetDescr(table);

	if (desc->constr != NULL || desc->natts != columns->natts || table->trigdesc != NULL ||
		table->rd_rel->relhasindex)
		return false;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute stored = TupleDescAttr(desc, i);
		Form_pg_attribute given = TupleDescAttr(columns, i);

		if (strcmp(NameStr(stored->attname), NameStr(given->attname)) != 0 ||
			stored->atttypid != given->atttypid || stored->atttypmod != given->atttypmod)
			return false;
	}
	return true;
}

static void
flush(Loader *loader)
{
	table_multi_insert(loader->table, loader->waiting, loader->count, GetCurrentCommandId(true),
					   TABLE_INSERT_SKIP_FSM, loader->bulk);
	loader->count = 0;
	loader->bytes = 0;
}

static void
load_row(TupleTableSlot *row, void *arg)
{
	Loader *loader = arg;
	TupleDesc desc = RelationGetDescr(loader->table);
	MemoryContext row_context = MemoryContextSwitchTo(loader->context);
	HeapTuple tuple;

	slot_getallattrs(row);
	tuple = heap_form_tuple(desc, row->tts_values, row->tts_isnull);
	if (loader->waiting[loader->count] == NULL)
		loader->waiting[loader->count] = table_slot_create(loader->table, NULL);
	loader->bytes += tuple->t_len;
	ExecForceStoreHeapTuple(tuple, loader->waiting[loader->count++], true);
	MemoryContextSwitchTo(row_context);

	if (loader->count == ROWS_AT_ONCE || loader->bytes >= BYTES_AT_ONCE)
		flush(loader);
}

static void
load_in_bulk(Relation table, const Rows *rows)
{
	Loader loader = {.table = table, .bulk = GetBulkInsertState(), .context = CurrentMemoryContext};

	rows_scan(rows, load_row, &loader);
	flush(&loader);
	for (int i = 0; i < ROWS_AT_ONCE && loader.waiting[i] != NULL; i++)
		ExecDropSingleTupleTableSlot(loader.waiting[i]);
	FreeBulkInsertState(loader.bulk);
	table_finish_bulk_insert(table, TABLE_INSERT_SKIP_FSM);
	CommandCounterIncrement();
}

void
load_rows(const Recipe *recipe, Oid relid, const Rows *rows)
{
	Relation table = table_open(relid, RowExclusiveLock);

	if (takes_rows_as_they_are(recipe, table))
		load_in_bulk(table, rows);
	else
		target_insert(recipe, relid, rows);
	table_close(table, NoLock);
}

void
load_analyze(Oid relid)
{
	Scope scope = scope_enter_settings();

	scope_set("default_statistics_target", FIRST_STATISTICS_TARGET);
	sql_run(psprintf("ANALYZE %s", sql_relation_name(relid)), NULL);
	scope_leave(scope);
}
