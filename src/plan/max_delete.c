/*
 * max_delete.c
 *	  Stopping a run that would remove too many rows, before it removes any.
 *
 * Each unit checks max_delete as well, but by then earlier units have committed.
 */
#include "postgres.h"

#include "plan/batch_scan.h"
#include "plan/plan.h"
#include "relation/target.h"
#include "write/max_delete.h"

typedef struct LossContext
{
	const CompiledModel *compiled;
	const RunPlan *plan;
	int first; /* the units to count */
	int end;
	int64 loss;
} LossContext;

/* At least as many rows as the plan could remove, found without reading many. */
static int64
rows_at_stake(const CompiledModel *compiled, const RunPlan *plan)
{
	RangeSet *ranges = rangeset_create();
	int64 rows = plan->keys != NULL ? plan->keys->count : 0;

	for (int i = 0; i < plan->count; i++)
	{
		const Unit *unit = &plan->units[i];

		/* Its keys stand for its rows.  Where one has many, the unit's own check still holds. */
		if (unit->by_keys)
			continue;
		if (unit->kind != UNIT_KEYS)
			rangeset_add(ranges, unit->range);
		else if (compiled->key != NIL && list_difference_int(compiled->key, compiled->slice) == NIL)
			rows += unit->keys;
		else
		{
			Slice slice = plan_slice(compiled, unit);

			rows += target_count(compiled, slice);
			rows_free(unconstify(Rows *, slice.keys));
		}
	}
	for (int i = 0; i < ranges->count; i++)
		rows += batch_state_row_count(compiled->model->version_id, ranges->ranges[i]);
	return rows;
}

static int64
loss_of_keys(const CompiledModel *compiled, const Unit *unit)
{
	Slice slice = plan_slice(compiled, unit);
	int64 loss = target_count(compiled, slice) -
				 (int64) sql_scan_tree(compiled_restrict(compiled, slice), NULL, NULL, NULL);

	rows_free(unconstify(Rows *, slice.keys));
	return loss;
}

static void
count_loss(void *arg)
{
	LossContext *context = arg;
	const CompiledModel *compiled = context->compiled;
	RangeSet *stored = rangeset_create();
	RangeSet *computed = rangeset_create();
	int64 loss = 0;

	for (int i = context->first; i < context->end; i++)
	{
		const Unit *unit = &context->plan->units[i];

		if (unit->kind == UNIT_KEYS)
			loss += loss_of_keys(compiled, unit);
		else
			rangeset_add(stored, unit->range);
		if (unit->kind == UNIT_BATCH || unit->kind == UNIT_EMPTY)
			rangeset_add(computed, unit->range);
	}
	if (stored->count > 0)
		loss += target_count(compiled, (Slice){.ranges = stored});
	if (computed->count > 0)
		loss -= batch_scan_count(compiled, computed);
	context->loss += loss;
}

/* The end of the units, from first on, that one query can count. */
static int
end_of_group(const CompiledModel *compiled, const RunPlan *plan, int first)
{
	RangeSet *ranges = rangeset_of(plan->units[first].range);
	int end = first + 1;

	if (plan->units[first].kind == UNIT_KEYS || compiled->query->uses_window)
		return end;
	while (end < plan->count && ranges->count < RANGES_IN_A_QUERY)
		rangeset_add(ranges, plan->units[end++].range);
	return end;
}

void
plan_check_removal(const CompiledModel *compiled, const RunPlan *plan)
{
	DeleteLimit limit = {plan->table_rows, 0};
	LossContext context = {compiled, plan};

	if (plan->count < 2 || max_delete_allows(compiled->model, limit, plan->table_rows) ||
		max_delete_allows(compiled->model, limit, rows_at_stake(compiled, plan)))
		return;

	for (; context.first < plan->count; context.first = context.end)
	{
		context.end = end_of_group(compiled, plan, context.first);
		/* Where counting fails, so will some unit; the others are left to their own check. */
		(void) try_in_subxact(count_loss, &context);
	}
	max_delete_check(compiled->model, limit, context.loss);
}
