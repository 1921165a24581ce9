/*
 * dispatch.c
 *	  Carrying out a request, in a worker or inline.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/params.h"

#include "project/vars.h"
#include "run/maintenance/expire.h"
#include "run/worker/model_workers.h"
#include "run/worker/small_run.h"
#include "schedule/reassign.h"
#include "util/guc.h"
#include "util/strings.h"

#define FAILURES_LISTED 20

static void
run_inline(ModelQueue *queue, const RunRequest *request)
{
	Progress progress = {.reported_at = GetCurrentTimestamp()};
	QueuedModel *task;

	SpinLockInit(&progress.mutex);
	while ((task = model_queue_start(queue, 1)) != NULL)
	{
		ModelJobResult result = model_job_run(&task->job, &(RunMode){request, false, &progress});

		model_queue_finish(queue, task, &result);
	}
}

bool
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

/* A model that failed as a whole gives its own error. */
static void
raise_original(const QueuedModel *task, bool several)
{
	const RunResult *result = task->result;
	const char *rest = result->message + result->headline_size;

	ereport(ERROR, (errcode(result->sqlerrcode),
					errmsg_internal("%s", pnstrdup(result->message, result->headline_size)),
					strncmp(rest, ": ", 2) == 0 ? errdetail_internal("%s", rest + 2) : 0,
					result->hint[0] != '\0' ? errhint("%s", result->hint) : 0,
					several ? errcontext("run of model \"%s\"", task->node->model->name) : 0));
}

static const char *
advice(const List *results, bool committed)
{
	const ListCell *cell;

	foreach (cell, results)
	{
		RunStatus status = ((RunResult *) lfirst(cell))->status;

		if (status != RUN_SUCCESS && status != RUN_PARTIAL)
			continue;
		return committed ? "What succeeded is committed. Fix the cause, and call incr.retry()."
						 : "The run was inside your transaction, so this error undoes all of it. "
						   "With on_error => 'return', what succeeded stays.";
	}
	return "Fix the cause, and run it again.";
}

/* failed is a list of QueuedModel. */
static void
raise_failures(const List *failed, const List *results, bool committed)
{
	const RunResult *first = ((QueuedModel *) linitial(failed))->result;
	bool several = list_length(results) > 1;
	List *names = NIL;
	List *lines = NIL;

	if (list_length(failed) == 1 && first->headline_size > 0 && first->failed == 0)
		raise_original(linitial(failed), several);

	for (int i = 0; i < Min(list_length(failed), FAILURES_LISTED); i++)
	{
		const QueuedModel *task = list_nth(failed, i);

		names = lappend(names, psprintf("\"%s\"", task->node->model->name));
		lines = lappend(lines,
						several ? psprintf("%s: %s", (char *) llast(names), task->result->message)
								: task->result->message);
	}
	if (list_length(failed) > FAILURES_LISTED)
		names = lappend(names, psprintf("and %d more", list_length(failed) - FAILURES_LISTED));

	ereport(ERROR,
			(errcode(first->sqlerrcode),
			 list_length(names) > 1 ? errmsg("the runs of models %s failed", text_join(names, ", "))
			 : first->status == RUN_PARTIAL
				 ? errmsg("the run of model %s failed in part", (char *) linitial(names))
				 : errmsg("the run of model %s failed", (char *) linitial(names)),
			 errdetail_internal("%s", text_join(lines, "\n")),
			 errhint("%s", first->hint[0] != '\0' ? first->hint : advice(results, committed))));
}

List *
dispatch(RunRequest *request, const List *models, SelectionKind choice)
{
	bool in_worker = !request->stay_inline && statement_stands_alone();
	List *results = NIL;
	List *failed = NIL;
	ModelQueue *queue;
	ListCell *cell;

	PreventCommandDuringRecovery("a run of a model");
	PreventCommandIfReadOnly("a run of a model");
	if (request->scheduled && settings_sandbox() != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot run a schedule in sandbox \"%s\"", settings_sandbox()),
						errhint("Reset incr.sandbox, also among the role's defaults.")));
	request->now = GetCurrentTimestamp();
	request->clock = GetCurrentTransactionStartTimestamp();
	namestrcpy(&request->called_by, GetUserNameFromId(GetUserId(), false));
	queue = model_queue_make(request, models, choice);

	/* A schedule's vars were checked when it was made, and its selection may have shrunk. */
	if (!request->scheduled)
		vars_check(request->vars, models);

	if (in_worker && queue->ready != NIL && !small_run_work(queue, request) &&
		!model_workers_work(queue, request))
	{
		ereport(NOTICE, (errmsg("no background worker slot is free, so the run is one transaction"),
						 errhint("The server's max_worker_processes sets their number.")));
		in_worker = false;
	}
	if (!in_worker)
		run_inline(queue, request);

	foreach (cell, queue->tasks)
	{
		QueuedModel *task = lfirst(cell);

		if (task->result != NULL)
			results = lappend(results, task->result);
		if (task->result != NULL && task->result->sqlerrcode != 0)
			failed = lappend(failed, task);
	}
	if (failed != NIL && !request->return_errors)
		raise_failures(failed, results, in_worker);
	if (request->command == COMMAND_RUN && (choice != SELECTION_NAMED || request->scheduled) &&
		settings_sandbox() == NULL)
	{
		expire_sweep(models);
		reassign_schedules();
	}
	return results;
}

List *
request_execute(RunRequest *request, const List *models)
{
	return dispatch(request, models, request->scheduled ? SELECTION_BY_SELECTOR : SELECTION_NAMED);
}
