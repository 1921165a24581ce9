/*
 * snapshot.c
 *	  The options of a snapshot: what makes a new version, and the columns that date one.
 */
#include "postgres.h"

#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "analyze/history/compile.h"
#include "catalog/options/parse.h"
#include "lineage/nodes/column_types.h"
#include "util/json.h"

static const char *const meta_keys[] = {
	[META_VALID_FROM] = "valid_from", [META_VALID_TO] = "valid_to",
	[META_IS_DELETED] = "is_deleted", [META_SCD_ID] = "scd_id",
	[META_UPDATED_AT] = "updated_at",
};

static Form_pg_attribute
find_column(TupleDesc columns, const char *name)
{
	return name != NULL ? column_find(columns, name) : NULL;
}

/* A new version of the model has the meta columns of the live one. */
static Oid
stored_type(const Model *model, const char *name)
{
	const Model *live =
		model->version_state == VERSION_LIVE ? model : model_by_id(model->model_id, VERSION_LIVE);
	AttrNumber column = live != NULL ? get_attnum(live->relid, name) : InvalidAttrNumber;

	return column > 0 ? get_atttype(live->relid, column) : InvalidOid;
}

/* NULL if the column is not kept.  A table that dbt built keeps dbt's columns. */
static const char *
meta_name(const CompiledModel *compiled, MetaColumn meta)
{
	const Model *model = compiled->model;
	JsonbValue *given = json_get(model->options.snapshot_meta_column_names, meta_keys[meta]);
	const char *dbt_name = psprintf("dbt_%s", meta_keys[meta]);
	const char *name = given != NULL ? linitial(value_names(given)) : meta_keys[meta];
	bool is_free = find_column(compiled->given, name) == NULL;

	if (given == NULL && OidIsValid(stored_type(model, dbt_name)) &&
		find_column(compiled->given, dbt_name) == NULL)
		return dbt_name;
	if (meta == META_IS_DELETED && model->options.hard_deletes != HARD_DELETES_NEW_RECORD)
		return is_free && OidIsValid(stored_type(model, name)) ? name : NULL;
	if (meta > META_IS_DELETED && given == NULL)
		return NULL;
	if (!is_free)
		ereport(
			ERROR,
			(errcode(ERRCODE_DUPLICATE_COLUMN),
			 errmsg("the query of snapshot \"%s\" has a column named \"%s\"", model->name, name),
			 errdetail("The snapshot keeps a column of that name itself."),
			 errhint("Rename one of them, with AS or with snapshot_meta_column_names.")));
	return name;
}

static bool
can_hold_times(Oid type)
{
	return axis_accepts_type(getBaseType(type)) || TypeCategory(type) == TYPCATEGORY_STRING;
}

static Oid
meta_type(const CompiledModel *compiled, MetaColumn meta, const char *name)
{
	Form_pg_attribute updated_at =
		find_column(compiled->given, compiled->model->options.updated_at);
	Oid stored = stored_type(compiled->model, name);

	if (OidIsValid(stored) && meta <= META_VALID_TO && !can_hold_times(stored))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("column \"%s\" of snapshot \"%s\" cannot be of type %s", name,
							   compiled->model->name, format_type_be(stored)),
						errdetail("It dates the versions, so it must be a date, a timestamp or a "
								  "timestamptz."),
						errhint("Convert it with ALTER TABLE, or name another column in "
								"snapshot_meta_column_names.")));
	if (OidIsValid(stored))
		return stored;
	if (meta == META_IS_DELETED)
		return BOOLOID;
	if (meta == META_SCD_ID)
		return TEXTOID;
	return updated_at != NULL && getBaseType(updated_at->atttypid) == TIMESTAMPOID ? TIMESTAMPOID
																				   : TIMESTAMPTZOID;
}

TupleDesc
snapshot_meta_columns(const CompiledModel *compiled)
{
	const char *names[META_COLUMNS];
	TupleDesc desc;
	int count = 0;

	for (MetaColumn meta = 0; meta < META_COLUMNS; meta++)
	{
		names[meta] = meta_name(compiled, meta);
		count += names[meta] != NULL;
	}
	desc = CreateTemplateTupleDesc(count);
	count = 0;
	for (MetaColumn meta = 0; meta < META_COLUMNS; meta++)
	{
		if (names[meta] != NULL)
			TupleDescInitEntry(desc, (AttrNumber) ++count, names[meta],
							   meta_type(compiled, meta, names[meta]), -1, 0);
	}
	return desc;
}

static AttrNumber
resolve_updated_at(const CompiledModel *compiled)
{
	const List *columns = compiled_columns(compiled, "updated_at");
	Form_pg_attribute column;

	if (columns == NIL)
		return InvalidAttrNumber;
	column = TupleDescAttr(compiled->query->columns, linitial_int(columns) - 1);
	if (!axis_accepts_type(getBaseType(column->atttypid)))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("updated_at column \"%s\" cannot be of type %s",
							   NameStr(column->attname), format_type_be(column->atttypid)),
						errdetail("It must be a date, a timestamp or a timestamptz."),
						errhint("Convert it in the query, or name it in check_cols.")));
	return (AttrNumber) linitial_int(columns);
}

/* The key is always among them, so that there is one. */
static List *
resolve_checked(const CompiledModel *compiled)
{
	const List *names = compiled->model->options.check_cols;
	const List *excluded = compiled_columns(compiled, "check_exclude");
	bool all = names == NIL || (list_length(names) == 1 && strcmp(linitial(names), "all") == 0);
	List *checked = all ? NIL : compiled_columns(compiled, "check_cols");

	if (names == NIL && excluded == NIL && compiled->history->updated_at != InvalidAttrNumber)
		return NIL;
	if (!all)
		compiled->history->by_presence = NULL;
	for (int column = 1; all && column <= compiled->query->columns->natts; column++)
	{
		if (history_checks_by_default(compiled, column))
			checked = lappend_int(checked, column);
	}
	return list_concat_unique_int(list_difference_int(checked, excluded), compiled->history->key);
}

void
snapshot_info_resolve(CompiledModel *compiled)
{
	HistoryInfo *history = compiled->history;

	if (compiled->model->options.hard_deletes == HARD_DELETES_DELETE)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"hard_deletes\" of model \"%s\" must be ignore, "
							   "invalidate or new_record",
							   compiled->model->name),
						errhint("A snapshot never removes a version; invalidate closes it.")));
	history->updated_at = resolve_updated_at(compiled);
	history->checked = resolve_checked(compiled);
	for (MetaColumn meta = 0; meta < META_COLUMNS; meta++)
		history->meta[meta] = find_column(compiled->added, meta_name(compiled, meta));
}
