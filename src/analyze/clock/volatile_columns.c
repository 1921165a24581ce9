/*
 * volatile_columns.c
 *	  Which outputs of a query differ when the same rows are read again.
 *
 * Lineage does not serve here: it stops at a WITH query that calls a volatile function, and that is
 * just where such a column may come from.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"

#include "analyze/clock/clock_use.h"
#include "analyze/clock/volatile_columns.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"
#include "util/compat.h"

/* One query of the tree.  Each is examined once, however many columns lead to it. */
typedef struct Nest
{
	const Query *query;
	struct Nest *parent;
	List *children;
	Bitmapset *nullable; /* the entries that an outer join may lack */
	ColumnVolatility *outputs;
} Nest;

/* What one expression is made of. */
typedef struct Makeup
{
	Nest *nest;
	bool has_stamp;
	bool reads_rows;
	ColumnVolatility drift;
} Makeup;

static ColumnVolatility *examine_query(Nest *nest);
static ColumnVolatility examine_expr(Nest *nest, Node *expr);

static Nest *
ancestor(Nest *nest, Index levels_up)
{
	while (levels_up-- > 0)
		nest = nest->parent;
	return nest;
}

static const ColumnVolatility *
outputs_of(Nest *parent, const Query *query)
{
	Nest *nest;
	ListCell *cell;

	foreach (cell, parent->children)
	{
		if (((Nest *) lfirst(cell))->query == query)
			return ((Nest *) lfirst(cell))->outputs;
	}
	nest = palloc(sizeof(Nest));
	*nest = (Nest){query, parent};
	nest->outputs = examine_query(nest);
	parent->children = lappend(parent->children, nest);
	return nest->outputs;
}

static const ColumnVolatility *
outputs_of_with_query(Nest *holder, const char *name)
{
	ListCell *cell;

	foreach (cell, holder->query->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, name) == 0)
			return outputs_of(holder, castNode(Query, cte->ctequery));
	}
	elog(ERROR, "could not find WITH query \"%s\"", name);
}

static ColumnVolatility
examine_entry(Nest *holder, const RangeTblEntry *rte, int index)
{
	if (rte->rtekind == RTE_SUBQUERY)
		return outputs_of(holder, rte->subquery)[index];
	if (rte->rtekind == RTE_CTE && !rte->self_reference)
		return outputs_of_with_query(ancestor(holder, rte->ctelevelsup), rte->ctename)[index];
	if (rte_column_aliases(rte) != NIL)
		return examine_expr(holder, list_nth(rte_column_aliases(rte), index));
	return (ColumnVolatility){0};
}

static ColumnVolatility
examine_column(Nest *nest, Var *column)
{
	Nest *holder = ancestor(nest, column->varlevelsup);
	const RangeTblEntry *rte = rt_fetch(column->varno, holder->query->rtable);
	ColumnVolatility drift = {0};

	if (column->varattno > 0)
		drift = examine_entry(holder, rte, column->varattno - 1);
	drift.may_be_unset |= drift.is_stamp && bms_is_member(column->varno, holder->nullable);
	if (drift.is_stamp || drift.is_fleeting || drift.is_copy)
		return drift;

	drift = (ColumnVolatility){.is_copy = true};
	if (TypeCategory(column->vartype) != TYPCATEGORY_DATETIME)
		drift.inputs = list_make1(
			column->varattno > 0 ? list_nth(rte->eref->colnames, column->varattno - 1) : column);
	return drift;
}

static void
add_part(ColumnVolatility *whole, ColumnVolatility part)
{
	whole->may_be_unset |= part.may_be_unset;
	whole->is_fleeting |= part.is_fleeting;
	whole->inputs = list_concat_unique_ptr(whole->inputs, part.inputs);
}

static bool
asks_for_match(Nest *nest, const Node *node)
{
	return IsA(node, NullTest) && IsA(((NullTest *) node)->arg, Var) &&
		   examine_column(nest, (Var *) ((NullTest *) node)->arg).may_be_unset;
}

static bool
add_to_makeup(Node *node, void *arg)
{
	Makeup *makeup = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		ColumnVolatility drift = examine_column(makeup->nest, (Var *) node);

		makeup->has_stamp |= drift.is_stamp;
		makeup->reads_rows |= !drift.is_stamp;
		add_part(&makeup->drift, drift);
		return false;
	}
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXPR_SUBLINK)
		add_part(&makeup->drift,
				 outputs_of(makeup->nest, castNode(Query, ((SubLink *) node)->subselect))[0]);
	makeup->reads_rows |= IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
						  IsA(node, WindowFunc) || asks_for_match(makeup->nest, node);
	makeup->drift.is_fleeting |= node_is_time_or_random(node);
	return expression_tree_walker(node, add_to_makeup, arg);
}

static ColumnVolatility
examine_expr(Nest *nest, Node *expr)
{
	Makeup makeup = {nest};

	if (expr != NULL && IsA(expr, Var))
		return examine_column(nest, (Var *) expr);
	add_to_makeup(expr, &makeup);
	if (makeup.reads_rows || expression_returns_set(expr))
		makeup.drift.may_be_unset = false;
	else
	{
		makeup.drift.is_stamp = makeup.has_stamp || contain_mutable_functions(expr);
		makeup.drift.is_fleeting |= contain_volatile_functions(expr);
	}
	return makeup.drift;
}

/* A value that is merely not immutable, such as to_jsonb('eu'), may tell the operands apart. */
static ColumnVolatility
examine_operands(Nest *nest, int index)
{
	ColumnVolatility drift = {.is_stamp = true, .is_copy = true};
	ListCell *cell;

	foreach (cell, nest->query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);
		ColumnVolatility operand;

		if (rte->rtekind != RTE_SUBQUERY)
			continue;
		operand = outputs_of(nest, rte->subquery)[index];
		drift.is_stamp &= operand.is_stamp && operand.is_fleeting;
		drift.is_copy &= operand.is_copy;
		add_part(&drift, operand);
	}
	drift.may_be_unset &= drift.is_stamp;
	return drift;
}

static ColumnVolatility *
examine_query(Nest *nest)
{
	const List *outputs = tree_outputs(nest->query);
	ColumnVolatility *drifts = palloc(list_length(outputs) * sizeof(ColumnVolatility));

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	nest->nullable =
		level_nullable_entries(&(QueryLevel){.query = unconstify(Query *, nest->query)});
	for (int i = 0; i < list_length(outputs); i++)
		drifts[i] = nest->query->setOperations != NULL
						? examine_operands(nest, i)
						: examine_expr(nest, (Node *) list_nth_node(TargetEntry, outputs, i)->expr);
	return drifts;
}

ColumnVolatility *
volatility_of_outputs(const Query *query)
{
	return examine_query(&(Nest){query});
}

bool
volatility_hides_values(const ColumnVolatility *drifts, int count, int index)
{
	const List *hidden = drifts[index].inputs;

	for (int i = 0; i < count; i++)
	{
		if (drifts[i].is_copy)
			hidden = list_difference_ptr(hidden, drifts[i].inputs);
	}
	return hidden != NIL;
}
