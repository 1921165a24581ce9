/*
 * accumulate.c
 *	  Writing new rows to a history's table, in the way of its strategy.
 */
#include "postgres.h"

#include "write/accumulate.h"
#include "write/dedup.h"
#include "write/load.h"
#include "write/mirror.h"
#include "write/overwrite.h"
#include "write/screen.h"
#include "write/target.h"

static RowCounts
overwrite_write(const Recipe *recipe, Delivery delivery)
{
	const HistoryRecipe *history = recipe->history;

	/* The filter that a watermark adds cuts through partitions, also in an incremental_query. */
	bool is_uncut =
		delivery.whole || (history->partial && (history->own_filter || history->watermark == NULL));

	return overwrite_partitions(recipe, delivery.rows,
								is_uncut ? OVERWRITE_FROM_ROWS : OVERWRITE_FROM_QUERY,
								(RemovalLimit){delivery.table_rows});
}

RowCounts
accumulate_write(const Recipe *recipe, Delivery delivery)
{
	static RowCounts (*const writers[])(const Recipe *recipe, Delivery delivery) = {
		[STRATEGY_MERGE] = merge_write,
		[STRATEGY_APPEND] = append_write,
		[STRATEGY_DELETE_INSERT] = delete_insert_write,
		[STRATEGY_INSERT_OVERWRITE] = overwrite_write,
		[STRATEGY_SNAPSHOT] = snapshot_write,
	};
	Rows *winners = dedup_rows(recipe, delivery.rows);
	RowCounts counts;

	target_check_types(recipe, delivery.rows->desc);
	if (winners != NULL)
		delivery.rows = winners;
	if (recipe->model->strategy != STRATEGY_INSERT_OVERWRITE)
		screen_rows(recipe, (Slice){0}, delivery.rows);
	counts = writers[recipe->model->strategy](recipe, delivery);
	if (winners != NULL)
		rows_free(winners);

	/* The next run joins with the table, perhaps before autovacuum has seen it. */
	if (delivery.table_rows == 0 && counts.inserted > 0)
		load_analyze(recipe->model->relid);
	return counts;
}

RowCounts
accumulate_replace(const Recipe *recipe, const Rows *rows)
{
	Rows *winners = dedup_rows(recipe, rows);
	Rows *alive = NULL;
	Recipe mirror = *recipe;
	RowCounts counts;

	rows = winners != NULL ? winners : rows;
	if (recipe->history->delete_when != NULL)
		rows = alive = merge_split(recipe, rows, false);
	screen_rows(recipe, (Slice){0}, rows);
	mirror.unchecked = NULL;
	counts =
		mirror_write(&mirror, (Slice){0}, rows, (RemovalLimit){target_count(recipe, (Slice){0})});
	if (winners != NULL)
		rows_free(winners);
	if (alive != NULL)
		rows_free(alive);
	return counts;
}
