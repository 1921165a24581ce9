/*
 * base_rel.c
 *	  What the facts that reach a relation say about its rows.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/nodes/time_functions.h"
#include "lineage/pushdown/pushdown.h"
#include "util/compat.h"

static const VouchedSource *
find_vouched(const Lineage *lineage, const RangeTblEntry *rte)
{
	Oid relid = rte->rtekind == RTE_RELATION ? rte->relid : rte_expanded_view(rte);
	ListCell *cell;

	foreach (cell, lineage->time ? lineage->time->vouched : NIL)
	{
		if (((VouchedSource *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

Fact *
reference_vouched_fact(const Level *level, Index index)
{
	const VouchedSource *source =
		find_vouched(level->lineage, rt_fetch(index, level->query->rtable));
	Oid type;
	int32 typmod;
	Oid collation;
	Fact *fact;

	if (source == NULL || level->sealed)
		return NULL;
	get_atttypetypmodcoll(source->relid, source->column, &type, &typmod, &collation);
	fact = palloc0(sizeof(Fact));
	fact->expr = (Expr *) makeVar((int) index, source->column, type, typmod, collation, 0);
	fact->how = comparison_for(fact->expr);
	fact->accepts_null = true;
	fact->is_time = true;
	fact->steps = timefunc_vouched_steps(source, fact->how.type,
										 expr_base_type(linitial(level->lineage->outputs)));
	fact->vouched = true;
	return fact;
}

static bool
is_vouched_entry(Node *node, void *lineage)
{
	return IsA(node, RangeTblEntry) && find_vouched(lineage, (RangeTblEntry *) node) != NULL;
}

bool
reference_has_vouched(const Level *level, const Bitmapset *relations)
{
	int index = -1;

	if (level->lineage->time == NULL || level->lineage->time->vouched == NIL)
		return false;
	while ((index = bms_next_member(relations, index)) >= 0)
	{
		RangeTblEntry *rte = rt_fetch(index, level->query->rtable);

		if (is_vouched_entry((Node *) rte, level->lineage) ||
			tree_visit(rte->subquery, is_vouched_entry, level->lineage))
			return true;
	}
	return false;
}

/* A virtual generated column has no value that a trigger could note. */
static List *
on_stored_columns(const Reference *reference, const List *facts)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		const Fact *fact = lfirst(cell);
		Expr *expr = expr_on_stored_columns(fact->expr, reference->rte, reference->index);

		result = fact_add(result, fact_about(fact, expr));
	}
	return facts_close(result, NIL);
}

/* Of a chain of time functions, only the innermost argument is of use. */
static List *
direct_facts(const List *facts)
{
	List *direct = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		Fact *fact = lfirst(cell);
		List *steps;

		if (fact->lookup == NULL && !(fact->is_time && timefunc_peel(fact->expr, &steps) != NULL))
			direct = lappend(direct, fact);
	}
	return direct;
}

/* The facts with no slack; if there are none, the one that the user vouches for, or else all. */
static List *
firmest_facts(const Reference *reference, List *facts)
{
	Fact *vouched = reference_vouched_fact(reference->level, reference->index);
	List *firm = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		if (((Fact *) lfirst(cell))->slack == 0)
			firm = lappend(firm, lfirst(cell));
	}
	if (firm == NIL && vouched != NULL)
		return direct_facts(on_stored_columns(reference, list_make1(vouched)));
	return firm != NIL ? firm : facts;
}

static int
plainness(const Fact *fact)
{
	if (fact->slack != 0)
		return -2 * fact->slack + IsA(fact->expr, Var);
	if (IsA(fact->expr, Var))
		return 2;
	return expr_has_columns(fact->expr) ? 1 : 0;
}

static Fact *
plainest_fact(const List *facts, const Lookup *lookup, int column)
{
	Fact *best = NULL;
	ListCell *cell;

	foreach (cell, facts)
	{
		Fact *fact = lfirst(cell);

		if (fact->lookup == lookup && fact->column == column &&
			(best == NULL || plainness(fact) > plainness(best)))
			best = fact;
	}
	return best;
}

/* One fact for each column of the slice or of a look-up that has any; NIL if all are constants. */
static List *
choose_facts(const List *facts, const Lookup *lookup, int width)
{
	List *chosen = NIL;
	bool has_columns = false;

	for (int column = 0; column < width; column++)
	{
		Fact *fact = plainest_fact(facts, lookup, column);

		if (fact == NULL)
			continue;
		chosen = lappend(chosen, fact);
		has_columns |= expr_has_columns(fact->expr);
	}
	return has_columns ? chosen : NIL;
}

/* The look-up with the most columns, and of those the shortest. */
static List *
choose_lookup(const List *facts)
{
	List *best = NIL;
	ListCell *cell;

	foreach (cell, facts)
	{
		const Lookup *lookup = ((Fact *) lfirst(cell))->lookup;
		List *chosen = lookup ? choose_facts(facts, lookup, list_length(lookup->types)) : NIL;

		if (chosen == NIL || list_length(chosen) < list_length(best))
			continue;
		if (list_length(chosen) > list_length(best) ||
			lookup->cost < ((Fact *) linitial(best))->lookup->cost)
			best = chosen;
	}
	return best;
}

Reference *
reference_create(Level *level, Node **place, const List *facts)
{
	Reference *reference = palloc0(sizeof(Reference));
	int width = list_length(level->lineage->outputs);

	reference->level = level;
	reference->index = castNode(RangeTblRef, *place)->rtindex;
	reference->rte = rt_fetch(reference->index, level->query->rtable);
	reference->place = place;

	facts = on_stored_columns(reference, facts);
	reference->direct = firmest_facts(reference, direct_facts(facts));
	reference->anchor = choose_facts(reference->direct, NULL, width);
	if (list_length(reference->anchor) < width)
		reference->anchor = NIL;
	if (reference->anchor == NIL || reference_has_slack(reference))
		reference->looked_up = choose_lookup(facts);
	return reference;
}

List *
reference_facts(const Reference *reference)
{
	return reference->anchor ? reference->anchor : reference->looked_up;
}

bool
reference_has_slack(const Reference *reference)
{
	return reference->anchor != NIL && ((Fact *) linitial(reference->anchor))->slack != 0;
}

/* Each widened range may rule out other times, as the start and the end of a period do. */
List *
reference_bounds(const Reference *reference)
{
	List *bounds = NIL;
	ListCell *cell;

	if (!reference_has_slack(reference))
		return reference_is_bounded(reference) ? list_make1(reference_facts(reference)) : NIL;
	foreach (cell, reference->direct)
	{
		if (lfirst(cell) == linitial(reference->anchor) ||
			expr_cannot_fail(((Fact *) lfirst(cell))->expr))
			bounds = lappend(bounds, list_make1(lfirst(cell)));
	}
	return reference->looked_up != NIL ? lappend(bounds, reference->looked_up) : bounds;
}

List *
reference_bounding_exprs(const Reference *reference)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, reference_bounds(reference))
		exprs = list_concat(exprs, facts_exprs(lfirst(cell)));
	return exprs;
}

bool
reference_is_bounded(const Reference *reference)
{
	return reference_facts(reference) != NIL;
}

Lookup *
reference_lookup(const Reference *reference)
{
	return reference->looked_up ? ((Fact *) linitial(reference->looked_up))->lookup : NULL;
}

/* A query of its own on the relation, with the rights and policies that it has in the tree. */
Query *
reference_select(const Reference *reference, const List *exprs)
{
	Query *query = tree_select_from_relation(reference->level->query, reference->index);
	ListCell *cell;

	foreach (cell, exprs)
		tree_add_output(query, expr_on_first_entry(lfirst(cell)), "value");
	return query;
}
