/*
 * aggregation.c
 *	  Where a query makes one row of several, and of how many.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "analyze/history/aggregation.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"
#include "util/compat.h"

static bool
is_grouping_step(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL;
}

static bool
combines_rows(Node *node, void *arg)
{
	const Query *query = (const Query *) node;

	return IsA(node, Query) && (is_grouping_step(query) || query->hasWindowFuncs ||
								query->distinctClause != NIL || query->setOperations != NULL);
}

bool
grouping_combines_rows(const Query *tree)
{
	return tree_visit(tree, combines_rows, NULL);
}

static bool
is_outer_join(Node *node, void *arg)
{
	return IsA(node, JoinExpr) && IS_OUTER_JOIN(((JoinExpr *) node)->jointype);
}

static bool
groups_rows(Node *node, void *arg)
{
	return IsA(node, Query) && is_grouping_step((Query *) node);
}

bool
grouping_is_outer_joined(const Query *tree)
{
	return tree_visit(tree, groups_rows, NULL) && tree_visit(tree, is_outer_join, NULL);
}

/* levels is how many queries lie around the node, within the one that is asked about. */
static bool
reads_outer_query(Node *node, void *levels)
{
	Index *depth = levels;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup >= *depth;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_CTE &&
			   ((RangeTblEntry *) node)->ctelevelsup >= *depth;
	if (!IsA(node, Query))
		return expression_tree_walker(node, reads_outer_query, levels);
	(*depth)++;
	found = query_tree_walker((Query *) node, reads_outer_query, levels, QTW_EXAMINE_RTES_BEFORE);
	(*depth)--;
	return found;
}

static Expr *
count_of_rows(void)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = F_COUNT_;
	count->aggtype = INT8OID;
	count->aggstar = true;
	count->aggkind = AGGKIND_NORMAL;
	count->aggsplit = AGGSPLIT_SIMPLE;
	count->aggno = count->aggtransno = count->location = -1;
	return (Expr *) count;
}

static bool
make_join_inner(Node *node, void *arg)
{
	if (IsA(node, JoinExpr))
		((JoinExpr *) node)->jointype = JOIN_INNER;
	else if (IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->rtekind == RTE_JOIN)
		((RangeTblEntry *) node)->jointype = JOIN_INNER;
	else if (IsA(node, Var))
		var_forget_outer_joins((Var *) node);
	return false;
}

static bool
add_input_count(Node *node, void *queries)
{
	Query *query;
	ListCell *cell;

	if (!groups_rows(node, NULL) || reads_outer_query(node, &(Index){0}))
		return false;
	query = copyObjectImpl(node);
	query->canSetTag = query->hasAggs = true;
	query->havingQual = query->limitCount = query->limitOffset = NULL;
	query->limitOption = LIMIT_OPTION_COUNT;
	query->distinctClause = query->sortClause = NIL;
	query->hasDistinctOn = false;
	foreach (cell, query->targetList)
		lfirst_node(TargetEntry, cell)->resjunk = false;
	tree_add_output(query, count_of_rows(), "count");
	*(List **) queries = lappend(*(List **) queries, query);

	/* An outer join gives one row both for one match and for none. */
	if (tree_visit(query, is_outer_join, NULL))
	{
		query = copyObjectImpl(query);
		(void) tree_visit(query, make_join_inner, NULL);
		*(List **) queries = lappend(*(List **) queries, query);
	}
	return false;
}

List *
grouping_input_counts(const Query *tree)
{
	Query *inlined = copyObjectImpl(tree);
	List *queries = NIL;

	inline_with_queries(inlined);
	(void) tree_visit(inlined, add_input_count, &queries);
	return queries;
}
