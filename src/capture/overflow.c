/*
 * overflow.c
 *	  Writing to the change log, and keeping it bounded when no run consumes it.
 *
 * Now and then a writer measures the records of its model and source.  Past the limit it writes an
 * open overflow record, and while that is there, writers whose change it covers write nothing.  For
 * times, the first one covers only that writer's own change and all later times.  So a busy log
 * costs the next run its newest batches, and not all of them.
 *
 * A run must not consume an open record and read the sources while a writer that relied on it has
 * yet to commit.  So a writer first takes a shared lock, which it keeps to its end, and then checks
 * that no run is deleting the record.  A run first deletes the record, and then waits for the lock
 * to be free.  A writer that cannot have the lock at once just writes its records.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/guc.h"

#include "capture/capture.h"
#include "capture/overflow.h"
#include "util/scope.h"

#define LOCK_SPACE_OVERFLOW 26993
#define SETTLE_TIMEOUT "200ms"

/* How often the change log is measured, on average, while it grows by its limit. */
#define MEASURES_PER_LIMIT 4

/* How often a backend looks for an open record while it writes the limit, and the least gap. */
#define LOOKS_PER_LIMIT 1024
#define LOOK_MIN_BYTES 4096

typedef struct WriteValuesContext
{
	const Overflow *overflow;
	int64 size;
} WriteValuesContext;

static int max_queue_kb = 32 * 1024;

void
capture_init(void)
{
	DefineCustomIntVariable(
		"incr.max_queue_size", "Room for the change records that one source keeps for one model.",
		"Past it, writers stop recording single changes, and the next run recomputes more.",
		&max_queue_kb, max_queue_kb, 8, MAX_KILOBYTES, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
}

static int64
queue_limit(void)
{
	return (int64) max_queue_kb * 1024;
}

/* One lock for all models of a source, so that a writer needs few. */
static LOCKTAG
overflow_lock(Oid source)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, source, 0, LOCK_SPACE_OVERFLOW);
	return tag;
}

/* Whether this transaction may rely on an open record for all its changes from a time on. */
static bool
is_covered(Overflow *overflow, TimePoint least)
{
	LOCKTAG tag = overflow_lock(overflow->source);
	TimePoint since;

	if (!overflow->is_open && overflow->credit <= 0)
	{
		overflow->credit = Max(queue_limit() / LOOKS_PER_LIMIT, LOOK_MIN_BYTES);
		overflow->is_open =
			change_log_overflow_since(overflow->version_id, overflow->source) != DT_NOEND;
	}
	if (!overflow->is_open || LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;

	since = change_log_overflow_since(overflow->version_id, overflow->source);
	overflow->is_open = since != DT_NOEND;
	return overflow->is_open && since <= least;
}

static void
write_overflow(Overflow *overflow, TimePoint since, const char *reason)
{
	change_log_add(&(ChangeRecord){.version_id = overflow->version_id,
								   .source = overflow->source,
								   .kind = RECORD_OPEN,
								   .data = reason,
								   .size = (int) strlen(reason),
								   .since = since});
	overflow->is_open = true;
}

static void
write_values(const char *data, int size, void *arg)
{
	WriteValuesContext *context = arg;

	context->size += change_log_add(&(ChangeRecord){.version_id = context->overflow->version_id,
													.source = context->overflow->source,
													.kind = RECORD_VALUES,
													.data = data,
													.size = size});
}

/* By chance and not by count, since a connection may write only once. */
static void
maybe_measure(Overflow *overflow, int64 written, TimePoint least)
{
	int64 limit = queue_limit();
	int64 size;

	if (pg_prng_double(&pg_global_prng_state) * (double) limit >=
		(double) written * MEASURES_PER_LIMIT)
		return;
	size = change_log_size(overflow->version_id, overflow->source, limit);
	if (size < limit)
		return;

	/* Past twice the limit, a record for the newest times has not been enough. */
	if (size >= 2 * limit &&
		change_log_overflow_since(overflow->version_id, overflow->source) != DT_NOEND)
		least = DT_NOBEGIN;
	write_overflow(overflow, least, "had more changes than incr.max_queue_size holds");
}

void
overflow_write(Overflow *overflow, const ChangeSet *set)
{
	WriteValuesContext context = {overflow, 0};

	if (is_covered(overflow, change_set_least(set)))
		return;
	change_set_pack(set, write_values, &context);
	overflow->credit -= context.size;
	maybe_measure(overflow, context.size, change_set_least(set));
}

void
overflow_write_everything(Overflow *overflow, const char *reason)
{
	overflow->credit = 0;
	if (!is_covered(overflow, DT_NOBEGIN))
		write_overflow(overflow, DT_NOBEGIN, reason);
}

static void
wait_for_lock(void *arg)
{
	SavedContext scope = scope_enter_settings();

	scope_set("lock_timeout", SETTLE_TIMEOUT);
	(void) LockAcquire(arg, ExclusiveLock, false, false);
	LockRelease(arg, ExclusiveLock, false);
	scope_leave(scope);
}

/* Most writers take the lock as they commit, so a short wait is enough. */
static bool
writers_have_ended(Oid source)
{
	LOCKTAG tag = overflow_lock(source);
	ErrorData *error = try_in_subxact(wait_for_lock, &tag);

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return error == NULL;
}

void
overflow_settle(const ChangeRecord *record)
{
	ChangeRecord again = *record;

	/* Nobody else can have seen an open record of this transaction's own. */
	if (record->kind == RECORD_SETTLED && !record->is_own)
		return;
	if (record->kind == RECORD_OPEN && record->is_own)
		return;

	if (record->kind != RECORD_SETTLED)
		again.kind = writers_have_ended(record->source) ? RECORD_SETTLED : RECORD_DRAINING;

	/* A transaction that keeps its first snapshot does not see those that ended since. */
	if (again.kind == RECORD_DRAINING || IsolationUsesXactSnapshot())
		change_log_add(&again);
}
