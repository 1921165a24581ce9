/*
 * plan.c
 *	  The units of work that bring a model up to date.
 */
#include "postgres.h"

#include "catalog/state/cold.h"
#include "catalog/state/stale_keys.h"
#include "plan/cold_storage.h"
#include "plan/history/watermark.h"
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
					   stale_keys_read(compiled->model->id, unit->key_set,
									   keys_describe(compiled->query->columns, compiled->slice)),
				   .key_columns = compiled->slice};
}

static RunPlan *
plan_mirror(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking, bool peek)
{
	ConsumeMode mode = peek								? CONSUME_PEEK
					   : spec->command == COMMAND_RETRY ? CONSUME_DEFINITION
														: CONSUME_ALL;
	Planning planning = {
		.compiled = compiled,
		.spec = spec,
		.tracking = tracking,
		.marks = tracking_consume(compiled, tracking, mode),
		.batch_state = batch_state_summarize(compiled->model->id),
		.peek = peek,
		.plan = palloc0(sizeof(RunPlan)),
	};

	planning.plan->everything = planning.marks->everything;
	planning.plan->table_rows =
		planning.batch_state->row_count - cold_row_count(compiled->model->id, compiled->cold);
	if (planning.marks->everything != NULL && !peek)
		stale_keys_clear(compiled->model->id);

	if (compiled->calendar != NULL)
		plan_stale_batches(&planning);
	else
		plan_stale_keys(&planning);
	if (compiled->cold->count > 0 && !peek)
		planning.plan->cold_changes = cold_absorb_marks(compiled->model->id);
	tracking_free_stale_set(planning.marks);
	return planning.plan;
}

RunPlan *
plan_make(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking, bool peek)
{
	cold_storage_before_plan(compiled, spec, peek);
	return compiled->history != NULL ? new_rows_plan(compiled, spec, tracking, peek)
									 : plan_mirror(compiled, spec, tracking, peek);
}
