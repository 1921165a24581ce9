/*
 * verify.c
 *	  Comparing a model's table with its query.
 *
 * It trusts neither the ledger nor filter_sources, so it also shows where those are wrong.
 */
#include "postgres.h"

#include "analyze/caller.h"
#include "plan/batch_scan.h"
#include "plan/history/watermark.h"
#include "relation/relation.h"
#include "run/verify.h"
#include "write/diff.h"
#include "write/method/history.h"
#include "write/method/tombstones.h"

static RowCounts
compare(const CompiledModel *compiled, Slice slice, Rows *rows)
{
	Diff *diff = diff_slice(compiled, slice, rows, DIFF_TOLERANT);
	RowCounts counts = diff_counts(diff);

	diff_free(diff);
	rows_free(rows);
	return counts;
}

static RowCounts
compare_range(const CompiledModel *compiled, TimeRange range)
{
	TimeColumn time = {compiled->time.column, NIL};
	RangeSet *ranges = rangeset_of(range);
	RangeSet *wanted = rangeset_within(ranges, (TimeRange){compiled->first, DT_NOEND});
	Rows *rows;

	rangeset_remove_all(wanted, compiled->cold);
	rows =
		wanted->count == 0
			? rows_create(compiled->query->columns)
			: sql_collect_tree(
				  restrict_to_ranges(compiled_bind_window(compiled, ranges), &time, wanted), NULL);
	return compare(compiled, (Slice){.ranges = ranges}, rows);
}

static RowCounts
compare_windows(const CompiledModel *compiled, const RunSpec *spec, TimeRange range)
{
	RangeSet *batches =
		rangeset_within(rangeset_of(range), batch_scan_windows(compiled, spec->as_of));
	RowCounts counts = {0};

	for (TimeRange batch = {AXIS_START, AXIS_START};
		 calendar_next_batch(compiled->calendar, batches, &batch);)
		row_counts_add(&counts, compare_range(compiled, batch));
	return counts;
}

static RowCounts
compare_mirror(const CompiledModel *compiled, const RunSpec *spec)
{
	TimeRange range;

	if (compiled->calendar == NULL)
		return compare(compiled, (Slice){0}, compiled_compute(compiled, (Slice){0}));
	range = calendar_widen(compiled->calendar, goal_range(spec, compiled->calendar));
	return compiled->query->uses_window ? compare_windows(compiled, spec, range)
										: compare_range(compiled, range);
}

VerifyResult
verify_model(const CompiledModel *compiled, const RunSpec *spec)
{
	RowCounts counts;

	if (!model_relation_fits(compiled))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the relation of model \"%s\" does not have its query's columns",
							   compiled->model->name),
						errhint("Run the model, to apply its definition.")));
	if (!compiled->model->strategy->stored)
		return (VerifyResult){.ok = true};

	caller_check(compiled->model, compiled->query);
	if (compiled->history != NULL)
		return verify_history(compiled, spec);
	counts = compare_mirror(compiled, spec);
	return (VerifyResult){counts, row_counts_total(counts) == 0};
}

/*
 * Comparing a history's table with its query.
 *
 * A stored row that the query no longer gives is counted, but is a fault only if it should have
 * gone.  Of a snapshot, the open versions are compared.
 */

static RowCounts
compare_history(const CompiledModel *compiled, Rows *rows)
{
	CompiledModel compared = history_as_compared(compiled);
	Slice slice = {
		.stored = compiled->model->strategy->keeps_versions ? snapshot_is_current(compiled) : NULL};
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
	if (compiled->model->options.hard_deletes != HARD_DELETES_IGNORE)
		undead = counts.deleted;
	return (VerifyResult){counts, counts.inserted + counts.updated + undead == 0};
}
