/*
 * held_rows.c
 *	  The rows that a history's run holds back, since storing them could lose or double others.
 *
 * Only the range of their watermarks is kept.  Each later run searches that range, and so holds
 * them back again or finds that it no longer has to.
 */
#include "postgres.h"

#include "catalog/state/batch_state.h"
#include "plan/history/held_rows.h"
#include "relation/target.h"

#define BY_BACKFILL "call incr.backfill() for the range that incr.watermarks shows"

static const struct
{
	const char *cause;
	const char *action;
} holds[] = {
	[HOLD_PURGED] = {"they would replace stored rows that the source can no longer give",
					 "To replace those, " BY_BACKFILL ", with max_delete => 1"},
	[HOLD_REGROUPED] = {"a joined table moves their source rows out of a stored group",
						"To store them beside it, " BY_BACKFILL},
	[HOLD_DIFFERS] = {"they differ from stored rows with the same watermark, which may have been "
					  "corrected by hand",
					  "To store them, " BY_BACKFILL},
	[HOLD_ADOPTED] = {"the table was adopted, and may lack them on purpose",
					  "To store them, " BY_BACKFILL},
	[HOLD_REDEFINED] = {"the query has changed, and the earlier one may have left them out",
						"To store them, " BY_BACKFILL},
	[HOLD_DELETED_BY_HAND] = {"rows were deleted from the table by hand, and these may be the same",
							  "To store them, " BY_BACKFILL},
	[HOLD_FAILED] = {"reading or writing them failed", "To see the error, " BY_BACKFILL},
};

Held *
held_create(const CompiledModel *compiled)
{
	Held *held = palloc0(sizeof(Held));

	held->compiled = compiled;
	held->context = CurrentMemoryContext;
	return held;
}

static void
widen(Held *held, Datum value)
{
	const Watermark *watermark = held->compiled->history->watermark;
	MemoryContext context = MemoryContextSwitchTo(held->context);

	if (!held->any ||
		(held->from != NULL && watermark_compare(watermark, value, held->from->constvalue) < 0))
		held->from = watermark_constant(watermark->type, value);
	if (held->to == NULL || watermark_compare(watermark, value, held->to->constvalue) > 0)
		held->to = watermark_constant(watermark->type, value);
	MemoryContextSwitchTo(context);
}

static void
note_reason(Held *held, HoldReason reason)
{
	if (!held->any)
		held->reason = reason;
	held->any = true;
}

void
held_add_row(Held *held, TupleTableSlot *row, HoldReason reason)
{
	const Watermark *watermark = held->compiled->history->watermark;

	if (watermark != NULL && !slot_attisnull(row, watermark->column))
		widen(held, row->tts_values[watermark->column - 1]);
	note_reason(held, reason);
}

void
held_add_rows(Held *held, const Rows *rows, HoldReason reason)
{
	foreach_row (row, rows)
		held_add_row(held, row, reason);
}

void
held_add_range(Held *held, const Const *from, const Const *to, HoldReason reason)
{
	if (from != NULL)
		widen(held, from->constvalue);
	note_reason(held, reason);
	if (to != NULL)
		widen(held, to->constvalue);
	if (from == NULL)
		held->from = NULL;
}

char *
held_record(const Held *held, HistoryState *state)
{
	char *phrase;
	char *hint;

	state->held = state->held_from = state->held_to = NULL;
	if (!held->any)
		return NULL;
	phrase = psprintf("rows are held back, because %s", holds[held->reason].cause);
	if (held->compiled->history->watermark != NULL)
		hint = psprintf("%s. To keep the table as it is, call incr.dismiss_held().",
						holds[held->reason].action);
	else
		hint = "To replace those once, run it with max_delete => 1. If deletes in its sources are "
			   "always corrections, set its option on_source_delete to \"replace\".";

	state->held = psprintf("%s. %s", phrase, hint);
	if (held->from != NULL)
		state->held_from = watermark_to_text(held->from);
	if (held->to != NULL)
		state->held_to = watermark_to_text(held->to);
	ereport(WARNING,
			(errmsg("model \"%s\": %s", held->compiled->model->name, phrase), errhint("%s", hint)));
	return phrase;
}

/* The table is taken for complete as it is, so its present number of rows is the right one. */
bool
held_dismiss(const Model *model)
{
	HistoryState state = history_state_read(model->version_id);
	SavedContext scope;

	if (state.held == NULL)
		return false;
	scope = model_enter(model);
	batch_state_adjust_row_count(model->version_id,
								 target_count_all(model) -
									 batch_state_row_count(model->version_id, RANGE_ALL));
	scope_leave(scope);
	state.complete_at = GetCurrentTimestamp();
	if (state.held_to != NULL)
		state.dismissed_to = state.held_to;
	state.held = state.held_from = state.held_to = NULL;
	history_state_write(model->version_id, &state);
	return true;
}

Const *
held_state_value(const CompiledModel *compiled, const char *text)
{
	const Watermark *watermark = compiled->history->watermark;

	return watermark != NULL && text != NULL ? watermark_from_text(watermark->type, text) : NULL;
}
