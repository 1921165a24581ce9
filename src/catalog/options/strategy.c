/*
 * strategy.c
 *	  The table of strategies, and how a model's options choose one.
 *
 * A strategy is a planner, a write method and some flags.  To add one, add its row, and the file of
 * its planner or write method if that is new.
 */
#include "postgres.h"

#include "catalog/options/parse.h"
#include "catalog/options/strategy.h"
#include "util/json.h"
#include "util/strings.h"

static const StrategyData strategies[] = {
	{"microbatch", RELKIND_RELATION, PLANNER_BATCHES, WRITE_REPLACE, .needs = {"event_time"},
	 .stored = true, .guarded = true},
	{"keyed", RELKIND_RELATION, PLANNER_KEYS, WRITE_REPLACE, .needs = {"unique_key", "slice_by"},
	 .stored = true, .guarded = true},
	{"table", RELKIND_RELATION, PLANNER_WHOLE, WRITE_REPLACE, .stored = true, .guarded = true},
	{"materialized_view", RELKIND_MATVIEW, PLANNER_WHOLE, WRITE_REFRESH, .stored = true},
	{"view", RELKIND_VIEW, PLANNER_NONE, WRITE_NONE},
	{"ephemeral", RELKIND_VIEW, PLANNER_NONE, WRITE_NONE, .inlined = true},
	{"merge", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_MERGE, .needs = {"unique_key"},
	 .stored = true, .keeps_rows = true, .updates_rows = true},
	{"append", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_APPEND, .stored = true,
	 .keeps_rows = true, .only_inserts = true},
	{"delete+insert", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_DELETE_INSERT,
	 .needs = {"unique_key"}, .stored = true, .keeps_rows = true, .replaces_groups = true},
	{"insert_overwrite", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_INSERT_OVERWRITE,
	 .needs = {"partition_by"}, .stored = true, .keeps_rows = true, .replaces_partitions = true},
	{"snapshot", RELKIND_RELATION, PLANNER_WATERMARK, WRITE_SNAPSHOT, .needs = {"unique_key"},
	 .stored = true, .keeps_rows = true, .keeps_versions = true},
};

bool
strategy_in(Strategy strategy, uint32 set)
{
	uint32 own = FOR_PLANNER(strategy->planner) | FOR_WRITE(strategy->write_method);

	if (strategy->keeps_rows)
		own |= FOR_HISTORIES;
	else if (strategy_has_table(strategy))
		own |= FOR_MIRROR_TABLES | (strategy->planner == PLANNER_WHOLE ? FOR_WHOLE_TABLE : 0);
	return (own & set) != 0;
}

char *
strategy_names(uint32 set)
{
	List *chosen = NIL;

	for (Strategy strategy = strategies; strategy < strategies + lengthof(strategies); strategy++)
	{
		if (strategy_in(strategy, set))
			chosen = lappend(chosen, unconstify(char *, strategy->name));
	}
	return text_join(chosen, ", ");
}

Strategy
strategy_by_name(const char *name)
{
	for (Strategy strategy = strategies; strategy < strategies + lengthof(strategies); strategy++)
	{
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown strategy \"%s\"", name),
			 errhint("The strategies are: %s.", strategy_names(FOR_ALL))));
}

static bool
has(const JsonbValue *options, const char *name)
{
	return json_get(options, name) != NULL;
}

void
strategy_check_snapshot(const char *typed, Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	bool compares = has(options, "check_cols") || has(options, "check_exclude");

	/* A missing key gets its own error later, and a selector gives only the one option. */
	if (!has(options, "unique_key"))
		return;
	if (strcmp(typed, "check") == 0 && !compares)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"check\" needs check_cols"),
						errhint("Name the columns to compare, or give \"all\".")));
	if (strcmp(typed, "timestamp") != 0)
		return;
	if (!has(options, "updated_at"))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"timestamp\" needs updated_at"),
						errhint("Name the column that dates a change of a row.")));
	if (compares)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"timestamp\" takes no check_cols or check_exclude"),
						errdetail("With those, a later updated_at alone makes no new version."),
						errhint("Leave them out, or choose the strategy \"check\".")));
}

static Strategy
implied_strategy(const JsonbValue *options)
{
	if (has(options, "watermark") && (has(options, "event_time") || has(options, "slice_by")))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot tell the strategy from both watermark and %s",
						has(options, "event_time") ? "event_time" : "slice_by"),
				 errdetail("A watermark belongs to a table that accumulates rows, and the other "
						   "to one that always equals its query."),
				 errhint("Name the strategy, and leave out the option that it does not take.")));
	if (has(options, "watermark"))
		return strategy_by_name(has(options, "unique_key") ? "merge" : "append");
	if (has(options, "event_time"))
		return strategy_by_name("microbatch");
	return strategy_by_name(has(options, "unique_key") || has(options, "slice_by") ? "keyed"
																				   : "table");
}

static void
check_needed_options(Strategy strategy, const JsonbValue *options)
{
	List *missing = NIL;

	for (size_t i = 0; i < lengthof(strategy->needs) && strategy->needs[i] != NULL; i++)
	{
		if (has(options, strategy->needs[i]))
			return;
		missing = lappend(missing, unconstify(char *, strategy->needs[i]));
	}
	if (missing != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("strategy \"%s\" needs %s", strategy->name, text_join(missing, " or ")),
				 errhint("Name a column of the query's result.")));
}

Strategy
strategy_choose(Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	const char *name = json_scalar(json_get(options, "strategy"));
	Strategy strategy;

	if (name == NULL)
		return implied_strategy(options);
	if (strcmp(name, ANY_INCREMENTAL) == 0)
		return strategy_by_name(has(options, "unique_key") ? "delete+insert" : "append");

	strategy = strategy_by_name(name);
	check_needed_options(strategy, options);
	return strategy;
}

/* Other spellings of a strategy's name, dbt's among them. */
static const char *const synonyms[][2] = {
	{"timestamp", "snapshot"},
	{"check", "snapshot"},
	{"delete_insert", "delete+insert"},
	{"delete + insert", "delete+insert"},
	{"insert overwrite", "insert_overwrite"},
	{"materialized view", "materialized_view"},
};

JsonbValue *
read_strategy(const Option *option, JsonbValue *value, const char *zone)
{
	const char *word = value_word(option, value);

	if (strcmp(word, ANY_INCREMENTAL) == 0)
		return json_string(word);
	for (size_t i = 0; i < lengthof(synonyms); i++)
	{
		if (strcmp(word, synonyms[i][0]) == 0)
			word = synonyms[i][1];
	}
	return json_string(strategy_by_name(word)->name);
}

bool
value_narrows_incremental(const char *narrow, const char *wide)
{
	return strcmp(wide, ANY_INCREMENTAL) == 0 &&
		   (strcmp(narrow, wide) == 0 ||
			strategy_in(strategy_by_name(narrow), FOR_HISTORIES | FOR_MICROBATCH));
}
