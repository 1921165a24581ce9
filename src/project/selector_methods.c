/*
 * selector_methods.c
 *	  Which models one term of a selector matches, by name, tag, option, state, result or source.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "analyze/compile.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/options/tests.h"
#include "catalog/project.h"
#include "plan/definition/change.h"
#include "project/sandbox.h"
#include "project/selector_methods.h"
#include "relation/config/reconcile.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/strings.h"

static bool model_is_new(const Model *model, const SandboxModel *in_sandbox);
static bool model_is_modified(const Model *model, const SandboxModel *in_sandbox);

#define CONFIG_PREFIX "config."

typedef bool (*NodeTest)(const GraphNode *node, const void *arg);

typedef struct MatchContext
{
	Graph *graph;
	const Term *term;
	const Bitmapset *candidates;
} MatchContext;

typedef struct OptionTest
{
	char *option;
	List *path;	  /* keys inside its value */
	List *wanted; /* of JsonbValue; it must have them all */
} OptionTest;

static Bitmapset *
keep(const MatchContext *search, NodeTest test, const void *arg)
{
	Bitmapset *kept = NULL;

	for (int i = -1; (i = bms_next_member(search->candidates, i)) >= 0;)
	{
		CHECK_FOR_INTERRUPTS();
		if (test(list_nth(search->graph->nodes, i), arg))
			kept = bms_add_member(kept, i);
	}
	return kept;
}

static bool
schema_matches(text *part, Oid relid)
{
	return pattern_part_matches(part, get_namespace_name(get_rel_namespace(relid)));
}

static bool
has_name(const GraphNode *node, const void *arg)
{
	const Pattern *pattern = arg;

	return pattern_part_matches(pattern->name, node->model->name) &&
		   (pattern->schema == NULL || schema_matches(pattern->schema, node->model->relid) ||
			(node->in_sandbox != NULL &&
			 pattern_part_matches(pattern->schema, node->in_sandbox->production_schema)));
}

static Bitmapset *
match_name(const MatchContext *search)
{
	Pattern pattern = term_pattern(search->term, true);

	return keep(search, has_name, &pattern);
}

static bool
has_tag(const GraphNode *node, const void *arg)
{
	ListCell *cell;

	foreach (cell, node->model->options.tags)
	{
		if (pattern_part_matches(((const Pattern *) arg)->name, lfirst(cell)))
			return true;
	}
	return false;
}

static Bitmapset *
match_tag(const MatchContext *search)
{
	Pattern pattern = term_pattern(search->term, false);

	return keep(search, has_tag, &pattern);
}

/* The value with its quotes, if it has any, taken off. */
static char *
plain_value(const Term *term)
{
	size_t length = strlen(term->value);

	return term->value[0] == '"' && term->value[length - 1] == '"'
			   ? pnstrdup(term->value + 1, length - 2)
			   : term->value;
}

static bool
has_item(JsonbValue *value, JsonbValue *wanted)
{
	ListCell *cell;

	foreach (cell, json_items(value))
	{
		const char *text = json_scalar(lfirst(cell));

		if (text != NULL && json_scalar(wanted) != NULL
				? strcmp(text, json_scalar(wanted)) == 0
				: strcmp(json_source(lfirst(cell)), json_source(wanted)) == 0)
			return true;
	}
	return false;
}

static bool
has_option(const GraphNode *node, const void *arg)
{
	const OptionTest *test = arg;
	const Model *model = node->model;
	JsonbValue *value = strcmp(test->option, "strategy") == 0 ? json_string(model->strategy->name)
															  : options_lookup(model, test->option);
	ListCell *cell;

	foreach (cell, test->path)
		value = json_is_object(value) ? json_get(value, lfirst(cell)) : NULL;
	foreach (cell, test->wanted)
	{
		if (value == NULL || !has_item(value, lfirst(cell)))
			return false;
	}
	return test->wanted != NIL;
}

static bool
is_incremental(const GraphNode *node, const void *arg)
{
	return node->model->strategy->stored && node->model->strategy->planner != PLANNER_WHOLE;
}

/* Read an option as a definition would, so that any spelling of its key and value will do. */
static void
read_option_test(OptionTest *test, JsonbValue *typed)
{
	JsonMember member = {test->option, typed};
	List *members = json_members(json_root(options_normalize(NULL, list_make1(&member))));
	ListCell *cell;

	/* The time zone is always there, whether it was asked for or not. */
	foreach (cell, members)
	{
		const JsonMember *read = lfirst(cell);

		if (strcmp(read->key, "timezone") != 0 || strcmp(member.key, "timezone") == 0)
		{
			test->option = read->key;
			test->wanted = json_items(read->value);
		}
	}
}

static Bitmapset *
match_config(const MatchContext *search)
{
	char *key = pstrdup(search->term->method + strlen(CONFIG_PREFIX));
	JsonbValue *typed = json_string(plain_value(search->term));
	OptionTest test = {NULL, NIL, NIL};

	for (char *dot = strchr(key, '.'); dot != NULL; dot = strchr(dot + 1, '.'))
	{
		*dot = '\0';
		test.path = lappend(test.path, dot + 1);
	}
	test.option = text_fold(key);
	if (strcmp(test.option, "materialized") == 0 &&
		pg_strcasecmp(json_scalar(typed), "incremental") == 0)
		return keep(search, is_incremental, NULL);

	read_option_test(&test, test.path == NIL ? typed : json_null());
	if (test.path != NIL)
		test.wanted = list_make1(typed);
	return keep(search, has_option, &test);
}

static bool
is_listed(const GraphNode *node, const void *model_ids)
{
	return bms_is_member(node->model->model_id, model_ids);
}

static bool
is_new(const GraphNode *node, const void *arg)
{
	return model_is_new(node->model, node->in_sandbox);
}

static bool
is_modified(const GraphNode *node, const void *arg)
{
	return model_is_modified(node->model, node->in_sandbox);
}

static bool
value_is(const MatchContext *search, const char *word)
{
	return pg_strcasecmp(search->term->value, word) == 0;
}

static Bitmapset *
match_state(const MatchContext *search)
{
	if (value_is(search, "new"))
		return keep(search, is_new, NULL);
	if (value_is(search, "modified"))
		return keep(search, is_modified, NULL);
	if (value_is(search, "stale"))
		return keep(search, is_listed, project_stale_models());
	if (value_is(search, "orphaned"))
		return keep(search, is_listed, deploy_awaited_models());
	term_reject(search->term, "There is no such state.",
				"The states are new, modified, stale and orphaned.");
}

static Bitmapset *
match_result(const MatchContext *search)
{
	for (RunStatus status = RUN_SUCCESS; status <= RUN_SKIPPED; status++)
	{
		if (value_is(search, run_status_name(status)))
			return keep(search, is_listed, project_models_by_result(status));
	}
	term_reject(search->term, "There is no such result.",
				"The results are success, noop, partial, error and skipped.");
}

Bitmapset *
method_match(Graph *graph, const Term *term, const Bitmapset *candidates)
{
	MatchContext search = {graph, term, candidates};

	if (term->method == NULL)
		return match_name(&search);
	if (pg_strcasecmp(term->method, "tag") == 0)
		return match_tag(&search);
	if (pg_strcasecmp(term->method, "state") == 0)
		return match_state(&search);
	if (pg_strcasecmp(term->method, "result") == 0)
		return match_result(&search);
	if (pg_strncasecmp(term->method, CONFIG_PREFIX, strlen(CONFIG_PREFIX)) == 0)
		return match_config(&search);
	term_reject(term, "There is no such method.",
				"The methods are tag, source, config.KEY, state, result and selector.");
}

/* A single word is a schema, as dbt's group of sources, or a table. */
static bool
any_source_matches(const List *relations, const Pattern *pattern)
{
	const ListCell *cell;

	foreach (cell, relations)
	{
		Oid relid = lfirst_oid(cell);
		bool by_name = pattern_part_matches(pattern->name, get_rel_name(relid));

		if (pattern->schema != NULL ? by_name && schema_matches(pattern->schema, relid)
									: by_name || schema_matches(pattern->name, relid))
			return true;
	}
	return false;
}

static bool
reads_source(const GraphNode *node, const void *pattern)
{
	return any_source_matches(node->sources, pattern) || any_source_matches(node->views, pattern);
}

static void
check_source_exists(const Term *term)
{
	RangeVar *name = model_parse_name(term->value);

	if (OidIsValid(RangeVarGetRelid(name, NoLock, true)) ||
		(name->schemaname == NULL && OidIsValid(get_namespace_oid(name->relname, true))))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_TABLE), errmsg("source \"%s\" does not exist", term->value),
			 errhint("Name a schema or a table. The view incr.dependencies lists the "
					 "sources.")));
}

Bitmapset *
method_readers(Graph *graph, const Term *term, const Bitmapset *candidates)
{
	Pattern pattern = term_pattern(term, true);
	Bitmapset *readers;

	graph_link_all(graph);
	readers = keep(&(MatchContext){graph, term, candidates}, reads_source, &pattern);
	if (bms_is_empty(readers) && !term_has_wildcard(term))
		check_source_exists(term);
	return readers;
}

typedef struct ModifiedContext
{
	const Model *model;
	const SandboxModel *in_sandbox;
	bool same;
} ModifiedContext;

/* A sandbox model is compared with production instead.  in_sandbox is NULL for any other. */
static bool
model_is_new(const Model *model, const SandboxModel *in_sandbox)
{
	return in_sandbox != NULL ? sandbox_model_production(model) == NULL
							  : !project_is_built(model->version_id);
}

/* As the model's owner. */
static CompiledModel *
plain_compiled(const Model *model)
{
	MacroValues *macro_values = palloc0(sizeof(MacroValues));

	macro_values->run_started_at = GetCurrentTimestamp();
	macro_values->vars = model->options.vars;
	return model_compile(model, macro_values);
}

static bool
same_as_built(const Model *model)
{
	SavedContext scope = model_enter(model);
	const CompiledModel *compiled = plain_compiled(model);
	const DefinitionChange *change = change_assess(compiled, NULL);
	bool same = (change->method == METHOD_NONE || change->aspects == ASPECT_SERVER) &&
				configuration_differences(compiled) == NIL && change->built != NULL &&
				data_tests_equal(&change->built->model, model);

	scope_leave(scope);
	return same;
}

static char *
meaning_of(const Model *model)
{
	SavedContext scope = model_enter(model);
	const CompiledModel *compiled = plain_compiled(model);
	uint64 objects;
	char *meaning = query_fingerprint(compiled->declared, &objects);

	scope_leave(scope);
	return psprintf("%s " UINT64_FORMAT " %s", meaning, objects,
					model_relation_column_list(compiled->given));
}

/* Both are read against production, so that a changed parent does not change its child. */
static bool
same_as_production(const Model *model, const SandboxModel *in_sandbox)
{
	const Model *given = sandbox_bind(model, in_sandbox, InvalidOid, PREFER_NONE);
	Model *production = sandbox_model_production(model);

	if (production == NULL || !model_may_read(production, GetUserId()))
		return false;
	model_set_config(production, sandbox_confine(production->config));
	return compareJsonbContainers(&given->config->root, &production->config->root) == 0 &&
		   strcmp(meaning_of(given), meaning_of(production)) == 0;
}

static void
compare(void *arg)
{
	ModifiedContext *comparison = arg;

	comparison->same = comparison->in_sandbox != NULL
						   ? same_as_production(comparison->model, comparison->in_sandbox)
						   : same_as_built(lock_live_version(comparison->model));
}

/* A new one is, and so is one whose query no longer works.  This keeps no lock. */
static bool
model_is_modified(const Model *model, const SandboxModel *in_sandbox)
{
	ModifiedContext comparison = {model, in_sandbox, false};
	ErrorData *error;

	if (model_is_new(model, in_sandbox))
		return true;

	/* A worker of this caller may need stronger locks than the comparison takes. */
	error = dry_run_in_subxact(compare, &comparison);
	if (error != NULL && failure_is_contention(error))
		ReThrowError(error);
	return !comparison.same;
}
