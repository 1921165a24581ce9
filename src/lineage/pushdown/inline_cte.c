/*
 * inline_cte.c
 *	  Putting a copy of a WITH query in place of each reference to it.
 *
 * Each copy can then be filtered for what its own reader needs.  A WITH query stays as it is if two
 * runs of it could differ, or if the copies would make the tree too large.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

/* How many range table entries the extra copies may add to one tree. */
#define MAX_ADDED_ENTRIES 500

typedef struct InlineCteContext
{
	const CommonTableExpr *cte;
	int levels_up;
} InlineCteContext;

static bool
replace_references(Node *node, void *arg)
{
	InlineCteContext *context = arg;
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	check_stack_depth();
	if (IsA(node, Query))
	{
		context->levels_up++;
		query_tree_walker((Query *) node, replace_references, arg, QTW_EXAMINE_RTES_AFTER);
		context->levels_up--;
		return false;
	}
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, replace_references, arg);

	if (rte->rtekind == RTE_CTE && (int) rte->ctelevelsup == context->levels_up &&
		strcmp(rte->ctename, context->cte->ctename) == 0)
	{
		rte->rtekind = RTE_SUBQUERY;
		rte->subquery = copyObjectImpl(context->cte->ctequery);
		IncrementVarSublevelsUp((Node *) rte->subquery, context->levels_up, 1);
		rte->ctename = NULL;
		rte->ctelevelsup = 0;
		rte->coltypes = rte->coltypmods = rte->colcollations = NIL;
	}
	return false;
}

static bool
count_entry(Node *node, void *count)
{
	*(int *) count += IsA(node, RangeTblEntry);
	return false;
}

static bool
must_be_read_once(Node *node, void *arg)
{
	return IsA(node, TableSampleClause) ||
		   (IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->self_reference);
}

static bool
can_inline(const CommonTableExpr *cte, int *budget)
{
	int size = 1;

	if (cte->cterecursive || contain_volatile_functions(cte->ctequery))
		return false;
	if (cte->cterefcount <= 1)
		return true;
	if (tree_has_limit((Query *) cte->ctequery) ||
		tree_visit(cte->ctequery, must_be_read_once, NULL))
		return false;
	tree_visit(cte->ctequery, count_entry, &size);
	if ((int64) size * (cte->cterefcount - 1) > *budget)
		return false;
	*budget -= size * (cte->cterefcount - 1);
	return true;
}

/* A WITH query that is run apart computes its columns only for the rows that it keeps. */
static bool
needs_fence(const CommonTableExpr *cte)
{
	bool runs_apart = cte->ctematerialized == CTEMaterializeAlways ||
					  (cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1);

	return runs_apart && !expr_cannot_fail((Expr *) ((Query *) cte->ctequery)->targetList);
}

/* Outer and earlier WITH queries go first, so each one's count of references is still right. */
static bool
inline_in_query(Node *node, void *budget)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (!IsA(node, Query))
		return false;
	foreach (cell, list_copy(query->cteList))
	{
		CommonTableExpr *cte = lfirst(cell);
		InlineCteContext context = {cte, -1};

		if (!can_inline(cte, budget))
			continue;
		if (needs_fence(cte))
			tree_fence((Query *) cte->ctequery);
		query->cteList = list_delete_ptr(query->cteList, cte);
		replace_references(node, &context);
	}
	return false;
}

void
inline_with_queries(Query *tree)
{
	int budget = MAX_ADDED_ENTRIES;

	tree_visit(tree, inline_in_query, &budget);
}
