/*
 * result.c
 *	  Adding up what the workers of a run have done, and telling the caller.
 */
#include "postgres.h"

#include "instrument/instrument.h"
#include "run/result.h"
#include "util/scope.h"
#include "util/strings.h"

#define REPORT_INTERVAL_MS 5000
#define FAILURE_SIZE 700
#define MORE_FAILURES "\n..."

RunResult
result_read(RunCounters *counters)
{
	RunResult result;

	SpinLockAcquire(&counters->mutex);
	result = counters->result;
	SpinLockRelease(&counters->mutex);
	return result;
}

void
result_add(RunState *run, int64 batches, int64 keys, RowCounts rows)
{
	RunCounters *counters = run->counters;

	SpinLockAcquire(&counters->mutex);
	counters->result.batches += batches;
	counters->keys += keys;
	row_counts_add(&counters->result.rows, rows);
	SpinLockRelease(&counters->mutex);
	progress_update(run);
}

static void
append_failure(RunResult *result, const char *line)
{
	size_t used = strlen(result->message);
	size_t mark = strlen(MORE_FAILURES);

	if (used >= mark && strcmp(result->message + used - mark, MORE_FAILURES) == 0)
		return;
	if (used + 1 + strlen(line) + mark >= RESULT_MESSAGE_SIZE)
		line = &MORE_FAILURES[1];
	if (used > 0)
		strlcat(result->message, "\n", RESULT_MESSAGE_SIZE);
	strlcat(result->message, line, RESULT_MESSAGE_SIZE);
}

/* what names the slice, or is NULL for a failure of the run as a whole. */
void
result_fail(RunState *run, const char *what, const ErrorData *error, int64 failed)
{
	RunCounters *counters = run->counters;
	char *text = failure_text(error);
	char *line = text_clip(
		what != NULL && strstr(text, what) == NULL ? psprintf("%s: %s", what, text) : text,
		FAILURE_SIZE);
	char *hint = text_clip(error->hint != NULL ? error->hint : "", RESULT_HINT_SIZE - 1);

	SpinLockAcquire(&counters->mutex);
	counters->result.failed += failed;
	if (counters->result.sqlerrcode == 0)
	{
		/* The headline starts the message, so a history's remarks are dropped. */
		counters->result.message[0] = '\0';
		counters->result.sqlerrcode = error->sqlerrcode;
		counters->result.headline_size =
			what == NULL ? (int) Min(strlen(error->message), strlen(line)) : 0;
		strlcpy(counters->result.hint, hint, RESULT_HINT_SIZE);
	}
	append_failure(&counters->result, line);
	SpinLockRelease(&counters->mutex);
}

void
result_stop(RunState *run, const ErrorData *error)
{
	bool was_stopped;

	SpinLockAcquire(&run->counters->mutex);
	was_stopped = run->counters->stopped;
	run->counters->stopped = true;
	SpinLockRelease(&run->counters->mutex);
	if (!was_stopped)
		result_fail(run, NULL, error, 0);
}

void
progress_update(const RunState *run)
{
	Progress *progress = run->mode->progress;
	RunResult result;

	if (progress == NULL)
		return;
	result = result_read(run->counters);
	SpinLockAcquire(&progress->mutex);
	strlcpy(NameStr(progress->model), run->model->name, NAMEDATALEN);
	progress->done = result.batches;
	progress->total = result.planned;
	SpinLockRelease(&progress->mutex);

	/* A caller that waits for a worker reports by itself. */
	if (!run->mode->commits)
		progress_report(progress, true);
}

void
progress_report(Progress *progress, bool is_inline)
{
	TimestampTz now = GetCurrentTimestamp();
	Progress seen;

	if (!TimestampDifferenceExceeds(progress->reported_at, now, REPORT_INTERVAL_MS))
		return;
	progress->reported_at = now;
	SpinLockAcquire(&progress->mutex);
	seen = *progress;
	SpinLockRelease(&progress->mutex);

	if (NameStr(seen.model)[0] == '\0')
		return;
	ereport(NOTICE, (seen.total > 0
						 ? errmsg("model \"%s\": " INT64_FORMAT " of " INT64_FORMAT " batches done",
								  NameStr(seen.model), seen.done, seen.total)
						 : errmsg("model \"%s\": finding what is stale", NameStr(seen.model)),
					 is_inline ? errdetail("The run is inside your transaction, so none of it is "
										   "committed yet.")
							   : 0));
}

typedef struct ComputeContext
{
	const CompiledModel *compiled;
	Rows *rows;
} ComputeContext;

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

/* The first reason stays, since later plans of a run only follow from it. */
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

	/* A batch scan reads all that is stale at once, which says nothing of how a unit prunes. */
	instrument_forget_partitions();
}

static void
keep_row(TupleTableSlot *row, void *arg)
{
	const ComputeContext *context = arg;

	instrument_note_time(row, context->compiled->time.column, context->compiled->time_type);
	tuplestore_puttupleslot(context->rows->store, row);
}

Rows *
result_compute(const CompiledModel *compiled, Slice slice)
{
	ComputeContext context = {compiled, NULL};

	if (compiled->calendar == NULL)
		return compiled_compute(compiled, slice);
	context.rows = rows_create(compiled->query->columns);
	sql_scan_tree(compiled_restrict(compiled, slice), NULL, keep_row, &context);
	return context.rows;
}

/* Whether rows came to the batch by ordinary writes to its sources. */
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
		instrument_note(
			&(ResourceUsage){.has_late_batch = true,
							 .late_batch = point_to_instant(unit->range.end, compiled->calendar,
															compiled->model->options.timezone)});
	entry.usage = usage = palloc(sizeof(ResourceUsage));
	*usage = instrument_read();
	entry.rows_written = row_counts_total(counts);
	return entry;
}
