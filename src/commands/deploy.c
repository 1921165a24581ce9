/*
 * deploy.c
 *	  Defining a model as a part of a project, in production or in a sandbox.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "catalog/options/options.h"
#include "catalog/project.h"
#include "commands/deploy.h"
#include "project/graph.h"
#include "project/sandbox.h"
#include "relation/copy_rights.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

/* The schemas of a search path, without the sandbox, whose tables may still be empty. */
static List *
production_path(const char *search_path, const char *sandbox)
{
	List *path = NIL;
	ListCell *cell;

	(void) SplitIdentifierString(pstrdup(search_path), ',', &path);
	foreach (cell, path)
	{
		if (strcmp(lfirst(cell), sandbox) == 0)
			path = foreach_delete_current(path, cell);
	}
	return path;
}

static char *
path_text(const List *path)
{
	List *quoted = NIL;
	const ListCell *cell;

	foreach (cell, path)
		quoted = lappend(quoted, pstrdup(quote_identifier(lfirst(cell))));
	return text_join(quoted, ", ");
}

static char *
production_schema(const RangeVar *name, const List *path, const char *sandbox)
{
	char *schema = name->schemaname != NULL ? name->schemaname : path ? linitial(path) : NULL;
	const Model *existing = sandbox_model_named(name->relname);
	const char *taken =
		existing != NULL ? sandbox_model_find(existing->model_id)->production_schema : NULL;

	if (schema == NULL || strcmp(schema, sandbox) == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_SCHEMA_NAME),
						errmsg("model \"%s\" has no schema outside sandbox \"%s\"", name->relname,
							   sandbox),
						errhint("Name it as in production; the setting puts it in the sandbox.")));
	if (taken != NULL && strcmp(taken, schema) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_TABLE),
				 errmsg("sandbox \"%s\" already has a model \"%s\"", sandbox, name->relname),
				 errdetail("It stands for the one in schema \"%s\", not \"%s\".", taken, schema),
				 errhint("Drop it, or try the two in different sandboxes.")));
	return schema;
}

static Oid
sandbox_schema(const char *sandbox)
{
	if (!OidIsValid(get_namespace_oid(sandbox, true)))
		sql_run(psprintf("CREATE SCHEMA %s", quote_identifier(sandbox)), NULL);
	return get_namespace_oid(sandbox, false);
}

static bool
same_queries_and_options(const Model *a, const Model *b)
{
	return strcmp(a->query, b->query) == 0 &&
		   compareJsonbContainers(&a->config->root, &b->config->root) == 0;
}

static SandboxModel *
move_into_sandbox(RangeVar *name, Model *wanted, char *sandbox)
{
	List *path = production_path(wanted->search_path, sandbox);
	const Model *existing = sandbox_model_named(name->relname);
	SandboxModel *sandboxed = palloc0(sizeof(SandboxModel));
	const Model *bound;
	Oid schema;

	sandboxed->production_schema = production_schema(name, path, sandbox);
	sandboxed->query = wanted->query;
	sandboxed->incremental_query = unconstify(char *, wanted->options.incremental_query);
	schema = sandbox_schema(sandbox);
	name->schemaname = sandbox;
	wanted->name = name->relname;
	wanted->search_path = path_text(path);

	/* A definition that differs from the last run's reads the sandbox's parents, built or not. */
	bound = sandbox_bind(wanted, sandboxed, schema, PREFER_BUILT);
	if (existing == NULL || !same_queries_and_options(existing, bound))
		bound = sandbox_bind(wanted, sandboxed, schema, PREFER_DEFINED);
	*wanted = *bound;
	return sandboxed;
}

static const Model *
model_in_schema(const char *schema, const char *relname)
{
	Oid relid = get_relname_relid(relname, get_namespace_oid(schema, true));

	return OidIsValid(relid) ? model_by_relation(relid) : NULL;
}

/* The model that a definition replaces, or stands for in a sandbox; NULL if there is none. */
static const Model *
find_predecessor(const RangeVar *name, const char *search_path)
{
	const char *sandbox = settings_sandbox();
	const Model *model;
	List *path;
	Oid relid;

	if (sandbox == NULL)
		return model_look_up(
			makeRangeVar(get_namespace_name(RangeVarGetCreationNamespace(name)), name->relname, -1),
			&relid);
	path = production_path(search_path, sandbox);
	model = model_in_schema(production_schema(name, path, sandbox), name->relname);
	return model != NULL ? model : sandbox_model_named(name->relname);
}

Jsonb *
deploy_options(const RangeVar *name, const char *search_path, const List *typed)
{
	const Model *model = find_predecessor(name, search_path);
	List *given = NIL;
	const ListCell *cell;

	if (model == NULL)
		return options_normalize(NULL, typed);

	/* In a definition, null is the same as leaving the option out. */
	foreach (cell, typed)
	{
		JsonMember *member = lfirst(cell);

		if (member->value->type != jbvNull || strcmp(text_fold(member->key), "timezone") != 0)
			given = lappend(given, member);
	}
	return options_normalize(
		JsonbValueToJsonb(json_object_with("timezone", json_string(model->options.timezone))),
		given);
}

Outcome
deploy_define(RangeVar *name, Model *wanted)
{
	char *sandbox = settings_sandbox();
	SandboxModel *sandboxed = sandbox != NULL ? move_into_sandbox(name, wanted, sandbox) : NULL;
	Outcome outcome = command_define(name, wanted);
	Model *model =
		model_by_relation(get_relname_relid(name->relname, RangeVarGetCreationNamespace(name)));

	if (model == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("model \"%s\" has just been dropped", name->relname)));
	if (sandboxed != NULL)
	{
		const Model *production;

		sandboxed->model_id = model->model_id;
		sandbox_model_store(sandboxed);
		production = sandbox_model_production(model);
		if (production != NULL && outcome == OUTCOME_CREATED)
			copy_rights_add(production->relid, model->relid);
	}
	else if (sandbox_model_find(model->model_id) != NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("model \"%s\" belongs to a sandbox", model->name),
						errhint("Set incr.sandbox to its schema, or drop it first.")));

	deploy_arrive(model->model_id);
	if (outcome != OUTCOME_UNCHANGED)
		(void) graph_order(list_make1(model));
	return outcome;
}

bool
deploy_passes_over(const char *function)
{
	const char *sandbox = settings_sandbox();

	if (sandbox != NULL)
		ereport(NOTICE, (errmsg("%s does nothing in sandbox \"%s\"", function, sandbox)));
	return sandbox != NULL;
}
