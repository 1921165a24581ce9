/*
 * scope.c
 *	  Doing something under another role or other settings, or so that it may fail.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "util/scope.h"

#define LOCK_PATIENCE_MS 60000
#define LOCK_QUEUE_TIME "100ms"
#define DEADLOCK_CHECK_TIME "50ms"
#define LOCK_PAUSE_MS 200

typedef struct LockRequest
{
	Oid relid;
	LOCKMODE mode;
	bool check_deadlock;
} LockRequest;

static bool is_before_commit;

Scope
scope_enter_settings(void)
{
	Scope scope;

	GetUserIdAndSecContext(&scope.user, &scope.security_context);
	scope.guc_level = NewGUCNestLevel();
	return scope;
}

Scope
scope_enter(Oid role)
{
	Scope scope = scope_enter_settings();

	SetUserIdAndSecContext(role, scope.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	scope_set("search_path", "pg_catalog, pg_temp");
	return scope;
}

Scope
scope_bypass_own_policies(void)
{
	Scope scope = scope_enter_settings();

	SetUserIdAndSecContext(scope.user, scope.security_context | SECURITY_NOFORCE_RLS);
	return scope;
}

void
scope_set(const char *setting, const char *value)
{
	set_config_option(setting, value, superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

void
scope_leave(Scope scope)
{
	AtEOXact_GUC(false, scope.guc_level);
	SetUserIdAndSecContext(scope.user, scope.security_context);
}

ErrorData *
scope_attempt(void (*function)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

ErrorData *
scope_attempt_before_commit(void (*function)(void *arg), void *arg)
{
	ErrorData *error;

	is_before_commit = true;
	PG_TRY();
	{
		error = scope_attempt(function, arg);
	}
	PG_FINALLY();
	{
		is_before_commit = false;
	}
	PG_END_TRY();
	return error;
}

bool
scope_commits_soon(void)
{
	return is_before_commit || !IsSubTransaction();
}

static void
queue_briefly(void *arg)
{
	const LockRequest *request = arg;
	Scope scope = scope_enter_settings();

	scope_set("lock_timeout", LOCK_QUEUE_TIME);
	if (request->check_deadlock)
		set_config_option("deadlock_timeout", DEADLOCK_CHECK_TIME, PGC_SUSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	LockRelationOid(request->relid, request->mode);
	scope_leave(scope);
}

void
scope_lock_politely(Oid relid, LOCKMODE mode)
{
	LockRequest request = {relid, mode};
	TimestampTz started = GetCurrentTimestamp();
	TimestampTz checked = started;
	int patience = LockTimeout > 0 ? LockTimeout : LOCK_PATIENCE_MS;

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
		error = scope_attempt(queue_briefly, &request);
		if (error == NULL)
			return;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
			(error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED || request.check_deadlock))
			ReThrowError(error);
		FreeErrorData(error);

		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(), patience))
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("could not lock relation \"%s\"", get_rel_name(relid)),
							errdetail("Other transactions kept it in use for %d ms.", patience),
							errhint("Try again when they have ended, or raise lock_timeout.")));
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOCK_PAUSE_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}
