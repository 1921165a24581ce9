/*
 * instrument.c
 *	  Measuring what one step of a run reads and writes.
 *
 * Buffers and WAL come from the server's own counters, which include those of parallel workers.
 * Rows and partitions come from the executor, which is asked to count rows but not to time them.
 *
 * That takes executor hooks.  We could instrument the QueryDesc of our own queries, but REFRESH
 * MATERIALIZED VIEW makes its own, and a materialized view would then show no rows read.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/memutils.h"

#include "instrument/instrument.h"
#include "instrument/plan_scans.h"
#include "slice/range.h"

typedef struct StepInstrumentation
{
	const Model *model;
	MemoryContext context;
	ResourceUsage usage;
	BufferUsage buffers; /* these two as they were at the start */
	WalUsage wal;
	List *roots;   /* OIDs of the partitioned sources that were met */
	List *scanned; /* and of their partitions that were scanned */

	/* On the axis of the event time; least is AXIS_END until there is one. */
	TimePoint least;
	TimePoint greatest;
	Oid time_type;

	/* Of a history; infinite until they are known. */
	double high_water_mark;
	double least_arrival;
} StepInstrumentation;

static StepInstrumentation *current;
static ExecutorStart_hook_type next_start_hook;
static ExecutorEnd_hook_type next_end_hook;

/* A Query tree of ours, or that of a materialized view; not SQL that we or a user's hook run. */
static bool
is_measured(const QueryDesc *query)
{
	return current != NULL && query->operation == CMD_SELECT &&
		   (query->dest->mydest == DestNone || query->dest->mydest == DestTransientRel);
}

static void
start_counting(QueryDesc *query, int flags)
{
	if (is_measured(query))
		query->instrument_options |= INSTRUMENT_ROWS;
	next_start_hook(query, flags);
}

static List *
append_oid(List *relids, Oid relid)
{
	MemoryContext context = MemoryContextSwitchTo(current->context);

	relids = lappend_oid(relids, relid);
	MemoryContextSwitchTo(context);
	return relids;
}

static void
count_scan(const TableScan *scan)
{
	const Instrumentation *counts = scan->node->instrument;

	if (counts == NULL || scan->root == current->model->relid ||
		(counts->nloops == 0 && !counts->running))
		return;
	current->usage.rows_read +=
		(int64) (counts->ntuples + counts->tuplecount + counts->nfiltered1 + counts->nfiltered2);
	if (scan->is_partition)
		current->scanned = append_oid(current->scanned, scan->relid);
}

static void
count_query(const QueryDesc *query)
{
	ListCell *cell;

	foreach (cell, plan_scans_list(query))
		count_scan(lfirst(cell));
	list_sort(current->scanned, list_oid_cmp);
	list_deduplicate_oid(current->scanned);

	foreach (cell, plan_scans_partitioned_roots(query))
	{
		Oid root = lfirst_oid(cell);

		if (root == current->model->relid || list_member_oid(current->roots, root))
			continue;
		current->roots = append_oid(current->roots, root);
		current->usage.partitions += plan_scans_count_partitions(root);
	}
}

static void
end_counting(QueryDesc *query)
{
	if (is_measured(query))
	{
		MemoryContext context = MemoryContextSwitchTo(query->estate->es_query_cxt);

		count_query(query);
		MemoryContextSwitchTo(context);
	}
	next_end_hook(query);
}

/* Not at start-up, so that sessions which only write to sources go without. */
static void
install_hooks(void)
{
	if (next_start_hook != NULL)
		return;
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	next_end_hook = ExecutorEnd_hook != NULL ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorStart_hook = start_counting;
	ExecutorEnd_hook = end_counting;
}

/* This works outside a transaction. */
static TimestampTz
instant_of(TimePoint point)
{
	struct pg_tm wall;
	fsec_t fraction;
	int offset;

	if (current->time_type == TIMESTAMPTZOID ||
		timestamp2tm(point, NULL, &wall, &fraction, NULL, NULL) != 0)
		return point;
	offset = DetermineTimeZoneOffset(&wall, pg_tzset(current->model->options.timezone));
	return point + offset * USECS_PER_SEC;
}

ResourceUsage
instrument_read(void)
{
	ResourceUsage usage = current->usage;

	usage.buffers_hit = pgBufferUsage.shared_blks_hit - current->buffers.shared_blks_hit;
	usage.buffers_read = pgBufferUsage.shared_blks_read - current->buffers.shared_blks_read;
	usage.wal_bytes = (int64) (pgWalUsage.wal_bytes - current->wal.wal_bytes);
	usage.partitions_scanned = list_length(current->scanned);
	if (current->least != AXIS_END)
		resource_usage_add(&usage,
						   &(ResourceUsage){.has_times = true,
											.min_event_time = instant_of(current->least),
											.max_event_time = instant_of(current->greatest)});
	usage.has_late_by = isfinite(current->high_water_mark - current->least_arrival);
	usage.late_by =
		usage.has_late_by ? Max(0, current->high_water_mark - current->least_arrival) : 0;
	return usage;
}

ResourceUsage
instrument_measure(const Model *model, void (*function)(void *arg), void *arg)
{
	StepInstrumentation *outer = current;
	MemoryContext context = CurrentMemoryContext;
	StepInstrumentation own = {.model = model,
							   .context = AllocSetContextCreate(
								   context, "incrmodel instrumentation", ALLOCSET_SMALL_SIZES),
							   .buffers = pgBufferUsage,
							   .wal = pgWalUsage,
							   .least = AXIS_END,
							   .greatest = AXIS_START,
							   .high_water_mark = get_float8_infinity(),
							   .least_arrival = get_float8_infinity()};
	ResourceUsage usage;

	install_hooks();
	current = &own;
	PG_TRY();
	{
		function(arg);
		MemoryContextSwitchTo(own.context);
		usage = instrument_read();
		MemoryContextSwitchTo(context);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
	MemoryContextDelete(own.context);
	return usage;
}

void
instrument_note_time(TupleTableSlot *row, AttrNumber column, Oid type)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);
	TimePoint point = axis_from_datum(value, isnull, type);

	if (current == NULL || point == AXIS_END)
		return;
	current->least = Min(current->least, point);
	current->greatest = Max(current->greatest, point);
	current->time_type = type;
}

void
instrument_note_arrival(double position)
{
	if (current != NULL && isfinite(position))
		current->least_arrival = Min(current->least_arrival, position);
}

void
instrument_note_mark(double position)
{
	if (current != NULL)
		current->high_water_mark = position;
}

void
instrument_note(const ResourceUsage *usage)
{
	if (current != NULL)
		resource_usage_add(&current->usage, usage);
}

void
instrument_forget_partitions(void)
{
	if (current == NULL)
		return;
	current->roots = current->scanned = NIL;
	current->usage.partitions = 0;
}
