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
plan_slice(const Recipe *recipe, const Unit *unit)
{
	if (unit->kind == UNIT_WHOLE)
		return (Slice){0};
	if (unit->kind != UNIT_KEYS)
		return (Slice){.ranges = rangeset_of(unit->range)};
	return (Slice){.keys = stale_keys_read(recipe->model->id, unit->key_set,
										   keys_describe(recipe->query->columns, recipe->slice)),
				   .key_columns = recipe->slice};
}

static RunPlan *
plan_mirror(const Recipe *recipe, const Goal *goal, const Tracking *tracking, bool peek)
{
	ClaimMode mode = peek							  ? CLAIM_PEEK
					 : goal->command == COMMAND_RETRY ? CLAIM_DEFINITION
													  : CLAIM_ALL;
	Planning planning = {
		.recipe = recipe,
		.goal = goal,
		.tracking = tracking,
		.marks = tracking_claim(recipe, tracking, mode),
		.ledger = ledger_summarize(recipe->model->id),
		.peek = peek,
		.plan = palloc0(sizeof(RunPlan)),
	};

	planning.plan->everything = planning.marks->everything;
	planning.plan->table_rows =
		planning.ledger->row_count - cold_row_count(recipe->model->id, recipe->cold);
	if (planning.marks->everything != NULL && !peek)
		stale_keys_clear(recipe->model->id);

	if (recipe->calendar != NULL)
		plan_stale_batches(&planning);
	else
		plan_stale_keys(&planning);
	if (recipe->cold->count > 0 && !peek)
		planning.plan->cold_changes = cold_absorb_marks(recipe->model->id);
	tracking_free_marks(planning.marks);
	return planning.plan;
}

RunPlan *
plan_make(const Recipe *recipe, const Goal *goal, const Tracking *tracking, bool peek)
{
	cooling_before_plan(recipe, goal, peek);
	return recipe->history != NULL ? increment_plan(recipe, goal, tracking, peek)
								   : plan_mirror(recipe, goal, tracking, peek);
}
