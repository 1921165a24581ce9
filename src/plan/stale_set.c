/*
 * stale_set.c
 *	  What is stale in a version of a model: finding it, and storing it.
 *
 * Stale ranges are stored as the status of their batches, and stale keys in sets of one unit each.
 * So the write that records a unit as done is also the one that makes its slice no longer stale.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/state/cold.h"
#include "catalog/state/stale_keys.h"
#include "plan/plan.h"

StaleSet *
stale_set_find(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking)
{
	const PlanRoutine *routine = plan_routine(compiled);
	int32 id = compiled->model->version_id;
	StaleSet *stale = palloc(sizeof(StaleSet));

	*stale = (StaleSet){.compiled = compiled, .spec = spec, .tracking = tracking};
	if (routine->find == NULL)
		return stale;

	stale->reopening = cold_storage_find_reopening(compiled, spec);
	stale->found = invalidation_find(compiled, tracking, spec->consumes_changes);
	stale->stored = batch_state_summarize(id);
	stale->table_rows = stale->stored->row_count - cold_row_count(id, compiled->cold);
	stale->everything = stale->found->everything;
	stale->drops_keys = stale->everything != NULL;
	stale->changed = stale->found->changed;
	stale->invalidated = stale->found->invalidated;
	stale->due = rangeset_create();
	stale->by_keys = rangeset_create();
	routine->find(stale);
	invalidation_free(stale->found);
	return stale;
}

static void
store_ranges(const CompiledModel *compiled, const RangeSet *ranges, BatchStatus status)
{
	for (int i = 0; i < ranges->count; i++)
		batch_state_set_status(compiled->model->version_id, compiled->calendar, ranges->ranges[i],
							   status);
}

/* They get a batch state that is stale, so that whichever run comes to them knows of their rows. */
static void
store_doubted(StaleSet *stale)
{
	const CompiledModel *compiled = stale->compiled;
	RangeSet *unknown = rangeset_copy(stale->doubted);

	rangeset_remove_all(unknown, stale->stored->known);
	for (int i = 0; i < unknown->count; i++)
		batch_state_record(compiled->model->version_id, compiled->calendar,
						   &(BatchState){.range = unknown->ranges[i]});
	store_ranges(compiled, stale->doubted, BATCH_CHANGED);
	stale->expired = stale->doubted;
}

void
stale_set_store_keys(StaleSet *stale)
{
	int32 id = stale->compiled->model->version_id;
	int index = 0;

	if (stale->drops_keys)
		stale_keys_clear(id);
	if (stale->new_keys == NULL)
		return;
	foreach_row (packed, stale->new_keys)
	{
		StoredKeySet *set = list_nth(stale->key_sets, index++);

		set->id =
			stale_keys_add(id, (bytea *) DatumGetPointer(packed->tts_values[0]), set->count, NULL);
	}
	rows_free(stale->new_keys);
	stale->new_keys = NULL;
}

void
stale_set_store(StaleSet *stale)
{
	const CompiledModel *compiled = stale->compiled;
	const RangeSet *invalidated;

	Assert(lock_run_is_held(compiled->model->model_id));
	if (stale->found == NULL)
		return;
	if (stale->reopening != NULL)
		cold_storage_store_reopening(compiled, stale->spec, stale->reopening);

	/*
	 * A call of incr.invalidate may have committed since the find, and it asks for whole batches.
	 */
	invalidated = invalidation_consume(compiled, stale->tracking, stale->found);
	rangeset_add_all(stale->invalidated, invalidated);
	rangeset_remove_all(stale->by_keys, invalidated);

	if (stale->doubted != NULL)
		store_doubted(stale);
	store_ranges(compiled, stale->changed, BATCH_CHANGED);
	store_ranges(compiled, stale->invalidated, BATCH_INVALIDATED);
	stale_set_store_keys(stale);
	if (compiled->cold->count > 0)
		stale->cold_changes = cold_absorb_stale(compiled->model->version_id);
}
