/*
 * consume.c
 *	  Taking what changed in a model's sources since the last run.
 */
#include "postgres.h"

#include "capture/capture.h"
#include "capture/overflow.h"
#include "capture/source_state.h"
#include "capture/xact_buffer.h"

typedef struct Claim
{
	List *harvests;
	List *wide_notes; /* copies, of Note */
} Claim;

PG_FUNCTION_INFO_V1(incr_has_notes);

/* Many writers may each have left the same one. */
static void
keep_wide_note(Claim *claim, const ChangeRecord *note)
{
	ChangeRecord *copy;
	ListCell *cell;

	foreach (cell, claim->wide_notes)
	{
		ChangeRecord *kept = lfirst(cell);

		if (kept->source == note->source && kept->kind == note->kind &&
			kept->is_own == note->is_own)
		{
			kept->since = Min(kept->since, note->since);
			return;
		}
	}
	copy = palloc(sizeof(ChangeRecord));
	*copy = *note;
	copy->data = pnstrdup(note->data, note->size);
	claim->wide_notes = lappend(claim->wide_notes, copy);
}

/* A table that is no source now may become one again, so its wide notes are settled too. */
static void
take_note(const ChangeRecord *note, void *arg)
{
	Claim *claim = arg;
	ListCell *cell;

	foreach (cell, claim->harvests)
	{
		SourceChangesBuilder *builder = lfirst(cell);

		if (builder->changes.source->relid == note->source)
			source_changes_add_record(builder, note);
	}
	if (note->kind != RECORD_VALUES)
		keep_wide_note(claim, note);
}

List *
capture_consume(const Model *model, const List *sources, int64 grain, bool peek)
{
	Claim claim = {NIL, NIL};
	List *changed = NIL;
	ListCell *cell;

	foreach (cell, sources)
		claim.harvests = lappend(claim.harvests, source_changes_create(lfirst(cell), grain));

	/* Stamps come first: if they call for everything, no note need be unpacked. */
	source_state_check(model, claim.harvests, grain, peek);

	if (peek)
		xact_buffer_read(model->id, take_note, &claim);
	else
		xact_buffer_flush(model->id);
	change_log_read(model->id, !peek, take_note, &claim);
	if (!peek)
	{
		foreach (cell, claim.wide_notes)
			overflow_settle(lfirst(cell));
	}

	foreach (cell, claim.harvests)
	{
		SourceChanges *changes = source_changes_finish(lfirst(cell));

		if (changes != NULL)
			changed = lappend(changed, changes);
	}
	return changed;
}

/* For the status view, whose own scan of the queue could abort a serializable writer. */
Datum
incr_has_notes(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(change_log_has_records(PG_GETARG_INT32(0)));
}
