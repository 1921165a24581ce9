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
typedef struct VolatilityLevel
{
	const Query *query;
	struct VolatilityLevel *parent;
	List *children;
	Bitmapset *nullable; /* the entries that an outer join may lack */
	ColumnVolatility *outputs;
} VolatilityLevel;

/* What one expression is made of. */
typedef struct ExprContents
{
	VolatilityLevel *level;
	bool has_audit;
	bool reads_rows;
	ColumnVolatility volatility;
} ExprContents;

static ColumnVolatility *examine_query(VolatilityLevel *level);
static ColumnVolatility examine_expr(VolatilityLevel *level, Node *expr);

static VolatilityLevel *
ancestor(VolatilityLevel *level, Index levels_up)
{
	while (levels_up-- > 0)
		level = level->parent;
	return level;
}

static const ColumnVolatility *
outputs_of(VolatilityLevel *parent, const Query *query)
{
	VolatilityLevel *level;
	ListCell *cell;

	foreach (cell, parent->children)
	{
		if (((VolatilityLevel *) lfirst(cell))->query == query)
			return ((VolatilityLevel *) lfirst(cell))->outputs;
	}
	level = palloc(sizeof(VolatilityLevel));
	*level = (VolatilityLevel){query, parent};
	level->outputs = examine_query(level);
	parent->children = lappend(parent->children, level);
	return level->outputs;
}

static const ColumnVolatility *
outputs_of_with_query(VolatilityLevel *holder, const char *name)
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
examine_entry(VolatilityLevel *holder, const RangeTblEntry *rte, int index)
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
examine_column(VolatilityLevel *level, Var *column)
{
	VolatilityLevel *holder = ancestor(level, column->varlevelsup);
	const RangeTblEntry *rte = rt_fetch(column->varno, holder->query->rtable);
	ColumnVolatility volatility = {0};

	if (column->varattno > 0)
		volatility = examine_entry(holder, rte, column->varattno - 1);
	volatility.may_be_null |= volatility.is_audit && bms_is_member(column->varno, holder->nullable);
	if (volatility.is_audit || volatility.is_volatile || volatility.is_copy)
		return volatility;

	volatility = (ColumnVolatility){.is_copy = true};
	if (TypeCategory(column->vartype) != TYPCATEGORY_DATETIME)
		volatility.inputs = list_make1(
			column->varattno > 0 ? list_nth(rte->eref->colnames, column->varattno - 1) : column);
	return volatility;
}

static void
add_part(ColumnVolatility *whole, ColumnVolatility part)
{
	whole->may_be_null |= part.may_be_null;
	whole->is_volatile |= part.is_volatile;
	whole->inputs = list_concat_unique_ptr(whole->inputs, part.inputs);
}

static bool
asks_for_match(VolatilityLevel *level, const Node *node)
{
	return IsA(node, NullTest) && IsA(((NullTest *) node)->arg, Var) &&
		   examine_column(level, (Var *) ((NullTest *) node)->arg).may_be_null;
}

static bool
add_contents(Node *node, void *arg)
{
	ExprContents *contents = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
	{
		ColumnVolatility volatility = examine_column(contents->level, (Var *) node);

		contents->has_audit |= volatility.is_audit;
		contents->reads_rows |= !volatility.is_audit;
		add_part(&contents->volatility, volatility);
		return false;
	}
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == EXPR_SUBLINK)
		add_part(&contents->volatility,
				 outputs_of(contents->level, castNode(Query, ((SubLink *) node)->subselect))[0]);
	contents->reads_rows |= IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
							IsA(node, WindowFunc) || asks_for_match(contents->level, node);
	contents->volatility.is_volatile |= node_is_time_or_random(node);
	return expression_tree_walker(node, add_contents, arg);
}

static ColumnVolatility
examine_expr(VolatilityLevel *level, Node *expr)
{
	ExprContents contents = {level};

	if (expr != NULL && IsA(expr, Var))
		return examine_column(level, (Var *) expr);
	add_contents(expr, &contents);
	if (contents.reads_rows || expression_returns_set(expr))
		contents.volatility.may_be_null = false;
	else
	{
		contents.volatility.is_audit = contents.has_audit || contain_mutable_functions(expr);
		contents.volatility.is_volatile |= contain_volatile_functions(expr);
	}
	return contents.volatility;
}

/* A value that is merely not immutable, such as to_jsonb('eu'), may tell the operands apart. */
static ColumnVolatility
examine_operands(VolatilityLevel *level, int index)
{
	ColumnVolatility volatility = {.is_audit = true, .is_copy = true};
	ListCell *cell;

	foreach (cell, level->query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);
		ColumnVolatility operand;

		if (rte->rtekind != RTE_SUBQUERY)
			continue;
		operand = outputs_of(level, rte->subquery)[index];
		volatility.is_audit &= operand.is_audit && operand.is_volatile;
		volatility.is_copy &= operand.is_copy;
		add_part(&volatility, operand);
	}
	volatility.may_be_null &= volatility.is_audit;
	return volatility;
}

static ColumnVolatility *
examine_query(VolatilityLevel *level)
{
	const List *outputs = tree_outputs(level->query);
	ColumnVolatility *volatilities = palloc(list_length(outputs) * sizeof(ColumnVolatility));

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	level->nullable =
		level_nullable_entries(&(QueryLevel){.query = unconstify(Query *, level->query)});
	for (int i = 0; i < list_length(outputs); i++)
		volatilities[i] =
			level->query->setOperations != NULL
				? examine_operands(level, i)
				: examine_expr(level, (Node *) list_nth_node(TargetEntry, outputs, i)->expr);
	return volatilities;
}

ColumnVolatility *
volatility_of_outputs(const Query *query)
{
	return examine_query(&(VolatilityLevel){query});
}

bool
volatility_hides_values(const ColumnVolatility *volatilities, int count, int index)
{
	const List *hidden = volatilities[index].inputs;

	for (int i = 0; i < count; i++)
	{
		if (volatilities[i].is_copy)
			hidden = list_difference_ptr(hidden, volatilities[i].inputs);
	}
	return hidden != NIL;
}
