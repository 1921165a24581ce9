/*
 * schedule.c
 *	  incr.schedule, incr.unschedule, and incr.run_schedule, which their pg_cron jobs call.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "api/schedule_options.h"
#include "commands/deploy.h"
#include "project/selector.h"
#include "project/vars.h"
#include "run/dispatch.h"
#include "schedule/auto_refresh.h"
#include "schedule/pg_cron.h"
#include "schedule/reassign.h"
#include "schedule/schedule.h"
#include "util/json.h"
#include "util/sql.h"
#include "util/strings.h"

#define CRON_FIELDS 5

PG_FUNCTION_INFO_V1(incr_schedule);
PG_FUNCTION_INFO_V1(incr_unschedule);
PG_FUNCTION_INFO_V1(incr_run_schedule);

static char *
checked_text(const char *typed, const char *what, size_t longest)
{
	char *text = text_trim(typed);

	if (text[0] == '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s of a schedule cannot be empty", what)));
	if (strlen(text) > longest)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("%s of a schedule is too long", what),
						errdetail("The limit is %zu bytes.", longest)));
	return text;
}

static char *
argument_schedule_name(FunctionCallInfo fcinfo, int n)
{
	return checked_text(argument_required(fcinfo, n, "name"), "name", SCHEDULE_NAME_MAX);
}

static void
refuse_reserved_name(const char *name)
{
	if (auto_refresh_owns_name(name))
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("schedule name \"%s\" is reserved for auto_refresh", name),
						errhint("Such a schedule follows its model's options auto_refresh and "
								"refresh_interval. Change those, with incr.alter_model.")));
}

static int
count_words(const char *text)
{
	int words = 0;

	for (const char *c = text; *c != '\0'; c++)
		words += !scanner_isspace(*c) && (c == text || scanner_isspace(c[-1]));
	return words;
}

/*
 * pg_cron judges the fields, but it ignores any past the fifth, and so would take the seconds that
 * some schedulers put first for the minutes.
 */
static char *
argument_cron(FunctionCallInfo fcinfo, int n)
{
	char *typed = checked_text(argument_required(fcinfo, n, "cron"), "cron", SCHEDULE_CRON_MAX);
	char *cron = text_fold(typed);
	int words = count_words(cron);

	if (cron[0] == '@' ? words == 1
					   : words == CRON_FIELDS || (words == 2 && strstr(cron, "second") != NULL))
		return cron;

	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid cron expression \"%s\"", typed),
					errhint("Give five fields: minute, hour, day of the month, month and day of "
							"the week. \"30 2 * * *\" is every day at 02:30.")));
}

/* The id of the model whose plain name the selector is; 0 for any other selector. */
static int32
model_named_by(const char *selector)
{
	List *models = selector_resolve(selector, NULL, model_may_run);

	return selector_is_name(selector) ? ((Model *) linitial(models))->model_id : 0;
}

/* The models that a schedule selects at present. */
static List *
scheduled_models(const Schedule *schedule, const ScheduleOptions *options)
{
	const Model *named =
		schedule->model_id != 0 ? model_by_id(schedule->model_id, VERSION_LIVE) : NULL;
	SavedContext scope;
	List *models;

	if (named == NULL && schedule->model_id != 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("the model of schedule \"%s\" was dropped", schedule->name)));
	if (named == NULL && options->request.command == COMMAND_BACKFILL &&
		options->check == SCHEDULED_CHECK_NONE)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a backfill takes the name of one model, not the selector \"%s\"",
							   schedule->selector)));

	scope = scope_enter_settings();
	scope_set("search_path", schedule->search_path);
	models = selector_resolve(named != NULL ? sql_relation_name(named->relid) : schedule->selector,
							  options->exclude, model_may_run);
	scope_leave(scope);
	return models;
}

static const Model *
first_model_in_another_zone(const List *models, const char *zone)
{
	ListCell *cell;

	foreach (cell, models)
	{
		const char *own = ((const Model *) lfirst(cell))->options.timezone;
		long offset;
		long own_offset;

		/* UTC and GMT are one zone under two names. */
		if (pg_get_timezone_offset(pg_tzset(zone), &offset) &&
			pg_get_timezone_offset(pg_tzset(own), &own_offset) && offset == own_offset)
			continue;
		if (pg_strcasecmp(own, zone) != 0)
			return lfirst(cell);
	}
	return NULL;
}

static void
notice_schedule(const Schedule *schedule, const List *models, const Schedule *replaced)
{
	const char *zone = pg_cron_job_timezone();
	const Model *model = first_model_in_another_zone(models, zone);

	ereport(NOTICE,
			(errmsg("schedule \"%s\" runs at \"%s\" in time zone %s", schedule->name,
					schedule->cron, zone),
			 model != NULL ? errdetail("That is pg_cron's zone. Model \"%s\" is in time zone %s.",
									   model->name, model->options.timezone)
						   : 0,
			 replaced != NULL ? errhint("It replaces the schedule of that name, which ran at "
										"\"%s\". To keep two, give each a name.",
										replaced->cron)
							  : 0));
}

Datum
incr_schedule(PG_FUNCTION_ARGS)
{
	Schedule schedule = {.role = GetUserId(), .search_path = argument_search_path()};
	Jsonb *typed_options = argument_object(fcinfo, 2, "options");
	const Schedule *replaced;
	ScheduleOptions *options;
	List *models;
	ListCell *cell;

	if (deploy_passes_over("schedule()"))
		PG_RETURN_NULL();
	schedule.selector = text_trim(argument_required(fcinfo, 0, "selector"));
	schedule.model_id = model_named_by(schedule.selector);
	schedule.cron = argument_cron(fcinfo, 1);
	schedule.options = typed_options != NULL ? typed_options : json_parse("{}");
	schedule.name = argument_schedule_name(fcinfo, PG_ARGISNULL(3) ? 0 : 3);

	/* Raise here any error that each scheduled run would raise. */
	refuse_reserved_name(schedule.name);
	options = schedule_options_read(schedule.options);
	options->request.now = GetCurrentTimestamp();
	models = scheduled_models(&schedule, options);
	foreach (cell, models)
	{
		const Model *model = lfirst(cell);

		/* A test ignores the range for a model that has no batches. */
		if (options->check != SCHEDULED_CHECK_TEST || model->strategy->planner == PLANNER_BATCHES)
			request_check(&options->request, model);
	}
	vars_check(options->request.vars, models);

	replaced = schedule_find(schedule.role, schedule.name);
	schedule_add(&schedule);
	notice_schedule(&schedule, models, replaced);
	PG_RETURN_TEXT_P(cstring_to_text(schedule.name));
}

static void __attribute__((noreturn)) report_missing(const char *name, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("schedule \"%s\" does not exist", name),
			 errdetail("Each role has its own schedules, and this is role \"%s\".",
					   GetUserNameFromId(GetUserId(), false)),
			 errhint("%s", hint)));
}

Datum
incr_unschedule(PG_FUNCTION_ARGS)
{
	const char *name = argument_schedule_name(fcinfo, 0);
	const Schedule *schedule = schedule_find(GetUserId(), name);

	if (deploy_passes_over("unschedule()"))
		PG_RETURN_VOID();
	if (schedule != NULL && auto_refresh_wants(schedule))
		refuse_reserved_name(name);
	if (!schedule_remove(name))
		report_missing(name, "The view incr.schedules lists them.");
	PG_RETURN_VOID();
}

/* A schedule outlives the option if the model goes to another owner, or is rolled back. */
static void
tick_auto_refresh(const Schedule *schedule, RunRequest *request)
{
	Model *model = model_by_id(schedule->model_id, VERSION_LIVE);

	if (model == NULL || !auto_refresh_wants(schedule))
		schedule_remove(schedule->name);
	else if (auto_refresh_is_due(model))
		dispatch(request, list_make1(model), SELECTION_NAMED);
}

Datum
incr_run_schedule(PG_FUNCTION_ARGS)
{
	const char *name = argument_schedule_name(fcinfo, 0);
	const Schedule *schedule = schedule_find(GetUserId(), name);
	ScheduleOptions *options;

	/* The job is left alone: a restore may not have reached its schedule yet. */
	if (schedule == NULL)
		report_missing(name, "incr.unschedule removes a job that has lost its schedule.");

	if (schedule->model_gone)
	{
		schedule_remove(name);
		ereport(NOTICE, (errmsg("removed schedule \"%s\", whose model was dropped", name)));
		PG_RETURN_VOID();
	}

	/* REASSIGN OWNED fires no event trigger.  The next tick is the new owner's. */
	reassign_schedules();
	if (schedule_find(GetUserId(), name) == NULL)
		PG_RETURN_VOID();

	options = schedule_options_read(schedule->options);
	if (auto_refresh_owns_name(name))
		tick_auto_refresh(schedule, &options->request);
	else if (options->check != SCHEDULED_CHECK_NONE)
		scheduled_checks_run(options->check, &options->request,
							 scheduled_models(schedule, options));
	else
		(void) dispatch(&options->request, scheduled_models(schedule, options),
						options->cascade		  ? SELECTION_CASCADE
						: schedule->model_id != 0 ? SELECTION_BY_NAME
												  : SELECTION_BY_SELECTOR);
	PG_RETURN_VOID();
}
