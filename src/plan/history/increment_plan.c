/*
 * new_rows_plan.c
 *	  Planning for a history: where it goes on from, and whether there is anything to read.
 *
 * A history's run is one unit.  It claims the changes itself, and with a watermark it always runs.
 */
#include "postgres.h"

#include "capture/capture.h"
#include "catalog/options/options.h"
#include "catalog/state/watermark.h"
#include "plan/history/watermark.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "write/method/replace.h"

/* A mark that was kept for another column counts for nothing. */
static Const *
stored_mark(const Model *model, const HighWaterMark *mark, Oid type)
{
	const List *names = option_names(model, "watermark");

	if (mark == NULL || mark->value == NULL || names == NIL ||
		strcmp(linitial(names), mark->column) != 0)
		return NULL;
	return watermark_from_text(type, mark->value);
}

void
new_rows_bind(const Model *model, MacroValues *macro_values)
{
	const HighWaterMark *mark = high_water_mark_read(model->id);
	SavedContext scope;

	macro_values->is_incremental = false;
	macro_values->watermark = NULL;
	if (mark == NULL)
		return;
	scope = model_enter(model);
	macro_values->is_incremental = !mark->has_rows || !target_is_empty(model);
	if (macro_values->is_incremental)
		macro_values->watermark = watermark_less_grace(model, stored_mark(model, mark, mark->type));
	scope_leave(scope);
}

Const *
new_rows_stored_mark(const CompiledModel *compiled)
{
	const Watermark *watermark = compiled->history->watermark;

	return watermark != NULL
			   ? stored_mark(compiled->model, high_water_mark_read(compiled->model->id),
							 watermark->type)
			   : NULL;
}

Const *
new_rows_mark(const CompiledModel *compiled)
{
	return compiled->macro_values->is_incremental ? new_rows_stored_mark(compiled) : NULL;
}

Const *
new_rows_start(const CompiledModel *compiled, const Const *mark)
{
	return compiled->history->own_filter ? NULL : watermark_less_grace(compiled->model, mark);
}

ReadWindow
new_rows_window(const CompiledModel *compiled, const RunSpec *spec)
{
	const Model *model = compiled->model;
	const Watermark *watermark = compiled->history->watermark;
	const Const *start;
	const Const *end;

	if (!goal_has_range(spec))
		return (ReadWindow){new_rows_start(compiled, new_rows_mark(compiled))};
	if (watermark == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" has no ranges, since it has no watermark", model->name),
				 errhint("Leave the range out, to read all of its query again.")));
	start = watermark_parse_bound(watermark, model, spec->typed_start, "event_time_start");
	end = watermark_parse_bound(watermark, model, spec->typed_end, "event_time_end");
	if (start != NULL && end != NULL &&
		watermark_compare(watermark, start->constvalue, end->constvalue) >= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range for model \"%s\" is empty or reversed", model->name),
						errdetail("It includes its start, %s, and excludes its end, %s.",
								  spec->typed_start, spec->typed_end)));
	return (ReadWindow){start, end};
}

Query *
new_rows_restrict(const CompiledModel *compiled, const RunSpec *spec)
{
	const Watermark *watermark = compiled->history->watermark;
	ReadWindow window = new_rows_window(compiled, spec);
	Query *tree = compiled->query->tree;

	if (goal_has_range(spec))
		return watermark_restrict_range(watermark, tree, window.start, window.end);
	return window.start != NULL ? watermark_restrict_from(watermark, tree, window.start) : tree;
}

/* Without a watermark: whether the query may give other rows than it last did. */
static bool
may_have_changed(const CompiledModel *compiled, const Tracking *tracking)
{
	int32 id = compiled->model->id;
	const HighWaterMark *mark = high_water_mark_read(id);

	if (option_value(compiled->model, "pre_hook") != NULL ||
		replace_may_remove_all(compiled->model) ||
		capture_consume(compiled->model, tracking->tracked, 0, true) != NIL)
		return true;
	return tracking->tracked == NIL || tracking->blind_spots != NIL || mark == NULL ||
		   mark->adopted || tracking->change->reads_again ||
		   batch_state_summarize(id)->ranges[BATCH_BUILT]->count == 0;
}

static Reason
reason_for(const CompiledModel *compiled, const RunSpec *spec)
{
	if (spec->command == COMMAND_BACKFILL)
		return REASON_BACKFILL;
	if (spec->full_refresh)
		return REASON_FULL_REFRESH;
	if (high_water_mark_read(compiled->model->id) == NULL)
		return REASON_NEVER_BUILT;
	if (!compiled->macro_values->is_incremental)
		return REASON_EMPTIED;
	if (batch_state_take_invalidations(compiled->model->id, true)->count > 0)
		return REASON_INVALIDATED;
	return new_rows_start(compiled, new_rows_mark(compiled)) != NULL ? REASON_PAST_MARK
																	 : REASON_NEW_ROWS;
}

static void
count_only(const Rows *keys, void *arg)
{
}

static int64
count_late_keys(const CompiledModel *compiled)
{
	LateKeys late_keys =
		new_rows_consume(compiled, new_rows_start(compiled, new_rows_mark(compiled)), true);
	int64 count = late_keys.changed != NULL
					  ? keys_split_into_sets(late_keys.changed, count_only, NULL) +
							keys_split_into_sets(late_keys.admitted, count_only, NULL)
					  : 0;

	new_rows_free_lateness(&late_keys);
	return count;
}

RunPlan *
new_rows_plan(const CompiledModel *compiled, const RunSpec *spec, const Tracking *tracking,
			  bool peek)
{
	RunPlan *plan = palloc0(sizeof(RunPlan));
	Unit unit = {.kind = UNIT_INCREMENT,
				 .reason = reason_for(compiled, spec),
				 .range = RANGE_ALL,
				 .batches = 1};

	if (compiled->history->watermark == NULL && !may_have_changed(compiled, tracking) &&
		unit.reason == REASON_NEW_ROWS)
		return plan;
	if (peek && unit.reason == REASON_PAST_MARK)
		unit.keys = count_late_keys(compiled);
	plan_add(plan, unit);
	return plan;
}
