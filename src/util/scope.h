/*
 * scope.h
 *	  Running code as another role, under other settings, or in a subtransaction that may fail.
 */
#ifndef INCR_UTIL_SCOPE_H
#define INCR_UTIL_SCOPE_H

#include "nodes/pg_list.h"

/* What scope_leave restores.  An abort restores it too, so no PG_TRY is needed. */
typedef struct SavedContext
{
	Oid user;
	int security_context;
	int guc_level;
} SavedContext;

/* Act as a role, in a security-restricted operation, with only pg_catalog on the search path. */
extern SavedContext scope_enter(Oid role);

/* Stay the same role; only undo the settings that scope_set changes. */
extern SavedContext scope_enter_settings(void);

/* Let a table's owner past its row policies, also where they are forced. */
extern SavedContext scope_bypass_own_policies(void);

extern void scope_set(const char *setting, const char *value);
extern void scope_leave(SavedContext scope);

/*
 * Call a function in a subtransaction.  Returns NULL if it worked, and otherwise its error, with
 * its effects undone.  A cancel is not caught.
 */
extern ErrorData *try_in_subxact(void (*function)(void *arg), void *arg);

/* The same, but even if it worked its effects are undone, its locks and scopes among them. */
extern ErrorData *dry_run_in_subxact(void (*function)(void *arg), void *arg);

/* As try_in_subxact, for a caller that will commit as soon as the function has returned. */
extern ErrorData *try_before_commit(void (*function)(void *arg), void *arg);

/* Whether the transaction is known to end with the step that is under way, or just after it. */
extern bool scope_commits_soon(void);

/*
 * Whether an error is about the model or the server, and not about some rows: a missing right or
 * object, a full disk, a lock that is held.  Trying other slices would only repeat it.
 */
extern bool failure_is_general(const ErrorData *error);

/* Whether it is a deadlock or a lock timeout, and so may not come again. */
extern bool failure_is_contention(const ErrorData *error);

/* Its message and detail, on one line. */
extern char *failure_text(const ErrorData *error);

#endif
