/*
 * small_run.c
 *	  Doing a small run in the caller's session.
 *
 * A worker lets a run commit after each unit, but starting one costs more than a small unit does.
 * So a run that is likely to be one quick unit is tried inline, and commits with the statement.
 *
 * All rules for what is small are in this file.  Those that need only the request and the catalog
 * are applied before the run starts.  The others need the compiled model, the plan or the written
 * rows, and getting those beforehand would do most of a small run twice.  So the run asks as it
 * goes.  If it is not small, or fails, or would wait for a lock, its subtransaction is rolled back
 * and a worker starts from the beginning.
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

#define MAX_CHANGE_BYTES 65536
#define MAX_HISTORY_CHANGE_BYTES (512 * 1024) /* a history is one unit in a worker too */
#define SMALL_RUN_LOCK_TIMEOUT "10ms"

typedef struct SmallRunContext
{
	const QueuedModel *task;
	const RunRequest *request;
	ModelJobResult result;
} SmallRunContext;

/* Is it the call of ours that is running?  That is volatile, so it is not among the arguments. */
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
has_only_columns(const List *targets)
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
	if (!IsA(plan, FunctionScan) || plan->qual != NIL || !has_only_columns(plan->targetlist))
		return false;
	functions = ((FunctionScan *) plan)->functions;
	return list_length(functions) == 1 &&
		   is_our_call(linitial_node(RangeTblFunction, functions)->funcexpr);
}

static const QueuedModel *
only_model(const ModelQueue *queue)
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

/* SQL in options is not analyzed as the query is, and could find the caller's temporary tables. */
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
		if (options_lookup(model, lfirst(cell)) != NULL)
			return true;
	}
	return false;
}

static bool
looks_small(const QueuedModel *task, const RunRequest *request)
{
	const Model *model = task->node->model;
	const ModelJob *job = &task->job;

	return request->command == COMMAND_RUN && !job->full_refresh && !job->in_sandbox &&
		   !job->gated &&
		   ((strategy_is_mirror_table(model->strategy) &&
			 model->strategy->planner != PLANNER_WHOLE) ||
			(model->strategy->keeps_rows && !has_sql_in_options(model))) &&
		   model->options.pre_hook == NULL && model->options.post_hook == NULL &&
		   run_log_was_quick(model->model_id, setting_small_run_time) &&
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
	give_up_if(run->mode->is_small_run);
}

/* An ignored column gives a warning, which a worker that took over would repeat. */
void
small_run_check_change(const RunState *run, const DefinitionChange *change)
{
	give_up_if(run->mode->is_small_run &&
			   (change->method != METHOD_NONE || change->columns != NIL || change->ignored != NIL));
}

/* With an untracked input or an unstable query, few changes do not mean little work. */
void
small_run_check_sources(const RunState *run, const CompiledModel *compiled,
						const Tracking *tracking)
{
	int64 limit = compiled->history != NULL ? MAX_HISTORY_CHANGE_BYTES : MAX_CHANGE_BYTES;
	const ListCell *cell;

	if (!run->mode->is_small_run)
		return;
	give_up_if(tracking->untracked != NIL);
	if (compiled->history != NULL)
		give_up_if(tracking->tracked == NIL || query_why_unstable(compiled->query) != NULL);
	foreach (cell, tracking->tracked)
		give_up_if(change_log_size(run->model->version_id, ((Source *) lfirst(cell))->relid,
								   limit) > limit);
}

static bool
reads_everything(const Unit *unit)
{
	if (unit->kind == UNIT_NEW_ROWS)
		return unit->reason != REASON_PAST_MARK && unit->reason != REASON_NEW_ROWS;
	return unit->reason == REASON_EVERYTHING;
}

void
small_run_check_plan(const RunState *run, const RunPlan *plan)
{
	int computed = plan->keys != NULL;

	for (int i = 0; run->mode->is_small_run && i < plan->count; i++)
	{
		computed += plan->units[i].kind != UNIT_EMPTY && !plan->units[i].by_keys;
		give_up_if(computed > 1 || reads_everything(&plan->units[i]));
	}
}

/*
 * A next version means a rebuild.  An old partitioning that is kept means a warning, which a worker
 * that took over would repeat.  The caller holds the run lock, so neither can change.
 */
static bool
has_pending_change(int32 model_id)
{
	List *held_back;

	return model_load_for_run(model_id, VERSION_LIVE, &held_back) == NULL || held_back != NIL ||
		   model_by_id(model_id, VERSION_NEXT) != NULL;
}

static void
try_job(void *arg)
{
	SmallRunContext *context = arg;
	Progress progress = {.reported_at = GetCurrentTimestamp()};
	RunMode mode = {.request = context->request, .progress = &progress, .is_small_run = true};
	SavedContext scope = scope_enter_settings();

	SpinLockInit(&progress.mutex);
	scope_set("lock_timeout", SMALL_RUN_LOCK_TIMEOUT);
	give_up_if(!lock_run(context->task->node->model, false, false) ||
			   has_pending_change(context->task->job.model_id));
	context->result = model_job_run(&context->task->job, &mode);
	give_up_if(context->result.run.sqlerrcode != 0);
	scope_leave(scope);
}

bool
small_run_work(ModelQueue *queue, const RunRequest *request)
{
	SmallRunContext context = {only_model(queue), request};

	if (context.task == NULL || setting_small_run_time == 0 || IsolationUsesXactSnapshot() ||
		SessionReplicationRole != SESSION_REPLICATION_ROLE_ORIGIN || !statement_is_bare_call() ||
		!looks_small(context.task, request) || try_before_commit(try_job, &context) != NULL)
		return false;

	/* A statement that follows in a pipeline must not share this transaction. */
	MyXactFlags |= XACT_FLAGS_NEEDIMMEDIATECOMMIT;
	model_queue_finish(queue, model_queue_start(queue, 1), &context.result);
	return true;
}
