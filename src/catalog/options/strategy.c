/*
 * strategy.c
 *	  The strategies, and how a model's options choose one.
 */
#include "postgres.h"

#include "catalog/options/strategy.h"
#include "util/json.h"
#include "util/strings.h"

static const char *const names[] = {
	[STRATEGY_MICROBATCH] = "microbatch",
	[STRATEGY_KEYED] = "keyed",
	[STRATEGY_TABLE] = "table",
	[STRATEGY_MATERIALIZED_VIEW] = "materialized_view",
	[STRATEGY_VIEW] = "view",
	[STRATEGY_EPHEMERAL] = "ephemeral",
	[STRATEGY_MERGE] = "merge",
	[STRATEGY_APPEND] = "append",
	[STRATEGY_DELETE_INSERT] = "delete+insert",
	[STRATEGY_INSERT_OVERWRITE] = "insert_overwrite",
	[STRATEGY_SNAPSHOT] = "snapshot",
};

const char *
strategy_name(Strategy strategy)
{
	return names[strategy];
}

bool
strategy_in(Strategy strategy, uint32 set)
{
	return (FOR_STRATEGY(strategy) & set) != 0;
}

char *
strategy_names(uint32 set)
{
	List *chosen = NIL;

	for (Strategy strategy = 0; strategy < lengthof(names); strategy++)
	{
		if (strategy_in(strategy, set))
			chosen = lappend(chosen, unconstify(char *, names[strategy]));
	}
	return text_join(chosen, ", ");
}

Strategy
strategy_by_name(const char *name)
{
	for (Strategy strategy = 0; strategy < lengthof(names); strategy++)
	{
		if (strcmp(names[strategy], name) == 0)
			return strategy;
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown strategy \"%s\"", name),
			 errhint("The strategies are: %s.", strategy_names(FOR_ALL))));
}

static void
require(bool given, Strategy strategy, const char *what)
{
	if (!given)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("strategy \"%s\" needs %s", names[strategy], what),
						errhint("Name a column of the query's result.")));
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

	/* Without a key the options are no snapshot yet, as in a selector. */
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
		return has(options, "unique_key") ? STRATEGY_MERGE : STRATEGY_APPEND;
	if (has(options, "event_time"))
		return STRATEGY_MICROBATCH;
	return has(options, "unique_key") || has(options, "slice_by") ? STRATEGY_KEYED : STRATEGY_TABLE;
}

Strategy
strategy_choose(Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	const char *name = json_scalar(json_get(options, "strategy"));
	bool has_key = has(options, "unique_key");
	Strategy strategy;

	if (name == NULL)
		return implied_strategy(options);
	if (strcmp(name, ANY_INCREMENTAL) == 0)
		return has_key ? STRATEGY_DELETE_INSERT : STRATEGY_APPEND;

	strategy = strategy_by_name(name);
	if (strategy == STRATEGY_MICROBATCH)
		require(has(options, "event_time"), strategy, "event_time");
	if (strategy == STRATEGY_KEYED)
		require(has_key || has(options, "slice_by"), strategy, "unique_key or slice_by");
	if (strategy_in(strategy, FOR_MERGE | FOR_DELETE_INSERT | FOR_SNAPSHOT))
		require(has_key, strategy, "unique_key");
	if (strategy == STRATEGY_INSERT_OVERWRITE)
		require(has(options, "partition_by"), strategy, "partition_by");
	return strategy;
}
