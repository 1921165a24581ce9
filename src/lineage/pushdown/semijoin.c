/*
 * semijoin.c
 *	  Which tables an expression's values come from, and the semi-joins that follow from that.
 *
 * If a = b, and a's values come from bounded references, then b is restricted to a semi-join with
 * those: its origins.  To follow values through another kind of expression, extend find_origins.
 *
 * An origin supplies the values that are not NULL, which are all that an equality can match.  For a
 * group lookup it must supply NULL too, so there it may not lie under an outer join or a subtotal.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

/* Limits on the steps of one search, and on the relations that one semi-join reads. */
#define MAX_SEARCH_STEPS 1000
#define MAX_SEMIJOIN_COST 64

/* What a range with one end counts for, so that a longer way through closed ones is preferred. */
#define OPEN_RANGE_COST 8

typedef struct OriginContext
{
	List *origins;
	int steps_left;
	bool with_null;
} OriginContext;

static bool find_origins(OriginContext *context, QueryLevel *level, const Expr *expr);

static bool find_in_operand(OriginContext *context, QueryLevel *level,
							const SetOperationStmt *operation, const Node *operand,
							const Expr *expr);

/* For an expression of a query's output columns. */
static bool
find_in_output(OriginContext *context, QueryLevel *level, const Expr *expr)
{
	const Node *operation = level->query->setOperations;

	if (operation != NULL)
		return find_in_operand(context, level, (const SetOperationStmt *) operation, operation,
							   expr);
	return find_origins(context, level, expr_substitute(expr, level_outputs(level)));
}

static bool
find_in_entry(OriginContext *context, QueryLevel *level, Index index, const Expr *expr)
{
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	Origin *origin;

	if (level->subqueries[index] != NULL)
		return !(rte->security_barrier && contain_leaked_vars((Node *) expr)) &&
			   find_in_output(context, level->subqueries[index], expr);
	if (level->references[index] == NULL)
		return false;

	origin = palloc(sizeof(Origin));
	origin->reference = level->references[index];
	origin->exprs = list_make1(expr_on_stored_columns(expr, rte, index));
	context->origins = lappend(context->origins, origin);
	return true;
}

static bool
find_in_operand(OriginContext *context, QueryLevel *level, const SetOperationStmt *operation,
				const Node *operand, const Expr *expr)
{
	const SetOperationStmt *inner = (const SetOperationStmt *) operand;

	check_stack_depth();
	expr = expr_substitute(expr, level_operand_columns(level, operation, operand));
	if (IsA(operand, RangeTblRef))
		return find_in_entry(context, level, ((const RangeTblRef *) operand)->rtindex, expr);
	return find_in_operand(context, level, inner, inner->larg, expr) &&
		   (inner->op != SETOP_UNION || find_in_operand(context, level, inner, inner->rarg, expr));
}

/* An expression with a COALESCE has the value that it would have with one of its arguments. */
static List *
alternatives(const Expr *expr)
{
	const CoalesceExpr *choice = expr_find_coalesce(expr);
	List *result = NIL;
	ListCell *cell;

	foreach (cell, choice ? choice->args : NIL)
		result = lappend(result, expr_replace(expr, (const Expr *) choice, lfirst(cell)));
	return result;
}

/* Whether each row of a query has a real row of an entry, and shows its columns as they are. */
static bool
is_always_there(const QueryLevel *level, int index)
{
	return index != 0 && level->query->groupingSets == NIL &&
		   !bms_is_member(index, level_nullable_entries(level));
}

static bool
find_origins(OriginContext *context, QueryLevel *level, const Expr *expr)
{
	const Const *constant = (const Const *) expr_strip(expr);
	Bitmapset *relations;
	List *choices;
	int index;
	bool is_single;
	ListCell *cell;

	check_stack_depth();
	if (context->steps_left-- <= 0 || !expr_is_traceable(expr))
		return false;
	relations = expr_relations(expr);
	is_single = bms_get_singleton_member(relations, &index);
	if (is_single && level->lineage->full_search && is_always_there(level, index))
		return find_in_entry(context, level, index, expr);
	if (context->with_null)
		return false;

	if (IsA(constant, Const))
		return constant->constisnull;
	if (is_single && index == 0)
		return find_origins(context, level->parent, expr_shift(expr, -1));
	if (is_single && expr_goes_null(expr, relations))
		return find_in_entry(context, level, index, expr);

	choices = alternatives(expr);
	foreach (cell, choices)
	{
		if (!find_origins(context, level, lfirst(cell)))
			return false;
	}
	return choices != NIL;
}

List *
origins_of_output(QueryLevel *level, const Var *output)
{
	OriginContext context = {NIL, MAX_SEARCH_STEPS};

	return find_in_output(&context, level, (const Expr *) output) ? context.origins : NIL;
}

List *
origins_of_expr(QueryLevel *level, const Expr *expr)
{
	OriginContext context = {NIL, MAX_SEARCH_STEPS};

	return find_origins(&context, level, expr) ? context.origins : NIL;
}

/* A semi-join also meets the rows that a security barrier hides, and an error might quote one. */
static bool
can_join_to(const Origin *origin)
{
	const BaseRelRef *reference = origin->reference;

	if (!base_rel_is_bounded(reference))
		return false;
	return !reference->level->behind_barrier ||
		   expr_cannot_fail(
			   (Expr *) list_concat(base_rel_bounding_exprs(reference), origin->exprs));
}

/* A semi-join with NULL reads its origins again for each column. */
static int
cost_of_origin(const BaseRelRef *reference)
{
	const SemiJoinPath *semijoin = base_rel_semijoin(reference);

	if (semijoin != NULL)
		return (semijoin->has_null ? 1 + list_length(semijoin->types) : 1) * (1 + semijoin->cost);
	return ((Restriction *) linitial(reference->by_slice))->widened & WIDENED_OPEN ? OPEN_RANGE_COST
																				   : 1;
}

/* NULL unless all origins that were found are bounded. */
static SemiJoinPath *
semijoin_to(const OriginContext *context)
{
	SemiJoinPath *semijoin;
	int cost = 0;
	ListCell *cell;

	foreach (cell, context->origins)
	{
		if (!can_join_to(lfirst(cell)))
			return NULL;
		cost += cost_of_origin(((Origin *) lfirst(cell))->reference);
	}
	if (context->origins == NIL || cost > MAX_SEMIJOIN_COST)
		return NULL;

	semijoin = palloc0(sizeof(SemiJoinPath));
	semijoin->origins = context->origins;
	semijoin->cost = cost;
	semijoin->has_null = context->with_null;
	return semijoin;
}

static SemiJoinPath *
semijoin_of(QueryLevel *level, const Expr *expr)
{
	OriginContext context = {NIL, MAX_SEARCH_STEPS};

	return find_origins(&context, level, expr) ? semijoin_to(&context) : NULL;
}

SemiJoinPath *
semijoin_to_group_lookups(const List *group_lookups, const Expr *expr)
{
	OriginContext context = {NIL, MAX_SEARCH_STEPS, true};
	ListCell *cell;

	foreach (cell, group_lookups)
	{
		if (!find_origins(&context, lfirst(cell), expr))
			return NULL;
	}
	return semijoin_to(&context);
}

/* Values that come from one row of one reference are looked up together. */
static SemiJoinPath *
merge_semijoin(SemiJoinPath *semijoin, const List *restrictions)
{
	const Origin *origin = linitial(semijoin->origins);
	ListCell *cell;

	foreach (cell, list_length(semijoin->origins) == 1 ? restrictions : NIL)
	{
		SemiJoinPath *earlier = ((Restriction *) lfirst(cell))->semijoin;
		Origin *shared = linitial(earlier->origins);

		if (list_length(earlier->origins) == 1 && shared->reference == origin->reference)
		{
			shared->exprs = list_concat(shared->exprs, origin->exprs);
			return earlier;
		}
	}
	return semijoin;
}

/* The restrictions on some relations that follow from their equalities with bounded references. */
List *
semijoin_restrictions(QueryLevel *level, const List *equalities, const Bitmapset *relations)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, level->in_policy ? NIL : equalities)
	{
		const Equality *equality = lfirst(cell);
		SemiJoinPath *semijoin =
			expr_is_within(equality->to, relations) ? semijoin_of(level, equality->from) : NULL;
		Restriction restriction = {.how = {InvalidOid, equality->to_type, equality->collation}};

		if (semijoin == NULL)
			continue;
		restriction.how.family = linitial_oid(get_mergejoin_opfamilies(equality->opno));
		restriction.semijoin = merge_semijoin(semijoin, restrictions);
		restriction.column = list_length(restriction.semijoin->types);
		restriction.semijoin->types = lappend_oid(restriction.semijoin->types, equality->from_type);
		restrictions = lappend(restrictions, restriction_about(&restriction, equality->to));
	}
	return restrictions;
}

List *
origin_exprs(const Origin *origin, const List *restrictions)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
		exprs = lappend(exprs, list_nth(origin->exprs, ((Restriction *) lfirst(cell))->column));
	return exprs;
}

static Expr *
output_parameter(const TargetEntry *output)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_SUBLINK;
	parameter->paramid = output->resno;
	parameter->paramtype = exprType((Node *) output->expr);
	parameter->paramtypmod = exprTypmod((Node *) output->expr);
	parameter->paramcollid = exprCollation((Node *) output->expr);
	parameter->location = -1;
	return (Expr *) parameter;
}

Expr *
semijoin_compare(const Restriction *restriction, Expr *own, Expr *origin, bool origin_first)
{
	ValueComparison how = restriction->how;
	Oid origin_type = list_nth_oid(restriction->semijoin->types, restriction->column);

	if (how.family == INTEGER_BTREE_FAM_OID && key_is_integer(expr_base_type(origin)))
		origin_type = expr_base_type(origin);
	if (!origin_first)
		return filter_compare(own, how, BTEqualStrategyNumber, origin, origin_type);
	how.type = origin_type;
	return filter_compare(origin, how, BTEqualStrategyNumber, own, restriction->how.type);
}

/* "exprs IN (subquery)". One side has the restricted expressions, and the other an origin's. */
static Expr *
in_subquery(const List *restrictions, const List *exprs, Query *subquery, bool exprs_are_origin)
{
	SubLink *link = makeNode(SubLink);
	List *tests = NIL;

	for (int i = 0; i < list_length(restrictions); i++)
	{
		Expr *outer = list_nth(exprs, i);
		Expr *inner = output_parameter(list_nth(subquery->targetList, i));

		tests =
			lappend(tests, exprs_are_origin
							   ? semijoin_compare(list_nth(restrictions, i), inner, outer, true)
							   : semijoin_compare(list_nth(restrictions, i), outer, inner, false));
	}
	link->subLinkType = ANY_SUBLINK;
	link->testexpr = (Node *) make_ands_explicit(tests);
	link->subselect = (Node *) subquery;
	link->location = -1;
	return (Expr *) link;
}

static Expr *
exists(Query *subquery)
{
	SubLink *link = makeNode(SubLink);

	link->subLinkType = EXISTS_SUBLINK;
	link->subselect = (Node *) subquery;
	link->location = -1;
	return (Expr *) link;
}

/* The columns before a position match, and the one at it is NULL on both sides. */
static Expr *
join_up_to_null(const List *restrictions, const List *exprs, const List *subqueries, int position,
				bool exprs_are_origin)
{
	List *others = copyObjectImpl(subqueries);
	Expr *match;
	ListCell *cell;

	foreach (cell, others)
	{
		Query *other = lfirst(cell);

		tree_add_condition(
			other, filter_null_test(list_nth_node(TargetEntry, other->targetList, position)->expr,
									IS_NULL));
		other->targetList = list_truncate(other->targetList, Max(position, 1));
	}
	match = position == 0 ? exists(tree_union_all(others))
						  : in_subquery(list_truncate(list_copy(restrictions), position), exprs,
										tree_union_all(others), exprs_are_origin);
	return make_andclause(list_make2(filter_null_test(list_nth(exprs, position), IS_NULL), match));
}

/* Values that agree up to their first NULL count as one, to spare a join that no index serves. */
List *
semijoin_match_conditions(const List *restrictions, const List *exprs, const List *subqueries,
						  bool exprs_are_origin)
{
	List *joins = list_make1(in_subquery(
		restrictions, exprs, tree_union_all(copyObjectImpl(subqueries)), exprs_are_origin));
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (restriction->semijoin->has_null && restriction->accepts_null)
			joins = lappend(joins, join_up_to_null(restrictions, exprs, subqueries,
												   foreach_current_index(cell), exprs_are_origin));
	}
	return joins;
}
