/*
 * reimport.c
 *	  What a model keeps when it is imported again.
 *
 * dbt's files decide the options that they can give.  Any other was set by hand, and stays.
 */
#include "postgres.h"

#include "dbt/definition.h"

/* The options that an import gives, each with the strategies to which it does. */
static const struct
{
	const char *name;
	uint32 strategies;
} imported_options[] = {
	{"strategy", FOR_ALL},
	{"timezone", FOR_ALL}, /* any redeploy keeps it */
	{"unique_key", FOR_MERGE | FOR_DELETE_INSERT | FOR_SNAPSHOT},
	{"incremental_query", FOR_ALL},
	{"incremental_predicates", FOR_ALL},
	{"on_schema_change", FOR_HISTORIES},
	{"full_refresh", FOR_ALL},
	{"adopt", FOR_ALL},
	{"merge_update_columns", FOR_ALL},
	{"merge_exclude_columns", FOR_ALL},
	{"check_cols", FOR_ALL},
	{"updated_at", FOR_ALL},
	{"hard_deletes", FOR_SNAPSHOT},
	{"valid_to_current", FOR_ALL},
	{"snapshot_meta_column_names", FOR_ALL},
	{"tags", FOR_ALL},
	{"labels", FOR_ALL},
	{"description", FOR_ALL},
	{"columns", FOR_ALL},
	{"grants", FOR_ALL},
	{"indexes", FOR_ALL},
	{"constraints", FOR_ALL},
	{"on_configuration_change", FOR_MATERIALIZED_VIEW},
	{"pre_hook", FOR_ALL},
	{"post_hook", FOR_ALL},
	{"tests", FOR_ALL},
};

static bool
was_imported(const char *option, const Model *model)
{
	for (size_t i = 0; i < lengthof(imported_options); i++)
	{
		if (strcmp(option, imported_options[i].name) == 0)
			return strategy_in(model->strategy, imported_options[i].strategies);
	}
	return strncmp(model->query, BATCHED_QUERY_START, strlen(BATCHED_QUERY_START)) == 0 &&
		   (strcmp(option, "watermark") == 0 || strcmp(option, "grace") == 0 ||
			strcmp(option, "track_changes") == 0);
}

static OptionPart *
find_required(const DbtDefinition *def, const char *option)
{
	ListCell *cell;

	foreach (cell, def->required)
	{
		if (strcmp(((OptionPart *) lfirst(cell))->option, option) == 0)
			return lfirst(cell);
	}
	return NULL;
}

void
reimport_keep_options(DbtDefinition *def, const Model *model)
{
	ListCell *cell;

	/* These hold the same rows as a table. */
	if (def->strategy == strategy_by_name("table") && strategy_is_mirror_table(model->strategy))
	{
		def->strategy = model->strategy;
		find_required(def, "strategy")->json = json_string(model->strategy->name);
	}
	foreach (cell, json_members(json_root(model->config)))
	{
		const JsonMember *option = lfirst(cell);

		if (!was_imported(option->key, model) && find_required(def, option->key) == NULL)
			dbt_definition_require(def, option->key, option->value);
	}
}
