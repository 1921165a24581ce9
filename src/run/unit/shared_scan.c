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
#include "run/run.h"
#include "util/compat.h"
#include "util/sort.h"

typedef struct Spool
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
} Spool;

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
	Spool *spool = arg;
	TupleTableSlot *input = spool->sorter->input;
	int width = spool->desc->natts - 1;
	TimePoint time = compiled_time_of(spool->compiled, row);
	const Unit **unit =
		bsearch(&time, spool->by_time, spool->batch_count, sizeof(Unit *), compare_time_to_unit);

	if (unit == NULL)
		return;
	sorter_fill(spool->sorter, row, NIL);
	input->tts_values[width] = Int32GetDatum((int32) (*unit - spool->units));
	input->tts_isnull[width] = false;

	/* A pointer into the source's toast table would not last past this step. */
	for (int i = 0; i < width; i++)
	{
		struct varlena *value = (struct varlena *) DatumGetPointer(input->tts_values[i]);

		if (TupleDescAttr(spool->desc, i)->attlen == -1 && !input->tts_isnull[i] &&
			VARATT_IS_EXTERNAL(value))
			input->tts_values[i] = PointerGetDatum(detoast_external_attr(value));
	}
	sorter_put(spool->sorter);
}

static void
describe(Spool *spool, TupleDesc columns)
{
	MemoryContext context = MemoryContextSwitchTo(spool->context);

	spool->columns = CreateTupleDescCopy(columns);
	spool->desc = CreateTemplateTupleDesc(columns->natts + 1);
	for (int i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(spool->desc, (AttrNumber) i, columns, (AttrNumber) i);
	TupleDescInitEntry(spool->desc, (AttrNumber) spool->desc->natts, "unit", INT4OID, -1, 0);
	spool->next = MakeSingleTupleTableSlot(spool->desc, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(context);
}

static void
fill(RunState *run, void *arg)
{
	Spool *spool = arg;
	RangeSet *ranges = rangeset_create();
	Slice slice = {0};
	TupleTableSlot *row;

	tuplestore_clear(spool->store);
	spool->compiled = model_compile(run->model, &run->macro_values);
	describe(spool, spool->compiled->query->columns);
	spool->time_column = spool->compiled->time.column;
	spool->time_type = spool->compiled->time_type;
	for (int i = 0; i < spool->batch_count; i++)
		rangeset_add(ranges, spool->by_time[i]->range);
	slice.ranges = rangeset_coarsen(ranges, RANGES_IN_A_QUERY);

	spool->sorter = sorter_create(spool->desc, list_make1_int(spool->desc->natts));
	sql_scan_tree(compiled_restrict(spool->compiled, slice), NULL, sort_row, spool);
	while ((row = sorter_next(spool->sorter)) != NULL)
		tuplestore_puttupleslot(spool->store, row);
	sorter_free(spool->sorter);
	tracking_record_state(spool->compiled);
}

/* Rows of earlier units are passed over: those units failed before they had taken them all. */
static Rows *
fetch(const Unit *unit, void *arg)
{
	Spool *spool = arg;
	int width = spool->desc->natts - 1;
	TupleDesc columns = spool->columns;
	Rows *rows;

	/* Its step is being tried again, and the file has moved on. */
	if (spool->served == unit)
		return NULL;
	spool->served = unit;

	rows = rows_create(columns);
	for (;; ExecClearTuple(spool->next))
	{
		MemoryContext context = MemoryContextSwitchTo(spool->context);
		bool more = !TupIsNull(spool->next) ||
					tuplestore_gettupleslot(spool->store, true, true, spool->next);
		int32 number;

		MemoryContextSwitchTo(context);
		CHECK_FOR_INTERRUPTS();
		if (!more)
			return rows;
		slot_getallattrs(spool->next);
		number = DatumGetInt32(spool->next->tts_values[width]);
		if (number > unit - spool->units)
			return rows;
		if (number < unit - spool->units)
			continue;
		instrument_note_time(spool->next, spool->time_column, spool->time_type);
		tuplestore_putvalues(rows->store, columns, spool->next->tts_values,
							 spool->next->tts_isnull);
	}
}

/* False if the query failed, on rows of some batch. */
static bool
run_from_spool(RunState *run, const Unit *units, int count)
{
	Spool spool = {.units = units};
	MemoryContext context;
	ErrorData *error = NULL;
	bool spooled;
	bool done;

	spool.context = AllocSetContextCreate(run->context, "incrmodel spool", ALLOCSET_DEFAULT_SIZES);
	context = MemoryContextSwitchTo(spool.context);
	spool.store = tuplestore_begin_heap(false, run->host->commits, work_mem);
	spool.by_time = palloc(count * sizeof(Unit *));
	for (int i = 0; i < count; i++)
	{
		if (units[i].kind == UNIT_BATCH)
			spool.by_time[spool.batch_count++] = &units[i];
	}
	qsort(spool.by_time, spool.batch_count, sizeof(Unit *), compare_starts);

	spooled = spool.batch_count > 1;
	if (spooled)
		error = step_retry(run, fill, &spool, sizeof(spool));
	for (int i = 0; error == NULL && i < count; i++)
		unit_run(run, &units[i], spooled ? fetch : NULL, &spool);
	done = error == NULL || unit_failure_stops_run(run, error);

	tuplestore_end(spool.store);
	MemoryContextSwitchTo(context);
	MemoryContextDelete(spool.context);
	return done;
}

void
shared_scan_run_units(RunState *run, const Unit *units, int count)
{
	if (run->counters->stopped || run_from_spool(run, units, count))
		return;
	shared_scan_run_units(run, units, count / 2);
	shared_scan_run_units(run, units + count / 2, count - count / 2);
}
