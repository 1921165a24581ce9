/*
 * verify.c
 *	  Comparing a model's table with its query.
 *
 * It trusts neither the batch state nor filter_sources, so it also shows where those are wrong.
 *
 * In a history, a stored row that the query no longer gives is counted, but is a fault only if it
 * should have gone.  Of a snapshot, the current versions are compared.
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
	CompareSpec spec = compiled->history != NULL ? history_compare_spec(compiled)
												 : compiled_compare_spec(compiled);
	Diff *diff = diff_slice_by(compiled, spec, slice, rows, DIFF_TOLERANT);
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
	range = calendar_widen(compiled->calendar, run_spec_range(spec, compiled->calendar));
	return compiled->query->uses_window ? compare_windows(compiled, spec, range)
										: compare_range(compiled, range);
}

/* A row in a range may have been replaced by a row outside it. */
static Rows *
wanted_rows(const CompiledModel *compiled, const RunSpec *spec)
{
	Rows *rows = sql_collect_tree(new_rows_restrict(compiled, spec), NULL);
	Rows *winners;

	if (run_spec_has_range(spec) && compiled->history->key != NIL)
		new_rows_widen_to_keys(compiled, rows);
	winners = history_dedup(compiled, rows);
	if (winners == NULL)
		return rows;
	rows_free(rows);
	return winners;
}

static VerifyResult
verify_history(const CompiledModel *compiled, const RunSpec *spec)
{
	Rows *rows = wanted_rows(compiled, spec);
	Slice current = {.stored = write_is_current(compiled)};
	int64 undeleted = 0;
	RowCounts counts;

	if (compiled->history->delete_when != NULL)
	{
		Rows *newer = tombstones_drop_older(compiled, rows);
		Rows *tombstones = merge_split(compiled, newer, true);
		Rows *alive = merge_split(compiled, newer, false);

		undeleted = rows_count(tombstones);
		undeleted -= compare(compiled, current, tombstones).inserted;
		rows_free(rows);
		rows_free(newer);
		rows = alive;
	}
	counts = compare(compiled, current, rows);
	if (run_spec_has_range(spec))
		counts.deleted = undeleted;
	if (compiled->model->options.hard_deletes != HARD_DELETES_IGNORE)
		undeleted = counts.deleted;
	return (VerifyResult){counts, counts.inserted + counts.updated + undeleted == 0};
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
