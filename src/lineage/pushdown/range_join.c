/*
 * range_join.c
 *	  Pushing a range across the inequalities of a join.
 *
 * "a <= b" gives a the end of b's range, and b the start of a's.  Two inequalities that hold a time
 * between functions of another give it both.
 *
 * To support another form of condition, have inequalities_of turn it into an Inequality.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/time_functions.h"
#include "lineage/pushdown/pushdown.h"

/* A function of one time is at most a function of another. */
typedef struct Inequality
{
	Expr *lesser;
	Expr *greater;
	List *steps; /* from the first to the second, if the two sides were equal */
} Inequality;

static Expr *
peel_all(const Expr *expr, List **chain)
{
	const Expr *inner;
	List *steps;

	expr = expr_strip(expr);
	for (*chain = NIL; (inner = timefunc_peel(expr, &steps)) != NULL; expr = inner)
		*chain = list_concat(steps, *chain);
	return (Expr *) expr;
}

/* For "lesser + shift <= greater".  Times of one relation say nothing of which rows are joined. */
static List *
make_inequality(const Expr *lesser, int64 shift, const Expr *greater)
{
	Inequality *inequality = palloc(sizeof(Inequality));
	List *up;
	List *down;

	inequality->lesser = peel_all(lesser, &up);
	inequality->greater = peel_all(greater, &down);
	if (!expr_has_columns(inequality->lesser) || !expr_has_columns(inequality->greater) ||
		bms_overlap(expr_relations(inequality->lesser), expr_relations(inequality->greater)))
		return NIL;
	up = list_concat(up, steps_shift(shift));
	up = list_concat(up, timefunc_equal_steps(expr_base_type(lesser), expr_base_type(greater)));
	inequality->steps = list_concat(up, steps_reverse(down));
	return list_make1(inequality);
}

/* For "lesser <= greater", where both are times or one is a difference of times. */
static List *
read_sides(const Expr *lesser, const Expr *greater)
{
	Difference difference;

	if (axis_accepts_type(expr_base_type(lesser)))
		return make_inequality(lesser, 0, greater);
	if (timefunc_read_difference(lesser, greater, &difference))
		return make_inequality(difference.later, -difference.amount, difference.earlier);
	if (timefunc_read_difference(greater, lesser, &difference))
		return make_inequality(difference.earlier, difference.amount, difference.later);
	return NIL;
}

List *
inequalities_of(QueryLevel *level, Node *condition)
{
	const OpExpr *operation = (OpExpr *) condition;
	Expr *left;
	Expr *right;
	Oid type;

	if (level->lineage->time == NULL || !is_opclause(condition) ||
		list_length(operation->args) != 2)
		return NIL;
	left = level_resolve(level, linitial(operation->args));
	right = level_resolve(level, lsecond(operation->args));
	type = expr_base_type(left);
	if (!(axis_accepts_type(type) || type == INTERVALOID || type == INT4OID) ||
		!expr_is_traceable(left) || !expr_is_traceable(right))
		return NIL;
	switch (get_op_opfamily_strategy(operation->opno, comparison_for(left).family))
	{
		case BTLessStrategyNumber:
		case BTLessEqualStrategyNumber:
			return read_sides(left, right);
		case BTGreaterStrategyNumber:
		case BTGreaterEqualStrategyNumber:
			return read_sides(right, left);
		default:
			return NIL;
	}
}

/* The values of a rising generate_series lie between its first two arguments. */
List *
inequalities_of_series(QueryLevel *level, Index index)
{
	const RangeTblEntry *rte = rt_fetch(index, level->query->rtable);
	List *arguments;
	const Expr *call;
	Oid function;
	Datum step;
	Expr *value;
	Expr *first;
	Expr *last;

	if (level->lineage->time == NULL || rte->rtekind != RTE_FUNCTION ||
		list_length(rte->functions) != 1)
		return NIL;
	call = (Expr *) linitial_node(RangeTblFunction, rte->functions)->funcexpr;
	function = expr_called_function(call, &arguments);
	if ((function != F_GENERATE_SERIES_TIMESTAMP_TIMESTAMP_INTERVAL &&
		 function != F_GENERATE_SERIES_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL) ||
		!expr_read_constant(lthird(arguments), &step) ||
		timefunc_offset_steps(DatumGetIntervalP(step), 1, expr_base_type(call)) == NIL)
		return NIL;
	value = (Expr *) makeVar((int) index, 1, expr_base_type(call), -1, InvalidOid, 0);
	first = level_resolve(level, linitial(arguments));
	last = level_resolve(level, lsecond(arguments));
	return list_concat(expr_is_traceable(first) ? make_inequality(first, 0, value) : NIL,
					   expr_is_traceable(last) ? make_inequality(value, 0, last) : NIL);
}

/* The steps from a known time to a lower (at_least) or upper limit of another; or NIL. */
static List *
steps_to_limit(const List *inequalities, const Expr *known, const Expr *other, bool at_least)
{
	ListCell *cell;

	foreach (cell, inequalities)
	{
		const Inequality *inequality = lfirst(cell);

		if (equal(inequality->lesser, at_least ? known : other) &&
			equal(inequality->greater, at_least ? other : known))
			return at_least ? inequality->steps : steps_reverse(inequality->steps);
	}
	return NIL;
}

static List *
add_band(List *restrictions, const Restriction *known, const Expr *other, const List *inequalities)
{
	Restriction *restriction =
		restriction_in_band(known, other, steps_to_limit(inequalities, known->expr, other, true),
							steps_to_limit(inequalities, known->expr, other, false));

	if (restriction == NULL)
		return restrictions;
	restriction->accepts_null = false;
	return restriction_add(restrictions, restriction);
}

List *
range_join_restrictions(const List *restrictions, const List *inequalities)
{
	List *derived = NIL;
	ListCell *cell;
	ListCell *known;

	foreach (cell, inequalities)
	{
		const Inequality *inequality = lfirst(cell);

		foreach (known, restrictions)
		{
			const Restriction *restriction = lfirst(known);

			if (restriction->is_time && equal(restriction->expr, inequality->lesser))
				derived = add_band(derived, restriction, inequality->greater, inequalities);
			if (restriction->is_time && equal(restriction->expr, inequality->greater))
				derived = add_band(derived, restriction, inequality->lesser, inequalities);
		}
	}
	return derived;
}
