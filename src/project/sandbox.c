/*
 * sandbox.c
 *	  What a definition means in a sandbox.
 *
 * A name in a query is pointed at the sandbox by changing its schema in the text.  The rest of the
 * extension then sees an ordinary model, and incr.models shows what it really reads.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/keywords.h"
#include "parser/scanner.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "analyze/query.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/project.h"
#include "project/refs.h"
#include "project/sandbox.h"
#include "relation/config/reconcile.h"
#include "util/json.h"

typedef struct BindContext
{
	const Model *model;
	const SandboxModel *in_sandbox;
	Oid sandbox;
	Preference preference;
} BindContext;

static Jsonb *
with_option(Jsonb *config, const char *name, JsonbValue *value)
{
	return json_merge(config, JsonbValueToJsonb(json_object_with(name, value)));
}

static Jsonb *
without_option(Jsonb *config, const char *name)
{
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(config), CStringGetTextDatum(name)));
}

/* One would keep production from deleting the rows that it refers to, or rebuilding their model. */
static Jsonb *
without_foreign_keys(Jsonb *config)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, json_items(json_get(json_root(config), "constraints")))
	{
		if (!constraints_is_foreign_key(json_scalar(lfirst(cell))))
			kept = lappend(kept, lfirst(cell));
	}
	return kept != NIL ? with_option(config, "constraints", json_array_of(kept))
					   : without_option(config, "constraints");
}

Jsonb *
sandbox_confine(Jsonb *config)
{
	ListCell *cell;

	foreach (cell, options_with_flag(OPTION_NOT_IN_SANDBOX))
		config = without_option(config, lfirst(cell));
	/* Tracking would put triggers on production's tables. */
	return with_option(without_foreign_keys(config), "track_changes", json_bool(false));
}

static Oid
relation_in(const char *schema, const char *relname)
{
	return get_relname_relid(relname, get_namespace_oid(schema, true));
}

/* Whether production would look a name up in that schema, were the relation there. */
static bool
leads_to_schema(const RangeVar *name, const char *search_path, const char *schema)
{
	List *path = NIL;
	ListCell *cell;

	if (name->schemaname != NULL)
		return strcmp(name->schemaname, schema) == 0;
	(void) SplitIdentifierString(pstrdup(search_path), ',', &path);
	foreach (cell, path)
	{
		if (strcmp(lfirst(cell), schema) == 0)
			return true;
		if (OidIsValid(relation_in(lfirst(cell), name->relname)))
			return false;
	}
	return false;
}

static bool
reads_sandbox(const BindContext *context, const RangeVar *name)
{
	const char *search_path = context->model->search_path;
	Oid relid = get_relname_relid(name->relname, context->sandbox);
	const Model *model;
	const SandboxModel *in_sandbox;

	if (strcmp(name->relname, context->model->name) == 0)
		return leads_to_schema(name, search_path, context->in_sandbox->production_schema);

	model = OidIsValid(relid) ? model_by_relation(relid) : NULL;
	in_sandbox = model != NULL ? sandbox_model_find(model->model_id) : NULL;
	return in_sandbox != NULL &&
		   leads_to_schema(name, search_path, in_sandbox->production_schema) &&
		   (context->preference == PREFER_DEFINED || project_is_built(model->version_id) ||
			!OidIsValid(relation_in(in_sandbox->production_schema, name->relname)));
}

/* How many bytes of a name's text come before its last part. */
static int
qualifier_length(const char *text, const RangeVar *name)
{
	int dots = (name->catalogname != NULL) + (name->schemaname != NULL);
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE location = -1;

	for (int token; dots > 0 && (token = core_yylex(&value, &location, scanner)) != 0;)
		dots -= token == '.';
	scanner_finish(scanner);
	return location + 1;
}

static int
compare_places(const ListCell *a, const ListCell *b)
{
	return lfirst_node(RangeVar, a)->location - lfirst_node(RangeVar, b)->location;
}

static char *
bind_query(const BindContext *context, const char *text)
{
	List *names = context->preference != PREFER_NONE ? refs_names(query_parse(text)->stmt) : NIL;
	StringInfo bound = makeStringInfo();
	int copied = 0;
	ListCell *cell;

	list_sort(names, compare_places);
	foreach (cell, names)
	{
		const RangeVar *name = lfirst(cell);
		const char *place = text + name->location;

		if (!reads_sandbox(context, name))
			continue;
		appendBinaryStringInfo(bound, text + copied, name->location - copied);
		/* A quoted name may touch the word before it. */
		appendStringInfo(bound, "%s%s.", *place == '"' && !scanner_isspace(place[-1]) ? " " : "",
						 quote_identifier(get_namespace_name(context->sandbox)));
		copied = name->location + qualifier_length(place, name);
	}
	appendStringInfoString(bound, text + copied);
	return bound->data;
}

Model *
sandbox_bind(const Model *model, const SandboxModel *in_sandbox, Oid sandbox, Preference preference)
{
	BindContext context = {model, in_sandbox, sandbox, preference};
	Model *bound = palloc(sizeof(Model));
	SavedContext scope = scope_enter_settings();

	scope_set("standard_conforming_strings", "on");
	*bound = *model;
	bound->query = bind_query(&context, in_sandbox->query);
	model_set_config(bound, sandbox_confine(model->config));
	if (in_sandbox->incremental_query != NULL)
		model_set_config(
			bound, with_option(bound->config, "incremental_query",
							   json_string(bind_query(&context, in_sandbox->incremental_query))));
	scope_leave(scope);
	return bound;
}

/* Some text that makes a query when it follows the lead-in; or NULL. */
static char *
bind_part(const BindContext *context, const char *lead_in, const char *text)
{
	return text != NULL ? bind_query(context, psprintf("%s%s", lead_in, text)) + strlen(lead_in)
						: NULL;
}

List *
sandbox_tests(const Model *model, Preference preference)
{
	List *tests = data_tests_of(model);
	const SandboxModel *in_sandbox = sandbox_model_find(model->model_id);
	const Model *live = in_sandbox != NULL ? model_by_id(model->model_id, VERSION_LIVE) : NULL;
	ListCell *cell;

	foreach (cell, live != NULL ? tests : NIL)
	{
		BindContext context = {live, in_sandbox, get_rel_namespace(live->relid), preference};
		DataTest *test = lfirst(cell);

		test->to = bind_part(&context, "TABLE ", test->to);
		test->sql = bind_part(&context, "", test->sql);
		test->where = bind_part(&context, "SELECT WHERE ", test->where);
	}
	return tests;
}

Model *
sandbox_rebind(const Model *model)
{
	Model *bound;

	(void) lock_run(model, false, true);
	model = model_by_id(model->model_id, VERSION_LIVE);
	if (model == NULL)
		return NULL;
	bound = sandbox_bind(model, sandbox_model_find(model->model_id),
						 get_rel_namespace(model->relid), PREFER_BUILT);
	if (strcmp(model->query, bound->query) != 0 ||
		compareJsonbContainers(&model->config->root, &bound->config->root) != 0)
		model_update(bound);
	return bound;
}
