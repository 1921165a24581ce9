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
compare_history(const CompiledModel *compiled, Rows *rows)
{
	CompiledModel compared = history_as_compared(compiled);
	Slice slice = {.stored = compiled->model->strategy == STRATEGY_SNAPSHOT
								 ? snapshot_is_current(compiled)
								 : NULL};
	Diff *diff = diff_slice(&compared, slice, rows, DIFF_TOLERANT);
	RowCounts counts = diff_counts(diff);

	diff_free(diff);
	rows_free(rows);
	return counts;
}

/* A row in a range may have been outdone by a row outside it. */
static Rows *
wanted_rows(const CompiledModel *compiled, const RunSpec *spec)
{
	Rows *rows = sql_collect_tree(new_rows_restrict(compiled, spec), NULL);
	Rows *winners;

	if (goal_has_range(spec) && compiled->history->key != NIL)
		new_rows_widen_to_keys(compiled, rows);
	winners = dedup_rows(compiled, rows);
	if (winners == NULL)
		return rows;
	rows_free(rows);
	return winners;
}

VerifyResult
verify_history(const CompiledModel *compiled, const RunSpec *spec)
{
	Rows *rows = wanted_rows(compiled, spec);
	int64 undead = 0;
	RowCounts counts;

	if (compiled->history->delete_when != NULL)
	{
		Rows *newer = tombstones_drop_older(compiled, rows);
		Rows *tombstones = merge_split(compiled, newer, true);
		Rows *alive = merge_split(compiled, newer, false);

		undead = rows_count(tombstones);
		undead -= compare_history(compiled, tombstones).inserted;
		rows_free(rows);
		rows_free(newer);
		rows = alive;
	}
	counts = compare_history(compiled, rows);
	if (goal_has_range(spec))
		counts.deleted = undead;
	if (!option_is(compiled->model, "hard_deletes", "ignore"))
		undead = counts.deleted;
	return (VerifyResult){counts, counts.inserted + counts.updated + undead == 0};
}
