/*
 * expr.c
 *	  What lineage needs to know of an expression.
 *
 * Each test lists what it knows to be safe, and says no to all else.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/nodes/time_functions.h"
#include "util/compat.h"

/* Substituting through nested subqueries can double an expression at each level. */
#define MAX_TRACED_NODES 200

typedef struct ReplaceContext
{
	const Expr *from;
	const Expr *to;
} ReplaceContext;

Oid
expr_called_function(const Expr *expr, List **arguments)
{
	if (IsA(expr, FuncExpr))
	{
		*arguments = ((const FuncExpr *) expr)->args;
		return ((const FuncExpr *) expr)->funcid;
	}
	if (IsA(expr, OpExpr))
	{
		*arguments = ((const OpExpr *) expr)->args;
		return get_opcode(((const OpExpr *) expr)->opno);
	}
	*arguments = NIL;
	return InvalidOid;
}

/* The argument of a cast that keeps its value, or NULL. */
static Expr *
cast_argument(const Expr *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;
	Expr *argument;

	if (IsA(expr, RelabelType))
		return ((const RelabelType *) expr)->arg;
	if (IsA(expr, CollateExpr))
		return ((const CollateExpr *) expr)->arg;
	if (IsA(expr, CoerceToDomain))
		return ((const CoerceToDomain *) expr)->arg;
	if (!IsA(expr, FuncExpr) ||
		(call->funcid != F_INT4_INT2 && call->funcid != F_INT8_INT2 && call->funcid != F_INT8_INT4))
		return NULL;

	/* An OID that is relabelled as an integer is not widened as one. */
	argument = linitial(call->args);
	return IsA(argument, RelabelType) &&
				   expr_base_type(((RelabelType *) argument)->arg) != exprType((Node *) argument)
			   ? NULL
			   : argument;
}

Expr *
expr_strip(const Expr *expr)
{
	for (const Expr *inner = expr; inner != NULL; inner = cast_argument(expr))
		expr = inner;
	return (Expr *) expr;
}

Oid
expr_base_type(const Expr *expr)
{
	return getBaseType(exprType((const Node *) expr));
}

static bool
is_impure(Oid function, void *arg)
{
	char volatility = func_volatile(function);

	return volatility == PROVOLATILE_VOLATILE ||
		   (volatility == PROVOLATILE_STABLE && function >= FirstUnpinnedObjectId);
}

static bool
is_untraceable(Node *node, void *arg)
{
	int *budget = arg;

	if (--*budget < 0)
		return true;
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno <= 0;
		case T_FuncExpr:
			return ((FuncExpr *) node)->funcretset ||
				   check_functions_in_node(node, is_impure, NULL);
		case T_OpExpr:
			return ((OpExpr *) node)->opretset || check_functions_in_node(node, is_impure, NULL);
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_CoerceViaIO:
			return check_functions_in_node(node, is_impure, NULL);
		case T_List:
		case T_Const:
		case T_NamedArgExpr:
		case T_BoolExpr:
		case T_RelabelType:
		case T_CollateExpr:
		case T_CoerceToDomain:
		case T_ArrayCoerceExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_ArrayExpr:
		case T_SubscriptingRef:
		case T_FieldSelect:
		case T_RowExpr:
			return false;
		default:
			return true;
	}
}

bool
expr_is_traceable(const Expr *expr)
{
	int budget = MAX_TRACED_NODES;

	return !tree_visit(expr, is_untraceable, &budget);
}

static bool
is_positive_constant(const Expr *expr)
{
	const Const *constant = (const Const *) expr_strip(expr);

	return IsA(constant, Const) && constant->consttype == INT4OID && !constant->constisnull &&
		   DatumGetInt32(constant->constvalue) > 0;
}

static bool
call_cannot_fail(const Expr *call)
{
	List *arguments;
	List *steps;
	Oid function = expr_called_function(call, &arguments);

	switch (function)
	{
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
		case F_BTRIM_TEXT:
		case F_MD5_TEXT:
		case F_TEXTCAT:
		case F_TEXTANYCAT:
		case F_ANYTEXTCAT:
		case F_CONCAT:
		case F_CONCAT_WS:
		case F_REPLACE:
		case F_SUBSTR_TEXT_INT4:
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
		case F_DATE_PART_TEXT_DATE:
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
		case F_LEFT:
		case F_RIGHT:
		case F_TEXT_BPCHAR:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_JSONB_OBJECT_FIELD:
		case F_JSONB_OBJECT_FIELD_TEXT:
			return true;
		case F_SPLIT_PART:
		case F_SUBSTR_TEXT_INT4_INT4:
		case F_SUBSTRING_TEXT_INT4_INT4:
		case F_INT4DIV:
		case F_INT8DIV:
		case F_INT84DIV:
		case F_INT4MOD:
		case F_INT8MOD:
			return is_positive_constant(llast(arguments));
		default:
			return get_func_leakproof(function) || timefunc_peel(call, &steps) != NULL;
	}
}

static bool
may_raise(Oid comparison, void *arg)
{
	return comparison != F_NUMERIC_EQ && !get_func_leakproof(comparison);
}

/*
 * A part without columns is taken to be computed anyway, when the query is planned.  A kind of node
 * that is not listed, such as JSON_VALUE or XMLPARSE, may fail.
 */
static bool
may_fail(Node *node, void *arg)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
		case T_OpExpr:
			return expr_has_columns((Expr *) node) && !call_cannot_fail((Expr *) node);
		case T_CoerceViaIO:
			return ((CoerceViaIO *) node)->resulttype != TEXTOID;
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_ScalarArrayOpExpr:
		case T_RowCompareExpr:
			return expr_has_columns((Expr *) node) &&
				   check_functions_in_node(node, may_raise, NULL);
		case T_SubLink:
			return ((SubLink *) node)->subLinkType == EXPR_SUBLINK; /* it may find two rows */
		case T_SubscriptingRef:
			return expr_has_columns((Expr *) node) &&
				   !type_is_array(((SubscriptingRef *) node)->refcontainertype) &&
				   ((SubscriptingRef *) node)->refcontainertype != JSONBOID;
		case T_Var:
		case T_Const:
		case T_Param:
		case T_Aggref:
		case T_GroupingFunc:
		case T_WindowFunc:
		case T_NamedArgExpr:
		case T_BoolExpr:
		case T_FieldSelect:
		case T_RelabelType:
		case T_ConvertRowtypeExpr:
		case T_CollateExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_RowExpr:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_SQLValueFunction:
		case T_NullTest:
		case T_BooleanTest:
		case T_List:
		case T_TargetEntry:
		case T_SortGroupClause:
		case T_Query:
		case T_RangeTblEntry:
		case T_RangeTblRef:
		case T_FromExpr:
		case T_JoinExpr:
			return false;
		default:
			return expr_has_columns((Expr *) node);
	}
}

bool
expr_cannot_fail(const Expr *expr)
{
	return !tree_visit(expr, may_fail, NULL);
}

bool
expr_equal_means_same(const Expr *expr)
{
	Oid type = expr_base_type(expr);
	Oid collation = exprCollation((const Node *) expr);

	switch (type)
	{
		case BOOLOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case UUIDOID:
		case BYTEAOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return true;
		case TEXTOID:
		case VARCHAROID:
			return OidIsValid(collation) && get_collation_isdeterministic(collation);
		default:
			return type_is_enum(type);
	}
}

bool
expr_read_constant(const Expr *expr, Datum *value)
{
	const Const *constant;

	if (!expr_is_traceable(expr) || expr_has_columns(expr))
		return false;
	constant = (Const *) eval_const_expressions(NULL, (Node *) expr);
	if (!IsA(constant, Const) || constant->constisnull)
		return false;
	*value = constant->constvalue;
	return true;
}

/* Only those aggregates have a sort operator. */
bool
expr_is_extreme(const Aggref *call)
{
	return call->aggfnoid < FirstUnpinnedObjectId &&
		   OidIsValid(GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop,
									  ObjectIdGetDatum(call->aggfnoid))) &&
		   expr_equal_means_same((const Expr *) call);
}

static bool
collect_column(Node *node, void *arg)
{
	List **columns = arg;

	if (IsA(node, Var))
		*columns = lappend(*columns, node);
	return false;
}

List *
expr_columns(const Expr *expr)
{
	List *columns = NIL;

	tree_visit(expr, collect_column, &columns);
	return columns;
}

bool
expr_has_columns(const Expr *expr)
{
	return expr_columns(expr) != NIL;
}

Bitmapset *
expr_relations(const Expr *expr)
{
	Bitmapset *relations = NULL;
	ListCell *cell;

	foreach (cell, expr_columns(expr))
	{
		const Var *column = lfirst(cell);

		relations = bms_add_member(relations, column->varlevelsup == 0 ? column->varno : 0);
	}
	return relations;
}

bool
expr_is_within(const Expr *expr, const Bitmapset *relations)
{
	const Var *column = (const Var *) expr;
	Bitmapset *used;

	if (IsA(expr, Var))
		return column->varlevelsup == 0 && bms_is_member(column->varno, relations);
	used = expr_relations(expr);
	return !bms_is_empty(used) && bms_is_subset(used, relations);
}

static bool
is_coalesce(Node *node, void *found)
{
	if (IsA(node, CoalesceExpr))
		*(Node **) found = node;
	return IsA(node, CoalesceExpr);
}

CoalesceExpr *
expr_find_coalesce(const Expr *expr)
{
	CoalesceExpr *found = NULL;

	tree_visit(expr, is_coalesce, &found);
	return found;
}

static int
count_going_null(const List *exprs, const Bitmapset *relations)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, exprs)
		count += expr_goes_null(lfirst(cell), relations);
	return count;
}

bool
expr_goes_null(const Expr *expr, const Bitmapset *relations)
{
	List *arguments;
	Oid function;

	check_stack_depth();
	expr = expr_strip(expr);
	if (IsA(expr, Var))
		return expr_is_within(expr, relations);
	if (IsA(expr, CoerceViaIO))
		return expr_goes_null(((const CoerceViaIO *) expr)->arg, relations);
	if (IsA(expr, CoalesceExpr))
	{
		arguments = ((const CoalesceExpr *) expr)->args;
		return count_going_null(arguments, relations) == list_length(arguments);
	}
	function = expr_called_function(expr, &arguments);
	return OidIsValid(function) && func_strict(function) &&
		   count_going_null(arguments, relations) > 0;
}

static Node *
substitute_columns(Node *node, void *columns)
{
	if (node != NULL && IsA(node, Var) && ((Var *) node)->varlevelsup == 0)
		return copyObjectImpl(list_nth(columns, ((Var *) node)->varattno - 1));
	return expression_tree_mutator(node, substitute_columns, columns);
}

Expr *
expr_substitute(const Expr *expr, const List *columns)
{
	return (Expr *) substitute_columns((Node *) expr, (void *) columns);
}

static Node *
replace_parts(Node *node, void *arg)
{
	const ReplaceContext *context = arg;

	if (equal(node, context->from))
		return copyObjectImpl(context->to);
	return expression_tree_mutator(node, replace_parts, arg);
}

Expr *
expr_replace(const Expr *expr, const Expr *from, const Expr *to)
{
	ReplaceContext context = {from, to};

	return (Expr *) replace_parts((Node *) expr, &context);
}

Expr *
expr_on_stored_columns(const Expr *expr, const RangeTblEntry *rte, Index index)
{
	Relation relation;
	Node *expanded;

	if (rte->rtekind != RTE_RELATION)
		return (Expr *) expr;
	relation = table_open(rte->relid, NoLock);
	expanded = expand_generated_columns_in_expr((Node *) expr, relation, (int) index);
	table_close(relation, NoLock);
	return (Expr *) expanded;
}

Expr *
expr_on_first_entry(const Expr *expr)
{
	Expr *copy = copyObjectImpl(expr);
	ListCell *cell;

	foreach (cell, expr_columns(copy))
	{
		Var *column = lfirst(cell);

		column->varno = 1;
		column->varnosyn = 1;
	}
	return copy;
}

Expr *
expr_shift(const Expr *expr, int levels)
{
	Expr *copy = copyObjectImpl(expr);

	IncrementVarSublevelsUp((Node *) copy, levels, 0);
	return copy;
}
