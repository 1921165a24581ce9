/*
 * increment_plan.c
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
stored_mark(const Model *model, const Mark *mark, Oid type)
{
	const List *names = option_names(model, "watermark");

	if (mark == NULL || mark->value == NULL || names == NIL ||
		strcmp(linitial(names), mark->column) != 0)
		return NULL;
	return watermark_from_text(type, mark->value);
}

void
increment_bind(const Model *model, Bindings *bindings)
{
	const Mark *mark = mark_read(model->id);
	Scope scope;

	bindings->is_incremental = false;
	bindings->watermark = NULL;
	if (mark == NULL)
		return;
	scope = model_enter(model);
	bindings->is_incremental = !mark->has_rows || !target_is_empty(model);
	if (bindings->is_incremental)
		bindings->watermark = watermark_less_grace(model, stored_mark(model, mark, mark->type));
	scope_leave(scope);
}

Const *
increment_stored_mark(const Recipe *recipe)
{
	const Watermark *watermark = recipe->history->watermark;

	return watermark != NULL
			   ? stored_mark(recipe->model, mark_read(recipe->model->id), watermark->type)
			   : NULL;
}

Const *
increment_mark(const Recipe *recipe)
{
	return recipe->bindings->is_incremental ? increment_stored_mark(recipe) : NULL;
}

Const *
increment_start(const Recipe *recipe, const Const *mark)
{
	return recipe->history->own_filter ? NULL : watermark_less_grace(recipe->model, mark);
}

ReadWindow
increment_window(const Recipe *recipe, const Goal *goal)
{
	const Model *model = recipe->model;
	const Watermark *watermark = recipe->history->watermark;
	const Const *start;
	const Const *end;

	if (!goal_has_range(goal))
		return (ReadWindow){increment_start(recipe, increment_mark(recipe))};
	if (watermark == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" has no ranges, since it has no watermark", model->name),
				 errhint("Leave the range out, to read all of its query again.")));
	start = watermark_parse_bound(watermark, model, goal->typed_start, "event_time_start");
	end = watermark_parse_bound(watermark, model, goal->typed_end, "event_time_end");
	if (start != NULL && end != NULL &&
		watermark_compare(watermark, start->constvalue, end->constvalue) >= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range for model \"%s\" is empty or reversed", model->name),
						errdetail("It includes its start, %s, and excludes its end, %s.",
								  goal->typed_start, goal->typed_end)));
	return (ReadWindow){start, end};
}

Query *
increment_restrict(const Recipe *recipe, const Goal *goal)
{
	const Watermark *watermark = recipe->history->watermark;
	ReadWindow window = increment_window(recipe, goal);
	Query *tree = recipe->query->tree;

	if (goal_has_range(goal))
		return watermark_restrict_range(watermark, tree, window.start, window.end);
	return window.start != NULL ? watermark_restrict_from(watermark, tree, window.start) : tree;
}

/* Without a watermark: whether the query may give other rows than it last did. */
static bool
may_have_changed(const Recipe *recipe, const Tracking *tracking)
{
	int32 id = recipe->model->id;
	const Mark *mark = mark_read(id);

	if (option_value(recipe->model, "pre_hook") != NULL || mirror_may_remove_all(recipe->model) ||
		capture_claim(recipe->model, tracking->tracked, 0, true) != NIL)
		return true;
	return tracking->tracked == NIL || tracking->blind_spots != NIL || mark == NULL ||
		   mark->adopted || tracking->change->reads_again ||
		   ledger_summarize(id)->ranges[LEDGER_BUILT]->count == 0;
}

static Reason
reason_for(const Recipe *recipe, const Goal *goal)
{
	if (goal->command == COMMAND_BACKFILL)
		return REASON_BACKFILL;
	if (goal->full_refresh)
		return REASON_FULL_REFRESH;
	if (mark_read(recipe->model->id) == NULL)
		return REASON_NEVER_BUILT;
	if (!recipe->bindings->is_incremental)
		return REASON_EMPTIED;
	if (ledger_take_invalidations(recipe->model->id, true)->count > 0)
		return REASON_INVALIDATED;
	return increment_start(recipe, increment_mark(recipe)) != NULL ? REASON_PAST_MARK
																   : REASON_NEW_ROWS;
}

static void
count_only(const Rows *keys, void *arg)
{
}

static int64
count_late_keys(const Recipe *recipe)
{
	Lateness lateness =
		increment_claim(recipe, increment_start(recipe, increment_mark(recipe)), true);
	int64 count = lateness.changed != NULL ? keys_deal(lateness.changed, count_only, NULL) +
												 keys_deal(lateness.admitted, count_only, NULL)
										   : 0;

	increment_free_lateness(&lateness);
	return count;
}

RunPlan *
increment_plan(const Recipe *recipe, const Goal *goal, const Tracking *tracking, bool peek)
{
	RunPlan *plan = palloc0(sizeof(RunPlan));
	Unit unit = {.kind = UNIT_INCREMENT,
				 .reason = reason_for(recipe, goal),
				 .range = RANGE_ALL,
				 .batches = 1};

	if (recipe->history->watermark == NULL && !may_have_changed(recipe, tracking) &&
		unit.reason == REASON_NEW_ROWS)
		return plan;
	if (peek && unit.reason == REASON_PAST_MARK)
		unit.keys = count_late_keys(recipe);
	plan_add(plan, unit);
	return plan;
}
