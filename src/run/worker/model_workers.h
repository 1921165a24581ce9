/*
 * model_workers.h
 *	  Running the models of a request in a pool of workers.
 */
#ifndef INCR_RUN_WORKER_MODEL_WORKERS_H
#define INCR_RUN_WORKER_MODEL_WORKERS_H

#include "run/model_queue.h"

/* False, with nothing done, if the server has no free slot for a worker. */
extern bool model_workers_work(ModelQueue *queue, const RunRequest *request);

#endif
