/*
 * options.c
 *	  The table of options, from which their parsing, defaults and hints all come.
 */
#include "postgres.h"

#include "catalog/options/hooks.h"
#include "catalog/options/options.h"
#include "catalog/options/parse.h"
#include "catalog/options/tests.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/strings.h"

/* timezone comes first, since times are read in it. */
static const Option options[] = {
	{"timezone", read_zone, FOR_ALL, NULL, "\"America/New_York\"", .aspect = ASPECT_BATCHES},
	{"strategy", read_strategy, FOR_ALL, NULL, "\"microbatch\"",
	 .aliases = {"materialized", "incremental_strategy"}},
	{"unique_key", read_names, FOR_STORED, NULL, "\"order_id, line\"", .aspect = ASPECT_KEY,
	 .flags = OPTION_NEEDS_COLUMNS},
	{"track_changes", read_tracking, FOR_ALL, "\"auto\"", "\"auto\", true or false"},
	{"max_delete", read_share, FOR_TABLES, "0.5", "0.5, or \"50%\""},
	{"enabled", read_flag, FOR_ALL, "true", "true or false"},
	{"ready_when", read_sql, FOR_ALL, NULL, "\"SELECT loaded FROM raw.state\""},
	{"tags", read_names, FOR_ALL, NULL, "[\"nightly\"]"},
	{"concurrency_group", read_name, FOR_ALL, NULL, "\"heavy\""},
	{"run_by", read_names, FOR_ALL, NULL, "[\"loader\"]"},
	{"vars", read_vars, FOR_TABLES, NULL, "{\"country\": \"DE\"}"},
	{"settings", read_settings, FOR_ALL, NULL, "{\"work_mem\": \"256MB\"}"},
	{"pre_hook", read_hooks, FOR_ALL, NULL, "[\"SQL\", {\"sql\": \"SQL\", \"min_rows\": 100000}]",
	 .aliases = {"pre-hook"}, .flags = OPTION_NOT_IN_SANDBOX},
	{"post_hook", read_hooks, FOR_ALL, NULL, "[\"SQL\", {\"sql\": \"SQL\", \"min_rows\": 100000}]",
	 .aliases = {"post-hook"}, .flags = OPTION_NOT_IN_SANDBOX},
	{"tests", read_tests, FOR_ALL, NULL,
	 "[{\"not_null\": \"id\"}, {\"unique\": \"id\", \"severity\": \"warn\"}]",
	 .aliases = {"data_tests"}, .flags = OPTION_NOT_DISTRIBUTED},
	{"description", read_text, FOR_ALL, NULL, "\"One row an order\""},
	{"columns", read_column_comments, FOR_ALL, NULL, "{\"amount\": \"Net of tax\"}"},
	{"labels", read_labels, FOR_ALL, NULL, "{\"team\": \"bi\"}"},
	{"grants", read_grants, FOR_ALL, NULL, "{\"select\": [\"bi\"]}"},

	{"partition_by", read_partition_by, FOR_TABLES & ~FOR_MICROBATCH, NULL,
	 "{\"field\": \"day\", \"granularity\": \"month\"}, {\"field\": \"id\", \"interval\": 100000}, "
	 "or \"country\"",
	 .aspect = ASPECT_PARTITIONING, .flags = OPTION_NOT_DISTRIBUTED},
	{"indexes", read_indexes, FOR_STORED, NULL,
	 "[{\"columns\": [\"a\", \"lower(b)\"], \"unique\": false, \"type\": \"btree\"}]"},
	{"constraints", read_sql_list, FOR_TABLES, NULL,
	 "[\"PRIMARY KEY (id)\", \"CHECK (amount >= 0)\"]", .flags = OPTION_NOT_DISTRIBUTED},
	{"cluster_by", read_names, FOR_STORED, NULL, "\"customer_id\"",
	 .flags = OPTION_NOT_DISTRIBUTED},
	{"distribute_by", read_name, FOR_MICROBATCH | FOR_MERGE | FOR_STRATEGY(STRATEGY_TABLE), NULL,
	 "\"tenant_id\"", .aspect = ASPECT_PARTITIONING},
	{"tablespace", read_name, FOR_STORED, NULL, "\"fast_disks\"", .flags = OPTION_NOT_DISTRIBUTED},
	{"storage_parameters", read_storage_parameters, FOR_STORED, NULL, "{\"fillfactor\": 90}",
	 .flags = OPTION_NOT_DISTRIBUTED},

	{"on_schema_change", read_choice, FOR_TABLES, NULL, "append_new_columns",
	 .choices = "full_refresh, ignore, fail, append_new_columns, sync_all_columns"},
	{"on_definition_change", read_choice, FOR_STORED, NULL, "forward",
	 .choices = "rebuild, forward, fail"},
	{"on_configuration_change", read_configuration_policy, FOR_ALL, "\"apply\"", "continue",
	 .choices = "apply, continue, fail"},
	{"keep_previous", read_duration, FOR_STORED, NULL, "\"2 days\""},

	{"auto_refresh", read_flag, FOR_STORED, "false", "true or false", .aliases = {"enable_refresh"},
	 .flags = OPTION_NOT_IN_SANDBOX},
	{"refresh_interval", read_refresh_interval, FOR_STORED, "\"30 minutes\"", "\"15 minutes\"",
	 .aliases = {"refresh_interval_minutes"}, .flags = OPTION_NOT_IN_SANDBOX},
	{"max_staleness", read_age, FOR_STORED_MIRRORS, NULL, "\"1 hour\""},
	{"expires_after", read_duration, FOR_STORED_MIRRORS, NULL, "\"30 days\"",
	 .flags = OPTION_NOT_DISTRIBUTED},

	{"event_time", read_name, FOR_MICROBATCH, NULL, "\"ordered_at\"", .aspect = ASPECT_BATCHES,
	 .flags = OPTION_NEEDS_COLUMNS},
	{"batch_size", read_size, FOR_MICROBATCH, "\"day\"",
	 "hour, day, week, month, quarter, year, or \"15 minutes\"", .aspect = ASPECT_BATCHES},
	{"begin", read_time, FOR_MICROBATCH, NULL, "\"2026-01-31\"", .aspect = ASPECT_BEGIN},
	{"batch_origin", read_origin, FOR_MICROBATCH, "\"2001-01-01\"",
	 "\"2026-01-04\", \"sunday\", or \"06:00\"", .aspect = ASPECT_BATCHES},
	{"lookback", read_count, FOR_MICROBATCH, "1", "3, which counts batches; grace takes a time"},
	{"grace", read_grace, FOR_MICROBATCH | FOR_HISTORIES, NULL, "\"36 hours\""},
	{"partition_size", read_partition_size, FOR_MICROBATCH, NULL, "month, \"7 days\", or none",
	 .aspect = ASPECT_PARTITIONING, .flags = OPTION_NOT_DISTRIBUTED},
	{"newest_first", read_flag, FOR_MICROBATCH, "false", "true or false"},
	{"max_batches", read_positive_count, FOR_MICROBATCH, NULL, "100",
	 .flags = OPTION_NOT_IN_SANDBOX},
	{"filter_sources", read_filter_sources, FOR_MICROBATCH, NULL,
	 "{\"raw.views\": {\"event_time\": \"ts\", \"before\": \"6 days\", \"after\": \"1 hour\"}}",
	 .aspect = ASPECT_ROWS, .flags = OPTION_NOT_IN_SANDBOX},
	{"cold_storage", read_cold_storage, FOR_MICROBATCH, NULL,
	 "{\"after\": \"90 days\", \"action\": \"freeze\"}", .choices = "freeze, move, detach, drop",
	 .flags = OPTION_NOT_IN_SANDBOX | OPTION_NOT_DISTRIBUTED},

	{"slice_by", read_names, FOR_KEYED, NULL, "\"customer_id\"", .aspect = ASPECT_KEY,
	 .flags = OPTION_NEEDS_COLUMNS},
	{"dedup_order_by", read_ordering, FOR_TABLES, NULL, "\"updated_at DESC, seq DESC\"",
	 .aspect = ASPECT_ROWS, .flags = OPTION_HOLDS_SQL},

	{"watermark", read_name, FOR_HISTORIES, NULL, "\"updated_at\"", .aspect = ASPECT_WRITING,
	 .flags = OPTION_NEEDS_COLUMNS},
	{"incremental_query", read_sql, FOR_HISTORIES, NULL, "\"SELECT * FROM raw.recent_orders\"",
	 .aspect = ASPECT_ROWS},
	{"full_refresh", read_refusal, FOR_HISTORIES, NULL, "false"},
	{"adopt", read_flag, FOR_HISTORIES, "false", "true or false", .flags = OPTION_NOT_IN_SANDBOX},
	{"merge_update_columns", read_names, FOR_MERGE, NULL, "\"status, amount\"",
	 .aspect = ASPECT_WRITING},
	{"merge_exclude_columns", read_names, FOR_MERGE, NULL, "\"created_at\"",
	 .aspect = ASPECT_WRITING},
	{"incremental_predicates", read_sql_list, FOR_MERGE | FOR_DELETE_INSERT, NULL,
	 "[\"day >= current_date - 7\"]", .aliases = {"predicates"}, .aspect = ASPECT_WRITING,
	 .flags = OPTION_HOLDS_SQL | OPTION_NOT_DISTRIBUTED},
	{"delete_when", read_sql, FOR_MERGE, NULL, "\"op = 'D'\"", .aspect = ASPECT_WRITING,
	 .flags = OPTION_HOLDS_SQL},
	{"hard_deletes", read_choice, FOR_MERGE | FOR_SNAPSHOT, "\"ignore\"", "invalidate",
	 .choices = "ignore, delete, invalidate, new_record", .aspect = ASPECT_WRITING,
	 .flags = OPTION_NOT_DISTRIBUTED},
	{"on_source_delete", read_choice, FOR_HISTORIES & ~FOR_STRATEGY(STRATEGY_APPEND), "\"keep\"",
	 "replace", .choices = "keep, replace", .aspect = ASPECT_WRITING},
	{"on_source_update", read_choice, FOR_STRATEGY(STRATEGY_APPEND), "\"replace\"", "append",
	 .choices = "replace, append", .aspect = ASPECT_WRITING},
	{"updated_at", read_name, FOR_SNAPSHOT, NULL, "\"updated_at\"", .aspect = ASPECT_WRITING,
	 .flags = OPTION_NEEDS_COLUMNS},
	{"check_cols", read_names, FOR_SNAPSHOT, NULL, "\"price, status\", or all",
	 .aspect = ASPECT_WRITING},
	{"check_exclude", read_names, FOR_SNAPSHOT, NULL, "\"loaded_at\"", .aspect = ASPECT_WRITING},
	{"snapshot_meta_column_names", read_meta_columns, FOR_SNAPSHOT, NULL,
	 "{\"valid_from\": \"dbt_valid_from\", \"valid_to\": \"dbt_valid_to\"}"},
	{"valid_to_current", read_open_end, FOR_SNAPSHOT, NULL, "\"9999-12-31\"",
	 .aliases = {"dbt_valid_to_current"}},
};

static const Option *
find_option(const char *name)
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
	const Option *option = find_option(text_fold(name));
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

/* Read one option wherever it is typed.  Leaves json alone if it is not, and NULL resets it. */
static void
read_option(const Option *option, const List *typed, const char *zone, char **json)
{
	bool seen = false;
	const ListCell *cell;

	foreach (cell, typed)
	{
		const JsonMember *member = lfirst(cell);
		char *value;

		if (find_typed_option(member->key) != option)
			continue;
		value = member->value->type == jbvNull ? NULL : option->read(option, member->value, zone);
		if (seen && value != NULL && *json != NULL && option->read == read_strategy)
		{
			if (value_narrows_incremental(*json, value))
				continue;
			if (value_narrows_incremental(value, *json))
				*json = value;
		}
		if (seen && value != NULL && *json != NULL && strcmp(value, *json) != 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("option \"%s\" is given twice", option->name),
							errdetail("Its values are %s and %s.", *json, value),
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
		JsonbValue *stored = json_get(json_root(base), option->name);
		char *json = stored != NULL ? json_source(stored) : NULL;

		read_option(option, typed, zone, &json);
		if (zone == NULL)
		{
			/* Always stored, so that the model does not follow the session. */
			if (json == NULL)
				json = json_string(settings_default_zone());
			zone = json_scalar(json_root(json_parse(json)));
		}
		if (json != NULL)
			pairs = lappend(pairs, json_pair(option->name, json));
	}
	config = json_parse(json_object_of(pairs));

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
			option_is(model, option->name, NO_AGE));
}

/* Whether giving event_time is all that it takes for an option to apply. */
static bool
lacks_event_time(const Option *option, const Model *model)
{
	return strategy_in(STRATEGY_MICROBATCH, option->strategies) &&
		   strategy_in(model->strategy, FOR_MIRROR_TABLES) &&
		   option_value(model, "strategy") == NULL;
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
							strategy_name(model->strategy)),
					 errdetail("It applies to: %s.", strategy_names(option->strategies)),
					 lacks_event_time(option, model)
						 ? errhint("Leave it out, or name the event_time column of a microbatch "
								   "model.")
						 : errhint("Leave it out, or choose another strategy.")));
	}
}

JsonbValue *
option_value(const Model *model, const char *name)
{
	const Option *option = find_option(name);
	JsonbValue *value = json_get(json_root(model->config), name);

	if (option == NULL)
		elog(ERROR, "no option \"%s\"", name);
	if (value == NULL && option->fallback != NULL)
		value = json_root(json_parse(option->fallback));
	return value;
}

char *
option_text(const Model *model, const char *name)
{
	return json_scalar(option_value(model, name));
}

bool
option_is(const Model *model, const char *name, const char *text)
{
	const char *value = option_text(model, name);

	return value != NULL && strcmp(value, text) == 0;
}

bool
option_flag(const Model *model, const char *name)
{
	return option_is(model, name, "true");
}

double
option_number(const Model *model, const char *name)
{
	const char *value = option_text(model, name);

	return value != NULL ? strtod(value, NULL) : 0;
}

Interval
option_interval(const Model *model, const char *name)
{
	return value_interval(option_value(model, name));
}

Jsonb *
option_object(const Model *model, const char *name)
{
	JsonbValue *value = option_value(model, name);

	return value != NULL ? JsonbValueToJsonb(value) : NULL;
}

List *
option_names(const Model *model, const char *name)
{
	return value_names(option_value(model, name));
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
