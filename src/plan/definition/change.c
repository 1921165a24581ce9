/*
 * change.c
 *	  Comparing a model with what is built and deciding, as a run and those that foretell it do.
 */
#include "postgres.h"

#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "plan/definition/change.h"
#include "util/json.h"
#include "util/strings.h"

/* Returns phrases for the options that it puts back. */
static List *
keep_built_layout(Model *model)
{
	const BuiltDefinition *built =
		model->options.on_configuration_change == ON_CONFIGURATION_CONTINUE
			? built_definition_read(model)
			: NULL;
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

		old_values = lappend(old_values, json_pair(name, value != NULL ? value : json_null()));
	}
	model_set_config(model, options_normalize(model->config, old_values));
	return held_back;
}

Model *
model_load_for_run(int32 model_id, VersionState standing, List **held_back)
{
	Model *model = model_by_id(model_id, standing);
	List *phrases = model != NULL ? keep_built_layout(model) : NIL;

	if (held_back != NULL)
		*held_back = phrases;
	return model;
}

Model *
model_load_version_for_run(int32 id)
{
	Model *model = model_by_version(id);

	if (model != NULL)
		(void) keep_built_layout(model);
	return model;
}

Model *
model_lock_for_inspection(const Model *model)
{
	Model *live = lock_live_version(model);

	(void) keep_built_layout(live);
	return live;
}

static const DefinitionChange *
compare_and_decide(const CompiledModel *compiled, const RunSpec *spec, bool reads_rows)
{
	const DefinitionDiff *diff = definition_diff(built_definition_read(compiled->model), compiled);
	bool full_refresh = spec != NULL && spec->full_refresh;
	StoredRows *stored;
	const DefinitionChange *change;

	if (diff->built != NULL && diff->aspects == 0 && !full_refresh)
		return change_decide(diff, NULL, false);
	stored = stored_rows_describe(diff);
	change = change_decide(diff, stored, full_refresh);
	if (!reads_rows || change->method == METHOD_FAIL ||
		(stored->are_history && (full_refresh || change->discards_history)))
		return change;
	stored_rows_read(diff, stored);
	return change_decide(diff, stored, full_refresh);
}

const DefinitionChange *
change_assess(const CompiledModel *compiled, const RunSpec *spec)
{
	return compare_and_decide(compiled, spec, false);
}

const DefinitionChange *
change_plan(const CompiledModel *compiled, const RunSpec *spec)
{
	return compare_and_decide(compiled, spec, true);
}

bool
change_holds_history(const Model *model)
{
	const BuiltDefinition *built = built_definition_read(model);

	if (model->strategy->keeps_rows)
		return true;
	return built != NULL ? built->model.strategy->keeps_rows : stored_rows_are_users(model);
}

char *
change_summary(const DefinitionChange *change)
{
	return compare_summary(change->differences, change->aspects);
}

const char *
change_method_name(ChangeMethod method)
{
	static const char *const names[] = {
		[METHOD_NONE] = "none",
		[METHOD_FORWARD] = "forward",
		[METHOD_RECOMPUTE] = "recompute",
		[METHOD_RECREATE] = "replace",
		[METHOD_REBUILD] = "rebuild",
		[METHOD_FAIL] = "fail",
		[METHOD_REPARTITION] = "copy to a new layout",
	};

	return names[method];
}

void
change_announce(const Model *model, const DefinitionChange *change)
{
	const Refusal *refusal = &change->refusal;

	if (change->method == METHOD_FAIL)
		ereport(ERROR, (errcode(refusal->sqlerrcode), errmsg("%s", refusal->message),
						errdetail("%s", refusal->detail), errhint("%s", refusal->hint)));
	if (change->ignored != NIL)
		ereport(WARNING, (errmsg("model \"%s\" ignores a change of its columns", model->name),
						  errdetail("What differs: %s.", text_join(change->ignored, "; ")),
						  errhint("The option on_schema_change decides what happens.")));
}

void
change_record(const CompiledModel *compiled, const DefinitionChange *change, const RunSpec *spec,
			  const List *untracked)
{
	BuiltDefinition build = {.model = *compiled->model,
							 .hashes = change->hashes,
							 .server = built_definition_this_server(),
							 .wall_clock =
								 compiled->calendar != NULL && compiled->calendar->zone == NULL};

	if (change->outdates_rows)
		build.outdated_at = GetCurrentTimestamp();
	else if (change->built != NULL && method_keeps_rows(change->method))
		build.outdated_at = change->built->outdated_at;
	if (spec->full_refresh)
		build.outdated_at = 0;
	built_definition_write(&build, untracked);
	if (change->reads_again)
		batch_state_set_status(compiled->model->version_id, NULL, RANGE_ALL, BATCH_CHANGED);
}
