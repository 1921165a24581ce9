/*
 * increment_late.c
 *	  The rows that reached a history's sources below its mark, as far as tracking saw them.
 */
#include "postgres.h"

#include "capture/capture.h"
#include "catalog/stamp.h"
#include "plan/arrivals.h"
#include "plan/increment.h"
#include "plan/lookup.h"
#include "slice/keys.h"

typedef struct Gathering
{
	const Recipe *recipe;
	const Const *start;
	const List *columns;
	Sorter *pile;
	Rows *rows;
	const Changes *changes;
} Gathering;

static bool
lies_below(const Gathering *gathering, TupleTableSlot *row, AttrNumber column)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);

	return !isnull &&
		   watermark_is_before(gathering->recipe->history->watermark, value, gathering->start);
}

static void
gather_key(TupleTableSlot *key, void *arg)
{
	const Gathering *gathering = arg;
	bool is_watermark =
		list_length(gathering->columns) == 1 &&
		linitial_int(gathering->columns) == gathering->recipe->history->watermark->column;

	if (is_watermark)
		arrivals_note_new(gathering->recipe->history->watermark, key, 1);
	if (!is_watermark || lies_below(gathering, key, 1))
		keys_add(key, gathering->pile);
}

static void
follow_notes(void *arg)
{
	const Changes *changes = ((Gathering *) arg)->changes;

	source_touched_keys(changes->source, changes->notes, gather_key, arg);
}

/* Why not all that the changes touch was gathered; or NULL. */
static const char *
gather_changes(Gathering *gathering, const Changes *changes)
{
	const ErrorData *error;

	if (changes->notes == NULL)
		return changes->everything;
	gathering->changes = changes;

	/* A look-up may meet a row on which the user's expressions fail. */
	error = scope_attempt(follow_notes, gathering);
	return error ? psprintf("following the changes of %s failed: %s",
							sql_relation_name(changes->source->relid), error->message)
				 : changes->everything;
}

Lateness
increment_claim(const Recipe *recipe, const Const *start, bool peek)
{
	const Tracking *tracking = tracking_assess(recipe);
	Gathering gathering = {recipe, start};
	bool is_first = stamp_list(recipe->model->id, STAMP_COLUMNS, InvalidOid) == NIL;
	Lateness lateness = {0};
	ListCell *cell;

	foreach (cell, capture_claim(recipe->model, tracking->tracked, 0, peek))
	{
		Changes *changes = lfirst(cell);
		const char *doubt = NULL;

		if (start != NULL && lateness.pile == NULL)
		{
			(void) arrival_sources(recipe, &lateness.columns);
			lateness.pile =
				keys_create_pile(keys_describe(recipe->query->columns, lateness.columns));
			gathering.columns = lateness.columns;
			gathering.pile = lateness.pile;
		}
		if (start != NULL)
			doubt = gather_changes(&gathering, changes);
		if (doubt != NULL)
			lateness.doubt = doubt;
		if (changes->notes != NULL)
			rows_free(changes->notes);
	}
	lateness.is_first_claim = is_first && lateness.doubt != NULL;
	return lateness;
}

static void
gather_row(TupleTableSlot *row, void *arg)
{
	const Gathering *gathering = arg;
	const Watermark *watermark = gathering->recipe->history->watermark;

	if (gathering->start != NULL)
	{
		arrivals_note_new(watermark, row, watermark->column);
		if (!lies_below(gathering, row, watermark->column))
			return;
		arrivals_note_read(watermark, row);
	}
	tuplestore_puttupleslot(gathering->rows->store, row);
}

void
increment_add_keys(const Recipe *recipe, Sorter *pile, const List *columns, const Const *start,
				   Rows *rows)
{
	lookup_keys(recipe->query->tree, columns, pile, gather_row,
				&(Gathering){recipe, start, columns, .rows = rows});
	sorter_free(pile);
}
