/*
 * mend.c
 *	  Recomputing the changed keys of batches, in place of the whole batches.
 *
 * This is only a shortcut.  Batches for which it fails, for whatever reason, stay in the plan and
 * are computed whole, so each failure is reported as that of its batch.
 */
#include "postgres.h"

#include "catalog/batch_rows.h"
#include "catalog/lock.h"
#include "run/run.h"
#include "slice/keys.h"

/* One step locks the partitions of all its batches. */
#define BATCHES_IN_A_STEP 128

typedef struct Mending
{
	const InnerKeys *keys;
	RangeSet *ranges;
	int64 batches;
	RowCounts counts;
} Mending;

static void
write_set(Run *run, const Recipe *recipe, Mending *mending, const bytea *set)
{
	const List *columns = mending->keys->columns;
	Rows *keys = keys_unpack(set, keys_describe(recipe->query->columns, columns));
	Slice slice = {.ranges = mending->ranges, .keys = keys, .key_columns = columns};
	Rows *rows = recipe_compute(recipe, slice);

	row_counts_add(&mending->counts, unit_write(run, recipe, slice, rows));
	rows_free(rows);
	rows_free(keys);
}

static void
mend(Run *run, void *arg)
{
	Mending *mending = arg;
	TimestampTz started = GetCurrentTimestamp();
	Recipe *recipe = recipe_make(run->model, &run->bindings);
	LedgerEntry entry = {.run_id = run->tally->result.run_id, .as_of = unit_as_of(run, recipe)};
	ListCell *cell;

	foreach (cell, mending->keys->sets)
		write_set(run, recipe, mending, lfirst(cell));

	lock_write(run->model->id);
	entry.duration = (GetCurrentTimestamp() - started) / mending->batches;
	for (int i = 0; i < mending->ranges->count; i++)
	{
		entry.range = mending->ranges->ranges[i];
		batch_rows_mended(run->model->id, &entry);
	}
	unit_log(run, mending->batches, mending->counts);
}

/* Take as many of the units by keys as one query can, and move next past them. */
static Mending
take_batches(const RunPlan *plan, int *next)
{
	Mending mending = {plan->keys, rangeset_create()};

	for (; *next < plan->count && mending.batches < BATCHES_IN_A_STEP &&
		   mending.ranges->count < RANGES_IN_A_QUERY;
		 (*next)++)
	{
		if (!plan->units[*next].by_keys)
			continue;
		rangeset_add(mending.ranges, plan->units[*next].range);
		mending.batches++;
	}
	return mending;
}

static bool
try_batches(Run *run, Mending *mending)
{
	ErrorData *error;

	if (mending->batches == 0 || run->tally->stopped)
		return false;
	error = step_as_owner(run, mend, mending);
	if (error == NULL)
		tally_add(run, mending->batches, 0, mending->counts);
	else if (run->summary == NULL)
		run->summary = psprintf("recomputed whole batches, as their changed keys failed: %s",
								error->message);
	return error == NULL;
}

RunPlan *
mend_batches(Run *run, const RunPlan *plan)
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

		mended += done ? mending.batches : 0;
		for (int i = first; i < next; i++)
		{
			if (!done || !plan->units[i].by_keys)
				plan_add(rest, plan->units[i]);
		}
	}
	if (mended > 0 && run->summary == NULL)
		run->summary = psprintf("recomputed " INT64_FORMAT " %s in " INT64_FORMAT " %s",
								plan->keys->count, plan->keys->count == 1 ? "key" : "keys", mended,
								mended == 1 ? "batch" : "batches");
	return rest;
}
