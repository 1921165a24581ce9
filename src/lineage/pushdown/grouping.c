/*
 * grouping.c
 *	  Pushing restrictions from a query's output to its input, past the clauses that combine rows.
 *
 * GROUP BY, DISTINCT, windows and set operations each treat groups of rows apart from one another.
 * A restriction gets past such a clause if it holds for all rows of a group or for none.
 *
 * A rule for a clause goes in grouping_pass_select, which undoes them in reverse order of
 * execution.  Where one is lost, record_loss keeps the reason for incr.explain.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

typedef struct Grouping
{
	List *group_keys;
	bool fixes_all_columns; /* the parser allows only columns that are the same within a group */
	bool has_subtotals;		/* then f(x) may be NULL where x is not, and the other way round */
} Grouping;

static GroupKey *
make_group_key(Expr *expr, const SortGroupClause *clause)
{
	GroupKey *group_key = palloc(sizeof(GroupKey));

	*group_key = (GroupKey){expr, clause->eqop, clause->tleSortGroupRef};
	return group_key;
}

static Grouping
grouping_of(QueryLevel *level, const List *clauses, bool fixes_all_columns)
{
	Grouping grouping = {NIL, fixes_all_columns};
	ListCell *cell;

	foreach (cell, clauses)
	{
		Node *expr = get_sortgroupclause_expr(lfirst(cell), level->query->targetList);

		grouping.group_keys = lappend(
			grouping.group_keys, make_group_key(level_resolve(level, (Expr *) expr), lfirst(cell)));
	}
	return grouping;
}

/* Whether an expression can tell two rows of one group apart. */
static bool
varies_in_group(Node *node, void *arg)
{
	const Grouping *grouping = arg;
	bool only_equal = false;
	ListCell *cell;

	if (node == NULL)
		return false;
	foreach (cell, grouping->group_keys)
	{
		const GroupKey *group_key = lfirst(cell);

		if (!equal(node, expr_strip(group_key->expr)))
			continue;
		if (expr_equal_means_same(group_key->expr))
			return false;
		only_equal = true;
	}
	if (only_equal)
		return true;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup == 0 && !grouping->fixes_all_columns;
	return expression_tree_walker(node, varies_in_group, arg);
}

static bool
holds_for_whole_groups(const Restriction *restriction, Grouping *grouping)
{
	ListCell *cell;

	foreach (cell, grouping->group_keys)
	{
		const GroupKey *group_key = lfirst(cell);

		if (equal(restriction->expr, expr_strip(group_key->expr)) &&
			restriction_compares_like(restriction, group_key->equality,
									  exprCollation((Node *) group_key->expr)))
			return true;
	}
	if (grouping->has_subtotals && expr_has_columns(restriction->expr))
		return false;
	return !varies_in_group((Node *) restriction->expr, grouping);
}

/* The columns of the slice that are restricted; and one past them all if there is a semi-join. */
static Bitmapset *
restricted_columns(const QueryLevel *level, const List *restrictions)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		columns =
			bms_add_member(columns, restriction->semijoin ? list_length(level->lineage->outputs)
														  : restriction->column);
	}
	return columns;
}

static List *
record_loss(QueryLevel *level, const List *before, List *after, const char *stop_reason)
{
	if (!level->lost_restrictions &&
		!bms_equal(restricted_columns(level, before), restricted_columns(level, after)))
	{
		level->lost_restrictions = true;
		level->stop_reason = stop_reason;
	}
	return after;
}

static List *
whole_group_restrictions(const List *restrictions, Grouping grouping)
{
	List *candidates =
		grouping.has_subtotals ? list_copy(restrictions) : restrictions_close(restrictions, NIL);
	List *passed = NIL;
	ListCell *cell;

	foreach (cell, grouping.has_subtotals ? NIL : grouping.group_keys)
		candidates = restrictions_carry_forward(candidates, ((GroupKey *) lfirst(cell))->expr);
	foreach (cell, candidates)
	{
		if (holds_for_whole_groups(lfirst(cell), &grouping))
			passed = lappend(passed, lfirst(cell));
	}
	return passed;
}

static List *
pass_groups(QueryLevel *level, const List *restrictions, Grouping grouping, const char *stop_reason)
{
	return record_loss(level, restrictions, whole_group_restrictions(restrictions, grouping),
					   stop_reason);
}

/* The same, counting only the restrictions that have both a start and an end. */
static Bitmapset *
closed_columns(const QueryLevel *level, const List *restrictions)
{
	List *closed = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if ((((Restriction *) lfirst(cell))->widened & WIDENED_OPEN) == 0)
			closed = lappend(closed, lfirst(cell));
	}
	return restricted_columns(level, closed);
}

/* Whether a clause lost a restriction, and left neither a semi-join nor all the slice's columns. */
static bool
lost_bounds(const QueryLevel *level, const List *before, const List *after)
{
	int width = list_length(level->lineage->outputs);
	const Bitmapset *left = closed_columns(level, after);

	return !bms_equal(closed_columns(level, before), left) && !bms_is_member(width, left) &&
		   bms_num_members(left) < width;
}

/* Past a window or, with none, past DISTINCT. */
static List *
pass_partitions(QueryLevel *level, const List *restrictions, const List *clauses,
				const WindowClause *window)
{
	Grouping grouping = grouping_of(level, clauses, false);
	List *passed;
	List *found = NIL;
	const char *stop_reason = window != NULL
								  ? "a window function's partition has rows of different slices"
								  : "DISTINCT chooses among rows of different slices";

	grouping.has_subtotals = level->query->groupingSets != NIL;
	passed = whole_group_restrictions(restrictions, grouping);
	if (window != NULL && !bms_is_member(0, restricted_columns(level, passed)))
		passed = list_concat(passed, window_frame_pass(level, window, restrictions, &stop_reason));
	if (lost_bounds(level, restrictions, passed))
		found = group_lookup_partitions(level, restrictions, grouping.group_keys, &stop_reason);
	return list_concat(record_loss(level, restrictions, passed, stop_reason), found);
}

static bool
in_all_grouping_sets(const List *sets, Index label)
{
	ListCell *cell;

	foreach (cell, sets)
	{
		if (!list_member_int(lfirst(cell), (int) label))
			return false;
	}
	return true;
}

/* Whether some grouping set may put NULL in place of a part of an expression. */
static bool
may_be_rolled_up(const Expr *expr, const List *group_keys, const List *sets)
{
	ListCell *cell;

	foreach (cell, group_keys)
	{
		const GroupKey *group_key = lfirst(cell);
		List *columns = expr_columns(group_key->expr);

		if (!in_all_grouping_sets(sets, group_key->label) &&
			(columns == NIL || list_difference(columns, expr_columns(expr)) == NIL))
			return true;
	}
	return false;
}

/* A subtotal needs all rows, so a restriction on what is rolled up must rule the subtotal out. */
static List *
pass_grouping_sets(QueryLevel *level, const List *restrictions, const Grouping *grouping)
{
	List *sets = expand_grouping_sets(level->query->groupingSets, false, -1);
	List *passed = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction = lfirst(cell);

		if (!may_be_rolled_up(restriction->expr, grouping->group_keys, sets) ||
			(!restriction->accepts_null &&
			 !contain_nonstrict_functions((Node *) restriction->expr)))
			passed = lappend(passed, restriction);
	}
	return record_loss(level, restrictions, passed,
					   "a subtotal of grouping sets takes in all of its rows");
}

List *
grouping_pass_group_by(QueryLevel *level, List *restrictions)
{
	Grouping grouping = grouping_of(level, level->query->groupClause, true);

	if (level->query->groupClause == NIL && level->query->groupingSets == NIL)
		return restrictions;
	if (level->query->groupingSets != NIL)
		restrictions = pass_grouping_sets(level, restrictions, &grouping);
	return pass_groups(level, restrictions, grouping,
					   "it is grouped by another equality than the slice's");
}

static void
record_may_fail(QueryLevel *level, const List *restrictions)
{
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (restriction->semijoin == NULL &&
			!expr_cannot_fail(expr_substitute(restriction->expr, level_outputs(level))))
			level->lineage->may_fail = true;
	}
}

List *
grouping_pass_select(QueryLevel *level, const List *output_restrictions)
{
	const Query *query = level->query;
	List *restrictions;
	ListCell *cell;

	if (output_restrictions == NIL)
		return NIL;
	if (tree_has_limit(query))
		return record_loss(level, output_restrictions, NIL,
						   "LIMIT or OFFSET chooses among all of its rows");
	record_may_fail(level, output_restrictions);
	restrictions =
		record_loss(level, output_restrictions,
					restrictions_substitute(output_restrictions, level_outputs(level)),
					"the slice's column comes from an aggregate, a window function, a subquery "
					"or a function that cannot be traced");
	if (query->hasAggs && lost_bounds(level, output_restrictions, restrictions))
		restrictions = list_concat(
			restrictions,
			group_lookup_extremes(level, output_restrictions,
								  grouping_of(level, query->groupClause, true).group_keys));
	if (!tree_is_plain(query))
		restrictions = restrictions_fenced(restrictions);
	if (query->setOperations != NULL)
		return restrictions;

	if (query->distinctClause != NIL && !level->in_group_lookup)
		restrictions = pass_partitions(level, restrictions, query->distinctClause, NULL);
	foreach (cell, level->in_group_lookup ? NIL : query->windowClause)
		restrictions = pass_partitions(
			level, restrictions, lfirst_node(WindowClause, cell)->partitionClause, lfirst(cell));
	return grouping_pass_group_by(level, restrictions);
}

List *
grouping_pass_set_operation(QueryLevel *level, const SetOperationStmt *operation,
							const List *restrictions)
{
	Grouping grouping = {NIL, false};
	List *columns;
	ListCell *column;
	ListCell *clause;

	if (operation->op == SETOP_UNION && operation->all)
		return list_copy(restrictions);

	columns = level_operand_columns(level, operation, (const Node *) operation);
	forboth (column, columns, clause, operation->groupClauses)
		grouping.group_keys =
			lappend(grouping.group_keys, make_group_key(lfirst(column), lfirst(clause)));
	return pass_groups(level, restrictions_substitute(restrictions, columns), grouping,
					   "a set operation matches rows of different slices");
}
