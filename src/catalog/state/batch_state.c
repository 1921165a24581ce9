/*
 * batch_state.c
 *	  Which slices of a model are built.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "catalog/access.h"
#include "catalog/scan.h"
#include "catalog/state/batch_state.h"
#include "util/scope.h"

#define OF_THE_VERSION                                                                             \
	" WHERE version_id = $1 OR model_id = (SELECT model_id FROM incr.model WHERE version_id = $1)"

/* The columns of incr.batch_state. */
enum
{
	COLUMN_VERSION_ID,
	COLUMN_START,
	COLUMN_END,
	COLUMN_STATUS,
	COLUMN_BATCHES,
	COLUMN_ROWS,
	COLUMN_RUN,
	COLUMN_AS_OF,
	COLUMN_FINISHED,
	COLUMN_DURATION,
	COLUMN_ERROR,
	COLUMN_REASON,
	COLUMN_WRITTEN,
	COLUMN_USAGE,
	COLUMN_COUNT = COLUMN_USAGE + USAGE_COLUMNS
};

static const char *const status_names[] = {
	[BATCH_BUILT] = "built",
	[BATCH_FAILED] = "failed",
	[BATCH_CHANGED] = "changed",
	[BATCH_INVALIDATED] = "invalidated",
};

TimeRange
batch_state_range_in_row(const SqlResult *result, uint64 row)
{
	return (TimeRange){DatumGetTimestampTz(sql_datum(result, row, 1)),
					   DatumGetTimestampTz(sql_datum(result, row, 2))};
}

static RangeSet *
ranges_in_rows(const SqlResult *result)
{
	RangeSet *ranges = rangeset_create();

	for (uint64 row = 0; row < result->count; row++)
		rangeset_add(ranges, batch_state_range_in_row(result, row));
	return ranges;
}

/* Go through the entries that end within a range, or at its end. */
static CatalogScan *
open_entries(int32 version_id, TimeRange range, LOCKMODE mode)
{
	CatalogScan *entries = catalog_scan_open("batch_state", mode);
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], COLUMN_VERSION_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(version_id));
	ScanKeyInit(&keys[1], COLUMN_END + 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
				TimestampTzGetDatum(range.start));
	ScanKeyInit(&keys[2], COLUMN_END + 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(range.end));
	catalog_scan_seek(entries, "batch_state_pkey", ForwardScanDirection, lengthof(keys), keys);
	return entries;
}

static BatchStateLine
line_at(const CatalogScan *entries)
{
	BatchStateLine line = {.range = {DatumGetTimestampTz(entries->values[COLUMN_START]),
									 DatumGetTimestampTz(entries->values[COLUMN_END])},
						   .batches = DatumGetInt64(entries->values[COLUMN_BATCHES]),
						   .row_count = DatumGetInt64(entries->values[COLUMN_ROWS]),
						   .finished_at = DatumGetTimestampTz(entries->values[COLUMN_FINISHED])};

	while (line.status < BATCH_STATUSES - 1 &&
		   !catalog_scan_text_is(entries, COLUMN_STATUS, status_names[line.status]))
		line.status++;
	return line;
}

BatchSummary *
batch_state_summarize(int32 version_id)
{
	BatchSummary *summary = palloc0(sizeof(BatchSummary));
	CatalogScan *entries = open_entries(version_id, RANGE_ALL, AccessShareLock);

	summary->known = rangeset_create();
	summary->first = AXIS_END;
	for (int status = 0; status < BATCH_STATUSES; status++)
		summary->ranges[status] = rangeset_create();

	while (catalog_scan_next(entries))
	{
		BatchStateLine line = line_at(entries);

		rangeset_add(summary->ranges[line.status], line.range);
		rangeset_add(summary->known, line.range);
		summary->row_count += line.row_count;
		if (line.batches > 0)
			summary->first = Min(summary->first, line.range.start);
	}
	catalog_scan_close(entries);
	return summary;
}

List *
batch_state_lines(int32 version_id)
{
	CatalogScan *entries = open_entries(version_id, RANGE_ALL, AccessShareLock);
	List *lines = NIL;

	while (catalog_scan_next(entries))
	{
		BatchStateLine *line = palloc(sizeof(BatchStateLine));

		*line = line_at(entries);
		lines = lappend(lines, line);
	}
	catalog_scan_close(entries);
	return lines;
}

RangeSet *
batch_state_settled(int32 version_id, const Calendar *calendar, Interval grace)
{
	SavedContext scope = scope_enter_settings();
	SqlResult *result;

	scope_set("timezone", calendar->zone != NULL ? pg_get_timezone_name(calendar->zone) : "UTC");
	result = catalog_run(
		"SELECT lower(range), upper(range) FROM"
		" (SELECT unnest(range_agg(tstzrange(range_start, least(range_end, as_of - $2)))) AS range"
		"  FROM incr.batch_state WHERE version_id = $1 AND range_start < as_of - $2) s",
		SQL_ARGS(ARG_INT(version_id), ARG(INTERVALOID, IntervalPGetDatum(&grace))));
	scope_leave(scope);
	return ranges_in_rows(result);
}

int64
batch_state_row_count(int32 version_id, TimeRange range)
{
	CatalogScan *entries = open_entries(version_id, range, AccessShareLock);
	int64 count = 0;

	while (catalog_scan_next(entries))
		count += DatumGetInt64(entries->values[COLUMN_ROWS]);
	catalog_scan_close(entries);
	return count;
}

TimePoint
batch_state_latest_batch(int32 version_id)
{
	SqlResult *result = catalog_run("SELECT range_start FROM incr.batch_state WHERE version_id = $1"
									" AND row_count > 0 AND batches > 0"
									" ORDER BY range_end DESC LIMIT 1",
									SQL_ARGS(ARG_INT(version_id)));

	return result->count > 0 ? DatumGetTimestampTz(sql_datum(result, 0, 1)) : AXIS_END;
}

static void
set_part(CatalogScan *entries, const Calendar *calendar, TimeRange range, bool counted)
{
	catalog_scan_set(entries, COLUMN_START, ARG_TIME(range.start));
	catalog_scan_set(entries, COLUMN_END, ARG_TIME(range.end));
	catalog_scan_set(entries, COLUMN_BATCHES,
					 ARG_BIGINT(counted ? calendar_count(calendar, range) : 0));
}

/* Cut the entry that straddles a point in two.  Its rows and its cost stay with the later part. */
static void
split_at(int32 version_id, const Calendar *calendar, TimePoint point)
{
	CatalogScan *entries;

	if (point == AXIS_START || point == DT_NOEND)
		return;
	entries = open_entries(version_id, (TimeRange){point, DT_NOEND}, RowExclusiveLock);
	if (catalog_scan_next(entries) && line_at(entries).range.start < point &&
		catalog_scan_lock(entries))
	{
		BatchStateLine line = line_at(entries);

		set_part(entries, calendar, (TimeRange){point, line.range.end}, line.batches > 0);
		catalog_scan_update(entries);

		set_part(entries, calendar, (TimeRange){line.range.start, point}, line.batches > 0);
		catalog_scan_set(entries, COLUMN_ROWS, ARG_BIGINT(0));
		for (int column = COLUMN_WRITTEN; column < COLUMN_COUNT; column++)
			entries->nulls[column] = true;
		catalog_scan_insert(entries);
	}
	catalog_scan_close(entries);
}

static void
isolate(int32 version_id, const Calendar *calendar, TimeRange range)
{
	split_at(version_id, calendar, range.start);
	split_at(version_id, calendar, range.end);
}

void
batch_state_erase(int32 version_id, const Calendar *calendar, TimeRange range)
{
	CatalogScan *entries;

	isolate(version_id, calendar, range);
	entries = open_entries(version_id, range, RowExclusiveLock);
	while (catalog_scan_next(entries))
	{
		if (catalog_scan_lock(entries))
			catalog_scan_delete(entries);
	}
	catalog_scan_close(entries);
}

void
batch_state_record(int32 version_id, const Calendar *calendar, const BatchState *entry)
{
	Interval duration = {.time = entry->duration};
	int64 row_count =
		entry->error ? batch_state_row_count(version_id, entry->range) : entry->row_count;
	CatalogScan *entries;

	batch_state_erase(version_id, calendar, entry->range);
	entries = catalog_scan_open("batch_state", RowExclusiveLock);
	catalog_scan_set(entries, COLUMN_VERSION_ID, ARG_INT(version_id));
	catalog_scan_set(entries, COLUMN_START, ARG_TIME(entry->range.start));
	catalog_scan_set(entries, COLUMN_END, ARG_TIME(entry->range.end));
	catalog_scan_set(entries, COLUMN_STATUS,
					 ARG_TEXT(status_names[entry->error ? BATCH_FAILED : BATCH_BUILT]));
	catalog_scan_set(entries, COLUMN_BATCHES, ARG_BIGINT(entry->batches));
	catalog_scan_set(entries, COLUMN_ROWS, ARG_BIGINT(row_count));
	catalog_scan_set(entries, COLUMN_RUN, ARG_BIGINT(entry->run_id));
	catalog_scan_set(entries, COLUMN_AS_OF, ARG_TIME(entry->as_of));
	catalog_scan_set(entries, COLUMN_FINISHED, ARG_TIME(GetCurrentTimestamp()));
	catalog_scan_set(entries, COLUMN_DURATION, ARG(INTERVALOID, IntervalPGetDatum(&duration)));
	catalog_scan_set(entries, COLUMN_ERROR, ARG_TEXT(entry->error));
	catalog_scan_set(entries, COLUMN_REASON, ARG_TEXT(entry->reason));
	if (entry->usage != NULL)
	{
		catalog_scan_set(entries, COLUMN_WRITTEN, ARG_BIGINT(entry->rows_written));
		resource_usage_store(entry->usage, entries, COLUMN_USAGE);
	}
	catalog_scan_insert(entries);
	catalog_scan_close(entries);
}

void
batch_state_set_status(int32 version_id, const Calendar *calendar, TimeRange range,
					   BatchStatus status)
{
	CatalogScan *entries;

	isolate(version_id, calendar, range);
	entries = open_entries(version_id, range, RowExclusiveLock);
	while (catalog_scan_next(entries))
	{
		if (line_at(entries).status != BATCH_BUILT || !catalog_scan_lock(entries))
			continue;
		catalog_scan_set(entries, COLUMN_STATUS, ARG_TEXT(status_names[status]));
		catalog_scan_update(entries);
	}
	catalog_scan_close(entries);
}

static void
add_rows(int32 version_id, TimeRange range, int64 change)
{
	CatalogScan *entries = open_entries(version_id, range, RowExclusiveLock);

	while (catalog_scan_next(entries))
	{
		if (!catalog_scan_lock(entries))
			continue;
		catalog_scan_set(entries, COLUMN_ROWS,
						 ARG_BIGINT(Max(0, line_at(entries).row_count + change)));
		catalog_scan_update(entries);
	}
	catalog_scan_close(entries);
}

void
batch_state_adjust_row_count(int32 version_id, int64 change)
{
	if (change != 0)
		add_rows(version_id, RANGE_ALL, change);
}

void
batch_state_adjust_batch(int32 version_id, const Calendar *calendar, TimePoint point, int64 change)
{
	TimeRange batch = calendar_batch(calendar, point);

	if (change == 0)
		return;
	isolate(version_id, calendar, batch);
	add_rows(version_id, batch, change);
}

void
batch_state_invalidate(int32 model_id, TimeRange range)
{
	catalog_run("INSERT INTO incr.invalidation (model_id, range_start, range_end)"
				" VALUES ($1, $2, $3)",
				SQL_ARGS(ARG_INT(model_id), ARG_TIME(range.start), ARG_TIME(range.end)));
}

/* Nearly always there is none, for any model, and finding that out takes no statement. */
static bool
any_invalidations(void)
{
	CatalogScan *rows = catalog_scan_open("invalidation", AccessShareLock);
	bool found;

	catalog_scan_seek(rows, "invalidation_version_id_idx", ForwardScanDirection, 0, NULL);
	found = catalog_scan_next(rows);
	catalog_scan_close(rows);
	return found;
}

RangeSet *
batch_state_read_invalidations(int32 version_id)
{
	if (!any_invalidations())
		return rangeset_create();
	return ranges_in_rows(
		catalog_run("SELECT range_start, range_end FROM incr.invalidation" OF_THE_VERSION,
					SQL_ARGS(ARG_INT(version_id))));
}

RangeSet *
batch_state_take_invalidations(int32 version_id)
{
	if (!any_invalidations())
		return rangeset_create();
	return ranges_in_rows(
		catalog_run("WITH taken AS (DELETE FROM incr.invalidation" OF_THE_VERSION " RETURNING *),"
					" copies AS (INSERT INTO incr.invalidation (version_id, range_start, range_end)"
					"  SELECT m.version_id, range_start, range_end"
					"  FROM taken JOIN incr.model m USING (model_id)"
					"  WHERE m.version_id <> $1 AND m.version_state <> 'retired')"
					" SELECT range_start, range_end FROM taken",
					SQL_ARGS(ARG_INT(version_id))));
}
