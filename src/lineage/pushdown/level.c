/*
 * level.c
 *	  The queries within a query, and what their columns stand for.
 *
 * A rule passes each expression through level_resolve before it compares it with a restriction's.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "parser/parse_coerce.h"
#include "parser/parsetree.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"
#include "util/compat.h"

static bool
has_outer_column(Node *node, void *arg)
{
	Index *depth = arg;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup >= *depth;
	if (!IsA(node, Query))
		return expression_tree_walker(node, has_outer_column, arg);

	CHECK_FOR_INTERRUPTS();
	(*depth)++;
	found = query_tree_walker((Query *) node, has_outer_column, arg, QTW_IGNORE_JOINALIASES);
	(*depth)--;
	return found;
}

/* Only a sublink or a LATERAL subquery can bring outer columns in. */
static bool
reads_outer_columns(const QueryLevel *parent, Query *query)
{
	bool possible = parent->correlated || parent->query->hasSubLinks;
	Index depth = 0;
	ListCell *cell;

	foreach (cell, parent->query->rtable)
		possible |= lfirst_node(RangeTblEntry, cell)->lateral;
	return possible && has_outer_column((Node *) query, &depth);
}

QueryLevel *
level_create(Lineage *lineage, QueryLevel *parent, Query *query, bool is_joined)
{
	QueryLevel *level = palloc0(sizeof(QueryLevel));
	int slots = list_length(query->rtable) + 1;
	bool reads_outer;

	level->lineage = lineage;
	level->parent = parent;
	level->query = query;
	level->subqueries = palloc0(slots * sizeof(QueryLevel *));
	level->references = palloc0(slots * sizeof(BaseRelRef *));
	if (parent == NULL)
		return level;

	parent->children = lappend(parent->children, level);
	level->stop_reason = parent->stop_reason;
	level->in_policy = parent->in_policy;
	level->behind_barrier = parent->behind_barrier;
	level->in_group_lookup = parent->in_group_lookup;

	reads_outer = reads_outer_columns(parent, query);
	if (reads_outer)
		level->per_row = parent->per_row || !is_joined || !tree_is_plain(query);
	else
		level->per_row = parent->per_row && query->limitOffset == NULL;
	level->correlated =
		reads_outer || level->per_row || (parent->correlated && tree_is_plain(query));
	return level;
}

/* The same query in the same place, with nothing traced.  Its parent does not know of it. */
QueryLevel *
level_create_group_lookup(const QueryLevel *level)
{
	QueryLevel *copy = level_create(level->lineage, NULL, level->query, false);

	copy->parent = level->parent;
	copy->behind_barrier = level->behind_barrier;
	copy->in_group_lookup = true;
	return copy;
}

static bool
add_nullable(Node *node, void *arg)
{
	Bitmapset **entries = arg;
	const JoinExpr *join = (JoinExpr *) node;

	if (node == NULL || !(IsA(node, List) || IsA(node, FromExpr) || IsA(node, JoinExpr)))
		return false;
	if (IsA(node, JoinExpr) && (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL))
		*entries = bms_join(*entries, join_relations(join->rarg));
	if (IsA(node, JoinExpr) && (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL))
		*entries = bms_join(*entries, join_relations(join->larg));
	return expression_tree_walker(node, add_nullable, arg);
}

Bitmapset *
level_nullable_entries(const QueryLevel *level)
{
	Bitmapset *entries = NULL;

	add_nullable((Node *) level->query->jointree, &entries);
	return entries;
}

QueryLevel *
level_ancestor(QueryLevel *level, Index levels_up)
{
	while (levels_up-- > 0)
		level = level->parent;
	return level;
}

QueryLevel *
level_child(const QueryLevel *level, const Node *query)
{
	ListCell *cell;

	foreach (cell, level->children)
	{
		if ((Node *) ((QueryLevel *) lfirst(cell))->query == query)
			return lfirst(cell);
	}
	return NULL;
}

static Node *
resolve_aliases(Node *node, void *level)
{
	Var *column = (Var *) node;
	const Query *holder;
	List *aliases;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, resolve_aliases, level);

	check_stack_depth();
	holder = level_ancestor(level, column->varlevelsup)->query;
	aliases = rte_column_aliases(rt_fetch(column->varno, holder->rtable));
	if (aliases != NIL && column->varattno > 0)
		return resolve_aliases(
			(Node *) expr_shift(list_nth(aliases, column->varattno - 1), (int) column->varlevelsup),
			level);

	column = copyObjectImpl(column);
	var_forget_outer_joins(column);
	return (Node *) column;
}

Expr *
level_resolve(QueryLevel *level, const Expr *expr)
{
	return (Expr *) resolve_aliases((Node *) expr, level);
}

List *
level_outputs(QueryLevel *level)
{
	ListCell *cell;

	foreach (cell, level->outputs == NIL ? tree_outputs(level->query) : NIL)
		level->outputs =
			lappend(level->outputs, level_resolve(level, lfirst_node(TargetEntry, cell)->expr));
	return level->outputs;
}

static Var *
operand_column(const QueryLevel *level, const Node *operand, int position)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) operand;
	const RangeTblEntry *rte;

	if (IsA(operand, SetOperationStmt))
		return makeVar(1, (AttrNumber) (position + 1), list_nth_oid(operation->colTypes, position),
					   list_nth_int(operation->colTypmods, position),
					   list_nth_oid(operation->colCollations, position), 0);
	rte = rt_fetch(((const RangeTblRef *) operand)->rtindex, level->query->rtable);
	return makeVarFromTargetEntry(1, list_nth(rte->subquery->targetList, position));
}

/* The columns of a set operation, as casts of those of one operand, which are Vars of entry 1. */
List *
level_operand_columns(const QueryLevel *level, const SetOperationStmt *operation,
					  const Node *operand)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, operation->colTypes)
	{
		Node *column = (Node *) operand_column(level, operand, foreach_current_index(cell));

		column = coerce_to_common_type(NULL, column, lfirst_oid(cell), "UNION");
		if (!IsA(column, Var))
			exprSetCollation(column,
							 list_nth_oid(operation->colCollations, foreach_current_index(cell)));
		columns = lappend(columns, column);
	}
	return columns;
}
