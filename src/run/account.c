/*
 * account.c
 *	  What the log says of a run and its batches: why they were needed, and what they cost.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "instrument/instrument.h"
#include "run/run.h"
#include "util/strings.h"

typedef struct Computing
{
	const Recipe *recipe;
	Rows *rows;
} Computing;

/* The rows of a step that failed were not stored, so their times do not count. */
void
account_step(Run *run, Usage usage, bool failed)
{
	if (failed)
	{
		usage.has_times = usage.has_late_batch = usage.has_late_by = false;
		usage.late_by = 0;
	}
	SpinLockAcquire(&run->tally->mutex);
	usage_add(&run->tally->result.usage, &usage);
	SpinLockRelease(&run->tally->mutex);
}

/* Later passes of a run only carry out what the first one found. */
void
account_reason(Run *run, const char *reason)
{
	RunResult *result = &run->tally->result;

	if (result->reason[0] == '\0')
		strlcpy(result->reason, text_clip(reason, RESULT_REASON_SIZE - 1), RESULT_REASON_SIZE);
}

void
account_plan(Run *run, const RunPlan *plan)
{
	Bitmapset *seen = NULL;
	List *reasons = NIL;

	for (const Unit *unit = plan->units; unit < plan->units + plan->count; unit++)
	{
		if (bms_is_member((int) unit->reason, seen))
			continue;
		seen = bms_add_member(seen, (int) unit->reason);
		reasons = lappend(reasons, pstrdup(plan_reason(plan, unit)));
	}
	account_reason(run, text_join(reasons, "; "));

	/* A survey looks at all that is stale at once, which says nothing of how a unit prunes. */
	meter_forget_partitions();
}

static void
keep_row(TupleTableSlot *row, void *arg)
{
	const Computing *computing = arg;

	meter_note_time(row, computing->recipe->time.column, computing->recipe->time_type);
	tuplestore_puttupleslot(computing->rows->store, row);
}

Rows *
account_compute(const Recipe *recipe, Slice slice)
{
	Computing computing = {recipe, NULL};

	if (recipe->calendar == NULL)
		return recipe_compute(recipe, slice);
	computing.rows = rows_create(recipe->query->columns);
	sql_scan_tree(recipe_restrict(recipe, slice), NULL, keep_row, &computing);
	return computing.rows;
}

/* Whether rows came to the batch by the ordinary course of its sources' writes. */
static bool
shows_arrivals(const Unit *unit, RowCounts counts)
{
	return (unit->reason == REASON_CHANGED || unit->reason == REASON_RECENT) &&
		   unit->range.start != AXIS_END && counts.inserted + counts.updated > 0;
}

LedgerEntry
account_batch(const Recipe *recipe, const Unit *unit, RowCounts counts, LedgerEntry entry)
{
	Usage *usage;

	if (recipe->calendar == NULL)
		return entry;
	entry.reason = plan_reason(&(RunPlan){.everything = "everything was stale"}, unit);
	if (entry.error != NULL)
		return entry;

	if (shows_arrivals(unit, counts))
		meter_note(
			&(Usage){.has_late_batch = true,
					 .late_batch = point_to_instant(unit->range.end, recipe->calendar,
													option_text(recipe->model, "timezone"))});
	entry.usage = usage = palloc(sizeof(Usage));
	*usage = meter_read();
	entry.rows_written = row_counts_total(counts);
	return entry;
}
