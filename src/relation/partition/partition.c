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
partition_wanted(const Recipe *recipe)
{
	return scheme_of(recipe) != NULL;
}

AttrNumber
partition_column(const Recipe *recipe)
{
	const Scheme *scheme = scheme_of(recipe);

	return scheme != NULL ? scheme->column : (AttrNumber) InvalidAttrNumber;
}

char *
partition_clause(const Recipe *recipe)
{
	const Scheme *scheme = scheme_of(recipe);

	if (scheme == NULL)
		return "";
	return psprintf(" PARTITION BY %s (%s)", scheme->method == SCHEME_LIST ? "LIST" : "RANGE",
					scheme_column_name(scheme));
}

bool
partition_fits(const Recipe *recipe, Relation table)
{
	const Scheme *scheme = scheme_of(recipe);

	return scheme != NULL && layout_key_fits(scheme, table) &&
		   layout_fits(layout_read(scheme, RelationGetRelid(table)));
}

/* NULL unless the table is partitioned, and is meant to be. */
static Scheme *
scheme_in_use(const Recipe *recipe)
{
	if (get_rel_relkind(recipe->model->relid) != RELKIND_PARTITIONED_TABLE)
		return NULL;
	return scheme_of(recipe);
}

/*
 * Looking keys up locks every partition, and adding one has to wait for the default partition.  Two
 * workers that had both looked would wait for each other.
 */
void
partition_take_turn(const Recipe *recipe, Slice slice)
{
	const Scheme *scheme = slice.keys != NULL ? scheme_in_use(recipe) : NULL;

	if (scheme != NULL && scheme->method != SCHEME_LIST)
		lock_write(recipe->model->id);
}

static bool
is_within_a_batch(const Recipe *recipe, const Part *part)
{
	return recipe->calendar != NULL && !part->for_outliers &&
		   part->range.end <= calendar_batch(recipe->calendar, part->range.start).end;
}

/* Keep other workers from choosing bounds that overlap.  Each batch has just one worker. */
static void
reserve(const Recipe *recipe, const List *parts)
{
	const Part *first = linitial(parts);

	if (list_length(parts) == 1 && is_within_a_batch(recipe, first))
		lock_one_partition(recipe->model->id, first->range.start);
	else
		lock_any_partition(recipe->model->id);
}

/* Sets parts to those that the rows fall in.  The missing ones are this worker's to make. */
static Layout *
place_rows(Scheme *scheme, const Rows *rows, List **parts)
{
	Oid relid = scheme->recipe->model->relid;
	Layout *layout = layout_read(scheme, relid);
	Layout *latest;

	scheme_adapt(scheme, rows_count(rows), layout->existing);
	*parts = layout_place(layout, rows);
	if (layout->missing == 0)
		return layout;

	reserve(scheme->recipe, *parts);
	latest = layout_read(scheme, relid);
	if (latest->existing == layout->existing)
		return layout;
	*parts = layout_place(latest, rows);
	return latest;
}

static void
provide_filled(Part *part, const Rows *rows, void *scheme)
{
	leaf_provide(scheme, part, rows);
}

static void
provide_empty(const Scheme *scheme, const List *parts)
{
	MemoryContext part_context =
		AllocSetContextCreate(CurrentMemoryContext, "incrmodel partition", ALLOCSET_DEFAULT_SIZES);
	MemoryContext context = MemoryContextSwitchTo(part_context);
	const ListCell *cell;

	foreach (cell, parts)
	{
		Part *part = lfirst(cell);

		if (!OidIsValid(part->relid))
			leaf_provide(scheme, part, NULL);
		MemoryContextReset(part_context);
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(part_context);
}

static bool
provide(const Recipe *recipe, const Rows *rows, bool may_fill)
{
	Scheme *scheme = rows_count(rows) > 0 ? scheme_in_use(recipe) : NULL;
	Layout *layout;
	List *parts;

	if (scheme == NULL)
		return false;
	layout = place_rows(scheme, rows, &parts);
	if (!may_fill || layout->missing < list_length(parts) ||
		!load_goes_unnoticed(recipe->model->relid))
	{
		provide_empty(scheme, parts);
		return false;
	}

	if (list_length(parts) == 1)
		leaf_provide(scheme, linitial(parts), rows);
	else
		layout_deal(layout, parts, rows, provide_filled, scheme);
	return true;
}

void
partition_provide_rows(const Recipe *recipe, const Rows *rows)
{
	(void) provide(recipe, rows, false);
}

bool
partition_take_rows(const Recipe *recipe, const Rows *rows)
{
	return provide(recipe, rows, true);
}

static Layout *
layout_of_batches(const Recipe *recipe)
{
	const Scheme *scheme = recipe->calendar != NULL ? scheme_in_use(recipe) : NULL;

	return scheme != NULL ? layout_read(scheme, recipe->model->relid) : NULL;
}

RangeSet *
partition_gaps(const Recipe *recipe)
{
	const Layout *layout = layout_of_batches(recipe);
	RangeSet *gaps;
	ListCell *cell;

	if (layout == NULL)
		return rangeset_create();
	gaps = rangeset_of(OidIsValid(layout->outliers.relid) ? RANGE_DATED : RANGE_ALL);
	foreach (cell, layout->parts)
		rangeset_remove(gaps, ((Part *) lfirst(cell))->range);
	return gaps;
}

Oid
partition_for_ranges(const Recipe *recipe, const RangeSet *ranges)
{
	const Layout *layout = ranges->count == 1 ? layout_of_batches(recipe) : NULL;
	ListCell *cell;

	foreach (cell, layout != NULL ? layout->parts : NIL)
	{
		const Part *part = lfirst(cell);

		if (part->range.start == ranges->ranges[0].start &&
			part->range.end == ranges->ranges[0].end)
			return part->relid;
	}
	return InvalidOid;
}

TimeRange
partition_forecast(const Recipe *recipe, TimePoint point, int64 batch_rows)
{
	Scheme *scheme = scheme_of(recipe);

	if (recipe->calendar == NULL || scheme == NULL)
		return RANGE_ALL;
	scheme_adapt(scheme, batch_rows, 0);
	return scheme_range(scheme, point);
}
