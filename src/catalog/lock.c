/*
 * lock.c
 *	  The advisory locks on a model.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"

#include "catalog/access.h"
#include "catalog/lock.h"
#include "util/compat.h"

/* The last field of a lock's tag, where the server's own functions put 1 or 2. */
typedef enum LockSpace
{
	LOCK_SPACE_NAME = 26970,
	LOCK_SPACE_RUN = 26989,
	LOCK_SPACE_LIVE_RUN = 26990,
	LOCK_SPACE_WRITE = 26991,
	LOCK_SPACE_PARTITION = 26992,
	LOCK_SPACE_GROUP = 27089,
} LockSpace;

static LOCKTAG
make_tag(LockSpace space, uint32 high, uint32 low)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, high, low, space);
	return tag;
}

static void
acquire(LOCKTAG tag, LOCKMODE mode, bool keep)
{
	(void) LockAcquire(&tag, mode, keep, false);
	/* See what the last holder did. */
	AcceptInvalidationMessages();
}

static LOCKTAG
name_tag(LockSpace space, Oid within, const char *name)
{
	return make_tag(space, within, hash_bytes((const unsigned char *) name, (int) strlen(name)));
}

static bool
try_acquire(LOCKTAG tag, bool keep)
{
	if (LockAcquire(&tag, ExclusiveLock, keep, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

static void
acquire_without_timeout(LOCKTAG tag, LOCKMODE mode, bool keep)
{
	SavedContext scope = scope_enter_settings();

	scope_set("lock_timeout", "0");
	acquire(tag, mode, keep);
	scope_leave(scope);
}

/* Only a worker keeps a lock.  Its lock_timeout is meant for tables, and a run may take hours. */
static void
wait_for_run(LOCKTAG tag, bool keep)
{
	if (keep)
		acquire_without_timeout(tag, ExclusiveLock, true);
	else
		acquire(tag, ExclusiveLock, false);
}

static void
release(LOCKTAG tag)
{
	LockRelease(&tag, ExclusiveLock, true);
}

static void
announce_wait(const Model *model)
{
	SqlResult *holder = catalog_run(
		"SELECT pid, (SELECT called_by FROM incr.run_log"
		"  WHERE model_id = $1 AND status = 'running' LIMIT 1)"
		" FROM pg_locks WHERE locktype = 'advisory' AND granted AND database = $2"
		"  AND classid = $1::oid AND objsubid = $3 AND pid IS NOT NULL",
		SQL_ARGS(ARG_INT(model->model_id), ARG_OID(MyDatabaseId), ARG_INT(LOCK_SPACE_RUN)));
	const char *pid = holder->count > 0 ? sql_text(holder, 0, 1) : NULL;
	const char *role = holder->count > 0 ? sql_text(holder, 0, 2) : NULL;

	ereport(NOTICE, (errmsg("waiting for another run or change of model \"%s\"", model->name),
					 role  ? errdetail("Process %s is running it for role \"%s\".", pid, role)
					 : pid ? errdetail("Process %s holds it until its transaction ends.", pid)
						   : 0));
}

bool
lock_run(const Model *model, bool keep, bool wait)
{
	LOCKTAG tag = make_tag(LOCK_SPACE_RUN, model->model_id, 0);

	if (try_acquire(tag, keep))
		return true;
	if (!wait)
		return false;
	announce_wait(model);
	wait_for_run(tag, keep);
	return true;
}

bool
lock_run_is_held(int32 model_id)
{
	LOCKTAG tag = make_tag(LOCK_SPACE_RUN, model_id, 0);

	return lock_held_by_me(&tag, ExclusiveLock);
}

void
lock_release_run(int32 model_id)
{
	release(make_tag(LOCK_SPACE_RUN, model_id, 0));
}

Model *
lock_live_version(const Model *model)
{
	for (;;)
	{
		Model *current;

		LockRelationOid(model->relid, AccessShareLock);
		current = model_by_id(model->model_id, VERSION_LIVE);
		if (current == NULL)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
							errmsg("model \"%s\" has just been dropped", model->name)));
		if (current->relid == model->relid)
			return current;
		UnlockRelationOid(model->relid, AccessShareLock);
		model = current;
	}
}

Model *
lock_out_runs(const Model *model)
{
	/* A transaction id makes later runs inline.  In a worker they would wait for this lock. */
	if (!RecoveryInProgress())
		(void) GetTopTransactionId();
	(void) lock_run(model, false, true);
	return lock_live_version(model);
}

Model *
lock_for_change(const Model *model)
{
	model_check_owner(model);
	return lock_out_runs(model);
}

void
lock_name(Oid schema, const char *name)
{
	acquire(name_tag(LOCK_SPACE_NAME, schema, name), ExclusiveLock, false);
}

void
lock_group(Oid owner, const char *group, bool keep)
{
	LOCKTAG tag = name_tag(LOCK_SPACE_GROUP, owner, group);

	if (try_acquire(tag, keep))
		return;
	ereport(NOTICE, (errmsg("waiting for another run in concurrency group \"%s\"", group)));
	wait_for_run(tag, keep);
}

void
lock_release_group(Oid owner, const char *group, bool keep)
{
	LOCKTAG tag = name_tag(LOCK_SPACE_GROUP, owner, group);

	LockRelease(&tag, ExclusiveLock, keep);
}

static LOCKTAG
live_run_tag(int64 run_id)
{
	return make_tag(LOCK_SPACE_LIVE_RUN, (uint32) (run_id >> 32), (uint32) run_id);
}

void
lock_live_run(int64 run_id)
{
	acquire(live_run_tag(run_id), ExclusiveLock, true);
}

void
lock_release_live_run(int64 run_id)
{
	release(live_run_tag(run_id));
}

bool
lock_run_is_live(int64 run_id)
{
	LOCKTAG tag = live_run_tag(run_id);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

/* These three never time out: the holder is a worker of the same run, which will finish. */
void
lock_write(int32 version_id)
{
	acquire_without_timeout(make_tag(LOCK_SPACE_WRITE, version_id, 0), ExclusiveLock, false);
}

void
lock_any_partition(int32 version_id)
{
	acquire_without_timeout(make_tag(LOCK_SPACE_PARTITION, version_id, 0), ExclusiveLock, false);
}

void
lock_one_partition(int32 version_id, int64 start)
{
	uint32 hash = hash_bytes((const unsigned char *) &start, sizeof(start));

	acquire_without_timeout(make_tag(LOCK_SPACE_PARTITION, version_id, 0), ShareLock, false);
	acquire_without_timeout(make_tag(LOCK_SPACE_PARTITION, version_id, hash | 1), ExclusiveLock,
							false);
}
