/*
 * handover.c
 *	  Having a model's schedules follow it to a new owner.
 *
 * Only a schedule that the old owner made for that one model follows.  One of a selection would run
 * the new owner's other models with options that the old one chose, and one that a role in run_by
 * made is that role's own affair.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "catalog/model.h"
#include "run/cron.h"
#include "run/handover.h"
#include "util/failure.h"

typedef struct Handover
{
	const Schedule *schedule;
	const Model *model;
} Handover;

static void
move_schedule(void *arg)
{
	const Handover *handover = arg;
	Schedule heir = *handover->schedule;
	const Schedule *namesake = schedule_find(handover->model->owner, heir.name);

	if (namesake != NULL && namesake->identity != heir.identity)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("that role has another schedule of this name")));

	/* Two sessions may both have found it. */
	if (!schedule_delete(heir.role, heir.name) || namesake != NULL)
		return;
	heir.role = handover->model->owner;
	cron_add_schedule(&heir);
}

static void
remove_old_job(void *arg)
{
	const Schedule *schedule = arg;

	if (GetUserNameFromId(schedule->role, true) == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("its role was dropped")));
	(void) cron_remove_job(schedule->role, schedule->name);
}

static void
hand_over(Schedule *schedule, const Model *model)
{
	const char *owner = GetUserNameFromId(model->owner, false);
	const ErrorData *error = scope_attempt(move_schedule, &(Handover){schedule, model});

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
	error = scope_attempt(remove_old_job, schedule);
	if (error != NULL)
		ereport(WARNING, (errmsg("could not remove the old pg_cron job of schedule \"%s\": %s",
								 schedule->name, error->message),
						  errhint("A superuser can delete it from cron.job.")));
}

void
handover_schedules(void)
{
	ListCell *cell;

	foreach (cell, schedule_list_left_behind())
	{
		Schedule *schedule = lfirst(cell);
		const Model *model = model_by_identity(schedule->identity, STANDING_LIVE);

		if (model != NULL && (has_privs_of_role(GetUserId(), model->owner) ||
							  has_privs_of_role(GetUserId(), schedule->role)))
			hand_over(schedule, model);
	}
}
