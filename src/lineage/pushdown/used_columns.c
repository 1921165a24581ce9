/*
 * used_columns.c
 *	  Which columns of each source matter to the result.
 *
 * A view or a subquery may select many more columns than its reader uses.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"
#include "util/compat.h"

#define ALL_COLUMNS 0

static bool use_expr(Node *node, void *level);

static void
use_output(QueryLevel *level, AttrNumber column)
{
	ListCell *cell;

	check_stack_depth();
	if (bms_is_member(column, level->used))
		return;
	level->used = bms_add_member(level->used, column);

	for (int index = 1; index <= list_length(level->query->rtable); index++)
	{
		if (level->query->setOperations != NULL && level->subqueries[index] != NULL)
			use_output(level->subqueries[index], column);
	}
	foreach (cell, level->query->targetList)
	{
		if (column == ALL_COLUMNS || lfirst_node(TargetEntry, cell)->resno == column)
			use_expr(lfirst(cell), level);
	}
}

static void
use_stored_column(BaseRelRef *reference, const Var *column)
{
	ListCell *cell;

	if (column->varattno <= 0)
	{
		reference->read = bms_add_member(reference->read, ALL_COLUMNS);
		return;
	}
	foreach (cell, expr_columns(expr_on_stored_columns(
					   expr_shift((const Expr *) column, -(int) column->varlevelsup),
					   reference->rte, reference->index)))
		reference->read = bms_add_member(reference->read, Max(((Var *) lfirst(cell))->varattno, 0));
}

static void
use_column(QueryLevel *level, const Var *column)
{
	QueryLevel *holder = level_ancestor(level, column->varlevelsup);
	List *aliases = rte_column_aliases(rt_fetch(column->varno, holder->query->rtable));

	if (holder->references[column->varno] != NULL)
		use_stored_column(holder->references[column->varno], column);
	else if (holder->subqueries[column->varno] != NULL)
		use_output(holder->subqueries[column->varno], Max(column->varattno, ALL_COLUMNS));
	else if (aliases != NIL)
		use_expr(column->varattno > 0 ? list_nth(aliases, column->varattno - 1) : (void *) aliases,
				 holder);
}

static bool
use_expr(Node *node, void *level)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		use_column(level, (Var *) node);
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXISTS_SUBLINK)
		return false;
	if (IsA(node, Query) && level_child(level, node) != NULL)
		use_output(level_child(level, node), ALL_COLUMNS);
	return expression_tree_walker(node, use_expr, level);
}

static bool
only_appends(const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;

	check_stack_depth();
	return node == NULL || IsA(node, RangeTblRef) ||
		   (operation->op == SETOP_UNION && operation->all && only_appends(operation->larg) &&
			only_appends(operation->rarg));
}

/* Use what decides which rows a query has, whichever of its columns are read. */
static void
use_rows(QueryLevel *level)
{
	Query clauses = *level->query;
	ListCell *cell;

	check_stack_depth();
	clauses.targetList = NIL;
	query_tree_walker(&clauses, use_expr, level, QTW_IGNORE_RT_SUBQUERIES | QTW_IGNORE_JOINALIASES);
	if (!only_appends(level->query->setOperations))
		use_output(level, ALL_COLUMNS);
	foreach (cell, level->query->targetList)
	{
		const TargetEntry *entry = lfirst(cell);

		if (entry->ressortgroupref != 0 || expression_returns_set((Node *) entry->expr))
			use_output(level, entry->resno);
	}
	foreach (cell, level->children)
		use_rows(lfirst(cell));
}

void
used_columns_find(Lineage *lineage)
{
	ListCell *cell;

	foreach (cell, tree_outputs(lineage->tree))
		use_output(lineage->top, lfirst_node(TargetEntry, cell)->resno);
	use_rows(lineage->top);
}

/* The deparser leaves junk columns out, and the others keep their numbers. */
static void
drop_unused_columns(QueryLevel *level)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, bms_is_member(0, level->used) ? NIL : level->query->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if (bms_is_member(entry->resno, level->used))
			continue;
		entry->resjunk = true;
		entry->expr = (Expr *) makeBoolConst(false, true);
	}
	foreach (cell, level->children)
		drop_unused_columns(lfirst(cell));
}

Query *
used_columns_prune(const Query *tree)
{
	Lineage *lineage = lineage_of_keys(tree, NIL, NULL);

	used_columns_find(lineage);
	drop_unused_columns(lineage->top);
	return lineage->tree;
}
