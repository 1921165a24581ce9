/*
 * bgworker.c
 *	  Calling a function of this library in a dynamic background worker.
 *
 * Each worker has a segment of its own, with its startup data and a queue.  The queue carries its
 * protocol messages back to the leader, the process that started it: notices, replies, and last an
 * error or "terminate".
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/libpq.h"
#include "libpq/pqmq.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "util/bgworker.h"

#define LIBRARY "$libdir/incrmodel"
#define WORKER_TYPE "incrmodel worker"
#define QUEUE_SIZE 65536
#define SETTING_SIZE 256

#define MESSAGE_ERROR 'E'
#define MESSAGE_NOTICE 'N'
#define MESSAGE_REPLY 'd'
#define MESSAGE_DONE 'X'

/* The deadlock detector cannot see a leader wait for its worker, so a worker needs this. */
#define DEFAULT_LOCK_TIMEOUT "60s"

/* The settings that a worker takes from its leader.  None changes what a query returns. */
static const char *const inherited_settings[] = {
	"client_min_messages",
	"default_tablespace",
	"jit",
	"lock_timeout",
	"maintenance_work_mem",
	"max_parallel_maintenance_workers",
	"random_page_cost",
	"max_parallel_workers_per_gather",
	"synchronous_commit",
	"temp_tablespaces",
	"work_mem",
	"enable_seqscan",
};

typedef struct WorkerStartup
{
	char function[BGW_MAXLEN];
	Oid database;
	Oid login_role;
	int caller_pid;
	dsm_handle shared;
	char settings[lengthof(inherited_settings)][SETTING_SIZE];
} WorkerStartup;

#define QUEUE_OFFSET MAXALIGN(sizeof(WorkerStartup))

typedef struct LaunchedWorker
{
	BackgroundWorkerHandle *handle;
	dsm_segment *segment;
	shm_mq_handle *queue;
	bool done;
} LaunchedWorker;

struct WorkerGroup
{
	MemoryContext context;
	const char *function;
	Oid database;
	dsm_segment *shared;
	List *workers;
	List *replies;
};

/* Handles of workers that have finished, and hold nothing but their slots until they exit. */
static List *finished_workers;

/* In a worker: the session that waits for it, perhaps through other workers. */
static int caller_pid;

extern PGDLLEXPORT void incr_worker_main(Datum arg);

/* The mapping stays through the leader's commits. */
static dsm_segment *
create_segment(Size size)
{
	dsm_segment *segment = dsm_create(size, 0);

	dsm_pin_mapping(segment);
	memset(dsm_segment_address(segment), 0, size);
	return segment;
}

WorkerGroup *
worker_group_create(const char *function, Oid database, Size shared_size)
{
	WorkerGroup *group = palloc0(sizeof(WorkerGroup));

	group->context = CurrentMemoryContext;
	group->function = function;
	group->database = database;
	group->shared = create_segment(shared_size);
	return group;
}

void *
worker_group_shared(const WorkerGroup *group)
{
	return dsm_segment_address(group->shared);
}

char *
worker_group_next_reply(WorkerGroup *group, int *tag)
{
	StringInfo message;
	char *data;

	if (group->replies == NIL)
		return NULL;
	message = linitial(group->replies);
	group->replies = list_delete_first(group->replies);

	/* The tag comes last, so that the data is aligned. */
	data = message->data;
	memcpy(tag, data + message->len - sizeof(int), sizeof(int));
	data[message->len - sizeof(int)] = '\0';
	pfree(message);
	return data;
}

static void
fill_startup(const WorkerGroup *group, WorkerStartup *startup)
{
	strlcpy(startup->function, group->function, sizeof(startup->function));
	startup->database = group->database;
	startup->login_role = GetAuthenticatedUserId();
	startup->caller_pid = caller_pid != 0 ? caller_pid : MyProcPid;
	startup->shared = dsm_segment_handle(group->shared);
	for (size_t i = 0; i < lengthof(inherited_settings); i++)
		strlcpy(startup->settings[i], GetConfigOption(inherited_settings[i], false, false),
				SETTING_SIZE);
}

/* Forget the finished workers that have exited.  With wait, wait until all have. */
static void
forget_exited_workers(bool wait)
{
	ListCell *cell;

	foreach (cell, finished_workers)
	{
		BackgroundWorkerHandle *handle = lfirst(cell);
		pid_t pid;

		if (wait)
			(void) WaitForBackgroundWorkerShutdown(handle);
		else if (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
			continue;
		finished_workers = foreach_delete_current(finished_workers, cell);
		pfree(handle);
	}
}

static bool
register_worker(BackgroundWorker *request, BackgroundWorkerHandle **handle)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
	bool registered;

	forget_exited_workers(false);
	registered = RegisterDynamicBackgroundWorker(request, handle);
	if (!registered && finished_workers != NIL)
	{
		forget_exited_workers(true);
		registered = RegisterDynamicBackgroundWorker(request, handle);
	}
	MemoryContextSwitchTo(context);
	return registered;
}

bool
worker_group_launch(WorkerGroup *group)
{
	MemoryContext context = MemoryContextSwitchTo(group->context);
	LaunchedWorker *worker = palloc0(sizeof(LaunchedWorker));
	BackgroundWorker request = {
		.bgw_name = WORKER_TYPE,
		.bgw_type = WORKER_TYPE,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = LIBRARY,
		.bgw_function_name = "incr_worker_main",
		.bgw_notify_pid = MyProcPid,
	};
	char *address;
	shm_mq *queue;
	bool launched;

	worker->segment = create_segment(QUEUE_OFFSET + QUEUE_SIZE);
	address = dsm_segment_address(worker->segment);
	fill_startup(group, (WorkerStartup *) address);
	queue = shm_mq_create(address + QUEUE_OFFSET, QUEUE_SIZE);
	shm_mq_set_receiver(queue, MyProc);
	worker->queue = shm_mq_attach(queue, worker->segment, NULL);

	request.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(worker->segment));
	launched = register_worker(&request, &worker->handle);
	if (launched)
	{
		shm_mq_set_handle(worker->queue, worker->handle);
		group->workers = lappend(group->workers, worker);
	}
	else
		dsm_detach(worker->segment);
	MemoryContextSwitchTo(context);
	return launched;
}

static void
relay_report(StringInfo message)
{
	ErrorData report;

	pq_parse_errornotice(message, &report);
	/* A FATAL in a worker is only an ERROR in its leader. */
	report.elevel = Min(report.elevel, ERROR);
	ThrowErrorData(&report);
}

static void
handle_message(WorkerGroup *group, LaunchedWorker *worker, const char *data, Size size)
{
	MemoryContext context = MemoryContextSwitchTo(group->context);
	StringInfo message = makeStringInfo();

	appendBinaryStringInfo(message, data + 1, (int) size - 1);
	if (data[0] == MESSAGE_REPLY)
		group->replies = lappend(group->replies, message);
	else
	{
		if (data[0] == MESSAGE_DONE)
			worker->done = true;
		else if (data[0] == MESSAGE_NOTICE || data[0] == MESSAGE_ERROR)
			relay_report(message);
		pfree(message->data);
		pfree(message);
	}
	MemoryContextSwitchTo(context);
}

/* Returns whether any worker is still at work. */
static bool
read_messages(WorkerGroup *group)
{
	bool busy = false;
	ListCell *cell;

	foreach (cell, group->workers)
	{
		LaunchedWorker *worker = lfirst(cell);

		while (!worker->done)
		{
			Size size;
			void *data;
			shm_mq_result result = shm_mq_receive(worker->queue, &size, &data, true);

			if (result == SHM_MQ_WOULD_BLOCK)
				break;
			if (result == SHM_MQ_DETACHED)
				ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
								errmsg("background worker exited before it had finished"),
								errhint("The server log may say why.")));
			handle_message(group, worker, data, size);
			CHECK_FOR_INTERRUPTS();
		}
		busy |= !worker->done;
	}
	return busy;
}

bool
worker_group_poll(WorkerGroup *group, long timeout_ms)
{
	if (!read_messages(group))
		return false;
	if (group->replies != NIL)
		return true;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return read_messages(group);
}

static void
stop_workers(int code, Datum arg)
{
	WorkerGroup *group = (WorkerGroup *) DatumGetPointer(arg);
	ListCell *cell;

	HOLD_INTERRUPTS();
	foreach (cell, group->workers)
	{
		LaunchedWorker *worker = lfirst(cell);

		if (!worker->done)
			TerminateBackgroundWorker(worker->handle);
		/* This also frees a worker that waits for room in the queue. */
		dsm_detach(worker->segment);
	}
	foreach (cell, group->workers)
	{
		LaunchedWorker *worker = lfirst(cell);
		MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

		if (!worker->done)
			(void) WaitForBackgroundWorkerShutdown(worker->handle);
		finished_workers = lappend(finished_workers, worker->handle);
		MemoryContextSwitchTo(context);
	}
	dsm_detach(group->shared);
	group->workers = NIL;
	RESUME_INTERRUPTS();
}

void
worker_group_supervise(WorkerGroup *group, void (*body)(WorkerGroup *group, void *arg), void *arg)
{
	PG_ENSURE_ERROR_CLEANUP(stop_workers, PointerGetDatum(group));
	body(group, arg);
	PG_END_ENSURE_ERROR_CLEANUP(stop_workers, PointerGetDatum(group));
	stop_workers(0, PointerGetDatum(group));
}

void
worker_reply(int tag, StringInfo data)
{
	appendBinaryStringInfo(data, (char *) &tag, sizeof(tag));
	pq_putmessage(MESSAGE_REPLY, data->data, data->len);
}

void *
worker_load_function(const char *name)
{
	return load_external_function(LIBRARY, name, true, NULL);
}

bool
worker_is_ours_or_caller(int pid)
{
	const char *type = GetBackgroundWorkerTypeByPid(pid);

	return pid == caller_pid || (type != NULL && strcmp(type, WORKER_TYPE) == 0);
}

static dsm_segment *
attach_segment(dsm_handle handle)
{
	dsm_segment *segment = dsm_attach(handle);

	/* The leader has given up already. */
	if (segment == NULL)
		proc_exit(0);
	return segment;
}

static void
set_for_session(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1, false);
}

static void
adopt_settings(const WorkerStartup *startup)
{
	StartTransactionCommand();
	for (size_t i = 0; i < lengthof(inherited_settings); i++)
		set_for_session(inherited_settings[i], startup->settings[i]);
	if (LockTimeout == 0)
		set_for_session("lock_timeout", DEFAULT_LOCK_TIMEOUT);
	set_for_session("default_transaction_isolation", "read committed");
	set_for_session("default_transaction_read_only", "off");
	/* The leader converts what it passes on. */
	set_for_session("client_encoding", GetDatabaseEncodingName());
	CommitTransactionCommand();
}

void
incr_worker_main(Datum arg)
{
	dsm_segment *segment;
	const WorkerStartup *startup;
	shm_mq *queue;
	void *shared;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	segment = attach_segment(DatumGetUInt32(arg));
	startup = dsm_segment_address(segment);
	shared = dsm_segment_address(attach_segment(startup->shared));
	queue = (shm_mq *) ((char *) startup + QUEUE_OFFSET);
	shm_mq_set_sender(queue, MyProc);
	pq_redirect_to_shm_mq(segment, shm_mq_attach(queue, segment, NULL));

	BackgroundWorkerInitializeConnectionByOid(startup->database, startup->login_role, 0);
	caller_pid = startup->caller_pid;
	adopt_settings(startup);
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "incrmodel worker", ALLOCSET_DEFAULT_SIZES));
	((WorkerFunction) worker_load_function(startup->function))(shared);

	/* The leader does not wait for this process to exit, which would do this. */
	pgstat_report_stat(true);
	pq_putmessage(MESSAGE_DONE, NULL, 0);
}
