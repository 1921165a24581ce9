/*
 * decide.c
 *	  What follows from a changed definition.
 *
 * A table gives the method for each aspect, and the strongest wins.  The model's policies then move
 * that, and what is known of the stored rows turns it into a refusal where rows would be lost or
 * doubled.
 */
#include "postgres.h"

#include "analyze/coerce.h"
#include "analyze/history/compile.h"
#include "plan/definition/decide.h"
#include "relation/columns.h"

#define NONE METHOD_NONE
#define FORWARD METHOD_FORWARD
#define RECOMPUTE METHOD_RECOMPUTE
#define REBUILD METHOD_REBUILD
#define REPARTITION METHOD_REPARTITION

typedef struct MethodRule
{
	Aspects aspects;
	ChangeMethod history;
	ChangeMethod mirror_table;
	ChangeMethod materialized_view; /* which holds its query, so another query needs a new one */
	ChangeMethod view;
} MethodRule;

/* ASPECT_BEGIN is left to the planning of batches. */
static const MethodRule rules[] = {
	{ASPECT_STRATEGY, FORWARD, REBUILD, RECOMPUTE, RECOMPUTE},
	{ASPECT_RELATION, REPARTITION, REBUILD, REBUILD, REBUILD},
	{ASPECTS_OF_LAYOUT, FORWARD, REBUILD, RECOMPUTE, RECOMPUTE},
	{ASPECTS_OF_LOGIC, FORWARD, REBUILD, REBUILD, RECOMPUTE},
	{ASPECT_COLUMNS, FORWARD, RECOMPUTE, REBUILD, RECOMPUTE},
	{ASPECT_NAMES, NONE, NONE, REBUILD, RECOMPUTE},
	{ASPECT_WRITING, FORWARD, NONE, NONE, NONE},

	/* These are too weak a sign to rebuild or to fail for. */
	{ASPECT_SELECT_LIST | ASPECT_VARS, NONE, RECOMPUTE, RECOMPUTE, NONE},
	{ASPECT_OBJECTS | ASPECT_SERVER, NONE, RECOMPUTE, RECOMPUTE, NONE},
};

typedef struct DecisionState
{
	const DefinitionDiff *diff;
	const StoredRows *stored;
	const Model *model;
	bool full_refresh;
	DefinitionChange *change;
} DecisionState;

static ChangeMethod
strongest_method(Strategy strategy, Aspects aspects)
{
	ChangeMethod strongest = METHOD_NONE;

	for (const MethodRule *rule = rules; rule < rules + lengthof(rules); rule++)
	{
		ChangeMethod method = strategy->keeps_rows					 ? rule->history
							  : strategy_is_mirror_table(strategy)	 ? rule->mirror_table
							  : strategy->relkind == RELKIND_MATVIEW ? rule->materialized_view
																	 : rule->view;

		if (aspects & rule->aspects)
			strongest = Max(strongest, method);
	}
	return strongest;
}

static bool
differs(const DecisionState *state, Aspects aspects)
{
	return (state->diff->aspects & aspects) != 0;
}

static ChangeMethod
refuse_with(DecisionState *state, Refusal refusal)
{
	state->change->refusal = refusal;
	return METHOD_FAIL;
}

static ChangeMethod
refuse(DecisionState *state, const char *reason, const char *hint)
{
	return refuse_with(
		state, (Refusal){ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
						 psprintf("cannot apply the changes to model \"%s\", because %s",
								  state->model->name, reason),
						 psprintf("What differs: %s.", compare_summary(state->change->differences,
																	   state->diff->aspects)),
						 hint});
}

/* The option that forbids the change; or NULL.  A full refresh is permission to go on. */
static const char *
failing_policy(const DecisionState *state)
{
	const Model *model = state->model;

	if (state->full_refresh)
		return NULL;
	if (differs(state, ASPECT_COLUMNS) && coerce_policy(model) == SCHEMA_FAIL)
		return "on_schema_change";
	if (differs(state, ASPECTS_OF_LOGIC) &&
		model->options.on_definition_change == ON_DEFINITION_FAIL)
		return "on_definition_change";
	if (differs(state, ASPECTS_OF_LAYOUT) &&
		model->options.on_configuration_change == ON_CONFIGURATION_FAIL)
		return "on_configuration_change";
	return NULL;
}

static bool
keeps_previous(const DecisionState *state)
{
	return state->model->options.keep_previous.text != NULL;
}

/* The name of the first of some ColumnChange that has a fate; or NULL. */
static const char *
find_column(const List *columns, ColumnChangeKind kind)
{
	const ListCell *cell;

	foreach (cell, columns)
	{
		if (((const ColumnChange *) lfirst(cell))->kind == kind)
			return ((const ColumnChange *) lfirst(cell))->name;
	}
	return NULL;
}

/* Whether the table has to get just the query's columns. */
static bool
needs_exact_columns(const DecisionState *state)
{
	return (differs(state, ASPECT_COLUMNS) && coerce_policy(state->model) == SCHEMA_FULL_REFRESH) ||
		   (state->full_refresh && state->diff->schema_diff.columns != NIL);
}

/* The rows of a history may be the only copy. */
static ChangeMethod
discard_history(DecisionState *state, bool asked)
{
	const Model *model = state->model;
	const Model *old = state->diff->built != NULL ? &state->diff->built->model : model;

	if (old->strategy->keeps_versions || model->options.full_refresh == FULL_REFRESH_REFUSED ||
		(!model->strategy->keeps_rows && old->options.full_refresh == FULL_REFRESH_REFUSED))
		return refuse(state, "that would discard its history",
					  "Undo the change. To start again, drop the model and define it again.");
	if (!asked)
		return refuse(state, "that would discard its history",
					  "To go on, run it alone with full_refresh => true.");
	state->change->discards_history = !state->stored->is_blank;
	return METHOD_REBUILD;
}

/* The definition is as it was built, so the table had these columns once. */
static bool
lost_key_column(const DefinitionDiff *diff)
{
	const CompiledModel *compiled = diff->compiled;
	const ListCell *cell;

	if (diff->built == NULL || !model_same_definition(compiled->model, &diff->built->model))
		return false;
	foreach (cell, diff->columns)
	{
		const ColumnChange *column = lfirst(cell);
		Form_pg_attribute given = column_find(compiled->query->columns, column->name);

		/* One that the query does not give is a snapshot's own. */
		if (column->kind == COLUMN_NEW && column->needed &&
			(given == NULL || list_member_int(compiled->history->key, given->attnum)))
			return true;
	}
	return false;
}

/* In new columns all versions of a snapshot would count as open, and the old ones might go. */
static const char *
new_meta_column(const DefinitionDiff *diff)
{
	MetaColumn last = META_VALID_TO;

	if (diff->built == NULL || !diff->compiled->model->strategy->keeps_versions)
		return NULL;
	if (diff->built->model.options.hard_deletes == HARD_DELETES_NEW_RECORD)
		last = META_IS_DELETED;
	for (MetaColumn meta = 0; meta <= last; meta++)
	{
		Form_pg_attribute column = diff->compiled->history->meta[meta];
		const ColumnChange *change =
			column != NULL ? columns_find_change(diff->columns, NameStr(column->attname)) : NULL;

		if (change != NULL && change->kind == COLUMN_NEW)
			return change->name;
	}
	return NULL;
}

/* METHOD_FAIL unless the writer can take the stored rows for ones that the new options made. */
static ChangeMethod
check_history_goes_on(DecisionState *state)
{
	const StoredRows *stored = state->stored;
	const char *name = state->model->name;
	const char *meta = new_meta_column(state->diff);

	if (meta != NULL)
		return refuse_with(
			state,
			(Refusal){ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					  psprintf("the table of snapshot \"%s\" has no column \"%s\"", name, meta),
					  "A new column would say nothing of its stored versions.",
					  "Rename the old column with ALTER TABLE, or undo the change of "
					  "snapshot_meta_column_names."});
	if (stored->unfilled_key != NULL)
		return refuse(state,
					  psprintf("stored rows have no value in key column %s, and would be stored "
							   "again",
							   quote_identifier(stored->unfilled_key)),
					  "Add the column with ALTER TABLE if the table lacks it, and fill it in the "
					  "stored rows. Then run the model again.");
	if (stored->repeated_key != NULL)
		return refuse_with(
			state, (Refusal){ERRCODE_UNIQUE_VIOLATION,
							 psprintf("key %s occurs more than once in the table of model \"%s\"",
									  stored->repeated_key, name),
							 "A new row with that key would replace each of these rows.",
							 "Choose a unique_key that tells the stored rows apart, or delete "
							 "those that should not stay."});
	if (stored->watermark_falls)
		return refuse(state,
					  "the query gives lower watermarks than are stored, and changes of "
					  "those rows would be passed over",
					  "Update the stored watermarks to match, or give the new expression another "
					  "column and name that in the option watermark.");
	if (stored->recomputed != NIL && !stored->known_without_them)
		return refuse(state,
					  psprintf("the query gives other values in column %s for stored rows, which "
							   "would be stored again",
							   quote_identifier(strVal(linitial(stored->recomputed)))),
					  "Update the stored rows to match, give the new expression a column of its "
					  "own, or set a unique_key whose values stay the same.");
	return METHOD_NONE;
}

static ChangeMethod
method_for_history(DecisionState *state)
{
	const DefinitionDiff *diff = state->diff;
	const Model *model = state->model;

	if (!state->stored->are_history)
		return METHOD_REBUILD;
	if (diff->built != NULL && differs(state, ASPECT_STRATEGY) &&
		(model->strategy->keeps_versions || diff->built->model.strategy->keeps_versions))
		return discard_history(state, state->full_refresh);
	if (needs_exact_columns(state) ||
		(differs(state, ASPECTS_OF_LOGIC) &&
		 model->options.on_definition_change == ON_DEFINITION_REBUILD) ||
		(state->full_refresh && (diff->schema_diff.frame || keeps_previous(state))))
		return discard_history(state, true);
	if (lost_key_column(diff))
		return refuse(state, "its table has lost a column that its stored rows are known by",
					  "Give the column its old name back.");
	if (find_column(diff->columns, COLUMN_RETYPED) != NULL &&
		coerce_policy(model) != SCHEMA_SYNC_ALL_COLUMNS)
		return refuse(
			state, "the new type does not hold all values of the old one",
			"Cast the column to its old type in the query, or give it another name. With "
			"on_schema_change \"sync_all_columns\", it is converted if no value changes.");
	if (!state->full_refresh && check_history_goes_on(state) == METHOD_FAIL)
		return METHOD_FAIL;
	if (differs(state, ASPECTS_OF_LAYOUT) && state->stored->is_partitioned)
		return METHOD_REPARTITION;
	return strongest_method(model->strategy, diff->aspects);
}

/* "forward" keeps the rows through any change beneath the query, sure or not. */
static ChangeMethod
method_going_forward(DecisionState *state)
{
	Aspects aspects = state->diff->aspects;
	Aspects rest = aspects & ~(ASPECTS_OF_LOGIC | ASPECT_OBJECTS | ASPECT_SERVER);

	if (!(aspects & ASPECTS_OF_LOGIC) &&
		(!(aspects & ASPECT_OBJECTS) || (aspects & ASPECT_SELECT_LIST)))
		return strongest_method(state->model->strategy, rest);
	if (!(aspects & ASPECTS_OF_LOGIC))
		state->change->differences = lappend(state->change->differences, OBJECTS_CHANGED);
	return Max(METHOD_FORWARD, strongest_method(state->model->strategy,
												rest & ~(ASPECT_SELECT_LIST | ASPECT_VARS)));
}

static ChangeMethod
method_for_mirror_table(DecisionState *state)
{
	const DefinitionDiff *diff = state->diff;
	const Model *model = state->model;
	ChangeMethod method = model->options.on_definition_change == ON_DEFINITION_FORWARD
							  ? method_going_forward(state)
							  : strongest_method(model->strategy, diff->aspects);

	if (diff->schema_diff.frame || needs_exact_columns(state) ||
		find_column(diff->columns, COLUMN_RETYPED) != NULL)
		return METHOD_REBUILD;
	if (method < METHOD_REBUILD && !state->full_refresh)
		return method;
	if (keeps_previous(state))
		return METHOD_REBUILD;

	/* A diff of the whole is one transaction anyway, and keeps the table. */
	return (model->strategy->planner != PLANNER_BATCHES && diff->columns == NIL) ||
				   state->stored->needs_row_changes
			   ? METHOD_RECOMPUTE
			   : METHOD_REBUILD;
}

static ChangeMethod
method_for_view(const DecisionState *state)
{
	ChangeMethod method = strongest_method(state->model->strategy, state->diff->aspects);
	bool is_new = state->diff->built == NULL;

	if (state->model->strategy->relkind == RELKIND_MATVIEW &&
		(is_new || (state->full_refresh && keeps_previous(state))))
		return METHOD_REBUILD;
	return is_new || state->full_refresh ? Max(method, METHOD_RECOMPUTE) : method;
}

static ChangeMethod
choose_method(DecisionState *state)
{
	Strategy strategy = state->model->strategy;
	const SchemaDiff *schema_diff = &state->diff->schema_diff;
	const char *policy;

	if (state->diff->built == NULL && !state->stored->are_history)
	{
		state->change->differences = list_make1("never built");
		state->change->columns = state->change->ignored = NIL;
		if (!strategy_has_table(strategy))
			return method_for_view(state);
		return schema_diff->frame || schema_diff->order || schema_diff->columns != NIL
				   ? METHOD_REBUILD
				   : METHOD_RECOMPUTE;
	}
	if ((policy = failing_policy(state)) != NULL)
		return refuse(state, psprintf("its option %s is \"fail\"", policy),
					  psprintf("Undo the change, set %s to another value, or run it with "
							   "full_refresh => true.",
							   policy));
	if (strategy->keeps_rows)
		return method_for_history(state);
	if (state->stored->are_history)
		return discard_history(state, state->full_refresh);
	return strategy_is_mirror_table(strategy) ? method_for_mirror_table(state)
											  : method_for_view(state);
}

/* A second version is built only where there are rows to serve meanwhile, and rows to build. */
static ChangeMethod
simplify_rebuild(const DecisionState *state, ChangeMethod method)
{
	const SchemaDiff *schema_diff = &state->diff->schema_diff;
	Strategy strategy = state->model->strategy;

	if (!strategy->stored && method == METHOD_RECOMPUTE)
		return state->stored->view_can_take_query ? METHOD_RECOMPUTE : METHOD_RECREATE;
	if (method != METHOD_REBUILD || (strategy->stored && !state->stored->is_blank))
		return method;
	return schema_diff->frame || schema_diff->order || schema_diff->columns != NIL ||
				   differs(state, ASPECT_STRATEGY) || !strategy_is_mirror_table(strategy)
			   ? METHOD_RECREATE
			   : METHOD_RECOMPUTE;
}

/* Cold rows may be the only copy too, and so may those that are due to be. */
static ChangeMethod
protect_cold_rows(DecisionState *state, ChangeMethod method)
{
	const StoredRows *stored = state->stored;
	const char *lost = find_column(state->diff->schema_diff.columns, COLUMN_GONE);

	if (method == METHOD_NONE || method == METHOD_FAIL)
		return method;
	if (stored->has_cold_rows && !stored->has_same_batches)
		return refuse(state, "its cold batches would have to be cut again",
					  "Undo the change. If the sources still have all rows, remove cold_storage, "
					  "backfill from '-infinity', and make the change again.");
	if (stored->due_rows_lost != NULL)
	{
		Refusal *refusal = &state->change->refusal;

		(void) refuse(state,
					  "rows that are due for cold storage would be cut into other batches, "
					  "and its sources may no longer give them",
					  "To keep the rows, undo the change of batches. To compute them again, run it "
					  "once without cold_storage.");
		refusal->detail = psprintf("%s %s", refusal->detail, stored->due_rows_lost);
		return METHOD_FAIL;
	}

	/* Added again it would be NULL, and the cold rows would be taken for undated ones. */
	if (stored->has_cold_times && stored->lacks_time_column)
		return refuse(state, "its table has lost the column that dates its cold rows",
					  "Give the column its old name back.");
	if (stored->has_cold_rows && method == METHOD_REBUILD && lost != NULL &&
		coerce_policy(state->model) != SCHEMA_SYNC_ALL_COLUMNS)
		return refuse(state, psprintf("its cold rows would lose column %s", quote_identifier(lost)),
					  "Keep the column in the query, or let it go with on_schema_change "
					  "\"sync_all_columns\". To rename it, rename the table's column too.");
	return method;
}

/* An append with no key compares whole rows, and looks them up by their watermark. */
static uint32
actions_for_append(const DecisionState *state)
{
	const BuiltDefinition *built = state->diff->built;
	const char *watermark = state->model->options.watermark;
	uint32 actions = ACTION_NOTE_UNFILLED;

	if (state->stored->recomputed != NIL)
		actions |= ACTION_NOTE_RECOMPUTED;
	if (state->stored->lack_watermark && state->diff->compiled->key == NIL &&
		(built->model.options.watermark == NULL ||
		 strcmp(built->model.options.watermark, watermark) != 0))
		actions |= ACTION_FILL_WATERMARK;
	return actions;
}

static uint32
choose_actions(const DecisionState *state, ChangeMethod method)
{
	Strategy strategy = state->model->strategy;
	bool is_first = state->diff->built == NULL;
	uint32 actions = 0;

	if (method == METHOD_FAIL)
		return 0;
	if (method != METHOD_NONE && state->stored->has_cold_times && !state->stored->has_same_batches)
		actions |= ACTION_OPEN_COLD_TIMES;
	if (strategy->only_inserts && !is_first && method_keeps_rows(method) && !state->full_refresh)
		actions |= actions_for_append(state);
	if (method >= METHOD_RECREATE)
		return actions;

	if (!strategy->stored && method == METHOD_RECOMPUTE)
		actions |= ACTION_REDEFINE_VIEW | ACTION_INVALIDATE;

	/* It may have been defined as a mirror at first. */
	if (is_first && strategy->keeps_rows)
		actions |= ACTION_REMOVE_GUARD;
	if (state->change->columns != NIL)
		actions |= ACTION_ALTER_COLUMNS | ACTION_INVALIDATE;
	return actions;
}

const DefinitionChange *
change_decide(const DefinitionDiff *diff, const StoredRows *stored, bool full_refresh)
{
	DefinitionChange *change = palloc(sizeof(DefinitionChange));
	const Model *model = diff->compiled->model;
	DecisionState state = {diff, stored, model, full_refresh, change};
	bool is_history = model->strategy->keeps_rows;

	*change = (DefinitionChange){.built = diff->built,
								 .hashes = diff->hashes,
								 .aspects = diff->aspects,
								 .differences = list_copy(diff->differences),
								 .columns = diff->columns,
								 .ignored = diff->ignored};
	if (stored == NULL)
		return change;

	change->method = choose_method(&state);
	if (full_refresh)
		change->differences = lappend(change->differences, "full refresh");
	if (change->method == METHOD_REBUILD || !strategy_has_table(model->strategy))
		change->columns = change->ignored = NIL;
	change->method = protect_cold_rows(&state, simplify_rebuild(&state, change->method));

	change->actions = choose_actions(&state, change->method);
	change->recomputed = stored->recomputed;
	change->reads_again = is_history && diff->built != NULL && diff->aspects != 0;
	change->outdates_rows = change->method != METHOD_NONE && method_keeps_rows(change->method) &&
							(!is_history || differs(&state, ASPECTS_OF_LOGIC));
	return change;
}
