/*
 * pushdown.c
 *	  Carrying facts from a query into the queries within it.
 *
 * A query is entered with two lists.  Its demands are facts about its own output columns.  Its
 * surroundings are facts about the outer row for which it is run, and about constants; they hold
 * whatever the query does with its rows, and reach its tables by the equalities that correlate it.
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

typedef struct Sweep
{
	QueryLevel *level;
	const List *restrictions;
	const char *obstacle;
} Sweep;

static void trace_query(QueryLevel *level, const List *demands, const List *surroundings);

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

/* Facts of one level, as the surroundings of a query within it. */
static List *
surroundings_from(const QueryLevel *inner, const List *restrictions)
{
	List *surroundings = constant_restrictions(restrictions);
	ListCell *cell;

	foreach (cell, inner->correlated ? restrictions_or_null(restrictions) : NIL)
	{
		const Restriction *restriction = lfirst(cell);

		surroundings = restriction_add(
			surroundings, restriction_about(restriction, expr_shift(restriction->expr, 1)));
	}
	return surroundings;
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
trace_subquery(QueryLevel *level, Index index, List *demands, const List *restrictions)
{
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	QueryLevel *inner = level_create(level->lineage, level, rte->subquery, true);

	inner->guarded |= rte->security_barrier;
	if (rte->security_barrier && demands != NIL)
	{
		demands = leakproof_restrictions(demands);
		if (demands == NIL)
			inner->obstacle = "a security barrier keeps the slice's expression from its rows";
	}
	trace_query(inner, demands, surroundings_from(inner, restrictions));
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
	Restriction *vouched = base_rel_vouched_fact(level, index);
	Lineage *lineage = level->lineage;

	if (rte->rtekind == RTE_RELATION)
	{
		level->references[index] =
			base_rel_create(level, place, list_concat(own, constant_restrictions(restrictions)));
		if (!level->scouting)
			lineage->references = lappend(lineage->references, level->references[index]);
		return;
	}
	if (rte->rtekind == RTE_SUBQUERY)
	{
		List *demands = vouched ? restriction_add(list_copy(own), vouched) : own;
		const QueryLevel *inner =
			trace_subquery(level, index, demands, restrictions_outside(restrictions, self));

		if (!inner->lost_restrictions && inner->within_margin == NULL)
			return;
	}

	/* Rows from here that do not matter would meet filtered rows, and might raise errors. */
	if (!level->scouting)
		lineage->stops = lappend(lineage->stops, base_rel_create(level, place, own));
}

static void
trace_operand(QueryLevel *level, const SetOperationStmt *operation, const Node *operand,
			  const List *demands, const List *surroundings)
{
	const SetOperationStmt *inner = (const SetOperationStmt *) operand;
	List *restrictions = NIL;

	check_stack_depth();
	if (demands != NIL)
		restrictions =
			restrictions_substitute(demands, level_operand_columns(level, operation, operand));
	if (IsA(operand, RangeTblRef))
	{
		trace_subquery(level, ((const RangeTblRef *) operand)->rtindex, restrictions, surroundings);
		return;
	}
	restrictions = grouping_step_pass_set_operation(level, inner, restrictions);
	trace_operand(level, inner, inner->larg, restrictions, surroundings);
	trace_operand(level, inner, inner->rarg, restrictions, surroundings);
}

static QueryLevel *
enter_sublink(QueryLevel *level, Query *query, const char *obstacle, bool is_joined)
{
	QueryLevel *inner = level_create(level->lineage, level, query, is_joined);

	if (!inner->sealed && (obstacle != NULL || !inner->correlated))
		inner->obstacle = obstacle ? obstacle : "it is read by a subquery that is not correlated";
	return inner;
}

/* Trace each query directly within a node, unless that has been done. */
static bool
sweep_queries(Node *node, void *arg)
{
	const Sweep *sweep = arg;
	QueryLevel *inner;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, sweep_queries, arg);
	if (level_child(sweep->level, node) != NULL)
		return false;
	inner = enter_sublink(sweep->level, (Query *) node, sweep->obstacle, false);
	trace_query(inner, NIL, surroundings_from(inner, sweep->restrictions));
	return false;
}

void
pushdown_sublinks(QueryLevel *level, Node *node, const List *restrictions)
{
	Sweep sweep = {level, restrictions, NULL};

	if (level->query->hasSubLinks && !level->scouting)
		sweep_queries(node, &sweep);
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

	if (level->scouting)
		return;
	if (IsA(exists, SubLink) && exists->subLinkType == EXISTS_SUBLINK)
	{
		QueryLevel *inner = enter_sublink(level, (Query *) exists->subselect, NULL, true);

		trace_query(inner, NIL, surroundings_from(inner, restrictions));
	}

	if (IsA(link, SubLink) && link->subLinkType == ANY_SUBLINK)
	{
		int index = list_length(level->query->rtable) + 1;
		Bitmapset *self = bms_make_singleton(index);
		List *equalities = membership_equalities(level, link, index);
		List *demands =
			list_concat(restrictions_within(restrictions_close(restrictions, equalities), self),
						origin_lookup_facts(level, equalities, self));
		QueryLevel *inner = level_create(level->lineage, level, (Query *) link->subselect, false);

		trace_query(inner, demands, surroundings_from(inner, restrictions));
	}
	pushdown_sublinks(level, condition, restrictions);
}

/* A look-up through a table would miss the rows that a change has just hidden from its policy. */
static void
trace_policies(QueryLevel *level)
{
	Sweep sweep = {level, NIL, NULL};
	const char *obstacle = level->obstacle;
	bool sealed = level->sealed;
	ListCell *cell;

	level->sealed = true;
	level->obstacle = "a row policy reads it";
	foreach (cell, level->query->rtable)
		sweep_queries((Node *) lfirst_node(RangeTblEntry, cell)->securityQuals, &sweep);
	level->sealed = sealed;
	level->obstacle = obstacle;
}

static void
trace_remaining_queries(QueryLevel *level, const List *surroundings)
{
	Sweep sweep = {level, surroundings, NULL};
	ListCell *cell;

	trace_policies(level);
	foreach (cell, level->query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		sweep.obstacle = cte->cterecursive ? "it is read by a recursive query"
										   : "it is read by a WITH query that must run whole";
		sweep_queries(cte->ctequery, &sweep);
	}
	sweep.obstacle = NULL;
	query_tree_walker(level->query, sweep_queries, &sweep, QTW_IGNORE_JOINALIASES);
}

static void
trace_query(QueryLevel *level, const List *demands, const List *surroundings)
{
	Query *query = level->query;
	List *restrictions = grouping_step_pass_select(level, demands);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (query->setOperations != NULL)
		trace_operand(level, (SetOperationStmt *) query->setOperations, query->setOperations,
					  restrictions, surroundings);
	else
	{
		Node *from = (Node *) query->jointree;

		restrictions = list_concat(restrictions, group_lookup_choices(level, restrictions));
		restrictions = join_trace(level, &from, NULL, list_concat(restrictions, surroundings));
		if (query->groupingSets == NIL)
		{
			pushdown_sublinks(level, (Node *) query->targetList, restrictions);
			pushdown_sublinks(level, query->havingQual, restrictions);
		}
	}
	if (!level->scouting)
		trace_remaining_queries(level, surroundings);
}

typedef struct Numbering
{
	const List *references;
	int count;
} Numbering;

static bool
number_reference(Node *node, void *arg)
{
	Numbering *numbering = arg;
	ListCell *cell;

	foreach (cell, IsA(node, RangeTblEntry) ? numbering->references : NIL)
	{
		BaseRelRef *reference = lfirst(cell);

		if ((Node *) reference->rte == node)
			reference->number = ++numbering->count;
	}
	return false;
}

/* Whether some rows that go into a step may have no part in what comes out. */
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

static Lineage *
trace_tree(const Query *tree, const List *columns, const Bitmapset *nullable,
		   const TimeColumn *time, bool goes_far)
{
	Lineage *lineage = palloc0(sizeof(Lineage));
	List *demands = NIL;
	ListCell *cell;

	lineage->tree = copyObjectImpl(tree);
	lineage->time = time;
	lineage->goes_far = goes_far;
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
		demands = lappend(demands, restriction);
		lineage->outputs = lappend(lineage->outputs, output);
	}
	lineage->top = level_create(lineage, NULL, lineage->tree, false);
	trace_query(lineage->top, demands, NIL);
	tree_visit(lineage->tree, number_reference, &(Numbering){lineage->references, 0});
	return lineage;
}

Lineage *
lineage_of_time(const Query *tree, const TimeColumn *time, bool nullable)
{
	return trace_tree(tree, list_make1_int(time->column), nullable ? bms_make_singleton(0) : NULL,
					  time, true);
}

Lineage *
lineage_of_keys(const Query *tree, const List *columns, const Bitmapset *nullable)
{
	return trace_tree(tree, columns, nullable, NULL, true);
}

Lineage *
lineage_of_near_keys(const Query *tree, const List *columns, const Bitmapset *nullable)
{
	return trace_tree(tree, columns, nullable, NULL, false);
}
