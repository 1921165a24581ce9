/*
 * model_workers.c
 *	  Having workers do the jobs of an agenda.
 *
 * The caller keeps the agenda.  Each worker takes a seat in shared memory, where the caller leaves
 * it one job after another.  A worker is hired only when a job finds no seat free.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "replication/syncrep.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "utils/wait_event.h"

#include "run/worker/model_workers.h"
#include "util/bgworker.h"

#define POLL_MS 1000

/* A seat's flag is raised by the caller and lowered by the worker. */
typedef enum Flag
{
	FLAG_NONE,
	FLAG_JOB,
	FLAG_LEAVE,
} Flag;

typedef struct WorkerSlot
{
	pg_atomic_uint32 flag;
	ConditionVariable raised;
	ModelJob job;
	Progress progress;
} WorkerSlot;

/* Followed by the request. */
typedef struct ModelWorkersShared
{
	pg_atomic_uint32 seats_taken;
	WorkerSlot seats[MAX_THREADS];
} ModelWorkersShared;

#define ROOM_SIZE MAXALIGN(sizeof(ModelWorkersShared))

typedef struct Reply
{
	int seat;
	ModelJobResult result;
} Reply;

typedef struct Pool
{
	ModelQueue *queue;
	WorkerGroup *group;
	ModelWorkersShared *room;
	int hired;
	int most;
	int replies_read;
	QueuedModel *tasks[MAX_THREADS]; /* what each seat is doing */
} Pool;

extern PGDLLEXPORT void incr_pool_member(void *shared);

static Flag
await_flag(WorkerSlot *seat)
{
	Flag flag;

	while ((flag = pg_atomic_exchange_u32(&seat->flag, FLAG_NONE)) == FLAG_NONE)
		ConditionVariableSleep(&seat->raised, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	return flag;
}

/* The server's own exit does this too, but only once the seat's memory is unmapped. */
static void
stop_awaiting(int code, Datum arg)
{
	ConditionVariableCancelSleep();
}

static void
raise_flag(WorkerSlot *seat, Flag flag)
{
	(void) pg_atomic_exchange_u32(&seat->flag, flag);
	ConditionVariableSignal(&seat->raised);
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
incr_pool_member(void *shared)
{
	ModelWorkersShared *room = shared;
	Reply reply = {.seat = (int) pg_atomic_fetch_add_u32(&room->seats_taken, 1)};
	WorkerSlot *seat = &room->seats[reply.seat];
	RunMode host = {request_load((char *) room + ROOM_SIZE), true, &seat->progress};

	before_shmem_exit(stop_awaiting, 0);
	while (await_flag(seat) == FLAG_JOB)
	{
		reply.result = model_job_run(&seat->job, &host);
		worker_reply(&reply, sizeof(reply));
	}
	make_commits_durable();
}

static bool
hire(Pool *pool)
{
	WorkerSlot *seat = &pool->room->seats[pool->hired];

	pg_atomic_init_u32(&seat->flag, FLAG_NONE);
	ConditionVariableInit(&seat->raised);
	SpinLockInit(&seat->progress.mutex);
	seat->progress.reported_at = GetCurrentTimestamp();
	if (worker_group_launch(pool->group))
	{
		pool->hired++;
		return true;
	}

	if (pool->hired > 0)
		ereport(NOTICE, (errmsg("the models run with %d of the %d workers asked for", pool->hired,
								pool->most),
						 errdetail("No more background worker slots are free."),
						 errhint("The server's max_worker_processes sets their number.")));
	pool->most = pool->hired;
	return false;
}

static void
hand_out_jobs(Pool *pool)
{
	for (int i = 0; i < pool->most && model_queue_can_start(pool->queue); i++)
	{
		if (pool->tasks[i] != NULL || (i == pool->hired && !hire(pool)))
			continue;
		pool->tasks[i] = model_queue_start(pool->queue, pool->most);
		pool->room->seats[i].job = pool->tasks[i]->job;
		raise_flag(&pool->room->seats[i], FLAG_JOB);
	}
}

static void
collect_results(Pool *pool)
{
	const List *replies = worker_group_replies(pool->group);

	while (pool->replies_read < list_length(replies))
	{
		const Reply *reply = (Reply *) ((StringInfo) list_nth(replies, pool->replies_read++))->data;

		model_queue_finish(pool->queue, pool->tasks[reply->seat], &reply->result);
		pool->tasks[reply->seat] = NULL;
	}
	for (int i = 0; i < pool->hired; i++)
	{
		if (pool->tasks[i] != NULL)
			progress_report(&pool->room->seats[i].progress, false);
	}
}

static void
supervise(WorkerGroup *group, void *arg)
{
	Pool *pool = arg;

	for (hand_out_jobs(pool); pool->queue->running != NIL; hand_out_jobs(pool))
	{
		(void) worker_group_poll(group, POLL_MS);
		collect_results(pool);
	}
	for (int i = 0; i < pool->hired; i++)
		raise_flag(&pool->room->seats[i], FLAG_LEAVE);
	while (worker_group_poll(group, POLL_MS))
		continue;
}

bool
model_workers_work(ModelQueue *queue, const RunRequest *request)
{
	WorkerGroup *group =
		worker_group_create("incr_pool_member", MyDatabaseId, ROOM_SIZE + request_size(request));
	Pool pool = {queue, group, worker_group_shared(group), .most = request->threads};

	pg_atomic_init_u32(&pool.room->seats_taken, 0);
	request_store(request, (char *) pool.room + ROOM_SIZE);
	worker_group_supervise(group, supervise, &pool);
	return pool.hired > 0;
}
