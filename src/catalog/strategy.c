/*
 * strategy.c
 *	  The strategies, and how a model's options choose one.
 */
#include "postgres.h"

#include "catalog/strategy.h"
#include "util/json.h"
#include "util/text.h"

static const char *const names[] = {
	[STRATEGY_MICROBATCH] = "microbatch",
	[STRATEGY_KEYED] = "keyed",
	[STRATEGY_TABLE] = "table",
	[STRATEGY_MATERIALIZED_VIEW] = "materialized_view",
	[STRATEGY_VIEW] = "view",
	[STRATEGY_EPHEMERAL] = "ephemeral",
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

Strategy
strategy_choose(Jsonb *config)
{
	const JsonbValue *options = json_root(config);
	const char *name = json_scalar(json_get(options, "strategy"));
	bool has_time = json_get(options, "event_time") != NULL;
	bool has_key = json_get(options, "unique_key") || json_get(options, "slice_by");
	Strategy strategy;

	if (name == NULL)
		return has_time ? STRATEGY_MICROBATCH : has_key ? STRATEGY_KEYED : STRATEGY_TABLE;

	strategy = strategy_by_name(name);
	if (strategy == STRATEGY_MICROBATCH)
		require(has_time, strategy, "event_time");
	if (strategy == STRATEGY_KEYED)
		require(has_key, strategy, "unique_key or slice_by");
	return strategy;
}
