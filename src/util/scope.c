/*
 * scope.c
 *	  Running code as another role, under other settings, or in a subtransaction that may fail.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "util/scope.h"

static bool is_before_commit;

SavedContext
scope_enter_settings(void)
{
	SavedContext scope;

	GetUserIdAndSecContext(&scope.user, &scope.security_context);
	scope.guc_level = NewGUCNestLevel();
	return scope;
}

SavedContext
scope_enter(Oid role)
{
	SavedContext scope = scope_enter_settings();

	SetUserIdAndSecContext(role, scope.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	scope_set("search_path", "pg_catalog, pg_temp");
	return scope;
}

SavedContext
scope_bypass_own_policies(void)
{
	SavedContext scope = scope_enter_settings();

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
scope_leave(SavedContext scope)
{
	AtEOXact_GUC(false, scope.guc_level);
	SetUserIdAndSecContext(scope.user, scope.security_context);
}

static ErrorData *
in_subtransaction(void (*function)(void *arg), void *arg, void (*end)(void))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		function(arg);
		end();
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
try_in_subxact(void (*function)(void *arg), void *arg)
{
	return in_subtransaction(function, arg, ReleaseCurrentSubTransaction);
}

ErrorData *
dry_run_in_subxact(void (*function)(void *arg), void *arg)
{
	return in_subtransaction(function, arg, RollbackAndReleaseCurrentSubTransaction);
}

ErrorData *
try_before_commit(void (*function)(void *arg), void *arg)
{
	ErrorData *error;

	is_before_commit = true;
	PG_TRY();
	{
		error = try_in_subxact(function, arg);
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

bool
failure_is_general(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_INVALID_SCHEMA_NAME:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
		case ERRCODE_SYSTEM_ERROR:
			return true;
		default:
			return false;
	}
}

bool
failure_is_contention(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

char *
failure_text(const ErrorData *error)
{
	if (error->detail == NULL)
		return pstrdup(error->message);
	return psprintf("%s: %s", error->message, error->detail);
}
