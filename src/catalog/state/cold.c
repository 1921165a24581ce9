/*
 * cold.c
 *	  Cold storage: its times, its detached partitions, and the source rows that its batches had.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "catalog/access.h"
#include "catalog/scan.h"
#include "catalog/state/batch_state.h"
#include "catalog/state/cold.h"

#define ARG_KIND(kind) ARG(CHAROID, CharGetDatum((char) (kind)))

enum
{
	COLUMN_VERSION_ID,
	COLUMN_KIND,
	COLUMN_START,
	COLUMN_END,
};

/* It avoids SQL, since each step of each microbatch model calls it. */
RangeSet *
cold_read(int32 version_id, ColdKind kind)
{
	CatalogScan *rows = catalog_scan_open("cold", AccessShareLock);
	RangeSet *ranges = rangeset_create();
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COLUMN_VERSION_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(version_id));
	ScanKeyInit(&keys[1], COLUMN_KIND + 1, BTEqualStrategyNumber, F_CHAREQ,
				CharGetDatum((char) kind));
	catalog_scan_seek(rows, "cold_pkey", ForwardScanDirection, lengthof(keys), keys);
	while (catalog_scan_next(rows))
		rangeset_add(ranges, (TimeRange){DatumGetTimestampTz(rows->values[COLUMN_START]),
										 DatumGetTimestampTz(rows->values[COLUMN_END])});
	catalog_scan_close(rows);
	return ranges;
}

/* Run a statement for each range of a set that the other set does not have with the same bounds. */
static void
for_each_difference(const char *constant_sql, int32 version_id, ColdKind kind, const RangeSet *set,
					const RangeSet *other)
{
	for (int i = 0, j = 0; i < set->count; i++)
	{
		TimeRange range = set->ranges[i];

		while (j < other->count && other->ranges[j].start < range.start)
			j++;
		if (j == other->count || other->ranges[j].start != range.start ||
			other->ranges[j].end != range.end)
			catalog_run(constant_sql, SQL_ARGS(ARG_INT(version_id), ARG_KIND(kind),
											   ARG_TIME(range.start), ARG_TIME(range.end)));
	}
}

static void
update_ranges(int32 version_id, ColdKind kind, void (*change)(RangeSet *set, const RangeSet *other),
			  const RangeSet *ranges)
{
	const RangeSet *stored;
	RangeSet *wanted;

	if (ranges->count == 0)
		return;
	stored = cold_read(version_id, kind);
	wanted = rangeset_copy(stored);
	change(wanted, ranges);
	for_each_difference("DELETE FROM incr.cold WHERE version_id = $1 AND kind = $2"
						" AND range_start = $3 AND range_end = $4",
						version_id, kind, stored, wanted);
	for_each_difference("INSERT INTO incr.cold VALUES ($1, $2, $3, $4)", version_id, kind, wanted,
						stored);
}

void
cold_add(int32 version_id, ColdKind kind, const RangeSet *ranges)
{
	update_ranges(version_id, kind, rangeset_add_all, ranges);
}

void
cold_remove(int32 version_id, ColdKind kind, const RangeSet *ranges)
{
	update_ranges(version_id, kind, rangeset_remove_all, ranges);
}

int64
cold_absorb_stale(int32 version_id)
{
	SqlResult *stale = catalog_run(
		"UPDATE incr.batch_state l SET status = 'built', error = NULL FROM incr.cold c"
		" WHERE l.version_id = $1 AND l.status <> 'built' AND c.version_id = $1 AND c.kind = $2"
		" AND l.range_end > c.range_start AND l.range_end <= c.range_end"
		" RETURNING l.range_start, l.range_end, greatest(l.batches, 1)",
		SQL_ARGS(ARG_INT(version_id), ARG_KIND(COLD_CLOSED)));
	RangeSet *missed = rangeset_create();
	int64 batches = 0;

	for (uint64 row = 0; row < stale->count; row++)
	{
		/* The time before the first event is no batch. */
		if (batch_state_range_in_row(stale, row).start == AXIS_START)
			continue;
		rangeset_add(missed, batch_state_range_in_row(stale, row));
		batches += DatumGetInt64(sql_datum(stale, row, 3));
	}
	cold_add(version_id, COLD_MISSED, missed);
	return batches;
}

int64
cold_row_count(int32 version_id, const RangeSet *ranges)
{
	int64 rows = 0;

	for (int i = 0; i < ranges->count; i++)
		rows += batch_state_row_count(version_id, ranges->ranges[i]);
	return rows;
}

List *
cold_entries(int32 version_id, TimeRange range)
{
	SqlResult *result =
		catalog_run("SELECT range_start, range_end, batches, run_id, as_of FROM incr.batch_state"
					" WHERE version_id = $1 AND range_end > $2 AND range_end <= $3 ORDER BY 2",
					SQL_ARGS(ARG_INT(version_id), ARG_TIME(range.start), ARG_TIME(range.end)));
	List *entries = NIL;

	for (uint64 row = 0; row < result->count; row++)
	{
		BatchState *entry = palloc(sizeof(BatchState));

		*entry = (BatchState){.range = batch_state_range_in_row(result, row),
							  .batches = DatumGetInt64(sql_datum(result, row, 3)),
							  .run_id = DatumGetInt64(sql_datum(result, row, 4)),
							  .as_of = DatumGetTimestampTz(sql_datum(result, row, 5))};
		entries = lappend(entries, entry);
	}
	return entries;
}

void
cold_record_removal(int32 version_id, TimeRange range)
{
	catalog_run("UPDATE incr.batch_state SET row_count = 0"
				" WHERE version_id = $1 AND range_end > $2 AND range_end <= $3",
				SQL_ARGS(ARG_INT(version_id), ARG_TIME(range.start), ARG_TIME(range.end)));
}

void
cold_record_detached(int32 model_id, Oid partition)
{
	catalog_run("INSERT INTO incr.detached_partition VALUES ($1, $2)",
				SQL_ARGS(ARG_INT(model_id), ARG_OID(partition)));
}

List *
cold_detached_partitions(int32 model_id)
{
	SqlResult *result =
		catalog_run("SELECT relation::oid FROM incr.detached_partition WHERE model_id = $1",
					SQL_ARGS(ARG_INT(model_id)));
	List *partitions = NIL;

	for (uint64 row = 0; row < result->count; row++)
		partitions = lappend_oid(partitions, DatumGetObjectId(sql_datum(result, row, 1)));
	return partitions;
}

void
cold_forget_detached(void)
{
	catalog_run("DELETE FROM incr.detached_partition d"
				" WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = d.relation)"
				" OR NOT EXISTS (SELECT FROM incr.model WHERE model_id = d.model_id)",
				NULL);
}

List *
source_count_batches(const Model *model, const char *sources)
{
	SqlResult *result = catalog_run(
		"SELECT l.range_start, l.range_end, l.row_count, c.source_rows FROM incr.batch_state l"
		" LEFT JOIN incr.source_count c ON c.model_id = $2 AND c.range_start = l.range_start"
		"  AND c.run_id = coalesce(l.run_id, 0) AND c.sources = $3"
		" WHERE l.version_id = $1 AND l.row_count > 0 AND l.range_end <= $4 ORDER BY l.range_end",
		SQL_ARGS(ARG_INT(model->version_id), ARG_INT(model->model_id), ARG_TEXT(sources),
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
				" SELECT $2, range_start, coalesce(run_id, 0), $3, $5 FROM incr.batch_state"
				" WHERE version_id = $1 AND range_end = $4 ON CONFLICT (model_id, range_start)"
				" DO UPDATE SET run_id = excluded.run_id, sources = $3, source_rows = $5",
				SQL_ARGS(ARG_INT(model->version_id), ARG_INT(model->model_id), ARG_TEXT(sources),
						 ARG_TIME(batch->range.end), ARG_BIGINT(batch->source_rows)));
}
