/*
 * statistics.c
 *	  What the server has counted of a table's rows, and analyzing it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "relation/statistics.h"
#include "util/scope.h"

#define SAMPLE_ROWS_PER_TARGET 300
#define CHEAP_SHARE 0.005
#define LEAST_TARGET 5
#define ORDERED_CORRELATION 0.99

static int64
read_counter(PGFunction counter, Oid relid)
{
	return DatumGetInt64(DirectFunctionCall1(counter, ObjectIdGetDatum(relid)));
}

RowCounters
statistics_counters(Oid relid)
{
	const PgStat_StatTabEntry *entry = pgstat_fetch_stat_tabentry(relid);

	if (entry == NULL)
		return (RowCounters){0};
	return (RowCounters){entry->tuples_inserted + entry->tuples_updated + entry->tuples_deleted,
						 read_counter(pg_stat_get_live_tuples, relid)};
}

int64
statistics_unreported(Oid relid)
{
	return read_counter(pg_stat_get_xact_tuples_inserted, relid) +
		   read_counter(pg_stat_get_xact_tuples_updated, relid) +
		   read_counter(pg_stat_get_xact_tuples_deleted, relid);
}

double
statistics_rows(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	double rows;

	if (!HeapTupleIsValid(row))
		return 0;
	rows = ((Form_pg_class) GETSTRUCT(row))->reltuples;
	ReleaseSysCache(row);
	return Max(rows, 0);
}

bool
statistics_show_order(Oid relid, AttrNumber column)
{
	HeapTuple row = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relid), Int16GetDatum(column),
									BoolGetDatum(false));
	bool ordered = false;
	AttStatsSlot slot;

	if (!HeapTupleIsValid(row))
		return false;
	if (get_attstatsslot(&slot, row, STATISTIC_KIND_CORRELATION, InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		ordered = slot.numbers[0] >= ORDERED_CORRELATION;
		free_attstatsslot(&slot);
	}
	ReleaseSysCache(row);
	return ordered;
}

/* Before version 18, the command ANALYZE cannot leave a table's partitions out. */
void
statistics_gather(Oid relid)
{
	VacuumParams parameters = {.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED,
							   .log_min_duration = -1};

	analyze_rel(relid, NULL, &parameters, NIL, true, NULL);
	CommandCounterIncrement();
}

void
statistics_gather_cheaply(Oid relid, double rows)
{
	double target = Max(rows * CHEAP_SHARE / SAMPLE_ROWS_PER_TARGET, LEAST_TARGET);
	SavedContext scope = scope_enter_settings();

	if (target < default_statistics_target)
		scope_set("default_statistics_target", psprintf("%d", (int) target));
	statistics_gather(relid);
	scope_leave(scope);
}
