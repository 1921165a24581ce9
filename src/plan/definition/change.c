/*
 * change.c
 *	  Comparing a model with what is built and deciding, as a run and those that foretell it do.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "plan/definition/change.h"
#include "util/json.h"
#include "util/strings.h"

List *
change_keep_layout(Model *model)
{
	const Build *built =
		option_is(model, "on_configuration_change", "continue") ? build_read(model) : NULL;
	List *held_back;
	List *old_values = NIL;
	ListCell *cell;

	if (built == NULL || built->model.strategy != model->strategy)
		return NIL;
	held_back = compare_options(&built->model, model, ASPECTS_OF_LAYOUT);
	foreach (cell, options_of_aspects(ASPECTS_OF_LAYOUT))
	{
		const char *name = lfirst(cell);
		JsonbValue *value = json_get(json_root(built->model.config), name);

		old_values =
			lappend(old_values, json_pair(name, value != NULL ? json_source(value) : "null"));
	}
	model->config = options_normalize(
		model->config, json_members(json_root(json_parse(json_object_of(old_values)))));
	return held_back;
}

static const Change *
compare_and_decide(const Recipe *recipe, const Goal *goal, bool reads_rows)
{
	const DefinitionDiff *diff = definition_diff(build_read(recipe->model), recipe);
	bool full_refresh = goal != NULL && goal->full_refresh;
	StoredRows *stored;
	const Change *change;

	if (diff->built != NULL && diff->aspects == 0 && !full_refresh)
		return change_decide(diff, NULL, false);
	stored = stored_rows_describe(diff);
	change = change_decide(diff, stored, full_refresh);
	if (!reads_rows || change->remedy == REMEDY_FAIL ||
		(stored->are_history && (full_refresh || change->discards_history)))
		return change;
	stored_rows_read(diff, stored);
	return change_decide(diff, stored, full_refresh);
}

const Change *
change_assess(const Recipe *recipe, const Goal *goal)
{
	return compare_and_decide(recipe, goal, false);
}

const Change *
change_plan(const Recipe *recipe, const Goal *goal)
{
	return compare_and_decide(recipe, goal, true);
}

bool
change_holds_history(const Model *model)
{
	const Build *built = build_read(model);

	if (strategy_in(model->strategy, FOR_HISTORIES))
		return true;
	return built != NULL ? strategy_in(built->model.strategy, FOR_HISTORIES)
						 : stored_rows_are_users(model);
}

char *
change_summary(const Change *change)
{
	return compare_summary(change->differences, change->aspects);
}

const char *
change_remedy_name(Remedy remedy)
{
	static const char *const names[] = {
		[REMEDY_NONE] = "none",
		[REMEDY_FORWARD] = "forward",
		[REMEDY_RECOMPUTE] = "recompute",
		[REMEDY_REPLACE] = "replace",
		[REMEDY_REBUILD] = "rebuild",
		[REMEDY_FAIL] = "fail",
		[REMEDY_RELAYOUT] = "copy to a new layout",
	};

	return names[remedy];
}

void
change_announce(const Model *model, const Change *change)
{
	const Refusal *refusal = &change->refusal;

	if (change->remedy == REMEDY_FAIL)
		ereport(ERROR, (errcode(refusal->sqlerrcode), errmsg("%s", refusal->message),
						errdetail("%s", refusal->detail), errhint("%s", refusal->hint)));
	if (change->ignored != NIL)
		ereport(WARNING, (errmsg("model \"%s\" ignores a change of its columns", model->name),
						  errdetail("What differs: %s.", text_join(change->ignored, "; ")),
						  errhint("The option on_schema_change decides what happens.")));
}

void
change_record(const Recipe *recipe, const Change *change, const Goal *goal, const List *untracked)
{
	Build build = {.model = *recipe->model,
				   .hashes = change->hashes,
				   .server = build_this_server(),
				   .wall_clock = recipe->calendar != NULL && recipe->calendar->zone == NULL};

	if (change->outdates_rows)
		build.outdated_at = GetCurrentTimestamp();
	else if (change->built != NULL && remedy_keeps_rows(change->remedy))
		build.outdated_at = change->built->outdated_at;
	if (goal->full_refresh)
		build.outdated_at = 0;
	build_write(&build, untracked);
	if (change->reads_again)
		ledger_mark(recipe->model->id, NULL, RANGE_ALL, LEDGER_CHANGED);
}
