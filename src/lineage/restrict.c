/*
 * restrict.c
 *	  Restricting a query to a slice of its result.
 *
 * The filter on the output makes the result right.  The filters on the sources only make it cheap,
 * so any of them may be left out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/quals.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/index_quals.h"
#include "lineage/restrict.h"
#include "util/citus.h"
#include "util/compat.h"

/* Keys, or else ranges of times or of numbers. */
typedef struct SliceValues
{
	Span span;
	KeySet *keys;
} SliceValues;

/* A relation that is to be read as the UNION ALL of its rows that meet each of some conditions. */
typedef struct RelationSplit
{
	const BaseRelRef *reference;
	List *conditions;
} RelationSplit;

static List *reference_conditions(const BaseRelRef *reference, const SliceValues *slice,
								  bool alone);
static void fold_constant_group(Query *query, AttrNumber column, TimeRange range);

static Expr *
direct_filter(const Restriction *restriction, Expr *expr, const SliceValues *slice)
{
	Span span = slice->span;

	if (slice->keys != NULL)
		return filter_key_column(expr, restriction->how, slice->keys, restriction->column,
								 restriction->accepts_null);
	span.has_null &= restriction->accepts_null;
	return filter_ranges(expr, restriction->how,
						 restriction->is_time ? steps_preimage(restriction->steps, span) : span);
}

static List *
select_from_origin(const Origin *origin, const List *restrictions, const SliceValues *slice)
{
	List *selects = NIL;
	ListCell *cell;

	foreach (cell, reference_conditions(origin->reference, slice, true))
	{
		Query *query = base_rel_select(origin->reference, origin_exprs(origin, restrictions));

		tree_add_condition(query, lfirst(cell));
		selects = lappend(selects, query);
	}
	return selects;
}

static Expr *
on_entry(const Expr *expr, bool alone)
{
	return alone ? expr_on_first_entry(expr) : copyObjectImpl(expr);
}

static List *
semijoin_conditions(const BaseRelRef *reference, const SliceValues *slice, bool alone)
{
	const List *restrictions = reference->by_semijoin;
	List *selects = NIL;
	ListCell *cell;

	foreach (cell, base_rel_semijoin(reference)->origins)
		selects = list_concat(selects, select_from_origin(lfirst(cell), restrictions, slice));
	return semijoin_match_conditions(
		restrictions, (List *) on_entry((Expr *) restrictions_exprs(restrictions), alone), selects,
		false);
}

/* filter_sources says nothing about undated rows, so it cannot filter a slice that has them. */
static Expr *
implied_filter(const List *restrictions, const SliceValues *slice, bool alone)
{
	List *choices = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (restriction->declared && slice->span.has_null)
			return (Expr *) makeBoolConst(true, false);
		choices =
			lappend(choices, direct_filter(restriction, on_entry(restriction->expr, alone), slice));
	}
	return filter_any_of(choices);
}

static List *
own_filters(const BaseRelRef *reference, const SliceValues *slice, bool alone)
{
	List *filters = NIL;
	ListCell *cell;

	foreach (cell, index_quals_direct(reference, alone))
	{
		const Restriction *restriction = lfirst(cell);

		filters =
			lappend(filters, direct_filter(restriction, on_entry(restriction->expr, alone), slice));
	}
	foreach (cell, implied_filters(reference))
		filters = lappend(filters, implied_filter(lfirst(cell), slice, alone));
	return filters;
}

/*
 * The conditions under which to read a reference: in its place in the tree or, if alone, in a query
 * of its own.  A row that matters meets exactly one of them.  NIL if it is read whole.
 */
static List *
reference_conditions(const BaseRelRef *reference, const SliceValues *slice, bool alone)
{
	List *filters = own_filters(reference, slice, alone);
	List *conditions = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!index_quals_use_semijoin(reference, alone))
		return filters != NIL ? list_make1(make_ands_explicit(filters)) : NIL;
	foreach (cell, semijoin_conditions(reference, slice, alone))
		conditions =
			lappend(conditions, make_ands_explicit(lappend(copyObjectImpl(filters), lfirst(cell))));
	return conditions;
}

/*
 * Filter each reference; returns whether any got a filter.  A FromExpr of its own keeps a condition
 * on the relation's side of any outer join.  A relation with several conditions becomes a UNION
 * ALL, since under an OR a semi-join could use no index.  That is done last, because until then
 * another reference's semi-join may need to copy the relation's entry.
 */
static bool
filter_references(const List *references, const SliceValues *slice)
{
	List *splits = NIL;
	bool filtered = false;
	ListCell *cell;

	foreach (cell, references)
	{
		BaseRelRef *reference = lfirst(cell);
		List *conditions = reference_conditions(reference, slice, false);

		filtered |= conditions != NIL;
		if (list_length(conditions) > 1)
		{
			RelationSplit *split = palloc(sizeof(RelationSplit));

			*split = (RelationSplit){reference, reference_conditions(reference, slice, true)};
			splits = lappend(splits, split);
		}
		else if (conditions != NIL)
		{
			*reference->place =
				(Node *) makeFromExpr(list_make1(*reference->place), linitial(conditions));
			reference->level->query->hasSubLinks |= checkExprHasSubLink((Node *) conditions);
		}
	}
	foreach (cell, splits)
	{
		const RelationSplit *split = lfirst(cell);

		tree_split_relation(split->reference->level->query, split->reference->index,
							split->conditions);
	}
	return filtered;
}

/*
 * Rows that are read only for the frames of other rows have incomplete frames themselves.  Give
 * NULL for what is computed from their window functions, since that might raise an error.
 */
static void
null_out_margin(const QueryLevel *level, const SliceValues *slice)
{
	const Restriction *restriction = level->within_margin;
	ListCell *cell;

	foreach (cell, level->query->targetList)
	{
		TargetEntry *entry = lfirst(cell);
		Node *expr = (Node *) entry->expr;

		if (!IsA(expr, WindowFunc) && contain_windowfuncs(expr) && !expression_returns_set(expr))
			entry->expr = filter_choose(
				direct_filter(restriction, restriction->expr, slice), entry->expr,
				(Expr *) makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr)));
	}
}

/*
 * Once the sources are filtered, the planner must not expect the output filter to remove as many
 * rows again, or it expects none and joins by nested loops.  So the filter is hidden from its
 * estimates.  It then cannot see that the filter rules out NULL, which makes an outer join an inner
 * one, so IS NOT NULL is added separately.
 */
static Query *
restrict_tree(const Query *tree, Lineage *lineage, const SliceValues *slice, Expr *output_filter,
			  const Bitmapset *nullable)
{
	bool filtered = filter_references(list_concat_copy(lineage->references, lineage->stops), slice);
	Query *subquery;
	Query *query;
	ListCell *cell;

	foreach (cell, lineage->margins)
		null_out_margin(lfirst(cell), slice);
	subquery = filtered ? lineage->tree : copyObjectImpl(tree);

	/* The planner might test the output filter before the conditions that keep it from failing. */
	if (lineage->may_fail && lineage->has_conditions)
		tree_fence(subquery);
	query = tree_select_all(subquery);
	tree_add_condition(query, filtered ? filter_unestimated(output_filter) : output_filter);
	foreach (cell, filtered && lineage->narrowed_join ? lineage->outputs : NIL)
	{
		if (!bms_is_member(foreach_current_index(cell), nullable))
			tree_add_condition(query, filter_null_test(lfirst(cell), IS_NOT_NULL));
	}
	return query;
}

/*
 * Whether a query aggregates just the rows that matter of its one source.  The output filter is
 * then best left above it, where it is tested once a group, not once a row.
 */
static bool
aggregates_exactly(const Lineage *lineage, Span span)
{
	const BaseRelRef *reference;
	const Restriction *restriction;

	if (!lineage->tree->hasAggs || list_length(lineage->references) != 1 || lineage->stops != NIL ||
		lineage->tree->groupingSets != NIL)
		return false;
	reference = linitial(lineage->references);
	restriction = reference->by_slice ? linitial(reference->by_slice) : NULL;
	return restriction != NULL && IsA(restriction->expr, Var) &&
		   steps_invert_tightly(restriction->steps, span);
}

static Query *
restrict_to_span(const Query *tree, Lineage *lineage, Span span)
{
	SliceValues slice = {.span = span};
	Expr *output = linitial(lineage->outputs);

	return restrict_tree(tree, lineage, &slice, filter_ranges(output, comparison_for(output), span),
						 span.has_null ? bms_make_singleton(0) : NULL);
}

Query *
restrict_to_ranges(const Query *tree, const TimeColumn *time, const RangeSet *ranges)
{
	Span span = span_from_axis(ranges);
	Lineage *lineage = lineage_of_time(tree, time, span.has_null);
	bool exactly = aggregates_exactly(lineage, span) && !citus_manages_any(tree);
	Query *query;

	if (exactly)
		tree_fence(lineage->tree);
	query = restrict_to_span(tree, lineage, span);
	if (exactly && ranges->count == 1)
		fold_constant_group(linitial_node(RangeTblEntry, query->rtable)->subquery, time->column,
							ranges->ranges[0]);
	return query;
}

Query *
restrict_to_numbers(const Query *tree, AttrNumber column, const RangeSet *ranges, bool with_null)
{
	Lineage *lineage =
		lineage_of_keys(tree, list_make1_int(column), with_null ? bms_make_singleton(0) : NULL);

	return restrict_to_span(tree, lineage, (Span){rangeset_copy(ranges), with_null});
}

Query *
restrict_to_keys(const Query *tree, const List *columns, const Rows *keys)
{
	SliceValues slice = {.keys = keyset_read(keys)};
	Bitmapset *nullable = NULL;
	Lineage *lineage;

	for (int i = 0; i < slice.keys->width; i++)
	{
		if (slice.keys->columns[i].has_null)
			nullable = bms_add_member(nullable, i);
	}
	lineage = lineage_of_keys(tree, columns, nullable);
	return restrict_tree(tree, lineage, &slice, filter_keys(lineage->outputs, slice.keys),
						 nullable);
}

/* The dated times that each origin gives, whatever the rest of the query keeps; or NULL. */
static Query *
select_origin_times(const Query *tree, const TimeColumn *time, const RangeSet *ranges)
{
	Lineage *lineage = lineage_of_time(tree, time, false);
	const Var *output = linitial(lineage->outputs);
	TimeColumn first = {1, NIL};
	List *selects = NIL;
	ListCell *cell;

	foreach (cell, origins_of_output(lineage->top, output))
	{
		const Origin *origin = lfirst(cell);
		const Expr *expr = linitial(origin->exprs);
		Query *select;

		if (origin->reference->level->behind_barrier || !expr_cannot_fail(expr) ||
			exprType((Node *) expr) != output->vartype)
			return NULL;
		select = restrict_to_ranges(base_rel_select(origin->reference, origin->exprs), &first,
									rangeset_within(ranges, RANGE_DATED));
		select->jointree->quals = NULL; /* the filter on the source is close enough */
		selects = lappend(selects, select);
	}
	return selects ? tree_union_all(selects) : NULL;
}

Query *
restrict_select_times(const Query *tree, const TimeColumn *time, const RangeSet *ranges, bool exact)
{
	Query *query = exact ? NULL : select_origin_times(tree, time, ranges);
	const TargetEntry *output;

	if (query != NULL)
		return query;
	query = restrict_to_ranges(tree, time, ranges);
	output = list_nth(query->targetList, time->column - 1);
	query->targetList = NIL;
	tree_add_output(query, output->expr, output->resname);
	return query;
}

TimeAccess
restrict_time_access(const Query *tree, const TimeColumn *time)
{
	Lineage *lineage = lineage_of_time(tree, time, false);
	List *references = NIL;
	TimeAccess worst = TIME_ACCESS_INDEXED;
	ListCell *cell;

	foreach (cell, origins_of_output(lineage->top, linitial(lineage->outputs)))
		references = lappend(references, ((Origin *) lfirst(cell))->reference);

	/* The time may come from a calendar, or filter_sources may declare it. */
	foreach (cell, references == NIL ? lineage->references : NIL)
	{
		if (((BaseRelRef *) lfirst(cell))->direct != NIL)
			references = lappend(references, lfirst(cell));
	}
	foreach (cell, references)
	{
		TimeAccess access = index_quals_time_access(lfirst(cell));

		worst = Min(worst, access);
	}

	/* Neighbouring batches would read the same rows again. */
	foreach (cell, lineage->references)
	{
		const BaseRelRef *reference = lfirst(cell);

		if (base_rel_is_widened(reference) &&
			(reference->by_semijoin == NIL || list_member_ptr(references, reference)))
			return TIME_ACCESS_WHOLE;
	}
	return references ? worst : TIME_ACCESS_WHOLE;
}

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

/*
 * If a query groups by date_trunc of a column, and only one value of that lies in the range,
 * confine the query to that group and put the value in the function's place.  The planner would
 * compute it for every row and sort by it, which for a daily rollup of one day is a quarter of the
 * work.
 */
static void
fold_constant_group(Query *query, AttrNumber column, TimeRange range)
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
