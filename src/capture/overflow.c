/*
 * overflow.c
 *	  Writing notes to the queue, and keeping it bounded when no run claims them.
 *
 * Now and then a writer measures the notes of its model and source.  Past the limit it leaves a
 * standing note, and while that stands, writers whose change it covers leave none.  For times the
 * first such note covers only what is not older than that writer's own change, so that a busy log
 * costs the next run its newest batches and not all of them.
 *
 * A run must not take a standing note and read the sources while a writer that relied on it has yet
 * to commit.  So a writer first takes a shared lock, which it keeps to its end, and then checks
 * that no run is deleting the note; a run first deletes the note, and then waits for the lock to
 * be free.  A writer that cannot have the lock at once just writes its notes.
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

#define LOCK_CLASS_SKIPPERS 26993
#define SETTLE_TIMEOUT "200ms"

/* How often the queue is measured, on average, while it grows by its limit. */
#define MEASURES_PER_LIMIT 4

/* How often a backend looks for a standing note while it writes as much, and the least gap. */
#define LOOKS_PER_LIMIT 1024
#define LOOK_MIN_BYTES 4096

typedef struct Writing
{
	const Overflow *backlog;
	int64 size;
} Writing;

static int max_queue_kb = 32 * 1024;

void
capture_init(void)
{
	DefineCustomIntVariable(
		"incr.max_queue_size", "Room for the notes that one source keeps for one model.",
		"Past it, writers stop noting single values, and the next run recomputes more.",
		&max_queue_kb, max_queue_kb, 8, MAX_KILOBYTES, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
}

static int64
queue_limit(void)
{
	return (int64) max_queue_kb * 1024;
}

/* One lock for all models of a source, so that a writer needs few. */
static LOCKTAG
skippers_lock(Oid source)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, source, 0, LOCK_CLASS_SKIPPERS);
	return tag;
}

/* Whether this transaction may rely on a standing note for all its changes from a time on. */
static bool
is_covered(Overflow *backlog, TimePoint least)
{
	LOCKTAG tag = skippers_lock(backlog->source);
	TimePoint since;

	if (!backlog->standing && backlog->credit <= 0)
	{
		backlog->credit = Max(queue_limit() / LOOKS_PER_LIMIT, LOOK_MIN_BYTES);
		backlog->standing =
			change_log_overflow_since(backlog->model_id, backlog->source) != DT_NOEND;
	}
	if (!backlog->standing || LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;

	since = change_log_overflow_since(backlog->model_id, backlog->source);
	backlog->standing = since != DT_NOEND;
	return backlog->standing && since <= least;
}

static void
leave_standing_note(Overflow *backlog, TimePoint since, const char *reason)
{
	change_log_add(&(ChangeRecord){.model_id = backlog->model_id,
								   .source = backlog->source,
								   .kind = RECORD_STANDING,
								   .data = reason,
								   .size = (int) strlen(reason),
								   .since = since});
	backlog->standing = true;
}

static void
write_values(const char *data, int size, void *arg)
{
	Writing *writing = arg;

	writing->size += change_log_add(&(ChangeRecord){.model_id = writing->backlog->model_id,
													.source = writing->backlog->source,
													.kind = RECORD_VALUES,
													.data = data,
													.size = size});
}

/* By chance and not by count, since a connection may write only once. */
static void
maybe_measure(Overflow *backlog, int64 written, TimePoint least)
{
	int64 limit = queue_limit();
	int64 size;

	if (pg_prng_double(&pg_global_prng_state) * (double) limit >=
		(double) written * MEASURES_PER_LIMIT)
		return;
	size = change_log_size(backlog->model_id, backlog->source, limit);
	if (size < limit)
		return;

	/* Past twice the limit, a note for the newest times has not been enough. */
	if (size >= 2 * limit &&
		change_log_overflow_since(backlog->model_id, backlog->source) != DT_NOEND)
		least = DT_NOBEGIN;
	leave_standing_note(backlog, least, "had more changes than incr.max_queue_size holds");
}

void
overflow_write(Overflow *backlog, const ChangeSet *set)
{
	Writing writing = {backlog, 0};

	if (is_covered(backlog, change_set_least(set)))
		return;
	change_set_pack(set, write_values, &writing);
	backlog->credit -= writing.size;
	maybe_measure(backlog, writing.size, change_set_least(set));
}

void
overflow_write_everything(Overflow *backlog, const char *reason)
{
	backlog->credit = 0;
	if (!is_covered(backlog, DT_NOBEGIN))
		leave_standing_note(backlog, DT_NOBEGIN, reason);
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

/* Most take the lock as they commit, so a short wait sees them out. */
static bool
skippers_have_ended(Oid source)
{
	LOCKTAG tag = skippers_lock(source);
	ErrorData *error = try_in_subxact(wait_for_lock, &tag);

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return error == NULL;
}

void
overflow_settle(const ChangeRecord *note)
{
	ChangeRecord again = *note;

	/* Nobody else can have seen a standing note of this transaction's own. */
	if (note->kind == RECORD_SETTLED && !note->is_own)
		return;
	if (note->kind == RECORD_STANDING && note->is_own)
		return;

	if (note->kind != RECORD_SETTLED)
		again.kind = skippers_have_ended(note->source) ? RECORD_SETTLED : RECORD_DRAINING;

	/* A transaction that keeps its first snapshot does not see those that ended since. */
	if (again.kind == RECORD_DRAINING || IsolationUsesXactSnapshot())
		change_log_add(&again);
}
