/*
 * uses.c
 *	  Finding out what a query does with the clock.
 *
 * There are three uses that can be followed.  An audit column is an output that is the time itself
 * and that nothing else depends on.  A value that lasts, such as current_date, changes seldom.  A
 * condition on one row, such as ts > now() - '1 day', changes for rows that can be found.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "analyze/clock/clock_use.h"
#include "analyze/macro.h"
#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

/* The starts of the units of date_trunc and extract whose result lasts. */
static const char *const lasting_units[] = {"hour",	 "day",		"dow",	"doy",	  "week",
											"month", "quarter", "year", "isodow", "isoyear"};

typedef struct ClockUsesContext
{
	QueryLevel *level; /* NULL where no condition counts */
	Expr *test;		   /* the nearest condition around the node */
	List **uses;
} ClockUsesContext;

static bool
is_unbound_time(const Node *node)
{
	return IsA(node, FuncExpr) && (((const FuncExpr *) node)->funcid == F_CLOCK_TIMESTAMP ||
								   ((const FuncExpr *) node)->funcid == F_STATEMENT_TIMESTAMP);
}

static bool
is_any_time(Node *node, void *arg)
{
	return macro_is_clock(node) || macro_reads_now(node) || is_unbound_time(node);
}

/* The argument of a cast to a timestamp, or of AT TIME ZONE; otherwise NULL. */
static const Expr *
converted_time(const Expr *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;

	if (!IsA(expr, FuncExpr))
		return NULL;
	switch (call->funcid)
	{
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_TIMESTAMP:
		case F_TIMESTAMP_TIMESTAMP_INT4:
		case F_TIMESTAMPTZ_TIMESTAMPTZ_INT4:
			return linitial(call->args);
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return IsA(linitial(call->args), Const) ? lsecond(call->args) : NULL;
		default:
			return NULL;
	}
}

static bool
is_audit_column(QueryLevel *level, int column)
{
	const Expr *expr = list_nth(level_outputs(level), column - 1);
	const Var *inner;

	check_stack_depth();
	if (level->query->setOperations != NULL)
	{
		for (int index = 1; index <= list_length(level->query->rtable); index++)
		{
			if (level->subqueries[index] != NULL &&
				!is_audit_column(level->subqueries[index], column))
				return false;
		}
		return true;
	}
	while (converted_time(expr) != NULL)
		expr = converted_time(expr);
	if (!IsA(expr, Var))
		return macro_is_clock((const Node *) expr) || is_unbound_time((const Node *) expr);
	inner = (const Var *) expr;
	return inner->varlevelsup == 0 && inner->varattno > 0 &&
		   level->subqueries[inner->varno] != NULL &&
		   is_audit_column(level->subqueries[inner->varno], inner->varattno);
}

void
clock_resolve(CompiledModel *compiled)
{
	const MacroValues *macro_values = compiled->macro_values;
	ModelQuery *query = compiled->query;
	QueryLevel *top;

	compiled->reads_clock = tree_visit(query->tree, is_any_time, NULL);
	if (!compiled->reads_clock)
		return;
	query->tree = macro_bind_now(query->tree, macro_now(macro_values));
	top = lineage_of_keys(query->tree, NIL, NULL)->top;
	for (int column = 1; column <= query->columns->natts; column++)
	{
		if (column != compiled->time.column && !list_member_int(compiled->key, column) &&
			!list_member_int(compiled->slice, column) && is_audit_column(top, column))
			compiled->unchecked = bms_add_member(compiled->unchecked, column);
	}
}

static void
blank(TargetEntry *entry)
{
	const Node *expr = (const Node *) entry->expr;

	entry->expr = (Expr *) makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr));
}

static void
blank_unused(QueryLevel *level)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, bms_is_member(0, level->used) ? NIL : level->query->targetList)
	{
		if (!bms_is_member(lfirst_node(TargetEntry, cell)->resno, level->used))
			blank(lfirst(cell));
	}
	foreach (cell, level->children)
		blank_unused(lfirst(cell));
}

/* Leave in the tree only what matters to the other outputs. */
static void
blank_audit_columns(Lineage *lineage, const Bitmapset *audit_columns)
{
	List *outputs = tree_outputs(lineage->tree);
	ListCell *cell;

	foreach (cell, outputs)
	{
		TargetEntry *output = lfirst(cell);

		output->resjunk = bms_is_member(output->resno, audit_columns);

		/* A time that is the same in all rows does nothing for DISTINCT or ORDER BY. */
		if (output->resjunk && macro_has_clock((Node *) output->expr))
			blank(output);
	}
	used_columns_find(lineage);
	foreach (cell, outputs)
		lfirst_node(TargetEntry, cell)->resjunk = false;
	blank_unused(lineage->top);
}

static bool
is_input(Node *node, void *arg)
{
	return IsA(node, Var) || IsA(node, CaseTestExpr);
}

static bool
is_case_value(Node *node, void *arg)
{
	return IsA(node, CaseTestExpr);
}

/* Whether it can be computed alone. */
static bool
is_closed(Node *node)
{
	return !IsA(node, List) && !IsA(node, NamedArgExpr) && expr_is_traceable((Expr *) node) &&
		   !tree_visit(node, is_input, NULL);
}

static bool
rounds_to_hours(const Node *node)
{
	List *arguments;
	Oid function = expr_called_function((const Expr *) node, &arguments);
	const Const *unit = arguments != NIL ? linitial(arguments) : NULL;
	const char *name;

	if (unit == NULL || !IsA(unit, Const) || unit->consttype != TEXTOID || unit->constisnull ||
		function >= FirstNormalObjectId)
		return false;
	name = get_func_name(function);
	if (strcmp(name, "date_trunc") != 0 && strcmp(name, "date_part") != 0 &&
		strcmp(name, "extract") != 0)
		return false;
	for (size_t i = 0; i < lengthof(lasting_units); i++)
	{
		if (pg_strncasecmp(TextDatumGetCString(unit->constvalue), lasting_units[i],
						   strlen(lasting_units[i])) == 0)
			return true;
	}
	return false;
}

static bool
changes_within_hour(Node *node, void *arg)
{
	if (node == NULL || rounds_to_hours(node) ||
		(IsA(node, FuncExpr) && ((FuncExpr *) node)->funcresulttype == DATEOID))
		return false;
	return macro_is_clock(node) || expression_tree_walker(node, changes_within_hour, arg);
}

static void
add_use(const ClockUsesContext *context, Node *value)
{
	ClockUse *use = palloc0(sizeof(ClockUse));

	use->value = (Expr *) value;
	use->lasts = !changes_within_hour(value, NULL);
	if (context->level != NULL && context->test != NULL &&
		!tree_visit(context->test, is_case_value, NULL))
		use->tests = origins_of_expr(context->level, level_resolve(context->level, context->test));
	*context->uses = lappend(*context->uses, use);
}

static bool find_uses(Node *node, void *arg);

/* A row that a policy has come to hide cannot be looked for. */
static void
find_uses_in_query(Query *query, QueryLevel *level, List **uses)
{
	ClockUsesContext context = {level, NULL, uses};
	ListCell *cell;

	foreach (cell, query->rtable)
		find_uses((Node *) lfirst_node(RangeTblEntry, cell)->securityQuals,
				  &(ClockUsesContext){NULL, NULL, uses});
	query_tree_walker(query, find_uses, &context, QTW_IGNORE_JOINALIASES);
}

static bool
find_uses(Node *node, void *arg)
{
	ClockUsesContext context = *(ClockUsesContext *) arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		find_uses_in_query((Query *) node, context.level ? level_child(context.level, node) : NULL,
						   context.uses);
	else if (!is_closed(node))
	{
		if ((IsA(node, OpExpr) || IsA(node, FuncExpr)) && exprType(node) == BOOLOID)
			context.test = (Expr *) node;
		expression_tree_walker(node, find_uses, &context);
	}
	else if (macro_has_clock(node))
		add_use(&context, node);
	return false;
}

static bool
output_has_clock(QueryLevel *level, int column)
{
	const Expr *expr = list_nth(level_outputs(level), column - 1);
	bool found = macro_has_clock((const Node *) expr);
	ListCell *cell;

	check_stack_depth();
	foreach (cell, pull_vars_of_level((Node *) expr, 0))
	{
		const Var *inner = lfirst(cell);

		if (inner->varattno > 0 && level->subqueries[inner->varno] != NULL)
			found = found || output_has_clock(level->subqueries[inner->varno], inner->varattno);
	}
	return found;
}

static bool
can_follow(const CompiledModel *compiled, QueryLevel *top, const List *uses)
{
	ListCell *cell;

	foreach (cell, uses)
	{
		const ClockUse *use = lfirst(cell);

		if (!use->lasts && use->tests == NIL)
			return false;
	}

	/* Where the batches are those of the runs, the old ones are meant to stay. */
	return compiled->calendar == NULL || !output_has_clock(top, compiled->time.column);
}

Clock *
clock_follow(const CompiledModel *compiled)
{
	Lineage *lineage;
	Clock *clock;

	if (!compiled->reads_clock)
		return NULL;
	lineage = lineage_of_keys(compiled->query->tree, NIL, NULL);
	blank_audit_columns(lineage, compiled->unchecked);

	clock = palloc0(sizeof(Clock));
	clock->reading =
		(ClockReading){macro_now(compiled->macro_values), macro_as_of(compiled->macro_values)};
	clock->unstable = tree_why_unstable(lineage->tree);
	find_uses_in_query(lineage->tree, lineage->top, &clock->uses);
	if (clock->unstable == NULL && !can_follow(compiled, lineage->top, clock->uses))
		clock->unstable = pstrdup(READS_CLOCK);
	return clock;
}
