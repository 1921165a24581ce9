/*
 * yield.c
 *	  Work under a lock that gives way as soon as another process asks for it.
 *
 * The server's commands have no place for a callback, so a timer looks for waiters, and cancels.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "util/yield.h"

#define LOOK_EVERY_MS 10

static volatile Oid watched;
static volatile sig_atomic_t has_waiter;

/*
 * A signal handler may take no lock.  Entries of the lock table are reused but never unmapped, so
 * the worst that a race can do is to give way for nothing, or one tick late.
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
