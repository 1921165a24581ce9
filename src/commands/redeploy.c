/*
 * redeploy.c
 *	  What follows when a definition leaves out options that its model has.
 *
 * A definition replaces all options, also those that alter_model or an update of the extension
 * set, and that the project's files have never had.  Who set an option does not matter here: only
 * whether stored rows depend on it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "analyze/history/tracked_sources.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/state/batch_state.h"
#include "commands/redeploy.h"
#include "plan/invalidation.h"
#include "plan/purged_batches.h"
#include "relation/target.h"
#include "run/rebuild/only_copy.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/strings.h"
#include "write/max_delete.h"

typedef struct Redefinition
{
	const Model *model;
	const Model *wanted;
} Redefinition;

/* An option that can keep rows from being removed. */
typedef struct Safeguard
{
	const char *option;
	bool (*is_needed)(const Redefinition *change);
	const char *consequence; /* of going without it */
} Safeguard;

/* A check of a model's rows and sources, under its built definition. */
typedef struct BuiltCheckContext
{
	const Model *model;
	bool (*check)(const CompiledModel *compiled);
	bool answer;
} BuiltCheckContext;

static void
run_check(void *arg)
{
	BuiltCheckContext *context = arg;
	const BuiltDefinition *built = built_definition_read(context->model);
	Model model;
	MacroValues macro_values = {.run_started_at = GetCurrentTimestamp()};

	if (built == NULL)
		return;
	model = built->model;
	model.max_delete = context->model->options.max_delete;
	macro_values.vars = model.options.vars;
	(void) model_enter(&model);
	context->answer = context->check(model_compile(&model, &macro_values));
}

/* Where the sources cannot be read, any stored row may be the only copy. */
static bool
holds_as_built(const Model *model, bool (*check)(const CompiledModel *compiled))
{
	BuiltCheckContext context = {model, check, false};
	ErrorData *error = dry_run_in_subxact(run_check, &context);

	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
	return error != NULL ? batch_state_row_count(model->version_id, RANGE_ALL) > 0 : context.answer;
}

static bool
has_purged_batches(const CompiledModel *compiled)
{
	RangeSet *warm = rangeset_of(RANGE_ALL);

	if (compiled->calendar == NULL)
		return false;
	rangeset_remove_all(warm, compiled->cold);
	return purge_find(compiled, warm)->count > 0;
}

static bool
has_purged_untracked_source(const CompiledModel *compiled)
{
	return tracking_assess(compiled)->untracked != NIL && has_purged_batches(compiled);
}

static bool
removes_absent_keys(const Model *model)
{
	return model->strategy->updates_rows && model->options.hard_deletes != HARD_DELETES_IGNORE;
}

/* How many more rows the table has than the query gives, if a run would remove those. */
static int64
surplus_rows(const CompiledModel *compiled, int64 *stored)
{
	Slice all = {.ranges = compiled->calendar != NULL ? rangeset_of(RANGE_ALL) : NULL};

	*stored = 0;
	if (!strategy_is_mirror_table(compiled->model->strategy) &&
		!removes_absent_keys(compiled->model))
		return 0;
	*stored = target_count(compiled, all);
	return *stored - (int64) sql_scan_tree(compiled_restrict(compiled, all), NULL, NULL, NULL);
}

static bool
has_surplus_rows(const CompiledModel *compiled)
{
	int64 stored;

	return compiled->calendar != NULL ? has_purged_batches(compiled)
									  : surplus_rows(compiled, &stored) > 0;
}

static bool
is_stopped_by_max_delete(const CompiledModel *compiled)
{
	Model by_default = *compiled->model;
	DeleteLimit limit = {0};
	int64 surplus = surplus_rows(compiled, &limit.table_rows);

	model_set_config(&by_default, json_parse("{}"));
	by_default.max_delete = NULL;
	return !max_delete_allows(compiled->model, limit, surplus) &&
		   max_delete_allows(&by_default, limit, surplus);
}

static bool
needs_cold_storage(const Redefinition *change)
{
	return only_copy_is_possible(change->model);
}

static bool
needs_recent_batches_only(const Redefinition *change)
{
	const Model *wanted = change->wanted;

	return change->model->strategy->planner == PLANNER_BATCHES &&
		   !wanted->options.lookback.is_given && wanted->options.grace == NULL &&
		   wanted->options.track_changes != TRACK_CHANGES_FALSE &&
		   holds_as_built(change->model, has_purged_untracked_source);
}

static bool
needs_no_tracking(const Redefinition *change)
{
	return change->model->options.track_changes == TRACK_CHANGES_FALSE &&
		   holds_as_built(change->model, has_purged_batches);
}

static bool
needs_to_stay_disabled(const Redefinition *change)
{
	return !change->model->options.enabled && holds_as_built(change->model, has_surplus_rows);
}

static bool
needs_max_delete(const Redefinition *change)
{
	return strtod(change->model->options.max_delete, NULL) <
			   strtod(change->wanted->options.max_delete, NULL) &&
		   holds_as_built(change->model, is_stopped_by_max_delete);
}

static bool
needs_predicates(const Redefinition *change)
{
	const Model *wanted = change->wanted;

	return (removes_absent_keys(wanted) || wanted->strategy->replaces_groups) &&
		   only_copy_is_possible(change->model);
}

static bool
needs_vars(const Redefinition *change)
{
	return removes_absent_keys(change->wanted) && only_copy_is_possible(change->model);
}

static bool
needs_no_rebuild(const Redefinition *change)
{
	return (change->wanted->options.on_definition_change == ON_DEFINITION_REBUILD ||
			change->wanted->options.on_schema_change == SCHEMA_FULL_REFRESH) &&
		   only_copy_is_possible(change->model);
}

static bool
needs_previous_version(const Redefinition *change)
{
	const Model *previous = model_by_id(change->model->model_id, VERSION_PREVIOUS);

	return previous != NULL && only_copy_count(previous, change->model) > 0;
}

static bool
has_primary_key(const CompiledModel *compiled)
{
	return query_unique_columns(compiled->query->tree) != NIL;
}

static bool
needs_each_version(const Redefinition *change)
{
	return change->model->options.on_source_update == ON_SOURCE_UPDATE_APPEND &&
		   change->wanted->strategy->only_inserts && change->wanted->options.unique_key == NIL &&
		   only_copy_is_possible(change->model) && holds_as_built(change->model, has_primary_key);
}

#define REMOVES_PURGED_ROWS "the next run would remove the rows that its sources no longer have"
#define REMOVES_KEPT_ROWS "a run could delete rows that the option keeps"

static const Safeguard safeguards[] = {
	{"cold_storage", needs_cold_storage,
	 "no more batches would go cold, and a purge of a source would remove their rows"},
	{"lookback", needs_recent_batches_only, REMOVES_PURGED_ROWS},
	{"grace", needs_recent_batches_only, REMOVES_PURGED_ROWS},
	{"track_changes", needs_no_tracking, REMOVES_PURGED_ROWS},
	{"enabled", needs_to_stay_disabled, REMOVES_PURGED_ROWS},
	{"max_delete", needs_max_delete, REMOVES_PURGED_ROWS},
	{"incremental_predicates", needs_predicates, REMOVES_KEPT_ROWS},
	{"vars", needs_vars, REMOVES_KEPT_ROWS},
	{"on_source_update", needs_each_version,
	 "an update of a source row would replace the stored row, and not add another"},
	{"full_refresh", needs_no_rebuild, "a change of the query would discard its history"},
	{"keep_previous", needs_previous_version,
	 "the next run could drop the previous version, which has rows that exist nowhere else"},
};

/* The model's options that the definition neither gives, nor sets to null. */
static List *
options_left_out(const Redefinition *change, const List *typed)
{
	List *nulls = NIL;
	List *left_out = NIL;
	const ListCell *cell;

	foreach (cell, typed)
	{
		if (((JsonMember *) lfirst(cell))->value->type == jbvNull)
			nulls = lappend(nulls, lfirst(cell));
	}
	foreach (cell, json_members(json_root(options_normalize(change->model->config, nulls))))
	{
		JsonMember *option = lfirst(cell);

		if (json_get(json_root(change->wanted->config), option->key) == NULL)
			left_out = lappend(left_out, option);
	}
	return left_out;
}

/* As it is written in a config.  The name of an option needs no escaping. */
static char *
option_source(const char *name, JsonbValue *value)
{
	return psprintf("\"%s\": %s", name, json_source(value));
}

static void
check_safeguards(const Redefinition *change, const List *left_out)
{
	List *keeping = NIL;
	List *removing = NIL;
	List *reasons = NIL;
	const ListCell *cell;

	foreach (cell, left_out)
	{
		const JsonMember *option = lfirst(cell);

		for (size_t i = 0; i < lengthof(safeguards); i++)
		{
			if (strcmp(safeguards[i].option, option->key) != 0 || !safeguards[i].is_needed(change))
				continue;
			keeping = lappend(keeping, option_source(option->key, option->value));
			removing = lappend(removing, option_source(option->key, json_null()));
			reasons = lappend(reasons,
							  psprintf("Without %s, %s.", option->key, safeguards[i].consequence));
		}
	}
	if (reasons != NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the definition of model \"%s\" leaves out an option that protects its rows",
					change->model->name),
			 errdetail_internal("%s", text_join(reasons, " ")),
			 errhint("To keep the rows, add %s to its config. To go without, add %s there, or "
					 "set that with incr.alter_model first.",
					 text_join(keeping, ", "), text_join(removing, ", "))));
}

static void
notice_left_out(const Model *model, const List *left_out)
{
	List *names = NIL;
	List *pairs = NIL;
	const ListCell *cell;

	foreach (cell, left_out)
	{
		const JsonMember *option = lfirst(cell);

		names = lappend(names, option->key);
		pairs = lappend(pairs, option_source(option->key, option->value));
	}
	ereport(NOTICE, (errmsg("the definition of model \"%s\" removes %s %s", model->name,
							list_length(names) == 1 ? "option" : "options", text_join(names, ", ")),
					 errdetail("It had %s.", text_join(pairs, ", "))));
}

/* The model that a definition changes, locked; or NULL.  A sandbox's rows are only copies. */
static const Model *
lock_redefined_model(const RangeVar *name, const Model *wanted)
{
	const Model *model;
	Oid relid;

	if (settings_sandbox() != NULL)
		return NULL;
	model = model_look_up(
		makeRangeVar(get_namespace_name(RangeVarGetCreationNamespace(name)), name->relname, -1),
		&relid);
	return model != NULL && !model_same_definition(model, wanted) ? lock_for_change(model) : NULL;
}

Outcome
redeploy_define(RangeVar *name, Model *wanted, const List *typed)
{
	Redefinition change = {.wanted = wanted};
	List *left_out = NIL;
	Outcome outcome;

	wanted->strategy = strategy_choose(wanted->config);
	change.model = lock_redefined_model(name, wanted);
	if (change.model != NULL)
		left_out = options_left_out(&change, typed);

	/* Define first, so that a mistake in the definition is reported first.  An error undoes it. */
	outcome = deploy_define(name, wanted);
	if (left_out != NIL)
	{
		check_safeguards(&change, left_out);
		notice_left_out(change.model, left_out);
	}
	return outcome;
}
