/*
 * json_casts.c
 *	  The casts that functions such as to_json call implicitly.
 *
 * A record does not show the types of its fields, so all types count in a query that makes json.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_cast.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "analyze/json_casts.h"
#include "lineage/nodes/column_types.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

typedef struct CastsContext
{
	bool makes_json;
	List *types; /* OIDs of the users' types of its values */
} CastsContext;

static bool
collect_function(Oid function, void *arg)
{
	CastsContext *context = arg;
	Oid type = get_func_rettype(function);

	context->makes_json |= type == JSONOID || type == JSONBOID;
	context->types = column_types_collect(context->types, type);
	return false;
}

static bool
collect_node(Node *node, void *arg)
{
	CastsContext *context = arg;

	if (IsA(node, Var) || IsA(node, Const) || IsA(node, CoerceViaIO) || IsA(node, RowExpr))
		context->types = column_types_collect(context->types, exprType(node));
	context->makes_json |= is_json_constructor(node);
	return check_functions_in_node(node, collect_function, context);
}

List *
json_casts_of_tree(const Query *tree)
{
	CastsContext context = {false, NIL};
	List *functions = NIL;
	ListCell *cell;

	tree_visit(tree, collect_node, &context);
	foreach (cell, context.makes_json ? context.types : NIL)
	{
		HeapTuple cast = SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(lfirst_oid(cell)),
											 ObjectIdGetDatum(JSONOID));

		if (cast != NULL && ((Form_pg_cast) GETSTRUCT(cast))->castfunc >= FirstNormalObjectId)
			functions = lappend_oid(functions, ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
	}
	return functions;
}
