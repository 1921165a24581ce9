/*
 * verify_history.c
 *	  Comparing a history's table with its query.
 *
 * A stored row that the query no longer gives is counted, but is a fault only if it should have
 * gone.  Of a snapshot, the open versions are compared.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "plan/history/watermark.h"
#include "run/verify.h"
#include "write/diff.h"
#include "write/method/dedup.h"
#include "write/method/history.h"
#include "write/method/tombstones.h"

static RowCounts
compare(const Recipe *recipe, Rows *rows)
{
	Recipe compared = history_as_compared(recipe);
	Slice slice = {.stored = recipe->model->strategy == STRATEGY_SNAPSHOT
								 ? snapshot_is_current(recipe)
								 : NULL};
	Diff *diff = diff_slice(&compared, slice, rows, DIFF_TOLERANT);
	RowCounts counts = diff_counts(diff);

	diff_free(diff);
	rows_free(rows);
	return counts;
}

/* A row in a range may have been outdone by a row outside it. */
static Rows *
wanted_rows(const Recipe *recipe, const Goal *goal)
{
	Rows *rows = sql_collect_tree(increment_restrict(recipe, goal), NULL);
	Rows *winners;

	if (goal_has_range(goal) && recipe->history->key != NIL)
		increment_widen_to_keys(recipe, rows);
	winners = dedup_rows(recipe, rows);
	if (winners == NULL)
		return rows;
	rows_free(rows);
	return winners;
}

Verdict
verify_history(const Recipe *recipe, const Goal *goal)
{
	Rows *rows = wanted_rows(recipe, goal);
	int64 undead = 0;
	RowCounts counts;

	if (recipe->history->delete_when != NULL)
	{
		Rows *newer = tombstones_drop_older(recipe, rows);
		Rows *tombstones = merge_split(recipe, newer, true);
		Rows *alive = merge_split(recipe, newer, false);

		undead = rows_count(tombstones);
		undead -= compare(recipe, tombstones).inserted;
		rows_free(rows);
		rows_free(newer);
		rows = alive;
	}
	counts = compare(recipe, rows);
	if (goal_has_range(goal))
		counts.deleted = undead;
	if (!option_is(recipe->model, "hard_deletes", "ignore"))
		undead = counts.deleted;
	return (Verdict){counts, counts.inserted + counts.updated + undead == 0};
}
