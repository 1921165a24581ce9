/*
 * bisect.c
 *	  Finding the keys whose computation fails, so that the others go through.
 */
#include "postgres.h"

#include "catalog/state/stale_keys.h"
#include "run/result.h"
#include "run/step.h"
#include "run/unit/bisect.h"
#include "run/unit/unit.h"
#include "slice/keys.h"
#include "util/scope.h"

/* Past this many failed queries in a run, a set that fails is not split further. */
#define MAX_FAILED_ATTEMPTS 500

typedef struct BisectState
{
	RunState *run;
	const Unit *unit;
	const ErrorData *error; /* of the whole set */
	CompiledModel *compiled;
	const Rows *keys; /* being tried */
	RowCounts counts;
	int64 done;
	List *failures;
} BisectState;

typedef struct KeyFailure
{
	char *label;
	ErrorData error;
	int64 keys;
} KeyFailure;

static void
write_keys(void *arg)
{
	BisectState *state = arg;
	Slice slice = {.keys = state->keys, .key_columns = state->compiled->slice};

	unit_write_part(state->run, state->compiled, slice, &state->counts);
	state->done += rows_count(state->keys);
}

static void
give_up(BisectState *state, const Rows *keys, const ErrorData *error)
{
	StringInfo label = makeStringInfo();
	MemoryContext context;
	KeyFailure *failure;

	foreach_row (key, keys)
	{
		if (label->len == 0)
			appendStringInfo(label, "key %s", keys_show(keys->desc, key, NIL));
	}
	if (rows_count(keys) > 1)
		appendStringInfo(label, " and " INT64_FORMAT " more", rows_count(keys) - 1);
	stale_keys_add(state->run->model->version_id, keys_pack(keys), (int32) rows_count(keys),
				   psprintf("%s: %s", label->data, failure_text(error)));

	context = MemoryContextSwitchTo(state->run->context);
	failure = palloc0(sizeof(KeyFailure));
	failure->label = pstrdup(label->data);
	failure->keys = rows_count(keys);
	failure->error.sqlerrcode = error->sqlerrcode;
	failure->error.message = failure_text(error);
	failure->error.hint = error->hint != NULL ? pstrdup(error->hint) : NULL;
	state->failures = lappend(state->failures, failure);
	MemoryContextSwitchTo(context);
}

static void
split_failed_set(BisectState *state, const Rows *keys, const ErrorData *error)
{
	if (rows_count(keys) == 1 || state->run->failed_attempts++ > MAX_FAILED_ATTEMPTS)
	{
		give_up(state, keys, error);
		return;
	}
	for (int second = 0; second <= 1; second++)
	{
		Rows *half = keys_half(keys, second);
		ErrorData *half_error;

		state->keys = half;
		half_error = try_in_subxact(write_keys, state);
		if (half_error != NULL && failure_is_general(half_error))
			ReThrowError(half_error);
		if (half_error != NULL)
			split_failed_set(state, half, half_error);
		rows_free(half);
	}
}

static void
bisect_set(RunState *run, void *arg)
{
	BisectState *state = arg;
	Slice slice;

	state->compiled = model_compile(run->model, &run->macro_values);
	slice = plan_slice(state->compiled, state->unit);
	split_failed_set(state, slice.keys, state->error);
	rows_free(unconstify(Rows *, slice.keys));

	unit_record_keys(run, state->unit, state->counts);
	unit_log(run, state->unit->batches, state->counts);
}

void
bisect_keys(RunState *run, const Unit *unit, const ErrorData *error)
{
	BisectState state = {.run = run, .unit = unit, .error = error};
	ErrorData *general = step_as_owner(run, bisect_set, &state);
	ListCell *cell;

	if (general != NULL)
	{
		result_stop(run, general);
		return;
	}
	result_add(run, unit->batches, state.done, state.counts);
	foreach (cell, state.failures)
	{
		const KeyFailure *failure = lfirst(cell);

		result_fail(run, failure->label, &failure->error, failure->keys);
	}
}

/* From here on it is the stale keys, and not the batch state, that say what is left to do. */
static void
list_every_key(RunState *run, void *arg)
{
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	const RunPlan *plan = plan_every_key(compiled);
	MemoryContext context;

	if (plan->count == 0)
		elog(ERROR, "the query has no keys");
	plan_check_removal(compiled, plan);
	tracking_record_state(compiled);
	unit_record(run, compiled,
				(BatchState){.range = RANGE_ALL, .batches = 1, .row_count = plan->table_rows});

	context = MemoryContextSwitchTo(run->context);
	for (int i = 0; i < plan->count; i++)
		plan_add(arg, plan->units[i]);
	MemoryContextSwitchTo(context);
}

bool
bisect_whole(RunState *run)
{
	RunPlan plan = {0};

	if (run->all_or_nothing || step_as_owner(run, list_every_key, &plan) != NULL)
		return false;
	run->counters->result.planned = plan_batches(&plan);
	for (int i = 0; i < plan.count; i++)
		unit_run(run, &plan.units[i], NULL, NULL);
	return true;
}
