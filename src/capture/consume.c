/*
 * consume.c
 *	  Finding and consuming what changed in a model's sources since the last run.
 *
 * Values go through a set, which drops repeats and thins times.  Whenever the set outgrows
 * work_mem, they go on to rows that can spill to disk.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/consume.h"
#include "capture/overflow.h"
#include "capture/source_state.h"
#include "capture/xact_buffer.h"
#include "catalog/state/source_state.h"

static SourceChangesBuilder *source_changes_create(const Source *source, int64 grain);
static void source_changes_add_record(SourceChangesBuilder *builder, const ChangeRecord *record);
static SourceChanges *source_changes_finish(SourceChangesBuilder *builder);

/* The set's buffer is one allocation. */
#define SET_MAX_KB (256 * 1024)

/* Further changes are taken by their captured columns alone, without their keys. */
#define MAX_DETAILS 100000

typedef struct FindContext
{
	List *builders;
	List *overflows; /* copies, of ChangeRecord */
} FindContext;

PG_FUNCTION_INFO_V1(incr_has_notes);

/* Many writers may each have left the same one. */
static void
keep_overflow(FindContext *context, const ChangeRecord *record)
{
	ChangeRecord *copy;
	ListCell *cell;

	foreach (cell, context->overflows)
	{
		ChangeRecord *kept = lfirst(cell);

		if (kept->source == record->source && kept->kind == record->kind &&
			kept->is_own == record->is_own)
		{
			kept->since = Min(kept->since, record->since);
			return;
		}
	}
	copy = palloc(sizeof(ChangeRecord));
	*copy = *record;
	copy->data = pnstrdup(record->data, record->size);
	context->overflows = lappend(context->overflows, copy);
}

/* A table that is no source now may become one again, so its overflow records are settled too. */
static void
take_record(const ChangeRecord *record, void *arg)
{
	FindContext *context = arg;
	ListCell *cell;

	foreach (cell, context->builders)
	{
		SourceChangesBuilder *builder = lfirst(cell);

		if (builder->changes.source->relid == record->source)
			source_changes_add_record(builder, record);
	}
	if (record->kind != RECORD_VALUES)
		keep_overflow(context, record);
}

CapturedChanges *
capture_find(const Model *model, const List *sources, int64 grain)
{
	CapturedChanges *captured = palloc0(sizeof(CapturedChanges));
	FindContext context = {NIL, NIL};
	ListCell *cell;

	foreach (cell, sources)
		context.builders = lappend(context.builders, source_changes_create(lfirst(cell), grain));

	/* The state comes first: if it calls for everything, no record need be unpacked. */
	source_state_check(model, context.builders, grain, captured);

	xact_buffer_read(model->version_id, take_record, &context);
	captured->records = change_log_read(model->version_id, take_record, &context);
	captured->overflows = context.overflows;

	foreach (cell, context.builders)
	{
		SourceChanges *changes = source_changes_finish(lfirst(cell));

		if (changes != NULL)
			captured->sources = lappend(captured->sources, changes);
	}
	return captured;
}

void
capture_consume(const Model *model, const CapturedChanges *captured)
{
	ListCell *cell;

	source_state_remove_all(captured->old_states);
	foreach (cell, captured->new_states)
		source_state_add(model->version_id, lfirst(cell));
	foreach (cell, captured->own_leaves)
	{
		const SourceState *leaf = lfirst(cell);

		xact_buffer_watch_truncate(model->version_id, leaf->source, leaf->object);
	}
	change_log_remove(model->version_id, captured->records);
	foreach (cell, captured->overflows)
		overflow_settle(lfirst(cell));
}

/* For the status view, whose own scan of the change log could abort a serializable writer. */
Datum
incr_has_notes(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(change_log_has_records(PG_GETARG_INT32(0)));
}

static SourceChangesBuilder *
source_changes_create(const Source *source, int64 grain)
{
	SourceChangesBuilder *builder = palloc0(sizeof(SourceChangesBuilder));

	builder->changes.source = source;
	builder->context = CurrentMemoryContext;
	builder->has_shape =
		source->records_events
			? change_desc_init_events(&builder->shape, source->relid, source->captured)
			: change_desc_init(&builder->shape, source->relid, source->captured,
							   source->captured_is_time ? grain : 0);
	builder->has_detail = builder->has_shape && source_has_further_details(source) &&
						  change_desc_init(&builder->detail, source->relid, source->detailed, 0);
	return builder;
}

void
source_changes_everything(SourceChangesBuilder *builder, const char *reason)
{
	if (builder->changes.everything == NULL)
		builder->changes.everything =
			psprintf("%s %s", sql_relation_name(builder->changes.source->relid), reason);
}

static void
add_range(SourceChangesBuilder *builder, TimeRange range)
{
	if (builder->changes.ranges == NULL)
		builder->changes.ranges = rangeset_create();
	rangeset_add(builder->changes.ranges, range);
}

void
source_changes_bounds(SourceChangesBuilder *builder, TimeRange bounds, const char *reason)
{
	bool open_start = bounds.start == DT_NOBEGIN;
	bool open_end = bounds.end == DT_NOEND;

	if (!builder->changes.source->captured_is_time || (open_start && open_end))
	{
		source_changes_everything(builder, reason);
		return;
	}
	add_range(builder, (TimeRange){Max(bounds.start, AXIS_START), Min(bounds.end, AXIS_END)});
	if (open_start || open_end)
		add_range(builder, RANGE_UNDATED);
}

static TupleDesc
describe_captured(const Source *source, const List *columns)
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
	SourceChangesBuilder *builder = arg;

	change_set_unpack(&builder->shape, data, size, store_values, builder->changes.records);
}

static void
empty_set(SourceChangesBuilder *builder)
{
	const Source *source = builder->changes.source;

	if (builder->changes.records == NULL)
		builder->changes.records = rows_create(describe_captured(source, source->captured));
	change_set_pack(builder->set, store_packed, builder);
	MemoryContextReset(builder->set_context);
	builder->set = NULL;
}

/* The set, with room for more. */
static ChangeSet *
open_set(SourceChangesBuilder *builder)
{
	if (builder->set_context == NULL)
		builder->set_context = AllocSetContextCreate(builder->context, "incrmodel source changes",
													 ALLOCSET_DEFAULT_SIZES);
	else if (MemoryContextMemAllocated(builder->set_context, false) / 1024 >
			 (Size) Min(work_mem, SET_MAX_KB))
		empty_set(builder);

	if (builder->set == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(builder->set_context);

		builder->set = change_set_create(&builder->shape);
		MemoryContextSwitchTo(context);
	}
	return builder->set;
}

static void
add_values(Datum *values, bool *nulls, void *arg)
{
	if (!change_set_add(open_set(arg), values, nulls))
		source_changes_everything(arg, "had a change with a value too large to record");
}

static void
add_details(Datum *values, bool *nulls, void *arg)
{
	SourceChanges *changes = &((SourceChangesBuilder *) arg)->changes;

	if (changes->details == NULL)
		changes->details =
			rows_create(describe_captured(changes->source, changes->source->detailed));
	if (rows_count(changes->details) < MAX_DETAILS)
		store_values(values, nulls, changes->details);
	else
		add_values(values, nulls, arg);
}

/* A history never recomputes everything, so it wants the records that there are. */
static bool
records_are_useless(const SourceChanges *changes)
{
	return changes->everything != NULL && !changes->source->ignores_deletes &&
		   !changes->source->records_events;
}

static void
source_changes_add_record(SourceChangesBuilder *builder, const ChangeRecord *record)
{
	if (records_are_useless(&builder->changes))
		return;
	if (record->kind == RECORD_VALUES)
	{
		if (builder->has_detail &&
			change_set_unpack(&builder->detail, record->data, record->size, add_details, builder))
			return;
		if (!builder->has_shape ||
			!change_set_unpack(&builder->shape, record->data, record->size, add_values, builder))
			source_changes_everything(builder, "had changes recorded for other columns");
	}
	else if (record->since != DT_NOBEGIN && builder->changes.source->captured_is_time)
		add_range(builder, (TimeRange){record->since, AXIS_END});
	else
		source_changes_everything(builder, pnstrdup(record->data, record->size));
}

static bool
find_captured(const SourceChangesBuilder *builder, Relation leaf, AttrNumber *columns)
{
	const Source *source = builder->changes.source;

	for (int i = 0; builder->has_shape && i < list_length(source->captured); i++)
	{
		columns[i] =
			change_desc_find_column(source->relid, (AttrNumber) list_nth_int(source->captured, i),
									RelationGetRelid(leaf), RelationGetDescr(leaf));
		if (columns[i] == InvalidAttrNumber)
			return false;
	}
	return builder->has_shape;
}

/* TRIGGER on the source lets a role see each row that is written to it, so no policy applies. */
void
source_changes_rows(SourceChangesBuilder *builder, Oid relid)
{
	Relation leaf = table_open(relid, NoLock);
	AttrNumber columns[MAX_CAPTURED_COLUMNS];
	bool can_record = find_captured(builder, leaf, columns);
	TupleTableSlot *row = table_slot_create(leaf, NULL);
	TableScanDesc scan;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	scan = table_beginscan(leaf, GetActiveSnapshot(), 0, NULL);
	while (builder->changes.everything == NULL &&
		   table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (!can_record || !change_set_add_row(open_set(builder), row, columns, ROW_INSERTED))
			source_changes_everything(builder, "has a new partition or child");
	}
	table_endscan(scan);
	PopActiveSnapshot();
	ExecDropSingleTupleTableSlot(row);
	table_close(leaf, NoLock);
}

/* NULL if nothing changed. */
static SourceChanges *
source_changes_finish(SourceChangesBuilder *builder)
{
	SourceChanges *changes = &builder->changes;

	if (records_are_useless(changes))
	{
		if (changes->records != NULL)
			rows_free(changes->records);
		if (changes->details != NULL)
			rows_free(changes->details);
		changes->records = changes->details = NULL;
		changes->ranges = NULL;
	}
	else if (builder->set != NULL)
		empty_set(builder);
	if (builder->set_context != NULL)
		MemoryContextDelete(builder->set_context);

	/* The captured columns may be all that it takes to find the keys. */
	if (changes->source->detailed != NIL && !source_has_further_details(changes->source))
	{
		changes->details = changes->records;
		changes->records = NULL;
	}
	return changes->everything || changes->records || changes->details || changes->ranges ? changes
																						  : NULL;
}
