/*
 * tally.c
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

#include "capture/tally.h"

/* The set's buffer is one allocation. */
#define SET_MAX_KB (256 * 1024)

/* Further changes are taken by their noted columns alone. */
#define MAX_DETAILS 100000

Tally *
tally_create(const Source *source, int64 grain)
{
	Tally *tally = palloc0(sizeof(Tally));

	tally->changes.source = source;
	tally->context = CurrentMemoryContext;
	tally->has_shape =
		shape_init(&tally->shape, source->relid, source->noted, source->noted_is_time ? grain : 0);
	tally->has_detail = tally->has_shape && source_has_further_details(source) &&
						shape_init(&tally->detail, source->relid, source->detailed, 0);
	return tally;
}

void
tally_everything(Tally *tally, const char *reason)
{
	if (tally->changes.everything == NULL)
		tally->changes.everything =
			psprintf("%s %s", sql_relation_name(tally->changes.source->relid), reason);
}

static void
add_range(Tally *tally, TimeRange range)
{
	if (tally->changes.ranges == NULL)
		tally->changes.ranges = rangeset_create();
	rangeset_add(tally->changes.ranges, range);
}

void
tally_bounds(Tally *tally, TimeRange bounds, const char *reason)
{
	bool open_start = bounds.start == DT_NOBEGIN;
	bool open_end = bounds.end == DT_NOEND;

	if (!tally->changes.source->noted_is_time || (open_start && open_end))
	{
		tally_everything(tally, reason);
		return;
	}
	add_range(tally, (TimeRange){Max(bounds.start, AXIS_START), Min(bounds.end, AXIS_END)});
	if (open_start || open_end)
		add_range(tally, RANGE_UNDATED);
}

static TupleDesc
describe_noted(const Source *source, const List *columns)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns));
	Relation table = table_open(source->relid, AccessShareLock);
	ListCell *cell;

	foreach (cell, columns)
		TupleDescCopyEntry(desc, (AttrNumber) (foreach_current_index(cell) + 1),
						   RelationGetDescr(table), (AttrNumber) lfirst_int(cell));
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
	Tally *tally = arg;

	noteset_unpack(&tally->shape, data, size, store_values, tally->changes.notes);
}

static void
empty_set(Tally *tally)
{
	const Source *source = tally->changes.source;

	if (tally->changes.notes == NULL)
		tally->changes.notes = rows_create(describe_noted(source, source->noted));
	noteset_pack(tally->set, store_packed, tally);
	MemoryContextReset(tally->set_context);
	tally->set = NULL;
}

/* The set, with room for more. */
static NoteSet *
open_set(Tally *tally)
{
	if (tally->set_context == NULL)
		tally->set_context =
			AllocSetContextCreate(tally->context, "incrmodel claim", ALLOCSET_DEFAULT_SIZES);
	else if (MemoryContextMemAllocated(tally->set_context, false) / 1024 >
			 (Size) Min(work_mem, SET_MAX_KB))
		empty_set(tally);

	if (tally->set == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(tally->set_context);

		tally->set = noteset_create(&tally->shape);
		MemoryContextSwitchTo(context);
	}
	return tally->set;
}

static void
add_values(Datum *values, bool *nulls, void *arg)
{
	if (!noteset_add(open_set(arg), values, nulls))
		tally_everything(arg, "had a change with a value too large to note");
}

static void
add_details(Datum *values, bool *nulls, void *arg)
{
	Changes *changes = &((Tally *) arg)->changes;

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
	return changes->everything != NULL && !changes->source->arrivals_only;
}

void
tally_note(Tally *tally, const Note *note)
{
	if (notes_are_moot(&tally->changes))
		return;
	if (note->kind == NOTE_VALUES)
	{
		if (tally->has_detail &&
			noteset_unpack(&tally->detail, note->data, note->size, add_details, tally))
			return;
		if (!tally->has_shape ||
			!noteset_unpack(&tally->shape, note->data, note->size, add_values, tally))
			tally_everything(tally, "had changes noted for other columns");
	}
	else if (note->since != DT_NOBEGIN && tally->changes.source->noted_is_time)
		add_range(tally, (TimeRange){note->since, AXIS_END});
	else
		tally_everything(tally, pnstrdup(note->data, note->size));
}

static bool
find_noted(const Tally *tally, Relation leaf, AttrNumber *columns)
{
	const Source *source = tally->changes.source;

	for (int i = 0; tally->has_shape && i < tally->shape.count; i++)
	{
		columns[i] = shape_find_column(source->relid, (AttrNumber) list_nth_int(source->noted, i),
									   RelationGetRelid(leaf), RelationGetDescr(leaf));
		if (columns[i] == InvalidAttrNumber)
			return false;
	}
	return tally->has_shape;
}

/* TRIGGER on the source lets a role see each row that is written to it, so no policy applies. */
void
tally_rows(Tally *tally, Oid relid)
{
	Relation leaf = table_open(relid, NoLock);
	AttrNumber columns[SHAPE_MAX_COLUMNS];
	bool can_note = find_noted(tally, leaf, columns);
	TupleTableSlot *row = table_slot_create(leaf, NULL);
	TableScanDesc scan;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	scan = table_beginscan(leaf, GetActiveSnapshot(), 0, NULL);
	while (tally->changes.everything == NULL &&
		   table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (!can_note || !noteset_add_row(open_set(tally), row, columns))
			tally_everything(tally, "has a new partition or child");
	}
	table_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(row);
	table_close(leaf, NoLock);
}

Changes *
tally_finish(Tally *tally)
{
	Changes *changes = &tally->changes;

	if (notes_are_moot(changes))
	{
		if (changes->notes != NULL)
			rows_free(changes->notes);
		if (changes->details != NULL)
			rows_free(changes->details);
		changes->notes = changes->details = NULL;
		changes->ranges = NULL;
	}
	else if (tally->set != NULL)
		empty_set(tally);
	if (tally->set_context != NULL)
		MemoryContextDelete(tally->set_context);

	/* The noted columns may be all that it takes to find the keys. */
	if (changes->source->detailed != NIL && !source_has_further_details(changes->source))
	{
		changes->details = changes->notes;
		changes->notes = NULL;
	}
	return changes->everything || changes->notes || changes->details || changes->ranges ? changes
																						: NULL;
}
