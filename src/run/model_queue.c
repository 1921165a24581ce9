/*
 * model_queue.c
 *	  Which of a request's models may run next.
 *
 * The request's threads are shared out among the models that can start, and a model that gets
 * several spends them on its own units.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "plan/definition/change.h"
#include "run/model_queue.h"
#include "schedule/auto_refresh.h"

/* The model, and those below it that the user may run. */
static List *
with_descendants(Graph *graph, Model *model)
{
	Bitmapset *named = bms_make_singleton(graph_add(graph, model)->index);
	Bitmapset *set = graph_with_descendants(graph, named, GRAPH_ANY_DEPTH);
	List *models = NIL;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
	{
		Model *below = ((GraphNode *) list_nth(graph->nodes, i))->model;

		if (below == model || model_may_run(below, GetUserId()))
			models = lappend(models, below);
	}
	return models;
}

static void
leave_out(QueuedModel *task, const char *reason)
{
	task->result = palloc(sizeof(RunResult));
	*task->result = (RunResult){.model_id = task->job.model_id, .status = RUN_SKIPPED};
	strlcpy(task->result->message, reason, RESULT_MESSAGE_SIZE);
}

/* A history may hold the only copy of its rows. */
static bool
takes_full_refresh(const Model *model, SelectionKind choice)
{
	if (choice == SELECTION_NAMED || choice == SELECTION_BY_NAME || !change_holds_history(model))
		return true;
	ereport(NOTICE, (errmsg("model \"%s\" is left out of the full refresh", model->name),
					 errdetail("It is a history, so it is only brought up to date."),
					 errhint("To discard its rows, name it alone.")));
	return false;
}

/* Why the request passes over a model; or NULL. */
static const char *
why_left_out(const QueuedModel *task, const RunRequest *request, bool named)
{
	const Model *model = task->node->model;

	if (task->job.in_sandbox && request->scheduled)
		return "it belongs to a sandbox";
	if (!model->options.enabled && (!named || request->scheduled))
		return "it is not enabled";

	/* The job of auto_refresh does only a plain run. */
	if (named || task->job.cascades || request->command != COMMAND_RUN || request->full_refresh ||
		request->vars != NULL || request->as_of[0] != '\0')
		return NULL;
	return auto_refresh_why_skipped(model);
}

static void
assign_job(QueuedModel *task, const RunRequest *request, SelectionKind choice, bool is_first)
{
	const Model *model = task->node->model;
	ModelJob *job = &task->job;
	bool named = choice == SELECTION_NAMED || (choice == SELECTION_CASCADE && is_first);
	const char *reason;
	RunRequest own;

	job->model_id = model->model_id;
	job->owner = model->owner;
	namestrcpy(&job->name, model->name);
	job->for_owner = has_privs_of_role(GetUserId(), model->owner);
	job->is_history = model->strategy->keeps_rows;
	job->threads = request->threads;
	job->full_refresh = request->full_refresh && takes_full_refresh(model, choice);
	job->in_sandbox = task->node->in_sandbox != NULL;
	job->cascades = choice == SELECTION_CASCADE;
	job->downstream = job->cascades && !named;
	if (model->options.concurrency_group != NULL)
		namestrcpy(&job->group, model->options.concurrency_group);

	own = model_job_request(job, request);
	request_check(&own, model);
	job->gated = own.command != COMMAND_BACKFILL && model->options.ready_when != NULL;
	reason = why_left_out(task, &own, named);
	task->runs = reason == NULL;
	if (reason != NULL && request->command != COMMAND_RETRY)
		leave_out(task, reason);
}

/* A supplier that has no task yet comes later in the order, and is not waited for. */
static void
follow(QueuedModel *task, const List *nodes, QueuedModel **by_node)
{
	const ListCell *cell;

	foreach (cell, nodes)
	{
		QueuedModel *leader = by_node[((GraphNode *) lfirst(cell))->index];

		if (leader == NULL)
			continue;
		leader->followers = lappend(leader->followers, task);
		task->waits_for++;
	}
}

static void
inherit(QueuedModel *child, const QueuedModel *parent)
{
	CascadeRange *cascade = &child->job.cascade;

	if (child->blocker == NULL)
		child->blocker = parent->blocker;
	cascade->start = Min(cascade->start, parent->job.cascade.start);
	cascade->end = Max(cascade->end, parent->job.cascade.end);
}

/* The task waits for nothing more, or it is done. */
static void
advance(ModelQueue *queue, QueuedModel *task)
{
	ListCell *cell;

	check_stack_depth();
	if (task->runs && task->state == QUEUED_WAITING)
	{
		queue->ready = lappend(queue->ready, task);
		return;
	}
	task->state = QUEUED_DONE;
	foreach (cell, task->followers)
	{
		QueuedModel *follower = lfirst(cell);

		if (list_member_ptr(follower->node->parents, task->node))
			inherit(follower, task);
		if (--follower->waits_for == 0)
			advance(queue, follower);
	}
}

ModelQueue *
model_queue_make(const RunRequest *request, const List *models, SelectionKind choice)
{
	ModelQueue *queue = palloc0(sizeof(ModelQueue));
	Graph *graph = graph_create();
	List *roots = NIL;
	List *order;
	QueuedModel **by_node;
	const ListCell *cell;

	if (choice == SELECTION_CASCADE)
		models = with_descendants(graph, linitial(models));
	order = graph_sort(graph, models);
	by_node = palloc0(list_length(graph->nodes) * sizeof(QueuedModel *));
	foreach (cell, order)
	{
		const GraphNode *node = lfirst(cell);
		QueuedModel *task = palloc(sizeof(QueuedModel));

		*task = (QueuedModel){.node = node, .job.cascade = CASCADE_NONE};
		follow(task, node->parents, by_node);
		follow(task, node->suppliers, by_node);
		by_node[node->index] = task;
		queue->tasks = lappend(queue->tasks, task);
		if (task->waits_for == 0)
			roots = lappend(roots, task);
	}

	foreach (cell, models)
		assign_job(by_node[graph_add(graph, lfirst(cell))->index], request, choice,
				   foreach_current_index(cell) == 0);
	foreach (cell, roots)
		advance(queue, lfirst(cell));
	queue->free_threads = request->threads;
	return queue;
}

static bool
any_in_same_group(const List *tasks, const QueuedModel *task)
{
	const ListCell *cell;

	foreach (cell, NameStr(task->job.group)[0] != '\0' ? tasks : NIL)
	{
		const ModelJob *other = &((QueuedModel *) lfirst(cell))->job;

		if (other->owner == task->job.owner &&
			strcmp(NameStr(other->group), NameStr(task->job.group)) == 0)
			return true;
	}
	return false;
}

/* The first of the ready tasks that could all start now. */
static List *
startable(const ModelQueue *queue, int most)
{
	List *tasks = NIL;
	const ListCell *cell;

	foreach (cell, queue->ready)
	{
		if (list_length(tasks) >= Min(most, queue->free_threads))
			break;
		if (!any_in_same_group(queue->running, lfirst(cell)) &&
			!any_in_same_group(tasks, lfirst(cell)))
			tasks = lappend(tasks, lfirst(cell));
	}
	return tasks;
}

bool
model_queue_can_start(const ModelQueue *queue)
{
	return startable(queue, 1) != NIL;
}

QueuedModel *
model_queue_start(ModelQueue *queue, int most_at_once)
{
	List *tasks = startable(queue, most_at_once - list_length(queue->running));
	QueuedModel *task;

	if (tasks == NIL)
		return NULL;
	task = linitial(tasks);
	task->state = QUEUED_RUNNING;
	task->job.threads = queue->free_threads / list_length(tasks);
	if (task->blocker != NULL)
		snprintf(task->job.skip_reason, SKIP_REASON_SIZE,
				 "model \"%s\", on which it depends, was not built", task->blocker);

	queue->free_threads -= task->job.threads;
	queue->ready = list_delete_ptr(queue->ready, task);
	queue->running = lappend(queue->running, task);
	list_free(tasks);
	return task;
}

void
model_queue_finish(ModelQueue *queue, QueuedModel *task, const ModelJobResult *result)
{
	if (result->run.status != RUN_RUNNING)
		task->result = memcpy(palloc(sizeof(RunResult)), &result->run, sizeof(RunResult));
	if (result->blocks && task->blocker == NULL)
		task->blocker = task->node->model->name;
	task->job.cascade = result->cascade;

	queue->free_threads += task->job.threads;
	queue->running = list_delete_ptr(queue->running, task);
	advance(queue, task);
}
