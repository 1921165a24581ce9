/*
 * late_rows.c
 *	  What happened in a history's sources below its mark, as far as tracking saw it.
 */
#include "postgres.h"

#include "analyze/history/key_scan.h"
#include "capture/capture.h"
#include "plan/history/arrival_times.h"
#include "plan/history/watermark.h"
#include "slice/keys.h"

#define ROW_ARRIVED (ROW_INSERTED | ROW_AFTER_UPDATE)
#define ROW_UPDATED (ROW_BEFORE_UPDATE | ROW_AFTER_UPDATE)
#define ANY_EVENT (ROW_ARRIVED | ROW_BEFORE_UPDATE | ROW_DELETED)

typedef struct FollowContext
{
	const CompiledModel *compiled;
	const Const *start;
	const SourceChanges *changes;
	LateKeys *late_keys;
	Sorter *updated;
	Sorter *inserted;

	/* Of the events that are being followed. */
	Sorter *sorter;
	bool only_late;
	bool are_arrivals;
} FollowContext;

typedef struct LateRowsContext
{
	const CompiledModel *compiled;
	const Const *start;
	Rows *rows;
} LateRowsContext;

/*
 * A filter of the user's own may leave out the rows at the mark, as "id > incr.watermark(0)" does.
 */
bool
new_rows_is_late(const CompiledModel *compiled, Datum value, const Const *start)
{
	const Watermark *watermark = compiled->history->watermark;

	return watermark_is_before(watermark, value, start) ||
		   (compiled->history->stands_for_filter &&
			watermark_compare(watermark, value, start->constvalue) == 0);
}

bool
new_rows_leads_to_watermarks(const CompiledModel *compiled)
{
	return equal(history_sources(compiled)->columns,
				 list_make1_int(compiled->history->watermark->column));
}

static void
add_key(TupleTableSlot *key, void *arg)
{
	const FollowContext *follow = arg;
	bool isnull;
	Datum value = slot_getattr(key, 1, &isnull);

	if (follow->are_arrivals)
		arrivals_note_new(follow->compiled->history->watermark, key, 1);
	if (!follow->only_late || (!isnull && new_rows_is_late(follow->compiled, value, follow->start)))
		keys_add(key, follow->sorter);
}

/* The change records with one of some events. */
static Rows *
records_of(const SourceChanges *changes, int events)
{
	const Rows *notes = changes->records;
	Rows *records = rows_create(notes->desc);

	foreach_row (row, notes)
	{
		if (DatumGetChar(row->tts_values[notes->desc->natts - 1]) & events)
			rows_put(records, row);
	}
	return records;
}

static bool
has_event(const SourceChanges *changes, int events)
{
	Rows *records = records_of(changes, events);
	bool any = rows_count(records) > 0;

	rows_free(records);
	return any;
}

/* Add the values of the result's columns that some events lead to. */
static void
follow_events(FollowContext *follow, int events, Sorter *sorter, bool only_late)
{
	const SourceChanges *changes = follow->changes;
	Rows *records = changes->source->records_events ? records_of(changes, events) : NULL;

	if (records != NULL ? rows_count(records) > 0 : (events & ROW_ARRIVED) != 0)
	{
		follow->sorter = sorter;
		follow->only_late = only_late && new_rows_leads_to_watermarks(follow->compiled);
		follow->are_arrivals = follow->only_late && events == ROW_ARRIVED;
		source_touched_keys(changes->source, records != NULL ? records : changes->records, add_key,
							follow);
	}
	if (records != NULL)
		rows_free(records);
}

static void
follow_changes(void *arg)
{
	FollowContext *follow = arg;
	LateKeys *late_keys = follow->late_keys;
	const Source *source = follow->changes->source;
	const HistorySources *traced = history_sources(follow->compiled);

	if (traced->keeps_purged && (!source->is_joined || traced->group_columns != NIL))
		follow_events(follow, ROW_DELETED, late_keys->deleted, false);
	if (follow->start == NULL)
		return;
	if (source->is_joined)
	{
		follow_events(follow, source->admits_on_delete ? ANY_EVENT : ANY_EVENT & ~ROW_DELETED,
					  late_keys->admitted, true);
		return;
	}
	follow_events(follow, ROW_ARRIVED, late_keys->changed, true);
	follow_events(follow, ROW_BEFORE_UPDATE, late_keys->changed, true);
	if (source->admits_on_delete)
		follow_events(follow, ROW_DELETED, late_keys->admitted, true);
	if (traced->follows_updates && has_event(follow->changes, ROW_UPDATED))
	{
		follow_events(follow, ROW_UPDATED, follow->updated, false);
		follow_events(follow, ROW_INSERTED, follow->inserted, false);
	}
}

static void
note_gap(LateKeys *late_keys, const Source *source)
{
	late_keys->has_gap = true;
	late_keys->driver_has_gap |= source == NULL || !source->is_joined;
}

static void
take_changes(FollowContext *follow, const SourceChanges *changes)
{
	const Source *source = changes->source;
	LateKeys *late_keys = follow->late_keys;

	follow->changes = changes;
	if (changes->everything != NULL)
		note_gap(late_keys, source);
	if (changes->records == NULL)
		return;
	if (source->records_events && !source->is_joined && has_event(changes, ROW_UPDATED))
		late_keys->saw_update = true;
	if (source->records_events && source->captured == NIL && has_event(changes, ROW_INSERTED))
		late_keys->updates_with_inserts = true;

	/* A look-up may meet a row on which the user's expressions fail. */
	if (source->captured != NIL && try_in_subxact(follow_changes, follow) != NULL)
		note_gap(late_keys, source);
	rows_free(changes->records);
}

static void
note_untracked(const CompiledModel *compiled, LateKeys *late_keys, const UntrackedInput *spot)
{
	late_keys->is_untracked = true;
	if (spot->source != NULL ? !spot->source->is_joined
							 : compiled->model->options.track_changes == TRACK_CHANGES_FALSE)
		late_keys->driver_is_untracked = true;
	else if (spot->source != NULL)
		late_keys->joined_is_untracked = true;
	if (spot->source != NULL && capture_was_tracked(compiled->model, spot->source))
		note_gap(late_keys, spot->source);
}

static Sorter *
create_sorter(const CompiledModel *compiled)
{
	return keys_create_sorter(
		keys_describe(compiled->query->columns, history_sources(compiled)->columns));
}

static void
finish_updates(const FollowContext *follow)
{
	Rows *updated = rows_create(follow->updated->input->tts_tupleDescriptor);
	TupleTableSlot *value;
	Rows *both;

	while ((value = sorter_next(follow->updated)) != NULL)
		rows_put(updated, value);
	sorter_free(follow->updated);
	both = keys_select(updated, list_make1_int(1), follow->inserted, true);
	follow->late_keys->updated = updated;
	follow->late_keys->updates_with_inserts |= rows_count(both) > 0;
	rows_free(both);
}

LateKeys
late_keys_find(const CompiledModel *compiled, const Const *start)
{
	const HistorySources *traced = history_sources(compiled);
	const Tracking *tracking = tracking_assess(compiled);
	LateKeys late_keys = {0};
	FollowContext follow = {traced->unfiltered, start, .late_keys = &late_keys};
	List *changed;
	ListCell *cell;

	foreach (cell, tracking->untracked)
		note_untracked(compiled, &late_keys, lfirst(cell));
	late_keys.captured = capture_find(compiled->model, tracking->tracked, 0);
	changed = late_keys.captured->sources;
	if (changed != NIL && traced->columns != NIL)
	{
		late_keys.changed = create_sorter(compiled);
		late_keys.admitted = create_sorter(compiled);
		follow.updated = create_sorter(compiled);
		follow.inserted = create_sorter(compiled);
		late_keys.deleted = create_sorter(compiled);
	}
	foreach (cell, changed)
		take_changes(&follow, lfirst(cell));
	if (follow.updated != NULL)
		finish_updates(&follow);
	return late_keys;
}

void
late_keys_free(LateKeys *late_keys)
{
	if (late_keys->changed == NULL)
		return;
	sorter_free(late_keys->changed);
	sorter_free(late_keys->admitted);
	rows_free(late_keys->updated);
	sorter_free(late_keys->deleted);
}

static void
add_row(TupleTableSlot *row, void *arg)
{
	const LateRowsContext *late = arg;
	const Watermark *watermark = late->compiled->history->watermark;

	if (late->start != NULL)
	{
		arrivals_note_new(watermark, row, watermark->column);
		if (slot_attisnull(row, watermark->column) ||
			!new_rows_is_late(late->compiled, row->tts_values[watermark->column - 1], late->start))
			return;
		arrivals_note_read(watermark, row);
	}
	tuplestore_puttupleslot(late->rows->store, row);
}

void
new_rows_add_keys(const CompiledModel *compiled, Sorter *sorter, const List *columns,
				  const Const *start, Rows *rows)
{
	key_scan(compiled->query->tree, columns, sorter, add_row,
			 &(LateRowsContext){compiled, start, rows});
}
