/*
 * result.c
 *	  Adding up what the workers of a run have done, and telling the caller.
 */
#include "postgres.h"

#include "run/run.h"
#include "util/failure.h"
#include "util/strings.h"

#define REPORT_INTERVAL_MS 5000
#define FAILURE_SIZE 700
#define MORE_FAILURES "\n..."

RunResult
tally_read(Tally *tally)
{
	RunResult result;

	SpinLockAcquire(&tally->mutex);
	result = tally->result;
	SpinLockRelease(&tally->mutex);
	return result;
}

void
tally_add(Run *run, int64 batches, int64 keys, RowCounts rows)
{
	Tally *tally = run->tally;

	SpinLockAcquire(&tally->mutex);
	tally->result.batches += batches;
	tally->keys += keys;
	row_counts_add(&tally->result.rows, rows);
	SpinLockRelease(&tally->mutex);
	progress_update(run);
}

static void
append_failure(RunResult *result, const char *line)
{
	size_t used = strlen(result->message);
	size_t mark = strlen(MORE_FAILURES);

	if (used >= mark && strcmp(result->message + used - mark, MORE_FAILURES) == 0)
		return;
	if (used + 1 + strlen(line) + mark >= RESULT_MESSAGE_SIZE)
		line = &MORE_FAILURES[1];
	if (used > 0)
		strlcat(result->message, "\n", RESULT_MESSAGE_SIZE);
	strlcat(result->message, line, RESULT_MESSAGE_SIZE);
}

/* what names the slice, or is NULL for a failure of the run as a whole. */
void
tally_fail(Run *run, const char *what, const ErrorData *error, int64 failed)
{
	Tally *tally = run->tally;
	char *text = failure_text(error);
	char *line = text_clip(
		what != NULL && strstr(text, what) == NULL ? psprintf("%s: %s", what, text) : text,
		FAILURE_SIZE);
	char *hint = text_clip(error->hint != NULL ? error->hint : "", RESULT_HINT_SIZE - 1);

	SpinLockAcquire(&tally->mutex);
	tally->result.failed += failed;
	if (tally->result.sqlerrcode == 0)
	{
		/* The headline starts the message, so a history's remarks make way. */
		tally->result.message[0] = '\0';
		tally->result.sqlerrcode = error->sqlerrcode;
		tally->result.headline_size =
			what == NULL ? (int) Min(strlen(error->message), strlen(line)) : 0;
		strlcpy(tally->result.hint, hint, RESULT_HINT_SIZE);
	}
	append_failure(&tally->result, line);
	SpinLockRelease(&tally->mutex);
}

void
tally_stop(Run *run, const ErrorData *error)
{
	bool was_stopped;

	SpinLockAcquire(&run->tally->mutex);
	was_stopped = run->tally->stopped;
	run->tally->stopped = true;
	SpinLockRelease(&run->tally->mutex);
	if (!was_stopped)
		tally_fail(run, NULL, error, 0);
}

void
progress_update(const Run *run)
{
	Progress *progress = run->host->progress;
	RunResult result;

	if (progress == NULL)
		return;
	result = tally_read(run->tally);
	SpinLockAcquire(&progress->mutex);
	strlcpy(NameStr(progress->model), run->model->name, NAMEDATALEN);
	progress->done = result.batches;
	progress->total = result.planned;
	SpinLockRelease(&progress->mutex);

	/* A caller that waits for a worker reports by itself. */
	if (!run->host->commits)
		progress_report(progress, true);
}

void
progress_report(Progress *progress, bool is_inline)
{
	TimestampTz now = GetCurrentTimestamp();
	Progress seen;

	if (!TimestampDifferenceExceeds(progress->reported_at, now, REPORT_INTERVAL_MS))
		return;
	progress->reported_at = now;
	SpinLockAcquire(&progress->mutex);
	seen = *progress;
	SpinLockRelease(&progress->mutex);

	if (NameStr(seen.model)[0] == '\0')
		return;
	ereport(NOTICE, (seen.total > 0
						 ? errmsg("model \"%s\": " INT64_FORMAT " of " INT64_FORMAT " batches done",
								  NameStr(seen.model), seen.done, seen.total)
						 : errmsg("model \"%s\": finding what is stale", NameStr(seen.model)),
					 is_inline ? errdetail("The run is inside your transaction, so none of it is "
										   "committed yet.")
							   : 0));
}
