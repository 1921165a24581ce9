/*
 * compile.c
 *	  The options of a history, resolved against its analyzed query.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "analyze/clock/volatile_columns.h"
#include "analyze/history/compile.h"
#include "analyze/option_sql.h"
#include "lineage/nodes/query_tree.h"
#include "util/json.h"
#include "util/strings.h"

static void
refuse(const CompiledModel *compiled, const char *option, const char *problem, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("option \"%s\" of model \"%s\" %s", option, compiled->model->name, problem),
			 errhint("%s", hint)));
}

/* The user's own filter, or a watermark that is the time of reading, may give a row only once. */
static void
check_rows_can_repeat(const CompiledModel *compiled, const ColumnVolatility *volatilities,
					  int column)
{
	const Model *model = compiled->model;
	ColumnVolatility watermark = volatilities[compiled->history->watermark->column - 1];

	if (watermark.is_audit || watermark.is_volatile || compiled->history->own_filter ||
		model->options.incremental_query != NULL ||
		model->options.on_source_update != ON_SOURCE_UPDATE_REPLACE)
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		 errmsg("model \"%s\" needs a unique_key, because column \"%s\" differs in each run",
				model->name, NameStr(TupleDescAttr(compiled->query->columns, column - 1)->attname)),
		 errdetail("Each run reads the rows at the mark, and would store them again."),
		 errhint("Give a unique_key, or select the columns that this one is made from too. To "
				 "store each reading, set the option on_source_update to \"append\".")));
}

/*
 * Every run reads the rows at the high-water mark, and they must not look new each time.  So audit
 * columns are not compared.  Another volatile column is compared if there is a key, since a change
 * is then only an update.  With no key it is left out too, unless it may be all that tells two rows
 * apart.
 */
static void
resolve_unchecked(CompiledModel *compiled)
{
	HistoryInfo *history = compiled->history;
	const ColumnVolatility *volatilities = volatility_of_outputs(compiled->query->definition);
	bool would_double = compiled->model->strategy->only_inserts && history->key == NIL;
	int count = compiled->query->columns->natts;

	for (int column = 1; column <= count; column++)
	{
		ColumnVolatility volatility = volatilities[column - 1];

		if (column == history->watermark->column || list_member_int(history->key, column))
			continue;
		if (volatility.is_audit || (volatility.is_volatile && would_double &&
									!volatility_hides_values(volatilities, count, column - 1)))
			compiled->unchecked = bms_add_member(compiled->unchecked, column);
		else if (volatility.is_volatile && would_double)
			check_rows_can_repeat(compiled, volatilities, column);
		if (volatility.may_be_null)
			history->by_presence = bms_add_member(history->by_presence, column);
	}
}

bool
history_checks_by_default(const CompiledModel *compiled, int column)
{
	return !bms_is_member(column, compiled->unchecked) ||
		   bms_is_member(column, compiled->history->by_presence);
}

static void
resolve_watermark(CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const List *columns = compiled_columns(compiled, "watermark");

	if (columns == NIL && watermark_grace(model) != NULL)
		refuse(compiled, "grace", "needs a watermark", "Name the column that it is counted on.");
	if (columns == NIL)
		return;
	compiled->history->watermark =
		watermark_resolve(model, compiled->query->columns, (AttrNumber) linitial_int(columns));
	resolve_unchecked(compiled);
}

static void
resolve_clauses(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	HistoryInfo *history = compiled->history;
	TupleDesc columns = compiled->query->columns;
	const char *order = model->options.dedup_order_by;
	const char *delete_when = model->options.delete_when;
	List *predicates = NIL;
	ListCell *cell;

	if (order != NULL)
		history->order = option_sql_ordering("dedup_order_by", order, columns);
	else if (history->watermark != NULL && history->key != NIL && !model->strategy->replaces_groups)
		history->order = psprintf("%s DESC NULLS LAST", quote_identifier(history->watermark->name));

	if (delete_when != NULL)
		history->delete_when =
			option_sql_condition("delete_when", delete_when, columns, ABOUT_NEW_ROW);
	foreach (cell, json_items(model->options.incremental_predicates))
		predicates = lappend(
			predicates, option_sql_condition(
							"incremental_predicates", json_scalar(lfirst(cell)), columns,
							model->strategy->updates_rows ? ABOUT_BOTH_ROWS : ABOUT_STORED_ROW));
	history->predicate = predicates != NIL ? text_join(predicates, " AND ") : NULL;
}

static void
resolve_merge(const CompiledModel *compiled)
{
	HistoryInfo *history = compiled->history;
	const List *chosen = compiled_columns(compiled, "merge_update_columns");
	const List *excluded = compiled_columns(compiled, "merge_exclude_columns");

	if (chosen != NIL && excluded != NIL)
		refuse(compiled, "merge_update_columns", "cannot be combined with merge_exclude_columns",
			   "Keep one of the two.");
	if (compiled->model->options.hard_deletes != HARD_DELETES_IGNORE &&
		compiled->model->options.hard_deletes != HARD_DELETES_DELETE)
		refuse(compiled, "hard_deletes", "must be ignore or delete",
			   "Only a snapshot can close a row, or record that it went.");

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		if (list_member_int(history->key, column) || list_member_int(excluded, column) ||
			(chosen != NIL && !list_member_int(chosen, column)))
			continue;
		history->updated = lappend_int(history->updated, column);
		if (history_checks_by_default(compiled, column))
			history->checked = lappend_int(history->checked, column);
	}
}

/* Say which columns are unique in the table, and by which its rows are looked up. */
static void
resolve_look_up(CompiledModel *compiled)
{
	const HistoryInfo *history = compiled->history;
	Strategy strategy = compiled->model->strategy;

	if (strategy->keeps_versions || (strategy->replaces_groups && history->order == NULL))
	{
		compiled->key = NIL;
		compiled->slice = history->key;
	}
	else if (strategy->only_inserts && history->key == NIL && history->watermark != NULL)
		compiled->slice = list_make1_int(history->watermark->column);
}

void
history_info_resolve(CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const char *incremental_query = model->options.incremental_query;
	HistoryInfo *history = compiled->history = palloc0(sizeof(HistoryInfo));

	/* One of the two is not analyzed by this run. */
	if (incremental_query != NULL)
	{
		(void) query_parse(model->query);
		(void) query_parse(incremental_query);
	}
	history->key = compiled->key;
	history->own_filter =
		compiled->query->uses_history || list_member_oid(compiled->query->relations, model->relid);
	history->partial = compiled->macro_values != NULL && compiled->macro_values->is_incremental &&
					   (history->own_filter || incremental_query != NULL);

	resolve_watermark(compiled);
	resolve_clauses(compiled);
	if (model->strategy->updates_rows)
		resolve_merge(compiled);
	if (model->strategy->keeps_versions)
		snapshot_info_resolve(compiled);
	resolve_look_up(compiled);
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
history_select_columns(const CompiledModel *compiled, const List *columns)
{
	return history_select_columns_of(compiled->query->tree, columns);
}

bool
history_rows_repeat(const CompiledModel *compiled)
{
	const List *key = compiled->history->key;
	const ColumnVolatility *volatilities = volatility_of_outputs(compiled->query->definition);

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		if ((key != NIL ? list_member_int(key, column)
						: !bms_is_member(column, compiled->unchecked)) &&
			(volatilities[column - 1].is_audit || volatilities[column - 1].is_volatile))
			return false;
	}
	return true;
}

CompareSpec
history_compare_spec(const CompiledModel *compiled)
{
	const HistoryInfo *history = compiled->history;
	Strategy strategy = compiled->model->strategy;
	Bitmapset *ignored = bms_copy(compiled->unchecked);
	bool checks_some = strategy->updates_rows || history->checked != NIL ||
					   (strategy->only_inserts && history->key != NIL);

	for (int column = 1; checks_some && column <= compiled->query->columns->natts; column++)
	{
		if (!list_member_int(history->checked, column) && !list_member_int(history->key, column))
			ignored = bms_add_member(ignored, column);
	}
	return (CompareSpec){strategy->keeps_versions ? history->key : compiled->key, ignored};
}

Query *
history_select_any_row(const Query *tree)
{
	Query *query = history_select_columns_of(tree, NIL);

	query->limitCount = (Node *) watermark_constant(INT8OID, Int64GetDatum(1));
	query->limitOption = LIMIT_OPTION_COUNT;
	return query;
}
