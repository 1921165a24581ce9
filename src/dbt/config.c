/*
 * config.c
 *	  The configuration of an imported model: tags, comments, grants, indexes and constraints.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "dbt/definition.h"
#include "util/strings.h"

/* Any other key of a config that has a value is reported as left out. */
static const char *const known_keys[] = {
	/* materialization.c and microbatch.c read these, where dbt does. */
	"materialized",
	"incremental_strategy",
	"unique_key",
	"full_refresh",
	"on_schema_change",
	"incremental_predicates",
	"predicates",
	"merge_update_columns",
	"merge_exclude_columns",
	"event_time",
	"batch_size",
	"begin",
	"lookback",
	"strategy",
	"updated_at",
	"check_cols",
	"hard_deletes",
	"invalidate_hard_deletes",
	"snapshot_meta_column_names",
	"dbt_valid_to_current",
	/* This file reads these. */
	"tags",
	"meta",
	"grants",
	"indexes",
	"on_configuration_change",
	"contract",
	/* hooks.c reads these. */
	"pre-hook",
	"post-hook",
	"pre_hook",
	"post_hook",
	"sql_header",
	/* These have done their work when the manifest is written, or concern only dbt's own tools. */
	"enabled",
	"alias",
	"schema",
	"database",
	"target_schema",
	"target_database",
	"quoting",
	"access",
	"group",
	"docs",
	"persist_docs",
	"concurrent_batches",
	"static_analysis",
};

/* dbt writes out the options that nobody gave, some as objects of nulls. */
static bool
is_given(const JsonbValue *object, const char *key)
{
	JsonbValue *value = manifest_value(object, key);
	ListCell *cell;

	check_stack_depth();
	if (!json_is_object(value))
		return value != NULL && !manifest_says(object, key, "false");
	foreach (cell, json_members(value))
	{
		if (is_given(value, ((JsonMember *) lfirst(cell))->key))
			return true;
	}
	return false;
}

static void
report_unknown_keys(DbtDefinition *def)
{
	const JsonbValue *config = def->node->config;
	ListCell *cell;

	foreach (cell, json_members(config))
	{
		const char *key = ((JsonMember *) lfirst(cell))->key;
		bool is_known = false;

		for (size_t i = 0; i < lengthof(known_keys); i++)
			is_known |= strcmp(known_keys[i], key) == 0;
		if (!is_known && is_given(config, key))
			dbt_definition_leave_out(def, key, "it has no counterpart");
	}
}

/* A tag is quoted only if it must be, so that a selector finds it as dbt's users type it. */
static void
translate_tags(DbtDefinition *def)
{
	ListCell *cell;

	foreach (cell, json_items(manifest_value(def->node->json, "tags")))
	{
		const char *tag = json_scalar(lfirst(cell));

		if (tag == NULL)
			continue;
		if (strpbrk(tag, " \t,\"") != NULL)
			tag = quote_identifier(tag);
		dbt_definition_add(def, (OptionPart){"tags", "tags", json_string(tag), PART_ITEM});
	}
}

static void
translate_meta(DbtDefinition *def)
{
	ListCell *cell;

	foreach (cell, json_members(json_get(def->node->config, "meta")))
	{
		const JsonMember *member = lfirst(cell);
		JsonbValue *json = member->value;

		if (member->value->type == jbvBinary)
			json = json_string(json_source(json));
		dbt_definition_add(
			def, (OptionPart){"meta", "labels", json_object_with(member->key, json), PART_MEMBER});
	}
}

static const char *
column_name(const JsonMember *column)
{
	return manifest_says(column->value, "quote", "true") ? quote_identifier(column->key)
														 : column->key;
}

static void
translate_descriptions(DbtDefinition *def)
{
	JsonbValue *text = manifest_value(def->node->json, "description");
	ListCell *cell;

	if (text != NULL)
		dbt_definition_add(def, (OptionPart){"description", "description", text});
	foreach (cell, json_members(json_get(def->node->json, "columns")))
	{
		const JsonMember *column = lfirst(cell);

		text = manifest_value(column->value, "description");
		if (text != NULL)
			dbt_definition_add(
				def, (OptionPart){psprintf("description of %s", column_name(column)), "columns",
								  json_object_with(column_name(column), text), PART_MEMBER});
	}
}

static void
translate_grants(DbtDefinition *def)
{
	const JsonbValue *grants = json_get(def->node->config, "grants");
	ListCell *cell;

	foreach (cell, json_members(grants))
	{
		const JsonMember *grant = lfirst(cell);

		if (manifest_value(grants, grant->key) != NULL)
			dbt_definition_add(def, (OptionPart){psprintf("grant %s", grant->key), "grants",
												 json_object_with(grant->key, grant->value),
												 PART_MEMBER});
	}
}

static void
translate_indexes(DbtDefinition *def)
{
	const JsonbValue *config = def->node->config;
	ListCell *cell;

	if (def->strategy == strategy_by_name("view"))
		return;
	foreach (cell, json_items(manifest_value(config, "indexes")))
		dbt_definition_add(def, (OptionPart){psprintf("index %d", foreach_current_index(cell) + 1),
											 "indexes", lfirst(cell), PART_ITEM});
	if (def->strategy->relkind == RELKIND_MATVIEW &&
		strcmp(manifest_text_or(config, "on_configuration_change", "apply"), "apply") != 0)
		dbt_definition_add(
			def, (OptionPart){"on_configuration_change", "on_configuration_change",
							  json_string(manifest_text(config, "on_configuration_change"))});
}

/* NULL for a kind whose SQL dbt makes only when it runs. */
static const char *
constraint_sql(const JsonbValue *constraint, const char *columns)
{
	if (manifest_says(constraint, "type", "check"))
		return psprintf("CHECK (%s)", manifest_text(constraint, "expression"));
	if (manifest_value(constraint, "expression") != NULL)
		return NULL;
	if (manifest_says(constraint, "type", "not_null"))
		return psprintf("CHECK (%s IS NOT NULL)", columns);
	if (manifest_says(constraint, "type", "primary_key"))
		return psprintf("PRIMARY KEY (%s)", columns);
	if (manifest_says(constraint, "type", "unique"))
		return psprintf("UNIQUE (%s)", columns);
	return NULL;
}

/* Those of one column or, if that is NULL, of the model. */
static void
translate_constraints(DbtDefinition *def, const JsonbValue *holder, const char *column)
{
	ListCell *cell;

	foreach (cell, json_items(manifest_value(holder, "constraints")))
	{
		const JsonbValue *constraint = lfirst(cell);
		List *columns = NIL;
		const char *sql;
		ListCell *name;

		foreach (name, json_items(manifest_value(constraint, "columns")))
		{
			if (json_scalar(lfirst(name)) != NULL)
				columns = lappend(columns, json_scalar(lfirst(name)));
		}
		sql = constraint_sql(constraint, column != NULL ? column : text_join(columns, ", "));
		if (sql != NULL)
			dbt_definition_add(def, (OptionPart){sql, "constraints", json_string(sql), PART_ITEM});
		else
			dbt_definition_leave_out(def,
									 psprintf("%s constraint", manifest_text(constraint, "type")),
									 "write it in the option constraints");
	}
}

static void
translate_contract(DbtDefinition *def)
{
	const DbtNode *node = def->node;
	ListCell *cell;

	if (!manifest_says(json_get(node->config, "contract"), "enforced", "true"))
		return;
	dbt_definition_leave_out(def, "contract",
							 "the columns have the names and types that the query gives");
	if (!strategy_has_table(def->strategy))
		return;
	translate_constraints(def, node->json, NULL);
	foreach (cell, json_members(json_get(node->json, "columns")))
		translate_constraints(def, ((JsonMember *) lfirst(cell))->value, column_name(lfirst(cell)));
}

void
dbt_translate_config(DbtDefinition *def)
{
	translate_tags(def);
	translate_meta(def);
	translate_descriptions(def);
	translate_grants(def);
	translate_indexes(def);
	translate_contract(def);
	if (def->strategy == strategy_by_name("table") &&
		manifest_value(def->node->config, "unique_key") != NULL)
		dbt_definition_leave_out(
			def, "unique_key",
			"dbt does not use it here; incr.alter_model can make the model keyed");
	report_unknown_keys(def);
}
