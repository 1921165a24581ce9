/*
 * vacuum.c
 *	  Vacuuming what runs have largely rewritten, once their caller's statement is over.
 *
 * Until then the caller's snapshot sees the old rows, and no vacuum could remove one.  So this is a
 * worker that nobody waits for.  What it does not get to is left to autovacuum.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/model.h"
#include "catalog/run_log.h"
#include "relation/statistics.h"
#include "run/maintenance/vacuum.h"
#include "util/bgworker.h"
#include "util/locks.h"

/* A run is worth a worker if it left so many dead rows, and a table a vacuum at these many. */
#define RUN_DEAD_ROWS 10000
#define DEAD_ROWS 1000
#define DEAD_SHARE 0.2

#define MAX_MODELS 20
#define REPORT_PAUSE_US 50000
#define CALLER_PATIENCE "60s"

typedef struct Errand
{
	VirtualTransactionId caller;
	int count;
	int32 identities[MAX_MODELS];
} Errand;

StaticAssertDecl(sizeof(Errand) <= WORKER_ERRAND_SIZE, "an errand must fit in a worker's request");

extern PGDLLEXPORT void incr_janitor(void *arg);

static void
send_on(Errand *errand)
{
	worker_detach("incrmodel vacuum", "incr_janitor", errand, sizeof(Errand));
	errand->count = 0;
	pgstat_force_next_flush();
}

void
janitor_call(const List *results)
{
	Errand errand = {.count = 0};
	const ListCell *cell;

	GET_VXID_FROM_PGPROC(errand.caller, *MyProc);
	foreach (cell, results)
	{
		const RunResult *result = lfirst(cell);

		if (result->rows.updated + result->rows.deleted >= RUN_DEAD_ROWS)
			errand.identities[errand.count++] = result->identity;
		if (errand.count == MAX_MODELS)
			send_on(&errand);
	}
	if (errand.count > 0)
		send_on(&errand);
}

static void
outwait_caller(VirtualTransactionId caller)
{
	StartTransactionCommand();
	scope_set("lock_timeout", CALLER_PATIENCE);
	(void) VirtualXactLock(caller, true);
	CommitTransactionCommand();

	/* A caller that did the run itself reports the dead rows just after its commit. */
	pg_usleep(REPORT_PAUSE_US);
}

/* The tables of a model that are due, and its owner. */
static List *
find_due(int32 identity, Oid *owner)
{
	MemoryContext context = CurrentMemoryContext;
	const Model *model;
	List *due = NIL;
	ListCell *cell;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(context);
	model = model_by_identity(identity, STANDING_LIVE);
	foreach (cell, model != NULL ? find_all_inheritors(model->relid, NoLock, NULL) : NIL)
	{
		double dead = (double) statistics_counters(lfirst_oid(cell)).dead;

		if (dead >= DEAD_ROWS && dead >= DEAD_SHARE * statistics_rows(lfirst_oid(cell)))
			due = lappend_oid(due, lfirst_oid(cell));
		*owner = model->owner;
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	return due;
}

/* Truncating the file would take a strong lock. */
static void
run_vacuum(void *relid)
{
	VacuumStmt *statement = makeNode(VacuumStmt);

	statement->is_vacuumcmd = true;
	statement->options = list_make2(makeDefElem("skip_locked", NULL, -1),
									makeDefElem("truncate", (Node *) makeInteger(0), -1));
	statement->rels = list_make1(makeVacuumRelation(NULL, *(Oid *) relid, NIL));
	StartTransactionCommand();
	ExecVacuum(make_parsestate(NULL), statement, true);
	CommitTransactionCommand();
}

static void
vacuum_table(Oid relid)
{
	PG_TRY();
	{
		yield_to_waiters(relid, run_vacuum, &relid);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();
		MemoryContextSwitchTo(PortalContext);
		FlushErrorState();
		AbortOutOfAnyTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(PortalContext);
}

void
incr_janitor(void *arg)
{
	const Errand *errand = arg;

	/* VACUUM commits as it goes, and keeps there what must outlast that. */
	PortalContext = CurrentMemoryContext;
	outwait_caller(errand->caller);
	MemoryContextSwitchTo(PortalContext);
	for (int i = 0; i < errand->count; i++)
	{
		Oid owner = InvalidOid;
		ListCell *cell;

		foreach (cell, find_due(errand->identities[i], &owner))
		{
			SetUserIdAndSecContext(owner, 0);
			vacuum_table(lfirst_oid(cell));
			SetUserIdAndSecContext(GetAuthenticatedUserId(), 0);
		}
	}
}
