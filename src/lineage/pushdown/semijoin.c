/*
 * semijoin.c
 *	  Where the values of an expression come from, and the look-ups that follow from that.
 *
 * An origin answers for the values that are not NULL, which are all that an equality can match.  A
 * scout's must answer for NULL too, so there it may not come from an outer join or a subtotal.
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

/* Limits on the steps of one search, and on the relations that one look-up reads. */
#define MAX_SEARCH_STEPS 1000
#define MAX_LOOKUP_COST 64

/* What a range with one end counts for, so that a longer way through closed ones is preferred. */
#define OPEN_RANGE_COST 8

typedef struct Search
{
	List *origins;
	int steps_left;
	bool with_null;
} Search;

static bool find_origins(Search *search, QueryLevel *level, const Expr *expr);

static bool find_in_operand(Search *search, QueryLevel *level, const SetOperationStmt *operation,
							const Node *operand, const Expr *expr);

/* For an expression of a query's output columns. */
static bool
find_in_output(Search *search, QueryLevel *level, const Expr *expr)
{
	const Node *operation = level->query->setOperations;

	if (operation != NULL)
		return find_in_operand(search, level, (const SetOperationStmt *) operation, operation,
							   expr);
	return find_origins(search, level, expr_substitute(expr, level_outputs(level)));
}

static bool
find_in_entry(Search *search, QueryLevel *level, Index index, const Expr *expr)
{
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	Origin *origin;

	if (level->subqueries[index] != NULL)
		return !(rte->security_barrier && contain_leaked_vars((Node *) expr)) &&
			   find_in_output(search, level->subqueries[index], expr);
	if (level->references[index] == NULL)
		return false;

	origin = palloc(sizeof(Origin));
	origin->reference = level->references[index];
	origin->exprs = list_make1(expr_on_stored_columns(expr, rte, index));
	search->origins = lappend(search->origins, origin);
	return true;
}

static bool
find_in_operand(Search *search, QueryLevel *level, const SetOperationStmt *operation,
				const Node *operand, const Expr *expr)
{
	const SetOperationStmt *inner = (const SetOperationStmt *) operand;

	check_stack_depth();
	expr = expr_substitute(expr, level_operand_columns(level, operation, operand));
	if (IsA(operand, RangeTblRef))
		return find_in_entry(search, level, ((const RangeTblRef *) operand)->rtindex, expr);
	return find_in_operand(search, level, inner, inner->larg, expr) &&
		   (inner->op != SETOP_UNION || find_in_operand(search, level, inner, inner->rarg, expr));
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
find_origins(Search *search, QueryLevel *level, const Expr *expr)
{
	const Const *constant = (const Const *) expr_strip(expr);
	Bitmapset *relations;
	List *choices;
	int index;
	bool is_single;
	ListCell *cell;

	check_stack_depth();
	if (search->steps_left-- <= 0 || !expr_is_traceable(expr))
		return false;
	relations = expr_relations(expr);
	is_single = bms_get_singleton_member(relations, &index);
	if (is_single && level->lineage->goes_far && is_always_there(level, index))
		return find_in_entry(search, level, index, expr);
	if (search->with_null)
		return false;

	if (IsA(constant, Const))
		return constant->constisnull;
	if (is_single && index == 0)
		return find_origins(search, level->parent, expr_shift(expr, -1));
	if (is_single && expr_goes_null(expr, relations))
		return find_in_entry(search, level, index, expr);

	choices = alternatives(expr);
	foreach (cell, choices)
	{
		if (!find_origins(search, level, lfirst(cell)))
			return false;
	}
	return choices != NIL;
}

List *
origins_of_output(QueryLevel *level, const Var *output)
{
	Search search = {NIL, MAX_SEARCH_STEPS};

	return find_in_output(&search, level, (const Expr *) output) ? search.origins : NIL;
}

List *
origins_of_expr(QueryLevel *level, const Expr *expr)
{
	Search search = {NIL, MAX_SEARCH_STEPS};

	return find_origins(&search, level, expr) ? search.origins : NIL;
}

/* A look-up also meets the rows that a security barrier hides, and an error might quote one. */
static bool
can_look_up_in(const Origin *origin)
{
	const BaseRelRef *reference = origin->reference;

	if (!base_rel_is_bounded(reference))
		return false;
	return !reference->level->guarded || expr_cannot_fail((Expr *) list_concat(
											 base_rel_bounding_exprs(reference), origin->exprs));
}

/* A look-up with NULL reads its origins again for each column. */
static int
cost_of_origin(const BaseRelRef *reference)
{
	const SemiJoinPath *lookup = base_rel_lookup(reference);

	if (lookup != NULL)
		return (lookup->has_null ? 1 + list_length(lookup->types) : 1) * (1 + lookup->cost);
	return ((Restriction *) linitial(reference->anchor))->slack & SLACK_OPEN ? OPEN_RANGE_COST : 1;
}

/* NULL unless all origins that were found are bounded. */
static SemiJoinPath *
lookup_in(const Search *search)
{
	SemiJoinPath *lookup;
	int cost = 0;
	ListCell *cell;

	foreach (cell, search->origins)
	{
		if (!can_look_up_in(lfirst(cell)))
			return NULL;
		cost += cost_of_origin(((Origin *) lfirst(cell))->reference);
	}
	if (search->origins == NIL || cost > MAX_LOOKUP_COST)
		return NULL;

	lookup = palloc0(sizeof(SemiJoinPath));
	lookup->origins = search->origins;
	lookup->cost = cost;
	lookup->has_null = search->with_null;
	return lookup;
}

static SemiJoinPath *
lookup_of(QueryLevel *level, const Expr *expr)
{
	Search search = {NIL, MAX_SEARCH_STEPS};

	return find_origins(&search, level, expr) ? lookup_in(&search) : NULL;
}

SemiJoinPath *
origin_scouted(const List *scouts, const Expr *expr)
{
	Search search = {NIL, MAX_SEARCH_STEPS, true};
	ListCell *cell;

	foreach (cell, scouts)
	{
		if (!find_origins(&search, lfirst(cell), expr))
			return NULL;
	}
	return lookup_in(&search);
}

/* Values that come from one row of one reference are looked up together. */
static SemiJoinPath *
merge_lookup(SemiJoinPath *lookup, const List *restrictions)
{
	const Origin *origin = linitial(lookup->origins);
	ListCell *cell;

	foreach (cell, list_length(lookup->origins) == 1 ? restrictions : NIL)
	{
		SemiJoinPath *earlier = ((Restriction *) lfirst(cell))->lookup;
		Origin *shared = linitial(earlier->origins);

		if (list_length(earlier->origins) == 1 && shared->reference == origin->reference)
		{
			shared->exprs = list_concat(shared->exprs, origin->exprs);
			return earlier;
		}
	}
	return lookup;
}

/* The facts about some relations that their equalities with bounded references give. */
List *
origin_lookup_facts(QueryLevel *level, const List *equalities, const Bitmapset *relations)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, level->sealed ? NIL : equalities)
	{
		const Equality *equality = lfirst(cell);
		SemiJoinPath *lookup =
			expr_is_within(equality->to, relations) ? lookup_of(level, equality->from) : NULL;
		Restriction restriction = {.how = {InvalidOid, equality->to_type, equality->collation}};

		if (lookup == NULL)
			continue;
		restriction.how.family = linitial_oid(get_mergejoin_opfamilies(equality->opno));
		restriction.lookup = merge_lookup(lookup, restrictions);
		restriction.column = list_length(restriction.lookup->types);
		restriction.lookup->types = lappend_oid(restriction.lookup->types, equality->from_type);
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
origin_compare(const Restriction *restriction, Expr *own, Expr *origin, bool origin_first)
{
	Comparison how = restriction->how;
	Oid origin_type = list_nth_oid(restriction->lookup->types, restriction->column);

	if (how.family == INTEGER_BTREE_FAM_OID && key_is_integer(expr_base_type(origin)))
		origin_type = expr_base_type(origin);
	if (!origin_first)
		return filter_compare(own, how, BTEqualStrategyNumber, origin, origin_type);
	how.type = origin_type;
	return filter_compare(origin, how, BTEqualStrategyNumber, own, restriction->how.type);
}

/* "exprs IN (subquery)", where one side has the facts' expressions and the other an origin's. */
static Expr *
origin_semi_join(const List *restrictions, const List *exprs, Query *subquery,
				 bool exprs_are_origin)
{
	SubLink *link = makeNode(SubLink);
	List *tests = NIL;

	for (int i = 0; i < list_length(restrictions); i++)
	{
		Expr *outer = list_nth(exprs, i);
		Expr *inner = output_parameter(list_nth(subquery->targetList, i));

		tests =
			lappend(tests, exprs_are_origin
							   ? origin_compare(list_nth(restrictions, i), inner, outer, true)
							   : origin_compare(list_nth(restrictions, i), outer, inner, false));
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
						  : origin_semi_join(list_truncate(list_copy(restrictions), position),
											 exprs, tree_union_all(others), exprs_are_origin);
	return make_andclause(list_make2(filter_null_test(list_nth(exprs, position), IS_NULL), match));
}

/* Values that agree up to their first NULL count as one, to spare a join that no index serves. */
List *
origin_joins(const List *restrictions, const List *exprs, const List *subqueries,
			 bool exprs_are_origin)
{
	List *joins = list_make1(origin_semi_join(
		restrictions, exprs, tree_union_all(copyObjectImpl(subqueries)), exprs_are_origin));
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (restriction->lookup->has_null && restriction->accepts_null)
			joins = lappend(joins, join_up_to_null(restrictions, exprs, subqueries,
												   foreach_current_index(cell), exprs_are_origin));
	}
	return joins;
}
