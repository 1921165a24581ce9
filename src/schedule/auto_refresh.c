/*
 * auto_refresh.c
 *	  The schedule of a model with auto_refresh.
 *
 * cron can express only steps that divide the hour or the day.  So the job ticks at the longest
 * such step that divides the interval, and a tick does nothing if the next one is soon enough.
 */
#include "postgres.h"

#include "catalog/sandbox_model.h"
#include "catalog/state/freshness.h"
#include "schedule/auto_refresh.h"
#include "schedule/schedule.h"
#include "slice/calendar.h"
#include "util/guc.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/sql.h"

#define NAME_PREFIX "auto_refresh:"
#define MINUTES_PER_DAY (HOURS_PER_DAY * MINS_PER_HOUR)

/* How late after its minute a tick may start. */
#define JITTER (30 * USECS_PER_SEC)

/* A job that is late by more than its interval plus this counts as broken. */
#define OVERDUE_MARGIN (5 * USECS_PER_MINUTE)

static int64
interval_minutes(const Model *model)
{
	Interval interval = model->options.refresh_interval.value;

	return calendar_span(&interval) / USECS_PER_MINUTE;
}

static int
tick_minutes(const Model *model)
{
	int64 minutes = interval_minutes(model);
	int period = minutes % MINS_PER_HOUR == 0 ? MINUTES_PER_DAY : MINS_PER_HOUR;
	int tick = period;

	while (period % tick != 0 || minutes % tick != 0)
		tick--;
	return tick;
}

static const char *
cron_expression(const Model *model)
{
	int tick = tick_minutes(model);

	if (tick == MINUTES_PER_DAY)
		return "0 0 * * *";
	if (tick >= MINS_PER_HOUR)
		return tick == MINS_PER_HOUR ? "0 * * * *" : psprintf("0 */%d * * *", tick / MINS_PER_HOUR);
	return tick == 1 ? "* * * * *" : psprintf("*/%d * * * *", tick);
}

static char *
schedule_name(const Model *model)
{
	return psprintf(NAME_PREFIX "%d", model->model_id);
}

bool
auto_refresh_owns_name(const char *name)
{
	return strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0;
}

static bool
has_its_schedule(const Model *model)
{
	const Schedule *schedule = schedule_find(model->owner, schedule_name(model));

	return schedule != NULL && strcmp(schedule->cron, cron_expression(model)) == 0;
}

static void
option_error_context(void *name)
{
	errcontext("option auto_refresh of model \"%s\"", (const char *) name);
}

static void
add_schedule(void *arg)
{
	const Model *model = arg;
	ErrorContextCallback context = {error_context_stack, option_error_context, model->name};

	error_context_stack = &context;
	schedule_add(&(Schedule){.role = model->owner,
							 .name = schedule_name(model),
							 .selector = sql_relation_name(model->relid),
							 .model_id = model->model_id,
							 .search_path = "",
							 .cron = cron_expression(model),
							 .options = json_parse("{}")});
	error_context_stack = context.previous;
}

static bool
is_in_sandbox(const Model *model)
{
	return settings_sandbox() != NULL || sandbox_model_find(model->model_id) != NULL;
}

void
auto_refresh_sync(const Model *model)
{
	if (is_in_sandbox(model))
		return;
	if (model->options.auto_refresh)
	{
		if (!has_its_schedule(model))
			add_schedule(unconstify(Model *, model));
	}
	else if (schedule_find(model->owner, schedule_name(model)) != NULL)
	{
		SavedContext scope = scope_enter(model->owner);

		(void) schedule_remove(schedule_name(model));
		scope_leave(scope);
	}
}

bool
auto_refresh_wants(const Schedule *schedule)
{
	const Model *model = model_by_id(schedule->model_id, VERSION_LIVE);

	return model != NULL && model->owner == schedule->role && model->options.auto_refresh;
}

static bool
is_older_than(const Freshness *freshness, int64 age)
{
	return freshness->refreshed_at < GetCurrentTimestamp() - age;
}

bool
auto_refresh_is_due(const Model *model)
{
	Freshness freshness = freshness_read(model);
	int64 slack = (interval_minutes(model) - tick_minutes(model)) * USECS_PER_MINUTE;

	return freshness.redefined || is_older_than(&freshness, slack + JITTER);
}

static bool
is_far_behind(const Model *model, const Freshness *freshness)
{
	return freshness->refreshed_at != DT_NOBEGIN &&
		   is_older_than(freshness,
						 2 * interval_minutes(model) * USECS_PER_MINUTE + OVERDUE_MARGIN);
}

char *
auto_refresh_why_skipped(const Model *model)
{
	Freshness freshness;

	if (!model->options.auto_refresh)
		return NULL;
	freshness = freshness_read(model);
	if (freshness.redefined || freshness.refreshed_at == DT_NOBEGIN ||
		is_far_behind(model, &freshness) || !has_its_schedule(model))
		return NULL;
	return psprintf("auto_refresh refreshes it every %s", model->options.refresh_interval.text);
}

/* A scheduled run may be the job's own, after the server was down. */
void
auto_refresh_repair(const Model *model, bool is_scheduled_run)
{
	Freshness freshness;
	const ErrorData *error;

	if (!model->options.auto_refresh || !model->options.enabled || is_in_sandbox(model))
		return;
	freshness = freshness_read(model);
	if (has_its_schedule(model) && (is_scheduled_run || !is_far_behind(model, &freshness)))
		return;

	error = try_in_subxact(add_schedule, unconstify(Model *, model));
	ereport(WARNING,
			(errmsg("model \"%s\" was not being refreshed by its pg_cron job", model->name),
			 error != NULL ? errdetail("Scheduling the job again failed: %s", failure_text(error))
						   : errdetail("The job is scheduled again."),
			 errhint("The table cron.job_run_details shows what became of its runs.")));
}
