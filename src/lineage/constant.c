/*
 * constant.c
 *	  Grouping by a time that has one value in the slice.
 *
 * The planner would compute it for every row and sort by it, which for a daily rollup of one day is
 * a quarter of the work.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "lineage/constant.h"
#include "lineage/nodes/quals.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"

/* Whether one group can be computed with no other. */
static bool
groups_stand_alone(const Query *query)
{
	return query->groupingSets == NIL && query->distinctClause == NIL && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && query->setOperations == NULL && !tree_has_limit(query);
}

/* Where the expression of an output column is, if the query groups by it; otherwise NULL. */
static Expr **
find_grouping(Query *query, TargetEntry *output)
{
	const Var *var = (Var *) output->expr;
	const RangeTblEntry *rte = IsA(var, Var) ? rt_fetch(var->varno, query->rtable) : NULL;

	if (get_sortgroupref_clause_noerr(output->ressortgroupref, query->groupClause) == NULL)
		return NULL;
	if (rte != NULL && rte->rtekind != RTE_JOIN && rte_column_aliases(rte) != NIL)
		return (Expr **) &lfirst(list_nth_cell(rte_column_aliases(rte), var->varattno - 1));
	return &output->expr;
}

static bool
is_truncated_column(const Expr *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;

	return IsA(expr, FuncExpr) &&
		   (call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ ||
			call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMP) &&
		   IsA(linitial(call->args), Const) && !linitial_node(Const, call->args)->constisnull &&
		   IsA(lsecond(call->args), Var);
}

static TimePoint
truncated(const FuncExpr *call, TimePoint point)
{
	return DatumGetTimestamp(OidFunctionCall2(
		call->funcid, linitial_node(Const, call->args)->constvalue, TimestampGetDatum(point)));
}

void
constant_group_time(Query *query, AttrNumber column, TimeRange range)
{
	TargetEntry *output = get_tle_by_resno(query->targetList, column);
	Expr **place = groups_stand_alone(query) ? find_grouping(query, output) : NULL;
	const FuncExpr *call;
	Expr *source;

	if (place == NULL || !is_truncated_column(*place) || range.start <= AXIS_START ||
		range.end >= AXIS_END)
		return;
	call = (FuncExpr *) *place;
	if (truncated(call, range.start) != range.start ||
		truncated(call, range.end - 1) != range.start || truncated(call, range.end) != range.end)
		return;

	/* Without its last key a query gives a row for no input, and a grouping step needs them all. */
	if (list_length(query->groupClause) > 1 && place == &output->expr)
		query->groupClause =
			list_delete_ptr(query->groupClause,
							get_sortgroupref_clause(output->ressortgroupref, query->groupClause));
	source = copyObjectImpl(lsecond(call->args));
	tree_add_condition(
		query, filter_ranges(source, comparison_for(source), span_from_axis(rangeset_of(range))));
	*place = (Expr *) makeConst(call->funcresulttype, -1, InvalidOid, sizeof(Timestamp),
								TimestampGetDatum(range.start), false, FLOAT8PASSBYVAL);
}
