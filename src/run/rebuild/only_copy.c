/*
 * only_copy.c
 *	  Finding stored rows that no run could compute again.
 *
 * Two versions may have other columns and types, so their rows are compared as text, in the columns
 * that both have.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/state/batch_state.h"
#include "catalog/state/cold.h"
#include "plan/definition/change.h"
#include "relation/relation.h"
#include "relation/target.h"
#include "run/rebuild/only_copy.h"
#include "util/scope.h"
#include "util/strings.h"

typedef struct OnlyCopyState
{
	const Model *version;		   /* with the definition that it was built from */
	const Model *other;			   /* NULL if it is no history, and so keeps no row */
	const CompiledModel *compiled; /* this and the next are NULL if the query fails */
	Rows *result;
} OnlyCopyState;

bool
only_copy_is_possible(const Model *version)
{
	if (change_holds_history(version))
		return model_relation_is_table(version->relid) && !model_relation_is_blank(version);
	if (version->options.cold_storage != NULL)
		return batch_state_row_count(version->version_id, RANGE_ALL) > 0;
	return cold_row_count(version->version_id, cold_read(version->version_id, COLD_CLOSED)) > 0 ||
		   cold_row_count(version->version_id, cold_read(version->version_id, COLD_REOPENED)) > 0;
}

static const Model *
as_built(const Model *version)
{
	const BuiltDefinition *built = built_definition_read(version);

	return built != NULL ? &built->model : version;
}

static void
compute_result(void *arg)
{
	OnlyCopyState *state = arg;
	MacroValues *macro_values = palloc0(sizeof(MacroValues));

	macro_values->run_started_at = GetCurrentTimestamp();
	macro_values->vars = state->version->options.vars;
	state->compiled = model_compile(state->version, macro_values);
	state->result = sql_collect_tree(state->compiled->query->tree, NULL);
}

static bool
is_in_both(const OnlyCopyState *state, const char *name)
{
	return get_attnum(state->version->relid, name) > 0 &&
		   (state->other == NULL || get_attnum(state->other->relid, name) > 0);
}

/* The names of the columns that make two rows differ. */
static List *
compared_columns(const OnlyCopyState *state)
{
	Relation table = table_open(state->version->relid, AccessShareLock);
	TupleDesc desc =
		state->result != NULL ? state->compiled->query->columns : RelationGetDescr(table);
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		char *name = pstrdup(NameStr(TupleDescAttr(desc, i)->attname));

		if (is_in_both(state, name) &&
			(state->result == NULL || !bms_is_member(i + 1, state->compiled->unchecked)))
			names = lappend(names, name);
	}
	table_close(table, NoLock);
	return names;
}

static char *
row_text(const char *alias, const List *names)
{
	List *values = NIL;
	const ListCell *cell;

	foreach (cell, names)
		values = lappend(values, psprintf("%s.%s", alias, quote_identifier(lfirst(cell))));
	return psprintf("ROW(%s)::text COLLATE \"C\"", text_join(values, ", "));
}

static char *
rows_of(const char *table, const List *names)
{
	return psprintf("SELECT %s FROM %s t", row_text("t", names), table);
}

static bool
has_type_in_both(const OnlyCopyState *state, const char *name)
{
	Oid own = state->version->relid;
	Oid other = state->other->relid;

	return is_in_both(state, name) &&
		   get_atttype(own, get_attnum(own, name)) == get_atttype(other, get_attnum(other, name));
}

/* A merge keeps only the latest row of a key.  So a row t is not lost if one as late is there. */
static char *
is_not_replaced(const OnlyCopyState *state)
{
	const List *key = state->version->options.unique_key;
	const char *watermark = state->version->options.watermark;
	const char *same_key = psprintf("%s = %s", row_text("s", key), row_text("t", key));
	List *conditions = list_make1("true");
	const ListCell *cell;

	if (!state->version->strategy->updates_rows)
		return "true";
	foreach (cell, key)
	{
		if (!is_in_both(state, lfirst(cell)))
			return "true";
	}
	if (state->result != NULL)
		conditions = lappend(conditions,
							 psprintf("NOT EXISTS (SELECT FROM incr_rows s WHERE %s)", same_key));
	if (state->other != NULL && watermark != NULL && has_type_in_both(state, watermark))
		conditions =
			lappend(conditions, psprintf("NOT EXISTS (SELECT FROM %s s WHERE %s AND s.%s >= t.%s)",
										 sql_relation_name(state->other->relid), same_key,
										 quote_identifier(watermark), quote_identifier(watermark)));
	return text_join(conditions, " AND ");
}

/* A row that is both in the other version and in the query's result stands for one stored row. */
static int64
count_rest(const OnlyCopyState *state)
{
	const List *names = compared_columns(state);
	const char *none = "SELECT NULL::text WHERE false";
	const char *held =
		state->other != NULL ? rows_of(sql_relation_name(state->other->relid), names) : none;
	const char *given = state->result != NULL ? rows_of("incr_rows", names) : none;
	const char *sql = psprintf("%s WHERE %s EXCEPT ALL (%s UNION ALL (%s EXCEPT ALL %s))",
							   rows_of(sql_relation_name(state->version->relid), names),
							   is_not_replaced(state), held, given, held);
	SavedContext scope = scope_enter(state->version->owner);
	int64 count = (int64) sql_scan_tree(
		target_analyze(sql, state->result),
		state->result != NULL ? SQL_TABLES({"incr_rows", state->result}) : NULL, NULL, NULL);

	scope_leave(scope);
	return count;
}

int64
only_copy_count(const Model *version, const Model *other)
{
	OnlyCopyState state = {as_built(version), as_built(other)->strategy->keeps_rows ? other : NULL};
	SavedContext scope;
	int64 count;

	if (!state.version->strategy->keeps_rows)
		return 0;
	scope = model_enter(state.version);

	/* The query of a snapshot gives no version again. */
	if (!state.version->strategy->keeps_versions)
	{
		ErrorData *error = try_in_subxact(compute_result, &state);

		if (error != NULL && failure_is_contention(error))
			ReThrowError(error);
	}
	count = count_rest(&state);
	if (state.result != NULL)
		rows_free(state.result);
	scope_leave(scope);
	return count;
}
