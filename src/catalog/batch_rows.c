/*
 * batch_rows.c
 *	  The ledger's entries of batches that are written in part.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/batch_rows.h"

#define WITHIN " WHERE model_id = $1 AND range_end > $2 AND range_end <= $3"

List *
batch_rows_built(int32 model_id, const RangeSet *ranges)
{
	List *batches = NIL;
	SqlResult *result;

	if (ranges->count == 0)
		return NIL;
	result = catalog_run("SELECT range_start, range_end, row_count FROM incr.ledger" WITHIN
						 " AND status = 'built' AND batches = 1 AND row_count > 0"
						 " AND (finished_at < (SELECT outdated_at FROM incr.build"
						 "                     WHERE model_id = $1)) IS NOT TRUE"
						 " ORDER BY range_end",
						 SQL_ARGS(ARG_INT(model_id), ARG_TIME(ranges->ranges[0].start),
								  ARG_TIME(Min(ranges->ranges[ranges->count - 1].end, AXIS_END))));
	for (uint64 row = 0; row < result->count; row++)
	{
		BatchRows found = {{DatumGetTimestampTz(sql_datum(result, row, 1)),
							DatumGetTimestampTz(sql_datum(result, row, 2))},
						   DatumGetInt64(sql_datum(result, row, 3))};

		if (rangeset_contains(ranges, found.batch.start))
			batches = lappend(batches, memcpy(palloc(sizeof(found)), &found, sizeof(found)));
	}
	return batches;
}

void
batch_rows_add(int32 model_id, const Calendar *calendar, BatchRows change)
{
	/* This changes no status, and gives the batch an entry of its own. */
	ledger_mark(model_id, calendar, change.batch, LEDGER_BUILT);
	catalog_run("UPDATE incr.ledger SET row_count = row_count + $4" WITHIN,
				SQL_ARGS(ARG_INT(model_id), ARG_TIME(change.batch.start),
						 ARG_TIME(change.batch.end), ARG_BIGINT(change.rows)));
}

void
batch_rows_mended(int32 model_id, const LedgerEntry *entry)
{
	Interval duration = {.time = entry->duration};

	catalog_run("UPDATE incr.ledger SET status = 'built', run_id = $4, as_of = $5,"
				" finished_at = clock_timestamp(), duration = $6" WITHIN " AND status = 'changed'",
				SQL_ARGS(ARG_INT(model_id), ARG_TIME(entry->range.start),
						 ARG_TIME(entry->range.end), ARG_BIGINT(entry->run_id),
						 ARG_TIME(entry->as_of), ARG(INTERVALOID, IntervalPGetDatum(&duration))));
}
