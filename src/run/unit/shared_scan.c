/*
 * shared_scan.c
 *	  Computing many batches with one query, and writing them one by one.
 *
 * This is for sources that cannot be read by time.  The rows wait in a file that outlives the
 * steps, sorted by the number of their unit, which is their last column.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "instrument/instrument.h"
#include "run/step.h"
#include "run/unit/shared_scan.h"
#include "run/unit/unit.h"
#include "util/compat.h"
#include "util/sort.h"

typedef struct SharedScan
{
	MemoryContext context;
	const Unit *units;
	TupleDesc columns;
	TupleDesc desc; /* those and the unit */
	AttrNumber time_column;
	Oid time_type;
	Tuplestorestate *store;
	TupleTableSlot *next; /* read, and not yet handed out; or empty */
	const Unit *served;	  /* the last whose rows were asked for */

	/* While it is filled. */
	const CompiledModel *compiled;
	const Unit **by_time; /* the units that are batches */
	int batch_count;
	Sorter *sorter;
} SharedScan;

static int
compare_starts(const void *a, const void *b)
{
	TimePoint left = (*(const Unit *const *) a)->range.start;
	TimePoint right = (*(const Unit *const *) b)->range.start;

	return (left > right) - (left < right);
}

static int
compare_time_to_unit(const void *time, const void *unit)
{
	TimePoint point = *(const TimePoint *) time;
	TimeRange range = (*(const Unit *const *) unit)->range;

	return (point >= range.end) - (point < range.start);
}

static void
sort_row(TupleTableSlot *row, void *arg)
{
	SharedScan *scan = arg;
	TupleTableSlot *input = scan->sorter->input;
	int width = scan->desc->natts - 1;
	TimePoint time = compiled_time_of(scan->compiled, row);
	const Unit **unit =
		bsearch(&time, scan->by_time, scan->batch_count, sizeof(Unit *), compare_time_to_unit);

	if (unit == NULL)
		return;
	sorter_fill(scan->sorter, row, NIL);
	input->tts_values[width] = Int32GetDatum((int32) (*unit - scan->units));
	input->tts_isnull[width] = false;

	/* A pointer into the source's toast table would not last past this step. */
	for (int i = 0; i < width; i++)
	{
		struct varlena *value = (struct varlena *) DatumGetPointer(input->tts_values[i]);

		if (TupleDescAttr(scan->desc, i)->attlen == -1 && !input->tts_isnull[i] &&
			VARATT_IS_EXTERNAL(value))
			input->tts_values[i] = PointerGetDatum(detoast_external_attr(value));
	}
	sorter_put(scan->sorter);
}

static void
describe(SharedScan *scan, TupleDesc columns)
{
	MemoryContext context = MemoryContextSwitchTo(scan->context);

	scan->columns = CreateTupleDescCopy(columns);
	scan->desc = CreateTemplateTupleDesc(columns->natts + 1);
	for (int i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(scan->desc, (AttrNumber) i, columns, (AttrNumber) i);
	TupleDescInitEntry(scan->desc, (AttrNumber) scan->desc->natts, "unit", INT4OID, -1, 0);
	scan->next = MakeSingleTupleTableSlot(scan->desc, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(context);
}

static void
fill(RunState *run, void *arg)
{
	SharedScan *scan = arg;
	RangeSet *ranges = rangeset_create();
	Slice slice = {0};
	TupleTableSlot *row;

	tuplestore_clear(scan->store);
	scan->compiled = model_compile(run->model, &run->macro_values);
	describe(scan, scan->compiled->query->columns);
	scan->time_column = scan->compiled->time.column;
	scan->time_type = scan->compiled->time_type;
	for (int i = 0; i < scan->batch_count; i++)
		rangeset_add(ranges, scan->by_time[i]->range);
	slice.ranges = rangeset_coarsen(ranges, RANGES_IN_A_QUERY);

	scan->sorter = sorter_create(scan->desc, list_make1_int(scan->desc->natts));
	sql_scan_tree(compiled_restrict(scan->compiled, slice), NULL, sort_row, scan);
	while ((row = sorter_next(scan->sorter)) != NULL)
		tuplestore_puttupleslot(scan->store, row);
	sorter_free(scan->sorter);
	tracking_record_state(scan->compiled);
}

/* Rows of earlier units are passed over: those units failed before they had taken them all. */
static Rows *
fetch(const Unit *unit, void *arg)
{
	SharedScan *scan = arg;
	int width = scan->desc->natts - 1;
	TupleDesc columns = scan->columns;
	Rows *rows;

	/* Its step is being tried again, and the file has moved on. */
	if (scan->served == unit)
		return NULL;
	scan->served = unit;

	rows = rows_create(columns);
	for (;; ExecClearTuple(scan->next))
	{
		MemoryContext context = MemoryContextSwitchTo(scan->context);
		bool more =
			!TupIsNull(scan->next) || tuplestore_gettupleslot(scan->store, true, true, scan->next);
		int32 number;

		MemoryContextSwitchTo(context);
		CHECK_FOR_INTERRUPTS();
		if (!more)
			return rows;
		slot_getallattrs(scan->next);
		number = DatumGetInt32(scan->next->tts_values[width]);
		if (number > unit - scan->units)
			return rows;
		if (number < unit - scan->units)
			continue;
		instrument_note_time(scan->next, scan->time_column, scan->time_type);
		tuplestore_putvalues(rows->store, columns, scan->next->tts_values, scan->next->tts_isnull);
	}
}

/* False if the query failed, on rows of some batch. */
static bool
run_from_one_scan(RunState *run, const Unit *units, int count)
{
	SharedScan scan = {.units = units};
	MemoryContext context;
	ErrorData *error = NULL;
	bool is_shared;
	bool done;

	scan.context =
		AllocSetContextCreate(run->context, "incrmodel shared scan", ALLOCSET_DEFAULT_SIZES);
	context = MemoryContextSwitchTo(scan.context);
	scan.store = tuplestore_begin_heap(false, run->mode->commits, work_mem);
	scan.by_time = palloc(count * sizeof(Unit *));
	for (int i = 0; i < count; i++)
	{
		if (units[i].kind == UNIT_BATCH)
			scan.by_time[scan.batch_count++] = &units[i];
	}
	qsort(scan.by_time, scan.batch_count, sizeof(Unit *), compare_starts);

	is_shared = scan.batch_count > 1;
	if (is_shared)
		error = step_retry(run, fill, &scan, sizeof(scan));
	for (int i = 0; error == NULL && i < count; i++)
		unit_run(run, &units[i], is_shared ? fetch : NULL, &scan);
	done = error == NULL || unit_failure_stops_run(run, error);

	tuplestore_end(scan.store);
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scan.context);
	return done;
}

void
shared_scan_run_units(RunState *run, const Unit *units, int count)
{
	if (run->counters->stopped || run_from_one_scan(run, units, count))
		return;
	shared_scan_run_units(run, units, count / 2);
	shared_scan_run_units(run, units + count / 2, count - count / 2);
}
