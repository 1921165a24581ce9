/*
 * group_lookup.c
 *	  Turning a restriction that cannot be pushed further into a semi-join that can.
 *
 * A window needs whole partitions, so a restriction on anything else stops at it.  But the
 * partitions that matter are those with a row that meets the restriction.  A group lookup finds
 * them: a second tracing of the same query, with that restriction.  Its references are never
 * filtered in place.  They are the origins of a semi-join, and their changes get routes of their
 * own.
 *
 * It asks only which rows of a table can supply a column, and not which other rows decide that they
 * do.  So it ignores windows and DISTINCT.  A new rule derives the restriction that some row of
 * each needed group meets, and calls trace_lookup and found_restrictions, as group_lookup_extremes
 * does.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/pushdown/pushdown.h"

#define MAX_GROUP_LOOKUPS 32

/* A correlated query is bounded by its outer row, if at all. */
static bool
may_look_up(const QueryLevel *level, int count)
{
	const Lineage *lineage = level->lineage;

	return lineage->full_search && lineage->group_lookup_count + count <= MAX_GROUP_LOOKUPS &&
		   !level->correlated && !level->in_policy;
}

static QueryLevel *
trace_lookup(const QueryLevel *level, List *restrictions, bool through_grouping)
{
	QueryLevel *group_lookup = level_create_group_lookup(level);
	Node *from = (Node *) level->query->jointree;

	level->lineage->group_lookup_count++;
	if (through_grouping)
		restrictions = grouping_pass_group_by(group_lookup, restrictions);
	(void) join_trace(group_lookup, &from, NULL,
					  list_concat(restrictions, group_lookup_choices(group_lookup, restrictions)));
	return group_lookup;
}

/* Add a column to a semi-join if its values come from the same rows as the others. */
static bool
add_column(SemiJoinPath *semijoin, const SemiJoinPath *column)
{
	ListCell *cell;
	ListCell *added;

	if (semijoin->origins == NIL)
	{
		*semijoin = *column;
		return true;
	}
	if (list_length(semijoin->origins) != list_length(column->origins))
		return false;
	forboth (cell, semijoin->origins, added, column->origins)
	{
		if (((Origin *) lfirst(cell))->reference != ((Origin *) lfirst(added))->reference)
			return false;
	}
	forboth (cell, semijoin->origins, added, column->origins)
	{
		Origin *origin = lfirst(cell);

		origin->exprs = list_concat(origin->exprs, ((Origin *) lfirst(added))->exprs);
	}
	return true;
}

/* Restrict each group key to the values that the lookups find, where they have an origin for it. */
static List *
found_restrictions(const List *group_lookups, const List *group_keys)
{
	SemiJoinPath *semijoin = palloc0(sizeof(SemiJoinPath));
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, group_keys)
	{
		const GroupKey *group_key = lfirst(cell);
		List *families = get_mergejoin_opfamilies(group_key->equality);
		SemiJoinPath *column =
			families ? semijoin_to_group_lookups(group_lookups, group_key->expr) : NULL;
		Restriction restriction = {.semijoin = semijoin, .accepts_null = true, .fenced = true};
		Oid right_type;

		if (column == NULL || !add_column(semijoin, column))
			continue;
		op_input_types(group_key->equality, &restriction.how.type, &right_type);
		restriction.how.family = linitial_oid(families);
		restriction.how.collation = exprCollation((Node *) group_key->expr);
		restriction.column = list_length(semijoin->types);
		semijoin->types = lappend_oid(semijoin->types, restriction.how.type);
		restrictions = lappend(restrictions, restriction_about(&restriction, group_key->expr));
	}
	return restrictions;
}

List *
group_lookup_partitions(QueryLevel *level, const List *restrictions, const List *group_keys,
						const char **stop_reason)
{
	List *found;

	if (group_keys == NIL || !may_look_up(level, 1))
		return NIL;
	found = found_restrictions(list_make1(trace_lookup(level, list_copy(restrictions), true)),
							   group_keys);
	if (found == NIL)
		*stop_reason =
			psprintf("%s, and no one table that is always joined tells which", *stop_reason);
	return found;
}

/* With FILTER, the result may be NULL though no row has NULL. */
static bool
find_extreme(Node *node, void *found)
{
	const Aggref *call = (Aggref *) node;

	if (node == NULL)
		return false;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, find_extreme, found);
	if (call->agglevelsup == 0 && call->aggfilter == NULL && expr_is_extreme(call))
		*(const Aggref **) found = call;
	return true;
}

/* The restriction on one row of a group that follows from one on its min or max; or NIL. */
static List *
restriction_of_extreme_row(QueryLevel *level, const Restriction *restriction)
{
	Expr *expr = expr_substitute(restriction->expr, level_outputs(level));
	const Aggref *extreme = NULL;

	find_extreme((Node *) expr, &extreme);
	if (extreme == NULL)
		return NIL;
	expr =
		expr_replace(expr, (const Expr *) extreme, linitial_node(TargetEntry, extreme->args)->expr);

	/* The group's other columns are equal in that row, which may not be the same. */
	if (list_length(expr_columns(expr)) != list_length(expr_columns((const Expr *) extreme)))
		return NIL;
	return restriction_add(NIL, restriction_about(restriction, expr));
}

List *
group_lookup_extremes(QueryLevel *level, const List *output_restrictions, const List *group_keys)
{
	ListCell *cell;

	foreach (cell, group_keys != NIL ? output_restrictions : NIL)
	{
		List *restrictions = restriction_of_extreme_row(level, lfirst(cell));

		if (restrictions == NIL || !may_look_up(level, 1))
			continue;

		/* The query computes the expression for that one row only, so it may fail on others. */
		level->lineage->has_conditions = true;
		return found_restrictions(list_make1(trace_lookup(level, restrictions, false)), group_keys);
	}
	return NIL;
}

/* The columns that are joined on and that no row lacks; first those that join these relations. */
static List *
join_columns(QueryLevel *level, const Bitmapset *relations)
{
	const Bitmapset *nullable = level_nullable_entries(level);
	List *near = NIL;
	List *far = NIL;
	ListCell *cell;

	foreach (cell, join_equalities(level))
	{
		const Equality *equality = lfirst(cell);

		if ((equality->from_type != equality->to_type && !key_is_integer(equality->from_type)) ||
			bms_overlap(expr_relations(equality->from), nullable))
			continue;
		if (expr_is_within(equality->from, relations) && expr_is_within(equality->to, relations))
			near = lappend(near, equality->from);
		else
			far = lappend(far, equality->from);
	}
	return list_concat(near, far);
}

static List *
found_any_column(const List *group_lookups, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		GroupKey group_key = {lfirst(cell)};
		List *restrictions;

		get_sort_group_operators(expr_base_type(group_key.expr), false, false, false, NULL,
								 &group_key.equality, NULL, NULL);
		restrictions = found_restrictions(group_lookups, list_make1(&group_key));
		if (restrictions != NIL)
			return restrictions;
	}
	return NIL;
}

/* A joined row matters if any branch has the time, so each branch gets a group lookup. */
static List *
look_up_branches(QueryLevel *level, const Restriction *restriction)
{
	List *branches = restriction_branches(restriction, level_nullable_entries(level));
	List *columns = join_columns(level, expr_relations(restriction->expr));
	List *group_lookups = NIL;
	ListCell *cell;

	if (branches == NIL || columns == NIL || !may_look_up(level, list_length(branches)))
		return NIL;
	foreach (cell, branches)
	{
		if (!expr_has_columns(((Restriction *) lfirst(cell))->expr))
			return NIL;
	}
	foreach (cell, branches)
		group_lookups =
			lappend(group_lookups, trace_lookup(level, list_make1(lfirst(cell)), false));
	return found_any_column(group_lookups, columns);
}

List *
group_lookup_choices(QueryLevel *level, const List *restrictions)
{
	const Restriction *choice = NULL;
	ListCell *cell;

	foreach (cell, level->lineage->time != NULL ? restrictions_close(restrictions, NIL) : NIL)
	{
		const Restriction *restriction = lfirst(cell);

		if (bms_membership(expr_relations(restriction->expr)) == BMS_SINGLETON)
			return NIL;
		if (restriction->is_time && restriction_branches(restriction, NULL) != NIL)
			choice = restriction;
	}
	return choice != NULL ? look_up_branches(level, choice) : NIL;
}
