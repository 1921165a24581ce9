/*
 * trigger.c
 *	  The row trigger that notes changes.
 *
 * Its arguments say all that it needs: the model's id, the source's OID, the grain, the noted
 * columns and the columns that are read.  Columns go by their numbers in the source, so a rename
 * does not matter.  One more argument, if it is there, has further columns that name a row's keys.
 * Those are noted only while a transaction has changed few rows.  For a history, that argument may
 * instead be the word "events": then each record says what happened to its row.
 *
 * Anyone can make such a trigger, and a restored one names an OID of another database.  So one
 * whose arguments make no sense, or whose table is not part of the source that it names, does
 * nothing.  No model counts on it: a run vouches only for triggers that are exactly as it wants.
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
	ARGUMENT_NOTED,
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
	XactChanges *pending; /* NULL if it does nothing */
	ChangeDesc shape;
	AttrNumber *noted; /* NULL if any change stands for everything */
	AttrNumber *read;  /* NULL if any update matters */
	ChangeDesc detail;
	AttrNumber *detailed; /* NULL if it notes no keys */
	int read_count;
} TriggerInfo;

typedef struct TriggerInfoEntry
{
	Oid trigger;
	TriggerInfo *watch;
} TriggerInfoEntry;

static MemoryContext watch_context;
static HTAB *watches;
static bool watches_are_valid;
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
capture_trigger_spec(int32 model_id, const Source *source, int64 grain)
{
	List *read = NIL;
	TriggerSpec spec;

	for (int column = -1; (column = bms_next_member(source->read, column)) >= 0;)
		read = lappend_int(read, column);
	spec = (TriggerSpec){
		.name = psprintf("incr_capture_%d_%u", model_id, source->relid),
		.function = trigger_function(RECORD_FUNCTION),
		.type = TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
				(source->ignores_deletes ? 0 : TRIGGER_TYPE_DELETE),
		.arguments = list_make5(psprintf("%d", model_id), psprintf("%u", source->relid),
								psprintf(INT64_FORMAT, source->noted_is_time ? grain : 0),
								format_columns(source->noted), format_columns(read)),
	};
	if (source_has_further_details(source))
		spec.arguments = lappend(
			spec.arguments, format_columns(list_difference_int(source->detailed, source->noted)));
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
make_watch(Relation table, const Trigger *trigger)
{
	TriggerInfo *watch = palloc0(sizeof(TriggerInfo));
	char **arguments = trigger->tgargs;
	long model_id;
	Oid source;
	List *noted;
	List *read;
	bool with_events;

	if (trigger->tgnargs < ARGUMENT_DETAIL || trigger->tgnargs > ARGUMENT_COUNT)
		return watch;
	model_id = strtol(arguments[ARGUMENT_MODEL], NULL, 10);
	source = atooid(arguments[ARGUMENT_SOURCE]);
	if (model_id <= 0 || model_id > PG_INT32_MAX || RelationUsesLocalBuffers(table) ||
		!inheritance_contains(source, RelationGetRelid(table)))
		return watch;

	noted = parse_columns(arguments[ARGUMENT_NOTED]);
	read = list_concat_unique_int(parse_columns(arguments[ARGUMENT_READ]), noted);
	with_events =
		trigger->tgnargs > ARGUMENT_DETAIL && strcmp(arguments[ARGUMENT_DETAIL], WITH_EVENTS) == 0;
	if (with_events ? change_desc_init_events(&watch->shape, source, noted)
					: change_desc_init(&watch->shape, source, noted,
									   strtoi64(arguments[ARGUMENT_GRAIN], NULL, 10)))
		watch->noted = find_columns(table, source, noted);
	if (watch->noted != NULL && trigger->tgnargs > ARGUMENT_DETAIL && !with_events)
	{
		List *detailed = list_concat_copy(noted, parse_columns(arguments[ARGUMENT_DETAIL]));

		read = list_concat_unique_int(read, detailed);
		if (change_desc_init(&watch->detail, source, detailed, 0))
			watch->detailed = find_columns(table, source, detailed);
	}
	watch->read = find_columns(table, source, read);
	watch->read_count = list_length(read);
	watch->pending = xact_buffer_for((int32) model_id, source);
	return watch;
}

/* A watch rests on its table, on all above it and on their types, and is cheap to make again. */
static void
invalidate_watches(Datum arg, Oid relid)
{
	watches_are_valid = false;
}

static void
reset_watches(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(TriggerInfoEntry)};

	if (watch_context == NULL)
	{
		CacheRegisterRelcacheCallback(invalidate_watches, (Datum) 0);
		watch_context =
			AllocSetContextCreate(TopMemoryContext, "incrmodel watches", ALLOCSET_DEFAULT_SIZES);
	}
	MemoryContextReset(watch_context);
	control.hcxt = watch_context;
	watches = hash_create("incrmodel watches", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	watches_are_valid = true;
	last_used.trigger = InvalidOid;
}

/* The result is good until the next call. */
static const TriggerInfo *
find_watch(Relation table, const Trigger *trigger)
{
	TriggerInfoEntry *entry;

	if (!watches_are_valid)
		reset_watches();
	if (last_used.trigger == trigger->tgoid)
		return last_used.watch;
	entry = hash_search(watches, &trigger->tgoid, HASH_FIND, NULL);
	if (entry == NULL)
	{
		MemoryContext context = MemoryContextSwitchTo(watch_context);
		TriggerInfo *watch = make_watch(table, trigger);

		MemoryContextSwitchTo(context);
		entry = hash_search(watches, &trigger->tgoid, HASH_ENTER, NULL);
		entry->watch = watch;
	}
	last_used = *entry;
	return entry->watch;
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
update_matters(const TriggerInfo *watch, TupleTableSlot *old, TupleTableSlot *new)
{
	if (watch->read == NULL)
		return true;
	for (int i = 0; i < watch->read_count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(old->tts_tupleDescriptor, watch->read[i] - 1);
		bool old_null;
		bool new_null;
		Datum old_value = slot_getattr(old, watch->read[i], &old_null);
		Datum new_value = slot_getattr(new, watch->read[i], &new_null);

		if (old_null != new_null || (!old_null && !is_same_value(old_value, new_value, column)))
			return true;
	}
	return false;
}

static void
note_row(const TriggerInfo *watch, TupleTableSlot *row, RowEvent event)
{
	int max_detailed = event == ROW_INSERTED ? MAX_DETAILED_INSERTS : MAX_DETAILED_ROWS;

	if (watch->detailed != NULL &&
		xact_buffer_add_detail(watch->pending, &watch->shape, &watch->detail, row, watch->detailed,
							   max_detailed))
		return;
	if (watch->noted != NULL)
		xact_buffer_add_row(watch->pending, &watch->shape, row, watch->noted, event);
	else
		xact_buffer_add_everything(watch->pending, "changed");
}

Datum
incr_note_change(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	const TriggerInfo *watch;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		!TRIGGER_FIRED_AFTER(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function incr.note_change must be fired after each row")));

	watch = find_watch(data->tg_relation, data->tg_trigger);
	if (watch->pending == NULL)
		return PointerGetDatum(NULL);

	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		note_row(watch, data->tg_trigslot, ROW_INSERTED);
	else if (TRIGGER_FIRED_BY_DELETE(data->tg_event))
		note_row(watch, data->tg_trigslot, ROW_DELETED);
	else if (update_matters(watch, data->tg_trigslot, data->tg_newslot))
	{
		if (TRIGGER_FOR_DELETE(data->tg_trigger->tgtype) || watch->shape.has_event)
			note_row(watch, data->tg_trigslot, ROW_BEFORE_UPDATE);
		note_row(watch, data->tg_newslot, ROW_AFTER_UPDATE);
	}
	return PointerGetDatum(NULL);
}
