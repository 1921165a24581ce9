/*
 * decide.c
 *	  What follows from a changed definition.
 *
 * A table gives the remedy for each aspect, and the strongest wins.  The model's policies then move
 * that, and what is known of the stored rows turns it into a refusal where rows would be lost or
 * doubled.
 */
#include "postgres.h"

#include "analyze/coerce.h"
#include "analyze/history/compile.h"
#include "catalog/options/options.h"
#include "plan/definition/decide.h"
#include "relation/columns.h"

#define NONE REMEDY_NONE
#define FORWARD REMEDY_FORWARD
#define RECOMPUTE REMEDY_RECOMPUTE
#define REBUILD REMEDY_REBUILD
#define RELAYOUT REMEDY_RELAYOUT

typedef struct Rule
{
	Aspects aspects;
	Remedy history;
	Remedy mirror_table;
	Remedy materialized_view; /* which holds its query, so another query needs a new one */
	Remedy view;
} Rule;

/* ASPECT_BEGIN is left to the planning of batches. */
static const Rule rules[] = {
	{ASPECT_STRATEGY, FORWARD, REBUILD, RECOMPUTE, RECOMPUTE},
	{ASPECT_RELATION, RELAYOUT, REBUILD, REBUILD, REBUILD},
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
	Change *change;
} DecisionState;

static Remedy
strongest_remedy(Strategy strategy, Aspects aspects)
{
	Remedy strongest = REMEDY_NONE;

	for (const Rule *rule = rules; rule < rules + lengthof(rules); rule++)
	{
		Remedy remedy = strategy_in(strategy, FOR_HISTORIES)	   ? rule->history
						: strategy_in(strategy, FOR_MIRROR_TABLES) ? rule->mirror_table
						: strategy == STRATEGY_MATERIALIZED_VIEW   ? rule->materialized_view
																   : rule->view;

		if (aspects & rule->aspects)
			strongest = Max(strongest, remedy);
	}
	return strongest;
}

static bool
differs(const DecisionState *state, Aspects aspects)
{
	return (state->diff->aspects & aspects) != 0;
}

static Remedy
refuse_with(DecisionState *state, Refusal refusal)
{
	state->change->refusal = refusal;
	return REMEDY_FAIL;
}

static Remedy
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
	if (differs(state, ASPECT_COLUMNS) && conform_policy(model) == SCHEMA_FAIL)
		return "on_schema_change";
	if (differs(state, ASPECTS_OF_LOGIC) && option_is(model, "on_definition_change", "fail"))
		return "on_definition_change";
	if (differs(state, ASPECTS_OF_LAYOUT) && option_is(model, "on_configuration_change", "fail"))
		return "on_configuration_change";
	return NULL;
}

static bool
keeps_previous(const DecisionState *state)
{
	return option_value(state->model, "keep_previous") != NULL;
}

/* The name of the first of some ColumnChange that has a fate; or NULL. */
static const char *
find_column(const List *columns, ColumnFate fate)
{
	const ListCell *cell;

	foreach (cell, columns)
	{
		if (((const ColumnChange *) lfirst(cell))->fate == fate)
			return ((const ColumnChange *) lfirst(cell))->name;
	}
	return NULL;
}

/* Whether the table has to get just the query's columns. */
static bool
needs_exact_columns(const DecisionState *state)
{
	return (differs(state, ASPECT_COLUMNS) &&
			conform_policy(state->model) == SCHEMA_FULL_REFRESH) ||
		   (state->full_refresh && state->diff->misfit.columns != NIL);
}

/* The rows of a history may be the only copy. */
static Remedy
discard_history(DecisionState *state, bool asked)
{
	const Model *model = state->model;
	const Model *old = state->diff->built != NULL ? &state->diff->built->model : model;

	if (old->strategy == STRATEGY_SNAPSHOT || option_is(model, "full_refresh", "false") ||
		(!strategy_in(model->strategy, FOR_HISTORIES) && option_is(old, "full_refresh", "false")))
		return refuse(state, "that would discard its history",
					  "Undo the change. To start again, drop the model and define it anew.");
	if (!asked)
		return refuse(state, "that would discard its history",
					  "To go on, run it alone with full_refresh => true.");
	state->change->discards_history = !state->stored->is_blank;
	return REMEDY_REBUILD;
}

/* The definition is as it was built, so the table had these columns once. */
static bool
lost_key_column(const DefinitionDiff *diff)
{
	const Recipe *recipe = diff->recipe;
	const ListCell *cell;

	if (diff->built == NULL || !model_same_definition(recipe->model, &diff->built->model))
		return false;
	foreach (cell, diff->columns)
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

/* In new columns all versions of a snapshot would count as open, and the old ones might go. */
static const char *
new_meta_column(const DefinitionDiff *diff)
{
	MetaColumn last = META_VALID_TO;

	if (diff->built == NULL || diff->recipe->model->strategy != STRATEGY_SNAPSHOT)
		return NULL;
	if (option_is(&diff->built->model, "hard_deletes", "new_record"))
		last = META_IS_DELETED;
	for (MetaColumn meta = 0; meta <= last; meta++)
	{
		Form_pg_attribute column = diff->recipe->history->meta[meta];
		const ColumnChange *change =
			column != NULL ? columns_find_change(diff->columns, NameStr(column->attname)) : NULL;

		if (change != NULL && change->fate == COLUMN_NEW)
			return change->name;
	}
	return NULL;
}

/* REMEDY_FAIL unless the writer can take the stored rows for ones that the new options made. */
static Remedy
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
	return REMEDY_NONE;
}

static Remedy
remedy_for_history(DecisionState *state)
{
	const DefinitionDiff *diff = state->diff;
	const Model *model = state->model;

	if (!state->stored->are_history)
		return REMEDY_REBUILD;
	if (diff->built != NULL && differs(state, ASPECT_STRATEGY) &&
		(model->strategy == STRATEGY_SNAPSHOT || diff->built->model.strategy == STRATEGY_SNAPSHOT))
		return discard_history(state, state->full_refresh);
	if (needs_exact_columns(state) ||
		(differs(state, ASPECTS_OF_LOGIC) && option_is(model, "on_definition_change", "rebuild")) ||
		(state->full_refresh && (diff->misfit.frame || keeps_previous(state))))
		return discard_history(state, true);
	if (lost_key_column(diff))
		return refuse(state, "its table has lost a column that its stored rows are known by",
					  "Give the column its old name back.");
	if (find_column(diff->columns, COLUMN_RETYPED) != NULL &&
		conform_policy(model) != SCHEMA_SYNC_ALL_COLUMNS)
		return refuse(
			state, "the new type does not hold all values of the old one",
			"Cast the column to its old type in the query, or give it another name. With "
			"on_schema_change \"sync_all_columns\", it is converted if no value changes.");
	if (!state->full_refresh && check_history_goes_on(state) == REMEDY_FAIL)
		return REMEDY_FAIL;
	if (differs(state, ASPECTS_OF_LAYOUT) && state->stored->is_partitioned)
		return REMEDY_RELAYOUT;
	return strongest_remedy(model->strategy, diff->aspects);
}

/* "forward" keeps the rows through any change beneath the query, sure or not. */
static Remedy
remedy_going_forward(DecisionState *state)
{
	Aspects aspects = state->diff->aspects;
	Aspects rest = aspects & ~(ASPECTS_OF_LOGIC | ASPECT_OBJECTS | ASPECT_SERVER);

	if (!(aspects & ASPECTS_OF_LOGIC) &&
		(!(aspects & ASPECT_OBJECTS) || (aspects & ASPECT_SELECT_LIST)))
		return strongest_remedy(state->model->strategy, rest);
	if (!(aspects & ASPECTS_OF_LOGIC))
		state->change->differences = lappend(state->change->differences, OBJECTS_CHANGED);
	return Max(REMEDY_FORWARD, strongest_remedy(state->model->strategy,
												rest & ~(ASPECT_SELECT_LIST | ASPECT_VARS)));
}

static Remedy
remedy_for_mirror_table(DecisionState *state)
{
	const DefinitionDiff *diff = state->diff;
	const Model *model = state->model;
	Remedy remedy = option_is(model, "on_definition_change", "forward")
						? remedy_going_forward(state)
						: strongest_remedy(model->strategy, diff->aspects);

	if (diff->misfit.frame || needs_exact_columns(state) ||
		find_column(diff->columns, COLUMN_RETYPED) != NULL)
		return REMEDY_REBUILD;
	if (remedy < REMEDY_REBUILD && !state->full_refresh)
		return remedy;
	if (keeps_previous(state))
		return REMEDY_REBUILD;

	/* A diff of the whole is one transaction anyway, and keeps the table. */
	return (model->strategy != STRATEGY_MICROBATCH && diff->columns == NIL) ||
				   state->stored->needs_row_changes
			   ? REMEDY_RECOMPUTE
			   : REMEDY_REBUILD;
}

static Remedy
remedy_for_view(const DecisionState *state)
{
	Remedy remedy = strongest_remedy(state->model->strategy, state->diff->aspects);
	bool is_new = state->diff->built == NULL;

	if (state->model->strategy == STRATEGY_MATERIALIZED_VIEW &&
		(is_new || (state->full_refresh && keeps_previous(state))))
		return REMEDY_REBUILD;
	return is_new || state->full_refresh ? Max(remedy, REMEDY_RECOMPUTE) : remedy;
}

static Remedy
choose_remedy(DecisionState *state)
{
	Strategy strategy = state->model->strategy;
	const Misfit *misfit = &state->diff->misfit;
	const char *policy;

	if (state->diff->built == NULL && !state->stored->are_history)
	{
		state->change->differences = list_make1("never built");
		state->change->columns = state->change->ignored = NIL;
		if (!strategy_in(strategy, FOR_TABLES))
			return remedy_for_view(state);
		return misfit->frame || misfit->order || misfit->columns != NIL ? REMEDY_REBUILD
																		: REMEDY_RECOMPUTE;
	}
	if ((policy = failing_policy(state)) != NULL)
		return refuse(state, psprintf("its option %s is \"fail\"", policy),
					  psprintf("Undo the change, set %s to another value, or run it with "
							   "full_refresh => true.",
							   policy));
	if (strategy_in(strategy, FOR_HISTORIES))
		return remedy_for_history(state);
	if (state->stored->are_history)
		return discard_history(state, state->full_refresh);
	return strategy_in(strategy, FOR_MIRROR_TABLES) ? remedy_for_mirror_table(state)
													: remedy_for_view(state);
}

/* A second version is built only where there are rows to serve meanwhile, and rows to build. */
static Remedy
simplify_rebuild(const DecisionState *state, Remedy remedy)
{
	const Misfit *misfit = &state->diff->misfit;
	Strategy strategy = state->model->strategy;

	if (!strategy_in(strategy, FOR_STORED) && remedy == REMEDY_RECOMPUTE)
		return state->stored->view_can_take_query ? REMEDY_RECOMPUTE : REMEDY_REPLACE;
	if (remedy != REMEDY_REBUILD || (strategy_in(strategy, FOR_STORED) && !state->stored->is_blank))
		return remedy;
	return misfit->frame || misfit->order || misfit->columns != NIL ||
				   differs(state, ASPECT_STRATEGY) || !strategy_in(strategy, FOR_MIRROR_TABLES)
			   ? REMEDY_REPLACE
			   : REMEDY_RECOMPUTE;
}

/* Cold rows may be the only copy too, and so may those that are due to be. */
static Remedy
protect_cold_rows(DecisionState *state, Remedy remedy)
{
	const StoredRows *stored = state->stored;
	const char *lost = find_column(state->diff->misfit.columns, COLUMN_GONE);

	if (remedy == REMEDY_NONE || remedy == REMEDY_FAIL)
		return remedy;
	if (stored->has_cold_rows && !stored->has_same_batches)
		return refuse(state, "its cold batches would have to be cut anew",
					  "Undo the change. If the sources still have all rows, remove cold_storage, "
					  "backfill from '-infinity', and make the change again.");
	if (stored->due_rows_lost != NULL)
	{
		Refusal *refusal = &state->change->refusal;

		(void) refuse(state,
					  "rows that are due for cold storage would be cut into other batches, "
					  "and its sources may no longer give them",
					  "To keep the rows, undo the change of batches. To compute them anew, run it "
					  "once without cold_storage.");
		refusal->detail = psprintf("%s %s", refusal->detail, stored->due_rows_lost);
		return REMEDY_FAIL;
	}

	/* Added anew it would be NULL, and the cold rows would be taken for undated ones. */
	if (stored->has_cold_times && stored->lacks_time_column)
		return refuse(state, "its table has lost the column that dates its cold rows",
					  "Give the column its old name back.");
	if (stored->has_cold_rows && remedy == REMEDY_REBUILD && lost != NULL &&
		conform_policy(state->model) != SCHEMA_SYNC_ALL_COLUMNS)
		return refuse(state, psprintf("its cold rows would lose column %s", quote_identifier(lost)),
					  "Keep the column in the query, or let it go with on_schema_change "
					  "\"sync_all_columns\". To rename it, rename the table's column too.");
	return remedy;
}

/* An append with no key compares whole rows, and looks them up by their watermark. */
static uint32
actions_for_append(const DecisionState *state)
{
	const Build *built = state->diff->built;
	const char *watermark = option_text(state->model, "watermark");
	uint32 actions = ACTION_NOTE_UNFILLED;

	if (state->stored->recomputed != NIL)
		actions |= ACTION_NOTE_RECOMPUTED;
	if (state->stored->lack_watermark && state->diff->recipe->key == NIL &&
		!option_is(&built->model, "watermark", watermark))
		actions |= ACTION_FILL_WATERMARK;
	return actions;
}

static uint32
choose_actions(const DecisionState *state, Remedy remedy)
{
	Strategy strategy = state->model->strategy;
	bool is_first = state->diff->built == NULL;
	uint32 actions = 0;

	if (remedy == REMEDY_FAIL)
		return 0;
	if (remedy != REMEDY_NONE && state->stored->has_cold_times && !state->stored->has_same_batches)
		actions |= ACTION_OPEN_COLD_TIMES;
	if (strategy == STRATEGY_APPEND && !is_first && remedy_keeps_rows(remedy) &&
		!state->full_refresh)
		actions |= actions_for_append(state);
	if (remedy >= REMEDY_REPLACE)
		return actions;

	if (!strategy_in(strategy, FOR_STORED) && remedy == REMEDY_RECOMPUTE)
		actions |= ACTION_REDEFINE_VIEW | ACTION_INVALIDATE;

	/* It may have been defined as a mirror at first. */
	if (is_first && strategy_in(strategy, FOR_HISTORIES))
		actions |= ACTION_REMOVE_GUARD;
	if (state->change->columns != NIL)
		actions |= ACTION_ALTER_COLUMNS | ACTION_INVALIDATE;
	return actions;
}

const Change *
change_decide(const DefinitionDiff *diff, const StoredRows *stored, bool full_refresh)
{
	Change *change = palloc(sizeof(Change));
	const Model *model = diff->recipe->model;
	DecisionState state = {diff, stored, model, full_refresh, change};
	bool is_history = strategy_in(model->strategy, FOR_HISTORIES);

	*change = (Change){.built = diff->built,
					   .hashes = diff->hashes,
					   .aspects = diff->aspects,
					   .differences = list_copy(diff->differences),
					   .columns = diff->columns,
					   .ignored = diff->ignored};
	if (stored == NULL)
		return change;

	change->remedy = choose_remedy(&state);
	if (full_refresh)
		change->differences = lappend(change->differences, "full refresh");
	if (change->remedy == REMEDY_REBUILD || !strategy_in(model->strategy, FOR_TABLES))
		change->columns = change->ignored = NIL;
	change->remedy = protect_cold_rows(&state, simplify_rebuild(&state, change->remedy));

	change->actions = choose_actions(&state, change->remedy);
	change->recomputed = stored->recomputed;
	change->reads_again = is_history && diff->built != NULL && diff->aspects != 0;
	change->outdates_rows = change->remedy != REMEDY_NONE && remedy_keeps_rows(change->remedy) &&
							(!is_history || differs(&state, ASPECTS_OF_LOGIC));
	return change;
}
