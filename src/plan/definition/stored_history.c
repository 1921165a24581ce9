/*
 * stored_history.c
 *	  Whether a history's writer will still know its stored rows under a changed definition.
 *
 * A mirror is computed again, but a history's rows stay.  A row that is read again has to match its
 * old self: by its key or, in an append that has none, by all its values.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/options/parse.h"
#include "plan/definition/hashes.h"
#include "plan/definition/stored_rows.h"
#include "relation/columns.h"
#include "relation/target.h"
#include "slice/keys.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/strings.h"
#include "write/method/append_old_rows.h"
#include "write/method/history.h"

/* Lists of columns hold their names, as String. */
typedef struct StoredHistoryState
{
	const DefinitionDiff *diff;
	const char *stored; /* SQL for the rows that count, with the columns that they are to have */
	Rows *new_rows;		/* of the new query, once they were needed */
	Rows *old_rows;		/* of the built one; NULL unless it still means what it did */
} StoredHistoryState;

static List *
names_of(const CompiledModel *compiled, const List *columns)
{
	List *names = NIL;
	const ListCell *cell;

	foreach (cell, columns)
		names = lappend(
			names, makeString(NameStr(
					   TupleDescAttr(compiled->query->columns, lfirst_int(cell) - 1)->attname)));
	return names;
}

static char *
join_names(const List *names, const char *suffix, const char *separator)
{
	List *parts = NIL;
	const ListCell *cell;

	foreach (cell, names)
		parts = lappend(parts, psprintf("%s%s", quote_identifier(strVal(lfirst(cell))), suffix));
	return parts != NIL ? text_join(parts, separator) : "";
}

/* One value for some columns, whatever their types are. */
static char *
image_of(const List *names)
{
	return psprintf("ROW(%s)::pg_catalog.text COLLATE pg_catalog.\"C\"",
					join_names(names, "", ", "));
}

static char *
select_converted(const DefinitionDiff *diff, const List *names, const char *from)
{
	List *plain = NIL;
	const ListCell *cell;

	foreach (cell, names)
		plain = lappend(plain, strVal(lfirst(cell)));
	return psprintf("(SELECT %s FROM %s) t", columns_select_list(plain, diff->columns), from);
}

static char *
select_stored(const StoredHistoryState *state, const List *names)
{
	return select_converted(state->diff, names, state->stored);
}

/* Whether SQL gives a row.  It may read the table, incr_new and, if they are there, incr_old. */
static bool
finds_row(StoredHistoryState *state, const char *sql)
{
	const CompiledModel *compiled = state->diff->compiled;

	if (state->new_rows == NULL)
		state->new_rows = compiled_compute(compiled, (Slice){0});
	return target_run(compiled, psprintf("SELECT FROM (%s) found LIMIT 1", sql), NULL,
					  SQL_TABLES({"incr_new", state->new_rows},
								 {state->old_rows != NULL ? "incr_old" : NULL, state->old_rows}))
			   ->count > 0;
}

static bool
has_new_key(const DefinitionDiff *diff)
{
	const Model *model = diff->compiled->model;

	return model->options.unique_key != NIL && !model->strategy->replaces_partitions &&
		   (diff->built == NULL || (diff->aspects & (ASPECT_STRATEGY | ASPECT_KEY)));
}

static void
show_key(TupleTableSlot *key, void *shown)
{
	appendStringInfoString(shown, keys_show(key->tts_tupleDescriptor, key, NIL));
}

/* The unique index comes too late to say so, and in a partitioned table it has another column. */
static char *
find_repeated_key(const StoredHistoryState *state, const List *key)
{
	const char *sql = psprintf("SELECT * FROM %s GROUP BY %s"
							   " HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
							   select_stored(state, key), join_names(key, "", ", "));
	StringInfo shown = makeStringInfo();

	return sql_scan_tree(target_analyze(sql, NULL), NULL, show_key, shown) > 0 ? shown->data : NULL;
}

/* Whether some rows were stored without a value in a column of the query. */
static bool
is_late(const DefinitionDiff *diff, const Bitmapset *late, int column)
{
	const char *name = NameStr(TupleDescAttr(diff->compiled->query->columns, column - 1)->attname);

	return bms_is_member(column, late) ||
		   get_attnum(diff->compiled->model->relid, name) == InvalidAttrNumber ||
		   (diff->built != NULL && !hashes_have_column(diff->built->hashes, name));
}

/* A NULL is a value like any other where the query gives that very key. */
static char *
find_unfilled_key(StoredHistoryState *state, const List *key)
{
	const CompiledModel *compiled = state->diff->compiled;
	const Bitmapset *late = columns_added_late(compiled);
	const char *list = join_names(key, "", ", ");
	const ListCell *cell;

	foreach (cell, compiled->history->key)
	{
		char *name = strVal(list_nth(key, foreach_current_index(cell)));
		const char *unfilled = psprintf("SELECT * FROM %s WHERE %s IS NOT DISTINCT FROM NULL",
										select_stored(state, key), quote_identifier(name));

		if (is_late(state->diff, late, lfirst_int(cell)) &&
			target_run(compiled, psprintf("%s LIMIT 1", unfilled), NULL, NULL)->count > 0 &&
			finds_row(state, psprintf("%s EXCEPT SELECT %s FROM incr_new", unfilled, list)))
			return name;
	}
	return NULL;
}

/* The columns in which every stored row has the value that the built query gave it. */
static List *
comparable_columns(const DefinitionDiff *diff, const List *recomputed)
{
	const CompiledModel *compiled = diff->compiled;
	const HistoryInfo *history = compiled->history;
	const Bitmapset *late = columns_added_late(compiled);
	const Bitmapset *earlier = old_rows_recomputed(compiled);
	List *columns = NIL;

	for (int column = 1; column <= compiled->query->columns->natts; column++)
	{
		bool is_written =
			!compiled->model->strategy->updates_rows || list_member_int(history->updated, column);

		if (is_written && !is_late(diff, late, column) && !bms_is_member(column, earlier) &&
			!bms_is_member(column, compiled->unchecked))
			columns = lappend_int(columns, column);
	}
	return list_difference(names_of(compiled, list_union_int(history->key, columns)), recomputed);
}

/*
 * The names of the columns that may have another expression.  Without hashes of the values that
 * this major version made, the built text shows its own changes, and the hashes of columns the
 * others.
 */
static List *
changed_expressions(const DefinitionDiff *diff, Jsonb *remade)
{
	Jsonb *built = diff->built->hashes;
	List *names;

	if (diff->built->server / 10000 == built_definition_this_server() / 10000 &&
		json_get(json_root(built), HASH_VALUES) != NULL)
		return hashes_changed_columns(built, diff->hashes, HASH_VALUES);
	names = hashes_changed_columns(remade, diff->hashes, HASH_VALUES);
	if (hashes_differ(built, diff->hashes, HASH_ROWS))
		return names;
	return list_concat(names, hashes_changed_columns(built, diff->hashes, HASH_COLUMNS));
}

/* Those of them that are stored and compared. */
static List *
recomputed_columns(const DefinitionDiff *diff, Jsonb *remade)
{
	const CompiledModel *compiled = diff->compiled;
	List *names = NIL;
	ListCell *cell;

	foreach (cell, changed_expressions(diff, remade))
	{
		Form_pg_attribute column = column_find(compiled->query->columns, lfirst(cell));

		if (column != NULL && !is_late(diff, NULL, column->attnum) &&
			!bms_is_member(column->attnum, compiled->unchecked))
			names = list_append_unique(names, makeString(lfirst(cell)));
	}
	return names;
}

static void
compute_old_rows(void *arg)
{
	StoredHistoryState *state = arg;
	SavedContext scope = model_enter(&state->diff->built->model);

	state->old_rows = compiled_compute(stored_rows_old_model(state->diff), (Slice){0});
	scope_leave(scope);
}

static void
try_old_query(StoredHistoryState *state, Jsonb *remade)
{
	Jsonb *built = state->diff->built->hashes;
	ErrorData *error;

	if (remade == NULL || hashes_differ(built, remade, HASH_ROWS) ||
		hashes_differ(built, remade, HASH_COLUMNS) || hashes_differ(built, remade, HASH_OBJECTS))
		return;
	error = try_in_subxact(compute_old_rows, state);
	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
}

/*
 * Whether the query has a row that is not stored, and that agrees in the other columns with a
 * stored one that it lacks.  The old query, where it can tell, rules out those that have left the
 * source.
 */
static bool
gives_other_form(StoredHistoryState *state, const List *changed, const List *others)
{
	List *all = list_concat_copy(others, changed);
	const char *images = psprintf("SELECT %s AS others, %s", image_of(others), image_of(changed));
	const char *stored = psprintf("%s FROM %s", images, select_stored(state, all));
	const char *given = psprintf("%s FROM incr_new", images);
	const char *present = stored;

	if (state->old_rows != NULL)
		present = psprintf("%s INTERSECT %s FROM %s", stored, images,
						   select_converted(state->diff, all, "incr_old"));
	else if (others == NIL)
		return false;
	return finds_row(state, psprintf("SELECT others FROM (%s EXCEPT %s) old_form INTERSECT"
									 " SELECT others FROM (%s EXCEPT %s) new_form",
									 present, given, given, stored));
}

/* Whether no two rows, stored or given, differ only in the changed columns. */
static bool
others_identify(StoredHistoryState *state, const List *changed, const List *others)
{
	const char *test = psprintf("GROUP BY %s HAVING pg_catalog.count(DISTINCT %s)"
								" OPERATOR(pg_catalog.>) 1",
								image_of(others), image_of(changed));

	return !finds_row(state, psprintf("SELECT FROM %s %s UNION ALL SELECT FROM incr_new %s",
									  select_stored(state, list_concat_copy(others, changed)), test,
									  test));
}

/* A key's stored row would then count as newer than any that the source gives it for a while. */
static bool
watermark_falls(StoredHistoryState *state, const List *key, String *watermark)
{
	const char *name = quote_identifier(strVal(watermark));
	const char *latest =
		psprintf("SELECT %s AS key, pg_catalog.max(%s) AS mark", image_of(key), name);

	return finds_row(
		state, psprintf("SELECT FROM (%s FROM %s GROUP BY 1) s JOIN (%s FROM incr_new GROUP BY 1) n"
						" USING (key) WHERE n.mark OPERATOR(pg_catalog.<) s.mark",
						latest, select_stored(state, list_append_unique(list_copy(key), watermark)),
						latest));
}

/* The columns by which the writer finds the stored rows that a new one replaces; NIL for all. */
static List *
matching_columns(const CompiledModel *compiled)
{
	const JsonbValue *partitioning = compiled->model->options.partition_by;

	if (compiled->model->strategy->replaces_partitions)
		return list_make1(makeString(linitial(value_names(json_get(partitioning, "field")))));
	return names_of(compiled, compiled->history->key);
}

static void
compare_forms(StoredHistoryState *state, StoredRows *stored)
{
	const CompiledModel *compiled = state->diff->compiled;
	const Watermark *watermark = compiled->history->watermark;
	Jsonb *remade = hashes_remake(state->diff->built);
	List *recomputed = recomputed_columns(state->diff, remade);
	List *key = matching_columns(compiled);
	List *changed = key != NIL ? list_intersection(key, recomputed) : recomputed;
	List *others = comparable_columns(state->diff, recomputed);
	String *mark = watermark != NULL ? makeString(pstrdup(watermark->name)) : NULL;

	if (changed == NIL)
	{
		stored->watermark_falls = mark != NULL && list_member(recomputed, mark) &&
								  (compiled->model->strategy->updates_rows ||
								   compiled->model->strategy->keeps_versions) &&
								  watermark_falls(state, key, mark);
		return;
	}
	try_old_query(state, remade);
	if (key != NIL && state->old_rows != NULL)
		others = list_intersection(key, others);
	if (!gives_other_form(state, changed, others))
		return;
	stored->recomputed = changed;
	stored->known_without_them = key == NIL && mark != NULL && !list_member(changed, mark) &&
								 others_identify(state, changed, others);
}

/*
 * The columns that a key has gained, if a stored row has other values in them than the query gives
 * for its old key and its watermark; or NIL.  They were filled wrongly, or were never updated.
 */
static List *
find_outdated_key(StoredHistoryState *state, const List *key)
{
	const CompiledModel *compiled = state->diff->compiled;
	const Watermark *watermark = compiled->history->watermark;
	List *known = NIL;
	List *gained;
	ListCell *cell;

	foreach (cell, state->diff->built->model.options.unique_key)
	{
		if (column_find(compiled->query->columns, lfirst(cell)) == NULL)
			return NIL;
		known = lappend(known, makeString(lfirst(cell)));
	}
	gained = list_difference(key, known);
	if (known == NIL || gained == NIL)
		return NIL;
	if (watermark != NULL && !is_late(state->diff, NULL, watermark->column))
		known = list_difference(list_append_unique(known, makeString(pstrdup(watermark->name))),
								gained);
	return gives_other_form(state, gained, known) ? gained : NIL;
}

void
stored_history_read(const DefinitionDiff *diff, StoredRows *stored)
{
	const CompiledModel *compiled = diff->compiled;
	Strategy strategy = compiled->model->strategy;
	StoredHistoryState state = {
		diff, psprintf("%s t WHERE %s", sql_relation_name(compiled->model->relid),
					   strategy->keeps_versions ? snapshot_is_open(compiled) : "true")};

	if (has_new_key(diff))
	{
		List *key = names_of(compiled, compiled->history->key);

		stored->unfilled_key = find_unfilled_key(&state, key);
		if (strategy->keeps_versions || (compiled->key != NIL && !strategy->only_inserts))
			stored->repeated_key = find_repeated_key(&state, key);
		if (diff->built != NULL && stored->unfilled_key == NULL)
			stored->recomputed = find_outdated_key(&state, key);
	}
	if (stored->recomputed == NIL &&
		(diff->aspects & (ASPECTS_OF_LOGIC | ASPECT_OBJECTS | ASPECT_SERVER | ASPECT_BATCHES)))
		compare_forms(&state, stored);
	if (state.new_rows != NULL)
		rows_free(state.new_rows);
	if (state.old_rows != NULL)
		rows_free(state.old_rows);
}
