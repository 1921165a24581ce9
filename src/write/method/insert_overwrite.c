/*
 * insert_overwrite.c
 *	  Replacing the partitions that new rows fall in.
 *
 * Each is compared with its new rows, and then gets the diff or is built again.  Those that were
 * built are swapped in together at the end, so that readers wait only for that.
 */
#include "postgres.h"

#include "relation/partition/routing.h"
#include "relation/target.h"
#include "relation/test_requirements.h"
#include "slice/keys.h"
#include "write/apply.h"
#include "write/method/history.h"
#include "write/partition_swap.h"

typedef struct OverwriteState
{
	const CompiledModel *compiled;
	const WriteContext *context;
	PartitionMap *map;
	RowCounts counts;
	List *swaps;
	MemoryContext memory;
} OverwriteState;

static Diff *
diff_partition(const CompiledModel *compiled, Oid partition, const Rows *rows)
{
	if (!OidIsValid(partition))
		return diff_slice(compiled, (Slice){.ranges = rangeset_create()}, rows, DIFF_EXACT);
	return diff_slice(compiled, (Slice){.partition = partition}, rows, DIFF_EXACT);
}

static void
replace_partition(OverwriteState *state, const PartitionInfo *part, const Rows *rows)
{
	const CompiledModel *compiled = state->compiled;
	Diff *diff = diff_partition(compiled, part->relid, rows);
	PartitionSwap swap = {part->relid, InvalidOid};

	row_counts_add(&state->counts, diff_counts(diff));
	if (OidIsValid(swap.old) && partition_swap_pays(diff_counts(diff), rows_count(rows)) &&
		!test_before_write_reads_table_after(compiled) &&
		partition_swap_prepare(compiled, &swap, rows))
	{
		MemoryContext context = MemoryContextSwitchTo(state->memory);

		state->swaps = lappend(state->swaps,
							   memcpy(palloc(sizeof(PartitionSwap)), &swap, sizeof(PartitionSwap)));
		MemoryContextSwitchTo(context);
	}
	else
		apply_diff(compiled, diff);
	diff_free(diff);
}

static void
write_part(PartitionInfo *part, const Rows *rows, void *arg)
{
	OverwriteState *state = arg;
	const WriteContext *context = state->context;
	Rows *reviewed = NULL;

	write_test_rows(context, (Slice){0}, rows);
	if (context->review != NULL && OidIsValid(part->relid))
		reviewed = context->review(part->relid, rows, context->review_arg);
	replace_partition(state, part, reviewed != NULL ? reviewed : rows);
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
write_from_query(OverwriteState *state, List *parts)
{
	while (parts != NIL)
	{
		List *group = take_group(&parts);
		Rows *rows = sql_collect_tree(restrict_to_parts(state->map->spec, group), NULL);

		partition_map_route(state->map, group, rows, write_part, state);
		rows_free(rows);
	}
}

/* The diffs were not kept, since each may take work_mem. */
static void
diff_instead(const CompiledModel *compiled, const PartitionSwap *swap)
{
	Rows *rows = sql_collect_tree(target_restrict(compiled, (Slice){.partition = swap->new}), NULL);
	Diff *diff = diff_partition(compiled, swap->old, rows);

	apply_diff(compiled, diff);
	diff_free(diff);
	rows_free(rows);
	partition_swap_discard(swap);
}

static PartitionMap *
read_partitions(const CompiledModel *compiled)
{
	const PartitioningSpec *scheme = partition_spec_of(compiled);
	PartitionMap *map = scheme != NULL ? partition_map_read(scheme, compiled->model->relid) : NULL;

	if (map == NULL || !partition_map_fits(map))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot overwrite the partitions of model \"%s\"", compiled->model->name),
				 errdetail("They are not those that its option partition_by describes."),
				 errhint("Let a run rebuild the table, or go back to the old options.")));
	return map;
}

/* The counts are those of a diff, however it is written. */
static RowCounts
insert_overwrite_write(const CompiledModel *compiled, WriteContext context)
{
	const HistoryInfo *history = compiled->history;
	OverwriteState state = {compiled, &context, read_partitions(compiled),
							.memory = CurrentMemoryContext};
	List *parts = partition_map_place(state.map, context.rows);
	ListCell *cell;

	/* The filter that a watermark adds cuts through partitions, also in an incremental_query. */
	if (context.whole || (history->partial && (history->own_filter || history->watermark == NULL)))
		partition_map_route(state.map, parts, context.rows, write_part, &state);
	else
		write_from_query(&state, parts);
	max_delete_check(compiled->model, context.limit, state.counts.deleted - state.counts.inserted);

	if (state.swaps != NIL && !partition_swap_exchange(compiled, state.swaps))
	{
		foreach (cell, state.swaps)
			diff_instead(compiled, lfirst(cell));
	}
	return state.counts;
}

const WriteRoutine insert_overwrite_routine = {history_write,
											   .write_latest = insert_overwrite_write};
