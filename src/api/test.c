/*
 * test.c
 *	  incr.test.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "api/arguments.h"
#include "api/results.h"
#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "project/selector.h"
#include "run/datatest/new_rows.h"
#include "run/private_errors.h"
#include "util/json.h"

PG_FUNCTION_INFO_V1(incr_test);

typedef struct TestContext
{
	const RunRequest *request;
	Model *model;
	List *results; /* of TestResult */
} TestContext;

static void
test_model(void *arg)
{
	TestContext *context = arg;
	const RunRequest *request = context->request;
	Model *model = context->model;
	bool was_forbidden = query_macro_calls_forbidden();
	MacroValues macro_values;
	SavedContext scope;
	RunSpec spec;

	(void) change_keep_layout(model);
	if (model->strategy == STRATEGY_MICROBATCH)
		request_check(request, model);
	spec = request_goal(request, model);
	macro_values = request_bindings(request, model);
	scope = model_enter(model);
	query_forbid_macro_calls(true);
	context->results = datatest_stored(model_compile(model, &macro_values), &spec);
	query_forbid_macro_calls(was_forbidden);
	scope_leave(scope);
}

/* A sample is for the owner alone. */
static void
add_result(FunctionCallInfo fcinfo, const Model *model, const TestResult *result)
{
	bool shows_sample = result->sample != NULL && has_privs_of_role(GetUserId(), model->owner);

	results_add(fcinfo,
				SQL_ARGS(ARG_TEXT(results_name(model->relid)), ARG_TEXT(result->test),
						 ARG_TEXT(result->severity), ARG_TEXT(test_status_name(result->status)),
						 result->rows != ROWS_UNCOUNTED ? ARG_BIGINT(result->rows) : ARG_NULL,
						 ARG_BIGINT(result->failures),
						 shows_sample ? ARG(JSONBOID, JsonbPGetDatum(json_parse(result->sample)))
									  : ARG_NULL));
}

Datum
incr_test(PG_FUNCTION_ARGS)
{
	const char *selector = argument_required(fcinfo, 0, "the selector");
	List *models = selector_resolve(selector, NULL, model_may_run);
	RunRequest request = {.command = COMMAND_BACKFILL, .threads = 1, .now = GetCurrentTimestamp()};
	bool by_name = selector_is_name(selector);
	ListCell *cell;

	argument_range(fcinfo, 1, &request);
	results_begin(fcinfo);
	foreach (cell, models)
	{
		Model *model = lfirst(cell);
		TestContext context = {&request};
		ListCell *result;

		if (option_value(model, "tests") == NULL || (!by_name && !option_flag(model, "enabled")))
			continue;
		context.model = model = lock_live_version(model);
		private_errors_call(has_privs_of_role(GetUserId(), model->owner), model->name, test_model,
							&context);
		foreach (result, context.results)
			add_result(fcinfo, model, lfirst(result));
	}
	return (Datum) 0;
}
