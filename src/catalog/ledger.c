/*
 * ledger.c
 *	  Which slices of a model are built.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/direct.h"
#include "catalog/ledger.h"
#include "util/scope.h"

#define WITHIN " WHERE model_id = $1 AND range_end > $2 AND range_end <= $3"
#define RANGE_ARGS(model_id, range)                                                                \
	ARG_INT(model_id), ARG_TIME((range).start), ARG_TIME((range).end)

/* The leading columns of incr.ledger. */
enum
{
	COLUMN_MODEL,
	COLUMN_START,
	COLUMN_END,
	COLUMN_STATUS,
	COLUMN_BATCHES,
	COLUMN_ROWS,
};

static const char *const status_names[] = {
	[LEDGER_BUILT] = "built",
	[LEDGER_FAILED] = "failed",
	[LEDGER_CHANGED] = "changed",
	[LEDGER_INVALIDATED] = "invalidated",
};

static TimeRange
range_in_row(const SqlResult *result, uint64 row)
{
	return (TimeRange){DatumGetTimestampTz(sql_datum(result, row, 1)),
					   DatumGetTimestampTz(sql_datum(result, row, 2))};
}

static RangeSet *
ranges_in_rows(const SqlResult *result)
{
	RangeSet *ranges = rangeset_create();

	for (uint64 row = 0; row < result->count; row++)
		rangeset_add(ranges, range_in_row(result, row));
	return ranges;
}

static void
add_to_summary(LedgerSummary *summary, const Datum *values)
{
	TimeRange range = {DatumGetTimestampTz(values[COLUMN_START]),
					   DatumGetTimestampTz(values[COLUMN_END])};
	char *name = TextDatumGetCString(values[COLUMN_STATUS]);

	for (int status = 0; status < LEDGER_STATUSES; status++)
	{
		if (strcmp(name, status_names[status]) == 0)
			rangeset_add(summary->ranges[status], range);
	}
	pfree(name);
	rangeset_add(summary->known, range);
	summary->row_count += DatumGetInt64(values[COLUMN_ROWS]);
	if (DatumGetInt64(values[COLUMN_BATCHES]) > 0)
		summary->first = Min(summary->first, range.start);
}

/* Below the executor, since even a run with nothing to do reads every entry. */
LedgerSummary *
ledger_summarize(int32 model_id)
{
	LedgerSummary *summary = palloc0(sizeof(LedgerSummary));
	Relation table = direct_open("ledger", AccessShareLock);
	Datum *values = palloc(RelationGetNumberOfAttributes(table) * sizeof(Datum));
	bool *nulls = palloc(RelationGetNumberOfAttributes(table) * sizeof(bool));
	Snapshot snapshot;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	summary->known = rangeset_create();
	summary->first = AXIS_END;
	for (int status = 0; status < LEDGER_STATUSES; status++)
		summary->ranges[status] = rangeset_create();

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	ScanKeyInit(&key, COLUMN_MODEL + 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(model_id));
	scan = systable_beginscan(table, catalog_relation("ledger_pkey"), true, snapshot, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		heap_deform_tuple(row, RelationGetDescr(table), values, nulls);
		add_to_summary(summary, values);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, NoLock);
	return summary;
}

RangeSet *
ledger_settled(int32 model_id, const Calendar *calendar, Interval grace)
{
	Scope scope = scope_enter_settings();
	SqlResult *result;

	scope_set("timezone", calendar->zone != NULL ? pg_get_timezone_name(calendar->zone) : "UTC");
	result = catalog_run(
		"SELECT lower(range), upper(range) FROM"
		" (SELECT unnest(range_agg(tstzrange(range_start, least(range_end, as_of - $2)))) AS range"
		"  FROM incr.ledger WHERE model_id = $1 AND range_start < as_of - $2) s",
		SQL_ARGS(ARG_INT(model_id), ARG(INTERVALOID, IntervalPGetDatum(&grace))));
	scope_leave(scope);
	return ranges_in_rows(result);
}

int64
ledger_row_count(int32 model_id, TimeRange range)
{
	SqlResult *result = catalog_run("SELECT sum(row_count)::bigint FROM incr.ledger" WITHIN,
									SQL_ARGS(RANGE_ARGS(model_id, range)));

	return DatumGetInt64(sql_datum(result, 0, 1));
}

TimePoint
ledger_latest_batch(int32 model_id)
{
	SqlResult *result = catalog_run("SELECT range_start FROM incr.ledger WHERE model_id = $1"
									" AND row_count > 0 AND batches > 0"
									" ORDER BY range_end DESC LIMIT 1",
									SQL_ARGS(ARG_INT(model_id)));

	return result->count > 0 ? DatumGetTimestampTz(sql_datum(result, 0, 1)) : AXIS_END;
}

/* Cut the entry that straddles a point in two. */
static void
split_at(int32 model_id, const Calendar *calendar, TimePoint point)
{
	SqlResult *result;
	TimeRange entry;
	bool counted;

	if (point == AXIS_START || point == DT_NOEND)
		return;
	result = catalog_run("SELECT range_start, range_end, batches > 0 FROM incr.ledger"
						 " WHERE model_id = $1 AND range_end > $2 ORDER BY range_end LIMIT 1",
						 SQL_ARGS(ARG_INT(model_id), ARG_TIME(point)));
	if (result->count == 0 || (entry = range_in_row(result, 0)).start >= point)
		return;

	counted = DatumGetBool(sql_datum(result, 0, 3));
	catalog_run(
		"WITH later AS (UPDATE incr.ledger SET range_start = $4, batches = $6"
		"  WHERE model_id = $1 AND range_end = $3 RETURNING *)"
		" INSERT INTO incr.ledger"
		" SELECT $1, $2, $4, status, $5, 0, run_id, as_of, finished_at, duration, error FROM later",
		SQL_ARGS(
			RANGE_ARGS(model_id, entry), ARG_TIME(point),
			ARG_BIGINT(counted ? calendar_count(calendar, (TimeRange){entry.start, point}) : 0),
			ARG_BIGINT(counted ? calendar_count(calendar, (TimeRange){point, entry.end}) : 0)));
}

static void
isolate(int32 model_id, const Calendar *calendar, TimeRange range)
{
	split_at(model_id, calendar, range.start);
	split_at(model_id, calendar, range.end);
}

void
ledger_erase(int32 model_id, const Calendar *calendar, TimeRange range)
{
	isolate(model_id, calendar, range);
	catalog_run("DELETE FROM incr.ledger" WITHIN, SQL_ARGS(RANGE_ARGS(model_id, range)));
}

void
ledger_record(int32 model_id, const Calendar *calendar, const LedgerEntry *entry)
{
	Interval duration = {.time = entry->duration};
	int64 row_count = entry->error ? ledger_row_count(model_id, entry->range) : entry->row_count;

	ledger_erase(model_id, calendar, entry->range);
	catalog_run("INSERT INTO incr.ledger VALUES ($1, $2, $3, $4, $5, $6, $7, $8, "
				"clock_timestamp(), $9, $10)",
				SQL_ARGS(RANGE_ARGS(model_id, entry->range),
						 ARG_TEXT(status_names[entry->error ? LEDGER_FAILED : LEDGER_BUILT]),
						 ARG_BIGINT(entry->batches), ARG_BIGINT(row_count),
						 ARG_BIGINT(entry->run_id), ARG_TIME(entry->as_of),
						 ARG(INTERVALOID, IntervalPGetDatum(&duration)), ARG_TEXT(entry->error)));
}

void
ledger_mark(int32 model_id, const Calendar *calendar, TimeRange range, LedgerStatus status)
{
	isolate(model_id, calendar, range);
	catalog_run("UPDATE incr.ledger SET status = $4" WITHIN " AND status = 'built'",
				SQL_ARGS(RANGE_ARGS(model_id, range), ARG_TEXT(status_names[status])));
}

void
ledger_adjust_row_count(int32 model_id, int64 change)
{
	if (change != 0)
		catalog_run("UPDATE incr.ledger SET row_count = row_count + $2 WHERE model_id = $1",
					SQL_ARGS(ARG_INT(model_id), ARG_BIGINT(change)));
}

void
ledger_invalidate(int32 identity, TimeRange range)
{
	catalog_run("INSERT INTO incr.invalidation SELECT model_id, $2, $3 FROM incr.model"
				" WHERE identity = $1 AND standing <> 'retired'",
				SQL_ARGS(RANGE_ARGS(identity, range)));
}

RangeSet *
ledger_take_invalidations(int32 model_id, bool peek)
{
	return ranges_in_rows(catalog_run(
		peek ? "SELECT range_start, range_end FROM incr.invalidation WHERE model_id = $1"
			 : "DELETE FROM incr.invalidation WHERE model_id = $1 RETURNING range_start, range_end",
		SQL_ARGS(ARG_INT(model_id))));
}

void
ledger_move_invalidations(int32 from_id, int32 to_id)
{
	catalog_run("UPDATE incr.invalidation SET model_id = $2 WHERE model_id = $1",
				SQL_ARGS(ARG_INT(from_id), ARG_INT(to_id)));
}
