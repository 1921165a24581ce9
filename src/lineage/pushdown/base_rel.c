/*
 * base_rel.c
 *	  Choosing, of the restrictions that reach a relation, those that bound it.
 *
 * A reference is bounded if it has a restriction for each column of the slice, or one to a
 * semi-join.  Only then can a changed row name its slices.  Rules end here, and none is added here.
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

static const DeclaredSourceFilter *
find_declared(const Lineage *lineage, const RangeTblEntry *rte)
{
	Oid relid = rte->rtekind == RTE_RELATION ? rte->relid : rte_expanded_view(rte);
	ListCell *cell;

	foreach (cell, lineage->time ? lineage->time->source_filters : NIL)
	{
		if (((DeclaredSourceFilter *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

Restriction *
base_rel_declared_restriction(const QueryLevel *level, Index index)
{
	const DeclaredSourceFilter *source =
		find_declared(level->lineage, rt_fetch(index, level->query->rtable));
	Oid type;
	int32 typmod;
	Oid collation;
	Restriction *restriction;

	if (source == NULL || level->in_policy)
		return NULL;
	get_atttypetypmodcoll(source->relid, source->column, &type, &typmod, &collation);
	restriction = palloc0(sizeof(Restriction));
	restriction->expr = (Expr *) makeVar((int) index, source->column, type, typmod, collation, 0);
	restriction->how = comparison_for(restriction->expr);
	restriction->accepts_null = true;
	restriction->is_time = true;
	restriction->steps = timefunc_declared_steps(source, restriction->how.type,
												 expr_base_type(linitial(level->lineage->outputs)));
	restriction->declared = true;
	return restriction;
}

static bool
is_declared_entry(Node *node, void *lineage)
{
	return IsA(node, RangeTblEntry) && find_declared(lineage, (RangeTblEntry *) node) != NULL;
}

bool
base_rel_has_declared(const QueryLevel *level, const Bitmapset *relations)
{
	int index = -1;

	if (level->lineage->time == NULL || level->lineage->time->source_filters == NIL)
		return false;
	while ((index = bms_next_member(relations, index)) >= 0)
	{
		RangeTblEntry *rte = rt_fetch(index, level->query->rtable);

		if (is_declared_entry((Node *) rte, level->lineage) ||
			tree_visit(rte->subquery, is_declared_entry, level->lineage))
			return true;
	}
	return false;
}

/* A virtual generated column has no value that a trigger could capture. */
static List *
on_stored_columns(const BaseRelRef *reference, const List *restrictions)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);
		Expr *expr = expr_on_stored_columns(restriction->expr, reference->rte, reference->index);

		result = restriction_add(result, restriction_about(restriction, expr));
	}
	return restrictions_close(result, NIL);
}

/* Of a chain of time functions, only the innermost argument is of use. */
static List *
direct_restrictions(const List *restrictions)
{
	List *direct = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction = lfirst(cell);
		List *steps;

		if (restriction->semijoin == NULL &&
			!(restriction->is_time && timefunc_peel(restriction->expr, &steps) != NULL))
			direct = lappend(direct, restriction);
	}
	return direct;
}

/* The restrictions that are not widened; failing those, the one of filter_sources; or else all. */
static List *
narrowest_restrictions(const BaseRelRef *reference, List *restrictions)
{
	Restriction *declared = base_rel_declared_restriction(reference->level, reference->index);
	List *exact = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if (((Restriction *) lfirst(cell))->widened == 0)
			exact = lappend(exact, lfirst(cell));
	}
	if (exact == NIL && declared != NULL)
		return direct_restrictions(on_stored_columns(reference, list_make1(declared)));
	return exact != NIL ? exact : restrictions;
}

static int
preference(const Restriction *restriction)
{
	if (restriction->widened != 0)
		return -2 * restriction->widened + IsA(restriction->expr, Var);
	if (IsA(restriction->expr, Var))
		return 2;
	return expr_has_columns(restriction->expr) ? 1 : 0;
}

static Restriction *
best_restriction(const List *restrictions, const SemiJoinPath *semijoin, int column)
{
	Restriction *best = NULL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction = lfirst(cell);

		if (restriction->semijoin == semijoin && restriction->column == column &&
			(best == NULL || preference(restriction) > preference(best)))
			best = restriction;
	}
	return best;
}

/* The best restriction for each column of the set that has any; NIL if all are on constants. */
static List *
choose_restrictions(const List *restrictions, const SemiJoinPath *semijoin, int width)
{
	List *chosen = NIL;
	bool has_columns = false;

	for (int column = 0; column < width; column++)
	{
		Restriction *restriction = best_restriction(restrictions, semijoin, column);

		if (restriction == NULL)
			continue;
		chosen = lappend(chosen, restriction);
		has_columns |= expr_has_columns(restriction->expr);
	}
	return has_columns ? chosen : NIL;
}

/* The semi-join with the most columns, and of those the shortest. */
static List *
choose_semijoin(const List *restrictions)
{
	List *best = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const SemiJoinPath *semijoin = ((Restriction *) lfirst(cell))->semijoin;
		List *chosen =
			semijoin ? choose_restrictions(restrictions, semijoin, list_length(semijoin->types))
					 : NIL;

		if (chosen == NIL || list_length(chosen) < list_length(best))
			continue;
		if (list_length(chosen) > list_length(best) ||
			semijoin->cost < ((Restriction *) linitial(best))->semijoin->cost)
			best = chosen;
	}
	return best;
}

BaseRelRef *
base_rel_create(QueryLevel *level, Node **place, const List *restrictions)
{
	BaseRelRef *reference = palloc0(sizeof(BaseRelRef));
	int width = list_length(level->lineage->outputs);

	reference->level = level;
	reference->index = castNode(RangeTblRef, *place)->rtindex;
	reference->rte = rt_fetch(reference->index, level->query->rtable);
	reference->place = place;

	restrictions = on_stored_columns(reference, restrictions);
	reference->direct = narrowest_restrictions(reference, direct_restrictions(restrictions));
	reference->by_slice = choose_restrictions(reference->direct, NULL, width);
	if (list_length(reference->by_slice) < width)
		reference->by_slice = NIL;
	if (reference->by_slice == NIL || base_rel_is_widened(reference))
		reference->by_semijoin = choose_semijoin(restrictions);
	return reference;
}

bool
base_rel_is_widened(const BaseRelRef *reference)
{
	return reference->by_slice != NIL &&
		   ((Restriction *) linitial(reference->by_slice))->widened != 0;
}

/* Each widened range may rule out other times, as the start and the end of a period do. */
List *
base_rel_bounds(const BaseRelRef *reference)
{
	List *bounds = NIL;
	ListCell *cell;

	if (!base_rel_is_bounded(reference))
		return NIL;
	if (!base_rel_is_widened(reference))
		return list_make1(reference->by_slice ? reference->by_slice : reference->by_semijoin);
	foreach (cell, reference->direct)
	{
		if (lfirst(cell) == linitial(reference->by_slice) ||
			expr_cannot_fail(((Restriction *) lfirst(cell))->expr))
			bounds = lappend(bounds, list_make1(lfirst(cell)));
	}
	return reference->by_semijoin != NIL ? lappend(bounds, reference->by_semijoin) : bounds;
}

List *
base_rel_bounding_exprs(const BaseRelRef *reference)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, base_rel_bounds(reference))
		exprs = list_concat(exprs, restrictions_exprs(lfirst(cell)));
	return exprs;
}

bool
base_rel_is_bounded(const BaseRelRef *reference)
{
	return reference->by_slice != NIL || reference->by_semijoin != NIL;
}

SemiJoinPath *
base_rel_semijoin(const BaseRelRef *reference)
{
	return reference->by_semijoin ? ((Restriction *) linitial(reference->by_semijoin))->semijoin
								  : NULL;
}

/* A query of its own on the relation, with the rights and policies that it has in the tree. */
Query *
base_rel_select(const BaseRelRef *reference, const List *exprs)
{
	Query *query = tree_select_from_relation(reference->level->query, reference->index);
	ListCell *cell;

	foreach (cell, exprs)
		tree_add_output(query, expr_on_first_entry(lfirst(cell)), "value");
	return query;
}
