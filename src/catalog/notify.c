/*
 * notify.c
 *	  Telling listeners that a run has ended.
 *
 * A transaction that has sent a notification cannot be prepared, so they are held back until it is
 * known to commit by itself.  Any role may listen, so they name no model and quote no error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "utils/memutils.h"

#include "catalog/notify.h"

#define CHANNEL "incr_runs"

typedef struct Ending
{
	int64 run_id;
	RunStatus status;
	SubTransactionId noted_in;
} Ending;

static List *endings; /* oldest first, in the transaction's memory */

static void
send_endings(void)
{
	ListCell *cell;

	foreach (cell, endings)
	{
		const Ending *ending = lfirst(cell);

		Async_Notify(CHANNEL, psprintf("{\"run_id\": " INT64_FORMAT ", \"status\": \"%s\"}",
									   ending->run_id, run_status_name(ending->status)));
	}
}

static void
at_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		send_endings();
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		endings = NIL;
}

static void
at_rollback(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && endings != NIL &&
		   ((Ending *) llast(endings))->noted_in >= subid)
		endings = list_delete_last(endings);
}

void
notify_run_ended(int64 run_id, RunStatus status)
{
	static bool registered;
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	Ending *ending = palloc(sizeof(Ending));

	if (!registered)
	{
		RegisterXactCallback(at_end, NULL);
		RegisterSubXactCallback(at_rollback, NULL);
		registered = true;
	}
	*ending = (Ending){run_id, status, GetCurrentSubTransactionId()};
	endings = lappend(endings, ending);
	MemoryContextSwitchTo(context);
}
