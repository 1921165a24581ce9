/*
 * history.c
 *	  Writing new rows to a history's table, in the way of its strategy.
 */
#include "postgres.h"

#include "relation/bulk_load.h"
#include "relation/target.h"
#include "relation/test_requirements.h"
#include "write/method/dedup.h"
#include "write/method/history.h"
#include "write/method/replace.h"
#include "write/method/tombstones.h"

static RowCounts
follow_updates_and_append(const Recipe *recipe, Delivery delivery)
{
	RowCounts counts = {0};
	Rows *rest = append_follow_updates(recipe, delivery, &counts);

	if (rest != NULL)
		delivery.rows = rest;
	row_counts_add(&counts, append_write(recipe, delivery));
	if (rest != NULL)
		rows_free(rest);
	return counts;
}

RowCounts
accumulate_write(const Recipe *recipe, Delivery delivery)
{
	static RowCounts (*const writers[])(const Recipe *recipe, Delivery delivery) = {
		[STRATEGY_MERGE] = merge_write,
		[STRATEGY_APPEND] = follow_updates_and_append,
		[STRATEGY_DELETE_INSERT] = delete_insert_write,
		[STRATEGY_INSERT_OVERWRITE] = overwrite_write,
		[STRATEGY_SNAPSHOT] = snapshot_write,
	};
	Rows *winners = dedup_rows(recipe, delivery.rows);
	Delivery latest = delivery;
	RowCounts counts = {0};

	target_check_types(recipe, delivery.rows->desc);
	if (winners != NULL)
		latest.rows = winners;
	if (recipe->model->strategy != STRATEGY_INSERT_OVERWRITE)
		screen_rows(recipe, (Slice){0}, latest.rows);
	if (recipe->model->strategy == STRATEGY_SNAPSHOT)
		counts = snapshot_write_log(recipe, delivery, latest.rows);
	row_counts_add(&counts, writers[recipe->model->strategy](recipe, latest));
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
	{
		tombstones_store(recipe, rows);
		rows = alive = merge_split(recipe, rows, false);
	}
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
