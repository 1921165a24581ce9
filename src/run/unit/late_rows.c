/*
 * late_rows.c
 *	  Writing the rows below a history's mark that reading from there did not give.
 */
#include "postgres.h"

#include "catalog/options/options.h"
#include "relation/target.h"
#include "run/unit/watermark.h"
#include "run/worker/small_run.h"
#include "util/failure.h"

typedef struct SearchContext
{
	HistoryUnit *unit;
	MissedSearch search;
} SearchContext;

static void
write_late_rows(HistoryUnit *unit, Rows *rows, Groups *groups)
{
	if (rows_count(rows) > 0)
		advance_write(unit, unit->unfiltered, increment_of_late_rows(unit->unfiltered, rows),
					  groups);
	else if (groups != NULL)
	{
		groups_record(groups);
		groups_free(groups);
	}
	rows_free(rows);
}

static void
search_and_write(void *arg)
{
	SearchContext *context = arg;
	MissedSearch *search = &context->search;

	search->groups = advance_groups(context->unit);
	search->table_rows = context->unit->table_rows;
	write_late_rows(context->unit, increment_find_missed(search), search->groups);
}

/* An old row may fail in the query, a constraint or a data test, and must not hold up new ones. */
static void
try_search(HistoryUnit *unit, MissedSearch search)
{
	ErrorData *error = scope_attempt(search_and_write, &(SearchContext){unit, search});

	if (error == NULL)
		return;
	if (failure_is_contention(error))
		ReThrowError(error);
	ereport(WARNING, (errmsg("could not store the rows that model \"%s\" has missed",
							 unit->recipe->model->name),
					  errdetail("%s", failure_text(error))));
	held_add_range(unit->held, search.from, search.to != NULL ? search.to : unit->start,
				   HOLD_FAILED);
}

/* A table that lacks no row of its query has not lost one that a later search could bring back. */
static void
note_complete(HistoryUnit *unit, const MissedSearch *search)
{
	if (unit->state.complete_at == 0 || unit->state.complete_at < search->redefined_at)
		unit->state.complete_at = GetCurrentTimestamp();
	unit->table_rows = target_count_all(unit->recipe->model);
}

void
advance_late_rows(HistoryUnit *unit)
{
	const Recipe *recipe = unit->unfiltered;
	const Lateness *lateness = &unit->lateness;
	const HistoryState *state = &unit->state;
	bool searches_all = lateness->has_gap ||
						(lateness->is_untracked && option_value(recipe->model, "grace") == NULL);
	bool has_admitted = lateness->admitted != NULL && lateness->admitted->count > 0;
	MissedSearch search;

	if (!advance_reads_changed_rows(unit) && lateness->changed != NULL)
	{
		Rows *rows = rows_create(recipe->query->columns);

		increment_add_keys(recipe, lateness->changed, arrival_sources(recipe)->columns, unit->start,
						   rows);
		write_late_rows(unit, rows, advance_groups(unit));
	}
	if (!searches_all && !has_admitted && state->held == NULL)
		return;

	search = (MissedSearch){.recipe = recipe,
							.held = unit->held,
							.start = unit->start,
							.above = held_state_value(recipe, state->dismissed_to),
							.redefined_at = build_read(recipe->model)->outdated_at,
							.complete_at = state->complete_at};
	if (searches_all)
	{
		shortcut_give_up(unit->run);
		search.minds_updates =
			lateness->driver_has_gap || lateness->driver_is_untracked || state->held != NULL;
		try_search(unit, search);
		if (!unit->held->any)
			note_complete(unit, &search);
		return;
	}
	if (has_admitted)
	{
		search.slices = lateness->admitted;
		try_search(unit, search);
	}
	if (state->held != NULL)
	{
		search.slices = NULL;
		search.from = held_state_value(recipe, state->held_from);
		search.to = held_state_value(recipe, state->held_to);
		search.minds_updates = true;
		try_search(unit, search);
	}
}
