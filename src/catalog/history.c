/*
 * history.c
 *	  The log of runs.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/history.h"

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

int64
history_open(int32 identity, const char *command, const char *called_by, TimestampTz as_of,
			 Jsonb *vars)
{
	SqlResult *result = catalog_run(
		"INSERT INTO incr.run_log (identity, command, called_by, as_of, vars, started_at, status)"
		" VALUES ($1, $2, $3, $4, $5, clock_timestamp(), 'running') RETURNING run_id",
		SQL_ARGS(ARG_INT(identity), ARG_TEXT(command), ARG_TEXT(called_by), ARG_TIME(as_of),
				 {JSONBOID, JsonbPGetDatum(vars), vars == NULL}));

	return DatumGetInt64(sql_datum(result, 0, 1));
}

void
history_update(const RunResult *result)
{
	catalog_run(
		"UPDATE incr.run_log SET status = $2, complete = $3, planned = $4, batches = $5,"
		" failed = $6, inserted = $7, updated = $8, deleted = $9, message = nullif($10, ''),"
		" finished_at = CASE WHEN $2 <> 'running' THEN clock_timestamp() END"
		" WHERE run_id = $1",
		SQL_ARGS(ARG_BIGINT(result->run_id), ARG_TEXT(run_status_name(result->status)),
				 ARG_BOOL(result->complete), ARG_BIGINT(result->planned),
				 ARG_BIGINT(result->batches), ARG_BIGINT(result->failed),
				 ARG_BIGINT(result->rows.inserted), ARG_BIGINT(result->rows.updated),
				 ARG_BIGINT(result->rows.deleted), ARG_TEXT(result->message)));
}

void
history_close_interrupted(int32 identity)
{
	catalog_run("UPDATE incr.run_log SET status = 'error', message = 'the run was interrupted'"
				" WHERE identity = $1 AND status = 'running'",
				SQL_ARGS(ARG_INT(identity)));
}

bool
history_was_cut_short(int32 identity)
{
	SqlResult *result =
		catalog_run("SELECT NOT complete AND status NOT IN ('success', 'noop') FROM incr.run_log"
					" WHERE identity = $1 ORDER BY run_id DESC LIMIT 1",
					SQL_ARGS(ARG_INT(identity)));

	return result->count > 0 && DatumGetBool(sql_datum(result, 0, 1));
}

Jsonb *
history_last_vars(int32 identity)
{
	SqlResult *result = catalog_run(
		"SELECT vars FROM incr.run_log WHERE identity = $1 ORDER BY run_id DESC LIMIT 1",
		SQL_ARGS(ARG_INT(identity)));

	return result->count > 0 && !sql_is_null(result, 0, 1)
			   ? DatumGetJsonbPCopy(sql_datum(result, 0, 1))
			   : NULL;
}
