/*
 * columns.c
 *	  Changing the columns of a model's table in place.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "capture/inheritance.h"
#include "catalog/state/managed_objects.h"
#include "relation/columns.h"
#include "relation/dependent_views.h"
#include "relation/rewrite.h"
#include "util/locks.h"
#include "util/scope.h"
#include "util/strings.h"

typedef struct ValueCheckContext
{
	const Model *model;
	const ColumnChange *change;
	char *changed_value; /* a value that would change */
} ValueCheckContext;

/* The SQL for a stored column's value in its new type. */
static char *
converted_value(const ColumnChange *change)
{
	return psprintf("%s%s::%s", quote_identifier(change->name),
					change->kind == COLUMN_RETYPED ? "::pg_catalog.text" : "",
					column_type_sql(change->wanted));
}

static void
find_changed_value(void *arg)
{
	ValueCheckContext *check = arg;
	const char *name = quote_identifier(check->change->name);
	SavedContext scope = scope_bypass_own_policies();
	SqlResult *result = sql_run(
		psprintf("SELECT %s FROM %s WHERE %s::pg_catalog.text::%s::pg_catalog.text COLLATE "
				 "pg_catalog.\"C\" OPERATOR(pg_catalog.<>) %s::pg_catalog.text LIMIT 1",
				 name, sql_relation_name(check->model->relid), converted_value(check->change),
				 column_type_sql(check->change->stored), name),
		NULL);

	scope_leave(scope);
	check->changed_value = result->count > 0 ? sql_text(result, 0, 1) : NULL;
}

void
columns_require_all_rows(const Model *model)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("cannot convert the rows of model \"%s\" at this isolation level",
							   model->name),
						errdetail("The transaction might not see them all."),
						errhint("Run the model outside a transaction block.")));
}

void
columns_check_values(const Model *model, const List *changes)
{
	const ListCell *cell;

	foreach (cell, changes)
	{
		ValueCheckContext check = {model, lfirst(cell)};
		ErrorData *error;

		if (check.change->kind != COLUMN_RETYPED)
			continue;
		columns_require_all_rows(model);
		error = try_in_subxact(find_changed_value, &check);

		if (error == NULL && check.changed_value == NULL)
			continue;
		ereport(
			ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("cannot change column \"%s\" of model \"%s\" from %s to %s", check.change->name,
					model->name, column_type_name(check.change->stored),
					column_type_name(check.change->wanted)),
			 error != NULL
				 ? errdetail("A stored value does not fit: %s.", failure_text(error))
				 : errdetail("The stored value \"%s\" would change.", check.changed_value),
			 errhint("Cast the column to its old type in the query, or give it another name.")));
	}
}

static char *
alter_clause(const ColumnChange *change)
{
	const char *name = quote_identifier(change->name);

	if (change->kind == COLUMN_GONE)
		return psprintf("DROP COLUMN %s", name);
	if (change->kind == COLUMN_NEW)
		return psprintf("ADD COLUMN %s %s%s", name, column_type_sql(change->wanted),
						column_collation_sql(change->wanted));
	return psprintf("ALTER COLUMN %s TYPE %s%s USING %s", name, column_type_sql(change->wanted),
					column_collation_sql(change->wanted), converted_value(change));
}

void
columns_record_late(const Model *model, const List *changes)
{
	const ListCell *cell;

	foreach (cell, changes)
	{
		const ColumnChange *change = lfirst(cell);

		if (change->kind == COLUMN_NEW && model->strategy->keeps_rows)
			managed_object_store(model->version_id,
								 &(ManagedObject){MANAGED_LATE_COLUMN, change->name, ""});
	}
}

void
columns_record_unfilled(const CompiledModel *compiled)
{
	ListCell *cell;

	foreach (cell, model_relation_compare(compiled).columns)
	{
		const ColumnChange *change = lfirst(cell);

		if (change->kind == COLUMN_GONE)
			managed_object_store(compiled->model->version_id,
								 &(ManagedObject){MANAGED_LATE_COLUMN, change->name, ""});
	}
}

Bitmapset *
columns_added_late(const CompiledModel *compiled)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, managed_object_list(compiled->model->version_id))
	{
		const ManagedObject *record = lfirst(cell);
		Form_pg_attribute column = column_find(compiled->query->columns, record->item);

		if (record->kind == MANAGED_LATE_COLUMN && column != NULL)
			columns = bms_add_member(columns, column->attnum);
	}
	return columns;
}

/* A rewrite changes this for each table that has rows. */
static uint64
storage_of(const Model *model)
{
	return ((InheritanceMember *) llast(inheritance_members(model->relid, true)))->storage;
}

void
columns_alter(const Model *model, const List *changes)
{
	List *tables = find_all_inheritors(model->relid, NoLock, NULL);
	List *clauses = NIL;
	bool only_adds = true;
	List *views = NIL;
	uint64 storage;
	const ListCell *cell;

	foreach (cell, changes)
	{
		clauses = lappend(clauses, alter_clause(lfirst(cell)));
		only_adds = only_adds && ((ColumnChange *) lfirst(cell))->kind == COLUMN_NEW;
	}
	lock_relations(only_adds ? tables
							 : list_concat_copy(dependent_views_above(model->relid), tables),
				   AccessExclusiveLock);
	columns_check_values(model, changes);

	storage = storage_of(model);
	if (!only_adds)
		views = dependent_views_detach(model->relid);
	sql_run(
		psprintf("ALTER TABLE %s %s", sql_relation_name(model->relid), text_join(clauses, ", ")),
		NULL);
	dependent_views_reattach(views);
	columns_record_late(model, changes);

	/* To an older snapshot, a table that was rewritten is empty. */
	if (storage_of(model) != storage)
		freeze_table(model->relid);
}

const ColumnChange *
columns_find_change(const List *changes, const char *name)
{
	const ListCell *cell;

	foreach (cell, changes)
	{
		if (strcmp(((ColumnChange *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

char *
columns_select_list(const List *names, const List *changes)
{
	List *values = NIL;
	const ListCell *cell;

	foreach (cell, names)
	{
		const ColumnChange *change = columns_find_change(changes, lfirst(cell));
		const char *name = quote_identifier(lfirst(cell));
		const char *value = change == NULL ? name
							: change->kind == COLUMN_NEW
								? psprintf("NULL::%s", column_type_sql(change->wanted))
								: converted_value(change);

		values = lappend(values, psprintf("%s AS %s", value, name));
	}
	return text_join(values, ", ");
}

static ColumnDef *
define_column(const char *name, ColumnType type)
{
	return makeColumnDef(name, type.type, type.typmod, type.collation);
}

List *
columns_after(const Model *model, const List *changes)
{
	Relation table = relation_open(model->relid, AccessShareLock);
	TupleDesc stored = RelationGetDescr(table);
	List *columns = NIL;
	const ListCell *cell;

	for (int i = 0; i < stored->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stored, i);
		const ColumnChange *change = columns_find_change(changes, NameStr(column->attname));

		if (column->attisdropped || (change != NULL && change->kind == COLUMN_GONE))
			continue;
		if (column->attidentity != '\0' || column->attgenerated != '\0')
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot carry the generated column \"%s\" over to a new layout of "
							"model \"%s\"",
							NameStr(column->attname), model->name),
					 errhint("Make it an ordinary column first, or go back to the old layout.")));
		columns = lappend(columns, define_column(NameStr(column->attname),
												 change ? change->wanted : column_type_of(column)));
	}
	relation_close(table, NoLock);
	foreach (cell, changes)
	{
		const ColumnChange *change = lfirst(cell);

		if (change->kind == COLUMN_NEW)
			columns = lappend(columns, define_column(change->name, change->wanted));
	}
	return columns;
}
