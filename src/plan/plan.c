/*
 * plan.c
 *	  The units of work that bring a model up to date.
 */
#include "postgres.h"

#include "capture/xact_buffer.h"
#include "catalog/state/stale_keys.h"
#include "plan/plan.h"
#include "slice/keys.h"

void
plan_add(RunPlan *plan, Unit unit)
{
	if (plan->count == plan->capacity)
	{
		plan->capacity = Max(8, plan->capacity * 2);
		plan->units = plan->units == NULL ? palloc(plan->capacity * sizeof(Unit))
										  : repalloc(plan->units, plan->capacity * sizeof(Unit));
	}
	plan->units[plan->count++] = unit;
}

int64
plan_batches(const RunPlan *plan)
{
	int64 batches = 0;

	for (int i = 0; i < plan->count; i++)
		batches += plan->units[i].batches;
	return batches;
}

const char *
plan_reason(const RunPlan *plan, const Unit *unit)
{
	static const char *const reasons[] = {
		[REASON_NEVER_BUILT] = "never built",
		[REASON_FAILED] = "failed before",
		[REASON_CHANGED] = "changed",
		[REASON_INVALIDATED] = "invalidated",
		[REASON_RECENT] = "not tracked, and within lookback or grace",
		[REASON_BACKFILL] = "backfill",
		[REASON_FULL_REFRESH] = "full refresh",
		[REASON_BEFORE_BEGIN] = "before begin",
		[REASON_PAST_MARK] = "from the mark, less grace",
		[REASON_NEW_ROWS] = "whatever the query returns",
		[REASON_EMPTIED] = "its table was emptied",
	};

	if (unit->by_keys)
		return "changed keys";
	return unit->reason == REASON_EVERYTHING ? plan->everything : reasons[unit->reason];
}

Slice
plan_slice(const CompiledModel *compiled, const Unit *unit)
{
	if (unit->kind == UNIT_WHOLE)
		return (Slice){0};
	if (unit->kind != UNIT_KEYS)
		return (Slice){.ranges = rangeset_of(unit->range)};
	return (Slice){.keys =
					   stale_keys_read(compiled->model->version_id, unit->key_set,
									   keys_describe(compiled->query->columns, compiled->slice)),
				   .key_columns = compiled->slice};
}

const PlanRoutine *
plan_routine(const CompiledModel *compiled)
{
	static const PlanRoutine *const routines[] = {
		[PLANNER_NONE] = &keys_plan_routine,  /* a view still has a unit, for its data tests */
		[PLANNER_WHOLE] = &keys_plan_routine, /* as for a keyed model that has no slice */
		[PLANNER_KEYS] = &keys_plan_routine,		   [PLANNER_BATCHES] = &batches_plan_routine,
		[PLANNER_WATERMARK] = &watermark_plan_routine,
	};

	return routines[compiled->model->strategy->planner];
}

static RunPlan *
cut_into_units(const StaleSet *stale)
{
	RunPlan *plan = palloc(sizeof(RunPlan));

	*plan = (RunPlan){.everything = stale->everything,
					  .cold_changes = stale->cold_changes,
					  .table_rows = stale->table_rows,
					  .keys = stale->batch_keys};
	plan_routine(stale->compiled)->cut(stale, plan);
	return plan;
}

RunPlan *
plan_make(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking)
{
	StaleSet *stale;

	/* What this transaction has changed can be consumed only from the change log. */
	if (plan_routine(compiled)->find != NULL && spec->consumes_changes)
		xact_buffer_flush(compiled->model->version_id);
	stale = stale_set_find(compiled, spec, tracking);
	stale_set_store(stale);
	return cut_into_units(stale);
}

RunPlan *
plan_preview(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking)
{
	StaleSet *stale;

	cold_storage_preview_run(compiled, spec);
	stale = stale_set_find(compiled, spec, tracking);
	if (stale->new_keys != NULL)
		rows_free(stale->new_keys);
	return cut_into_units(stale);
}
