/*
 * partition.c
 *	  Keeping a model's table partitioned as its options say.
 *
 * A partition is made when its first row comes.  spec.c says what bounds it should have, routing.c
 * which ones are missing, and create.c makes them.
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
	const PartitioningSpec *spec = partition_spec_of(compiled);

	return spec != NULL ? spec->column : (AttrNumber) InvalidAttrNumber;
}

char *
partition_clause(const CompiledModel *compiled)
{
	const PartitioningSpec *spec = partition_spec_of(compiled);

	if (spec == NULL)
		return "";
	return psprintf(" PARTITION BY %s (%s)",
					spec->method == PARTITION_METHOD_LIST ? "LIST" : "RANGE",
					partition_spec_column_name(spec));
}

bool
partition_fits(const CompiledModel *compiled, Relation table)
{
	const PartitioningSpec *spec = partition_spec_of(compiled);

	return spec != NULL && partition_map_key_fits(spec, table) &&
		   partition_map_fits(partition_map_read(spec, RelationGetRelid(table)));
}

/* NULL unless the table is partitioned, and is meant to be. */
static PartitioningSpec *
spec_in_use(const CompiledModel *compiled)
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
	const PartitioningSpec *spec = slice.keys != NULL ? spec_in_use(compiled) : NULL;

	if (spec != NULL && spec->method != PARTITION_METHOD_LIST)
		lock_write(compiled->model->version_id);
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
		lock_one_partition(compiled->model->version_id, first->range.start);
	else
		lock_any_partition(compiled->model->version_id);
}

/* Sets parts to those that the rows fall in.  The missing ones are this worker's to make. */
static PartitionMap *
place_rows(PartitioningSpec *spec, const Rows *rows, List **parts)
{
	Oid relid = spec->compiled->model->relid;
	PartitionMap *map = partition_map_read(spec, relid);
	PartitionMap *latest;

	partition_spec_adapt(spec, rows_count(rows), map->existing);
	*parts = partition_map_place(map, rows);
	if (map->missing == 0)
		return map;

	reserve(spec->compiled, *parts);
	latest = partition_map_read(spec, relid);
	if (latest->existing == map->existing)
		return map;
	*parts = partition_map_place(latest, rows);
	return latest;
}

static void
provide_filled(PartitionInfo *part, const Rows *rows, void *spec)
{
	leaf_partition_provide(spec, part, rows);
}

static void
provide_empty(const PartitioningSpec *spec, const List *parts)
{
	MemoryContext part_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel partition", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(part_context);
	const ListCell *cell;

	foreach (cell, parts)
	{
		PartitionInfo *part = lfirst(cell);

		if (!OidIsValid(part->relid))
			leaf_partition_provide(spec, part, NULL);
		MemoryContextReset(part_context);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(part_context);
}

static bool
provide(const CompiledModel *compiled, const Rows *rows, bool may_fill)
{
	PartitioningSpec *spec = rows_count(rows) > 0 ? spec_in_use(compiled) : NULL;
	PartitionMap *map;
	List *parts;

	if (spec == NULL)
		return false;
	map = place_rows(spec, rows, &parts);
	if (!may_fill || map->missing < list_length(parts) ||
		!bulk_load_goes_unnoticed(compiled->model->relid))
	{
		provide_empty(spec, parts);
		return false;
	}

	if (list_length(parts) == 1)
		leaf_partition_provide(spec, linitial(parts), rows);
	else
		partition_map_route(map, parts, rows, provide_filled, spec);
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
map_of_batches(const CompiledModel *compiled)
{
	const PartitioningSpec *spec = compiled->calendar != NULL ? spec_in_use(compiled) : NULL;

	return spec != NULL ? partition_map_read(spec, compiled->model->relid) : NULL;
}

RangeSet *
partition_gaps(const CompiledModel *compiled)
{
	const PartitionMap *map = map_of_batches(compiled);
	RangeSet *gaps;
	ListCell *cell;

	if (map == NULL)
		return rangeset_create();
	gaps = rangeset_of(OidIsValid(map->outliers.relid) ? RANGE_DATED : RANGE_ALL);
	foreach (cell, map->parts)
		rangeset_remove(gaps, ((PartitionInfo *) lfirst(cell))->range);
	return gaps;
}

Oid
partition_for_ranges(const CompiledModel *compiled, const RangeSet *ranges)
{
	const PartitionMap *map = ranges->count == 1 ? map_of_batches(compiled) : NULL;
	ListCell *cell;

	foreach (cell, map != NULL ? map->parts : NIL)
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
	PartitioningSpec *spec = partition_spec_of(compiled);

	if (compiled->calendar == NULL || spec == NULL)
		return RANGE_ALL;
	partition_spec_adapt(spec, batch_rows, 0);
	return partition_spec_range(spec, point);
}
