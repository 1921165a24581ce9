/*
 * dependent_views.c
 *	  Carrying the views and materialized views on a relation through a change beneath them.
 *
 * Each is deparsed before the change and parsed again after it, as a dump and a restore would.  It
 * keeps its OID, and with that its grants, comments, options and its own dependents.  Parsing can
 * call a user's code, so it is done as the view's owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_rewrite.h"
#include "commands/tablecmds.h"
#include "commands/view.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "analyze/compile.h"
#include "catalog/state/built_definition.h"
#include "lineage/nodes/column_types.h"
#include "relation/dependent_views.h"
#include "util/scope.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct DetachedView
{
	Oid relid;
	Oid owner;
	char *name;
	char *search_path;
	char *definition;
	const Model *model; /* set if the definition is made from its query */
	Oid base_schema;	/* these three are of the relation that changes, as it was */
	char *base_name;
	List *base_columns;
	bool direct;
	bool retyped;
} DetachedView;

static List *
views_on(Oid relid)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *result = sql_run_kept(
		"SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid"
		" WHERE d.classid = r.tableoid AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1"
		" AND r.rulename = '_RETURN' AND r.ev_class <> $1 ORDER BY 1",
		SQL_ARGS(ARG_OID(relid)));
	List *views = NIL;

	scope_leave(scope);
	for (uint64 i = 0; i < result->count; i++)
		views = lappend_oid(views, DatumGetObjectId(sql_datum(result, i, 1)));
	return views;
}

static void
collect_views(Oid relid, List **seen, List **order)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, views_on(relid))
	{
		Oid view = lfirst_oid(cell);

		if (list_member_oid(*seen, view))
			continue;
		*seen = lappend_oid(*seen, view);
		collect_views(view, seen, order);
		*order = lcons_oid(view, *order);
	}
}

List *
dependent_views_above(Oid relid)
{
	List *seen = list_make1_oid(relid);
	List *order = NIL;

	collect_views(relid, &seen, &order);
	return order;
}

/* USING, NULLIF and IS DISTINCT FROM cannot name their operators, and find them on the path. */
static char *
operator_path(Oid rule)
{
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *result = sql_run_kept(
		"SELECT concat_ws(', ', 'pg_catalog', string_agg(DISTINCT "
		"o.oprnamespace::regnamespace::text,"
		" ', '), 'pg_temp') FROM pg_depend d JOIN pg_operator o ON o.oid = d.refobjid"
		" WHERE d.refclassid = o.tableoid AND d.classid = 'pg_rewrite'::regclass AND d.objid = $1",
		SQL_ARGS(ARG_OID(rule)));

	scope_leave(scope);
	return sql_text(result, 0, 1);
}

static SavedContext
enter_view(const DetachedView *view)
{
	SavedContext scope = scope_enter(view->owner);

	scope_set("search_path", view->search_path);
	return scope;
}

static DetachedView *
detach(Oid relid, bool direct)
{
	DetachedView *view = palloc0(sizeof(DetachedView));
	Relation relation = relation_open(relid, AccessExclusiveLock);
	Oid rule = get_rewrite_oid(relid, ViewSelectRuleName, false);
	SavedContext scope;

	if (RELATION_IS_OTHER_TEMP(relation))
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("temporary view \"%s\" of another connection reads it",
							   RelationGetRelationName(relation))));
	*view = (DetachedView){.relid = relid,
						   .owner = relation->rd_rel->relowner,
						   .name = sql_relation_name(relid),
						   .search_path = operator_path(rule),
						   .direct = direct};
	relation_close(relation, NoLock);

	scope = enter_view(view);
	view->definition =
		TextDatumGetCString(DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(relid)));
	scope_leave(scope);
	if (direct)
		deleteDependencyRecordsForClass(RewriteRelationId, rule, RelationRelationId,
										DEPENDENCY_NORMAL);
	return view;
}

static List *
column_names(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	List *names = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);

		if (!column->attisdropped)
			names = lappend(names, makeString(pstrdup(NameStr(column->attname))));
	}
	relation_close(relation, NoLock);
	return names;
}

List *
dependent_views_detach(Oid relid)
{
	List *direct = views_on(relid);
	List *columns = column_names(relid);
	List *detached = NIL;
	ListCell *cell;

	foreach (cell, dependent_views_above(relid))
	{
		DetachedView *view = detach(lfirst_oid(cell), list_member_oid(direct, lfirst_oid(cell)));

		view->base_schema = get_rel_namespace(relid);
		view->base_name = get_rel_name(relid);
		view->base_columns = columns;
		detached = lappend(detached, view);
	}
	CommandCounterIncrement();
	return detached;
}

/* The alias that each of the new columns had among the old ones; a new column gets its own name. */
static List *
reorder_aliases(const List *aliases, const List *old_columns, const List *new_columns)
{
	List *reordered = NIL;
	const ListCell *cell;

	foreach (cell, new_columns)
	{
		String *alias = lfirst(cell);

		for (int i = 0; i < list_length(aliases); i++)
		{
			if (equal(list_nth(old_columns, i), lfirst(cell)))
				alias = list_nth(aliases, i);
		}
		reordered = lappend(reordered, alias);
	}
	return reordered;
}

/* A list of column aliases goes by position, and the columns may have moved. */
static bool
follow_columns(Node *node, void *arg)
{
	const DetachedView *view = arg;
	Oid base = get_relname_relid(view->base_name, view->base_schema);

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
	{
		Alias *alias = ((RangeVar *) node)->alias;

		if (alias != NULL && alias->colnames != NIL &&
			RangeVarGetRelid((RangeVar *) node, NoLock, true) == base)
			alias->colnames =
				reorder_aliases(alias->colnames, view->base_columns, column_names(base));
	}
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->alias != NULL &&
		((JoinExpr *) node)->alias->colnames != NIL &&
		!equal(view->base_columns, column_names(base)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("it names the columns of a join by their position")));
	return raw_expression_tree_walker(node, follow_columns, arg);
}

static Query *
parse_definition(DetachedView *view)
{
	RawStmt *statement = linitial(raw_parser(view->definition, RAW_PARSE_DEFAULT));

	if (view->direct && view->model == NULL)
		(void) follow_columns(statement->stmt, view);
	return parse_analyze_fixedparams(statement, view->definition, NULL, 0, NULL);
}

static void
check_retyping(Relation view, Form_pg_attribute column, Form_pg_attribute wanted)
{
	ColumnType from = column_type_of(column);
	ColumnType to = column_type_of(wanted);
	ColumnType common;
	SavedContext scope = scope_enter(GetUserId());
	SqlResult *users = sql_run_kept(
		"SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend"
		" WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2"
		" AND NOT (classid = refclassid AND $3) AND NOT (classid = 'pg_rewrite'::regclass"
		"  AND objid IN (SELECT oid FROM pg_rewrite WHERE rulename = '_RETURN'))",
		SQL_ARGS(ARG_OID(RelationGetRelid(view)), ARG_INT(column->attnum),
				 ARG_BOOL(from.type == to.type)));

	bool possible = view->rd_rel->relkind == RELKIND_VIEW
						? Max(from.type, to.type) < FirstUnpinnedObjectId &&
							  Max(from.collation, to.collation) < FirstUnpinnedObjectId
						: from.type == to.type && column_common_type(from, to, &common) &&
							  column_same_type(common, to);

	scope_leave(scope);
	if (!possible || users->count > 0)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("its column \"%s\" would go from %s to %s", NameStr(column->attname),
						column_type_name(from), column_type_name(to)),
				 users->count > 0 ? errdetail("It is used by %s.", sql_text(users, 0, 1)) : 0));
	find_composite_type_dependencies(view->rd_rel->reltype, view, NULL);
}

/*
 * Give a view's column another type in pg_attribute.  No command does that, and dropping the view
 * would lose its OID and all that depends on it.  With check_retyping, nothing can go on using the
 * old type:
 *
 * No stored value is misread.  A view has none.  A materialized view keeps its type, and only
 * widens its typmod.  No row of another table holds the view's row type.
 *
 * No stored expression keeps the old type.  The only objects that may depend on the column are
 * views, which dependent_views_reattach analyzes again after this, and indexes, if the type stays.
 *
 * pg_depend stays right, since a type or collation changes only from one pinned object to another.
 *
 * No cached plan survives: we hold ACCESS EXCLUSIVE, and the update invalidates the relation.
 */
static void
set_column_type(Relation view, Form_pg_attribute wanted)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(view)),
										  Int16GetDatum(wanted->attnum));
	Form_pg_attribute column;

	Assert(CheckRelationLockedByMe(view, AccessExclusiveLock, false));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for a column of relation %u", RelationGetRelid(view));
	column = (Form_pg_attribute) GETSTRUCT(tuple);
	check_retyping(view, column, wanted);
	if (column->atttypid != wanted->atttypid)
		column->attstorage = wanted->attstorage;
	column->atttypid = wanted->atttypid;
	column->atttypmod = wanted->atttypmod;
	column->attcollation = wanted->attcollation;
	column->attlen = wanted->attlen;
	column->attbyval = wanted->attbyval;
	column->attalign = wanted->attalign;
	CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
	table_close(attributes, RowExclusiveLock);
}

static void
redefine(void *arg)
{
	DetachedView *view = arg;
	SavedContext scope = view->model != NULL ? model_enter(view->model) : enter_view(view);
	Query *query = parse_definition(view);
	TupleDesc wanted = ExecCleanTypeFromTL(query->targetList);
	Relation relation = relation_open(view->relid, NoLock);
	TupleDesc stored = CreateTupleDescCopy(RelationGetDescr(relation));

	for (int i = 0; i < Min(wanted->natts, stored->natts); i++)
	{
		if (column_same_type(column_type_of(TupleDescAttr(stored, i)),
							 column_type_of(TupleDescAttr(wanted, i))))
			continue;
		set_column_type(relation, TupleDescAttr(wanted, i));
		view->retyped = true;
	}
	relation_close(relation, NoLock);
	CommandCounterIncrement();
	StoreViewQuery(view->relid, query, true);
	CommandCounterIncrement();
	scope_leave(scope);
}

/*
 * A view that is a model may already have a new query that suits the change, which no run has
 * applied yet.  Define it by that query, under its old columns.  Reading one that is gone raises an
 * error.
 */
static void
redefine_as_declared(void *arg)
{
	DetachedView *view = arg;
	const Model *model = model_by_relation(view->relid);
	const BuiltDefinition *built = model != NULL ? built_definition_read(model) : NULL;
	List *columns = NIL;
	Relation relation;
	TupleDesc given;
	SavedContext scope;

	if (built == NULL || model_same_definition(model, &built->model))
		elog(ERROR, "the view has no other definition");
	scope = model_enter(model);
	given = query_analyze(model->query, NULL)->columns;
	relation = relation_open(view->relid, NoLock);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);
		char *name = pstrdup(quote_identifier(NameStr(column->attname)));

		columns =
			lappend(columns, column_find(given, NameStr(column->attname)) != NULL
								 ? name
								 : psprintf("(CASE WHEN incr.unbuilt() THEN NULL END)::%s AS %s",
											column_type_sql(column_type_of(column)), name));
	}
	relation_close(relation, NoLock);
	view->model = model;
	view->definition =
		psprintf("SELECT %s FROM %s q", text_join(columns, ", "), compiled_subquery(model));
	scope_leave(scope);
	redefine(view);
}

void
dependent_views_reattach(const List *detached)
{
	bool retyped = false;
	const ListCell *cell;

	foreach (cell, detached)
	{
		DetachedView *view = lfirst(cell);
		ErrorData *error = view->direct || retyped ? try_in_subxact(redefine, view) : NULL;

		if (error != NULL && failure_is_contention(error))
			ReThrowError(error);
		if (error != NULL && try_in_subxact(redefine_as_declared, view) != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					 errmsg("view %s would no longer work: %s", view->name, failure_text(error)),
					 errhint("Change or drop that view, or go back to the old definition.")));
		retyped = retyped || view->retyped;
	}
}
