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
follow_updates_and_append(const CompiledModel *compiled, WriteRequest request)
{
	RowCounts counts = {0};
	Rows *rest = append_follow_updates(compiled, request, &counts);

	if (rest != NULL)
		request.rows = rest;
	row_counts_add(&counts, append_write(compiled, request));
	if (rest != NULL)
		rows_free(rest);
	return counts;
}

RowCounts
history_write(const CompiledModel *compiled, WriteRequest request)
{
	static RowCounts (*const writers[])(const CompiledModel *compiled, WriteRequest request) = {
		[STRATEGY_MERGE] = merge_write,
		[STRATEGY_APPEND] = follow_updates_and_append,
		[STRATEGY_DELETE_INSERT] = delete_insert_write,
		[STRATEGY_INSERT_OVERWRITE] = insert_overwrite_write,
		[STRATEGY_SNAPSHOT] = snapshot_write,
	};
	Rows *winners = dedup_rows(compiled, request.rows);
	WriteRequest latest = request;
	RowCounts counts = {0};

	target_check_types(compiled, request.rows->desc);
	if (winners != NULL)
		latest.rows = winners;
	if (compiled->model->strategy != STRATEGY_INSERT_OVERWRITE)
		test_before_write_rows(compiled, (Slice){0}, latest.rows);
	if (compiled->model->strategy == STRATEGY_SNAPSHOT)
		counts = snapshot_write_log(compiled, request, latest.rows);
	row_counts_add(&counts, writers[compiled->model->strategy](compiled, latest));
	if (winners != NULL)
		rows_free(winners);

	/* The next run joins with the table, perhaps before autovacuum has seen it. */
	if (request.table_rows == 0 && counts.inserted > 0)
		bulk_load_analyze(compiled->model->relid);
	return counts;
}

RowCounts
history_replace(const CompiledModel *compiled, const Rows *rows)
{
	Rows *winners = dedup_rows(compiled, rows);
	Rows *alive = NULL;
	CompiledModel mirror = *compiled;
	RowCounts counts;

	rows = winners != NULL ? winners : rows;
	if (compiled->history->delete_when != NULL)
	{
		tombstones_store(compiled, rows);
		rows = alive = merge_split(compiled, rows, false);
	}
	test_before_write_rows(compiled, (Slice){0}, rows);
	mirror.unchecked = NULL;
	counts = replace_write(&mirror, (Slice){0}, rows,
						   (RemovalLimit){target_count(compiled, (Slice){0})});
	if (winners != NULL)
		rows_free(winners);
	if (alive != NULL)
		rows_free(alive);
	return counts;
}
