/*
 * group_lock.c
 *	  The advisory lock on which the models of a concurrency group take turns.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "catalog/group_lock.h"
#include "util/scope.h"

/* Apart from the spaces of lock.c. */
#define LOCK_SPACE_GROUP 27089

static LOCKTAG
group_tag(Oid owner, const char *group)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, owner,
						 hash_bytes((const unsigned char *) group, (int) strlen(group)),
						 LOCK_SPACE_GROUP);
	return tag;
}

void
group_lock(Oid owner, const char *group, bool keep)
{
	LOCKTAG tag = group_tag(owner, group);
	Scope scope;

	if (LockAcquire(&tag, ExclusiveLock, keep, true) != LOCKACQUIRE_NOT_AVAIL)
		return;
	ereport(NOTICE, (errmsg("waiting for another run in concurrency group \"%s\"", group)));
	scope = scope_enter_settings();
	/* A worker's lock_timeout is for tables; the run before it may take hours. */
	if (keep)
		scope_set("lock_timeout", "0");
	(void) LockAcquire(&tag, ExclusiveLock, keep, false);
	scope_leave(scope);
}

void
group_unlock(Oid owner, const char *group, bool keep)
{
	LOCKTAG tag = group_tag(owner, group);

	LockRelease(&tag, ExclusiveLock, keep);
}
