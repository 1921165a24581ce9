/*
 * run_log.c *	  The log of runs: writing it, pruning it, and telling listeners of a run's end.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "commands/async.h"
#include "commands/sequence.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/lock.h"
#include "catalog/run_log.h"
#include "catalog/scan.h"
#include "util/guc.h"

/* A limit, so that the first run after the retention is shortened does not take long. */
#define PRUNED_AT_ONCE 1000

/* Of many runs in a row that did nothing, only this many are kept. */
#define IDLE_RUNS_KEPT 20

#define CHANNEL "incr_runs"
#define BY_MODEL "run_log_model_id_run_id_idx"

/* One column of incr.owed_hook, and one of incr.test_result. */
#define OWED_HOOK_SINCE 1
#define TEST_RESULT_TIME 3

/* The columns of incr.run_log. */
enum
{
	COLUMN_ID,
	COLUMN_MODEL_ID,
	COLUMN_COMMAND,
	COLUMN_CALLED_BY,
	COLUMN_AS_OF,
	COLUMN_VARS,
	COLUMN_STARTED,
	COLUMN_FINISHED,
	COLUMN_STATUS,
	COLUMN_COMPLETE,
	COLUMN_PLANNED,
	COLUMN_BATCHES,
	COLUMN_FAILED,
	COLUMN_INSERTED,
	COLUMN_UPDATED,
	COLUMN_DELETED,
	COLUMN_MESSAGE,
	COLUMN_REASON,
	COLUMN_USAGE,
	COLUMN_LATE_BATCH = COLUMN_USAGE + USAGE_COLUMNS,
	COLUMN_LATE_BY,
};

const char *
run_status_name(RunStatus status)
{
	static const char *const names[] = {
		[RUN_RUNNING] = "running", [RUN_SUCCESS] = "success", [RUN_NOOP] = "noop",
		[RUN_PARTIAL] = "partial", [RUN_ERROR] = "error",	  [RUN_SKIPPED] = "skipped",
	};

	return names[status];
}

void
row_counts_add(RowCounts *sum, RowCounts more)
{
	sum->inserted += more.inserted;
	sum->updated += more.updated;
	sum->deleted += more.deleted;
}

int64
row_counts_total(RowCounts counts)
{
	return counts.inserted + counts.updated + counts.deleted;
}

typedef struct RunEnd
{
	int64 run_id;
	RunStatus status;
	SubTransactionId subxact;
} RunEnd;

static List *run_ends; /* oldest first, in the transaction's memory */

static void
send_notifications(void)
{
	ListCell *cell;

	foreach (cell, run_ends)
	{
		const RunEnd *end = lfirst(cell);

		Async_Notify(CHANNEL, psprintf("{\"run_id\": " INT64_FORMAT ", \"status\": \"%s\"}",
									   end->run_id, run_status_name(end->status)));
	}
}

static void
at_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		send_notifications();
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		run_ends = NIL;
}

static void
at_rollback(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && run_ends != NIL &&
		   ((RunEnd *) llast(run_ends))->subxact >= subid)
		run_ends = list_delete_last(run_ends);
}

/*
 * Tell listeners that a run has ended.  A transaction that has sent a notification cannot be
 * prepared, so it is sent only at a plain commit.  Any role may listen, so it names no model and
 * quotes no error.
 */
static void
notify_run_ended(int64 run_id, RunStatus status)
{
	static bool registered;
	MemoryContext context = MemoryContextSwitchTo(TopTransactionContext);
	RunEnd *end = palloc(sizeof(RunEnd));

	if (!registered)
	{
		RegisterXactCallback(at_end, NULL);
		RegisterSubXactCallback(at_rollback, NULL);
		registered = true;
	}
	*end = (RunEnd){run_id, status, GetCurrentSubTransactionId()};
	run_ends = lappend(run_ends, end);
	MemoryContextSwitchTo(context);
}

static CatalogScan *
open_log(void)
{
	return catalog_scan_open("run_log", RowExclusiveLock);
}

static void
set_result(CatalogScan *log, const RunResult *result)
{
	const ResourceUsage *usage = &result->usage;

	catalog_scan_set_if(log, COLUMN_FINISHED, ARG_TIME(GetCurrentTimestamp()),
						result->status != RUN_RUNNING);
	catalog_scan_set(log, COLUMN_STATUS, ARG_TEXT(run_status_name(result->status)));
	catalog_scan_set(log, COLUMN_COMPLETE, ARG_BOOL(result->complete));
	catalog_scan_set(log, COLUMN_PLANNED, ARG_BIGINT(result->planned));
	catalog_scan_set(log, COLUMN_BATCHES, ARG_BIGINT(result->batches));
	catalog_scan_set(log, COLUMN_FAILED, ARG_BIGINT(result->failed));
	catalog_scan_set(log, COLUMN_INSERTED, ARG_BIGINT(result->rows.inserted));
	catalog_scan_set(log, COLUMN_UPDATED, ARG_BIGINT(result->rows.updated));
	catalog_scan_set(log, COLUMN_DELETED, ARG_BIGINT(result->rows.deleted));
	catalog_scan_set_if(log, COLUMN_MESSAGE, ARG_TEXT(result->message), result->message[0] != '\0');
	catalog_scan_set_if(log, COLUMN_REASON, ARG_TEXT(result->reason), result->reason[0] != '\0');
	resource_usage_store(usage, log, COLUMN_USAGE);
	catalog_scan_set_if(log, COLUMN_LATE_BATCH, ARG_TIME(usage->late_batch), usage->has_late_batch);
	catalog_scan_set_if(log, COLUMN_LATE_BY, ARG(FLOAT8OID, Float8GetDatum(usage->late_by)),
						usage->has_late_by);
}

int64
run_log_open(int32 model_id, const char *command, const char *called_by, TimestampTz as_of,
			 Jsonb *vars)
{
	CatalogScan *log = open_log();
	int64 run_id = nextval_internal(catalog_relation("run_log_run_id_seq"), false);
	NameData caller;

	namestrcpy(&caller, called_by);
	catalog_scan_set(log, COLUMN_ID, ARG_BIGINT(run_id));
	catalog_scan_set(log, COLUMN_MODEL_ID, ARG_INT(model_id));
	catalog_scan_set(log, COLUMN_COMMAND, ARG_TEXT(command));
	catalog_scan_set(log, COLUMN_CALLED_BY, ARG(NAMEOID, NameGetDatum(&caller)));
	catalog_scan_set(log, COLUMN_AS_OF, ARG_TIME(as_of));
	catalog_scan_set_if(log, COLUMN_VARS, ARG(JSONBOID, JsonbPGetDatum(vars)), vars != NULL);
	catalog_scan_set(log, COLUMN_STARTED, ARG_TIME(GetCurrentTimestamp()));
	set_result(log, &(RunResult){.status = RUN_RUNNING});
	catalog_scan_insert(log);
	catalog_scan_close(log);
	return run_id;
}

/* The row is gone if the model was dropped meanwhile. */
void
run_log_update(const RunResult *result)
{
	CatalogScan *log = open_log();
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_ID + 1, BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(result->run_id));
	catalog_scan_seek(log, "run_log_pkey", ForwardScanDirection, 1, &key);
	if (catalog_scan_next(log) && catalog_scan_lock(log))
	{
		set_result(log, result);
		catalog_scan_update(log);
		if (result->status != RUN_RUNNING)
			notify_run_ended(result->run_id, result->status);
	}
	catalog_scan_close(log);
}

static bool
has_status(const CatalogScan *log, RunStatus status)
{
	return catalog_scan_text_is(log, COLUMN_STATUS, run_status_name(status));
}

/*
 * A run commits its end before it gives up its lock.  So if the lock is free, and a snapshot taken
 * after that sees no end, there will be none.  An inline run takes no lock, but only its own
 * transaction can see it before it ends.  A standby has no such locks, and trusts the log.
 */
bool
run_log_was_interrupted(int64 run_id)
{
	Relation log;
	Snapshot snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool interrupted;

	if (RecoveryInProgress() || lock_run_is_live(run_id))
		return false;

	log = direct_open("run_log", AccessShareLock);
	/* Unlike GetLatestSnapshot, this may be called in a parallel query. */
	InvalidateCatalogSnapshot();
	snapshot = RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(log)));
	ScanKeyInit(&key, COLUMN_ID + 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(run_id));
	scan = systable_beginscan(log, catalog_relation("run_log_pkey"), true, snapshot, 1, &key);
	row = systable_getnext(scan);
	interrupted = row != NULL && heap_attisnull(row, COLUMN_FINISHED + 1, RelationGetDescr(log)) &&
				  !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(log, AccessShareLock);
	return interrupted;
}

void
run_log_close_interrupted(int32 model_id)
{
	CatalogScan *log = open_log();

	Assert(lock_run_is_held(model_id));

	/* This index has only the runs that have not ended. */
	catalog_scan_seek_int(log, "run_log_model_id_idx", ForwardScanDirection, model_id);
	while (catalog_scan_next(log))
	{
		if (!catalog_scan_lock(log) || !has_status(log, RUN_RUNNING))
			continue;
		catalog_scan_set(log, COLUMN_STATUS, ARG_TEXT(run_status_name(RUN_ERROR)));
		catalog_scan_set(log, COLUMN_MESSAGE, ARG_TEXT("the run was interrupted"));
		catalog_scan_update(log);
		notify_run_ended(DatumGetInt64(log->values[COLUMN_ID]), RUN_ERROR);
	}
	catalog_scan_close(log);
}

/* The runs that incr.status, retry and the selector result: look at; 0 where there is none. */
typedef struct NeededRuns
{
	int64 last;
	int64 last_success; /* that was no backfill */
	int64 last_attempt; /* to run all that is stale */
} NeededRuns;

static NeededRuns
find_needed_runs(int32 model_id)
{
	CatalogScan *log = open_log();
	NeededRuns found = {0};

	catalog_scan_seek_int(log, BY_MODEL, BackwardScanDirection, model_id);
	while ((found.last_success == 0 || found.last_attempt == 0) && catalog_scan_next(log))
	{
		int64 id = DatumGetInt64(log->values[COLUMN_ID]);

		found.last = Max(found.last, id);
		if ((has_status(log, RUN_SUCCESS) || has_status(log, RUN_NOOP)) &&
			!catalog_scan_text_is(log, COLUMN_COMMAND, "backfill"))
			found.last_success = Max(found.last_success, id);
		if (!has_status(log, RUN_SKIPPED) && catalog_scan_text_is(log, COLUMN_COMMAND, "run"))
			found.last_attempt = Max(found.last_attempt, id);
	}
	catalog_scan_close(log);
	return found;
}

static bool
is_needed(const NeededRuns *needed, int64 id)
{
	return id == needed->last || id == needed->last_success || id == needed->last_attempt;
}

/* A post_hook that is owed counts the rows of the runs from this one on. */
static int64
first_owing_run(int32 model_id)
{
	CatalogScan *hooks = catalog_scan_open("owed_hook", AccessShareLock);
	int64 since;

	catalog_scan_seek_int(hooks, "owed_hook_pkey", ForwardScanDirection, model_id);
	since = catalog_scan_next(hooks) ? DatumGetInt64(hooks->values[OWED_HOOK_SINCE]) : PG_INT64_MAX;
	catalog_scan_close(hooks);
	return since;
}

static void
prune_runs(int32 model_id, TimestampTz before)
{
	CatalogScan *log = open_log();
	NeededRuns kept = {0};
	int64 owing = 0;

	catalog_scan_seek_int(log, BY_MODEL, ForwardScanDirection, model_id);
	for (int seen = 0; seen < PRUNED_AT_ONCE && catalog_scan_next(log); seen++)
	{
		int64 id = DatumGetInt64(log->values[COLUMN_ID]);

		if (DatumGetTimestampTz(log->values[COLUMN_STARTED]) >= before)
			break;
		if (seen == 0)
		{
			kept = find_needed_runs(model_id);
			owing = first_owing_run(model_id);
		}
		if (id < owing && !is_needed(&kept, id) && catalog_scan_lock(log))
			catalog_scan_delete(log);
	}
	catalog_scan_close(log);
}

/* One run may log any number of them, so there is no limit to how many go at once. */
static void
prune_test_results(int32 model_id, TimestampTz before)
{
	CatalogScan *results = catalog_scan_open("test_result", RowExclusiveLock);

	catalog_scan_seek_int(results, "test_result_model_id_tested_at_idx", ForwardScanDirection,
						  model_id);
	while (catalog_scan_next(results) &&
		   DatumGetTimestampTz(results->values[TEST_RESULT_TIME]) < before)
	{
		if (catalog_scan_lock(results))
			catalog_scan_delete(results);
	}
	catalog_scan_close(results);
}

/* Remove a run's test results, but for those that are the latest for their test and slice. */
static void
prune_repeated_results(const CatalogScan *log)
{
	catalog_run("DELETE FROM incr.test_result t"
				" WHERE model_id = $1 AND run_id = $2 AND tested_at BETWEEN $3 AND $4"
				" AND EXISTS (SELECT FROM incr.test_result later WHERE later.model_id = $1"
				"  AND later.tested_at > $4 AND (later.test, later.slice) = (t.test, t.slice))",
				SQL_ARGS(ARG(INT4OID, log->values[COLUMN_MODEL_ID]),
						 ARG(INT8OID, log->values[COLUMN_ID]),
						 ARG(TIMESTAMPTZOID, log->values[COLUMN_STARTED]),
						 ARG(TIMESTAMPTZOID, log->values[COLUMN_FINISHED])));
}

/*
 * Shorten the latest series of noops and skipped runs.  Its end stays, since incr.lateness measures
 * a run against the one before it.
 */
static void
prune_idle_runs(int32 model_id, int64 own_run)
{
	CatalogScan *log = open_log();
	NeededRuns kept = {0};
	int idle = 0;

	catalog_scan_seek_int(log, BY_MODEL, BackwardScanDirection, model_id);
	while (idle < IDLE_RUNS_KEPT + PRUNED_AT_ONCE && catalog_scan_next(log))
	{
		int64 id = DatumGetInt64(log->values[COLUMN_ID]);

		if (!has_status(log, RUN_NOOP) && !has_status(log, RUN_SKIPPED))
		{
			if (id == own_run)
				continue;
			break;
		}
		if (++idle <= IDLE_RUNS_KEPT)
			continue;
		if (kept.last == 0)
			kept = find_needed_runs(model_id);
		if (is_needed(&kept, id) || !catalog_scan_lock(log))
			continue;
		if (has_status(log, RUN_NOOP))
			prune_repeated_results(log);
		catalog_scan_delete(log);
	}
	catalog_scan_close(log);
}

void
run_log_prune(int32 model_id, int64 own_run)
{
	int64 retention = settings_history_retention();
	TimestampTz before = GetCurrentTimestamp() - retention;

	Assert(lock_run_is_held(model_id));
	if (retention == 0)
		return;
	prune_idle_runs(model_id, own_run);
	prune_runs(model_id, before);
	prune_test_results(model_id, before);
}

bool
run_log_was_cut_short(int32 model_id)
{
	SqlResult *result =
		catalog_run("SELECT NOT complete AND status NOT IN ('success', 'noop') FROM incr.run_log"
					" WHERE model_id = $1 ORDER BY run_id DESC LIMIT 1",
					SQL_ARGS(ARG_INT(model_id)));

	return result->count > 0 && DatumGetBool(sql_datum(result, 0, 1));
}

Jsonb *
run_log_last_vars(int32 model_id)
{
	SqlResult *result = catalog_run(
		"SELECT vars FROM incr.run_log WHERE model_id = $1 ORDER BY run_id DESC LIMIT 1",
		SQL_ARGS(ARG_INT(model_id)));

	return result->count > 0 && !sql_is_null(result, 0, 1)
			   ? DatumGetJsonbPCopy(sql_datum(result, 0, 1))
			   : NULL;
}

bool
run_log_was_quick(int32 model_id, int milliseconds)
{
	SqlResult *result =
		catalog_run("SELECT status = 'success' AND finished_at - started_at <= $2 * interval '1 ms'"
					" FROM (SELECT status, started_at, finished_at FROM incr.run_log"
					"  WHERE model_id = $1 ORDER BY run_id DESC LIMIT 100) recent"
					" WHERE status <> 'noop' LIMIT 1",
					SQL_ARGS(ARG_INT(model_id), ARG_INT(milliseconds)));

	return result->count > 0 && DatumGetBool(sql_datum(result, 0, 1));
}

void
resource_usage_add(ResourceUsage *sum, const ResourceUsage *more)
{
	sum->rows_read += more->rows_read;
	sum->buffers_hit += more->buffers_hit;
	sum->buffers_read += more->buffers_read;
	sum->wal_bytes += more->wal_bytes;
	if (more->partitions_scanned > sum->partitions_scanned || sum->partitions == 0)
	{
		sum->partitions_scanned = more->partitions_scanned;
		sum->partitions = more->partitions;
	}

	if (more->has_times && (!sum->has_times || more->min_event_time < sum->min_event_time))
		sum->min_event_time = more->min_event_time;
	if (more->has_times && (!sum->has_times || more->max_event_time > sum->max_event_time))
		sum->max_event_time = more->max_event_time;
	sum->has_times |= more->has_times;

	if (more->has_late_batch && (!sum->has_late_batch || more->late_batch < sum->late_batch))
		sum->late_batch = more->late_batch;
	sum->has_late_batch |= more->has_late_batch;
	sum->late_by = Max(sum->late_by, more->late_by);
	sum->has_late_by |= more->has_late_by;
}

void
resource_usage_store(const ResourceUsage *usage, CatalogScan *scan, int first)
{
	catalog_scan_set(scan, first++, ARG_BIGINT(usage->rows_read));
	catalog_scan_set_if(scan, first++, ARG_TIME(usage->min_event_time), usage->has_times);
	catalog_scan_set_if(scan, first++, ARG_TIME(usage->max_event_time), usage->has_times);
	catalog_scan_set(scan, first++, ARG_BIGINT(usage->buffers_hit));
	catalog_scan_set(scan, first++, ARG_BIGINT(usage->buffers_read));
	catalog_scan_set(scan, first++, ARG_BIGINT(usage->wal_bytes));
	catalog_scan_set_if(scan, first++, ARG_INT(usage->partitions_scanned), usage->partitions > 0);
	catalog_scan_set_if(scan, first, ARG_INT(usage->partitions), usage->partitions > 0);
}
