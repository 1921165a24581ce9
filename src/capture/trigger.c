/*
 * trigger.c
 *	  The row trigger that records changes.
 *
 * Its arguments say all that it needs: the version_id, the source's OID, the grain, the captured
 * columns and the columns that are read.  Columns go by their numbers in the source, so a rename
 * does not matter.  One more argument, if it is there, has further columns that name a row's keys.
 * Those are recorded only while a transaction has changed few rows.  For a history, that argument
 * may instead be the word "events": then each record says what happened to its row.
 *
 * Anyone can make such a trigger, and a restored one names an OID of another database.  So one
 * whose arguments make no sense, or whose table is not part of the source that it names, does
 * nothing.  No model counts on it: a run trusts only triggers that are exactly as it wants.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/inheritance.h"
#include "capture/trigger.h"
#include "capture/xact_buffer.h"
#include "util/compat.h"
#include "util/image.h"

enum
{
	ARGUMENT_MODEL,
	ARGUMENT_SOURCE,
	ARGUMENT_GRAIN,
	ARGUMENT_CAPTURED,
	ARGUMENT_READ,
	ARGUMENT_DETAIL,
	ARGUMENT_COUNT
};

#define WITH_EVENTS "events"

/* Old and new rows count apart.  Many new rows are a load, which mostly fills its own batches. */
#define MAX_DETAILED_ROWS 10000
#define MAX_DETAILED_INSERTS 200

/* A trigger's arguments, worked out for the table that it is on. */
typedef struct TriggerInfo
{
	XactChanges *buffer; /* NULL if it does nothing */
	ChangeDesc shape;
	AttrNumber *captured; /* NULL if any change stands for everything */
	AttrNumber *read;	  /* NULL if any update matters */
	ChangeDesc detail;
	AttrNumber *detailed; /* NULL if it records no keys */
	int read_count;
} TriggerInfo;

typedef struct TriggerInfoEntry
{
	Oid trigger;
	TriggerInfo *info;
} TriggerInfoEntry;

static MemoryContext cache_context;
static HTAB *trigger_cache;
static bool cache_is_valid;
static TriggerInfoEntry last_used; /* spares most rows the look-up */

PG_FUNCTION_INFO_V1(incr_note_change);

static char *
format_columns(const List *columns)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, columns)
		appendStringInfo(&text, "%s%d", text.len > 0 ? " " : "", lfirst_int(cell));
	return text.data;
}

TriggerSpec
capture_trigger_spec(int32 version_id, const Source *source, int64 grain)
{
	List *read = NIL;
	TriggerSpec spec;

	for (int column = -1; (column = bms_next_member(source->read, column)) >= 0;)
		read = lappend_int(read, column);
	spec = (TriggerSpec){
		.name = psprintf("incr_capture_%d_%u", version_id, source->relid),
		.function = trigger_function(RECORD_FUNCTION),
		.type = TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
				(source->ignores_deletes ? 0 : TRIGGER_TYPE_DELETE),
		.arguments = list_make5(psprintf("%d", version_id), psprintf("%u", source->relid),
								psprintf(INT64_FORMAT, source->captured_is_time ? grain : 0),
								format_columns(source->captured), format_columns(read)),
	};
	if (source_has_further_details(source))
		spec.arguments =
			lappend(spec.arguments,
					format_columns(list_difference_int(source->detailed, source->captured)));
	if (source->records_events)
		spec.arguments = lappend(spec.arguments, WITH_EVENTS);
	return spec;
}

/* Whatever is no column number reads as 0, which no column has. */
static List *
parse_columns(const char *text)
{
	List *columns = NIL;

	while (*text != '\0')
	{
		char *end;
		long column = strtol(text, &end, 10);

		if (end == text || column < 0 || column > MaxAttrNumber)
			return list_make1_int(0);
		columns = lappend_int(columns, (int) column);
		text = end;
	}
	return columns;
}

/* The table's own numbers for columns of the source; NULL if any is missing. */
static AttrNumber *
find_columns(Relation table, Oid source, const List *columns)
{
	AttrNumber *found = palloc(list_length(columns) * sizeof(AttrNumber));
	ListCell *cell;

	foreach (cell, columns)
	{
		AttrNumber attnum =
			change_desc_find_column(source, (AttrNumber) lfirst_int(cell), RelationGetRelid(table),
									RelationGetDescr(table));

		if (attnum == InvalidAttrNumber)
			return NULL;
		found[foreach_current_index(cell)] = attnum;
	}
	return found;
}

static TriggerInfo *
make_trigger_info(Relation table, const Trigger *trigger)
{
	TriggerInfo *info = palloc0(sizeof(TriggerInfo));
	char **arguments = trigger->tgargs;
	long version_id;
	Oid source;
	List *captured;
	List *read;
	bool with_events;

	if (trigger->tgnargs < ARGUMENT_DETAIL || trigger->tgnargs > ARGUMENT_COUNT)
		return info;
	version_id = strtol(arguments[ARGUMENT_MODEL], NULL, 10);
	source = atooid(arguments[ARGUMENT_SOURCE]);
	if (version_id <= 0 || version_id > PG_INT32_MAX || RelationUsesLocalBuffers(table) ||
		!inheritance_contains(source, RelationGetRelid(table)))
		return info;

	captured = parse_columns(arguments[ARGUMENT_CAPTURED]);
	read = list_concat_unique_int(parse_columns(arguments[ARGUMENT_READ]), captured);
	with_events =
		trigger->tgnargs > ARGUMENT_DETAIL && strcmp(arguments[ARGUMENT_DETAIL], WITH_EVENTS) == 0;
	if (with_events ? change_desc_init_events(&info->shape, source, captured)
					: change_desc_init(&info->shape, source, captured,
									   strtoi64(arguments[ARGUMENT_GRAIN], NULL, 10)))
		info->captured = find_columns(table, source, captured);
	if (info->captured != NULL && trigger->tgnargs > ARGUMENT_DETAIL && !with_events)
	{
		List *detailed = list_concat_copy(captured, parse_columns(arguments[ARGUMENT_DETAIL]));

		read = list_concat_unique_int(read, detailed);
		if (change_desc_init(&info->detail, source, detailed, 0))
			info->detailed = find_columns(table, source, detailed);
	}
	info->read = find_columns(table, source, read);
	info->read_count = list_length(read);
	info->buffer = xact_buffer_for((int32) version_id, source);
	return info;
}

/* An entry depends on its table, its ancestors and their types, and is cheap to make again. */
static void
invalidate_cache(Datum arg, Oid relid)
{
	cache_is_valid = false;
}

static void
reset_cache(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(TriggerInfoEntry)};

	if (cache_context == NULL)
	{
		CacheRegisterRelcacheCallback(invalidate_cache, (Datum) 0);
		cache_context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel triggers", ALLOCSET_DEFAULT_SIZES);
	}
	MemoryContextReset(cache_context);
	control.hcxt = cache_context;
	trigger_cache =
		hash_create("incrmodel triggers", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache_is_valid = true;
	last_used.trigger = InvalidOid;
}

/* The result is good until the next call. */
static const TriggerInfo *
find_trigger_info(Relation table, const Trigger *trigger)
{
	TriggerInfoEntry *entry;

	if (!cache_is_valid)
		reset_cache();
	if (last_used.trigger == trigger->tgoid)
		return last_used.info;
	entry = hash_search(trigger_cache, &trigger->tgoid, HASH_FIND, NULL);
	if (entry == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(cache_context);
		TriggerInfo *info = make_trigger_info(table, trigger);

		MemoryContextSwitchTo(context);
		entry = hash_search(trigger_cache, &trigger->tgoid, HASH_ENTER, NULL);
		entry->info = info;
	}
	last_used = *entry;
	return entry->info;
}

/* A toasted value that was left alone keeps its pointer.  None is fetched, to spare the writer. */
static bool
is_same_value(Datum old, Datum new, Form_pg_attribute column)
{
	if (datumIsEqual(old, new, column->attbyval, column->attlen))
		return true;
	if (column->attlen == -1 &&
		(VARATT_IS_EXTERNAL(DatumGetPointer(old)) || VARATT_IS_EXTERNAL(DatumGetPointer(new))))
		return false;
	return !image_is_binary(column->atttypid, IMAGE_AS_PRINTED) &&
		   image_equal(old, new, column, IMAGE_AS_PRINTED);
}

static bool
update_matters(const TriggerInfo *info, TupleTableSlot *old, TupleTableSlot *new)
{
	if (info->read == NULL)
		return true;
	for (int i = 0; i < info->read_count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(old->tts_tupleDescriptor, info->read[i] - 1);
		bool old_null;
		bool new_null;
		Datum old_value = slot_getattr(old, info->read[i], &old_null);
		Datum new_value = slot_getattr(new, info->read[i], &new_null);

		if (old_null != new_null || (!old_null && !is_same_value(old_value, new_value, column)))
			return true;
	}
	return false;
}

static void
record_row(const TriggerInfo *info, TupleTableSlot *row, RowEvent event)
{
	int max_detailed = event == ROW_INSERTED ? MAX_DETAILED_INSERTS : MAX_DETAILED_ROWS;

	if (info->detailed != NULL && xact_buffer_add_detail(info->buffer, &info->shape, &info->detail,
														 row, info->detailed, max_detailed))
		return;
	if (info->captured != NULL)
		xact_buffer_add_row(info->buffer, &info->shape, row, info->captured, event);
	else
		xact_buffer_add_everything(info->buffer, "changed");
}

Datum
incr_note_change(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	const TriggerInfo *info;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		!TRIGGER_FIRED_AFTER(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.note_change must be fired after each row")));

	info = find_trigger_info(data->tg_relation, data->tg_trigger);
	if (info->buffer == NULL)
		return PointerGetDatum(NULL);

	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		record_row(info, data->tg_trigslot, ROW_INSERTED);
	else if (TRIGGER_FIRED_BY_DELETE(data->tg_event))
		record_row(info, data->tg_trigslot, ROW_DELETED);
	else if (update_matters(info, data->tg_trigslot, data->tg_newslot))
	{
		if (TRIGGER_FOR_DELETE(data->tg_trigger->tgtype) || info->shape.has_event)
			record_row(info, data->tg_trigslot, ROW_BEFORE_UPDATE);
		record_row(info, data->tg_newslot, ROW_AFTER_UPDATE);
	}
	return PointerGetDatum(NULL);
}
