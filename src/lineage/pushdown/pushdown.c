/*
 * pushdown.c
 *	  Pushing restrictions from a query into its subqueries, sublinks and set operations.
 *
 * trace_query is the main loop: grouping.c takes the restrictions from a query's output to its FROM
 * clause, join.c spreads them there, and each entry comes back to pushdown_entry.  A rule for a new
 * kind of range table entry goes there, and one for a sublink in pushdown_condition.
 *
 * A query is entered with two lists.  on_output restricts its own output columns.  on_outer
 * restricts the outer row for which it is run, and constants.  Those hold whatever the query does
 * with its rows, and reach its tables by the equalities that correlate it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

typedef struct SubqueryContext
{
	QueryLevel *level;
	const List *restrictions;
	const char *stop_reason;
} SubqueryContext;

static void trace_query(QueryLevel *level, const List *on_output, const List *on_outer);

static List *
constant_restrictions(const List *restrictions)
{
	List *constants = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if (!expr_has_columns(((Restriction *) lfirst(cell))->expr))
			constants = lappend(constants, lfirst(cell));
	}
	return constants;
}

/* The restrictions of one level, as on_outer of a query within it. */
static List *
outer_restrictions(const QueryLevel *inner, const List *restrictions)
{
	List *on_outer = constant_restrictions(restrictions);
	ListCell *cell;

	foreach (cell, inner->correlated ? restrictions_or_null(restrictions) : NIL)
	{
		const Restriction *restriction = lfirst(cell);

		on_outer = restriction_add(
			on_outer, restriction_about(restriction, expr_shift(restriction->expr, 1)));
	}
	return on_outer;
}

/* A function that might show its arguments must not see the rows that a security barrier hides. */
static List *
leakproof_restrictions(const List *restrictions)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if (!contain_leaked_vars((Node *) ((Restriction *) lfirst(cell))->expr))
			kept = lappend(kept, lfirst(cell));
	}
	return restrictions_fenced(kept);
}

static QueryLevel *
trace_subquery(QueryLevel *level, Index index, List *on_output, const List *restrictions)
{
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	QueryLevel *inner = level_create(level->lineage, level, rte->subquery, true);

	inner->behind_barrier |= rte->security_barrier;
	if (rte->security_barrier && on_output != NIL)
	{
		on_output = leakproof_restrictions(on_output);
		if (on_output == NIL)
			inner->stop_reason = "a security barrier keeps the slice's expression from its rows";
	}
	trace_query(inner, on_output, outer_restrictions(inner, restrictions));
	level->subqueries[index] = inner;
	return inner;
}

void
pushdown_entry(QueryLevel *level, Node **place, const List *restrictions)
{
	Index index = castNode(RangeTblRef, *place)->rtindex;
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	Bitmapset *self = bms_make_singleton((int) index);
	List *own = restrictions_within(restrictions, self);
	Restriction *declared = base_rel_declared_restriction(level, index);
	Lineage *lineage = level->lineage;

	if (rte->rtekind == RTE_RELATION)
	{
		level->references[index] =
			base_rel_create(level, place, list_concat(own, constant_restrictions(restrictions)));
		if (!level->in_group_lookup)
			lineage->references = lappend(lineage->references, level->references[index]);
		return;
	}
	if (rte->rtekind == RTE_SUBQUERY)
	{
		List *on_output = declared ? restriction_add(list_copy(own), declared) : own;
		const QueryLevel *inner =
			trace_subquery(level, index, on_output, restrictions_outside(restrictions, self));

		if (!inner->lost_restrictions && inner->within_margin == NULL)
			return;
	}

	/* Rows from here that do not matter would meet filtered rows, and might raise errors. */
	if (!level->in_group_lookup)
		lineage->stops = lappend(lineage->stops, base_rel_create(level, place, own));
}

static void
trace_operand(QueryLevel *level, const SetOperationStmt *operation, const Node *operand,
			  const List *on_output, const List *on_outer)
{
	const SetOperationStmt *inner = (const SetOperationStmt *) operand;
	List *restrictions = NIL;

	check_stack_depth();
	if (on_output != NIL)
		restrictions =
			restrictions_substitute(on_output, level_operand_columns(level, operation, operand));
	if (IsA(operand, RangeTblRef))
	{
		trace_subquery(level, ((const RangeTblRef *) operand)->rtindex, restrictions, on_outer);
		return;
	}
	restrictions = grouping_pass_set_operation(level, inner, restrictions);
	trace_operand(level, inner, inner->larg, restrictions, on_outer);
	trace_operand(level, inner, inner->rarg, restrictions, on_outer);
}

static QueryLevel *
enter_sublink(QueryLevel *level, Query *query, const char *stop_reason, bool is_joined)
{
	QueryLevel *inner = level_create(level->lineage, level, query, is_joined);

	if (!inner->in_policy && (stop_reason != NULL || !inner->correlated))
		inner->stop_reason =
			stop_reason ? stop_reason : "it is read by a subquery that is not correlated";
	return inner;
}

/* Trace each query directly within a node, unless that has been done. */
static bool
trace_queries_walker(Node *node, void *arg)
{
	const SubqueryContext *context = arg;
	QueryLevel *inner;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, trace_queries_walker, arg);
	if (level_child(context->level, node) != NULL)
		return false;
	inner = enter_sublink(context->level, (Query *) node, context->stop_reason, false);
	trace_query(inner, NIL, outer_restrictions(inner, context->restrictions));
	return false;
}

static void
pushdown_sublinks(QueryLevel *level, Node *node, const List *restrictions)
{
	SubqueryContext context = {level, restrictions, NULL};

	if (level->query->hasSubLinks && !level->in_group_lookup)
		trace_queries_walker(node, &context);
}

/* The equalities of "a IN (SELECT b ...)", with b as a column of the entry at this index. */
static List *
membership_equalities(QueryLevel *level, const SubLink *link, int index)
{
	List *equalities = NIL;
	ListCell *cell;

	foreach (cell, make_ands_implicit((Expr *) link->testexpr))
	{
		OpExpr *test = lfirst(cell);
		const Param *output = is_opclause(test) ? (Param *) expr_strip(lsecond(test->args)) : NULL;
		Expr *outer;
		Equality *equality;

		if (output == NULL || !IsA(output, Param) || output->paramkind != PARAM_SUBLINK ||
			!op_strict(test->opno) || get_mergejoin_opfamilies(test->opno) == NIL)
			continue;
		outer = level_resolve(level, linitial(test->args));
		if (!expr_is_traceable(outer))
			continue;

		equality = palloc(sizeof(Equality));
		equality->from = expr_strip(outer);
		equality->to = (Expr *) makeVar(index, (AttrNumber) output->paramid, output->paramtype,
										output->paramtypmod, output->paramcollid, 0);
		equality->opno = test->opno;
		equality->collation = test->inputcollid;
		op_input_types(test->opno, &equality->from_type, &equality->to_type);
		equalities = lappend(equalities, equality);
	}
	return equalities;
}

/* Where NULL counts as false, as in a conjunct, IN needs only the rows that can match. */
void
pushdown_condition(QueryLevel *level, Node *condition, const List *restrictions)
{
	const SubLink *link = (SubLink *) condition;
	const SubLink *exists =
		is_notclause(condition) ? (SubLink *) get_notclausearg(condition) : link;

	if (level->in_group_lookup)
		return;
	if (IsA(exists, SubLink) && exists->subLinkType == EXISTS_SUBLINK)
	{
		QueryLevel *inner = enter_sublink(level, (Query *) exists->subselect, NULL, true);

		trace_query(inner, NIL, outer_restrictions(inner, restrictions));
	}

	if (IsA(link, SubLink) && link->subLinkType == ANY_SUBLINK)
	{
		int index = list_length(level->query->rtable) + 1;
		Bitmapset *self = bms_make_singleton(index);
		List *equalities = membership_equalities(level, link, index);
		List *on_output =
			list_concat(restrictions_within(restrictions_close(restrictions, equalities), self),
						semijoin_restrictions(level, equalities, self));
		QueryLevel *inner = level_create(level->lineage, level, (Query *) link->subselect, false);

		trace_query(inner, on_output, outer_restrictions(inner, restrictions));
	}
	pushdown_sublinks(level, condition, restrictions);
}

/* Push nothing into a row policy: a semi-join would miss the rows that a change has just hidden. */
static void
trace_policies(QueryLevel *level)
{
	SubqueryContext context = {level, NIL, NULL};
	const char *stop_reason = level->stop_reason;
	bool in_policy = level->in_policy;
	ListCell *cell;

	level->in_policy = true;
	level->stop_reason = "a row policy reads it";
	foreach (cell, level->query->rtable)
		trace_queries_walker((Node *) lfirst_node(RangeTblEntry, cell)->securityQuals, &context);
	level->in_policy = in_policy;
	level->stop_reason = stop_reason;
}

static void
trace_remaining_queries(QueryLevel *level, const List *on_outer)
{
	SubqueryContext context = {level, on_outer, NULL};
	ListCell *cell;

	trace_policies(level);
	foreach (cell, level->query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		context.stop_reason = cte->cterecursive ? "it is read by a recursive query"
												: "it is read by a WITH query that must run whole";
		trace_queries_walker(cte->ctequery, &context);
	}
	context.stop_reason = NULL;
	query_tree_walker(level->query, trace_queries_walker, &context, QTW_IGNORE_JOINALIASES);
}

static void
trace_query(QueryLevel *level, const List *on_output, const List *on_outer)
{
	Query *query = level->query;
	List *restrictions = grouping_pass_select(level, on_output);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (query->setOperations != NULL)
		trace_operand(level, (SetOperationStmt *) query->setOperations, query->setOperations,
					  restrictions, on_outer);
	else
	{
		Node *from = (Node *) query->jointree;

		restrictions = list_concat(restrictions, group_lookup_choices(level, restrictions));
		restrictions = join_trace(level, &from, NULL, list_concat(restrictions, on_outer));
		if (query->groupingSets == NIL)
		{
			pushdown_sublinks(level, (Node *) query->targetList, restrictions);
			pushdown_sublinks(level, query->havingQual, restrictions);
		}
	}
	if (!level->in_group_lookup)
		trace_remaining_queries(level, on_outer);
}

typedef struct NumberingContext
{
	const List *references;
	int count;
} NumberingContext;

static bool
number_reference(Node *node, void *arg)
{
	NumberingContext *numbering = arg;
	ListCell *cell;

	foreach (cell, IsA(node, RangeTblEntry) ? numbering->references : NIL)
	{
		BaseRelRef *reference = lfirst(cell);

		if ((Node *) reference->rte == node)
			reference->number = ++numbering->count;
	}
	return false;
}

/* Whether a node may leave some of its input rows out of the result. */
static bool
is_condition(Node *node, void *arg)
{
	const Query *query = (Query *) node;

	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->securityQuals != NIL;
	if (IsA(node, SetOperationStmt))
		return ((SetOperationStmt *) node)->op != SETOP_UNION;
	return IsA(node, JoinExpr) || IsA(node, SubLink) ||
		   (IsA(node, Query) &&
			(query->jointree->quals != NULL || query->havingQual != NULL || query->hasTargetSRFs ||
			 query->distinctClause != NIL || list_length(query->jointree->fromlist) > 1));
}

Lineage *
lineage_trace(const Query *tree, const List *columns, const Bitmapset *nullable,
			  const TimeColumn *time, bool full_search)
{
	Lineage *lineage = palloc0(sizeof(Lineage));
	List *on_output = NIL;
	ListCell *cell;

	lineage->tree = copyObjectImpl(tree);
	lineage->time = time;
	lineage->full_search = full_search;
	lineage->has_conditions = tree_visit(tree, is_condition, NULL);
	inline_with_queries(lineage->tree);
	foreach (cell, columns)
	{
		Var *output = makeVarFromTargetEntry(1, list_nth(tree->targetList, lfirst_int(cell) - 1));
		Restriction *restriction = palloc0(sizeof(Restriction));

		restriction->expr = (Expr *) output;
		restriction->column = foreach_current_index(cell);
		restriction->how = comparison_for(restriction->expr);
		restriction->accepts_null = bms_is_member(restriction->column, nullable);
		restriction->is_time = time != NULL;
		on_output = lappend(on_output, restriction);
		lineage->outputs = lappend(lineage->outputs, output);
	}
	lineage->top = level_create(lineage, NULL, lineage->tree, false);
	trace_query(lineage->top, on_output, NIL);
	tree_visit(lineage->tree, number_reference, &(NumberingContext){lineage->references, 0});
	return lineage;
}

Lineage *
lineage_of_time(const Query *tree, const TimeColumn *time, bool nullable)
{
	return lineage_trace(tree, list_make1_int(time->column),
						 nullable ? bms_make_singleton(0) : NULL, time, true);
}

Lineage *
lineage_of_keys(const Query *tree, const List *columns, const Bitmapset *nullable)
{
	return lineage_trace(tree, columns, nullable, NULL, true);
}
