/*
 * restriction.c
 *	  Lists of facts, and the facts that follow from others by equalities and time functions.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/time_functions.h"
#include "lineage/pushdown/pushdown.h"

/* Past this many in one list, further facts stay unproved. */
#define MAX_FACTS 200

Fact *
fact_about(const Fact *fact, const Expr *expr)
{
	Fact *copy = palloc(sizeof(Fact));

	*copy = *fact;
	copy->expr = expr_strip(expr);
	if (fact->is_time || fact->how.family == INTEGER_BTREE_FAM_OID)
	{
		Oid type = expr_base_type(copy->expr);

		if (fact->is_time || key_is_integer(type))
			copy->how.type = type;
	}
	return copy;
}

/* Of two facts about one thing the first with least slack is kept; either can rule NULL out. */
List *
fact_add(List *facts, Fact *fact)
{
	ListCell *cell;

	if (!expr_is_traceable(fact->expr) || (fact->is_time && !expr_has_columns(fact->expr)))
		return facts;
	foreach (cell, facts)
	{
		Fact *known = lfirst(cell);

		if (known->lookup != fact->lookup || known->column != fact->column ||
			!equal(known->expr, fact->expr))
			continue;
		if (fact->slack < known->slack || (known->accepts_null && !fact->accepts_null))
		{
			Fact *merged = fact_about(fact->slack < known->slack ? fact : known, known->expr);

			merged->accepts_null = known->accepts_null && fact->accepts_null;
			lfirst(cell) = merged;
		}
		return facts;
	}
	return list_length(facts) < MAX_FACTS ? lappend(facts, fact) : facts;
}

List *
facts_exprs(const List *facts)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, facts)
		exprs = lappend(exprs, ((Fact *) lfirst(cell))->expr);
	return exprs;
}

List *
facts_within(const List *facts, const Bitmapset *relations)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		if (expr_is_within(((Fact *) lfirst(cell))->expr, relations))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

List *
facts_outside(const List *facts, const Bitmapset *relations)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		if (!bms_overlap(expr_relations(((Fact *) lfirst(cell))->expr), relations))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

List *
facts_substitute(const List *facts, const List *columns)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		const Fact *fact = lfirst(cell);

		result = fact_add(result, fact_about(fact, expr_substitute(fact->expr, columns)));
	}
	return result;
}

List *
facts_or_null(const List *facts)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		Fact *fact = fact_about(lfirst(cell), ((Fact *) lfirst(cell))->expr);

		fact->accepts_null = true;
		result = lappend(result, fact);
	}
	return result;
}

List *
facts_fenced(const List *facts)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		Fact *fact = fact_about(lfirst(cell), ((Fact *) lfirst(cell))->expr);

		fact->fenced = true;
		result = lappend(result, fact);
	}
	return result;
}

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* Whether values that are equal by this operator are equal for the fact too. */
bool
fact_compares_like(const Fact *fact, Oid opno, Oid collation)
{
	return get_op_opfamily_strategy(opno, fact->how.family) == BTEqualStrategyNumber &&
		   (collation == fact->how.collation ||
			(is_deterministic(collation) && is_deterministic(fact->how.collation)));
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
equalities_of(Level *level, Node *condition)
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

static Fact *
fact_with_steps(const Fact *fact, const Expr *expr, const List *steps)
{
	Fact *copy = fact_about(fact, expr);

	copy->steps = list_concat_copy(steps, fact->steps);
	return copy;
}

Fact *
fact_in_band(const Fact *fact, const Expr *expr, List *earliest, List *latest)
{
	Fact *copy = fact_with_steps(fact, expr, steps_band(earliest, latest));

	copy->slack |= SLACK_BAND | (earliest ? 0 : SLACK_NO_START) | (latest ? 0 : SLACK_NO_END);
	return (copy->slack & SLACK_OPEN) == SLACK_OPEN ? NULL : copy;
}

/* The expressions of which a choice has the value of one; NIL for anything else. */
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

/* Other than CASE, a choice is NULL only if all its branches are, so any one can stand for that. */
static const Expr *
witness_of_null(const List *choices, const Bitmapset *nullable)
{
	const Expr *witness = llast(choices);
	ListCell *cell;

	foreach (cell, choices)
	{
		if (!bms_overlap(expr_relations(lfirst(cell)), nullable))
			witness = lfirst(cell);
	}
	return witness;
}

static List *
branch_leaves(Fact *branch, const Bitmapset *nullable)
{
	List *steps;
	List *inner;
	const Expr *argument;

	while ((argument = timefunc_peel(branch->expr, &steps)) != NULL)
		branch = fact_with_steps(branch, argument, steps);
	if (IsA(branch->expr, Const) && ((Const *) branch->expr)->constisnull && !branch->accepts_null)
		return NIL;
	inner = fact_branches(branch, nullable);
	return inner != NIL ? inner : list_make1(branch);
}

List *
fact_branches(const Fact *fact, const Bitmapset *nullable)
{
	List *choices = fact->is_time ? choices_of(fact->expr) : NIL;
	List *branches = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, choices)
	{
		Fact *branch = fact_about(fact, lfirst(cell));

		branch->accepts_null &=
			IsA(fact->expr, CaseExpr) || lfirst(cell) == witness_of_null(choices, nullable);
		branches = list_concat(branches, branch_leaves(branch, nullable));
	}
	return branches;
}

/* A fact about a time gives one about a function of that time. */
List *
facts_carry_forward(List *facts, const Expr *expr)
{
	const Expr *inner = expr_strip(expr);
	List *chain = NIL;
	List *steps;
	ListCell *cell;

	if (!expr_is_traceable(expr))
		return facts;
	while ((inner = timefunc_peel(inner, &steps)) != NULL)
	{
		chain = list_concat(steps, chain);
		foreach (cell, facts)
		{
			const Fact *fact = lfirst(cell);

			if (fact->is_time && equal(fact->expr, inner))
				return fact_add(facts, fact_with_steps(fact, expr, steps_reverse(chain)));
		}
	}
	return facts;
}

/* Between two types, only the equality of integers is known to be transitive. */
static bool
keeps_type(const Fact *fact, const Equality *equality)
{
	if (fact->how.family == INTEGER_BTREE_FAM_OID)
		return true;
	if (equality->from_type != fact->how.type || equality->to_type != fact->how.type)
		return false;
	return get_typtype(fact->how.type) != TYPTYPE_PSEUDO ||
		   expr_base_type(equality->from) == expr_base_type(equality->to);
}

/* The fact about one side of an equality that follows from a fact about the other, or NULL. */
static Fact *
cross_equality(const Fact *fact, const Equality *equality)
{
	Fact *crossed;

	if (!equal(fact->expr, equality->from) ||
		!fact_compares_like(fact, equality->opno, equality->collation))
		return NULL;
	if (fact->is_time)
		crossed = fact_with_steps(fact, equality->to,
								  timefunc_equal_steps(equality->to_type, equality->from_type));
	else if (keeps_type(fact, equality))
		crossed = fact_about(fact, equality->to);
	else
		return NULL;
	crossed->accepts_null = false;
	return crossed;
}

/* The same for a fact about an expression in which one side occurs. */
static Fact *
exchange_sides(const Fact *fact, const Equality *equality)
{
	Expr *expr;

	if (IsA(fact->expr, Var) || equality->from_type != equality->to_type ||
		exprType((Node *) equality->from) != exprType((Node *) equality->to) ||
		!is_deterministic(equality->collation) || !expr_equal_means_same(equality->from) ||
		!op_in_opfamily(equality->opno, comparison_for(equality->from).family) ||
		!IsA(equality->from, Var) || !IsA(equality->to, Var))
		return NULL;
	expr = expr_replace(fact->expr, equality->from, equality->to);
	return equal(expr, fact->expr) ? NULL : fact_about(fact, expr);
}

static List *
add_consequences(List *facts, const Fact *fact, const List *equalities)
{
	List *steps;
	Expr *argument = fact->is_time ? timefunc_peel(fact->expr, &steps) : NULL;
	ListCell *cell;

	if (argument != NULL)
		facts = fact_add(facts, fact_with_steps(fact, argument, steps));
	foreach (cell, equalities)
	{
		Fact *derived = cross_equality(fact, lfirst(cell));

		if (derived == NULL && argument == NULL)
			derived = exchange_sides(fact, lfirst(cell));
		if (derived != NULL)
			facts = fact_add(facts, derived);
	}
	return facts;
}

/* The facts, and all that follow from them in rows that satisfy the equalities. */
List *
facts_close(const List *facts, const List *equalities)
{
	List *closed = list_copy(facts);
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
			closed = facts_carry_forward(closed, ((Equality *) lfirst(cell))->from);
	}
	return closed;
}
