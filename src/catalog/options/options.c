/*
 * options.c
 *	  The table of options, from which their parsing, defaults and hints all come.
 *
 * To add an option, add its row here, its field to ModelOptions, and its line to docs/reference.md.
 * parse.h describes the columns of a row.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/options/hooks.h"
#include "catalog/options/options.h"
#include "catalog/options/parse.h"
#include "catalog/options/tests.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/strings.h"

/* The name of an option, and the place and type of its field in ModelOptions. */
#define OPTION(name, type) #name, offsetof(ModelOptions, name), FIELD_##type

/* timezone comes first, since times are read in it. */
static const Option options[] = {
	{OPTION(timezone, TEXT), read_zone, FOR_ALL, NULL, "\"America/New_York\"",
	 .aspect = ASPECT_BATCHES},
	{OPTION(strategy, TEXT), read_strategy, FOR_ALL, NULL, "\"microbatch\"",
	 .aliases = {"materialized", "incremental_strategy"}},
	{OPTION(unique_key, NAMES), read_names, FOR_STORED, NULL, "\"order_id, line\"",
	 .aspect = ASPECT_KEY, .flags = OPTION_NEEDS_COLUMNS},
	{OPTION(track_changes, CHOICE), read_tracking, FOR_ALL, "\"auto\"", "\"auto\", true or false",
	 .choices = "auto, true, false"},
	{OPTION(max_delete, TEXT), read_share, FOR_TABLES, "0.5", "0.5, or \"50%\""},
	{OPTION(enabled, FLAG), read_flag, FOR_ALL, "true", "true or false"},
	{OPTION(ready_when, TEXT), read_sql, FOR_ALL, NULL, "\"SELECT loaded FROM raw.state\""},
	{OPTION(tags, NAMES), read_names, FOR_ALL, NULL, "[\"nightly\"]"},
	{OPTION(concurrency_group, NAME), read_name, FOR_ALL, NULL, "\"heavy\""},
	{OPTION(run_by, NAMES), read_names, FOR_ALL, NULL, "[\"loader\"]"},
	{OPTION(vars, OBJECT), read_vars, FOR_TABLES, NULL, "{\"country\": \"DE\"}"},
	{OPTION(settings, JSON), read_settings, FOR_ALL, NULL, "{\"work_mem\": \"256MB\"}"},
	{OPTION(pre_hook, JSON), read_hooks, FOR_ALL, NULL,
	 "[\"SQL\", {\"sql\": \"SQL\", \"min_rows\": 100000}]", .aliases = {"pre-hook"},
	 .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(post_hook, JSON), read_hooks, FOR_ALL, NULL,
	 "[\"SQL\", {\"sql\": \"SQL\", \"min_rows\": 100000}]", .aliases = {"post-hook"},
	 .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(tests, JSON), read_tests, FOR_ALL, NULL,
	 "[{\"not_null\": \"id\"}, {\"unique\": \"id\", \"severity\": \"warn\"}]",
	 .aliases = {"data_tests"}, .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(description, TEXT), read_text, FOR_ALL, NULL, "\"One row an order\""},
	{OPTION(columns, JSON), read_column_comments, FOR_ALL, NULL, "{\"amount\": \"Net of tax\"}"},
	{OPTION(labels, JSON), read_labels, FOR_ALL, NULL, "{\"team\": \"bi\"}"},
	{OPTION(grants, JSON), read_grants, FOR_ALL, NULL, "{\"select\": [\"bi\"]}"},

	{OPTION(partition_by, JSON), read_partition_by, FOR_KEYED | FOR_WHOLE_TABLE | FOR_HISTORIES,
	 NULL,
	 "{\"field\": \"day\", \"granularity\": \"month\"}, {\"field\": \"id\", \"interval\": 100000}, "
	 "or \"country\"",
	 .aspect = ASPECT_PARTITIONING, .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(indexes, JSON), read_indexes, FOR_STORED, NULL,
	 "[{\"columns\": [\"a\", \"lower(b)\"], \"unique\": false, \"type\": \"btree\"}]"},
	{OPTION(constraints, JSON), read_sql_list, FOR_TABLES, NULL,
	 "[\"PRIMARY KEY (id)\", \"CHECK (amount >= 0)\"]", .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(cluster_by, NAMES), read_names, FOR_STORED, NULL, "\"customer_id\"",
	 .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(distribute_by, NAME), read_name, FOR_MICROBATCH | FOR_MERGE | FOR_WHOLE_TABLE, NULL,
	 "\"tenant_id\"", .aspect = ASPECT_PARTITIONING},
	{OPTION(tablespace, NAME), read_name, FOR_STORED, NULL, "\"fast_disks\"",
	 .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(storage_parameters, JSON), read_storage_parameters, FOR_STORED, NULL,
	 "{\"fillfactor\": 90}", .flags = OPTION_NOT_DISTRIBUTED},

	{OPTION(on_schema_change, CHOICE), read_choice, FOR_TABLES, NULL, "append_new_columns",
	 .choices = "full_refresh, ignore, fail, append_new_columns, sync_all_columns"},
	{OPTION(on_definition_change, CHOICE), read_choice, FOR_STORED, NULL, "forward",
	 .choices = "rebuild, forward, fail"},
	{OPTION(on_configuration_change, CHOICE), read_configuration_policy, FOR_ALL, "\"apply\"",
	 "continue", .choices = "apply, continue, fail"},
	{OPTION(keep_previous, INTERVAL), read_duration, FOR_STORED, NULL, "\"2 days\""},

	{OPTION(auto_refresh, FLAG), read_flag, FOR_STORED, "false", "true or false",
	 .aliases = {"enable_refresh"}, .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(refresh_interval, INTERVAL), read_refresh_interval, FOR_STORED, "\"30 minutes\"",
	 "\"15 minutes\"", .aliases = {"refresh_interval_minutes"}, .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(max_staleness, INTERVAL), read_age, FOR_STORED_MIRRORS, NULL, "\"1 hour\""},
	{OPTION(expires_after, INTERVAL), read_duration, FOR_STORED_MIRRORS, NULL, "\"30 days\"",
	 .flags = OPTION_NOT_DISTRIBUTED},

	{OPTION(event_time, NAME), read_name, FOR_MICROBATCH, NULL, "\"ordered_at\"",
	 .aspect = ASPECT_BATCHES, .flags = OPTION_NEEDS_COLUMNS},
	{OPTION(batch_size, INTERVAL), read_size, FOR_MICROBATCH, "\"day\"",
	 "hour, day, week, month, quarter, year, or \"15 minutes\"", .aspect = ASPECT_BATCHES},
	{OPTION(begin, TEXT), read_time, FOR_MICROBATCH, NULL, "\"2026-01-31\"",
	 .aspect = ASPECT_BEGIN},
	{OPTION(batch_origin, TEXT), read_origin, FOR_MICROBATCH, "\"2001-01-01\"",
	 "\"2026-01-04\", \"sunday\", or \"06:00\"", .aspect = ASPECT_BATCHES},
	{OPTION(lookback, COUNT), read_count, FOR_MICROBATCH, "1",
	 "3, which counts batches; grace takes a time"},
	{OPTION(grace, JSON), read_grace, FOR_MICROBATCH | FOR_HISTORIES, NULL, "\"36 hours\""},
	{OPTION(partition_size, INTERVAL), read_partition_size, FOR_MICROBATCH, NULL,
	 "month, \"7 days\", or none", .aspect = ASPECT_PARTITIONING, .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(newest_first, FLAG), read_flag, FOR_MICROBATCH, "false", "true or false"},
	{OPTION(max_batches, COUNT), read_positive_count, FOR_MICROBATCH, NULL, "100",
	 .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(filter_sources, JSON), read_filter_sources, FOR_MICROBATCH, NULL,
	 "{\"raw.views\": {\"event_time\": \"ts\", \"before\": \"6 days\", \"after\": \"1 hour\"}}",
	 .aspect = ASPECT_ROWS, .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(cold_storage, JSON), read_cold_storage, FOR_MICROBATCH, NULL,
	 "{\"after\": \"90 days\", \"action\": \"freeze\"}", .choices = "freeze, move, detach, drop",
	 .flags = OPTION_NOT_IN_SANDBOX | OPTION_NOT_DISTRIBUTED},

	{OPTION(slice_by, NAMES), read_names, FOR_KEYED, NULL, "\"customer_id\"", .aspect = ASPECT_KEY,
	 .flags = OPTION_NEEDS_COLUMNS},
	{OPTION(dedup_order_by, TEXT), read_ordering, FOR_TABLES, NULL, "\"updated_at DESC, seq DESC\"",
	 .aspect = ASPECT_ROWS, .flags = OPTION_HOLDS_SQL},

	{OPTION(watermark, NAME), read_name, FOR_HISTORIES, NULL, "\"updated_at\"",
	 .aspect = ASPECT_WRITING, .flags = OPTION_NEEDS_COLUMNS},
	{OPTION(incremental_query, TEXT), read_sql, FOR_HISTORIES, NULL,
	 "\"SELECT * FROM raw.recent_orders\"", .aspect = ASPECT_ROWS},
	{OPTION(full_refresh, CHOICE), read_refusal, FOR_HISTORIES, NULL, "false", .choices = "false"},
	{OPTION(adopt, FLAG), read_flag, FOR_HISTORIES, "false", "true or false",
	 .flags = OPTION_NOT_IN_SANDBOX},
	{OPTION(merge_update_columns, NAMES), read_names, FOR_MERGE, NULL, "\"status, amount\"",
	 .aspect = ASPECT_WRITING},
	{OPTION(merge_exclude_columns, NAMES), read_names, FOR_MERGE, NULL, "\"created_at\"",
	 .aspect = ASPECT_WRITING},
	{OPTION(incremental_predicates, JSON), read_sql_list, FOR_MERGE | FOR_DELETE_INSERT, NULL,
	 "[\"day >= current_date - 7\"]", .aliases = {"predicates"}, .aspect = ASPECT_WRITING,
	 .flags = OPTION_HOLDS_SQL | OPTION_NOT_DISTRIBUTED},
	{OPTION(delete_when, TEXT), read_sql, FOR_MERGE, NULL, "\"op = 'D'\"", .aspect = ASPECT_WRITING,
	 .flags = OPTION_HOLDS_SQL},
	{OPTION(hard_deletes, CHOICE), read_choice, FOR_MERGE | FOR_SNAPSHOT, "\"ignore\"",
	 "invalidate", .choices = "ignore, delete, invalidate, new_record", .aspect = ASPECT_WRITING,
	 .flags = OPTION_NOT_DISTRIBUTED},
	{OPTION(on_source_delete, CHOICE), read_choice,
	 FOR_MERGE | FOR_DELETE_INSERT | FOR_INSERT_OVERWRITE | FOR_SNAPSHOT, "\"keep\"", "replace",
	 .choices = "keep, replace", .aspect = ASPECT_WRITING},
	{OPTION(on_source_update, CHOICE), read_choice, FOR_APPEND, "\"replace\"", "append",
	 .choices = "replace, append", .aspect = ASPECT_WRITING},
	{OPTION(updated_at, NAME), read_name, FOR_SNAPSHOT, NULL, "\"updated_at\"",
	 .aspect = ASPECT_WRITING, .flags = OPTION_NEEDS_COLUMNS},
	{OPTION(check_cols, NAMES), read_names, FOR_SNAPSHOT, NULL, "\"price, status\", or all",
	 .aspect = ASPECT_WRITING},
	{OPTION(check_exclude, NAMES), read_names, FOR_SNAPSHOT, NULL, "\"loaded_at\"",
	 .aspect = ASPECT_WRITING},
	{OPTION(snapshot_meta_column_names, JSON), read_meta_columns, FOR_SNAPSHOT, NULL,
	 "{\"valid_from\": \"dbt_valid_from\", \"valid_to\": \"dbt_valid_to\"}"},
	{OPTION(valid_to_current, TEXT), read_open_end, FOR_SNAPSHOT, NULL, "\"9999-12-31\"",
	 .aliases = {"dbt_valid_to_current"}},
};

/* By its own name, as in a stored config.  Each option of each model that is read comes here. */
static const Option *
find_option(const char *name)
{
	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		if (option->name[0] == name[0] && strcmp(option->name, name) == 0)
			return option;
	}
	return NULL;
}

static const Option *
find_by_name_or_alias(const char *name)
{
	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		if (strcmp(option->name, name) == 0)
			return option;
		for (size_t i = 0; i < lengthof(option->aliases) && option->aliases[i] != NULL; i++)
		{
			if (strcmp(option->aliases[i], name) == 0)
				return option;
		}
	}
	return NULL;
}

static const Option *
find_typed_option(const char *name)
{
	const Option *option = find_by_name_or_alias(text_fold(name));
	List *known = NIL;
	const char *nearest;

	if (option != NULL)
		return option;
	for (size_t i = 0; i < lengthof(options); i++)
		known = lappend(known, unconstify(char *, options[i].name));
	nearest = text_nearest(name, known);
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", name),
					nearest ? errhint("Perhaps you meant \"%s\".", nearest)
							: errhint("The options are: %s.", text_join(known, ", "))));
}

/* Set *json to the option's value among those typed, if it is there.  A JSON null gives NULL. */
static void
read_option(const Option *option, const List *typed, const char *zone, JsonbValue **json)
{
	bool seen = false;
	const ListCell *cell;

	foreach (cell, typed)
	{
		const JsonMember *member = lfirst(cell);
		JsonbValue *value;

		if (find_typed_option(member->key) != option)
			continue;
		value = member->value->type == jbvNull ? NULL : option->read(option, member->value, zone);
		if (seen && value != NULL && *json != NULL && option->read == read_strategy)
		{
			if (value_narrows_incremental(json_scalar(*json), json_scalar(value)))
				continue;
			if (value_narrows_incremental(json_scalar(value), json_scalar(*json)))
				*json = value;
		}
		if (seen && value != NULL && *json != NULL && !json_equal(value, *json))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("option \"%s\" is given twice", option->name),
					 errdetail("Its values are %s and %s.", json_source(*json), json_source(value)),
					 errhint("Give it once, as an argument or in config.")));
		if (!seen || value != NULL)
			*json = value;
		seen = true;
	}
}

Jsonb *
options_normalize(Jsonb *base, const List *typed)
{
	const char *zone = NULL;
	List *pairs = NIL;
	Jsonb *config;
	const ListCell *cell;

	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		JsonbValue *json = json_get(json_root(base), option->name);

		read_option(option, typed, zone, &json);
		if (zone == NULL)
		{
			/* Always stored, so that the model does not follow the session. */
			if (json == NULL)
				json = json_string(settings_default_zone());
			zone = json_scalar(json);
		}
		if (json != NULL)
			pairs = lappend(pairs, json_pair(option->name, json));
	}
	config = JsonbValueToJsonb(json_object_of(pairs));

	foreach (cell, typed)
	{
		const JsonMember *member = lfirst(cell);

		if (find_typed_option(member->key)->read == read_strategy &&
			member->value->type == jbvString)
			strategy_check_snapshot(text_fold(json_scalar(member->value)), config);
	}
	return config;
}

/* Any strategy takes a max_staleness or a grace of zero. */
static bool
applies(const Option *option, const Model *model)
{
	return strategy_in(model->strategy, option->strategies) ||
		   ((option->read == read_age || option->read == read_grace) &&
			strcmp(json_scalar(options_lookup(model, option->name)), NO_AGE) == 0);
}

/* Whether giving event_time is all that it takes for an option to apply. */
static bool
lacks_event_time(const Option *option, const Model *model)
{
	return strategy_in(strategy_by_name("microbatch"), option->strategies) &&
		   strategy_is_mirror_table(model->strategy) && model->options.strategy == NULL;
}

void
options_check_strategy(const Model *model)
{
	ListCell *cell;

	foreach (cell, json_members(json_root(model->config)))
	{
		const Option *option = find_typed_option(((JsonMember *) lfirst(cell))->key);

		if (!applies(option, model))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("option \"%s\" does not apply to strategy \"%s\"", option->name,
							model->strategy->name),
					 errdetail("It applies to: %s.", strategy_names(option->strategies)),
					 lacks_event_time(option, model)
						 ? errhint("Leave it out, or name the event_time column of a microbatch "
								   "model.")
						 : errhint("Leave it out, or choose another strategy.")));
	}
}

static IntervalOption
interval_field(const JsonbValue *value)
{
	IntervalOption field = {json_scalar(value)};

	field.is_none = strcmp(field.text, "none") == 0;
	if (!field.is_none)
		field.value = value_interval(value);
	return field;
}

static void
set_field(ModelOptions *fields, const Option *option, JsonbValue *value, bool is_given)
{
	void *field = (char *) fields + option->offset;

	switch (option->type)
	{
		case FIELD_FLAG:
			*(bool *) field = value->type == jbvBool && value->val.boolean;
			break;
		case FIELD_COUNT:
			*(CountOption *) field = (CountOption){pg_strtoint32(json_scalar(value)), is_given};
			break;
		case FIELD_CHOICE:
			*(int *) field = option_choice_number(option, json_scalar(value));
			break;
		case FIELD_TEXT:
			*(const char **) field = json_scalar(value);
			break;
		case FIELD_NAME:
			*(const char **) field = linitial(value_names(value));
			break;
		case FIELD_NAMES:
			*(const List **) field = value_names(value);
			break;
		case FIELD_INTERVAL:
			*(IntervalOption *) field = interval_field(value);
			break;
		case FIELD_OBJECT:
			*(Jsonb **) field = JsonbValueToJsonb(value);
			break;
		case FIELD_JSON:
			*(JsonbValue **) field = value;
			break;
	}
}

/* Parsed once in a backend, since every model that is listed starts from them. */
static const ModelOptions *
default_options(void)
{
	static ModelOptions defaults;
	static bool is_parsed = false;
	MemoryContext caller;

	if (is_parsed)
		return &defaults;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		if (option->fallback != NULL)
			set_field(&defaults, option, json_literal(option->fallback), false);
	}
	MemoryContextSwitchTo(caller);
	is_parsed = true;
	return &defaults;
}

void
model_set_config(Model *model, Jsonb *config)
{
	ListCell *cell;

	model->config = config;
	model->options = *default_options();
	foreach (cell, json_members(json_root(config)))
	{
		const JsonMember *member = lfirst(cell);
		const Option *option = find_option(member->key);

		if (option != NULL)
			set_field(&model->options, option, member->value, true);
	}
}

JsonbValue *
options_lookup(const Model *model, const char *name)
{
	const Option *option = find_option(name);
	JsonbValue *value = json_get(json_root(model->config), name);

	if (option == NULL)
		elog(ERROR, "no option \"%s\"", name);
	if (value == NULL && option->fallback != NULL)
		value = json_literal(option->fallback);
	return value;
}

List *
options_of_aspects(Aspects aspects)
{
	List *names = NIL;

	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		if (option->aspect & aspects)
			names = lappend(names, unconstify(char *, option->name));
	}
	return names;
}

List *
options_with_flag(OptionFlag flag)
{
	List *names = NIL;

	for (const Option *option = options; option < options + lengthof(options); option++)
	{
		if (option->flags & flag)
			names = lappend(names, unconstify(char *, option->name));
	}
	return names;
}
