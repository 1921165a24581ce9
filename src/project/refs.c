/*
 * refs.c
 *	  What the text of a query reads.
 *
 * Names are resolved as the server's analysis resolves them, but no relation is opened or locked.
 * So this works for a query whose parent has yet to get its columns, it never waits behind a
 * rebuild, and it leaves the caller no lock that its own worker would have to wait for.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteSupport.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "analyze/query.h"
#include "project/refs.h"

typedef struct NameWalk
{
	List *with_names; /* of String: the WITH queries in scope */
	List *names;
} NameWalk;

static bool collect_names(Node *node, void *arg);

static void
declare_with_query(NameWalk *walk, const CommonTableExpr *query)
{
	walk->with_names = lappend(walk->with_names, makeString(query->ctename));
}

/* A WITH query is seen by those after it, or with RECURSIVE by all, and by the body. */
static void
collect_under_with(const SelectStmt *select, NameWalk *walk)
{
	int outer = list_length(walk->with_names);
	SelectStmt body = *select;
	ListCell *cell;

	foreach (cell, select->withClause->recursive ? select->withClause->ctes : NIL)
		declare_with_query(walk, lfirst(cell));
	foreach (cell, select->withClause->ctes)
	{
		(void) collect_names(lfirst_node(CommonTableExpr, cell)->ctequery, walk);
		declare_with_query(walk, lfirst(cell));
	}
	body.withClause = NULL;
	(void) collect_names((Node *) &body, walk);
	walk->with_names = list_truncate(walk->with_names, outer);
}

/* Of [database.]schema.table.column, the table. */
static RangeVar *
table_of_column(const ColumnRef *column)
{
	List *parts = list_truncate(list_copy(column->fields), list_length(column->fields) - 1);
	RangeVar *name = makeRangeVarFromNameList(parts);

	name->location = column->location;
	return name;
}

static bool
collect_names(Node *node, void *arg)
{
	NameWalk *walk = arg;

	if (node == NULL)
		return false;
	if (IsA(node, SelectStmt) && ((SelectStmt *) node)->withClause != NULL)
	{
		collect_under_with((SelectStmt *) node, walk);
		return false;
	}
	if (IsA(node, ColumnRef) && list_length(((ColumnRef *) node)->fields) >= 3)
		walk->names = lappend(walk->names, table_of_column((ColumnRef *) node));
	if (IsA(node, RangeVar))
	{
		RangeVar *name = (RangeVar *) node;

		if (name->schemaname != NULL || !list_member(walk->with_names, makeString(name->relname)))
			walk->names = lappend(walk->names, name);
	}
	return raw_expression_tree_walker(node, collect_names, arg);
}

List *
refs_names(Node *select)
{
	NameWalk walk = {NIL, NIL};

	(void) collect_names(select, &walk);
	return walk.names;
}

List *
refs_of_query(const char *text)
{
	List *relations = NIL;
	ListCell *cell;

	foreach (cell, refs_names(query_parse(text)->stmt))
	{
		Oid relid = RangeVarGetRelid(lfirst_node(RangeVar, cell), NoLock, true);

		if (OidIsValid(relid))
			relations = list_append_unique_oid(relations, relid);
	}
	return relations;
}

List *
refs_of_view(Oid view)
{
	Oid rule = get_rewrite_oid(view, ViewSelectRuleName, true);
	Relation depend = table_open(DependRelationId, AccessShareLock);
	List *relations = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RewriteRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(rule));
	scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend entry = (Form_pg_depend) GETSTRUCT(tuple);

		if (entry->refclassid == RelationRelationId && entry->refobjid != view &&
			get_rel_relkind(entry->refobjid) != RELKIND_COMPOSITE_TYPE)
			relations = list_append_unique_oid(relations, entry->refobjid);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return relations;
}
