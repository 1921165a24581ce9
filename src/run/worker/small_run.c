/*
 * small_run.c
 *	  Doing a small run in the caller's session.
 *
 * A worker is there to commit unit by unit, and starting one costs more than a small unit does.  So
 * a run that promises to be one quick unit is tried inline, and commits with the statement.  If it
 * has more to do, or fails, or would have to wait, it is rolled back and a worker does it all.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"

#include "catalog/lock.h"
#include "catalog/options/options.h"
#include "catalog/options/tests.h"
#include "catalog/state/change_log.h"
#include "catalog/state/freshness.h"
#include "run/worker/small_run.h"
#include "util/guc.h"

#define MAX_NOTE_BYTES 65536
#define MAX_ARRIVAL_BYTES (512 * 1024) /* of a history, for which a worker commits no sooner */
#define LOCK_PATIENCE "10ms"

typedef struct Attempt
{
	const QueuedModel *task;
	const RunRequest *request;
	ModelJobResult result;
} Attempt;

/* No argument can be the function that is running, so this one is. */
static bool
is_our_call(Node *node)
{
	const FuncExpr *call =
		(FuncExpr *) (IsA(node, FieldSelect) ? (Node *) ((FieldSelect *) node)->arg : node);

	return IsA(call, FuncExpr) &&
		   get_func_namespace(call->funcid) == get_namespace_oid("incr", false) &&
		   !contain_volatile_functions((Node *) call->args);
}

static bool
only_passes_on(const List *targets)
{
	const ListCell *cell;

	foreach (cell, targets)
	{
		if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
			return false;
	}
	return true;
}

/* Whether the statement does nothing more that could fail, and so undo the run. */
static bool
statement_is_bare_call(void)
{
	const PlannedStmt *statement = ActivePortal != NULL ? PortalGetPrimaryStmt(ActivePortal) : NULL;
	const Plan *plan;
	const List *functions;

	if (statement == NULL || statement->commandType != CMD_SELECT || statement->subplans != NIL)
		return false;
	plan = statement->planTree;
	if (IsA(plan, Result) || IsA(plan, ProjectSet))
		return list_length(statement->rtable) == 1 && list_length(plan->targetlist) == 1 &&
			   linitial_node(RangeTblEntry, statement->rtable)->rtekind == RTE_RESULT &&
			   is_our_call((Node *) linitial_node(TargetEntry, plan->targetlist)->expr);
	if (!IsA(plan, FunctionScan) || plan->qual != NIL || !only_passes_on(plan->targetlist))
		return false;
	functions = ((FunctionScan *) plan)->functions;
	return list_length(functions) == 1 &&
		   is_our_call(linitial_node(RangeTblFunction, functions)->funcexpr);
}

static const QueuedModel *
only_task(const ModelQueue *queue)
{
	const QueuedModel *only = NULL;
	const ListCell *cell;

	foreach (cell, queue->tasks)
	{
		const QueuedModel *task = lfirst(cell);

		if (task->runs && only != NULL)
			return NULL;
		if (task->runs)
			only = task;
	}
	return only;
}

/* Unlike its query, these are not examined, and may name the caller's temporary tables. */
static bool
has_sql_in_options(const Model *model)
{
	ListCell *cell;

	foreach (cell, data_tests_of(model))
	{
		const DataTest *test = lfirst(cell);

		if (test->sql != NULL || test->where != NULL)
			return true;
	}
	foreach (cell, options_with_flag(OPTION_HOLDS_SQL))
	{
		if (option_value(model, lfirst(cell)) != NULL)
			return true;
	}
	return false;
}

static bool
looks_small(const QueuedModel *task, const RunRequest *request)
{
	const Model *model = task->node->model;
	const ModelJob *job = &task->job;

	return request->command == COMMAND_RUN && !job->full_refresh && !job->is_trial && !job->gated &&
		   (strategy_in(model->strategy, FOR_MICROBATCH | FOR_KEYED) ||
			(strategy_in(model->strategy, FOR_HISTORIES) && !has_sql_in_options(model))) &&
		   option_value(model, "pre_hook") == NULL && option_value(model, "post_hook") == NULL &&
		   run_log_was_quick(model->identity, setting_small_run_time) &&
		   !freshness_read(model).redefined;
}

static void
give_up_if(bool condition)
{
	if (condition)
		elog(ERROR, "the run needs a worker");
}

void
small_run_give_up(const RunState *run)
{
	give_up_if(run->host->is_shortcut);
}

/* Of a column that is ignored, a worker that takes over would warn again. */
void
small_run_check_change(const RunState *run, const DefinitionChange *change)
{
	give_up_if(run->host->is_shortcut &&
			   (change->method != METHOD_NONE || change->columns != NIL || change->ignored != NIL));
}

/* What a query that is not stable costs does not follow from the size of the changes. */
void
small_run_check_sources(const RunState *run, const CompiledModel *compiled,
						const Tracking *tracking)
{
	int64 limit = compiled->history != NULL ? MAX_ARRIVAL_BYTES : MAX_NOTE_BYTES;
	const ListCell *cell;

	if (!run->host->is_shortcut)
		return;
	give_up_if(tracking->blind_spots != NIL);
	if (compiled->history != NULL)
		give_up_if(tracking->tracked == NIL || query_why_unstable(compiled->query) != NULL);
	foreach (cell, tracking->tracked)
		give_up_if(change_log_size(run->model->id, ((Source *) lfirst(cell))->relid, limit) >
				   limit);
}

static bool
reads_everything(const Unit *unit)
{
	if (unit->kind == UNIT_INCREMENT)
		return unit->reason != REASON_PAST_MARK && unit->reason != REASON_NEW_ROWS;
	return unit->reason == REASON_EVERYTHING;
}

void
small_run_check_plan(const RunState *run, const RunPlan *plan)
{
	int computed = plan->keys != NULL;

	for (int i = 0; run->host->is_shortcut && i < plan->count; i++)
	{
		computed += plan->units[i].kind != UNIT_EMPTY && !plan->units[i].by_keys;
		give_up_if(computed > 1 || reads_everything(&plan->units[i]));
	}
}

static void
try_job(void *arg)
{
	Attempt *attempt = arg;
	Progress progress = {.reported_at = GetCurrentTimestamp()};
	RunMode host = {.request = attempt->request, .progress = &progress, .is_shortcut = true};
	SavedContext scope = scope_enter_settings();

	SpinLockInit(&progress.mutex);
	scope_set("lock_timeout", LOCK_PATIENCE);
	give_up_if(!lock_run(attempt->task->node->model, false, false));
	attempt->result = model_job_run(&attempt->task->job, &host);
	give_up_if(attempt->result.run.sqlerrcode != 0);
	scope_leave(scope);
}

bool
small_run_work(ModelQueue *queue, const RunRequest *request)
{
	Attempt attempt = {only_task(queue), request};

	if (attempt.task == NULL || setting_small_run_time == 0 || IsolationUsesXactSnapshot() ||
		SessionReplicationRole != SESSION_REPLICATION_ROLE_ORIGIN || !statement_is_bare_call() ||
		!looks_small(attempt.task, request) || try_before_commit(try_job, &attempt) != NULL)
		return false;

	/* A statement that follows in a pipeline must not share this transaction. */
	MyXactFlags |= XACT_FLAGS_NEEDIMMEDIATECOMMIT;
	model_queue_finish(queue, model_queue_start(queue, 1), &attempt.result);
	return true;
}
