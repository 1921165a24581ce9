/*
 * late_rows.c
 *	  What happened in a history's sources below its mark, as far as tracking saw it.
 */
#include "postgres.h"

#include "analyze/history/key_scan.h"
#include "capture/capture.h"
#include "catalog/options/options.h"
#include "plan/history/arrival_times.h"
#include "plan/history/watermark.h"
#include "slice/keys.h"

#define ROW_ARRIVED (ROW_INSERTED | ROW_AFTER_UPDATE)
#define ROW_UPDATED (ROW_BEFORE_UPDATE | ROW_AFTER_UPDATE)
#define ANY_EVENT (ROW_ARRIVED | ROW_BEFORE_UPDATE | ROW_DELETED)

typedef struct FollowContext
{
	const Recipe *recipe;
	const Const *start;
	const Changes *changes;
	Lateness *lateness;
	Sorter *updated;
	Sorter *inserted;

	/* Of the events that are being followed. */
	Sorter *pile;
	bool only_late;
	bool are_arrivals;
} FollowContext;

typedef struct LateRowsContext
{
	const Recipe *recipe;
	const Const *start;
	Rows *rows;
} LateRowsContext;

/* A filter of the user's own may leave out the rows at the mark, as "id > incr.watermark(0)" does.
 */
bool
increment_is_late(const Recipe *recipe, Datum value, const Const *start)
{
	const Watermark *watermark = recipe->history->watermark;

	return watermark_is_before(watermark, value, start) ||
		   (recipe->history->stands_for_filter &&
			watermark_compare(watermark, value, start->constvalue) == 0);
}

bool
increment_leads_to_watermarks(const Recipe *recipe)
{
	return equal(arrival_sources(recipe)->columns,
				 list_make1_int(recipe->history->watermark->column));
}

static void
add_key(TupleTableSlot *key, void *arg)
{
	const FollowContext *follow = arg;
	bool isnull;
	Datum value = slot_getattr(key, 1, &isnull);

	if (follow->are_arrivals)
		arrivals_note_new(follow->recipe->history->watermark, key, 1);
	if (!follow->only_late || (!isnull && increment_is_late(follow->recipe, value, follow->start)))
		keys_add(key, follow->pile);
}

/* The change records with one of some events. */
static Rows *
records_of(const Changes *changes, int events)
{
	const Rows *notes = changes->notes;
	Rows *records = rows_create(notes->desc);

	foreach_row (row, notes)
	{
		if (DatumGetChar(row->tts_values[notes->desc->natts - 1]) & events)
			rows_put(records, row);
	}
	return records;
}

static bool
has_event(const Changes *changes, int events)
{
	Rows *records = records_of(changes, events);
	bool any = rows_count(records) > 0;

	rows_free(records);
	return any;
}

/* Add the values of the result's columns that some events lead to. */
static void
follow_events(FollowContext *follow, int events, Sorter *pile, bool only_late)
{
	const Changes *changes = follow->changes;
	Rows *records = changes->source->records_events ? records_of(changes, events) : NULL;

	if (records != NULL ? rows_count(records) > 0 : (events & ROW_ARRIVED) != 0)
	{
		follow->pile = pile;
		follow->only_late = only_late && increment_leads_to_watermarks(follow->recipe);
		follow->are_arrivals = follow->only_late && events == ROW_ARRIVED;
		source_touched_keys(changes->source, records != NULL ? records : changes->notes, add_key,
							follow);
	}
	if (records != NULL)
		rows_free(records);
}

static void
follow_changes(void *arg)
{
	FollowContext *follow = arg;
	Lateness *lateness = follow->lateness;
	const Source *source = follow->changes->source;
	const HistorySources *traced = arrival_sources(follow->recipe);

	if (traced->keeps_purged && (!source->is_joined || traced->group_columns != NIL))
		follow_events(follow, ROW_DELETED, lateness->deleted, false);
	if (follow->start == NULL)
		return;
	if (source->is_joined)
	{
		follow_events(follow, source->admits_on_delete ? ANY_EVENT : ANY_EVENT & ~ROW_DELETED,
					  lateness->admitted, true);
		return;
	}
	follow_events(follow, ROW_ARRIVED, lateness->changed, true);
	follow_events(follow, ROW_BEFORE_UPDATE, lateness->changed, true);
	if (source->admits_on_delete)
		follow_events(follow, ROW_DELETED, lateness->admitted, true);
	if (traced->follows_updates && has_event(follow->changes, ROW_UPDATED))
	{
		follow_events(follow, ROW_UPDATED, follow->updated, false);
		follow_events(follow, ROW_INSERTED, follow->inserted, false);
	}
}

static void
note_gap(Lateness *lateness, const Source *source)
{
	lateness->has_gap = true;
	lateness->driver_has_gap |= source == NULL || !source->is_joined;
}

static void
take_changes(FollowContext *follow, const Changes *changes)
{
	const Source *source = changes->source;
	Lateness *lateness = follow->lateness;

	follow->changes = changes;
	if (changes->everything != NULL)
		note_gap(lateness, source);
	if (changes->notes == NULL)
		return;
	if (source->records_events && !source->is_joined && has_event(changes, ROW_UPDATED))
		lateness->saw_update = true;
	if (source->records_events && source->noted == NIL && has_event(changes, ROW_INSERTED))
		lateness->updates_with_inserts = true;

	/* A look-up may meet a row on which the user's expressions fail. */
	if (source->noted != NIL && scope_attempt(follow_changes, follow) != NULL)
		note_gap(lateness, source);
	rows_free(changes->notes);
}

static void
note_untracked(const Recipe *recipe, Lateness *lateness, const BlindSpot *spot)
{
	lateness->is_untracked = true;
	if (spot->source != NULL ? !spot->source->is_joined
							 : option_is(recipe->model, "track_changes", "false"))
		lateness->driver_is_untracked = true;
	else if (spot->source != NULL)
		lateness->joined_is_untracked = true;
	if (spot->source != NULL && capture_was_tracked(recipe->model, spot->source))
		note_gap(lateness, spot->source);
}

static Sorter *
create_pile(const Recipe *recipe)
{
	return keys_create_pile(
		keys_describe(recipe->query->columns, arrival_sources(recipe)->columns));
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
	follow->lateness->updated = updated;
	follow->lateness->updates_with_inserts |= rows_count(both) > 0;
	rows_free(both);
}

Lateness
increment_claim(const Recipe *recipe, const Const *start, bool peek)
{
	const HistorySources *traced = arrival_sources(recipe);
	const Tracking *tracking = tracking_assess(recipe);
	Lateness lateness = {0};
	FollowContext follow = {traced->unfiltered, start, .lateness = &lateness};
	List *changed;
	ListCell *cell;

	foreach (cell, tracking->blind_spots)
		note_untracked(recipe, &lateness, lfirst(cell));
	changed = capture_claim(recipe->model, tracking->tracked, 0, peek);
	if (changed != NIL && traced->columns != NIL)
	{
		lateness.changed = create_pile(recipe);
		lateness.admitted = create_pile(recipe);
		follow.updated = create_pile(recipe);
		follow.inserted = create_pile(recipe);
		lateness.deleted = create_pile(recipe);
	}
	foreach (cell, changed)
		take_changes(&follow, lfirst(cell));
	if (follow.updated != NULL)
		finish_updates(&follow);
	return lateness;
}

void
increment_free_lateness(Lateness *lateness)
{
	if (lateness->changed == NULL)
		return;
	sorter_free(lateness->changed);
	sorter_free(lateness->admitted);
	rows_free(lateness->updated);
	sorter_free(lateness->deleted);
}

static void
add_row(TupleTableSlot *row, void *arg)
{
	const LateRowsContext *late = arg;
	const Watermark *watermark = late->recipe->history->watermark;

	if (late->start != NULL)
	{
		arrivals_note_new(watermark, row, watermark->column);
		if (slot_attisnull(row, watermark->column) ||
			!increment_is_late(late->recipe, row->tts_values[watermark->column - 1], late->start))
			return;
		arrivals_note_read(watermark, row);
	}
	tuplestore_puttupleslot(late->rows->store, row);
}

void
increment_add_keys(const Recipe *recipe, Sorter *pile, const List *columns, const Const *start,
				   Rows *rows)
{
	key_scan(recipe->query->tree, columns, pile, add_row, &(LateRowsContext){recipe, start, rows});
}
