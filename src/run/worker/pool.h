/*
 * pool.h
 *	  Having background workers do jobs: a model, some units, or a check.
 */
#ifndef INCR_RUN_WORKER_POOL_H
#define INCR_RUN_WORKER_POOL_H

#include "lib/stringinfo.h"

#include "run/request.h"

/* What a worker has.  Its JobFunction may be called many times. */
typedef struct PoolWorker
{
	const RunRequest *request;
	void *shared;
	int number;			   /* from 0, as the callbacks of the pool know it */
	void *state;		   /* NULL at first, and kept from one job to the next */
	StringInfoData result; /* empty when a job starts; end_job gets what the job appends */
} PoolWorker;

/* Does one job.  It is PGDLLEXPORT, and starts as a WorkerFunction does (util/bgworker.h). */
typedef void (*JobFunction)(PoolWorker *worker, const void *job);

/* The process that calls pool_run is the leader.  Only the leader calls the callbacks. */
typedef struct WorkerPool WorkerPool;
struct WorkerPool
{
	const char *function; /* the name of a JobFunction */
	const RunRequest *request;
	int size;			 /* the most workers; lowered if the server has too few slots */
	const char *subject; /* starts the notice of that; needed if size is more than 1 */
	bool is_nested;		 /* the leader is a worker of another pool, and commits after these */
	Size job_size;

	/* Optional.  During pool_run this points to a copy in shared memory, which is copied back. */
	void *shared;
	Size shared_size;

	bool (*has_job)(WorkerPool *pool); /* that can start now */
	void (*start_job)(WorkerPool *pool, int worker, void *job);
	void (*end_job)(WorkerPool *pool, int worker, const char *result); /* optional */
	void (*report_progress)(WorkerPool *pool);						   /* optional */
	void *arg;
};

/*
 * Hand out jobs until none is running and none can start.  The workers' notices and errors become
 * the leader's.  Returns false, with nothing done, if no worker was started.
 */
extern bool pool_run(WorkerPool *pool);

#endif
