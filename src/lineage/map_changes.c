/*
 * map_changes.c
 *	  Which slices the change records of a source touch.
 *
 * Each route is followed by a query that starts at the change records and goes from one semi-join
 * to the next, until it reaches a reference that has the slice's columns.  Conditions of the
 * model's query are left out, since a row that has ceased to meet them must be found too.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/route.h"

#define CHANGES_NAME "changes"

/* Where results go: to one of the two callbacks. */
typedef struct MappingState
{
	const Rows *changes;
	RangeCallback on_range;
	RowCallback on_key;
	void *arg;
	TupleTableSlot *key;
	const List *by_slice; /* the restrictions that the running query has a column for */
	TimeRange last;
} MappingState;

/* Passes on only the parts of ranges that lie in a set. */
typedef struct Intersection
{
	RangeSet *set;
	const MappingState *state;
} Intersection;

/* A set with twice as many ranges is coarsened to this many. */
#define INTERSECTION_RANGES 500

static void follow_route(MappingState *state, const BaseRelRef *reference, const Query *query);

static void
report_range(const MappingState *state, TimeRange range)
{
	TimeRange dated = {Max(range.start, AXIS_START), Min(range.end, AXIS_END)};

	if (dated.start < dated.end)
		state->on_range(dated, state->arg);
	if (range.start < AXIS_START || range.end > AXIS_END)
		state->on_range(RANGE_UNDATED, state->arg);
}

static void
report_time(TupleTableSlot *row, void *arg)
{
	MappingState *state = arg;
	const Restriction *restriction = linitial(state->by_slice);
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimeRange range =
		isnull ? RANGE_UNDATED
			   : steps_image(restriction->steps, span_range_of(value, restriction->how.type));

	if (range.start != state->last.start || range.end != state->last.end)
		report_range(state, range);
	state->last = range;
}

static void
report_key(TupleTableSlot *row, void *arg)
{
	const MappingState *state = arg;
	TupleTableSlot *key = ExecClearTuple(state->key);
	ListCell *cell;

	slot_getallattrs(row);
	foreach (cell, state->by_slice)
	{
		const Restriction *restriction = lfirst(cell);
		int i = restriction->column;

		key->tts_values[i] = row->tts_values[i];
		key->tts_isnull[i] = row->tts_isnull[i];
		if (!key->tts_isnull[i] &&
			!key_convert(&key->tts_values[i], restriction->how.type,
						 TupleDescAttr(key->tts_tupleDescriptor, i)->atttypid))
			return;
	}
	state->on_key(ExecStoreVirtualTuple(key), state->arg);
}

static void
report_null_slice(const MappingState *state)
{
	if (state->on_range != NULL)
		state->on_range(RANGE_UNDATED, state->arg);
	else
		state->on_key(ExecStoreAllNullTuple(state->key), state->arg);
}

static RangeTblEntry *
changes_entry(const Rows *changes)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->enrname = CHANGES_NAME;
	rte->enrtuples = (double) rows_count(changes);
	rte->eref = makeAlias(CHANGES_NAME, NIL);
	for (int i = 0; i < changes->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(changes->desc, i);

		rte->eref->colnames = lappend(rte->eref->colnames, makeString(NameStr(column->attname)));
		rte->coltypes = lappend_oid(rte->coltypes, column->atttypid);
		rte->coltypmods = lappend_int(rte->coltypmods, column->atttypmod);
		rte->colcollations = lappend_oid(rte->colcollations, column->attcollation);
	}
	return rte;
}

static AttrNumber
captured_position(const Source *source, AttrNumber attribute)
{
	ListCell *cell;

	foreach (cell, source->captured)
	{
		if (lfirst_int(cell) == attribute)
			return (AttrNumber) (foreach_current_index(cell) + 1);
	}
	elog(ERROR, "column %d of relation %u is not captured", attribute, source->relid);
}

/* What a reference's bounding expressions give for each change record. */
static Query *
select_from_changes(const Source *source, const Rows *changes, const BaseRelRef *reference)
{
	Query *query = tree_select_from(changes_entry(changes));
	ListCell *cell;

	foreach (cell, base_rel_bounding_exprs(reference))
		tree_add_output(query, expr_on_first_entry(lfirst(cell)), "value");
	foreach (cell, expr_columns((Expr *) query->targetList))
	{
		Var *column = lfirst(cell);

		column->varattno = column->varattnosyn = captured_position(source, column->varattno);
	}
	return query;
}

static void
report_slices(MappingState *state, const List *by_slice, Query *query)
{
	ListCell *restriction;
	ListCell *output;

	forboth (restriction, by_slice, output, query->targetList)
	{
		if (!((Restriction *) lfirst(restriction))->accepts_null)
			tree_add_condition(
				query, filter_null_test(lfirst_node(TargetEntry, output)->expr, IS_NOT_NULL));
	}
	state->by_slice = by_slice;
	sql_scan_tree(query, SQL_TABLES({CHANGES_NAME, state->changes}),
				  state->on_range ? report_time : report_key, state);
}

static void
follow_origin(MappingState *state, const Origin *origin, const List *restrictions, Query *query)
{
	const BaseRelRef *reference = origin->reference;
	List *exprs = (List *) expr_on_first_entry((Expr *) origin_exprs(origin, restrictions));
	ListCell *cell;

	foreach (cell, semijoin_match_conditions(restrictions, exprs, list_make1(query), true))
	{
		Query *next = base_rel_select(reference, base_rel_bounding_exprs(reference));

		tree_add_condition(next, lfirst(cell));
		follow_route(state, reference, next);
	}
}

/* The query has a column for each of the restrictions. */
static void
follow_bound(MappingState *state, const List *restrictions, Query *query)
{
	const SemiJoinPath *semijoin = ((Restriction *) linitial(restrictions))->semijoin;
	ListCell *cell;

	if (semijoin == NULL)
		report_slices(state, restrictions, query);
	foreach (cell, semijoin != NULL ? semijoin->origins : NIL)
		follow_origin(state, lfirst(cell), restrictions, query);
}

static void
collect_range(TimeRange range, void *arg)
{
	RangeSet *set = ((Intersection *) arg)->set;

	rangeset_add(set, range);
	if (set->count >= 2 * INTERSECTION_RANGES)
		rangeset_add_all(set, rangeset_coarsen(set, INTERSECTION_RANGES));
}

static void
intersect_range(TimeRange range, void *arg)
{
	const Intersection *intersection = arg;
	const RangeSet *parts = rangeset_within(intersection->set, range);

	for (int i = 0; i < parts->count; i++)
		intersection->state->on_range(parts->ranges[i], intersection->state->arg);
}

static Query *
take_columns(const Query *query, int first, int count)
{
	Query *part = copyObjectImpl(query);
	List *columns = part->targetList;

	part->targetList = NIL;
	for (int i = first; i < first + count; i++)
		tree_add_output(part, list_nth_node(TargetEntry, columns, i)->expr, "value");
	return part;
}

/* A row touches only the times that all its bounds allow. A slice of keys has just one bound. */
static void
follow_bounds(MappingState *state, const List *bounds, const Query *query, int first_column)
{
	const List *restrictions = linitial(bounds);
	Query *own = take_columns(query, first_column, list_length(restrictions));
	Intersection intersection = {rangeset_create(), state};
	MappingState collecting = {
		.changes = state->changes, .on_range = collect_range, .arg = &intersection};
	MappingState intersecting = {
		.changes = state->changes, .on_range = intersect_range, .arg = &intersection};

	follow_bound(list_length(bounds) > 1 ? &collecting : state, restrictions, own);
	if (intersection.set->count > 0)
		follow_bounds(&intersecting, list_copy_tail(bounds, 1), query,
					  first_column + list_length(restrictions));
}

/* The query has a column for each of the reference's bounding expressions. */
static void
follow_route(MappingState *state, const BaseRelRef *reference, const Query *query)
{
	check_stack_depth();
	follow_bounds(state, base_rel_bounds(reference), query, 0);
}

static void
follow_routes(MappingState *state, const Source *source)
{
	const Rows *changes = state->changes;
	ListCell *cell;

	if (source->captured == NIL)
		elog(ERROR, "changes of relation %u cannot be bounded", source->relid);
	foreach (cell, rows_count(changes) > 0 ? source->references : NIL)
	{
		const ChangeRoute *route = lfirst(cell);

		follow_route(state, route->reference,
					 select_from_changes(source, changes, route->reference));
		if (route->for_null != NULL)
			follow_route(state, route->for_null,
						 select_from_changes(source, changes, route->for_null));
		if (route->touches_null_slice)
			report_null_slice(state);
	}
}

void
source_touched_times(const Source *source, const Rows *changes, RangeCallback callback, void *arg)
{
	MappingState state = {.changes = changes, .on_range = callback, .arg = arg};

	follow_routes(&state, source);
}

void
source_touched_keys(const Source *source, const Rows *changes, RowCallback callback, void *arg)
{
	const ChangeRoute *route = linitial(source->references);
	TupleDesc desc = ExecTypeFromExprList(route->reference->level->lineage->outputs);
	MappingState state = {.changes = changes, .on_key = callback, .arg = arg};

	for (int i = 0; i < desc->natts; i++)
		TupleDescAttr(desc, i)->atttypid = getBaseType(TupleDescAttr(desc, i)->atttypid);
	state.key = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	follow_routes(&state, source);
	ExecDropSingleTupleTableSlot(state.key);
}

static void
report_span(const MappingState *state, const BaseRelRef *reference, Span span)
{
	const Restriction *restriction = linitial(reference->by_slice);

	for (int i = 0; i < span.ranges->count; i++)
		report_range(state, steps_image(restriction->steps, span.ranges->ranges[i]));
}

void
source_touched_by_range(const Source *source, TimeRange range, RangeCallback callback, void *arg)
{
	MappingState state = {.on_range = callback, .arg = arg};
	Span span = span_from_axis(rangeset_of(range));
	ListCell *cell;

	if (!source->captured_is_time)
		elog(ERROR, "relation %u has no captured time", source->relid);
	foreach (cell, source->references)
	{
		const ChangeRoute *route = lfirst(cell);

		report_span(&state, route->reference, span);
		if (route->for_null != NULL)
			report_span(&state, route->for_null, span);
		if (route->touches_null_slice)
			report_null_slice(&state);
	}
}
