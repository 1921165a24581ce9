/*
 * model_queue.h
 *	  Which of a request's models may run next.  For this folder only.
 */
#ifndef INCR_RUN_MODEL_QUEUE_H
#define INCR_RUN_MODEL_QUEUE_H

#include "project/graph.h"
#include "run/dispatch.h"
#include "run/model_job.h"

typedef enum QueuedModelState
{
	QUEUED_WAITING,
	QUEUED_RUNNING,
	QUEUED_DONE,
} QueuedModelState;

/* A model that is not run has one too, to keep the order of those above and below it. */
typedef struct QueuedModel
{
	const GraphNode *node;
	QueuedModelState state;
	bool runs;
	ModelJob job;
	List *followers;
	int waits_for;		 /* how many tasks */
	const char *blocker; /* the model at or above it that was not built; or NULL */
	RunResult *result;	 /* NULL if there is nothing to tell */
} QueuedModel;

typedef struct ModelQueue
{
	List *tasks; /* each after those that it waits for */
	List *ready;
	List *running;
	int free_threads;
} ModelQueue;

/* Raises an error if the request does not suit one of the models, or they form a cycle. */
extern ModelQueue *model_queue_make(const RunRequest *request, const List *models,
									SelectionKind choice);

/* Start a task, whose job is then complete; NULL if none can start until another finishes. */
extern QueuedModel *model_queue_start(ModelQueue *queue, int most_at_once);
extern bool model_queue_can_start(const ModelQueue *queue);
extern void model_queue_finish(ModelQueue *queue, QueuedModel *task, const ModelJobResult *result);

#endif
