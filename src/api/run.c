/*
 * run.c
 *	  The functions that run models.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "analyze/compile.h"
#include "api/arguments.h"
#include "api/results.h"
#include "catalog/state/batch_state.h"
#include "project/selector.h"
#include "run/dispatch.h"

PG_FUNCTION_INFO_V1(incr_run_model);
PG_FUNCTION_INFO_V1(incr_backfill);
PG_FUNCTION_INFO_V1(incr_run);
PG_FUNCTION_INFO_V1(incr_retry);
PG_FUNCTION_INFO_V1(incr_invalidate);

/* The columns of incr.run_result. */
static const SqlArg *
result_columns(const RunResult *result)
{
	const Model *model = model_by_id(result->model_id, VERSION_LIVE);
	Interval *duration = palloc0(sizeof(Interval));
	const SqlArg columns[] = {
		ARG_TEXT(model != NULL ? results_name(model->relid) : NULL),
		result->run_id != 0 ? ARG_BIGINT(result->run_id) : ARG_NULL,
		ARG_TEXT(run_status_name(result->status)),
		ARG_BIGINT(result->batches),
		ARG_BIGINT(result->failed),
		ARG_BIGINT(result->rows.inserted),
		ARG_BIGINT(result->rows.updated),
		ARG_BIGINT(result->rows.deleted),
		ARG(INTERVALOID, IntervalPGetDatum(duration)),
		ARG_TEXT(result->message[0] != '\0' ? result->message : NULL),
		{InvalidOid},
	};

	duration->time = result->duration;
	return memcpy(palloc(sizeof(columns)), columns, sizeof(columns));
}

static Datum
return_results(FunctionCallInfo fcinfo, RunRequest *request, const List *models,
			   SelectionKind choice)
{
	ListCell *cell;

	results_begin(fcinfo);
	foreach (cell, dispatch(request, models, choice))
		results_add(fcinfo, result_columns(lfirst(cell)));
	return (Datum) 0;
}

Datum
incr_run_model(PG_FUNCTION_ARGS)
{
	Model *model = argument_model(fcinfo, 0);
	RunRequest *request = argument_run_request(fcinfo);
	List *results;

	request_set_max_delete(request, argument_json(fcinfo, 8));
	results = request_execute(request, list_make1(model));
	if (results == NIL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("model \"%s\" was dropped before its run began", model->name)));
	return results_row(fcinfo, result_columns(linitial(results)));
}

Datum
incr_backfill(PG_FUNCTION_ARGS)
{
	Model *model = argument_model(fcinfo, 0);
	RunRequest request = {
		.command = COMMAND_BACKFILL,
		.threads = argument_threads(fcinfo, 3),
		.return_errors = argument_returns_errors(argument_text(fcinfo, 5)),
	};

	argument_range(fcinfo, 1, &request);
	request_set_max_delete(&request, argument_json(fcinfo, 6));
	return return_results(fcinfo, &request, list_make1(model),
						  argument_flag(fcinfo, 4) ? SELECTION_CASCADE : SELECTION_NAMED);
}

Datum
incr_run(PG_FUNCTION_ARGS)
{
	const char *selector = argument_required(fcinfo, 0, "the selector");
	List *models = selector_resolve(selector, argument_text(fcinfo, 1), model_may_run);
	RunRequest request = {.command = COMMAND_RUN, .full_refresh = argument_flag(fcinfo, 2)};

	argument_run_options(fcinfo, 3, &request);
	request_set_max_delete(&request, argument_json(fcinfo, 7));
	return return_results(fcinfo, &request, models,
						  selector_is_name(selector) ? SELECTION_BY_NAME : SELECTION_BY_SELECTOR);
}

Datum
incr_retry(PG_FUNCTION_ARGS)
{
	List *models =
		selector_resolve(argument_required(fcinfo, 0, "the selector"), NULL, model_may_run);
	RunRequest request = {
		.command = COMMAND_RETRY,
		.threads = 1,
		.return_errors = argument_returns_errors(argument_text(fcinfo, 1)),
	};

	request_set_max_delete(&request, argument_json(fcinfo, 2));
	return return_results(fcinfo, &request, models, SELECTION_BY_SELECTOR);
}

Datum
incr_invalidate(PG_FUNCTION_ARGS)
{
	Model *model = argument_model(fcinfo, 0);
	RunRequest request = {.command = COMMAND_BACKFILL, .threads = 1, .now = GetCurrentTimestamp()};
	TimeRange range = RANGE_ALL;

	PreventCommandIfReadOnly("invalidate()");
	argument_range(fcinfo, 1, &request);
	request_check(&request, model);
	if (model->strategy->keeps_rows && (request.start[0] || request.end[0]))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot invalidate a range of model \"%s\"", model->name),
						errdetail("It is a history, which has no batches to mark."),
						errhint("Call incr.backfill() with the range.")));
	if (request.start[0] != '\0' || request.end[0] != '\0')
	{
		RunSpec spec = request_spec(&request, model);
		MacroValues macro_values = request_macro_values(&request, model);
		SavedContext scope = model_enter(model);

		range = run_spec_range(&spec, model_compile(model, &macro_values)->calendar);
		scope_leave(scope);
	}
	batch_state_invalidate(model->model_id, range);
	PG_RETURN_VOID();
}
