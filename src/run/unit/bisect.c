/*
 * bisect.c
 *	  Finding the keys whose computation fails, so that the others go through.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/stale_keys.h"
#include "run/run.h"
#include "slice/keys.h"
#include "util/scope.h"

/* Past this many failed queries in a run, a set that fails is not split further. */
#define MAX_FAILED_ATTEMPTS 500

typedef struct Isolation
{
	RunState *run;
	const Unit *unit;
	const ErrorData *error; /* of the whole set */
	CompiledModel *compiled;
	const Rows *keys; /* being tried */
	RowCounts counts;
	int64 done;
	List *failures;
} Isolation;

typedef struct KeyFailure
{
	char *label;
	ErrorData error;
	int64 keys;
} KeyFailure;

static void
write_keys(void *arg)
{
	Isolation *isolation = arg;
	Slice slice = {.keys = isolation->keys, .key_columns = isolation->compiled->slice};
	Rows *rows = compiled_compute(isolation->compiled, slice);

	unit_write_part(isolation->run, isolation->compiled, slice, rows, &isolation->counts);
	isolation->done += rows_count(isolation->keys);
	rows_free(rows);
}

static void
show_first_key(TupleTableSlot *key, void *arg)
{
	StringInfo label = arg;

	if (label->len == 0)
		appendStringInfo(label, "key %s", keys_show(key->tts_tupleDescriptor, key, NIL));
}

static void
give_up(Isolation *isolation, const Rows *keys, const ErrorData *error)
{
	StringInfo label = makeStringInfo();
	MemoryContext context;
	KeyFailure *failure;

	rows_scan(keys, show_first_key, label);
	if (rows_count(keys) > 1)
		appendStringInfo(label, " and " INT64_FORMAT " more", rows_count(keys) - 1);
	stale_keys_add(isolation->run->model->id, keys_pack(keys), (int32) rows_count(keys),
				   compiled_slice_is_inferred(isolation->compiled),
				   psprintf("%s: %s", label->data, failure_text(error)));

	context = MemoryContextSwitchTo(isolation->run->context);
	failure = palloc0(sizeof(KeyFailure));
	failure->label = pstrdup(label->data);
	failure->keys = rows_count(keys);
	failure->error.sqlerrcode = error->sqlerrcode;
	failure->error.message = failure_text(error);
	failure->error.hint = error->hint != NULL ? pstrdup(error->hint) : NULL;
	isolation->failures = lappend(isolation->failures, failure);
	MemoryContextSwitchTo(context);
}

static void
split_failed_set(Isolation *isolation, const Rows *keys, const ErrorData *error)
{
	if (rows_count(keys) == 1 || isolation->run->failed_attempts++ > MAX_FAILED_ATTEMPTS)
	{
		give_up(isolation, keys, error);
		return;
	}
	for (int second = 0; second <= 1; second++)
	{
		Rows *half = keys_half(keys, second);
		ErrorData *half_error;

		isolation->keys = half;
		half_error = try_in_subxact(write_keys, isolation);
		if (half_error != NULL && failure_is_general(half_error))
			ReThrowError(half_error);
		if (half_error != NULL)
			split_failed_set(isolation, half, half_error);
		rows_free(half);
	}
}

static void
isolate_set(RunState *run, void *arg)
{
	Isolation *isolation = arg;
	int32 id = run->model->id;
	Slice slice;

	isolation->compiled = model_compile(run->model, &run->macro_values);
	slice = plan_slice(isolation->compiled, isolation->unit);
	split_failed_set(isolation, slice.keys, isolation->error);
	rows_free(unconstify(Rows *, slice.keys));

	lock_write(id);
	stale_keys_remove(id, isolation->unit->key_set);
	batch_state_adjust_row_count(id, isolation->counts.inserted - isolation->counts.deleted);
	unit_log(run, isolation->unit->batches, isolation->counts);
}

void
bisect_keys(RunState *run, const Unit *unit, const ErrorData *error)
{
	Isolation isolation = {.run = run, .unit = unit, .error = error};
	ErrorData *general = step_as_owner(run, isolate_set, &isolation);
	ListCell *cell;

	if (general != NULL)
	{
		result_stop(run, general);
		return;
	}
	result_add(run, unit->batches, isolation.done, isolation.counts);
	foreach (cell, isolation.failures)
	{
		const KeyFailure *failure = lfirst(cell);

		result_fail(run, failure->label, &failure->error, failure->keys);
	}
}

/* From here on it is the stale keys, and not the ledger, that say what is left to do. */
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
