/*
 * source_count.c
 *	  How many source rows each cold batch had.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/state/source_count.h"

List *
source_count_batches(const Model *model, const char *sources)
{
	SqlResult *result = catalog_run(
		"SELECT l.range_start, l.range_end, l.row_count, c.source_rows FROM incr.ledger l"
		" LEFT JOIN incr.source_count c ON c.identity = $2 AND c.range_start = l.range_start"
		"  AND c.run_id = coalesce(l.run_id, 0) AND c.sources = $3"
		" WHERE l.model_id = $1 AND l.row_count > 0 AND l.range_end <= $4 ORDER BY l.range_end",
		SQL_ARGS(ARG_INT(model->id), ARG_INT(model->identity), ARG_TEXT(sources),
				 ARG_TIME(AXIS_END)));
	List *batches = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		StoredBatch *batch = palloc(sizeof(StoredBatch));

		batch->range = (TimeRange){DatumGetTimestampTz(sql_datum(result, row, 1)),
								   DatumGetTimestampTz(sql_datum(result, row, 2))};
		batch->rows = DatumGetInt64(sql_datum(result, row, 3));
		batch->is_counted = !sql_is_null(result, row, 4);
		batch->source_rows =
			batch->is_counted ? DatumGetInt64(sql_datum(result, row, 4)) : COUNT_UNKNOWN;
		batches = lappend(batches, batch);
	}
	return batches;
}

void
source_count_store(const Model *model, const char *sources, const StoredBatch *batch)
{
	catalog_run("INSERT INTO incr.source_count"
				" SELECT $2, range_start, coalesce(run_id, 0), $3, $5 FROM incr.ledger"
				" WHERE model_id = $1 AND range_end = $4 ON CONFLICT (identity, range_start)"
				" DO UPDATE SET run_id = excluded.run_id, sources = $3, source_rows = $5",
				SQL_ARGS(ARG_INT(model->id), ARG_INT(model->identity), ARG_TEXT(sources),
						 ARG_TIME(batch->range.end), ARG_BIGINT(batch->source_rows)));
}
