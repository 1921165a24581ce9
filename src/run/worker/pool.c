/*
 * pool.c
 *	  Having background workers do jobs: a model, some units, or a check.
 *
 * Each worker has a slot in shared memory, where the leader puts one job after another.  A worker
 * is started only when a job finds all slots busy.  The result comes back through the worker's
 * message queue, and so arrives after the job's notices.
 *
 * The leader does no job itself.  It alone reads the workers' messages, so it must never wait for a
 * lock that one of them holds.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "replication/syncrep.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#include "run/worker/pool.h"
#include "util/bgworker.h"

#define POLL_MS 500

/* The leader sets a slot's command, and the worker clears it. */
typedef enum SlotCommand
{
	SLOT_NO_COMMAND,
	SLOT_RUN_JOB,
	SLOT_EXIT,
} SlotCommand;

typedef struct WorkerSlot
{
	pg_atomic_uint32 command;
	ConditionVariable command_set;
} WorkerSlot;

/* Followed by a job for each slot, the pool's shared block, and the request. */
typedef struct PoolShared
{
	NameData function;
	bool is_nested;
	Size job_size;
	Size shared_offset;
	Size request_offset;
	pg_atomic_uint32 slots_taken;
	WorkerSlot slots[MAX_THREADS];
} PoolShared;

typedef struct LeaderState
{
	WorkerPool *pool;
	WorkerGroup *group;
	PoolShared *header;
	int started; /* workers */
	int running; /* jobs */
	bool is_busy[MAX_THREADS];
} LeaderState;

extern PGDLLEXPORT void incr_pool_worker(void *shared);

static Size
job_offset(Size job_size, int worker)
{
	return MAXALIGN(sizeof(PoolShared)) + worker * MAXALIGN(job_size);
}

static SlotCommand
wait_for_command(WorkerSlot *slot)
{
	SlotCommand command;

	while ((command = pg_atomic_exchange_u32(&slot->command, SLOT_NO_COMMAND)) == SLOT_NO_COMMAND)
		ConditionVariableSleep(&slot->command_set, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	return command;
}

/* The server does this at exit too, but only after it has unmapped the slot's memory. */
static void
stop_waiting(int code, Datum arg)
{
	ConditionVariableCancelSleep();
}

/* The steps did not wait for the disk or for standbys.  Wait for them all, as one commit would. */
static void
make_commits_durable(void)
{
	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF || XactLastCommitEnd == InvalidXLogRecPtr)
		return;
	HOLD_INTERRUPTS();
	XLogFlush(XactLastCommitEnd);
	SyncRepWaitForLSN(XactLastCommitEnd, true);
	RESUME_INTERRUPTS();
}

void
incr_pool_worker(void *shared)
{
	PoolShared *header = shared;
	JobFunction run_job = (JobFunction) worker_load_function(NameStr(header->function));
	PoolWorker worker = {.request = request_load((char *) shared + header->request_offset),
						 .shared = (char *) shared + header->shared_offset,
						 .number = (int) pg_atomic_fetch_add_u32(&header->slots_taken, 1)};

	initStringInfo(&worker.result);
	before_shmem_exit(stop_waiting, 0);
	while (wait_for_command(&header->slots[worker.number]) == SLOT_RUN_JOB)
	{
		resetStringInfo(&worker.result);
		run_job(&worker, (char *) shared + job_offset(header->job_size, worker.number));
		worker_reply(worker.number, &worker.result);
	}
	if (!header->is_nested)
		make_commits_durable();
}

/* The exchange is a memory barrier, so the worker sees the job that was written before. */
static void
send_command(WorkerSlot *slot, SlotCommand command)
{
	(void) pg_atomic_exchange_u32(&slot->command, command);
	ConditionVariableSignal(&slot->command_set);
}

static bool
start_worker(LeaderState *leader)
{
	WorkerPool *pool = leader->pool;
	WorkerSlot *slot = &leader->header->slots[leader->started];

	pg_atomic_init_u32(&slot->command, SLOT_NO_COMMAND);
	ConditionVariableInit(&slot->command_set);
	if (worker_group_launch(leader->group))
	{
		leader->started++;
		return true;
	}

	/* A leader that is a worker goes on as the only one. */
	if (leader->started > 0 || pool->is_nested)
		ereport(NOTICE, (errmsg("%s with %d of the %d workers asked for", pool->subject,
								Max(leader->started, 1), pool->size),
						 errdetail("No more background worker slots are free."),
						 errhint("The server's max_worker_processes sets their number.")));
	pool->size = leader->started;
	return false;
}

static void
start_jobs(LeaderState *leader)
{
	WorkerPool *pool = leader->pool;

	for (int i = 0; i < pool->size && pool->has_job(pool); i++)
	{
		if (leader->is_busy[i] || (i == leader->started && !start_worker(leader)))
			continue;
		pool->start_job(pool, i, (char *) leader->header + job_offset(pool->job_size, i));
		leader->is_busy[i] = true;
		leader->running++;
		send_command(&leader->header->slots[i], SLOT_RUN_JOB);
	}
}

static void
end_jobs(LeaderState *leader)
{
	char *result;
	int worker;

	while ((result = worker_group_next_reply(leader->group, &worker)) != NULL)
	{
		leader->is_busy[worker] = false;
		leader->running--;
		if (leader->pool->end_job != NULL)
			leader->pool->end_job(leader->pool, worker, result);
		pfree(result);
	}
}

static void
lead(WorkerGroup *group, void *arg)
{
	LeaderState *leader = arg;
	WorkerPool *pool = leader->pool;
	void *original = pool->shared;

	if (original != NULL)
		pool->shared = memcpy((char *) leader->header + leader->header->shared_offset, original,
							  pool->shared_size);
	for (start_jobs(leader); leader->running > 0; start_jobs(leader))
	{
		(void) worker_group_poll(group, POLL_MS);
		end_jobs(leader);
		if (pool->report_progress != NULL)
			pool->report_progress(pool);
	}
	for (int i = 0; i < leader->started; i++)
		send_command(&leader->header->slots[i], SLOT_EXIT);
	while (worker_group_poll(group, POLL_MS))
		continue;
	if (original != NULL)
		pool->shared = memcpy(original, pool->shared, pool->shared_size);
}

bool
pool_run(WorkerPool *pool)
{
	Size shared_offset = job_offset(pool->job_size, pool->size);
	Size request_offset = shared_offset + MAXALIGN(pool->shared_size);
	WorkerGroup *group = worker_group_create("incr_pool_worker", MyDatabaseId,
											 request_offset + request_size(pool->request));
	PoolShared *header = worker_group_shared(group);
	LeaderState leader = {pool, group, header};

	Assert(pool->size <= MAX_THREADS);
	namestrcpy(&header->function, pool->function);
	header->is_nested = pool->is_nested;
	header->job_size = pool->job_size;
	header->shared_offset = shared_offset;
	header->request_offset = request_offset;
	pg_atomic_init_u32(&header->slots_taken, 0);
	request_store(pool->request, (char *) header + request_offset);
	worker_group_supervise(group, lead, &leader);
	return leader.started > 0;
}
