/*
 * map_changes.c
 *	  Which slices the noted values of a source touch.
 *
 * Each route is followed by a query that starts at the notes and goes by semi-joins from one
 * look-up to the next, until it reaches a reference that has the slice's columns.  Conditions of
 * the model's query are left out, since a row that no longer meets them must be found too.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/route.h"

#define NOTES_NAME "notes"

/* Where results go: to one of the two callbacks. */
typedef struct Recipient
{
	const Rows *notes;
	RangeCallback on_range;
	RowCallback on_key;
	void *arg;
	TupleTableSlot *key;
	const List *anchor; /* the facts that the running query has a column for */
	TimeRange last;
} Recipient;

/* Passes on only the parts of ranges that lie in a set. */
typedef struct Sieve
{
	RangeSet *set;
	const Recipient *recipient;
} Sieve;

/* A sieve with twice as many ranges is cut back to this. */
#define SIEVE_RANGES 500

static void follow_route(Recipient *recipient, const BaseRelRef *reference, const Query *query);

static void
report_range(const Recipient *recipient, TimeRange range)
{
	TimeRange dated = {Max(range.start, AXIS_START), Min(range.end, AXIS_END)};

	if (dated.start < dated.end)
		recipient->on_range(dated, recipient->arg);
	if (range.start < AXIS_START || range.end > AXIS_END)
		recipient->on_range(RANGE_UNDATED, recipient->arg);
}

static void
report_time(TupleTableSlot *row, void *arg)
{
	Recipient *recipient = arg;
	const Restriction *restriction = linitial(recipient->anchor);
	bool isnull;
	Datum value = slot_getattr(row, 1, &isnull);
	TimeRange range =
		isnull ? RANGE_UNDATED
			   : steps_image(restriction->steps, span_range_of(value, restriction->how.type));

	if (range.start != recipient->last.start || range.end != recipient->last.end)
		report_range(recipient, range);
	recipient->last = range;
}

static void
report_key(TupleTableSlot *row, void *arg)
{
	const Recipient *recipient = arg;
	TupleTableSlot *key = ExecClearTuple(recipient->key);
	ListCell *cell;

	slot_getallattrs(row);
	foreach (cell, recipient->anchor)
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
	recipient->on_key(ExecStoreVirtualTuple(key), recipient->arg);
}

static void
report_null_slice(const Recipient *recipient)
{
	if (recipient->on_range != NULL)
		recipient->on_range(RANGE_UNDATED, recipient->arg);
	else
		recipient->on_key(ExecStoreAllNullTuple(recipient->key), recipient->arg);
}

static RangeTblEntry *
notes_entry(const Rows *notes)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_NAMEDTUPLESTORE;
	rte->enrname = NOTES_NAME;
	rte->enrtuples = (double) rows_count(notes);
	rte->eref = makeAlias(NOTES_NAME, NIL);
	for (int i = 0; i < notes->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(notes->desc, i);

		rte->eref->colnames = lappend(rte->eref->colnames, makeString(NameStr(column->attname)));
		rte->coltypes = lappend_oid(rte->coltypes, column->atttypid);
		rte->coltypmods = lappend_int(rte->coltypmods, column->atttypmod);
		rte->colcollations = lappend_oid(rte->colcollations, column->attcollation);
	}
	return rte;
}

static AttrNumber
position_in_notes(const Source *source, AttrNumber attribute)
{
	ListCell *cell;

	foreach (cell, source->noted)
	{
		if (lfirst_int(cell) == attribute)
			return (AttrNumber) (foreach_current_index(cell) + 1);
	}
	elog(ERROR, "column %d of relation %u is not noted", attribute, source->relid);
}

/* What a reference's bounding expressions give for each note. */
static Query *
select_from_notes(const Source *source, const Rows *notes, const BaseRelRef *reference)
{
	Query *query = tree_select_from(notes_entry(notes));
	ListCell *cell;

	foreach (cell, base_rel_bounding_exprs(reference))
		tree_add_output(query, expr_on_first_entry(lfirst(cell)), "value");
	foreach (cell, expr_columns((Expr *) query->targetList))
	{
		Var *column = lfirst(cell);

		column->varattno = column->varattnosyn = position_in_notes(source, column->varattno);
	}
	return query;
}

static void
report_anchored(Recipient *recipient, const List *anchor, Query *query)
{
	ListCell *restriction;
	ListCell *output;

	forboth (restriction, anchor, output, query->targetList)
	{
		if (!((Restriction *) lfirst(restriction))->accepts_null)
			tree_add_condition(
				query, filter_null_test(lfirst_node(TargetEntry, output)->expr, IS_NOT_NULL));
	}
	recipient->anchor = anchor;
	sql_scan_tree(query, SQL_TABLES({NOTES_NAME, recipient->notes}),
				  recipient->on_range ? report_time : report_key, recipient);
}

static void
follow_origin(Recipient *recipient, const Origin *origin, const List *restrictions, Query *query)
{
	const BaseRelRef *reference = origin->reference;
	List *exprs = (List *) expr_on_first_entry((Expr *) origin_exprs(origin, restrictions));
	ListCell *cell;

	foreach (cell, origin_joins(restrictions, exprs, list_make1(query), true))
	{
		Query *next = base_rel_select(reference, base_rel_bounding_exprs(reference));

		tree_add_condition(next, lfirst(cell));
		follow_route(recipient, reference, next);
	}
}

/* The query has a column for each of the facts. */
static void
follow_bound(Recipient *recipient, const List *restrictions, Query *query)
{
	const SemiJoinPath *lookup = ((Restriction *) linitial(restrictions))->lookup;
	ListCell *cell;

	if (lookup == NULL)
		report_anchored(recipient, restrictions, query);
	foreach (cell, lookup != NULL ? lookup->origins : NIL)
		follow_origin(recipient, lfirst(cell), restrictions, query);
}

static void
widen_sieve(TimeRange range, void *arg)
{
	RangeSet *set = ((Sieve *) arg)->set;

	rangeset_add(set, range);
	if (set->count >= 2 * SIEVE_RANGES)
		rangeset_add_all(set, rangeset_coarsen(set, SIEVE_RANGES));
}

static void
sift_range(TimeRange range, void *arg)
{
	const Sieve *sieve = arg;
	const RangeSet *parts = rangeset_within(sieve->set, range);

	for (int i = 0; i < parts->count; i++)
		sieve->recipient->on_range(parts->ranges[i], sieve->recipient->arg);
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

/* Only ranges come with several bounds, and then a row touches just the times that all allow. */
static void
follow_bounds(Recipient *recipient, const List *bounds, const Query *query, int first_column)
{
	const List *restrictions = linitial(bounds);
	Query *own = take_columns(query, first_column, list_length(restrictions));
	Sieve sieve = {rangeset_create(), recipient};
	Recipient gatherer = {.notes = recipient->notes, .on_range = widen_sieve, .arg = &sieve};
	Recipient sifter = {.notes = recipient->notes, .on_range = sift_range, .arg = &sieve};

	follow_bound(list_length(bounds) > 1 ? &gatherer : recipient, restrictions, own);
	if (sieve.set->count > 0)
		follow_bounds(&sifter, list_copy_tail(bounds, 1), query,
					  first_column + list_length(restrictions));
}

/* The query has a column for each of the reference's bounding expressions. */
static void
follow_route(Recipient *recipient, const BaseRelRef *reference, const Query *query)
{
	check_stack_depth();
	follow_bounds(recipient, base_rel_bounds(reference), query, 0);
}

static void
follow_routes(Recipient *recipient, const Source *source)
{
	const Rows *notes = recipient->notes;
	ListCell *cell;

	if (source->noted == NIL)
		elog(ERROR, "changes of relation %u cannot be bounded", source->relid);
	foreach (cell, rows_count(notes) > 0 ? source->references : NIL)
	{
		const Route *route = lfirst(cell);

		follow_route(recipient, route->reference,
					 select_from_notes(source, notes, route->reference));
		if (route->for_null != NULL)
			follow_route(recipient, route->for_null,
						 select_from_notes(source, notes, route->for_null));
		if (route->marks_null_slice)
			report_null_slice(recipient);
	}
}

void
source_touched_times(const Source *source, const Rows *notes, RangeCallback callback, void *arg)
{
	Recipient recipient = {.notes = notes, .on_range = callback, .arg = arg};

	follow_routes(&recipient, source);
}

void
source_touched_keys(const Source *source, const Rows *notes, RowCallback callback, void *arg)
{
	const Route *route = linitial(source->references);
	TupleDesc desc = ExecTypeFromExprList(route->reference->level->lineage->outputs);
	Recipient recipient = {.notes = notes, .on_key = callback, .arg = arg};

	for (int i = 0; i < desc->natts; i++)
		TupleDescAttr(desc, i)->atttypid = getBaseType(TupleDescAttr(desc, i)->atttypid);
	recipient.key = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	follow_routes(&recipient, source);
	ExecDropSingleTupleTableSlot(recipient.key);
}

static void
report_span(const Recipient *recipient, const BaseRelRef *reference, Span span)
{
	const Restriction *restriction = linitial(reference->anchor);

	for (int i = 0; i < span.ranges->count; i++)
		report_range(recipient, steps_image(restriction->steps, span.ranges->ranges[i]));
}

void
source_touched_by_range(const Source *source, TimeRange range, RangeCallback callback, void *arg)
{
	Recipient recipient = {.on_range = callback, .arg = arg};
	Span span = span_from_axis(rangeset_of(range));
	ListCell *cell;

	if (!source->noted_is_time)
		elog(ERROR, "relation %u has no noted time", source->relid);
	foreach (cell, source->references)
	{
		const Route *route = lfirst(cell);

		report_span(&recipient, route->reference, span);
		if (route->for_null != NULL)
			report_span(&recipient, route->for_null, span);
		if (route->marks_null_slice)
			report_null_slice(&recipient);
	}
}
