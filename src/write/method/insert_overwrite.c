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
	const Recipe *recipe;
	const Delivery *delivery;
	Layout *layout;
	RowCounts counts;
	List *swaps;
	MemoryContext context;
} Overwrite;

/* The recipe, with one table standing in for the model's. */
static Recipe *
recipe_on(const Recipe *recipe, Oid relid)
{
	Recipe *copy = palloc(sizeof(Recipe));
	Model *model = palloc(sizeof(Model));

	*model = *recipe->model;
	model->relid = relid;
	*copy = *recipe;
	copy->model = model;
	return copy;
}

static Diff *
diff_partition(const Recipe *recipe, Oid partition, const Rows *rows)
{
	if (!OidIsValid(partition))
		return diff_slice(recipe, (Slice){.ranges = rangeset_create()}, rows, DIFF_EXACT);
	return diff_slice(recipe_on(recipe, partition), (Slice){0}, rows, DIFF_EXACT);
}

static void
replace_partition(Overwrite *overwrite, const Part *part, const Rows *rows)
{
	const Recipe *recipe = overwrite->recipe;
	Diff *diff = diff_partition(recipe, part->relid, rows);
	Swap swap = {part->relid, InvalidOid};

	row_counts_add(&overwrite->counts, diff_counts(diff));
	if (OidIsValid(swap.old) && swap_pays(diff_counts(diff), rows_count(rows)) &&
		!screen_reads_table_after(recipe) && swap_prepare(recipe, &swap, rows))
	{
		MemoryContext context = MemoryContextSwitchTo(overwrite->context);

		overwrite->swaps =
			lappend(overwrite->swaps, memcpy(palloc(sizeof(Swap)), &swap, sizeof(Swap)));
		MemoryContextSwitchTo(context);
	}
	else
		apply_diff(recipe, diff);
	diff_free(diff);
}

static void
write_part(Part *part, const Rows *rows, void *arg)
{
	Overwrite *overwrite = arg;
	const Delivery *delivery = overwrite->delivery;
	Rows *reviewed = NULL;

	screen_rows(overwrite->recipe, (Slice){0}, rows);
	if (delivery->review != NULL && OidIsValid(part->relid))
		reviewed =
			delivery->review(recipe_on(overwrite->recipe, part->relid), rows, delivery->review_arg);
	replace_partition(overwrite, part, reviewed != NULL ? reviewed : rows);
	if (reviewed != NULL)
		rows_free(reviewed);
}

static Query *
restrict_to_values(const Scheme *scheme, const List *parts)
{
	List *column = list_make1_int(scheme->column);
	Rows *keys = rows_create(keys_describe(scheme->recipe->query->columns, column));
	const ListCell *cell;
	Query *query;

	foreach (cell, parts)
	{
		Part *part = lfirst(cell);

		tuplestore_putvalues(keys->store, keys->desc, &part->value, &part->for_outliers);
	}
	query = restrict_to_keys(scheme->recipe->query->tree, column, keys);
	rows_free(keys);
	return query;
}

static Query *
restrict_to_parts(const Scheme *scheme, const List *parts)
{
	const Query *tree = scheme->recipe->query->tree;
	bool with_outliers = ((const Part *) llast(parts))->for_outliers;
	RangeSet *ranges = rangeset_create();
	const ListCell *cell;

	if (scheme->method == SCHEME_LIST)
		return restrict_to_values(scheme, parts);
	foreach (cell, parts)
		rangeset_add(ranges, ((const Part *) lfirst(cell))->range);
	if (scheme->method == SCHEME_TIME)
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
		Part *part = linitial(*parts);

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

		layout_deal(overwrite->layout, group, rows, write_part, overwrite);
		rows_free(rows);
	}
}

/* The diffs were not kept, since each may take work_mem. */
static void
diff_instead(const Recipe *recipe, const Swap *swap)
{
	Rows *rows = sql_collect_tree(target_restrict(recipe_on(recipe, swap->new), (Slice){0}), NULL);
	Diff *diff = diff_partition(recipe, swap->old, rows);

	apply_diff(recipe, diff);
	diff_free(diff);
	rows_free(rows);
	swap_discard(swap);
}

static Layout *
read_layout(const Recipe *recipe)
{
	const Scheme *scheme = scheme_of(recipe);
	Layout *layout = scheme != NULL ? layout_read(scheme, recipe->model->relid) : NULL;

	if (layout == NULL || !layout_fits(layout))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot overwrite the partitions of model \"%s\"", recipe->model->name),
				 errdetail("They are not those that its option partition_by describes."),
				 errhint("Let a run rebuild the table, or go back to the old options.")));
	return layout;
}

/* The counts are those of a diff, however it is written. */
RowCounts
overwrite_write(const Recipe *recipe, Delivery delivery)
{
	const HistoryRecipe *history = recipe->history;
	Overwrite overwrite = {recipe, &delivery, read_layout(recipe), .context = CurrentMemoryContext};
	List *parts = layout_place(overwrite.layout, delivery.rows);
	ListCell *cell;

	/* The filter that a watermark adds cuts through partitions, also in an incremental_query. */
	if (delivery.whole || (history->partial && (history->own_filter || history->watermark == NULL)))
		layout_deal(overwrite.layout, parts, delivery.rows, write_part, &overwrite);
	else
		write_from_query(&overwrite, parts);
	mirror_check_removal(recipe->model, (RemovalLimit){delivery.table_rows},
						 overwrite.counts.deleted - overwrite.counts.inserted);

	if (overwrite.swaps != NIL && !swap_exchange(recipe, overwrite.swaps))
	{
		foreach (cell, overwrite.swaps)
			diff_instead(recipe, lfirst(cell));
	}
	return overwrite.counts;
}
