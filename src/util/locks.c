/*
 * locks.c
 *	  Taking and holding strong locks without stalling other sessions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "util/locks.h"
#include "util/scope.h"

#define DEFAULT_LOCK_TIMEOUT_MS 60000
#define LOCK_QUEUE_TIME "100ms"
#define DEADLOCK_CHECK_TIME "50ms"
#define LOCK_PAUSE_MS 200

typedef struct LockWaitContext
{
	Oid relid;
	LOCKMODE mode;
	bool check_deadlock;
} LockWaitContext;

/* How long we may wait for some locks while holding others: well under deadlock_timeout. */
#define HOLD_AND_WAIT_MS 200

typedef struct LockAttemptContext
{
	const List *relids;
	LOCKMODE mode;
	Oid first;	 /* wait for this one first, up to the timeout; or InvalidOid */
	Oid current; /* the one that was asked for last */
} LockAttemptContext;

static int
lock_timeout_ms(void)
{
	return LockTimeout > 0 ? LockTimeout : DEFAULT_LOCK_TIMEOUT_MS;
}

static void
queue_briefly(void *arg)
{
	const LockWaitContext *request = arg;
	SavedContext scope = scope_enter_settings();

	scope_set("lock_timeout", LOCK_QUEUE_TIME);
	if (request->check_deadlock)
		set_config_option("deadlock_timeout", DEADLOCK_CHECK_TIME, PGC_SUSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	LockRelationOid(request->relid, request->mode);
	scope_leave(scope);
}

void
lock_without_queueing(Oid relid, LOCKMODE mode)
{
	LockWaitContext request = {relid, mode};
	TimestampTz started = GetCurrentTimestamp();
	TimestampTz checked = started;
	int timeout = lock_timeout_ms();

	if (ConditionalLockRelationOid(relid, mode))
		return;

	/* Only polling would starve behind a stream of short transactions, so join the queue too. */
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		ErrorData *error;

		/* The server looks for a deadlock, or an autovacuum to cancel, only in a long wait. */
		request.check_deadlock = TimestampDifferenceExceeds(checked, now, DeadlockTimeout);
		if (request.check_deadlock)
			checked = now;
		error = try_in_subxact(queue_briefly, &request);
		if (error == NULL)
			return;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
			(error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED || request.check_deadlock))
			ReThrowError(error);
		FreeErrorData(error);

		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), timeout))
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("could not lock relation \"%s\"", get_rel_name(relid)),
							errdetail("Other transactions kept it in use for %d ms.", timeout),
							errhint("Try again when they have ended, or raise lock_timeout.")));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOCK_PAUSE_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
attempt_locks(void *arg)
{
	LockAttemptContext *attempt = arg;
	TimestampTz deadline;
	SavedContext scope;
	ListCell *cell;

	attempt->current = attempt->first;
	if (OidIsValid(attempt->first))
		lock_without_queueing(attempt->first, attempt->mode);

	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), HOLD_AND_WAIT_MS);
	scope = scope_enter_settings();
	foreach (cell, attempt->relids)
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		attempt->current = lfirst_oid(cell);
		if (ConditionalLockRelationOid(attempt->current, attempt->mode))
			continue;
		scope_set("lock_timeout", psprintf("%ld", Max(left, 1)));
		lock_without_queueing(attempt->current, attempt->mode);
	}
	scope_leave(scope);
}

/* NULL if it got the locks.  Otherwise the subtransaction has released them all. */
static ErrorData *
try_attempt(LockAttemptContext *attempt)
{
	ErrorData *error = try_in_subxact(attempt_locks, attempt);

	/* Releasing our locks ends a deadlock only if we held some. */
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		(error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED || attempt->current == attempt->first))
		ReThrowError(error);
	return error;
}

void
lock_relations(const List *relids, LOCKMODE mode)
{
	LockAttemptContext attempt = {.relids = relids, .mode = mode};
	TimestampTz started = GetCurrentTimestamp();
	int timeout = lock_timeout_ms();
	ErrorData *error;

	if (relids == NIL)
		return;
	attempt.first = linitial_oid(relids);
	while ((error = try_attempt(&attempt)) != NULL)
	{
		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), timeout))
			ReThrowError(error);
		FreeErrorData(error);
		attempt.first = attempt.current;
	}
}

bool
try_lock_relations(const List *relids, LOCKMODE mode)
{
	LockAttemptContext attempt = {.relids = relids, .mode = mode};

	return try_attempt(&attempt) == NULL;
}

/* CLUSTER and the like have no callback, so a timer looks for waiters, and cancels the command. */
#define LOOK_EVERY_MS 10

static volatile Oid watched;
static volatile sig_atomic_t has_waiter;

/*
 * A signal handler may take no lock.  Entries of the lock table are reused but never unmapped, so
 * the worst that a race can do is to cancel needlessly, or one tick late.
 */
static void
look_for_waiters(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount && !has_waiter; i++)
	{
		const volatile LOCK *lock = ((volatile PGPROC *) &ProcGlobal->allProcs[i])->waitLock;

		if (lock != NULL && lock->tag.locktag_type == LOCKTAG_RELATION &&
			lock->tag.locktag_field1 == MyDatabaseId && lock->tag.locktag_field2 == watched)
			has_waiter = QueryCancelPending = InterruptPending = true;
	}
}

static void
stop_watching(TimeoutId timer)
{
	disable_timeout(timer, false);
	if (has_waiter)
		QueryCancelPending = false;
}

void
yield_to_waiters(Oid relid, void (*function)(void *arg), void *arg)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	MemoryContext context = CurrentMemoryContext;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, look_for_waiters);
	watched = relid;
	has_waiter = false;
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_EVERY_MS),
						 LOOK_EVERY_MS);
	PG_TRY();
	{
		function(arg);
	}
	PG_CATCH();
	{
		stop_watching(timer);
		if (!has_waiter || geterrcode() != ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("another transaction needs the table")));
	}
	PG_END_TRY();
	stop_watching(timer);
}
