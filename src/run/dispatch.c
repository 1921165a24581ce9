/*
 * dispatch.c
 *	  Carrying out a request, in a worker or inline.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/params.h"

#include "run/pool.h"
#include "util/text.h"

#define FAILURES_LISTED 20

static void
work_inline(Agenda *agenda, const Request *request)
{
	Progress progress = {.reported_at = GetCurrentTimestamp()};
	Task *task;

	SpinLockInit(&progress.mutex);
	while ((task = agenda_start(agenda, 1)) != NULL)
	{
		JobResult result = job_run(&task->job, &(Host){request, false, &progress});

		agenda_finish(agenda, task, &result);
	}
}

/*
 * Whether the caller's statement is a transaction of its own that has written nothing, and was sent
 * by the client.  Only then is a worker that commits by itself what the caller means.
 */
static bool
statement_stands_alone(void)
{
	/* The extended protocol has a callback of its own around every statement. */
	for (const ErrorContextCallback *frame = error_context_stack; frame; frame = frame->previous)
	{
		if (frame->callback != ParamsErrorCallback)
			return false;
	}
	return IsUnderPostmaster && !IsTransactionBlock() && !IsSubTransaction() &&
		   !(MyXactFlags & XACT_FLAGS_PIPELINING) && !InSecurityRestrictedOperation() &&
		   !TransactionIdIsValid(GetTopTransactionIdIfAny());
}

static void
raise_failures(const Agenda *agenda, bool several, bool committed)
{
	const RunResult *first = NULL;
	List *names = NIL;
	List *lines = NIL;
	int unlisted = 0;
	const ListCell *cell;

	foreach (cell, agenda->tasks)
	{
		const Task *task = lfirst(cell);
		const RunResult *result = task->result;

		if (result == NULL || result->sqlerrcode == 0)
			continue;
		first = first != NULL ? first : result;
		if (list_length(names) == FAILURES_LISTED)
		{
			unlisted++;
			continue;
		}
		names = lappend(names, psprintf("\"%s\"", task->node->model->name));
		lines = lappend(lines, several ? psprintf("%s: %s", (char *) llast(names), result->message)
									   : pstrdup(result->message));
	}
	if (unlisted > 0)
		names = lappend(names, psprintf("and %d more", unlisted));
	if (first == NULL)
		return;

	ereport(ERROR,
			(errcode(first->sqlerrcode),
			 list_length(names) > 1 ? errmsg("the runs of models %s failed", text_join(names, ", "))
			 : first->status == RUN_PARTIAL
				 ? errmsg("the run of model %s failed in part", (char *) linitial(names))
				 : errmsg("the run of model %s failed", (char *) linitial(names)),
			 errdetail_internal("%s", text_join(lines, "\n")),
			 first->hint[0] != '\0' ? errhint("%s", first->hint)
			 : committed
				 ? errhint("What succeeded is committed. Mend the cause, and call incr.retry().")
				 : errhint("The run was inside your transaction, so this error undoes all of "
						   "it. With on_error => 'return', what succeeded stays.")));
}

List *
dispatch(Request *request, const List *models, Choice choice)
{
	bool in_worker = !request->stay_inline && statement_stands_alone();
	List *results = NIL;
	Agenda *agenda;
	ListCell *cell;

	PreventCommandDuringRecovery("a run of a model");
	PreventCommandIfReadOnly("a run of a model");
	request->now = GetCurrentTimestamp();
	namestrcpy(&request->called_by, GetUserNameFromId(GetUserId(), false));
	agenda = agenda_make(request, models, choice);

	if (in_worker && agenda->ready != NIL && !pool_work(agenda, request))
	{
		ereport(NOTICE, (errmsg("no background worker slot is free, so the run is one transaction"),
						 errhint("The server's max_worker_processes sets their number.")));
		in_worker = false;
	}
	if (!in_worker)
		work_inline(agenda, request);

	foreach (cell, agenda->tasks)
	{
		if (((Task *) lfirst(cell))->result != NULL)
			results = lappend(results, ((Task *) lfirst(cell))->result);
	}
	if (!request->return_errors)
		raise_failures(agenda, list_length(results) > 1, in_worker);
	return results;
}

List *
request_execute(Request *request, const List *models)
{
	return dispatch(request, models, request->scheduled ? CHOICE_SELECTED : CHOICE_NAMED);
}
