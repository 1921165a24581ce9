/*
 * model_queue.h
 *	  Which of a request's models may run next.  For this folder only.
 */
#ifndef INCR_RUN_MODEL_QUEUE_H
#define INCR_RUN_MODEL_QUEUE_H

#include "project/graph.h"
#include "run/dispatch.h"
#include "run/model_job.h"

typedef enum TaskState
{
	TASK_WAITING,
	TASK_RUNNING,
	TASK_DONE,
} TaskState;

/* A model that is not run has one too, to keep the order of those above and below it. */
typedef struct Task
{
	const GraphNode *node;
	TaskState state;
	bool runs;
	Job job;
	List *followers;
	int waits_for;		 /* how many tasks */
	const char *blocker; /* the model at or above it that was not built; or NULL */
	RunResult *result;	 /* NULL if there is nothing to tell */
} Task;

typedef struct Agenda
{
	List *tasks; /* each after those that it waits for */
	List *ready;
	List *running;
	int free_threads;
} Agenda;

/* Raises an error if the request does not suit one of the models, or they form a cycle. */
extern Agenda *agenda_make(const Request *request, const List *models, Choice choice);

/* Start a task, whose job is then complete; NULL if none can start until another finishes. */
extern Task *agenda_start(Agenda *agenda, int most_at_once);
extern bool agenda_can_start(const Agenda *agenda);
extern void agenda_finish(Agenda *agenda, Task *task, const JobResult *result);

#endif
