/*
 * dispatch.c
 *	  Carrying out a request, in a worker or inline.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/params.h"

#include "plan/graph.h"
#include "run/run.h"
#include "util/text.h"
#include "util/worker.h"

#define POLL_MS 1000

/* Followed by the request. */
typedef struct Order
{
	Progress progress;
	int count;
	int32 identities[FLEXIBLE_ARRAY_MEMBER];
} Order;

typedef struct Ordering
{
	const Order *order;
	MemoryContext context;
	List *nodes;
} Ordering;

extern PGDLLEXPORT void incr_run_order(void *shared);

static Size
order_size(int count)
{
	return MAXALIGN(offsetof(Order, identities) + count * sizeof(int32));
}

static void
fill_order(Order *order, const List *models)
{
	const ListCell *cell;

	SpinLockInit(&order->progress.mutex);
	order->progress.reported_at = GetCurrentTimestamp();
	foreach (cell, models)
		order->identities[order->count++] = ((Model *) lfirst(cell))->identity;
}

static void
sort_models(void *arg)
{
	Ordering *ordering = arg;
	MemoryContext context = MemoryContextSwitchTo(ordering->context);
	List *models = NIL;

	for (int i = 0; i < ordering->order->count; i++)
	{
		Model *model = model_by_identity(ordering->order->identities[i], STANDING_LIVE);

		if (model != NULL)
			models = lappend(models, model);
	}
	ordering->nodes = graph_order(models);
	MemoryContextSwitchTo(context);
}

static char *
why_skipped(const GraphNode *node)
{
	const ListCell *cell;

	foreach (cell, node->parents)
	{
		const GraphNode *parent = lfirst(cell);

		if (parent->blocked)
			return psprintf("model \"%s\", which it reads, was not built", parent->model->name);
	}
	return NULL;
}

static List *
run_order(const Host *host, const Order *order)
{
	Ordering ordering = {order, CurrentMemoryContext, NIL};
	List *results = NIL;
	ListCell *cell;

	step_require(host, sort_models, &ordering);
	foreach (cell, ordering.nodes)
	{
		GraphNode *node = lfirst(cell);
		const char *skip_reason = why_skipped(node);
		RunResult *result = palloc(sizeof(RunResult));

		*result =
			run_model(host, node->model->identity, skip_reason, lnext(ordering.nodes, cell) == NULL);
		node->blocked = skip_reason != NULL || result->status == RUN_ERROR;
		if (result->status != RUN_RUNNING)
			results = lappend(results, result);
	}
	return results;
}

void
incr_run_order(void *shared)
{
	Order *order = shared;
	Host host = {request_load((char *) order + order_size(order->count)), true, &order->progress};
	ListCell *cell;

	foreach (cell, run_order(&host, order))
		worker_reply(lfirst(cell), sizeof(RunResult));
}

static void
wait_for_worker(Crew *crew, void *hired)
{
	Order *order = crew_shared(crew);

	*(bool *) hired = crew_hire(crew);
	while (crew_poll(crew, POLL_MS))
		progress_report(&order->progress, false);
}

/* False if there is no free slot for one. */
static bool
run_in_worker(const Request *request, const List *models, List **results)
{
	Size size = order_size(list_length(models));
	Crew *crew = crew_create("incr_run_order", MyDatabaseId, size + request_size(request));
	bool hired;
	ListCell *cell;

	fill_order(crew_shared(crew), models);
	request_store(request, (char *) crew_shared(crew) + size);
	crew_supervise(crew, wait_for_worker, &hired);
	foreach (cell, crew_replies(crew))
		*results = lappend(*results, ((StringInfo) lfirst(cell))->data);
	return hired;
}

static List *
run_inline(const Request *request, const List *models)
{
	Order *order = palloc0(order_size(list_length(models)));

	fill_order(order, models);
	return run_order(&(Host){request, false, &order->progress}, order);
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
raise_failures(const List *results, const List *models, bool committed)
{
	const RunResult *first = NULL;
	List *names = NIL;
	List *lines = NIL;
	const ListCell *cell;

	foreach (cell, results)
	{
		const RunResult *result = lfirst(cell);
		const ListCell *named;

		if (result->sqlerrcode == 0)
			continue;
		first = first != NULL ? first : result;
		foreach (named, models)
		{
			if (((Model *) lfirst(named))->identity == result->identity)
				names = lappend(names, psprintf("\"%s\"", ((Model *) lfirst(named))->name));
		}
		lines = lappend(lines, list_length(results) > 1
								   ? psprintf("%s: %s", (char *) llast(names), result->message)
								   : pstrdup(result->message));
	}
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
request_execute(Request *request, const List *models)
{
	List *results = NIL;
	bool in_worker = !request->stay_inline && statement_stands_alone();
	const ListCell *cell;

	PreventCommandDuringRecovery("a run of a model");
	PreventCommandIfReadOnly("a run of a model");
	request->now = GetCurrentTimestamp();
	namestrcpy(&request->called_by, GetUserNameFromId(GetUserId(), false));
	foreach (cell, models)
		request_check(request, lfirst(cell));
	if (models == NIL)
		return NIL;

	if (in_worker && !run_in_worker(request, models, &results))
	{
		ereport(NOTICE, (errmsg("no background worker slot is free, so the run is one transaction"),
						 errhint("The server's max_worker_processes sets their number.")));
		in_worker = false;
	}
	if (!in_worker)
		results = run_inline(request, models);
	if (!request->return_errors)
		raise_failures(results, models, in_worker);
	return results;
}
