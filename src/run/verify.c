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
compare(const Recipe *recipe, Slice slice, Rows *rows)
{
	Diff *diff = diff_slice(recipe, slice, rows, DIFF_TOLERANT);
	RowCounts counts = diff_counts(diff);

	diff_free(diff);
	rows_free(rows);
	return counts;
}

static RowCounts
compare_range(const Recipe *recipe, TimeRange range)
{
	TimeColumn time = {recipe->time.column, NIL};
	RangeSet *ranges = rangeset_of(range);
	RangeSet *wanted = rangeset_within(ranges, (TimeRange){recipe->first, DT_NOEND});
	Rows *rows;

	rangeset_remove_all(wanted, recipe->cold);
	rows = wanted->count == 0
			   ? rows_create(recipe->query->columns)
			   : sql_collect_tree(
					 restrict_to_ranges(recipe_bind_window(recipe, ranges), &time, wanted), NULL);
	return compare(recipe, (Slice){.ranges = ranges}, rows);
}

static RowCounts
compare_windows(const Recipe *recipe, const Goal *goal, TimeRange range)
{
	RangeSet *batches = rangeset_within(rangeset_of(range), survey_windows(recipe, goal->as_of));
	RowCounts counts = {0};

	for (TimeRange batch = {AXIS_START, AXIS_START};
		 calendar_next_batch(recipe->calendar, batches, &batch);)
		row_counts_add(&counts, compare_range(recipe, batch));
	return counts;
}

static RowCounts
compare_mirror(const Recipe *recipe, const Goal *goal)
{
	TimeRange range;

	if (recipe->calendar == NULL)
		return compare(recipe, (Slice){0}, recipe_compute(recipe, (Slice){0}));
	range = calendar_widen(recipe->calendar, goal_range(goal, recipe->calendar));
	return recipe->query->uses_window ? compare_windows(recipe, goal, range)
									  : compare_range(recipe, range);
}

Verdict
verify_model(const Recipe *recipe, const Goal *goal)
{
	RowCounts counts;

	if (!shape_fits(recipe))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the relation of model \"%s\" does not have its query's columns",
							   recipe->model->name),
						errhint("Run the model, to apply its definition.")));
	if (!strategy_in(recipe->model->strategy, FOR_STORED))
		return (Verdict){.ok = true};

	caller_check(recipe->model, recipe->query);
	if (recipe->history != NULL)
		return verify_history(recipe, goal);
	counts = compare_mirror(recipe, goal);
	return (Verdict){counts, row_counts_total(counts) == 0};
}
