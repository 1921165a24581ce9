/*
 * changes.c
 *	  What the clock has changed between two runs.
 *
 * A condition on one row is like a column of that row.  The rows for which it has changed count as
 * updated, and lineage leads from them to their slices as from any others.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "analyze/clock/clock_use.h"
#include "analyze/macro.h"
#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/route.h"
#include "slice/calendar.h"

#define DAYS_AHEAD 366

static Expr *
at_reading(const Expr *expr, ClockReading reading)
{
	return macro_set_clock(expr, reading.now, reading.as_of);
}

static Const *
compute(const Expr *expr)
{
	const Node *node = (const Node *) expr;

	return (Const *) evaluate_expr(expression_planner(copyObjectImpl(expr)), exprType(node),
								   exprTypmod(node), exprCollation(node));
}

static bool
use_differs(const ClockUse *use, ClockReading other)
{
	return !equal(compute(use->value), compute(at_reading(use->value, other)));
}

bool
clock_differs(const Clock *clock, ClockReading other)
{
	ListCell *cell;

	foreach (cell, clock->uses)
	{
		if (use_differs(lfirst(cell), other))
			return true;
	}
	return false;
}

TimestampTz
clock_next_change(const Clock *clock)
{
	Calendar days = {{.day = 1}, CALENDAR_ORIGIN, session_timezone};
	Clock lasting = {.reading = clock->reading};
	TimestampTz midnight = clock->reading.now;
	ListCell *cell;

	foreach (cell, clock->uses)
	{
		if (((ClockUse *) lfirst(cell))->lasts)
			lasting.uses = lappend(lasting.uses, lfirst(cell));
	}
	for (int day = 0; lasting.uses != NIL && day < DAYS_AHEAD; day++)
	{
		midnight = calendar_batch(&days, midnight).end;
		if (clock_differs(&lasting, (ClockReading){midnight, midnight}))
			return midnight;
	}
	return DT_NOEND;
}

static bool
is_column(Node *node, void *arg)
{
	return IsA(node, Var);
}

/* Whether it compares the row with a value, and is NULL for the same rows at both readings. */
static bool
is_plain_comparison(const Expr *test, ClockReading other)
{
	const List *sides = is_opclause(test) ? ((const OpExpr *) test)->args : NIL;
	ListCell *cell;

	if (sides == NIL || ((const OpExpr *) test)->opno >= FirstNormalObjectId ||
		!OidIsValid(get_negator(((const OpExpr *) test)->opno)))
		return false;
	foreach (cell, sides)
	{
		const Expr *side = lfirst(cell);

		if (macro_has_clock((const Node *) side) &&
			(tree_visit(side, is_column, NULL) || compute(side)->constisnull ||
			 compute(at_reading(side, other))->constisnull))
			return false;
	}
	return true;
}

static Expr *
but_not(Expr *holds, Expr *fails)
{
	return make_andclause(list_make2(holds, make_notclause(fails)));
}

/* For a comparison, in a form that an index can serve. */
static Expr *
has_changed(Expr *test, ClockReading other)
{
	Expr *before = at_reading(test, other);
	Expr *distinct;

	if (is_plain_comparison(test, other))
		return make_orclause(list_make2(but_not(test, before), but_not(before, test)));
	distinct =
		make_opclause(BooleanEqualOperator, BOOLOID, false, test, before, InvalidOid, InvalidOid);
	NodeSetTag(distinct, T_DistinctExpr);
	return distinct;
}

static bool
reference_has_clock(const BaseRelRef *reference)
{
	const SemiJoinPath *semijoin = reference != NULL ? base_rel_semijoin(reference) : NULL;
	ListCell *cell;

	foreach (cell, semijoin != NULL ? semijoin->origins : NIL)
	{
		if (macro_has_clock((Node *) ((Origin *) lfirst(cell))->exprs))
			return true;
	}
	return reference != NULL && macro_has_clock((Node *) base_rel_bounding_exprs(reference));
}

/* If so, a row may have been in another slice than the one that it leads to at this reading. */
static bool
routes_have_clock(const Source *source)
{
	ListCell *cell;

	foreach (cell, source->references)
	{
		const ChangeRoute *route = lfirst(cell);

		if (reference_has_clock(route->reference) || reference_has_clock(route->for_null))
			return true;
	}
	return source->by_key != NULL && routes_have_clock(source->by_key);
}

static Rows *
select_changed_rows(const Origin *test, ClockReading other, const List *columns)
{
	Query *query = base_rel_select(test->reference, NIL);
	ListCell *cell;

	foreach (cell, columns)
	{
		Var *column = makeVar(1, (AttrNumber) lfirst_int(cell), InvalidOid, -1, InvalidOid, 0);

		get_atttypetypmodcoll(test->reference->rte->relid, column->varattno, &column->vartype,
							  &column->vartypmod, &column->varcollid);
		tree_add_output(query, (Expr *) column, "value");
	}
	tree_add_condition(query, has_changed(expr_on_first_entry(linitial(test->exprs)), other));
	if (columns == NIL)
	{
		tree_add_output(query, (Expr *) makeBoolConst(true, false), "value");
		query->limitCount = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
											   Int64GetDatum(1), false, FLOAT8PASSBYVAL);
	}
	return sql_collect_tree(query, NULL);
}

static const Source *
source_of(const Origin *test, const List *sources)
{
	ListCell *cell;

	foreach (cell, sources)
	{
		if (((Source *) lfirst(cell))->relid == test->reference->rte->relid)
			return lfirst(cell);
	}
	elog(ERROR, "relation %u is no source", test->reference->rte->relid);
}

/* The conditions that may have changed; NIL if a value outside any has. */
static List *
changed_tests(const Clock *clock, ClockReading other)
{
	List *tests = NIL;
	ListCell *cell;

	foreach (cell, clock->uses)
	{
		const ClockUse *use = lfirst(cell);

		if (!use_differs(use, other))
			continue;
		if (use->tests == NIL)
			return NIL;
		tests = list_concat(tests, use->tests);
	}
	return tests;
}

char *
clock_find_changed_rows(const Clock *clock, ClockReading other, const List *sources,
						ChangedRowsCallback callback, void *arg)
{
	List *tests = changed_tests(clock, other);
	ListCell *cell;

	if (tests == NIL)
		return "the date or hour that it reads has changed";
	foreach (cell, sources)
	{
		if (routes_have_clock(lfirst(cell)))
			return "the clock decides which slice a row is in";
	}
	foreach (cell, tests)
	{
		const Source *source = source_of(lfirst(cell), sources);
		Rows *rows = select_changed_rows(lfirst(cell), other,
										 source->detailed ? source->detailed : source->captured);
		int64 count = rows_count(rows);

		if (count > 0 && source->captured != NIL)
		{
			callback(source, rows, arg);
			continue;
		}
		rows_free(rows);
		if (count > 0)
			return psprintf("the clock has passed rows of %s", sql_relation_name(source->relid));
	}
	return NULL;
}
