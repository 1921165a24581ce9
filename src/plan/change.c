/*
 * change.c
 *	  What differs between a model's definition and what is built, and what follows from that.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "analyze/conform.h"
#include "analyze/history_recipe.h"
#include "catalog/ledger.h"
#include "catalog/mark.h"
#include "catalog/options.h"
#include "plan/change.h"
#include "plan/cooling.h"
#include "plan/digests.h"
#include "util/json.h"
#include "util/text.h"
#include "write/heir.h"
#include "write/shape.h"

#define OBJECT_CHANGED                                                                             \
	"a view's column, or a type, function or other object that the query uses, changed"

/* What is found to differ. */
typedef struct Findings
{
	const Recipe *recipe;
	const Model *model;
	Change *change;
	Misfit misfit;
	bool full_refresh;
	bool is_history;
	bool was_history;
	bool strategy;
	bool layout;
	bool schema; /* columns, in a way that on_schema_change decides */
	bool retyped;
	bool unsure; /* the fingerprint, for no reason that the options speak of */
} Findings;

static char *
option_source(const Model *model, const char *name)
{
	JsonbValue *value = option_value(model, name);

	return value != NULL ? json_source(value) : "unset";
}

static List *
compare_options(const Model *old, const Model *new, Aspects aspects)
{
	List *differences = NIL;
	ListCell *cell;

	foreach (cell, options_of_aspects(aspects))
	{
		const char *name = lfirst(cell);
		const char *from = option_source(old, name);
		const char *to = option_source(new, name);

		if (strcmp(from, to) != 0)
			differences = lappend(differences, psprintf("%s goes from %s to %s", name,
														text_clip(from, NAMEDATALEN),
														text_clip(to, NAMEDATALEN)));
	}
	return differences;
}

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

static bool
note(Findings *findings, List *differences)
{
	findings->change->differences = list_concat(findings->change->differences, differences);
	return differences != NIL;
}

static bool
has_same_logic(const Change *change)
{
	return change->built != NULL &&
		   recipe_same_logic(change->built->fingerprint, change->fingerprint);
}

static void
compare_definitions(Findings *findings)
{
	const Model *model = findings->model;
	Change *change = findings->change;
	const Build *built = change->built;
	bool same_text = strcmp(built->model.query, model->query) == 0;

	findings->unsure = !recipe_same_result(built->fingerprint, change->fingerprint);
	if (built->model.strategy != model->strategy)
		findings->strategy =
			note(findings, list_make1(psprintf("strategy goes from %s to %s",
											   strategy_name(built->model.strategy),
											   strategy_name(model->strategy))));
	else
		findings->layout = note(findings, compare_options(&built->model, model, ASPECTS_OF_LAYOUT));
	change->logic_changed = note(findings, compare_options(&built->model, model, ASPECT_ROWS));

	if (built->server != THIS_SERVER && !same_text)
		change->logic_changed = note(findings, list_make1("the query changed"));
	else if (built->server == THIS_SERVER && (!same_text || !has_same_logic(change)))
		change->logic_changed |=
			note(findings, digests_compare(built->digests, digests_make(model)));

	/* A changed object is too weak a sign to rebuild or fail for, but "forward" keeps the rows. */
	if (findings->unsure && has_same_logic(change) && !change->logic_changed &&
		strategy_in(model->strategy, FOR_MIRROR_TABLES) &&
		option_is(model, "on_definition_change", "forward"))
		change->logic_changed = note(findings, list_make1(OBJECT_CHANGED));
}

/* Sort the columns that differ into those to alter, to ignore, and to leave to the policy. */
static void
judge_column(Findings *findings, ColumnChange *column)
{
	SchemaPolicy policy = conform_policy(findings->model);
	Change *change = findings->change;
	bool stays = column->fate == COLUMN_GONE || (column->fate == COLUMN_NEW && !column->needed);

	if (column->fate == COLUMN_GONE && policy == SCHEMA_APPEND_NEW_COLUMNS)
		return;
	if (stays && policy == SCHEMA_IGNORE)
	{
		change->ignored = lappend(change->ignored, shape_describe(column));
		return;
	}
	findings->schema = note(findings, list_make1(shape_describe(column)));
	findings->retyped = findings->retyped || column->fate == COLUMN_RETYPED;
	change->columns = lappend(change->columns, column);
}

static void
compare_shapes(Findings *findings)
{
	ListCell *cell;

	findings->misfit = shape_compare(findings->recipe);
	foreach (cell, findings->misfit.columns)
		judge_column(findings, lfirst(cell));
	if (findings->misfit.order && !findings->schema)
		findings->schema = note(findings, list_make1("the columns are in another order"));
	if (findings->misfit.frame && !findings->strategy && !findings->layout)
		(void) note(findings, list_make1("its relation is not laid out as its options say"));
}

static Remedy
refuse(Findings *findings, const char *refusal, const char *hint)
{
	findings->change->refusal = pstrdup(refusal);
	findings->change->hint = pstrdup(hint);
	return REMEDY_FAIL;
}

static Remedy
refuse_by_policy(Findings *findings, const char *option)
{
	return refuse(
		findings, psprintf("its option %s is \"fail\"", option),
		psprintf("Undo the change, set %s to another value, or run it with full_refresh => "
				 "true.",
				 option));
}

/* REMEDY_FAIL if an option forbids the change; asking for a full refresh is leave to go on. */
static Remedy
apply_fail_policies(Findings *findings)
{
	const Model *model = findings->model;

	if (findings->full_refresh)
		return REMEDY_NONE;
	if (findings->schema && conform_policy(model) == SCHEMA_FAIL)
		return refuse_by_policy(findings, "on_schema_change");
	if (findings->change->logic_changed && option_is(model, "on_definition_change", "fail"))
		return refuse_by_policy(findings, "on_definition_change");
	if (findings->layout && option_is(model, "on_configuration_change", "fail"))
		return refuse_by_policy(findings, "on_configuration_change");
	return REMEDY_NONE;
}

static bool
keeps_previous(const Findings *findings)
{
	return option_value(findings->model, "keep_previous") != NULL;
}

/* The rows of a history may be the only copy. */
static Remedy
discard_history(Findings *findings, bool asked)
{
	const Build *built = findings->change->built;
	const Model *old = built != NULL ? &built->model : findings->model;

	if (old->strategy == STRATEGY_SNAPSHOT || option_is(findings->model, "full_refresh", "false") ||
		(!findings->is_history && option_is(old, "full_refresh", "false")))
		return refuse(findings, "that would discard its history",
					  "Undo the change. To start again, drop the model and define it anew.");
	if (!asked)
		return refuse(findings, "that would discard its history",
					  "To go on, run it alone with full_refresh => true.");
	return REMEDY_REBUILD;
}

/* The definition is as it was built, so the table had these columns once. */
static bool
lost_key_column(const Findings *findings)
{
	const Recipe *recipe = findings->recipe;
	const Build *built = findings->change->built;
	const ListCell *cell;

	if (built == NULL || !model_same_definition(findings->model, &built->model))
		return false;
	foreach (cell, findings->change->columns)
	{
		const ColumnChange *column = lfirst(cell);
		Form_pg_attribute given = column_find(recipe->query->columns, column->name);

		/* One that the query does not give is a snapshot's own. */
		if (column->fate == COLUMN_NEW && column->needed &&
			(given == NULL || list_member_int(recipe->history->key, given->attnum)))
			return true;
	}
	return false;
}

static Remedy
remedy_for_history(Findings *findings)
{
	const Model *model = findings->model;
	const Change *change = findings->change;
	SchemaPolicy policy = conform_policy(model);
	bool to_or_from_snapshot =
		findings->strategy && (model->strategy == STRATEGY_SNAPSHOT ||
							   change->built->model.strategy == STRATEGY_SNAPSHOT);

	if (!findings->was_history)
		return REMEDY_REBUILD;
	if (to_or_from_snapshot)
		return discard_history(findings, findings->full_refresh);
	if ((findings->schema && policy == SCHEMA_FULL_REFRESH) ||
		(change->logic_changed && option_is(model, "on_definition_change", "rebuild")) ||
		(findings->full_refresh &&
		 (findings->misfit.columns != NIL || findings->misfit.frame || keeps_previous(findings))))
		return discard_history(findings, true);
	if (lost_key_column(findings))
		return refuse(findings, "its table has lost a column that its stored rows are known by",
					  "Give the column its old name back.");
	if (findings->retyped && policy != SCHEMA_SYNC_ALL_COLUMNS)
		return refuse(
			findings, "the new type does not hold all values of the old one",
			"Cast the column to its old type in the query, or give it another name. With "
			"on_schema_change \"sync_all_columns\", it is converted if no value changes.");
	if (findings->misfit.frame ||
		(findings->layout && get_rel_relkind(model->relid) == RELKIND_PARTITIONED_TABLE))
		return REMEDY_RELAYOUT;
	return change->differences != NIL ? REMEDY_FORWARD : REMEDY_NONE;
}

static Remedy
remedy_for_mirror_table(Findings *findings)
{
	const Model *model = findings->model;
	const Change *change = findings->change;
	bool reshape = findings->misfit.frame || findings->retyped ||
				   (findings->schema && conform_policy(model) == SCHEMA_FULL_REFRESH) ||
				   (findings->full_refresh && findings->misfit.columns != NIL);
	bool forward = option_is(model, "on_definition_change", "forward");

	if (reshape)
		return REMEDY_REBUILD;
	if (findings->full_refresh || findings->strategy || findings->layout ||
		(change->logic_changed && !forward))
	{
		/* A diff of the whole is one transaction anyway, and keeps the table. */
		bool atomic = model->strategy != STRATEGY_MICROBATCH && change->columns == NIL;

		if (keeps_previous(findings))
			return REMEDY_REBUILD;
		return atomic || heir_needs_row_changes(model->relid) ? REMEDY_RECOMPUTE : REMEDY_REBUILD;
	}
	if (change->logic_changed && change->columns == NIL)
		return REMEDY_FORWARD;
	return findings->unsure || change->columns != NIL ? REMEDY_RECOMPUTE : REMEDY_NONE;
}

/* A materialized view holds its query, so any change of that needs a new one. */
static Remedy
remedy_for_view(Findings *findings)
{
	bool materialized = findings->model->strategy == STRATEGY_MATERIALIZED_VIEW;
	bool outdated =
		findings->schema || findings->change->logic_changed || findings->change->built == NULL;

	findings->change->columns = NIL;
	if (findings->misfit.frame)
		return REMEDY_REBUILD;
	if (shape_reads_strangers(findings->recipe))
		outdated = note(findings, list_make1("a relation beneath it was replaced"));

	/* The columns of a view beneath it may have traded names, and it reads them by number. */
	if (materialized && findings->unsure && has_same_logic(findings->change))
		return REMEDY_REBUILD;
	if (materialized && (outdated || (findings->full_refresh && keeps_previous(findings))))
		return REMEDY_REBUILD;
	return outdated || findings->unsure || findings->full_refresh ? REMEDY_RECOMPUTE : REMEDY_NONE;
}

static Remedy
choose_remedy(Findings *findings)
{
	Strategy strategy = findings->model->strategy;

	if (findings->was_history && !findings->is_history)
		return discard_history(findings, findings->full_refresh);
	if (findings->is_history)
		return remedy_for_history(findings);
	return strategy_in(strategy, FOR_MIRROR_TABLES) ? remedy_for_mirror_table(findings)
													: remedy_for_view(findings);
}

/* Of a model that was never built: whether its table was adopted, or filled by hand. */
static bool
has_users_table(const Model *model)
{
	return shape_is_table(model->relid) && (!shape_is_blank(model) || mark_is_adoption(model->id));
}

static Remedy
remedy_for_first_run(Findings *findings)
{
	const Model *model = findings->model;
	const Misfit *misfit = &findings->misfit;

	if (has_users_table(model))
	{
		findings->was_history = true;
		return apply_fail_policies(findings) == REMEDY_FAIL ? REMEDY_FAIL : choose_remedy(findings);
	}
	findings->change->differences = list_make1("never built");
	findings->change->columns = findings->change->ignored = NIL;
	if (!strategy_in(model->strategy, FOR_TABLES))
		return remedy_for_view(findings);
	return misfit->frame || misfit->order || misfit->columns != NIL ? REMEDY_REBUILD
																	: REMEDY_RECOMPUTE;
}

Change *
change_assess(const Recipe *recipe, const Goal *goal)
{
	const Model *model = recipe->model;
	Change *change = palloc0(sizeof(Change));
	Findings findings = {.recipe = recipe,
						 .model = model,
						 .change = change,
						 .full_refresh = goal != NULL && goal->full_refresh,
						 .is_history = strategy_in(model->strategy, FOR_HISTORIES)};

	change->built = build_read(model);
	change->fingerprint = recipe_fingerprint(recipe);
	if (change->built != NULL)
	{
		findings.was_history = strategy_in(change->built->model.strategy, FOR_HISTORIES);
		compare_definitions(&findings);
		change->reads_again = findings.is_history && findings.unsure;
	}
	compare_shapes(&findings);

	if (change->built == NULL)
		change->remedy = remedy_for_first_run(&findings);
	else if (apply_fail_policies(&findings) == REMEDY_FAIL)
		change->remedy = REMEDY_FAIL;
	else
		change->remedy = choose_remedy(&findings);

	if (findings.full_refresh)
		(void) note(&findings, list_make1("full refresh"));
	if (change->remedy == REMEDY_REBUILD)
		change->columns = change->ignored = NIL;
	if (change->remedy == REMEDY_REBUILD && shape_is_blank(model))
		change->remedy = findings.misfit.frame || findings.misfit.order ||
								 findings.misfit.columns != NIL || findings.strategy ||
								 !strategy_in(model->strategy, FOR_MIRROR_TABLES)
							 ? REMEDY_REPLACE
							 : REMEDY_RECOMPUTE;
	cooling_review(recipe, change);
	return change;
}

bool
change_holds_history(const Model *model)
{
	const Build *built = build_read(model);

	if (strategy_in(model->strategy, FOR_HISTORIES))
		return true;
	return built != NULL ? strategy_in(built->model.strategy, FOR_HISTORIES)
						 : has_users_table(model);
}

char *
change_summary(const Change *change)
{
	if (change->differences != NIL)
		return text_join(change->differences, "; ");
	return has_same_logic(change) ? OBJECT_CHANGED : "a var, or the form of the query, changed";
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
	if (change->remedy == REMEDY_FAIL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot apply the changes to model \"%s\", because %s", model->name,
							   change->refusal),
						errdetail("What differs: %s.", change_summary(change)),
						errhint("%s", change->hint)));
	if (change->ignored != NIL)
		ereport(WARNING, (errmsg("model \"%s\" ignores a change of its columns", model->name),
						  errdetail("What differs: %s.", text_join(change->ignored, "; ")),
						  errhint("The option on_schema_change decides what happens.")));
}

void
change_record(const Recipe *recipe, const Change *change, const Goal *goal, const List *untracked)
{
	const Build *old = change->built;
	Build build = {.model = *recipe->model,
				   .fingerprint = change->fingerprint,
				   .server = THIS_SERVER,
				   .wall_clock = recipe->calendar != NULL && recipe->calendar->zone == NULL};
	bool same = old != NULL && old->server == THIS_SERVER &&
				strcmp(old->fingerprint, change->fingerprint) == 0 &&
				strcmp(old->model.query, recipe->model->query) == 0;

	build.digests = same ? old->digests : digests_make(recipe->model);
	if (change->remedy == REMEDY_FORWARD && change->logic_changed)
		build.outdated_at = GetCurrentTimestamp();
	else if (old != NULL && change->remedy <= REMEDY_FORWARD)
		build.outdated_at = old->outdated_at;
	if (goal->full_refresh)
		build.outdated_at = 0;
	build_write(&build, untracked);
	if (change->reads_again)
		ledger_mark(recipe->model->id, NULL, RANGE_ALL, LEDGER_CHANGED);
}
