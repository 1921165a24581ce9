/*
 * group_lookup.c
 *	  Turning facts that cannot go further into a look-up that can.
 *
 * A window needs whole partitions, so a fact about anything else stops at it.  But the partitions
 * that matter are those with a row for which the fact holds.  A scout finds them: a second tracing
 * of the same query, with that fact.  Its references are never filtered in place.  They are the
 * origins of a look-up, and get routes of their own.
 *
 * A scout asks only which rows of a table can supply a column, and not which others decide that
 * they do.  So windows and DISTINCT are no barrier to it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/pushdown/pushdown.h"

/* How many scouts one tracing may send. */
#define MAX_SCOUTS 32

/* A correlated query is bounded by its outer row, if at all. */
static bool
may_send(const QueryLevel *level, int count)
{
	const Lineage *lineage = level->lineage;

	return lineage->goes_far && lineage->scout_count + count <= MAX_SCOUTS && !level->correlated &&
		   !level->sealed;
}

static QueryLevel *
send_scout(const QueryLevel *level, List *restrictions, bool through_grouping)
{
	QueryLevel *scout = level_create_group_lookup(level);
	Node *from = (Node *) level->query->jointree;

	level->lineage->scout_count++;
	if (through_grouping)
		restrictions = grouping_step_pass_grouping(scout, restrictions);
	(void) join_trace(scout, &from, NULL,
					  list_concat(restrictions, group_lookup_choices(scout, restrictions)));
	return scout;
}

/* Add a column to a look-up if its values come from the same rows as the others. */
static bool
add_column(SemiJoinPath *lookup, const SemiJoinPath *column)
{
	ListCell *cell;
	ListCell *added;

	if (lookup->origins == NIL)
	{
		*lookup = *column;
		return true;
	}
	if (list_length(lookup->origins) != list_length(column->origins))
		return false;
	forboth (cell, lookup->origins, added, column->origins)
	{
		if (((Origin *) lfirst(cell))->reference != ((Origin *) lfirst(added))->reference)
			return false;
	}
	forboth (cell, lookup->origins, added, column->origins)
	{
		Origin *origin = lfirst(cell);

		origin->exprs = list_concat(origin->exprs, ((Origin *) lfirst(added))->exprs);
	}
	return true;
}

/* The facts that the classifiers have values which the scouts found, for as many as they did. */
static List *
found_restrictions(const List *scouts, const List *classifiers)
{
	SemiJoinPath *lookup = palloc0(sizeof(SemiJoinPath));
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, classifiers)
	{
		const Classifier *classifier = lfirst(cell);
		List *families = get_mergejoin_opfamilies(classifier->equality);
		SemiJoinPath *column = families ? origin_scouted(scouts, classifier->expr) : NULL;
		Restriction restriction = {.lookup = lookup, .accepts_null = true, .fenced = true};
		Oid right_type;

		if (column == NULL || !add_column(lookup, column))
			continue;
		op_input_types(classifier->equality, &restriction.how.type, &right_type);
		restriction.how.family = linitial_oid(families);
		restriction.how.collation = exprCollation((Node *) classifier->expr);
		restriction.column = list_length(lookup->types);
		lookup->types = lappend_oid(lookup->types, restriction.how.type);
		restrictions = lappend(restrictions, restriction_about(&restriction, classifier->expr));
	}
	return restrictions;
}

List *
group_lookup_classes(QueryLevel *level, const List *restrictions, const List *classifiers,
					 const char **obstacle)
{
	List *found;

	if (classifiers == NIL || !may_send(level, 1))
		return NIL;
	found = found_restrictions(list_make1(send_scout(level, list_copy(restrictions), true)),
							   classifiers);
	if (found == NIL)
		*obstacle = psprintf("%s, and no one table that is always joined tells which", *obstacle);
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

/* The fact about one row of a group that follows from one about its min or max; or NIL. */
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
group_lookup_extremes(QueryLevel *level, const List *output_restrictions, const List *classifiers)
{
	ListCell *cell;

	foreach (cell, classifiers != NIL ? output_restrictions : NIL)
	{
		List *restrictions = restriction_of_extreme_row(level, lfirst(cell));

		if (restrictions == NIL || !may_send(level, 1))
			continue;

		/* The query computes the fact's expression of that one row, and of no other. */
		level->lineage->has_conditions = true;
		return found_restrictions(list_make1(send_scout(level, restrictions, false)), classifiers);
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
found_any_column(const List *scouts, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
	{
		Classifier classifier = {lfirst(cell)};
		List *restrictions;

		get_sort_group_operators(expr_base_type(classifier.expr), false, false, false, NULL,
								 &classifier.equality, NULL, NULL);
		restrictions = found_restrictions(scouts, list_make1(&classifier));
		if (restrictions != NIL)
			return restrictions;
	}
	return NIL;
}

/* A joined row matters if any branch has the time, so each branch gets a scout. */
static List *
scout_choice(QueryLevel *level, const Restriction *restriction)
{
	List *branches = restriction_branches(restriction, level_nullable_entries(level));
	List *columns = join_columns(level, expr_relations(restriction->expr));
	List *scouts = NIL;
	ListCell *cell;

	if (branches == NIL || columns == NIL || !may_send(level, list_length(branches)))
		return NIL;
	foreach (cell, branches)
	{
		if (!expr_has_columns(((Restriction *) lfirst(cell))->expr))
			return NIL;
	}
	foreach (cell, branches)
		scouts = lappend(scouts, send_scout(level, list_make1(lfirst(cell)), false));
	return found_any_column(scouts, columns);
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
	return choice != NULL ? scout_choice(level, choice) : NIL;
}
