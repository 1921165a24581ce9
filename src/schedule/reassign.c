/*
 * reassign.c
 *	  What becomes of schedules when a model gets a new owner, or a role is dropped.
 *
 * A schedule follows a model to its new owner only if the old owner made it for that one model.  A
 * schedule of a selection would run the new owner's other models with options that the old owner
 * chose.  One made by a role in run_by belongs to that role.  Both kinds end with their role, with
 * a warning.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/model.h"
#include "schedule/reassign.h"
#include "schedule/schedule.h"
#include "util/json.h"
#include "util/scope.h"
#include "util/sql.h"

typedef struct MoveScheduleContext
{
	const Schedule *schedule;
	const Model *model;
} MoveScheduleContext;

static void
move_schedule(void *arg)
{
	const MoveScheduleContext *context = arg;
	Schedule moved = *context->schedule;
	const Schedule *existing = schedule_find(context->model->owner, moved.name);

	if (existing != NULL && existing->model_id != moved.model_id)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("that role has another schedule of this name")));

	/* Two sessions may both have found it. */
	if (!schedule_delete(moved.role, moved.name) || existing != NULL)
		return;
	moved.role = context->model->owner;
	schedule_add(&moved);
}

static bool
role_is_gone(const Schedule *schedule)
{
	return GetUserNameFromId(schedule->role, true) == NULL;
}

static void
remove_job(void *arg)
{
	const Schedule *schedule = arg;

	if (role_is_gone(schedule))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("its role was dropped")));
	(void) schedule_remove_job(schedule->role, schedule->name);
}

static void
remove_old_job(Schedule *schedule)
{
	const ErrorData *error = try_in_subxact(remove_job, schedule);

	if (error != NULL)
		ereport(WARNING, (errmsg("could not remove the old pg_cron job of schedule \"%s\": %s",
								 schedule->name, error->message),
						  errhint("A superuser can delete it from cron.job.")));
}

static void
reassign_schedule(Schedule *schedule, const Model *model)
{
	const char *owner = GetUserNameFromId(model->owner, false);
	const ErrorData *error = try_in_subxact(move_schedule, &(MoveScheduleContext){schedule, model});

	if (error != NULL)
	{
		/* As when the model went to a group that the old owner is in: the job still works. */
		if (model_may_run(model, schedule->role))
			return;
		ereport(WARNING, (errmsg("schedule \"%s\" could not follow model \"%s\" to role \"%s\"",
								 schedule->name, model->name, owner),
						  errdetail("%s", failure_text(error)),
						  error->hint != NULL ? errhint("%s", error->hint) : 0));
		return;
	}

	ereport(NOTICE, (errmsg("schedule \"%s\" follows model \"%s\" to role \"%s\"", schedule->name,
							model->name, owner)));
	remove_old_job(schedule);
}

/* NULL unless the schedule is for one model, which still exists. */
static const Model *
model_of(const Schedule *schedule)
{
	return schedule->model_id != 0 ? model_by_id(schedule->model_id, VERSION_LIVE) : NULL;
}

static void
warn_of_end(const Schedule *schedule, const Model *model)
{
	const char *selector = model != NULL ? sql_relation_name(model->relid) : schedule->selector;

	ereport(WARNING,
			(errmsg("schedule \"%s\" ends with the role that made it", schedule->name),
			 errdetail("Only a schedule that an owner made for one model follows that model."),
			 errhint("To go on with it, run as a role that may run its models: "
					 "SELECT incr.schedule(%s, %s, %s, %s);",
					 quote_literal_cstr(selector), quote_literal_cstr(schedule->cron),
					 quote_literal_cstr(json_source(json_root(schedule->options))),
					 quote_literal_cstr(schedule->name))));
}

/* There is no warning if the model is dropped too. */
static void
end_schedule(Schedule *schedule, const Model *model)
{
	if (!schedule_delete(schedule->role, schedule->name))
		return;
	if (!schedule->model_gone && (model == NULL || model->owner != schedule->role))
		warn_of_end(schedule, model);
	remove_old_job(schedule);
}

static bool
follows_model(const Schedule *schedule, const Model *model)
{
	return schedule->by_owner && model != NULL && model->owner != schedule->role;
}

/* Only a superuser has the privileges of a role that was dropped. */
void
reassign_schedules(void)
{
	ListCell *cell;

	foreach (cell, schedule_list_left_behind())
	{
		Schedule *schedule = lfirst(cell);
		const Model *model = model_of(schedule);
		bool is_ours = has_privs_of_role(GetUserId(), schedule->role);

		if (follows_model(schedule, model))
		{
			if (is_ours || has_privs_of_role(GetUserId(), model->owner))
				reassign_schedule(schedule, model);
		}
		else if (is_ours && role_is_gone(schedule))
			end_schedule(schedule, model);
	}
}

/* The server has yet to check the statement, and refuses a role that is not the user's. */
void
reassign_drop_owned(const List *roles)
{
	const ListCell *spec;
	ListCell *cell;

	foreach (spec, roles)
	{
		Oid role = get_rolespec_oid(lfirst(spec), false);

		foreach (cell, has_privs_of_role(GetUserId(), role) ? schedule_list_for_role(role) : NIL)
		{
			const Model *model = model_of(lfirst(cell));

			if (!follows_model(lfirst(cell), model))
				end_schedule(lfirst(cell), model);
		}
	}
}
