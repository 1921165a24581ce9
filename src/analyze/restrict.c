/*
 * restrict.c
 *	  Restricting a query to a slice of its result.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "analyze/filter.h"
#include "analyze/restrict.h"
#include "analyze/tree.h"

static Query *
select_all(Query *subquery)
{
	Query *query = tree_select_from_query(subquery);
	ListCell *cell;

	foreach (cell, tree_outputs(subquery))
	{
		TargetEntry *output = lfirst(cell);

		tree_add_output(query, (Expr *) makeVarFromTargetEntry(1, output), output->resname);
	}
	return query;
}

static Expr *
output_expr(const Query *query, int column)
{
	return list_nth_node(TargetEntry, query->targetList, column - 1)->expr;
}

Query *
restrict_to_ranges(const Query *tree, const TimeColumn *time, const RangeSet *ranges)
{
	Query *query = select_all(copyObjectImpl(tree));

	tree_add_condition(query,
					   filter_times(output_expr(query, time->column), span_from_axis(ranges)));
	return query;
}

Query *
restrict_to_keys(const Query *tree, const List *columns, const Rows *keys)
{
	Query *query = select_all(copyObjectImpl(tree));
	List *exprs = NIL;
	ListCell *cell;

	foreach (cell, columns)
		exprs = lappend(exprs, output_expr(query, lfirst_int(cell)));
	tree_add_condition(query, filter_keys(exprs, keyset_read(keys)));
	return query;
}

Query *
restrict_survey(const Query *tree, const TimeColumn *time, const RangeSet *ranges, bool exact)
{
	Query *query = restrict_to_ranges(tree, time, ranges);
	Expr *expr = output_expr(query, time->column);

	query->targetList = NIL;
	tree_add_output(query, expr, "time");
	return query;
}

TimeAccess
restrict_time_access(const Query *tree, const TimeColumn *time)
{
	return TIME_ACCESS_WHOLE;
}
