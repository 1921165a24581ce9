/*
 * materialization.c
 *	  What decides the rows of an imported model: its queries, its strategy and that one's options.
 *
 * A model that accumulates rows under dbt becomes a history, whatever our strategy of the same
 * name is.  An option that dbt ignores under a strategy is ignored here too.
 */
#include "postgres.h"

#include "catalog/namespace.h"

#include "dbt/compiled_sql.h"
#include "dbt/definition.h"
#include "dbt/frozen_sql.h"
#include "dbt/jinja.h"
#include "util/guc.h"

/* What dbt calls an input that it has filtered to one batch. */
#define BATCH_FILTER_ALIAS "_dbt_et_filter_subq"

/* And one that --empty has emptied. */
#define EMPTY_INPUT_ALIAS "_dbt_limit_subq"

static void
require_if_set(DbtDefinition *draft, const char *key)
{
	JsonbValue *value = manifest_value(draft->node->config, key);

	if (value != NULL)
		dbt_definition_require(draft, key, value);
}

static Strategy
incremental_strategy(const JsonbValue *config)
{
	const char *name = manifest_text(config, "incremental_strategy");
	bool has_key = manifest_value(config, "unique_key") != NULL;

	if (strcmp(name, "") == 0 || strcmp(name, "default") == 0 || strcmp(name, "delete+insert") == 0)
		return has_key ? STRATEGY_DELETE_INSERT : STRATEGY_APPEND;
	if (strcmp(name, "merge") == 0)
		return has_key ? STRATEGY_MERGE : STRATEGY_APPEND;
	if (strcmp(name, "microbatch") == 0)
		return STRATEGY_MERGE;
	if (strcmp(name, "append") == 0)
		return STRATEGY_APPEND;
	dbt_definition_refuse(psprintf("incremental strategy \"%s\" is a macro of the project", name),
						  "Define the model with incr.create_model().");
}

static Strategy
choose_strategy(const JsonbValue *config)
{
	const char *name = manifest_text_or(config, "materialized", "view");

	/* With full_refresh: true, dbt discards the rows in every run. */
	if (strcmp(name, "incremental") == 0)
		return manifest_says(config, "full_refresh", "true") ? STRATEGY_TABLE
															 : incremental_strategy(config);
	if (strcmp(name, "table") != 0 && strcmp(name, "view") != 0 &&
		strcmp(name, "materialized_view") != 0 && strcmp(name, "snapshot") != 0)
		dbt_definition_refuse(psprintf("materialization \"%s\" is a macro of the project", name),
							  "Define the model with incr.create_model().");
	return strategy_by_name(name);
}

static CompiledSql
compiled_query(const Manifest *manifest, const DbtNode *node, const char *which)
{
	CompiledSql code = compiled_sql_of(manifest, node, node, node_relation_text(node));

	if (code.sql[0] == '\0')
		dbt_definition_refuse(psprintf("the %s has no compiled SQL for it", which),
							  "Write the manifest with dbt compile, without a selection.");
	if (strstr(code.sql, BATCH_FILTER_ALIAS) != NULL)
		dbt_definition_refuse(psprintf("the %s has the SQL of one batch or of a sample", which),
							  "Write the manifest with dbt compile, not with dbt run.");
	if (strstr(code.sql, EMPTY_INPUT_ALIAS) != NULL)
		dbt_definition_refuse(psprintf("the %s has SQL that reads no rows", which),
							  "Write the manifest with dbt compile, without --empty.");
	return code;
}

static void
translate_query(DbtDefinition *draft)
{
	const DbtNode *node = draft->node;
	CompiledSql code = compiled_query(draft->manifest, node, "manifest");
	const char *frozen = frozen_sql_reason(draft->manifest, node);

	if (frozen != NULL)
		dbt_definition_refuse(
			frozen, "Write that part in SQL, or define the model with incr.create_model().");
	draft->query = code.sql;
	draft->reads_itself = code.reads_subject;
	if (!code.reads_subject)
		return;
	if (!draft->strategy->keeps_rows)
		dbt_definition_refuse("it reads its own table, so it may accumulate rows",
							  "Make it an incremental model.");
	if (!manifest_says(node->config, "full_refresh", "false"))
		dbt_definition_refuse("its query in the first manifest reads its own table",
							  "Write the first manifest with dbt compile --full-refresh.");

	/* dbt ignores --full-refresh for such a model.  The SQL is enough to go on with its table. */
	if (!OidIsValid(RangeVarGetRelid(node_relation(node), NoLock, true)) ||
		settings_sandbox() != NULL)
		dbt_definition_refuse(
			"full_refresh: false hid the query of its first run, and its table is not here",
			"Compile the first manifest against a database that does not have the table.");
}

/* Only an incremental model has a reason to differ between the manifests. */
static void
compare_queries(const DbtDefinition *draft, const Manifest *incremental)
{
	const DbtNode *node = draft->node;
	const DbtNode *twin = incremental != NULL ? manifest_find(incremental, node->id) : NULL;

	if (twin != NULL && manifest_value(twin->json, "compiled_code") != NULL &&
		strcmp(compiled_sql_of(incremental, twin, twin, node_relation_text(twin)).sql,
			   draft->query) != 0)
		dbt_definition_refuse("its SQL differs between the two manifests",
							  "Compile both from one version of the project, with the same vars.");
}

static void
translate_incremental_query(DbtDefinition *draft, const Manifest *incremental)
{
	const DbtNode *node = draft->node;
	const DbtNode *twin = incremental != NULL ? manifest_find(incremental, node->id) : NULL;
	CompiledSql code = {NULL};

	if (twin != NULL &&
		(!manifest_says(twin->json, "raw_code", manifest_text(node->json, "raw_code")) ||
		 strcmp(node_relation_text(twin), node_relation_text(node)) != 0))
		dbt_definition_refuse(
			"its code or its relation differs between the two manifests",
			"Compile both from one version of the project, for the same schemas.");
	if (twin != NULL)
		code = compiled_query(incremental, twin, "incremental manifest");

	/* A first query that reads the table is the incremental one; see translate_query. */
	if (twin != NULL && strcmp(code.sql, draft->query) != 0)
		dbt_definition_require(draft, "incremental_query", json_string(code.sql));
	else if (!draft->reads_itself && jinja_asks_first_run(draft->manifest, node))
		dbt_definition_refuse(
			twin == NULL ? "it asks is_incremental(), and no second manifest has its other query"
						 : "it asks is_incremental(), and both manifests have the same query",
			"Pass the manifest of dbt compile --full-refresh, and that of dbt compile "
			"against a database that has its table.");
	draft->reads_itself |= code.reads_subject;
}

static void
translate_incremental(DbtDefinition *draft, const Manifest *incremental)
{
	const JsonbValue *config = draft->node->config;

	if (!translate_batches(draft))
		translate_incremental_query(draft, incremental);

	if (manifest_says(config, "on_schema_change", "fail") ||
		manifest_says(config, "on_schema_change", "append_new_columns") ||
		manifest_says(config, "on_schema_change", "sync_all_columns"))
		require_if_set(draft, "on_schema_change");
	else
		dbt_definition_require(draft, "on_schema_change", json_string("ignore"));
	require_if_set(draft, "full_refresh");
	if (draft->strategy->only_inserts)
		return;
	require_if_set(draft, manifest_value(config, "predicates") != NULL ? "predicates"
																	   : "incremental_predicates");
	if (!draft->strategy->updates_rows)
		return;
	require_if_set(draft, "merge_update_columns");
	require_if_set(draft, "merge_exclude_columns");
}

/* A snapshot keeps all of dbt's columns, under dbt's names, since its readers use them. */
static JsonbValue *
meta_column_names(const JsonbValue *config)
{
	static const char *const columns[] = {"dbt_scd_id", "dbt_updated_at", "dbt_valid_from",
										  "dbt_valid_to", "dbt_is_deleted"};
	const JsonbValue *renamed = json_get(config, "snapshot_meta_column_names");
	List *pairs = NIL;

	for (size_t i = 0; i < lengthof(columns); i++)
	{
		JsonbValue *name = manifest_value(renamed, columns[i]);

		pairs =
			lappend(pairs, json_pair(columns[i], name != NULL ? name : json_string(columns[i])));
	}
	return json_object_of(pairs);
}

static void
translate_snapshot(DbtDefinition *draft)
{
	const JsonbValue *config = draft->node->config;

	if (manifest_says(config, "strategy", "check"))
		require_if_set(draft, "check_cols");
	else if (!manifest_says(config, "strategy", "timestamp"))
		dbt_definition_refuse(psprintf("snapshot strategy \"%s\" is a macro of the project",
									   manifest_text(config, "strategy")),
							  "Define the model with incr.create_model().");
	if (manifest_value(config, manifest_says(config, "strategy", "check") ? "check_cols"
																		  : "updated_at") == NULL)
		dbt_definition_refuse("its snapshot strategy lacks its columns",
							  "Give check its check_cols, or timestamp its updated_at.");
	require_if_set(draft, "updated_at");
	if (manifest_says(config, "invalidate_hard_deletes", "true"))
		dbt_definition_require(draft, "hard_deletes", json_string("invalidate"));
	else
		require_if_set(draft, "hard_deletes");
	require_if_set(draft, "dbt_valid_to_current");
	dbt_definition_require(draft, "snapshot_meta_column_names", meta_column_names(config));
	dbt_definition_require(draft, "on_schema_change", json_string("append_new_columns"));
}

void
translate_rows(DbtDefinition *draft, const Manifest *incremental)
{
	const DbtNode *node = draft->node;

	if (manifest_says(node->json, "language", "python"))
		dbt_definition_refuse("it is written in Python", "Write it in SQL.");
	draft->strategy = choose_strategy(node->config);
	dbt_definition_require(draft, "strategy", json_string(draft->strategy->name));
	translate_query(draft);
	if (!manifest_says(node->config, "materialized", "incremental"))
		compare_queries(draft, incremental);

	if (draft->strategy->keeps_rows && !draft->strategy->only_inserts)
		require_if_set(draft, "unique_key");
	if (draft->strategy->keeps_versions)
		translate_snapshot(draft);
	else if (draft->strategy->keeps_rows)
		translate_incremental(draft, incremental);
	if (draft->strategy->keeps_rows)
		dbt_definition_require(draft, "adopt", json_bool(true));
}
