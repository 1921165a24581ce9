/*
 * batch_keys.c
 *	  Recomputing the changed keys of batches, in place of the whole batches.
 *
 * This is only an optimization.  Batches for which it fails, for whatever reason, stay in the plan
 * and are computed whole, so each failure is reported as that of its batch.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "run/result.h"
#include "run/step.h"
#include "run/unit/batch_keys.h"
#include "run/unit/unit.h"
#include "slice/keys.h"

/* One step locks the partitions of all its batches. */
#define BATCHES_IN_A_STEP 128

typedef struct KeyBatchesState
{
	const BatchKeys *keys;
	List *units;
	RangeSet *ranges; /* theirs */
	RowCounts counts;
} KeyBatchesState;

static void
write_set(RunState *run, const CompiledModel *compiled, KeyBatchesState *state, const bytea *set)
{
	const List *columns = state->keys->columns;
	Rows *keys = keys_unpack(set, keys_describe(compiled->query->columns, columns));
	Slice slice = {.ranges = state->ranges, .keys = keys, .key_columns = columns};

	unit_write_part(run, compiled, slice, &state->counts);
	rows_free(keys);
}

/* What the step cost is known of a batch only if it had no other, and its extreme times never. */
static void
record_batch(const RunState *run, const CompiledModel *compiled, const KeyBatchesState *state,
			 const Unit *unit, int64 duration)
{
	BatchState entry = {.range = unit->range,
						.batches = 1,
						.row_count = batch_state_row_count(run->model->version_id, unit->range),
						.duration = duration / list_length(state->units)};
	ResourceUsage usage;

	entry = result_batch(compiled, unit, state->counts, entry);
	usage = *entry.usage;
	usage.has_times = false;
	entry.usage = list_length(state->units) == 1 ? &usage : NULL;
	unit_record(run, compiled, entry);
}

static void
write_batches(RunState *run, void *arg)
{
	KeyBatchesState *state = arg;
	TimestampTz started = GetCurrentTimestamp();
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	int64 duration;
	ListCell *cell;

	foreach (cell, state->keys->sets)
		write_set(run, compiled, state, lfirst(cell));

	lock_write(run->model->version_id);
	duration = GetCurrentTimestamp() - started;
	foreach (cell, state->units)
		record_batch(run, compiled, state, lfirst(cell), duration);
	unit_log(run, list_length(state->units), state->counts);
}

/* Take as many of the units by keys as one query can, and move next past them. */
static KeyBatchesState
take_batches(const RunPlan *plan, int *next)
{
	KeyBatchesState state = {plan->keys, NIL, rangeset_create()};

	for (; *next < plan->count && list_length(state.units) < BATCHES_IN_A_STEP &&
		   state.ranges->count < RANGES_IN_A_QUERY;
		 (*next)++)
	{
		if (!plan->units[*next].by_keys)
			continue;
		rangeset_add(state.ranges, plan->units[*next].range);
		state.units = lappend(state.units, &plan->units[*next]);
	}
	return state;
}

static bool
try_batches(RunState *run, KeyBatchesState *state)
{
	ErrorData *error;

	if (state->units == NIL || run->counters->stopped)
		return false;
	error = step_as_owner(run, write_batches, state);
	if (error == NULL)
		result_add(run, list_length(state->units), 0, state->counts);
	else if (run->summary == NULL)
		run->summary =
			psprintf("recomputed whole batches, as their changed keys failed: %s", error->message);
	return error == NULL;
}

RunPlan *
batch_keys_run(RunState *run, const RunPlan *plan)
{
	RunPlan *rest = palloc(sizeof(RunPlan));
	int64 written = 0;

	*rest = *plan;
	if (plan->keys == NULL)
		return rest;
	rest->count = rest->capacity = 0;
	rest->units = NULL;
	for (int first = 0, next = 0; first < plan->count; first = next)
	{
		KeyBatchesState state = take_batches(plan, &next);
		bool done = try_batches(run, &state);

		written += done ? list_length(state.units) : 0;
		for (int i = first; i < next; i++)
		{
			if (!done || !plan->units[i].by_keys)
				plan_add(rest, plan->units[i]);
		}
	}
	for (int i = 0; i < rest->count; i++)
		rest->units[i].by_keys = false;
	if (written > 0 && run->summary == NULL)
		run->summary = psprintf("recomputed " INT64_FORMAT " %s in " INT64_FORMAT " %s",
								plan->keys->count, plan->keys->count == 1 ? "key" : "keys", written,
								written == 1 ? "batch" : "batches");
	return rest;
}
