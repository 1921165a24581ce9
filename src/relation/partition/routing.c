/*
 * routing.c
 *	  The partitions that a model's table has, and those that some rows call for.
 *
 * A new partition is cut short by its neighbours, so the sizes may change over a model's life.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "relation/partition/routing.h"
#include "util/sort.h"

/* A row's place in the order of dealing is its part's position, and below that its own number. */
#define ROW_NUMBER_BITS 44

typedef struct Dealer
{
	PartitionMap *layout;
	Sorter *sorter;
} Dealer;

bool
partition_map_key_fits(const PartitioningSpec *scheme, Relation table)
{
	Form_pg_attribute wanted = TupleDescAttr(scheme->compiled->query->columns, scheme->column - 1);
	PartitionKey key = RelationGetPartitionKey(table);

	return key != NULL && key->partnatts == 1 &&
		   key->strategy == (scheme->method == PARTITION_METHOD_LIST ? PARTITION_STRATEGY_LIST
																	 : PARTITION_STRATEGY_RANGE) &&
		   key->partattrs[0] != InvalidAttrNumber &&
		   key->partattrs[0] == get_attnum(RelationGetRelid(table), NameStr(wanted->attname)) &&
		   key->parttypid[0] == wanted->atttypid && key->parttypcoll[0] == wanted->attcollation;
}

static Datum
copy_value(const PartitionMap *layout, Datum value)
{
	const PartitioningSpec *scheme = layout->scheme;
	Form_pg_attribute column = TupleDescAttr(scheme->compiled->query->columns, scheme->column - 1);

	return datumCopy(value, column->attbyval, column->attlen);
}

static int64
bound_point(const PartitioningSpec *scheme, PartitionBoundInfo bounds, int i)
{
	if (bounds->kind[i][0] == PARTITION_RANGE_DATUM_VALUE)
		return partition_spec_bound(scheme, bounds->datums[i][0]);
	return bounds->kind[i][0] == PARTITION_RANGE_DATUM_MINVALUE ? scheme->axis.start
																: scheme->axis.end;
}

static void
read_parts(PartitionMap *layout, PartitionDesc desc)
{
	const PartitioningSpec *scheme = layout->scheme;
	PartitionBoundInfo bounds = desc->boundinfo;
	int outliers =
		scheme->method == PARTITION_METHOD_LIST ? bounds->null_index : bounds->default_index;

	for (int i = 0; i < bounds->ndatums; i++)
	{
		PartitionInfo *part;

		if (bounds->indexes[i] < 0)
			continue;
		part = palloc0(sizeof(PartitionInfo));
		part->relid = desc->oids[bounds->indexes[i]];
		if (scheme->method == PARTITION_METHOD_LIST)
			part->value = copy_value(layout, bounds->datums[i][0]);
		else
			part->range =
				(TimeRange){bound_point(scheme, bounds, i - 1), bound_point(scheme, bounds, i)};
		layout->parts = lappend(layout->parts, part);
	}
	if (outliers >= 0)
		layout->outliers.relid = desc->oids[outliers];
}

PartitionMap *
partition_map_read(const PartitioningSpec *scheme, Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	PartitionMap *layout = palloc0(sizeof(PartitionMap));
	PartitionDesc desc;

	if (!partition_map_key_fits(scheme, table))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the table of model \"%s\" is not partitioned as its options say",
							   scheme->compiled->model->name),
						errhint("Let a run rebuild the table, or go back to the old options.")));
	layout->scheme = scheme;
	layout->context = CurrentMemoryContext;
	layout->outliers = (PartitionInfo){.for_outliers = true, .range = {scheme->axis.end, DT_NOEND}};
	layout->collation = RelationGetPartitionKey(table)->partcollation[0];
	fmgr_info_copy(&layout->compare, RelationGetPartitionKey(table)->partsupfunc, layout->context);

	desc = RelationGetPartitionDesc(table, true);
	layout->existing = desc->nparts;
	if (desc->nparts > 0)
		read_parts(layout, desc);
	table_close(table, NoLock);
	return layout;
}

/* No partition holds two values, or those that are not listed. */
static bool
list_fits(const PartitionMap *layout)
{
	List *relids =
		OidIsValid(layout->outliers.relid) ? list_make1_oid(layout->outliers.relid) : NIL;
	int values = list_length(relids) + list_length(layout->parts);
	ListCell *cell;

	foreach (cell, layout->parts)
		relids = lappend_oid(relids, ((PartitionInfo *) lfirst(cell))->relid);
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return list_length(relids) == values && values == layout->existing;
}

bool
partition_map_fits(const PartitionMap *layout)
{
	const PartitioningSpec *scheme = layout->scheme;
	ListCell *cell;

	if (scheme->method == PARTITION_METHOD_LIST)
		return list_fits(layout);
	if (scheme->adapts)
		return true;
	foreach (cell, layout->parts)
	{
		TimeRange range = ((PartitionInfo *) lfirst(cell))->range;
		TimeRange wanted = partition_spec_range(scheme, Max(range.start, scheme->axis.start));

		if (range.start != wanted.start || range.end != wanted.end)
			return false;
	}
	return !OidIsValid(layout->outliers.relid) ||
		   OidIsValid(get_relation_constraint_oid(layout->outliers.relid,
												  partition_spec_outlier_constraint(scheme), true));
}

static int
compare_to_part(PartitionMap *layout, Datum value, int64 point, const PartitionInfo *part)
{
	if (layout->scheme->method != PARTITION_METHOD_LIST)
		return (point >= part->range.end) - (point < part->range.start);
	return DatumGetInt32(
		FunctionCall2Coll(&layout->compare, layout->collation, value, part->value));
}

/* The part that a row falls in; or NULL, and then where in the list that would go. */
static PartitionInfo *
find_part(PartitionMap *layout, TupleTableSlot *row, int *place)
{
	const PartitioningSpec *scheme = layout->scheme;
	bool isnull;
	Datum value = slot_getattr(row, scheme->column, &isnull);
	int64 point =
		scheme->method != PARTITION_METHOD_LIST ? partition_spec_point(scheme, value, isnull) : 0;
	int end = list_length(layout->parts);

	*place = 0;
	if (scheme->method == PARTITION_METHOD_LIST ? isnull : point == scheme->axis.end)
		return &layout->outliers;
	if (layout->latest != NULL && compare_to_part(layout, value, point, layout->latest) == 0)
		return layout->latest;
	while (*place < end)
	{
		int middle = (*place + end) / 2;
		int order = compare_to_part(layout, value, point, list_nth(layout->parts, middle));

		if (order == 0)
			return layout->latest = list_nth(layout->parts, middle);
		if (order < 0)
			end = middle;
		else
			*place = middle + 1;
	}
	return NULL;
}

static void
count_missing(PartitionMap *layout)
{
	const PartitioningSpec *scheme = layout->scheme;
	bool at_once = ++layout->missing > MAX_NEW_PARTITIONS;

	if (!at_once && layout->existing + layout->missing <= MAX_PARTITIONS)
		return;
	ereport(ERROR,
			(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			 errmsg("model \"%s\" would need too many partitions for column %s",
					scheme->compiled->model->name, partition_spec_column_name(scheme)),
			 at_once ? errdetail("One write may add at most %d partitions.", MAX_NEW_PARTITIONS)
					 : errdetail("A table may have at most %d partitions.", MAX_PARTITIONS),
			 errhint("%s", scheme->compiled->calendar != NULL ? "Choose a larger partition_size."
						   : scheme->method == PARTITION_METHOD_LIST
							   ? "Each value gets a partition. Choose a column with fewer values, "
								 "or give an integer an \"interval\"."
							   : "Choose a larger \"granularity\" or \"interval\".")));
}

static TimeRange
range_between_neighbours(const PartitionMap *layout, int64 point, int place)
{
	TimeRange range = partition_spec_range(layout->scheme, point);

	if (place > 0)
		range.start =
			Max(range.start, ((PartitionInfo *) list_nth(layout->parts, place - 1))->range.end);
	if (place < list_length(layout->parts))
		range.end = Min(range.end, ((PartitionInfo *) list_nth(layout->parts, place))->range.start);
	return range;
}

static PartitionInfo *
plan_part(PartitionMap *layout, TupleTableSlot *row, int place)
{
	const PartitioningSpec *scheme = layout->scheme;
	Datum value = row->tts_values[scheme->column - 1];
	MemoryContext context = MemoryContextSwitchTo(layout->context);
	PartitionInfo *part = palloc0(sizeof(PartitionInfo));

	if (scheme->method == PARTITION_METHOD_LIST)
		part->value = copy_value(layout, value);
	else
		part->range =
			range_between_neighbours(layout, partition_spec_point(scheme, value, false), place);
	layout->parts = list_insert_nth(layout->parts, place, part);
	MemoryContextSwitchTo(context);
	return part;
}

static void
place_row(TupleTableSlot *row, void *arg)
{
	PartitionMap *layout = arg;
	int place;
	PartitionInfo *part = find_part(layout, row, &place);

	if (part == NULL)
		part = plan_part(layout, row, place);
	if (part->rows++ == 0 && !OidIsValid(part->relid))
		count_missing(layout);
}

List *
partition_map_place(PartitionMap *layout, const Rows *rows)
{
	List *touched = NIL;
	ListCell *cell;

	rows_scan(rows, place_row, layout);
	foreach (cell, layout->parts)
	{
		if (((PartitionInfo *) lfirst(cell))->rows > 0)
			touched = lappend(touched, lfirst(cell));
	}
	return layout->outliers.rows > 0 ? lappend(touched, &layout->outliers) : touched;
}

static void
sort_row(TupleTableSlot *row, void *arg)
{
	Dealer *dealer = arg;
	TupleTableSlot *input = dealer->sorter->input;
	int last = input->tts_tupleDescriptor->natts - 1;
	int place;
	const PartitionInfo *part = find_part(dealer->layout, row, &place);

	if (part == NULL || part->position == 0)
		return;
	sorter_fill(dealer->sorter, row, NIL);
	input->tts_values[last] =
		Int64GetDatum((int64) part->position << ROW_NUMBER_BITS | dealer->sorter->count);
	input->tts_isnull[last] = false;
	sorter_put(dealer->sorter);
}

/* Has the rows' columns, and then their place in the order. */
static Sorter *
sort_by_part(PartitionMap *layout, const List *parts, const Rows *rows)
{
	int width = rows->desc->natts;
	TupleDesc desc = CreateTemplateTupleDesc(width + 1);
	Dealer dealer = {layout};
	const ListCell *cell;

	for (int i = 1; i <= width; i++)
		TupleDescCopyEntry(desc, (AttrNumber) i, rows->desc, (AttrNumber) i);
	TupleDescInitEntry(desc, (AttrNumber) (width + 1), "order", INT8OID, -1, 0);
	dealer.sorter = sorter_create(desc, list_make1_int(width + 1));

	foreach (cell, parts)
		((PartitionInfo *) lfirst(cell))->position = foreach_current_index(cell) + 1;
	rows_scan(rows, sort_row, &dealer);
	foreach (cell, parts)
		((PartitionInfo *) lfirst(cell))->position = 0;
	return dealer.sorter;
}

static int64
position_of(TupleTableSlot *sorted)
{
	slot_getallattrs(sorted);
	return DatumGetInt64(sorted->tts_values[sorted->tts_tupleDescriptor->natts - 1]) >>
		   ROW_NUMBER_BITS;
}

void
partition_map_route(PartitionMap *layout, const List *parts, const Rows *rows,
					PartCallback callback, void *arg)
{
	MemoryContext part_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel partition", ALLOCSET_DEFAULT_SIZES);
	Sorter *sorter = sort_by_part(layout, parts, rows);
	TupleTableSlot *row = sorter_next(sorter);
	const ListCell *cell;

	foreach (cell, parts)
	{
		Rows *own = rows_create(rows->desc);
		MemoryContext context;

		for (; row != NULL && position_of(row) == foreach_current_index(cell) + 1;
			 row = sorter_next(sorter))
			tuplestore_putvalues(own->store, own->desc, row->tts_values, row->tts_isnull);
		context = MemoryContextSwitchTo(part_context);
		callback(lfirst(cell), own, arg);
		MemoryContextSwitchTo(context);
		MemoryContextReset(part_context);
		rows_free(own);
	}
	sorter_free(sorter);
	MemoryContextDelete(part_context);
}
