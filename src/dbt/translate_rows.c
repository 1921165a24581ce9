/*
 * translate_rows.c
 *	  What decides the rows of an imported model: its queries, its strategy and that one's options.
 *
 * A model that accumulates rows under dbt becomes a history, whatever our strategy of the same
 * name is.  An option that dbt ignores under a strategy is ignored here too.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"

#include "dbt/code.h"
#include "dbt/draft.h"
#include "util/settings.h"

/* What dbt calls an input that it has filtered to one batch. */
#define BATCH_FILTER_ALIAS "_dbt_et_filter_subq"

/* Jinja that dbt evaluates anew in each run. */
static const char *const changing_jinja[] = {
	"run_started_at", "invocation_id", "modules.datetime",
	"run_query",	  "load_result",   "model.batch",
};

static void refuse(const char *problem, const char *hint) __attribute__((noreturn));

static void
refuse(const char *problem, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg_internal("%s", problem),
					errhint("%s", hint)));
}

static void
require_if_set(Draft *draft, const char *key)
{
	JsonbValue *value = manifest_value(draft->node->config, key);

	if (value != NULL)
		draft_require(draft, key, json_source(value));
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
	refuse(psprintf("incremental strategy \"%s\" is a macro of the project", name),
		   "Define the model with incr.create_model().");
}

static Strategy
choose_strategy(const JsonbValue *config)
{
	const char *name = manifest_text(config, "materialized");

	/* With full_refresh: true, dbt discards the rows in every run. */
	if (strcmp(name, "incremental") == 0)
		return manifest_says(config, "full_refresh", "true") ? STRATEGY_TABLE
															 : incremental_strategy(config);
	if (strcmp(name, "table") != 0 && strcmp(name, "view") != 0 &&
		strcmp(name, "materialized_view") != 0 && strcmp(name, "snapshot") != 0)
		refuse(psprintf("materialization \"%s\" is a macro of the project", name),
			   "Define the model with incr.create_model().");
	return strategy_by_name(name);
}

static Code
compiled_query(const Manifest *manifest, const DbtNode *node, const char *which)
{
	Code code = code_of(manifest, node, node, node_relation_text(node));

	if (code.sql[0] == '\0')
		refuse(psprintf("the %s has no compiled SQL for it", which),
			   "Write the manifest with dbt compile, without a selection.");
	if (strstr(code.sql, BATCH_FILTER_ALIAS) != NULL)
		refuse(psprintf("the %s has the SQL of one batch", which),
			   "Write the manifest with dbt compile, not with dbt run.");
	return code;
}

static void
translate_query(Draft *draft)
{
	const DbtNode *node = draft->node;
	Code code = compiled_query(draft->manifest, node, "manifest");

	draft->query = code.sql;
	if (!code.reads_subject)
		return;
	if (!strategy_in(draft->strategy, FOR_HISTORIES))
		refuse("it reads its own table, so it may accumulate rows",
			   "Make it an incremental model.");
	if (!manifest_says(node->config, "full_refresh", "false"))
		refuse("its query in the first manifest reads its own table",
			   "Write the first manifest with dbt compile --full-refresh.");

	/* dbt ignores --full-refresh for such a model.  The SQL is enough to go on with its table. */
	if (!OidIsValid(RangeVarGetRelid(node_relation(node), NoLock, true)) ||
		settings_sandbox() != NULL)
		refuse("full_refresh: false hid the query of its first run, and its table is not here",
			   "Compile the first manifest against a database that does not have the table.");
}

static void
translate_incremental_query(Draft *draft, const Manifest *incremental)
{
	const DbtNode *node = draft->node;
	const DbtNode *twin = incremental != NULL ? manifest_find(incremental, node->id) : NULL;
	const char *sql;

	if (twin != NULL &&
		(!manifest_says(twin->json, "raw_code", manifest_text(node->json, "raw_code")) ||
		 strcmp(node_relation_text(twin), node_relation_text(node)) != 0))
		refuse("its code or its relation differs between the two manifests",
			   "Compile both from one version of the project, for the same schemas.");
	sql = twin != NULL ? compiled_query(incremental, twin, "incremental manifest").sql : NULL;

	if (sql != NULL && strcmp(sql, draft->query) != 0)
		draft_require(draft, "incremental_query", json_string(sql));
	else if (code_mentions(draft->manifest, list_make1(unconstify(DbtNode *, node)),
						   "is_incremental"))
		draft_leave_out(draft, "is_incremental()",
						twin == NULL ? "no incremental manifest has the model, so every run uses "
									   "the query of the first"
									 : "both manifests have the same SQL, so every run uses that");
}

static bool
has_timed_input(const DbtNode *node)
{
	ListCell *reader;
	ListCell *parent;

	foreach (reader, node_with_inlined(node))
	{
		foreach (parent, ((DbtNode *) lfirst(reader))->parents)
		{
			if (manifest_value(((DbtNode *) lfirst(parent))->config, "event_time") != NULL)
				return true;
		}
	}
	return false;
}

/* dbt filters only the inputs that have an event time.  With none, each batch reads all. */
static bool
runs_in_batches(const DbtNode *node)
{
	return manifest_says(node->config, "materialized", "incremental") &&
		   manifest_says(node->config, "incremental_strategy", "microbatch") &&
		   manifest_value(node->config, "event_time") != NULL && has_timed_input(node);
}

/* Its first batch is the one that holds begin, in UTC. */
static void
cut_at_begin(Draft *draft)
{
	const JsonbValue *config = draft->node->config;

	draft->query = psprintf(
		"SELECT * FROM (\n%s\n) AS model WHERE %s >= pg_catalog.date_trunc(%s, timestamp %s)",
		draft->query, manifest_text(config, "event_time"),
		quote_literal_cstr(manifest_text(config, "batch_size")),
		quote_literal_cstr(manifest_text(config, "begin")));
	draft_require(draft, "timezone", json_string("UTC"));
	draft_leave_out(draft, "batches",
					"the result is filtered by its event time, and not each input by each batch");
}

/*
 * dbt's microbatch merges the current batch and lookback more, and never looks further back.  So
 * does a merge on a watermark, if it is not tracked: with tracking, one late row would replace an
 * old aggregate by what a purged source has left of it.
 */
static void
translate_lookback(Draft *draft)
{
	const JsonbValue *config = draft->node->config;
	int64 batches = (int64) pg_strtoint32(manifest_text(config, "lookback")) + 1;

	draft_require(draft, "watermark", json_string(manifest_text(config, "event_time")));
	draft_require(
		draft, "grace",
		json_string(psprintf(INT64_FORMAT " %ss", batches, manifest_text(config, "batch_size"))));
	draft_require(draft, "track_changes", "false");
}

static void
translate_incremental(Draft *draft, const Manifest *incremental)
{
	const JsonbValue *config = draft->node->config;

	if (runs_in_batches(draft->node))
		translate_lookback(draft);
	else
		translate_incremental_query(draft, incremental);

	if (manifest_says(config, "on_schema_change", "fail") ||
		manifest_says(config, "on_schema_change", "append_new_columns") ||
		manifest_says(config, "on_schema_change", "sync_all_columns"))
		require_if_set(draft, "on_schema_change");
	require_if_set(draft, "full_refresh");
	if (draft->strategy == STRATEGY_APPEND)
		return;
	require_if_set(draft, manifest_value(config, "predicates") != NULL ? "predicates"
																	   : "incremental_predicates");
	if (draft->strategy != STRATEGY_MERGE)
		return;
	require_if_set(draft, "merge_update_columns");
	require_if_set(draft, "merge_exclude_columns");
}

/* A snapshot keeps all of dbt's columns, under dbt's names, since its readers use them. */
static const char *
meta_column_names(const JsonbValue *config)
{
	static const char *const columns[] = {"dbt_scd_id", "dbt_updated_at", "dbt_valid_from",
										  "dbt_valid_to", "dbt_is_deleted"};
	const JsonbValue *renamed = json_get(config, "snapshot_meta_column_names");
	List *pairs = NIL;

	for (size_t i = 0; i < lengthof(columns); i++)
	{
		JsonbValue *name = manifest_value(renamed, columns[i]);

		pairs = lappend(pairs, json_pair(columns[i], name != NULL ? json_source(name)
																  : json_string(columns[i])));
	}
	return json_object_of(pairs);
}

static void
translate_snapshot(Draft *draft)
{
	const JsonbValue *config = draft->node->config;

	if (manifest_says(config, "strategy", "check"))
		require_if_set(draft, "check_cols");
	else if (!manifest_says(config, "strategy", "timestamp"))
		refuse(psprintf("snapshot strategy \"%s\" is a macro of the project",
						manifest_text(config, "strategy")),
			   "Define the model with incr.create_model().");
	require_if_set(draft, "updated_at");
	if (manifest_says(config, "invalidate_hard_deletes", "true"))
		draft_require(draft, "hard_deletes", json_string("invalidate"));
	else
		require_if_set(draft, "hard_deletes");
	require_if_set(draft, "dbt_valid_to_current");
	draft_require(draft, "snapshot_meta_column_names", meta_column_names(config));
	draft_require(draft, "on_schema_change", json_string("append_new_columns"));
}

void
translate_rows(Draft *draft, const Manifest *incremental)
{
	const DbtNode *node = draft->node;

	if (manifest_says(node->json, "language", "python"))
		refuse("it is written in Python", "Write it in SQL.");
	draft->strategy = choose_strategy(node->config);
	draft_require(draft, "strategy", json_string(strategy_name(draft->strategy)));
	translate_query(draft);
	if (runs_in_batches(node))
		cut_at_begin(draft);

	if (strategy_in(draft->strategy, FOR_HISTORIES & ~FOR_STRATEGY(STRATEGY_APPEND)))
		require_if_set(draft, "unique_key");
	if (draft->strategy == STRATEGY_SNAPSHOT)
		translate_snapshot(draft);
	else if (strategy_in(draft->strategy, FOR_HISTORIES))
		translate_incremental(draft, incremental);
	if (strategy_in(draft->strategy, FOR_HISTORIES))
		draft_require(draft, "adopt", "true");

	for (size_t i = 0; i < lengthof(changing_jinja); i++)
	{
		if (code_mentions(draft->manifest, node_with_inlined(node), changing_jinja[i]))
			draft_leave_out(draft, changing_jinja[i],
							"it keeps the value that it was compiled with");
	}
}
