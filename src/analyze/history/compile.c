/*
 * compile.c
 *	  The options of a history, resolved against its analyzed query.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "analyze/clock/volatile_columns.h"
#include "analyze/history/compile.h"
#include "analyze/option_sql.h"
#include "catalog/options/options.h"
#include "lineage/nodes/query_tree.h"
#include "util/json.h"
#include "util/strings.h"

static void
refuse(const Recipe *recipe, const char *option, const char *problem, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("option \"%s\" of model \"%s\" %s", option, recipe->model->name, problem),
			 errhint("%s", hint)));
}

/* The user's own filter, or a watermark that is the time of reading, may give each row only once.
 */
static void
check_rows_can_repeat(const Recipe *recipe, const Drift *drifts, int column)
{
	const Model *model = recipe->model;
	Drift watermark = drifts[recipe->history->watermark->column - 1];

	if (watermark.is_stamp || watermark.is_fleeting || recipe->history->own_filter ||
		option_value(model, "incremental_query") != NULL ||
		!option_is(model, "on_source_update", "replace"))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		 errmsg("model \"%s\" needs a unique_key, because column \"%s\" differs in each run",
				model->name, NameStr(TupleDescAttr(recipe->query->columns, column - 1)->attname)),
		 errdetail("Each run reads the rows at the mark, and would store them again."),
		 errhint("Give a unique_key, or select the columns that this one is made from too. To "
				 "store each reading, set the option on_source_update to \"append\".")));
}

/*
 * The rows at the mark are read by every run, and must not look new each time.  Where a key says
 * which rows are the same, a value that has moved with the clock is only an update.  Where none
 * does, such a value is left out too, unless it may be all that tells two rows apart.
 */
static void
resolve_unchecked(Recipe *recipe)
{
	HistoryRecipe *history = recipe->history;
	const Drift *drifts = drift_of_outputs(recipe->query->definition);
	bool would_double = recipe->model->strategy == STRATEGY_APPEND && history->key == NIL;
	int count = recipe->query->columns->natts;

	for (int column = 1; column <= count; column++)
	{
		Drift drift = drifts[column - 1];

		if (column == history->watermark->column || list_member_int(history->key, column))
			continue;
		if (drift.is_stamp ||
			(drift.is_fleeting && would_double && !drift_hides_values(drifts, count, column - 1)))
			recipe->unchecked = bms_add_member(recipe->unchecked, column);
		else if (drift.is_fleeting && would_double)
			check_rows_can_repeat(recipe, drifts, column);
		if (drift.may_be_unset)
			history->by_presence = bms_add_member(history->by_presence, column);
	}
}

bool
history_checks_by_default(const Recipe *recipe, int column)
{
	return !bms_is_member(column, recipe->unchecked) ||
		   bms_is_member(column, recipe->history->by_presence);
}

static void
resolve_watermark(Recipe *recipe)
{
	const Model *model = recipe->model;
	const List *columns = recipe_columns(recipe, "watermark");

	if (columns == NIL && watermark_grace(model) != NULL)
		refuse(recipe, "grace", "needs a watermark", "Name the column that it is counted on.");
	if (columns == NIL)
		return;
	recipe->history->watermark =
		watermark_resolve(model, recipe->query->columns, (AttrNumber) linitial_int(columns));
	resolve_unchecked(recipe);
}

static void
resolve_clauses(const Recipe *recipe)
{
	const Model *model = recipe->model;
	HistoryRecipe *history = recipe->history;
	TupleDesc columns = recipe->query->columns;
	const char *order = option_text(model, "dedup_order_by");
	const char *delete_when = option_text(model, "delete_when");
	List *predicates = NIL;
	ListCell *cell;

	if (order != NULL)
		history->order = clause_ordering("dedup_order_by", order, columns);
	else if (history->watermark != NULL && history->key != NIL &&
			 model->strategy != STRATEGY_DELETE_INSERT)
		history->order = psprintf("%s DESC NULLS LAST", quote_identifier(history->watermark->name));

	if (delete_when != NULL)
		history->delete_when = clause_condition("delete_when", delete_when, columns, ABOUT_NEW_ROW);
	foreach (cell, json_items(option_value(model, "incremental_predicates")))
		predicates =
			lappend(predicates,
					clause_condition("incremental_predicates", json_scalar(lfirst(cell)), columns,
									 model->strategy == STRATEGY_MERGE ? ABOUT_BOTH_ROWS
																	   : ABOUT_STORED_ROW));
	history->predicate = predicates != NIL ? text_join(predicates, " AND ") : NULL;
}

static void
resolve_merge(const Recipe *recipe)
{
	HistoryRecipe *history = recipe->history;
	const List *chosen = recipe_columns(recipe, "merge_update_columns");
	const List *excluded = recipe_columns(recipe, "merge_exclude_columns");

	if (chosen != NIL && excluded != NIL)
		refuse(recipe, "merge_update_columns", "cannot be combined with merge_exclude_columns",
			   "Keep one of the two.");
	if (!option_is(recipe->model, "hard_deletes", "ignore") &&
		!option_is(recipe->model, "hard_deletes", "delete"))
		refuse(recipe, "hard_deletes", "must be ignore or delete",
			   "Only a snapshot can close a row, or record that it went.");

	for (int column = 1; column <= recipe->query->columns->natts; column++)
	{
		if (list_member_int(history->key, column) || list_member_int(excluded, column) ||
			(chosen != NIL && !list_member_int(chosen, column)))
			continue;
		history->updated = lappend_int(history->updated, column);
		if (history_checks_by_default(recipe, column))
			history->checked = lappend_int(history->checked, column);
	}
}

/* Say which columns are unique in the table, and by which its rows are looked up. */
static void
resolve_look_up(Recipe *recipe)
{
	const HistoryRecipe *history = recipe->history;
	Strategy strategy = recipe->model->strategy;

	if (strategy == STRATEGY_SNAPSHOT ||
		(strategy == STRATEGY_DELETE_INSERT && history->order == NULL))
	{
		recipe->key = NIL;
		recipe->slice = history->key;
	}
	else if (strategy == STRATEGY_APPEND && history->key == NIL && history->watermark != NULL)
		recipe->slice = list_make1_int(history->watermark->column);
}

void
history_recipe_resolve(Recipe *recipe)
{
	const Model *model = recipe->model;
	const char *incremental_query = option_text(model, "incremental_query");
	HistoryRecipe *history = recipe->history = palloc0(sizeof(HistoryRecipe));

	/* One of the two is not analyzed by this run. */
	if (incremental_query != NULL)
	{
		(void) query_parse(model->query);
		(void) query_parse(incremental_query);
	}
	history->key = recipe->key;
	history->own_filter =
		recipe->query->uses_history || list_member_oid(recipe->query->relations, model->relid);
	history->partial = recipe->bindings != NULL && recipe->bindings->is_incremental &&
					   (history->own_filter || incremental_query != NULL);

	resolve_watermark(recipe);
	resolve_clauses(recipe);
	if (model->strategy == STRATEGY_MERGE)
		resolve_merge(recipe);
	if (model->strategy == STRATEGY_SNAPSHOT)
		snapshot_recipe_resolve(recipe);
	resolve_look_up(recipe);
}

Query *
history_select_columns_of(const Query *tree, const List *columns)
{
	Query *query = tree_select_from_query(copyObjectImpl(tree));
	const List *outputs = tree_outputs(tree);
	const ListCell *cell;

	foreach (cell, columns)
	{
		TargetEntry *output = list_nth(outputs, lfirst_int(cell) - 1);

		tree_add_output(query, (Expr *) makeVarFromTargetEntry(1, output), output->resname);
	}
	return query;
}

Query *
history_select_columns(const Recipe *recipe, const List *columns)
{
	return history_select_columns_of(recipe->query->tree, columns);
}

bool
history_rows_repeat(const Recipe *recipe)
{
	const List *key = recipe->history->key;
	const Drift *drifts = drift_of_outputs(recipe->query->definition);

	for (int column = 1; column <= recipe->query->columns->natts; column++)
	{
		if ((key != NIL ? list_member_int(key, column)
						: !bms_is_member(column, recipe->unchecked)) &&
			(drifts[column - 1].is_stamp || drifts[column - 1].is_fleeting))
			return false;
	}
	return true;
}

Recipe
history_as_compared(const Recipe *recipe)
{
	const HistoryRecipe *history = recipe->history;
	Strategy strategy = recipe->model->strategy;
	Recipe compared = *recipe;
	bool checks_some = strategy == STRATEGY_MERGE || history->checked != NIL ||
					   (strategy == STRATEGY_APPEND && history->key != NIL);

	compared.unchecked = bms_copy(recipe->unchecked);
	if (strategy == STRATEGY_SNAPSHOT)
		compared.key = history->key;
	for (int column = 1; checks_some && column <= recipe->query->columns->natts; column++)
	{
		if (!list_member_int(history->checked, column) && !list_member_int(history->key, column))
			compared.unchecked = bms_add_member(compared.unchecked, column);
	}
	return compared;
}

Query *
history_select_any_row(const Query *tree)
{
	Query *query = history_select_columns_of(tree, NIL);

	query->limitCount = (Node *) watermark_constant(INT8OID, Int64GetDatum(1));
	query->limitOption = LIMIT_OPTION_COUNT;
	return query;
}
