/*
 * harvest.c
 *	  Adding up what changed in one source, during a claim.
 *
 * Values go through a set, which drops repeats and thins times, and from there to rows that can
 * spill to disk whenever the set outgrows work_mem.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/harvest.h"

/* The set's buffer is one allocation. */
#define SET_MAX_KB (256 * 1024)

/* Further changes are taken by their noted columns alone. */
#define MAX_DETAILS 100000

Harvest *
harvest_create(const Source *source, int64 grain)
{
	Harvest *harvest = palloc0(sizeof(Harvest));

	harvest->changes.source = source;
	harvest->context = CurrentMemoryContext;
	harvest->has_shape = source->records_events
							 ? noteshape_init_events(&harvest->shape, source->relid, source->noted)
							 : noteshape_init(&harvest->shape, source->relid, source->noted,
											  source->noted_is_time ? grain : 0);
	harvest->has_detail = harvest->has_shape && source_has_further_details(source) &&
						  noteshape_init(&harvest->detail, source->relid, source->detailed, 0);
	return harvest;
}

void
harvest_everything(Harvest *harvest, const char *reason)
{
	if (harvest->changes.everything == NULL)
		harvest->changes.everything =
			psprintf("%s %s", sql_relation_name(harvest->changes.source->relid), reason);
}

static void
add_range(Harvest *harvest, TimeRange range)
{
	if (harvest->changes.ranges == NULL)
		harvest->changes.ranges = rangeset_create();
	rangeset_add(harvest->changes.ranges, range);
}

void
harvest_bounds(Harvest *harvest, TimeRange bounds, const char *reason)
{
	bool open_start = bounds.start == DT_NOBEGIN;
	bool open_end = bounds.end == DT_NOEND;

	if (!harvest->changes.source->noted_is_time || (open_start && open_end))
	{
		harvest_everything(harvest, reason);
		return;
	}
	add_range(harvest, (TimeRange){Max(bounds.start, AXIS_START), Min(bounds.end, AXIS_END)});
	if (open_start || open_end)
		add_range(harvest, RANGE_UNDATED);
}

static TupleDesc
describe_noted(const Source *source, const List *columns)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns) + source->records_events);
	Relation table = table_open(source->relid, AccessShareLock);
	ListCell *cell;

	foreach (cell, columns)
		TupleDescCopyEntry(desc, (AttrNumber) (foreach_current_index(cell) + 1),
						   RelationGetDescr(table), (AttrNumber) lfirst_int(cell));
	if (source->records_events)
		TupleDescInitEntry(desc, (AttrNumber) desc->natts, "event", CHAROID, -1, 0);
	table_close(table, NoLock);
	return desc;
}

static void
store_values(Datum *values, bool *nulls, void *arg)
{
	Rows *rows = arg;

	tuplestore_putvalues(rows->store, rows->desc, values, nulls);
}

static void
store_packed(const char *data, int size, void *arg)
{
	Harvest *harvest = arg;

	noteset_unpack(&harvest->shape, data, size, store_values, harvest->changes.notes);
}

static void
empty_set(Harvest *harvest)
{
	const Source *source = harvest->changes.source;

	if (harvest->changes.notes == NULL)
		harvest->changes.notes = rows_create(describe_noted(source, source->noted));
	noteset_pack(harvest->set, store_packed, harvest);
	MemoryContextReset(harvest->set_context);
	harvest->set = NULL;
}

/* The set, with room for more. */
static NoteSet *
open_set(Harvest *harvest)
{
	if (harvest->set_context == NULL)
		harvest->set_context =
			AllocSetContextCreate(harvest->context, "incrmodel claim", ALLOCSET_DEFAULT_SIZES);
	else if (MemoryContextMemAllocated(harvest->set_context, false) / 1024 >
			 (Size) Min(work_mem, SET_MAX_KB))
		empty_set(harvest);

	if (harvest->set == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(harvest->set_context);

		harvest->set = noteset_create(&harvest->shape);
		MemoryContextSwitchTo(context);
	}
	return harvest->set;
}

static void
add_values(Datum *values, bool *nulls, void *arg)
{
	if (!noteset_add(open_set(arg), values, nulls))
		harvest_everything(arg, "had a change with a value too large to note");
}

static void
add_details(Datum *values, bool *nulls, void *arg)
{
	Changes *changes = &((Harvest *) arg)->changes;

	if (changes->details == NULL)
		changes->details = rows_create(describe_noted(changes->source, changes->source->detailed));
	if (rows_count(changes->details) < MAX_DETAILS)
		store_values(values, nulls, changes->details);
	else
		add_values(values, nulls, arg);
}

/* A history never recomputes everything, so it wants the notes that there are. */
static bool
notes_are_moot(const Changes *changes)
{
	return changes->everything != NULL && !changes->source->ignores_deletes &&
		   !changes->source->records_events;
}

void
harvest_note(Harvest *harvest, const Note *note)
{
	if (notes_are_moot(&harvest->changes))
		return;
	if (note->kind == NOTE_VALUES)
	{
		if (harvest->has_detail &&
			noteset_unpack(&harvest->detail, note->data, note->size, add_details, harvest))
			return;
		if (!harvest->has_shape ||
			!noteset_unpack(&harvest->shape, note->data, note->size, add_values, harvest))
			harvest_everything(harvest, "had changes noted for other columns");
	}
	else if (note->since != DT_NOBEGIN && harvest->changes.source->noted_is_time)
		add_range(harvest, (TimeRange){note->since, AXIS_END});
	else
		harvest_everything(harvest, pnstrdup(note->data, note->size));
}

static bool
find_noted(const Harvest *harvest, Relation leaf, AttrNumber *columns)
{
	const Source *source = harvest->changes.source;

	for (int i = 0; harvest->has_shape && i < list_length(source->noted); i++)
	{
		columns[i] =
			noteshape_find_column(source->relid, (AttrNumber) list_nth_int(source->noted, i),
								  RelationGetRelid(leaf), RelationGetDescr(leaf));
		if (columns[i] == InvalidAttrNumber)
			return false;
	}
	return harvest->has_shape;
}

/* TRIGGER on the source lets a role see each row that is written to it, so no policy applies. */
void
harvest_rows(Harvest *harvest, Oid relid)
{
	Relation leaf = table_open(relid, NoLock);
	AttrNumber columns[NOTESHAPE_MAX_COLUMNS];
	bool can_note = find_noted(harvest, leaf, columns);
	TupleTableSlot *row = table_slot_create(leaf, NULL);
	TableScanDesc scan;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	scan = table_beginscan(leaf, GetActiveSnapshot(), 0, NULL);
	while (harvest->changes.everything == NULL &&
		   table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (!can_note || !noteset_add_row(open_set(harvest), row, columns, ROW_INSERTED))
			harvest_everything(harvest, "has a new partition or child");
	}
	table_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(row);
	table_close(leaf, NoLock);
}

Changes *
harvest_finish(Harvest *harvest)
{
	Changes *changes = &harvest->changes;

	if (notes_are_moot(changes))
	{
		if (changes->notes != NULL)
			rows_free(changes->notes);
		if (changes->details != NULL)
			rows_free(changes->details);
		changes->notes = changes->details = NULL;
		changes->ranges = NULL;
	}
	else if (harvest->set != NULL)
		empty_set(harvest);
	if (harvest->set_context != NULL)
		MemoryContextDelete(harvest->set_context);

	/* The noted columns may be all that it takes to find the keys. */
	if (changes->source->detailed != NIL && !source_has_further_details(changes->source))
	{
		changes->details = changes->notes;
		changes->notes = NULL;
	}
	return changes->everything || changes->notes || changes->details || changes->ranges ? changes
																						: NULL;
}
