/*
 * schedule.c
 *	  Keeping each schedule and its pg_cron job in step.
 *
 * A job in this database changes in the caller's transaction.  One in another database cannot, so
 * the change is tried and rolled back at once, for the sake of its errors, and made just before
 * the caller commits.  What is made then follows from the catalog, which has taken any rollback to
 * a savepoint into account.
 *
 * A dropped model's schedule stays in the catalog, hidden, for as long as its job does.  If whoever
 * drops the model cannot remove the job, the job removes itself when it next runs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "schedule/pg_cron.h"
#include "schedule/schedule.h"
#include "util/scope.h"

/* A schedule whose job must be looked at before this transaction commits. */
typedef struct PendingJobChange
{
	Oid role;
	char *name;
	bool by_drop; /* its model was dropped; otherwise the role itself changed it */
} PendingJobChange;

static List *pending_changes = NIL; /* in TopTransactionContext */

static void
remove_if_model_gone(void *arg)
{
	const PendingJobChange *item = arg;
	const Schedule *schedule = schedule_find(item->role, item->name);

	if (schedule == NULL || !schedule->model_gone)
		return;
	schedule_delete(item->role, item->name);
	pg_cron_job_remove(item->role, item->name, CRON_COMMIT);
}

static void
apply_drop(PendingJobChange *item)
{
	const ErrorData *error = try_in_subxact(remove_if_model_gone, item);

	if (error != NULL)
		ereport(WARNING, (errmsg("could not remove the pg_cron job of schedule \"%s\": %s",
								 item->name, error->message),
						  errdetail("The job will try to remove itself when it next runs.")));
}

static void
apply_change(const PendingJobChange *item)
{
	const Schedule *schedule = schedule_find(item->role, item->name);

	if (schedule == NULL)
		pg_cron_job_remove(item->role, item->name, CRON_COMMIT);
	else
		pg_cron_job_add(item->role, item->name, schedule->cron, CRON_COMMIT);
}

static void
apply_pending_changes(void)
{
	ListCell *cell;

	if (pending_changes == NIL || !schedule_catalog_exists())
		return;

	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, pending_changes)
	{
		PendingJobChange *item = lfirst(cell);

		if (item->by_drop)
			apply_drop(item);
		else
			apply_change(item);
	}
	PopActiveSnapshot();
}

/* Nothing of ours runs at COMMIT PREPARED. */
static void
refuse_prepare(void)
{
	ListCell *cell;

	foreach (cell, pending_changes)
	{
		const PendingJobChange *item = lfirst(cell);

		if (!item->by_drop)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("cannot prepare a transaction that changed schedule \"%s\"",
								   item->name),
							errdetail("pg_cron keeps its jobs in another database.")));
	}
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		apply_pending_changes();
	else if (event == XACT_EVENT_PRE_PREPARE)
		refuse_prepare();
	pending_changes = NIL;
}

static void
apply_at_commit(Oid role, const char *name, bool by_drop)
{
	static bool registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	PendingJobChange *item = palloc(sizeof(PendingJobChange));

	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;

	*item = (PendingJobChange){role, pstrdup(name), by_drop};
	pending_changes = lappend(pending_changes, item);
	MemoryContextSwitchTo(caller);
}

static void
check_can_log_in(Oid role)
{
	const char *name = GetUserNameFromId(role, false);
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
	bool can_log_in;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for role %u", role);
	can_log_in = ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
	ReleaseSysCache(tuple);

	if (!can_log_in)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("role \"%s\" cannot have a schedule", name),
						errdetail("pg_cron logs in as the role that made the schedule."),
						errhint("Schedule it as a role that can log in and may run the models, or "
								"run ALTER ROLE %s LOGIN.",
								quote_identifier(name))));
}

void
schedule_add(const Schedule *schedule)
{
	CronChangeMode mode = pg_cron_jobs_are_elsewhere() ? CRON_DRY_RUN : CRON_COMMIT;

	check_can_log_in(schedule->role);

	/* The row's lock puts two changes of one schedule in order. */
	schedule_store(schedule);
	pg_cron_job_add(schedule->role, schedule->name, schedule->cron, mode);
	if (mode == CRON_DRY_RUN)
		apply_at_commit(schedule->role, schedule->name, false);
}

bool
schedule_remove_job(Oid role, const char *name)
{
	CronChangeMode mode = pg_cron_jobs_are_elsewhere() ? CRON_DRY_RUN : CRON_COMMIT;
	bool had_job = pg_cron_job_remove(role, name, mode);

	if (had_job && mode == CRON_DRY_RUN)
		apply_at_commit(role, name, false);
	return had_job;
}

bool
schedule_remove(const char *name)
{
	bool had_row = schedule_delete(GetUserId(), name);

	return schedule_remove_job(GetUserId(), name) || had_row;
}

void
schedule_forget_model(int32 model_id)
{
	List *schedules = schedule_catalog_exists() ? schedule_list_for_model(model_id) : NIL;
	ListCell *cell;

	foreach (cell, schedules)
	{
		const Schedule *schedule = lfirst(cell);

		if (has_privs_of_role(GetUserId(), schedule->role))
			apply_at_commit(schedule->role, schedule->name, true);
	}
}
