/*
 * request.c
 *	  What a caller asks of a run.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "plan/history/watermark.h"
#include "run/request.h"
#include "util/compat.h"
#include "util/json.h"
#include "util/strings.h"

#define VARS_OFFSET MAXALIGN(sizeof(RunRequest))

typedef struct RangeCheckContext
{
	const RunRequest *request;
	const Model *model;
	const RunSpec *spec;
} RangeCheckContext;

void
request_set_time(char *field, const char *text, const char *what)
{
	const char *trimmed = text != NULL ? text_trim(text) : NULL;

	if (trimmed != NULL && (trimmed[0] == '\0' || strlen(trimmed) >= REQUEST_TIME_SIZE))
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("%s is not a valid time: \"%s\"", what,
							   text_clip(trimmed, REQUEST_TIME_SIZE)),
						errhint("Write it as 2026-01-31, or 2026-01-31 14:00.")));
	strlcpy(field, trimmed != NULL ? trimmed : "", REQUEST_TIME_SIZE);
}

void
request_set_max_delete(RunRequest *request, JsonbValue *value)
{
	JsonMember typed = {"max_delete"};
	const char *share;

	if (value == NULL)
		return;
	typed.value = value;
	share =
		json_scalar(json_get(json_root(options_normalize(NULL, list_make1(&typed))), typed.key));
	strlcpy(request->max_delete, share != NULL ? psprintf("%.15g", strtod(share, NULL)) : "",
			sizeof(request->max_delete));
}

static ZonedTime
read_time(const char *text, const char *zone, const char *what, TimestampTz fallback)
{
	return text[0] != '\0' ? zoned_time_parse(text, zone, what)
						   : zoned_time_of_instant(fallback, zone);
}

RunSpec
request_spec(const RunRequest *request, const Model *model)
{
	const char *zone = model->options.timezone;
	bool is_history = model->strategy->keeps_rows;

	return (RunSpec){
		.catches_up = request->command == COMMAND_RUN,
		.recomputes_range = request->command == COMMAND_BACKFILL,
		.only_failures = request->command == COMMAND_RETRY,
		.full_refresh = request->full_refresh,
		.consumes_changes = request->command != COMMAND_RETRY,
		.moves_watermark = request->command != COMMAND_BACKFILL,
		.may_remove_rows = !request->repair,
		.as_of = read_time(request->as_of, zone, "as_of", request->now),
		.start = read_time(is_history ? "" : request->start, zone, "event_time_start", DT_NOBEGIN),
		.end = read_time(is_history ? "" : request->end, zone, "event_time_end", DT_NOEND),
		.typed_start = request->start,
		.typed_end = request->end,
	};
}

MacroValues
request_macro_values(const RunRequest *request, const Model *model)
{
	MacroValues macro_values = {
		.run_started_at = request_spec(request, model).as_of.instant,
		.now = request->clock,
		.vars = json_merge(model->options.vars, request->vars),
	};

	/* A view holds its query as it is, so there a var is always its fallback. */
	if (!strategy_has_table(model->strategy))
		macro_values.vars = NULL;
	if (model->strategy->keeps_rows && request->command != COMMAND_BACKFILL &&
		!request->full_refresh)
		new_rows_bind(model, &macro_values);
	return macro_values;
}

static void
check_full_refresh(const Model *model)
{
	bool is_snapshot = model->strategy->keeps_versions;

	if (is_snapshot || model->options.full_refresh == FULL_REFRESH_REFUSED)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot do a full refresh of model \"%s\"", model->name),
				 is_snapshot ? errdetail("It is a snapshot, whose old versions exist nowhere else.")
							 : errdetail("Its option full_refresh is false."),
				 errhint("To read its query again and keep its rows, call incr.backfill() with no "
						 "range.")));
}

static void
read_watermark_range(void *arg)
{
	RangeCheckContext *check = arg;
	MacroValues macro_values = request_macro_values(check->request, check->model);

	(void) model_enter(check->model);
	(void) new_rows_window(model_compile(check->model, &macro_values), check->spec);
}

/* The caller must keep no lock on the table, which the run's worker may have to alter. */
static void
check_watermark_range(const RunRequest *request, const Model *model, const RunSpec *spec)
{
	ErrorData *error =
		dry_run_in_subxact(read_watermark_range, &(RangeCheckContext){request, model, spec});

	if (error != NULL)
		ReThrowError(error);
}

static void
check_range(const RunRequest *request, const Model *model, const RunSpec *spec)
{
	const char *begin = model->options.begin;

	if (model->strategy->planner != PLANNER_BATCHES)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("model \"%s\" has no time ranges", model->name),
						errdetail("Its strategy is %s.", model->strategy->name),
						errhint("To recompute all of it, run it with full_refresh => true.")));
	if (spec->start.instant >= spec->end.instant)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range for model \"%s\" is empty or reversed", model->name),
						errdetail("It includes its start, %s, and excludes its end, %s.",
								  request->start, request->end),
						errhint("To take one day, end the range on the next day.")));
	if (begin != NULL &&
		spec->end.instant <= zoned_time_parse(begin, model->options.timezone, "begin").instant)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the range ends before model \"%s\" begins", model->name),
						errdetail("Its option begin is %s.", begin),
						errhint("To build earlier batches, move begin with incr.alter_model.")));
}

void
request_check(const RunRequest *request, const Model *model)
{
	RunSpec spec;

	model_check_runner(model);
	if (request->max_delete[0] != '\0')
		model_check_owner(model);
	if (request->threads < 1 || request->threads > MAX_THREADS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("threads must be from 1 to %d", MAX_THREADS)));

	spec = request_spec(request, model);
	if (spec.as_of.instant <= AXIS_START || spec.as_of.instant >= AXIS_END)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("as_of must lie in the years 1 to 9999")));
	if (request->full_refresh)
		check_full_refresh(model);
	if (!run_spec_has_range(&spec))
		return;
	if (model->strategy->keeps_rows)
		check_watermark_range(request, model, &spec);
	else
		check_range(request, model, &spec);
	if (request->full_refresh)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot combine full_refresh with a range"),
						errhint("A range is recomputed anyway; leave one of them out.")));
}

Size
request_size(const RunRequest *request)
{
	return VARS_OFFSET + (request->vars != NULL ? VARSIZE(request->vars) : 0);
}

void
request_store(const RunRequest *request, void *place)
{
	memcpy(place, request, sizeof(RunRequest));
	if (request->vars != NULL)
		memcpy((char *) place + VARS_OFFSET, request->vars, VARSIZE(request->vars));
}

RunRequest *
request_load(const void *place)
{
	RunRequest *request = palloc(sizeof(RunRequest));

	memcpy(request, place, sizeof(RunRequest));
	if (request->vars != NULL)
		request->vars = (Jsonb *) ((char *) unconstify(void *, place) + VARS_OFFSET);
	return request;
}
