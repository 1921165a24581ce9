/*
 * pg_cron.c
 *	  Adding and removing the pg_cron job of a schedule, in whichever database pg_cron uses.
 *
 * pg_cron keeps the jobs of a whole cluster in one database.  If that is not ours, a background
 * worker makes the call there.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "catalog/schedule.h"
#include "schedule/pg_cron.h"
#include "util/bgworker.h"
#include "util/scope.h"
#include "util/sql.h"

#define JOB_NAME_HASH_LENGTH 17 /* a colon and 16 hexadecimal digits */
#define POLL_MS 1000

/* One change to one job.  It holds no pointer, so that a worker can share it. */
typedef struct CronJobChange
{
	Oid role;
	bool adding;
	CronChangeMode mode;
	int encoding;				/* of the text below */
	char database[NAMEDATALEN]; /* the schedule's */
	char job_name[NAMEDATALEN];
	char schedule_name[SCHEDULE_NAME_MAX + 1];
	char cron[SCHEDULE_CRON_MAX + 1];
	bool removed; /* the outcome of a removal */
} CronJobChange;

PGDLLEXPORT void incr_cron_job_worker(void *shared);

/* NULL unless pg_cron is loaded and has this setting.  Anyone can set a placeholder. */
static const char *
pg_cron_setting(const char *name)
{
	if (GetConfigOptionFlags(name, true) & GUC_CUSTOM_PLACEHOLDER)
		return NULL;
	return GetConfigOption(name, true, false);
}

bool
pg_cron_jobs_are_elsewhere(void)
{
	const char *database = pg_cron_setting("cron.database_name");

	return database != NULL && get_database_oid(database, true) != MyDatabaseId;
}

const char *
pg_cron_job_timezone(void)
{
	const char *timezone = pg_cron_setting("cron.timezone");

	return timezone != NULL ? timezone : "GMT";
}

/* A role's job names are unique in the cluster, and no longer than an identifier. */
static char *
job_name_for(const char *database, const char *schedule_name)
{
	char *name = psprintf("incr:%s:%s", quote_identifier(database), schedule_name);
	int length = (int) strlen(name);

	if (length < NAMEDATALEN)
		return name;
	return psprintf("%.*s:%016llx",
					pg_mbcliplen(name, length, NAMEDATALEN - 1 - JOB_NAME_HASH_LENGTH), name,
					(unsigned long long) hash_bytes_extended((unsigned char *) name, length, 0));
}

static const char *
in_our_encoding(const CronJobChange *change, const char *string)
{
	return pg_any_to_server(string, (int) strlen(string), change->encoding);
}

/* Name every GRANT that the current user lacks, so that the administrator is asked only once. */
static void
check_rights(bool adds_for_another_database)
{
	const char *role = GetUserNameFromId(GetUserId(), false);
	const char *grants = sql_text(
		sql_run("SELECT string_agg(format('GRANT %s TO %I;', privilege, current_user), ' ') FROM ("
				" SELECT 'USAGE ON SCHEMA cron' WHERE NOT has_schema_privilege('cron', 'USAGE')"
				" UNION ALL"
				" SELECT 'EXECUTE ON FUNCTION cron.schedule_in_database' FROM pg_proc"
				" WHERE $1 AND pronamespace = 'cron'::regnamespace"
				"   AND proname = 'schedule_in_database'"
				"   AND NOT has_function_privilege(oid, 'EXECUTE')) AS missing (privilege)",
				SQL_ARGS(ARG_BOOL(adds_for_another_database))),
		0, 1);

	if (grants != NULL)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("role \"%s\" may not use pg_cron", role),
						errhint("In database \"%s\", as a superuser, run: %s",
								get_database_name(MyDatabaseId), grants)));
}

static void
add_job(const CronJobChange *change, bool for_another_database)
{
	const char *command =
		psprintf("SELECT incr.run_schedule(%s)",
				 quote_literal_cstr(in_our_encoding(change, change->schedule_name)));

	sql_run(for_another_database ? "SELECT cron.schedule_in_database($1, $2, $3, $4)"
								 : "SELECT cron.schedule($1, $2, $3)",
			SQL_ARGS(ARG_TEXT(in_our_encoding(change, change->job_name)),
					 ARG_TEXT(in_our_encoding(change, change->cron)), ARG_TEXT(command),
					 ARG_TEXT(change->database)));
}

static bool
remove_job(const CronJobChange *change)
{
	SqlResult *result = sql_run("SELECT cron.unschedule(jobid) FROM cron.job"
								" WHERE jobname = $1::name AND username = current_user",
								SQL_ARGS(ARG_TEXT(in_our_encoding(change, change->job_name))));

	return result->count > 0;
}

/* Make a change, in pg_cron's database. */
static void
apply_here(CronJobChange *change, bool for_another_database)
{
	SavedContext scope;

	/* Without the extension, a schema named cron could be anyone's. */
	if (!OidIsValid(get_extension_oid("pg_cron", true)))
	{
		if (!change->adding)
			return;
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("extension \"pg_cron\" has not been created"),
				 errhint("In database \"%s\", as a superuser, run: CREATE EXTENSION pg_cron;",
						 get_database_name(MyDatabaseId))));
	}

	scope = scope_enter(change->role);
	scope_set("row_security", "on");
	check_rights(change->adding && for_another_database);
	if (change->adding)
		add_job(change, for_another_database);
	else
		change->removed = remove_job(change);
	scope_leave(scope);
}

void
incr_cron_job_worker(void *shared)
{
	CronJobChange *change = shared;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	apply_here(change, true);
	PopActiveSnapshot();
	if (change->mode == CRON_DRY_RUN)
		AbortCurrentTransaction();
	else
		CommitTransactionCommand();
}

static void
await_worker(WorkerGroup *group, void *arg)
{
	CronJobChange *change = arg;
	CronJobChange *shared = worker_group_shared(group);

	*shared = *change;
	if (!worker_group_launch(group))
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("could not start a background worker to reach pg_cron"),
						errdetail("pg_cron is in another database, and no worker slot is free."),
						errhint("Try again, or raise max_worker_processes.")));
	while (worker_group_poll(group, POLL_MS))
		;
	change->removed = shared->removed;
}

/* The worker connects as the role that logged in, which may be a stronger one. */
static void
check_may_connect(Oid role_id, Oid database, const char *database_name)
{
	const char *role = GetUserNameFromId(role_id, false);

	if (!DatumGetBool(DirectFunctionCall3(has_database_privilege_id_id, ObjectIdGetDatum(role_id),
										  ObjectIdGetDatum(database),
										  CStringGetTextDatum("CONNECT"))))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("role \"%s\" may not connect to pg_cron's database", role),
						errhint("As a superuser, run: GRANT CONNECT ON DATABASE %s TO %s;",
								quote_identifier(database_name), quote_identifier(role))));
}

static void
apply_elsewhere(CronJobChange *change, const char *database_name)
{
	Oid database = get_database_oid(database_name, true);

	if (!OidIsValid(database))
	{
		if (!change->adding)
			return;
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_DATABASE),
						errmsg("pg_cron's database \"%s\" does not exist", database_name),
						errhint("Correct cron.database_name, and restart the server.")));
	}

	/* By the time a removal is committed, the role may have been dropped. */
	if (change->adding || change->mode == CRON_DRY_RUN)
		check_may_connect(change->role, database, database_name);
	worker_group_supervise(
		worker_group_create("incr_cron_job_worker", database, sizeof(CronJobChange)), await_worker,
		change);
}

static void
apply(CronJobChange *change, const char *schedule_name)
{
	const char *database = get_database_name(MyDatabaseId);

	change->encoding = GetDatabaseEncoding();
	strlcpy(change->database, database, sizeof(change->database));
	strlcpy(change->job_name, job_name_for(database, schedule_name), sizeof(change->job_name));
	strlcpy(change->schedule_name, schedule_name, sizeof(change->schedule_name));

	if (pg_cron_jobs_are_elsewhere())
		apply_elsewhere(change, pg_cron_setting("cron.database_name"));
	else
		apply_here(change, false);
}

void
pg_cron_job_add(Oid role, const char *schedule_name, const char *cron, CronChangeMode mode)
{
	CronJobChange change = {.role = role, .adding = true, .mode = mode};

	if (pg_cron_setting("cron.database_name") == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("schedules need pg_cron, which this server has not loaded"),
				 errhint("Install it (on Debian and Ubuntu, the package postgresql-%s-cron), add "
						 "pg_cron to shared_preload_libraries, restart the server, and run CREATE "
						 "EXTENSION pg_cron in the database that cron.database_name names.",
						 PG_MAJORVERSION)));

	strlcpy(change.cron, cron, sizeof(change.cron));
	apply(&change, schedule_name);
}

bool
pg_cron_job_remove(Oid role, const char *schedule_name, CronChangeMode mode)
{
	CronJobChange change = {.role = role, .adding = false, .mode = mode};

	if (pg_cron_setting("cron.database_name") != NULL)
		apply(&change, schedule_name);
	return change.removed;
}
