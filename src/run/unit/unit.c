/*
 * unit.c
 *	  One unit of a run: compute a slice, write it, and record it, in one step.
 *
 * The query is analyzed again in each step.  That takes its locks, which a commit gave up.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/state/stale_keys.h"
#include "plan/batch_scan.h"
#include "relation/distribute.h"
#include "run/datatest/new_rows.h"
#include "run/run.h"
#include "run/unit/watermark.h"
#include "util/failure.h"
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
removal_limit(Run *run, RowCounts in_step)
{
	RowCounts so_far = tally_read(run->tally).rows;

	row_counts_add(&so_far, in_step);
	return (RemovalLimit){run->tally->table_rows, so_far.deleted - so_far.inserted};
}

static void
write_slice(Run *run, const Unit *unit, const Recipe *recipe, Slice slice, const Rows *rows,
			RowCounts *counts)
{
	RowCounts written =
		audit_write_mirror(run, unit, recipe, slice, rows, removal_limit(run, *counts));

	tracking_witness(recipe);
	row_counts_add(counts, written);
}

void
unit_write_part(Run *run, const Recipe *recipe, Slice slice, const Rows *rows, RowCounts *counts)
{
	write_slice(run, NULL, recipe, slice, rows, counts);
}

void
unit_record(const Run *run, const Recipe *recipe, LedgerEntry entry)
{
	const char *zone = option_text(run->model, "timezone");
	Moment as_of = run->goal.as_of;

	/* An as_of ahead of the clock must not settle batches whose rows are yet to come. */
	if (as_of.instant > run->host->request->now)
		as_of = moment_of_instant(run->host->request->now, zone);
	entry.as_of = recipe->calendar ? moment_to_point(as_of, recipe->calendar) : as_of.instant;
	entry.run_id = run->tally->result.run_id;
	lock_write(run->model->id);
	ledger_record(run->model->id, recipe->calendar, &entry);
}

/* Keep the log in step, for incr.progress and for a run that is killed. */
void
unit_log(Run *run, int64 batches, RowCounts rows)
{
	RunResult result;

	if (!run->host->commits)
		return;
	lock_write(run->model->id);
	result = tally_read(run->tally);
	result.batches += batches;
	row_counts_add(&result.rows, rows);
	history_update(&result);
}

static LedgerEntry
entry_for(const Job *job, const Recipe *recipe, int64 row_count)
{
	LedgerEntry entry = {.range = job->unit->range,
						 .batches = job->unit->batches,
						 .row_count = row_count,
						 .duration = GetCurrentTimestamp() - job->started,
						 .error = job->error != NULL ? failure_text(job->error) : NULL};

	return account_batch(recipe, job->unit, job->counts, entry);
}

/* Returns the number of the slice's rows. */
static int64
compute_and_write(Run *run, Job *job, const Recipe *recipe, Slice slice)
{
	bool is_empty = job->unit->kind == UNIT_EMPTY || job->unit->kind == UNIT_EXPIRED;
	Rows *rows = NULL;
	int64 count;

	if (distribution_wanted(recipe->model))
	{
		job->counts =
			stage_write_slice(recipe, slice, is_empty, removal_limit(run, job->counts), &count);
		return count;
	}
	if (is_empty)
		rows = rows_create(recipe->query->columns);
	else if (job->fetch != NULL)
		rows = job->fetch(job->unit, job->fetch_arg);
	if (rows == NULL)
		rows = account_compute(recipe, slice);
	write_slice(run, job->unit, recipe, slice, rows, &job->counts);
	count = rows_count(rows);
	rows_free(rows);
	return count;
}

static void
do_job(Run *run, void *arg)
{
	Job *job = arg;
	const Unit *unit = job->unit;
	int32 id = run->model->id;
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	Slice slice = plan_slice(recipe, unit);
	int64 row_count;

	/* Write stamps are renewed on request, and where a column may have only just become one. */
	if (run->goal.full_refresh || (run->all_or_nothing && unit->reason == REASON_EVERYTHING))
		recipe->unchecked = NULL;
	row_count = compute_and_write(run, job, recipe, slice);
	lock_write(id);
	if (unit->kind == UNIT_KEYS)
	{
		stale_keys_remove(id, unit->key_set);
		ledger_adjust_row_count(id, job->counts.inserted - job->counts.deleted);
		rows_free(unconstify(Rows *, slice.keys));
	}
	else if (unit->kind == UNIT_EXPIRED)
		ledger_erase(id, recipe->calendar, unit->range);
	else
		unit_record(run, recipe, entry_for(job, recipe, row_count));
	unit_log(run, unit->batches, job->counts);
}

static void
record_failure(Run *run, void *arg)
{
	Job *job = arg;
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	TimePoint start = job->unit->range.start;

	unit_record(run, recipe, entry_for(job, recipe, 0));
	if (recipe->calendar != NULL)
		job->label = MemoryContextStrdup(
			run->context, start == AXIS_END
							  ? "rows with a NULL or infinite event time"
							  : psprintf("batch %s", point_to_text(start, recipe->calendar)));
}

static void
probe(Run *run, void *arg)
{
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	ErrorData *error = recipe->calendar != NULL ? survey_general_failure(recipe) : NULL;

	if (error != NULL)
		ReThrowError(error);
}

bool
unit_failure_stops_run(Run *run, const ErrorData *error)
{
	bool general =
		failure_is_general(error) || (!run->failure_probed && step_as_owner(run, probe, NULL));

	run->failure_probed = true;
	if (general)
		tally_stop(run, error);
	return general;
}

static void
handle_failure(Run *run, Job *job)
{
	const Unit *unit = job->unit;
	ErrorData *error;

	if (unit_failure_stops_run(run, job->error))
		return;
	if (unit->kind == UNIT_KEYS)
	{
		isolate_keys(run, unit, job->error);
		return;
	}
	if (run->model->strategy == STRATEGY_KEYED && isolate_whole(run))
		return;

	error = step_as_owner(run, record_failure, job);
	tally_fail(run, job->label, job->error, 1);
	tally_add(run, unit->batches, 0, (RowCounts){0});
	if (error != NULL)
		tally_stop(run, error);
}

static void
do_advance(Run *run, void *arg)
{
	Advance *advance = arg;

	*advance = advance_history(run);
	unit_log(run, !advance->idle, advance->counts);
}

static void
run_increment(Run *run, Job *job)
{
	Advance advance = {0};
	ErrorData *error = NULL;

	job->error = step_persist(run, do_advance, &advance, sizeof(advance));
	if (job->error == NULL)
	{
		tally_add(run, !advance.idle, 0, advance.counts);
		if (advance.message != NULL)
			strlcpy(run->tally->result.message, text_clip(advance.message, RESULT_MESSAGE_SIZE - 1),
					RESULT_MESSAGE_SIZE);
		return;
	}

	/* A retry goes on from the mark, so it would not make up for a backfill. */
	if (run->goal.command != COMMAND_BACKFILL)
		error = step_as_owner(run, record_failure, job);
	tally_fail(run, NULL, job->error, 1);
	tally_add(run, 1, 0, (RowCounts){0});
	if (error != NULL)
		tally_stop(run, error);
}

void
unit_run(Run *run, const Unit *unit, RowSupplier fetch, void *arg)
{
	Job job = {.unit = unit, .fetch = fetch, .fetch_arg = arg, .started = GetCurrentTimestamp()};

	if (run->tally->stopped)
		return;
	verdict_forget(run);
	if (unit->kind == UNIT_INCREMENT)
	{
		run_increment(run, &job);
		return;
	}
	job.error = step_persist(run, do_job, &job, sizeof(job));
	if (job.error != NULL)
		handle_failure(run, &job);
	else
		tally_add(run, unit->batches, unit->keys, job.counts);
}
