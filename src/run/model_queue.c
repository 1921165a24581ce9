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

#include "catalog/options/options.h"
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
leave_out(Task *task, const char *reason)
{
	task->result = palloc(sizeof(RunResult));
	*task->result = (RunResult){.identity = task->job.identity, .status = RUN_SKIPPED};
	strlcpy(task->result->message, reason, RESULT_MESSAGE_SIZE);
}

/* A history may hold the only copy of its rows. */
static bool
takes_full_refresh(const Model *model, Choice choice)
{
	if (choice == CHOICE_NAMED || choice == CHOICE_SELECTED_BY_NAME || !change_holds_history(model))
		return true;
	ereport(NOTICE, (errmsg("model \"%s\" is left out of the full refresh", model->name),
					 errdetail("It is a history, so it is only brought up to date."),
					 errhint("To discard its rows, name it alone.")));
	return false;
}

/* Why the request passes over a model; or NULL. */
static const char *
why_left_out(const Task *task, const Request *request, bool named)
{
	const Model *model = task->node->model;

	if (task->job.is_trial && request->scheduled)
		return "it belongs to a sandbox";
	if (!option_flag(model, "enabled") && (!named || request->scheduled))
		return "it is not enabled";
	return named || task->job.cascades ? NULL : auto_refresh_why_left(model, request);
}

static void
assign_job(Task *task, const Request *request, Choice choice, bool is_first)
{
	const Model *model = task->node->model;
	const List *group = option_names(model, "concurrency_group");
	Job *job = &task->job;
	bool named = choice == CHOICE_NAMED || (choice == CHOICE_CASCADE && is_first);
	const char *reason;
	Request own;

	job->identity = model->identity;
	job->owner = model->owner;
	namestrcpy(&job->name, model->name);
	job->for_owner = has_privs_of_role(GetUserId(), model->owner);
	job->is_history = strategy_in(model->strategy, FOR_HISTORIES);
	job->threads = request->threads;
	job->full_refresh = request->full_refresh && takes_full_refresh(model, choice);
	job->is_trial = task->node->trial != NULL;
	job->cascades = choice == CHOICE_CASCADE;
	job->downstream = job->cascades && !named;
	if (group != NIL)
		namestrcpy(&job->group, linitial(group));

	own = job_request(job, request);
	request_check(&own, model);
	job->gated = own.command != COMMAND_BACKFILL && option_value(model, "ready_when") != NULL;
	reason = why_left_out(task, &own, named);
	task->runs = reason == NULL;
	if (reason != NULL && request->command != COMMAND_RETRY)
		leave_out(task, reason);
}

/* A supplier that has no task yet comes later in the order, and is not waited for. */
static void
follow(Task *task, const List *nodes, Task **by_node)
{
	const ListCell *cell;

	foreach (cell, nodes)
	{
		Task *leader = by_node[((GraphNode *) lfirst(cell))->index];

		if (leader == NULL)
			continue;
		leader->followers = lappend(leader->followers, task);
		task->waits_for++;
	}
}

static void
inherit(Task *child, const Task *parent)
{
	Reach *reach = &child->job.reach;

	if (child->blocker == NULL)
		child->blocker = parent->blocker;
	reach->start = Min(reach->start, parent->job.reach.start);
	reach->end = Max(reach->end, parent->job.reach.end);
}

/* The task waits for nothing more, or it is done. */
static void
advance(Agenda *agenda, Task *task)
{
	ListCell *cell;

	check_stack_depth();
	if (task->runs && task->state == TASK_WAITING)
	{
		agenda->ready = lappend(agenda->ready, task);
		return;
	}
	task->state = TASK_DONE;
	foreach (cell, task->followers)
	{
		Task *follower = lfirst(cell);

		if (list_member_ptr(follower->node->parents, task->node))
			inherit(follower, task);
		if (--follower->waits_for == 0)
			advance(agenda, follower);
	}
}

Agenda *
agenda_make(const Request *request, const List *models, Choice choice)
{
	Agenda *agenda = palloc0(sizeof(Agenda));
	Graph *graph = graph_create();
	List *roots = NIL;
	List *order;
	Task **by_node;
	const ListCell *cell;

	if (choice == CHOICE_CASCADE)
		models = with_descendants(graph, linitial(models));
	order = graph_sort(graph, models);
	by_node = palloc0(list_length(graph->nodes) * sizeof(Task *));
	foreach (cell, order)
	{
		const GraphNode *node = lfirst(cell);
		Task *task = palloc(sizeof(Task));

		*task = (Task){.node = node, .job.reach = REACH_NONE};
		follow(task, node->parents, by_node);
		follow(task, node->suppliers, by_node);
		by_node[node->index] = task;
		agenda->tasks = lappend(agenda->tasks, task);
		if (task->waits_for == 0)
			roots = lappend(roots, task);
	}

	foreach (cell, models)
		assign_job(by_node[graph_add(graph, lfirst(cell))->index], request, choice,
				   foreach_current_index(cell) == 0);
	foreach (cell, roots)
		advance(agenda, lfirst(cell));
	agenda->free_threads = request->threads;
	return agenda;
}

static bool
any_in_same_group(const List *tasks, const Task *task)
{
	const ListCell *cell;

	foreach (cell, NameStr(task->job.group)[0] != '\0' ? tasks : NIL)
	{
		const Job *other = &((Task *) lfirst(cell))->job;

		if (other->owner == task->job.owner &&
			strcmp(NameStr(other->group), NameStr(task->job.group)) == 0)
			return true;
	}
	return false;
}

/* The first of the ready tasks that could all start now. */
static List *
startable(const Agenda *agenda, int most)
{
	List *tasks = NIL;
	const ListCell *cell;

	foreach (cell, agenda->ready)
	{
		if (list_length(tasks) >= Min(most, agenda->free_threads))
			break;
		if (!any_in_same_group(agenda->running, lfirst(cell)) &&
			!any_in_same_group(tasks, lfirst(cell)))
			tasks = lappend(tasks, lfirst(cell));
	}
	return tasks;
}

bool
agenda_can_start(const Agenda *agenda)
{
	return startable(agenda, 1) != NIL;
}

Task *
agenda_start(Agenda *agenda, int most_at_once)
{
	List *tasks = startable(agenda, most_at_once - list_length(agenda->running));
	Task *task;

	if (tasks == NIL)
		return NULL;
	task = linitial(tasks);
	task->state = TASK_RUNNING;
	task->job.threads = agenda->free_threads / list_length(tasks);
	if (task->blocker != NULL)
		snprintf(task->job.skip_reason, SKIP_REASON_SIZE,
				 "model \"%s\", on which it depends, was not built", task->blocker);

	agenda->free_threads -= task->job.threads;
	agenda->ready = list_delete_ptr(agenda->ready, task);
	agenda->running = lappend(agenda->running, task);
	list_free(tasks);
	return task;
}

void
agenda_finish(Agenda *agenda, Task *task, const JobResult *result)
{
	if (result->run.status != RUN_RUNNING)
		task->result = memcpy(palloc(sizeof(RunResult)), &result->run, sizeof(RunResult));
	if (result->blocks && task->blocker == NULL)
		task->blocker = task->node->model->name;
	task->job.reach = result->reach;

	agenda->free_threads += task->job.threads;
	agenda->running = list_delete_ptr(agenda->running, task);
	advance(agenda, task);
}
