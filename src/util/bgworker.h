/*
 * bgworker.h
 *	  Calling a function of this library in a dynamic background worker.
 */
#ifndef INCR_UTIL_BGWORKER_H
#define INCR_UTIL_BGWORKER_H

#include "lib/stringinfo.h"

/*
 * A worker's function; it must be declared PGDLLEXPORT.  It starts outside a transaction,
 * connected as the role that the leader logged in with.  That may be a stronger role than the
 * leader's current one, so the function must switch to the role it means before it runs any SQL.
 * shared is the leader's block, in shared memory.
 */
typedef void (*WorkerFunction)(void *shared);

/* Workers that run one function over one shared block.  They never outlive their leader. */
typedef struct WorkerGroup WorkerGroup;

extern WorkerGroup *worker_group_create(const char *function, Oid database, Size shared_size);
extern void *worker_group_shared(const WorkerGroup *group);

/* Start one more worker.  False if the server has no free slot. */
extern bool worker_group_launch(WorkerGroup *group);

/*
 * Pass on the workers' notices, and raise the error of one that failed or died.  Waits up to
 * timeout_ms for a message.  Returns whether any is still at work.
 */
extern bool worker_group_poll(WorkerGroup *group, long timeout_ms);

/* Take the oldest reply that a poll has read: palloc'd and ended by a zero byte; or NULL. */
extern char *worker_group_next_reply(WorkerGroup *group, int *tag);

/*
 * Call body, which launches workers and polls.  However it ends, by an error or the end of this
 * process too, the workers that are still at work are stopped and waited for, and the shared block
 * is gone.
 */
extern void worker_group_supervise(WorkerGroup *group, void (*body)(WorkerGroup *group, void *arg),
								   void *arg);

/* Whether a process is the worker of some request, or the session that this worker works for. */
extern bool worker_is_ours_or_caller(int pid);

/* In a worker: send bytes and a number to its leader.  The number is appended to the data. */
extern void worker_reply(int tag, StringInfo data);

/* The address of a PGDLLEXPORT function of this library, which differs between processes. */
extern void *worker_load_function(const char *name);

#endif
