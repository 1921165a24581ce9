/*
 * batch_keys.c
 *	  Recomputing the changed keys of batches, in place of the whole batches.
 *
 * This is only a shortcut.  Batches for which it fails, for whatever reason, stay in the plan and
 * are computed whole, so each failure is reported as that of its batch.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "run/run.h"
#include "slice/keys.h"

/* One step locks the partitions of all its batches. */
#define BATCHES_IN_A_STEP 128

typedef struct Mending
{
	const InnerKeys *keys;
	List *units;
	RangeSet *ranges; /* theirs */
	RowCounts counts;
} Mending;

static void
write_set(RunState *run, const CompiledModel *compiled, Mending *mending, const bytea *set)
{
	const List *columns = mending->keys->columns;
	Rows *keys = keys_unpack(set, keys_describe(compiled->query->columns, columns));
	Slice slice = {.ranges = mending->ranges, .keys = keys, .key_columns = columns};
	Rows *rows = result_compute(compiled, slice);

	unit_write_part(run, compiled, slice, rows, &mending->counts);
	rows_free(rows);
	rows_free(keys);
}

/* What the step cost is known of a batch only if it had no other, and its extreme times never. */
static void
record_batch(const RunState *run, const CompiledModel *compiled, const Mending *mending,
			 const Unit *unit, int64 duration)
{
	BatchState entry = {.range = unit->range,
						.batches = 1,
						.row_count = batch_state_row_count(run->model->id, unit->range),
						.duration = duration / list_length(mending->units)};
	ResourceUsage usage;

	entry = result_batch(compiled, unit, mending->counts, entry);
	usage = *entry.usage;
	usage.has_times = false;
	entry.usage = list_length(mending->units) == 1 ? &usage : NULL;
	unit_record(run, compiled, entry);
}

static void
mend(RunState *run, void *arg)
{
	Mending *mending = arg;
	TimestampTz started = GetCurrentTimestamp();
	CompiledModel *compiled = model_compile(run->model, &run->macro_values);
	int64 duration;
	ListCell *cell;

	foreach (cell, mending->keys->sets)
		write_set(run, compiled, mending, lfirst(cell));

	lock_write(run->model->id);
	duration = GetCurrentTimestamp() - started;
	foreach (cell, mending->units)
		record_batch(run, compiled, mending, lfirst(cell), duration);
	unit_log(run, list_length(mending->units), mending->counts);
}

/* Take as many of the units by keys as one query can, and move next past them. */
static Mending
take_batches(const RunPlan *plan, int *next)
{
	Mending mending = {plan->keys, NIL, rangeset_create()};

	for (; *next < plan->count && list_length(mending.units) < BATCHES_IN_A_STEP &&
		   mending.ranges->count < RANGES_IN_A_QUERY;
		 (*next)++)
	{
		if (!plan->units[*next].by_keys)
			continue;
		rangeset_add(mending.ranges, plan->units[*next].range);
		mending.units = lappend(mending.units, &plan->units[*next]);
	}
	return mending;
}

static bool
try_batches(RunState *run, Mending *mending)
{
	ErrorData *error;

	if (mending->units == NIL || run->counters->stopped)
		return false;
	error = step_as_owner(run, mend, mending);
	if (error == NULL)
		result_add(run, list_length(mending->units), 0, mending->counts);
	else if (run->summary == NULL)
		run->summary =
			psprintf("recomputed whole batches, as their changed keys failed: %s", error->message);
	return error == NULL;
}

RunPlan *
mend_batches(RunState *run, const RunPlan *plan)
{
	RunPlan *rest = palloc(sizeof(RunPlan));
	int64 mended = 0;

	*rest = *plan;
	if (plan->keys == NULL)
		return rest;
	rest->count = rest->capacity = 0;
	rest->units = NULL;
	for (int first = 0, next = 0; first < plan->count; first = next)
	{
		Mending mending = take_batches(plan, &next);
		bool done = try_batches(run, &mending);

		mended += done ? list_length(mending.units) : 0;
		for (int i = first; i < next; i++)
		{
			if (!done || !plan->units[i].by_keys)
				plan_add(rest, plan->units[i]);
		}
	}
	for (int i = 0; i < rest->count; i++)
		rest->units[i].by_keys = false;
	if (mended > 0 && run->summary == NULL)
		run->summary = psprintf("recomputed " INT64_FORMAT " %s in " INT64_FORMAT " %s",
								plan->keys->count, plan->keys->count == 1 ? "key" : "keys", mended,
								mended == 1 ? "batch" : "batches");
	return rest;
}
