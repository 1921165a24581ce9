/*
 * restriction.c
 *	  Lists of restrictions, and those that follow from others by equalities and time functions.
 *
 * A rule makes a restriction with restriction_about and keeps it with restriction_add.  One that
 * needs only an expression and the equalities around it goes in add_consequences.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/time_functions.h"
#include "lineage/pushdown/pushdown.h"

/* Past this many in one list, further restrictions stay unproved. */
#define MAX_RESTRICTIONS 200

Restriction *
restriction_about(const Restriction *restriction, const Expr *expr)
{
	Restriction *copy = palloc(sizeof(Restriction));

	*copy = *restriction;
	copy->expr = expr_strip(expr);
	if (restriction->is_time || restriction->how.family == INTEGER_BTREE_FAM_OID)
	{
		Oid type = expr_base_type(copy->expr);

		if (restriction->is_time || key_is_integer(type))
			copy->how.type = type;
	}
	return copy;
}

/*
 * Of two on one expression and set, the first that is least widened stays.  Either rules out NULL.
 */
List *
restriction_add(List *restrictions, Restriction *restriction)
{
	ListCell *cell;

	if (!expr_is_traceable(restriction->expr) ||
		(restriction->is_time && !expr_has_columns(restriction->expr)))
		return restrictions;
	foreach (cell, restrictions)
	{
		Restriction *known = lfirst(cell);

		if (known->semijoin != restriction->semijoin || known->column != restriction->column ||
			!equal(known->expr, restriction->expr))
			continue;
		if (restriction->widened < known->widened ||
			(known->accepts_null && !restriction->accepts_null))
		{
			Restriction *merged = restriction_about(
				restriction->widened < known->widened ? restriction : known, known->expr);

			merged->accepts_null = known->accepts_null && restriction->accepts_null;
			lfirst(cell) = merged;
		}
		return restrictions;
	}
	return list_length(restrictions) < MAX_RESTRICTIONS ? lappend(restrictions, restriction)
														: restrictions;
}

List *
restrictions_exprs(const List *restrictions)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
		exprs = lappend(exprs, ((Restriction *) lfirst(cell))->expr);
	return exprs;
}

List *
restrictions_within(const List *restrictions, const Bitmapset *relations)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if (expr_is_within(((Restriction *) lfirst(cell))->expr, relations))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

List *
restrictions_outside(const List *restrictions, const Bitmapset *relations)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if (!bms_overlap(expr_relations(((Restriction *) lfirst(cell))->expr), relations))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

List *
restrictions_substitute(const List *restrictions, const List *columns)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		result = restriction_add(
			result, restriction_about(restriction, expr_substitute(restriction->expr, columns)));
	}
	return result;
}

List *
restrictions_or_null(const List *restrictions)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction =
			restriction_about(lfirst(cell), ((Restriction *) lfirst(cell))->expr);

		restriction->accepts_null = true;
		result = lappend(result, restriction);
	}
	return result;
}

List *
restrictions_fenced(const List *restrictions)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction =
			restriction_about(lfirst(cell), ((Restriction *) lfirst(cell))->expr);

		restriction->fenced = true;
		result = lappend(result, restriction);
	}
	return result;
}

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* Whether values that are equal by this operator are equal for the restriction too. */
bool
restriction_compares_like(const Restriction *restriction, Oid opno, Oid collation)
{
	return get_op_opfamily_strategy(opno, restriction->how.family) == BTEqualStrategyNumber &&
		   (collation == restriction->how.collation ||
			(is_deterministic(collation) && is_deterministic(restriction->how.collation)));
}

static Equality *
make_equality(const OpExpr *condition, Expr *from, Oid from_type, Expr *to, Oid to_type)
{
	Equality *equality = palloc(sizeof(Equality));

	*equality = (Equality){expr_strip(from), expr_strip(to),  from_type,
						   to_type,			 condition->opno, condition->inputcollid};
	return equality;
}

/* Those of one conjunct: two, or none. */
List *
equalities_of(QueryLevel *level, Node *condition)
{
	const OpExpr *operation = (OpExpr *) condition;
	Expr *left;
	Expr *right;
	Oid left_type;
	Oid right_type;

	if (!is_opclause(condition) || list_length(operation->args) != 2 ||
		!op_strict(operation->opno) || get_mergejoin_opfamilies(operation->opno) == NIL)
		return NIL;
	left = level_resolve(level, linitial(operation->args));
	right = level_resolve(level, lsecond(operation->args));
	if (!expr_is_traceable(left) || !expr_is_traceable(right) || !expr_has_columns(left) ||
		!expr_has_columns(right))
		return NIL;
	op_input_types(operation->opno, &left_type, &right_type);
	return list_make2(make_equality(operation, left, left_type, right, right_type),
					  make_equality(operation, right, right_type, left, left_type));
}

static Restriction *
restriction_with_steps(const Restriction *restriction, const Expr *expr, const List *steps)
{
	Restriction *copy = restriction_about(restriction, expr);

	copy->steps = list_concat_copy(steps, restriction->steps);
	return copy;
}

Restriction *
restriction_in_band(const Restriction *restriction, const Expr *expr, List *earliest, List *latest)
{
	Restriction *copy = restriction_with_steps(restriction, expr, steps_band(earliest, latest));

	copy->widened |=
		WIDENED_BAND | (earliest ? 0 : WIDENED_NO_START) | (latest ? 0 : WIDENED_NO_END);
	return (copy->widened & WIDENED_OPEN) == WIDENED_OPEN ? NULL : copy;
}

/* The branches of a CASE, COALESCE, GREATEST or LEAST; NIL for anything else. */
static List *
choices_of(const Expr *expr)
{
	List *results = NIL;
	ListCell *cell;

	if (IsA(expr, CoalesceExpr))
		return ((const CoalesceExpr *) expr)->args;
	if (IsA(expr, MinMaxExpr))
		return ((const MinMaxExpr *) expr)->args;
	if (!IsA(expr, CaseExpr))
		return NIL;
	foreach (cell, ((const CaseExpr *) expr)->args)
		results = lappend(results, lfirst_node(CaseWhen, cell)->result);
	return lappend(results, ((const CaseExpr *) expr)->defresult);
}

/*
 * Except for CASE, the result is NULL only if all branches are, so one of them can stand for NULL.
 */
static const Expr *
branch_for_null(const List *choices, const Bitmapset *nullable)
{
	const Expr *branch = llast(choices);
	ListCell *cell;

	foreach (cell, choices)
	{
		if (!bms_overlap(expr_relations(lfirst(cell)), nullable))
			branch = lfirst(cell);
	}
	return branch;
}

static List *
branch_leaves(Restriction *branch, const Bitmapset *nullable)
{
	List *steps;
	List *inner;
	const Expr *argument;

	while ((argument = timefunc_peel(branch->expr, &steps)) != NULL)
		branch = restriction_with_steps(branch, argument, steps);
	if (IsA(branch->expr, Const) && ((Const *) branch->expr)->constisnull && !branch->accepts_null)
		return NIL;
	inner = restriction_branches(branch, nullable);
	return inner != NIL ? inner : list_make1(branch);
}

List *
restriction_branches(const Restriction *restriction, const Bitmapset *nullable)
{
	List *choices = restriction->is_time ? choices_of(restriction->expr) : NIL;
	List *branches = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, choices)
	{
		Restriction *branch = restriction_about(restriction, lfirst(cell));

		branch->accepts_null &=
			IsA(restriction->expr, CaseExpr) || lfirst(cell) == branch_for_null(choices, nullable);
		branches = list_concat(branches, branch_leaves(branch, nullable));
	}
	return branches;
}

/* A restriction on a time gives one about a function of that time. */
List *
restrictions_carry_forward(List *restrictions, const Expr *expr)
{
	const Expr *inner = expr_strip(expr);
	List *chain = NIL;
	List *steps;
	ListCell *cell;

	if (!expr_is_traceable(expr))
		return restrictions;
	while ((inner = timefunc_peel(inner, &steps)) != NULL)
	{
		chain = list_concat(steps, chain);
		foreach (cell, restrictions)
		{
			const Restriction *restriction = lfirst(cell);

			if (restriction->is_time && equal(restriction->expr, inner))
				return restriction_add(
					restrictions, restriction_with_steps(restriction, expr, steps_reverse(chain)));
		}
	}
	return restrictions;
}

/* Between two types, only the equality of integers is known to be transitive. */
static bool
keeps_type(const Restriction *restriction, const Equality *equality)
{
	if (restriction->how.family == INTEGER_BTREE_FAM_OID)
		return true;
	if (equality->from_type != restriction->how.type || equality->to_type != restriction->how.type)
		return false;
	return get_typtype(restriction->how.type) != TYPTYPE_PSEUDO ||
		   expr_base_type(equality->from) == expr_base_type(equality->to);
}

/* The restriction on one side of an equality that follows from one on the other; or NULL. */
static Restriction *
cross_equality(const Restriction *restriction, const Equality *equality)
{
	Restriction *crossed;

	if (!equal(restriction->expr, equality->from) ||
		!restriction_compares_like(restriction, equality->opno, equality->collation))
		return NULL;
	if (restriction->is_time)
		crossed =
			restriction_with_steps(restriction, equality->to,
								   timefunc_equal_steps(equality->to_type, equality->from_type));
	else if (keeps_type(restriction, equality))
		crossed = restriction_about(restriction, equality->to);
	else
		return NULL;
	crossed->accepts_null = false;
	return crossed;
}

/* The same for a restriction on an expression in which one side occurs. */
static Restriction *
exchange_sides(const Restriction *restriction, const Equality *equality)
{
	Expr *expr;

	if (IsA(restriction->expr, Var) || equality->from_type != equality->to_type ||
		exprType((Node *) equality->from) != exprType((Node *) equality->to) ||
		!is_deterministic(equality->collation) || !expr_equal_means_same(equality->from) ||
		!op_in_opfamily(equality->opno, comparison_for(equality->from).family) ||
		!IsA(equality->from, Var) || !IsA(equality->to, Var))
		return NULL;
	expr = expr_replace(restriction->expr, equality->from, equality->to);
	return equal(expr, restriction->expr) ? NULL : restriction_about(restriction, expr);
}

static List *
add_consequences(List *restrictions, const Restriction *restriction, const List *equalities)
{
	List *steps;
	Expr *argument = restriction->is_time ? timefunc_peel(restriction->expr, &steps) : NULL;
	ListCell *cell;

	if (argument != NULL)
		restrictions =
			restriction_add(restrictions, restriction_with_steps(restriction, argument, steps));
	foreach (cell, equalities)
	{
		Restriction *derived = cross_equality(restriction, lfirst(cell));

		if (derived == NULL && argument == NULL)
			derived = exchange_sides(restriction, lfirst(cell));
		if (derived != NULL)
			restrictions = restriction_add(restrictions, derived);
	}
	return restrictions;
}

/* The restrictions, and all that follow from them in rows that satisfy the equalities. */
List *
restrictions_close(const List *restrictions, const List *equalities)
{
	List *closed = list_copy(restrictions);
	int done = 0;
	ListCell *cell;

	while (done < list_length(closed))
	{
		for (; done < list_length(closed); done++)
		{
			CHECK_FOR_INTERRUPTS();
			closed = add_consequences(closed, list_nth(closed, done), equalities);
		}

		/* This comes last, since a range that is carried forward and back again has grown. */
		foreach (cell, equalities)
			closed = restrictions_carry_forward(closed, ((Equality *) lfirst(cell))->from);
	}
	return closed;
}
