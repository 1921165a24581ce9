/*
 * unit.c
 *	  One unit of a run: compute a slice, write it, and record it, in one step.
 *
 * The query is analyzed again in each step.  That takes its locks, which a commit gave up.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/stale_keys.h"
#include "plan/batch_scan.h"
#include "relation/distribute.h"
#include "run/datatest/new_rows.h"
#include "run/run.h"
#include "run/unit/watermark.h"
#include "util/scope.h"
#include "util/strings.h"
#include "write/method/citus.h"
#include "write/method/replace.h"

typedef struct Job
{
	const Unit *unit;
	RowSupplier fetch;
	void *fetch_arg;
	TimestampTz started;
	RowCounts counts;
	const ErrorData *error;
	char *label;
} Job;

/* The tally gets a step's counts only when that has ended. */
static RemovalLimit
removal_limit(RunState *run, RowCounts in_step)
{
	RowCounts so_far = result_read(run->counters).rows;

	row_counts_add(&so_far, in_step);
	return (RemovalLimit){run->counters->table_rows, so_far.deleted - so_far.inserted};
}

static void
write_slice(RunState *run, const Unit *unit, const CompiledModel *compiled, Slice slice,
			const Rows *rows, RowCounts *counts)
{
	RowCounts written =
		datatest_write_mirror(run, unit, compiled, slice, rows, removal_limit(run, *counts));

	tracking_record_state(compiled);
	row_counts_add(counts, written);
}

void
unit_write_part(RunState *run, const CompiledModel *compiled, Slice slice, const Rows *rows,
				RowCounts *counts)
{
	write_slice(run, NULL, compiled, slice, rows, counts);
}

void
unit_record(const RunState *run, const CompiledModel *compiled, BatchState entry)
{
	const char *zone = run->model->options.timezone;
	ZonedTime as_of = run->spec.as_of;

	/* An as_of ahead of the clock must not settle batches whose rows are yet to come. */
	if (as_of.instant > run->host->request->now)
		as_of = zoned_time_of_instant(run->host->request->now, zone);
	entry.as_of =
		compiled->calendar ? zoned_time_to_point(as_of, compiled->calendar) : as_of.instant;
	entry.run_id = run->counters->result.run_id;
	lock_write(run->model->id);
	batch_state_record(run->model->id, compiled->calendar, &entry);
}

/* Keep the log in step, for incr.progress and for a run that is killed. */
void
unit_log(RunState *run, int64 batches, RowCounts rows)
{
	RunResult result;

	if (!run->host->commits)
		return;
	lock_write(run->model->id);
	result = result_read(run->counters);
	result.batches += batches;
	row_counts_add(&result.rows, rows);
	run_log_update(&result);
}

static BatchState
entry_for(const Job *job, const CompiledModel *compiled, int64 row_count)
{
	BatchState entry = {.range = job->unit->range,
						.batches = job->unit->batches,
						.row_count = row_count,
						.duration = GetCurrentTimestamp() - job->started,
						.error = job->error != NULL ? failure_text(job->error) : NULL};

	return result_batch(compiled, job->unit, job->counts, entry);
}

/* Returns the number of the slice's rows. */
static int64
compute_and_write(RunState *run, Job *job, const CompiledModel *compiled, Slice slice)
{
	bool is_empty = job->unit->kind == UNIT_EMPTY || job->unit->kind == UNIT_EXPIRED;
	Rows *rows = NULL;
	int64 count;

	if (distribution_wanted(compiled->model))
	{
		job->counts = staged_rows_write_slice(compiled, slice, is_empty,
											  removal_limit(run, job->counts), &count);
		return count;
	}
	if (is_empty)
		rows = rows_create(compiled->query->columns);
	else if (job->fetch != NULL)
		rows = job->fetch(job->unit, job->fetch_arg);
	if (rows == NULL)
		rows = result_compute(compiled, slice);
	write_slice(run, job->unit, compiled, slice, rows, &job->counts);
	count = rows_count(rows);
	rows_free(rows);
	return count;
}

static void
do_job(RunState *run, void *arg)
{
	Job *job = arg;
	const Unit *unit = job->unit;
	int32 id = run->model->id;
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	Slice slice = plan_slice(compiled, unit);
	int64 row_count;

	/* Write stamps are renewed on request, and where a column may have only just become one. */
	if (run->spec.full_refresh || (run->all_or_nothing && unit->reason == REASON_EVERYTHING))
		compiled->unchecked = NULL;
	row_count = compute_and_write(run, job, compiled, slice);
	lock_write(id);
	if (unit->kind == UNIT_KEYS)
	{
		stale_keys_remove(id, unit->key_set);
		batch_state_adjust_row_count(id, job->counts.inserted - job->counts.deleted);
		rows_free(unconstify(Rows *, slice.keys));
	}
	else if (unit->kind == UNIT_EXPIRED)
		batch_state_erase(id, compiled->calendar, unit->range);
	else
		unit_record(run, compiled, entry_for(job, compiled, row_count));
	unit_log(run, unit->batches, job->counts);
}

static void
record_failure(RunState *run, void *arg)
{
	Job *job = arg;
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	TimePoint start = job->unit->range.start;

	unit_record(run, compiled, entry_for(job, compiled, 0));
	if (compiled->calendar != NULL)
		job->label = MemoryContextStrdup(
			run->context, start == AXIS_END
							  ? "rows with a NULL or infinite event time"
							  : psprintf("batch %s", point_to_text(start, compiled->calendar)));
}

static void
probe(RunState *run, void *arg)
{
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	ErrorData *error = compiled->calendar != NULL ? batch_scan_general_failure(compiled) : NULL;

	if (error != NULL)
		ReThrowError(error);
}

bool
unit_failure_stops_run(RunState *run, const ErrorData *error)
{
	bool general =
		failure_is_general(error) || (!run->failure_probed && step_as_owner(run, probe, NULL));

	run->failure_probed = true;
	if (general)
		result_stop(run, error);
	return general;
}

static void
handle_failure(RunState *run, Job *job)
{
	const Unit *unit = job->unit;
	ErrorData *error;

	if (unit_failure_stops_run(run, job->error))
		return;
	if (unit->kind == UNIT_KEYS)
	{
		bisect_keys(run, unit, job->error);
		return;
	}
	if (run->model->strategy->planner == PLANNER_KEYS && bisect_whole(run))
		return;

	error = step_as_owner(run, record_failure, job);
	result_fail(run, job->label, job->error, 1);
	result_add(run, unit->batches, 0, (RowCounts){0});
	if (error != NULL)
		result_stop(run, error);
}

static void
do_advance(RunState *run, void *arg)
{
	WatermarkUnitResult *advance = arg;

	*advance = watermark_unit_run(run);
	unit_log(run, !advance->idle, advance->counts);
}

static void
run_new_rows(RunState *run, Job *job)
{
	WatermarkUnitResult advance = {0};
	ErrorData *error = NULL;

	job->error = step_retry(run, do_advance, &advance, sizeof(advance));
	if (job->error == NULL)
	{
		result_add(run, !advance.idle, 0, advance.counts);
		if (advance.message != NULL)
			strlcpy(run->counters->result.message,
					text_clip(advance.message, RESULT_MESSAGE_SIZE - 1), RESULT_MESSAGE_SIZE);
		return;
	}

	/* A retry goes on from the mark, so it would not make up for a backfill. */
	if (run->spec.command != COMMAND_BACKFILL)
		error = step_as_owner(run, record_failure, job);
	result_fail(run, NULL, job->error, 1);
	result_add(run, 1, 0, (RowCounts){0});
	if (error != NULL)
		result_stop(run, error);
}

void
unit_run(RunState *run, const Unit *unit, RowSupplier fetch, void *arg)
{
	Job job = {.unit = unit, .fetch = fetch, .fetch_arg = arg, .started = GetCurrentTimestamp()};

	if (run->counters->stopped)
		return;
	test_results_forget(run);
	if (unit->kind == UNIT_INCREMENT)
	{
		run_new_rows(run, &job);
		return;
	}
	job.error = step_retry(run, do_job, &job, sizeof(job));
	if (job.error != NULL)
		handle_failure(run, &job);
	else
		result_add(run, unit->batches, unit->keys, job.counts);
}
