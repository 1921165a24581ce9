/*
 * json_casts.c
 *	  The casts that to_json and its like call unasked.
 *
 * A record does not show the types of its fields, so in a query that makes any json all types
 *count.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_cast.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "analyze/json_casts.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

typedef struct CastsContext
{
	bool makes_json;
	List *types; /* OIDs of the users' types of its values */
} CastsContext;

static void
add_type(CastsContext *context, Oid type)
{
	check_stack_depth();
	if (type < FirstNormalObjectId || list_member_oid(context->types, type))
		return;
	context->types = lappend_oid(context->types, type);
	add_type(context, getBaseType(type));
	add_type(context, get_element_type(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < fields->natts; i++)
			add_type(context, TupleDescAttr(fields, i)->atttypid);
	}
}

static bool
note_function(Oid function, void *arg)
{
	CastsContext *context = arg;
	Oid type = get_func_rettype(function);

	context->makes_json |= type == JSONOID || type == JSONBOID;
	add_type(context, type);
	return false;
}

static bool
note_node(Node *node, void *arg)
{
	CastsContext *context = arg;

	if (IsA(node, Var) || IsA(node, Const) || IsA(node, CoerceViaIO) || IsA(node, RowExpr))
		add_type(context, exprType(node));
	context->makes_json |= is_json_constructor(node);
	return check_functions_in_node(node, note_function, context);
}

List *
json_casts_of_tree(const Query *tree)
{
	CastsContext context = {false, NIL};
	List *functions = NIL;
	ListCell *cell;

	tree_visit(tree, note_node, &context);
	foreach (cell, context.makes_json ? context.types : NIL)
	{
		HeapTuple cast = SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(lfirst_oid(cell)),
											 ObjectIdGetDatum(JSONOID));

		if (cast != NULL && ((Form_pg_cast) GETSTRUCT(cast))->castfunc >= FirstNormalObjectId)
			functions = lappend_oid(functions, ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
	}
	return functions;
}
