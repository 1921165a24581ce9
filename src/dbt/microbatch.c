/*
 * microbatch.c
 *	  A model with dbt's strategy microbatch.
 *
 * dbt filters the inputs to each batch, and the imported model filters its result.  The two agree
 * only if no row of the result comes from more than one batch.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "analyze/query.h"
#include "dbt/definition.h"
#include "dbt/jinja.h"
#include "util/strings.h"

#define DEFINE_BY_HAND "Define it as a microbatch model with incr.create_model()."

typedef struct BatchCheckContext
{
	const char *event_time;
	int filtered_inputs;
	const char *found; /* what may combine rows of several batches */
} BatchCheckContext;

/* Whether each ref() or source() that names an input has .render(), which takes all its rows. */
static bool
is_read_whole(const DbtNode *input, const List *names)
{
	bool is_named = false;
	const ListCell *cell;

	foreach (cell, names)
	{
		const JinjaName *name = lfirst(cell);

		if (name->input == NULL || !node_is_named(input, name->input))
			continue;
		if (!name->is_rendered)
			return false;
		is_named = true;
	}
	return is_named;
}

static bool
may_be_read_whole(const DbtNode *input, const List *names)
{
	const ListCell *cell;

	foreach (cell, names)
	{
		const JinjaName *name = lfirst(cell);

		if (name->is_rendered ? name->input != NULL && node_is_named(input, name->input)
							  : name->last != name->path && strcmp(name->last, "render") == 0)
			return true;
	}
	return false;
}

/* dbt filters only the inputs that have an event time.  With none, each batch reads all. */
static int
count_filtered_inputs(const DbtDefinition *def)
{
	const DbtNode *node = def->node;
	int filtered = 0;
	bool is_opted_out = false;
	List *names;
	ListCell *cell;

	if (!manifest_says(node->config, "materialized", "incremental") ||
		!manifest_says(node->config, "incremental_strategy", "microbatch") ||
		manifest_value(node->config, "event_time") == NULL)
		return 0;
	names = jinja_names_of_nodes(def->manifest, node_with_inlined(node));
	foreach (cell, list_concat(node_inputs(node), list_delete_first(node_with_inlined(node))))
	{
		const DbtNode *input = lfirst(cell);

		if (manifest_value(input->config, "event_time") == NULL)
			continue;
		filtered += !is_read_whole(input, names);
		is_opted_out |= may_be_read_whole(input, names);
	}
	if (filtered > 0 && is_opted_out)
		dbt_definition_refuse("it reads some rows batch by batch, and with render() others whole",
							  DEFINE_BY_HAND);
	if (filtered > 0 && jinja_asks_first_run(def->manifest, node))
		dbt_definition_refuse("it asks is_incremental() in each batch", DEFINE_BY_HAND);
	return filtered;
}

/* Its first batch is the one that holds begin, in UTC. */
static void
cut_at_begin(DbtDefinition *def)
{
	const JsonbValue *config = def->node->config;

	def->query = psprintf(BATCHED_QUERY_START
						  "%s\n) AS model WHERE %s >= pg_catalog.date_trunc(%s, timestamp %s)",
						  def->query, manifest_text(config, "event_time"),
						  quote_literal_cstr(manifest_text(config, "batch_size")),
						  quote_literal_cstr(manifest_text(config, "begin")));
	dbt_definition_require(def, "timezone", json_string("UTC"));
}

/*
 * dbt's microbatch merges the current batch and lookback more, and never looks further back.  So
 * does a merge on a watermark, if it is not tracked: with tracking, one late row would replace an
 * old aggregate by what a purged source has left of it.
 */
static void
translate_lookback(DbtDefinition *def)
{
	const JsonbValue *config = def->node->config;
	int64 batches = (int64) pg_strtoint32(manifest_text_or(config, "lookback", "1")) + 1;

	dbt_definition_require(def, "watermark", json_string(manifest_text(config, "event_time")));
	dbt_definition_require(
		def, "grace",
		json_string(psprintf(INT64_FORMAT " %ss", batches, manifest_text(config, "batch_size"))));
	dbt_definition_require(def, "track_changes", json_bool(false));
}

static bool
is_min_or_max(const Node *node)
{
	const char *name;

	if (node != NULL && IsA(node, TypeCast))
		node = ((const TypeCast *) node)->arg;
	if (node == NULL || !IsA(node, FuncCall))
		return false;
	name = strVal(llast(((const FuncCall *) node)->funcname));
	return strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
}

static bool
crosses_batches(Node *node, void *arg)
{
	BatchCheckContext *check = arg;
	const SelectStmt *select = node != NULL && IsA(node, SelectStmt) ? (SelectStmt *) node : NULL;

	if (node == NULL)
		return false;
	if (IsA(node, FuncCall) && ((FuncCall *) node)->over != NULL)
		check->found = "window function";
	else if (select != NULL && select->distinctClause != NIL &&
			 linitial(select->distinctClause) != NULL)
		check->found = "DISTINCT ON";
	else if (select != NULL && select->limitCount != NULL)
		check->found = "LIMIT";
	else if (IsA(node, ResTarget) && ((ResTarget *) node)->name != NULL &&
			 strcmp(((ResTarget *) node)->name, check->event_time) == 0 &&
			 is_min_or_max(((ResTarget *) node)->val))
		check->found = "aggregated event_time";
	else if (check->filtered_inputs > 1 &&
			 (IsA(node, JoinExpr) || IsA(node, SubLink) ||
			  (select != NULL && list_length(select->fromClause) > 1)))
		check->found = "join of inputs that have an event_time";
	return check->found != NULL || raw_expression_tree_walker(node, crosses_batches, arg);
}

bool
dbt_translate_batches(DbtDefinition *def)
{
	BatchCheckContext check = {text_fold(manifest_text(def->node->config, "event_time")),
							   count_filtered_inputs(def)};

	if (check.filtered_inputs == 0)
		return false;
	if (crosses_batches(query_parse(def->query)->stmt, &check))
		dbt_definition_refuse(
			psprintf("its %s sees one batch in dbt, and would see all here", check.found),
			DEFINE_BY_HAND);
	cut_at_begin(def);
	translate_lookback(def);
	return true;
}
