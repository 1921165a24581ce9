/*
 * sandbox_model.c
 *	  The models that were defined in a sandbox.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/sandbox_model.h"
#include "util/guc.h"
#include "util/strings.h"

#define SELECT_SANDBOX_MODELS                                                                      \
	"SELECT model_id, production_schema, query, incremental_query FROM incr.sandbox_model"

static List *
read_sandbox_models(const SqlResult *result)
{
	List *models = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		SandboxModel *sandboxed = palloc(sizeof(SandboxModel));

		*sandboxed =
			(SandboxModel){DatumGetInt32(sql_datum(result, row, 1)), sql_text(result, row, 2),
						   sql_text(result, row, 3), sql_text(result, row, 4)};
		models = lappend(models, sandboxed);
	}
	return models;
}

SandboxModel *
sandbox_model_find(int32 model_id)
{
	List *models = read_sandbox_models(
		catalog_run(SELECT_SANDBOX_MODELS " WHERE model_id = $1", SQL_ARGS(ARG_INT(model_id))));

	return models != NIL ? linitial(models) : NULL;
}

List *
sandbox_model_list(void)
{
	return read_sandbox_models(catalog_run(SELECT_SANDBOX_MODELS, NULL));
}

void
sandbox_model_store(const SandboxModel *sandboxed)
{
	catalog_run("INSERT INTO incr.sandbox_model VALUES ($1, $2, $3, $4)"
				" ON CONFLICT (model_id) DO UPDATE SET query = $3, incremental_query = $4",
				SQL_ARGS(ARG_INT(sandboxed->model_id), ARG_TEXT(sandboxed->production_schema),
						 ARG_TEXT(sandboxed->query), ARG_TEXT(sandboxed->incremental_query)));
}

Model *
sandbox_model_production(const Model *model)
{
	const SandboxModel *sandboxed = sandbox_model_find(model->model_id);
	Oid relid =
		sandboxed != NULL
			? get_relname_relid(model->name, get_namespace_oid(sandboxed->production_schema, true))
			: InvalidOid;

	return OidIsValid(relid) ? model_by_relation(relid) : NULL;
}

List *
sandbox_model_copies(const Model *model)
{
	SqlResult *result = catalog_run(
		"SELECT m.version_id FROM incr.sandbox_model t JOIN incr.model m USING (model_id)"
		" JOIN pg_class c ON c.oid = m.relation"
		" WHERE t.production_schema = $1 AND c.relname = $2 AND m.version_state = 'live'"
		" AND model_id <> $3",
		SQL_ARGS(ARG_TEXT(get_namespace_name(get_rel_namespace(model->relid))),
				 ARG_TEXT(model->name), ARG_INT(model->model_id)));
	List *copies = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		Model *copy = model_by_version(DatumGetInt32(sql_datum(result, row, 1)));

		if (copy != NULL)
			copies = lappend(copies, copy);
	}
	return copies;
}

Model *
sandbox_model_named(const char *relname)
{
	const char *sandbox = settings_sandbox();
	Oid relid = get_relname_relid(relname, get_namespace_oid(sandbox, true));
	Model *model = OidIsValid(relid) ? model_by_relation(relid) : NULL;

	if (model != NULL && sandbox_model_find(model->model_id) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" in schema \"%s\" belongs to production", relname, sandbox),
				 errhint("Set incr.sandbox to a schema of its own.")));
	return model;
}

Model *
sandbox_model_by_name(const char *name)
{
	const char *sandbox = settings_sandbox();
	const RangeVar *relation = model_parse_name(name);
	Model *model = sandbox_model_named(relation->relname);

	if (model == NULL ||
		(relation->schemaname != NULL && strcmp(relation->schemaname, sandbox) != 0 &&
		 strcmp(relation->schemaname, sandbox_model_find(model->model_id)->production_schema) != 0))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("model \"%s\" does not exist in sandbox \"%s\"", text_trim(name), sandbox),
				 errhint("Define it there, or reach production with RESET incr.sandbox.")));
	return model;
}
