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

/* A row is sorted by its partition's position and, in the low bits, by its own number. */
#define ROW_NUMBER_BITS 44

bool
partition_map_key_fits(const PartitioningSpec *spec, Relation table)
{
	Form_pg_attribute wanted = TupleDescAttr(spec->compiled->query->columns, spec->column - 1);
	PartitionKey key = RelationGetPartitionKey(table);

	return key != NULL && key->partnatts == 1 &&
		   key->strategy == (spec->method == PARTITION_METHOD_LIST ? PARTITION_STRATEGY_LIST
																   : PARTITION_STRATEGY_RANGE) &&
		   key->partattrs[0] != InvalidAttrNumber &&
		   key->partattrs[0] == get_attnum(RelationGetRelid(table), NameStr(wanted->attname)) &&
		   key->parttypid[0] == wanted->atttypid && key->parttypcoll[0] == wanted->attcollation;
}

static Datum
copy_value(const PartitionMap *map, Datum value)
{
	const PartitioningSpec *spec = map->spec;
	Form_pg_attribute column = TupleDescAttr(spec->compiled->query->columns, spec->column - 1);

	return datumCopy(value, column->attbyval, column->attlen);
}

static int64
bound_point(const PartitioningSpec *spec, PartitionBoundInfo bounds, int i)
{
	if (bounds->kind[i][0] == PARTITION_RANGE_DATUM_VALUE)
		return partition_spec_bound(spec, bounds->datums[i][0]);
	return bounds->kind[i][0] == PARTITION_RANGE_DATUM_MINVALUE ? spec->axis.start : spec->axis.end;
}

static void
read_parts(PartitionMap *map, PartitionDesc desc)
{
	const PartitioningSpec *spec = map->spec;
	PartitionBoundInfo bounds = desc->boundinfo;
	int outliers =
		spec->method == PARTITION_METHOD_LIST ? bounds->null_index : bounds->default_index;

	for (int i = 0; i < bounds->ndatums; i++)
	{
		PartitionInfo *part;

		if (bounds->indexes[i] < 0)
			continue;
		part = palloc0(sizeof(PartitionInfo));
		part->relid = desc->oids[bounds->indexes[i]];
		if (spec->method == PARTITION_METHOD_LIST)
			part->value = copy_value(map, bounds->datums[i][0]);
		else
			part->range =
				(TimeRange){bound_point(spec, bounds, i - 1), bound_point(spec, bounds, i)};
		map->parts = lappend(map->parts, part);
	}
	if (outliers >= 0)
		map->outliers.relid = desc->oids[outliers];
}

PartitionMap *
partition_map_read(const PartitioningSpec *spec, Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	PartitionMap *map = palloc0(sizeof(PartitionMap));
	PartitionDesc desc;

	if (!partition_map_key_fits(spec, table))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the table of model \"%s\" is not partitioned as its options say",
							   spec->compiled->model->name),
						errhint("Let a run rebuild the table, or go back to the old options.")));
	map->spec = spec;
	map->context = CurrentMemoryContext;
	map->outliers = (PartitionInfo){.for_outliers = true, .range = {spec->axis.end, DT_NOEND}};
	map->collation = RelationGetPartitionKey(table)->partcollation[0];
	fmgr_info_copy(&map->compare, RelationGetPartitionKey(table)->partsupfunc, map->context);

	desc = RelationGetPartitionDesc(table, true);
	map->existing = desc->nparts;
	if (desc->nparts > 0)
		read_parts(map, desc);
	table_close(table, NoLock);
	return map;
}

/* No partition holds two values, or those that are not listed. */
static bool
list_fits(const PartitionMap *map)
{
	List *relids = OidIsValid(map->outliers.relid) ? list_make1_oid(map->outliers.relid) : NIL;
	int values = list_length(relids) + list_length(map->parts);
	ListCell *cell;

	foreach (cell, map->parts)
		relids = lappend_oid(relids, ((PartitionInfo *) lfirst(cell))->relid);
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return list_length(relids) == values && values == map->existing;
}

bool
partition_map_fits(const PartitionMap *map)
{
	const PartitioningSpec *spec = map->spec;
	ListCell *cell;

	if (spec->method == PARTITION_METHOD_LIST)
		return list_fits(map);
	if (spec->adapts)
		return true;
	foreach (cell, map->parts)
	{
		TimeRange range = ((PartitionInfo *) lfirst(cell))->range;
		TimeRange wanted = partition_spec_range(spec, Max(range.start, spec->axis.start));

		if (range.start != wanted.start || range.end != wanted.end)
			return false;
	}
	return !OidIsValid(map->outliers.relid) ||
		   OidIsValid(get_relation_constraint_oid(map->outliers.relid,
												  partition_spec_outlier_constraint(spec), true));
}

static int
compare_to_part(PartitionMap *map, Datum value, int64 point, const PartitionInfo *part)
{
	if (map->spec->method != PARTITION_METHOD_LIST)
		return (point >= part->range.end) - (point < part->range.start);
	return DatumGetInt32(FunctionCall2Coll(&map->compare, map->collation, value, part->value));
}

/* The part that a row falls in; or NULL, and then where in the list that would go. */
static PartitionInfo *
find_part(PartitionMap *map, TupleTableSlot *row, int *place)
{
	const PartitioningSpec *spec = map->spec;
	bool isnull;
	Datum value = slot_getattr(row, spec->column, &isnull);
	int64 point =
		spec->method != PARTITION_METHOD_LIST ? partition_spec_point(spec, value, isnull) : 0;
	int end = list_length(map->parts);

	*place = 0;
	if (spec->method == PARTITION_METHOD_LIST ? isnull : point == spec->axis.end)
		return &map->outliers;
	if (map->latest != NULL && compare_to_part(map, value, point, map->latest) == 0)
		return map->latest;
	while (*place < end)
	{
		int middle = (*place + end) / 2;
		int order = compare_to_part(map, value, point, list_nth(map->parts, middle));

		if (order == 0)
			return map->latest = list_nth(map->parts, middle);
		if (order < 0)
			end = middle;
		else
			*place = middle + 1;
	}
	return NULL;
}

static void
count_missing(PartitionMap *map)
{
	const PartitioningSpec *spec = map->spec;
	bool at_once = ++map->missing > MAX_NEW_PARTITIONS;

	if (!at_once && map->existing + map->missing <= MAX_PARTITIONS)
		return;
	ereport(ERROR,
			(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			 errmsg("model \"%s\" would need too many partitions for column %s",
					spec->compiled->model->name, partition_spec_column_name(spec)),
			 at_once ? errdetail("One write may add at most %d partitions.", MAX_NEW_PARTITIONS)
					 : errdetail("A table may have at most %d partitions.", MAX_PARTITIONS),
			 errhint("%s", spec->compiled->calendar != NULL ? "Choose a larger partition_size."
						   : spec->method == PARTITION_METHOD_LIST
							   ? "Each value gets a partition. Choose a column with fewer values, "
								 "or give an integer an \"interval\"."
							   : "Choose a larger \"granularity\" or \"interval\".")));
}

static TimeRange
range_between_neighbours(const PartitionMap *map, int64 point, int place)
{
	TimeRange range = partition_spec_range(map->spec, point);

	if (place > 0)
		range.start =
			Max(range.start, ((PartitionInfo *) list_nth(map->parts, place - 1))->range.end);
	if (place < list_length(map->parts))
		range.end = Min(range.end, ((PartitionInfo *) list_nth(map->parts, place))->range.start);
	return range;
}

static PartitionInfo *
plan_part(PartitionMap *map, TupleTableSlot *row, int place)
{
	const PartitioningSpec *spec = map->spec;
	Datum value = row->tts_values[spec->column - 1];
	MemoryContext context = MemoryContextSwitchTo(map->context);
	PartitionInfo *part = palloc0(sizeof(PartitionInfo));

	if (spec->method == PARTITION_METHOD_LIST)
		part->value = copy_value(map, value);
	else
		part->range =
			range_between_neighbours(map, partition_spec_point(spec, value, false), place);
	map->parts = list_insert_nth(map->parts, place, part);
	MemoryContextSwitchTo(context);
	return part;
}

static void
place_row(PartitionMap *map, TupleTableSlot *row)
{
	int place;
	PartitionInfo *part = find_part(map, row, &place);

	if (part == NULL)
		part = plan_part(map, row, place);
	if (part->rows++ == 0 && !OidIsValid(part->relid))
		count_missing(map);
}

List *
partition_map_place(PartitionMap *map, const Rows *rows)
{
	List *touched = NIL;
	ListCell *cell;

	foreach_row_with_reset (row, rows)
		place_row(map, row);
	foreach (cell, map->parts)
	{
		if (((PartitionInfo *) lfirst(cell))->rows > 0)
			touched = lappend(touched, lfirst(cell));
	}
	return map->outliers.rows > 0 ? lappend(touched, &map->outliers) : touched;
}

static void
sort_row(PartitionMap *map, Sorter *sorter, TupleTableSlot *row)
{
	TupleTableSlot *input = sorter->input;
	int last = input->tts_tupleDescriptor->natts - 1;
	int place;
	const PartitionInfo *part = find_part(map, row, &place);

	if (part == NULL || part->position == 0)
		return;
	sorter_fill(sorter, row, NIL);
	input->tts_values[last] =
		Int64GetDatum((int64) part->position << ROW_NUMBER_BITS | sorter->count);
	input->tts_isnull[last] = false;
	sorter_put(sorter);
}

/* Has the rows' columns, and then their place in the order. */
static Sorter *
sort_by_part(PartitionMap *map, const List *parts, const Rows *rows)
{
	int width = rows->desc->natts;
	TupleDesc desc = CreateTemplateTupleDesc(width + 1);
	Sorter *sorter;
	const ListCell *cell;

	for (int i = 1; i <= width; i++)
		TupleDescCopyEntry(desc, (AttrNumber) i, rows->desc, (AttrNumber) i);
	TupleDescInitEntry(desc, (AttrNumber) (width + 1), "order", INT8OID, -1, 0);
	sorter = sorter_create(desc, list_make1_int(width + 1));

	foreach (cell, parts)
		((PartitionInfo *) lfirst(cell))->position = foreach_current_index(cell) + 1;
	foreach_row_with_reset (row, rows)
		sort_row(map, sorter, row);
	foreach (cell, parts)
		((PartitionInfo *) lfirst(cell))->position = 0;
	return sorter;
}

static int64
position_of(TupleTableSlot *sorted)
{
	slot_getallattrs(sorted);
	return DatumGetInt64(sorted->tts_values[sorted->tts_tupleDescriptor->natts - 1]) >>
		   ROW_NUMBER_BITS;
}

void
partition_map_route(PartitionMap *map, const List *parts, const Rows *rows, PartCallback callback,
					void *arg)
{
	MemoryContext part_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel partition", ALLOCSET_DEFAULT_SIZES);
	Sorter *sorter = sort_by_part(map, parts, rows);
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
