/*
 * scheduled_checks.c
 *	  The scheduled commands test and verify.
 *
 * A job shows as failed only if it raises an error, which would undo the results and the repairs.
 * So a worker does each model in a transaction of its own, and the job raises the error afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "commands/scheduled_checks.h"
#include "run/dispatch.h"
#include "run/run.h"
#include "util/bgworker.h"
#include "util/scope.h"
#include "util/strings.h"

#define POLL_MS 1000
#define COMPLAINTS_LISTED 20

typedef struct Route
{
	ScheduledCheck patrol;
	RunRequest request; /* without vars */
	Oid role;
	int count;
	int32 identities[FLEXIBLE_ARRAY_MEMBER];
} Route;

typedef struct Visit
{
	const Route *route;
	int32 identity;
	MemoryContext context; /* of the next two */
	char *name;
	char *complaint;
} Visit;

typedef struct Outing
{
	bool hired;
	List *complaints;
} Outing;

extern PGDLLEXPORT void incr_patrol_worker(void *shared);

static const char *const complaint_queries[] = {
	[PATROL_TEST] = "SELECT string_agg(format('test \"%s\" has %s failures', test, failures), ', ')"
					" FROM incr.test($1, $2, $3) WHERE status = 'fail'",
	[PATROL_VERIFY] =
		"SELECT CASE WHEN NOT ok AND NOT repaired THEN"
		" format('%s rows missing, %s extra, %s differing', missing, extra, differing)"
		" END FROM incr.verify($1, $2, $3, $4)",
};

static SqlArg
bound(const char *typed)
{
	return ARG_TEXT(typed[0] != '\0' ? typed : NULL);
}

static void
look_at_model(void *arg)
{
	Visit *visit = arg;
	const Route *route = visit->route;
	const Model *model = model_by_identity(visit->identity, STANDING_LIVE);
	const char *complaint;
	SavedContext scope;

	if (model == NULL || !option_flag(model, "enabled"))
		return;
	visit->name = MemoryContextStrdup(visit->context, model->name);
	if (route->patrol == PATROL_VERIFY && !lock_run(model, false, false))
	{
		ereport(NOTICE, (errmsg("model \"%s\" is being run, and is not verified", model->name)));
		return;
	}
	scope = scope_enter(route->role);
	complaint = sql_text(
		sql_run(complaint_queries[route->patrol],
				SQL_ARGS(ARG_TEXT(sql_relation_name(model->relid)), bound(route->request.start),
						 bound(route->request.end), ARG_BOOL(route->request.repair))),
		0, 1);
	scope_leave(scope);
	if (complaint != NULL)
		visit->complaint = MemoryContextStrdup(visit->context, complaint);
}

static List *
follow_route(const Route *route, bool commits)
{
	RunMode host = {&route->request, commits};
	List *complaints = NIL;

	for (int i = 0; i < route->count; i++)
	{
		Visit visit = {route, route->identities[i], CurrentMemoryContext, "?"};
		const ErrorData *error = step_attempt(&host, look_at_model, &visit);

		if (error != NULL || visit.complaint != NULL)
			complaints = lappend(complaints,
								 psprintf("\"%s\": %s", visit.name,
										  error != NULL ? failure_text(error) : visit.complaint));
	}
	return complaints;
}

void
incr_patrol_worker(void *shared)
{
	ListCell *cell;

	foreach (cell, follow_route(shared, true))
		worker_reply(lfirst(cell), strlen(lfirst(cell)));
}

static void
send_worker(WorkerGroup *group, void *arg)
{
	Outing *outing = arg;
	ListCell *cell;

	outing->hired = worker_group_launch(group);
	while (worker_group_poll(group, POLL_MS))
		continue;
	foreach (cell, worker_group_replies(group))
		outing->complaints = lappend(outing->complaints, ((StringInfo) lfirst(cell))->data);
}

void
scheduled_checks_run(ScheduledCheck patrol, const RunRequest *request, const List *models)
{
	Size size = offsetof(Route, identities) + list_length(models) * sizeof(int32);
	Route *route = palloc(size);
	Outing outing = {0};
	const ListCell *cell;
	int count;

	*route = (Route){patrol, *request, GetUserId()};
	foreach (cell, models)
		route->identities[route->count++] = ((Model *) lfirst(cell))->identity;
	if (statement_stands_alone() && !XactReadOnly)
	{
		WorkerGroup *group = worker_group_create("incr_patrol_worker", MyDatabaseId, size);

		memcpy(worker_group_shared(group), route, size);
		worker_group_supervise(group, send_worker, &outing);
	}
	if (!outing.hired)
		outing.complaints = follow_route(route, false);

	count = list_length(outing.complaints);
	if (count > 0)
		ereport(
			ERROR,
			(errcode(patrol == PATROL_TEST ? ERRCODE_CHECK_VIOLATION : ERRCODE_DATA_EXCEPTION),
			 errmsg("%d %s %s", count, count == 1 ? "model" : "models",
					patrol == PATROL_TEST ? "failed a data test" : "failed verification"),
			 errdetail_internal(
				 "%s", text_join(list_truncate(outing.complaints, COMPLAINTS_LISTED), "\n")),
			 patrol == PATROL_TEST
				 ? errhint("The view incr.test_results has a sample of the bad rows.")
				 : errhint("A model also differs while it is stale. Run it, or let the schedule "
						   "repair it.")));
}
