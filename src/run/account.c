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
	const CompiledModel *compiled;
	Rows *rows;
} Computing;

/* The rows of a step that failed were not stored, so their times do not count. */
void
result_step(RunState *run, ResourceUsage usage, bool failed)
{
	if (failed)
	{
		usage.has_times = usage.has_late_batch = usage.has_late_by = false;
		usage.late_by = 0;
	}
	SpinLockAcquire(&run->counters->mutex);
	resource_usage_add(&run->counters->result.usage, &usage);
	SpinLockRelease(&run->counters->mutex);
}

/* Later passes of a run only carry out what the first one found. */
void
result_reason(RunState *run, const char *reason)
{
	RunResult *result = &run->counters->result;

	if (result->reason[0] == '\0')
		strlcpy(result->reason, text_clip(reason, RESULT_REASON_SIZE - 1), RESULT_REASON_SIZE);
}

void
result_plan(RunState *run, const RunPlan *plan)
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
	result_reason(run, text_join(reasons, "; "));

	/* A survey looks at all that is stale at once, which says nothing of how a unit prunes. */
	instrument_forget_partitions();
}

static void
keep_row(TupleTableSlot *row, void *arg)
{
	const Computing *computing = arg;

	instrument_note_time(row, computing->compiled->time.column, computing->compiled->time_type);
	tuplestore_puttupleslot(computing->rows->store, row);
}

Rows *
result_compute(const CompiledModel *compiled, Slice slice)
{
	Computing computing = {compiled, NULL};

	if (compiled->calendar == NULL)
		return compiled_compute(compiled, slice);
	computing.rows = rows_create(compiled->query->columns);
	sql_scan_tree(compiled_restrict(compiled, slice), NULL, keep_row, &computing);
	return computing.rows;
}

/* Whether rows came to the batch by the ordinary course of its sources' writes. */
static bool
shows_arrivals(const Unit *unit, RowCounts counts)
{
	return (unit->reason == REASON_CHANGED || unit->reason == REASON_RECENT) &&
		   unit->range.start != AXIS_END && counts.inserted + counts.updated > 0;
}

BatchState
result_batch(const CompiledModel *compiled, const Unit *unit, RowCounts counts, BatchState entry)
{
	ResourceUsage *usage;

	if (compiled->calendar == NULL)
		return entry;
	entry.reason = plan_reason(&(RunPlan){.everything = "everything was stale"}, unit);
	if (entry.error != NULL)
		return entry;

	if (shows_arrivals(unit, counts))
		instrument_note(&(ResourceUsage){
			.has_late_batch = true,
			.late_batch = point_to_instant(unit->range.end, compiled->calendar,
										   option_text(compiled->model, "timezone"))});
	entry.usage = usage = palloc(sizeof(ResourceUsage));
	*usage = instrument_read();
	entry.rows_written = row_counts_total(counts);
	return entry;
}
