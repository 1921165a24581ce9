/*
 * model_workers.c
 *	  Running the models of a request in a pool of workers.  A job is one model.
 */
#include "postgres.h"

#include "run/result.h"
#include "run/worker/model_workers.h"
#include "run/worker/pool.h"

/* The pool's shared block is a Progress for each worker. */
typedef struct ModelPoolState
{
	ModelQueue *queue;
	QueuedModel *running[MAX_THREADS]; /* in each worker; or NULL */
} ModelPoolState;

extern PGDLLEXPORT void incr_model_job(PoolWorker *worker, const void *job);

void
incr_model_job(PoolWorker *worker, const void *job)
{
	RunMode mode = {worker->request, true, (Progress *) worker->shared + worker->number};
	ModelJobResult result = model_job_run(job, &mode);

	appendBinaryStringInfo(&worker->result, (char *) &result, sizeof(result));
}

static bool
has_model(WorkerPool *pool)
{
	return model_queue_can_start(((ModelPoolState *) pool->arg)->queue);
}

static void
start_model(WorkerPool *pool, int worker, void *job)
{
	ModelPoolState *state = pool->arg;

	state->running[worker] = model_queue_start(state->queue, pool->size);
	*(ModelJob *) job = state->running[worker]->job;
}

static void
end_model(WorkerPool *pool, int worker, const char *result)
{
	ModelPoolState *state = pool->arg;

	model_queue_finish(state->queue, state->running[worker], (const ModelJobResult *) result);
	state->running[worker] = NULL;
}

static void
report_models(WorkerPool *pool)
{
	for (int i = 0; i < pool->size; i++)
	{
		if (((ModelPoolState *) pool->arg)->running[i] != NULL)
			progress_report((Progress *) pool->shared + i, false);
	}
}

bool
model_workers_work(ModelQueue *queue, const RunRequest *request)
{
	Progress progress[MAX_THREADS] = {0};

	for (int i = 0; i < request->threads; i++)
	{
		SpinLockInit(&progress[i].mutex);
		progress[i].reported_at = GetCurrentTimestamp();
	}
	return pool_run(&(WorkerPool){.function = "incr_model_job",
								  .request = request,
								  .size = request->threads,
								  .subject = "the models run",
								  .job_size = sizeof(ModelJob),
								  .shared = progress,
								  .shared_size = sizeof(progress),
								  .has_job = has_model,
								  .start_job = start_model,
								  .end_job = end_model,
								  .report_progress = report_models,
								  .arg = &(ModelPoolState){queue}});
}
