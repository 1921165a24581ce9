/*
 * unit.c
 *	  One unit of a run: compute, test, write and record, in one step.
 *
 * A mirror's unit computes a slice; a history's reads its new rows, in watermark.c.  All rows then
 * go through unit_write, which runs the data tests around the model's write routine.
 *
 * The query is analyzed again in each step.  That takes its locks, which a commit gave up.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/stale_keys.h"
#include "plan/batch_scan.h"
#include "run/datatest/new_rows.h"
#include "run/result.h"
#include "run/step.h"
#include "run/unit/bisect.h"
#include "run/unit/unit.h"
#include "run/unit/watermark.h"
#include "util/scope.h"
#include "util/strings.h"

typedef struct UnitState
{
	const Unit *unit;
	RowSupplier fetch;
	void *fetch_arg;
	TimestampTz started;
	int64 batches; /* what it adds to the run's count */
	RowCounts counts;
	const char *message; /* for the run's result; or NULL */
	const ErrorData *error;
	char *label; /* names the batch that failed; or NULL */
} UnitState;

static void
record_batch_counts(const CompiledModel *compiled, HTAB *counts)
{
	HASH_SEQ_STATUS status;
	const BatchRowCount *count;

	lock_write(compiled->model->version_id);
	hash_seq_init(&status, counts);
	while ((count = hash_seq_search(&status)) != NULL)
		batch_state_adjust_batch(compiled->model->version_id, compiled->calendar,
								 count->batch.start, count->change);
	hash_destroy(counts);
}

RowCounts
unit_write(RunState *run, const Unit *unit, const CompiledModel *compiled, WriteContext *context)
{
	TestRun *tests = datatest_begin(run, unit, compiled, context);
	RowCounts counts = write_routine(compiled->model)->write(compiled, context);

	if (context->batch_counts != NULL)
		record_batch_counts(compiled, context->batch_counts);
	datatest_end(tests, counts);
	tracking_record_state(compiled);
	return counts;
}

/* Compute a mirror's slice, unless the context has its rows, and write it.  Adds to counts. */
static void
compute_and_write(RunState *run, const Unit *unit, const CompiledModel *compiled,
				  WriteContext *context, RowCounts *counts)
{
	RowCounts so_far = result_read(run->counters).rows;

	/* The run's result gets the counts of a step only when that has ended. */
	row_counts_add(&so_far, *counts);
	context->limit = (DeleteLimit){run->counters->table_rows, so_far.deleted - so_far.inserted};
	context->may_create_temp = run->may_create_temp;

	if (context->rows == NULL && !write_routine(compiled->model)->runs_query)
		context->rows = context->is_empty ? rows_create(compiled->query->columns)
										  : result_compute(compiled, context->slice);
	row_counts_add(counts, unit_write(run, unit, compiled, context));
	if (context->rows != NULL)
		rows_free(unconstify(Rows *, context->rows));
}

void
unit_write_part(RunState *run, const CompiledModel *compiled, Slice slice, RowCounts *counts)
{
	compute_and_write(run, NULL, compiled, &(WriteContext){.slice = slice}, counts);
}

void
unit_record_keys(const RunState *run, const Unit *unit, RowCounts counts)
{
	lock_write(run->model->version_id);
	stale_keys_remove(run->model->version_id, unit->key_set);
	batch_state_adjust_row_count(run->model->version_id, counts.inserted - counts.deleted);
}

void
unit_record(const RunState *run, const CompiledModel *compiled, BatchState entry)
{
	const char *zone = run->model->options.timezone;
	ZonedTime as_of = run->spec->as_of;

	/* An as_of ahead of the clock must not settle batches whose rows are yet to come. */
	if (as_of.instant > run->mode->request->now)
		as_of = zoned_time_of_instant(run->mode->request->now, zone);
	entry.as_of =
		compiled->calendar ? zoned_time_to_point(as_of, compiled->calendar) : as_of.instant;
	entry.run_id = run->counters->result.run_id;
	lock_write(run->model->version_id);
	batch_state_record(run->model->version_id, compiled->calendar, &entry);
}

/* Keep the log in step, for incr.progress and for a run that is killed. */
void
unit_log(RunState *run, int64 batches, RowCounts rows)
{
	RunResult result;

	if (!run->mode->commits)
		return;
	lock_write(run->model->version_id);
	result = result_read(run->counters);
	result.batches += batches;
	row_counts_add(&result.rows, rows);
	run_log_update(&result);
}

static BatchState
batch_state_for(const UnitState *state, const CompiledModel *compiled, int64 row_count)
{
	BatchState entry = {.range = state->unit->range,
						.batches = state->unit->kind == UNIT_WHOLE ? 1 : state->unit->batches,
						.row_count = row_count,
						.duration = GetCurrentTimestamp() - state->started,
						.error = state->error != NULL ? failure_text(state->error) : NULL};

	return result_batch(compiled, state->unit, state->counts, entry);
}

static void
do_slice(RunState *run, UnitState *state)
{
	const Unit *unit = state->unit;
	const CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	WriteContext context = {.slice = plan_slice(compiled, unit),
							.is_empty = unit->kind == UNIT_EMPTY || unit->kind == UNIT_EXPIRED};

	/*
	 * On request, and after a change of the definition, which may have made a column one of them.
	 */
	context.renews_audit_columns =
		run->spec->full_refresh || (run->all_or_nothing && unit->reason == REASON_EVERYTHING);
	if (state->fetch != NULL && !context.is_empty && !write_routine(run->model)->runs_query)
		context.rows = state->fetch(unit, state->fetch_arg);
	compute_and_write(run, unit, compiled, &context, &state->counts);

	lock_write(run->model->version_id);
	if (unit->kind == UNIT_KEYS)
	{
		unit_record_keys(run, unit, state->counts);
		rows_free(unconstify(Rows *, context.slice.keys));
	}
	else if (unit->kind == UNIT_EXPIRED)
		batch_state_erase(run->model->version_id, compiled->calendar, unit->range);
	else
		unit_record(run, compiled, batch_state_for(state, compiled, context.slice_rows));
}

static void
do_unit(RunState *run, void *arg)
{
	UnitState *state = arg;

	if (state->unit->kind == UNIT_NEW_ROWS)
	{
		WatermarkUnitResult result = watermark_unit_run(run);

		state->counts = result.counts;
		state->batches = !result.idle;
		state->message = result.message;
	}
	else
		do_slice(run, state);
	unit_log(run, state->batches, state->counts);
}

static void
record_failure(RunState *run, void *arg)
{
	UnitState *state = arg;
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	TimePoint start = state->unit->range.start;

	unit_record(run, compiled, batch_state_for(state, compiled, 0));
	if (compiled->calendar != NULL)
		state->label = MemoryContextStrdup(
			run->context, start == AXIS_END
							  ? "rows with a NULL or infinite event time"
							  : psprintf("batch %s", point_to_text(start, compiled->calendar)));
}

static void
check_general_failure(RunState *run, void *arg)
{
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	ErrorData *error = compiled->calendar != NULL ? batch_scan_general_failure(compiled) : NULL;

	if (error != NULL)
		ReThrowError(error);
}

bool
unit_failure_stops_run(RunState *run, const ErrorData *error)
{
	bool general = failure_is_general(error) ||
				   (!run->failure_probed && step_as_owner(run, check_general_failure, NULL));

	run->failure_probed = true;
	if (general)
		result_stop(run, error);
	return general;
}

static void
handle_failure(RunState *run, UnitState *state)
{
	const Unit *unit = state->unit;
	bool is_history = unit->kind == UNIT_NEW_ROWS;
	ErrorData *error = NULL;

	/* A view has no part that could fail alone. */
	if (!strategy_has_table(run->model->strategy))
	{
		result_stop(run, state->error);
		return;
	}
	if (!is_history && unit_failure_stops_run(run, state->error))
		return;
	if (unit->kind == UNIT_KEYS)
	{
		bisect_keys(run, unit, state->error);
		return;
	}
	if (run->model->strategy->planner == PLANNER_KEYS && bisect_whole(run))
		return;

	/*
	 * A history's retry goes on from the high-water mark, so it would not make up for a backfill.
	 */
	if (!is_history || run->spec->moves_watermark)
		error = step_as_owner(run, record_failure, state);
	result_fail(run, state->label, state->error, 1);
	result_add(run, unit->batches, 0, (RowCounts){0});
	if (error != NULL)
		result_stop(run, error);
}

void
unit_run(RunState *run, const Unit *unit, RowSupplier fetch, void *arg)
{
	UnitState state = {unit, fetch, arg, GetCurrentTimestamp(), unit->batches};

	if (run->counters->stopped)
		return;
	test_results_forget(run);
	state.error = step_retry(run, do_unit, &state, sizeof(state));
	if (state.error != NULL)
	{
		handle_failure(run, &state);
		return;
	}
	result_add(run, state.batches, unit->kind == UNIT_KEYS ? unit->keys : 0, state.counts);
	if (state.message != NULL)
		strlcpy(run->counters->result.message, text_clip(state.message, RESULT_MESSAGE_SIZE - 1),
				RESULT_MESSAGE_SIZE);
}
