/*
 * define.c
 *	  The functions that define, change and drop models.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/arguments.h"
#include "api/results.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "commands/redeploy.h"
#include "plan/history/held_rows.h"
#include "project/graph.h"
#include "project/selector.h"
#include "run/rebuild/rollback.h"
#include "util/json.h"

PG_FUNCTION_INFO_V1(incr_create_model);
PG_FUNCTION_INFO_V1(incr_alter_model);
PG_FUNCTION_INFO_V1(incr_drop_model);
PG_FUNCTION_INFO_V1(incr_rollback);
PG_FUNCTION_INFO_V1(incr_dismiss_held);
PG_FUNCTION_INFO_V1(incr_definition);

/* The arguments of create_model between query and config, each of which is also an option. */
static const char *const option_arguments[] = {"strategy", "unique_key", "event_time", "batch_size",
											   "begin",	   "lookback",	 "grace",	   "watermark"};

#define FIRST_OPTION_ARGUMENT 2
#define CONFIG_ARGUMENT (FIRST_OPTION_ARGUMENT + (int) lengthof(option_arguments))

static List *
typed_options(FunctionCallInfo fcinfo)
{
	List *typed = NIL;

	for (int i = 0; i < (int) lengthof(option_arguments); i++)
	{
		JsonbValue *value = argument_json(fcinfo, FIRST_OPTION_ARGUMENT + i);

		if (value != NULL)
			typed = lappend(typed, json_pair(option_arguments[i], value));
	}
	return list_concat(typed,
					   json_members(json_root(argument_object(fcinfo, CONFIG_ARGUMENT, "config"))));
}

Datum
incr_create_model(PG_FUNCTION_ARGS)
{
	RangeVar *name = model_parse_name(argument_required(fcinfo, 0, "the model's name"));
	Model model = {
		.query = argument_required(fcinfo, 1, "the query"),
		.search_path = argument_search_path(),
		.date_style = argument_date_style(),
	};
	const List *typed = typed_options(fcinfo);

	model_set_config(&model, deploy_options(name, model.search_path, typed));
	PreventCommandIfReadOnly("create_model()");
	return CStringGetTextDatum(results_outcome(redeploy_define(name, &model, typed)));
}

Datum
incr_alter_model(PG_FUNCTION_ARGS)
{
	Model *model = argument_model(fcinfo, 0);
	Jsonb *changes = argument_object(fcinfo, 1, "config");

	PreventCommandIfReadOnly("alter_model()");
	return CStringGetTextDatum(
		results_outcome(command_alter(model, json_members(json_root(changes)))));
}

Datum
incr_drop_model(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("drop_model()");
	command_drop(argument_model(fcinfo, 0), argument_flag(fcinfo, 1), argument_flag(fcinfo, 2));
	PG_RETURN_VOID();
}

Datum
incr_rollback(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("rollback()");
	old_versions_roll_back(argument_model(fcinfo, 0), argument_flag(fcinfo, 1));
	PG_RETURN_VOID();
}

Datum
incr_dismiss_held(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("dismiss_held()");
	PG_RETURN_BOOL(held_dismiss(lock_for_change(argument_model(fcinfo, 0))));
}

/* The closing tag must be the first that the lexer meets, also where the text ends in "$". */
static bool
can_close(const char *text, const char *tag)
{
	char *closed = psprintf("%s%s", text, tag);
	bool is_first = strstr(closed, tag) == closed + strlen(text);

	CHECK_FOR_INTERRUPTS();
	pfree(closed);
	return is_first;
}

static char *
dollar_quote(const char *text)
{
	char *tag = "$$";

	for (int i = 1; !can_close(text, tag); i++)
		tag = psprintf("$q%d$", i);
	return psprintf("%s%s%s", tag, text, tag);
}

/* Where no date is read with its day first, the calls need not say how dates are read. */
static bool
date_order_matters(const List *models)
{
	const ListCell *cell;

	foreach (cell, models)
	{
		if (strcmp(((Model *) lfirst(cell))->date_style, DATES_DAY_FIRST) == 0)
			return true;
	}
	return DateOrder == DATEORDER_DMY;
}

/* The FROM clause gives the query its settings, until the end of the transaction. */
static char *
definition_of(const Model *model, bool with_date_style)
{
	return psprintf("SELECT incr.create_model(%s, %s, config => %s)"
					" FROM pg_catalog.set_config('search_path', %s, true)%s;",
					quote_literal_cstr(sql_relation_name(model->relid)), dollar_quote(model->query),
					quote_literal_cstr(json_source(json_root(model->config))),
					quote_literal_cstr(model->search_path),
					with_date_style
						? psprintf(", pg_catalog.set_config('datestyle', %s, true) dates",
								   quote_literal_cstr(model->date_style))
						: "");
}

Datum
incr_definition(PG_FUNCTION_ARGS)
{
	List *models =
		selector_resolve(argument_required(fcinfo, 0, "the selector"), NULL, model_may_read);
	bool with_date_style = date_order_matters(models);
	ListCell *cell;

	results_begin(fcinfo);
	foreach (cell, graph_order(models))
	{
		const GraphNode *node = lfirst(cell);

		results_add(fcinfo, SQL_ARGS(ARG_TEXT(definition_of(node->model, with_date_style))));
	}
	return (Datum) 0;
}
