/*
 * partition.c
 *	  Keeping a model's table partitioned as its options say.
 *
 * A partition is made when its first row comes.  scheme.c says what bounds it should have, layout.c
 * which ones are missing, and leaf.c makes them.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/lock.h"
#include "relation/bulk_load.h"
#include "relation/partition/create.h"
#include "relation/partition/partition.h"

bool
partition_wanted(const CompiledModel *compiled)
{
	return partition_spec_of(compiled) != NULL;
}

AttrNumber
partition_column(const CompiledModel *compiled)
{
	const PartitioningSpec *scheme = partition_spec_of(compiled);

	return scheme != NULL ? scheme->column : (AttrNumber) InvalidAttrNumber;
}

char *
partition_clause(const CompiledModel *compiled)
{
	const PartitioningSpec *scheme = partition_spec_of(compiled);

	if (scheme == NULL)
		return "";
	return psprintf(" PARTITION BY %s (%s)",
					scheme->method == PARTITION_METHOD_LIST ? "LIST" : "RANGE",
					partition_spec_column_name(scheme));
}

bool
partition_fits(const CompiledModel *compiled, Relation table)
{
	const PartitioningSpec *scheme = partition_spec_of(compiled);

	return scheme != NULL && partition_map_key_fits(scheme, table) &&
		   partition_map_fits(partition_map_read(scheme, RelationGetRelid(table)));
}

/* NULL unless the table is partitioned, and is meant to be. */
static PartitioningSpec *
scheme_in_use(const CompiledModel *compiled)
{
	if (get_rel_relkind(compiled->model->relid) != RELKIND_PARTITIONED_TABLE)
		return NULL;
	return partition_spec_of(compiled);
}

/*
 * Looking keys up locks every partition, and adding one has to wait for the default partition.  Two
 * workers that had both looked would wait for each other.
 */
void
partition_take_turn(const CompiledModel *compiled, Slice slice)
{
	const PartitioningSpec *scheme = slice.keys != NULL ? scheme_in_use(compiled) : NULL;

	if (scheme != NULL && scheme->method != PARTITION_METHOD_LIST)
		lock_write(compiled->model->id);
}

static bool
is_within_a_batch(const CompiledModel *compiled, const PartitionInfo *part)
{
	return compiled->calendar != NULL && !part->for_outliers &&
		   part->range.end <= calendar_batch(compiled->calendar, part->range.start).end;
}

/* Keep other workers from choosing bounds that overlap.  Each batch has just one worker. */
static void
reserve(const CompiledModel *compiled, const List *parts)
{
	const PartitionInfo *first = linitial(parts);

	if (list_length(parts) == 1 && is_within_a_batch(compiled, first))
		lock_one_partition(compiled->model->id, first->range.start);
	else
		lock_any_partition(compiled->model->id);
}

/* Sets parts to those that the rows fall in.  The missing ones are this worker's to make. */
static PartitionMap *
place_rows(PartitioningSpec *scheme, const Rows *rows, List **parts)
{
	Oid relid = scheme->compiled->model->relid;
	PartitionMap *layout = partition_map_read(scheme, relid);
	PartitionMap *latest;

	partition_spec_adapt(scheme, rows_count(rows), layout->existing);
	*parts = partition_map_place(layout, rows);
	if (layout->missing == 0)
		return layout;

	reserve(scheme->compiled, *parts);
	latest = partition_map_read(scheme, relid);
	if (latest->existing == layout->existing)
		return layout;
	*parts = partition_map_place(latest, rows);
	return latest;
}

static void
provide_filled(PartitionInfo *part, const Rows *rows, void *scheme)
{
	leaf_partition_provide(scheme, part, rows);
}

static void
provide_empty(const PartitioningSpec *scheme, const List *parts)
{
	MemoryContext part_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel partition", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(part_context);
	const ListCell *cell;

	foreach (cell, parts)
	{
		PartitionInfo *part = lfirst(cell);

		if (!OidIsValid(part->relid))
			leaf_partition_provide(scheme, part, NULL);
		MemoryContextReset(part_context);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(part_context);
}

static bool
provide(const CompiledModel *compiled, const Rows *rows, bool may_fill)
{
	PartitioningSpec *scheme = rows_count(rows) > 0 ? scheme_in_use(compiled) : NULL;
	PartitionMap *layout;
	List *parts;

	if (scheme == NULL)
		return false;
	layout = place_rows(scheme, rows, &parts);
	if (!may_fill || layout->missing < list_length(parts) ||
		!bulk_load_goes_unnoticed(compiled->model->relid))
	{
		provide_empty(scheme, parts);
		return false;
	}

	if (list_length(parts) == 1)
		leaf_partition_provide(scheme, linitial(parts), rows);
	else
		partition_map_route(layout, parts, rows, provide_filled, scheme);
	return true;
}

void
partition_provide_rows(const CompiledModel *compiled, const Rows *rows)
{
	(void) provide(compiled, rows, false);
}

bool
partition_take_rows(const CompiledModel *compiled, const Rows *rows)
{
	return provide(compiled, rows, true);
}

static PartitionMap *
layout_of_batches(const CompiledModel *compiled)
{
	const PartitioningSpec *scheme = compiled->calendar != NULL ? scheme_in_use(compiled) : NULL;

	return scheme != NULL ? partition_map_read(scheme, compiled->model->relid) : NULL;
}

RangeSet *
partition_gaps(const CompiledModel *compiled)
{
	const PartitionMap *layout = layout_of_batches(compiled);
	RangeSet *gaps;
	ListCell *cell;

	if (layout == NULL)
		return rangeset_create();
	gaps = rangeset_of(OidIsValid(layout->outliers.relid) ? RANGE_DATED : RANGE_ALL);
	foreach (cell, layout->parts)
		rangeset_remove(gaps, ((PartitionInfo *) lfirst(cell))->range);
	return gaps;
}

Oid
partition_for_ranges(const CompiledModel *compiled, const RangeSet *ranges)
{
	const PartitionMap *layout = ranges->count == 1 ? layout_of_batches(compiled) : NULL;
	ListCell *cell;

	foreach (cell, layout != NULL ? layout->parts : NIL)
	{
		const PartitionInfo *part = lfirst(cell);

		if (part->range.start == ranges->ranges[0].start &&
			part->range.end == ranges->ranges[0].end)
			return part->relid;
	}
	return InvalidOid;
}

TimeRange
partition_forecast(const CompiledModel *compiled, TimePoint point, int64 batch_rows)
{
	PartitioningSpec *scheme = partition_spec_of(compiled);

	if (compiled->calendar == NULL || scheme == NULL)
		return RANGE_ALL;
	partition_spec_adapt(scheme, batch_rows, 0);
	return partition_spec_range(scheme, point);
}
