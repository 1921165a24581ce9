/*
 * verify.c
 *	  Comparing a model's table with its query.
 *
 * It trusts neither the ledger nor filter_sources, so it also shows where those are wrong.
 */
#include "postgres.h"

#include "analyze/caller.h"
#include "plan/batch_scan.h"
#include "relation/relation.h"
#include "run/verify.h"
#include "write/diff.h"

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
	if (!strategy_in(compiled->model->strategy, FOR_STORED))
		return (VerifyResult){.ok = true};

	caller_check(compiled->model, compiled->query);
	if (compiled->history != NULL)
		return verify_history(compiled, spec);
	counts = compare_mirror(compiled, spec);
	return (VerifyResult){counts, row_counts_total(counts) == 0};
}
