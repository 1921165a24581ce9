/*
 * grouping.c
 *	  Carrying facts from a query's output to its input, past the steps that combine rows.
 *
 * Grouping, DISTINCT, windows and set operations each treat classes of rows apart from one another.
 * A fact gets past such a step if it holds for all rows of a class or for none.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

typedef struct Classes
{
	List *classifiers;
	bool fixes_all_columns; /* the parser allows only columns that are the same within a class */
	bool has_subtotals;		/* then f(x) may be NULL where x is not, and the other way round */
} Classes;

static Classifier *
make_classifier(Expr *expr, const SortGroupClause *clause)
{
	Classifier *classifier = palloc(sizeof(Classifier));

	*classifier = (Classifier){expr, clause->eqop, clause->tleSortGroupRef};
	return classifier;
}

static Classes
classes_of(QueryLevel *level, const List *clauses, bool fixes_all_columns)
{
	Classes classes = {NIL, fixes_all_columns};
	ListCell *cell;

	foreach (cell, clauses)
	{
		Node *expr = get_sortgroupclause_expr(lfirst(cell), level->query->targetList);

		classes.classifiers =
			lappend(classes.classifiers,
					make_classifier(level_resolve(level, (Expr *) expr), lfirst(cell)));
	}
	return classes;
}

/* Whether an expression can tell two rows of one class apart. */
static bool
varies_in_class(Node *node, void *arg)
{
	const Classes *classes = arg;
	bool only_equal = false;
	ListCell *cell;

	if (node == NULL)
		return false;
	foreach (cell, classes->classifiers)
	{
		const Classifier *classifier = lfirst(cell);

		if (!equal(node, expr_strip(classifier->expr)))
			continue;
		if (expr_equal_means_same(classifier->expr))
			return false;
		only_equal = true;
	}
	if (only_equal)
		return true;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup == 0 && !classes->fixes_all_columns;
	return expression_tree_walker(node, varies_in_class, arg);
}

static bool
holds_classwide(const Restriction *restriction, Classes *classes)
{
	ListCell *cell;

	foreach (cell, classes->classifiers)
	{
		const Classifier *classifier = lfirst(cell);

		if (equal(restriction->expr, expr_strip(classifier->expr)) &&
			restriction_compares_like(restriction, classifier->equality,
									  exprCollation((Node *) classifier->expr)))
			return true;
	}
	if (classes->has_subtotals && expr_has_columns(restriction->expr))
		return false;
	return !varies_in_class((Node *) restriction->expr, classes);
}

/* The columns of the slice that these facts are about, and one past them all for any look-up. */
static Bitmapset *
subjects(const QueryLevel *level, const List *restrictions)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		columns = bms_add_member(columns, restriction->lookup ? list_length(level->lineage->outputs)
															  : restriction->column);
	}
	return columns;
}

static List *
note_loss(QueryLevel *level, const List *before, List *after, const char *obstacle)
{
	if (!level->lost_restrictions && !bms_equal(subjects(level, before), subjects(level, after)))
	{
		level->lost_restrictions = true;
		level->obstacle = obstacle;
	}
	return after;
}

static List *
classwide_restrictions(const List *restrictions, Classes classes)
{
	List *candidates =
		classes.has_subtotals ? list_copy(restrictions) : restrictions_close(restrictions, NIL);
	List *passed = NIL;
	ListCell *cell;

	foreach (cell, classes.has_subtotals ? NIL : classes.classifiers)
		candidates = restrictions_carry_forward(candidates, ((Classifier *) lfirst(cell))->expr);
	foreach (cell, candidates)
	{
		if (holds_classwide(lfirst(cell), &classes))
			passed = lappend(passed, lfirst(cell));
	}
	return passed;
}

static List *
pass_classes(QueryLevel *level, const List *restrictions, Classes classes, const char *obstacle)
{
	return note_loss(level, restrictions, classwide_restrictions(restrictions, classes), obstacle);
}

/* The same as subjects, of the facts that have both a start and an end. */
static Bitmapset *
closed_subjects(const QueryLevel *level, const List *restrictions)
{
	List *closed = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		if ((((Restriction *) lfirst(cell))->slack & SLACK_OPEN) == 0)
			closed = lappend(closed, lfirst(cell));
	}
	return subjects(level, closed);
}

/* Whether a step has cost some bound, and left neither a look-up nor all of the slice's columns. */
static bool
lost_bounds(const QueryLevel *level, const List *before, const List *after)
{
	int width = list_length(level->lineage->outputs);
	const Bitmapset *left = closed_subjects(level, after);

	return !bms_equal(closed_subjects(level, before), left) && !bms_is_member(width, left) &&
		   bms_num_members(left) < width;
}

/* Past a window or, with none, past DISTINCT. */
static List *
pass_partitions(QueryLevel *level, const List *restrictions, const List *clauses,
				const WindowClause *window)
{
	Classes classes = classes_of(level, clauses, false);
	List *passed;
	List *found = NIL;
	const char *obstacle = window != NULL
							   ? "a window function's partition has rows of different slices"
							   : "DISTINCT chooses among rows of different slices";

	classes.has_subtotals = level->query->groupingSets != NIL;
	passed = classwide_restrictions(restrictions, classes);
	if (window != NULL && !bms_is_member(0, subjects(level, passed)))
		passed = list_concat(passed, frame_pass(level, window, restrictions, &obstacle));
	if (lost_bounds(level, restrictions, passed))
		found = group_lookup_classes(level, restrictions, classes.classifiers, &obstacle);
	return list_concat(note_loss(level, restrictions, passed, obstacle), found);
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
may_be_rolled_up(const Expr *expr, const List *classifiers, const List *sets)
{
	ListCell *cell;

	foreach (cell, classifiers)
	{
		const Classifier *classifier = lfirst(cell);
		List *columns = expr_columns(classifier->expr);

		if (!in_all_grouping_sets(sets, classifier->label) &&
			(columns == NIL || list_difference(columns, expr_columns(expr)) == NIL))
			return true;
	}
	return false;
}

/* A subtotal needs all rows, so a fact about what is rolled up must rule the subtotal out. */
static List *
pass_grouping_sets(QueryLevel *level, const List *restrictions, const Classes *classes)
{
	List *sets = expand_grouping_sets(level->query->groupingSets, false, -1);
	List *passed = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		Restriction *restriction = lfirst(cell);

		if (!may_be_rolled_up(restriction->expr, classes->classifiers, sets) ||
			(!restriction->accepts_null &&
			 !contain_nonstrict_functions((Node *) restriction->expr)))
			passed = lappend(passed, restriction);
	}
	return note_loss(level, restrictions, passed,
					 "a subtotal of grouping sets takes in all of its rows");
}

List *
grouping_step_pass_grouping(QueryLevel *level, List *restrictions)
{
	Classes classes = classes_of(level, level->query->groupClause, true);

	if (level->query->groupClause == NIL && level->query->groupingSets == NIL)
		return restrictions;
	if (level->query->groupingSets != NIL)
		restrictions = pass_grouping_sets(level, restrictions, &classes);
	return pass_classes(level, restrictions, classes,
						"it is grouped by another equality than the slice's");
}

static void
note_failing(QueryLevel *level, const List *restrictions)
{
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (restriction->lookup == NULL &&
			!expr_cannot_fail(expr_substitute(restriction->expr, level_outputs(level))))
			level->lineage->may_fail = true;
	}
}

List *
grouping_step_pass_select(QueryLevel *level, const List *output_restrictions)
{
	const Query *query = level->query;
	List *restrictions;
	ListCell *cell;

	if (output_restrictions == NIL)
		return NIL;
	if (tree_has_limit(query))
		return note_loss(level, output_restrictions, NIL,
						 "LIMIT or OFFSET chooses among all of its rows");
	note_failing(level, output_restrictions);
	restrictions =
		note_loss(level, output_restrictions,
				  restrictions_substitute(output_restrictions, level_outputs(level)),
				  "the slice's column comes from an aggregate, a window function, a subquery "
				  "or a function that cannot be traced");
	if (query->hasAggs && lost_bounds(level, output_restrictions, restrictions))
		restrictions = list_concat(
			restrictions,
			group_lookup_extremes(level, output_restrictions,
								  classes_of(level, query->groupClause, true).classifiers));
	if (!tree_is_plain(query))
		restrictions = restrictions_fenced(restrictions);
	if (query->setOperations != NULL)
		return restrictions;

	if (query->distinctClause != NIL && !level->scouting)
		restrictions = pass_partitions(level, restrictions, query->distinctClause, NULL);
	foreach (cell, level->scouting ? NIL : query->windowClause)
		restrictions = pass_partitions(
			level, restrictions, lfirst_node(WindowClause, cell)->partitionClause, lfirst(cell));
	return grouping_step_pass_grouping(level, restrictions);
}

List *
grouping_step_pass_set_operation(QueryLevel *level, const SetOperationStmt *operation,
								 const List *restrictions)
{
	Classes classes = {NIL, false};
	List *columns;
	ListCell *column;
	ListCell *clause;

	if (operation->op == SETOP_UNION && operation->all)
		return list_copy(restrictions);

	columns = level_operand_columns(level, operation, (const Node *) operation);
	forboth (column, columns, clause, operation->groupClauses)
		classes.classifiers =
			lappend(classes.classifiers, make_classifier(lfirst(column), lfirst(clause)));
	return pass_classes(level, restrictions_substitute(restrictions, columns), classes,
						"a set operation matches rows of different slices");
}
