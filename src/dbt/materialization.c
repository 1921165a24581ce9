/*
 * materialization.c
 *	  What decides the rows of an imported model: its queries, its strategy and its options.
 *
 * A model that accumulates rows under dbt becomes a history, even if its strategy there is named
 * microbatch.  An option that dbt ignores under a strategy is ignored here too.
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

/* What dbt calls an input that --empty has emptied. */
#define EMPTY_INPUT_ALIAS "_dbt_limit_subq"

static void
require_if_set(DbtDefinition *def, const char *key)
{
	JsonbValue *value = manifest_value(def->node->config, key);

	if (value != NULL)
		dbt_definition_require(def, key, value);
}

static const char *
incremental_strategy(const JsonbValue *config)
{
	const char *name = manifest_text(config, "incremental_strategy");
	bool has_key = manifest_value(config, "unique_key") != NULL;

	if (strcmp(name, "") == 0 || strcmp(name, "default") == 0 || strcmp(name, "delete+insert") == 0)
		return has_key ? "delete+insert" : "append";
	if (strcmp(name, "merge") == 0)
		return has_key ? "merge" : "append";
	if (strcmp(name, "microbatch") == 0)
		return "merge";
	if (strcmp(name, "append") == 0)
		return "append";
	dbt_definition_refuse(psprintf("incremental strategy \"%s\" is a macro of the project", name),
						  "Define the model with incr.create_model().");
}

static const char *
choose_strategy(const JsonbValue *config)
{
	const char *name = manifest_text_or(config, "materialized", "view");

	/* With full_refresh: true, dbt discards the rows in every run. */
	if (strcmp(name, "incremental") == 0)
		return manifest_says(config, "full_refresh", "true") ? "table"
															 : incremental_strategy(config);
	if (strcmp(name, "table") != 0 && strcmp(name, "view") != 0 &&
		strcmp(name, "materialized_view") != 0 && strcmp(name, "snapshot") != 0)
		dbt_definition_refuse(psprintf("materialization \"%s\" is a macro of the project", name),
							  "Define the model with incr.create_model().");
	return name;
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
translate_query(DbtDefinition *def)
{
	const DbtNode *node = def->node;
	CompiledSql code = compiled_query(def->manifest, node, "manifest");
	const char *frozen = frozen_sql_reason(def->manifest, node);

	if (frozen != NULL)
		dbt_definition_refuse(
			frozen, "Write that part in SQL, or define the model with incr.create_model().");
	def->query = code.sql;
	def->reads_itself = code.reads_subject;
	if (!code.reads_subject)
		return;
	if (!def->strategy->keeps_rows)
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
compare_queries(const DbtDefinition *def, const Manifest *incremental)
{
	const DbtNode *node = def->node;
	const DbtNode *second = incremental != NULL ? manifest_find(incremental, node->id) : NULL;

	if (second != NULL && manifest_value(second->json, "compiled_code") != NULL &&
		strcmp(compiled_sql_of(incremental, second, second, node_relation_text(second)).sql,
			   def->query) != 0)
		dbt_definition_refuse("its SQL differs between the two manifests",
							  "Compile both from one version of the project, with the same vars.");
}

static void
translate_incremental_query(DbtDefinition *def, const Manifest *incremental)
{
	const DbtNode *node = def->node;
	const DbtNode *second = incremental != NULL ? manifest_find(incremental, node->id) : NULL;
	CompiledSql code = {NULL};

	if (second != NULL &&
		(!manifest_says(second->json, "raw_code", manifest_text(node->json, "raw_code")) ||
		 strcmp(node_relation_text(second), node_relation_text(node)) != 0))
		dbt_definition_refuse(
			"its code or its relation differs between the two manifests",
			"Compile both from one version of the project, for the same schemas.");
	if (second != NULL)
		code = compiled_query(incremental, second, "incremental manifest");

	/* A first query that reads the table is the incremental one; see translate_query. */
	if (second != NULL && strcmp(code.sql, def->query) != 0)
		dbt_definition_require(def, "incremental_query", json_string(code.sql));
	else if (!def->reads_itself && jinja_asks_first_run(def->manifest, node))
		dbt_definition_refuse(
			second == NULL ? "it asks is_incremental(), and no second manifest has its other query"
						   : "it asks is_incremental(), and both manifests have the same query",
			"Pass the manifest of dbt compile --full-refresh, and that of dbt compile "
			"against a database that has its table.");
	def->reads_itself |= code.reads_subject;
}

static void
translate_incremental(DbtDefinition *def, const Manifest *incremental)
{
	const JsonbValue *config = def->node->config;

	if (!dbt_translate_batches(def))
		translate_incremental_query(def, incremental);

	if (manifest_says(config, "on_schema_change", "fail") ||
		manifest_says(config, "on_schema_change", "append_new_columns") ||
		manifest_says(config, "on_schema_change", "sync_all_columns"))
		require_if_set(def, "on_schema_change");
	else
		dbt_definition_require(def, "on_schema_change", json_string("ignore"));
	require_if_set(def, "full_refresh");
	if (def->strategy->only_inserts)
		return;
	require_if_set(def, manifest_value(config, "predicates") != NULL ? "predicates"
																	 : "incremental_predicates");
	if (!def->strategy->updates_rows)
		return;
	require_if_set(def, "merge_update_columns");
	require_if_set(def, "merge_exclude_columns");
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
translate_snapshot(DbtDefinition *def)
{
	const JsonbValue *config = def->node->config;

	if (manifest_says(config, "strategy", "check"))
		require_if_set(def, "check_cols");
	else if (!manifest_says(config, "strategy", "timestamp"))
		dbt_definition_refuse(psprintf("snapshot strategy \"%s\" is a macro of the project",
									   manifest_text(config, "strategy")),
							  "Define the model with incr.create_model().");
	if (manifest_value(config, manifest_says(config, "strategy", "check") ? "check_cols"
																		  : "updated_at") == NULL)
		dbt_definition_refuse("its snapshot strategy lacks its columns",
							  "Give check its check_cols, or timestamp its updated_at.");
	require_if_set(def, "updated_at");
	if (manifest_says(config, "invalidate_hard_deletes", "true"))
		dbt_definition_require(def, "hard_deletes", json_string("invalidate"));
	else
		require_if_set(def, "hard_deletes");
	require_if_set(def, "dbt_valid_to_current");
	dbt_definition_require(def, "snapshot_meta_column_names", meta_column_names(config));
	dbt_definition_require(def, "on_schema_change", json_string("append_new_columns"));
}

void
dbt_translate_rows(DbtDefinition *def, const Manifest *incremental)
{
	const DbtNode *node = def->node;

	if (manifest_says(node->json, "language", "python"))
		dbt_definition_refuse("it is written in Python", "Write it in SQL.");
	def->strategy = strategy_by_name(choose_strategy(node->config));
	dbt_definition_require(def, "strategy", json_string(def->strategy->name));
	translate_query(def);
	if (!manifest_says(node->config, "materialized", "incremental"))
		compare_queries(def, incremental);

	if (def->strategy->keeps_rows && !def->strategy->only_inserts)
		require_if_set(def, "unique_key");
	if (def->strategy->keeps_versions)
		translate_snapshot(def);
	else if (def->strategy->keeps_rows)
		translate_incremental(def, incremental);
	if (def->strategy->keeps_rows)
		dbt_definition_require(def, "adopt", json_bool(true));
}
