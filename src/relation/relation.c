/*
 * relation.c
 *	  The kind and the columns of a model's relation.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/reloptions.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "analyze/coerce.h"
#include "analyze/ephemeral.h"
#include "relation/distribute.h"
#include "relation/partition/partition.h"
#include "relation/relation.h"
#include "relation/target.h"
#include "util/citus.h"
#include "util/locks.h"
#include "util/strings.h"

static char
wanted_kind(const CompiledModel *compiled)
{
	if (compiled->model->strategy->relkind == RELKIND_MATVIEW)
		return RELKIND_MATVIEW;
	if (!strategy_has_table(compiled->model->strategy))
		return RELKIND_VIEW;
	return partition_wanted(compiled) ? RELKIND_PARTITIONED_TABLE : RELKIND_RELATION;
}

bool
model_relation_is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE;
}

static const char *
view_text(const CompiledModel *compiled)
{
	return compiled->model->strategy->inlined ? ephemeral_placeholder(compiled)
											  : compiled->model->query;
}

static void
define_view(RangeVar *name, const char *query, bool replace, List *options)
{
	ViewStmt *view = makeNode(ViewStmt);

	view->view = name;
	view->query = query_parse(query)->stmt;
	view->replace = replace;
	view->options = options;
	sql_run_utility((Node *) view, query);
}

static List *
define_columns(List *columns, TupleDesc desc)
{
	for (int i = 0; desc != NULL && i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		columns = lappend(columns, makeColumnDef(NameStr(column->attname), column->atttypid,
												 column->atttypmod, column->attcollation));
	}
	return columns;
}

static char *
list_columns(const List *columns)
{
	List *clauses = NIL;
	const ListCell *cell;

	foreach (cell, columns)
	{
		const ColumnDef *column = lfirst(cell);
		ColumnType type = {column->typeName->typeOid, column->typeName->typemod, column->collOid};

		clauses = lappend(clauses, psprintf("%s %s%s", quote_identifier(column->colname),
											column_type_sql(type), column_collation_sql(type)));
	}
	return text_join(clauses, ", ");
}

char *
model_relation_column_list(TupleDesc desc)
{
	return list_columns(define_columns(NIL, desc));
}

static void
create_table(const char *name, const CompiledModel *compiled, const List *columns)
{
	if (columns == NIL)
		columns = define_columns(define_columns(NIL, compiled->given), compiled->added);
	sql_run(
		psprintf("CREATE TABLE %s (%s)%s", name, list_columns(columns), partition_clause(compiled)),
		NULL);

	/* Without one, a publication of all tables would make a DELETE fail. */
	sql_run(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name), NULL);
	distribution_apply(compiled, name);
}

static void
create_materialized_view(const char *name, const CompiledModel *compiled)
{
	SavedContext scope;
	SqlResult *keys;

	sql_run(psprintf("CREATE MATERIALIZED VIEW %s AS %s WITH NO DATA", name,
					 compiled_subquery(compiled->model)),
			NULL);

	/* pg_dump would put it after the catalog's rows, which could then not find it. */
	scope = scope_enter(compiled->model->owner);
	keys = sql_run(
		"SELECT FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = (r.tableoid, r.oid)"
		" WHERE r.ev_class = $1::regclass AND d.refclassid = 'pg_constraint'::regclass",
		SQL_ARGS(ARG_TEXT(name)));
	scope_leave(scope);
	if (keys->count > 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("materialized view \"%s\" cannot rely on a primary key in its GROUP BY",
						compiled->model->name),
				 errdetail("Such a model would not survive a dump and restore."),
				 errhint("List the other columns in GROUP BY too, or use the strategy table.")));
}

Oid
model_relation_create(RangeVar *name, const CompiledModel *compiled, const List *columns)
{
	const char *relation = quote_qualified_identifier(name->schemaname, name->relname);
	char kind = wanted_kind(compiled);

	if (kind == RELKIND_VIEW)
		define_view(name, view_text(compiled), false, NIL);
	else if (kind == RELKIND_MATVIEW)
		create_materialized_view(relation, compiled);
	else
		create_table(relation, compiled, columns);
	return RangeVarGetRelid(name, NoLock, false);
}

Oid
model_relation_create_placeholder(RangeVar *name)
{
	define_view(name, "SELECT WHERE incr.unbuilt()", false, NIL);
	return RangeVarGetRelid(name, NoLock, false);
}

void
model_relation_redefine_view(const CompiledModel *compiled)
{
	Oid relid = compiled->model->relid;
	SqlResult *options;

	lock_without_queueing(relid, AccessExclusiveLock);
	options =
		sql_run("SELECT reloptions FROM pg_catalog.pg_class WHERE oid OPERATOR(pg_catalog.=) $1",
				SQL_ARGS(ARG_OID(relid)));

	/* Replacing a view resets options such as security_barrier, unless they are given again. */
	define_view(sql_relation_var(relid), view_text(compiled), true,
				untransformRelOptions(sql_datum(options, 0, 1)));
}

void
model_relation_follow_owner(const Model *model)
{
	ListCell *cell;

	foreach (cell, find_inheritance_children(model->relid, NoLock))
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));
		bool has_other_owner;

		if (!HeapTupleIsValid(tuple))
			continue;
		has_other_owner = ((Form_pg_class) GETSTRUCT(tuple))->relispartition &&
						  ((Form_pg_class) GETSTRUCT(tuple))->relowner != model->owner;
		ReleaseSysCache(tuple);
		if (!has_other_owner)
			continue;
		lock_without_queueing(lfirst_oid(cell), AccessExclusiveLock);
		ATExecChangeOwner(lfirst_oid(cell), model->owner, true, AccessExclusiveLock);
	}
	CommandCounterIncrement();
}

void
model_relation_drop(Oid relid, bool cascade)
{
	char kind = get_rel_relkind(relid);

	sql_run(psprintf("DROP %s %s%s",
					 kind == RELKIND_VIEW	   ? "VIEW"
					 : kind == RELKIND_MATVIEW ? "MATERIALIZED VIEW"
											   : "TABLE",
					 sql_relation_name(relid), cascade ? " CASCADE" : ""),
			NULL);
}

static void
add_change(SchemaDiff *schema_diff, ColumnChange change)
{
	ColumnChange *copy = palloc(sizeof(ColumnChange));

	*copy = change;
	copy->name = pstrdup(change.name);
	schema_diff->columns = lappend(schema_diff->columns, copy);
}

static void
compare_columns(const CompiledModel *compiled, TupleDesc wanted, TupleDesc stored,
				SchemaDiff *schema_diff)
{
	bool exact = coerce_is_exact(compiled->model);
	AttrNumber last = 0;

	for (int i = 0; wanted != NULL && i < wanted->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(wanted, i);
		ColumnChange change = {COLUMN_NEW, NameStr(column->attname),
							   .wanted = column_type_of(column)};
		Form_pg_attribute existing = column_find(stored, change.name);

		if (existing == NULL)
		{
			change.needed =
				wanted == compiled->added || column_find(compiled->query->columns, change.name);
			add_change(schema_diff, change);
			continue;
		}
		schema_diff->order = schema_diff->order || (exact && existing->attnum < last);
		last = existing->attnum;
		change.stored = column_type_of(existing);
		change.kind = !exact && column_common_type(change.stored, change.wanted, &change.wanted)
						  ? COLUMN_WIDER
						  : COLUMN_RETYPED;
		if (!column_same_type(change.stored, change.wanted))
			add_change(schema_diff, change);
	}
}

SchemaDiff
model_relation_compare(const CompiledModel *compiled)
{
	Relation relation = relation_open(compiled->model->relid, AccessShareLock);
	TupleDesc stored = RelationGetDescr(relation);
	SchemaDiff schema_diff = {0};

	schema_diff.frame = relation->rd_rel->relkind != wanted_kind(compiled) ||
						!distribution_fits(compiled) ||
						(partition_wanted(compiled) && !partition_fits(compiled, relation));
	compare_columns(compiled, compiled->given, stored, &schema_diff);
	compare_columns(compiled, compiled->added, stored, &schema_diff);
	for (int i = 0; i < stored->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stored, i);
		char *name = NameStr(column->attname);

		if (!column->attisdropped && !column_find(compiled->given, name) &&
			!column_find(compiled->added, name))
			add_change(&schema_diff, (ColumnChange){COLUMN_GONE, name, column_type_of(column)});
	}
	relation_close(relation, NoLock);
	return schema_diff;
}

bool
model_relation_fits(const CompiledModel *compiled)
{
	SchemaDiff schema_diff = model_relation_compare(compiled);
	ListCell *cell;

	foreach (cell, schema_diff.columns)
	{
		const ColumnChange *change = lfirst(cell);

		if (change->kind == COLUMN_NEW
				? change->needed
				: change->kind != COLUMN_GONE || coerce_is_exact(compiled->model))
			return false;
	}
	return !schema_diff.frame;
}

char *
model_relation_describe(const ColumnChange *change)
{
	const char *name = quote_identifier(change->name);

	if (change->kind == COLUMN_NEW)
		return psprintf("column %s is new", name);
	if (change->kind == COLUMN_GONE)
		return psprintf("column %s is no longer in the query", name);
	return psprintf("column %s goes from %s to %s", name, column_type_name(change->stored),
					column_type_name(change->wanted));
}

/* Read below the executor, so that no policy hides a row. */
static bool
has_a_row(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	bool found = false;

	if (relation->rd_rel->relkind == RELKIND_RELATION)
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);
		TupleTableSlot *row = table_slot_create(relation, NULL);

		found = table_scan_getnextslot(scan, ForwardScanDirection, row);
		ExecDropSingleTupleTableSlot(row);
		table_endscan(scan);
		UnregisterSnapshot(snapshot);
	}
	relation_close(relation, AccessShareLock);
	return found;
}

bool
model_relation_is_blank(const Model *model)
{
	Relation relation = relation_open(model->relid, AccessShareLock);
	bool unreadable =
		RelationGetNumberOfAttributes(relation) == 0 || !RelationIsPopulated(relation);
	ListCell *cell;

	relation_close(relation, NoLock);
	if (!model_relation_is_table(model->relid))
		return unreadable;
	if (citus_manages(model->relid))
		return target_is_empty(model);
	foreach (cell, find_all_inheritors(model->relid, AccessShareLock, NULL))
	{
		if (has_a_row(lfirst_oid(cell)))
			return false;
	}
	return true;
}
