/*
 * insert_overwrite.c
 *	  Replacing the partitions that new rows fall in.
 *
 * Each is compared with its new rows, and then gets the diff or is built anew.  Those that were
 * built are swapped in together at the end, so that readers wait only for that.
 */
#include "postgres.h"

#include "relation/partition/routing.h"
#include "relation/target.h"
#include "relation/test_requirements.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/method/history.h"
#include "write/method/replace.h"
#include "write/partition_swap.h"

typedef struct Overwrite
{
	const CompiledModel *compiled;
	const WriteRequest *request;
	PartitionMap *layout;
	RowCounts counts;
	List *swaps;
	MemoryContext context;
} Overwrite;

/* The recipe, with one table standing in for the model's. */
static CompiledModel *
compiled_on(const CompiledModel *compiled, Oid relid)
{
	CompiledModel *copy = palloc(sizeof(CompiledModel));
	Model *model = palloc(sizeof(Model));

	*model = *compiled->model;
	model->relid = relid;
	*copy = *compiled;
	copy->model = model;
	return copy;
}

static Diff *
diff_partition(const CompiledModel *compiled, Oid partition, const Rows *rows)
{
	if (!OidIsValid(partition))
		return diff_slice(compiled, (Slice){.ranges = rangeset_create()}, rows, DIFF_EXACT);
	return diff_slice(compiled_on(compiled, partition), (Slice){0}, rows, DIFF_EXACT);
}

static void
replace_partition(Overwrite *overwrite, const PartitionInfo *part, const Rows *rows)
{
	const CompiledModel *compiled = overwrite->compiled;
	Diff *diff = diff_partition(compiled, part->relid, rows);
	PartitionSwap swap = {part->relid, InvalidOid};

	row_counts_add(&overwrite->counts, diff_counts(diff));
	if (OidIsValid(swap.old) && partition_swap_pays(diff_counts(diff), rows_count(rows)) &&
		!test_before_write_reads_table_after(compiled) &&
		partition_swap_prepare(compiled, &swap, rows))
	{
		MemoryContext context = MemoryContextSwitchTo(overwrite->context);

		overwrite->swaps = lappend(
			overwrite->swaps, memcpy(palloc(sizeof(PartitionSwap)), &swap, sizeof(PartitionSwap)));
		MemoryContextSwitchTo(context);
	}
	else
		apply_diff(compiled, diff);
	diff_free(diff);
}

static void
write_part(PartitionInfo *part, const Rows *rows, void *arg)
{
	Overwrite *overwrite = arg;
	const WriteRequest *request = overwrite->request;
	Rows *reviewed = NULL;

	test_before_write_rows(overwrite->compiled, (Slice){0}, rows);
	if (request->review != NULL && OidIsValid(part->relid))
		reviewed = request->review(compiled_on(overwrite->compiled, part->relid), rows,
								   request->review_arg);
	replace_partition(overwrite, part, reviewed != NULL ? reviewed : rows);
	if (reviewed != NULL)
		rows_free(reviewed);
}

static Query *
restrict_to_values(const PartitioningSpec *scheme, const List *parts)
{
	List *column = list_make1_int(scheme->column);
	Rows *keys = rows_create(keys_describe(scheme->compiled->query->columns, column));
	const ListCell *cell;
	Query *query;

	foreach (cell, parts)
	{
		PartitionInfo *part = lfirst(cell);

		tuplestore_putvalues(keys->store, keys->desc, &part->value, &part->for_outliers);
	}
	query = restrict_to_keys(scheme->compiled->query->tree, column, keys);
	rows_free(keys);
	return query;
}

static Query *
restrict_to_parts(const PartitioningSpec *scheme, const List *parts)
{
	const Query *tree = scheme->compiled->query->tree;
	bool with_outliers = ((const PartitionInfo *) llast(parts))->for_outliers;
	RangeSet *ranges = rangeset_create();
	const ListCell *cell;

	if (scheme->method == PARTITION_METHOD_LIST)
		return restrict_to_values(scheme, parts);
	foreach (cell, parts)
		rangeset_add(ranges, ((const PartitionInfo *) lfirst(cell))->range);
	if (scheme->method == PARTITION_METHOD_TIME)
		return restrict_to_ranges(tree, &(TimeColumn){scheme->column, NIL}, ranges);
	if (with_outliers)
		rangeset_add(ranges, (TimeRange){DT_NOBEGIN, scheme->axis.start});
	return restrict_to_numbers(tree, scheme->column, ranges, with_outliers);
}

/* Takes from the front of a list as many parts as one query can ask for. */
static List *
take_group(List **parts)
{
	RangeSet *ranges = rangeset_create();
	List *group = NIL;

	while (*parts != NIL && ranges->count < RANGES_IN_A_QUERY)
	{
		PartitionInfo *part = linitial(*parts);

		/* The filter for NULL may not reach the sources, so it is kept from the others'. */
		if (part->for_outliers && group != NIL)
			break;
		rangeset_add(ranges, part->range);
		group = lappend(group, part);
		*parts = list_delete_first(*parts);
	}
	return group;
}

static void
write_from_query(Overwrite *overwrite, List *parts)
{
	while (parts != NIL)
	{
		List *group = take_group(&parts);
		Rows *rows = sql_collect_tree(restrict_to_parts(overwrite->layout->scheme, group), NULL);

		partition_map_route(overwrite->layout, group, rows, write_part, overwrite);
		rows_free(rows);
	}
}

/* The diffs were not kept, since each may take work_mem. */
static void
diff_instead(const CompiledModel *compiled, const PartitionSwap *swap)
{
	Rows *rows =
		sql_collect_tree(target_restrict(compiled_on(compiled, swap->new), (Slice){0}), NULL);
	Diff *diff = diff_partition(compiled, swap->old, rows);

	apply_diff(compiled, diff);
	diff_free(diff);
	rows_free(rows);
	partition_swap_discard(swap);
}

static PartitionMap *
read_layout(const CompiledModel *compiled)
{
	const PartitioningSpec *scheme = partition_spec_of(compiled);
	PartitionMap *layout =
		scheme != NULL ? partition_map_read(scheme, compiled->model->relid) : NULL;

	if (layout == NULL || !partition_map_fits(layout))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot overwrite the partitions of model \"%s\"", compiled->model->name),
				 errdetail("They are not those that its option partition_by describes."),
				 errhint("Let a run rebuild the table, or go back to the old options.")));
	return layout;
}

/* The counts are those of a diff, however it is written. */
RowCounts
insert_overwrite_write(const CompiledModel *compiled, WriteRequest request)
{
	const HistoryInfo *history = compiled->history;
	Overwrite overwrite = {compiled, &request, read_layout(compiled),
						   .context = CurrentMemoryContext};
	List *parts = partition_map_place(overwrite.layout, request.rows);
	ListCell *cell;

	/* The filter that a watermark adds cuts through partitions, also in an incremental_query. */
	if (request.whole || (history->partial && (history->own_filter || history->watermark == NULL)))
		partition_map_route(overwrite.layout, parts, request.rows, write_part, &overwrite);
	else
		write_from_query(&overwrite, parts);
	replace_check_removal(compiled->model, (RemovalLimit){request.table_rows},
						  overwrite.counts.deleted - overwrite.counts.inserted);

	if (overwrite.swaps != NIL && !partition_swap_exchange(compiled, overwrite.swaps))
	{
		foreach (cell, overwrite.swaps)
			diff_instead(compiled, lfirst(cell));
	}
	return overwrite.counts;
}
